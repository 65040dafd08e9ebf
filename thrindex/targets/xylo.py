"""Map a network of LIF neurons onto Xylo's integers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from thrindex.ir.network import Connection, Network
from thrindex.numerics.arrays import Array
from thrindex.targets import mapping
from thrindex.targets.catalogue import chip_layer, chip_values
from thrindex.targets.mapping import FloatLayer, Measure

Matrix = Literal["in", "rec", "out"]
"""The chip has three matrices of int8 weights, and shifts each left by up to 7."""

STATE_LIMIT = 32767
MOST_INPUT_SPIKES, MOST_HIDDEN_SPIKES = 15, 31
"""From one source in one step."""
_HEADROOM = 1.5
"""On the largest voltage seen in calibration."""
_UNCALIBRATED_RANGE = 16
"""Without data, how many thresholds from 0 the voltage may go."""


def matrix_of(network: Network, connection: Connection) -> Matrix:
    return (
        "in"
        if mapping.is_from_input(connection)
        else "out"
        if connection.target.layer == network.output
        else "rec"
    )


def least_shift(weights: Sequence[Array]) -> int | None:
    """The smallest shift with which all of these are int8."""
    for shift in range(8):
        if all(
            ((each % (1 << shift) == 0) & (each >= -128 << shift) & (each <= 127 << shift)).all()
            for each in weights
        ):
            return shift
    return None


def map_to_xylo(network: Network, measure: Measure | None) -> Network:
    _require_its_wiring(network)
    floats = mapping.float_layers(network, "Xylo", True, measure)
    # The chip's current decays once before it first acts, and cannot be made instantaneous.
    dashes = {each.number: (_dash(each.cell.alpha, 0), _dash(each.cell.beta, 1)) for each in floats}
    gains = {
        each.number: each.cell.gain / (1 - each.cell.beta) / (2.0 ** dashes[each.number][1] - 1)
        for each in floats
    }
    ceilings = {each.number: _ceiling(each) for each in floats}
    largest = {
        (each.number, matrix): gains[each.number]
        * each.largest(lambda c, m=matrix: matrix_of(network, c) == m)  # type: ignore[misc]
        for each in floats
        for matrix in ("in", "rec", "out")
    }
    shifts = {}
    for matrix in ("in", "rec", "out"):
        sizes = np.concatenate(
            [np.zeros(0), *(ceilings[number] * largest[number, matrix] for number in ceilings)]
        )
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
        shifts[matrix] = min(max(int(typical / 127).bit_length() - 1, 0), 7)

    layers, notes = list(network.layers), []
    connections: dict[int, Connection] = {}
    for layer in floats:
        cell, old, (dash_mem, dash_syn) = layer.cell, network.layers[layer.number], dashes[layer.number]
        with np.errstate(divide="ignore"):
            limits = [(127 << shift) / largest[layer.number, matrix] for matrix, shift in shifts.items()]
        scale = layer.shared(np.minimum.reduce([ceilings[layer.number], *limits]))
        mapped, report = mapping.rounded_weights(
            layer, scale * gains[layer.number], lambda c: (1 << shifts[matrix_of(network, c)], -128, 127)
        )
        values: dict[str, Array | int] = {
            "dash_syn": dash_syn,
            "dash_mem": dash_mem,
            "threshold": np.clip(
                np.rint(scale * cell.threshold) + (not cell.fires_at_threshold), 1, STATE_LIMIT
            ),
            "bias": np.clip(np.rint(scale * mapping.steady_drive(layer)), -STATE_LIMIT, STATE_LIMIT),
            "most": 1 if layer.number == network.output else MOST_HIDDEN_SPIKES,
        }
        layers[layer.number] = chip_layer("Xylo", old.name, old.shape, network.precision, values)._replace(
            late=old.late
        )
        connections |= mapped
        tau_mem = mapping.obtained("tau_mem", cell.alpha, 1 - 0.5**dash_mem, network.dt)
        tau_syn = mapping.obtained("tau_syn", cell.beta, 1 - 0.5**dash_syn, network.dt)
        notes.append(f"{old.name}: {old.neuron} -> Xylo; {tau_mem}; {tau_syn}; {report}")
        if layer.number != network.output:
            notes.append(f"{old.name}: when driven hard it sends up to 31 spikes in a step, where it sent 1")

    built = mapping.with_mapped(network, layers, connections).advised(notes)

    def fits(connection: Connection) -> bool:
        matrix = matrix_of(network, connection)
        weights = [each.weights for each in built.connections if matrix_of(network, each) == matrix]
        return least_shift(weights) is not None

    rule = (
        "Xylo's weights are int8, times one power of 2 for each of its input, recurrent and output matrices"
    )
    mapping.require_whole_weights(built, connections, fits, rule)
    for number, each in enumerate(built.layers):
        parameters = chip_values(each, "Xylo", network.precision)
        most = 1 if number == network.output else MOST_HIDDEN_SPIKES
        if parameters is None or (parameters["most"] != most).any():
            cause = "an output sends at most 1 spike a step, and a hidden neuron 31"
            raise mapping.inexpressible(network, f"layer `{each.name}`", cause, f"give it `most = {most}`")
    return mapping.capped_input(built, MOST_INPUT_SPIKES)


def _require_its_wiring(network: Network) -> None:
    for connection in network.connections:
        what = f"`{network.connection_text(connection)}`"
        if connection.source.layer == network.output:
            fix = "make that layer a hidden one, and add an output layer that reads it"
            raise mapping.inexpressible(
                network, what, "the chip's outputs feed nothing", fix, connection.span
            )
        if mapping.is_from_input(connection) and connection.target.layer == network.output:
            cause, fix = "the chip's input reaches only hidden neurons", "put a hidden layer between them"
            raise mapping.inexpressible(network, what, cause, fix, connection.span)


def _dash(decay: Array, least: int) -> Array:
    """The shift whose loss in a step is nearest, as a ratio, to `1 - decay`."""
    midpoints = 0.5 ** np.arange(15) * np.sqrt(0.5)
    shifts: Array = np.maximum(((1 - decay)[:, None] < midpoints).sum(axis=1), least)
    return shifts


def _ceiling(layer: FloatLayer) -> Array:
    """The largest scale that keeps each neuron's voltage within 16 bits."""
    reach = _UNCALIBRATED_RANGE * layer.cell.threshold if layer.peak is None else _HEADROOM * layer.peak
    ceiling: Array = STATE_LIMIT / np.maximum(reach, abs(mapping.steady_drive(layer)))
    return ceiling
