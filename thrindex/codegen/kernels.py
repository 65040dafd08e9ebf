"""Choose a kernel for each connection, and pack its arrays as that kernel reads them."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.codegen import plan
from thrindex.codegen.memory import LINE, Arena, Place, Region, Slots, aligned_zeros, padded, round_up
from thrindex.codegen.sparse import divided, most_arrivals
from thrindex.codegen.tiling import STEPS_TOGETHER, Tiling, works_by_tile
from thrindex.ir.design import All, Conv, OneToOne
from thrindex.ir.network import Connection, Sparse
from thrindex.ir.synapses import conv_pairs, synapse_shape
from thrindex.numerics.arrays import Array

_NEAREST_CACHE = 32 << 10
_FAR = 2 * _NEAREST_CACHE
"""Bytes, beyond which the rows of an array are worth asking for ahead."""
_LISTING_COST, _SMALL_PRODUCT = 60, 400
"""In additions of a vector: listing a step's events, and the largest product made of spikes."""
_MOST_STACKED, _STACK_BYTES = 6, 256 << 20
"""The most delays of a signal that get a matrix each, and the most room for those."""
_CHUNKED_FROM = 8
"""The steps in a call from which rows of weights are used often enough to keep them near."""
_UNROLLED_TAPS = 25
_STAGED_FROM = 4
"""The output channels in a group from which a convolution adds them as vectors."""


@cache
def _set_bits() -> Array:
    is_clear = np.arange(256)[:, None] >> np.arange(8) & 1 == 0
    return np.argsort(is_clear, axis=1, kind="stable").astype(np.uint8)


class PendingRing(NamedTuple):
    """Where to find a connection's pending sums; `lead` elements of each row precede the first target."""

    place: Place
    stride: int
    mask: int
    lead: int


