"""The cache of machine code only ever saves time."""

import errno
import os
import subprocess
import sys

import numpy as np
import pytest

import thrindex
from thrindex.codegen import jit
from thrindex.storage.cache import cached


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("THRINDEX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fresh_run(source, x, **defines):
    """As a new process would run it."""
    jit._load.cache_clear()
    return thrindex.compile(source, defines=defines).run(x).raster


def test_code_is_made_once_and_serves_other_weights(model, source, x, cache, monkeypatch):
    fresh_run(source, x)
    monkeypatch.delattr(jit, "optimised")
    np.save(source.with_name("w.npy"), np.full((4, 30), 0.05, "f4"))
    expected = thrindex.compile(source).run(x, backend="interpreter").raster
    assert np.array_equal(fresh_run(source, x), expected)
    assert not np.array_equal(model.run(x, backend="interpreter").raster, expected)


@pytest.mark.parametrize(
    "damage", [lambda entry: entry[:-9], lambda entry: entry[:500] + b"\xcc" * 99 + entry[599:]]
)
def test_a_damaged_entry_is_made_again(model, source, x, cache, damage):
    expected = fresh_run(source, x)
    entries = {path: path.read_bytes() for path in cache.iterdir()}
    for path, entry in entries.items():
        path.write_bytes(damage(entry))
    assert np.array_equal(fresh_run(source, x), expected)
    assert {path: path.read_bytes() for path in cache.iterdir()} == entries


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_cache_is_private_and_a_folder_that_others_can_write_is_not_used(model, source, x, cache):
    expected = fresh_run(source, x)
    assert cache.stat().st_mode & 0o077 == 0
    cache.chmod(0o777)
    for path in cache.iterdir():
        path.unlink()
    assert np.array_equal(fresh_run(source, x), expected)
    assert not list(cache.iterdir())


def test_a_cache_that_cannot_be_made_does_no_harm(model, source, x, cache):
    cache.write_text("a file is in the way")
    assert np.array_equal(fresh_run(source, x), model.run(x, backend="interpreter").raster)


def test_processes_filling_the_cache_at_once_do_not_affect_each_other(source, cache):
    command = [sys.executable, "-m", "thrindex", "run", source, "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ) for _ in range(4)]
    outputs = {process.communicate()[0] for process in processes}
    assert outputs == {subprocess.run([*command, "--backend", "interpreter"], capture_output=True).stdout}
    assert [process.returncode for process in processes] == [0] * 4
    assert len(list(cache.iterdir())) == 2  # The parser's tables, and the machine code.


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_entries_are_private_whatever_the_umask_and_one_that_others_can_write_is_not_used(cache):
    cache.mkdir(0o755)
    before = os.umask(0)
    try:
        cached("key", lambda: b"first")
    finally:
        os.umask(before)
    (entry,) = cache.iterdir()
    assert entry.stat().st_mode & 0o777 == 0o600
    entry.chmod(0o666)
    assert cached("key", lambda: b"second") == cached("key", lambda: b"third") == b"second"


def test_an_entry_under_another_name_is_not_used(cache):
    cached("a", lambda: b"a"), cached("b", lambda: b"b")
    first, second = cache.iterdir()
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1]), second.write_bytes(contents[0])
    assert (cached("a", lambda: b"a"), cached("b", lambda: b"b")) == (b"a", b"b")


def test_a_read_only_cache_is_read_and_what_it_lacks_is_made(cache, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    cached("old", lambda: b"old")
    with monkeypatch.context() as patch:  # Permissions would not stop root.
        for name in ("open", "utime", "unlink", "replace"):
            patch.setattr(os, name, read_only)
        assert (cached("old", lambda: b"again"), cached("new", lambda: b"new")) == (b"old", b"new")
    assert len(list(cache.iterdir())) == 1


def test_it_drops_what_was_used_longest_ago_and_what_killed_writers_left(cache, monkeypatch):
    monkeypatch.setattr("thrindex.storage.cache.MOST_BYTES", 3_500_000)
    cache.mkdir(0o700)
    stale, fresh, foreign = (
        cache / name for name in (f".{'0' * 16}.partial", f".{'1' * 16}.partial", "notes")
    )
    for path in (stale, fresh, foreign):
        path.write_bytes(b"x")
    for key in "abcad":
        for path in set(cache.iterdir()) - {fresh}:
            os.utime(path, (0, path.stat().st_mtime - 10_000))
        cached(key, lambda: bytes(1_000_000))
    assert (stale.exists(), fresh.exists(), foreign.exists()) == (False, True, True)
    assert [len(cached(key, lambda: b"")) for key in "acdb"] == [1_000_000] * 3 + [0]
