"""Choose where to break a line that is too long."""

from itertools import accumulate

from thrindex.diagnostics.render import width
from thrindex.syntax.formatting.brackets import LOOSEST_FIRST
from thrindex.syntax.formatting.lines import INDENT, WIDTH, Line


def wrap(line: Line) -> bool:
    """Mark words to start lines, and say whether any were. A comment does not count towards the length."""
    if line.width <= WIDTH:
        return False
    words = line.words
    edges = [*accumulate(map(width, line.pieces), initial=len(INDENT) * line.depth)]
    outermost, widths = _outline(line, edges)
    blocks = [at for at in widths if words[at].text == "{"]
    if blocks:
        return _open(line, blocks[0])
    if line.starts_item and line.within.holds_numbers:
        starts = [at + 1 for at in outermost[:-1] if words[at].text == ","]
        return _fill(line, edges, starts, line.depth)

    widest = max(widths, key=widths.__getitem__, default=None)
    is_mostly_bracket = widest is not None and 2 * widths[widest] > edges[-1] - edges[0]
    for operators in LOOSEST_FIRST[: 1 if is_mostly_bracket else None]:
        starts = [
            at + 1
            for at in outermost
            if words[at].kind == "infix" and words[at].text in operators and at + 1 < len(words)
        ]
        if starts:
            return _fill(line, edges, starts, line.depth + (line.starts_item and line.within.kind != "group"))
    return widest is not None and _open(line, widest)


def _outline(line: Line, edges: list[int]) -> tuple[list[int], dict[int, int]]:
    """The words outside all brackets that open and close on the line, and the widths of those brackets."""
    places = {word: at for at, word in enumerate(line.words)}
    outermost, widths, at = [], {}, 0
    while at < len(line.words):
        outermost.append(at)
        if (bracket := line.words[at].opens) and bracket.items and bracket.closer in places:
            widths[at] = edges[places[bracket.closer]] - edges[at]
            at = places[bracket.closer]
        at += 1
    return outermost, widths


def _open(line: Line, at: int) -> bool:
    bracket = line.words[at].opens
    assert bracket is not None
    bracket.closer.breaks = True
    return True


def _fill(line: Line, edges: list[int], starts: list[int], depth: int) -> bool:
    """Break before as few of `starts` as will do; the new lines are indented to `depth`."""
    shift = 0
    for start, stop in zip(starts, [*starts, len(line.words)][1:], strict=True):
        if edges[stop] - shift > WIDTH:
            line.words[start].breaks = True
            shift = edges[start] + line.pieces[start].startswith(" ") - len(INDENT) * depth
    return bool(starts)
