"""A kernel's arguments, as the code that is being emitted sees them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from thrindex.codegen.emit.function import Function, Index, Pointer, lanes_of
from thrindex.numerics.arrays import Array
from thrindex.numerics.term import DType, Term

_ELEMENTS = {"starts": "i64", "indices": "i32", "runs": "i64", "entries": "i32", "shifts": "i32"}
_ELEMENTS |= {"operands": "i64", "identity": "i64", "dt": "f64"}


class Matrix:
    def __init__(self, start: Pointer, stride: Term) -> None:
        self.start, self.stride = start, stride

    def __getitem__(self, row: Index) -> Pointer:
        return self.start + self.stride * self.start.function.index(row)


class Site:
    """`given` is the kernel's record, with a `Matrix` for each array and an i64 for each int."""

    def __init__(self, code: Function, kind: Any, real: DType, lanes: int) -> None:
        self.code, self.real, self.lanes = code, real, lanes
        self.first, self.count = code.arguments
        self.stop = self.first + self.count
        self._words, self._places = Pointer(code, code.raw.args[0], "i64"), count()
        self.given = self._record(kind)

    def _record(self, kind: Any) -> Any:
        return kind(*(self._field(*each) for each in kind.__annotations__.items()))

    def _field(self, name: str, kind: Any) -> Any:
        if kind is int:
            return self._words.load(next(self._places))
        if kind == Array:
            start = self.code.slot(next(self._places), _ELEMENTS.get(name, self.real))
            return Matrix(start, self._words.load(next(self._places)))
        return self._record(kind)

    @contextmanager
    def each_event(self, events: Any, row: Term) -> Iterator[tuple[Term, Term]]:
        """The index and the amount of each event in a row."""
        with self.code.each(events.starts.start.load(row), events.starts.start.load(row + 1)) as event:
            yield events.indices.start.load(event).to("i64"), events.amounts.start.load(event)


def multiply_add(vector: Term, factor: Term, total: Term) -> Term:
    machine = lanes_of(vector)
    return machine.intrinsic("fmuladd", vector, machine.broadcast(factor).raw, total.raw)
