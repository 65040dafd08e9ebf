"""The kernels for all-to-all connections with a delay on each synapse, summed in order of emission."""

from functools import partial

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import EventLists, Sent
from thrindex.codegen.emit.links import PendingKernel, Site, Values
from thrindex.codegen.emit.product import Multiplier
from thrindex.numerics.term import Term, select

_UNROLL = 8


class SpreadKernel(PendingKernel):
    def __init__(self, site: Site, link: plan.Link, spread: plan.Spread) -> None:
        super().__init__(site, link, spread.pending)
        self.spread, self.weights = spread, Values(site.code, spread.weights, self.real)
        self.lists = EventLists(site.code, spread.events, link.source, site.program.can_compress)
        self.width, self.sources = site.layer.tile_width, link.source.stop - link.source.start
        self.multiplier = spread.stack and Multiplier(self, spread.stack.product)

    def prepare(self) -> None:
        if self.multiplier:
            self.multiplier.prepare(super().prepare)
        else:
            super().prepare()

    def prepare_step(self, within: Term, sent: Sent) -> None:
        self.lists.fill(within, sent)

    def start_step(self, offset: Term, within: Term) -> None:
        if self.multiplier:
            self.multiplier.either(
                partial(self._multiply, offset, within), partial(self._by_events, offset, within)
            )
        else:
            self._by_events(offset, within)

    def _multiply(self, offset: Term, within: Term) -> None:
        """A product for each delay. The longest goes first, since what it brings was sent first."""
        code, stack, delays = self.code, self.spread.stack, self.spread.delays
        assert stack and self.multiplier
        with code.when(within.eq(0)), code.each(0, delays) as number:
            weights = (
                code.slot(stack.weights, self.real) + (offset * delays + number * self.width) * self.sources
            )
            self.multiplier.multiply(
                weights,
                self.width,
                lambda step, column: self.place(self.row(step + (delays - 1) - number), offset + column),
                False,
            )

    def _by_events(self, offset: Term, within: Term) -> None:
        if self.spread.delays:
            with self.code.when(self.lists.counts.load(within).ne(0)):
                self.code.in_pieces(
                    self.width,
                    self.spread.across,
                    lambda column, width: self._mask(offset, column, width, within),
                )
        else:
            self._scatter(offset, within)

    def _scatter(self, offset: Term, within: Term) -> None:
        code, offsets = self.code, self.code.slot(self.spread.offsets, "i32")
        start, listed = self.row(within) + offset, self.lists.of(within, self.sent(within))
        with code.each(0, self.lists.counts.load(within)) as number:
            event = listed.event(number)
            first = offset * self.sources + event.source * self.width
            with code.each(first, first + self.width, _UNROLL) as some:
                for synapse in (some + more for more in range(_UNROLL)):
                    self.place(start, offsets.load(synapse)).accumulate(
                        event.weighted(self.weights.load(synapse))
                    )

    def _mask(self, offset: Term, column: Term, width: int, within: Term) -> None:
        """The sums for every delay stay in registers, and each takes the lanes whose delay is its own."""
        code, lanes, listed = self.code, self.site.program.lanes, self.lists.of(within, self.sent(within))
        places = {
            (first, delay): self.place(self.row(within + delay), offset + column + first)
            for first in range(0, width, lanes)
            for delay in range(self.spread.delays)
        }
        sums = {key: code.variable(place.load(0, lanes)) for key, place in places.items()}
        with code.each(0, self.lists.counts.load(within)) as number:
            event = listed.event(number)
            for first in range(0, width, lanes):
                synapses = offset * self.sources + event.source * self.width + column + first
                addends = event.weighted(self.weights.load(synapses, lanes))
                delays = code.slot(self.spread.offsets, "u8").load(synapses, lanes)
                for delay in range(self.spread.delays):
                    total = sums[first, delay]
                    total.set(select(delays.eq(delay), total.get() + addends, total.get()))
        for key, place in places.items():
            place.store(sums[key].get())
