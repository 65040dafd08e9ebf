"""Run the passes on one layer or connection, leaving out whatever needs a draw or the elements of a file."""

import math
from collections.abc import Sequence
from fractions import Fraction

from thrindex.check.layers import Population
from thrindex.editor.program import MOST_ELEMENTS, FrugalTyping
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator
from thrindex.ir import design, network
from thrindex.ir.dimension import ONE, TIME
from thrindex.ir.graph import DRAWS, RUN_TIME, Builder, Node, reachable
from thrindex.passes.discretise import discretise
from thrindex.passes.resolve import resolve
from thrindex.passes.timing import Timing
from thrindex.passes.wire import wire

_IDLE = design.Neuron("", (), (), (), (design.Port("", ONE, False),), ())
_IDLE_LAYER = design.Layer("", 0, (1,), True, ())


class Cell:
    """A neuron with the arguments of a layer, and as much of its set-up as is cheap to know."""

    def __init__(
        self, neuron: design.Neuron, layer: Population | None, model: FrugalTyping, has_dt: bool = True
    ) -> None:
        self.neuron, self._model = neuron, model
        self._unsettled = {*DRAWS, *RUN_TIME, *(() if has_dt else ("dt", "step"))}
        self.variables = (*neuron.parameters, *neuron.states)
        self.given = {each.name: each for each in layer.arguments} if layer else {}
        is_large = layer is not None and math.prod(layer.shape) > MOST_ELEMENTS
        self.unknown: set[int] = set()
        """The parameters and initial states, by number."""
        for number, variable in enumerate(self.variables):
            if given := self.given.get(variable.name):
                is_known = not model.is_costly(given.value) and not (
                    is_large and exact.elements(model.evaluator.value(given.value)).size > 1
                )
            else:
                is_known = variable.default is not None and self.settles(variable.default)
            if not is_known:
                self.unknown.add(number)

    def settles(self, node: int) -> bool:
        return not any(
            each.op in self._unsettled or (each.op == "parameter" and each.attr[0] in self.unknown)
            for each in (self.neuron.graph[index] for index in reachable(self.neuron.graph, [node]))
        )

    def evaluator(self) -> Evaluator:
        """For the nodes that it `settles`. Its setting has the parameters and initial states."""
        values: list[exact.Value] = []
        model = self._model.evaluator
        evaluator = Evaluator(Builder(self.neuron.graph), model.setting._replace(parameters=values))
        for number, variable in enumerate(self.variables):
            if number in self.unknown:
                values.append(Fraction(0))
            elif variable.name in self.given:
                values.append(model.value(self.given[variable.name].value))
            else:
                assert variable.default is not None
                values.append(evaluator.value(variable.default))
        return evaluator

    def pared(self, neuron: design.Neuron) -> design.Neuron:
        """Its discretised neuron, without what rests on unknown values."""
        if not self.unknown:
            return neuron._replace(constants=())
        builder = Builder(neuron.graph)
        variables = [
            each._replace(default=builder.constant(0, each.type)) if number in self.unknown else each
            for number, each in enumerate(self.variables)
        ]
        period = neuron.refractory
        return neuron._replace(
            graph=tuple(builder.nodes),
            parameters=tuple(variables[: len(neuron.parameters)]),
            states=tuple(variables[len(neuron.parameters) :]),
            blocks=(),
            refractory=period if period is not None and self.settles(period) else None,
            requirements=tuple(each for each in neuron.requirements if self.settles(each.condition)),
            constants=(),
        )


class Resolver:
    """Each method raises the errors that a build would."""

    def __init__(self, name: str, precision: design.Precision, typing: FrugalTyping) -> None:
        self._typing, self._dt = typing, typing.evaluator.setting.dt
        self._timing = Timing(self._dt)
        self._idle = design.Design(
            name, self._dt, 1, precision, 0, None, (_IDLE,), (_IDLE_LAYER,), (), 0, "rate", (), (), ()
        )
        self._discretised: dict[int, design.Neuron] = {}
        self._layers: dict[object, network.Layer] = {}

    def requirement(self, requirement: design.Requirement) -> None:
        graph, (condition,) = self._part([requirement.condition])
        requirements = (requirement._replace(condition=condition),)
        resolve(self._idle._replace(graph=graph, requirements=requirements), self._timing)

    def layer(self, layer: Population) -> network.Layer:
        assert layer.neuron is not None
        neuron = layer.neuron.neuron
        likeness = id(neuron), layer.shape, tuple((each.name, each.value) for each in layer.arguments)
        if likeness not in self._layers:
            if id(neuron) not in self._discretised:
                self._discretised[id(neuron)] = discretise(self._idle._replace(neurons=(neuron,))).neurons[0]
            cell = Cell(neuron, layer, self._typing)
            unknown = {cell.variables[number].name for number in cell.unknown}
            given = [each for each in layer.arguments if each.name not in unknown]
            graph, nodes = self._part([each.value for each in given])
            arguments = tuple(each._replace(value=node) for each, node in zip(given, nodes, strict=True))
            alone = self._idle._replace(
                neurons=(cell.pared(self._discretised[id(neuron)]),),
                layers=(
                    design.Layer(layer.name.text, 0, layer.shape, layer.spiking, arguments, layer.name.span),
                ),
                graph=graph,
            )
            self._layers[likeness] = resolve(alone, self._timing).layers[0]
        return self._layers[likeness]._replace(name=layer.name.text)

    def connection(self, connection: design.Connection) -> network.Connection:
        """Only its delays are to be trusted. One that is unknown counts as a step, and so closes no cycle."""
        typing = self._typing

        def cheap(value: design.Named, otherwise: Node) -> design.Named:
            if typing.is_costly(value.value):
                return value._replace(value=typing.builder.add(otherwise), dimension=otherwise.dimension)
            return value

        zero, step = Node("const", "real", (), (0, 1)), Node("dt", "real", dimension=TIME)
        is_large = connection.target.size > MOST_ELEMENTS
        alone = connection._replace(
            source=connection.source._replace(layer=0),
            target=connection.target._replace(layer=0),
            port=0,
            pattern=connection.pattern if isinstance(connection.pattern, design.Conv) else design.All(),
            weights=cheap(connection.weights, zero),
            bias=cheap(connection.bias, zero) if connection.bias and not is_large else None,
            delay=connection.delay and cheap(connection.delay, step),
        )
        return wire(self._idle._replace(connections=(alone,)), 0, typing.evaluator, self._timing)

    def network(
        self, layers: Sequence[network.Layer], links: Sequence[network.Connection]
    ) -> network.Network:
        return network.Network("", self._dt, 1, "f32", None, tuple(layers), tuple(links), 0, "rate")

    def _part(self, roots: Sequence[int]) -> tuple[tuple[Node, ...], list[int]]:
        """The part of the model's graph that some nodes need, and their places in it."""
        nodes = self._typing.builder.nodes
        places = {index: place for place, index in enumerate(reachable(nodes, roots))}
        graph = tuple(nodes[i]._replace(args=tuple(places[arg] for arg in nodes[i].args)) for i in places)
        return graph, [places[root] for root in roots]
