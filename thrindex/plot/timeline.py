"""Recordings one above another on one axis of time, with a column for each run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from thrindex.plot import canvas
from thrindex.plot.raster import draw_raster, needs_image, share_colours
from thrindex.plot.recordings import Recording, Run, Spikes, build_text
from thrindex.plot.traces import draw_trace, traced_neurons

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TRACES = 24
"""Rows for the neurons of all states together."""


class _Row(NamedTuple):
    name: str
    neuron: int | None
    """For a state: which neuron, counted within its layer."""
    inches: float


def plot_timeline(title: str, runs: Sequence[Run], names: Sequence[str]) -> "Figure":
    rows = _rows(runs[0], names)
    heights = [row.inches for row in rows]
    if sum(heights) < 3 and max(runs[0].recordings[name].neurons for name in names) > 100:
        heights = [each * 3 / sum(heights) for each in heights]
    width = canvas.WIDTH_INCHES + 3 * (len(runs) - 1)
    figure = canvas.new_figure(title, width, sum(heights) + 0.35 * len(rows) + 0.6 + 0.2 * len(runs))
    grid = canvas.panels(figure, len(rows), len(runs), sharex=True, height_ratios=heights)
    for row, line in zip(rows, grid, strict=True):
        found = [run.recordings.get(row.name) for run in runs]
        as_image = any(each and needs_image(run, each) for run, each in zip(runs, found, strict=True))
        for run, recording, axes in zip(runs, found, line, strict=True):
            if recording is None or (row.neuron is not None and not recording.has(row.neuron)):
                canvas.say(axes, "not recorded")
                axes.set_yticks([])
            elif row.neuron is None:
                draw_raster(axes, run, recording, as_image)
            else:
                draw_trace(axes, run, recording, row.neuron, has_legend=axes is line[-1])
        share_colours(line)
        if len({_unit(run, each) for run, each in zip(runs, found, strict=True)}) == 1:
            _share_heights(line)
    assert runs[0].span_ms
    start, stop = runs[0].span_ms
    for run, top, axes in zip(runs, grid[0], grid[-1], strict=True):
        axes.set_xlim(start - (stop - start) / 200, stop)  # A spike at the start stays clear of the axis.
        axes.set_xlabel("time (ms)")
        if len(runs) > 1:
            canvas.column_title(top, build_text(run.network))
    figure.align_ylabels()
    return figure


def _rows(run: Run, names: Sequence[str]) -> list[_Row]:
    states = sum(run.recordings[name].probe.state is not None for name in names)
    rows = []
    for name in names:
        recording = run.recordings[name]
        if recording.probe.state is not None:
            neurons = traced_neurons(run, recording, max(_MOST_TRACES // states, 1))
            rows += [_Row(name, neuron, 0.85) for neuron in neurons]
        else:
            least = 0.3 if isinstance(recording.values, Spikes) else 1.2
            tallest = 1.8 if len(names) < 5 else 1.2
            rows.append(_Row(name, None, min(least + 0.08 * recording.neurons, tallest)))
    return rows


def _unit(run: Run, recording: Recording | None) -> object:
    """What must agree for two panels to have one scale. A chip's integers are not the model's volts."""
    if recording is None or recording.probe.state is None:
        return recording and (recording.neurons, isinstance(recording.values, Spikes))
    state = run.network.layers[recording.probe.layer].states[recording.probe.state]
    return state.type, state.dimension


def _share_heights(line: Sequence["Axes"]) -> None:
    if len(line) > 1 and len({axes.get_ylabel() for axes in line}) == 1:
        ends = [end for axes in line for end in axes.get_ylim()]
        for axes in line:
            axes.set_ylim(min(ends), max(ends))
