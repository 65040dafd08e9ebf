"""`thrc import`."""

from argparse import Namespace
from pathlib import Path

from thrindex.cli.inspect import size_summary
from thrindex.cli.terminal import show, show_diagnostics
from thrindex.convert.imported import Imported
from thrindex.diagnostics import Code, Source, error, listed
from thrindex.storage.files import refuse_overwriting
from thrindex.syntax.formatting import format_source

_FORMATS = {".nir": "nir", ".thx": "thx", ".net": "netx", ".h5": "netx", ".hdf5": "netx"}


def execute(arguments: Namespace) -> None:
    output: Path = arguments.output
    imported = _imported(arguments)
    for path in (output, *map(output.with_name, imported.arrays)):
        refuse_overwriting(path, [arguments.file])
    model = imported.compile(output.name)
    imported._replace(text=format_source(Source(output.name, imported.text))).write(output)
    show_diagnostics(model.warnings)
    show(([("note:", "bold"), f" {note}"] for note in imported.notes), stderr=True)
    show([[("imported", "bold green"), f" {output}: {size_summary(model.network)}"]], stderr=True)


def _imported(arguments: Namespace) -> Imported:
    path, stem, defines = arguments.file, arguments.output.stem, dict(arguments.defines)
    kind = _FORMATS.get(path.suffix.lower())
    if kind is None:
        fix = f"the name must end in {listed(_FORMATS)}"
        raise error(Code.UNREADABLE, f"cannot tell the format of `{path}` from its name", fix=fix)
    for option in ("like", "reset", "signal"):
        if getattr(arguments, option) and kind != "nir":
            raise error(Code.RUN_OPTION, f"`--{option}` is for NIR, and `{path}` is not", fix="leave it out")
    if kind == "nir":
        from thrindex.convert.nir import import_nir

        imported = import_nir(
            path, stem, arguments.dt, arguments.like, defines, reset=arguments.reset, signal=arguments.signal
        )
    elif kind == "netx":
        from thrindex.convert.netx import import_netx

        imported = import_netx(path, stem, arguments.dt, defines)
    elif arguments.dt:
        fix = "leave it out; `thrc build --dt` retimes a model"
        raise error(Code.RUN_OPTION, f"`--dt` is not needed: `{path}` records its own", fix=fix)
    else:
        from thrindex.convert.source import import_thx

        imported = import_thx(path, stem, defines)
    return imported
