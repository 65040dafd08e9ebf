"""What the checker knows about an expression, and the conversions between types."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.diagnostics import Code, Edit, Error, Fix, Span, error, listed, shape_text
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator, Setting
from thrindex.ir.design import Shape
from thrindex.ir.dimension import ONE, TIME, Dimension
from thrindex.ir.graph import ELEMENTWISE, Builder, Node, Type, constant_value
from thrindex.numerics.arrays import Array

_MOST_POWER = 10_000
_PLAIN_NUMBER = re.compile(r"-?[\d_.]+([eE][+-]?\d+)?")


class Value(NamedTuple):
    node: int
    type: Type
    span: Span
    dimension: Dimension = ONE
    shape: Shape = ()
    choices: tuple[str, ...] = ()

    @property
    def described(self) -> str:
        if self.choices:
            return f"a choice of {listed(self.choices)}"
        if self.dimension != ONE:
            return self.dimension.name
        return {"real": "a dimensionless number", "int": "an int", "bool": "a condition"}[self.type]


class Text(NamedTuple):
    text: str
    span: Span


class Typing:
    """Builds the typed nodes of one graph: a neuron's, or the model's."""

    def __init__(self, in_neuron: bool, tensors: Sequence[Array] = ()) -> None:
        self.in_neuron = in_neuron
        self.builder = Builder()
        self.evaluator = Evaluator(self.builder, Setting(Fraction(1), Fraction(1), tensors=tensors))
        self._real_of: dict[int, int] = {}

    def note(self, meaning: Value | Text) -> None:
        """Called with each expression that is checked, for an editor to remember."""

    def is_deferred(self, value: Value) -> bool:
        """Whether a value's elements are taken on trust, as an editor takes those of a weight file."""
        return False

    def constant(self, value: Fraction | int, kind: Type, span: Span, dimension: Dimension = ONE) -> Value:
        return Value(self.builder.constant(value, kind, dimension), kind, span, dimension)

    def leaf(
        self, op: str, kind: Type, span: Span, attr: tuple[int, ...] = (), dimension: Dimension = ONE
    ) -> Value:
        return Value(self.builder.add(Node(op, kind, (), attr, dimension, span)), kind, span, dimension)

    def apply(self, op: str, span: Span, *operands: Value, dimension: Dimension = ONE) -> Value:
        """An elementwise operation on operands that already have the right types."""
        kind = "bool" if ELEMENTWISE[op].endswith("b") else operands[-1].type
        node = self.builder.apply(op, *(operand.node for operand in operands), span=span)
        return Value(node, kind, span, sensible(dimension, span), broadcast(operands, span))

    def real(self, value: Value) -> Value:
        value = self.number(value)
        if value.node in self._real_of:
            return value._replace(node=self._real_of[value.node], type="real")
        return self.cast(value, "real")

    def number(self, value: Value) -> Value:
        """A real or an int; a condition counts as 0 or 1."""
        if value.choices:
            fix = f"compare it with one of its options: `== {value.choices[0]}`"
            raise mismatch("a number", value, fix)
        if value.type != "bool":
            return value
        return self._with_real(self.cast(value, "int"), self.cast(value, "real"))

    def whole(self, rounded: Value) -> Value:
        """A real that holds a whole number, as an int. Used as a real again, it costs no conversion."""
        return self._with_real(self.cast(rounded, "int"), rounded)

    def integer(self, value: Value) -> Value:
        """An int, or a real that is known by now to be whole."""
        value = self.number(value)
        if value.type == "real" and not (value.dimension == ONE and self.is_deferred(value)):
            known = self.known(value) if value.dimension == ONE else None
            if known is None or exact.whole_steps(known, Fraction(1))[1].any():
                unit = "dt" if value.dimension == TIME else "its unit"
                whole = "use `floor`, `round` or `//`; `/` always gives a real"
                raise mismatch("an int", value, whole if value.dimension == ONE else f"divide it by {unit}")
            if (abs(exact.rounded(known)) >= 2.0**63).any():
                raise error(Code.OUT_OF_RANGE, "this number is too large for a 64-bit int", value.span)
            value = self.apply("round", value.span, value)
        return self.cast(value, "int")

    def boolean(self, value: Value) -> Value:
        if value.type != "bool":
            raise mismatch("a condition", value, "" if value.choices else "compare it with something: `> 0`")
        return value

    def cast(self, value: Value, kind: Type) -> Value:
        if value.type == kind:
            return value
        constant = constant_value(self.builder.nodes[value.node])
        if constant is not None and kind == "real":
            return self.constant(constant, kind, value.span)
        node = self.builder.add(Node("cast", kind, (value.node,), span=value.span))
        return value._replace(node=node, type=kind)

    def in_dimension(
        self, value: Value, dimension: Dimension, what: str, declared: Span | None = None, fix: str = ""
    ) -> Value:
        """A real of the given dimension. A plain 0 has any."""
        value = self.real(value)
        if value.dimension != dimension and not self.is_zero(value):
            raise error(
                Code.DIMENSION,
                f"{what} must be {dimension.name}, but this is {value.dimension.name}",
                value.span,
                value.dimension.name,
                also=[(declared, f"declared as {dimension.name}")],
                fix=fix or self._conversion(value, dimension),
            )
        return value._replace(dimension=dimension)

    def like(self, value: Value, slot: Value, what: str) -> Value:
        """`value` as something that can be stored in `slot`, whose span is its declaration."""
        if slot.choices:
            if value.choices != slot.choices:
                raise mismatch(listed(slot.choices), value)
            return value
        if slot.type == "real":
            return self.in_dimension(value, slot.dimension, what, slot.span)
        return self.integer(value) if slot.type == "int" else self.boolean(value)

    def unified(self, values: Sequence[Value], verb: str) -> list[Value]:
        """Numbers of one type and dimension, to be added, compared or chosen among."""
        values = [self.number(value) for value in values]
        if all(value.type == "int" for value in values):
            return list(values)
        first = next((value for value in values if not self.is_zero(value)), values[0])
        for value in values:
            if value.dimension != first.dimension and not self.is_zero(value):
                wrong, right = (first, value) if first.dimension == ONE else (value, first)
                raise error(
                    Code.DIMENSION,
                    f"cannot {verb} {first.dimension.name} and {value.dimension.name}",
                    value.span,
                    value.dimension.name,
                    also=[(first.span, first.dimension.name)],
                    fix=self._conversion(wrong, right.dimension),
                )
        return [self.real(value)._replace(dimension=first.dimension) for value in values]

    def is_zero(self, value: Value) -> bool:
        return value.dimension == ONE and constant_value(self.builder.nodes[value.node]) == 0

    def known(self, value: Value) -> exact.Value | None:
        """The value itself, if the checker can tell it already."""
        uses = self.builder.uses(value.node)
        if uses if self.in_neuron else self.builder.is_drawn(value.node):
            return None
        return self.evaluator.value(value.node)

    def fixed(self, value: Value, what: str) -> exact.Value:
        known = self.known(value)
        if known is None:
            raise error(Code.MISPLACED, f"{what} cannot be random", value.span, "drawn at random")
        return known

    def integers(self, value: Value, what: str, least: int | None = None) -> Array:
        """Whole numbers that the model's structure depends on."""
        self.fixed(value, what)
        array = exact.elements(self.fixed(self.integer(value), what))
        if least is not None and (array < least).any():
            raise error(
                Code.OUT_OF_RANGE, f"{what} must be at least {least}, but is {array.min()}", value.span
            )
        return array

    def one_integer(self, value: Value, what: str, least: int | None = None) -> int:
        return int(self.integers(single(value, what), what, least))

    def _conversion(self, value: Value, wanted: Dimension) -> str:
        """How a value might be given the dimension that it lacks."""
        if value.dimension == ONE and wanted.example:
            if self.builder.nodes[value.node].op == "port":
                return f"a port without a type is dimensionless; declare it as `port ...: {wanted.example}`"
            advice, text = (
                f"give the number a unit, or multiply by one: `* {wanted.example}`",
                value.span.text,
            )
            if _PLAIN_NUMBER.fullmatch(text):
                return Fix(advice, Edit(text, text + wanted.example.removeprefix("1")))
            return Fix(advice, Edit(text, f"({text}) * {wanted.example}"))
        if wanted == ONE and value.dimension.example:
            return f"leave out the unit, or divide by one: `/ {value.dimension.example}`"
        return f"check the units, or look for a missing factor of {(wanted / value.dimension).name}"

    def _with_real(self, integer: Value, real: Value) -> Value:
        self._real_of[integer.node] = real.node
        return integer


