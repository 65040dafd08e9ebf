"""A task that takes a moment to learn: which third of the channels is the busiest."""

import numpy as np
import pytest

PLAIN = """use std.neurons: LI, LIF

model Plain {
    dt = 1 ms
    T = 20
    param threshold = 1

    input ear: spikes[12]
    layer hidden: LIF[16](tau_mem = 5 ms, threshold = threshold)
    output word: LIF[3](tau_mem = 5 ms)

    connect ear -> hidden { weights = learn(kaiming()), bias = learn(0) }
    connect hidden -> word { weights = learn(kaiming()) }

    train { epochs = 8, batch_size = 8, learning_rate = 0.01 }
}
"""


def thirds(count, seed):
    random, y = np.random.default_rng(seed), np.arange(count) % 3
    rates = np.where(np.arange(12) // 4 == y[:, None], 0.5, 0.1)
    return (random.random((count, 20, 12)) < rates[:, None]).astype(np.uint8), y


@pytest.fixture
def plain():
    return PLAIN


@pytest.fixture
def task():
    return thirds(90, 0)


@pytest.fixture
def unseen():
    return thirds(60, 1)


@pytest.fixture
def folder(tmp_path, monkeypatch, task, unseen):
    """The working folder, with `plain.thr`, `data/train.npz` and `data/test.npz`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.thr").write_text(PLAIN)
    (tmp_path / "data").mkdir()
    for name, (x, y) in (("train", task), ("test", unseen)):
        np.savez(tmp_path / "data" / f"{name}.npz", x=x, y=y)
    return tmp_path
