"""Check a file, and the model in it."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar, cast, get_args

from thrindex import limits
from thrindex.check.arguments import word
from thrindex.check.connections import check_connection
from thrindex.check.expressions import Expressions
from thrindex.check.layers import Population, check_input, check_layer, duration
from thrindex.check.modules import Module, Program
from thrindex.check.neurons import CheckedNeuron, check_neuron
from thrindex.check.scope import Scope, by_name, second, usable
from thrindex.check.targets import check_target
from thrindex.check.training import check_training
from thrindex.check.values import Typing, Value, single
from thrindex.diagnostics import (
    Code,
    Diagnostic,
    Edit,
    Error,
    Fix,
    Source,
    Span,
    did_you_mean,
    error,
    listed,
    nearest,
)
from thrindex.evaluate import exact
from thrindex.ir import design
from thrindex.ir.dimension import ONE, TIME, Dimension, quantity_text
from thrindex.ir.graph import Node
from thrindex.ir.recipe import Recipe
from thrindex.ir.target import Target
from thrindex.syntax import tree
from thrindex.syntax.parse import parse_expression

SETTINGS = ("dt", "T", "precision", "seed")
_Definition = tree.Binding | tree.Param | tree.Let
_Item = TypeVar("_Item")


class Checked(NamedTuple):
    design: design.Design | None
    """None for a file that only declares things for others to use."""
    warnings: tuple[Diagnostic, ...]
    files: tuple[Path, ...]
    """All that were read."""
    targets: Mapping[str, Target]
    """Those that the file declares or imports."""
    neurons: Mapping[str, design.Neuron]
    """Those that it declares."""


def check(source: Source, defines: Mapping[str, str], with_model: bool = True) -> Checked:
    """`defines` replaces the model's params and settings, each by the text of an expression."""
    program = Program()
    module = program.add(source, Path(source.name))
    neurons: dict[Span, CheckedNeuron | None] = {}
    targets, model = check_declarations(program, module, neurons)
    result = None
    if model and with_model:
        with program.report.recover():
            result = ModelChecker(program, module, model, neurons, defines).check()
    program.report.stop_on_errors()
    declared = {
        each.neuron.name: each.neuron for span, each in neurons.items() if each and span.source is source
    }
    return Checked(result, program.report.diagnostics, program.files, targets, declared)


def check_declarations(
    program: Program, module: Module, neurons: dict[Span, CheckedNeuron | None]
) -> tuple[dict[str, Target], tree.Model | None]:
    """The targets, and the model, which is left unchecked. Adds the neurons that are not yet in `neurons`."""
    for declaration in module.own.values():
        if isinstance(declaration, tree.Neuron) and declaration.name.span not in neurons:
            neurons[declaration.name.span] = check_neuron(program, declaration)
        elif isinstance(declaration, tree.Function):
            Expressions(program, Typing(in_neuron=False)).check_names(declaration)
    targets = {
        name: check_target(program, each)
        for name, each in module.visible.items()
        if isinstance(each, tree.Target)
    }
    models = [(each.name.span, each) for each in module.declarations if isinstance(each, tree.Model)]
    return targets, _only(program, models, "a file has at most one `model`")


def _only(program: Program, items: Sequence[tuple[Span, _Item]], rule: str) -> _Item | None:
    for span, _ in items[1:]:
        program.report.add(second(rule, span, items[0][0]))
    return items[0][1] if items else None


