"""The sweep away from the tuned cases: each point against its best peer, from Python and as a command."""

import re
import tempfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import timing
from chains import CELLS, Chain, layers_of
from circuits import BRIAN2, BUILDS, circuit, rate_agreement
from convolutions import stages_of
from timing import agreement, duration, medians
from workers import Worker, thrc

import thrindex
from thrindex.codegen.cpu import chosen_cpu

EVENTS, BLAS = "Numba events", "BLAS + Numba"
ROUNDS = 7
HOPELESS = 2.5
"""A peer that takes this many times as long as the best one is not timed further."""


@dataclass
class Trial:
    """`peers` holds, by name, an environment, a side and its arguments. `check` compares two answers."""

    model: thrindex.Model
    x: np.ndarray | None
    peers: dict
    check: object
    read: str = "raster"
    record: tuple = ()


def _check_all(ours, theirs, within):
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, list) else [(ours, theirs)]
    return max((agreement(*pair, within) for pair in pairs), key=len)


def chain(*sizes, record=None, jax=False, **settings):
    """A point on a `Chain`. `record` is `"spikes"` or `"v"`, of the first layer."""
    made = Chain(sizes or Chain.sizes, **settings)

    def trial(folder):
        model, x = made.compile(folder), made.input()
        layers = layers_of(model, CELLS[made.cell].theirs)
        peers = {EVENTS: ("numba", "on_numba.events", layers, x, record)}
        few_delays = not isinstance(made.recurrent, tuple) and np.ptp(made.delay) < 8
        if few_delays and not made.fill:
            peers[BLAS] = "numba", "on_numba.blas", layers, x, record
        if jax:
            peers["JAX"] = "jax", "on_jax.chain", layers, x, False
            peers["JAX, hoisted"] = "jax", "on_jax.chain", layers, x, True
        recorded = {None: (), "spikes": ("layer1",), "v": ("layer1.v",)}[record]
        return Trial(model, x, peers, lambda a, b: _check_all(a, b, within=0.02), record=recorded)

    return trial


def network(name, **defines):
    def trial(_folder):
        model, described = circuit(name, **defines)
        peers = {BRIAN2: ("brian2", "on_brian2.circuit", BUILDS, *described)}
        return Trial(model, None, peers, lambda a, b: rate_agreement(a, b, within=0.25), "events")

    return trial


def poisson_source(mean):
    def trial(folder):
        text = f"""use std.neurons: PoissonSource
            model Noise {{ dt = 1 ms, T = 1000, output y: PoissonSource[1024](rate = {mean} kHz) }}"""
        model = thrindex.compile(Path(folder, "noise.thr"), text=text)
        peers = {"NumPy": ("numba", "on_numpy.poisson", mean, (1000, 1024))}
        return Trial(model, None, peers, lambda a, b: agreement([a.sum()], [b.sum()], within=0.05))

    return trial


def convolution(before, after, side, density, batch=4):
    def trial(folder):
        text = f"""neuron IF {{
                port x, state v = 0, update {{ v += x }}, spike floor(v) when v >= 1 {{ v = 0 }}
            }}
            model Image {{
                dt = 1 ms, T = 50
                input x: spikes[{before}, {side}, {side}], layer h: IF[{after}, {side}, {side}]
                output y: IF[10]
                let spread = 0.2 / sqrt({9 * before * density})
                connect x -> h {{
                    pattern = conv(kernel = 3, padding = 1), weights = round(normal(0, spread), 2 ^ -16)
                }}
                connect h -> y {{ weights = round(normal(0.1, 10) / {side * side * after}, 2 ^ -18) * 8 }}
            }}"""
        model = thrindex.compile(Path(folder, "image.thr"), text=text)
        x = (np.random.default_rng(0).random((batch, 50, before, side, side)) < density).view(np.uint8)
        stages = stages_of(model)
        peers = {"PyTorch": ("torch", "on_torch.convolutional", stages, x)}
        peers["JAX"] = "jax", "on_jax.convolutional", stages, x
        return Trial(model, x, peers, lambda a, b: agreement(a, b, within=0.02))

    return trial


