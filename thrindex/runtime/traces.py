"""Keep what a probe writes. The spikes of a wide layer are kept sparse, so a long run stays small."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.ir.network import Network
from thrindex.numerics.arrays import Array
from thrindex.runtime.probes import Watched

_SPARSE_FROM = 64
_WHOLE_BYTES = 1 << 20
"""Spikes that take no more than this are kept as they are written."""
_BUSY = 8
"""So is a chunk in which one element in this many is not 0."""


class Events(NamedTuple):
    """Every element that is not zero, in order."""

    sample: Array
    step: Array
    neuron: Array
    count_: Array


def unpacked(words: Array, neurons: int) -> Array:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=neurons, bitorder="little")


def _listed(start: int, values: Array, is_set: Array) -> tuple[Array, Array]:
    """Passing over eight flags at a time first is several times as quick where few are set."""
    flags = np.packbits(is_set, bitorder="little")
    (groups,) = (flags != 0).nonzero()
    (bits,) = unpacked(flags[groups], 8 * len(groups)).view(bool).nonzero()
    places = (groups << 3)[bits >> 3] + (bits & 7)
    return places + start, values[places]


def _set_bits(places: Array, words: Array) -> Array:
    """The place of each bit, in order. Each round takes the lowest from the words that have any left."""
    counts = np.bitwise_count(words)
    ends, starts = counts.cumsum(dtype=np.intp), places << 6
    found, at = np.empty(ends[-1] if len(ends) else 0, np.intp), ends - counts
    while len(words):
        less = words - np.uint64(1)
        found[at] = starts + np.bitwise_count(less & ~words)
        words = words & less
        (left,) = (words != 0).nonzero()
        words, starts, at = words[left], starts[left], at[left] + 1
    return found


class Trace:
    """`[samples, steps, neurons]`, filled by chunks: whole samples, or some steps of one."""

    _is_wide = False
    """Whether it is the spikes of many neurons."""

    def __init__(self, network: Network, watched: Watched, samples: int, steps: int) -> None:
        self.probe, self.shape = probe, _ = watched
        self.dtype, self.is_flag = (
            probe.dtype(network),
            probe.state is not None and probe.type(network) == "bool",
        )
        self.samples, self.steps, self.neurons = samples, steps, probe.stop - probe.start
        is_spikes = probe.state is None and network.layers[probe.layer].spiking
        is_large = samples * steps * probe.width * self.dtype.itemsize > _WHOLE_BYTES
        self._is_wide = is_spikes and self.neurons >= _SPARSE_FROM
        self.is_sparse = self._is_wide and is_large
        self._name = network.layers[probe.layer].name
        self._pieces: dict[int, tuple[Array | None, Array]] = {}
        """By where they start: the places and values of what is not 0, or no places and all the values."""
        self._array = None if self.is_sparse else self._allocate(probe.width, self.dtype.itemsize, np.empty)

    def chunk(self, first_sample: int, samples: int, first_step: int, steps: int) -> Array:
        """Where a back end should write these steps; hand it to `keep` afterwards."""
        if self._array is None:
            return np.empty((samples, steps, self.probe.width), self.dtype)
        return self._array[first_sample : first_sample + samples, first_step : first_step + steps]

    def keep(self, first_sample: int, first_step: int, chunk: Array) -> None:
        if self.is_sparse:
            start, values = (first_sample * self.steps + first_step) * self.probe.width, chunk.reshape(-1)
            is_set = values != 0
            is_busy = np.count_nonzero(is_set) * _BUSY > len(values)
            self._pieces[start] = (None, values) if is_busy else _listed(start, values, is_set)

    @property
    def is_mostly_silent(self) -> bool:
        """Whether events are a cheaper way than the raster to look at it."""
        return self._is_wide and 16 * self._event_count < self.samples * self.steps * self.neurons

    @property
    def total(self) -> float:
        """The sum of everything: for a spiking layer, its spikes."""
        return float(
            sum((np.bitwise_count(p) if self.probe.packed else p).sum(dtype=float) for p in self._values())
        )

    @cached_property
    def dense(self) -> Array:
        array = self._array
        if array is None:
            array = self._allocate(self.neurons, 1 if self.probe.packed else self.dtype.itemsize, np.zeros)
            for start, (places, values) in self._pieces.items():
                array.reshape(-1)[slice(start, start + len(values)) if places is None else places] = values
        return (
            unpacked(array, self.neurons)
            if self.probe.packed
            else array.view(bool)
            if self.is_flag
            else array
        )

    @cached_property
    def events(self) -> Events:
        table = self.table(with_sample=True)
        return Events(*(table[name] for name in table.dtype.names or ()))

    def table(self, with_sample: bool) -> Array:
        """The events as a structured array. Filling it piece by piece spares much fresh memory."""
        count = np.dtype(np.uint8) if self.probe.packed else self.dtype
        fields = [("sample", np.intp), ("step", np.intp), ("neuron", np.intp), ("count", count)]
        table, done = np.empty(self._event_count, fields[not with_sample :]), 0
        pieces = (
            sorted(self._pieces.items()) if self._array is None else [(0, (None, self._array.reshape(-1)))]
        )
        for start, (listed, kept) in pieces:
            places, values = _listed(start, kept, kept != 0) if listed is None else (listed, kept)
            width = self.probe.width
            if self.probe.packed:
                places, width = _set_bits(places, values), 64 * width
            part, row, done = table[done : done + len(places)], places // width, done + len(places)
            part["neuron"], part["count"] = places - row * width, 1 if self.probe.packed else values
            if with_sample:
                part["sample"] = sample = row // self.steps
                row -= sample * self.steps
            part["step"] = row
        return table

    @cached_property
    def _event_count(self) -> int:
        return sum(
            int(np.bitwise_count(each).sum() if self.probe.packed else np.count_nonzero(each))
            for each in self._values()
        )

    def _values(self) -> list[Array]:
        return [values for _, values in self._pieces.values()] if self._array is None else [self._array]

    def _allocate(self, neurons: int, itemsize: int, make: Callable[..., Array]) -> Array:
        if (size := self.samples * self.steps * neurons * itemsize) > _WHOLE_BYTES:
            what = f"{self.samples * self.steps:,} steps of {self.neurons:,} neurons of `{self._name}`"
            fix = (
                "use `result.events()` or `--events`"
                if self._is_wide
                else "record a slice such as `[0:10]`, or use a stream"
            )
            limits.require_memory(size, what, fix=fix)
        return make((self.samples, self.steps, self.probe.width), self.dtype)
