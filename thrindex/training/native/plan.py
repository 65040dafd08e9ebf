"""What the threads of a training share: the schedule, each layer's two steps, and the packed values."""

import math
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.codegen.gradients.calls import Kernels
from thrindex.codegen.memory import padded, round_up
from thrindex.ir.design import INPUT, All
from thrindex.ir.network import Network
from thrindex.ir.recipe import Recipe
from thrindex.ir.schedule import in_cycles, schedule
from thrindex.numerics.arrays import Array
from thrindex.passes.adjoint import Adjoint, Operand, adjoint
from thrindex.training.native.delayed import Delayed
from thrindex.training.native.dense import Dense
from thrindex.training.native.link import Synapses, Wiring

_ROOMY_BYTES = 256 << 20
"""Beyond this for one thread's frames, fewer samples go through together."""


class Slot(NamedTuple):
    """A value that a pass takes: of a connection, or for the last two kinds of a layer."""

    kind: Literal["weights", "bias", "delays", "coefficient", "state"]
    owner: int
    number: int = 0


Values = dict[Slot, Array]


class Plan:
    def __init__(
        self,
        network: Network,
        learned: Collection[Slot],
        blurs: Mapping[int, float],
        recipe: Recipe,
        input_gradient: bool = False,
    ) -> None:
        """`blurs` has the most blur of each connection whose delays are learned."""
        self.network, self.learned, self.kernels = network, learned, Kernels(network.precision)
        self.groups, self.cyclic = schedule(network), in_cycles(network)
        self.incoming: list[list[int]] = [[] for _ in network.layers]
        for number, connection in enumerate(network.connections):
            self.incoming[connection.target.layer].append(number)
        self.hidden = [
            number
            for number, layer in enumerate(network.layers)
            if number != network.output and layer.neuron != "sum" and layer.output is not None
        ]
        self.dropped = self.hidden if recipe.dropout else []
        self.upstream = self._after_learned(input_gradient)
        """The layers whose gradient is of use."""
        self.adjoints = [self._adjoint(number, recipe) for number in range(len(network.layers))]
        self.learned = self._reached()
        """Those on which the output has a derivative."""

        cells = sum(layer.size * (len(layer.states) + len(layer.ports) + 2) for layer in network.layers)
        cells += sum(3 * each.source.size + each.target.size for each in network.connections)
        self.sample_bytes = cells * network.steps * self.kernels.dtype.itemsize
        limits.require_memory(self.sample_bytes, "the steps of one sample", fix="train with a smaller T")
        self.samples = 8 if self.cyclic else 4
        while self.samples > 1 and self.samples * self.sample_bytes > _ROOMY_BYTES:
            self.samples //= 2
        self.samples = min(self.samples, self.kernels.lanes)

        self.synapses = [
            self._synapses(number, blurs.get(number)) for number in range(len(network.connections))
        ]
        self.constants: dict[tuple[int, Operand], Array] = {}
        self.values: Values = {}
        fixed: Values = {}
        for number, layer in enumerate(network.layers):
            fixed |= {Slot("coefficient", number, n): each for n, each in enumerate(layer.coefficients)}
            fixed |= {Slot("state", number, n): each.initial for n, each in enumerate(layer.states)}
            for n, reach in enumerate(self.adjoints[number].reach):
                self._set(number, Operand("reach", n), np.array(reach, self.kernels.dtype))
        for number, connection in enumerate(network.connections):
            fixed |= {Slot("weights", number): connection.weights, Slot("delays", number): connection.delays}
            fixed |= {} if connection.bias is None else {Slot("bias", number): connection.bias}
        self.load(fixed, {})

    def load(self, values: Values, blurs: Mapping[int, float]) -> None:
        """Take new values for some slots."""
        self.values |= values
        connections = self.network.connections
        for number in {slot.owner for slot in values if slot.kind in ("weights", "delays")}:
            weights, delays = self.values[Slot("weights", number)], self.values[Slot("delays", number)]
            self.synapses[number].load(weights, delays, blurs.get(number, 0))
        for slot, value in values.items():
            if slot.kind == "coefficient" or slot.kind == "state":
                self._set(slot.owner, Operand(slot.kind, slot.number), value)
        biased = (connections[slot.owner] for slot in values if slot.kind == "bias")
        for layer, port in {(each.target.layer, each.port) for each in biased}:
            total = np.zeros(self.network.layers[layer].size, self.kernels.dtype)
            for number in self.incoming[layer]:
                target, bias = connections[number].target, self.values.get(Slot("bias", number))
                if connections[number].port == port and bias is not None:
                    total[target.start : target.stop] += np.repeat(bias, target.size // bias.size)
            self._set(layer, Operand("bias", port), total)

    def learns(self, connection: int) -> bool:
        return Slot("weights", connection) in self.learned or Slot("delays", connection) in self.learned

    def _reached(self) -> list[Slot]:
        network, heard, waiting = self.network, {self.network.output}, [self.network.output]
        for layer in waiting:
            for connection in (network.connections[number] for number in self.incoming[layer]):
                source = connection.source.layer
                if Operand("port", connection.port) in self.adjoints[layer].reached and source not in heard:
                    heard.add(source)
                    waiting += [source] * (source != INPUT)
        places = {slot: self.operand(slot) for slot in self.learned}
        return [
            s for s, (layer, own) in places.items() if layer in heard and own in self.adjoints[layer].reached
        ]

    def operand(self, slot: Slot) -> tuple[int, Operand]:
        """The layer, and the operand of its step, through which a slot acts."""
        if slot.kind == "coefficient" or slot.kind == "state":
            return slot.owner, Operand(slot.kind, slot.number)
        connection = self.network.connections[slot.owner]
        return connection.target.layer, Operand("bias" if slot.kind == "bias" else "port", connection.port)

    def _set(self, layer: int, operand: Operand, value: Array) -> None:
        """In place, since kernels hold its address."""
        size = self.network.layers[layer].size
        row = padded(value.reshape(-1), 0, round_up(size, self.kernels.lanes))
        self.constants.setdefault((layer, operand), row)[:] = row

    def _after_learned(self, input_gradient: bool) -> set[int]:
        found = {self.operand(slot)[0] for slot in self.learned} | ({INPUT} if input_gradient else set())
        for layers, _ in self.groups:
            sources = (
                self.network.connections[n].source.layer for layer in layers for n in self.incoming[layer]
            )
            if not found.isdisjoint([*layers, *sources]):
                found.update(layers)
        return found

    def _adjoint(self, number: int, recipe: Recipe) -> Adjoint:
        incoming = [self.network.connections[each] for each in self.incoming[number]]
        ports = {Operand("port", each.port) for each in incoming}
        given = ports | {Operand("bias", each.port) for each in incoming if each.bias is not None}
        given |= {Operand("kept")} if number in self.dropped else set()
        own = {operand for layer, operand in map(self.operand, self.learned) if layer == number}
        return adjoint(self.network.layers[number], self.network.precision, given, ports | own, recipe)

    def _synapses(self, number: int, blur: float | None) -> Synapses:
        connection = self.network.connections[number]
        sends_back = connection.source.layer in self.upstream
        wiring = Wiring(
            connection,
            self.kernels,
            self.network.steps,
            self.samples,
            number in self.cyclic,
            sends_back,
            blur,
        )
        is_plain = blur is None and connection.min_delay == connection.max_delay
        return Dense(wiring) if is_plain and isinstance(connection.pattern, All) else Delayed(wiring)

    def size(self, layer: int) -> int:
        return math.prod(self.network.source(layer).shape)
