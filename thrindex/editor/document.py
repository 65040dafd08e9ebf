"""One version of one file: its text, its tree, and positions in it as the editor counts them."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from thrindex import limits
from thrindex.diagnostics import Diagnostic, Source, Span, size_text
from thrindex.editor.fragments import Fragment, joined, salvaged, split, syntax_errors
from thrindex.syntax import tree

_LINE_END = re.compile(r"\r\n?|\n")
"""Those of the protocol and of the compiler. `splitlines` knows more."""


class Document:
    def __init__(self, uri: str, path: Path, name: str, text: str, codec: PositionCodec) -> None:
        """`name` is the file's real path, which every span in it carries."""
        self.uri, self.path, self.written = uri, path, text
        self._codec, self._lines = codec, _LINE_END.split(text)
        self.text = re.sub("^\ufeff", " ", "\n".join(self._lines))
        self.source = Source(name, self.text)
        self._is_too_large = len(text.encode(errors="replace")) > limits.SOURCE_BYTES

    @cached_property
    def _fragments(self) -> list[Fragment]:
        return [] if self._is_too_large else split(self.source)

    @cached_property
    def mistakes(self) -> tuple[Diagnostic, ...]:
        """What keeps it from being parsed."""
        if self._is_too_large:
            what, limit = f"`{self.path}` is too large", size_text(limits.SOURCE_BYTES)
            return limits.beyond(what, limit, Span(self.source, 0, 0)).diagnostics
        return syntax_errors(self.source, self._fragments)

    @cached_property
    def _sound(self) -> list[Fragment]:
        return [
            part
            for each in self._fragments
            for part in (salvaged(self.source, each) if each.declarations is None else [each])
        ]

    @cached_property
    def declarations(self) -> tuple[tree.Declaration, ...]:
        """Where it has mistakes, as much as can be made out."""
        return joined(self._sound)

    @cached_property
    def _offsets(self) -> dict[Source, int]:
        return {each.source: each.offset for each in self._sound}

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines[:-1])]

    def placed(self, span: Span) -> Span:
        """A span of one of its fragments, as a span of the whole text."""
        is_whole = len(span.source.text) == len(self.text) and self.mistakes
        offset = 0 if is_whole else self._offsets.get(span.source, 0)
        start, end = (min(max(each + offset, 0), len(self.text)) for each in span[1:])
        return Span(self.source, start, end)

    def holds(self, span: Span, offset: int) -> bool:
        """Whether a cursor is in a span, or at its end."""
        return span.source.name == self.source.name and (at := self.placed(span)).start <= offset <= at.end

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._lines):
            return len(self.text)
        reached = list(accumulate(map(self._codec.client_num_units, self._lines[position.line])))
        return self._starts[position.line] + bisect_right(reached, position.character)

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        before = self._lines[line][: offset - self._starts[line]]
        return types.Position(line, len(before) if before.isascii() else self._codec.client_num_units(before))

    def between(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def range(self, span: Span) -> types.Range:
        return self.between(*self.placed(span)[1:])

    def edit(self, start: int, end: int, text: str) -> types.TextEdit:
        """The new text gets the file's own line ends."""
        first = _LINE_END.search(self.written)
        return types.TextEdit(self.between(start, end), text.replace("\n", first[0] if first else "\n"))
