"""A connection as full matrices, for formats that know no slices, lists of synapses or mixed delays."""

import math
from collections.abc import Iterator

import numpy as np

from thrindex.ir.design import All, End
from thrindex.ir.network import Connection, Network
from thrindex.ir.synapses import list_synapses, synapse_shape
from thrindex.numerics.arrays import Array


def layer_size(end: End, network: Network) -> int:
    """Of the whole layer, or the input, of which this may be a slice."""
    return math.prod(network.source(end.layer).shape)


def joins_whole_layers(connection: Connection, network: Network) -> bool:
    return all(end.size == layer_size(end, network) for end in (connection.source, connection.target))


def matrix_shape(connection: Connection, network: Network) -> tuple[int, int]:
    return layer_size(connection.target, network), layer_size(connection.source, network)


def weights_by_delay(connection: Connection) -> Iterator[tuple[Array, Array]]:
    """Each distinct delay, and the weights with 0 for the synapses that have another."""
    weights = np.broadcast_to(connection.weights, synapse_shape(connection))
    for delay in np.unique(connection.delays):
        yield np.array(delay), np.where(connection.delays == delay, weights, 0)


def full_matrices(connection: Connection, network: Network) -> Iterator[tuple[Array, Array]]:
    """One or more delays, each with a matrix [post, pre] between the whole layers, that add up to it.

    A pair that repeats goes in a further matrix, since adding weights would round.
    """
    source, target = connection.source, connection.target
    shape, real = matrix_shape(connection, network), connection.weights.dtype
    if isinstance(connection.pattern, All):
        for delay, weights in weights_by_delay(connection):
            matrix = np.zeros(shape, real)
            matrix[target.start : target.stop, source.start : source.stop] = weights
            yield delay, matrix
        return
    synapses = list_synapses(connection)
    weights, delays = synapses.weights, synapses.delays
    cells = (synapses.targets + target.start) * shape[1] + synapses.sources + source.start
    if not len(cells):
        yield np.array(connection.min_delay), np.zeros(shape, real)
    for delay in np.unique(delays):
        waiting = np.flatnonzero(delays == delay)
        while len(waiting):
            first = np.unique(cells[waiting], return_index=True)[1]
            matrix = np.zeros(shape, real)
            matrix.flat[cells[waiting[first]]] = weights[waiting[first]]
            yield np.array(delay), matrix
            waiting = np.delete(waiting, first)
