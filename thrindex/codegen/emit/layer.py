"""The routine that steps one layer: propagation and the neuron update, fused tile by tile."""

import math
from collections.abc import Iterator

from thrindex.codegen import plan
from thrindex.codegen.emit.convolution import ConvolveKernel
from thrindex.codegen.emit.frames import Frame
from thrindex.codegen.emit.function import Function, Index
from thrindex.codegen.emit.history import HistoryKernel
from thrindex.codegen.emit.links import DirectKernel, Kernel, Site, Values
from thrindex.codegen.emit.neurons import Neurons, coefficients_of
from thrindex.codegen.emit.rows import RowsKernel
from thrindex.codegen.emit.sparse import ScatterKernel, TallyKernel
from thrindex.codegen.emit.spread import SpreadKernel
from thrindex.codegen.emit.team import record_least
from thrindex.codegen.memory import LINE
from thrindex.codegen.plan import RANK_BITS, Identity, Job
from thrindex.ir.step import NOISE, all_finite, time_at
from thrindex.numerics import noise
from thrindex.numerics.term import Term, least, select

_WIDE = 1024
"""Neurons, beyond which their states may not all fit in the nearest cache."""


def emit_layer(code: Function, program: plan.Program, layer: plan.StepLayer) -> None:
    (first, count), identity = code.arguments, code.slot(layer.identity, "i64")
    neurons: tuple[Index, Index] = 0, layer.tiles * layer.tile_width
    if layer.parts > 1:
        neurons = identity.load(Identity.START), identity.load(Identity.STOP)
    _Layer(Site(code, program, layer, first, 1 if layer.depth == 1 else count, *neurons)).emit()


def _kernel(site: Site, link: plan.Link) -> Kernel:
    match link.kernel:
        case plan.Rows() as rows:
            return RowsKernel(site, link, rows)
        case plan.Spread() as spread:
            return SpreadKernel(site, link, spread)
        case plan.History() as history:
            return HistoryKernel(site, link, history)
        case plan.Direct() as direct:
            return DirectKernel(site, link, direct)
        case plan.Scatter() as scatter:
            return ScatterKernel(site, link, scatter)
        case plan.Tally() as tally:
            return TallyKernel(site, link, tally)
        case plan.Convolve() as conv:
            return ConvolveKernel(site, link, conv)


