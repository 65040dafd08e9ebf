"""Training curves."""

from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex.diagnostics import Code, counted, error
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.history import RATE_PREFIX, Rows, column
from thrindex.plot.recordings import spaced

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DOTS_TO = 40


def plot_training(rows: Rows) -> "Figure":
    """From a row for each epoch, with the columns of the metrics file. Values are numbers, text or None."""
    rows = list(rows)
    epochs = column(rows, "epoch")
    if not len(rows):
        raise error(Code.INPUT_VALUES, "there are no epochs to plot")
    if np.isnan(epochs).any():
        raise error(Code.INPUT_VALUES, f"row {np.isnan(epochs).argmax() + 1} has no `epoch`")
    order = np.argsort(epochs, kind="stable")
    epochs = epochs[order]
    if (repeated := epochs[1:][np.diff(epochs) == 0]).size:
        raise error(
            Code.INPUT_VALUES, f"epoch {repeated[0]:g} is there twice", fix="plot one training at a time"
        )

    def values(name: str) -> Array:
        return column(rows, name, name.endswith("accuracy") and not name.startswith(RATE_PREFIX))[order]

    def curve(axes: "Axes", heights: Array, colour: Any, **style: Any) -> Any:
        known = ~np.isnan(heights)
        marker = "." * bool(known.sum() <= _DOTS_TO)
        return axes.plot(epochs[known], heights[known], marker=marker, color=colour, linewidth=1.3, **style)[
            0
        ]

    accuracies = {"training": values("accuracy"), "validation": values("validation_accuracy")}
    title, best = f"Training, {counted(int(epochs[-1]), 'epoch')}", np.flatnonzero(values("best") == 1)
    if best.size:
        known = [
            f"{each[best[-1]]:.1%} on {name}" for name, each in accuracies.items() if each[best[-1]] >= 0
        ]
        title += ", ".join([f"; kept epoch {epochs[best[-1]]:,.0f}", *known[-1:]])
    figure = canvas.new_figure(title, canvas.WIDTH_INCHES + 1, 6)
    (loss, accuracy), (pace, firing) = canvas.panels(figure, 2, 2, sharex=True)

    losses = values("loss")
    curve(loss, losses, canvas.BLUE, gid="loss")
    if (losses > 0).any() and np.nanmin(losses) > 0 and np.nanmax(losses) > 100 * np.nanmin(losses):
        loss.set_yscale("log")
    entries = [
        (curve(accuracy, 100 * each, colour, gid=name), name)
        for (name, each), colour in zip(accuracies.items(), canvas.COLOURS, strict=False)
        if not np.isnan(each).all()
    ]
    curve(pace, values("learning_rate"), canvas.BLUE, gid="learning_rate")
    names = [
        name
        for name in dict.fromkeys(name for row in rows for name in row)
        if str(name).startswith(RATE_PREFIX)
    ]
    lines = [
        (curve(firing, values(name), colour, gid="rate"), name.removeprefix(RATE_PREFIX))
        for name, colour in zip(names, _colours(len(names)), strict=True)
    ]
    if lines:
        is_ramp = len(lines) > len(canvas.COLOURS)
        canvas.legend(firing, spaced(lines, 6) if is_ramp else lines)
    headings = {
        loss: "loss",
        accuracy: "accuracy (%)",
        pace: "learning rate",
        firing: "spikes per neuron per step",
    }
    for axes, text in headings.items():
        canvas.heading(
            axes, text, f"{len(lines):,} layers" * (axes is firing and len(lines) > len(canvas.COLOURS))
        )
        axes.grid(color=canvas.FAINT, linewidth=0.6)
        if not any(np.size(line.get_xdata()) for line in axes.lines):
            canvas.say(axes, "none recorded")
            axes.set_yticks([])
        elif axes in (pace, firing):
            axes.set_ylim(0, 1.05 * axes.dataLim.y1 or 1)
        if best.size:
            kept = axes.axvline(epochs[best[-1]], color=canvas.GREY, linestyle=":", linewidth=1, gid="kept")
            entries += [(kept, "kept")] * (axes is accuracy)
    if entries:
        canvas.legend(accuracy, entries)
    margin = max((epochs[-1] - epochs[0]) / 30, 0.3)
    for axes in (pace, firing):
        axes.set(xlabel="epoch", xlim=(epochs[0] - margin, epochs[-1] + margin))
        canvas.whole_ticks(axes.xaxis)
    return figure


def _colours(count: int) -> list[Any]:
    """Too many layers to tell apart go from dark to light, in order."""
    from matplotlib import colormaps

    if count <= len(canvas.COLOURS):
        return list(canvas.COLOURS[:count])
    return list(colormaps["viridis"](np.linspace(0, 0.9, count)))
