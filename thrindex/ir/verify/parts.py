"""The checks of what both a `Design` and a `Network` hold."""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NoReturn

from thrindex import limits
from thrindex.diagnostics import Code, error
from thrindex.ir import design as authored
from thrindex.ir.design import INPUT, Conv, Design, End, OneToOne, Shape
from thrindex.ir.network import Connection, Network

_NAME = re.compile(r"[^\W\d]\w*")


def refuse(cause: str) -> NoReturn:
    fix = "build it again from its source"
    raise error(Code.INCONSISTENT, "the compiled model is inconsistent", cause=cause, fix=fix)


def need(holds: object, cause: str) -> None:
    if not holds:
        refuse(cause)


def need_names(names: Sequence[str], what: str) -> None:
    """Names go into messages, source text and the files of other tools as they are."""
    need(all(map(_NAME.fullmatch, names)), f"{what} has a name that is not one")
    need(len(set(names)) == len(names), f"{what} shares its name with another")


def need_shape(shape: Shape, owner: str) -> None:
    is_sane = 0 < len(shape) <= limits.AXES + 1 and min(shape) > 0 and math.prod(shape) <= limits.NEURONS
    need(is_sane, f"{owner} has an impossible shape")


def is_dt(seconds: Fraction) -> bool:
    """The checker compares a dt with its bounds as a float, so it may lie a rounding beyond them."""
    return 0.999e-15 <= seconds <= 1.001e9


def need_outline(model: Design | Network) -> None:
    """Its time, its input, and the names and shapes of its layers."""
    need(is_dt(model.dt) and 0 < model.steps <= limits.STEPS, "dt or T is out of range")
    need(0 <= model.output < len(model.layers) <= limits.LAYERS, "there is no output layer")
    is_counted = model.decoder in ("rate", "first_spike")
    need(is_counted == model.layers[model.output].spiking, "the decoder does not suit the output")
    populations = [*model.layers, *filter(None, [model.input])]
    need_names([model.name], "the model")
    need_names([each.name for each in populations], "a layer")
    for each in populations:
        need_shape(each.shape, f"`{each.name}`")
    if given := model.input:
        most = given.max_count
        need(
            most is None or (given.spiking and 0 < most <= limits.COUNT), "the input's `max` is out of range"
        )
        need(given.bin is None or 1e-60 < given.bin < 1e60, "the input's `bin` is out of range")
        if fault := given.audio and given.audio.fault():
            refuse(f"the cochlea's `{fault[0]}` {fault[1]}")


def need_ends(connection: authored.Connection | Connection, model: Design | Network, owner: str) -> None:
    """That both lie within their layers, and that the pattern can join them."""
    source, target = connection.source, connection.target
    for end in (source, target):
        is_layer = 0 <= end.layer < len(model.layers)
        layer = model.layers[end.layer] if is_layer else model.input
        if not layer or not (is_layer or (end is source and end.layer == INPUT and target.layer != INPUT)):
            refuse(f"{owner} names no layer")
        need_shape(end.shape, owner)
        need(end.start >= 0 and end.stop <= math.prod(layer.shape), f"{owner} reaches outside `{layer.name}`")
    if isinstance(connection.pattern, OneToOne):
        need(source.size == target.size, f"{owner} joins layers of different sizes")
    elif isinstance(connection.pattern, Conv):
        _need_window(connection.pattern, source, target, owner)


def _need_window(conv: Conv, source: End, target: End, owner: str) -> None:
    kernel, stride, padding, dilation, groups = conv
    axes = {len(each) for each in (kernel, stride, padding, dilation, source.shape[1:], target.shape[1:])}
    need(axes in ({1}, {2}), f"{owner} has the wrong number of axes")
    numbers = (*kernel, *stride, *dilation, groups, *(pad + 1 for pad in padding))
    need(0 < min(numbers) <= max(numbers) <= (1 << 30) + 1, f"{owner} has a window out of range")
    need(source.shape[0] % groups == target.shape[0] % groups == 0, f"{owner} has uneven groups")
    need(authored.conv_output(conv, source.shape) == target.shape[1:], f"{owner} does not give its target")
    tables = (*source.shape[1:], *kernel), authored.weight_shape(conv, source, target)
    need(max(map(math.prod, tables)) <= limits.ELEMENTS, f"{owner} is too large")


def are_within(indices: Iterable[int], count: int) -> bool:
    return all(0 <= index < count for index in indices)