class LinkPlanner:
    """Plans the connections into one layer."""

    def __init__(self, arena: Arena, slots: Slots, tiling: Tiling, size: int, steps: int) -> None:
        self.arena, self.slots, self.tiling, self.size = arena, slots, tiling, size
        self.steps = steps
        """Of a usual run."""
        self.ring: PendingRing | None = None
        """Of the connection planned last, if it has delays that differ."""

    def link(self, connection: Connection, source: plan.Reading) -> plan.Link:
        tiling, target = self.tiling, connection.target
        grain = tiling.width if works_by_tile(connection) else tiling.together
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
                return self._tally(sparse) or self._scatter(sparse)
            case Conv() as conv:
                return self._convolve(conv)

    def _by_target(self, array: Array) -> plan.Values:
        return plan.Values(
            self.slots.add(padded(array, self.lead, self.extent) if array.ndim else array), not array.ndim
        )

    def _private(self, size_bytes: int, region: Region = "scratch") -> plan.Slot:
        """Room of which each part of the layer has its own."""
        return self.slots.add_each(lambda _: self.arena.reserve(region, size_bytes))

    def _events(self, marked: bool = False) -> plan.Events:
        depth, by_table = self.tiling.depth, self.tiling.vector_bytes == 32 and not self.arena.compact
        capacity = self.arena.spaced(4 * (self.connection.source.size + plan.WORD)) // 4
        return plan.Events(
            self._private((depth + STEPS_TOGETHER) * 8),
            self._private(depth * capacity * 4),
            capacity,
            self.slots.add(_set_bits()) if by_table else None,
            self._private(depth * (plan.words_of(self.source) + 1) * 4) if marked else None,
        )

    def _pending(self, overrun: int = 0, spare_rows: int = 0, itemsize: int = 0) -> plan.Pending:
        itemsize = itemsize or self.connection.weights.itemsize
        stride = round_up(
            self.arena.spaced((self.extent + overrun) * itemsize) // itemsize,
            self.tiling.together if self.spread else self.tiling.lanes,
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
            rows = matrix[max(first, 0) : max(first + width, 0)]
            part[:, max(-first, 0) :][:, : len(rows)] = rows.T
        return tiled

    def _rows(self) -> plan.Rows:
        weights = self._tiled(np.atleast_2d(self.connection.weights), self.tiling.width)
        tiles, sources, width = weights.shape
        strides = sources * width * (tiles > 1), width * (sources > 1)
        tiling, row_bytes, chunk_words = self.tiling, width * weights.itemsize, 0
        vectors, is_deep = width // tiling.lanes, tiling.depth >= _CHUNKED_FROM
        if is_deep and vectors >= tiling.widest // 2 and sources * row_bytes > 2 * _NEAREST_CACHE:
            chunk_words = max(_NEAREST_CACHE // (plan.WORD * row_bytes), 1)
        product = self._product(chunk_words * plan.WORD) if is_deep else None
        fitting = 1 if chunk_words else min(STEPS_TOGETHER, tiling.depth, tiling.widest // vectors)
        together = 1 << (max(fitting, 1).bit_length() - 1)
        rows = tiling.depth + (product.steps if product else 0) if product or chunk_words else together
        events, sums = self._events(marked=bool(chunk_words)), self._private(rows * row_bytes)
        return plan.Rows(events, self.slots.add(weights), *strides, together, sums, chunk_words, product)

    def _product(self, chunk: int) -> plan.Product | None:
        """For a signal, and for so few sources that listing their events would take most of the time."""
        tiling, frames, sources = self.tiling, self.source.frames, self.connection.source.size
        vectors = tiling.width // tiling.lanes
        is_real = frames.element in ("f32", "f64")
        whole = sources * vectors * tiling.tiles  # Additions in a step, of which a cycle takes two.
        if whole > _SMALL_PRODUCT and not (is_real and frames.flags is None):
            return None
        registers = tiling.spare_vectors * 3 // 2
        across, length = min(vectors, max(registers // 6, 1)), min(tiling.depth, self.steps)
        most = min(registers // across, 8)
        steps = min(range(most, most * 2 // 3 - 1, -1), key=lambda each: round_up(length, each))
        share = (1 - _LISTING_COST / whole) * vectors / (1.2 * vectors + 2)
        room = (tiling.depth + steps) * round_up(sources, tiling.lanes) * self.connection.weights.itemsize
        amounts = None if is_real else self._private(room)
        zeros = self.slots.add(np.zeros(sources, self.connection.weights.dtype))
        return plan.Product(steps, across, max(int(20 * share), 0) * 5, amounts, zeros, chunk)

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
        connection, tiling, width = self.connection, self.tiling, self.tiling.width
        stack = self._stack()
        pending = self._pending(spare_rows=stack.product.steps if stack else 0)
        delays = (
            self.spread + 1
            if self.spread < tiling.spare_vectors * 3 // 2 and tiling.vector_bytes >= 32
            else 0
        )
        if delays:
            offsets = self._each_synapse((connection.delays - connection.min_delay).astype(np.uint8), width)
        else:
            offsets = self._each_synapse(self._delay_offsets(pending), width)
            offsets += np.arange(width, dtype=np.int32)
        across = max(tiling.spare_vectors * 3 // 2 // max(delays, 1), 1) * tiling.lanes
        return plan.Spread(
            self._events(), self._weight_each(width), self.slots.add(offsets), pending, delays, across, stack
        )

    def _stack(self) -> plan.Stack | None:
        connection, tiling, frames = self.connection, self.tiling, self.source.frames
        is_signal = frames.element in ("f32", "f64") and frames.flags is None
        size = self.extent * connection.source.size * (self.spread + 1) * connection.weights.itemsize
        if (
            not is_signal
            or tiling.depth < _CHUNKED_FROM
            or tiling.vector_bytes < 32
            or self.spread >= _MOST_STACKED
            or size > _STACK_BYTES
        ):
            return None
        product = self._product(max(_NEAREST_CACHE // (tiling.width * connection.weights.itemsize), 1))
        matrices = [
            self._each_synapse(np.where(connection.delays == delay, connection.weights, 0), tiling.width)
            for delay in range(connection.max_delay, connection.min_delay - 1, -1)
        ]
        stacked = aligned_zeros(
            (len(matrices[0]), len(matrices), *matrices[0].shape[1:]), connection.weights.dtype
        )
        return product and plan.Stack(self.slots.add(np.stack(matrices, axis=1, out=stacked)), product)

    def _history(self) -> plan.History:
        connection, lanes, group = self.connection, self.tiling.lanes, max(self.tiling.spare_vectors, 8)
        spread, sources = connection.max_delay - connection.min_delay, connection.source.size
        shifts = self._each_synapse((connection.max_delay - connection.delays).astype(np.uint8), lanes)
        words = self._private(8 * round_up(sources, plan.WORD), "cleared")
        entries = sources * (1 if self.source.frames.element == "bit" else spread + group)
        compact, depth = self.arena.compact, self.tiling.depth
        entry_bytes = 4 * (plan.ENTRY_HEAD + group) * (1 if compact else entries)
        window_bytes = (depth + 2 * spread) * lanes * connection.weights.itemsize
        return plan.History(
            self._weight_each(lanes),
            self.slots.add(shifts),
            spread,
            group,
            plan.Frames(words, "i64", 1, 0),
            self._private(entry_bytes),
            self._pending(spare_rows=0 if compact else group),
            compact,
            self._private(window_bytes, "cleared") if depth >= _CHUNKED_FROM else None,
            entry_bytes // (4 * plan.ENTRY_HEAD),
        )

    def _delay_offsets(self, pending: plan.Pending) -> Array:
        offsets = self.connection.delays.astype(np.int32)
        offsets -= self.connection.min_delay
        offsets *= pending.stride
        return offsets

    def _scatter(self, sparse: Sparse, itemsize: int = 0) -> plan.Scatter:
        pending, offsets, weights = self._pending(itemsize=itemsize), sparse.targets, self.connection.weights
        if self.spread:
            offsets = self._delay_offsets(pending)
            offsets += sparse.targets
            if (self.spread + 1) * pending.stride <= 1 << 16:
                offsets = offsets.astype(np.uint16)
        starts, order = divided(
            sparse, [each - self.connection.target.start for each in self.tiling.bounds[1:-1]]
        )
        if order is not None:
            offsets, weights = offsets[order], weights if weights.ndim == 0 else weights[order]
        return plan.Scatter(
            self.slots.add_each(lambda part: starts[part:]),
            self.slots.add(offsets),
            "u16" if offsets.dtype == np.uint16 else "i32",
            plan.Values(self.slots.add(weights), weights.ndim == 0),
            pending,
            min(offsets.nbytes // (len(starts) * LINE) + 2, 6)
            if offsets.nbytes > _FAR and not self.arena.compact
            else 0,
        )

    def _tally(self, sparse: Sparse) -> plan.Tally | None:
        weight, tiling = self.connection.weights, self.tiling
        can_pick = tiling.vector_bytes >= 32 and tiling.lanes * weight.itemsize == tiling.vector_bytes
        if weight.ndim or self.spread or self.source.frames.element != "bit" or not can_pick:
            return None
        if (most := most_arrivals(sparse, self.connection.target.size)) >= 1 << 16:
            return None
        addends = np.full(tiling.lanes, weight)
        addends[0] = 0
        with np.errstate(over="ignore"):
            sums = np.add.accumulate(addends)
        is_small = most < 1 << 8
        return plan.Tally(
            self._scatter(sparse, 1 if is_small else 2), "u8" if is_small else "u16", self.slots.add(sums)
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
                "cleared",
                (round_up(positions[1], lanes) + _UNROLLED_TAPS * (not self.arena.compact))
                * channels
                * connection.weights.itemsize,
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

        from_position, tap, to_position = conv_pairs(conv, source, target)
        starts = np.searchsorted(from_position, np.arange(positions[0] + 1)).astype(np.int64)
        spacing, counts = staging.channels if staging else 1, np.diff(starts)
        taps = np.stack([tap * row_length, to_position * spacing], axis=1).astype(np.int32)
        each = int(counts.max())
        # A loop of unequal lengths ends in a mistaken branch, which costs more than a few idle additions.
        can_pad = (
            staging and not self.arena.compact and (each - counts.mean()) * row_length <= 8 * staging.lanes
        )
        is_even = 0 < each <= _UNROLLED_TAPS and bool(can_pad or counts.min() == each)
        if is_even and staging:
            even = np.zeros((positions[0], each, 2), np.int32)
            even[..., 1] = (round_up(positions[1], staging.lanes) + np.arange(each)) * spacing
            even[from_position, np.arange(len(tap)) - starts[from_position]] = taps
            taps = even
        return plan.Convolve(
            None if is_even else self.slots.add(starts),
            each if is_even else 0,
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
