"""A sweep's accuracy against T, and against what it costs."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex.diagnostics import Code, counted, error
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.history import SWEEP, Rows, column, is_blank
from thrindex.plot.recordings import spaced

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TICKS = 9


def plot_sweep(rows: Rows) -> "Figure":
    """From a row for each point, with the columns of a sweep's file. Values are numbers, text or None.

    Each combination of the other swept names is a line. If T did not vary, one of them takes its place.
    """
    rows = list(rows)
    steps, dt_ms, costs = (column(rows, name) for name in ("T", "dt_ms", "synaptic_ops"))
    accuracy = 100 * column(rows, "accuracy", is_fraction=True)
    good: list[int] = np.flatnonzero(~np.isnan(accuracy)).tolist()
    if not good:
        causes = [str(row["error"]) for row in rows if not is_blank(row.get("error"))]
        raise error(Code.INPUT_VALUES, "no point of the sweep has an accuracy", cause="".join(causes[:1]))
    if wrong := [n for n in good if not steps[n] > 0]:
        raise error(Code.INPUT_VALUES, f"row {wrong[0] + 1} has an accuracy, but no `T` above 0")

    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in SWEEP]
    settings = {name: {n: _text(rows[n].get(name)) for n in good} for name in names}
    settings["dt"] = {n: f"{dt_ms[n]:g} ms" for n in good}
    settings = {name: texts for name, texts in settings.items() if len(set(texts.values())) > 1}
    # A retimed model keeps its duration, so there dt and T are one thing.
    is_retimed = "dt" in settings and np.allclose(steps[good] * dt_ms[good], steps[good[0]] * dt_ms[good[0]])
    places, label = steps, "T (steps)"
    ticks = {steps[n]: f"{steps[n]:,.0f}" for n in good}
    if is_retimed:
        del settings["dt"]
        ticks, label = {steps[n]: f"{steps[n]:,.0f}\n{dt_ms[n]:g} ms" for n in good}, "T (steps), and dt"
    elif len(ticks) == 1 and settings:
        name = max(settings, key=lambda each: len(set(settings[each].values())))
        texts, label = settings.pop(name), f"{canvas.plain(str(name), 40)}, at T = {steps[good[0]]:,.0f}"
        order = {text: place for place, text in enumerate(dict.fromkeys(texts.values()))}
        places = np.array([order[texts[n]] if n in texts else np.nan for n in range(len(rows))])
        ticks = {place: canvas.plain(text, 12) for text, place in order.items()}

    groups = defaultdict(list)
    for n in good:
        groups[", ".join(f"{name} = {texts[n]}" for name, texts in settings.items())].append(n)
    failed = len(rows) - len(good)
    title = f"Sweep, {counted(len(rows), 'point')}" + f", of which {failed:,} failed" * bool(failed)
    has_costs = bool((costs[good] >= 0).any())
    figure = canvas.new_figure(title, 5 + 3.5 * has_costs + 2 * (len(groups) > 1), 4)
    (line,) = canvas.panels(figure, 1, 1 + has_costs, sharey=True)
    named = sorted(groups, key=lambda name: -accuracy[groups[name]].max())[: len(canvas.COLOURS)]
    colours = dict(zip((name for name in groups if name in named), canvas.COLOURS, strict=False))
    entries: list[tuple[Any, str]] = []
    rest: list[tuple[Any, str]] = []
    for name, members in groups.items():
        points = sorted(members, key=lambda n: places[n])
        style: dict[str, Any] = {"marker": "o", "markersize": 4 if len(points) < 30 else 2, "linewidth": 1.3}
        style |= {"color": colours[name]} if name in colours else {"color": "#cfd3da", "zorder": 1.8}
        (drawn,) = line[0].plot(places[points], accuracy[points], **style)
        (entries if name in colours else rest).append((drawn, name))
        if has_costs:
            line[1].plot(costs[points], accuracy[points], **style)
    if len(groups) > 1:
        canvas.legend(line[-1], entries + [(each, f"{len(rest):,} less accurate") for each, _ in rest[:1]])
    if places is steps:
        _scale(line[0], steps[good])
    _ticks(line[0], ticks, is_category=places is not steps)
    line[0].set(xlabel=label, ylabel="accuracy (%)")
    if has_costs:
        from matplotlib.ticker import EngFormatter

        line[1].locator_params(axis="x", nbins=5)
        _scale(line[1], costs[good][costs[good] >= 0])
        line[1].xaxis.set_major_formatter(EngFormatter())
        line[1].set_xlabel("synaptic operations per sample")
    for axes in line:
        axes.grid(color=canvas.FAINT, linewidth=0.6)
    return figure


def _text(value: Any) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking `-60 mV` for a formula."""
    return "" if is_blank(value) else str(value).strip().removeprefix("'")


def _scale(axes: "Axes", values: Array) -> None:
    if values.min() > 0 and values.max() > 30 * values.min():
        axes.set_xscale("log")


def _ticks(axes: "Axes", ticks: dict[Any, str], is_category: bool) -> None:
    """At the values that were tried, leaving out those that would touch."""
    places = spaced(sorted(ticks), 6) if is_category else sorted(ticks)
    along = np.log(places) if axes.get_xscale() == "log" else np.array(places, float)
    kept = [0]
    for number in range(1, len(places)):
        if along[number] - along[kept[-1]] >= (along[-1] - along[0]) / _MOST_TICKS:
            kept.append(number)
    axes.set_xticks([places[n] for n in kept], [ticks[places[n]] for n in kept])
    axes.set_xticks([], minor=True)
