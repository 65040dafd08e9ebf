"""What every kind of connection offers to a pass."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from thrindex.codegen.gradients.calls import Bound, Call, Kernels
from thrindex.codegen.gradients.kernels import Events, SumRows
from thrindex.ir.network import Connection
from thrindex.numerics.arrays import Array

_TILE_BYTES = 256
"""Of a row that an event adds. Narrow ones are often still in the nearest cache for the next event."""


class Wiring(NamedTuple):
    """A connection, whose `min_delay` and `max_delay` bound any delays that are learned."""

    connection: Connection
    kernels: Kernels
    steps: int
    samples: int
    in_cycle: bool
    sends_back: bool
    """Whether its source needs a gradient."""
    most_blur: float | None
    """In steps. None unless its delays are learned."""

    def rows(self, first: int, stop: int) -> Callable[[Bound], list[Call]]:
        """For each kernel, its call for these steps, if any."""
        first = max(first, 0)
        return lambda kernel: [kernel(first * self.samples, (stop - first) * self.samples)] * (first < stop)

    def events(self, rows: int, capacity: int) -> Events:
        """Untouched memory costs nothing, so there is room for every cell, and a vector more."""
        capacity += self.kernels.lanes
        return Events(
            np.zeros(rows + 1, np.int64), np.empty(capacity, np.int32), np.empty(capacity, self.kernels.dtype)
        )

    def tiles(self, size: int, most_vectors: int) -> Iterator[tuple[int, int, int]]:
        """The first column, the width and the vectors in a tile: of the whole tiles, and then of the rest."""
        lanes = self.kernels.lanes
        whole, rest = divmod(-(-size // lanes), most_vectors)
        if whole:
            yield 0, whole * most_vectors * lanes, most_vectors
        if rest:
            yield whole * most_vectors * lanes, rest * lanes, rest

    def sum_rows(self, events: Events, table: Array, sums: Array, size: int) -> list[Bound]:
        return [
            self.kernels.bind(SumRows(events, table[:, first:], sums[:, first:], width), vectors)
            for first, width, vectors in self.tiles(size, min(_TILE_BYTES // self.kernels.vector_bytes, 8))
        ]


class Frames(NamedTuple):
    """One thread's frames, from the first neuron of each slice. Going backward, `port` holds its gradient."""

    sent: Array
    sent_gradient: Array
    port: Array


class Link(Protocol):
    """A connection on one thread. Ranges are of steps, and each method gives the calls that do its job."""

    by_event: bool
    sums: Array
    """What `learn` has added up."""

    def begin(self, density: float | None) -> None:
        """Before a forward pass: choose the kernels. Within a cycle the density is not known yet."""

    def arrive(self, first: int, stop: int) -> list[Call]:
        """Before the target takes these steps."""

    def turn(self) -> None:
        """Before a backward pass."""

    def receive(self, first: int, stop: int) -> list[Call]:
        """After the target has taken these steps back."""

    def send_back(self, first: int, stop: int) -> list[Call]:
        """Before the source takes these steps back."""

    def learn(self) -> list[Call]:
        """Once the target has taken all its steps back."""


class Synapses(Protocol):
    """A connection's values, packed for its kernels and shared by the threads."""

    def load(self, weights: Array, delays: Array, blur: float) -> None: ...

    def link(self, frames: Frames) -> Link: ...

    def gradients(self, sums: Array) -> tuple[Array, Array | None]:
        """Of the weights, and of the delays if they are learned."""
