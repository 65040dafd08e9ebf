"""What a training learns, and what it reports."""

import numpy as np
import pytest

import thrindex
from thrindex.ir.recipe import Recipe
from thrindex.training.samples import Jitter

DETECTOR = """use std.neurons: LIF
model Detector {
    dt = 1 ms
    T = 24
    input ear: spikes[2]
    output both: LIF[1](tau_mem = 1.1 ms, threshold = 1.15)
    connect ear -> both { weights = 0.6, delay = learn(6 ms, min = 0 ms, max = 12 ms) }
    train { epochs = 150, delay_learning_rate = 0.3 }
}"""


def accuracy(model, data):
    return float(np.mean(model.run(data[0]).prediction == data[1]))


def test_a_coincidence_detector_learns_delays_five_apart(build):
    x = np.zeros((1, 24, 2), np.uint8)
    x[0, 0, 0] = x[0, 5, 1] = 1
    model = build(DETECTOR)
    assert not model.run(x).raster.any()
    trained = thrindex.train(model, (x, [0])).model
    ((early, late),) = trained.network.connections[0].delays.astype(int)
    assert early - late == 5
    assert trained.run(x[0]).first_spike == [early]


@pytest.mark.parametrize(
    ("neuron", "decoder"),
    [("LIF", "rate"), ("LIF", "first_spike"), ("LI", "mean"), ("LI", "max"), ("LI", "softmax")],
)
def test_each_decoder_learns(build, plain, task, unseen, neuron, decoder):
    model = build(plain.replace("LIF[3]", f"{neuron}[3]").replace("train {", f"decode {decoder}\ntrain {{"))
    assert accuracy(thrindex.train(model, task, epochs=15).model, unseen) >= 0.85


@pytest.mark.parametrize("threshold", [1e-4, 1e6])
def test_no_layer_starts_silent_or_saturated_whatever_its_threshold(build, plain, task, unseen, threshold):
    training = thrindex.train(build(plain, threshold=threshold), task)
    assert [training.history[0][f"rate_{name}"] for name in ("hidden", "word")] == pytest.approx(
        [0.05] * 2, rel=0.2
    )
    assert accuracy(training.model, unseen) >= 0.9


@pytest.mark.parametrize("initial", ["0", "1e-6", "reshape(range(48), [3, 16]) % 5 * 1e-5"])
def test_weights_that_are_not_drawn_are_scaled_only_if_their_layer_is_silent(build, plain, task, initial):
    text = plain.replace("word { weights = learn(kaiming())", f"word {{ weights = learn({initial})")
    assert thrindex.train(build(text), task).validation_accuracy > 0.85


def test_a_neuron_in_physical_units_learns_with_the_same_settings(build, plain, task, unseen):
    text = plain.replace("LI, LIF", "CubaLIF, LIF").replace("-> hidden {", "-> hidden.exc {")
    text = text.replace("LIF[16](tau_mem = 5 ms, threshold = threshold)", "CubaLIF[16](t_ref = 2 ms)")
    text = text.replace("), bias = learn(0)", ") * 1 pA, bias = learn(0 pA)")
    assert accuracy(thrindex.train(build(text), task).model, unseen) >= 0.9


def test_the_accuracies_reported_are_those_of_the_saved_artifact(build, plain, task, unseen, tmp_path):
    noisy = task[0], np.where(np.arange(90) % 4, task[1], 0)
    training = thrindex.train(
        build(plain), task, tmp_path / "m.thx", validation_data=noisy, test_data=unseen, epochs=3
    )
    saved = thrindex.load(tmp_path / "m.thx")
    assert training.validation_accuracy == accuracy(saved, noisy)
    assert training.validation_accuracy == max(row["validation_accuracy"] for row in training.history)
    assert training.test_accuracy == accuracy(saved, unseen)
    assert training.samples == (90, 90, 60)


def test_the_test_data_has_no_say(build, plain, task, unseen, tmp_path):
    for name, test in (("a", unseen), ("b", (unseen[0], 2 - unseen[1])), ("c", None)):
        thrindex.train(build(plain), task, tmp_path / f"{name}.thx", test_data=test, epochs=2)
    assert len({(tmp_path / f"{name}.thx").read_bytes() for name in "abc"}) == 1


def test_validation_samples_are_not_trained_on(build, plain):
    """Labels that mean nothing can be learned by heart, but not guessed."""
    random = np.random.default_rng(0)
    data = (random.random((60, 20, 12)) < 0.2).astype(np.uint8), np.arange(60) % 3
    text = plain.replace("LIF[16]", "LIF[200]").replace("LIF[3]", "LI[3]")
    last = thrindex.train(build(text), data, epochs=40, validation=0.5, loss_scale=4).history[-1]
    assert last["accuracy"] > 0.9
    assert last["validation_accuracy"] < 0.6


