"""Each kernel's ways of working, at the sizes and densities that bring them out, against the interpreter."""

import numpy as np
import pytest

import thrindex
from thrindex.codegen.cpu import supported_levels
from thrindex.runtime import batch, traces

LEVELS = supported_levels() or ("host",)
MODEL = """use std.neurons: LIF
use std.chips: Loihi, Xylo
neuron Show {{ port x, emit x }}
model Kernel {{
    dt = 1 ms, T = 150, precision = {precision}
    input x: {kind}[300]
    layer single: LIF[300](tau_mem = 1.1 ms, threshold = 0.9)
    output y: {neuron}
    connect x -> single {{ pattern = one_to_one, weights = 0.95 }}
    connect {connection}
}}"""
DRAWN = "weights = normal(0, 1)"
CASES = {
    "rows of counts": ("spikes", "Show[130]", f"x[3:290] -> y {{ {DRAWN}, delay = 2 }}"),
    "rows of bits": ("spikes", "Show[128]", f"single[70:] -> y {{ {DRAWN} }}"),
    "product of a signal": ("signal", "Show[110]", f"x[1:] -> y {{ {DRAWN}, bias = 0.5 }}"),
    "product of few bits": ("spikes", "Show[20]", f"single[5:14] -> y[1:19] {{ {DRAWN} }}"),
    "product of few counts": ("spikes", "Show[9]", f"x[7:100] -> y {{ {DRAWN} }}"),
    "history of counts": ("spikes", "Show[40]", f"x -> y[2:] {{ {DRAWN}, delay = uniform(1, 32) }}"),
    "history of bits": ("spikes", "Show[33]", f"single[9:] -> y {{ {DRAWN}, delay = uniform(0, 6) }}"),
    "masked spread": ("signal", "Show[70]", f"x[:90] -> y {{ {DRAWN}, delay = uniform(2, 10) }}"),
    "stacked spread": ("signal", "Show[140]", f"x[9:200] -> y[5:] {{ {DRAWN}, delay = uniform(0, 2) }}"),
    "tally of bytes": ("spikes", "Show[70]", "single -> y[3:] { pattern = random(0.2), weights = -0.1 }"),
    "tally of words": (
        "spikes",
        "Show[9]",
        "single -> y { pattern = pairs(range(900) % 300, range(900) % 2), weights = 0.3 }",
    ),
    "sparse as a matrix": ("signal", "Show[50]", f"x -> y {{ pattern = random(0.3), {DRAWN} }}"),
    "integers that wrap": ("spikes", "Loihi[20](i_decay = 1)", "x -> y { weights = round(normal(0, 9e4)) }"),
    "integers that fit": ("spikes", "Xylo[20](threshold = 90)", "x -> y { weights = round(normal(1, 90)) }"),
}


def activity(kind, random):
    """A sample at each density, from nearly silent to full. The later spikes include counts above 1."""
    densities = np.array([0.001, 0.02, 0.3, 0.97, 0.005, 0.4])[:, None, None]
    x = random.random((6, 150, 300)) < densities
    x[:, 20:30] = False
    if kind == "signal":
        return x * random.normal(size=x.shape)
    return x * random.integers(1, np.array([2, 2, 2, 2, 5, 256])[:, None, None], x.shape)


def assert_same(found, expected):
    assert found.raster.tobytes() == expected.raster.tobytes()
    assert np.array_equal(found.synaptic_ops, expected.synaptic_ops)
    for name, array in expected.recorded.items():
        assert found.recorded[name].tobytes() == array.tobytes()


def check(name, levels, precision, build, monkeypatch):
    kind, neuron, connection = CASES[name]
    text = MODEL.format(kind=kind, neuron=neuron, connection=connection, precision=precision)
    x, record = activity(kind, np.random.default_rng(0)), () if neuron.startswith("Show") else "y.v"
    expected = build(text).run(x, record=record, backend="interpreter")
    assert expected.raster.any()
    for level in levels:
        monkeypatch.setenv("THRINDEX_CPU", level)
        assert_same(build(text).run(x, record=record), expected)


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_at_every_density(name, build, monkeypatch):
    check(name, LEVELS[:1], "f32", build, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_a_kernel_on_every_processor(name, precision, build, monkeypatch):
    check(name, LEVELS, precision, build, monkeypatch)


@pytest.mark.parametrize("period", [3, 300])
def test_a_wide_circuit_and_its_narrow_counter(period, build):
    model = build(f"""neuron Cell {{
            port x, state v = rand() unless refractory
            update {{ v += x + poisson(0.7) / 20 }}, spike when v > 1 {{ v = 0 }}, refractory {period} * dt
        }}
        model Wide {{
            dt = 1 ms, T = 60
            output y: Cell[9000]
            connect y[70:8300] -> y {{ pattern = fixed_indegree(5), weights = -0.01, delay = dt }}
        }}""")
    expected = model.run(backend="interpreter")
    assert_same(model.run(), expected)
    first, second = model.stream(), model.stream(backend="interpreter")
    first.feed(25)
    second.restore(first.save())
    assert np.array_equal(second.feed(35), expected.raster[25:]) and expected.raster.any()


@pytest.mark.parametrize("density", [0, 0.002, 0.9])
@pytest.mark.parametrize("sent", ["spike when x > 0", "spike floor(x) when x > 0"])
def test_events_are_the_raster_however_spikes_are_kept(density, sent, build, monkeypatch):
    monkeypatch.setattr(traces, "_WHOLE_BYTES", 0)
    monkeypatch.setattr(batch, "_CHUNK_BYTES", 2000)
    model = build(f"""neuron Echo {{ port x, {sent} }}
        model Echoes {{
            dt = 1 ms, T = 40, input x: spikes[1100], output y: Echo[1100]
            connect x -> y {{ pattern = one_to_one, weights = 1 }}
        }}""")
    x = (np.random.default_rng(0).random((3, 40, 1100)) < density).astype(np.uint8)
    x[:, 25:] *= np.arange(1100) < 20
    result = model.run(x, record="y[8:]")
    assert np.array_equal(result.raster, x) and np.array_equal(result.recorded["y[8:]"], x[..., 8:])
    assert result.events().tolist() == [(*place, 1) for place in np.argwhere(x).tolist()]
    assert np.array_equal(result.spike_counts, x.sum(axis=1))


def test_a_stream_may_be_given_integers_that_a_run_never_reaches(build):
    model = build("""use std.chips: Xylo
        model Chip {
            dt = 1 ms, T = 5, input x: spikes[2], output y: Xylo[3], connect x -> y { weights = 1 }
        }""")
    for backend in ("native", "interpreter"):
        stream = model.stream(backend=backend)
        stream["y.i"] = [1 << 40, -(1 << 40), 8]
        stream.step(np.zeros(2, np.uint8))
        assert stream["y.i"].tolist() == [16384, -16384, 4]


def test_finite_states_whose_sum_is_not_are_no_fault(build):
    text = """neuron Big(last = 9) {
            state a = 3e38, state b = 3e38
            update { a = a * (if t > last * dt then 2 else 1), b = b + 0 }, emit b
        }
        model Large { dt = 1 ms, T = 6, param last = 9, output y: Big[40](last = last) }"""
    assert np.isfinite(build(text).run().raster).all()
    with pytest.raises(thrindex.Error, match="step 4"):
        build(text, last=3).run()
