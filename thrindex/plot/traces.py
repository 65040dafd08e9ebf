"""One panel of one neuron's state, with its threshold and its spikes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex.ir.dimension import Dimension, quantity_text
from thrindex.ir.network import Layer
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.recordings import Bins, Recording, Run, Spikes, spaced
from thrindex.plot.thresholds import threshold_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_ALL_TO, _CHOSEN = 10, 4
"""A recording of up to 10 neurons is drawn whole, and of a larger one 4 are chosen."""
_COLUMNS = 2000
_DOTS_TO = 50


def traced_neurons(run: Run, recording: Recording, most: int) -> list[int]:
    """Spread over those that fired, if that is known; and then those whose state moved furthest."""
    probe, values = recording.probe, recording.values
    if recording.neurons <= min(_ALL_TO, most):
        return list(range(probe.start, probe.stop))
    assert not isinstance(values, Spikes)
    most, fired = min(most, _CHOSEN), []
    if (sent := run.covering(probe, None, probe.start)) and isinstance(sent.values, Spikes):
        neurons = np.unique(sent.values.within(run.window).neurons) + sent.probe.start
        fired = spaced(neurons[(neurons >= probe.start) & (neurons < probe.stop)].tolist(), most)
    seen = values[run.window.start : run.window.stop]
    moved = np.argsort(seen.min(axis=0).astype(float) - seen.max(axis=0), kind="stable")[: 2 * most]
    return sorted(list(dict.fromkeys([*fired, *(moved + probe.start).tolist()]))[:most])


def draw_trace(axes: "Axes", run: Run, recording: Recording, neuron: int, has_legend: bool) -> None:
    probe = recording.probe
    assert probe.state is not None and not isinstance(recording.values, Spikes)
    layer = run.network.layers[probe.layer]
    state, values = layer.states[probe.state], recording.values[:, neuron - probe.start].astype(np.float64)
    level, label = _threshold(run, recording, neuron)
    size = max(abs(each[run.window]).max() for each in (values, level) if each is not None)
    scale, unit = _unit(float(size), state.dimension)
    draw_line(axes, run, values * scale, color=canvas.BLUE, gid="state")
    entries = []
    if level is not None:
        style: dict[str, Any] = {
            "color": canvas.ORANGE,
            "linestyle": "--",
            "marker": "",
            "zorder": 3,
            "gid": "threshold",
        }
        entries.append((draw_line(axes, run, level * scale, **style), label))
    remark = ""
    if (sent := run.covering(probe, None, neuron)) and isinstance(sent.values, Spikes):
        spikes = sent.values.within(run.window)
        own = spikes.only(spikes.neurons == neuron - sent.probe.start)
        remark, steps = own.text, own.steps
        # States are recorded after the reset, so a trace does not itself show where it reached the threshold.
        above = axes.dataLim.y1 + 0.15 * axes.dataLim.height
        heights = np.full(len(steps), above) if level is None else level[steps] * scale
        style = {"color": canvas.INK, "markersize": 7 if len(steps) < 300 else 3, "gid": "spikes"}
        style["rasterized"] = len(steps) > 1000
        entries.append((axes.plot(steps * run.dt_ms, heights, "|", **style)[0], "spike"))
    place = ", ".join(map(str, np.unravel_index(neuron, layer.shape)))
    canvas.heading(axes, f"{layer.name}[{place}].{state.name}", remark)
    axes.set_ylabel(canvas.plain(state.name, 10) + f" ({unit})" * bool(unit))
    axes.margins(y=0.1)
    axes.locator_params(axis="y", nbins=4)
    if entries and has_legend and not _has_legend(axes, [label for _, label in entries]):
        canvas.legend(axes, entries)


def draw_line(axes: "Axes", run: Run, values: Array, **style: Any) -> "Line2D":
    """A long line is cut down to the least and greatest value of each column, so no peak is lost."""
    window = run.window
    steps, seen = np.arange(window.start, window.stop), values[window.start : window.stop]
    if len(window) > 2 * _COLUMNS:
        starts = Bins.of(window, _COLUMNS).edges[:-1]
        extremes = [each.reduceat(seen, starts - window.start) for each in (np.minimum, np.maximum)]
        steps, seen = starts.repeat(2), np.column_stack(extremes).ravel()
    look: dict[str, Any] = {
        "linewidth": 1,
        "marker": "." * (len(window) <= _DOTS_TO),
        "markersize": 4,
    } | style
    return axes.plot(steps * run.dt_ms, seen, **look)[0]


def _threshold(run: Run, recording: Recording, neuron: int) -> tuple[Array | None, str]:
    """At each step. A state that moves it, and was not recorded, is taken to keep its initial value."""
    layer = run.network.layers[recording.probe.layer]
    threshold, label = threshold_of(layer), "threshold"
    if threshold is None or threshold.state != recording.probe.state:
        return None, label
    level = np.full(run.network.steps, _own(threshold.constant, layer, neuron))
    for state, factor in threshold.factors.items():
        before = np.full(len(level), _own(layer.states[state].initial, layer, neuron))
        if (other := run.covering(recording.probe, state, neuron)) and not isinstance(other.values, Spikes):
            before[1:] = other.values[:-1, neuron - other.probe.start]
        else:
            label = "initial threshold"
        level += _own(factor, layer, neuron) * before
    return level, label


def _own(values: Array, layer: Layer, neuron: int) -> float:
    return float(np.broadcast_to(values.reshape(-1), layer.size)[neuron])


def _unit(size: float, dimension: Dimension) -> tuple[float, str]:
    """The factor that takes SI values of this size to a unit that suits them."""
    number, _, unit = quantity_text(size or 1, dimension).partition(" ")
    return 10.0 ** round(np.log10(float(number) / (size or 1))), unit


def _has_legend(axes: "Axes", labels: list[str]) -> bool:
    """Whether another panel of the figure already explains these."""
    legends = filter(None, (each.get_legend() for each in axes.figure.axes))
    return any(set(labels) <= {text.get_text() for text in each.get_texts()} for each in legends)
