"""Reading and writing frames: what a layer sent, or a state that is being recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from thrindex.codegen import plan
from thrindex.codegen.emit.function import Function, Pointer, Variable
from thrindex.codegen.emit.vectors import compressed
from thrindex.codegen.plan import WORD
from thrindex.numerics.term import DType, Term, least, select


class Frame:
    """One step of some frames. Positions are multiples of 8, plus a `shift` known at compile time."""

    def __init__(self, code: Function, frames: plan.Frames, step: Term) -> None:
        self.code, self.is_bits = code, frames.element == "bit"
        row = code.slot(frames.slot, "u8") + (step & (frames.rows - 1)) * frames.row_bytes
        self.row = row if self.is_bits else row.of(frames.element, aligned=True)
        self.flags = row if self.is_bits else None if frames.flags is None else row + frames.flags
        """A bit for each element that is not 0, if the frame has such."""

    def store(self, value: Term, position: Term) -> None:
        if not self.is_bits:
            self.row.store(value, position)
        if self.flags:
            (self.flags + (position >> 3)).store_bits(value if self.is_bits else value.ne(0))

    def load(self, position: Term, shift: int, lanes: int) -> Term:
        """As stored: bits come as booleans."""
        if not self.is_bits:
            return self.row.load(position + shift, lanes)
        return self.code.lanes(lanes).from_bits(self.bits(position, shift, lanes))

    def bits(self, position: Term, shift: int, count: int) -> Term:
        """An i64 whose lowest `count` bits, or more, are those from this position on."""
        assert self.flags
        first, within = self.flags + ((position >> 3) + shift // 8), shift % 8
        if count + within <= 16:
            return first.of("u8" if count + within <= 8 else "u16").load().to("i64") >> within
        bits = first.of("i64").load().lshr(within)
        return bits if count + within <= 64 else bits | (first.load(8).to("i64") << (64 - within))


class Event(NamedTuple):
    source: Term
    """Counted from the start of the slice."""
    amount: Term | None
    """None for 1."""

    def weighted(self, weight: Term) -> Term:
        return weight if self.amount is None else weight * self.amount


class Sent:
    """What a slice of a source sent, as seen at one step."""

    def __init__(self, code: Function, reading: plan.Reading, step: Term, real: DType) -> None:
        self.code, self.reading, self.real = code, reading, real
        self.frame = Frame(code, reading.frames, step - reading.lag)
        self.first = reading.start - reading.start % WORD
        """The position in the layer of the slice's first word."""

    def word(self, position: Term) -> Term:
        """A bit for each neuron of the slice that sent, from this position in the layer."""
        (_, start, stop, _), frame = self.reading, self.frame
        if frame.flags:
            bits = frame.bits(position, 0, WORD)
        else:
            bits = self.code.lanes(WORD).to_bits(frame.row.nonzero(position, WORD))
        if start % WORD:
            bits = select(position.eq(self.first), bits & (-1 << start % WORD), bits)
        if stop % WORD:
            bits = select(position.eq(stop - stop % WORD), bits & ((1 << stop % WORD) - 1), bits)
        return bits

    def amount(self, source: Term) -> Term | None:
        return None if self.frame.is_bits else self.frame.row.load(source + self.reading.start).to(self.real)

    @contextmanager
    def each_word(self) -> Iterator[tuple[Term, Term]]:
        with self.code.each(self.first, self.reading.stop, WORD) as position:
            yield position, self.word(position)

    def add_count(self, total: Variable) -> None:
        """Of the sources that sent."""
        with self.each_word() as (_, bits):
            total.set(total.get() + self.code.scalar.intrinsic("ctpop", bits))

    @contextmanager
    def each_event(self) -> Iterator[Event]:
        """One loop serves up to 64 words, since the end of each loop is a branch that is often mistaken."""
        code, length = self.code, self.reading.stop - self.first
        if length <= WORD:
            with self.each_word() as (position, bits), each_bit(code, bits) as bit:
                yield self._event(position + bit)
            return
        words = None if self.frame.flags else code.buffer("i64", min(plan.words_of(self.reading), WORD))
        with code.each(self.first, self.reading.stop, WORD * WORD) as base:
            summary = code.variable(self._summary(base, words))

            def first_word(among: Term) -> Term:
                number = lowest_bit(code, among, or_64=True) & (WORD - 1)
                return words.load(number) if words else self.word(base + (number << 6))

            left = code.variable(first_word(summary.get()))
            with code.repeat(lambda: summary.get().ne(0)):
                among, bits = summary.get(), left.get()
                later, rest = among & (among - 1), bits & (bits - 1)
                summary.set(code.unforeseen(rest.eq(0), later, among))
                left.set(code.unforeseen(rest.eq(0), first_word(later), rest))
                yield self._event(base + (lowest_bit(code, among) << 6) + lowest_bit(code, bits))

    def _summary(self, base: Term, words: Pointer | None) -> Term:
        """A bit for each of 64 words that has an event. If the frame has no flags, `words` is given them."""
        code, (_, start, stop, _) = self.code, self.reading
        summary = code.variable(0)
        if words:
            with code.each(base, least(base + WORD * WORD, stop), WORD) as position:
                bits, number = self.word(position), (position - base) >> 6
                words.store(bits, number)
                summary.set(summary.get() | (bits.ne(0).to("i64") << number))
            return summary.get()
        assert self.frame.flags
        flags, count = (self.frame.flags + (base >> 3)).of("i64"), plan.words_of(self.reading)

        def summarise(length: int) -> None:
            for first in range(0, length - length % 8, 8):
                summary.set(summary.get() | (code.lanes(8).to_bits(flags.nonzero(first, 8)) << first))
            for number in range(length - length % 8, length):
                summary.set(summary.get() | (flags.nonzero(number, 1).to("i64") << number))

        if count > WORD and count % WORD:
            code.either(base + WORD * WORD < stop, lambda: summarise(WORD), lambda: summarise(count % WORD))
        else:
            summarise(min(count, WORD))
        for edge in (start, stop):  # A word that the slice cuts may have only others' events.
            if edge % WORD:
                position = code.index(edge - edge % WORD)
                number = (position - base) >> 6
                is_empty = (number >= 0) & (number < WORD) & self.word(position).eq(0)
                summary.set(summary.get() & ~(is_empty.to("i64") << (number & (WORD - 1))))
        return summary.get()

    def _event(self, position: Term) -> Event:
        source = position - self.reading.start
        return Event(source, self.amount(source))


