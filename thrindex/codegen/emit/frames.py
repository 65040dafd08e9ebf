"""Reading and writing frames: what a layer sent, or a state that is being recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from thrindex.codegen import plan
from thrindex.codegen.emit.function import Function, Pointer, lanes_of
from thrindex.codegen.emit.vectors import compressed
from thrindex.codegen.plan import WORD
from thrindex.numerics.term import DType, Term, select


class Frame:
    """One step of some frames. Positions are multiples of 8, plus a `shift` known at compile time."""

    def __init__(self, code: Function, frames: plan.Frames, step: Term) -> None:
        self.code, self.is_bits = code, frames.element == "bit"
        row = code.slot(frames.slot, "u8") + (step & (frames.rows - 1)) * frames.row_bytes
        self.row = row if self.is_bits else row.of(frames.element, aligned=True)

    def store(self, value: Term, position: Term) -> None:
        if self.is_bits:
            lanes = lanes_of(value)
            (self.row + (position >> 3)).of(f"u{lanes.count}").store(lanes.to_bits(value), 0)
        else:
            self.row.store(value, position)

    def load(self, position: Term, shift: int, lanes: int) -> Term:
        """As stored: bits come as booleans."""
        if not self.is_bits:
            return self.row.load(position + shift, lanes)
        return self.code.lanes(lanes).from_bits(self.bits(position, shift, lanes))

    def bits(self, position: Term, shift: int, count: int) -> Term:
        """An i64 whose lowest `count` bits, or more, are those from this position on."""
        first, within = self.row + ((position >> 3) + shift // 8), shift % 8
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

    @contextmanager
    def each_word(self) -> Iterator[tuple[Term, Term]]:
        """Yields a position in the layer, and a bit for each neuron of the slice from there that sent."""
        code, (_, start, stop, _) = self.code, self.reading
        first, last = start - start % WORD, (stop - 1) - (stop - 1) % WORD
        with code.each(first, stop, WORD) as position:
            if self.frame.is_bits:
                bits = self.frame.bits(position, 0, WORD)
            else:
                bits = code.lanes(WORD).to_bits(self.frame.row.nonzero(position, WORD))
            if start % WORD:
                bits = select(position.eq(first), bits & (-1 << start % WORD), bits)
            if stop % WORD:
                bits = select(position.eq(last), bits & ((1 << stop % WORD) - 1), bits)
            yield position, bits

    @contextmanager
    def each_event(self) -> Iterator[Event]:
        with self.each_word() as (position, bits), each_bit(self.code, bits) as bit:
            amount = None if self.frame.is_bits else self.frame.row.load(position + bit).to(self.real)
            yield Event(position + bit - self.reading.start, amount)


@contextmanager
def each_bit(code: Function, bits: Term) -> Iterator[Term]:
    """The number of each bit that is set, from the lowest."""
    left = code.variable(bits)
    with code.repeat(lambda: left.get().ne(0)):
        bits = left.get()
        yield code.scalar.intrinsic("cttz", bits, ir.IntType(1)(1))
        left.set(bits & (bits - 1))


class EventLists:
    """The events of each step of a block, listed once for all the tiles that will use them."""

    def __init__(self, code: Function, events: plan.Events, program: plan.Program) -> None:
        self.code, self.events, self.program = code, events, program
        self.counts = code.slot(events.counts, "i64")

    def fill(self, within: Term, sent: Sent) -> None:
        code, (indices, amounts), lanes = self.code, self._lists(within), self.program.lanes
        count = code.variable(0)
        if self.program.can_compress:
            vector = code.lanes(lanes)
            with sent.each_word() as (position, bits), code.when(bits.ne(0)):
                for shift in range(0, min(WORD, sent.reading.stop), lanes):
                    part, end = bits.lshr(shift) & ((1 << lanes) - 1), count.get()
                    chosen = vector.from_bits(part)
                    sources = vector.numbers() + (position + (shift - sent.reading.start)).to("i32")
                    indices.store(compressed(sources, chosen), end)
                    if amounts:
                        amounts.store(
                            compressed(sent.frame.load(position, shift, lanes).to(sent.real), chosen), end
                        )
                    count.set(end + code.scalar.intrinsic("ctpop", part))
        else:
            with sent.each_event() as (source, amount):
                indices.store(source.to("i32"), count.get())
                if amounts and amount:
                    amounts.store(amount, count.get())
                count.set(count.get() + 1)
        self.counts.store(count.get(), within)

    def event(self, within: Term, number: Term) -> Event:
        indices, amounts = self._lists(within)
        return Event(indices.load(number).to("i64"), amounts.load(number) if amounts else None)

    def _lists(self, within: Term) -> tuple[Pointer, Pointer | None]:
        events, offset = self.events, within * self.events.capacity
        amounts = (
            None if events.amounts is None else self.code.slot(events.amounts, self.program.real) + offset
        )
        return self.code.slot(events.indices, "i32") + offset, amounts
