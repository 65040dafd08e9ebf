"""What one step of a network means."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from thrindex.ir.design import INPUT
from thrindex.ir.engine import Fault, Probe, dt_ratio, history_key, history_steps, pending_key
from thrindex.ir.graph import Node
from thrindex.ir.network import Network
from thrindex.ir.schedule import step_order
from thrindex.ir.step import dtype_of, rule_of, step, time_at
from thrindex.ir.synapses import list_synapses
from thrindex.limits import COUNT
from thrindex.numerics import noise
from thrindex.numerics.arrays import ARRAYS, NUMPY_TYPES, Array
from thrindex.numerics.term import Term


class Interpreter:
    def __init__(self, network: Network, probes: Sequence[Probe]) -> None:
        self.network, self.probes = network, probes
        self.order = step_order(network)
        self.rules = [rule_of(layer, network.precision) for layer in network.layers]
        self.synapses = [list_synapses(connection) for connection in network.connections]

    def simulation(self) -> "Interpretation":
        return Interpretation(self)


class Interpretation:
    """`sent` and `pending` are rings: step `n` is row `n % len(ring)`."""

    parts = 1

    def __init__(self, engine: Interpreter) -> None:
        self.engine, self.network = engine, engine.network
        self.real = NUMPY_TYPES[self.network.precision]
        self.reset(0, 0)

    def reset(self, seed: int, sample: int) -> None:
        network = self.network
        self.step, self.seed, self.sample = 0, seed, sample
        self.states = [
            [np.full(layer.size, state.initial) for state in layer.states] for layer in network.layers
        ]
        self.sent = {
            source: np.zeros((steps + 1, math.prod(network.source(source).shape)), self.real)
            for source, steps in history_steps(network).items()
        }
        self.pending = [
            np.zeros((c.pending_steps + 1, c.target.size), self.real) for c in network.connections
        ]

    def bind(self, inputs: Array | None, outputs: Sequence[Array], operations: Array, steps: int) -> None:
        self.bound = inputs, outputs, operations, steps

    def release(self) -> None:
        self.bind(None, (), np.zeros(0), 0)

    def advance(self) -> Fault | None:
        inputs, outputs, operations, steps = self.bound
        for sample in range(len(operations)):
            if sample:
                self.reset(self.seed, self.sample + 1)
            for row in range(steps):
                sent = {} if inputs is None else {INPUT: inputs[sample, row]}
                with np.errstate(all="ignore"):
                    if (layer := self._step(sent)) is not None:
                        return Fault(self.sample, self.step, layer)
                operations[sample] += self._operations()
                for probe, output in zip(self.engine.probes, outputs, strict=True):
                    seen = sent[probe.layer] if probe.state is None else self.states[probe.layer][probe.state]
                    seen = seen[probe.start : probe.stop]
                    if probe.packed:
                        seen = np.packbits(np.pad(seen, (0, -len(seen) % 64)), bitorder="little").view("<u8")
                    output[sample, row] = seen
                self.step += 1
        return None

    def assist(self, part: int) -> None:
        """It offers nothing."""

    def want_help(self, wanted: bool) -> None:
        """It works alone."""

    def timing(self) -> None:
        """It measures nothing."""

    def state(self, layer: int, number: int) -> Array:
        return self.states[layer][number]

    def in_flight(self) -> dict[str, Array]:
        return {key: ring[rows] for key, ring, rows in self._rings()}

    def set_in_flight(self, arrays: Mapping[str, Array]) -> None:
        for key, ring, rows in self._rings():
            ring[:] = 0
            ring[rows] = arrays[key]

    def _rings(self) -> list[tuple[str, Array, Array]]:
        past = [(history_key(source), ring, self.step + 1) for source, ring in self.sent.items()]
        future = [(pending_key(number), ring, self.step) for number, ring in enumerate(self.pending)]
        return [
            (key, ring, (first + np.arange(len(ring) - 1)) % len(ring))
            for key, ring, first in past + future
            if len(ring) > 1
        ]

    def _step(self, sent: dict[int, Array]) -> int | None:
        """Step every layer, adding what it sends to `sent`. Returns the first that is no longer finite."""
        self._send(INPUT, sent)
        for number in self.engine.order:
            layer = self.network.layers[number]
            ports = np.zeros((len(layer.ports), layer.size), self.real)
            for index, connection in enumerate(self.network.connections):
                if connection.target.layer == number:
                    arrived = (
                        self._by_source(index) if connection.order == "source" else self._by_emission(index)
                    )
                    total = arrived if connection.bias is None else arrived + connection.bias
                    ports[connection.port, connection.target.start : connection.target.stop] += total
            if not self._step_neurons(number, ports, sent):
                return number
            self._send(number, sent)
        return None

    def _send(self, source: int, sent: Mapping[int, Array]) -> None:
        if source in self.sent:
            self.sent[source][self.step % len(self.sent[source])] = sent[source]

    def _by_source(self, index: int) -> Array:
        """Each target sums from +0, in ascending order of source."""
        connection, synapses = self.network.connections[index], self.engine.synapses[index]
        history, arrived = self.sent[connection.source.layer], np.zeros(connection.target.size, self.real)
        amounts = history[
            (self.step - synapses.delays) % len(history), connection.source.start + synapses.sources
        ]
        np.add.at(arrived, synapses.targets, amounts * synapses.weights)
        return arrived

    def _by_emission(self, index: int) -> Array:
        """Each target sums from +0, by step of emission and then by source."""
        connection, synapses, pending = (
            self.network.connections[index],
            self.engine.synapses[index],
            self.pending[index],
        )
        history, source = self.sent[connection.source.layer], connection.source
        amounts = history[(self.step - connection.min_delay) % len(history), source.start : source.stop]
        (active,) = amounts.nonzero()
        used, which = synapses.leaving(active)
        rows = (self.step + synapses.delays[used] - connection.min_delay) % len(pending)
        places = rows * connection.target.size + synapses.targets[used]
        np.add.at(pending.reshape(-1), places, amounts[active][which] * synapses.weights[used])
        arrived: Array = pending[self.step % len(pending)].copy()
        pending[self.step % len(pending)] = 0
        return arrived

    def _step_neurons(self, number: int, ports: Array, sent: dict[int, Array]) -> bool:
        layer, states, real = self.network.layers[number], self.states[number], self.network.precision
        now = ARRAYS.constant(self.step - layer.start, "i64")

        def leaf(node: Node) -> Term:
            if node.op == "time":
                numerator, denominator = (ARRAYS.constant(each, "f64") for each in dt_ratio(self.network))
                return time_at(now, (numerator, denominator), real)
            arrays = states if node.op == "state" else ports if node.op == "port" else layer.coefficients
            return ARRAYS.constant(arrays[node.attr[0]].copy(), dtype_of(node.type, real))

        def words(site: int) -> noise.Words:
            seed, sample, owner = (ARRAYS.constant(each, "i64") for each in (self.seed, self.sample, number))
            neurons = ARRAYS.constant(np.arange(layer.size), "i32")
            return noise.threefry(noise.site_key(seed, sample, owner, site, now), (neurons, now.to("i32")))

        stepped = step(self.engine.rules[number], ARRAYS, now, leaf, words)
        for state, value in stepped.states.items():
            states[state][:] = value.raw
        if stepped.output is not None:
            sent[number] = np.broadcast_to(stepped.output.raw, layer.size)
        return stepped.finite is None or bool(stepped.finite.raw.all())

    def _operations(self) -> int:
        """One for each spike that leaves through one synapse at this step. A fraction of a spike is one."""
        total = 0
        for connection, synapses in zip(self.network.connections, self.engine.synapses, strict=True):
            source = connection.source
            if self.network.source(source.layer).spiking:
                history = self.sent[source.layer]
                spikes = np.ceil(
                    np.minimum(abs(history[self.step % len(history), source.start : source.stop]), COUNT)
                )
                total += int(spikes.astype(np.int64) @ np.diff(synapses.starts))
        return total
