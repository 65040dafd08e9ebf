"""The kernel for all-to-all connections with short delays on each synapse, summed in source order.

A source's recent spikes are the bits of a word, and a synapse's delay says which bit is due to it. So one
load of weights serves a group of steps, each with a test and a masked add. Silent sources cost nothing.
A block with very few events sorts them by source and scatters them instead, which gives the same sums.
"""

from contextlib import AbstractContextManager

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Frame, Sent, each_bit
from thrindex.codegen.emit.links import PendingKernel, Site, Values
from thrindex.numerics.term import Term, least, select

_LIVE_STEPS = 3
"""Where an entry has a bit for each step at which any of its spikes could be due."""
_STEP_COST = 0.55
"""Delivering an entry to one vector takes, for each step of its group, as long as scattering this many."""
_FEW = 4
"""Up to this many steps are cheaper one at a time than as a group; in a group, they are skipped together."""


class HistoryKernel(PendingKernel):
    """Bit `b` of a word for the steps from `first` is what was sent `max_delay - b` steps before `first`."""

    def __init__(self, site: Site, link: plan.Link, history: plan.History) -> None:
        super().__init__(site, link, history.pending)
        self.history, self.weights = history, Values(site.code, history.weights, self.real)
        self.words = site.code.slot(history.words.slot, "i64")
        self.entries = site.code.slot(history.entries, "i32")
        self.entry_words = plan.ENTRY_HEAD + history.group
        self.overwrites = not history.one_entry

    def prepare(self) -> None:
        code, steps = self.code, self.code.index(self.site.steps)
        if self.history.one_entry:
            self._list_entries(self.site.first, steps)
            return
        if self.history.window is None:
            self._by_groups()
            return
        events = code.variable(0)
        with code.each(-self.history.spread, steps) as within:
            self.sent(within).add_count(events)
        code.either(self._are_few(events.get()), self._by_events, self._by_groups)

    def _are_few(self, events: Term) -> Term:
        """Whether to scatter these events costs less than to deliver the entries that they would make."""
        history, source, steps = self.history, self.link.source, self.code.index(self.site.steps)
        sources, count = source.stop - source.start, events.to("f64")
        groups = (steps + (history.group - 1)).quot(history.group).to("f64")
        in_each_word = (
            count * (history.spread + history.group) / ((steps + history.spread) * sources).to("f64")
        )
        entries = groups * sources * in_each_word / (in_each_word * 0.7 + 1)
        return (events <= history.room) & (
            count * self.site.program.lanes <= entries * (_STEP_COST * history.group)
        )

    def _by_events(self) -> None:
        code, history, lanes = self.code, self.history, self.site.program.lanes
        assert history.window is not None
        sources, listed = self.link.source.stop - self.link.source.start, self._sort_events()
        # Later steps come first, so that a synapse's shift counts rows as it stands.
        window = code.slot(history.window, self.real)
        first_step = window + (self.site.layer.depth + history.spread - 1) * lanes
        with self._each_vector() as offset:
            with code.each(0, listed * plan.ENTRY_HEAD, plan.ENTRY_HEAD) as place:
                entry = self.entries + place
                synapses = offset * sources + entry.load(0).to("i64") * lanes
                rows = first_step + entry.load(_LIVE_STEPS).to("i64") * -lanes
                shifts = code.slot(history.shifts, "u8") + synapses
                amount = (
                    None if self.link.source.frames.element == "bit" else (entry + 1).of(self.real).load()
                )
                for lane in range(lanes):
                    weight = self.weights.load(synapses + lane)
                    (rows + shifts.load(lane).to("i64") * lanes).accumulate(
                        weight * amount if amount else weight, lane
                    )
            with code.each(0, self.site.steps) as within:
                self.place(self.row(within), offset).store(first_step.load(within * -lanes, lanes))
            with code.each(0, (self.site.layer.depth + 2 * history.spread) * lanes, lanes) as row:
                window.store(code.lanes(lanes).constant(0, self.real), row)

    def _sort_events(self) -> Term:
        """List (source, amount, bit) by source, with a counting sort. Returns how many there are."""
        code, source, spread = self.code, self.link.source, self.history.spread
        bits, listed = code.index(self.site.steps) + spread, code.variable(0)
        with code.each(0, bits) as bit, self.sent(bit - spread).each_event() as event:
            self.words.accumulate(code.index(1), event.source)
        with code.each(0, source.stop - source.start) as neuron:
            before = listed.get()
            listed.set(before + self.words.load(neuron))
            self.words.store(before, neuron)
        with code.each(0, bits) as bit, self.sent(bit - spread).each_event() as event:
            entry = self.entries + self.words.load(event.source) * plan.ENTRY_HEAD
            self.words.accumulate(code.index(1), event.source)
            entry.store(event.source.to("i32"))
            entry.store(bit.to("i32"), _LIVE_STEPS)
            if event.amount:
                (entry + 1).of(self.real).store(event.amount)
        with code.each(0, source.stop - source.start, 8) as neuron:
            self.words.store(code.lanes(8).constant(0, "i64"), neuron)
        return listed.get()

    def _each_vector(self) -> AbstractContextManager[Term]:
        """The offsets of the vectors that this call steps."""
        site, link = self.site, self.link
        if site.layer.parts == 1:
            return self.code.each(0, link.extent, site.program.lanes)
        start, stop = (self.code.index(each) - link.base for each in (site.start, site.stop))
        return self.code.each(select(start < 0, 0, start), least(stop, link.extent), site.program.lanes)

    def _by_groups(self) -> None:
        code, steps, group = self.code, self.code.index(self.site.steps), self.history.group
        done = code.variable(0)
        with code.repeat(lambda: done.get() < steps):
            within = done.get()
            left = steps - within
            count = select(left <= _FEW, 1, least(left, group))
            listed = self._list_entries(self.site.first + within, count)
            with code.when(count.eq(1)):
                self._deliver(listed, within, 1)
            if self.site.layer.depth > _FEW:
                with code.when(count > 1):
                    self._deliver(listed, within, group)
            done.set(within + count)

    def _list_entries(self, first: Term, count: Term) -> Term:
        """List (source, word, amount), by source. One that sent unequal amounts has several."""
        code, source, spread = self.code, self.link.source, self.history.spread
        earliest, listed = first - spread, code.variable(0)
        uneven = code.variable(code.scalar.constant(0, "bool"))
        with (
            code.each(0, count + spread) as bit,
            Sent(code, source, earliest + bit, self.real).each_event() as event,
        ):
            self.words.store(self.words.load(event.source) | (code.index(1) << bit), event.source)
            if event.amount:
                uneven.set(uneven.get() | event.amount.ne(1))

        def amount_at(bit: Term, neuron: Term) -> Term:
            return (
                Frame(code, source.frames, earliest + bit - source.lag)
                .row.load(neuron + source.start)
                .to(self.real)
            )

        senders = plan.Reading(self.history.words, 0, source.stop - source.start)
        with Sent(code, senders, first, self.real).each_event() as (neuron, _):
            left = code.variable(self.words.load(neuron))
            self.words.store(code.index(0), neuron)
            with code.repeat(lambda: left.get().ne(0)):
                word, amount = code.variable(left.get()), code.variable(code.scalar.constant(1, self.real))
                if source.frames.element != "bit":
                    with code.when(uneven.get()):
                        word.set(code.index(0))
                        with each_bit(code, left.get()) as bit:
                            amount.set(select(word.get().eq(0), amount_at(bit, neuron), amount.get()))
                            is_same = word.get().eq(0) | amount_at(bit, neuron).eq(amount.get())
                            word.set(word.get() | (is_same.to("i64") << bit))
                entry, each_step = (
                    self.entries + listed.get() * self.entry_words,
                    code.lanes(self.history.group),
                )
                entry.store(neuron.to("i32"))
                (entry + 1).of(self.real).store(amount.get())
                words = word.get().lshr(each_step.numbers().to("i64")).to("i32")
                entry.store(each_step.to_bits((words << (31 - spread)).ne(0)).to("i32"), _LIVE_STEPS)
                entry.store(words, plan.ENTRY_HEAD)
                if self.history.one_entry:
                    self._deliver(code.index(1), code.index(0), 1)
                else:
                    listed.set(listed.get() + 1)
                left.set(left.get() ^ word.get())
        return listed.get()

    def _deliver(self, listed: Term, within: Term, size: int) -> None:
        code, history, lanes = self.code, self.history, self.site.program.lanes
        vector, source = code.lanes(lanes), self.link.source
        with self._each_vector() as offset:
            sums = [code.variable(vector.constant(0, self.real)) for _ in range(size)]
            if history.one_entry:
                sums[0].set(self.place(self.row(within), offset).load(0, lanes))
            with code.each(0, listed * self.entry_words, self.entry_words) as place:
                entry = self.entries + place
                synapses = offset * (source.stop - source.start) + entry.load(0).to("i64") * lanes
                weights = self.weights.load(synapses, lanes)
                if source.frames.element != "bit":
                    weights = weights * (entry + 1).of(self.real).load()
                own_bit = vector.constant(1, "i32") << code.slot(history.shifts, "u8").load(synapses, lanes)
                live = entry.load(_LIVE_STEPS)
                for first in range(0, size, _FEW):
                    with code.when((live & (((1 << _FEW) - 1) << first)).ne(0) if size > 1 else None):
                        for step, total in enumerate(sums[first : first + _FEW], first):
                            is_due = (own_bit & entry.load(plan.ENTRY_HEAD + step)).ne(0)
                            total.set(select(is_due, total.get() + weights, total.get()))
            for step, total in enumerate(sums):
                self.place(self.row(within + step), offset).store(total.get())
