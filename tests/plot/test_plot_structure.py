"""Delays, graphs, and the notebook's HTML."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from thrindex import Model
from thrindex.ir.synapses import list_synapses
from thrindex.plot.delays import delay_counts
from thrindex.plot.layout import layout_of

HOSTILE = "<b>$\\frac{$&"


def wired(build, layers, links):
    declared = "".join(f"{'layer' if n else 'output'} l{n}: LIF[2]\n" for n in range(layers))
    connected = "".join(f"connect l{a} -> l{b} {{ weights = 1, delay = 1 }}\n" for a, b in links)
    return build(f"use std.neurons: LIF\nmodel M {{ dt = 1 ms, T = 2\n{declared}{connected}}}")


@pytest.mark.parametrize(
    "settings",
    [
        "delay = 2",
        "delay = uniform(0 ms, 9 ms)",
        "delay = range(32) % 3",
        "pattern = one_to_one, delay = uniform(0 ms, 4 ms)",
        "pattern = random(0.3), delay = uniform(1 ms, 4 ms)",
        "pattern = random(0), delay = uniform(1 ms, 4 ms)",
        "pattern = conv(kernel = 3, padding = 1), delay = 3",
        "pattern = conv(kernel = 3, padding = 1, groups = 2), delay = uniform(0 ms, 5 ms)",
        "pattern = conv(kernel = 3, padding = 1), delay = [0, 1, 4]",
    ],
)
def test_a_histogram_counts_the_synapses_that_a_listing_has(build, settings):
    model = build(f"""model M {{ dt = 0.5 ms, T = 2, input x: spikes[2, 4, 4], output o: sum[2, 4, 4]
        connect x -> o {{ weights = 1, {settings} }} }}""")
    (connection,) = model.network.connections
    steps, counts = np.unique(list_synapses(connection).delays, return_counts=True)
    assert delay_counts(connection)[steps].tolist() == counts.tolist()
    bars = model.plot("delays").axes[0].patches
    assert [bar.get_center()[0] for bar in bars] == pytest.approx(steps / 2)
    assert [bar.get_height() for bar in bars] == counts.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_a_graph_has_every_layer_and_link_within_its_frame(build, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 30))
    links = set(map(tuple, rng.integers(count, size=(2 * count, 2)).tolist()))
    model = wired(build, count, links)
    layout = layout_of(model.network)
    places = layout.places(5)
    assert sorted(layer for box in places for layer in box) == list(range(count))
    assert len(set(places.values())) == len(places)
    assert all(
        any(a in s and b in t for s, t in layout.links) or any({a, b} <= set(box) for box in places)
        for a, b in links
    )
    (axes,) = model.plot().axes
    ways = [way for lines in axes.collections[::2] for way in lines.get_segments()]
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    assert len(ways) == len(layout.links) and all(((low < way) & (way < high)).all() for way in ways)


@pytest.mark.parametrize("links", [[(n, n + 1) for n in range(299)], [(n, 0) for n in range(1, 300)]])
def test_a_long_or_wide_graph_stays_on_a_page(build, links):
    figure = wired(build, 300, links).plot()
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert max(figure.get_size_inches()) < 15 and "l0" in texts
    assert {"61 layers", "292 layers"} & set(texts)


def test_names_stay_text_in_html_and_in_figures(build):
    model = wired(build, 2, [(1, 0)])
    network = model.network
    layers = tuple(each._replace(name=HOSTILE + each.name, neuron=HOSTILE) for each in network.layers)
    model = Model(model.design, network._replace(name=HOSTILE, layers=layers, advisories=(HOSTILE,)))
    for shown in (model, model.run()):
        page = ElementTree.fromstring(shown._repr_html_().replace("<br>", "<br/>"))
        assert len(page.findall(".//b")) == 1 and f"{HOSTILE}l0" in "".join(page.itertext())
    for figure in (model.plot(), model.plot("delays"), model.run().plot()):
        assert figure._repr_png_().startswith(b"\x89PNG")  # As mathematics, the name would not parse.


def test_a_result_in_a_notebook_shows_its_spikes_and_predictions(build):
    model = build(
        "model M "
        "{ dt = 1 ms, T = 3, input x: spikes[2], output o: sum[2]\n"
        "connect x -> o { pattern = one_to_one, weights = 1 } }"
    )
    html = model.run([[[0, 1], [0, 0], [1, 1]]] + [[[0, 0]] * 3] * 11)._repr_html_()
    page = ElementTree.fromstring(html.replace("<br>", "<br/>"))
    assert page.find(".//path").get("d") == "M0 0h1v.9h-1zM2 0h1v.9h-1zM2 1h1v.9h-1z"
    rows = [[cell.text for cell in row] for row in page.findall(".//tbody/tr")]
    assert (rows[0], rows[1], rows[-1]) == (["0", "1", "3"], ["1", "none", "0"], ["... 2 more"])


def test_without_matplotlib_html_works_and_a_plot_names_the_extra():
    script = """import sys; sys.modules["matplotlib"] = None
import thrindex
model = thrindex.compile("m", text="use std.neurons: LIF\\nmodel M { dt = 1 ms, T = 2, output o: LIF[1] }")
print(model._repr_html_(), model.run(backend="interpreter")._repr_html_())
model.plot()"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "Model M" in done.stdout and "Result of M" in done.stdout
    assert "E0028" in done.stderr and ".[plot]" in done.stderr