def test_a_seed_repeats_and_another_differs(build, plain, task):
    def weights(seed):
        settings = {"epochs": 1, "dropout": 0.2, "time_jitter": 2, "channel_jitter": 1, "time_stretch": 0.1}
        return (
            thrindex.train(build(plain), task, seed=seed, validation=0, **settings)
            .model.network.connections[0]
            .weights
        )

    assert np.array_equal(weights(1), weights(1))
    assert abs(np.corrcoef(weights(1).ravel(), weights(2).ravel())[0, 1]) < 0.5


def test_the_rate_penalty_quietens_hidden_layers(build, plain, task):
    free, quiet = (
        thrindex.train(build(plain), task, rate_penalty=p).history[-1]["rate_hidden"] for p in (0, 100)
    )
    assert quiet < 0.6 * free


def test_weight_decay_shrinks_weights(build, plain, task):
    def size(**settings):
        return abs(
            thrindex.train(build(plain), task, validation=0, **settings).model.network.connections[0].weights
        ).mean()

    assert max(size(weight_decay=1), size(weight_decay=0.1, optimizer="adam")) < 0.85 * size()


def test_bounds_and_requirements_hold_however_hard_they_are_pushed(build, plain, task):
    text = plain.replace("tau_mem = 5 ms, threshold", "tau_mem = learn(1.05 ms), threshold")
    text = text.replace(
        "word { weights = learn(kaiming())", "word { weights = learn(kaiming(), min = 0, max = 0.4)"
    )
    network = thrindex.train(
        build(text), task, validation=0, learning_rate=0.1, rate_penalty=10
    ).model.network
    assert (network.connections[1].weights.min(), network.connections[1].weights.max()) == (
        0,
        np.float32(0.4),
    )
    (alpha,) = (each for each in network.layers[0].coefficients if each.ndim)
    assert np.exp(-1) < alpha.min() < np.exp(-1 / 1.01)


def test_fine_tuning_starts_from_the_model_and_ends_within_the_target(build, plain, task, unseen):
    text = plain.replace("bias = learn(0)", "delay = learn(uniform(0 ms, 9 ms), min = 0 ms, max = 9 ms)")
    floats = thrindex.train(
        build(text + "target Tiny { dt = 2 ms, weight_bits = 3, max_delay = 2 }"), task
    ).model
    again = thrindex.train(floats, task, epochs=1, validation_data=unseen)
    assert again.history[0]["validation_accuracy"] == accuracy(floats, unseen)

    tuned = thrindex.train(floats, task, target="Tiny").model
    assert (tuned.dt_ms, tuned.T, tuned.target) == (2, 10, "Tiny")
    assert tuned.network.connections[0].max_delay == 2
    assert max(len(np.unique(row)) for each in tuned.network.connections for row in each.weights) <= 7
    assert accuracy(tuned, unseen) >= 0.9


def test_fine_tuning_for_a_chip_reports_the_chips_accuracy(build, plain, task, unseen):
    text = plain.replace("5 ms", "5 ms, reset = zero")
    training = thrindex.train(build(text), task, target="loihi2", test_data=unseen)
    assert training.model.network.layers[0].neuron == "Loihi"
    assert training.test_accuracy == accuracy(training.model, unseen) >= 0.9


def test_jitter_moves_whole_samples_and_brings_in_zeros():
    x = np.arange(1, 25, dtype=np.uint8).reshape(1, 4, 6)
    moved = Jitter(np.array([[1, 0, -1]]), np.ones(1)).apply(x, slice(0, 1), (2, 3))
    assert moved[0].tolist() == [[0] * 6, [2, 3, 0, 5, 6, 0], [8, 9, 0, 11, 12, 0], [14, 15, 0, 17, 18, 0]]
    assert Jitter(np.array([[0, 0]]), np.array([0.5])).apply(x, slice(0, 1), (6,))[0, :, 0].tolist() == [
        1,
        1,
        7,
        7,
    ]
    assert not Jitter(np.array([[9, 9]]), np.ones(1)).apply(x, slice(0, 1), (6,)).any()
    drawn = Jitter.draw(np.random.default_rng(0), 500, Recipe(time_jitter=4, channel_jitter=1), 3, 0.5)
    assert (drawn.shifts.min(axis=0).tolist(), drawn.shifts.max(axis=0).tolist()) == (
        [-2, 0, -1, -1],
        [2, 0, 1, 1],
    )
