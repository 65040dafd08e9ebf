"""Choose a kernel for each connection, and pack its arrays as that kernel reads them."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.codegen import plan
from thrindex.codegen.memory import Arena, Place, Slots, aligned_zeros, padded, round_up
from thrindex.ir.design import All, Conv, OneToOne
from thrindex.ir.network import Connection, Sparse
from thrindex.ir.synapses import conv_reach, synapse_shape
from thrindex.numerics.arrays import Array

STEPS_TOGETHER = 4
"""The most steps that a tile sums side by side."""
_STAGED_FROM = 4
"""The output channels in a group from which a convolution adds them as vectors."""


class Tiling(NamedTuple):
    """How the target layer is cut up, and how many steps it takes in one call."""

    lanes: int
    tiles: int
    width: int
    depth: int
    spare_vectors: int
    """How many vectors of sums the registers can hold beside a kernel's other values."""


class PendingRing(NamedTuple):
    """Where to find a connection's pending sums; `lead` elements of each row precede the first target."""

    place: Place
    stride: int
    mask: int
    lead: int


def works_by_tile(connection: Connection) -> bool:
    return isinstance(connection.pattern, All) and connection.order == "emission"


class LinkPlanner:
    """Plans the connections into one layer."""

    def __init__(self, arena: Arena, slots: Slots, tiling: Tiling, size: int) -> None:
        self.arena, self.slots, self.tiling, self.size = arena, slots, tiling, size
        self.ring: PendingRing | None = None
        """Of the connection planned last, if it has delays that differ."""

    def link(self, connection: Connection, source: plan.Reading) -> plan.Link:
        tiling, target = self.tiling, connection.target
        grain = tiling.width if works_by_tile(connection) else tiling.lanes
        self.connection, self.source, self.ring = connection, source, None
        self.lead = target.start % grain
        self.extent = (
            tiling.tiles * tiling.width
            if target.size == self.size
            else round_up(self.lead + target.size, grain)
        )
        self.spread = connection.pending_steps
        bias = None if connection.bias is None else self._by_target(connection.bias)
        return plan.Link(
            source,
            connection.port,
            target.start,
            target.stop,
            target.start - self.lead,
            self.extent,
            bias,
            self._kernel(),
        )

    def _kernel(self) -> plan.Kernel:
        connection = self.connection
        match connection.pattern:
            case All() if connection.order == "source":
                return self._history()
            case All():
                return self._spread() if self.spread else self._rows()
            case OneToOne() if not self.spread:
                return plan.Direct(self._by_target(connection.weights))
            case OneToOne():
                return self._scatter(
                    Sparse(
                        np.arange(connection.source.size + 1, dtype=np.int64),
                        np.arange(connection.target.size, dtype=np.int32),
                    )
                )
            case Sparse() as sparse:
                return self._scatter(sparse)
            case Conv() as conv:
                return self._convolve(conv)

    def _by_target(self, array: Array) -> plan.Values:
        return plan.Values(
            self.slots.add(padded(array, self.lead, self.extent) if array.ndim else array), not array.ndim
        )

    def _events(self) -> plan.Events:
        itemsize, depth = self.connection.weights.itemsize, self.tiling.depth
        capacity = self.arena.spaced(4 * (self.connection.source.size + plan.WORD)) // 4

        def scratch(size_bytes: int) -> plan.Slot:
            return self.slots.add(self.arena.reserve("scratch", size_bytes))

        amounts = None if self.source.frames.element == "bit" else scratch(depth * capacity * itemsize)
        return plan.Events(
            scratch((depth + STEPS_TOGETHER) * 8), scratch(depth * capacity * 4), amounts, capacity
        )

    def _pending(self, overrun: int = 0, spare_rows: int = 0) -> plan.Pending:
        itemsize = self.connection.weights.itemsize
        stride = round_up(
            self.arena.spaced((self.extent + overrun) * itemsize) // itemsize, self.tiling.lanes
        )
        length = (self.tiling.depth + self.spread + spare_rows) * stride
        if not self.spread:
            return plan.Pending(
                self.slots.add(self.arena.reserve("cleared", length * itemsize)), stride, None
            )
        length = 1 << (length - 1).bit_length()
        if length > 1 << 31:
            what = (
                f"delays that differ by {self.spread:,} steps, "
                f"to {self.connection.target.size:,} targets, are too much"
            )
            raise limits.beyond(what, "2^31 steps times targets", self.connection.span)
        self.ring = PendingRing(
            self.arena.reserve("cleared", length * itemsize), stride, length - 1, self.lead
        )
        return plan.Pending(self.slots.add(self.ring.place), stride, length - 1)

    def _tiled(self, matrix: Array, width: int) -> Array:
        """`[targets, sources]` as `[tile, source, target in the tile]`. One row serves as every tile."""
        tiled = aligned_zeros(
            (self.extent // width if len(matrix) > 1 else 1, matrix.shape[1], width), matrix.dtype
        )
        if len(matrix) == 1:
            tiled[0] = matrix.T
            return tiled
        for tile, part in enumerate(tiled):
            first = tile * width - self.lead
            rows = matrix[max(first, 0) : first + width]
            part[:, max(-first, 0) :][:, : len(rows)] = rows.T
        return tiled

    def _rows(self) -> plan.Rows:
        weights = self._tiled(np.atleast_2d(self.connection.weights), self.tiling.width)
        tiles, sources, width = weights.shape
        strides = sources * width * (tiles > 1), width * (sources > 1)
        fitting = min(
            STEPS_TOGETHER, self.tiling.depth, self.tiling.spare_vectors * self.tiling.lanes // width
        )
        together = 1 << (max(fitting, 1).bit_length() - 1)
        return plan.Rows(self._events(), self.slots.add(weights), *strides, together)

    def _each_synapse(self, array: Array, width: int) -> Array:
        shape = synapse_shape(self.connection)
        limits.require_memory(16 * math.prod(shape), "a delay on each synapse", self.connection.span)
        return self._tiled(np.broadcast_to(array, shape), width)

    def _weight_each(self, width: int) -> plan.Values:
        weights = self.connection.weights
        return plan.Values(
            self.slots.add(self._each_synapse(weights, width) if weights.ndim else weights), not weights.ndim
        )

    def _spread(self) -> plan.Spread:
        pending, width = self._pending(), self.tiling.width
        offsets = self._each_synapse(self._delay_offsets(pending), width)
        offsets += np.arange(width, dtype=np.int32)
        return plan.Spread(self._events(), self._weight_each(width), self.slots.add(offsets), pending)

    def _history(self) -> plan.History:
        connection, lanes, group = self.connection, self.tiling.lanes, max(self.tiling.spare_vectors, 8)
        spread, sources = connection.max_delay - connection.min_delay, connection.source.size
        shifts = self._each_synapse((connection.max_delay - connection.delays).astype(np.uint8), lanes)
        words = self.slots.add(self.arena.reserve("cleared", 8 * round_up(sources, plan.WORD)))
        entries = sources * (1 if self.source.frames.element == "bit" else spread + group)
        compact = self.arena.compact
        return plan.History(
            self._weight_each(lanes),
            self.slots.add(shifts),
            spread,
            group,
            plan.Frames(words, "i64", 1, 0),
            self.slots.add(
                self.arena.reserve("scratch", 4 * (plan.ENTRY_HEAD + group) * (1 if compact else entries))
            ),
            self._pending(spare_rows=0 if compact else group),
            compact,
        )

    def _delay_offsets(self, pending: plan.Pending) -> Array:
        offsets = self.connection.delays.astype(np.int32)
        offsets -= self.connection.min_delay
        offsets *= pending.stride
        return offsets

    def _scatter(self, sparse: Sparse) -> plan.Scatter:
        pending, offsets, weights = self._pending(), sparse.targets, self.connection.weights
        if self.spread:
            offsets = self._delay_offsets(pending)
            offsets += sparse.targets
            if (self.spread + 1) * pending.stride <= 1 << 16:
                offsets = offsets.astype(np.uint16)
        return plan.Scatter(
            self.slots.add(sparse.starts),
            self.slots.add(offsets),
            "u16" if offsets.dtype == np.uint16 else "i32",
            plan.Values(self.slots.add(weights), weights.ndim == 0),
            pending,
        )

    def _convolve(self, conv: Conv) -> plan.Convolve:
        connection = self.connection
        source, target, shape = connection.source.shape, connection.target.shape, synapse_shape(connection)
        positions, tap_count = (math.prod(source[1:]), math.prod(target[1:])), math.prod(conv.kernel)
        per_group = shape[1], shape[0] // conv.groups
        limits.require_memory(
            64 * (positions[0] * tap_count + math.prod(shape)), "this convolution", connection.span
        )
        staging, row_length, overrun = None, per_group[1], 0
        if per_group[1] >= _STAGED_FROM and not self.spread:
            lanes = min(self.tiling.lanes, 1 << (per_group[1] - 1).bit_length())
            row_length = round_up(per_group[1], lanes)
            channels = round_up(target[0] - per_group[1] + row_length, lanes)
            place = self.arena.reserve(
                "cleared", round_up(positions[1], lanes) * channels * connection.weights.itemsize
            )
            staging = plan.Staging(self.slots.add(place), lanes, channels)
            overrun = (channels - target[0]) * positions[1] + lanes
        pending = self._pending(overrun)

        def by_source_channel(array: Array) -> plan.Slot:
            grouped = np.broadcast_to(array, shape).reshape(
                conv.groups, per_group[1], per_group[0], tap_count
            )
            packed = aligned_zeros((conv.groups, per_group[0], tap_count, row_length), array.dtype)
            packed[..., : per_group[1]] = grouped.transpose(0, 2, 3, 1)
            return self.slots.add(packed)

        def combined(outer: Array, inner: Array) -> Array:
            """Two axes' tables as one, by flat position and flat tap."""
            a, b = outer[:, None, :, None], inner[None, :, None, :]
            return np.where((a < 0) | (b < 0), -1, a * target[-1] + b).reshape(positions[0], tap_count)

        reach = reduce(combined, conv_reach(conv, source, target))
        from_position, tap = np.nonzero(reach >= 0)
        starts = np.searchsorted(from_position, np.arange(positions[0] + 1)).astype(np.int64)
        taps = np.stack([tap, reach[from_position, tap]], axis=1).astype(np.int32)
        return plan.Convolve(
            self.slots.add(starts),
            self.slots.add(taps),
            by_source_channel(connection.weights),
            by_source_channel(self._delay_offsets(pending)) if self.spread else None,
            pending,
            positions,
            per_group,
            tap_count,
            row_length,
            staging,
        )
