"""Put words on lines: indentation, spaces, separators, blank lines and comments."""

from dataclasses import dataclass, field

from thrindex.diagnostics.render import width
from thrindex.syntax.formatting.brackets import Bracket, Item, Word

WIDTH = 110
INDENT = " " * 4


@dataclass(slots=True)
class Line:
    """A blank line has no words, and nor has a line that is only a comment."""

    depth: int
    within: Bracket
    starts_item: bool = False
    words: list[Word] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    """The text of each word, with the spaces before it."""
    comment: str = ""

    @property
    def code(self) -> str:
        return INDENT * self.depth + "".join(self.pieces)

    @property
    def width(self) -> int:
        return width(self.code)


def lay_out(file: Bracket) -> list[Line]:
    page = _Page()
    for number, item in enumerate(file.items):
        above = item[0].above
        if number and "" not in above and any(map(_has_block, file.items[number - 1 : number + 1])):
            item[0].above = ("", *above)
        page.start(item[0], Line(0, file, starts_item=True), is_first=not number)
        page.write(item, file)
    page.finish(file, 0)
    return page.lines


class _Page:
    def __init__(self) -> None:
        self.lines: list[Line] = []

    def start(self, word: Word, line: Line, is_first: bool) -> None:
        self.comments(word, line, is_first)
        self.lines.append(line)

    def comments(self, word: Word, line: Line, is_first: bool) -> None:
        """Those before a word, and single blank lines, of which none comes first."""
        if word.remark:
            self.lines[-1].comment = word.remark
        is_spaced = is_first
        for comment in word.above:
            if comment or (line.starts_item and not is_spaced):
                self.lines.append(Line(line.depth if comment else 0, line.within, comment=comment))
            is_spaced = not comment

    def finish(self, bracket: Bracket, depth: int) -> None:
        self.comments(bracket.closer, Line(depth, bracket, starts_item=True), is_first=not bracket.items)
        if self.lines and not (self.lines[-1].words or self.lines[-1].comment):
            self.lines.pop()

    def add(self, word: Word, is_spaced: bool) -> None:
        line = self.lines[-1]
        line.pieces.append(" " + word.text if is_spaced and line.words else word.text)
        line.words.append(word)

    def write(self, item: Item, within: Bracket, is_spaced: bool = True) -> None:
        depth = self.lines[-1].depth
        for position, word in enumerate(item):
            if position and word.breaks:
                self.start(word, Line(depth + (within.kind != "group"), within), is_first=True)
            self.add(word, _is_spaced(item, position, within) if position else is_spaced)
            if inner := word.opens:
                if _is_open(inner):
                    self.write_open(inner, depth if inner.kind == "block" else self.lines[-1].depth, within)
                else:
                    self.write_inline(inner)

    def write_inline(self, bracket: Bracket) -> None:
        is_padded = bracket.kind == "block" and bool(bracket.items)
        for number, item in enumerate(bracket.items):
            if number:
                self.add(Word("symbol", ","), is_spaced=False)
            self.write(item, bracket, is_spaced=is_padded or number > 0)
        self.add(bracket.closer, is_padded)

    def write_open(self, bracket: Bracket, depth: int, within: Bracket) -> None:
        has_rows = bracket.holds_numbers
        for number, item in enumerate(bracket.items):
            if not (has_rows and number) or item[0].breaks:
                self.start(item[0], Line(depth + 1, bracket, starts_item=True), is_first=not number)
            self.write(item, bracket)
            if bracket.kind == "list":
                self.add(Word("symbol", ","), is_spaced=False)
        self.finish(bracket, depth + 1)
        self.lines.append(Line(depth, within))
        self.add(bracket.closer, is_spaced=False)


def _has_block(item: Item) -> bool:
    return item[-1].text == "{"


def _is_open(bracket: Bracket) -> bool:
    """Whether its items stand on lines of their own."""
    if bracket.kind != "block":
        return _has_break(bracket, nested=False)
    return (bracket.owner in ("neuron", "model") and bool(bracket.items)) or _has_break(bracket, nested=True)


def _has_break(bracket: Bracket, nested: bool) -> bool:
    if not bracket.items:
        return bracket.closer.is_commented
    return bracket.closer.breaks or any(
        word.breaks or (nested and word.opens and _has_break(word.opens, nested))
        for item in bracket.items
        for word in item
    )


def _is_spaced(item: Item, position: int, within: Bracket) -> bool:
    before, word = item[position - 1], item[position]
    if "^" in (before.text, word.text):  # Without spaces, `2 ms ^ 2` would be two square milliseconds.
        base = item[position - 1 - (before.text == "^")]
        return base.kind == "number" and " " in base.text
    if before.text == ":":
        return within.closer.text != "]"
    if word.text in ("(", "[") and before.is_value:
        return False
    return not (before.kind == "sign" or before.text == "." or word.text in (",", ":", ".", "'"))
