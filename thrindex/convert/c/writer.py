"""Write the files of a C library."""

import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from thrindex.codegen.standalone.archive import static_library
from thrindex.codegen.standalone.build import build_object
from thrindex.codegen.standalone.interface import Interface, Parameter
from thrindex.codegen.standalone.platform import choose_platform
from thrindex.convert.c.example import example_text, is_unedited
from thrindex.convert.c.header import header_text
from thrindex.convert.c.manifest import WRITER, describe
from thrindex.diagnostics import Code, error, listed
from thrindex.ir.engine import Probe
from thrindex.ir.network import Network
from thrindex.model import FilePath, Model
from thrindex.numerics.arrays import NUMPY_TYPES
from thrindex.runtime.probes import watch, watch_output
from thrindex.storage.files import reading, writing

_OBJECTS, _LIBRARIES = (".o", ".obj"), (".a", ".lib")


def write_c(
    model: Model,
    path: FilePath,
    *,
    triple: str = "",
    cpu: str = "",
    features: str = "",
    abi: str = "",
    name: str = "",
    record: str | Iterable[str] = (),
    fast: bool = False,
) -> tuple[str, ...]:
    """Write an object or a static library, and beside it `NAME.h`, `NAME_manifest.json` and
    `NAME_example.c`. Returns what there is to say of them."""
    path, network = Path(path), model.network
    if path.suffix.lower() not in _OBJECTS + _LIBRARIES:
        fix = f"end its name in {listed(_OBJECTS + _LIBRARIES)}; the header is written beside it"
        raise error(Code.RUN_OPTION, f"`{path}` names neither an object file nor a static library", fix=fix)
    name = _prefix(path, name)
    header, described, example = (
        path.with_name(name + end) for end in (".h", "_manifest.json", "_example.c")
    )
    for each in (header, described):
        if each.is_file() and WRITER.encode() not in _content(each)[:64]:
            message = f"`{each}` is in the way, and was not written by an export"
            raise error(Code.UNWRITABLE, message, fix="move it, or choose another `--name`")
    arrays, sources, probes = _arrays(network, [record] if isinstance(record, str) else record)
    interface, platform = Interface(name, arrays), choose_platform(triple, cpu, features, abi)
    built = build_object(network, probes, interface, platform, compact=not fast)
    manifest = describe(network, interface, sources, platform, built)

    files = {
        path: built.content,
        header: header_text(manifest).encode(),
        described: (json.dumps(manifest, indent=2) + "\n").encode(),
    }
    if path.suffix.lower() in _LIBRARIES:
        files[path] = static_library(built.content, list(manifest["functions"]), platform.object_format)
    if not example.is_file() or is_unedited(_content(example)):
        library = re.sub(r"[^\w.+-]", "_", path.name, flags=re.ASCII)
        files[example] = example_text(manifest, example.name, library).encode()
    with ExitStack() as together:  # None is put in place until all are written.
        for each, content in files.items():
            file = together.enter_context(writing(each))
            file.write(content)
            file.flush()

    sizes = ", ".join(f"{what} {size:,}" for what, size in built.sizes._asdict().items())
    notes = [f"for `{platform.cpu}` on `{platform.processor.triple}`", f"bytes of {sizes}"]
    if built.helpers:
        notes.append(f"from libgcc or compiler-rt it needs {', '.join(built.helpers)}")
    notes.append(f"beside it are {listed((each.name for each in files if each != path), 'and')}")
    if example not in files:
        notes.append(f"`{example.name}` has been edited, and is left as it is")
    return tuple(notes)


def _prefix(path: Path, name: str) -> str:
    stem = path.stem.removeprefix("lib") if path.suffix.lower() == ".a" else path.stem
    name = name or re.sub(r"[-. ]", "_", stem)
    if not re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII):
        fix = "give a `--name` of ASCII letters, digits and underscores that starts with a letter"
        raise error(Code.RUN_OPTION, f"`{name}` cannot start a name in C", fix=fix)
    return name


def _arrays(network: Network, record: Iterable[str]) -> tuple[tuple[Parameter, ...], list[str], list[Probe]]:
    """The arrays of the interface, the model's name for each, and the probes that fill the outputs."""
    arrays, sources, probes = [], [], []
    if declared := network.input:
        element = NUMPY_TYPES["u8" if declared.spiking else network.precision].name
        arrays.append(Parameter("input", element, True, True, declared.shape))
        sources.append(declared.name)
    outputs = [("output", network.layers[network.output].name, watch_output(network))]
    for source in dict.fromkeys(record):
        outputs.append(
            ("_".join(["record", *re.findall("[A-Za-z0-9]+", source)]), source, watch(network, source))
        )
    for name, source, (watched, shape) in outputs:
        while name.upper() in (array.name.upper() for array in arrays):
            name += f"_{len(arrays)}"
        probes.append(probe := watched._replace(packed=False))
        arrays.append(Parameter(name, probe.dtype(network).name, True, False, shape))
        sources.append(source)
    return tuple(arrays), sources, probes


def _content(path: Path) -> bytes:
    with reading(path) as file:
        return file.read()
