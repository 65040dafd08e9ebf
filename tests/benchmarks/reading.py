"""Workloads that read and bin recordings."""

import tempfile
import zlib
from pathlib import Path

import environments
import numpy as np
from timing import case, compare, figure, medians, timed

import thrindex

TONIC = Path(__file__).with_name("tonic_side.py")
SOURCE = """use std.neurons: LIF
model Reader {{
    dt = {} us, T = {}, input x: {}, output y: LIF[20](tau_mem = 1 s)
    connect x -> y {{ weights = normal(0, 0.01) }}
}}"""


def model_of(*settings):
    return thrindex.compile("reader.thr", text=SOURCE.format(*settings))


def nmnist_copies(folder, copies):
    for path in (case("nir").parents[1] / "data" / "nmnist").glob("*/*.bin"):
        (place := Path(folder, "NMNIST", "Test", path.parent.name)).mkdir(parents=True, exist_ok=True)
        for copy in range(copies):
            (place / f"{path.stem}_{copy:03}.bin").symlink_to(path)
    return Path(folder, "NMNIST", "Test")


def shd_file(folder, samples, clear_of_edges=False):
    """One real recording, jittered, in SHD's layout.

    Tonic floors a float16 that stands for an edge, so the sides agree only on times `clear_of_edges`.
    """
    import h5py

    ms, units = np.loadtxt(case("shd_delays") / "sample.csv", delimiter=",").T
    random, path = np.random.default_rng(0), Path(folder, "SHD", "shd_test.h5")
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        times, channels = (
            file.create_dataset(f"spikes/{key}", (samples,), h5py.vlen_dtype(np.dtype(dtype)))
            for key, dtype in (("times", "f2"), ("units", "u2"))
        )
        for sample in range(samples):
            within = 0.5 if clear_of_edges else random.random(len(ms))
            times[sample] = np.sort((ms + within) / 1000).astype("f2")
            channels[sample] = ((units + random.integers(-20, 20)) % 700).astype("u2")
        file["labels"] = file["extra/speaker"] = np.arange(samples, dtype="u2") % 20
        file["extra/keys"] = np.arange(20)
    return path


def against_tonic(name, folder, path, declared, bin_us, steps):
    model, theirs = model_of(bin_us, steps, declared), (name, folder, bin_us, steps)
    ours = [
        (zlib.crc32(x), label)
        for batch in thrindex.read(path, model).batches()
        for x, label in zip(batch.x, batch.y.tolist(), strict=True)
    ]
    assert ours == environments.call("tonic", TONIC, "digests", *theirs)
    read = timed(lambda: sum(len(batch.x) for batch in thrindex.read(path, model).batches()))
    sides = {
        "Thrindex": lambda: min(read(), read()),
        "Tonic ToFrame": lambda: environments.call("tonic", TONIC, "seconds", *theirs),
    }
    label, checks = f"{steps} bins of {bin_us / 1000:g} ms", {"Tonic ToFrame": "identical"}
    compare(sides, rounds=3, per=len(ours), unit="a sample", label=label, checks=checks)


def nmnist():
    """500 N-MNIST files to dense frames of counts, against Tonic's data set with ToFrame"""
    with tempfile.TemporaryDirectory() as folder:
        path = nmnist_copies(folder, 5)
        for bins in ((1000, 300), (10_000, 30)):
            against_tonic("nmnist", folder, path, "spikes[2, 34, 34]", *bins)


def shd():
    """500 recordings in SHD's layout to dense frames of counts, against Tonic's data set with ToFrame"""
    with tempfile.TemporaryDirectory() as folder:
        path = shd_file(folder, 500, clear_of_edges=True)
        for bins in ((1000, 1000), (14_000, 100)):
            against_tonic("shd", folder, path, "spikes[700]", *bins)


def hearing():
    """3,000 spoken digits at 8 kHz through the cochlea, to 100 steps of 10 ms"""
    folder = case("digits").parents[1] / "data" / "fsdd" / "recordings"
    sides = {}
    for channels in (64, 700):
        data = thrindex.read(folder, model_of(10_000, 100, f"spikes[{channels}] {{ audio = cochlea() }}"))
        sides[f"{channels} channels"] = timed(lambda data=data: sum(len(batch.x) for batch in data.batches()))
    for label, seconds in medians(sides, rounds=1).items():
        figure(f"a file through a cochlea of {label}", 1000 * seconds / 3000, "ms")


WORKLOADS = {each.__name__: each for each in (nmnist, shd, hearing)}
