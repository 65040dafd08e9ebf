"""One step of a layer's neurons, on any machine. The interpreter runs this, and codegen traces it."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from thrindex.ir.graph import Graph, Node, Type
from thrindex.ir.network import Layer
from thrindex.numerics import noise
from thrindex.numerics.elementary import FORMATS
from thrindex.numerics.operations import apply
from thrindex.numerics.term import DType, Machine, Term, select

NOISE = ("rand", "randn", "poisson")


class Rule(NamedTuple):
    """The part of a layer that decides what a step computes; layers that agree on it can share code."""

    graph: Graph
    updates: tuple[tuple[int, int, bool], ...]
    """The state, its next value, and whether it is the compiler's own. Unchanging states are left out."""
    output: int | None
    real: DType
    start: int


class Stepped(NamedTuple):
    states: dict[int, Term]
    output: Term | None
    checked: tuple[Term, ...]
    """The states and the output that must stay finite."""

    @property
    def finite(self) -> Term | None:
        """Whether they have; None if they cannot do otherwise."""
        return all_finite(self.checked)


def all_finite(values: Sequence[Term]) -> Term | None:
    return reduce(operator.and_, (abs(value) < math.inf for value in values)) if values else None


def rule_of(layer: Layer, real: DType) -> Rule:
    updates = tuple(
        (number, state.next, state.hidden)
        for number, state in enumerate(layer.states)
        if (layer.graph[state.next].op, layer.graph[state.next].attr) != ("state", (number,))
    )
    return Rule(layer.graph, updates, layer.output, real, layer.start)


def dtype_of(kind: Type, real: DType) -> DType:
    return real if kind == "real" else "i64" if kind == "int" else "bool"


def _flushed(value: Term) -> Term:
    """A decaying state would otherwise end among the subnormals, where many CPUs crawl."""
    form = FORMATS[value.dtype]
    return select((value.bits(form.integer) & ((2 * form.bias + 1) << form.mantissa)).ne(0), value, 0)


def step(
    rule: Rule,
    machine: Machine,
    now: Term,
    leaf: Callable[[Node], Term],
    words: Callable[[int], noise.Words],
    shortcut: Callable[[Node, Sequence[Term]], Term | None] = lambda node, operands: None,
) -> Stepped:
    """`now` counts steps from the layer's start. `leaf` supplies states, ports, coefficients and the time,
    and `words` the random bits of a call site. `shortcut` may know a quicker way to a node's very bits."""
    values: list[Term] = []
    for node in rule.graph:
        dtype = dtype_of(node.type, rule.real)
        operands = [values[arg] for arg in node.args]
        if (known := shortcut(node, operands)) is not None:
            values.append(known)
        elif node.op == "const":
            numerator, denominator = node.attr
            values.append(
                machine.constant(numerator / denominator if node.type == "real" else numerator, dtype)
            )
        elif node.op in NOISE:
            values.append(_draw(node.op, words(node.attr[0]), operands, dtype))
        else:
            values.append(apply(node.op, dtype, operands) if operands else leaf(node))

    def once_started(value: Term, before: Term | float) -> Term:
        return select(now >= 0, value, before) if rule.start else value

    states, checked = {}, []
    for state, following, hidden in rule.updates:
        waiting = leaf(Node("state", rule.graph[following].type, (), (state,))) if rule.start else 0
        states[state] = value = once_started(values[following], waiting)
        if value.is_float and not hidden:
            states[state] = _flushed(value)
            checked.append(value)
    output = None if rule.output is None else once_started(values[rule.output], 0)
    if output is not None and output.is_float:
        checked.append(output)
    return Stepped(states, output, tuple(checked))


def time_at(step_number: Term, dt_ratio: tuple[Term, Term], real: DType) -> Term:
    """Rounded as a constant is, so that `t >= 0.3 ms` first holds at step 3 when dt is 0.1 ms."""
    return (step_number.to("f64") * dt_ratio[0] / dt_ratio[1]).to(real)


def _draw(op: str, words: noise.Words, operands: Sequence[Term], real: DType) -> Term:
    if op == "poisson":
        return noise.poisson(words, *operands)
    return noise.uniform(words, real) if op == "rand" else noise.normal(words, real)
