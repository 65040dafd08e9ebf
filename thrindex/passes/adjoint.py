"""A layer's step as training takes it, and the step that carries its gradient back.

Both are ordinary rules. Each of their states is an `Operand`: an array that the step reads, writes or both.
"""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from thrindex.ir.graph import Builder, Node, Type, reachable
from thrindex.ir.network import Layer
from thrindex.ir.recipe import Recipe, Surrogate
from thrindex.ir.step import Rule, dtype_of, rule_of, step
from thrindex.numerics.arrays import ARRAYS
from thrindex.numerics.term import DType, Term
from thrindex.passes.differentiate import Real, differentiate


class Operand(NamedTuple):
    kind: Literal["state", "next", "port", "bias", "coefficient", "sent", "activity", "kept", "reach"]
    """`activity` counts what is sent, `kept` is dropout's factor, and `reach` 1 over a surrogate's scale."""
    number: int = 0
    is_gradient: bool = False

    @property
    def gradient(self) -> "Operand":
        return self._replace(is_gradient=True)


class Cell(NamedTuple):
    rule: Rule
    operands: tuple[Operand, ...]
    """What each of the rule's states stands for."""


class Adjoint(NamedTuple):
    forward: Cell
    backward: Cell
    reached: frozenset[Operand]
    """The states, ports, biases and coefficients on which the output has a derivative."""
    reach: tuple[float, ...]


_SURROGATES: dict[Surrogate, tuple[float, Callable[[Real], Real]]] = {
    "fast_sigmoid": (5, lambda u: 1 / ((u.call("abs") + 1) * (u.call("abs") + 1))),
    "arctan": (math.pi, lambda u: 1 / (u * u + 1)),
    "triangle": (1, lambda u: (1 - u.call("abs")).call("max", 0)),
}
"""Each one's usual slope, and its value at the slope times the scaled distance from the threshold."""


def adjoint(
    layer: Layer, real: DType, given: Collection[Operand], wanted: Collection[Operand], recipe: Recipe
) -> Adjoint:
    """`given` has the ports that are fed, the biases that there are, and `kept` if there is dropout."""
    graph = _Graph(layer, real, given)
    builder, fired = graph.builder, _fired(layer)
    gates = _gates(layer) - {fired}
    logic = [] if fired is None else _logic(layer, fired, gates)
    tests = [n for n in logic if _compares_reals(layer, n)]
    usual, shape = _SURROGATES[recipe.surrogate]

    def surrogate(number: int, margin: Real) -> Real:
        reach = graph.read(Operand("reach", number))
        return shape(margin * reach * (recipe.slope or usual)) * reach

    writes = {Operand("next", n): graph.copies[following] for n, following, _ in rule_of(layer, real).updates}
    seeds = []
    if layer.output is not None:
        sent, activity = Real(builder, graph.copies[layer.output]), Operand("activity")
        gradient = graph.read(Operand("sent").gradient)
        counted = sent if fired is not None else Real(builder, sent.is_not_zero())
        writes[activity] = (graph.read(activity) + counted).index
        if Operand("kept") in given:
            sent, gradient = (each * graph.read(Operand("kept")) for each in (sent, gradient))
        if fired is not None and recipe.rate_penalty:
            gradient = gradient + graph.read(activity.gradient)
        writes[Operand("sent")] = sent.index
        seeds.append((graph.copies[layer.output if fired is None else fired], gradient.index))

    states = [n for n in range(len(layer.states)) if n != _refractory(layer)]
    leaves = {graph.leaf(each): each for each in sorted(wanted)}
    leaves |= {graph.leaf(Operand("state", n), layer.states[n].type): Operand("state", n) for n in states}
    surrogates = {graph.copies[test]: partial(surrogate, number) for number, test in enumerate(tests)}
    stopped = {graph.copies[n] for n in gates}
    # Only what follows from a spike gives a condition a derivative, so every choice but its own is hidden.
    choices = (n for n, node in enumerate(layer.graph) if node.op == "select" and n not in logic)
    detached = {graph.copies[n] for n in choices if recipe.detach_reset}
    carried: set[Operand] = set()
    while True:
        later = [
            (graph.copies[layer.states[each.number].next], graph.leaf(each.gradient))
            for each in sorted(carried)
        ]
        found = differentiate(builder, [*seeds, *later], leaves, dict(surrogates), stopped, detached)
        gradients = {leaves[leaf]: Real(builder, node) for leaf, node in found.items()}
        if carried == (carried := {each for each in gradients if each.kind == "state"}):
            break

    back = {each.gradient: builder.constant(0) for each in sorted(given) if each.kind == "port"}
    for each, gradient in gradients.items():
        is_summed = each.kind in ("bias", "coefficient")
        back[each.gradient] = (graph.read(each.gradient) + gradient if is_summed else gradient).index
    return Adjoint(graph.cell(writes), graph.cell(back), frozenset(gradients), _reach(layer, real, tests))


