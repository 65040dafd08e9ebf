"""`thrc export`."""

from argparse import Namespace
from importlib import import_module

from thrindex.cli.opening import open_model
from thrindex.cli.terminal import show, working
from thrindex.diagnostics import Code, error
from thrindex.storage.files import refuse_overwriting

_WRITERS = {
    "c": ("c", "write_c"),
    "nir": ("nir", "write_nir"),
    "netx": ("netx", "write_netx"),
    "xylo": ("xylo", "write_xylo"),
    "thx-json": ("pypi", "write_json"),
}
"""The module of `thrindex.convert`, and its function from a model and a path to notes."""
_OPTIONS = {"lossy": "nir"} | dict.fromkeys(
    ("triple", "cpu", "features", "abi", "name", "record", "fast"), "c"
)
"""The format that each is for."""


def execute(arguments: Namespace) -> None:
    options = {name: value for name in _OPTIONS if (value := getattr(arguments, name))}
    for name in options:
        if _OPTIONS[name] != arguments.to:
            raise error(Code.RUN_OPTION, f"`--{name}` is for `--to {_OPTIONS[name]}`", fix="leave it out")
    model = open_model(arguments)
    refuse_overwriting(arguments.output, [arguments.file, *model.files])
    module, function = _WRITERS[arguments.to]
    write = getattr(import_module(f"thrindex.convert.{module}"), function)
    with working(f"writing {arguments.output}"):
        notes = write(model, arguments.output, **options)
    show(([("note:", "bold"), f" {note}"] for note in notes), stderr=True)
    show([[("exported", "bold green"), f" {arguments.output}"]], stderr=True)
