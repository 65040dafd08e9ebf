"""Any pattern, with any delays: in vectors along time, or event by event where spikes are rare.

A learned delay `d` is shared between the steps on either side of it, in proportion. What arrives is then
blurred in time by a Gaussian. A connection's synapses all have the same blur, so it is applied to their sum.
"""

import math
from functools import cached_property

import numpy as np

from thrindex.codegen.gradients.calls import Bound, Call
from thrindex.codegen.gradients.kernels import (
    CorrelateLines,
    FollowEvents,
    ListEvents,
    Runs,
    SumLines,
    Taps,
    Transpose,
)
from thrindex.codegen.memory import round_up
from thrindex.ir.synapses import synapse_shape
from thrindex.numerics.arrays import Array
from thrindex.training.native.link import Frames, Wiring
from thrindex.training.native.runs import runs_of

_LINES_FROM = 0.025
"""The share of a source's cells that are not 0, from which whole lines are quicker than its events."""
_NEAREST_CACHE_BYTES = 40 << 10
_BLUR_REACH = 3
"""Standard deviations."""


class Delayed:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring, kernels, connection = wiring, wiring.kernels, wiring.connection
        self.shape, self.tap_count = synapse_shape(connection), 1 if wiring.most_blur is None else 2
        size, self.rows = math.prod(self.shape), wiring.steps * wiring.samples
        self.taps = Taps(
            np.zeros(size, np.int32), np.zeros((size, self.tap_count), kernels.dtype), wiring.samples
        )
        self.reach = (min(connection.max_delay, wiring.steps) + 1) * wiring.samples
        vectors = -(-self.rows // kernels.lanes)
        blocks = -(-vectors // min((kernels.registers - 5) // self.tap_count, 13))
        self.vectors = -(-vectors // blocks)
        self.covered = blocks * self.vectors * kernels.lanes
        taps = 2 * min(math.ceil(_BLUR_REACH * (wiring.most_blur or 0)), wiring.steps) + 1
        self.blur = wiring.events(self.rows, self.rows * taps) if wiring.most_blur else None
        self._blurred_by = -1.0

    def load(self, weights: Array, delays: Array, blur: float) -> None:
        delays = np.minimum(delays, self.wiring.kernels.dtype.type(self.wiring.steps))
        whole, taps = np.floor(delays), self.taps.weights.reshape(*self.shape, self.tap_count)
        self.taps.shifts.reshape(self.shape)[...] = whole * self.wiring.samples
        self._weights, self._late = weights, delays - whole
        if self.tap_count == 1:
            taps[..., 0] = weights
        else:
            taps[..., 1] = second = weights * self._late
            taps[..., 0] = weights - second
        if self.blur and blur != self._blurred_by:
            self._set_blur(blur)

    def link(self, frames: Frames) -> "DelayedLink":
        return DelayedLink(self, frames)

    def gradients(self, sums: Array) -> tuple[Array, Array | None]:
        sums = sums.reshape(*self.shape, self.tap_count)
        if self.tap_count == 1:
            return sums[..., 0], None
        rise = sums[..., 1] - sums[..., 0]
        return sums[..., 0] + self._late * rise, self._weights * rise

    @cached_property
    def leaving(self) -> Runs:
        return runs_of(self.wiring.connection, True)

    @cached_property
    def by_target(self) -> Runs:
        return runs_of(self.wiring.connection, False, self._longest_run)

    @cached_property
    def by_source(self) -> Runs:
        return runs_of(self.wiring.connection, True, self._longest_run)

    @property
    def _longest_run(self) -> int:
        """As many lines as keep a block, with its delays, in the nearest cache."""
        connection, kernels = self.wiring.connection, self.wiring.kernels
        rows = (
            self.vectors * kernels.lanes
            + self.reach
            - min(connection.min_delay * self.wiring.samples, self.reach)
        )
        return max(_NEAREST_CACHE_BYTES // (rows * kernels.dtype.itemsize), 32)

    def _set_blur(self, deviation: float) -> None:
        assert self.blur is not None
        self._blurred_by, radius = deviation, math.ceil(_BLUR_REACH * deviation)
        offsets = np.arange(-radius, radius + 1)
        shares = np.exp(-0.5 * (offsets / (deviation or 1)) ** 2)
        offsets, shares = (
            each[abs(offsets) < self.wiring.steps] for each in (offsets, shares / shares.sum())
        )
        rows = np.arange(self.rows)[:, None] + offsets * self.wiring.samples
        inside = (rows >= 0) & (rows < self.rows)
        starts, indices, amounts = self.blur
        np.cumsum(inside.sum(axis=1), out=starts[1:])
        indices[: starts[-1]] = rows[inside]
        amounts[: starts[-1]] = np.broadcast_to(shares, rows.shape)[inside]


class DelayedLink:
    """Within a cycle, lines are taken a step at a time, with a lane for each sample."""

    def __init__(self, delayed: Delayed, frames: Frames) -> None:
        wiring = delayed.wiring
        self.delayed, self.wiring, self.frames, self.kernels = delayed, wiring, frames, wiring.kernels
        self.sources, self.targets = wiring.connection.source.size, wiring.connection.target.size
        self.least = min(wiring.connection.min_delay, wiring.steps)
        self.sums = np.zeros_like(delayed.taps.weights)
        self.arrivals = self.kernels.matrix(len(frames.port), self.targets) if delayed.blur else frames.port
        """Before the blur."""
        self.events = wiring.events(delayed.rows, delayed.rows * self.sources)
        self.side = wiring.samples if wiring.in_cycle else self.kernels.lanes
        self.margin = round_up(delayed.reach, self.kernels.lanes)
        self.sent, self.sent_gradient, self.arriving = map(
            self._lines, (self.sources, self.sources, self.targets)
        )
        self.by_event = True

    def begin(self, density: float | None) -> None:
        self.by_event = density is None or density < _LINES_FROM
        self._clear(not self.by_event)

    def arrive(self, first: int, stop: int) -> list[Call]:
        rows = self.wiring.rows(first, stop)
        sent = self.wiring.rows(first - self.least, stop - self.least) if self.by_event else rows
        calls = [
            call for kernel in (self._scatter if self.by_event else self._forward) for call in sent(kernel)
        ]
        return [*calls, *(call for kernel in self._blur for call in rows(kernel))]

    def turn(self) -> None:
        self._clear(self._needs_lines)
        if self.wiring.sends_back:
            self.sent_gradient[:, : self.delayed.covered] = 0

    def receive(self, first: int, stop: int) -> list[Call]:
        kernels = [*self._unblur, *([self._to_lines] if self._needs_lines else [])]
        return [call for kernel in kernels for call in self.wiring.rows(first, stop)(kernel)]

    def send_back(self, first: int, stop: int) -> list[Call]:
        return [call for kernel in self._backward for call in self.wiring.rows(first, stop)(kernel)]

    def learn(self) -> list[Call]:
        if self.by_event:
            return self.wiring.rows(0, self.wiring.steps - self.least)(self._gather)
        return self.wiring.rows(0, self.wiring.steps)(self._correlate)

    @property
    def _needs_lines(self) -> bool:
        return self.wiring.sends_back or not self.by_event

    def _clear(self, lines_too: bool) -> None:
        if self.delayed.blur:
            self.arrivals.fill(0)
        if lines_too:
            self.arriving[:, : self.delayed.covered + self.margin] = 0

    def _lines(self, size: int) -> Array:
        lines = self.kernels.matrix(round_up(size, self.side), self.delayed.covered + 2 * self.margin)
        return lines[:, self.margin :]

    @cached_property
    def _scatter(self) -> list[Bound]:
        delayed = self.delayed
        following = FollowEvents(self.events, delayed.leaving, delayed.taps, self.arrivals)
        listing = ListEvents(self.frames.sent, self.sources, self.events)
        return [self.kernels.bind(listing), self.kernels.bind(following, delayed.tap_count, False)]

    @cached_property
    def _gather(self) -> Bound:
        delayed = self.delayed
        following = FollowEvents(
            self.events, delayed.leaving, delayed.taps._replace(weights=self.sums), self.arrivals
        )
        return self.kernels.bind(following, delayed.tap_count, True)

    @cached_property
    def _forward(self) -> list[Bound]:
        delayed, bind = self.delayed, self.kernels.bind
        summing = SumLines(delayed.by_target, delayed.taps, self.sent, self.arriving)
        return [
            bind(Transpose(self.frames.sent, self.sent, self.sources), self.side, False),
            bind(summing, delayed.vectors, self.side, delayed.tap_count, self.wiring.samples),
            bind(Transpose(self.arrivals, self.arriving, self.targets), self.side, True),
        ]

    @cached_property
    def _to_lines(self) -> Bound:
        return self.kernels.bind(Transpose(self.arrivals, self.arriving, self.targets), self.side, False)

    @cached_property
    def _backward(self) -> list[Bound]:
        delayed, bind, in_cycle = self.delayed, self.kernels.bind, self.wiring.in_cycle
        summing = SumLines(delayed.by_source, delayed.taps, self.arriving, self.sent_gradient)
        return [
            bind(
                summing,
                1 if in_cycle else delayed.vectors,
                self.side,
                delayed.tap_count,
                -self.wiring.samples,
            ),
            bind(Transpose(self.frames.sent_gradient, self.sent_gradient, self.sources), self.side, True),
        ]

    @cached_property
    def _correlate(self) -> Bound:
        delayed = self.delayed
        kernel = CorrelateLines(
            delayed.by_target, delayed.taps._replace(weights=self.sums), self.sent, self.arriving
        )
        return self.kernels.bind(kernel, delayed.vectors, delayed.tap_count)

    @cached_property
    def _blur(self) -> list[Bound]:
        blur = self.delayed.blur
        return self.wiring.sum_rows(blur, self.arrivals, self.frames.port, self.targets) if blur else []

    @cached_property
    def _unblur(self) -> list[Bound]:
        """The blur is its own transpose."""
        blur = self.delayed.blur
        return self.wiring.sum_rows(blur, self.frames.port, self.arrivals, self.targets) if blur else []
