"""Firing rates: each layer's through time, and its neurons' over the whole window."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from thrindex.ir.design import INPUT
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.recordings import Bins, Run, Spikes, build_text, cell_means, hertz_text, spaced

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BARS_TO = 32
"""Neurons that get a bar each. More get a histogram."""
_MOST_BINS, _LEAST_BINS, _SPIKES_PER_BIN = 250, 20, 10


def plot_rates(title: str, runs: Sequence[Run], names: Sequence[str], every: Sequence[str]) -> "Figure":
    """If `every` holds more than `names`, a first panel gives the mean rate of each of them."""
    has_overview = len(every) > len(names)
    figure = canvas.new_figure(title, canvas.WIDTH_INCHES + 1, 1.45 * len(names) + 2 * has_overview + 1)
    grid = canvas.panels(figure, len(names) + has_overview, 2, width_ratios=[2.4, 1])
    if has_overview:
        wide, spare = grid.pop(0)
        spare.remove()
        wide.set_subplotspec(wide.get_gridspec()[0, :])  # type: ignore[index]
        _overview(wide, runs, every)
    assert runs[0].span_ms
    for name, (course, spread) in zip(names, grid, strict=True):
        found = [(run, colour, _spikes(run, name)) for run, colour in zip(runs, canvas.COLOURS, strict=False)]
        seen = [(run, colour, spikes) for run, colour, spikes in found if spikes is not None]
        bins = int(np.clip(len(seen[0][2].steps) / _SPIKES_PER_BIN, _LEAST_BINS, _MOST_BINS))
        coarse = max(runs, key=lambda run: run.dt_ms)
        bin_ms = Bins.of(coarse.window, bins).width * coarse.dt_ms
        rates, entries = [], []
        for run, colour, spikes in seen:
            steps, neurons = Bins(run.window, round(bin_ms / run.dt_ms)), run.recordings[name].neurons
            means = cell_means(spikes, steps, Bins.of(range(neurons), 1))[0]
            line = course.stairs(
                run.rate_hz(means, 1, 1), steps.edges * run.dt_ms, baseline=None, color=colour
            )
            entries.append((line, build_text(run.network)))
            rates.append(run.rate_hz(np.bincount(spikes.neurons, spikes.counts, neurons), 1, len(run.window)))
        probe = runs[0].recordings[name].probe
        means_text = " against ".join(hertz_text(float(each.mean())) for each in rates)
        canvas.heading(course, name + " (input)" * (probe.layer == INPUT), f"mean {means_text}")
        course.set(xlim=runs[0].span_ms, ylabel="rate (Hz)")
        course.set_ylim(bottom=min(course.dataLim.y0, 0), top=max(course.dataLim.y1 * 1.08, 0) or 1)
        _by_neuron(spread, rates, probe.start, 1000 / (len(runs[0].window) * runs[0].dt_ms))
        if len(runs) > 1 and name == names[0]:
            canvas.legend(spread, entries)
    grid[-1][0].set_xlabel("time (ms)")
    figure.align_ylabels()
    return figure


def _spikes(run: Run, name: str) -> Spikes | None:
    values = run.recordings[name].values if name in run.recordings else None
    return values.within(run.window) if isinstance(values, Spikes) else None


def _by_neuron(axes: "Axes", rates: Sequence[Array], start: int, one_spike_hz: float) -> None:
    silent = " against ".join(f"{np.count_nonzero(each == 0):,}" for each in rates)
    canvas.heading(axes, "", f"{silent} of {len(rates[0]):,} silent")
    if max(map(len, rates)) <= _BARS_TO:
        width = 0.8 / len(rates)
        for number, each in enumerate(rates):
            places = start + np.arange(len(each)) - 0.4 + (number + 0.5) * width
            axes.bar(places, each, width, color=canvas.COLOURS[number])
        axes.set(xlabel="neuron", ylabel="rate (Hz)", xlim=(start - 0.7, start + max(map(len, rates)) - 0.3))
        if not any(each.any() for each in rates):
            axes.set_ylim(0, 1)
        canvas.whole_ticks(axes.xaxis)
        return
    # Bins of whole numbers of spikes, since others would make a comb.
    least, most = min(each.min() for each in rates), max(each.max() for each in rates)
    counts = Bins.of(range(min(round(least / one_spike_hz), 0), round(most / one_spike_hz) + 1), 40)
    edges = (counts.whole.start + np.arange(len(counts.edges)) * counts.width - 0.5) * one_spike_hz
    for each, colour in zip(rates, canvas.COLOURS, strict=False):
        axes.stairs(np.histogram(each, edges)[0], edges, fill=len(rates) == 1, color=colour)
    axes.set(xlabel="rate (Hz)", ylabel="neurons")
    canvas.whole_ticks(axes.yaxis, 4)


def _overview(axes: "Axes", runs: Sequence[Run], names: Sequence[str]) -> None:
    for run, colour in zip(runs, canvas.COLOURS, strict=False):
        means = [
            np.nan
            if spikes is None
            else run.rate_hz(spikes.total, run.recordings[name].neurons, len(run.window))
            for name in names
            for spikes in [_spikes(run, name)]
        ]
        axes.plot(means, ".-", color=colour, linewidth=1, markersize=4)
    ticks = spaced(range(len(names)), 9)
    axes.set_xticks(ticks, [canvas.plain(names[place], 13) for place in ticks])
    canvas.heading(axes, "every layer")
    axes.set_ylabel("rate (Hz)")
    axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
