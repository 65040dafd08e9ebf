"""Names and what they stand for."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from thrindex.check.values import Text, Value
from thrindex.diagnostics import Code, Error, Report, Span, error
from thrindex.syntax import tree

_Item = TypeVar("_Item")
Meaning = Value | Text
_TAKEN = {"dt": "is the model's time step", "if": "is a keyword", "not": "is a keyword"}


class Scope:
    """A definition is checked when first used, so the order of declarations does not matter."""

    def __init__(self, parent: "Scope | None" = None) -> None:
        self.parent = parent
        self._names: dict[str, tree.Name] = {}
        self._waiting: dict[str, Callable[[], Meaning]] = {}
        self._meanings: dict[str, Meaning] = {}
        self._begun: list[str] = []

    def define(self, name: tree.Name, meaning: Callable[[], Meaning]) -> None:
        if name.text in self._names:
            raise duplicate(name, self._names[name.text].span)
        self._names[name.text] = name
        self._waiting[name.text] = meaning

    def bind(self, name: tree.Name, meaning: Meaning) -> None:
        self.define(name, lambda: meaning)

    def lookup(self, name: tree.Name) -> Meaning | None:
        """The meaning, with the span of its declaration."""
        text = name.text
        if text not in self._names:
            return self.parent.lookup(name) if self.parent else None
        if text in self._begun:
            cycle = " -> ".join([*self._begun[self._begun.index(text) :], text])
            also = [(self._names[text].span, "defined here")]
            fix = "write one of these definitions without the name that leads back to it"
            raise error(Code.CIRCULAR, f"`{text}` is defined by itself", name.span, cycle, also=also, fix=fix)
        if text in self._waiting:
            self._begun.append(text)
            try:
                self._meanings[text] = self._waiting.pop(text)()._replace(span=self._names[text].span)
            finally:
                self._begun.pop()
        if text not in self._meanings:
            raise Error()
        return self._meanings[text]

    def check_all(self, report: Report) -> None:
        for name in self._names.values():
            with report.recover():
                self.lookup(name)

    @property
    def meanings(self) -> Iterable[Meaning]:
        """Of the definitions that have been checked without a fault."""
        return self._meanings.values()

    def __contains__(self, text: str) -> bool:
        return text in self._names or (self.parent is not None and text in self.parent)

    def __iter__(self) -> Iterator[str]:
        yield from self._names
        yield from self.parent or ()


def usable(name: tree.Name) -> tree.Name:
    """Refuse a name that no expression could read."""
    if name.text in _TAKEN:
        raise error(
            Code.DUPLICATE, f"`{name.text}` {_TAKEN[name.text]}", name.span, fix="choose another name"
        )
    return name


def duplicate(name: tree.Name, first: Span) -> Error:
    also = [(first, "first here")]
    fix = "rename or remove one of them"
    return error(Code.DUPLICATE, f"`{name.text}` appears twice", name.span, "again here", also=also, fix=fix)


def second(rule: str, span: Span, first: Span) -> Error:
    return error(Code.DUPLICATE, rule, span, "a second", also=[(first, "the first")], fix="keep one of them")


def by_name(items: Iterable[tuple[tree.Name, _Item]], report: Report) -> dict[str, _Item]:
    """Items by their names; repeats are reported and left out."""
    spans: dict[str, Span] = {}
    found = {}
    for name, item in items:
        if name.text in found:
            report.add(duplicate(name, spans[name.text]))
        else:
            spans[name.text], found[name.text] = name.span, item
    return found
