"""The engine of PyPI's `thrindex` 0.5, which takes nested lists. They are made beforehand."""

from thrindex._core import run_sim


def run(artifact, x):
    lists = x.astype(float).tolist()
    return lambda: run_sim(artifact, lists, 1, 0)[0]
