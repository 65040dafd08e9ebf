"""One thread's memory for a few samples, and the two passes over it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np

from thrindex.codegen.gradients.calls import Bound, Call
from thrindex.codegen.gradients.kernels import StepCells
from thrindex.ir.design import INPUT
from thrindex.ir.engine import dt_ratio
from thrindex.ir.schedule import Group
from thrindex.ir.step import dtype_of
from thrindex.numerics.arrays import Array
from thrindex.passes.adjoint import Cell, Operand
from thrindex.training.native.link import Frames
from thrindex.training.native.plan import Plan

SENT, ACTIVITY = Operand("sent"), Operand("activity")
_SPARE_ROWS = 32
"""For vectors and squares that overhang the last step."""


class Cells:
    """The arrays of one layer, by operand. A state that the backward step reads is kept for every step."""

    def __init__(self, plan: Plan, number: int, seed: int) -> None:
        self.plan, self.number, self.size = plan, number, plan.size(number)
        self.rows, samples = plan.network.steps * plan.samples, plan.samples
        delays = [0] + [
            plan.network.connections[each].max_delay for each in plan.incoming[number] * (number != INPUT)
        ]
        self._beyond = (min(max(delays), plan.network.steps) + 1) * samples
        self.arrays: dict[Operand, Array] = {}
        self.identity = np.array([seed, number, *[0] * samples], np.int64)

    def __getitem__(self, operand: Operand) -> Array:
        plan = self.plan
        if operand.kind == "port":
            operand = operand._replace(is_gradient=False)  # Its gradient takes its place.
        if operand.kind == "next":
            state = operand._replace(kind="state")
            return self[state][plan.samples * self._is_taped(state) :]
        if operand.kind in ("bias", "coefficient", "reach") and not operand.is_gradient:
            return plan.constants[self.number, operand][np.newaxis]
        if operand not in self.arrays:
            rows = {"sent": self.rows + _SPARE_ROWS, "port": self.rows + self._beyond + _SPARE_ROWS}
            rows |= {"bias": 1, "coefficient": 1, "state": plan.samples + self.rows * self._is_taped(operand)}
            is_state = operand.kind == "state" and not operand.is_gradient
            kind = plan.network.layers[self.number].states[operand.number].type if is_state else "real"
            dtype = dtype_of(kind, plan.network.precision)
            self.arrays[operand] = plan.kernels.matrix(rows.get(operand.kind, plan.samples), self.size, dtype)
        return self.arrays[operand]

    def by_step(self, operand: Operand, count: int) -> Array:
        """`[T, sample, neuron]`."""
        frames = self[operand][: self.rows]
        return frames.reshape(-1, self.plan.samples, frames.shape[1])[:, :count, : self.size]

    @cached_property
    def forward(self) -> Bound:
        return self._bind(self.plan.adjoints[self.number].forward, False)

    @cached_property
    def backward(self) -> Bound:
        return self._bind(self.plan.adjoints[self.number].backward, True)

    def of_kind(self, *kinds: str) -> list[tuple[Operand, Array]]:
        return [(operand, array) for operand, array in self.arrays.items() if operand.kind in kinds]

    def _is_taped(self, operand: Operand) -> bool:
        if self.number not in self.plan.upstream or operand.kind != "state" or operand.is_gradient:
            return False
        forward, backward, *_ = self.plan.adjoints[self.number]
        return operand in backward.operands and operand._replace(kind="next") in forward.operands

    def _bind(self, cell: Cell, is_backward: bool) -> Bound:
        plan, table = self.plan, []
        for operand in cell.operands:
            array = self[operand]
            stride = array.shape[1] * (len(array) > 1)
            state = operand._replace(kind="state") if operand.kind == "next" else operand
            is_timed = operand.kind in ("sent", "port") or self._is_taped(state)
            table.append((array.ctypes.data, stride * plan.samples * is_timed, stride))
        operands = np.array(table, np.int64).reshape(-1, 3)
        kernel = StepCells(operands, self.size, plan.samples, self.identity, dt_ratio(plan.network))
        return plan.kernels.bind(kernel, cell.rule, is_backward)


def _fill(places: Array, samples: Array) -> None:
    """Spare places repeat a sample. Their gradient is 0, but on zeros a neuron's slope might be NaN."""
    places[: len(samples)] = samples
    if len(samples) < len(places):
        places[len(samples) :] = samples[0]


