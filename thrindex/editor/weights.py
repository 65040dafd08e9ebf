"""The shape and type of an array in a file, from its header alone."""

import math
import os
import zipfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from thrindex.data.arrays import chosen, damage_reported, numpy_start, read_tensor
from thrindex.data.safetensors import Safetensors
from thrindex.diagnostics import Error, Span
from thrindex.editor.workspace import refuse_special
from thrindex.numerics.arrays import Array
from thrindex.storage.files import reading

Stamp = tuple[int, int] | None

_READ_WHOLE = 1 << 20
"""The most bytes of a file that is read because it has no header, or one that a build would refuse."""
_PICKLES = (".pt", ".pth", ".pkl", ".ckpt")
_TABLES = (".csv", ".tsv", ".txt")
_KINDS = {"B": bool, "I": np.int64, "U": np.int64}


def stamp(path: Path) -> Stamp:
    """What changes when a file does."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def stand_in(path: Path, key: str | None, span: Span) -> Array:
    """Zeros that take no memory. Faults are left to the compiler's reader, so that it words them."""
    refuse_special(path, span)
    suffix, version = path.suffix.lower(), stamp(path)
    if suffix not in _PICKLES + _TABLES:
        with reading(path, span) as file, damage_reported(str(path), span):
            if suffix == ".safetensors":
                array = _declared(Safetensors(file, str(path), span), key, str(path), span)
            elif numpy_start(file, str(path), span).startswith(b"PK"):
                array = _member(zipfile.ZipFile(file), key, str(path), span)
            else:
                array = _header(file, os.fstat(file.fileno()).st_size) if key is None else np.empty(0)
        if array.size and array.dtype.kind in "biuf" and array.itemsize <= 8:
            return array
    if version and version[1] > _READ_WHOLE and suffix not in _PICKLES:
        raise Error()
    return _whole(path, key, span, version)


@lru_cache(maxsize=256)
def _whole(path: Path, key: str | None, span: Span, version: Stamp) -> Array:
    return np.broadcast_to(np.zeros((), (array := read_tensor(path, key, span)).dtype), array.shape)


def _member(archive: zipfile.ZipFile, key: str | None, name: str, span: Span) -> Array:
    entries = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
    names: Mapping[str, Array] = dict.fromkeys(entries, np.empty(0))
    entry = entries[chosen(names, key, name, span)]
    with archive.open(entry) as file:
        return _header(file, entry.file_size)


def _header(file: IO[bytes], size: int) -> Array:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    if not dtype.hasobject and size < (promised := file.tell() + math.prod(shape) * dtype.itemsize):
        raise ValueError(f"it has {size:,} bytes, and its header promises {promised:,}")
    return np.broadcast_to(np.zeros((), dtype if dtype.kind in "biuf" else object), shape)


def _declared(tensors: Safetensors, key: str | None, name: str, span: Span) -> Array:
    kind, shape = tensors.declared(chosen(tensors, key, name, span))
    is_real = kind in ("BF16", "F16", "F32", "F64")
    return np.broadcast_to(np.zeros((), float if is_real else _KINDS.get(kind[0], object)), shape)
