"""`Model.run` and its `Result`."""

import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thrindex
from thrindex.runtime import batch


def passing(kind, decoder, size=3, steps=4):
    neuron = "spike floor(x) when x >= 1" if kind == "spikes" else "emit x"
    return f"""neuron N {{ port x, {neuron} }}
    model M {{ dt = 1 ms, T = {steps}, input x: {kind}[{size}], output y: N[{size}], decode {decoder}
        connect x -> y {{ pattern = one_to_one }} }}"""


def test_results_have_a_batch_axis_exactly_when_the_input_has_one(model, x):
    many, one = model.run(x, record=["hidden.v"]), model.run(x[0], record=["hidden.v"])
    assert (many.raster.shape, one.raster.shape, model.run(x[:1]).raster.shape) == (
        (6, 100, 4),
        (100, 4),
        (1, 100, 4),
    )
    assert np.array_equal(many.recorded["hidden.v"][0], one.recorded["hidden.v"])
    assert np.array_equal(many.spike_counts, many.raster.sum(axis=1))
    assert (one.prediction, one.synaptic_ops) == (many.prediction[0], many.synaptic_ops[0])
    assert isinstance(one.prediction, int)
    assert one.energy_pj == one.synaptic_ops / 2


@pytest.mark.parametrize("dtype", [bool, "i1", ">i4", "u8", "f2", "f4", "f8", list])
def test_any_type_and_layout_of_the_same_counts_gives_the_same_result(model, x, dtype):
    given = x.tolist() if dtype is list else np.asfortranarray(x.astype(dtype))
    assert np.array_equal(model.run(given).raster, model.run(x).raster)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda x: x[0, :50], "E0010", "it has 50 steps, and the model has T = 100"),
        (lambda x: x[0][:, None], "E0010", "time comes before the batch"),
        (lambda x: x[0].T, "E0010", "time comes after the features"),
        (lambda x: x[..., :11], "E0010", "each step has [11] values, and `ear` has [12]"),
        (lambda x: x[0, 0], "E0010", "it has 1 axis"),
        (lambda x: x[:0], "E0010", "the batch is empty"),
        (lambda x: None, "E0010", "needs an input"),
        (lambda x: x[0] * -1.0, "E0020", "is -1.0"),
        (lambda x: x[0].astype("i1") * -1, "E0020", "is -1"),
        (lambda x: x[0] * 0.5, "E0020", "is 0.5"),
        (lambda x: x[0] * np.nan, "E0020", "element [0, 0] is nan"),
        (lambda x: x[0] * 2.0**32, "E0020", "not counts of spikes"),
        (lambda x: x[0] * 1j, "E0020", "complex128"),
        (lambda x: [[1, 0], [1]], "E0020", "not an array of numbers"),
        (lambda x: "x.npy", "E0020", "load a file first"),
    ],
)
def test_wrong_input_is_refused_with_its_cause(model, x, change, code, words):
    with pytest.raises(thrindex.Error, match=re.escape(words)) as caught:
        model.run(change(x))
    assert caught.value.code == code


@pytest.mark.parametrize("value", [np.inf, np.nan, 1e39])
def test_a_signal_must_be_finite_in_the_models_precision(build, value):
    with pytest.raises(thrindex.Error, match="not finite in f32"):
        build(passing("signal", "mean")).run(np.full((4, 3), value))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"record": ["hiden.v"]}, "did you mean `hidden`"),
        ({"record": ["hidden.u"]}, "its states are `v`"),
        ({"record": ["hidden[60:80].v"]}, "outside the layer"),
        ({"record": ["hidden..v"]}, "cannot tell"),
        ({"record": [["hidden"]]}, "cannot tell"),
        ({"record": True}, "has no layer `True`"),
        ({"threads": -1}, "`threads` must be"),
        ({"seed": 1.5}, "`seed` must be"),
        ({"samples": 2}, "self-driven"),
        ({"backend": "gpu"}, "no back end"),
    ],
)
def test_wrong_options_are_refused(model, x, options, words):
    with pytest.raises(thrindex.Error, match=re.escape(words)):
        model.run(x, **options)


def test_recording_takes_slices_and_changes_nothing(model, x):
    names = ["hidden", "hidden.v", "hidden[3:68]", "hidden[-5:].v", "hidden.v[7]"]
    result = model.run(x, record=names)
    spikes, v, *parts = (result.recorded[name] for name in names)
    assert all(map(np.array_equal, parts, (spikes[..., 3:68], v[..., -5:], v[..., 7])))
    assert np.array_equal(result.raster, model.run(x).raster)
    assert spikes.any()
    assert not v[spikes > 0].any()
    events = result.events("hidden")
    assert np.array_equal(np.argwhere(spikes).T, [events["sample"], events["step"], events["neuron"]])


@pytest.mark.parametrize("size", [3, 300])
def test_rate_and_first_spike_decoding(build, size):
    x = np.zeros((3, 4, size))
    x[0, 0, 2], x[0, 3, 1], x[1, 1, 1:3] = 1, 2, 1
    rate, first = (build(passing("spikes", name, size)).run(x) for name in ("rate", "first_spike"))
    assert (rate.prediction.tolist(), first.prediction.tolist()) == ([1, 1, -1], [2, 1, -1])
    assert rate.tie.tolist() == first.tie.tolist() == [False, True, False]
    assert rate.first_spike[0, :3].tolist() == [-1, 3, 0]
    assert rate.spike_counts[0, :3].tolist() == [0, 2, 1]


