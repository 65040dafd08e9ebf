"""Run a neuron's set-up for one layer, leaving only what happens at each step."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from thrindex.diagnostics import Code, Span, error
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator
from thrindex.ir.graph import Builder, Graph, Node, constant_value, reachable
from thrindex.ir.step import dtype_of
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.numerics.term import DType


class Specialised(NamedTuple):
    graph: Graph
    coefficients: tuple[Array, ...]
    roots: tuple[int, ...]
    sources: tuple[int, ...]
    """The node of the set-up that each coefficient is."""


def specialise(
    evaluator: Evaluator,
    roots: Sequence[int],
    real: DType,
    layer: str,
    span: Span | None,
    free: Collection[int],
) -> Specialised:
    """The step graph of `roots`. Set-up values become coefficients, rounded once; literals stay literals.

    The graph holds for any values of the nodes in `free`.
    """
    source = evaluator.builder
    stand_in = _shortcuts(evaluator, roots, free)
    nodes = [node._replace(args=tuple(stand_in.get(arg, arg) for arg in node.args)) for node in source.nodes]
    roots = [stand_in.get(root, root) for root in roots]

    def is_unguarded(index: int) -> bool:
        """A coefficient that a per-neuron condition passes over may be anything."""
        node = nodes[index]
        return source.varies(index) and not (node.op == "select" and not source.varies(node.args[0]))

    unguarded = set(reachable(nodes, roots, is_unguarded))
    step = Builder()
    coefficients: dict[int, Array] = {}
    copies: dict[int, int] = {}
    for index in reachable(nodes, roots, source.varies):
        op, kind, args, attr, *_ = nodes[index]
        if source.varies(index):
            copies[index] = step.add(Node(op, kind, tuple(copies[arg] for arg in args), attr))
            continue
        value = exact.rounded(evaluator.value(index), NUMPY_TYPES[dtype_of(kind, real)])
        if not np.isfinite(value).all() and (index in unguarded or op == "const"):
            raise error(
                Code.NOT_FINITE,
                f"a constant of layer `{layer}` is not finite in {real}",
                nodes[index].span or span,
                f"this is {value[~np.isfinite(value)].flat[0]}",
                also=[(span, "with this layer's parameters")],
                fix="look for a division by a parameter that is 0",
            )
        if constant_value(nodes[index]) is not None:
            copies[index] = step.add(Node(op, kind, (), attr))
        else:
            copies[index] = step.add(Node("coefficient", kind, (), (len(coefficients),)))
            coefficients[index] = value
    ends = tuple(copies[root] for root in roots)
    return Specialised(tuple(step.nodes), tuple(coefficients.values()), ends, tuple(coefficients))


def _shortcuts(evaluator: Evaluator, roots: Sequence[int], free: Collection[int]) -> dict[int, int]:
    """The nodes that, given this layer's parameters, just equal one of their operands."""
    builder = evaluator.builder
    stand_in: dict[int, int] = {}

    def shared(index: int) -> float:
        """The set-up value that all neurons have, or NaN."""
        if builder.varies(index) or index in free:
            return math.nan
        values = exact.rounded(evaluator.value(index))
        return float(values.flat[0]) if (values == values.flat[0]).all() else math.nan

    for index in reachable(builder.nodes, roots, builder.varies):
        node = builder.nodes[index]
        args = [stand_in.get(arg, arg) for arg in node.args]
        if not builder.varies(index):
            continue
        if node.op == "select" and shared(args[0]) in (0, 1):
            stand_in[index] = args[1] if shared(args[0]) else args[2]
        elif node.op in ("mul", "and", "or"):
            neutral = node.op != "or"
            for one, other in (args, args[::-1]):
                if shared(one) == neutral:
                    stand_in[index] = other
                elif node.op != "mul" and shared(one) == (not neutral):
                    stand_in[index] = one
    return stand_in
