"""The kernels that bring a connection's arrivals to a layer."""

from typing import NamedTuple

from thrindex.codegen import plan
from thrindex.codegen.emit.frames import Frame, Sent
from thrindex.codegen.emit.function import Function, Index, Pointer
from thrindex.numerics.term import Term, select


class Site(NamedTuple):
    """The routine that a kernel is part of. It takes `steps` steps, from `first`."""

    code: Function
    program: plan.Program
    layer: plan.StepLayer
    first: Term
    steps: Index
    start: Index
    stop: Index
    """The neurons that this call steps, in whole tiles."""


class Values:
    """An array or its one shared value, which is loaded where this is made: outside the loops."""

    def __init__(self, code: Function, values: plan.Values, element: str) -> None:
        self._array = code.slot(values.slot, element)
        self._code, self._shared = code, self._array.load() if values.shared else None

    def load(self, index: Term, lanes: int = 1) -> Term:
        return (
            self._code.lanes(lanes).broadcast(self._shared)
            if self._shared
            else self._array.load(index, lanes)
        )


class Kernel:
    """The layer calls these from its outermost loop to its innermost. `within` counts steps from the
    first of the call, and an `offset` counts neurons from the link's `base`."""

    def __init__(self, site: Site, link: plan.Link) -> None:
        self.site, self.code, self.link = site, site.code, link
        self.real, self.lanes = site.program.real, site.layer.lanes

    def sent(self, within: Term) -> Sent:
        return Sent(self.code, self.link.source, self.site.first + within, self.real)

    def prepare(self) -> None:
        """Before any tile."""
        with self.code.each(0, self.site.steps) as within:
            self.prepare_step(within, self.sent(within))

    def prepare_step(self, within: Term, sent: Sent) -> None:
        """For each step, before any tile."""

    def start_step(self, offset: Term, within: Term) -> None:
        """Before a tile takes a step."""

    def arrivals(self, offset: Term, in_tile: Term, within: Term) -> Term:
        """The sums for one vector of neurons."""
        raise NotImplementedError


class DirectKernel(Kernel):
    def __init__(self, site: Site, link: plan.Link, direct: plan.Direct) -> None:
        super().__init__(site, link)
        self.weights = Values(site.code, direct.weights, self.real)

    def arrivals(self, offset: Term, in_tile: Term, within: Term) -> Term:
        source = self.link.source
        frame = Frame(self.code, source.frames, self.site.first + within - source.lag)
        sent = frame.load(offset, source.start - (self.link.start - self.link.base), self.lanes)
        weights = self.weights.load(offset, self.lanes)
        return 0 + (select(sent, weights, 0) if frame.is_bits else sent.to(self.real) * weights)


class PendingKernel(Kernel):
    """Sums gather in rows of memory, which the layer reads and clears."""

    overwrites = False
    """Whether the kernel writes whole rows, which then need no clearing."""

    def __init__(self, site: Site, link: plan.Link, pending: plan.Pending) -> None:
        super().__init__(site, link)
        self.pending, self.sums = pending, site.code.slot(pending.slot, self.real)
        self.lead = link.start - link.base

    def row(self, within: Term) -> Term:
        return (within if self.pending.mask is None else self.site.first + within) * self.pending.stride

    def place(self, start: Term, offset: Term) -> Pointer:
        if self.pending.mask is None:
            return self.sums + start + offset
        return self.sums + ((start + offset.to("i64")) & self.pending.mask)

    def arrivals(self, offset: Term, in_tile: Term, within: Term) -> Term:
        place = self.place(self.row(within), offset)
        sums = place.load(0, self.lanes)
        if not self.overwrites:
            place.store(sums.like(0))
        return sums
