"""Line up what neighbouring lines have in common: names, values, columns of numbers, and comments."""

from collections.abc import Hashable, Iterator
from itertools import groupby

from thrindex.diagnostics.render import width
from thrindex.syntax.formatting.lines import INDENT, WIDTH, Line

_ALIGNED_SETTINGS = ("model", "connect", "input", "train", "dynamics")
_BEFORE_COMMENT = 2


def align(lines: list[Line]) -> Iterator[str]:
    for likeness, alike in groupby(lines, _likeness):
        if likeness is not None:
            _pad([*alike])
    for run, column in _comment_runs(lines):
        for line in run:
            yield line.code + " " * (column - line.width) * bool(line.words and line.comment) + line.comment


def _likeness(line: Line) -> Hashable:
    """Equal for lines that line up with each other, and None for one that lines up with nothing."""
    if not _stops(line):
        return None
    if line.within.kind == "list":
        return line.within, tuple(
            word.text if word.kind == "symbol" else width(word.text) * (word.kind == "name")
            for word in line.words
            if word.kind != "sign"
        )
    first = line.words[0]
    return line.within, first.text if first.text in (
        "state",
        "param",
    ) and first.kind == "keyword" else first.kind


def _stops(line: Line) -> list[tuple[int, int]]:
    """For each column, the word to pad before, and the word whose left edge that lines up."""
    if not line.starts_item:
        return []
    words, texts = line.words, [word.text for word in line.words]
    if line.within.kind == "list":
        return _number_stops(line)
    if line.within.kind != "block":
        return []
    if words[0].kind == "name":
        equals = 1 + (line.within.owner == "dynamics")
        return [(equals, equals)] * (line.within.owner in _ALIGNED_SETTINGS)
    if texts[0] in ("input", "layer", "output"):
        return [(1, 1), (3, 3)]
    return [(2, 2)] * (texts[0] in ("state", "param") and texts[2:3] == ["="])


def _number_stops(line: Line) -> list[tuple[int, int]]:
    """A row of a table holds several numbers, perhaps after a name. They line up on the right."""
    words = line.words
    first = 2 if len(words) > 1 and words[1].text == "=" else 0
    if not all(word.kind in ("number", "sign") or word.text in ("[", "]", ",") for word in words[first:]):
        return []
    stops = [
        (at - (words[at - 1].kind == "sign"), at + 1)
        for at, word in enumerate(words)
        if word.kind == "number"
    ]
    return stops if len(stops) > 1 and words[-1].text == "," else []


def _pad(lines: list[Line]) -> None:
    """Unless that would make a line too long."""
    padded = [[*line.pieces] for line in lines]
    for stops in zip(*map(_stops, lines), strict=True):
        cells = [width("".join(pieces[:edge])) for pieces, (_, edge) in zip(padded, stops, strict=True)]
        widest = max(cells)
        for pieces, cell, (before, _) in zip(padded, cells, stops, strict=True):
            pieces[before] = " " * (widest - cell) + pieces[before]
    if all(width(INDENT * lines[0].depth + "".join(pieces)) <= WIDTH for pieces in padded):
        for line, pieces in zip(lines, padded, strict=True):
            line.pieces = pieces


def _comment_runs(lines: list[Line]) -> Iterator[tuple[list[Line], int]]:
    """Paragraphs at one depth, and their comments' column. One is split if it would grow too wide."""
    for _, paragraph in groupby(lines, lambda line: line.depth if line.words or line.comment else None):
        run: list[Line] = []
        column = longest = 0
        for line in paragraph:
            if line.words and line.comment:
                start, length = line.width + _BEFORE_COMMENT, width(line.comment)
                if max(column, start) + max(longest, length) > WIDTH:
                    yield run, column
                    run, column, longest = [], 0, 0
                column, longest = max(column, start), max(longest, length)
            run.append(line)
        yield run, column
