"""Map a network of LIF neurons onto Loihi 2's integers."""

import numpy as np

from thrindex.ir.network import Connection, Layer, Network
from thrindex.numerics.arrays import Array
from thrindex.targets import mapping
from thrindex.targets.catalogue import chip_layer
from thrindex.targets.mapping import FloatLayer, Measure

STATE_LIMIT = (1 << 23) - 1
_LARGEST_WEIGHT = 254
_LARGEST_BIAS = 4095
"""In units of 64, which is the exponent that netx files give a bias."""
_HEADROOM = 1.5
"""On the largest voltage seen in calibration."""
_UNCALIBRATED_RANGE = 16
"""Without data, how many thresholds below 0 the voltage may go."""


def map_to_loihi(network: Network, measure: Measure | None) -> Network:
    layers, notes = list(network.layers), []
    connections: dict[int, Connection] = {}
    for layer in mapping.float_layers(network, "Loihi", False, measure):
        cell, old = layer.cell, network.layers[layer.number]
        units = _threshold_units(layer)
        scale = layer.shared(units / cell.threshold)
        mapped, report = mapping.rounded_weights(layer, scale * cell.gain, lambda _: (2, -128, 127))
        # The chip fires above its threshold. One unit less makes a weight equal to the threshold fire too.
        threshold = np.clip(np.rint(scale * cell.threshold) - cell.fires_at_threshold, 0, (1 << 17) - 1)
        values = {
            "i_decay": np.clip(np.rint(4096 * (1 - cell.beta)), 1, 4096),
            "v_decay": np.clip(np.rint(4096 * (1 - cell.alpha)), 0, 4095),
            "threshold": threshold,
            "bias": 64 * np.clip(np.rint(scale * mapping.steady_drive(layer)), -_LARGEST_BIAS, _LARGEST_BIAS),
        }
        layers[layer.number] = chip_layer("Loihi", old.name, old.shape, network.precision, values)._replace(
            late=old.late
        )
        connections |= mapped
        taus = [mapping.obtained("tau_mem", cell.alpha, 1 - values["v_decay"] / 4096, network.dt)]
        taus += [mapping.obtained("tau_syn", cell.beta, 1 - values["i_decay"] / 4096, network.dt)] * bool(
            cell.beta.any()
        )
        notes.append(f"{old.name}: {old.neuron} -> Loihi; {'; '.join(taus)}; {report}")
    rule = "Loihi's weights are even numbers from -256 to 254, times one power of 2 for the connection"
    mapping.require_whole_weights(network, connections, _fits, rule)
    return mapping.capped_input(mapping.with_mapped(network, layers, connections).advised(notes), 1)


def loihi_relay(network: Network, name: str, count: int) -> tuple[Layer, int]:
    """It forgets its current at once and is reset by each spike, so it repeats just what arrives."""
    return chip_layer("Loihi", name, (count,), network.precision, {"i_decay": 4096, "threshold": 1}), 2


def _threshold_units(layer: FloatLayer) -> Array:
    """Each neuron's threshold in units of weight: as many as keep its weights, bias and voltage in range."""
    cell = layer.cell
    reach = _UNCALIBRATED_RANGE * cell.threshold if layer.peak is None else _HEADROOM * layer.peak
    with np.errstate(divide="ignore"):
        limits = (
            _LARGEST_WEIGHT / (cell.gain * layer.largest()),
            _LARGEST_BIAS / abs(mapping.steady_drive(layer)),
        )
    scale = np.minimum.reduce([*limits, STATE_LIMIT / 64 / reach])
    units: Array = np.maximum(np.floor(scale * cell.threshold / 2 + 1e-6) * 2, 2)
    return units


def _fits(connection: Connection) -> bool:
    mantissas = (connection.weights / 2**exponent for exponent in range(8))
    return any(((each % 2 == 0) & (each >= -256) & (each <= 254)).all() for each in mantissas)
