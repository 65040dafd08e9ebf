"""Check a document as the compiler would, but only those parts of it that have changed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from thrindex.check.layers import Population
from thrindex.check.model import ModelChecker, check_declarations
from thrindex.check.neurons import CheckedNeuron
from thrindex.check.values import Value
from thrindex.diagnostics import Diagnostic, Error, Span
from thrindex.editor.memory import Joined, Memory
from thrindex.editor.program import FrugalTyping, OpenProgram
from thrindex.editor.values import Resolver
from thrindex.ir import design
from thrindex.ir.schedule import schedule
from thrindex.syntax import tree


class DraftModel(ModelChecker):
    """Takes what it can from a memory, and leaves the checks of values in `waiting`."""

    typing: FrugalTyping

    def __init__(
        self,
        program: OpenProgram,
        model: tree.Model,
        neurons: dict[Span, CheckedNeuron | None],
        memory: Memory,
    ) -> None:
        super().__init__(program, program.module, model, neurons, {})
        self.memory = memory
        self.resolver: Resolver | None = None
        """None unless dt is known."""
        self.waiting: list[Callable[[], object]] = []
        self.populations: dict[str, Population | None] = {}
        self.layers: dict[Span, Population] = {}
        self.connections: dict[Span, design.Connection] = {}

    def check_cycles(self) -> None:
        layers = {each.number: self.memory.layers.get(span) for span, each in self.layers.items()}
        resolved = [each[1] for number in range(len(layers)) if (each := layers.get(number))]
        if self.resolver and len(resolved) == len(layers):
            links = [
                self.memory.connections[span].resolved._replace(source=each.source, target=each.target)
                for span, each in self.connections.items()
                if span in self.memory.connections
            ]
            schedule(self.resolver.network(resolved, links))

    def _dt(self) -> Value:
        value, written = super()._dt(), self.settings.get("precision")
        precision: design.Precision = (
            "f64" if isinstance(written, tree.Name) and written.text != "f32" else "f32"
        )
        self.memory.settle(self.typing.evaluator.setting.dt, precision)
        self.resolver = Resolver(self.name.text, precision, self.typing)
        return value

    def _requirement(self, item: tree.Require) -> design.Requirement:
        requirement = super()._requirement(item)
        if self.resolver:
            self.waiting.append(partial(self.resolver.requirement, requirement))
        return requirement

    def _populations(self) -> tuple[design.Input | None, dict[str, Population | None]]:
        model_input, self.populations = super()._populations()
        return model_input, self.populations

    def _layer(self, item: tree.Layer, number: int) -> Population:
        """The checker changes a `sum` once it knows its sources, so the memory keeps a copy."""
        key, failures = item.name.span, self.report.failures
        if key in self.memory.layers:
            self._neuron_called(item.neuron)  # For its warnings.
            layer = replace(self.memory.layers[key][0], number=number)
        else:
            layer = super()._layer(item, number)
            if self.resolver and self.report.failures == failures:
                self.waiting.append(partial(self._resolve_layer, self.resolver, replace(layer), layer))
        self.layers[key] = layer
        return layer

    def _connection(
        self, item: tree.Connect, populations: Mapping[str, Population | None]
    ) -> design.Connection:
        source, target = (populations.get(end.layer.text) for end in (item.source, item.target))
        ends = source and target and (source.spiking, source.emits, target.spiking, target.emits)
        known = self.memory.connections.get(item.span)
        if source and target and known and known.ends == ends:
            connection = known.connection
            if (connection.source.layer, connection.target.layer) != (source.number, target.number):
                connection = connection._replace(
                    source=connection.source._replace(layer=source.number),
                    target=connection.target._replace(layer=target.number),
                )
        else:
            self.memory.connections.pop(item.span, None)
            connection = super()._connection(item, populations)
            if self.resolver:
                self.waiting.append(
                    partial(self._resolve_connection, self.resolver, item.span, connection, ends)
                )
        self.connections[item.span] = connection
        return connection

    def _resolve_layer(self, resolver: Resolver, declared: Population, settled: Population) -> None:
        if settled.neuron:
            self.memory.layers[declared.name.span] = declared, resolver.layer(settled)

    def _resolve_connection(
        self, resolver: Resolver, key: Span, connection: design.Connection, ends: object
    ) -> None:
        self.memory.connections[key] = Joined(connection, ends, resolver.connection(connection))


class Draft:
    """A program whose names, types and shapes are checked."""

    def __init__(self, program: OpenProgram, memory: Memory) -> None:
        self.program, report = program, program.report
        self.model: DraftModel | None = None
        if program.modules:
            memory.revise(program)
        self.neurons: dict[Span, CheckedNeuron | None] = dict(memory.neurons)
        with suppress(Error), report.recover():
            _, model = check_declarations(program, program.module, self.neurons)
            if model:
                self.model = DraftModel(program, model, self.neurons, memory)
                self.model.check()
        warned = {each.span.source for each in report.diagnostics if each.span}
        memory.neurons |= {span: n for span, n in self.neurons.items() if n and span.source not in warned}
        memory.stamps |= program.stamps

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.program.report.diagnostics

    @property
    def backlog(self) -> int:
        return len(self.model.waiting) if self.model else 0

    def check_values(self) -> Iterator[None]:
        """Pauses after each layer or connection, where a newer edit may put an end to it."""
        with suppress(Error):
            for work in (*self.model.waiting, self.model.check_cycles) if self.model else ():
                with self.program.report.recover():
                    work()
                yield

    def finished(self) -> tuple[Diagnostic, ...]:
        for _ in self.check_values():
            pass
        return self.diagnostics
