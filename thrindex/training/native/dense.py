"""All to all with one delay. Each spike adds one row going forward, and one to the weights' gradient."""

from functools import cached_property

from thrindex.codegen.gradients.calls import Bound, Call
from thrindex.codegen.gradients.kernels import ROWS_TOGETHER, FlipEvents, ListEvents, Multiply
from thrindex.numerics.arrays import Array
from thrindex.training.native.link import Frames, Wiring

_DENSE_FROM = 0.3
"""The share of a source's cells that are not 0, from which a full product is quicker than its events."""


class Dense:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.sources, self.targets = wiring.connection.source.size, wiring.connection.target.size
        self.by_source = wiring.kernels.matrix(self.sources, self.targets)
        self.by_target = wiring.kernels.matrix(self.targets * wiring.sends_back, self.sources)

    def load(self, weights: Array, delays: Array, blur: float) -> None:
        self.by_source[:, : self.targets] = weights.T
        if self.wiring.sends_back:
            self.by_target[:, : self.sources] = weights

    def link(self, frames: Frames) -> "DenseLink":
        return DenseLink(self, frames)

    def gradients(self, sums: Array) -> tuple[Array, None]:
        return sums[:, : self.targets].T, None


class DenseLink:
    """Kernels are bound when first needed, since each that is bound must be compiled."""

    def __init__(self, dense: Dense, frames: Frames) -> None:
        self.dense, self.wiring, self.frames = dense, dense.wiring, frames
        wiring = dense.wiring
        self.delay = min(wiring.connection.min_delay, wiring.steps)
        self.rows = (wiring.steps - self.delay) * wiring.samples
        self.port = frames.port[self.delay * wiring.samples :]
        self.sums = wiring.kernels.matrix(dense.sources, dense.targets)
        self.events = wiring.events(self.rows, self.rows * dense.sources)
        self.by_event = True

    def begin(self, density: float | None) -> None:
        self.by_event = density is None or density < _DENSE_FROM

    def arrive(self, first: int, stop: int) -> list[Call]:
        rows = self.wiring.rows(first - self.delay, stop - self.delay)
        return [
            call for kernel in (self._scatter if self.by_event else self._forward) for call in rows(kernel)
        ]

    def turn(self) -> None:
        """Nothing is kept from one backward pass to the next."""

    def receive(self, first: int, stop: int) -> list[Call]:
        return []

    def send_back(self, first: int, stop: int) -> list[Call]:
        rows = self.wiring.rows(first, min(stop, self.wiring.steps - self.delay))
        return [call for kernel in self._backward for call in rows(kernel)]

    def learn(self) -> list[Call]:
        if not self.by_event:
            return [kernel(0, self.dense.sources) for kernel in self._outer]
        flip, *sums = self._gather
        return [flip(0, self.rows), *(kernel(0, self.dense.sources) for kernel in sums)]

    @cached_property
    def _scatter(self) -> list[Bound]:
        dense, wiring = self.dense, self.wiring
        listing = wiring.kernels.bind(ListEvents(self.frames.sent, dense.sources, self.events))
        return [listing, *wiring.sum_rows(self.events, dense.by_source, self.port, dense.targets)]

    @cached_property
    def _gather(self) -> list[Bound]:
        dense, wiring = self.dense, self.wiring
        flipped = wiring.events(dense.sources, self.rows * dense.sources)
        flip = wiring.kernels.bind(FlipEvents(self.events, dense.sources, flipped))
        return [flip, *wiring.sum_rows(flipped, self.port, self.sums, dense.targets)]

    @cached_property
    def _forward(self) -> list[Bound]:
        dense = self.dense
        return self._product(self.frames.sent, dense.sources, dense.by_source, self.port, dense.targets)

    @cached_property
    def _backward(self) -> list[Bound]:
        dense = self.dense
        return self._product(
            self.port, dense.targets, dense.by_target, self.frames.sent_gradient, dense.sources
        )

    @cached_property
    def _outer(self) -> list[Bound]:
        return self._product(self.frames.sent, self.rows, self.port, self.sums, self.dense.targets, True)

    def _product(
        self, left: Array, depth: int, table: Array, sums: Array, size: int, is_transposed: bool = False
    ) -> list[Bound]:
        kernels = self.wiring.kernels
        most = min((kernels.registers - 1) // (ROWS_TOGETHER + 1), 4)
        return [
            kernels.bind(
                Multiply(left, depth, table[:, first:], sums[:, first:], width), vectors, is_transposed
            )
            for first, width, vectors in self.wiring.tiles(size, most)
        ]
