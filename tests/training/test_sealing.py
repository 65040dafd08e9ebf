"""A sealed model holds what its parameters had come to, and can do all that any model can."""

import numpy as np
import pytest

import thrindex
from thrindex.cli import main
from thrindex.ir.recipe import Recipe
from thrindex.ir.synapses import synapse_shape
from thrindex.training.learner import Learner, goal_of
from thrindex.training.native.engine import Engine

PATTERNS = {
    "all": ("all", [7], [5]),
    "one_to_one": ("one_to_one", [2, 3], [2, 3]),
    "random": ("random(0.4)", [7], [5]),
    "fixed_indegree": ("fixed_indegree(3)", [7], [5]),
    "pairs": ("pairs(pre = [6, 0, 3, 0, 3], post = [1, 4, 2, 0, 2])", [7], [5]),
    "conv": ("conv(stride = 2, groups = 2, kernel = [2, 3])", [4, 4, 5], [6, 2, 2]),
}
VALUES = {
    "plain": "weights = learn(normal(0, 1)), bias = learn(0.1), delay = learn(uniform(0, 4), max = 6)",
    "formulas": "weights = learn(1, min = 0) * normal(0, 1), delay = 2 * learn(1 ms, max = 3 ms) + dt",
    "drawn delays": "weights = learn(kaiming()), bias = normal(0, 1), delay = uniform(0 ms, 4 ms)",
    "drawn steps": "weights = learn(kaiming()), delay = uniform(0, 4) + 1",
    "bias alone": "weights = kaiming(), bias = learn(0.1), delay = uniform(0 ms, 4 ms) + dt",
    "delays alone": "weights = kaiming(), delay = learn(2)",
}


def source(pattern, values):
    spelled, before, after = PATTERNS[pattern]
    return f"""use std.neurons: LI
        model M {{
            dt = 1 ms, T = 12, precision = f64
            input x: signal{before}
            output y: LI{after}(tau_mem = learn(9 ms), v = learn(0.5))
            connect x -> y {{ pattern = {spelled}, {VALUES[values]} }}
        }}"""


def moved(model, **goal):
    learner, draw = Learner(model, goal_of(model, **goal), Recipe()), np.random.default_rng(0)
    for each in learner.parameters:
        each.values *= draw.uniform(0.5, 2, each.values.shape)
        each.clip()
    return learner


def signal(model):
    return np.random.default_rng(1).normal(size=(2, model.T, *model.input_shape))


def trained_output(learner, x):
    """As the training's own forward pass has it."""
    learner.load(whole_delays=True)
    flat = x.reshape(*x.shape[:2], -1)
    (output,) = Engine(learner.plan, 1, 0).map(
        len(x), lambda tape, _: tape.forward(flat, np.arange(len(x)), {})
    )
    return output.swapaxes(0, 1)


def assert_runs_as(model, learner):
    x = signal(model)
    assert np.allclose(
        model.run(x, backend="interpreter").raster.reshape(2, model.T, -1), trained_output(learner, x)
    )


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_sealed_model_runs_as_it_was_trained_and_trains_on_from_there(pattern, values, build, tmp_path):
    learner = moved(build(source(pattern, values)))
    learner.sealed().save(tmp_path / "m.thx")
    loaded = thrindex.load(tmp_path / "m.thx")
    assert_runs_as(loaded, learner)
    again = Learner(loaded, goal_of(loaded), Recipe(seed=3))
    for before, after in zip(learner.parameters, again.parameters, strict=True):
        expected = np.rint(before.values) if before.use.role == "delay" else before.values
        assert before.name == after.name and not after.is_drawn
        assert np.allclose(after.values, expected, rtol=1e-12)
        assert all(map(np.array_equal, (before.low, before.high), (after.low, after.high)))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_its_connection_holds_the_parameters(pattern, build):
    learner = moved(build(source(pattern, "plain")))
    (connection,), values = (
        learner.sealed().network.connections,
        {p.use.role: p.values for p in learner.parameters},
    )
    assert np.array_equal(connection.weights, values["weights"])
    assert np.array_equal(connection.bias, values["bias"].repeat(4 if pattern == "conv" else 1))
    assert np.array_equal(
        np.broadcast_to(connection.delays, synapse_shape(connection)), np.rint(values["delay"])
    )


@pytest.mark.parametrize("dt", ["0.5ms", "2ms"])
@pytest.mark.parametrize("values", ["plain", "formulas", "drawn delays"])
@pytest.mark.parametrize("pattern", ["all", "random"])
def test_one_trained_at_another_dt_runs_as_it_was_trained(pattern, values, dt, build):
    learner = moved(build(source(pattern, values)), dt=dt, round_delays=True)
    assert_runs_as(learner.sealed(), learner)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_its_artifact_decompiles_and_retargets(pattern, build, tmp_path):
    learner, artifact = moved(build(source(pattern, "plain"))), tmp_path / "m.thx"
    learner.sealed().save(artifact)
    assert main(["import", str(artifact), "-o", str(tmp_path / "back.thr")]) == 0
    back = thrindex.compile(tmp_path / "back.thr")
    assert_runs_as(back, learner)
    assert [each.name for each in moved(back).parameters] == [each.name for each in learner.parameters]
    (finer,), (own,) = (each.network.connections for each in (thrindex.compile(artifact, dt="0.5ms"), back))
    assert np.array_equal(finer.delays, 2 * own.delays) and np.array_equal(2 * finer.weights, own.weights)