def test_signal_decoding(build):
    x = np.array([[30, 0, 9], [-40, 3, 2], [0, 3, 2], [0, 3, 2.0]])
    results = {name: build(passing("signal", name)).run(x) for name in ("mean", "max", "softmax")}
    assert {name: each.prediction for name, each in results.items()} == {"mean": 2, "max": 0, "softmax": 1}
    assert results["softmax"].scores == pytest.approx(
        (np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)).sum(axis=0)
    )


def test_a_noisy_recurrent_network_gives_one_raster_on_any_threads(model, x, monkeypatch):
    monkeypatch.setattr(batch, "_THREAD_COST", 1)
    many = np.tile(x, (9, 1, 1))
    rasters = [model.run(many, threads=threads, seed=3).raster for threads in (1, 2, 7)]
    assert np.array_equal(rasters[0], rasters[1])
    assert np.array_equal(rasters[0], rasters[2])
    assert np.array_equal(rasters[0][20], model.run(many[20], seed=3, first_sample=20).raster)
    assert not np.array_equal(rasters[0][0], rasters[0][6])


def test_a_model_survives_pickling_and_use_from_several_threads(model, x):
    expected = model.run(x).raster
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(each.raster, expected) for each in pool.map(copy.run, [x] * 16))


def test_doubling_t_on_a_repeated_input_doubles_the_inputs_operations(build, x):
    text = """use std.neurons: LIF
    model M { dt = 1 ms, T = 100, input x: spikes[12], output y: LIF[50]
        connect x -> y { weights = normal(0, 1), delay = uniform(0 ms, 9 ms) } }"""
    once, twice = build(text).run(x), build(text, T=200).run(np.tile(x, (1, 2, 1)))
    assert np.array_equal(once.synaptic_ops, 50 * x.sum(axis=(1, 2)))
    assert np.array_equal(twice.synaptic_ops, 2 * once.synaptic_ops)


def test_a_long_run_of_a_wide_layer_keeps_events_and_no_raster(build):
    """100 s of 4,000 neurons would be a raster of 4 GB."""
    model = build("""neuron Clock(period: int) { state n: int, update { n += 1 }
        spike when n == period { n = 0 } }
    model M { dt = 0.1 ms, T = 100 s, output y: Clock[4000](period = 10000 + range(4000)) }""")
    tracemalloc.start()
    result = model.run(record="y[0:2].n")
    counts, events = result.spike_counts, result.events()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(counts, 1_000_000 // (10_000 + np.arange(4000)))
    assert not ((events["step"] + 1) % (10_000 + events["neuron"])).any()
    assert peak < 150 << 20


def test_what_cannot_fit_in_memory_is_refused_before_it_is_made(build):
    model = build(
        "neuron N { state v, spike when false }\nmodel M { dt = 1 ms, T = 10^10, output y: N[4000] }"
    )
    with pytest.raises(thrindex.Error, match=r"would need [\d.]+ TiB"):
        model.run(record="y.v")


def test_an_interrupt_in_the_progress_callback_stops_every_thread(build):
    model = build(
        "neuron N { spike when rand() < 0.001 }\nmodel M { dt = 1 ms, T = 10^10, output y: N[4000] }"
    )

    def interrupt(done, total):
        assert 0 < done < total == 2 * 10**10
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.run(samples=2, threads=2, progress=interrupt)


def test_definitions_may_be_arrays_or_lists_of_expressions(build, refusal):
    text = passing("spikes", "rate").replace("one_to_one", "one_to_one, weights = w, delay = d")
    text = text.replace("dt = 1 ms", "dt = 1 ms, param w = 1, param d = 0")
    result = build(text, w=np.arange(1, 4), d=("0 ms", "1 ms", "3 ms")).run(np.eye(4, 1) * np.ones(3))
    assert (result.spike_counts.tolist(), result.first_spike.tolist()) == ([1, 2, 3], [0, 1, 3])
    assert refusal(text, w=[[1], [1, 2]]).code == "E0106"


@pytest.mark.parametrize("feature", [0, 16, 32])
def test_a_signal_that_is_not_finite_is_refused_even_where_nothing_reads_it(build, backend, feature):
    model = build("""model M { dt = 1 ms, T = 300, input x: signal[33], output y: sum[1]
        connect x[5:6] -> y { weights = 1 } }""")
    x = np.ones((3, 300, 33), np.float32)
    x[2, 299, feature] = np.inf
    with pytest.raises(thrindex.Error, match=rf"E0020(?s:.*)\[2, 299, {feature}\] is inf"):
        model.run(x, backend=backend)
    assert model.run(x[:2], backend=backend).raster.sum() == 600


def test_first_spikes_are_found_anywhere_in_a_long_run(build):
    model = build("""neuron From(start = 0 ms) { spike when t >= start }
        model M { dt = 1 ms, T = 40_000, output y: From[4](start = [3, 16_384, 39_999, 50_000] * 1 ms) }""")
    assert model.run().first_spike.tolist() == [3, 16_384, 39_999, -1]
