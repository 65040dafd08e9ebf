"""`thrc fmt`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from thrindex import limits
from thrindex.cli.terminal import show, show_diagnostics
from thrindex.diagnostics import Error, Span, counted
from thrindex.storage.files import writing
from thrindex.syntax.formatting import format_source
from thrindex.syntax.parse import read_source

_STANDARD_INPUT = Path("-")


def execute(arguments: Namespace) -> None:
    """A file that cannot be formatted does not hold up the others."""
    paths = dict.fromkeys(file for path in arguments.paths for file in _sources(path))
    changed = failed = 0
    for path in paths:
        try:
            if path == _STANDARD_INPUT:
                changed += _format_piped(arguments.check)
            elif _format(path, str(path), arguments.check):
                changed += 1
                if not arguments.check:
                    show([[("formatted", "bold green"), f" {path}"]], stderr=_STANDARD_INPUT in paths)
        except Error as fault:
            show_diagnostics(fault.diagnostics)
            failed += 1
    if _STANDARD_INPUT not in paths:
        outcome = (
            f"{changed} {'to format' if arguments.check else 'formatted'}"
            + f", {failed} failed" * bool(failed)
        )
        show([[(f"{counted(len(paths), 'file')}: {outcome}", "dim")]], stderr=True)
    if failed or (changed and arguments.check):
        raise Error


def _sources(path: Path) -> Iterator[Path]:
    """Hidden folders, such as a virtual environment, are left out."""
    if path == _STANDARD_INPUT or not os.path.isdir(path):
        yield path
        return
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(files) if name.lower().endswith(".thr"))


def _format_piped(check: bool) -> bool:
    """By way of a file, so that it is read as every source is."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "stdin")
        path.write_bytes(sys.stdin.buffer.read(limits.SOURCE_BYTES + 1))
        differs = _format(path, "<stdin>", check)
        if not check:
            sys.stdout.buffer.write(path.read_bytes())
    return differs


def _format(path: Path, name: str, check: bool) -> bool:
    """Whether the text changes. A file with CRLF line ends keeps them."""
    source = read_source(path)._replace(name=name)
    text = format_source(source)
    if text == source.text:
        return False
    if check:
        first = next(at for at, (old, new) in enumerate(zip_longest(source.text, text)) if old != new)
        show([[f"{Span(source, first, first)!r}: ", ("not formatted", "bold yellow")]])
    else:
        line_end = "\r\n" if path.is_file() and b"\r\n" in path.read_bytes() else "\n"
        with writing(path) as file:
            file.write(text.replace("\n", line_end).encode())
    return True
