"""Find a layer's threshold in its step, since the compiler knows no parameter by name."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from thrindex.ir.affine import Evaluation
from thrindex.ir.graph import Graph
from thrindex.ir.network import Layer
from thrindex.numerics.arrays import Array


class Threshold(NamedTuple):
    """`state` is compared with `constant` plus each factor times another state as the step before left it."""

    state: int
    constant: Array
    factors: Mapping[int, Array]


def threshold_of(layer: Layer) -> Threshold | None:
    """None unless spikes come from comparing a state with a level that is linear in the other states."""
    if not layer.spiking or layer.output is None:
        return None
    graph, forms = layer.graph, Evaluation(layer, {}, fires=False).values
    visible = [number for number, state in enumerate(layer.states) if not state.hidden]
    outcomes = {number: set(_outcomes(graph, layer.states[number].next)) for number in visible}
    for low, high in _comparisons(graph, layer.output):
        for value, limit in ((high, low), (low, high)):
            form = forms[limit]
            state = next((number for number in visible if value in outcomes[number]), None)
            if form is None or state is None or graph[value].op in ("const", "coefficient"):
                continue
            if all(op == "state" and number in visible and number != state for op, number in form.factors):
                return Threshold(state, form.constant, {n: factor for (_, n), factor in form.factors.items()})
    return None


def _comparisons(graph: Graph, output: int) -> Iterator[tuple[int, ...]]:
    """The operands of each comparison that must hold for there to be a spike."""
    waiting, seen = [output], set()
    while waiting:
        if (index := waiting.pop()) not in seen:
            seen.add(index)
            op, _, args, *_ = graph[index]
            if op in ("lt", "le"):
                yield args
            waiting += reversed(args) if op in ("and", "cast") else args[:1] if op == "select" else ()


def _outcomes(graph: Graph, following: int) -> Iterator[int]:
    """The values that a state may be left with. One of them is what it was when it did not fire."""
    waiting, seen = [following], set()
    while waiting:
        if (index := waiting.pop()) not in seen:
            seen.add(index)
            yield index
            waiting += graph[index].args[1:] if graph[index].op == "select" else ()
