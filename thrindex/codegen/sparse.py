"""What kernels need to know of a list of synapses, found in little memory beside it."""

from collections.abc import Sequence

import numpy as np

from thrindex.ir.design import All
from thrindex.ir.network import Connection, Network, Sparse
from thrindex.numerics.arrays import Array

_CHUNK = 1 << 18
_NEAR_PAIRS, _MOST_PAIRS = 1 << 21, 1 << 24
"""In a matrix that stays in cache, and in any."""
_NEAR_GAIN, _FAR_GAIN = 12, 4
"""How many times as fast as a listed synapse an element of each is added."""


def with_matrices(network: Network) -> Network:
    """Make `all` of each list of synapses that is full enough. Its new weights of 0 change no sum."""

    def converted(connection: Connection) -> Connection:
        sparse, pairs = connection.pattern, connection.source.size * connection.target.size
        if (
            not isinstance(sparse, Sparse)
            or connection.min_delay < connection.max_delay
            or pairs > _MOST_PAIRS
        ):
            return connection
        is_near = pairs <= _NEAR_PAIRS and connection.weights.ndim > 0
        if len(sparse.targets) * (_NEAR_GAIN if is_near else _FAR_GAIN) < pairs or not _ascends_in_each_row(
            sparse, np.less_equal
        ):
            return connection
        matrix = np.zeros((connection.source.size, connection.target.size), connection.weights.dtype)
        matrix[sparse.sources, sparse.targets] = connection.weights
        return connection._replace(
            pattern=All(), weights=matrix.T, delays=np.array(connection.min_delay, connection.delays.dtype)
        )

    return network._replace(connections=tuple(map(converted, network.connections)))


def most_arrivals(sparse: Sparse, targets: int) -> int:
    """The most synapses that any target has."""
    counts, chunk = np.zeros(targets, np.int64), max(_CHUNK, targets)
    for start in range(0, len(sparse.targets), chunk):
        counts += np.bincount(sparse.targets[start : start + chunk], minlength=targets)
    return int(counts.max())


def divided(sparse: Sparse, cuts: Sequence[int]) -> tuple[Array, Array | None]:
    """Cut each source's synapses where their targets reach each of `cuts`.

    Returns the starts by `[source, part]`, and the order that the synapses must be put in, if they must.
    """
    starts, targets = sparse
    if not cuts:
        return starts, None
    order = None
    if not _ascends_in_each_row(sparse, np.less):
        order = np.lexsort((targets, sparse.sources))
        targets = targets[order]
    table = np.repeat(starts, len(cuts) + 1)[: -len(cuts)].copy()
    for part, cut in enumerate(cuts, 1):
        low, high = starts[:-1], starts[1:]
        while (is_open := low < high).any():
            middle = (low + high) >> 1
            is_before = is_open & (targets.take(middle, mode="clip").astype(np.int64) < cut)
            low, high = np.where(is_before, middle + 1, low), np.where(is_before, high, middle)
        table[part :: len(cuts) + 1] = low
    return table, order


def _ascends_in_each_row(sparse: Sparse, falls_to: np.ufunc) -> bool:
    starts, targets = sparse
    for first in range(0, len(targets), _CHUNK):
        part = targets[first : first + _CHUNK + 1]
        falls = np.flatnonzero(falls_to(part[1:], part[:-1])) + (first + 1)
        if (starts[np.searchsorted(starts, falls)] != falls).any():
            return False
    return True
