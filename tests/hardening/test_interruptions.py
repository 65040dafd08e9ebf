"""A kill, a full disk or Ctrl-C loses nothing that was there, and leaves nothing wrong behind."""

import os
import signal
import subprocess
import sys
from itertools import count

import costs
import numpy as np
import pytest

import thrindex
from thrindex.cli import main

SOURCE = """use std.neurons: LIF
model M {
    dt = 1 ms, T = 8, input x: spikes[40], output y: LIF[30]
    connect x -> y { weights = learn(normal(0.1, 0.1)) }
}"""
TRAIN = "train m.thr --data data.npz -o m.thx --epochs 3 --threads 1"
DOOMED = """import os, resource, signal, sys
from thrindex.cli import main
how, number, *arguments = sys.argv[1:]
left = int(number)
def before(event, _):
    global left
    if event == "os.rename" and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
if how == "rename":
    sys.addaudithook(before)
else:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (left, left))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if how == "write" else signal.SIG_IGN)
sys.exit(main(arguments))"""


def doomed(how, number, command, **options):
    """`thrc`, killed before its `rename` of that number, or as it tries to `write` that byte of any file.

    With `full`, writing that byte fails as it would on a full disk.
    """
    arguments = [sys.executable, "-B", "-c", DOOMED, how, str(number), *command.split()]
    return subprocess.run(arguments, capture_output=True, text=True, **options)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.thr").write_text(SOURCE)
    x = np.random.default_rng(0).random((20, 8, 40)) < 0.3
    np.savez("data.npz", x=x, y=np.arange(20) % 3)
    assert main(["build", "m.thr", "-D", "T=9"]) == 0
    return tmp_path


@pytest.mark.parametrize(
    ("how", "number", "status"), [("write", 5000, -signal.SIGXFSZ), ("rename", 0, -signal.SIGKILL)]
)
def test_a_killed_build_leaves_the_old_artifact(folder, how, number, status):
    assert doomed(how, number, "build m.thr").returncode == status
    assert thrindex.load("m.thx").T == 9


def test_a_kill_while_code_is_cached_leaves_no_entry(folder, monkeypatch, capsys):
    monkeypatch.setenv("THRINDEX_CACHE", str(folder / "cache"))
    assert doomed("write", 500, "run m.thx --json").returncode == -signal.SIGXFSZ
    assert [path.suffix for path in (folder / "cache").iterdir()] == [".partial"]
    main(["run", "m.thx", "--json", "--backend", "interpreter"])
    assert doomed("full", 500, "run m.thx --json").stdout == capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    [
        "build m.thr",
        "import m.thx -o m.thr",
        "run m.thx --input -",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (
                TRAIN,
                "run m.thr --input data.npz --output out.npy",
                "encode m.thx --data data.npz -o out.npz",
                "export m.thx --to nir --lossy -o out.nir",
                "export m.thx --to c -o out.a",
            )
        ),
    ],
)
def test_a_full_disk_is_named_and_changes_no_file(folder, command):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = doomed("full", 100, command, input="t_ms,channel\n" + "1,2\n" * 100)
    assert (done.returncode, "E0022" in done.stderr, "Traceback" in done.stderr) == (1, True, False), (
        done.stderr
    )
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_named(folder):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*costs.THRC, "inspect", "m.thx"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, "no space left" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.slow
def test_a_training_killed_at_any_write_resumes_to_the_same_bytes(folder):
    assert main(TRAIN.split()) == 0
    expected, checkpoint = (folder / "m.thx").read_bytes(), folder / "m.checkpoint.npz"
    for number in count():
        checkpoint.unlink()
        (folder / "m.thx").write_bytes(b"old")
        if doomed("rename", number, TRAIN).returncode == 0:
            break
        assert (folder / "m.thx").read_bytes() == b"old"
        resume = " --resume" * checkpoint.exists()
        assert bool(resume) == (number > 0)
        assert doomed("write", 3000, TRAIN + resume).returncode == -signal.SIGXFSZ
        assert main((TRAIN + resume).split()) == 0
        assert (folder / "m.thx").read_bytes() == expected
    assert number > 6


@pytest.mark.slow
@pytest.mark.parametrize("name", costs.ENDLESS)
def test_ctrl_c_ends_a_run_that_would_take_hours(name, tmp_path):
    assert costs.interrupted(name, tmp_path, patience=20)[0] == 130