class Tape:
    def __init__(self, plan: Plan, seed: int) -> None:
        self.plan, self.network = plan, plan.network
        numbers = range(INPUT if plan.network.input else 0, len(plan.network.layers))
        self.cells = {number: Cells(plan, number, seed) for number in numbers}
        self.links = []
        for synapses, connection in zip(plan.synapses, plan.network.connections, strict=True):
            source, target = connection.source, connection.target
            sent = (self.cells[source.layer][each][:, source.start :] for each in (SENT, SENT.gradient))
            port = self.cells[target.layer][Operand("port", connection.port)][:, target.start :]
            self.links.append(synapses.link(Frames(next(sent), next(sent), port)))
        for number in range(len(plan.network.layers)):
            for operand in plan.adjoints[number].forward.operands:
                self.cells[number][operand]
        states = (plan.operand(slot) for slot in plan.learned if slot.kind == "state")
        self._initial = {place: np.zeros(plan.size(place[0]), plan.kernels.dtype) for place in states}
        self.count = 0
        """The samples of the latest forward pass."""
        self._upstream = plan.upstream
        self._senders = {each.source.layer for each in plan.network.connections}
        self._scripts: dict[object, Array] = {}

    def forward(self, x: Array | None, numbers: Array, kept: Mapping[int, Array]) -> Array:
        """From `[sample, T, feature]` to the output's `[T, sample, neuron]`. `numbers` key the noise."""
        plan, self.count = self.plan, len(numbers)
        densities: dict[int, float] = {}
        if x is not None:
            _fill(self.cells[INPUT].by_step(SENT, plan.samples).swapaxes(0, 1), x)
            densities[INPUT] = int(np.count_nonzero(x)) / x.size
        for group in plan.groups:
            for number in group.layers:
                self._start(number, numbers, kept)
            for link in self._incoming(group):
                source = self.network.connections[link].source.layer
                self.links[link].begin(None if link in plan.cyclic else densities[source])
            self._run(group, self._steps_forward)
            for number in group.layers:
                if number in self._senders:
                    counts = self.activity(number)
                    densities[number] = float(counts.sum()) / (counts.size * self.network.steps)
        return self.cells[self.network.output].by_step(SENT, self.count)

    def backward(self, gradient: Array, penalties: Mapping[int, float], to_input: bool = False) -> None:
        """Given the output's gradient. A spike also gets its layer's penalty times its neuron's count."""
        plan = self.plan
        self._upstream = plan.upstream if to_input else plan.upstream - {INPUT}
        for number in self._upstream:
            cells = self.cells[number]
            for operand, array in cells.of_kind("sent", "state", "activity", "port"):
                if operand.is_gradient or operand.kind == "port":
                    array[0 if operand.is_gradient else cells.rows :] = 0
            if number in penalties:
                cells[ACTIVITY.gradient][: self.count] = cells[ACTIVITY][: self.count] * penalties[number]
        self.cells[self.network.output].by_step(SENT.gradient, self.count)[...] = gradient
        for group in reversed(plan.groups):
            if group.layers[0] in plan.upstream:
                for link in self._incoming(group):
                    self.links[link].turn()
                self._run(group, self._steps_backward)
        for (layer, state), total in self._initial.items():
            total += self.cells[layer][state.gradient][: self.count, : len(total)].sum(axis=0)

    def clear(self) -> None:
        """Forget the gradients that have been added up."""
        sums = [link.sums for number, link in enumerate(self.links) if self.plan.learns(number)]
        sums += [array for cells in self.cells.values() for _, array in cells.of_kind("bias", "coefficient")]
        for array in (*sums, *self._initial.values()):
            array.fill(0)

    def sum_of(self, layer: int, operand: Operand) -> Array:
        """The gradient of a bias, a coefficient or an initial state, for each neuron."""
        cells = self.cells[layer]
        return (
            self._initial[layer, operand]
            if operand.kind == "state"
            else cells[operand.gradient][0, : cells.size]
        )

    def activity(self, layer: int) -> Array:
        """`[sample, neuron]`: its spikes, or for a signal the steps at which it was not 0."""
        return self.cells[layer][ACTIVITY][: self.count, : self.cells[layer].size]

    def _start(self, number: int, numbers: Array, kept: Mapping[int, Array]) -> None:
        cells = self.cells[number]
        _fill(cells.identity[2:], numbers)
        for operand, array in cells.of_kind("port", "activity", "state", "kept"):
            if operand.kind == "kept":
                _fill(array[:, : cells.size], kept[number] if number in kept else np.ones(1))
            elif operand.kind != "state":
                array.fill(0)
            elif not operand.is_gradient:
                initial = self.plan.constants[number, operand]
                array[: self.plan.samples, : len(initial)] = initial

    def _incoming(self, group: Group) -> list[int]:
        return [link for layer in group.layers for link in self.plan.incoming[layer]]

    def _run(self, group: Group, steps: Callable[[Group], Iterator[Call]]) -> None:
        key = (
            group,
            steps,
            INPUT in self._upstream,
            *(self.links[link].by_event for link in self._incoming(group)),
        )
        if key not in self._scripts:
            self._scripts[key] = np.array(list(steps(group)), np.int64)
        self.plan.kernels.run(self._scripts[key])

    def _blocks(self, group: Group) -> list[tuple[int, int]]:
        steps = self.network.steps
        length = group.horizon or steps
        return [(first, min(first + length, steps)) for first in range(0, steps, length)]

    def _steps_forward(self, group: Group) -> Iterator[Call]:
        plan = self.plan
        for link in self._incoming(group):
            if link not in plan.cyclic:
                yield from self.links[link].arrive(0, self.network.steps)
        for first, stop in self._blocks(group):
            for layer in group.layers:
                for link in plan.incoming[layer]:
                    if link in plan.cyclic:
                        yield from self.links[link].arrive(first, stop)
                yield self.cells[layer].forward(first, stop - first)

    def _steps_backward(self, group: Group) -> Iterator[Call]:
        plan, connections, steps = self.plan, self.network.connections, self.network.steps
        inner = [link for link in self._incoming(group) if link in plan.cyclic]
        for first, stop in reversed(self._blocks(group)):
            for layer in reversed(group.layers):
                for link in (link for link in inner if connections[link].source.layer == layer):
                    yield from self.links[link].send_back(first, stop)
                yield self.cells[layer].backward(first, stop - first)
                for link in (link for link in inner if connections[link].target.layer == layer):
                    yield from self.links[link].receive(first, stop)
        for link in self._incoming(group):
            sends_back = connections[link].source.layer in self._upstream
            if link not in inner and (sends_back or plan.learns(link)):
                yield from self.links[link].receive(0, steps)
                yield from self.links[link].send_back(0, steps) if sends_back else ()
            if plan.learns(link):
                yield from self.links[link].learn()
