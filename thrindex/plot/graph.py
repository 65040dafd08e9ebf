"""A network as boxes and arrows. Lengths are in inches, so that text always fits its box."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thrindex.diagnostics import counted, shape_text
from thrindex.ir.design import INPUT
from thrindex.ir.network import Connection, Layer, Network
from thrindex.ir.synapses import census, synapse_count
from thrindex.ir.text import pattern_text
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas
from thrindex.plot.arrows import Arrow, Link, label_extent, route
from thrindex.plot.delays import delay_text
from thrindex.plot.layout import Box, layout_of
from thrindex.plot.recordings import build_text, title_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _Style(NamedTuple):
    box: tuple[float, float]
    pitch: tuple[float, float]
    across: int
    points: float
    letters: int
    has_labels: bool


_ROOMY = _Style((1.5, 0.56), (2.9, 1.45), 5, 9, 18, True)
_DENSE = _Style((0.86, 0.34), (1.14, 0.66), 12, 6.5, 14, False)
_ROOMY_TO = 24
"""Boxes; and the links that get labels."""
_FILLS = {"input": "#d6eaf8", "output": "#fde3cf", "layer": "#f3f4f6"}


class _Drawing(NamedTuple):
    style: _Style
    centres: dict[Box, Array]
    arrows: list[Arrow]
    low: Array
    high: Array


def plot_graph(networks: Sequence[Network]) -> "Figure":
    drawings, first = [_drawing(network) for network in networks], networks[0]
    sizes = np.array([each.high - each.low for each in drawings])
    width, caption = max(sizes[:, 0].max(), 6.5), 0.3 * (len(networks) > 1)
    height = sizes[:, 1].sum() + caption * len(networks) + 0.4
    title = title_of(networks, census(first) * (len(networks) == 1))
    figure = canvas.new_figure(title, width, height)
    figure.set_layout_engine("none")
    figure.texts[0].set_y(1 - 0.1 / height)
    top = height - 0.4
    for network, drawing, (wide, tall) in zip(networks, drawings, sizes, strict=True):
        if caption:
            text = canvas.plain(f"{build_text(network)}, {census(network)}")
            figure.text(0.1 / width, (top - 0.2) / height, text, color=canvas.BLUE, weight="bold")
        top -= caption + tall
        axes = figure.add_axes(((1 - wide / width) / 2, top / height, wide / width, tall / height))
        _draw(axes, network, drawing)
    return figure


def _drawing(network: Network) -> _Drawing:
    layout = layout_of(network)
    style = _ROOMY if sum(map(len, layout.columns)) <= _ROOMY_TO else _DENSE
    places = layout.places(style.across)
    centres = {box: np.array([x, -y]) * style.pitch for box, (x, y) in places.items()}
    ranks = {box: rank for rank, column in enumerate(layout.columns) for box in column}
    links = [
        Link(
            centres[source],
            centres[target],
            ranks[target] == ranks[source] + 1,
            _label(network, each) if style.has_labels and len(layout.links) <= _ROOMY_TO else "",
        )
        for (source, target), each in layout.links.items()
    ]
    half, boxes = np.array(style.box) / 2, np.array(list(centres.values()))
    arrows = route(links, boxes, half)
    corners = [*(boxes - half), *(boxes + half)]
    for arrow in arrows:
        corners += [arrow.points.min(axis=0), arrow.points.max(axis=0)]
        corners += [arrow.label_at + sign * label_extent(arrow.label) for sign in (-1, 1)]
    return _Drawing(style, centres, arrows, np.min(corners, axis=0) - 0.2, np.max(corners, axis=0) + 0.2)


def _label(network: Network, connections: Sequence[Connection]) -> str:
    """The pattern and the number of synapses, then the ports and the delays where there are any."""
    patterns = {pattern_text(each) for each in connections}
    lines = [patterns.pop() if len(patterns) == 1 else counted(len(connections), "connection")]
    lines.append(counted(sum(map(synapse_count, connections)), "synapse").replace(" synapses", " syn."))
    ports = network.layers[connections[0].target.layer].ports
    if len(ports) > 1 and len({each.target.layer for each in connections}) == 1:
        lines[0] += " to " + ", ".join(dict.fromkeys(ports[each.port] for each in connections))
    if most := max(each.max_delay for each in connections):
        lines.append(delay_text(network, min(each.min_delay for each in connections), most))
    return "\n".join(canvas.plain(line, 24) for line in lines)


def _draw(axes: "Axes", network: Network, drawing: _Drawing) -> None:
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.patches import FancyBboxPatch

    style, arrows = drawing.style, drawing.arrows
    axes.set(xlim=(drawing.low[0], drawing.high[0]), ylim=(drawing.low[1], drawing.high[1]))
    axes.set_axis_off()
    opacity = min(1, 0.1 + 2 * len(drawing.centres) / max(len(arrows), 1))
    for is_clear, colour, layer in ((True, canvas.GREY, 1), (False, canvas.BLUE, 2.5)):
        # One that finds no way around the boxes goes over them, so that it does not seem to end at one.
        some = [each for each in arrows if each.is_clear == is_clear]
        shade: dict[str, Any] = {"color": colour, "alpha": opacity, "zorder": layer}
        axes.add_collection(LineCollection([each.points for each in some], linewidth=1, **shade))
        axes.add_collection(
            PolyCollection([each.head(0.012 * style.points) for each in some], linewidth=0, **shade)
        )
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.9}
    for _, label, (x, y), _ in arrows:
        if label:
            axes.text(x, y, label, ha="center", va="center", size=7, color=canvas.INK, bbox=backing)
    width, height = style.box
    for box, (x, y) in drawing.centres.items():
        role = "input" if INPUT in box else "output" if network.output in box else "layer"
        look: dict[str, Any] = {
            "facecolor": _FILLS[role],
            "edgecolor": canvas.INK,
            "linestyle": "--" if box[1:] else "-",
        }
        corner = x - width / 2, y - height / 2
        axes.add_artist(
            FancyBboxPatch(
                corner, width, height, "round,pad=0,rounding_size=0.06", linewidth=0.7, zorder=2, **look
            )
        )
        name, detail = _box_text(network, box)
        text: dict[str, Any] = {"ha": "center", "va": "center", "color": canvas.INK}
        axes.text(
            x, y + 0.19 * height, canvas.plain(name, style.letters), size=style.points, weight="bold", **text
        )
        axes.text(
            x, y - 0.21 * height, canvas.plain(detail, style.letters + 4), size=style.points - 1, **text
        )


def _box_text(network: Network, box: Box) -> tuple[str, str]:
    if len(box) > 1:
        neurons = sum(math.prod(network.source(layer).shape) for layer in box)
        return f"{len(box):,} layers", counted(neurons, "neuron")
    source = network.source(box[0])
    return source.name, (source.neuron if isinstance(source, Layer) else source.kind) + shape_text(
        source.shape
    )
