"""Workloads on builds for the chips, against their makers' simulators."""

import tempfile
from pathlib import Path

import numpy as np
from chip_networks import mapped_loihi, mapped_xylo
from environments import NoPythonError, call, python_of
from timing import ROOT, Unavailable, case, compare, timed

from thrindex.convert.netx import import_netx, write_netx
from thrindex.convert.xylo import write_xylo


def against(peer, name, model, x, path, rounds):
    """The peer times only its own simulation, in a fresh process each round."""
    expected = model.run(x).raster
    assert expected.any()

    def theirs():
        raster, seconds = call(peer, ROOT / "tests" / "peers" / f"{peer}_side.py", "timed_run", path, x)
        assert np.array_equal(raster, expected)
        return seconds

    ours = timed(lambda: model.run(x, threads=1).raster)
    sides = {"Thrindex": ours, peer: theirs}
    compare(sides, rounds, per=len(x), unit="a step", label=name, checks={peer: "identical"})


def lava():
    """builds for Loihi 2 on one thread, against Lava's fixed-point simulator on as many cores as it takes"""
    try:
        python_of("lava")
    except NoPythonError as reason:
        raise Unavailable(reason) from None
    chains = {
        "64-64-10": ((64, 64, 10), ["plain", "plain"], 1000),
        "128-128-20, delays": ((128, 128, 20), ["delayed", "delayed"], 300),
        "700-512-20, recurrent": ((700, 512, 20), ["recurrent", "plain"], 1000),
        "1024-4096-4096-128": ((1024, 4096, 4096, 128), ["plain"] * 3, 200),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, chain in chains.items():
            model, x = mapped_loihi(0, *chain)
            write_netx(model, path := Path(folder, "model.net"))
            against("lava", name, model, x, path, rounds=3)
    path, x = case("loihi_oxford") / "network.net", np.load(case("loihi_oxford") / "expected.npz")["x"]
    model = import_netx(path, "oxford", defines={"T": len(x)}).compile("oxford.thr")
    against("lava", "Oxford, 200-256-200", model, x, path, rounds=3)


def xylosim():
    """builds for Xylo on one thread, against xylosim"""
    shapes = {
        "16-30-8": ((16, 30, 8), "xylo_audio2"),
        "a full Audio 2, 16-500-500-8": ((16, 500, 500, 8), "xylo_audio2"),
        "a full Audio 3, 16-128-736-128-32": ((16, 128, 736, 128, 32), "xylo_audio3"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in shapes.items():
            model, x = mapped_xylo(0, *shape, steps=2000)
            write_xylo(model, path := Path(folder, "spec.npz"))
            against("xylosim", name, model, x, path, rounds=7)


WORKLOADS = {each.__name__: each for each in (lava, xylosim)}