class _Layer:
    def __init__(self, site: Site) -> None:
        code, layer = site.code, site.layer
        self.site, self.code, self.layer = site, code, layer
        self.real, self.lanes = site.program.real, layer.lanes
        self.vector = code.lanes(self.lanes)
        self.job, self.identity = code.slot(0, "i64"), code.slot(layer.identity, "i64")
        self.kernels = [_kernel(site, link) for link in layer.links]
        self.biases = [link.bias and Values(code, link.bias, self.real) for link in layer.links]
        self.coefficients = coefficients_of(site)

    def emit(self) -> None:
        code, layer, (*_, first, count, start, stop) = self.code, self.layer, self.site
        width, turn = layer.tile_width, first.quot(layer.depth) + self.job.load(Job.SAMPLE)
        if layer.parts > 1 and layer.sends and layer.sends.element == "bit":
            self._claim_frames(layer.sends)
        for kernel in self.kernels:
            kernel.prepare()
        with code.to_and_fro(start, stop, width, turn) as tile, code.each(0, count) as within:
            for kernel, offset in self._reaching(tile):
                kernel.start_step(offset, within)
            shared = self._shared_by_step(first + within - layer.rule.start)
            frames = {
                state: Frame(code, each, first + within)
                for state, each in ((None, layer.sends), *layer.recorded)
                if each
            }
            alarm = code.variable(self.vector.constant(0, self.real))
            is_wide = layer.depth == 1 and width > _WIDE
            vectors = (
                code.to_and_fro(0, width, self.lanes, turn) if is_wide else code.each(0, width, self.lanes)
            )
            with vectors as in_tile:
                ports = self._ports(tile + in_tile, in_tile, within)
                neurons = Neurons(self.site, self.coefficients, tile + in_tile, first + within, shared)
                is_checked = neurons.step(ports, frames, alarm)
            if is_checked and layer.is_checked:
                with code.when(self.vector.any(~(abs(alarm.get()) < math.inf)), likely=False):
                    self._find_fault(tile, first + within, frames.get(None))

    def _claim_frames(self, frames: plan.Frames) -> None:
        """Other cores have read these lines. To wait for each in turn would cost more than the step."""
        code, site = self.code, self.site
        with code.each(0, site.steps) as within, code.each(site.start, site.stop, 8 * LINE) as neuron:
            Frame(code, frames, site.first + within).row.prefetch(neuron >> 3, to_write=True)

    def _find_fault(self, tile: Term, now: Term, sent: Frame | None) -> None:
        """There may be none: the alarm, a sum, may have overflowed, or have come from lanes that pad."""
        code, layer, rule = self.code, self.layer, self.layer.rule
        with code.each(tile, least(tile + layer.tile_width, layer.size)) as neuron:
            values = [
                code.slot(layer.states[state].slot, self.real).load(neuron)
                for state, following, hidden in rule.updates
                if rule.graph[following].type == "real" and not hidden
            ]
            finite = all_finite([*values, sent.row.load(neuron)] if sent and not sent.is_bits else values)
            assert finite is not None
            with code.when(~finite):
                fault = (now << RANK_BITS) | self.identity.load(Identity.RANK)
                if layer.parts > 1:
                    record_least(self.job + Job.FAULT, fault)
                else:
                    self.job.store(least(self.job.load(Job.FAULT), fault), Job.FAULT)

    def _is_whole(self, link: plan.Link) -> bool:
        return link.stop - link.start == self.layer.size

    def _reaching(self, position: Term) -> Iterator[tuple[Kernel, Term]]:
        """Each kernel and its offset, inside a test of whether it reaches this tile or vector."""
        for kernel in self.kernels:
            link = kernel.link
            reaches = (
                None
                if self._is_whole(link)
                else (position >= link.base) & (position < link.base + link.extent)
            )
            with self.code.when(reaches):
                yield kernel, position - link.base

    def _neurons(self, position: Term) -> Term:
        return self.vector.numbers() + position.to("i32")

    def _ports(self, position: Term, in_tile: Term, within: Term) -> dict[int, Term]:
        zero = self.vector.constant(0, self.real)
        totals = {link.port: self.code.variable(zero) for link in self.layer.links}
        begun = set()
        for (kernel, offset), bias in zip(self._reaching(position), self.biases, strict=True):
            link, arrived = kernel.link, kernel.arrivals(offset, in_tile, within)
            if bias:
                arrived = arrived + bias.load(offset, self.lanes)
            if not self._is_whole(link):
                neurons = self._neurons(position)
                arrived = select((neurons >= link.start) & (neurons < link.stop), arrived, 0)
            # A sum from +0 is never -0, so adding the first to +0 would change nothing.
            totals[link.port].set(totals[link.port].get() + arrived if link.port in begun else arrived)
            begun.add(link.port)
        return {port: total.get() for port, total in totals.items()}

    def _shared_by_step(self, now: Term) -> dict[int | None, tuple[Term, ...]]:
        """The key of each random call site, and under None the time."""
        shared: dict[int | None, tuple[Term, ...]] = {}
        for node in self.layer.rule.graph:
            if node.op == "time":
                ratio = self.code.slot(self.layer.dt, "f64")
                shared[None] = (time_at(now, (ratio.load(0), ratio.load(1)), self.real),)
            elif node.op in NOISE:
                seed, sample = self.job.load(Job.SEED), self.job.load(Job.SAMPLE)
                number = self.identity.load(Identity.NUMBER)
                shared[node.attr[0]] = noise.site_key(seed, sample, number, node.attr[0], now)
        return {key: tuple(map(self.vector.broadcast, terms)) for key, terms in shared.items()}