def mismatch(wanted: str, value: Value, fix: str = "") -> Error:
    return error(
        Code.TYPE, f"expected {wanted}, found {value.described}", value.span, value.described, fix=fix
    )


def sensible(dimension: Dimension, span: Span) -> Dimension:
    if dimension != ONE and any(
        max(abs(power.numerator), power.denominator) > _MOST_POWER for power in dimension
    ):
        raise error(
            Code.DIMENSION, "this power gives no sensible dimension", span, fix="divide by the unit first"
        )
    return dimension


def single(value: Value, what: str) -> Value:
    if value.shape:
        raise error(
            Code.SHAPE, f"{what} must be one value, not an array", value.span, shape_text(value.shape)
        )
    return value


def broadcast(values: Sequence[Value], span: Span) -> Shape:
    shaped = [value for value in values if value.shape]
    if len(shaped) < 2:
        return shaped[0].shape if shaped else ()
    try:
        return allowed(np.broadcast_shapes(*(value.shape for value in shaped)), span)
    except ValueError:
        raise error(
            Code.SHAPE,
            f"shapes {' and '.join(shape_text(value.shape) for value in shaped)} do not broadcast",
            shaped[-1].span,
            shape_text(shaped[-1].shape),
            also=[(value.span, shape_text(value.shape)) for value in shaped[:-1]],
            cause="from the last axis back, lengths must be equal or 1",
        ) from None


def allowed(shape: Shape, span: Span) -> Shape:
    """Refuse an array beyond the limits before anything makes it."""
    what = f"an array of shape {shape_text(shape)}"
    if len(shape) > limits.AXES:
        raise limits.beyond(f"{what} has too many axes", f"{limits.AXES}", span)
    if math.prod(shape) > limits.ELEMENTS:
        raise limits.beyond(f"{what} is too large", f"{limits.ELEMENTS:,} elements", span)
    limits.require_memory(24 * math.prod(shape), f"computing {what}", span)
    return shape
