"""A data set in memory, each sample sparse or bit-packed, whichever is smaller."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from thrindex.data.batch import Batch, Origin
from thrindex.diagnostics import Code, error
from thrindex.numerics.arrays import Array


class Packed(NamedTuple):
    """Which cells of a sample are not 0, and what they hold."""

    cells: Array
    """A bit for each cell, as bytes; or the places of those cells, as wider integers."""
    values: Array
    """One for each of them, or a single one that they share."""

    @staticmethod
    def of(sample: Array) -> "Packed":
        marked = sample.reshape(-1) != 0
        places = np.flatnonzero(marked)
        values, index = sample.reshape(-1)[places], np.min_scalar_type(max(sample.size, 256))
        is_sparse = len(places) * index.itemsize < sample.size // 8
        shared = values[:1].copy() if (values == values[:1]).all() else values
        return Packed(places.astype(index) if is_sparse else np.packbits(marked), shared)

    def write(self, zeros: Array) -> None:
        """Into a flat array."""
        if self.cells.itemsize > 1:
            zeros[self.cells] = self.values
        elif len(self.values) == 1:
            np.multiply(np.unpackbits(self.cells, count=zeros.size), self.values, out=zeros)
        else:
            zeros[np.flatnonzero(np.unpackbits(self.cells).view(bool))] = self.values


class Held:
    """`held[indices]` is `[len(indices), T, features...]`, and `held.y[indices]` their labels."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.samples: list[Packed] = []
        self.origins: list[Origin] = []
        self.shape: tuple[int, ...] = ()
        """Of one sample."""
        self.dtype, labels = np.dtype(np.uint8), []
        for batch in batches:
            self.shape, self.dtype = one_shape(batch, self.shape), np.result_type(self.dtype, batch.x)
            self.samples += map(Packed.of, batch.x)
            self.origins += batch.origins
            labels += [] if batch.y is None else [batch.y]
        self.y = np.concatenate(labels) if labels else None

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, indices: int | slice | Sequence[int] | Array) -> Array:
        chosen = np.arange(*indices.indices(len(self))) if isinstance(indices, slice) else np.asarray(indices)
        x = np.zeros((chosen.size, math.prod(self.shape)), self.dtype)
        for row, index in zip(x, chosen.reshape(-1), strict=True):
            self.samples[index].write(row)
        return x.reshape(*chosen.shape, *self.shape)

    @property
    def nbytes(self) -> int:
        return sum(cells.nbytes + values.nbytes for cells, values in self.samples)


def one_shape(batch: Batch, earlier: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of a sample, which must be that of the earlier ones."""
    if earlier and batch.x.shape[1:] != earlier:
        message = (
            f"{batch.origins[0]} has {batch.x.shape[1]:,} steps, and those before it have {earlier[0]:,}"
        )
        raise error(Code.INPUT_SHAPE, message, fix="pad or cut the samples to one length")
    return batch.x.shape[1:]