POINTS = {
    **{f"width {n}": chain(n, n, 10, batch=max(4, 16_000 // n)) for n in (10, 17, 100, 333, 1000, 2049)},
    "width 4096": chain(4096, 4096, 10, batch=2),
    "width 16000": chain(512, 16_000, 10, batch=4),
    "width 16000 in, 33 out": chain(16_000, 33, batch=8),
    "width 1 out": chain(700, 1, batch=100),
    **{f"density {p:.1%}": chain(density=p) for p in (0.001, 0.01, 0.1, 0.25, 0.5)},
    "density 50.0%, width 2048": chain(2048, 2048, 10, density=0.5, batch=4),
    "density 50.0%, width 33": chain(33, 33, 10, density=0.5, batch=300),
    "signal 12-128": chain(12, 128, 10, density=None, batch=128, jax=True),
    "signal 512-512": chain(density=None, jax=True),
    "signal 784-10": chain(784, 10, density=None, jax=True),
    "signal 2048-2048": chain(2048, 2048, 10, density=None, batch=4),
    "signal 512-512, T 10": chain(density=None, batch=300, steps=10),
    "signal 512-512, batch 1": chain(density=None, batch=1),
    "signal 128-512, recurrent": chain(128, 512, 10, density=None, recurrent=1),
    "signal 256-256, delays 0..4": chain(256, 256, 10, density=None, delay=(0, 4), batch=8),
    **{f"batch {n}": chain(128, 128, 10, batch=n, steps=25, jax=n > 10) for n in (1, 10, 1000, 10_000)},
    "T 10, batch 1": chain(512, 512, 100, batch=1, steps=10),
    "T 10": chain(batch=300, steps=10),
    **{f"T {n}": chain(128, 128, 10, batch=1, steps=n) for n in (1000, 100_000)},
    "T 100000, width 10": chain(10, 10, 10, batch=1, steps=100_000),
    "deep 10 x 256": chain(*[256] * 11, batch=16),
    "deep 50 x 64": chain(*[64] * 51, batch=16),
    **{
        f"recurrent {n}": chain(128, n, 10, recurrent=1, batch=b)
        for n, b in ((32, 256), (512, 32), (2048, 8))
    },
    "recurrent 512, batch 1": chain(128, 512, 10, recurrent=1, batch=1, steps=1000),
    "recurrent 256, delays 1..30": chain(128, 256, 10, recurrent=(1, 30)),
    "delay 7": chain(delay=7),
    **{
        f"delays 0..24, density {p:.1%}": chain(delay=(0, 24), density=p, batch=8) for p in (0.001, 0.01, 0.5)
    },
    "delays 0..3, density 50.0%": chain(delay=(0, 3), density=0.5, batch=8),
    "delays 0..200": chain(delay=(0, 200), batch=2, steps=400),
    "sparse 1%, recurrent 8000": chain(1000, 8000, 10, fill=0.01, recurrent=1, batch=2),
    "sparse 30%": chain(fill=0.3),
    "sparse 5%, delays 1..20": chain(1000, 2000, 10, fill=0.05, delay=(1, 20), recurrent=(1, 20), batch=4),
    **{f"neuron {name}": chain(64, 1024, cell=name, batch=2, steps=1000, jax=True) for name in CELLS},
    "neuron PoissonSource, rare": poisson_source(0.01),
    "neuron PoissonSource, 20 a step": poisson_source(20),
    "target int8": chain(target="int8"),
    "target loihi2": chain(target="loihi2"),
    "target xylo_audio3": chain(16, 128, 32, target="xylo_audio3", density=0.2, batch=8, steps=1000),
    "precision f64": chain(precision="f64"),
    "record spikes": chain(record="spikes"),
    "record v": chain(record="v"),
    "record v, density 0.1%": chain(record="v", density=0.001),
    "circuit CUBA 250": network("cuba", size=250),
    "circuit COBA 16001": network("coba", size=16_001, T=2000),
    "circuit Brunel 1000": network("brunel", size=1000),
    "conv 2-8, density 2.0%": convolution(2, 8, 32, 0.02),
    "conv 3-5, density 30.0%": convolution(3, 5, 31, 0.3),
    "conv 64-64, density 20.0%": convolution(64, 64, 16, 0.2),
}
ALSO_WITH_AVX2 = (
    "width 17",
    "width 1000",
    "density 0.1%",
    "density 50.0%",
    "signal 512-512",
    "recurrent 512",
    "delays 0..24, density 1.0%",
    "delays 0..24, density 50.0%",
    "neuron AdEx",
    "target loihi2",
)


def measure(trial, worker_of, folder, commands=True):
    """One point's record. `worker_of` gives the worker of an environment."""
    us = worker_of(None).side("on_thrindex.run", trial.model, trial.x, trial.read, trial.record, 1)
    peers = {name: worker_of(environment).side(*job) for name, (environment, *job) in trial.peers.items()}
    answer = us.answer()
    checks = {name: trial.check(answer, side.answer()) for name, side in peers.items()}
    first = {name: min(side.latest, side()) for name, side in peers.items()}
    close = {name: side for name, side in peers.items() if first[name] <= HOPELESS * min(first.values())}
    seconds = medians({"Thrindex": us} | close, ROUNDS, warm_up=False)
    best = min(close, key=seconds.get)
    found = {"ours": seconds["Thrindex"], "peer": best, "theirs": seconds[best], "check": checks[best]}
    if commands:
        # PyTorch and JAX take longer to start than any point takes to run.
        quickest = min(peers, key=lambda name: (trial.peers[name][0] in ("jax", "torch"), first[name]))
        found |= _as_commands(trial, us, peers[quickest], answer, folder)
    for worker in {side.worker for side in (us, *peers.values())}:
        worker.ask("forget")
    return found


def _as_commands(trial, us, them, answer, folder):
    artifact, given, result = (Path(folder, name) for name in ("model.thx", "x.npy", "result.npy"))
    trial.model.save(artifact)
    arguments = ["--threads", 1, "--events" if trial.read == "events" else "--output", result]
    arguments += [f"--record={name}" for name in trial.record]
    if trial.x is not None:
        np.save(given, trial.x)
        arguments += ["--input", given]
    sides = {
        "command": thrc("run", artifact, *arguments, options=us.worker.options),
        "script": them.as_script(folder),
    }
    before = sides["command"]()  # It may have to make code.
    found = medians(sides, rounds=1, warm_up=False)
    expected = answer[0] if trial.record else answer
    assert np.array_equal(np.load(result), expected), "the command and Python disagree"
    return found | {"command": min(before, found["command"]), "peak_bytes": sides["command"].peak_bytes}


def line(point):
    text = f"{point['label']:<38}{duration(point['ours']):>9}{duration(point['theirs']):>10}"
    text += f"{point['theirs'] / point['ours']:8.2f}x  {point['peer']:<18}"
    if "command" in point:
        text += f"{duration(point['command']):>8}{duration(point['script']):>9}"
        text += f"{point['script'] / point['command']:7.2f}x{timing.memory(point['peak_bytes']):>10}"
    return f"  {text}  {point['check']}"


def sweep(only="", commands=True):
    """widths, densities, signals, batches, lengths, shapes of network, neurons, targets and recording"""
    points = {name: (make, False) for name, make in POINTS.items()}
    if chosen_cpu().vector_bytes > 32:
        points |= {f"AVX2, {name}": (POINTS[name], True) for name in ALSO_WITH_AVX2}
    chosen = {name: point for name, point in points.items() if re.search(only, name)}
    if not chosen:
        raise timing.Unavailable(f"no point's name matches `{only}`; they are: {'; '.join(points)}")
    worker = cache(lambda avx2, environment: Worker(environment, avx2=avx2))
    heading = f"  {'':<38}{'Python':>9}{'peer':>10}{'ratio':>9}{'':<20}"
    print(heading := heading + f"{'thrc':>8}{'script':>9}{'ratio':>8}{'peak':>10}" * commands)
    found, failed = timing.findings, []
    for name, (make, avx2) in chosen.items():
        try:
            with tempfile.TemporaryDirectory() as folder:
                point = measure(make(folder), partial(worker, avx2), folder, commands)
        except (AssertionError, RuntimeError, thrindex.Error) as fault:
            print(f"  {name:<38}FAILED: {fault}", flush=True)
            failed.append(name)
            worker.cache_clear()
        else:
            found.append({"kind": "point", "label": name} | point)
            print(line(found[-1]), flush=True)
    if len(found) > 1:
        ranked = sorted(found, key=lambda point: point["theirs"] / point["ours"])
        print("\n  Worst first", heading, *map(line, ranked), sep="\n")
    assert not failed, f"these points failed: {'; '.join(failed)}"


WORKLOADS = {"sweep": sweep}
