"""A connection as chains of NIR's linear nodes."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.convert.matrices import (
    full_matrices,
    joins_whole_layers,
    layer_size,
    matrix_shape,
    weights_by_delay,
)
from thrindex.convert.nir.shapes import collapsed
from thrindex.ir.design import All, Conv, End, OneToOne
from thrindex.ir.network import Connection, Network
from thrindex.ir.synapses import synapse_count
from thrindex.numerics.arrays import Array


class Part(NamedTuple):
    """A node to be: its type, the arguments of its constructor, and its metadata."""

    kind: str
    fields: dict[str, Any]
    metadata: dict[str, Any]


def is_window(connection: Connection, network: Network) -> bool:
    """Whether it stays a convolution or a pool. NIR has no slices, so one between slices becomes a matrix."""
    return isinstance(connection.pattern, Conv) and joins_whole_layers(connection, network)


def chains(connection: Connection, network: Network) -> Iterator[list[Part]]:
    """Each runs from the whole source to the whole target, and is flat unless `is_window`."""
    shape = (
        connection.source.shape
        if is_window(connection, network)
        else (layer_size(connection.source, network),)
    )
    # Frameworks read a recurrent edge one step late by themselves, and some refuse a Delay.
    is_implied = connection.source.layer == connection.target.layer and connection.max_delay == 1
    for delays, parts in _weighted(connection, network):
        if delays.any() and not is_implied:
            parts.insert(
                0, Part("Delay", {"delay": np.broadcast_to(seconds(delays, network.dt), shape).copy()}, {})
            )
        yield parts


def seconds(steps: Array, dt: Fraction) -> Array:
    return np.asarray(steps.astype(np.float64) * dt.numerator / dt.denominator)


def _weighted(connection: Connection, network: Network) -> Iterator[tuple[Array, list[Part]]]:
    """The nodes that weigh the synapses, in groups that share a delay for each source."""
    pattern, source, target = connection.pattern, connection.source, connection.target
    weights, bias = (
        collapsed(connection.weights) if connection.weights.size else np.zeros(()),
        connection.bias,
    )
    bias = np.broadcast_to(bias, target.size) if bias is not None and bias.any() else None
    if isinstance(pattern, OneToOne) and bias is None and joins_whole_layers(connection, network):
        yield connection.delays, [Part("Scale", {"scale": np.broadcast_to(weights, target.size).copy()}, {})]
    elif isinstance(pattern, Conv) and is_window(connection, network):
        is_pool = len(pattern.kernel) == 2 and pattern.groups == source.shape[0] == target.shape[0]
        if (
            is_pool
            and bias is None
            and max(pattern.dilation) == 1
            and not weights.ndim + connection.delays.ndim
        ):
            yield connection.delays, _pool(pattern, weights, target)
            return
        per_channel = np.zeros(target.shape[0], weights.dtype)
        per_channel = per_channel if bias is None else bias.reshape(target.shape[0], -1)[:, 0].copy()
        for delay, kernel in weights_by_delay(connection):
            yield delay, [_convolution(pattern, source, kernel, per_channel)]
            per_channel = np.zeros_like(per_channel)
    else:
        for delay, matrix, metadata in _matrices(connection, network):
            fields = {"weight": matrix}
            if bias is not None:
                fields["bias"] = np.zeros(len(matrix), matrix.dtype)
                fields["bias"][target.start : target.stop], bias = bias, None
            yield delay, [Part("Affine" if "bias" in fields else "Linear", fields, metadata)]


def _matrices(connection: Connection, network: Network) -> Iterator[tuple[Array, Array, dict[str, Any]]]:
    source, target = connection.source, connection.target
    each_bytes = math.prod(matrix_shape(connection, network)) * connection.weights.itemsize
    size = each_bytes * len(np.unique(connection.delays))
    what = f"`{network.connection_text(connection)}`, as a dense matrix for each distinct delay,"
    limits.require_memory(3 * size, what, connection.span)  # The `nir` package copies all twice to write it.

    metadata: dict[str, Any] = {}
    if not isinstance(connection.pattern, All):
        metadata = {"sparse": 1} if synapse_count(connection) else {}
    elif not joins_whole_layers(connection, network):
        metadata = {"slices": np.array([source.start, source.stop, target.start, target.stop])}
    for delay, matrix in full_matrices(connection, network):
        yield delay, matrix, dict(metadata)


def _pool(conv: Conv, weight: Array, target: End) -> list[Part]:
    fields = dict(zip(("kernel_size", "stride", "padding"), map(np.array, conv[:3]), strict=True))
    if weight != 1 and weight == np.array(1 / math.prod(conv.kernel), weight.dtype):
        return [Part("AvgPool2d", fields, {})]
    scale = [] if weight == 1 else [Part("Scale", {"scale": np.full(target.shape, weight)}, {})]
    return [Part("SumPool2d", fields, {}), *scale]


def _convolution(conv: Conv, source: End, kernel: Array, bias: Array) -> Part:
    axes = len(conv.kernel)
    geometry = {"input_shape": source.shape[1:], "stride": conv.stride, "padding": conv.padding}
    geometry["dilation"] = conv.dilation
    fields = {key: numbers[0] if axes == 1 else numbers for key, numbers in geometry.items()}
    return Part(f"Conv{axes}d", {**fields, "weight": kernel, "groups": conv.groups, "bias": bias}, {})
