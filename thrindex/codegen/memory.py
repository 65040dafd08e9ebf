"""Where everything that generated code touches is kept."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from thrindex.numerics.arrays import Array

LINE = 64
"""Bytes in a cache line, and in the widest vector."""

Region = Literal["states", "cleared", "scratch"]
"""The parts of a simulation's arena, in order. A reset restores the first, and zeroes the second."""


class Place(NamedTuple):
    region: Region
    offset: int


class Caller(NamedTuple):
    """An array that the caller binds: the input, or the output of a probe."""

    probe: int | None


Target = Place | Caller | Array | None
"""What a slot of the table points to. An array is a constant; None is the job."""


class Arena:
    """Lays out the memory that changes as a simulation runs."""

    def __init__(self, compact: bool = False) -> None:
        """A `compact` arena is for a processor with little memory, and spends none of it on the cache."""
        self.compact = compact
        self.sizes: dict[Region, int] = {"states": 0, "cleared": 0, "scratch": 0}

    def reserve(self, region: Region, size_bytes: int) -> Place:
        place = Place(region, self.sizes[region])
        self.sizes[region] += self.spaced(size_bytes)
        return place

    def spaced(self, size_bytes: int) -> int:
        """From the start of one part, or one row, to the next."""
        return round_up(size_bytes, 8) if self.compact else odd_lines(size_bytes)

    def offset(self, place: Place) -> int:
        before = list(self.sizes)[: list(self.sizes).index(place.region)]
        return sum(self.sizes[region] for region in before) + place.offset

    @property
    def size(self) -> int:
        return sum(self.sizes.values())


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def odd_lines(size_bytes: int) -> int:
    """Rounded up to an odd number of cache lines, so that successive rows fall in different cache sets."""
    return (round_up(size_bytes, LINE) // LINE | 1) * LINE


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + LINE, np.uint8)
    start = -raw.ctypes.data % LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(array: Array, before: int, length: int) -> Array:
    """A flat, aligned copy that starts `before` elements in. Its edge values fill the spare lanes."""
    result = aligned_zeros((length,), array.dtype)
    result[:before], result[before + array.size :] = array[0], array[-1]
    result[before : before + array.size] = array
    return result


class Slots:
    """The part of the table that one call is given; if the call has several parts, one for each."""

    def __init__(self, parts: int = 1) -> None:
        self.parts: list[list[Target]] = [[None] for _ in range(parts)]

    def add(self, target: Target) -> int:
        return self.add_each(lambda _: target)

    def add_each(self, make: Callable[[int], Target]) -> int:
        """A slot that points to something different in each part."""
        for part, targets in enumerate(self.parts):
            target = make(part)
            targets.append(np.asarray(target, order="C") if isinstance(target, np.ndarray) else target)
        return len(self.parts[0]) - 1
