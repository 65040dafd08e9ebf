"""Cut a dense array into batches, reading no more of it at a time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from thrindex import limits
from thrindex.data.inputs import leading_axes
from thrindex.data.records import BATCH_BYTES, BATCH_SAMPLES, Rasters, Record, Request
from thrindex.diagnostics import Code, counted, error, shape_text
from thrindex.ir.design import Shape
from thrindex.numerics.arrays import Array


def blocks(
    request: Request, shape: Shape, itemsize: int, rows: Callable[[int, int], Array], labels: Array | None
) -> Iterator[Record]:
    """`rows(start, stop)` gives a slice of the first axis, and is called in order."""
    declared = request.input
    leading = leading_axes(np.broadcast_to(0, shape), declared, (1, 2))
    if leading is None or 0 in leading:
        one, many = shape_text(("T", *declared.shape)), shape_text(("samples", "T", *declared.shape))
        fix = "check that the data was encoded for this model, and that time comes before the features"
        if len(shape) == 2 and 2 <= shape[1] <= 4 and not leading:
            fix = "if these are events, name the columns, as in `--columns t,channel`"
        message = (
            f"`{request.name}` has shape {shape_text(shape)}, but `{declared.name}` takes {one} or {many}"
        )
        raise error(Code.INPUT_SHAPE, message, cause="it is empty" if leading else "", fix=fix)
    count = leading[0] if len(leading) == 2 else 1
    labels = one_each(labels, count, request.name)
    size = math.prod(shape) // count * itemsize
    limits.require_memory(size, f"one sample of `{request.name}`")
    if len(leading) == 1:
        yield Record(Rasters(rows(0, shape[0])[np.newaxis]), labels)
        return
    together = max(min(BATCH_BYTES // size, BATCH_SAMPLES), 1)
    for start in range(0, count, together):
        stop = min(start + together, count)
        part = None if labels is None else labels[start:stop]
        yield Record(Rasters(rows(start, stop)), part, start, stop / count)


def one_each(labels: Array | None, count: int, name: str) -> Array | None:
    if labels is not None and labels.size != count:
        message = (
            f"the labels of `{name}` have shape {shape_text(labels.shape)}, "
            f"but it has {counted(count, 'sample')}"
        )
        fix = "give one class number for each sample, and rasters as `[samples, T, features...]`"
        raise error(Code.INPUT_SHAPE, message, fix=fix)
    return None if labels is None else labels.reshape(-1)
