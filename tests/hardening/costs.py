"""Time what the limits promise: `python tests/hardening/costs.py [refusals] [growth] [interrupts]`.

refusals    `thrc` on input past each limit, from start to exit, with its address space capped at 1 GiB
growth      CPU time to compile and run a usual size of each thing, and ten times that
interrupts  from Ctrl-C to the exit of `thrc run`, in the middle of native code
"""

import math
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

import thrindex
from thrindex import limits

THRC = [sys.executable, "-m", "thrindex"]
MEMORY_CAP = 1 << 30


def model(items="", T=100, before=""):
    return f"use std.neurons: LIF\n{before}\nmodel M {{ dt = 1 ms, T = {T}, output o: LIF[1]\n{items}\n}}"


def layer(size, *links):
    joined = "".join(f"connect h -> h {{ {link} }}\n" for link in links)
    return f"layer h: LIF[{size}](v = uniform(0, 2))\n{joined}"


def doubling(levels):
    return (
        "".join(f"fn f{n}(x) = f{n + 1}(x) + f{n + 1}(x)\n" for n in range(levels)) + f"fn f{levels}(x) = x"
    )


def sparse_zip(path, size):
    """An archive that claims `size` bytes, and takes next to no room on disk."""
    with path.open("wb") as file:
        file.write(b"PK\x03\x04")
        file.truncate(size)


def huge_manifest(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("manifest.json", "w") as entry:
        for _ in range((limits.MANIFEST_BYTES >> 20) + 1):
            entry.write(bytes(1 << 20))


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", bytes(50 << 20))


BEYOND = {
    "source size": "#" * (limits.SOURCE_BYTES + 1),
    "nesting": model(f"let a = {'(' * 100_000}1{')' * 100_000}"),
    "function expansion": model("let a = f0(1)", before=doubling(40)),
    "neurons": model(layer(limits.NEURONS + 1)),
    "neurons, for memory": model(layer(limits.NEURONS)),
    "synapses": model(layer(10**5, "weights = normal(0, 1), delay = dt")),
    "synapses, for memory": model(layer(10**5, "pattern = random(0.1), weights = 1, delay = dt")),
    "T": model(T=limits.STEPS + 1),
    "T, for memory": model(T=limits.STEPS),
    "delay": model(layer(10, f"weights = 1, delay = {limits.DELAY_STEPS + 1}")),
    "delay, for memory": model(layer(10**5, f"pattern = one_to_one, delay = {limits.DELAY_STEPS}")),
    "archive size": lambda path: sparse_zip(path, 2 * MEMORY_CAP),
    "archive that inflates": zip_bomb,
    "manifest size": huge_manifest,
}
"""A source, or a function that writes an artifact."""


def refusal(name, folder):
    """What `thrc run` prints, and the seconds that it takes: of CPU, and on the clock."""
    given = BEYOND[name]
    path = folder / ("beyond.thx" if callable(given) else "beyond.thr")
    given(path) if callable(given) else path.write_text(given)

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    used, start = sum(os.times()[2:4]), time.perf_counter()
    done = subprocess.run([*THRC, "run", path], capture_output=True, text=True, preexec_fn=capped)
    seconds = sum(os.times()[2:4]) - used, time.perf_counter() - start
    path.unlink()
    assert done.returncode == 1, done.stderr
    return done.stderr, *seconds


def refusals(folder):
    refusal("T", folder)  # Fills the cache.
    for name in BEYOND:
        message, cpu, clock = refusal(name, folder)
        print(f"{name:<24}{clock:5.2f} s ({cpu:.2f} of CPU)  {message.splitlines()[0][:100]}")


GROWTH = {
    "source: definitions": (1000, lambda n: model("".join(f"let a{i} = {i} * 2 ms\n" for i in range(n)))),
    "source: an array": (10_000, lambda n: model(f"layer h: LIF[{n}](v = {[i / n for i in range(n)]})")),
    "source: layers": (30, lambda n: model("".join(f"layer h{i}: LIF[10]\n" for i in range(n)))),
    "nesting": (9, lambda n: model("".join(f"let a{i} = {'abs(' * n}{i}{')' * n}\n" for i in range(100)))),
    "function expansion": (
        500,
        lambda n: model("".join(f"let a{i} = g({i})\n" for i in range(n)), before="fn g(x) = x * x + 1"),
    ),
    "neurons": (300_000, lambda n: model(layer(n))),
    "synapses, sparse": (
        10**6,
        lambda n: model(layer(10**4, f"pattern = random({n / 1e8}), weights = normal(0, 0.01), delay = dt")),
    ),
    "synapses, dense": (
        10**6,
        lambda n: model(layer(math.isqrt(n), "weights = normal(0, 0.01), delay = dt")),
    ),
    "T": (100_000, lambda n: model(layer(1000), T=n)),
    "delay": (
        1000,
        lambda n: model(layer(1000, f"pattern = one_to_one, delay = uniform(dt, {n} ms)"), T=10_000),
    ),
}
"""The usual size, and the source for a size."""


def least_cpu(action):
    """Of two tries, so that machine code comes from the cache."""

    def once():
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once(), once())


def growth(folder):
    def show(name, size, small, large):
        print(
            f"{name:<22}{size:>11,}{small:8.3f} s, and ten times that{large:8.3f} s: {large / small:4.1f} x"
        )

    def cost(text):
        return least_cpu(lambda: thrindex.compile(folder / "m.thr", text=text).run(threads=1))

    def opening(size):
        np.save(folder / "w.npy", np.random.default_rng(0).random((math.isqrt(size // 8),) * 2, "f4"))
        text = model(layer(math.isqrt(size // 8), 'weights = load("w.npy") / 2, delay = dt'))
        thrindex.compile(folder / "m.thr", text=text).save(folder / "m.thx")
        return least_cpu(lambda: thrindex.load(folder / "m.thx"))

    for name, (size, source) in GROWTH.items():
        show(name, size, cost(source(size)), cost(source(10 * size)))
    show("archive size", 10**7, opening(10**7), opening(10**8))


_BUSY = "connect h -> h { pattern = one_to_one, weights = 0, bias = 1, delay = dt }\n"
ENDLESS = {
    "many steps": model(layer(1000) + _BUSY, T=10**8),
    "a wide layer": model(layer(2 * 10**7) + _BUSY, T=10**5),
    "10^12 synapses in a step": model(layer(10**6, "weights = 1e-9, delay = dt") + _BUSY, T=10**5),
}
_ANNOUNCING = """import sys
from thrindex import cli
from thrindex.codegen.native import NativeSimulation
def advance(self, plain=NativeSimulation.advance):
    NativeSimulation.advance = plain
    print("running", flush=True)
    return plain(self)
NativeSimulation.advance = advance
sys.exit(cli.main())"""


def interrupted(name, folder, patience):
    """The exit status of `thrc run`, and the seconds from Ctrl-C to then."""
    (folder / "endless.thr").write_text(ENDLESS[name])
    with subprocess.Popen(
        [sys.executable, "-c", _ANNOUNCING, "run", folder / "endless.thr"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdout.readline()
        time.sleep(0.7)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            process.kill()
    return process.returncode, time.perf_counter() - start


def interrupts(folder):
    for name in ENDLESS:
        status, seconds = interrupted(name, folder, 4)
        print(f"{name:<28}{seconds:5.2f} s, {'exit 130' if status == 130 else 'and still going'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for each in (refusals, growth, interrupts):
            if each.__name__ in (sys.argv[1:] or [each.__name__]):
                each(Path(scratch))
