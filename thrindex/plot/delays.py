"""Histograms of the synapses' delays."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from thrindex.diagnostics import Code, counted, error
from thrindex.ir.design import Conv
from thrindex.ir.network import Connection, Network
from thrindex.ir.synapses import conv_reach, synapse_count, synapse_shape
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.recordings import MOST_LAYERS, Bins, build_text, spaced, title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_BARS = 120
_EVERY = "all connections"


def delay_counts(connection: Connection) -> Array:
    """How many synapses have a delay of 0, 1, ... steps. They are not listed to find out."""
    delays, shape = connection.delays, synapse_shape(connection)
    if delays.size > 1 and isinstance(conv := connection.pattern, Conv):
        tables = conv_reach(conv, connection.source.shape, connection.target.shape)
        uses = reduce(np.multiply.outer, [(table >= 0).sum(axis=0) for table in tables])
        each, weights = (np.broadcast_to(array, shape).ravel() for array in (delays, uses))
        return np.bincount(each, weights).astype(np.int64)
    return np.bincount(delays.ravel(), minlength=1) * (synapse_count(connection) // max(delays.size, 1))


def delay_text(network: Network, least: int, most: int) -> str:
    return (
        " to ".join(dict.fromkeys(f"{float(steps * network.dt * 1000):.6g}" for steps in (least, most)))
        + " ms"
    )


def plot_delays(networks: Sequence[Network]) -> "Figure":
    first = networks[0]
    if not first.connections:
        raise error(Code.RUN_OPTION, f"`{first.name}` has no connections, so no delays to plot")
    builds = [_by_name(network) for network in networks]
    names = [name for name in builds[0] if name != _EVERY]
    remark = ""
    if len(names) > MOST_LAYERS:
        varied = [name for name in names if any(c.min_delay < c.max_delay for c in builds[0][name])]
        names = spaced(varied, MOST_LAYERS - 1)
        remark = f"{len(first.connections):,} connections"
    if len(names) != 1 or remark or len({len(network.connections) for network in networks}) > 1:
        names.insert(0, _EVERY)
    width, height = canvas.WIDTH_INCHES - 1 + 3 * (len(networks) - 1), max(1.3 * len(names), 2) + 1
    figure = canvas.new_figure(title_of(networks, remark), width, height)
    grid = canvas.panels(figure, len(names), len(networks), sharex=True, sharey="row")
    for column, (network, build) in enumerate(zip(networks, builds, strict=True)):
        longest = max((each.max_delay for each in network.connections), default=0)
        bins = Bins.of(range(longest + 1), _MOST_BARS)
        for name, line in zip(names, grid, strict=True):
            _histogram(line[column], network, name, build.get(name, []), bins)
        grid[-1][column].set_xlabel("delay (ms)")
        if len(networks) > 1:
            canvas.column_title(grid[0][column], build_text(network))
    step = max(float(network.dt * 1000) for network in networks)
    low, high = grid[0][0].get_xlim()
    grid[0][0].set_xlim(min(low, -0.6 * step), max(high, 4.6 * step))
    figure.align_ylabels()
    return figure


def _by_name(network: Network) -> dict[str, list[Connection]]:
    named = {_EVERY: list(network.connections)}
    for connection in network.connections:
        named.setdefault(network.connection_text(connection), []).append(connection)
    return named


def _histogram(
    axes: "Axes", network: Network, name: str, connections: Sequence[Connection], bins: Bins
) -> None:
    counts, dt_ms = np.zeros(bins.whole.stop, np.int64), float(network.dt * 1000)
    for each in map(delay_counts, connections):
        counts[: len(each)] += each
    axes.set_ylabel("synapses")
    canvas.whole_ticks(axes.yaxis, 4)
    if not counts.any():
        canvas.heading(axes, name)
        canvas.say(axes, "no synapses")
        return
    used = np.flatnonzero(counts)
    canvas.heading(
        axes, name, f"{counted(int(counts.sum()), 'synapse')}, {delay_text(network, *used[[0, -1]].tolist())}"
    )
    heights, middles = np.add.reduceat(counts, bins.edges[:-1]), bins.edges[:-1] + (bins.sizes - 1) / 2
    kept = heights > 0
    widths = (bins.sizes * dt_ms * (0.85 if len(heights) < 25 else 1))[kept]
    axes.bar(middles[kept] * dt_ms, heights[kept], widths, color=canvas.BLUE)
