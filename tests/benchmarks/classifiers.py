"""Workloads on a 700-512-10 network and 300 spoken digits."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from chains import layers_of
from environments import python_of
from timing import agreement, case, compare, duration, fastest, figure, medians
from workers import Process, ours, peer, thrc

import thrindex

DELAYED = """neuron Show { port x, emit x }
use std.neurons: LIF
model Delayed {
    dt = 1 ms, T = 100
    input ear: spikes[700]
    output hidden: NEURON
    connect ear -> hidden { weights = load("w1.npy"), delay = uniform(0, 24) }
}"""
PRODUCTS, SCATTER, PYPI = "NumPy, two products alone", "Numba scatter, no neurons", "PyPI thrindex 0.5"
CONV1D = "PyTorch conv1d, no neurons"


def load_digits(**defines):
    folder = case("digits")
    with np.load(folder / "test.npz") as test:
        return thrindex.compile(folder / "digits.thr", defines=defines), test["x"]


def load_delayed(neuron="LIF[512](tau_mem = 20 ms, threshold = 0.3)"):
    return thrindex.compile(case("digits") / "delayed.thr", text=DELAYED.replace("NEURON", neuron))


def digits():
    """a 700-512-10 LIF classifier on 300 spoken digits of 100 steps, uint8 in and raster out"""
    model, x = load_digits()
    layers, few = layers_of(model), 30
    sides = {
        "Thrindex": ours(model, x),
        PRODUCTS: peer("numba", "on_numpy.products", layers, x),
        "Numba events": peer("numba", "on_numba.events", layers, x),
        "JAX": fastest(*(peer("jax", "on_jax.chain", layers, x, hoisted) for hoisted in (False, True))),
        "snnTorch": peer("torch", "on_torch.snntorch_chain", layers, x),
        "SpikingJelly": fastest(
            *(peer("spikingjelly", "on_torch.spikingjelly_chain", layers, x, m) for m in "sm")
        ),
        PYPI: peer("pypi-thrindex", "on_pypi.run", str(case("digits") / "original.thx"), x[:few], per=few),
    }
    raster = sides["Thrindex"].answer()
    with np.load(case("digits") / "expected.npz") as expected:
        agreement(raster, expected["raster"])
    checks = {
        name: agreement(raster[: side.per], side.answer(), within=0.02)
        for name, side in sides.items()
        if name not in ("Thrindex", PRODUCTS)
    }
    targets = {PRODUCTS: 3, "JAX": 5, "snnTorch": 10, PYPI: 100}
    compare(sides, per=len(x), unit="a sample", targets=targets, checks=checks)


def delayed():
    """the first layer of `digits` with a delay of 0 to 24 steps on each synapse, on 100 samples"""
    model, shown, x = load_delayed(), load_delayed("Show[512]"), load_digits()[1][:100]
    link, few = layers_of(model)[0]["feed"], 25
    thinned = x * (np.random.default_rng(1).random(x.shape) < 0.1)
    for given, targets in ((x, {SCATTER: 2, CONV1D: 12}), (thinned, {})):
        peers = {SCATTER: peer("numba", "on_numba.scatter", link, given)}
        if targets:
            peers[CONV1D] = peer("torch", "on_torch.conv1d", link, given[-few:], per=few)
        currents = shown.run(given[-1]).raster
        checks = {name: agreement(currents, side.answer(), within=1e-4) for name, side in peers.items()}
        sides, label = {"Thrindex": ours(model, given)} | peers, f"{given.mean():.0%} input"
        compare(sides, per=len(x), unit="a sample", label=label, targets=targets, checks=checks)


def stream():
    """`digits` fed one frame at a time from Python"""
    model, x = load_digits()
    frames = x[:10].reshape(-1, 700)
    sides = {
        "Thrindex": peer(None, "on_thrindex.stream", model, frames),
        "snnTorch": peer("torch", "on_torch.snntorch_chain", layers_of(model), frames[None]),
    }
    check = agreement([sides["Thrindex"].answer()], sides["snnTorch"].answer(), within=0.02)
    compare(sides, per=len(frames), unit="a step", targets={"snnTorch": 10}, checks={"snnTorch": check})
    code = _output_of("-m", "thrindex", "build", case("digits") / "digits.thr", "--emit", "llvm").stdout
    assert "define " in code
    outside = re.findall(r'^declare .*?@"?(?!"?llvm\.)(\w+)', code, re.MULTILINE)
    figure(
        "outside functions, such as malloc, that native code calls",
        len(outside),
        at_most=0,
        detail=" ".join(outside),
    )


def _output_of(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def start():
    """whole processes that run `digits` on one sample"""
    (model, x), source = load_digits(), case("digits") / "digits.thr"
    with tempfile.TemporaryDirectory() as folder:
        model.save(artifact := Path(folder, "digits.thx"))
        np.save(sample := Path(folder, "x.npy"), x[0])
        (listed := Path(folder, "x.json")).write_text(str(x[:1].astype(float).tolist()))
        theirs = [python_of("pypi-thrindex").with_name("thrindex"), "run", source.with_name("original.thx")]
        sides = {
            "warm": thrc("run", artifact, "--input", sample),
            "imports": Process([sys.executable, "-c", "import numpy, llvmlite.binding"]),
            "cold": thrc("run", source, "--input", sample, cold=True),
        }
        seconds = medians(sides, rounds=11)
        compare({"Thrindex": sides["warm"], PYPI: Process([*theirs, "--input", listed])}, rounds=3)
    detail = f"{duration(seconds['warm'])} and {duration(seconds['imports'])}"
    ratio = seconds["warm"] / seconds["imports"]
    figure(
        "an artifact with a warm cache, against importing NumPy and llvmlite",
        ratio,
        "x",
        at_most=2,
        detail=detail,
    )
    figure("its peak memory", sides["warm"].peak_bytes / 2**20, "MiB", at_most=150)
    figure("source to result with a cold cache", seconds["cold"], "s", at_most=1)
    imported = _output_of("-X", "importtime", "-m", "thrindex", "check", source).stderr
    assert "thrindex.check" in imported
    figure("modules of llvmlite that `thrc check` imports", imported.count("llvmlite"), at_most=0)


WORKLOADS = {each.__name__: each for each in (digits, delayed, stream, start)}
