"""Each example shows what its comments say that it shows."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import thrindex

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
COMMANDS = re.findall(r"`thrc (run [^`]+)`", (EXAMPLES / "README.md").read_text(encoding="utf-8"))


def example(name, **defines):
    model = thrindex.compile(EXAMPLES / name, defines=defines)
    assert not model.warnings
    return model


def intervals_ms(model):
    """Each neuron's intervals between spikes, after the first fifth of the run, and their rate in Hz."""
    raster = model.run().raster[model.T // 5 :]
    rate = raster.mean() * 1000 / model.dt_ms
    return [np.diff(np.flatnonzero(train)) * model.dt_ms for train in raster.T], rate


def rate_and_cv(model):
    intervals, rate = intervals_ms(model)
    return rate, np.mean([each.std() / each.mean() for each in intervals if len(each) > 2])


def test_every_example_is_listed():
    listed = {ROOT / command.split()[1] for command in COMMANDS}
    trained = re.findall(r"`thrc train (\S+)", (EXAMPLES / "README.md").read_text(encoding="utf-8"))
    assert listed | {ROOT / path for path in trained} == set(EXAMPLES.glob("*/*.thr"))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_listed_commands_run(command):
    smaller = ["-D", "size=1000"] * ("brunel" in command)
    arguments = [sys.executable, "-m", "thrindex", *shlex.split(command), *smaller]
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "output spikes" in done.stdout


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*/make_input.py")), ids=lambda p: p.parent.name)
def test_each_input_is_what_its_script_makes(script):
    made = runpy.run_path(str(script))["make_input"]()
    if isinstance(made, dict):
        with np.load(script.with_name("input.npz")) as kept:
            np.testing.assert_equal(dict(kept), made)
    else:
        np.testing.assert_equal(np.load(script.with_name("input.npy")), made)


def test_the_owl_finds_the_clicks(backend):
    x = np.load(EXAMPLES / "sound_localisation/input.npy")
    result = example("sound_localisation/owl.thr").run(x, backend=backend)
    assert result.prediction == 6
    assert result.spike_counts[6] == 12 >= 4 * np.delete(result.spike_counts, 6).max()


def test_each_of_the_owls_detectors_has_its_own_direction():
    x = np.zeros((9, 400, 2), np.uint8)
    x[:, 20, 0] = x[range(9), 20 + np.arange(-8, 9, 2), 1] = 1
    assert np.array_equal(example("sound_localisation/owl.thr").run(x).spike_counts, np.eye(9))


def test_cuba_is_held_far_below_the_rate_of_a_lone_neuron():
    rate, cv = rate_and_cv(example("vogels_abbott/cuba.thr"))
    lone = 1000 / (5 + 20 * np.log(11))
    assert lone / 5 < rate < lone / 2.5
    assert 0.3 < cv < 1


def test_coba_fires_in_irregular_bursts():
    rate, cv = rate_and_cv(example("vogels_abbott/coba.thr"))
    assert 12 < rate < 28
    assert cv > 1.2


def test_brunel_is_irregular_only_while_inhibition_dominates():
    rate, cv = rate_and_cv(example("brunel/brunel.thr", size=2000, T="500 ms"))
    assert 30 < rate < 70 and cv > 0.4
    rate, cv = rate_and_cv(example("brunel/brunel.thr", size=2000, T="200 ms", g=3))
    assert rate > 200 and cv < 0.2


def test_izhikevich_patterns():
    raster = example("izhikevich/patterns.thr").run().raster
    regular, bursting, chattering, fast, low = (np.diff(np.flatnonzero(train)) / 10 for train in raster.T)
    assert 20 < regular[0] < regular[-1]
    assert bursting[:2].max() < 6 and bursting[2:].min() > 25
    assert (chattering > 40).sum() == 2 and (chattering < 7).sum() == len(chattering) - 2
    assert fast.max() < 8
    assert low[0] < 4 and low[-1] > 3 * low[0]


def test_a_strong_volley_sharpens_and_a_weak_one_dies():
    raster = example("synfire/chain.thr").run().raster
    times = [raster[:, group].nonzero()[0] / 10 for group in range(12)]
    assert (raster[:, -1].sum(axis=0) == 1).all()
    assert (np.diff([each.mean() for each in times]) > 4).all()
    assert times[-1].std() < times[0].std() / 2 < 1.5
    weak = example("synfire/chain.thr", volley=50).run().raster
    assert weak[:, 0].any() and not weak[:, 4:].any()


def test_every_bar_is_recognised_by_a_wide_margin(backend):
    with np.load(EXAMPLES / "convolution/input.npz") as data:
        x, y = data["x"], data["y"]
    result = example("convolution/bars.thr").run(x, backend=backend)
    assert np.array_equal(result.prediction, y)
    *_, second, best = np.sort(result.spike_counts.reshape(8, 4)).T
    assert (best > 5 * second).all()
