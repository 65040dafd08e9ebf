"""Check a model's input and layers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from thrindex import limits
from thrindex.check import arrays
from thrindex.check.arguments import match, require_all, word
from thrindex.check.audio import check_audio
from thrindex.check.expressions import Expressions
from thrindex.check.neurons import CheckedNeuron
from thrindex.check.scope import Scope
from thrindex.check.values import Typing, Value, single
from thrindex.diagnostics import Code, Edit, Error, Fix, Span, error, shape_text
from thrindex.evaluate import exact
from thrindex.ir import design
from thrindex.ir.design import broadcasts
from thrindex.ir.dimension import ONE, TIME, Dimension, quantity_text
from thrindex.syntax import tree

INPUTS = {"spikes": ("bin", "max", "audio"), "signal": ("bin", "audio")}
"""The settings of each kind of input."""


@dataclass
class Population:
    """The input or a layer, as connections see it."""

    number: int
    name: tree.Name
    shape: design.Shape
    spiking: bool
    emits: Dimension | None
    neuron: CheckedNeuron | None = None
    """None for the input, and for a `sum` until its sources are known."""
    arguments: tuple[design.Named, ...] = ()

    def require_output(self, span: Span) -> Dimension:
        if self.emits is None:
            assert self.neuron is not None
            message = f"`{self.name.text}` sends nothing"
            cause = f"its neuron `{self.neuron.neuron.name}` has neither `spike` nor `emit`"
            raise error(Code.MISSING, message, span, cause=cause, fix="add `spike when ...`, or `emit v`")
        return self.emits


def check_input(item: tree.Input, expressions: Expressions, scope: Scope) -> design.Input:
    typing = expressions.typing
    spiking = word(item.kind, "kind of input", INPUTS) == "spikes"
    names = INPUTS[item.kind.text]
    settings = match(
        f"a `{item.kind.text}` input", item.settings, names, expressions.program.report, "setting"
    )
    audio = settings.pop("audio", None)
    values = {name: expressions.check(expression, scope) for name, expression in settings.items()}
    return design.Input(
        item.name.text,
        layer_shape(item.shape, expressions, scope),
        spiking,
        duration(typing, values["bin"], "`bin`") if "bin" in values else None,
        min(typing.one_integer(values["max"], "`max`", 1), limits.COUNT) if "max" in values else None,
        check_audio(audio, expressions, scope) if audio else None,
    )


def check_layer(
    item: tree.Layer,
    number: int,
    expressions: Expressions,
    scope: Scope,
    neuron_called: Callable[[tree.Name], CheckedNeuron | None],
) -> Population:
    report = expressions.program.report
    shape = None
    with report.recover():
        shape = layer_shape(item.shape, expressions, scope)
    neuron = neuron_called(item.neuron)
    if shape is None:
        raise Error()
    if neuron is None:
        match("`sum`", item.arguments, (), report, "parameter")
        return Population(number, item.name, shape, True, ONE)

    owner = f"`{item.neuron.text}`"
    variables = (*neuron.neuron.parameters, *neuron.neuron.states)
    given = match(owner, item.arguments, [each.name for each in variables], report, "parameter")
    arguments = []
    for name, expression in given.items():
        with report.recover():
            slot = neuron.slots[name]
            value = expressions.typing.like(
                expressions.check(expression, scope, slot.choices), slot, f"`{name}`"
            )
            value = unflattened(expressions.typing, value, shape)
            value = fitted(value, shape, f"`{name}`", "one value, or one per neuron")
            arguments.append(design.Named(name, value.node, value.dimension, expression.span))
    if len(given) == len(item.arguments):
        with report.recover():
            needed = [each.name for each in variables if each.default is None]
            require_all(owner, needed, given, item.neuron.span, "a parameter without a default must be given")
    return Population(number, item.name, shape, neuron.spikes, neuron.emits, neuron, tuple(arguments))


def layer_shape(written: tree.Array, expressions: Expressions, scope: Scope) -> design.Shape:
    typing = expressions.typing
    shape = tuple(
        typing.one_integer(expressions.check(each, scope), "a layer's size", 1) for each in written.items
    )
    if math.prod(shape) > limits.NEURONS or len(shape) > limits.AXES:
        limit = f"{limits.NEURONS:,} neurons on {limits.AXES} axes"
        raise limits.beyond(f"a layer of shape {shape_text(shape)} is too large", limit, written.span)
    return shape


def duration(typing: Typing, value: Value, what: str) -> Fraction:
    """A positive time in seconds, exactly."""
    known = typing.fixed(single(typing.in_dimension(value, TIME, what), what), what)
    seconds = float(exact.rounded(known))
    if not 1e-15 <= seconds <= 1e9:
        message = f"{what} must be positive, from 1 fs to 1e9 s, but is {quantity_text(seconds, TIME)}"
        raise error(Code.OUT_OF_RANGE, message, value.span)
    if isinstance(known, exact.Scaled):  # A float stands for the shortest decimal that gives it.
        return Fraction(str(known.array[()])) * known.scale
    assert isinstance(known, Fraction)
    return known


def unflattened(typing: Typing, value: Value, shape: design.Shape) -> Value:
    """One value for each neuron of a layer may be given flat, whatever the layer's shape."""
    if value.shape == (math.prod(shape),) and not broadcasts(value.shape, shape):
        return arrays.reshaped(typing, value, shape, value.span)
    return value


def fitted(value: Value, shape: design.Shape, what: str, wanted: str) -> Value:
    """A value that broadcasts to `shape`."""
    if not broadcasts(value.shape, shape):
        raise misfit(value, shape, what, wanted)
    return value


def misfit(value: Value, shape: design.Shape, what: str, wanted: str) -> Error:
    fix, text = "check the array against the sizes of the layers", value.span.text
    if value.shape == shape[::-1]:
        fix = Fix("the axes are swapped: use `transpose(...)`", Edit(text, f"transpose({text})"))
    elif math.prod(value.shape) == math.prod(shape):
        advice = f"if the elements are in this order, use `reshape(..., {shape_text(shape)})`"
        fix = Fix(advice, Edit(text, f"reshape({text}, {shape_text(shape)})"))
    message = f"{what} has shape {shape_text(value.shape)}, but {shape_text(shape)} is needed"
    return error(
        Code.SHAPE, message, value.span, shape_text(value.shape), cause=f"it must be {wanted}", fix=fix
    )
