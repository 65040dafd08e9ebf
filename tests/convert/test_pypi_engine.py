"""Against PyPI's thrindex 0.5 itself, in an environment of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pypi_files import random_chain, sealed

import thrindex
from thrindex.cli import main
from thrindex.convert.pypi import write_json

sys.path.append(str(Path(__file__).parents[1] / "peers"))
import environments

pytestmark = pytest.mark.slow

PEER = "pypi-thrindex"


def theirs(function, *arguments):
    return environments.call(PEER, Path(__file__).with_name("pypi_side.py"), function, *arguments)


def test_our_export_of_the_digits_gives_the_same_spikes_there(cases, tmp_path):
    folder, exported = cases / "digits", str(tmp_path / "digits.thx")
    assert main(["export", str(folder / "digits.thr"), "--to", "thx-json", "-o", exported]) == 0
    x, expected = np.load(folder / "test.npz")["x"], np.load(folder / "expected.npz")
    results = theirs("run", [(exported, part) for part in np.split(x, 10)])
    assert np.array_equal(np.concatenate([rasters for rasters, _ in results]), expected["raster"])
    assert sum(operations for _, operations in results) == expected["synaptic_ops"].sum()


def test_random_files_of_theirs_give_their_output_here(tmp_path):
    chains = [random_chain(seed) for seed in range(100)]
    jobs = [(str(sealed(tmp_path / f"{n}.thx", layers)), x) for n, (layers, x) in enumerate(chains)]
    results = theirs("run", jobs)
    for (path, x), (rasters, _) in zip(jobs, results, strict=True):
        assert np.array_equal(thrindex.load(path).run(x).raster, rasters), path
    assert sum(rasters.any() for rasters, _ in results) > 90


def test_random_models_of_ours_give_our_spikes_there(build, tmp_path):
    jobs, expected = [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        sizes = rng.integers(2, 150, rng.integers(2, 5))
        lines = [f"dt = 1 ms, T = 50, seed = {seed}", f"input l0: spikes[{sizes[0]}]"]
        for n, size in enumerate(sizes[1:], 1):
            times = f"tau_mem = {rng.uniform(1.1, 50):.2f} ms, tau_syn = {rng.choice([0, 0.7, 4.2])} ms, "
            neuron = rng.choice([f"LIF[{size}]({times}"] * 3 + [f"IF[{size}]("])
            firing = f"threshold = {rng.uniform(0.1, 2):.3f}, reset = {rng.choice(['subtract', 'zero'])})"
            lines.append(f"{'output' if n == len(sizes) - 1 else 'layer'} l{n}: {neuron}{firing}")
            pattern = rng.choice(["all", "all", "random(0.3)", "fixed_indegree(2)"])
            values = f"weights = kaiming(), bias = normal(0, {rng.choice([0, 0.1])})"
            lines.append(f"connect l{n - 1} -> l{n} {{ pattern = {pattern}, {values} }}")
        model = build("\n".join(["use std.neurons: LIF, IF", "model M {", *lines, "}"]))
        write_json(model, tmp_path / f"{seed}.thx")
        x = rng.poisson(0.3, (2, 50, sizes[0]))
        jobs.append((str(tmp_path / f"{seed}.thx"), x))
        expected.append(model.run(x).raster)
    for (path, _), (rasters, _), ours in zip(jobs, theirs("run", jobs), expected, strict=True):
        assert np.array_equal(rasters, ours), path
    assert sum(each.any() for each in expected) > 90


def test_a_convolutional_model_that_they_compiled_runs_as_in_pytorch(tmp_path):
    x = np.random.default_rng(0).random((3, 30, 2, 6, 6)) < 0.2
    expected = theirs("compile_convolutional", str(tmp_path / "conv.thx"), x)
    assert np.array_equal(thrindex.load(tmp_path / "conv.thx").run(x).raster, expected)
    assert 0 < expected.mean() < 1


@pytest.mark.parametrize(
    ("line", "figures"),
    [
        ("--version", ()),
        ("-V", ()),
        ("--help", ()),
        ("targets", ()),
        ("doctor", ()),
        ("doctor --check original.thx --verbose", ()),
        ("run original.thx", ()),
        ("run original.thx --seed 3 --threads 1", ()),
        ("run original.thx --input x.json --threads 0", ("prediction", "synaptic op")),
        ("run original.thx --input -", ("prediction", "synaptic op")),
    ],
)
def test_their_command_lines_work_here(cases, tmp_path, line, figures):
    (tmp_path / "original.thx").write_bytes((cases / "digits/original.thx").read_bytes())
    x = json.dumps(np.load(cases / "digits/test.npz")["x"][:1, :80].astype(float).tolist())
    (tmp_path / "x.json").write_text(x)
    found = []
    for command in ([environments.python_of(PEER).with_name("thrindex")], [sys.executable, "-m", "thrindex"]):
        done = subprocess.run(
            [*command, *line.split()], input=x, capture_output=True, text=True, cwd=tmp_path
        )
        assert done.returncode == 0 and done.stdout, done.stderr
        found.append([re.search(rf"{name}\D*(\d+)", done.stdout.replace(",", ""))[1] for name in figures])
    assert found[0] == found[1]
