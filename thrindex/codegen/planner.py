"""Schedule a network for one processor, and lay out its memory.

Time goes in blocks. Within a block a layer takes all its steps before the next layer starts, one tile of
its neurons at a time, so that the tile's weights and states stay in cache. The layers of a cycle take turns
as often as its shortest delay requires.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from thrindex.codegen import plan
from thrindex.codegen.hoist import hoisted
from thrindex.codegen.kernels import LinkPlanner, PendingRing
from thrindex.codegen.memory import LINE, Arena, Caller, Place, Slots, Target, padded, round_up
from thrindex.codegen.ranges import most_arriving, most_sent, short_nodes
from thrindex.codegen.simplify import narrowest_counter, poisson_table, with_real_counts
from thrindex.codegen.sparse import with_matrices
from thrindex.codegen.tiling import TILE_VECTORS, Tiling, tiling_of
from thrindex.ir.design import INPUT, All, OneToOne
from thrindex.ir.engine import Probe, dt_ratio, history_steps
from thrindex.ir.network import Connection, Network
from thrindex.ir.schedule import step_order
from thrindex.ir.step import Rule, dtype_of, rule_of
from thrindex.ir.synapses import fan_out
from thrindex.numerics.arrays import NUMPY_TYPES, Array

_MOST_STEPS = 128
_CACHE_BYTES = 256 << 10
"""What the steps of a block may hand from one layer to the next, and still find in cache."""
_NARROWED_FROM = 2048
"""Neurons stepped one step at a time, from which it pays to keep a counter in fewer bytes."""


class Ring(NamedTuple):
    """Frames, apart from the slot through which one call sees them."""

    place: Place
    element: plan.Element
    rows: int
    row_bytes: int
    flags: int | None

    def frames(self, slots: Slots) -> plan.Frames:
        return plan.Frames(slots.add(self.place), *self[1:])


class Planner:
    """`table` says what each slot points to. The other attributes let a simulation find its state."""

    def __init__(
        self,
        network: Network,
        probes: Sequence[Probe],
        vector_bytes: int,
        byte_input: bool,
        *,
        compact: bool = False,
        counting: bool = True,
        parts: Mapping[int, int] | None = None,
        timed: bool = False,
        is_open: bool = False,
    ) -> None:
        """`byte_input` is whether the input comes as counts in u8, and not as reals. A `compact` plan takes
        one step at a time in as little memory as it can. `counting` is of synaptic operations. `parts`
        says how many threads may share each layer, and a `timed` plan keeps what a profile needs.
        In one that `is_open`, the caller may write any value to an integer state."""
        self._is_open, self.connections = is_open, len(network.connections)
        self._counting, self._parts, self._timed = counting, parts or {}, timed
        self._own_layers, self._given = len(network.layers), network
        self.order = step_order(network)
        self.network, self._groups, self._incoming = hoisted(
            network if compact else with_matrices(network), wanted=not compact
        )
        self.probes, self.vector_bytes = probes, vector_bytes
        self.itemsize = NUMPY_TYPES[network.precision].itemsize
        self.lanes = max(vector_bytes // self.itemsize, 8)  # Spikes are stored a byte or more at a time.
        self.arena = Arena(compact)
        self.table: list[Target] = [None] * len(plan.Table)
        self.sent: dict[int, Ring] = {}
        self.states: dict[tuple[int, int], Place] = {}
        self.stored_as: dict[tuple[int, int], str] = {}
        self.pending: dict[int, PendingRing] = {}
        self.kernels: dict[int, plan.Kernel] = {}
        """By connection."""
        self.operations: dict[int, Place] = {}
        """By connection, in a timed plan."""
        self.served: list[int | None] = []
        """For each call, the layer whose work it does, if any."""
        self._initial: list[tuple[Place, Array]] = []
        self._recorded: dict[tuple[int, int | None], Ring] = {}
        self._routines: dict[str, tuple[int, plan.Routine]] = {}
        self._input_element: plan.Element = "u8" if byte_input else network.precision
        self.program = self._program()

    def initial_states(self) -> Array:
        image = np.zeros(self.program.copied_bytes, np.uint8)
        for place, array in self._initial:
            image[place.offset : place.offset + array.nbytes] = array.view(np.uint8)
        return image

    def _program(self) -> plan.Program:
        network, groups = self.network, self._groups
        block = min(
            self._affordable([layer], group.horizon is not None, 1 if self.arena.compact else _MOST_STEPS)
            for group in groups
            for layer in group.layers
        )
        tilings: dict[int, Tiling] = {}
        for layers, horizon in groups:
            depth = block if horizon is None else self._affordable(layers, False, min(horizon, block))
            tilings |= {layer: self._tiling(layer, depth) for layer in layers}

        padding = max(tiling.bounds[-1] - network.layers[number].size for number, tiling in tilings.items())
        self._margins = 8 * plan.WORD, round_up(8 * (padding + 2 * plan.WORD), LINE)
        """Bytes before and after a ring of frames that lanes outside a slice may read, and then ignore."""

        lags = history_steps(network)
        if network.input:
            self.sent[INPUT] = self._ring(
                self._input_element, math.prod(network.input.shape), block, lags.get(INPUT, 0), INPUT
            )
        for number, tiling in tilings.items():
            if network.layers[number].output is not None:
                element = self._element(Probe(number, None, 0, 0))
                self.sent[number] = self._ring(
                    element, tiling.tiles * tiling.width, block, lags.get(number, 0), number
                )
        for probe in self.probes:
            if probe.state is not None and probe[:2] not in self._recorded:
                tiling = tilings[probe.layer]
                self._recorded[probe[:2]] = self._ring(
                    self._element(probe), tiling.tiles * tiling.width, block, 0
                )

        self.parts = parts = max(len(each.bounds) - 1 for each in tilings.values())
        team = self._whole_table_slot(8 * plan.MAILBOX_FIELDS * parts) if parts > 1 else None
        stages = [plan.Stage((self._take_input(),), block)] if network.input else []
        shared, most = self.arena.sizes["scratch"], 0
        rank = {layer: place for place, layer in enumerate(self.order)}
        for layers, _ in groups:
            calls = []
            for layer in layers:
                self.arena.sizes["scratch"] = (
                    shared  # Event lists last for one call, so layers share their room.
                )
                calls.append(self._step_layer(layer, rank.get(layer, 0), tilings[layer]))
                most = max(most, self.arena.sizes["scratch"])
            stages.append(plan.Stage(tuple(calls), tilings[layers[0]].depth))
        self.arena.sizes["scratch"] = most
        counts = [
            self._count(number, each)
            for number, each in enumerate(self._given.connections)
            if self._counting and network.source(each.source.layer).spiking
        ]
        stages.append(plan.Stage((*counts, *map(self._give_output, range(len(self.probes)))), block))
        ticks = self._whole_table_slot(8 * len(self.served)) if self._timed else None
        routines = tuple(routine for _, routine in self._routines.values())
        sizes = self.arena.sizes
        compress = self.vector_bytes == 64
        return plan.Program(
            network.precision,
            self.lanes,
            compress,
            block,
            routines,
            tuple(stages),
            sizes["states"],
            sizes["cleared"],
            self.vector_bytes >= 32,
            team,
            ticks,
        )

    def _whole_table_slot(self, size_bytes: int) -> plan.Slot:
        self.table.append(self.arena.reserve("scratch", size_bytes))
        return len(self.table) - 1

    def _element(self, probe: Probe) -> plan.Element:
        """How frames hold a state or an output. Counts of spikes are reals, ready to multiply weights."""
        kind = probe.type(self.network)
        return (
            "bit"
            if kind == "bool"
            else "i64"
            if kind == "int" and probe.state is not None
            else self.network.precision
        )

    def _affordable(self, layers: Sequence[int], in_cycle: bool, most: int) -> int:
        """How many steps of these layers fit in cache. Reusing dense weights is worth more room."""
        bits, weight_bytes = 1, 0
        for number in layers:
            size = self.network.layers[number].size
            watched = {probe[:2] for probe in self.probes if probe.layer == number}
            bits += size * sum(plan.ELEMENT_BITS[self._element(Probe(*each, 0, 0))] for each in watched)
            for connection in (self.network.connections[index] for index in self._incoming[number]):
                source = connection.source.layer
                element = self._input_element if source == INPUT else self._element(Probe(source, None, 0, 0))
                bits += connection.source.size * plan.ELEMENT_BITS[element]
                if isinstance(connection.pattern, All):
                    weight_bytes += connection.weights.nbytes
                elif not in_cycle and not isinstance(connection.pattern, OneToOne):
                    bits += connection.target.size * self.itemsize * 8
        return max(min(8 * max(_CACHE_BYTES, weight_bytes // 2) // bits, most), 1)

    def _tiling(self, layer: int, depth: int) -> Tiling:
        incoming = [self.network.connections[index] for index in self._incoming[layer]]
        parts = self._parts.get(self._served(layer), 1)
        return tiling_of(
            self.network.layers[layer],
            incoming,
            self.vector_bytes,
            self.lanes,
            self.itemsize,
            depth,
            parts,
            self.arena.compact,
            bool(self._narrow_states(layer, depth)),
        )

    def _narrow_states(self, number: int, depth: int) -> dict[int, str]:
        layer = self.network.layers[number]
        if depth > 1 or layer.size < _NARROWED_FROM:
            return {}
        return {
            index: kind for index in range(len(layer.states)) if (kind := narrowest_counter(layer, index))
        }

    def _short_nodes(self, number: int, rule: Rule) -> tuple[int, ...]:
        network = self._given
        if not any(node.type == "int" for node in rule.graph):
            return ()
        ports: dict[int, float] = defaultdict(float)
        for index in self._incoming[number]:
            if index >= self.connections:  # It passes on a connection that has been hoisted.
                (index,) = self._incoming[self.network.connections[index].source.layer]
            connection = network.connections[index]
            if (source := connection.source.layer) == INPUT:
                sent = 255 if self._input_element == "u8" else math.inf
            else:
                sent = most_sent(rule_of(network.layers[source], rule.real), network.layers[source])
            ports[connection.port] += most_arriving(connection, sent)
        return short_nodes(rule, network.layers[number], None if self._is_open else ports)

    def _served(self, layer: int) -> int:
        """The layer itself, or that for which it sums a connection ahead of time."""
        if layer < self._own_layers:
            return layer
        return self.network.connections[self.connections + layer - self._own_layers].target.layer

    def _ring(
        self, element: plan.Element, size: int, block: int, lag: int, source: int | None = None
    ) -> Ring:
        rows = 1 << (block + lag - 1).bit_length()
        row_bytes = (
            round_up(size, plan.WORD if element in ("bit", "u8") else 16) * plan.ELEMENT_BITS[element] // 8
        )
        flags = None
        if self._parts:  # So that threads seldom write to the same line.
            row_bytes = round_up(row_bytes, LINE)
        is_sparse = source not in (None, INPUT) and self.network.layers[source or 0].spiking
        if is_sparse and element != "bit" and not self.arena.compact:
            flags, row_bytes = row_bytes, row_bytes + round_up(size, 8 * LINE) // 8
        margins = self._least_margins(element, source) if self.arena.compact else self._margins
        place = self.arena.reserve("cleared" if lag else "scratch", rows * row_bytes + sum(margins))
        return Ring(place._replace(offset=place.offset + margins[0]), element, rows, row_bytes, flags)

    def _least_margins(self, element: plan.Element, source: int | None) -> tuple[int, int]:
        """A scan reads whole words. `Direct` reads whole vectors, to the end of its target's last tile."""
        patterns = [each.pattern for each in self.network.connections if each.source.layer == source]
        before, after = 0, plan.WORD if patterns or element == "bit" else 0
        if any(isinstance(pattern, OneToOne) for pattern in patterns):
            before, after = self.lanes, after + TILE_VECTORS * self.lanes
        bits = plan.ELEMENT_BITS[element]
        return round_up(before * bits, 64) // 8, round_up(after * bits, 64) // 8

    def _call(self, routine: plan.Routine, slots: Slots, layer: int | None = None) -> plan.Call:
        number, _ = self._routines.setdefault(repr(routine), (len(self._routines), routine))
        call = plan.Call(number, len(self.table), len(slots.parts[0]))
        self.table += chain.from_iterable(slots.parts)
        self.served.append(layer)
        return call

    def _take_input(self) -> plan.Call:
        slots, size = Slots(), math.prod(self.network.source(INPUT).shape)
        return self._call(
            plan.TakeInput(slots.add(Caller(None)), self.sent[INPUT].frames(slots), size), slots
        )

    def _reading(self, connection: Connection, slots: Slots, lag: int) -> plan.Reading:
        source = connection.source
        return plan.Reading(self.sent[source.layer].frames(slots), source.start, source.stop, lag)

    def _count(self, number: int, connection: Connection) -> plan.Call:
        slots, synapses = Slots(), fan_out(connection).astype(np.int64)
        values = plan.Values(slots.add(synapses), bool(synapses.min() == synapses.max()))
        total = None
        if self._timed:
            self.operations[number] = self.arena.reserve("scratch", 8)
            total = slots.add(self.operations[number])
        return self._call(plan.CountOperations(self._reading(connection, slots, 0), values, total), slots)

    def _give_output(self, number: int) -> plan.Call:
        slots, probe = Slots(), self.probes[number]
        ring = self.sent[probe.layer] if probe.state is None else self._recorded[probe[:2]]
        kind = probe.type(self.network)
        element = (
            "u8"
            if kind == "bool" and not probe.packed
            else "i32"
            if (kind, probe.state) == ("int", None)
            else ring.element
        )
        source = plan.Reading(ring.frames(slots), probe.start, probe.stop)
        return self._call(plan.GiveOutput(source, slots.add(Caller(number)), element), slots)

    def _step_layer(self, number: int, rank: int, tiling: Tiling) -> plan.Call:
        layer, real, bounds = self.network.layers[number], self.network.precision, tiling.bounds
        slots, length = Slots(len(bounds) - 1), bounds[-1]
        linker, links = LinkPlanner(self.arena, slots, tiling, layer.size, self.network.steps), []
        for index in self._incoming[number]:
            connection = self.network.connections[index]
            links.append(linker.link(connection, self._reading(connection, slots, connection.min_delay)))
            self.kernels[index] = links[-1].kernel
            if linker.ring:
                self.pending[index] = linker.ring
        rule = with_real_counts(rule_of(layer, real))
        short = self._short_nodes(number, rule)
        leaves = {(node.op, node.attr[0]) for node in map(rule.graph.__getitem__, short) if node.attr}
        states, narrow = [], self._narrow_states(number, tiling.depth)
        narrow |= {index: "i32" for op, index in leaves if op == "state"}
        for index, state in enumerate(layer.states):
            self.stored_as[number, index] = element = narrow.get(index) or dtype_of(state.type, real)
            initial = padded(state.initial.reshape(-1).astype(NUMPY_TYPES[element]), 0, length)
            self.states[number, index] = place = self.arena.reserve("states", initial.nbytes)
            self._initial.append((place, initial))
            states.append(plan.Stored(slots.add(place), element))
        coefficients = [
            plan.Values(slots.add(padded(a, 0, length) if a.ndim else a), not a.ndim)
            for index, given in enumerate(layer.coefficients)
            for a in [given.astype(np.int32) if ("coefficient", index) in leaves else given]
        ]
        recorded = [
            (state, ring)
            for (owner, state), ring in self._recorded.items()
            if owner == number and state is not None
        ]
        tables = [(node, poisson_table(layer, node, real)) for node in layer.graph if node.op == "poisson"]
        sites = Counter(node.attr[0] for node, _ in tables)
        routine = plan.StepLayer(
            rule,
            layer.size,
            tiling.tiles,
            tiling.width,
            tiling.depth,
            tiling.together,
            len(bounds) - 1,
            tuple(links),
            tuple(states),
            tuple(coefficients),
            tuple(
                (node.attr[0], slots.add(table[0]), table[1])
                for node, table in tables
                if table and sites[node.attr[0]] == 1
            ),
            short,
            number < self._own_layers,
            slots.add_each(lambda part: np.array([number, rank, *bounds[part : part + 2]], np.int64)),
            slots.add(dt_ratio(self.network)),
            self.sent[number].frames(slots) if number in self.sent else None,
            tuple((state, ring.frames(slots)) for state, ring in recorded),
        )
        return self._call(routine, slots, self._served(number))
