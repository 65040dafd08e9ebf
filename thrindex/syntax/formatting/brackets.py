"""Source as words nested in brackets, with the comments and line breaks that stand before each word."""

from dataclasses import dataclass, field
from functools import cached_property

from thrindex.diagnostics import Source
from thrindex.syntax.actions import MAGNITUDE
from thrindex.syntax.tokens import Token, tokens

LOOSEST_FIRST = (
    (",",),
    ("->", "else"),
    ("then",),
    ("or",),
    ("and",),
    ("<", "<=", ">", ">=", "==", "!="),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "//", "%"),
)
"""What a long line is broken after."""
_INFIX = {"=", "+=", "-=", "*=", "/=", "^"}.union(*LOOSEST_FIRST)


@dataclass(slots=True, eq=False)
class Word:
    kind: str
    """That of a token; or `infix`, after which a line may end, or `sign`."""
    text: str
    breaks: bool = False
    """Whether it starts a line."""
    remark: str = ""
    """The comment that ends the line before it."""
    above: tuple[str, ...] = ()
    """The comment lines and blank lines before it."""
    opens: "Bracket | None" = None

    @property
    def is_value(self) -> bool:
        """Whether an operand may end with it."""
        return self.kind in ("name", "number", "string") or self.text in ("(", "[", ")", "]")

    @property
    def is_commented(self) -> bool:
        return bool(self.remark) or any(self.above)


Item = list[Word]
"""What stands between separators. An opening bracket stands for all that it holds."""


@dataclass(eq=False)
class Bracket:
    kind: str
    """`file`, `block`, `list`, or `group` for the parentheses around an operand."""
    owner: str = ""
    """The first word of the item that it stands in."""
    items: list[Item] = field(default_factory=list)
    closer: Word = field(default_factory=lambda: Word("symbol", ""))

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether it is an array of plain numbers, of which a line may hold several."""
        return self.closer.text == "]" and all(
            word.kind in ("number", "sign") for item in self.items for word in item
        )


def nest(source: Source) -> Bracket:
    """Separators are dropped. What stands before a separator or an operator moves to after it."""
    file = Bracket("file")
    enclosing: list[tuple[Bracket, Item]] = []
    bracket, item = file, Item()
    gap, end = "\n", 0
    for token in tokens(source):
        if token.kind != "newline":
            gap += source.text[end : token.start]
            end = token.start + len(token.text)
        if token.kind == "newline" or token.text == ",":
            if token.kind == "newline" or bracket is not file:
                item = []
            continue
        if token.kind == "string" and not item and bracket.kind == "block":
            item = bracket.items[-1]  # The reason for a requirement.
            item.append(Word("infix", ","))
        elif token.kind == "name" and item and item[-1].kind == "name":
            item.append(Word("symbol", ","))  # Between the names of a `use`.
        word = _word(token, item[-1] if item else None)
        is_closer = token.text in (")", "]", "}")
        if word.kind != "infix":
            _place(word, gap, may_break=is_closer or not item or item[-1].kind == "infix")
            gap = ""
        if is_closer:
            bracket.closer = word
            bracket, item = enclosing.pop()
            continue
        if not item:
            bracket.items.append(item)
        item.append(word)
        if token.text in ("(", "[", "{"):
            is_group = token.text == "(" and not (len(item) > 1 and item[-2].is_value)
            word.opens = Bracket(
                "block" if token.text == "{" else "group" if is_group else "list", item[0].text
            )
            enclosing.append((bracket, item))
            bracket, item = word.opens, []
    _place(file.closer, gap + source.text[end:] + "\n", may_break=True)
    return file


def _word(token: Token, previous: Word | None) -> Word:
    if token.kind == "number" and (magnitude := MAGNITUDE.match(token.text)):
        return Word("number", f"{magnitude[0]} {token.text[magnitude.end() :].strip()}".rstrip())
    if token.text in ("+", "-") and not (previous and previous.is_value):
        return Word("sign", token.text)
    return Word("infix" if token.kind != "name" and token.text in _INFIX else token.kind, token.text)


def _place(word: Word, gap: str, may_break: bool) -> None:
    if "\n" in gap:
        word.remark, *above, _ = (line.strip() for line in gap.split("\n"))
        word.above = tuple(above)
        word.breaks = may_break or word.is_commented
