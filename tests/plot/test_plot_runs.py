"""What the figures of a run hold is compared with the run's own arrays."""

import io
import tracemalloc

import numpy as np
import pytest

import thrindex
from thrindex.plot.recordings import Bins, Spikes, cell_means
from thrindex.plot.thresholds import threshold_of

SOURCE = """use std.neurons: LIF, ALIF, LI
model Small {
    dt = 0.5 ms, T = 80
    input ear: spikes[6]
    layer hidden: ALIF[70](threshold = 1 + range(70) / 70, beta = 0.5)
    output out: LIF[3](threshold = [1, 2, 3])
    connect ear -> hidden { weights = uniform(0, 0.8) }
    connect hidden -> out { weights = 0.05 }
}"""
X = (np.random.default_rng(0).random((3, 80, 6)) < 0.2).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    return thrindex.compile("small.thr", text=SOURCE)


def panels(figure):
    return {axes.get_title("left"): axes for axes in figure.axes}


def line(axes, gid):
    (found,) = (each for each in axes.lines if each.get_gid() == gid)
    return found.get_xydata()


def marks(axes):
    """The time and the neuron of each mark, whether it is a stroke or a dot."""
    points = line(axes, "spikes")
    return {(time, round(row)) for time, row in points[~np.isnan(points[:, 1])].tolist()}


def spikes_of(raster, dt_ms, first=0):
    return {(step * dt_ms, first + neuron) for step, neuron in np.argwhere(raster).tolist()}


def test_a_raster_marks_every_spike_in_milliseconds(model):
    result = model.run(X, record=["ear", "hidden", "hidden[60:65]"])
    drawn = panels(result.plot(sample=2))
    assert list(drawn) == ["ear (input)", "hidden", "hidden[60:65]", "out"]
    assert marks(drawn["ear (input)"]) == spikes_of(X[2], 0.5)
    assert marks(drawn["hidden"]) == spikes_of(result.recorded["hidden"][2], 0.5)
    assert marks(drawn["hidden[60:65]"]) == spikes_of(result.recorded["hidden"][2, :, 60:65], 0.5, 60)
    assert marks(drawn["out"]) == spikes_of(result.raster[2], 0.5) != set()
    assert marks(panels(model.plot("raster", X, sample=2))["out"]) == marks(drawn["out"])


def test_a_window_keeps_only_its_own_spikes(model):
    axes = panels(model.plot("raster", X[0], show="ear", window_ms=(10, 20)))["ear (input)"]
    assert marks(axes) == {each for each in spikes_of(X[0], 0.5) if 10 <= each[0] < 20}
    assert axes.get_title("right") == f"{X[0, 20:40].sum()} spikes, {X[0, 20:40].mean() * 2000:.0f} Hz"


def test_the_input_that_is_drawn_is_the_one_that_was_run(model):
    x = X.copy()
    unasked, asked = model.run(x), model.run(x, record="ear")
    x[:] = 0
    assert marks(panels(unasked.plot())["ear (input)"]) == spikes_of(X[0], 0.5)
    assert list(panels(unasked.plot(sample=1))) == ["out"]
    assert not unasked.recorded
    assert (asked.recorded["ear"] == X).all() and asked.total("ear") == len(asked.events("ear")) == X.sum()


def test_a_noisy_sample_is_drawn_with_the_noise_of_its_number(build):
    model = build("use std.neurons: PoissonSource\nmodel M { dt = 1 ms, T = 50, output p: PoissonSource[4] }")
    expected = spikes_of(model.run(samples=3, seed=5).raster[2], 1)
    assert marks(model.plot("raster", sample=2, seed=5).axes[0]) == expected != set()


def test_an_adaptive_threshold_is_the_one_that_the_neuron_used(model):
    result = model.run(X[0], record=["hidden", "hidden.v", "hidden.a"])
    v, a, fired = (result.recorded[name][:, 65] for name in ("hidden.v", "hidden.a", "hidden"))
    axes = panels(model.plot("traces", X[0], show="hidden[64:66]"))["hidden[65].v"]
    level = line(axes, "threshold")[:, 1]
    assert (line(axes, "state") == np.column_stack([np.arange(80) / 2, v])).all()
    np.testing.assert_allclose(level, 1 + 65 / 70 + 0.5 * (a - fired), 1e-5)
    assert fired.any() and ((v + fired * (1 + 65 / 70) >= level) == fired).all()
    assert line(axes, "spikes")[:, 0].tolist() == (np.flatnonzero(fired) / 2).tolist()
    alone = model.run(X[0], record="hidden[65].v").plot("traces").axes[0]
    assert [text.get_text() for text in alone.get_legend().get_texts()] == ["initial threshold"]


@pytest.mark.parametrize(
    ("neuron", "level"),
    [
        ("neurons: LIF[1](threshold = 0.3, tau_syn = 2 ms)", 0.3),
        ("neurons: IF[1](threshold = 2, reset = zero)", 2),
        ("neurons: AdLIF[1]", 1),
        ("neurons: CubaLIF[1]", -0.05),
        ("neurons: CobaLIF[1](threshold = -45 mV)", -0.045),
        ("neurons: Izhikevich[1]", 30),
        ("neurons: AdEx[1]", 0.02),
        ("neurons: HodgkinHuxley[1](threshold = -10 mV)", -0.01),
        ("chips: Loihi[1](threshold = 3)", 192),
        ("chips: Xylo[1](threshold = 7)", 7),
        ("neurons: LI[1]", None),
        ("neurons: PoissonSource[1]", None),
    ],
)
def test_the_threshold_of_each_library_neuron_is_found(build, neuron, level):
    source = (
        f"use std.{neuron.split('[')[0]}\nmodel M {{ dt = 0.1 ms, T = 2, output n: {neuron.split(': ')[1]} }}"
    )
    (layer,) = build(source).network.layers
    found = threshold_of(layer)
    assert (found and (layer.states[found.state].name, found.constant.item())) == (
        level and ("v", pytest.approx(level))
    )


