"""Cheaper ways to the very bits that a layer's rule gives."""

import numpy as np

from thrindex.codegen.plan import THRESHOLDS_TOGETHER
from thrindex.ir.graph import Builder, Node, reachable
from thrindex.ir.network import Layer
from thrindex.ir.step import Rule
from thrindex.limits import COUNT
from thrindex.numerics.arrays import ARRAYS, NUMPY_TYPES, Array
from thrindex.numerics.noise import poisson_thresholds
from thrindex.numerics.term import DType

_WHOLE = ("floor", "round", "poisson")
_COMPARISONS = ("lt", "le", "eq", "ne")
_UNUSUAL = 1 / 1024
"""The chance of a Poisson draw that takes a branch."""


def with_real_counts(rule: Rule) -> Rule:
    """Keep a whole number that comes from a real, and goes back to one, real all the way.

    An `int` takes twice the lanes of an f32, and few processors convert vectors of them. The twin of an int
    is the real nearest to it. Rounding keeps order, so twins serve for `min`, `max` and small comparisons.
    """
    builder, copies = Builder(), list[int]()
    twins: dict[int, int] = {}
    for index, node in enumerate(rule.graph):
        op, args, copied = node.op, node.args, tuple(copies[arg] for arg in node.args)
        numbers = [twins[arg] for arg in args if arg in twins]
        if op == "const" and node.type == "int" and abs(node.attr[0]) <= COUNT:
            twins[index] = builder.constant(node.attr[0])
        elif op == "cast" and node.type == "int" and rule.graph[args[0]].op in _WHOLE:
            twins[index] = _saturated(builder, copied[0])
        elif op in ("min", "max", "select") and len(numbers) == 2:
            twins[index] = builder.apply(op, *copied[:-2], *numbers)
        is_small = any(rule.graph[arg].op == "const" and abs(rule.graph[arg].attr[0]) < COUNT for arg in args)
        if op == "cast" and node.type == "real" and numbers:
            copies.append(numbers[0])
        elif op in _COMPARISONS and len(numbers) == 2 and is_small:
            copies.append(builder.apply(op, *numbers))
        else:
            copies.append(builder.add(node._replace(args=copied)))
    output = None if rule.output is None else twins.get(rule.output, copies[rule.output])
    roots = [copies[following] for _, following, _ in rule.updates] + ([] if output is None else [output])
    # A state is read even if nothing depends on it, since it may be recorded.
    roots += [index for index, node in enumerate(builder.nodes) if node.op == "state"]
    kept = {old: new for new, old in enumerate(reachable(builder.nodes, roots))}
    return rule._replace(
        graph=tuple(
            builder.nodes[old]._replace(args=tuple(kept[arg] for arg in builder.nodes[old].args))
            for old in kept
        ),
        updates=tuple((state, kept[copies[following]], hidden) for state, following, hidden in rule.updates),
        output=None if output is None else kept[output],
    )


def _saturated(builder: Builder, whole: int) -> int:
    """What becomes of a whole real on its way through an int: NaN and -0 are 0, and there are limits."""
    zero, low, high = (builder.constant(each) for each in (0, -(1 << 63), 1 << 63))
    limited = builder.apply("min", builder.apply("max", whole, low), high)
    return builder.apply("select", builder.apply("lt", zero, builder.apply("abs", whole)), limited, zero)


def narrowest_counter(layer: Layer, number: int) -> str | None:
    """`u8` or `u16`, if that holds a state which only counts down to 0 from a whole number of steps."""
    state, graph = layer.states[number], layer.graph
    if not state.hidden or state.type != "real" or graph[state.next].op != "select":
        return None

    def spelt(index: int, depth: int) -> object:
        node = graph[index]
        return (node.op, *node.attr, *(spelt(arg, depth - 1) for arg in node.args if depth))

    _, period, otherwise = graph[state.next].args
    starts = _known(layer, graph[period], np.dtype(float))
    if starts is None or spelt(otherwise, 2) != (
        "max",
        ("sub", ("state", number), ("const", 1, 1)),
        ("const", 0, 1),
    ):
        return None
    values = np.concatenate([starts.reshape(-1), state.initial.reshape(-1)])
    if not ((values >= 0) & (values == np.floor(values))).all():
        return None
    return "u8" if values.max() < 1 << 8 else "u16" if values.max() < 1 << 16 else None


def poisson_table(layer: Layer, draw: Node, real: DType) -> tuple[Array, int] | None:
    """The thresholds of a draw whose mean is small and the same for all, and how many it usually needs."""
    operands = [_known(layer, layer.graph[arg], NUMPY_TYPES[real]) for arg in draw.args]
    if any(each is None or each.ndim for each in operands):
        return None
    with np.errstate(all="ignore"):
        thresholds = poisson_thresholds(*(ARRAYS.constant(each, real) for each in operands))
    if thresholds is None:
        return None
    table = np.array([each.raw for each in thresholds] + [np.inf] * THRESHOLDS_TOGETHER, NUMPY_TYPES[real])
    return table, int((table < 1 - _UNUSUAL).sum())


def _known(layer: Layer, node: Node, dtype: np.dtype[np.generic]) -> Array | None:
    if node.op == "const":
        return np.array(node.attr[0] / node.attr[1], dtype)
    return layer.coefficients[node.attr[0]] if node.op == "coefficient" else None
