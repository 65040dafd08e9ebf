"""Counting and listing the synapses of a connection."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.diagnostics import counted
from thrindex.ir.design import All, Conv, OneToOne, Shape, weight_shape
from thrindex.ir.network import Connection, Network, Sparse
from thrindex.numerics.arrays import Array


def synapse_shape(connection: Connection) -> Shape:
    """The shape to which a resolved connection's weights and delays broadcast."""
    match connection.pattern:
        case Sparse(_, targets):
            return targets.shape
        case OneToOne():
            return (connection.target.size,)
        case pattern:
            return weight_shape(pattern, connection.source, connection.target)


def conv_reach(conv: Conv, source: Shape, target: Shape) -> list[Array]:
    """For each spatial axis, `[source position, tap]` holds the target position reached, or -1."""
    tables = []
    for axis, taps in enumerate(conv.kernel):
        offset = (
            np.arange(source[axis + 1])[:, None] + conv.padding[axis] - np.arange(taps) * conv.dilation[axis]
        )
        position, missed = np.divmod(offset, conv.stride[axis])
        tables.append(np.where((missed == 0) & (position >= 0) & (position < target[axis + 1]), position, -1))
    return tables


def conv_pairs(conv: Conv, source: Shape, target: Shape) -> tuple[Array, Array, Array]:
    """The source position, tap and target position of each synapse between two channels: flat, by source."""

    def combined(outer: Array, inner: Array) -> Array:
        a, b = outer[:, None, :, None], inner[None, :, None, :]
        return np.where((a < 0) | (b < 0), -1, a * target[-1] + b).reshape(len(outer) * len(inner), -1)

    reach = reduce(combined, conv_reach(conv, source, target))
    position, tap = np.nonzero(reach >= 0)
    return position, tap, reach[position, tap]


def fan_out(connection: Connection) -> Array:
    """How many synapses leave each source: one number for all, or one each."""
    source, target = connection.source, connection.target
    match connection.pattern:
        case All():
            return np.array(target.size)
        case OneToOne():
            return np.array(1)
        case Sparse(starts, _):
            return np.diff(starts)
        case Conv() as conv:
            taps = [(table >= 0).sum(axis=1) for table in conv_reach(conv, source.shape, target.shape)]
            per_position = reduce(np.multiply.outer, taps) * (target.shape[0] // conv.groups)
            return np.tile(per_position.ravel(), source.shape[0])


def synapse_count(connection: Connection) -> int:
    if isinstance(connection.pattern, Conv):
        return int(fan_out(connection).sum())
    return math.prod(synapse_shape(connection))


def census(network: Network) -> str:
    """How many neurons and synapses it has, in words."""
    neurons = counted(sum(layer.size for layer in network.layers), "neuron")
    return f"{neurons}, {counted(sum(map(synapse_count, network.connections)), 'synapse')}"


class Synapses(NamedTuple):
    """Ordered by source; those of source `i` are `starts[i]:starts[i + 1]`."""

    starts: Array
    targets: Array
    weights: Array
    delays: Array

    @property
    def sources(self) -> Array:
        return Sparse(self.starts, self.targets).sources

    def leaving(self, sources: Array) -> tuple[Array, Array]:
        """The synapses of these sources, in order, and for each which of the sources it leaves."""
        counts = self.starts[sources + 1] - self.starts[sources]
        which = np.repeat(np.arange(len(sources)), counts)
        return np.arange(len(which)) + (self.starts[sources] - (np.cumsum(counts) - counts))[which], which


def list_synapses(connection: Connection) -> Synapses:
    """Any pattern as a plain list."""
    source, target, shape = connection.source, connection.target, synapse_shape(connection)
    limits.require_memory(100 * synapse_count(connection), "listing a connection's synapses", connection.span)
    element: tuple[Array, ...]
    match connection.pattern:
        case All():
            pre, post = np.indices((source.size, target.size)).reshape(2, -1)
            element = (post, pre)
        case OneToOne():
            pre = post = np.arange(source.size)
            element = (post,)
        case Sparse() as sparse:
            pre, post = sparse.sources, sparse.targets
            element = (np.arange(len(post)),)
        case Conv(_, stride, padding, dilation, groups):
            grid = np.indices(shape + target.shape[1:]).reshape(len(shape) + len(stride), -1)
            channel, within, *taps = grid[: len(shape)]
            places = grid[len(shape) :]
            seen = np.array(
                [
                    p * s - pad + k * d
                    for p, k, s, pad, d in zip(places, taps, stride, padding, dilation, strict=True)
                ]
            )
            inside = ((seen >= 0) & (seen < np.array(source.shape[1:])[:, None])).all(axis=0)
            from_channel = channel // (shape[0] // groups) * shape[1] + within
            pre = np.ravel_multi_index((from_channel[inside], *seen[:, inside]), source.shape)
            post = np.ravel_multi_index((channel[inside], *places[:, inside]), target.shape)
            element = tuple(grid[: len(shape), inside])
    order = np.argsort(pre, kind="stable")
    weights, delays = (
        np.broadcast_to(each, shape)[element][order] for each in (connection.weights, connection.delays)
    )
    starts = np.searchsorted(pre[order], np.arange(source.size + 1))
    return Synapses(starts, post[order].astype(np.intp), weights, delays.astype(np.intp))
