"""Models, streams and results go through pickles, forks and threads, and many processes share files."""

import copy
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import costs
import numpy as np
import pytest
from store_artifacts import STORED

import thrindex

ARTIFACT = STORED / "v1-everything.thx"
FORKING = """import os, signal, sys, threading, time
import llvmlite.binding as llvm, numpy as np, thrindex
model, other = map(thrindex.load, sys.argv[1:])
x = np.ones((2, 24, *model.input_shape), np.uint8)
expected, stream = model.run(x).raster, model.stream()
stream.feed(x[0, :10])
def compiling():
    with llvm.ffi.lib._lock:
        inside.set()
        time.sleep(0.1)
inside = threading.Event()
threading.Thread(target=compiling).start()
inside.wait()
child = os.fork()
signal.alarm(100)
assert np.array_equal(model.run(x).raster, expected)
assert np.array_equal(stream.feed(x[0, 10:]), expected[0, 10:])
if child:
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
y = np.ones((24, *other.input_shape), np.uint8)
assert np.array_equal(other.run(y).raster, other.run(y, backend="interpreter").raster)"""


@pytest.fixture(scope="module")
def x():
    return np.random.default_rng(0).poisson(0.4, (8, 24, 2, 4, 4)).astype(np.uint8)


@pytest.fixture(scope="module")
def expected(x):
    return thrindex.load(ARTIFACT).run(x, backend="interpreter").raster


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("copied", [pickled, copy.deepcopy])
def test_a_copy_of_a_stream_goes_on_by_itself(copied, x, expected, backend):
    stream = thrindex.load(ARTIFACT).stream(sample=3, backend=backend)
    stream.feed(x[3, :10])
    for each in (copied(stream), stream):
        assert np.array_equal(each.feed(x[3, 10:]), expected[3, 10:])


def test_a_model_that_has_run_its_result_and_its_errors_can_be_pickled(x, expected):
    model = thrindex.load(ARTIFACT)
    result = model.run(x)
    assert np.array_equal(pickled(result).raster, expected)
    assert np.array_equal(pickled(model).run(x).raster, expected)
    with pytest.raises(thrindex.Error) as caught:
        thrindex.compile("m.thr", text="model M { dt = 1 ms, T = 1.5, output y: sum[1] }")
    assert str(pickled(caught.value)) == str(caught.value)


def test_threads_compile_run_stream_and_read_one_result_at_once(x, expected):
    model, text = thrindex.load(ARTIFACT), (STORED / "built.thr").read_text()
    shared = thrindex.load(ARTIFACT).run(x, backend="interpreter")

    def work(n):
        stream = model.stream(sample=n)
        rasters = (
            [stream.step(frame) for frame in x[n]],
            model.run(x[n], first_sample=n).raster,
            shared.raster[n],
        )
        steps = thrindex.compile("m.thr", text=text, defines={"T": n + 1}).T
        return steps == n + 1 and all(np.array_equal(each, expected[n]) for each in rasters)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(8))) == [True] * 8
    finally:
        sys.setswitchinterval(interval)


def test_both_sides_of_a_fork_go_on_even_if_another_thread_was_compiling():
    subprocess.run([sys.executable, "-c", FORKING, ARTIFACT, STORED / "v1-chip.thx"], check=True)


@pytest.mark.slow
def test_many_processes_build_one_artifact_with_one_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("THRINDEX_CACHE", str(tmp_path / "cache"))
    output = tmp_path / "out.thx"
    command = [*costs.THRC, "build", STORED / "built.thr", "--target", "int8", "-o", output, "-D"]
    processes = [subprocess.Popen([*command, f"T={n}"], stderr=subprocess.DEVNULL) for n in range(10, 22)]
    while any(each.poll() is None for each in processes):
        assert not output.exists() or thrindex.load(output).T in range(10, 22)
        time.sleep(0.05)
    assert [each.returncode for each in processes] == [0] * 12
    assert not list(tmp_path.rglob("*.partial"))
