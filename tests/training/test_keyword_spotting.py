"""The examples that train, on spoken digits and on files of SHD's layout."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import thrindex
from thrindex.ir.recipe import KEYS, default_text

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples" / "keyword_spotting"


def test_the_manual_has_every_setting_with_its_default():
    rows = dict(
        re.findall(r"^\| `(\w+)` \| `([\w.]+)` \|", (ROOT / "docs" / "training.md").read_text("utf-8"), re.M)
    )
    assert rows == {key: default_text(key) for key in KEYS}


def test_the_shd_recipe_learns_from_files_of_that_layout(tmp_path):
    """Class `c` is a sweep across its own band of channels, with times in float16 seconds as in SHD."""
    random = np.random.default_rng(0)
    for name, count in (("shd_train.h5", 60), ("shd_test.h5", 20)):
        with h5py.File(tmp_path / name, "w") as file:
            times = file.create_dataset("spikes/times", (count,), h5py.vlen_dtype(np.float16))
            units = file.create_dataset("spikes/units", (count,), h5py.vlen_dtype(np.uint16))
            file["labels"] = (np.arange(count) % 20).astype(np.uint16)
            for sample in range(count):
                times[sample] = np.sort(random.uniform(0, 0.9, 1500))
                units[sample] = 35 * (sample % 20) + random.integers(35, size=1500)
    model = thrindex.compile(EXAMPLES / "shd.thr", defines={"width": 48})
    training = thrindex.train(model, tmp_path, epochs=8, batch_size=6, channel_jitter=0, learning_rate=0.01)
    assert training.samples == (60, 0, 20)
    assert training.test_accuracy >= 0.8


@pytest.fixture(scope="module")
def digits(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    subprocess.run([sys.executable, cases.parent / "tools" / "digits700.py", folder], check=True)
    return folder


@pytest.mark.slow
def test_the_baseline_reaches_ninety_percent_with_the_default_settings(digits):
    assert thrindex.train(EXAMPLES / "baseline.thr", digits).test_accuracy >= 0.9


@pytest.mark.slow
def test_learned_delays_reach_98_percent_and_survive_two_milliseconds_and_four_bits(digits, tmp_path):
    trainings = [thrindex.train(EXAMPLES / "best.thr", digits, seed=seed) for seed in range(3)]
    assert np.mean([each.test_accuracy for each in trainings]) >= 0.98
    (tmp_path / "small.thr").write_text("target Small { dt = 2 ms, weight_bits = 4 }")
    tuned = thrindex.train(
        trainings[0].model, digits, target=tmp_path / "small.thr", epochs=10, learning_rate=0.001
    )
    assert tuned.test_accuracy >= trainings[0].test_accuracy - 0.02


@pytest.mark.slow
def test_from_recordings_to_a_word(cases, tmp_path):
    runpy.run_path(EXAMPLES / "sort_digits.py")["main"](
        cases.parent / "data" / "fsdd" / "recordings", tmp_path
    )
    training = thrindex.train(EXAMPLES / "best.thr", tmp_path, epochs=10)
    assert training.samples == (2430, 270, 300)
    assert training.test_accuracy >= 0.95
    (batch,) = thrindex.read(tmp_path / "test" / "7" / "7_jackson_0.wav", training.model).batches()
    assert training.model.run(batch.x[0]).prediction == 7
