"""Generated code stays within its arrays. `guard_pages.py` can run any number of programs."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

SHORT = """import guard_pages, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
plain = guard_pages.guarded
def guarded(array, side, writable=True):
    '''The last element of each constant lies in the guard.'''
    if writable or array.size < 2:
        return plain(array, side, writable)
    short = plain(array.ravel()[:-1], side, writable)
    return guard_pages.np.lib.stride_tricks.as_strided(short, array.shape, array.strides)
guard_pages.guarded = guarded
for seed in range(4):
    guard_pages.check(sys.argv[1], seed, guard_pages.Path(sys.argv[2]))"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("job", "first", "count"),
    [
        ("run", 0, 1),
        pytest.param("run", 1, 20, marks=pytest.mark.slow),
        pytest.param("train", 0, 12, marks=pytest.mark.slow),
    ],
)
def test_random_programs(job, first, count):
    done = python("guard_pages.py", job, first, count)
    assert done.returncode == 0, done.stdout[-100:] + done.stderr
    assert int(done.stdout.splitlines()[-1].split()[0]) > count // 2


@pytest.mark.slow
@pytest.mark.parametrize("job", ["run", "train"])
def test_an_array_that_is_one_element_short_is_caught(job, tmp_path):
    done = python("-c", SHORT, job, tmp_path)
    assert done.returncode in (-signal.SIGSEGV, -signal.SIGBUS), done.stderr
