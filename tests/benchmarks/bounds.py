"""What the machine can do, and how far each main kernel is from that.

A kernel is timed from outside, in a model that does little else, so its time includes its neurons and output.
A bound is the time that the machine needs for just the one kind of work that the kernel cannot avoid.
"""

import platform
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from chains import Chain
from circuits import example
from classifiers import load_delayed, load_digits
from convolutions import load_cnn
from timing import Unavailable, duration, figure, medians
from workers import ours

from thrindex.codegen.cpu import chosen_cpu

LIMITS = {
    "add": "adds in registers",
    "fused": "fused multiply-adds",
    "unfused": "multiplies each with a separate add",
    "l1": "adds from L1",
    "l2": "adds from L2",
    "memory": "adds from main memory",
    "l1_in_place": "updates in place in L1",
    "l2_in_place": "updates in place in L2",
    "scatter": "scattered scalar updates in L1",
}


def machine_rates():
    """The f32 values a second of each of `LIMITS`."""
    if platform.machine() != "x86_64":
        raise Unavailable("the loops that find the bounds are for x86-64")
    flags = ["-O2", "-march=native", "-fno-tree-vectorize", f"-DBYTES={chosen_cpu().vector_bytes}"]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "bounds")
        subprocess.run(["gcc", *flags, Path(__file__).with_suffix(".c"), "-o", program], check=True)
        lines = subprocess.run([program], check=True, capture_output=True, text=True).stdout.splitlines()
    return {name: float(rate) for name, rate in map(str.split, lines)}


def _kernels(folder):
    """Each one's name, model and input, and how much of which of `LIMITS` it needs."""

    def operations(model, x):
        return float(np.sum(model.run(x).synaptic_ops))

    def made(chain):
        return chain.compile(folder), chain.input()

    model, x = load_digits()
    yield "dense spikes (`digits`)", model, x, dict.fromkeys(("l1", "l2"), operations(model, x))
    model, signal = made(Chain(density=None))
    yield "a dense signal (512-512-10)", model, signal, dict.fromkeys(("unfused", "fused"), signal.size * 512)
    model, x = load_delayed(), x[:100]
    yield (
        "a delay on each synapse (`delayed`)",
        model,
        x,
        {"add": x.size * 512, "scatter": operations(model, x)},
    )
    model, x = made(Chain((1000, 4000, 10), density=0.2, fill=0.1, batch=8))
    yield "sparse synapses (1000-4000, 10% filled)", model, x, {"scatter": operations(model, x)}
    model, x = load_cnn()
    states = sum(layer.size * len(layer.states) for layer in model.network.layers) * len(x) * model.T
    yield "convolution and its neurons (`conv`)", model, x, {"l1_in_place": operations(model, x) + states}
    for size, limit in ((4_000, "l1_in_place"), (40_000, "l2_in_place")):
        model = example("cuba", size=size, T=2000)
        yield f"neurons' three states (CUBA, {size:,})", model, None, {limit: 3 * size * model.T}


def bounds():
    """the limits of one core, and each main kernel's time as a multiple of what a limit allows"""
    rates = machine_rates()
    for name, rate in rates.items():
        detail = f"{rate * 4 / 1e9:.0f} GB/s" if "from" in LIMITS[name] else ""
        figure(f"the machine: {LIMITS[name]}", rate / 1e9, "G/s", detail=detail)
    with tempfile.TemporaryDirectory() as folder:
        for name, model, x, work in _kernels(folder):
            (seconds,) = medians({name: ours(model, x, read="synaptic_ops")}, rounds=9).values()
            for limit, amount in work.items():
                least = amount / rates[limit]
                detail = f"{duration(seconds)} and {duration(least)}"
                figure(f"{name}, against {LIMITS[limit]}", seconds / least, "x", detail=detail)


WORKLOADS = {"bounds": bounds}
