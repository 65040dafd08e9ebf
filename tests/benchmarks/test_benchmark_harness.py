"""The benchmarks' own parts, at toy size. Nothing here depends on how long anything takes."""

import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "peers"))
import chains
import report
import results
import run
import sweep
import timing
import workers


@pytest.fixture(autouse=True)
def findings():
    timing.findings.clear()
    return timing.findings


def test_sides_take_turns_and_the_warm_up_is_left_out():
    calls, times = [], {"a": iter([99, 1, 5, 2]), "b": iter([99, 30, 10, 20])}
    sides = {name: lambda name=name: calls.append(name) or next(times[name]) for name in times}
    assert timing.medians(sides, rounds=3) == {"a": 2, "b": 20}
    assert calls == ["a", "b"] * 4


def test_answers_that_differ_are_refused():
    raster = (np.random.default_rng(0).random((2, 50, 20)) < 0.3).astype(np.uint8)
    moved = np.roll(raster, 1, axis=1)
    assert timing.agreement(raster, raster.astype(float)) == "identical"
    assert timing.agreement(raster, moved, within=0.02).startswith("spike counts within")
    for ours, theirs, within in (
        (raster, moved, 0),
        (raster, raster[..., ::-1], 0.02),
        (raster, raster[:1], 0.02),
        (raster * 0, raster * 0, 0.02),
        (raster * 1.0, raster * np.nan, 0.02),
    ):
        with pytest.raises(AssertionError):
            timing.agreement(ours, theirs, within)


def test_the_peers_are_told_the_same_network(tmp_path):
    chain = chains.Chain((12, 9), density=0.3, batch=1, steps=60, delay=(0, 5), recurrent=2)
    model, x = chain.compile(tmp_path), chain.input()[0]
    (layer,) = chains.layers_of(model)
    currents, v, raster = np.tile(layer["bias"], (70, 1)), np.zeros(9, np.float32), []
    for step in range(60):
        for source in np.flatnonzero(x[step]):
            currents[step + layer["feed"]["delays"][source], range(9)] += layer["feed"]["weights"][source]
        v = np.float32(np.exp(-1 / 20)) * v + currents[step]
        raster.append(v >= np.float32(0.3))
        v -= np.float32(0.3) * raster[-1]
        currents[step + layer["back"]["delays"]] += raster[-1] @ layer["back"]["weights"]
    assert timing.agreement(model.run(x, backend="interpreter").raster, raster) == "identical"


def test_a_point_runs_in_a_worker_and_as_a_command_and_a_wrong_peer_stops_it(tmp_path):
    trial, worker = sweep.chain(16, 24, 5, batch=2, record="v")(tmp_path), workers.Worker(None)
    trial.peers = {"itself": (None, "on_thrindex.run", trial.model, trial.x, "raster", trial.record, 1)}
    point = sweep.measure(trial, lambda _: worker, tmp_path)
    assert (point["peer"], point["check"]) == ("itself", "identical")
    assert "itself" in sweep.line(point | {"label": "toy"})
    trial.peers = {"wrong": (None, "on_thrindex.run", trial.model, 1 - trial.x, "raster", trial.record, 1)}
    with pytest.raises(AssertionError, match="differ"):
        sweep.measure(trial, lambda _: worker, tmp_path)
    with pytest.raises(RuntimeError, match="no attribute 'absent'"):
        worker.side("on_thrindex.absent")


def test_findings_reach_the_page_and_the_chart(tmp_path, findings, monkeypatch):
    monkeypatch.delenv("THRINDEX_CPU", raising=False)
    path = tmp_path / "results.json"
    timing.compare({"Thrindex": lambda: 0.2, "A|B": lambda: 0.5}, 1, 100, "a sample", targets={"A|B": 3})
    timing.figure("peak", 80, "MiB", at_most=150)
    results.save(path, "digits", "", findings)
    for theirs in ({"wide": 3.0, "narrow": 9.0}, {"narrow": 0.5}):
        points = [
            {"kind": "point", "label": k, "ours": 1.0, "peer": "P", "theirs": v} for k, v in theirs.items()
        ]
        results.save(path, "sweep", "", points, partly=True)
    saved = results.load(path)
    page = "".join(
        f"<!-- results: {each} -->\nold {each}\n<!-- end -->\n" for each in ("digits", "sweep", "conv")
    )
    page = report.filled(page, saved)
    assert r"| `digits` | 2 ms a sample | A\|B | 5 ms | **2.5** | 3 or more: MISSED |" in page
    assert "| peak | **80 MiB** | 150 or less: met |" in page
    assert "ahead at 1 of 2" in page and page.index("| narrow") < page.index("| wide")
    assert re.findall(r"old \w+", page) == ["old conv"]
    assert report.filled(page, saved) == page

    import chart

    chart.draw(saved, tmp_path / "speed.svg")
    assert "2.5x" in (tmp_path / "speed.svg").read_text()


def test_the_page_has_a_place_for_every_workload():
    places = re.findall(r"<!-- results: (.*?) -->", report.PAGE.read_text(encoding="utf-8"))
    names = {name for group in run.load_groups().values() for name in group}
    assert set(" ".join(places).split()) == names | {"machine", "weakest"}


@pytest.mark.slow
def test_both_numba_simulators_give_our_spikes(tmp_path):
    worker_of = cache(workers.Worker)
    toy = {"density": 0.2, "batch": 3, "steps": 80}
    for settings in (
        {"recurrent": 1},
        {"delay": (0, 3)},
        {"fill": 0.3, "recurrent": (1, 9)},
        {"target": "loihi2"},
    ):
        trial = sweep.chain(40, 33, 7, **toy, **settings)(tmp_path)
        expected = trial.model.run(trial.x).raster
        for environment, *job in trial.peers.values():
            assert timing.agreement(expected, worker_of(environment).side(*job).answer()) == "identical"
