"""Round weights to a number of bits."""

from collections.abc import Sequence

import numpy as np

from thrindex.ir.network import Connection, Network
from thrindex.ir.target import Target
from thrindex.numerics.arrays import Array
from thrindex.targets.wiring import by_synapse, largest_weights


def quantise(network: Network) -> Network:
    """Symmetric, with a scale for each target of each connection, and ties to even. Biases stay float."""
    target, connections, notes = network.target, list(network.connections), []
    for number, connection in enumerate(connections):
        bits = weight_bits(target, connection)
        if bits is None or not connection.weights.size:
            continue
        weights = rounded_to_bits(connection, bits)
        connections[number] = connection._replace(weights=weights)
        notes.append(
            f"{network.connection_text(connection)}: {bits}-bit weights, "
            f"{weight_error([(connection.weights, weights)])}"
        )
    return network._replace(connections=tuple(connections)).advised(notes)


def weight_bits(target: Target, connection: Connection) -> int | None:
    is_delayed = connection.max_delay > target.min_delay
    return (target.delayed_weight_bits if is_delayed else None) or target.weight_bits


def rounded_to_bits(connection: Connection, bits: int) -> Array:
    largest = largest_weights(connection)
    scale = by_synapse(connection, np.where(largest > 0, largest, 1) / ((1 << bits - 1) - 1))
    return np.asarray(np.rint(connection.weights / scale) * scale, connection.weights.dtype)


def weight_error(pairs: Sequence[tuple[Array, Array]]) -> str:
    """Describe how far some weights moved; each pair is as they were, and as they are."""
    wrong = size = lost = count = 0.0
    for old, new in (np.broadcast_arrays(*pair) for pair in pairs):
        wrong += np.square(old - new, dtype=np.float64).sum()
        size += np.square(old, dtype=np.float64).sum()
        lost, count = lost + np.count_nonzero((old != 0) & (new == 0)), count + np.count_nonzero(old)
    vanished = f", {lost / count:.2%} rounded to 0" if lost else ""
    return f"weight error {np.sqrt(wrong / (size or 1)):.2%} rms{vanished}"
