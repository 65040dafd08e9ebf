"""Array literals, indexing and the functions that rearrange arrays. They exist only in a model."""

import math
from collections.abc import Sequence

from thrindex.check.values import Typing, Value, allowed
from thrindex.diagnostics import Code, Span, counted, error, shape_text
from thrindex.ir.design import Shape, broadcasts
from thrindex.ir.graph import Node

Subscript = Value | tuple[Value | None, Value | None, Value | None, Span]
"""An index, or the start, stop, stride and span of a slice."""


def literal(typing: Typing, items: Sequence[Value], span: Span) -> Value:
    if not all(item.type == "bool" or item.choices for item in items) or len({i.choices for i in items}) > 1:
        items = typing.unified(items, "make an array of")
    first = items[0]
    for item in items:
        if _made(typing, item).shape != first.shape:
            also = [(first.span, shape_text(first.shape))]
            message = "the items of an array must have one shape"
            raise error(Code.SHAPE, message, item.span, shape_text(item.shape), also=also)
    node = typing.builder.add(Node("stack", first.type, tuple(item.node for item in items), span=span))
    return first._replace(node=node, span=span, shape=allowed((len(items), *first.shape), span))


def index(typing: Typing, array: Value, subscripts: Sequence[Subscript], span: Span) -> Value:
    if len(subscripts) > len(_made(typing, array).shape):
        message = f"{counted(len(subscripts), 'subscript')} for an array of shape {shape_text(array.shape)}"
        raise error(Code.SHAPE, message, span)
    attr: list[int] = []
    shape: list[int] = []
    taken: list[tuple[int, Value]] = []
    for subscript, length in zip(subscripts, array.shape, strict=False):
        if isinstance(subscript, Value) and not subscript.shape:
            attr += [position(typing, subscript, length), 0, 0]
            continue
        if isinstance(subscript, Value):
            taken.append((len(shape), typing.integer(_made(typing, subscript))))
        picked = range(length) if isinstance(subscript, Value) else extent(typing, subscript, length)
        attr += [picked.start, picked.stop, picked.step]
        shape.append(len(picked))
    result = _moved(typing, "index", array, tuple(attr), (*shape, *array.shape[len(subscripts) :]), span)
    if not taken:
        return result
    (axis, indices), *others = taken
    if others or indices.type != "int" or any(isinstance(s, Value) and s.type == "bool" for s in subscripts):
        raise error(Code.TYPE, "only one subscript may be an array, and it must hold ints", span)
    node = typing.builder.add(Node("take", array.type, (result.node, indices.node), (axis,), span=span))
    result = result._replace(
        node=node, shape=allowed(result.shape[:axis] + indices.shape + result.shape[axis + 1 :], span)
    )
    places = [place for place, each in enumerate(subscripts) if isinstance(each, Value)]
    if places[-1] - places[0] < len(places):
        return result
    # NumPy's rule: where a slice parts an index array from a single index, the array's axes come first.
    first = range(axis, axis + len(indices.shape))
    return _transposed(
        typing, result, (*first, *(n for n in range(len(result.shape)) if n not in first)), span
    )


def position(typing: Typing, value: Value, length: int, is_bound: bool = False) -> int:
    """An index, or the bound of a slice, counted from the end if negative."""
    number = typing.one_integer(value, "an index")
    if not -length <= number < length + is_bound:
        fix = (
            f"a slice here ends at {length} at most"
            if is_bound
            else f"indices here run from 0 to {length - 1}"
        )
        raise error(Code.OUT_OF_RANGE, f"{number} is outside an axis of length {length}", value.span, fix=fix)
    return number + length if number < 0 else number


