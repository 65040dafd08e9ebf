"""Kernels for any pattern, with a delay on each synapse: in vectors along time, or event by event."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

from thrindex.codegen.emit.function import Pointer, lanes_of
from thrindex.codegen.emit.vectors import transposed
from thrindex.codegen.gradients.arguments import Site, multiply_add
from thrindex.numerics.term import Term

_CHAINS = 4
"""Sums that go side by side, since each step of one waits for the last."""


def transpose(site: Site, side: int, to_frames: bool) -> None:
    code, (frames, lines, size) = site.code, site.given
    with code.each(0, size, side) as column, code.each(site.first, site.stop, side) as row:
        in_frames = [frames[row + n] + column for n in range(side)]
        in_lines = [lines[column + n] + row for n in range(side)]
        origins, ends = (in_lines, in_frames) if to_frames else (in_frames, in_lines)
        for end, vector in zip(ends, transposed([each.load(0, side) for each in origins]), strict=True):
            (end.accumulate if to_frames else end.store)(vector)


@contextmanager
def _each_synapse(
    site: Site, run: Pointer, taps: Any, tap_count: int
) -> Iterator[tuple[Term, Term, Pointer]]:
    """The line at its other end, its delay in rows, and its taps."""
    entries, (line_base, weight_base) = site.given.runs.entries.start, (run.load(3), run.load(4))
    with site.code.each(run.load(1) * 2, run.load(2) * 2, 2) as entry:
        line, weight = (
            entries.load(entry).to("i64") + line_base,
            entries.load(entry + 1).to("i64") + weight_base,
        )
        yield line, taps.shifts.start.load(weight).to("i64"), taps.weights.start + weight * tap_count


def sum_lines(site: Site, vectors: int, lanes: int, tap_count: int, apart: int) -> None:
    """The second tap is summed from the same loads as the first, and moved by a step at the end."""
    code, (runs, taps, lines, sums) = site.code, site.given
    places, zero = range(0, vectors * lanes, lanes), code.lanes(lanes).constant(0, site.real)
    direction = 1 if apart > 0 else -1
    with code.each(site.first, site.stop, vectors * lanes) as row, code.each(0, runs.count_) as number:
        totals = [[code.variable(zero) for _ in range(tap_count)] for _ in places]
        with _each_synapse(site, runs.runs[number], taps, tap_count) as (line, shift, weights):
            delayed = lines[line] + (row - shift * direction)
            factors = [code.lanes(lanes).broadcast(weights.load(tap)) for tap in range(tap_count)]
            for place, pair in zip(places, totals, strict=True):
                vector = delayed.load(place, lanes)
                for factor, total in zip(factors, pair, strict=True):
                    total.set(multiply_add(vector, factor, total.get()))
        own = sums[runs.runs[number].load(0)] + row
        by_tap = [[pair[tap].get() for pair in totals] for tap in range(tap_count)]
        for place, vector in _joined(by_tap, apart).items():
            own.accumulate(vector, place)


def _joined(by_tap: list[list[Term]], apart: int) -> dict[int, Term]:
    """The first tap's vectors plus the second's moved by `apart` lanes, by where each starts."""
    machine, zero = lanes_of(by_tap[0][0]), by_tap[0][0].like(0)
    lanes = machine.count
    found = {number * lanes: vector for number, vector in enumerate(by_tap[0])}
    first = lanes * (apart > 0) - apart
    for second in by_tap[1:]:
        for number, pair in enumerate(pairwise([zero, *second, zero])):
            moved = machine.shuffle(*pair, range(first, first + lanes)) if lanes > 1 else pair[first]
            place = (number - (apart < 0)) * lanes
            found[place] = found[place] + moved if place in found else moved
    return found


def correlate_lines(site: Site, vectors: int, tap_count: int) -> None:
    code, lanes, (runs, taps, lines, gradients) = site.code, site.lanes, site.given
    places = range(0, vectors * lanes, lanes)
    with code.each(site.first, site.stop, vectors * lanes) as row, code.each(0, runs.count_) as number:
        own = gradients[runs.runs[number].load(0)] + row
        held = [
            [(own + taps.samples * tap).load(place, lanes) for tap in range(tap_count)] for place in places
        ]
        with _each_synapse(site, runs.runs[number], taps, tap_count) as (line, shift, sums):
            delayed = lines[line] + (row - shift)
            chains: list[list[Term]] = []
            for place, pair in zip(places, held, strict=True):
                vector = delayed.load(place, lanes)
                if len(chains) * tap_count < _CHAINS:
                    chains.append([vector * each for each in pair])
                else:
                    chains.append(
                        [multiply_add(vector, *each) for each in zip(pair, chains.pop(0), strict=True)]
                    )
            sums.accumulate(_folded(site, [reduce(add, each) for each in zip(*chains, strict=True)]))


def _folded(site: Site, totals: list[Term]) -> Term:
    """A lane with the sum of each of one or two vectors."""
    vector, width = totals[0], site.lanes
    if len(totals) == 2:
        half = 2 if site.real == "f32" else 1  # Of 16 bytes, within which shuffles are cheap.
        picks = [
            lane - lane % (2 * half) + lane % (2 * half) // 2 + lane % 2 * width for lane in range(width)
        ]
        first, second = (
            lanes_of(vector).shuffle(totals[0], totals[1], [n + by for n in picks]) for by in (0, half)
        )
        vector = first + second
    while width > max(len(totals), 2):
        width //= 2
        low, high = (site.code.lanes(width).shuffle(vector, vector, range(n, n + width)) for n in (0, width))
        vector = low + high
    if len(totals) == 2:
        return vector
    halves = (site.code.builder.extract_element(vector.raw, site.code.index(n).raw) for n in (0, 1))
    low, high = (Term(site.code.scalar, site.real, each) for each in halves)
    return low + high


def follow_events(site: Site, tap_count: int, to_taps: bool) -> None:
    code, (events, runs, taps, frames) = site.code, site.given
    with (
        code.each(site.first, site.stop) as row,
        site.each_event(events, row) as (source, amount),
        _each_synapse(site, runs.runs[source], taps, tap_count) as (target, shift, weights),
    ):
        for tap in range(tap_count):
            pair = weights + tap, frames[row + shift + taps.samples * tap] + target
            total, added = pair if to_taps else pair[::-1]
            total.store(multiply_add(added.load(), amount, total.load()))
