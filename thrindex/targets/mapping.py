"""What mapping float neurons onto any chip's integer ones involves."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from thrindex.diagnostics import Code, Error, Span, error
from thrindex.ir.design import INPUT, Conv
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Connection, Layer, Network
from thrindex.ir.recognise import Unrecognised
from thrindex.numerics import elementary
from thrindex.numerics.arrays import ARRAYS, Array
from thrindex.targets.catalogue import chip_values
from thrindex.targets.leaky import Leaky, recognise_leaky
from thrindex.targets.quantise import weight_error
from thrindex.targets.wiring import by_synapse, largest_weights


class Activity(NamedTuple):
    """What one layer did on some data."""

    spikes: Array
    """For each neuron."""
    peaks: tuple[Array, ...]
    """For each state, each neuron's largest size."""


Measure = Callable[[], Sequence[Activity]]
"""What each layer of the float network does on calibration data."""


class FloatLayer(NamedTuple):
    number: int
    cell: Leaky
    incoming: dict[int, Connection]
    bias: Array
    """All that is added to `x` at each step, for each neuron."""
    peak: Array | None
    """On calibration data, how far each neuron's `v` went from 0."""

    def largest(self, wanted: Callable[[Connection], bool] = lambda _: True) -> Array:
        """For each neuron, the size of its largest weight among these connections."""
        largest = np.zeros(len(self.bias))
        for connection in filter(wanted, self.incoming.values()):
            part = largest[connection.target.start : connection.target.stop]
            np.maximum(part, largest_weights(connection), out=part)
        return largest

    def shared(self, scale: Array) -> Array:
        """The neurons of a convolution's channel share weights, and so must share a scale: their least."""
        convolved = [each.target for each in self.incoming.values() if isinstance(each.pattern, Conv)]
        if len(set(convolved)) > 1:
            return np.full_like(scale, scale.min())
        for target in convolved:
            channels = scale[target.start : target.stop].reshape(target.shape[0], -1)
            channels[:] = channels.min(axis=1, keepdims=True)
        return scale


def inexpressible(network: Network, what: str, cause: str, fix: str, span: Span | None = None) -> Error:
    return error(
        Code.INEXPRESSIBLE, f"`{network.target.name}` cannot express {what}", span, cause=cause, fix=fix
    )


def float_layers(network: Network, neuron: str, subtracts: bool, measure: Measure | None) -> list[FloatLayer]:
    """The layers that are not the chip's `neuron` already. All of them must be LIF with the chip's reset."""
    if network.input and not network.input.spiking:
        fix = "encode it before it reaches the model, and declare the input as `spikes`"
        raise inexpressible(network, f"the input `{network.input.name}`", "the chip takes only spikes", fix)
    cells, faults = {}, []
    reset = "subtract" if subtracts else "zero"
    for number, layer in enumerate(network.layers):
        if chip_values(layer, neuron, network.precision) is not None:
            continue
        try:
            cells[number] = recognise_leaky(layer)
        except Unrecognised as reason:
            fix = f"use `LIF(reset = {reset})` from `std.neurons`, or `{neuron}` from `std.chips`"
            faults.append(
                inexpressible(network, f"layer `{layer.name}`, a `{layer.neuron}`", str(reason), fix)
            )
            continue
        if cells[number].subtracts != subtracts:
            cause = (
                "the chip subtracts the threshold after a spike"
                if subtracts
                else "the chip resets to zero, and cannot subtract"
            )
            fix = f"give the layer `reset = {reset}`, and train it again"
            faults.append(inexpressible(network, f"the reset of layer `{layer.name}`", cause, fix))
    if faults:
        raise Error(*(fault.diagnostics[0] for fault in faults))

    activity, layers = measure() if measure and cells else None, []
    for number, cell in cells.items():
        incoming = {n: each for n, each in enumerate(network.connections) if each.target.layer == number}
        bias = np.zeros(len(cell.alpha))
        for connection in incoming.values():
            bias[connection.target.start : connection.target.stop] += (
                0 if connection.bias is None else connection.bias
            )
        # States are seen after the reset, which may have hidden a threshold's worth.
        peak = activity[number].peaks[cell.voltage] + cell.threshold if activity else None
        layers.append(FloatLayer(number, cell, incoming, bias, peak))
    return layers


def steady_drive(layer: FloatLayer) -> Array:
    """What biases add to `v` at each step, once the current has settled. Chips add it straight to `v`."""
    drive: Array = layer.cell.gain * layer.bias / (1 - layer.cell.beta) + layer.cell.offset
    return drive


def rounded_weights(
    layer: FloatLayer, factor: Array, grid: Callable[[Connection], tuple[int, int, int]]
) -> tuple[dict[int, Connection], str]:
    """Its connections with weights times `factor`, on a grid of (spacing, least, most); and a report."""
    connections, pairs, clipped = {}, [], 0
    for number, connection in layer.incoming.items():
        spacing, least, most = grid(connection)
        scale = by_synapse(connection, factor[connection.target.start : connection.target.stop])
        nearest = np.rint(connection.weights * scale / spacing)
        weights = np.asarray(np.clip(nearest, least, most) * spacing)
        clipped += int(np.count_nonzero(nearest * spacing != weights))
        pairs.append((connection.weights, weights / scale))
        connections[number] = connection._replace(weights=weights.astype(connection.weights.dtype), bias=None)
    return connections, weight_error(pairs) + f", {clipped:,} saturated" * bool(clipped)


def obtained(name: str, wanted: Array, got: Array, dt: Fraction) -> str:
    """Describe a decay as the time constants asked for and obtained."""

    def taus(decay: Array) -> str:
        ends = np.array([decay.min(), decay.max()], np.float64)
        with np.errstate(all="ignore"):
            seconds = float(dt) / abs(elementary.log(ARRAYS.constant(ends, "f64")).raw)
        texts = (
            quantity_text(float(f"{each:.4g}"), TIME) if np.isfinite(each) else "infinite" for each in seconds
        )
        return " to ".join(dict.fromkeys(texts))

    return f"{name} {taus(wanted)} -> {taus(got)}"


def with_mapped(network: Network, layers: Sequence[Layer], connections: Mapping[int, Connection]) -> Network:
    """With the chip's layers, and with those of its connections that were mapped, by their numbers."""
    everything = tuple(connections.get(number, each) for number, each in enumerate(network.connections))
    return network._replace(layers=tuple(layers), connections=everything)


def capped_input(network: Network, most: int) -> Network:
    given = network.input
    if given is None or (given.max_count or most + 1) <= most:
        return network
    note = f"{given.name}: a count above {most} in one bin becomes {most}, which is all that the chip takes"
    return network._replace(input=given._replace(max_count=most)).advised([note])


def require_whole_weights(
    network: Network, mapped: Mapping[int, Connection], fits: Callable[[Connection], bool], rule: str
) -> None:
    """Connections into layers written in the chip's own neuron must suit the chip as they are."""
    for number, connection in enumerate(network.connections):
        if number not in mapped and not (
            fits(connection) and (connection.bias is None or not connection.bias.any())
        ):
            what, cause = (
                f"`{network.connection_text(connection)}`",
                f"{rule}, and a bias is a parameter of the neuron",
            )
            raise inexpressible(
                network, what, cause, "change them, or map a float `LIF` instead", connection.span
            )


def is_from_input(connection: Connection) -> bool:
    return connection.source.layer == INPUT