def test_a_long_trace_keeps_its_peak_and_has_its_unit(build):
    model = build("""neuron N { state v = 0 mV, update { v = if t == 77777 ms then 30 mV else -60 mV }
        emit t / dt }
        model M { dt = 1 ms, T = 100000, output n: N[1] }""")
    (axes,) = model.plot("traces").axes
    points = line(axes, "state")
    assert axes.get_ylabel() == "v (mV)" and len(points) <= 4000
    assert points[points[:, 1].argmax()] == pytest.approx([77777, 30], rel=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_cells_hold_the_mean_of_what_they_cover(seed):
    rng = np.random.default_rng(seed)
    raster = rng.poisson(0.4, rng.integers(1, 40, 2))
    start = int(rng.integers(len(raster)))
    steps = Bins.of(range(start, int(rng.integers(start, len(raster))) + 1), int(rng.integers(1, 12)))
    neurons = Bins.of(range(raster.shape[1]), int(rng.integers(1, 12)))
    expected = [
        [
            raster[t : min(t + steps.width, steps.whole.stop), n : n + neurons.width].mean()
            for t in steps.whole[:: steps.width]
        ]
        for n in neurons.whole[:: neurons.width]
    ]
    for values in (raster, Spikes(*np.nonzero(raster), raster[raster > 0])):
        np.testing.assert_allclose(cell_means(values, steps, neurons), expected)


def test_a_million_spikes_make_a_small_svg_of_the_right_rates(build):
    result = build("""use std.neurons: PoissonSource
        model M { dt = 1 ms, T = 600
        output p: PoissonSource[15000](rate = (range(15000) // 7500) * 240 Hz) }""").run()
    figure, svg = result.plot(), io.BytesIO()
    figure.savefig(svg, format="svg")
    cells = figure.axes[0].images[0].get_array()
    assert result.total() > 1e6 and len(svg.getvalue()) < 1 << 20
    assert not cells[: len(cells) // 2].any()
    assert cells[len(cells) // 2 :].mean() == pytest.approx(result.total() / 7500 / 0.6)


def test_a_sparse_run_is_never_made_dense(build):
    result = build("""neuron N(k = 0) { spike when t == k * dt }
        model M { dt = 1 ms, T = 3000, output n: N[30000](k = range(30000)) }""").run()
    tracemalloc.start()
    html, peak = result._repr_html_(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 30000 / 8 and len(html) < 50_000


def test_rates_add_up_to_the_spikes(model):
    result = model.run(X[0], record="hidden")
    course, spread, _, bars = result.plot("rates", show=["hidden", "out"]).axes
    rates, edges, _ = course.patches[0].get_data()
    assert rates @ np.diff(edges) / 1000 * 70 == pytest.approx(result.total("hidden"))
    assert spread.patches[0].get_data()[0].sum() == 70
    assert [bar.get_height() for bar in bars.patches] == pytest.approx(result.spike_counts / 0.04)


def test_a_retimed_build_is_drawn_on_the_same_time_and_scale(model):
    coarse = thrindex.compile("small.thr", text=SOURCE, dt="1 ms")
    left, right = model.plot("raster", X[0], show="out", beside=coarse).axes
    assert marks(left) == spikes_of(model.run(X[0]).raster, 0.5)
    assert marks(right) == spikes_of(coarse.run(X[0]).raster, 1)
    assert left.get_xlim() == right.get_xlim()
    assert [each.texts[-1].get_text() for each in (left, right)] == ["dt = 0.5 ms", "dt = 1 ms"]
    left, right = model.plot("traces", X[0], show="out[0]", beside=coarse).axes
    assert left.get_ylim() == right.get_ylim() and len(line(right, "state")) == 40


def test_a_deep_model_is_thinned_and_says_so(build):
    layers = "".join(f"layer l{n}: sum[1]\nconnect l{n - 1} -> l{n} {{ weights = 1 }}\n" for n in range(1, 9))
    model = build(
        "model M "
        f"{{ dt = 1 ms, T = 2, input l0: spikes[1], output o: sum[1]\n"
        f"{layers} connect l8 -> o {{ weights = 1 }} }}"
    )
    figure = model.plot("raster", [[1], [0]])
    names = list(panels(figure))
    assert (names[0], names[-1], len(names)) == ("l0 (input)", "o", 8)
    assert figure.get_suptitle().endswith("7 of 9 layers")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "rastre"}, "did you mean `raster`"),
        ({"kind": X}, "name the kind first"),
        ({"kind": "traces"}, "no state was recorded"),
        ({"show": "hidden"}, "`hidden` was not recorded"),
        ({"sample": 3}, "from 0 to 2"),
        ({"window_ms": (40, 50)}, "starts outside the run"),
        ({"window_ms": (float("nan"), 5)}, "is empty"),
        ({"window_ms": 5}, "two times"),
        ({"beside": 3}, "must be a result"),
    ],
)
def test_a_wrong_request_names_its_cause(model, options, message):
    with pytest.raises(thrindex.Error, match=message):
        model.run(X).plot(**options)
