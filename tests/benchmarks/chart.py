"""The chart of docs/performance.md: every ratio that has a target, and the sweep."""

import matplotlib as mpl
import numpy as np
import results
from matplotlib.figure import Figure
from timing import number

ORDER = (
    "digits",
    "delayed",
    "stream",
    "shd_delays",
    "cuba",
    "coba",
    "brunel",
    "conv",
    "train",
    "train-delays",
)
BLUE, RED, INK = "#2f6db5", "#c8442f", "#222222"


def draw(saved, path):
    aimed = [each for each in results.ratios(saved, ORDER) if each.peer["target"]]
    with_avx2 = {each.key: each.ratio for each in results.ratios(saved, ORDER, "avx2")}
    swept = np.array([each["theirs"] / each["ours"] for each in results.worst_points(saved)])
    values, rows = np.array([each.ratio for each in aimed]), np.arange(len(aimed))
    targets = np.array([each.peer["target"] for each in aimed])
    narrow = np.array([with_avx2.get(each.key, np.nan) for each in aimed])
    labels = [f"{', '.join(filter(None, each.key[:2]))}  vs  {each.peer['name']}" for each in aimed]

    figure = Figure(figsize=(9.5, 1.9 + 0.3 * len(aimed)), layout="constrained", facecolor="white")
    axes = figure.subplots()
    axes.set_xscale("log")
    for chosen, colour, name in (
        (values >= targets, BLUE, "meets its target"),
        (values < targets, RED, "misses it"),
    ):
        if chosen.any():
            axes.barh(rows[chosen], values[chosen] - 1, 0.62, left=1, color=colour, label=name)
    axes.scatter(targets, rows, 190, INK, marker="|", linewidths=2, label="target", zorder=3)
    if with_avx2:
        axes.scatter(narrow, rows, 22, "white", edgecolors=INK, label="both sides with AVX2", zorder=4)
    for row, value, end in zip(rows, values, np.nanmax([values, targets, narrow], axis=0), strict=True):
        axes.text(end * 1.1, row, f"{number(value)}x", va="center", fontsize=9)
    if len(swept):
        rows, labels = (
            [*rows, len(aimed) + 0.5],
            [*labels, f"{len(swept)} points of the sweep  vs  the best peer"],
        )
        heights = rows[-1] + np.random.default_rng(0).uniform(-0.45, 0.45, len(swept))
        axes.scatter(swept, heights, 12, np.where(swept >= 1, BLUE, RED).tolist(), alpha=0.7, linewidths=0)

    least, most = (
        min([1, *values, *swept]) / 1.25,
        max([2, *values, *targets, *swept, *narrow[narrow > 0]]) * 1.9,
    )
    ticks = [
        each for each in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if least < each < most
    ]
    axes.set_xticks(ticks, [f"{each:g}" for each in ticks])
    axes.set_yticks(rows, labels, fontsize=9)
    axes.set(xlim=(least, most), ylim=(rows[-1] + 0.9, -0.7), axisbelow=True)
    axes.set_xlabel("How many times as fast Thrindex is, on one core (logarithmic)")
    axes.minorticks_off()
    axes.axvline(1, color=INK, linewidth=1)
    axes.grid(axis="x", color="#e4e4e4")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper right", ncols=4, frameon=False, fontsize=9)
    path.parent.mkdir(exist_ok=True)
    with mpl.rc_context({"svg.hashsalt": "speed"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
