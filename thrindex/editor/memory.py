"""What earlier checks of a file found to be right, for as long as nothing that it rests on changes."""

import re
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from thrindex.check.layers import Population
from thrindex.check.neurons import CheckedNeuron
from thrindex.diagnostics import Span
from thrindex.editor.fragments import code_of
from thrindex.editor.program import OpenProgram
from thrindex.editor.weights import Stamp, stamp
from thrindex.ir import design, network
from thrindex.syntax import tree


class Joined(NamedTuple):
    connection: design.Connection
    ends: Hashable
    """What its layers send. That of a `sum` follows from other connections, which it does not name."""
    resolved: network.Connection


class _Part(NamedTuple):
    """A part of a program rests on whatever declares a word in its text."""

    identity: Hashable
    name: str
    text: str


class Memory:
    """Nodes of the model's graph in what it holds are of earlier graphs, and mean nothing."""

    def __init__(self) -> None:
        self.neurons: dict[Span, CheckedNeuron] = {}
        self.layers: dict[Span, tuple[Population, network.Layer]] = {}
        self.connections: dict[Span, Joined] = {}
        self.stamps: dict[Path, Stamp] = {}
        self._declared: set[_Part] = set()
        self._modelled: set[_Part] = set()
        self._setting: tuple[Fraction, str] | None = None

    def revise(self, program: OpenProgram) -> None:
        """Forget what has changed since the last program, and all that rests on it."""
        declared = {part for each in program.modules.values() for part in _declared(each.declarations)}
        modelled = set(_modelled(program.module.declarations))
        names = set()
        if any(stamp(path) != seen for path, seen in self.stamps.items()):
            names.add("load")
            self.stamps.clear()
        # Declarations cannot see a model's names, so a change spreads from them and never to them.
        for old, new in ((self._declared, declared), (self._modelled, modelled)):
            for part in _spread(old ^ new, new, names):
                for results in (self.neurons, self.layers, self.connections):
                    results.pop(part.identity, None)  # type: ignore[call-overload]
        self._declared, self._modelled = declared, modelled

    def settle(self, dt: Fraction, precision: str) -> None:
        """Every layer and connection rests on these, without naming them."""
        if self._setting != (dt, precision):
            self._setting = dt, precision
            self.layers.clear()
            self.connections.clear()


def _spread(changed: set[_Part], parts: set[_Part], names: set[str]) -> set[_Part]:
    """The changed parts, and those that rest on them or on `names`, to which theirs are added."""
    names |= {part.name for part in changed}
    readers: dict[str, list[_Part]] = {}
    for part in parts:
        for word in _words(part.text):
            readers.setdefault(word, []).append(part)
    waiting = list(names)
    while waiting:
        for part in readers.pop(waiting.pop(), ()):
            changed.add(part)
            names.add(part.name)
            waiting.append(part.name)
    return changed


def _declared(declarations: tuple[tree.Declaration, ...]) -> Iterator[_Part]:
    for each in declarations:
        if isinstance(each, tree.Use):
            origin = tuple(part.text for part in each.path)
            yield from (_Part((name.span.source.name, origin), name.text, "") for name in each.names)
        elif not isinstance(each, tree.Model):
            yield _Part(each.name.span, each.name.text, each.name.span.source.text)


def _modelled(declarations: tuple[tree.Declaration, ...]) -> Iterator[_Part]:
    """Of the first model, which is the one that is checked."""
    for item in next((each.items for each in declarations if isinstance(each, tree.Model)), ()):
        if isinstance(item, tree.Connect):
            yield _Part(item.span, "", item.span.source.text)
        elif isinstance(item, tree.Layer | tree.Input):
            yield _Part(item.name.span, item.name.text, item.name.span.source.text)
        elif isinstance(item, tree.Binding | tree.Param | tree.Let):
            yield _Part(type(item).__name__, item.name.text, item.value.span.text)


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d]\w*", code_of(text)))
