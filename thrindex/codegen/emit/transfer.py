"""The routines that face the caller: input in, recordings out, and the count of synaptic operations."""

from typing import cast

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Frame, Sent
from thrindex.codegen.emit.function import Function, Pointer
from thrindex.codegen.emit.links import Values
from thrindex.codegen.memory import LINE
from thrindex.codegen.plan import ELEMENT_BITS, RANK_BITS, WORD, Job
from thrindex.limits import COUNT
from thrindex.numerics.elementary import floor
from thrindex.numerics.term import DType, Term, least, select

_LINE_BITS = 8 * LINE


def emit_input(code: Function, take: plan.TakeInput) -> None:
    first, count = code.arguments
    row_bytes = take.size * ELEMENT_BITS[take.frames.element] // 8
    rows = code.slot(take.caller, "u8") + code.slot(0, "i64").load(Job.ROW) * row_bytes
    with code.each(0, count) as within:
        given, frame = rows + within * row_bytes, Frame(code, take.frames, first + within).row.of("u8")
        if take.frames.element == "u8":
            code.in_pieces(row_bytes, 64, lambda offset, lanes: frame.copy(given, offset, lanes))
        else:
            _take_reals(code, take, given, frame, first + within)


def _take_reals(code: Function, take: plan.TakeInput, given: Pointer, frame: Pointer, step: Term) -> None:
    """One that is not finite is a fault. Seeing that here spares the caller a pass over the whole input."""
    element, bad = take.frames.element, code.variable(0)

    def copy(offset: Term, lanes: int) -> None:
        values = given.of(element).load(offset, lanes)
        frame.of(element, True).store(values, offset)
        bad.set(bad.get() | code.lanes(lanes).to_bits((values - values).ne(0)))

    code.in_pieces(take.size, _LINE_BITS // ELEMENT_BITS[element], copy)
    with code.when(bad.get().ne(0), likely=False):
        job = code.slot(0, "i64")
        job.store(least(job.load(Job.FAULT), step << RANK_BITS), Job.FAULT)


def emit_output(code: Function, program: plan.Program, give: plan.GiveOutput) -> None:
    first, count = code.arguments
    frames, start, stop, _ = give.source
    packed = give.element == "bit"
    width = -((start - stop) // WORD) if packed else stop - start
    rows = (
        code.slot(give.caller, "i64" if packed else give.element) + code.slot(0, "i64").load(Job.ROW) * width
    )
    with code.each(0, count) as within:
        row, frame = rows + within * width, Frame(code, frames, first + within)

        def word(offset: Term, length: int) -> None:
            bits = frame.bits(offset, start, length)
            row.store(bits if length == WORD else bits & ((1 << length) - 1), offset >> 6)

        def vector(offset: Term, lanes: int) -> None:
            values = frame.load(offset, start, lanes)
            row.store(values if frame.is_bits else values.to(cast(DType, give.element)), offset)

        def bytes_(offset: Term, length: int) -> None:
            """LLVM widens a mask only if it has whole bytes, or less than one."""
            code.in_pieces(
                length, WORD if length == WORD else 8, lambda more, lanes: vector(offset + more, lanes)
            )

        def words(offset: Term, length: int) -> None:
            if length == _LINE_BITS and start % 8 == 0:
                (row + (offset >> 6)).copy((frame.row + ((offset + start) >> 3)).of("i64"), 0, length // WORD)
            else:
                code.in_pieces(length, WORD, lambda more, bits: word(offset + more, bits))

        if packed:
            code.in_pieces(stop - start, _LINE_BITS, words)
        elif frame.is_bits:
            code.in_pieces(stop - start, WORD, bytes_)
        else:
            code.in_pieces(stop - start, program.lanes, vector)


def emit_count(code: Function, program: plan.Program, counting: plan.CountOperations) -> None:
    first, count = code.arguments
    frames, start, stop, _ = counting.source
    fan_out, total = Values(code, counting.fan_out, "i64"), code.variable(0)
    in_bulk = counting.fan_out.shared and frames.element in ("bit", "u8")
    with code.each(0, count) as within:
        sent = Sent(code, counting.source, first + within, program.real)

        def add_bytes(offset: Term, lanes: int) -> None:
            spikes = sent.frame.load(offset, start, lanes)
            if lanes > 1:
                spikes = code.lanes(lanes).intrinsic("vector.reduce.add", spikes, scalar=True)
            total.set(total.get() + spikes.to("i64"))

        if in_bulk and sent.frame.is_bits:
            sent.add_count(total)
        elif in_bulk:
            code.in_pieces(stop - start, WORD, add_bytes)
        else:
            with sent.each_event() as (source, amount):
                synapses = fan_out.load(source)
                if amount:
                    spikes = select(abs(amount) < COUNT, abs(amount), COUNT)
                    synapses = synapses * (0 - floor(-spikes)).to("i32").to("i64")
                total.set(total.get() + synapses)
    operations = total.get() * fan_out.load(first) if in_bulk else total.get()
    code.slot(0, "i64").accumulate(operations, Job.OPERATIONS)
    if counting.total is not None:
        code.slot(counting.total, "i64").accumulate(operations)
