"""A slice of `fuzz.py`, which can run any number of cases."""

import subprocess
import sys
from pathlib import Path

import pytest

FUZZ = Path(__file__).with_name("fuzz.py")


def fuzzed(*options):
    """For each kind, how many cases were accepted and how many refused."""
    done = subprocess.run([sys.executable, FUZZ, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = map(str.split, done.stdout.splitlines()[1:])
    return {kind: (int(accepted), int(refused)) for kind, accepted, refused, *_ in rows}


def test_a_few_cases_of_every_kind():
    counts = fuzzed("--cases", "200")
    assert (len(counts), sum(map(sum, counts.values()))) == (8, 200)


@pytest.mark.slow
def test_some_thousands_of_cases_of_which_many_get_past_the_checks():
    counts = fuzzed("--cases", "4000", "--seed", "1")
    assert all(min(accepted, refused) > 5 for accepted, refused in counts.values())
