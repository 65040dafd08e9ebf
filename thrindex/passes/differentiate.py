"""Reverse-mode differentiation of a graph, by adding nodes to it. It serves set-ups and steps alike.

Conditions and ints are differentiated as the reals that they stand for. Only a comparison that is given a
surrogate has a derivative, so only what follows from a spike carries one through them.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any

from thrindex.ir.graph import Builder, Node, reachable


class Real:
    """A node as a real, with operators that add nodes."""

    def __init__(self, builder: Builder, index: int) -> None:
        is_real = builder.nodes[index].type == "real"
        self.builder, self.index = builder, index if is_real else builder.add(Node("cast", "real", (index,)))

    def like(self, other: "Operand") -> "Real":
        return (
            other if isinstance(other, Real) else Real(self.builder, self.builder.constant(Fraction(other)))
        )

    def call(self, op: str, *others: "Operand") -> "Real":
        return Real(self.builder, self._node(op, *others))

    def below(self, other: "Operand") -> int:
        return self._node("lt", other)

    def where(self, condition: int, otherwise: "Operand" = 0) -> "Real":
        return Real(
            self.builder, self.builder.apply("select", condition, self.index, self.like(otherwise).index)
        )

    def is_not_zero(self) -> int:
        return self._node("ne", 0)

    def _node(self, op: str, *others: "Operand") -> int:
        return self.builder.apply(op, self.index, *(self.like(each).index for each in others))

    def __add__(self, other: "Operand") -> "Real":
        return self.call("add", other)

    def __sub__(self, other: "Operand") -> "Real":
        return self.call("sub", other)

    def __rsub__(self, other: float) -> "Real":
        return self.like(other) - self

    def __mul__(self, other: "Operand") -> "Real":
        return self.call("mul", other)

    def __truediv__(self, other: "Operand") -> "Real":
        return self.call("div", other)

    def __rtruediv__(self, other: float) -> "Real":
        return self.like(other) / self

    def __neg__(self) -> "Real":
        return self.call("neg")


Operand = Real | Fraction | float
Surrogate = Callable[[Real], Real]
"""The derivative of a comparison, given by how much it holds."""


def _exprel_slope(y: Real, x: Real) -> Real:
    """The quotient cancels near 0, where its series takes over."""
    series = x.like(0)
    for n in range(6, 0, -1):
        series = series * x + Fraction(n, math.factorial(n + 1))
    return series.where(x.call("abs").below(Fraction(1, 32)), (x.call("exp") - y) / x)


# For each operand, the derivative of the result `y`; or 1 or -1.
_SLOPES: dict[str, tuple[Callable[..., Real] | int, ...]] = {
    "add": (1, 1),
    "sub": (1, -1),
    "neg": (-1,),
    "not": (-1,),
    "cast": (1,),
    "mul": (lambda y, a, b: b, lambda y, a, b: a),
    "and": (lambda y, a, b: b, lambda y, a, b: a),
    "or": (lambda y, a, b: 1 - b, lambda y, a, b: 1 - a),
    "div": (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    "mod": (1, lambda y, a, b: -a.call("floordiv", b)),
    "abs": (lambda y, x: x.like(1).where(x.like(0).below(x), x.like(-1).where(x.below(0))),),
    "sqrt": (lambda y, x: 0.5 / y,),
    "exp": (lambda y, x: y,),
    "expm1": (lambda y, x: x.call("exp"),),
    "exprel": (_exprel_slope,),
    "log": (lambda y, x: 1 / x,),
    "tanh": (lambda y, x: 1 - y * y,),
    "sin": (lambda y, x: x.call("cos"),),
    "cos": (lambda y, x: -x.call("sin"),),
    "pow": (
        lambda y, a, b: (b * a.call("pow", b - 1)).where(b.is_not_zero()),
        lambda y, a, b: (y * a.call("log")).where(a.like(0).below(a)),
    ),
}
_PASSING = frozenset({*_SLOPES, "min", "max", "select", "propagator"})


def differentiate(
    builder: Builder,
    seeds: Collection[tuple[int, int]],
    sources: Collection[int],
    surrogates: Mapping[int, Surrogate] | None = None,
    stopped: Collection[int] = (),
    detached: Collection[int] = (),
) -> dict[int, int]:
    """Given pairs of a node and its gradient, the gradient of each of `sources` that they depend on.

    Nothing passes through a node that is `stopped`, nor from a `detached` choice to its condition.
    """
    surrogates, nodes = surrogates or {}, builder.nodes
    order, active = reachable(nodes, [node for node, _ in seeds]), set(sources)
    for index in order:
        node = nodes[index]
        truncates = node.op == "cast" and nodes[node.args[0]].type == "real"
        passes = index in surrogates or (node.op in _PASSING and not truncates)
        if passes and index not in stopped and not active.isdisjoint(node.args):
            active.add(index)

    totals: dict[int, Real] = {}
    whole: set[int] = set()  # The rest get their gradient only through a branch, which may not be taken.

    def give(index: int, gradient: Real, is_whole: bool) -> None:
        totals[index] = totals[index] + gradient if index in totals else gradient
        whole.update([index] * is_whole)

    for index, seed in seeds:
        if index in active:
            give(index, Real(builder, seed), True)
    for index in reversed(order):
        if index not in totals or index in sources:
            continue
        node, gradient = nodes[index], totals[index]
        wanted = [arg in active for arg in node.args]
        if index in detached:
            wanted[0] = False
        for position, slope in _slopes(builder, index, wanted, surrogates.get(index)):
            if isinstance(slope, tuple):
                give(node.args[position], gradient.where(slope[0]), False)
            elif isinstance(slope, int):
                give(node.args[position], gradient if slope > 0 else -gradient, index in whole)
            elif index in surrogates:
                # A state may overflow before its reset. The surrogate is then 0, and passes nothing on.
                give(node.args[position], (gradient * slope).where(slope.is_not_zero()), False)
            else:
                # In a branch that is not taken the slope may be NaN, and 0 times that is not 0.
                product = gradient * slope
                guarded = product if index in whole else product.where(gradient.is_not_zero())
                give(node.args[position], guarded, index in whole)
    return {index: totals[index].index for index in sources if index in totals}


def _slopes(
    builder: Builder, index: int, wanted: list[bool], surrogate: Surrogate | None
) -> Iterator[tuple[int, Real | int | tuple[int]]]:
    """Each wanted operand and its slope: a real, 1 or -1, or in a tuple the condition under which it is 1."""
    node = builder.nodes[index]
    operands = [Real(builder, arg) for arg in node.args]
    for position in (position for position, is_wanted in enumerate(wanted) if is_wanted):
        if surrogate:
            slope = surrogate(operands[1] - operands[0])
            yield position, slope if position else -slope
        elif node.op == "propagator":
            yield position, _propagator_slope(builder, node, position)
        elif node.op == "select" and position == 0:
            yield position, operands[1] - operands[2]
        elif node.op in ("select", "min", "max"):
            low, high = operands[-2:] if node.op == "max" else operands[:-3:-1]
            condition = node.args[0] if node.op == "select" else low.below(high)
            yield position, (condition if position == 1 else builder.apply("not", condition),)
        else:
            rule: Any = _SLOPES[node.op][position]
            yield position, rule if isinstance(rule, int) else rule(Real(builder, index), *operands)


def _propagator_slope(builder: Builder, node: Node, position: int) -> Real:
    """A matrix function of [[A, E], [0, A]] has at its upper right its derivative at A along E."""
    size, zero = math.isqrt(len(node.args)), builder.constant(0)
    block = [[zero] * (2 * size) for _ in range(2 * size)]
    for place, entry in enumerate(node.args):
        row, column = divmod(place, size)
        block[row][column] = block[size + row][size + column] = entry
    block[position // size][size + position % size] = builder.constant(1)
    row, column, which = node.attr
    entries = tuple(entry for line in block for entry in line)
    return Real(builder, builder.add(Node("propagator", "real", entries, (row, size + column, which))))
