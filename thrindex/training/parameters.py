"""Find what a design marks with `learn`, and give each its array of values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from thrindex.diagnostics import Code, Error, Span, error
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator, Sampling
from thrindex.ir.design import Design, Named, Shape
from thrindex.ir.dimension import ONE, TIME, Dimension
from thrindex.ir.graph import ELEMENTWISE, Builder, reachable
from thrindex.ir.network import Network, Pattern
from thrindex.ir.synapses import synapse_shape
from thrindex.numerics.arrays import Array
from thrindex.passes.wire import bias_sampling, synapses_of

Role = Literal["weights", "bias", "delay", "argument"]


class Use(NamedTuple):
    """A value of a connection or an argument of a layer, as one array."""

    name: str
    role: Role
    owner: int
    named: Named
    sampling: Sampling
    shape: Shape
    pattern: Pattern | None = None

    def array(self, model: Evaluator, node: int) -> Array:
        """Part of its expression, in f64: one value, or all of them."""
        array = model.sample(node, self.sampling, exact.rounded)
        if array.size == 1:
            return array.reshape(())
        is_flat = self.sampling.positions or model.builder.is_drawn(node)
        return (array if is_flat else np.broadcast_to(array, self.sampling.shape)).reshape(self.shape)

    def learned(self, builder: Builder) -> list[int]:
        """Its `learn` nodes. One that is inside another only gives that one its initial value."""

        def is_above(index: int) -> bool:
            return "learn" in builder.uses(index) and builder.nodes[index].op != "learn"

        found = reachable(builder.nodes, [self.named.value], is_above)
        for node in (builder.nodes[index] for index in found if is_above(index)):
            if node.op not in ELEMENTWISE:
                raise untrainable(
                    f"`{self.name}` rearranges a learned array",
                    node.span or self.named.span,
                    "`learn` makes one value for each synapse or neuron",
                    "rearrange first, as in `learn(transpose(w))`",
                )
        return [index for index in found if builder.nodes[index].op == "learn"]


@dataclass(eq=False)
class Parameter:
    name: str
    use: Use
    node: int
    values: Array
    """In SI units; a delay's are in steps of dt. They are changed in place."""
    low: Array | None
    high: Array | None
    dimension: Dimension
    is_drawn: bool
    unit: float = 1
    """Its natural size, in which learning rates are given."""
    offset: Array | float = 0
    slope: Array | float = 1
    """`values` is `offset + slope` times what `learn` gives."""
    grid: int = 1
    """A delay is sealed as a multiple of this many steps."""

    def clip(self) -> None:
        if self.low is not None or self.high is not None:
            np.clip(self.values, self.low, self.high, out=self.values)


def untrainable(message: str, span: Span | None, cause: str, fix: str) -> Error:
    return error(Code.UNTRAINABLE, message, span, cause=cause, fix=fix)


def uses_of(design: Design, network: Network, model: Evaluator) -> Iterator[Use]:
    """Every value of the connections that learn any, and each argument that is learned."""

    def is_learned(named: Named | None) -> bool:
        return named is not None and "learn" in model.builder.uses(named.value)

    for number, layer in enumerate(design.layers):
        size = math.prod(layer.shape)
        for each in filter(is_learned, layer.arguments):
            yield Use(
                f"{layer.name}.{each.name}", "argument", number, each, Sampling(layer.shape, size), (size,)
            )
    for number, (authored, resolved) in enumerate(zip(design.connections, network.connections, strict=True)):
        if any(map(is_learned, (authored.weights, authored.bias, authored.delay))):
            (pattern, sampling), shape = synapses_of(authored, model), synapse_shape(resolved)
            name = network.connection_text(resolved)
            yield Use(f"{name}: weights", "weights", number, authored.weights, sampling, shape, pattern)
            if authored.bias:
                each_target = bias_sampling(authored, sampling.fan_in)
                yield Use(f"{name}: bias", "bias", number, authored.bias, each_target, (each_target.size,))
            if authored.delay:
                each_delay = sampling._replace(is_delay=True)
                yield Use(f"{name}: delay", "delay", number, authored.delay, each_delay, shape, pattern)


def parameter_at(use: Use, node: int, model: Evaluator, drawing: Evaluator) -> Parameter:
    """`drawing` has the training's own seed, for initial values."""
    builder = model.builder
    initial, *bounds = builder.nodes[node].args
    low, high = (use.array(model, bounds.pop(0)) if given else None for given in builder.nodes[node].attr)
    values = np.array(np.broadcast_to(use.array(drawing, node), use.shape), order="C")
    dimension = dimension_of(model, node)
    is_drawn = builder.is_drawn(initial) and "tensor" not in builder.uses(initial)
    return Parameter(use.name, use, node, values, low, high, dimension, is_drawn)


def dimension_of(model: Evaluator, root: int) -> Dimension:
    """A graph keeps dimensions only on its leaves. A plain 0 goes with any."""
    graph = model.builder.nodes
    found: dict[int, Dimension] = {}
    for index in reachable(graph, [root]):
        node = graph[index]
        operands = [found[arg] for arg in node.args]
        if node.op in ("dt", "step"):
            found[index] = TIME
        elif node.op == "mul":
            found[index] = operands[0] * operands[1]
        elif node.op in ("div", "floordiv"):
            found[index] = operands[0] / operands[1]
        elif node.op in ("sqrt", "pow") and operands[0] != ONE:
            power = exact.rounded(model.value(node.args[1])).item() if node.op == "pow" else 0.5
            found[index] = operands[0] ** Fraction(power).limit_denominator()
        else:
            candidates = [node.dimension, *operands] * (node.type == "real")
            found[index] = next((each for each in candidates if each != ONE), ONE)
    return found[root]
