"""Any pattern as runs of synapses, by target or by source.

Every pattern is a convolution of some kind: pairs of positions, repeated for each pair of channels. All to
all has one position, and a sparse pattern one channel. So tables grow with the pairs and one side's channels.
"""

import math
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.codegen.gradients.kernels import Runs
from thrindex.ir.design import All, Conv, OneToOne
from thrindex.ir.network import Connection, Sparse
from thrindex.ir.synapses import conv_pairs
from thrindex.numerics.arrays import Array


class _Side(NamedTuple):
    channels: int
    """In a group."""
    positions: int
    of_pair: Array
    weight_stride: int
    """From one channel to the next."""


def runs_of(connection: Connection, by_source: bool, longest: int | None = None) -> Runs:
    """Without `longest`, neuron `i` has run `i`. With it, runs that read the same lines come together."""
    groups, taps, source, target = _sides(connection)
    own, other = (source, target) if by_source else (target, source)
    what = "training this connection"
    limits.require_memory(40 * len(taps) * other.channels, what, connection.span)

    position, channel = np.tile(own.of_pair, other.channels), np.repeat(np.arange(other.channels), len(taps))
    lines = channel * other.positions + np.tile(other.of_pair, other.channels)
    weights = channel * other.weight_stride + np.tile(taps, other.channels)
    entries = np.stack([lines, weights], axis=1).astype(np.int32)[np.argsort(position, kind="stable")]
    bounds = np.concatenate([[0], np.cumsum(np.bincount(position, minlength=own.positions))])

    line = np.arange(groups * own.channels * own.positions)
    group, channel, position = np.unravel_index(line, (groups, own.channels, own.positions))
    first_weight = group * target.channels * target.weight_stride + channel * own.weight_stride
    first_line = group * other.channels * other.positions
    runs = np.stack([line, bounds[position], bounds[position + 1], first_line, first_weight], axis=1)
    if longest and own.channels > 1:
        runs, pieces = runs[np.lexsort((channel, position, group))], []
        for done in range(0, int(np.diff(bounds).max()), longest):
            piece = runs[runs[:, 1] + done < runs[:, 2]]
            piece[:, 1] += done
            piece[:, 2] = np.minimum(piece[:, 2], piece[:, 1] + longest)
            pieces.append(piece)
        runs = np.concatenate([runs[:0], *pieces])
        runs = runs[np.argsort(runs[:, 1], kind="stable")]
    return Runs(np.ascontiguousarray(runs, np.int64), entries, len(runs))


def _sides(connection: Connection) -> tuple[int, Array, _Side, _Side]:
    """The groups, the tap of each pair, and the source's side and the target's."""
    source, target = connection.source, connection.target
    groups, channels = 1, (1, 1)
    match connection.pattern:
        case All():
            channels, tap_count = (source.size, target.size), 1
            pre = taps = post = np.zeros(1, np.int64)
        case OneToOne():
            tap_count = source.size
            pre = taps = post = np.arange(tap_count)
        case Sparse(_, post) as sparse:
            tap_count = len(post)
            pre, taps = sparse.sources, np.arange(tap_count)
        case Conv() as conv:
            groups, tap_count = conv.groups, math.prod(conv.kernel)
            channels = source.shape[0] // groups, target.shape[0] // groups
            pre, taps, post = conv_pairs(conv, source.shape, target.shape)
    return (
        groups,
        taps,
        _Side(channels[0], source.size // (groups * channels[0]), pre, tap_count),
        _Side(
            channels[1], target.size // (groups * channels[1]), post.astype(np.int64), channels[0] * tap_count
        ),
    )
