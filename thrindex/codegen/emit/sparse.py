"""The kernels for connections that list their synapses."""

from collections.abc import Iterator
from contextlib import contextmanager

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Event, Sent
from thrindex.codegen.emit.function import Function
from thrindex.codegen.emit.links import PendingKernel, Site, Values
from thrindex.codegen.emit.vectors import joined
from thrindex.codegen.memory import LINE
from thrindex.numerics.term import Term, Terms, least, repeat


class ScatterKernel(PendingKernel):
    def __init__(self, site: Site, link: plan.Link, scatter: plan.Scatter) -> None:
        super().__init__(site, link, scatter.pending)
        self.scatter, self.weights = scatter, Values(site.code, scatter.weights, self.real)

    def prepare_step(self, within: Term, sent: Sent) -> None:
        code, start = self.code, self.row(within) + self.lead
        offsets = code.slot(self.scatter.offsets, self.scatter.offset_element)
        if self.scatter.fetched_lines:
            with sent.each_event() as event:
                row = (
                    offsets + code.slot(self.scatter.starts, "i64").load(event.source * self.site.layer.parts)
                ).of("u8")
                for line in range(self.scatter.fetched_lines):
                    row.prefetch(line * LINE)
        with (
            sent.each_event() as event,
            each_entry(code, self.scatter.starts, event.source * self.site.layer.parts) as synapse,
        ):
            self.place(start, offsets.load(synapse)).accumulate(self.addend(event, synapse))

    def addend(self, event: Event, synapse: Term) -> Term:
        return event.weighted(self.weights.load(synapse))


class TallyKernel(ScatterKernel):
    """Counts take a quarter or a half of the cache that sums would, and are quicker to add to."""

    def __init__(self, site: Site, link: plan.Link, tally: plan.Tally) -> None:
        super().__init__(site, link, tally.scatter)
        self.sums, self.bits = self.sums.of(tally.element, aligned=True), plan.ELEMENT_BITS[tally.element]
        self.known = site.program.lanes
        self.table = site.code.slot(tally.sums, self.real).load(0, self.known)

    def addend(self, event: Event, synapse: Term) -> Term:
        return self.code.scalar.constant(1, "i32")

    def arrivals(self, offset: Term, in_tile: Term, within: Term) -> Term:
        code, known, place = self.code, self.known, self.place(self.row(within), offset)
        parts = [place.load(first, known) for first in range(0, self.lanes, known)]

        def looked_up(counts: list[Term]) -> Term:
            return joined([code.lanes(known).pick(self.table, each) for each in counts])

        sums = code.variable(looked_up(parts))  # Undefined if any count is too large, and then replaced.
        seen = code.index(0)
        for word in range(self.lanes * self.bits // 64):
            seen = seen | place.of("i64").load(word)
        allowed = sum((known - 1) << shift for shift in range(0, 64, self.bits))
        with code.when((seen & ~allowed).ne(0), likely=False):
            weights = self.weights.load(offset, self.lanes)

            def add_one(left: Term, total: Term) -> Terms:
                return left - 1, total + weights

            start = looked_up([least(part, known - 1) for part in parts])
            sums.set(repeat(lambda left, _: left >= known, add_one, joined(parts), start)[1])
        for word in range(self.lanes * self.bits // 64):  # Atomic, so as to stay off the busy vector unit.
            (place.of("i64") + word).store_atomic(code.index(0), "unordered")
        return sums.get()


@contextmanager
def each_entry(code: Function, starts: plan.Slot, row: Term) -> Iterator[Term]:
    """The entries of one row of a compressed sparse table."""
    bounds = code.slot(starts, "i64") + row
    with code.each(bounds.load(0), bounds.load(1)) as entry:
        yield entry
