"""Write and read the sealed zip."""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from thrindex import limits
from thrindex.artifact.records import Json, from_json, to_json
from thrindex.diagnostics import Code, Error, error, size_text
from thrindex.ir.design import Design
from thrindex.ir.network import Network
from thrindex.ir.verify import verify_design, verify_halves, verify_network
from thrindex.numerics.arrays import Array
from thrindex.storage.files import reading, writing
from thrindex.version import __version__

FORMAT_VERSION = 1
_MANIFEST, _SEAL = "manifest.json", "manifest.sha256"

_Pieces = Sequence[bytes | memoryview]


class _Tensors:
    """Names arrays as they are met. Equal ones are stored once."""

    def __init__(self) -> None:
        self.entries: dict[str, _Pieces] = {}
        self.names: dict[str, str] = {}

    def name(self, array: Array) -> str:
        array = np.ascontiguousarray(array)
        header = io.BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
        pieces = header.getvalue(), array.reshape(-1).view(np.uint8).data
        name = self.names.setdefault(_digest(pieces), f"tensors/{len(self.names)}.npy")
        self.entries[name] = pieces
        return name


def write_artifact(path: Path, design: Design, network: Network) -> None:
    tensors, output = _Tensors(), network.layers[network.output]
    manifest = {
        "format": "thx",
        "format_version": FORMAT_VERSION,
        "written_by": f"thrindex {__version__}",
        "name": network.name,
        "target": network.target.name,
        "dt_ms": float(network.dt * 1000),
        "T": network.steps,
        "input_shape": network.input.shape if network.input else None,
        "output_shape": output.shape,
        "advisories": network.advisories,
        "model": to_json(design, tensors.name),
        "resolved": to_json(network, tensors.name),
        "checksums": {name: digest for digest, name in tensors.names.items()},
    }
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest.items())
    text = [f"{{\n{lines}\n}}\n".encode()]
    entries = {_MANIFEST: text, _SEAL: [_digest(text).encode()], **tensors.entries}
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, pieces in entries.items():
            info = zipfile.ZipInfo(name)  # Its fixed date and system keep the bytes the same.
            info.create_system, info.external_attr, info.file_size = 3, 0o100644 << 16, sum(map(len, pieces))
            with archive.open(info, "w") as entry:
                entry.writelines(pieces)


def network_digest(network: Network) -> str:
    """Equal for networks that are the same."""
    tensors = _Tensors()
    return _digest([json.dumps([to_json(network, tensors.name), list(tensors.names)]).encode()])


def read_artifact(path: Path) -> tuple[Design, Network]:
    with reading(path) as file:
        manifest, entries = _unsealed(file, path)
    with _blamed(Code.INCONSISTENT, f"`{path}` is sealed, but is not a consistent model", "build it again"):
        tensors = {name: _tensor(content) for name, content in entries.items()}
        design: Design = from_json(Design, manifest["model"], tensors.__getitem__)
        network: Network = from_json(Network, manifest["resolved"], tensors.__getitem__)
        verify_design(design, will_evaluate=False)
        verify_network(network)
        verify_halves(design, network)
    return design, network


def _unsealed(file: BinaryIO, path: Path) -> tuple[Json, dict[str, bytes]]:
    """The manifest and the tensors' entries, once all checksums hold."""
    start, size = file.read(2), os.fstat(file.fileno()).st_size
    if not b"PK".startswith(start) and not zipfile.is_zipfile(file):
        cause = "it is neither a zip archive nor JSON"
        fix = "make one from a `.thr` source with `thrc build`"
        raise error(Code.FORMAT_VERSION, f"`{path}` is not in a known `.thx` format", cause=cause, fix=fix)
    limits.require_memory(size, f"reading `{path}`")
    fix = "copy it again from where it came, or build it again from its source"
    with (
        _blamed(Code.INTEGRITY, f"`{path}` is cut short or was altered", fix),
        zipfile.ZipFile(file) as archive,
    ):
        infos = archive.infolist()
        is_stored = all(
            i.compress_type == zipfile.ZIP_STORED and i.compress_size == i.file_size for i in infos
        )
        if not is_stored or sum(info.file_size for info in infos) > size:
            raise ValueError("its entries are not plainly stored")
        if archive.getinfo(_MANIFEST).file_size > limits.MANIFEST_BYTES:
            raise limits.beyond(f"the manifest of `{path}` is too large", size_text(limits.MANIFEST_BYTES))
        text = archive.read(_MANIFEST)
        manifest = json.loads(text)
        if (version := manifest["format_version"]) != FORMAT_VERSION:
            message = (
                f"`{path}` has format version {str(version)[:20]}, and this release reads {FORMAT_VERSION}"
            )
            raise error(
                Code.FORMAT_VERSION, message, fix="upgrade thrindex, or build it again from its source"
            )
        if archive.read(_SEAL) != _digest([text]).encode():
            raise ValueError(f"{_MANIFEST} does not match its checksum")
        entries = {name: archive.read(name) for name in manifest["checksums"]}
        for name, content in entries.items():
            if _digest([content]) != manifest["checksums"][name]:
                raise ValueError(f"{name} does not match its checksum")
        return manifest, entries


@contextmanager
def _blamed(code: Code, message: str, fix: str) -> Iterator[None]:
    """zipfile, json and NumPy each raise many kinds of exception for bad bytes."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as fault:
        cause = "its table of contents is missing" if "not a zip file" in str(fault) else str(fault)[:200]
        raise error(
            code, message, cause=f"missing: {cause}" if isinstance(fault, KeyError) else cause, fix=fix
        ) from None


def _tensor(content: bytes) -> Array:
    """An array over the entry's own bytes."""
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    is_plain = dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype == dtype.newbyteorder("<")
    if is_fortran or not is_plain or min(shape, default=0) < 0 or stream.tell() % 16:
        raise ValueError("a tensor is not plain little-endian numbers, aligned and in C order")
    array = np.frombuffer(content, dtype, math.prod(shape), stream.tell()).reshape(shape)
    if dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        raise ValueError("a tensor of conditions holds more than 0 and 1")
    return array


def _digest(pieces: _Pieces) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
