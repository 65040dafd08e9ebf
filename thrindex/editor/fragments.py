"""Parse a text in fragments, so that an edit costs one of them and a mistake spoils one of them.

A fragment is a declaration, or an item of a model. It is parsed as a source of its own, in whatever
wrapping it needs, so its tree stays good when the text around it moves.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from thrindex.diagnostics import Diagnostic, Error, Source
from thrindex.syntax import tree
from thrindex.syntax.advice import FORMS
from thrindex.syntax.mistakes import CLOSERS, NOT_CODE
from thrindex.syntax.parse import parse


def _starting(keywords: Iterable[str]) -> re.Pattern[str]:
    """No expression has a name after a name, so a line that starts thus starts an item."""
    name = r"(?!(?:and|or|then|else|when|unless)\b)[^\W\d]\w*"
    return re.compile(rf"^[^\S\n]*({'|'.join(keywords)})[^\S\n]+({name})", re.MULTILINE)


DECLARATION = _starting(FORMS["file"])
ITEM = {block: _starting(FORMS[block]) for block in ("model", "neuron")}
_CUT = re.compile(r"[\n,({=]")
_MOST_CUTS = 12


class Piece(NamedTuple):
    start: int
    end: int
    block: str
    """The keyword of its declaration."""
    is_first: bool
    is_last: bool

    @property
    def opening(self) -> str:
        return "" if self.is_first else f"{self.block} _ {{"


class Fragment(NamedTuple):
    piece: Piece
    source: Source
    declarations: tuple[tree.Declaration, ...] | None
    """None if it does not parse."""

    @property
    def offset(self) -> int:
        """From a position in its own source to that in the whole text."""
        return self.piece.start - len(self.piece.opening)


def split(source: Source) -> list[Fragment]:
    text, seen, fragments = source.text, Counter[str](), []
    starts = {0: ""} | {found.start(): found[1] for found in DECLARATION.finditer(text)}
    for start, end in pairwise([*starts, len(text)]):
        whole = Piece(start, end, starts[start], True, True)
        for piece in _items(text, whole) if whole.block == "model" else [whole]:
            wrapped = piece.opening + text[piece.start : piece.end] + "}" * (not piece.is_last)
            seen[wrapped] += 1  # Spans are compared by their text, so equal lines are numbered.
            own = Source(source.name, f"{wrapped}\n#{seen[wrapped]}")
            fragments.append(Fragment(piece, own, _parsed(own)[0]))
    return fragments


def joined(fragments: Iterable[Fragment]) -> tuple[tree.Declaration, ...]:
    groups: list[list[tuple[tree.Declaration, ...]]] = []
    for piece, _, declarations in fragments:
        if piece.is_first:
            groups.append([declarations or ()])
        elif declarations:
            groups[-1].append(declarations)
    whole: list[tree.Declaration] = []
    for group in groups:
        declarations = tuple(each for part in group for each in part[1:])
        heads = [part[0] for part in group if part]
        if heads and isinstance(heads[0], tree.Model | tree.Neuron):
            items = tuple(item for head in heads for item in getattr(head, "items", ()))
            heads = [heads[0]._replace(items=items)]
        whole += [*heads, *declarations]
    return tuple(whole)


def syntax_errors(source: Source, fragments: list[Fragment]) -> tuple[Diagnostic, ...]:
    """The parser's own, found quickly by blanking what is sound and not next in line after a mistake."""
    if all(each.declarations is not None for each in fragments):
        return ()
    parts, after_mistake = [], False
    for piece, _, declarations in fragments:
        part = source.text[piece.start : piece.end]
        if declarations is not None and not after_mistake and piece.is_first == piece.is_last:
            part = ("\n" * part.count("\n")).rjust(len(part))
        parts.append(part)
        after_mistake = declarations is None
    try:
        parse(Source(source.name, "".join(parts)))
    except Error as fault:
        return fault.diagnostics
    return ()


def salvaged(source: Source, fragment: Fragment) -> Iterator[Fragment]:
    """Of each item of a fragment that does not parse, as much as does once its brackets are closed."""
    whole = fragment.piece
    for piece in _items(source.text, whole) if whole.block == "neuron" else [whole]:
        text = piece.opening + source.text[piece.start : piece.end]
        code = code_of(text)
        for _ in range(_MOST_CUTS):
            block = " {}" * (whole.block in ("neuron", "model", "target") and "{" not in code)
            own = Source(
                source.name, f"{code_of(text[: len(code)], True)}{closers(code)}{block}\n#{piece.start}."
            )
            declarations, fault = _parsed(own)
            cuts = [found.start() for found in _CUT.finditer(code[: fault + 1].rstrip(" "))]
            if declarations is not None or not cuts:
                break
            code = code[: cuts[-1]].rstrip()
        yield Fragment(piece, own, declarations)


def code_of(text: str, keep_strings: bool = False) -> str:
    """With its comments blanked, and the insides of its strings too."""

    def blank(found: re.Match[str]) -> str:
        if found[0].startswith("#"):
            return " " * len(found[0])
        return found[0] if keep_strings else '"'.ljust(len(found[0]) - 1) + '"'

    return NOT_CODE.sub(blank, text)


def closers(code: str) -> str:
    """What would close the brackets that are still open."""
    wanted = []
    for bracket in re.findall(r"[][(){}]", code):
        if bracket in CLOSERS:
            wanted.append(CLOSERS[bracket])
        elif wanted:
            wanted.pop()
    return "".join(reversed(wanted))


def _items(text: str, whole: Piece) -> list[Piece]:
    starts = [found.start() for found in ITEM[whole.block].finditer(text, whole.start, whole.end)]
    return [
        Piece(start, end, whole.block, start == whole.start, end == whole.end)
        for start, end in pairwise([whole.start, *starts, whole.end])
    ]


@lru_cache(maxsize=1 << 14)
def _parsed(source: Source) -> tuple[tuple[tree.Declaration, ...] | None, int]:
    """The tree, or else where the first mistake is."""
    try:
        return parse(source, most_errors=1), 0
    except Error as fault:
        span = fault.diagnostics[0].span
        return None, span.start if span else 0