def lowest_bit(code: Function, bits: Term, or_64: bool = False) -> Term:
    return code.scalar.intrinsic("cttz", bits, ir.IntType(1)(int(not or_64)))


@contextmanager
def each_bit(code: Function, bits: Term) -> Iterator[Term]:
    """The number of each bit that is set, from the lowest."""
    left = code.variable(bits)
    with code.repeat(lambda: left.get().ne(0)):
        bits = left.get()
        yield lowest_bit(code, bits)
        left.set(bits & (bits - 1))


class EventList(NamedTuple):
    sent: Sent
    indices: Pointer

    def event(self, number: Term) -> Event:
        source = self.indices.load(number).to("i64")
        return Event(source, self.sent.amount(source))


class EventLists:
    """The events of each step of a block, listed once for all the tiles that will use them."""

    def __init__(self, code: Function, events: plan.Events, source: plan.Reading, can_compress: bool) -> None:
        self.code, self.events, self.can_compress = code, events, can_compress
        self.counts, self.words = code.slot(events.counts, "i64"), plan.words_of(source)

    def of(self, within: Term, sent: Sent) -> EventList:
        return EventList(sent, self.code.slot(self.events.indices, "i32") + within * self.events.capacity)

    def marks(self, within: Term) -> Pointer:
        assert self.events.marks is not None
        return self.code.slot(self.events.marks, "i32") + within * (self.words + 1)

    def fill(self, within: Term, sent: Sent) -> None:
        code, indices, count = self.code, self.of(within, sent).indices, self.code.variable(0)
        if self.events.marks is not None:
            self.marks(within).store(code.scalar.constant(0, "i32"))
        with sent.each_word() as (position, bits):
            first = (position - sent.reading.start).to("i32")
            if self.can_compress or self.events.places is not None:
                with code.when(bits.ne(0)):
                    lanes = 16 if self.can_compress else 8
                    for shift in range(0, min(WORD, sent.reading.stop), lanes):
                        part = bits.lshr(shift) & ((1 << lanes) - 1)
                        indices.store(self._places(part, lanes) + (first + shift), count.get())
                        count.set(count.get() + code.scalar.intrinsic("ctpop", part))
            else:
                with each_bit(code, bits) as bit:
                    indices.store(first + bit.to("i32"), count.get())
                    count.set(count.get() + 1)
            if self.events.marks is not None:
                self.marks(within).store(count.get().to("i32"), ((position - sent.first) >> 6) + 1)
        self.counts.store(count.get(), within)

    def _places(self, bits: Term, lanes: int) -> Term:
        if self.events.places is not None:
            return self.code.slot(self.events.places, "u8").load(bits * lanes, lanes)
        vector = self.code.lanes(lanes)
        return compressed(vector.numbers(), vector.from_bits(bits))
