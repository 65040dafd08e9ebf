"""A checkpoint of each version, which every later release must resume. They are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import thrindex
from thrindex.training.checkpoint import VERSION

STORED = Path(__file__).with_name("stored")
Y = np.arange(16) % 2
DATA = (np.arange(16 * 12 * 4).reshape(16, 12, 4) % 7 < 2 + 2 * Y[:, None, None]).astype(np.uint8), Y


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_it_gives_the_model_that_it_held_and_goes_on(version, tmp_path):
    shutil.copy(STORED / f"v{version}.checkpoint.npz", tmp_path / "out.checkpoint.npz")
    held = thrindex.train(STORED / "small.thr", DATA, tmp_path / "out.thx", resume=True)
    expected = thrindex.load(STORED / f"v{version}.thx").run(DATA[0]).raster
    assert expected.any()
    assert np.array_equal(held.model.run(DATA[0]).raster, expected)

    longer = thrindex.train(STORED / "small.thr", DATA, tmp_path / "out.thx", resume=True, epochs=3)
    assert longer.history[:3] == held.history
    assert longer.history[3]["loss"] < longer.history[1]["loss"]