class ModelChecker:
    def __init__(
        self,
        program: Program,
        module: Module,
        declaration: tree.Model,
        neurons: dict[Span, CheckedNeuron | None],
        defines: Mapping[str, str],
    ) -> None:
        self.program, self.report, self.module = program, program.report, module
        self.name, self.items = declaration
        self.neurons, self.defines = neurons, defines
        self.typing = program.typing(in_neuron=False)
        self.expressions = Expressions(
            program, self.typing, lambda span: self.scope.lookup(tree.Name("dt", span))
        )
        self.scope = Scope()
        self.settings: dict[str, tree.Expression] = {}
        self.steps = 0

    def _all(self, kind: type[_Item]) -> list[_Item]:
        return [item for item in self.items if isinstance(item, kind)]

    def check(self) -> design.Design:
        report = self.report
        self._declare()
        precision, seed = "f32", 0
        with report.recover():
            if "precision" in self.settings:
                precision = word(self.settings["precision"], "precision", get_args(design.Precision))
        with report.recover():
            if "seed" in self.settings:
                seed = self._seed()
        self.scope.check_all(report)
        requirements = []
        for item in self._all(tree.Require):
            with report.recover():
                requirements.append(self._requirement(item))
        train = _only(
            self.program, [(each.span, each) for each in self._all(tree.Train)], "a model has one `train`"
        )
        recipe = check_training(train, self.expressions, self.scope) if train else Recipe()

        model_input, populations = self._populations()
        self._settle_sums(populations)
        connections = []
        for connect in self._all(tree.Connect):
            with report.recover():
                connections.append(self._connection(connect, populations))
        output = self._output(populations)
        decoder = self._decoder(output)
        if report.failures:
            raise Error()
        if model_input and all(each.source.layer != design.INPUT for each in connections):
            unused = populations[model_input.name]
            assert unused is not None
            fix = f"add `connect {model_input.name} -> ...`"
            report.add(error(Code.UNUSED, "the input is connected to nothing", unused.name.span, fix=fix))

        neurons: dict[int, tuple[int, design.Neuron]] = {}
        layers = []
        for each in populations.values():
            if each and each.neuron:
                number, _ = neurons.setdefault(id(each.neuron), (len(neurons), each.neuron.neuron))
                layers.append(
                    design.Layer(
                        each.name.text, number, each.shape, each.spiking, each.arguments, each.name.span
                    )
                )
        return design.Design(
            self.name.text,
            self.typing.evaluator.setting.dt,
            self.steps,
            cast(design.Precision, precision),
            seed,
            model_input,
            tuple(neuron for _, neuron in neurons.values()),
            tuple(layers),
            tuple(connections),
            output.number,
            decoder,
            tuple(self.typing.builder.nodes),
            tuple(self.program.tensors),
            tuple(requirements),
            recipe,
        )

    def _requirement(self, item: tree.Require) -> design.Requirement:
        condition = self.typing.boolean(self.expressions.check(item.condition, self.scope))
        self.typing.fixed(condition, "a requirement")
        return design.Requirement(condition.node, item.reason, condition.span)

    def _layer(self, item: tree.Layer, number: int) -> Population:
        return check_layer(item, number, self.expressions, self.scope, self._neuron_called)

    def _connection(
        self, item: tree.Connect, populations: Mapping[str, Population | None]
    ) -> design.Connection:
        return check_connection(item, populations, self.expressions, self.scope)

    def _sort_definitions(self) -> list[_Definition]:
        """Fills `settings`, and returns the rest. One written as the wrong kind counts as what was meant."""
        settings = []
        others: list[_Definition] = []
        for item in (each for each in self.items if isinstance(each, _Definition)):
            name, span = item.name
            if isinstance(item, tree.Binding) and name not in SETTINGS:
                fix = did_you_mean(name, SETTINGS, f"to name a value, write `param {name}` or `let {name}`")
                cause = f"its settings are {listed(SETTINGS, 'and')}"
                message = f"a model has no setting `{name}`"
                self.report.add(error(Code.UNKNOWN_NAME, message, span, "unknown", cause=cause, fix=fix))
                others.append(item)
                for meant in nearest(name, SETTINGS):
                    self.settings[meant] = item.value
            elif isinstance(item, tree.Binding):
                settings.append((item.name, item.value))
            elif name in ("dt", "T"):
                fix = f"write just `{name} = ...`, which `-D` can replace too, or choose another name"
                self.report.add(error(Code.DUPLICATE, f"`{name}` is a setting of the model", span, fix=fix))
                self.settings[name] = item.value
            else:
                others.append(item)
        self.settings |= by_name(settings, self.report)
        return others

    def _declare(self) -> None:
        definitions = self._sort_definitions()
        params = {item.name.text: item.value for item in definitions if isinstance(item, tree.Param)}
        replaced: dict[str, tree.Expression] = {}
        for name, text in self.defines.items():
            with self.report.recover():
                if name not in params and name not in SETTINGS:
                    fix = did_you_mean(name, params, f"`-D` can set {listed([*params, *SETTINGS])}")
                    raise error(Code.UNKNOWN_NAME, f"`{self.name.text}` has no param `{name}`", fix=fix)
                default = params.get(name)
                replaced[name] = (
                    tree.String(text.strip('"'), default.span)
                    if isinstance(default, tree.String)
                    else parse_expression(f"-D {name}", text)
                )
        self.settings |= {name: value for name, value in replaced.items() if name not in params}
        self.scope.define(tree.Name("dt", self._span_of("dt")), self._dt)
        self.scope.define(tree.Name("T", self._span_of("T")), self._length)
        for item in definitions:
            value = replaced.get(item.name.text, item.value) if isinstance(item, tree.Param) else item.value
            with self.report.recover():
                self.scope.define(usable(item.name), partial(self.expressions.meaning, value, self.scope))
        self.expressions.layers = {i.name.text for i in self.items if isinstance(i, tree.Input | tree.Layer)}

    def _span_of(self, setting: str) -> Span:
        return self.settings[setting].span if setting in self.settings else self.name.span

    def _setting(self, name: str, example: str) -> Value:
        if name not in self.settings:
            message = f"`{self.name.text}` does not set `{name}`"
            fix = Fix(f"add `{name} = {example}`", Edit(line=f"{name} = {example}"))
            raise error(Code.MISSING, message, self.name.span, fix=fix)
        return self.expressions.check(self.settings[name], self.scope)

    def _seed(self) -> int:
        seed = self.typing.one_integer(self._setting("seed", "0"), "the seed", 0)
        self.typing.evaluator.setting = self.typing.evaluator.setting._replace(seed=seed)
        return seed

    def _dt(self) -> Value:
        value = self._setting("dt", "1 ms")
        dt = duration(self.typing, value, "dt")
        self.typing.evaluator.setting = self.typing.evaluator.setting._replace(dt=dt, step=dt)
        return value

    def _length(self) -> Value:
        """Sets `steps`. As a name, `T` is the duration of a run."""
        value = single(self.typing.real(self._setting("T", "100")), "T")
        self.scope.lookup(tree.Name("dt", value.span))
        dt = self.typing.evaluator.setting.dt
        if value.dimension != ONE:
            self.typing.in_dimension(value, TIME, "T, unless it is a number of steps,")
        known, unit = self.typing.fixed(value, "T"), Fraction(1) if value.dimension == ONE else dt
        nearest, off_grid = exact.whole_steps(known, unit)
        length = float(exact.rounded(known)) / float(unit)
        if not length > 0:
            raise error(Code.OUT_OF_RANGE, "T must be at least one step", value.span)
        if length > limits.STEPS:
            raise limits.beyond(f"T is {length:.4g} steps", f"{limits.STEPS:,} steps", value.span)
        if off_grid:
            around = [quantity_text(n * unit, value.dimension) for n in (int(length), int(length) + 1) if n]
            raise error(
                Code.DURATION_OFF_GRID,
                "T is not a whole number of steps",
                value.span,
                f"{length:.9g} steps of {quantity_text(dt, TIME)}",
                fix=Fix(
                    f"use {listed(around)}, or a dt that divides it",
                    *(Edit(value.span.text, each) for each in around),
                ),
            )
        self.steps = int(nearest)
        return self.typing.constant(self.steps * dt, "real", value.span, TIME)

    def _neuron_called(self, name: tree.Name) -> CheckedNeuron | None:
        """None for `sum`."""
        declared = self.module.find(name.text)
        if isinstance(declared, tree.Neuron):
            if declared.name.span not in self.neurons:
                self.neurons[declared.name.span] = check_neuron(self.program, declared)
            if self.neurons[declared.name.span] is None:
                raise Error()
            return self.neurons[declared.name.span]
        if name.text == "sum":
            return None
        if name.text in ("spikes", "signal"):
            fix = f"only the `input` is declared as `{name.text}`"
        else:
            fix = self.program.suggest(
                name, tree.Neuron, ["sum"], "declare it with `neuron`, or import it with `use`"
            )
        raise error(Code.UNKNOWN_NAME, f"unknown neuron `{name.text}`", name.span, "not declared", fix=fix)

    def _populations(self) -> tuple[design.Input | None, dict[str, Population | None]]:
        declared = by_name(
            ((i.name, i) for i in self.items if isinstance(i, tree.Input | tree.Layer)), self.report
        )
        if len(declared) > limits.LAYERS:
            raise limits.beyond(
                f"`{self.name.text}` has too many layers", f"{limits.LAYERS:,}", self.name.span
            )
        _only(
            self.program, [(i.name.span, i) for i in self._all(tree.Input)], "a model has at most one `input`"
        )
        populations: dict[str, Population | None] = dict.fromkeys(declared)
        model_input, layers = None, 0
        for name, item in declared.items():
            with self.report.recover():
                if isinstance(item, tree.Input):
                    model_input = check_input(item, self.expressions, self.scope)
                    populations[name] = Population(
                        design.INPUT, item.name, model_input.shape, model_input.spiking, ONE
                    )
                else:
                    layers += 1
                    populations[name] = self._layer(item, layers - 1)
        return model_input, populations

    def _settle_sums(self, populations: Mapping[str, Population | None]) -> None:
        """A `sum` passes on spikes unless a signal reaches it, and then it has that signal's dimension."""
        sums = {n: p for n, p in populations.items() if p and p.neuron is None and p.number != design.INPUT}
        fed: dict[str, list[Population]] = {}
        for connect in self._all(tree.Connect):
            if connect.target.layer.text in sums:
                fed.setdefault(connect.source.layer.text, []).append(sums[connect.target.layer.text])
        signals = [each for each in populations.values() if each and not each.spiking and each.emits]
        for signal in signals:
            for target in fed.get(signal.name.text, ()):
                if target.spiking:
                    target.spiking, target.emits = False, signal.emits
                    signals.append(target)
        for each in sums.values():
            each.neuron = _sum_neuron(each.emits or ONE, each.spiking)

    def _output(self, populations: Mapping[str, Population | None]) -> Population:
        outputs = [(item.name.span, item) for item in self._all(tree.Layer) if item.is_output]
        item = _only(self.program, outputs, "a model has exactly one `output`")
        if item is None:
            fix = "declare the last layer with `output` in place of `layer`"
            raise error(Code.MISSING, f"`{self.name.text}` has no output", self.name.span, fix=fix)
        output = populations[item.name.text]
        if output is None:
            raise Error()
        output.require_output(item.name.span)
        return output

    def _decoder(self, output: Population) -> design.Decoder:
        options = decoders(output.spiking)
        decodes = [(item.decoder.span, item.decoder) for item in self._all(tree.Decode)]
        name = _only(self.program, decodes, "a model has at most one `decode`")
        if name and word(name, "decoder", get_args(design.Decoder)) not in options:
            message = f"`{name.text}` cannot decode {'spikes' if output.spiking else 'a signal'}"
            raise error(
                Code.TYPE,
                message,
                name.span,
                also=[(output.name.span, "the output")],
                fix=Fix(f"use {listed(options)}", *(Edit(name.text, each) for each in options)),
            )
        return cast(design.Decoder, name.text if name else options[0])


def decoders(spiking: bool) -> tuple[str, ...]:
    """Those of an output. The first is the default."""
    return ("rate", "first_spike") if spiking else ("mean", "max", "softmax")


def _sum_neuron(dimension: Dimension, spiking: bool) -> CheckedNeuron:
    graph = (Node("port", "real", (), (0,), dimension),)
    neuron = design.Neuron(
        "sum", graph, (), (), (design.Port("x", dimension, not spiking),), (design.Emit(0),)
    )
    return CheckedNeuron(neuron, {}, (None,), dimension, spiking)
