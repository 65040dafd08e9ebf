"""One panel of what a layer sent. A few spikes are marks; many are an image, so the cost stays bounded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex.diagnostics import counted
from thrindex.ir.design import INPUT
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.recordings import Bins, Recording, Run, Spikes, cell_means, hertz_text
from thrindex.plot.traces import draw_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKS = 30_000
_MOST_VECTORS = 3_000
"""More marks than this go into an SVG as pixels."""
_COLUMNS, _ROWS = 600, 150
_TALL_MARKS_TO = 50
"""Neurons whose marks are as high as their rows. Those of more are dots."""


def needs_image(run: Run, recording: Recording) -> bool:
    """Whether marks would be too many, lie on top of each other, or hide that a bin holds several spikes."""
    if not isinstance(recording.values, Spikes):
        return False
    spikes = recording.values.within(run.window)
    steps, neurons = Bins.of(run.window, _COLUMNS), Bins.of(range(recording.neurons), _ROWS)
    if steps.width == neurons.width == 1 and (spikes.counts != 1).any():
        return True
    if not _MOST_VECTORS < len(spikes.steps) <= _MOST_MARKS:
        return len(spikes.steps) > _MOST_MARKS
    cells = np.unique(steps.places(spikes.steps) * _ROWS + neurons.places(spikes.neurons))
    return len(spikes.steps) > 1.5 * len(cells)


def draw_raster(axes: "Axes", run: Run, recording: Recording, as_image: bool) -> None:
    values, start, neurons = recording.values, recording.probe.start, recording.neurons
    is_input = recording.probe.layer == INPUT
    name, noun = recording.name + " (input)" * is_input, "channel" if is_input else "neuron"
    if isinstance(values, Spikes):
        spikes = values.within(run.window)
        rate = hertz_text(run.rate_hz(spikes.total, neurons, len(run.window)))
        canvas.heading(axes, name, f"{spikes.text}, {rate}")
        if as_image:
            _image(axes, run, recording)
        else:
            _marks(axes, run, spikes, start, neurons, canvas.BLUE if is_input else canvas.INK)
    else:
        canvas.heading(axes, name, f"signal, {counted(neurons, noun)}")
        if neurons <= len(canvas.COLOURS):
            lines = [draw_line(axes, run, values[:, n], color=canvas.COLOURS[n]) for n in range(neurons)]
            if neurons > 1:
                entries = [(line, str(start + n)) for n, line in enumerate(lines)]
                canvas.legend(axes, entries, ncols=1 + (neurons > 5), columnspacing=0.8, handlelength=1)
            axes.set_ylabel("value")
            return
        _image(axes, run, recording)
    axes.set_ylim(start - 0.5, start + neurons - 0.5)
    axes.set_ylabel(noun)
    canvas.whole_ticks(axes.yaxis, 5)


def _marks(axes: "Axes", run: Run, spikes: Spikes, start: int, neurons: int, colour: str) -> None:
    times, rows, count = spikes.steps * run.dt_ms, spikes.neurons + start, len(spikes.steps)
    style: dict[str, Any] = {"color": colour, "rasterized": count > _MOST_VECTORS, "gid": "spikes"}
    if not count:
        canvas.say(axes, "no spikes")
    elif neurons <= _TALL_MARKS_TO:
        strokes = (rows[:, None] + [-0.4, 0.4, np.nan]).ravel()
        width = 1.2 if count < 60 * neurons else 0.6
        axes.plot(times.repeat(3), strokes, linewidth=width, solid_capstyle="butt", **style)
    else:
        size = float(np.clip(70 / count**0.5, 1, 2.5))
        axes.plot(times, rows, "o", markersize=size, markeredgewidth=0, **style)


def _image(axes: "Axes", run: Run, recording: Recording) -> None:
    steps, neurons = Bins.of(run.window, _COLUMNS), Bins.of(range(recording.neurons), _ROWS)
    cells: Array = cell_means(recording.values, steps, neurons)
    is_spikes = isinstance(recording.values, Spikes)
    if is_spikes:
        cells = run.rate_hz(cells, 1, 1)
    sizes = abs(cells[cells != 0])
    # A few bright cells must not wash out the rest.
    top = float(np.quantile(sizes, 0.99, method="higher")) if sizes.size else 1.0
    is_signed = bool(cells.min() < 0)
    left, bottom = steps.whole.start * run.dt_ms, recording.probe.start - 0.5
    right, upper = left + cells.shape[1] * steps.width * run.dt_ms, bottom + len(cells) * neurons.width
    axes.imshow(
        # Repeated, so that the smoothing which a crowded axis needs does not blur the other one.
        cells.repeat(-(-2 * _ROWS // len(cells)), 0).repeat(-(-2 * _COLUMNS // cells.shape[1]), 1),
        "RdBu_r" if is_signed else "bone_r" if is_spikes else "Blues",
        vmin=-top * is_signed,
        vmax=top,
        aspect="auto",
        origin="lower",
        extent=(left, right, bottom, upper),
        gid="Hz" if is_spikes else "value",
    )


def share_colours(line: Sequence["Axes"]) -> None:
    """Give the images of one row one scale, and each a colour bar."""
    images = [(axes, image) for axes in line for image in axes.images]
    ends = [end for _, image in images for end in image.get_clim()]
    for axes, image in images:
        image.set_clim(min(ends), max(ends))
        if min(ends) < 0:
            image.set_clim(-max(ends), max(ends))
            image.set_cmap("RdBu_r")
        is_clipped = abs(np.asarray(image.get_array())).max() > max(ends)
        bar = axes.figure.colorbar(
            image, cax=axes.inset_axes((1.012, 0, 0.014, 1)), extend="max" if is_clipped else "neither"
        )
        bar.set_label(image.get_gid() or "", size=canvas.SMALL)
        bar.ax.tick_params(labelsize=canvas.SMALL)
        bar.ax.locator_params(nbins=4)
        bar.ax.spines[:].set_color(canvas.FAINT)
