"""Lay a diagnostic out as text, in pieces that a terminal may colour by their role."""

import unicodedata
from collections.abc import Iterator

from thrindex.diagnostics.record import Diagnostic, Label

_EXCERPT = 120
"""The most characters shown of one source line."""


def pieces(diagnostic: Diagnostic) -> Iterator[tuple[str, str]]:
    """Yield `(text, role)`; the roles are `error`, `warning`, `message`, `margin`, `source` and ``""``."""
    yield f"{diagnostic.severity}[{diagnostic.code}]", diagnostic.severity
    yield f": {printable(diagnostic.message)}\n", "message"
    margin = " " * max((len(str(label.span.line)) for label in diagnostic.labels), default=1)
    source = line = None
    for number, label in enumerate(diagnostic.labels):
        if label.span.source != source:
            source, line = label.span.source, None
            yield f"{margin}{':::' if number else '-->'} ", "margin"
            yield f"{printable(repr(label.span))}\n", ""
            yield f"{margin} |\n", "margin"
        before, marked, after = _excerpt(label)
        if label.span.line != line:
            line = label.span.line
            yield f"{line:>{len(margin)}} | ", "margin"
            yield f"{before}{marked}{after}".rstrip() + "\n", "source"
        underline = ("-" if number else "^") * max(width(marked), 1)
        yield f"{margin} | {' ' * width(before)}", "margin"
        yield (
            f"{underline} {printable(label.text)}".rstrip() + "\n",
            "margin" if number else diagnostic.severity,
        )
    for heading, text in (("cause", diagnostic.cause), ("fix", diagnostic.fix)):
        if text:
            yield f"{margin} = ", "margin"
            yield f"{heading}: ", "message"
            yield f"{printable(text)}\n", ""


def render(diagnostic: Diagnostic) -> str:
    return "".join(text for text, _ in pieces(diagnostic))


def printable(text: str) -> str:
    """Keep control characters in users' text from reaching a terminal."""
    return "".join(c if c.isprintable() else "    " if c == "\t" else "?" for c in text)


def _excerpt(label: Label) -> tuple[str, str, str]:
    """The first line of a span, as what is before, in and after it."""
    source, start, end = label.span
    first = start - label.span.column + 1
    newline = source.text.find("\n", start)
    last = len(source.text) if newline < 0 else newline
    end = min(end, last, start + _EXCERPT)
    shown_first = max(first, min(start - _EXCERPT // 3, last - _EXCERPT))
    shown_last = min(last, max(end + _EXCERPT // 4, shown_first + _EXCERPT))
    before = "..." * (shown_first > first) + source.text[shown_first:start]
    after = source.text[end:shown_last] + "..." * (shown_last < last)
    return printable(before), printable(source.text[start:end]), printable(after)


def width(text: str) -> int:
    """In the columns of a terminal."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
