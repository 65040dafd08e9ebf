"""Work out the shape of each node of a model's graph, as its evaluation will give it."""

import math
from collections.abc import Sequence

import numpy as np

from thrindex import limits
from thrindex.ir.design import Shape, broadcasts
from thrindex.ir.graph import Builder, Node
from thrindex.ir.verify.parts import refuse
from thrindex.numerics.arrays import Array

_INT = range(-(1 << 63), 1 << 63)


def node_shapes(builder: Builder, tensors: Sequence[Array]) -> list[Shape]:
    """A draw has the shape of its arguments, until it is used."""
    shapes: list[Shape] = []
    for index, node in enumerate(builder.nodes):
        if node.op == "tensor":
            shape: Shape | None = tensors[node.attr[0]].shape
        elif node.op == "range":
            shape = _range(node.attr)
        elif node.op in ("stack", "reshape", "transpose", "index", "take"):
            shape = _rearranged(
                node, [shapes[arg] for arg in node.args], any(map(builder.is_drawn, node.args))
            )
        else:
            shape = _broadcast({shapes[arg] for arg in node.args} - {()})
        if shape is None or (
            shape
            and not (len(shape) <= limits.AXES and min(shape) > 0 and math.prod(shape) <= limits.ELEMENTS)
        ):
            refuse(f"node {index} of the model has no possible shape")
        shapes.append(shape)
    return shapes


def _broadcast(shapes: set[Shape]) -> Shape | None:
    try:
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    except ValueError:
        return None


def _range(attr: tuple[int, ...]) -> Shape | None:
    if len(attr) != 3 or not attr[2] or not all(number in _INT for number in attr):
        return None
    start, stop, stride = attr
    return (-((start - stop) // stride),)


def _rearranged(node: Node, operands: list[Shape], is_drawn: bool) -> Shape | None:
    shape, attr = operands[0], node.attr
    match node.op:
        case "reshape" if is_drawn:
            return attr if node.type == "real" and attr and broadcasts(shape, attr) else None
        case _ if is_drawn:
            return None
        case "reshape" if math.prod(attr) == math.prod(shape):
            return attr
        case "stack" if len(set(operands)) == 1:
            return (len(operands), *shape)
        case "transpose" if sorted(attr) == list(range(len(shape))):
            return tuple(shape[axis] for axis in attr)
        case "take" if len(attr) == 1 and 0 <= attr[0] < len(shape):
            return shape[: attr[0]] + operands[1] + shape[attr[0] + 1 :]
        case "index" if len(attr) % 3 == 0 and len(attr) <= 3 * len(shape):
            return _indexed(shape, attr)
    return None


def _indexed(shape: Shape, attr: tuple[int, ...]) -> Shape | None:
    kept = []
    for length, start, stop, stride in zip(shape, attr[::3], attr[1::3], attr[2::3], strict=False):
        if not (0 <= start < length and -1 <= stop <= length and abs(stride) <= length):
            return None
        if stride:
            kept.append(len(range(length)[start : stop if stop >= 0 else None : stride]))
    return (*kept, *shape[len(attr) // 3 :])
