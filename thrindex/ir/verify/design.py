"""Check a model as authored."""

import math

from thrindex import limits
from thrindex.diagnostics import Error, shape_text
from thrindex.ir.design import (
    INPUT,
    Connection,
    Conv,
    Design,
    Emit,
    FixedIndegree,
    Layer,
    Pairs,
    Random,
    Shape,
    Spike,
    broadcasts,
    weight_shape,
)
from thrindex.ir.dimension import ONE, TIME
from thrindex.ir.graph import DRAWS, ELEMENTWISE, SET_UP, Builder, Type, type_of
from thrindex.ir.recipe import DEFAULTS, amended
from thrindex.ir.verify.graphs import need_graph
from thrindex.ir.verify.neurons import need_neuron
from thrindex.ir.verify.parts import are_within, need, need_ends, need_outline, refuse
from thrindex.ir.verify.shapes import node_shapes

_OPS = {*ELEMENTWISE, *DRAWS, *SET_UP} - {"parameter", "propagator"}


def verify_design(design: Design, will_evaluate: bool = True) -> None:
    """If its arrays are about to be computed, each must also fit in this machine's memory."""
    need_outline(design)
    need(0 <= design.seed < 1 << 63, "the seed is out of range")
    try:
        amended(DEFAULTS, design.recipe.changed)
    except Error as fault:
        refuse(fault.diagnostics[0].message)
    for neuron in design.neurons:
        need_neuron(neuron)
    need_graph(design.graph, _OPS, {"tensor": [type_of(each) for each in design.tensors]}, design.name)
    model = _Model(design)
    for requirement in design.requirements:
        model.fixed(requirement.condition, "bool", "a requirement")
    for layer in design.layers:
        model.need_layer(layer)
    need(model.sends(design.output), "the output layer sends nothing")
    for number, connection in enumerate(design.connections):
        model.need_connection(connection, f"connection {number}")
    if will_evaluate:
        largest = max(model.shapes, key=math.prod, default=())
        limits.require_memory(8 * math.prod(largest), f"computing an array of shape {shape_text(largest)}")


class _Model:
    def __init__(self, design: Design) -> None:
        self.design, self.builder = design, Builder(design.graph)
        self.shapes = node_shapes(self.builder, design.tensors)

    def shape(self, node: int, kind: Type, what: str) -> Shape:
        graph = self.design.graph
        need(0 <= node < len(graph) and graph[node].type == kind, f"{what} is not a value of type {kind}")
        return self.shapes[node]

    def fixed(self, node: int, kind: Type, what: str) -> Shape:
        shape = self.shape(node, kind, what)
        need(not self.builder.is_drawn(node), f"{what} is drawn")
        return shape

    def need_fit(self, node: int, kind: Type, shape: Shape, what: str) -> None:
        need(broadcasts(self.shape(node, kind, what), shape), f"{what} has the wrong shape")

    def sends(self, layer: int) -> bool:
        blocks = self.design.neurons[self.design.layers[layer].neuron].blocks
        return any(isinstance(block, Spike | Emit) for block in blocks)

    def need_layer(self, layer: Layer) -> None:
        owner = f"layer `{layer.name}`"
        need(0 <= layer.neuron < len(self.design.neurons), f"{owner} has no neuron")
        neuron = self.design.neurons[layer.neuron]
        spikes = any(isinstance(block, Spike) for block in neuron.blocks)
        need(layer.spiking or not spikes, f"{owner} sends a signal that is not real")
        variables = {each.name: each for each in (*neuron.parameters, *neuron.states)}
        given = {each.name: each.value for each in layer.arguments}
        needed = {name for name, each in variables.items() if each.default is None}
        is_whole = needed <= given.keys() <= variables.keys() and len(given) == len(layer.arguments)
        need(is_whole, f"{owner} does not have the parameters of its neuron")
        for name, value in given.items():
            self.need_fit(value, variables[name].type, layer.shape, f"`{name}` of {owner}")

    def need_connection(self, connection: Connection, owner: str) -> None:
        need_ends(connection, self.design, owner)
        source, target, port, pattern, weights, bias, delay, _ = connection
        need(
            source.layer == INPUT or self.sends(source.layer),
            f"{owner} comes from a layer that sends nothing",
        )
        ports = self.design.neurons[self.design.layers[target.layer].neuron].ports
        need(0 <= port < len(ports), f"{owner} names no port")
        shape, what = weight_shape(pattern, source, target), f"the pattern of {owner}"
        match pattern:
            case Random(probability, site):
                need(self.fixed(probability, "real", what) == () and site >= 0, f"{what} is impossible")
            case FixedIndegree(indegree, site):
                need(are_within([indegree], source.size + 1) and site >= 0, f"{what} is impossible")
            case Pairs():
                shapes = {self.fixed(end, "int", what) for end in pattern} - {()} or {(1,)}
                shape = shapes.pop()
                need(len(shape) == 1 and not shapes, f"{what} is impossible")
        self.need_fit(weights.value, "real", shape, f"the weights of {owner}")
        if bias:
            per_target = target.shape[: 1 if isinstance(pattern, Conv) else None]
            self.need_fit(bias.value, "real", per_target, f"the bias of {owner}")
        if delay:
            self.need_fit(delay.value, "real", shape, f"the delay of {owner}")
            need(delay.dimension in (ONE, TIME), f"the delay of {owner} is not a duration")
        names = [
            (each.name, key) for each, key in ((weights, "weights"), (bias, "bias"), (delay, "delay")) if each
        ]
        need(all(name == key for name, key in names), f"{owner} has a setting of another name")
