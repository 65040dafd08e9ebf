"""A library that crashes or hangs on a damaged file ends only the process that reads for us."""

import os
import signal
import sys

import h5py
import numpy as np
import pytest

import thrindex
from thrindex.data import apart


def counting(stop):
    yield from range(stop)
    yield os.getpid()


def crashing():
    yield 1
    os.kill(os.getpid(), signal.SIGKILL)


def test_items_come_in_order_from_a_helper_that_is_used_again():
    first, second = apart.streamed("a", counting, 3), apart.streamed("b", counting, 2)
    assert [next(first), next(second), next(first), next(second)] == [0, 0, 1, 1]
    helpers = [*first][-1], next(second)
    second.close()
    assert len({*helpers, os.getpid()}) == 3
    assert [*apart.streamed("c", counting, 0)] == [helpers[1]]


def test_a_crash_names_the_file():
    items = apart.streamed("a.h5", crashing)
    assert next(items) == 1
    with pytest.raises(thrindex.Error, match=r"(?s)cannot read `a\.h5`.*crashed or hung"):
        next(items)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer of CPU time")
def test_a_heap_on_which_hdf5_loops_for_ever(listener, complaint, rasters, tmp_path, monkeypatch):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        for key, dtype in (("times", "f4"), ("units", "u2")):
            file.create_dataset(f"spikes/{key}", (1,), h5py.vlen_dtype(np.dtype(dtype)))[0] = [0, 0]
    whole = path.read_bytes()
    first = whole.index(b"GCOL") + 16  # An object of no length at the start of the global heap.
    path.write_bytes(whole[:first] + bytes(16) + whole[first + 16 :])
    with monkeypatch.context() as patch:
        patch.setattr(apart, "PATIENCE", 0.4)
        assert "cannot read" in complaint(path, listener())
    path.write_bytes(whole)
    assert rasters(path, listener()).sum() == 2


def allocating():
    yield np.empty(2**60, np.uint8)


def test_running_out_of_memory_names_the_file():
    with pytest.raises(thrindex.Error, match=r"reading `a\.nir` ran out of memory"):
        next(apart.streamed("a.nir", allocating))
