"""`thrc sweep`, in local processes and on a cluster."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import thrindex
from thrindex.cli import main
from thrindex.sweeping.grid import values_of

# Channel 0 spikes at every step and channel 1 twice as often from step `late`, so output 1 leads from
# step 2 * late. Every sample is of class 1.
RACE = """use std.neurons: IF
model Race {
    dt = 1 ms
    T = 20
    param gain = 1
    input ear: spikes[2]
    layer relay: sum[2]
    output out: IF[2](threshold = 2 / gain)
    connect ear -> relay { pattern = one_to_one }
    connect relay -> out { pattern = one_to_one }
}"""


@pytest.fixture
def race(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.zeros((4, 20, 2), np.uint8)
    x[:, :, 0] = 1
    for sample, late in enumerate((1, 3, 6, 30)):
        x[sample, late:, 1] = 2
    Path("race.thr").write_text(RACE)
    np.savez("race.npz", x=x, y=[1] * 4)
    return x


def expected(x, steps, gain=1):
    """By the definition of the neuron."""
    v, counts = np.zeros((4, 2)), np.zeros((4, 2))
    for frame in x[:, :steps].swapaxes(0, 1):
        v += frame
        counts += (fired := v >= 2 / gain)
        v -= fired * 2 / gain
    return {"accuracy": np.mean(counts[:, 1] > counts[:, 0]), "synaptic_ops": 2 * x[:, :steps].sum() / 4}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("10, 20,10", ["10", "20"]),
        ("1..3,10..30:10", ["1", "2", "3", "10", "20", "30"]),
        ("0.5ms..1.5 ms:0.5ms", ["0.5ms", "1.0ms", "1.5ms"]),
        ("-2..-1", ["-2", "-1"]),
        ('[1, 2],max(1, 2),"a,b"', ["[1, 2]", "max(1, 2)", '"a,b"']),
        (range(2), ["0", "1"]),
        (0.5, ["0.5"]),
    ],
)
def test_lists_and_ranges(text, values):
    assert values_of("x", text) == values


@pytest.mark.parametrize("text", ["", "3..1", "1..3:0", "1ms..2s", "1..99999999999999"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(thrindex.Error, match=r"range|no values|points"):
        values_of("x", text)


def test_a_grid_gives_each_points_accuracy_and_cost_and_a_failure_is_a_row(race, capsys):
    arguments = ["-D", "T=4,12,24", "-D", "gain=1,0.5,-1", "-o", "out.csv", "--json", "--jobs", "2"]
    assert main(["sweep", "race.thr", "--data", "race.npz", *arguments]) == 0
    points = json.loads(capsys.readouterr().out)["points"]
    padded = np.pad(race, ((0, 0), (0, 4), (0, 0)))
    assert [point for point in points if not point["error"]] == [
        {"gain": gain, "T": steps, "dt_ms": 1, "error": None} | expected(padded, steps, float(gain))
        for steps in (4, 12, 24)
        for gain in ("1", "0.5")
    ]
    with open("out.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["gain"], row["error"][:5]) for row in rows[:3]] == [("1", ""), ("0.5", ""), ("'-1", "E0101")]


def test_the_shortest_length_is_exact_for_an_artifact(race, capsys):
    thrindex.compile("race.thr").save("race.thx")
    shortest = next(steps for steps in range(1, 21) if expected(race, steps)["accuracy"] >= 0.75)
    assert shortest % 2  # Not among the tenths of T.
    command = ["sweep", "race.thx", "--data", "race.npz", "--jobs", "1", "--accuracy"]
    assert main([*command, "75%"]) == 0
    assert f"T = {shortest}, dt = 1 ms reaches 75.0%" in capsys.readouterr().out
    assert main([*command, "0.9"]) == 1
    assert "error[E0035]: no point reaches an accuracy of 90.0%" in capsys.readouterr().err
    assert main([*command, "0.5", "-D", "gain=1,2"]) == 1
    assert "already built" in capsys.readouterr().err


def test_workers_import_nothing_from_the_working_folder(race):
    Path("fractions.py").write_text("raise SystemExit(1)")
    assert thrindex.sweep("race.thr", "race.npz", {"T": [20]}, jobs=1).rows[0]["error"] is None


def test_sweeping_dt_retimes(race):
    rows = thrindex.sweep("race.thr", "race.npz", dt="1ms,2ms", jobs=1).rows
    scores = thrindex.score(thrindex.compile("race.thr", dt="2ms"), "race.npz")
    assert [(row["T"], row["dt_ms"]) for row in rows] == [(20, 1), (10, 2)]
    assert (rows[1]["accuracy"], rows[1]["synaptic_ops"]) == (scores.accuracy, scores.synaptic_ops)


def test_an_untrained_model_is_trained_at_each_point(folder):
    done = thrindex.sweep("plain.thr", "data", {"T": [10, 20]}, epochs=2, keep="kept", jobs=1)
    alone = thrindex.train("plain.thr", "data", "alone.thx", epochs=2, threads=1)
    assert done.is_trained
    assert done.rows[1]["accuracy"] == alone.validation_accuracy
    assert Path("kept/2_T=20.thx").read_bytes() == Path("alone.thx").read_bytes()
    assert done.models[0].T == 10


def test_a_killed_worker_is_replaced_and_ctrl_c_leaves_none(race, monkeypatch):
    started, popen = [], subprocess.Popen

    def noted(*arguments, **options):
        started.append(popen(*arguments, **options))
        if len(started) == 1:
            started[0].kill()
        return started[-1]

    def stop(row):
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "Popen", noted)
    with pytest.raises(KeyboardInterrupt):
        thrindex.sweep("race.thr", "race.npz", {"T": "12..20"}, jobs=1, output="out.csv", on_row=stop)
    assert len(started) == 2
    assert all(process.poll() is not None for process in started)
    assert Path("out.csv").read_text().splitlines()[1].startswith(f"12,1,{expected(race, 12)['accuracy']}")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_cluster_gives_the_same_rows_though_it_loses_a_worker(folder, tmp_path_factory):
    import distributed

    options = {"over": {"T": "8..20:2"}, "epochs": 30}
    local = thrindex.sweep("plain.thr", "data", **options).rows
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        client.run(os.chdir, tmp_path_factory.mktemp("elsewhere"))  # Where none of the files are.
        workers, busy = client.run(os.getpid), []

        def lose_one(row):
            while not busy:
                busy.extend(address for address, tasks in client.processing().items() if tasks)
                for address in busy[:1]:
                    os.kill(workers[address], signal.SIGKILL)

        remote = thrindex.sweep(
            "plain.thr", "data", scheduler=cluster.scheduler_address, on_row=lose_one, **options
        )
        assert busy[0] not in client.nthreads()
    assert remote.rows == local
    assert all(row["error"] is None for row in local)


def test_a_duration_in_a_setting_is_counted_in_each_points_own_steps(folder):
    common = ["plain.thr", "--data", "data", "--epochs", "1"]
    assert main(["sweep", *common, "-D", "dt=1ms,2ms", "--set", "time_jitter=4ms", "--keep", "kept"]) == 0
    alone = ["-D", "dt=2ms", "--set", "time_jitter=2", "--threads", "1", "-o", "alone.thx"]
    assert main(["train", *common, *alone]) == 0
    assert Path("kept/2_dt=2ms.thx").read_bytes() == Path("alone.thx").read_bytes()
