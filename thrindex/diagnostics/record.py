"""One diagnostic, and the places in source text that it points at."""

from dataclasses import dataclass
from typing import NamedTuple

from thrindex.diagnostics.codes import Code


class Source(NamedTuple):
    name: str
    text: str


class Span(NamedTuple):
    """The characters `start:end` of a source."""

    source: Source
    start: int
    end: int

    def to(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        """The line of the first character, from 1."""
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        """The column of the first character, from 1."""
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __repr__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


class Label(NamedTuple):
    span: Span
    text: str = ""


class Edit(NamedTuple):
    """A change that an editor can make for a diagnostic: `old`, where it points, becomes `new`."""

    old: str = ""
    new: str = ""
    line: str = ""
    """To be added: a `use` to the file, and anything else to its model."""


class Fix(str):
    """Advice in words, with the edits that would each follow it."""

    edits: tuple[Edit, ...]

    def __new__(cls, text: str, *edits: Edit) -> "Fix":
        fix = super().__new__(cls, text)
        fix.edits = edits
        return fix


@dataclass(frozen=True)
class Diagnostic:
    """`labels[0]` is where the fault is; further labels point at what it conflicts with."""

    code: Code
    message: str
    labels: tuple[Label, ...] = ()
    cause: str = ""
    fix: str = ""

    @property
    def span(self) -> Span | None:
        return self.labels[0].span if self.labels else None

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.fix.edits if isinstance(self.fix, Fix) else ()

    @property
    def severity(self) -> str:
        return "warning" if self.code.startswith("W") else "error"
