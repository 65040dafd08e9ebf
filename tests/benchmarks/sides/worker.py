"""The far end of `workers.Worker`. It runs in a peer's environment, as does everything in this folder.

A side is a function that takes plain values, does its set-up, and returns a function of no arguments. That
one is timed, and returns the answer; or it times itself, and returns a `Measured`.
"""

import importlib
import os
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

LEAST_SECONDS = 0.01
"""A quicker call is repeated for this long, and the mean taken."""
CPU_TIME = "THRINDEX_BENCH_CPU_TIME"
"""With this variable set, a side on one thread is not charged for waiting while other programs run."""

# Linux counts a parent's memory towards its child's peak, so a small process does the starting.
_LAUNCH = """import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes)
sys.exit(status != 0)
"""


class Measured(NamedTuple):
    answer: Any
    seconds: float
    peak_bytes: int | None = None


def by_cpu_time():
    return CPU_TIME in os.environ and os.environ.get("OMP_NUM_THREADS") == "1"


def clock():
    return time.process_time() if by_cpu_time() else time.perf_counter()


def whole_process(command, **options):
    launch = [sys.executable, "-I", "-S", "-c", _LAUNCH, *map(str, command)]
    done = subprocess.run(launch, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed:\n{done.stderr}")
    seconds, cpu_seconds, peak_bytes = done.stdout.split()
    return Measured(None, float(cpu_seconds if by_cpu_time() else seconds), int(peak_bytes))


def own_peak_bytes():
    status = Path("/proc/self/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 if status.exists() else None


def prepare(name, arguments):
    module, function = name.split(".")
    return getattr(importlib.import_module(module), function)(*arguments)


def measure(run):
    now = time.process_time if by_cpu_time() else time.perf_counter
    calls, started = 0, now()
    while True:
        answer = run()
        calls, seconds = calls + 1, now() - started
        if isinstance(answer, Measured):
            return answer._replace(peak_bytes=answer.peak_bytes or own_peak_bytes())
        if seconds >= LEAST_SECONDS:
            return Measured(answer, seconds / calls, own_peak_bytes())


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Some peers print a banner.
    runs = []
    while sys.stdin.buffer.peek(1):
        match pickle.load(sys.stdin.buffer):
            case "prepare", name, arguments:
                runs.append(prepare(name, arguments))
                reply = len(runs) - 1
            case "run", number, wants_answer:
                answer, *figures = measure(runs[number])
                reply, answer = (answer if wants_answer else None, *figures), None
            case ("forget",):
                reply = runs.clear()
        pickle.dump(reply, replies, protocol=5)
        replies.flush()


def script(given, result):
    """What a user's script would do: read the model and its input, run once, and save the answer."""
    with open(given, "rb") as file:
        answer = prepare(*pickle.load(file))()
    with open(result, "wb") as file:
        pickle.dump(answer.answer if isinstance(answer, Measured) else answer, file, protocol=5)
