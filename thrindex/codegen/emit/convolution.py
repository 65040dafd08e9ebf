"""The event-driven kernel for convolutions and pools."""

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Sent
from thrindex.codegen.emit.links import PendingKernel, Site, each_entry
from thrindex.codegen.emit.vectors import transposed
from thrindex.numerics.term import Term


class ConvolveKernel(PendingKernel):
    def __init__(self, site: Site, link: plan.Link, conv: plan.Convolve) -> None:
        super().__init__(site, link, conv.pending)
        self.conv = conv

    def prepare_step(self, within: Term, sent: Sent) -> None:
        code, conv, staging = self.code, self.conv, self.conv.staging
        start, weights = self.row(within) + self.lead, code.slot(conv.weights, self.real)
        any_event = code.variable(code.scalar.constant(0, "bool"))
        with sent.each_event() as event:
            any_event.set(code.scalar.constant(1, "bool"))
            channel = event.source.quot(conv.positions[0])
            first_channel = channel.quot(conv.per_group[0]) * conv.per_group[1]
            with each_entry(code, conv.starts, event.source - channel * conv.positions[0]) as entry:
                tap, position = (
                    code.slot(conv.taps, "i32").load(entry * 2 + part).to("i64") for part in (0, 1)
                )
                row = (channel * conv.tap_count + tap) * conv.row_length
                with code.each(0, conv.row_length, staging.lanes if staging else 1) as out:
                    if staging:
                        sums = code.slot(staging.slot, self.real) + (
                            position * staging.channels + first_channel
                        )
                        sums.accumulate(event.weighted(weights.load(row + out, staging.lanes)), out)
                    else:
                        offset = (first_channel + out) * conv.positions[1] + position
                        if conv.delays is not None:
                            offset = offset + code.slot(conv.delays, "i32").load(row + out).to("i64")
                        self.place(start, offset).accumulate(event.weighted(weights.load(row + out)))
        if staging:
            with code.when(any_event.get()):
                self._unstage(staging, start)

    def _unstage(self, staging: plan.Staging, start: Term) -> None:
        """Move squares of sums from `[position, channel]` to `[channel, position]`.

        A square that overhangs the last position holds zeros there, which do the next channel no harm.
        """
        code, lanes, positions = self.code, staging.lanes, self.conv.positions[1]
        with code.each(0, staging.channels, lanes) as channel, code.each(0, positions, lanes) as position:
            corner = code.slot(staging.slot, self.real) + (position * staging.channels + channel)
            rows = [corner.load(row * staging.channels, lanes) for row in range(lanes)]
            for row in range(lanes):
                corner.store(rows[0].like(0), row * staging.channels)
            first = self.place(start, channel * positions + position)
            for row, sums in enumerate(transposed(rows)):
                first.accumulate(sums, row * positions)
