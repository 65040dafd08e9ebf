"""The event-driven kernel for convolutions and pools."""

import math
from functools import partial

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Event, Sent
from thrindex.codegen.emit.links import PendingKernel, Site
from thrindex.codegen.emit.sparse import each_entry
from thrindex.codegen.emit.vectors import transposed
from thrindex.numerics.term import Term


class ConvolveKernel(PendingKernel):
    def __init__(self, site: Site, link: plan.Link, conv: plan.Convolve) -> None:
        super().__init__(site, link, conv.pending)
        self.conv, self.overwrites = conv, conv.staging is not None

    def prepare_step(self, within: Term, sent: Sent) -> None:
        code, conv, staging = self.code, self.conv, self.conv.staging
        start = self.row(within) + self.lead
        with sent.each_event() as event:
            channel = event.source.quot(conv.positions[0])
            position = event.source - channel * conv.positions[0]
            first_channel = channel.quot(conv.per_group[0]) * conv.per_group[1]
            add_tap = partial(
                self._add_tap, event, start, channel * (conv.tap_count * conv.row_length), first_channel
            )
            if conv.starts is None:
                for entry in range(conv.each):
                    add_tap(position * conv.each + entry)
            else:
                with each_entry(code, conv.starts, position) as listed:
                    add_tap(listed)
        if staging:
            self._unstage(staging, start)

    def _add_tap(
        self, event: Event, start: Term, first_weight: Term, first_channel: Term, entry: Term
    ) -> None:
        code, conv, staging = self.code, self.conv, self.conv.staging
        row, position = ((code.slot(conv.taps, "i32") + entry * 2).load(part).to("i64") for part in (0, 1))
        weights = code.slot(conv.weights, self.real) + first_weight + row
        if staging:
            sums = code.slot(staging.slot, self.real) + first_channel + position
            lanes = math.gcd(conv.row_length, 4 * staging.lanes)
            with code.each(0, conv.row_length, lanes) as out:
                sums.accumulate(event.weighted(weights.load(out, lanes)), out)
            return
        with code.each(0, conv.row_length) as out:
            offset = (first_channel + out) * conv.positions[1] + position
            if conv.delays is not None:
                offset = offset + code.slot(conv.delays, "i32").load(first_weight + row + out).to("i64")
            self.place(start, offset).accumulate(event.weighted(weights.load(out)))

    def _unstage(self, staging: plan.Staging, start: Term) -> None:
        """Move squares of sums from `[position, channel]` to `[channel, position]`.

        A square that overhangs the last position spills into the next channel, so it goes first.
        """
        code, lanes, positions = self.code, staging.lanes, self.conv.positions[1]
        with code.each(0, staging.channels, lanes) as channel, code.each(0, positions, lanes) as back:
            position = (positions - 1) // lanes * lanes - back
            corner = code.slot(staging.slot, self.real) + (position * staging.channels + channel)
            rows = [corner.load(row * staging.channels, lanes) for row in range(lanes)]
            for row in range(lanes):
                corner.store(rows[0].like(0), row * staging.channels)
            first = self.place(start, channel * positions + position)
            for row, sums in enumerate(transposed(rows)):
                first.store(sums, row * positions)
