"""The kernel for all-to-all connections with one delay.

A tile of sums stays in registers, and each event adds a row of weights to it. A block of steps is summed in
one of three ways, chosen by how many events it has. Each adds a target's arrivals by ascending source.

- With few, a step at a time, or a few side by side so that their additions overlap.
- With more, a chunk of sources at a time through all the steps, so that its rows stay in the nearest cache.
- With most of a signal not 0, or very few sources, as a matrix product.
"""

from functools import partial, reduce

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Event, EventLists, Sent
from thrindex.codegen.emit.function import Index, Pointer, Variable
from thrindex.codegen.emit.links import Kernel, Site
from thrindex.codegen.emit.product import Multiplier, keep, resumed
from thrindex.codegen.plan import WORD
from thrindex.numerics.term import Term, least, select

_EVENTS_PER_VISIT = 8
"""A step should find this many in a chunk, to be worth loading and storing its sums for."""


class RowsKernel(Kernel):
    def __init__(self, site: Site, link: plan.Link, rows: plan.Rows) -> None:
        super().__init__(site, link)
        code, self.rows, self.width = site.code, rows, site.layer.tile_width
        self.lists = EventLists(code, rows.events, link.source, site.program.can_compress)
        self.sums, self.steps = code.slot(rows.sums, self.real), code.index(site.steps)
        self.vector = code.lanes(site.program.lanes)
        self.sources = link.source.stop - link.source.start
        self.events, self.busy_steps = code.variable(0), code.variable(0)
        self.chunk_words, self.row_mask = code.variable(self.lists.words), code.variable(rows.together - 1)
        """The sums of a step are in the row `step & row_mask`, so a mask of -1 sums a block at once."""
        self.multiplier = rows.product and Multiplier(self, rows.product)
        self.bytes_seen = None
        if link.source.frames.element == "u8" and site.layer.depth > 1:
            self.bytes_seen = code.variable(code.lanes(WORD // 4).constant(0, "i32"))

    def prepare(self) -> None:
        if self.multiplier:
            self.multiplier.prepare(self._list)
            self.row_mask.set(select(self.multiplier.is_chosen.get(), -1, self.row_mask.get()))
        else:
            self._list()

    def _list(self) -> None:
        super().prepare()
        code, rows, words = self.code, self.rows, self.lists.words
        for beyond in range(rows.together - 1):
            self.lists.counts.store(code.index(0), self.steps + beyond)
        if rows.chunk_words:
            with code.when(self.events.get() >= 2 * self.sources):
                wanted = (self.busy_steps.get() * (words * _EVENTS_PER_VISIT)).quot(self.events.get())
                with code.when(wanted < words):
                    self.chunk_words.set(select(wanted > rows.chunk_words, wanted, rows.chunk_words))
                    self.row_mask.set(code.index(-1))

    def prepare_step(self, within: Term, sent: Sent) -> None:
        self.lists.fill(within, sent)
        count = self.lists.counts.load(within)
        self.events.set(self.events.get() + count)
        self.busy_steps.set(self.busy_steps.get() + count.ne(0).to("i64"))
        if self.bytes_seen:
            with self.code.each(sent.first, sent.reading.stop, WORD) as position:
                seen = (sent.frame.row + position).of("i32").load(0, WORD // 4)
                self.bytes_seen.set(self.bytes_seen.get() | seen)

    def start_step(self, offset: Term, within: Term) -> None:
        code, rows = self.code, self.rows
        tile = code.slot(rows.weights, self.real) + offset * (rows.tile_stride // self.width)

        def by_events() -> None:
            weighted, plain = (partial(self._by_events, tile, within, each) for each in (True, False))
            if self.bytes_seen:
                code.either(
                    code.lanes(WORD // 4).any((self.bytes_seen.get() & ~0x01010101).ne(0)), weighted, plain
                )
            else:
                weighted()

        with code.when((within & self.row_mask.get()).eq(0)):
            if multiplier := self.multiplier:
                multiply = partial(
                    multiplier.multiply,
                    tile,
                    rows.source_stride,
                    lambda step, column: self.sums + step * self.width + column,
                    True,
                )
                multiplier.either(multiply, by_events)
            else:
                by_events()

    def arrivals(self, offset: Term, in_tile: Term, within: Term) -> Term:
        return self.sums.load((within & self.row_mask.get()) * self.width + in_tile, self.lanes)

    def _by_events(self, tile: Pointer, within: Term, weighted: bool) -> None:
        code, lists, rows = self.code, self.lists, self.rows
        if not rows.chunk_words:
            bounds = [(code.index(0), lists.counts.load(within + step)) for step in range(rows.together)]
            sums = [resumed(self.vector, self._kept(0), None) for _ in bounds]
            self._add_rows(tile, within, bounds, sums, weighted)
            for step, each in enumerate(sums):
                keep(self._kept(step), each)
            return
        chunk, mask = self.chunk_words.get(), self.row_mask.get()
        stop = select(mask < 0, self.steps, within + 1)
        with code.each(0, lists.words, chunk) as word:
            end = least(word + chunk, lists.words)
            with code.each(within, stop) as now:
                low, high = (lists.marks(now).load(each).to("i64") for each in (word, end))
                with code.when((low < high) | word.eq(0)):
                    kept = self._kept(now & mask)
                    totals = resumed(self.vector, kept, word.ne(0))
                    self._add_rows(tile, now, [(low, high)], [totals], weighted)
                    keep(kept, totals)

    def _kept(self, row: Index) -> list[Pointer]:
        start = self.sums + row * self.width
        return [start + place for place in range(0, self.width, self.vector.count)]

    def _add_rows(
        self,
        tile: Pointer,
        within: Term,
        bounds: list[tuple[Term, Term]],
        sums: list[list[Variable]],
        weighted: bool,
    ) -> None:
        """Add some of the listed events of each of a few steps, which all start at the same number."""
        code, lanes = self.code, self.vector.count
        lists = [self.lists.of(within + step, self.sent(within + step)) for step in range(len(sums))]

        def add_row(step: int, number: Term) -> None:
            event = lists[step].event(number)
            row, event = (
                tile + event.source * self.rows.source_stride,
                event if weighted else Event(event.source, None),
            )
            for place, total in enumerate(sums[step]):
                total.set(total.get() + event.weighted(row.load(place * lanes, lanes)))

        fewest = reduce(least, (high for _, high in bounds))
        with code.each(bounds[0][0], fewest) as number:
            for step in range(len(sums)):
                add_row(step, number)
        for step, (_, high) in enumerate(bounds if len(bounds) > 1 else ()):
            with code.each(fewest, high) as number:
                add_row(step, number)
