"""Check what a user feeds a model. Nothing reaches a back end that has not passed here."""

import math
import operator
from typing import Any

import numpy as np

from thrindex import limits
from thrindex.data.arrays import first_of
from thrindex.data.rebin import rebin
from thrindex.diagnostics import Code, Error, counted, error, shape_text
from thrindex.ir.design import Input
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array

_CHUNK = 1 << 16


def whole_option(value: Any, name: str, least: int = 0, most: int = (1 << 62)) -> int:
    try:
        if least <= (number := operator.index(value)) <= most:
            return number
    except TypeError:
        pass
    raise error(Code.RUN_OPTION, f"`{name}` must be a whole number from {least} to {most:,}, not {value!r}")


def threads_option(threads: Any, least: int = 0) -> int:
    return whole_option(threads, "threads", least, 4096)


def seed_option(seed: Any) -> int:
    """Any 64 bits, as the signed number that the back ends take."""
    return (whole_option(seed, "seed", most=(1 << 64) - 1) + (1 << 63)) % (1 << 64) - (1 << 63)


def as_numbers(x: Any, what: str = "the input") -> Array:
    try:
        array = np.asarray(x)
    except (ValueError, TypeError, RuntimeError) as fault:
        raise error(Code.INPUT_VALUES, f"{what} is not an array of numbers", cause=str(fault)) from None
    if array.dtype.kind not in "biuf":
        fix = (
            "load a file first, as with `numpy.load`"
            if array.dtype.kind == "U"
            else "give integers or floats"
        )
        raise error(Code.INPUT_VALUES, f"{what} holds {array.dtype} values, not plain numbers", fix=fix)
    return array


def declared_input(network: Network, is_given: bool) -> Input | None:
    if network.input and not is_given:
        fix = f"pass an array of shape {shape_text((network.steps, *network.input.shape))}"
        raise error(Code.INPUT_SHAPE, f"`{network.name}` needs an input for `{network.input.name}`", fix=fix)
    if is_given and not network.input:
        raise error(
            Code.INPUT_SHAPE, f"`{network.name}` has no input", cause="it is self-driven", fix="give none"
        )
    return network.input


def leading_axes(array: Array, declared: Input, counts: tuple[int, ...]) -> tuple[int, ...] | None:
    """The axes before a frame, if there are as many as one of `counts`. A frame may be flat."""
    for frame in (declared.shape, (math.prod(declared.shape),)):
        if array.ndim - len(frame) in counts and array.shape[array.ndim - len(frame) :] == frame:
            if declared.is_assumed and frame != declared.shape:
                message = (
                    "the input is flat, and the model does not say that "
                    f"its images are {shape_text(declared.shape)}"
                )
                fix = "give the input its image axes, or the size with `-D height=... -D width=...`"
                raise error(Code.UNSTATED, message, cause="an oblong of as many pixels fits it too", fix=fix)
            return array.shape[: array.ndim - len(frame)]
    return None


def batch_of(x: Any, network: Network, declared: Input, scan: bool = True) -> tuple[Array, bool]:
    """The input as `[samples, T, features]`, and whether it came with a batch axis.

    Without `scan`, a signal may still hold values that are not finite.
    """
    array, steps = as_numbers(x), network.steps
    leading = leading_axes(array, declared, (1, 2))
    was = network.retimed_from
    if leading and (network.any_length or (was and leading[-1] == was.steps)):
        steps = leading[-1] or steps
    if leading is None or leading[-1] != steps or leading[0] == 0:
        raise _wrong_shape(array.shape, leading, network, declared)
    if was and steps != network.steps:
        given = checked_values(array, network, declared._replace(max_count=was.max_count))
        limits.require_memory(16 * given.size * network.steps // steps, "the rebinned input")
        array = rebin(given.reshape(-1, steps, math.prod(declared.shape)), network.steps, declared.spiking)
        steps = network.steps
    values = checked_values(array, network, declared, scan)
    return values.reshape(-1, steps, math.prod(declared.shape)), len(leading) == 2


def checked_values(array: Array, network: Network, declared: Input, scan: bool = True) -> Array:
    """A contiguous array of the same shape: u8 for counts that fit, and otherwise the model's reals."""
    real, cap = NUMPY_TYPES[network.precision], declared.max_count
    if not declared.spiking:
        with np.errstate(over="ignore"):
            values = np.asarray(array, real, order="C")
        if scan and not (finite := np.isfinite(values)).all():
            message = f"the input to `{declared.name}` is not finite in {network.precision}"
            raise error(Code.INPUT_VALUES, message, cause=first_of(~finite, array))
        return values
    counts = _as_bytes(np.asarray(array, order="C"))
    if counts is None:
        with np.errstate(all="ignore"):
            bad = ~((array >= 0) & (array.astype(np.float64) <= limits.COUNT) & (array == np.floor(array)))
        if bad.any():
            message = f"the input to `{declared.name}` holds values that are not counts of spikes"
            fix = (
                f"counts are whole numbers from 0 to {limits.COUNT:,}; "
                f"for real values declare `{declared.name}: signal[...]`"
            )
            raise error(Code.INPUT_VALUES, message, cause=first_of(bad, array), fix=fix)
        counts = np.asarray(array, real, order="C")
    if cap is not None and counts.size and int(counts.max()) > cap:
        counts = np.minimum(counts, cap).astype(np.uint8 if cap < 256 else real, copy=False)
    return counts


def _as_bytes(array: Array) -> Array | None:
    """None unless every value is a whole number below 256."""
    if array.dtype in (np.uint8, np.bool_):
        return array.view(np.uint8)
    flat, result = array.reshape(-1), np.empty(array.size, np.uint8)
    with np.errstate(invalid="ignore"):
        for start in range(0, array.size, _CHUNK):
            part, given = result[start : start + _CHUNK], flat[start : start + _CHUNK]
            part[:] = given
            if not (part == given).all():
                return None
    return result.reshape(array.shape)


def _wrong_shape(
    shape: tuple[int, ...], leading: tuple[int, ...] | None, network: Network, declared: Input
) -> Error:
    steps, frame = network.steps, declared.shape
    one, many = shape_text((steps, *frame)), shape_text(("batch", steps, *frame))
    if leading and len(leading) == 2 and leading[0] == steps:
        cause, fix = "time comes before the batch", "swap the first two axes: `x.swapaxes(0, 1)`"
    elif leading and leading[-1] != steps:
        cause = f"it has {counted(leading[-1], 'step')}, and the model has T = {steps}"
        cause += f", or {network.retimed_from.steps} as authored" if network.retimed_from else ""
        fix = f"pad or cut the input, build from source with `-D T={leading[-1]}`, or use a stream"
    elif leading:
        cause, fix = "the batch is empty", ""
    elif shape[-2:] == (*frame, steps):
        cause, fix = "time comes after the features", "swap the last two axes: `x.swapaxes(-1, -2)`"
    elif len(shape) - len(frame) in (1, 2):
        cause = (
            f"each step has {shape_text(shape[-len(frame) :])} values, "
            f"and `{declared.name}` has {shape_text(frame)}"
        )
        fix = "check that the data was encoded for this model"
    else:
        cause, fix = (
            f"it has {len(shape)} {'axis' if len(shape) == 1 else 'axes'}",
            "time comes first, then the features",
        )
    message = f"the input has shape {shape_text(shape)}, but `{network.name}` takes {one} or {many}"
    return error(Code.INPUT_SHAPE, message, cause=cause, fix=fix)
