"""Evaluate a design at one dt, and check what only the values can tell."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from thrindex import limits
from thrindex.data.arrays import first_of
from thrindex.diagnostics import Code, Report, Span, counted, error
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator, Sampling, Setting
from thrindex.ir import design as authored
from thrindex.ir.dimension import ONE, TIME, quantity_text
from thrindex.ir.graph import Builder, reachable
from thrindex.ir.network import Constant, Integer, Layer, Network, State
from thrindex.ir.schedule import schedule
from thrindex.ir.step import dtype_of
from thrindex.numerics.arrays import NUMPY_TYPES
from thrindex.passes.compose import Composed, compose
from thrindex.passes.footprint import refuse_too_large
from thrindex.passes.specialise import specialise
from thrindex.passes.timing import Timing
from thrindex.passes.wire import wire


def resolve(design: authored.Design, timing: Timing) -> Network:
    report = Report()
    model = Evaluator(Builder(design.graph), Setting(timing.dt, design.dt, design.seed, design.tensors))
    for condition, reason, span in design.requirements:
        if not exact.elements(model.value(condition)).all():
            message, fix = f"a requirement of `{design.name}` fails", "change the values that it names"
            report.add(error(Code.REQUIREMENT, message, span, "is false", cause=reason, fix=fix))
    report.stop_on_errors()
    refuse_too_large(design, model)

    steps = [compose(neuron) for neuron in design.neurons]
    layers, connections = [], []
    for number, layer in enumerate(design.layers):
        with report.recover():
            layers.append(SetUp(design, number, steps[layer.neuron], model).layer())
    for number in range(len(design.connections)):
        with report.recover():
            connections.append(wire(design, number, model, timing))
    network = Network(
        design.name,
        timing.dt,
        int(design.steps * design.dt / timing.dt),
        design.precision,
        design.input,
        tuple(layers),
        tuple(connections),
        design.output,
        design.decoder,
    )
    if len(layers) == len(design.layers):
        with report.recover():
            schedule(network)
    report.stop_on_errors()
    return network


class SetUp:
    """The parameters and initial states of one layer, and what follows from them."""

    def __init__(self, design: authored.Design, number: int, step: Composed, model: Evaluator) -> None:
        self.declared = design.layers[number]
        self.neuron = design.neurons[self.declared.neuron]
        self.real, self.step = design.precision, step
        self.variables = (*self.neuron.parameters, *self.neuron.states)
        self.given = {each.name: each for each in self.declared.arguments}
        self.values: list[exact.Value] = []
        size = math.prod(self.declared.shape)
        setting = model.setting._replace(parameters=self.values, owner=number + 1)
        self.evaluator = Evaluator(step.builder, setting, Sampling((size,), size))
        for variable in self.variables:
            if variable.name in self.given:
                value = self._argument(model, self.given[variable.name].value)
            else:
                assert variable.default is not None
                value = self.evaluator.value(variable.default)
            array = exact.rounded(value, NUMPY_TYPES[dtype_of(variable.type, self.real)])
            if not (finite := np.isfinite(array)).all():
                message = f"`{variable.name}` of layer `{self.declared.name}` is not finite in {self.real}"
                raise error(Code.NOT_FINITE, message, self._span([variable]), cause=first_of(~finite, array))
            self.values.append(value)

    def layer(self, free: Collection[int] = ()) -> Layer:
        """`free` is the nodes of the set-up that training will change. Fills `sources`."""
        for requirement in self.neuron.requirements:
            self._require(requirement)
        if self.neuron.refractory_period is not None:
            self.values.append(self._refractory_steps(self.neuron.refractory_period))

        following, outputs = dict(self.step.following), [] if self.step.output is None else [self.step.output]
        spiked = len(following) - 1
        read = reachable(self.step.builder.nodes, [*list(following.values())[:-1], *outputs])
        if not any(self.step.builder.nodes[i][:4] == ("state", "bool", (), (spiked,)) for i in read):
            del following[spiked]
        name, _, shape, spiking, _, span = self.declared
        graph, coefficients, roots, self.sources = specialise(
            self.evaluator, [*following.values(), *outputs], self.real, name, span, free
        )

        states = []
        for number in following:
            if number in self.step.hidden:
                title, kind = self.step.hidden[number]
                dimension, initial = ONE, np.zeros(())
            else:
                title, kind, dimension, *_ = self.neuron.states[number]
                initial = exact.rounded(self.values[len(self.neuron.parameters) + number])
            initial = initial.astype(NUMPY_TYPES[dtype_of(kind, self.real)])
            states.append(State(title, kind, dimension, initial, roots[number], number in self.step.hidden))
        constants = [
            Constant(each.name, _text(value, each))
            for each, value in zip(self.neuron.parameters, self.values, strict=False)
        ]
        for named in self.neuron.constants:
            variable = authored.Variable(
                named.name, self.neuron.graph[named.value].type, named.dimension, None
            )
            constants.append(Constant(named.name, _text(self.evaluator.value(named.value), variable)))
        if len(self.values) > len(self.variables):
            period = authored.Variable("refractory", "real", ONE, None)
            constants.append(Constant("refractory", f"{_text(self.values[-1], period)} steps"))
        integers = [
            Integer(each.name, exact.rounded(value, NUMPY_TYPES["i64"]))
            for each, value in zip(self.neuron.parameters, self.values, strict=False)
            if each.type == "int" and not each.choices
        ]
        ports = tuple(port.name for port in self.neuron.ports)
        output = roots[-1] if outputs else None
        return Layer(
            name,
            self.neuron.name,
            shape,
            spiking,
            ports,
            graph,
            coefficients,
            tuple(states),
            output,
            tuple(constants),
            tuple(integers),
        )

    def _argument(self, model: Evaluator, node: int) -> exact.Value:
        """One value, or a flat array with one per neuron."""
        shape = self.declared.shape
        if model.builder.is_drawn(node):
            return exact.from_array(model.sample(node, Sampling(shape, math.prod(shape)), exact.rounded))
        value = model.value(node)
        if exact.elements(value).ndim == 0:
            return value
        return exact.rearranged(
            value, lambda a: a.reshape(()) if a.size == 1 else np.broadcast_to(a, shape).ravel()
        )

    def _involved(self, node: int) -> list[authored.Variable]:
        nodes = [self.neuron.graph[index] for index in reachable(self.neuron.graph, [node])]
        return [self.variables[each.attr[0]] for each in nodes if each.op == "parameter"]

    def _span(self, variables: Sequence[authored.Variable]) -> Span | None:
        """Where the author can change one of these variables."""
        return next((self.given[v.name].span for v in variables if v.name in self.given), self.declared.span)

    def _require(self, requirement: authored.Requirement) -> None:
        failing = ~exact.elements(self.evaluator.value(requirement.condition))
        if not failing.any():
            return
        involved, first = self._involved(requirement.condition), int(failing.argmax())
        facts = []
        for variable in involved:
            value = exact.rounded(self.values[self.variables.index(variable)])
            facts.append(f"{variable.name} = {_text(value.flat[first * value.ndim], variable)}")
        if "dt" in self.step.builder.uses(requirement.condition):
            facts.append(f"dt = {quantity_text(self.evaluator.setting.dt, TIME)}")
        which = f" for neuron {first}, the first of {np.count_nonzero(failing):,}" if failing.ndim else ""
        condition = f"`{requirement.span.text}`" if requirement.span else "it"
        raise error(
            Code.REQUIREMENT,
            f"layer `{self.declared.name}` fails a requirement of `{self.neuron.name}`",
            self._span(involved),
            ", ".join(facts) + which,
            also=[(requirement.span, "required here")],
            cause=requirement.reason,
            fix=f"change {' or '.join(fact.split()[0] for fact in facts)} so that {condition} holds"
            if facts
            else "",
        )

    def _refractory_steps(self, node: int) -> exact.Value:
        period, dt = self.evaluator.value(node), self.evaluator.setting.dt
        steps, off_grid = exact.whole_steps(period, dt)
        span, what = self._span(self._involved(node)), f"the refractory period of `{self.declared.name}`"
        if not (steps >= 0).all():
            raise error(Code.OUT_OF_RANGE, f"{what} is negative", span)
        if steps.max() > limits.COUNT:
            raise limits.beyond(f"{what} is too long", counted(limits.COUNT, "step"), span)
        if off_grid.any():
            seconds = float(exact.rounded(period)[off_grid].flat[0])
            label = f"{quantity_text(seconds, TIME)} is {seconds / dt:.9g} steps of {quantity_text(dt, TIME)}"
            fix = "use a multiple of dt, or ask for rounding with `round(..., dt)`"
            raise error(
                Code.DURATION_OFF_GRID, f"{what} is not a whole number of steps", span, label, fix=fix
            )
        return exact.Scaled(steps)


def _text(value: exact.Value, variable: authored.Variable) -> str:
    """A value, or the range of one per neuron."""
    array = exact.rounded(value)
    ends = dict.fromkeys((array.min().item(), array.max().item()))
    names = variable.choices or (("false", "true") if variable.type == "bool" else ())
    if variable.type == "real":
        return " to ".join(dict.fromkeys(quantity_text(end, variable.dimension) for end in ends))
    return " to ".join(names[end] if 0 <= end < len(names) else str(end) for end in ends)
