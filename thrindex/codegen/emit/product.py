"""A matrix product over the steps of a block, for the kernels that meet dense activity.

It adds each target's arrivals by ascending source, as events would. A product with 0 changes no sum.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

from thrindex.codegen import plan
from thrindex.codegen.emit.function import Pointer, Variable
from thrindex.codegen.emit.links import Kernel
from thrindex.codegen.emit.machine import Lanes
from thrindex.codegen.memory import round_up
from thrindex.numerics.term import DType, Term, least, select

_SAMPLED = 7
"""One step in this many tells how dense a block is."""


class Multiplier:
    def __init__(self, kernel: Kernel, product: plan.Product) -> None:
        site, source = kernel.site, kernel.link.source
        self.kernel, self.code, self.product, self.real = kernel, site.code, product, kernel.real
        self.vector, self.steps = site.code.lanes(site.program.lanes), site.code.index(site.steps)
        self.start, self.sources = source.start, source.stop - source.start
        self.is_chosen = site.code.variable(site.code.scalar.constant(0, "bool"))

    def prepare(self, otherwise: Callable[[], None]) -> None:
        """Choose whether this block is a product."""
        code, product = self.code, self.product
        is_dense = code.scalar.constant(1, "bool")
        if product.from_percent:
            sampled = code.variable(0)
            with code.each(0, self.steps, _SAMPLED) as within:
                self.kernel.sent(within).add_count(sampled)
            most = (self.steps + (_SAMPLED - 1)).quot(_SAMPLED) * self.sources
            is_dense = (sampled.get() * 100 >= most * product.from_percent) & (self.steps >= product.steps)
        self.is_chosen.set(is_dense)
        self.either(self._convert, otherwise)

    def either(self, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if self.product.from_percent:
            self.code.either(self.is_chosen.get(), then, otherwise)
        else:
            then()

    def multiply(
        self, weights: Pointer, stride: int, sums_at: Callable[[Term, Term], Pointer], afresh: bool
    ) -> None:
        """Add to a tile's sums for each step, or set them. A few steps beyond the block are given zeros."""
        code, product, lanes = self.code, self.product, self.vector.count
        chunk = product.chunk or self.sources

        def columns(first: Term, within: Term, column: Term, width: int) -> None:
            steps = [within + step for step in range(product.steps)]
            zeros = code.slot(product.zeros, self.real)
            frames = [self._amounts(step).unless(step >= self.steps, zeros) for step in steps]
            kept = [[sums_at(step, column + place) for place in range(0, width, lanes)] for step in steps]
            has_begun = first.ne(0) | (not afresh)
            sums = [resumed(self.vector, each, has_begun) for each in kept]
            # Each group of steps asks for a different part of the next chunk.
            ahead = chunk * stride + (within.quot(product.steps) & (product.vectors - 1)) * lanes
            with code.each(first, least(first + chunk, self.sources)) as number:
                row = weights + (number * stride + column)
                if product.chunk:
                    row.prefetch(ahead, level=2)
                loaded = [row.load(place, lanes) for place in range(0, width, lanes)]
                for frame, totals in zip(frames, sums, strict=True):
                    amount = self.vector.broadcast(frame.load(number))
                    for weight, total in zip(loaded, totals, strict=True):
                        total.set(total.get() + weight * amount)
            for each, totals in zip(kept, sums, strict=True):
                keep(each, totals)

        with code.each(0, self.sources, chunk) as first, code.each(0, self.steps, product.steps) as within:
            code.in_pieces(
                self.kernel.site.layer.tile_width, product.vectors * lanes, partial(columns, first, within)
            )

    def _convert(self) -> None:
        code, vector = self.code, self.vector
        if self.product.amounts is not None:
            with code.each(0, self.steps) as within, code.each(0, self.sources, vector.count) as first:
                sent = self.kernel.sent(within).frame.load(first, self.start, vector.count)
                amounts = select(sent, vector.constant(1, self.real), 0) if sent.dtype == "bool" else sent
                self._amounts(within).store(amounts.to(self.real), first)

    def _amounts(self, within: Term) -> Pointer:
        if self.product.amounts is None:
            return self.kernel.sent(within).frame.row + self.start
        return self.code.slot(self.product.amounts, self.real) + within * round_up(
            self.sources, self.vector.count
        )


def resumed(vector: Lanes, kept: list[Pointer], has_begun: Term | None) -> list[Variable]:
    """Sums in registers: those that were kept if they have begun, and otherwise 0."""
    code = vector.function
    sums = [code.variable(vector.constant(0, cast(DType, place.element))) for place in kept]
    if has_begun:
        with code.when(has_begun):
            for place, total in zip(kept, sums, strict=True):
                total.set(place.load(0, vector.count))
    return sums


def keep(kept: list[Pointer], sums: list[Variable]) -> None:
    for place, total in zip(kept, sums, strict=True):
        place.store(total.get())