class _Graph:
    """The step, with operands for its leaves."""

    def __init__(self, layer: Layer, real: DType, given: Collection[Operand]) -> None:
        self.builder, self.real = Builder(), real
        self.numbers: dict[Operand, int] = {}
        self.copies: list[int] = []
        for node in layer.graph:
            if node.op in ("state", "coefficient"):
                copy = self.leaf(
                    Operand("state" if node.op == "state" else "coefficient", node.attr[0]), node.type
                )
            elif node.op == "port":
                port, bias = Operand("port", node.attr[0]), Operand("bias", node.attr[0])
                copy = self.leaf(port) if port in given else self.builder.constant(0)
                copy = self.builder.apply("add", copy, self.leaf(bias)) if bias in given else copy
            else:
                copy = self.builder.add(node._replace(args=tuple(self.copies[arg] for arg in node.args)))
            self.copies.append(copy)

    def leaf(self, operand: Operand, kind: Type = "real") -> int:
        return self.builder.add(
            Node("state", kind, (), (self.numbers.setdefault(operand, len(self.numbers)),))
        )

    def read(self, operand: Operand) -> Real:
        return Real(self.builder, self.leaf(operand))

    def cell(self, writes: Mapping[Operand, int]) -> Cell:
        """Only what `writes` needs, with the operands numbered afresh."""
        names, nodes = list(self.numbers), self.builder.nodes
        used = {operand: number for number, operand in enumerate(writes)}
        places = {index: place for place, index in enumerate(reachable(nodes, writes.values()))}
        graph = []
        for op, kind, args, attr, *_ in (nodes[index] for index in places):
            attr = (used.setdefault(names[attr[0]], len(used)),) if op == "state" else attr
            graph.append(Node(op, kind, tuple(places[arg] for arg in args), attr))
        # What decays has its subnormals flushed, as in any step.
        updates = tuple(
            (used[each], places[node], each.kind not in ("state", "next", "port"))
            for each, node in writes.items()
        )
        return Cell(Rule(tuple(graph), updates, None, self.real, 0), tuple(used))


def _fired(layer: Layer) -> int | None:
    """The condition under which it spikes. A count of spikes has the gradient of that condition."""
    if layer.output is None or (output := layer.graph[layer.output]).type == "real":
        return None
    return layer.output if output.type == "bool" else output.args[0] if output.op == "select" else None


def _refractory(layer: Layer) -> int | None:
    return next((n for n, each in enumerate(layer.states) if each.hidden and each.name == "refractory"), None)


def _gates(layer: Layer) -> set[int]:
    """Refractoriness before the spike and after it. It gates the gradient, and has none of its own."""
    graph, state = layer.graph, _refractory(layer)
    if state is None:
        return set()
    held = {n for n, node in enumerate(graph) if (node.op, node.attr) == ("state", (state,))}
    return {layer.states[state].next, *(n for n, node in enumerate(graph) if not held.isdisjoint(node.args))}


def _logic(layer: Layer, fired: int, gates: Collection[int]) -> list[int]:
    """The conditions that the spike's is made of."""
    graph, joins = layer.graph, ("and", "or", "not", "select")
    return reachable(graph, [fired], lambda index: graph[index].op in joins and index not in gates)


def _compares_reals(layer: Layer, index: int) -> bool:
    node = layer.graph[index]
    return node.op in ("lt", "le") and layer.graph[node.args[0]].type == "real"


def _reach(layer: Layer, real: DType, tests: list[int]) -> tuple[float, ...]:
    """A surrogate's scale is how far from its threshold the layer is in a first step without input."""

    def leaf(node: Node) -> Term:
        values = {"state": [each.initial for each in layer.states], "coefficient": layer.coefficients}
        return ARRAYS.constant(
            values[node.op][node.attr[0]] if node.op in values else 0, dtype_of(node.type, real)
        )

    sides = [
        (n, side, True) for n, side in enumerate(side for test in tests for side in layer.graph[test].args)
    ]
    zero = ARRAYS.constant(0, "i32")
    with np.errstate(all="ignore"):
        rule = Rule(layer.graph, tuple(sides), None, real, 0)
        values = step(rule, ARRAYS, zero.to("i64"), leaf, lambda _: (zero, zero)).states
        scales = [float(np.mean(abs(values[2 * n].raw - values[2 * n + 1].raw))) for n in range(len(tests))]
    return tuple(1 / scale if 0 < scale < math.inf else 1 for scale in scales)
