"""Printing with rich: colour on a terminal, plain text when piped. Users' text is never read as markup."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from thrindex.diagnostics import Diagnostic, counted
from thrindex.diagnostics.render import pieces, printable

if TYPE_CHECKING:
    from rich.console import Console

Piece = tuple[str, str]
"""Text and its style."""
Line = Sequence[str | Piece]

_ROLES = {"error": "bold red", "warning": "bold yellow", "message": "bold", "margin": "bold blue", "": ""}
_SYNTAX = {"Keyword": "magenta", "Number": "cyan", "String": "green", "Comment": "dim"}
_MOST_SHOWN = 50
_PATIENCE_SECONDS = 0.5
_live: list["Console"] = []
"""Where a progress bar is showing. Only that console can print above the bar, and not through it."""


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    if stderr and _live:
        return _live[-1]
    return Console(stderr=stderr, soft_wrap=True, markup=False, highlight=False, emoji=False)


def show(lines: Iterable[Line], stderr: bool = False) -> None:
    styled: list[Piece] = []
    for line in lines:
        styled += [
            (printable(each), "") if isinstance(each, str) else (printable(each[0]), each[1]) for each in line
        ]
        styled.append(("\n", ""))
    _print(styled, stderr)


def show_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    styled: list[Piece] = []
    for diagnostic in diagnostics[:_MOST_SHOWN]:
        for text, role in pieces(diagnostic):
            styled += _source(text) if role == "source" else [(text, _ROLES[role])]
        styled.append(("\n", ""))
    if errors := [each for each in diagnostics if each.severity == "error"]:
        count = f"{counted(len(errors), 'error')}{f', {_MOST_SHOWN} shown' * (len(errors) > _MOST_SHOWN)}; "
        styled.append((f"{count * (len(errors) > 1)}`thrc explain {errors[0].code}` says more\n", "dim"))
    if styled:
        _print(styled, stderr=True)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> list[Line]:
    """Aligned columns; those listed in `numeric` align right."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]

    def aligned(row: Sequence[str]) -> str:
        cells = (
            cell.rjust(widths[n]) if n in numeric else cell.ljust(widths[n]) for n, cell in enumerate(row)
        )
        return "  ".join(cells).rstrip()

    return [[(aligned(headings), "bold")], *([aligned(row)] for row in rows)]


def fact(name: str, *value: str | Piece) -> Line:
    return [(f"{name:<20} ", "dim"), *value]


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Appears on a terminal's standard error once the work has gone on for a while."""
    started, bar = time.monotonic(), None
    with ExitStack() as stack:

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - started > _PATIENCE_SECONDS and sys.stderr.isatty():
                from rich.markup import escape
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=console(stderr=True), transient=True))
                _live.append(bar.console)
                stack.callback(_live.pop)
                bar.add_task(escape(printable(title)), total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

        yield report


@contextmanager
def working(title: str) -> Iterator[None]:
    """A spinner for work of unknown length, on the same terms as the progress bar."""
    if not sys.stderr.isatty():
        yield
        return
    with ExitStack() as stack:

        def appear() -> None:
            from rich.text import Text

            stack.enter_context(console(stderr=True).status(Text(printable(title))))

        timer = threading.Timer(_PATIENCE_SECONDS, appear)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _source(line: str) -> list[Piece]:
    if not sys.stderr.isatty():
        return [(line, "")]
    from thrindex.highlighting.lexer import ThrLexer

    return [
        (text, next((_SYNTAX[each] for each in token if each in _SYNTAX), ""))
        for _, token, text in ThrLexer().get_tokens_unprocessed(line)
    ]


def _print(styled: Sequence[Piece], stderr: bool) -> None:
    stream = sys.stderr if stderr else sys.stdout
    encoding = stream.encoding or "utf-8"
    styled = [(text.encode(encoding, "replace").decode(encoding), style) for text, style in styled]
    if stream.isatty():
        from rich.text import Text

        console(stderr).print(Text.assemble(*styled), end="")
    else:  # Importing rich would take a fifth of a short run, to print the same text.
        stream.write("".join(text for text, _ in styled))
