"""What all figures share: their making, look, text and saving. No global setting is changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thrindex import limits
from thrindex.diagnostics.render import printable
from thrindex.optional import optional
from thrindex.storage.files import writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, GREY, FAINT = "#1b2a41", "#6b7280", "#e5e7eb"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#7b4fb3", "#8c6d31", "#9aa500")
"""The first seven are Okabe and Ito's, which stay apart for colour-blind readers."""
SMALL = 8
WIDTH_INCHES = 9.0
_DPI = 120


def require_matplotlib() -> None:
    optional("matplotlib", "plot", "plotting")


def new_figure(title: str, width: float, height: float) -> "Figure":
    require_matplotlib()
    from thrindex.plot.figure import NotebookFigure

    figure = NotebookFigure((width, height), _DPI, layout="constrained")
    figure.suptitle(plain(title, int(12 * width)), x=0.1 / width, ha="left", size=11, weight="bold")
    return figure


def panels(figure: "Figure", rows: int, columns: int, **options: Any) -> list[list["Axes"]]:
    grid: list[list[Axes]] = figure.subplots(rows, columns, squeeze=False, **options).tolist()
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(which="both", labelsize=SMALL, color=GREY)
        axes.ticklabel_format(useOffset=False, scilimits=(-5, 7))
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(SMALL + 1)
            axis.get_offset_text().set_fontsize(SMALL)
    return grid


def heading(axes: "Axes", text: str, remark: str = "") -> None:
    axes.set_title(plain(text, 48), loc="left", size=SMALL + 1, weight="bold", pad=4)
    axes.set_title(plain(remark), loc="right", size=SMALL, color=GREY, pad=4)


def column_title(axes: "Axes", text: str) -> None:
    style: dict[str, Any] = {"ha": "center", "size": 10, "color": BLUE, "weight": "bold"}
    axes.annotate(plain(text, 60), (0.5, 1), (0, 20), "axes fraction", "offset points", **style)


def say(axes: "Axes", text: str) -> None:
    """In a panel that has nothing to show."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GREY, size=SMALL + 1)


def legend(axes: "Axes", entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """Beside the panel, where it hides nothing."""
    # matplotlib leaves out a label that starts with an underscore.
    labels = [" " * label.startswith("_") + plain(label, 44) for _, label in entries]
    options = {"loc": "upper left", "bbox_to_anchor": (1, 1)} | options
    axes.legend([artist for artist, _ in entries], labels, frameon=False, fontsize=SMALL, **options)


def whole_ticks(axis: Any, most: int = 6) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def plain(text: str, most: int = 90) -> str:
    """One line of at most `most` characters, which matplotlib will not read as mathematics."""
    text = printable(" ".join(text.split()))
    if len(text) > most:
        text = f"{text[: most * 2 // 3 - 1]}…{text[len(text) - most // 3 :]}"
    return text.replace("$", r"\$")


def save_figure(figure: "Figure", path: Path, dpi: int | None = None) -> None:
    """As PNG or SVG, by the suffix. The same figure gives the same bytes."""
    from matplotlib import rc_context

    kind, (width, height) = path.suffix.lower()[1:], figure.get_size_inches() * (dpi or figure.dpi)
    limits.require_memory(int(16 * width * height), f"a picture of {width:,.0f} by {height:,.0f} pixels")
    with writing(path) as file, rc_context({"svg.hashsalt": "thrindex"}):
        figure.savefig(
            file, format=kind, dpi=dpi or "figure", metadata={"Date": None} if kind == "svg" else {}
        )
