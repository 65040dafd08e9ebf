"""Which of a layer's integers always fit in 32 bits, and so can take half the lanes.

An interval is followed through each node. That of a real which may be infinite or NaN is `_ANY`.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product

import numpy as np

from thrindex.codegen.sparse import most_arrivals
from thrindex.ir.design import All
from thrindex.ir.graph import Node
from thrindex.ir.network import Connection, Layer, Sparse
from thrindex.ir.step import Rule
from thrindex.ir.synapses import synapse_shape
from thrindex.numerics.arrays import Array

Interval = tuple[float, float]
_ANY: Interval = -math.inf, math.inf
_BY_TYPE: dict[str, Interval] = {"real": _ANY, "int": (-(1 << 63), (1 << 63) - 1), "bool": (0, 1)}
_SHORT, _GUESS = (-(1 << 31) + 1, (1 << 31) - 1), (-(1 << 30), 1 << 30)
_MONOTONE: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "div": operator.truediv,
    "min": min,
    "max": max,
    "shl": operator.lshift,
    "shr": operator.rshift,
}
"""Each has its extremes where its operands have theirs."""
_ROUNDS = 3
"""After these, a state whose interval still grows is given a wide one to keep within."""


def short_nodes(rule: Rule, layer: Layer, ports: Mapping[int, float] | None) -> tuple[int, ...]:
    """`ports` bounds the size of what arrives. Without it, states too may hold anything."""
    states = {
        number: _of_array(state.initial)
        for number, state in enumerate(layer.states)
        if ports is not None and state.type == "int"
    }
    rounds, is_settled = 0, False
    while not is_settled:
        intervals, is_settled = _intervals(rule, layer, ports, states), True
        for number, following, _ in rule.updates:
            if number in states and not _is_within(intervals[following], states[number]):
                grown, is_settled = _hull(intervals[following], states[number]), False
                wide = _GUESS if _is_within(grown, _GUESS) else _BY_TYPE["int"]
                states[number] = grown if rounds < _ROUNDS else wide
        rounds += 1

    def is_short(index: int, node: Node) -> bool:
        shifts_far = node.op in ("shl", "shr") and not _is_within(intervals[node.args[1]], (0, 31))
        is_cast_far = node.op == "cast" and not _is_within(intervals[node.args[0]], _SHORT)
        return (
            node.type == "int" and _is_within(intervals[index], _SHORT) and not shifts_far and not is_cast_far
        )

    return tuple(index for index, node in enumerate(rule.graph) if is_short(index, node))


def most_sent(rule: Rule, layer: Layer) -> float:
    """The greatest size of what a neuron sends, whatever its state."""
    return 0 if rule.output is None else max(map(abs, _intervals(rule, layer, None, {})[rule.output]))


def most_arriving(connection: Connection, sent: float) -> float:
    """A bound on the size of a connection's sum. Rounding an addition at most doubles what it adds."""
    weights, shape = np.abs(connection.weights), synapse_shape(connection)
    if isinstance(connection.pattern, All):
        total = np.broadcast_to(weights, shape).sum(axis=1, dtype=float).max()
    elif isinstance(connection.pattern, Sparse):
        total = float(weights.max(initial=0)) * most_arrivals(connection.pattern, connection.target.size)
    else:
        total = float(weights.max()) * math.prod(shape[1:])
    bias = 0 if connection.bias is None else float(np.abs(connection.bias).max())
    return math.inf if sent == math.inf else 2.01 * (float(total) * sent + bias)


def _intervals(
    rule: Rule, layer: Layer, ports: Mapping[int, float] | None, states: Mapping[int, Interval]
) -> list[Interval]:
    intervals: list[Interval] = []
    for node in rule.graph:
        found: Interval | None
        if node.op == "const":
            found = (node.attr[0] / node.attr[1],) * 2 if node.type == "real" else (node.attr[0],) * 2
        elif node.op == "coefficient":
            found = _of_array(layer.coefficients[node.attr[0]])
        elif node.op == "state":
            found = states.get(node.attr[0])
        elif node.op == "port":
            found = None if ports is None else (-ports.get(node.attr[0], 0), ports.get(node.attr[0], 0))
        else:
            found = _of_operation(node, [intervals[arg] for arg in node.args])
        if found and node.type == "real":
            low, high = found  # Rounded, and for all one knows from a subnormal.
            found = low - abs(low) * 2**-20 - 1e-30, high + abs(high) * 2**-20 + 1e-30
        intervals.append(found if found and _is_within(found, _BY_TYPE["int"]) else _BY_TYPE[node.type])
    return intervals


def _of_operation(node: Node, operands: Sequence[Interval]) -> Interval | None:
    op = node.op
    if node.type == "bool" or not operands or _ANY in operands:
        return None
    (low, high), last = operands[0], operands[-1]
    if op == "select":
        return _hull(*operands[1:])
    if op == "abs":
        return 0, max(-low, high)
    if op in ("floor", "round", "cast"):
        return math.floor(low), math.ceil(high)
    if (
        op not in _MONOTONE
        or (op == "div" and last[0] <= 0 <= last[1])
        or (op in ("shl", "shr") and not _is_within(last, (0, 63)))
    ):
        return None
    return reduce(_hull, ((value := _MONOTONE[op](*corner), value) for corner in product(*operands)))


def _of_array(array: Array) -> Interval:
    return (array.min().item(), array.max().item()) if np.isfinite(array).all() else _ANY


def _hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def _is_within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