def extent(typing: Typing, subscript: Subscript, length: int) -> range:
    """The indices that a subscript picks. Unlike NumPy's, a slice may not reach past the end."""
    if isinstance(subscript, Value):
        first = position(typing, subscript, length)
        return range(first, first + 1)
    *bounds, stride, span = subscript
    start, stop = (None if each is None else position(typing, each, length, True) for each in bounds)
    step = 1 if stride is None else typing.one_integer(stride, "a stride")
    if not step or not range(length)[start:stop:step]:
        raise error(
            Code.OUT_OF_RANGE, "this slice is empty", span, fix="`a:b` runs from a up to, not including, b"
        )
    picked = range(length)[start:stop:step]
    return range(picked.start, picked.stop, max(-length, min(step, length)))


def reshape(typing: Typing, span: Span, array: Value, lengths: Value) -> Value:
    shape = tuple(typing.integers(lengths, "a length", -1).ravel().tolist())
    if typing.builder.is_drawn(array.node):
        if min(shape) < 1 or not broadcasts(array.shape, shape):
            cause = "a draw needs every length stated, and the shape of its arguments must broadcast to them"
            message = f"cannot make this draw in the shape {shape_text(shape)}"
            raise error(Code.SHAPE, message, lengths.span, also=[(array.span, "the draw")], cause=cause)
        return reshaped(typing, array, allowed(shape, span), span)
    size, others = math.prod(array.shape), math.prod(length for length in shape if length != -1)
    filled = tuple(size // max(others, 1) if length == -1 else length for length in shape)
    if shape.count(-1) > 1 or math.prod(filled) != size:
        message = f"cannot reshape {shape_text(array.shape)} to {shape_text(shape)}"
        raise error(Code.SHAPE, message, lengths.span, also=[(array.span, counted(size, "element"))])
    return reshaped(typing, array, allowed(filled, span), span)


def reshaped(typing: Typing, array: Value, shape: Shape, span: Span) -> Value:
    if array.type != "real" and typing.builder.is_drawn(array.node):
        drawn = _moved(typing, "reshape", typing.real(array), shape, shape, span)
        return (
            typing.whole(drawn)
            if array.type == "int"
            else typing.apply("ne", span, drawn, typing.constant(0, "real", span))
        )
    return _moved(typing, "reshape", array, shape, shape, span)


def transpose(typing: Typing, span: Span, array: Value, order: Value | None = None) -> Value:
    axes = tuple(reversed(range(len(_made(typing, array).shape))))
    if order is not None:
        given = tuple(typing.integers(order, "an axis").ravel().tolist())
        if sorted(given) != sorted(axes):
            message = f"{shape_text(given)} is not an order of the axes of {shape_text(array.shape)}"
            raise error(Code.SHAPE, message, order.span)
        axes = given
    return _transposed(typing, array, axes, span)


def _transposed(typing: Typing, array: Value, axes: tuple[int, ...], span: Span) -> Value:
    return _moved(typing, "transpose", array, axes, tuple(array.shape[axis] for axis in axes), span)


def count_up(typing: Typing, span: Span, *bounds: Value) -> Value:
    """`range(stop)`, `range(start, stop)` or `range(start, stop, stride)`."""
    numbers = [typing.one_integer(bound, "a bound of `range`") for bound in bounds]
    if numbers[2:] == [0] or not (values := range(*numbers)):
        raise error(Code.OUT_OF_RANGE, "this range is empty", span, fix="`range(a, b)` stops before b")
    shape = allowed(((values[-1] - values[0]) // values.step + 1,), span)
    return typing.leaf("range", "int", span, (values.start, values.stop, values.step))._replace(shape=shape)


def _made(typing: Typing, value: Value) -> Value:
    if typing.builder.is_drawn(value.node):
        raise error(
            Code.SHAPE,
            "a draw has no elements to rearrange yet",
            value.span,
            cause="a draw takes the shape of whatever it is used for",
            fix="give it a shape first: `reshape(normal(0, 1), [10, 20])`",
        )
    return value


def _moved(typing: Typing, op: str, array: Value, attr: tuple[int, ...], shape: Shape, span: Span) -> Value:
    node = typing.builder.add(Node(op, array.type, (array.node,), attr, span=span))
    return array._replace(node=node, shape=shape, span=span)
