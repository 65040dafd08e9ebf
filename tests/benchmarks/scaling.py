"""How time and memory grow: with the work, with the model, and with threads."""

import tempfile
from pathlib import Path

import numpy as np
from chains import Chain
from circuits import example
from classifiers import load_digits
from reading import model_of, nmnist_copies, shd_file
from sides.worker import by_cpu_time
from timing import Unavailable, duration, figure, medians, memory
from workers import cores, ours, peer, thrc

LINEAR, LEVEL = 12.5, 1.25
"""What ten times the size may cost where growth is linear, and where there is none. A quarter is noise."""
RANDOM = """use std.neurons: LIF
model Random {{
    dt = 1 ms, T = 100
    output net: LIF[{}](v = uniform(0, 1))
    connect net -> net {{
        pattern = {}, weights = normal(0, 0.01), bias = 0.11, delay = uniform(1 ms, 20 ms)
    }}
}}"""


def _time_ratio(label, first, second, rounds, warm_up=True, **limit):
    """The second side's time as a multiple of the first's."""
    a, b = medians({0: first, 1: second}, rounds, warm_up).values()
    figure(label, b / a, "x", detail=f"{duration(a)} and {duration(b)}", **limit)


def _memory_ratio(label, first, second, **limit):
    a, b = first.peak_bytes, second.peak_bytes
    figure(label, b / a, "x", detail=f"{memory(a)} and {memory(b)}", **limit)


def growth():
    """time at ten times the usual size"""
    (model, x), longer = load_digits(), load_digits(T=1000)[0]
    with tempfile.TemporaryDirectory() as folder:
        chains = [Chain((1000, 20_000, 10), fill=fill, batch=4) for fill in (0.01, 0.1)]
        sparse = [(each.compile(folder), each.input()) for each in chains]
    pairs = {
        "`digits`, T of 100 and 1,000": ((model, x), (longer, np.tile(x, (1, 10, 1)))),
        "`digits`, batches of 300 and 3,000": ((model, x), (model, np.tile(x, (10, 1, 1)))),
        "a sparse layer, 2 x 10^5 and 2 x 10^6 synapses": sparse,
    }
    for label, pair in pairs.items():
        _time_ratio(label, *(ours(*each) for each in pair), rounds=7, at_most=LINEAR)
    sides = (ours(example("cuba", size=size, T=5000), read="events") for size in (4_000, 40_000))
    _time_ratio("CUBA, 3.2 x 10^5 and 3.2 x 10^6 synapses", *sides, rounds=7, at_most=LINEAR)


def footprint():
    """peak memory of whole commands at ten times the length or the data"""

    def both(label, first, second):
        for side in (first, first, second):  # The first run of a model also makes its code.
            side()
        _memory_ratio(label, first, second, at_most=LEVEL)

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "long.thr")
        text = RANDOM.format(1000, "random(0.01)").replace("output net", "layer net")
        source.write_text(text[:-1] + "output out: LIF[10], connect net -> out { weights = 0.002 } }")
        runs = (thrc("run", source, "-D", f"T={steps}") for steps in (100_000, 1_000_000))
        both("`thrc run` of 1,000 neurons and 10 outputs, T of 10^5 and 10^6", *runs)
        kinds = {
            "an N-MNIST folder": (
                lambda at, n: nmnist_copies(at, n // 100),
                (1000, 300, "spikes[2, 34, 34]"),
            ),
            "a file in SHD's layout": (shd_file, (14_000, 100, "spikes[700]")),
        }
        for name, (make, settings) in kinds.items():
            model_of(*settings).save(artifact := Path(folder, "reader.thx"))
            places = {n: tempfile.mkdtemp(dir=folder) for n in (1000, 10_000)}
            runs = (thrc("eval", artifact, "--data", make(place, n)) for n, place in places.items())
            both(f"`thrc eval` of {name}, 1,000 and 10,000 samples", *runs)


def compiling():
    """time to check, build and make code, as the model grows"""
    with tempfile.TemporaryDirectory() as folder:

        def sources(*shapes):
            return [
                Chain(tuple(each), batch=1, steps=1).write(tempfile.mkdtemp(dir=folder)) for each in shapes
            ]

        def building(label, paths):
            sides = (peer(None, "on_thrindex.build", path) for path in paths)
            _time_ratio(f"checking and building, {label}", *sides, rounds=5, at_most=LINEAR)

        def making_code(label, paths, limit, rounds=3):
            sides = (lambda path=path: peer(None, "on_thrindex.first_run", path)() for path in paths)
            _time_ratio(f"making code, {label}", *sides, rounds, warm_up=False, at_most=limit)

        deep = sources([64] * 21, [64] * 201)
        building("20 and 200 layers", deep)
        building("10^6 and 10^7 weights", sources((1000, 1000), (3162, 3162)))
        making_code("widths of 1,600 and 16,000", sources((16, 1600, 10), (16, 16_000, 10)), LEVEL)
        making_code("20 and 200 layers of one width", deep, LINEAR)
        making_code("20 and 200 layers that all differ", sources(range(130, 151), range(40, 241)), LINEAR, 1)


def wiring():
    """whole commands on random synapses, each with its own weight and delay"""
    with tempfile.TemporaryDirectory() as folder:

        def command(verb, neurons, pattern):
            source = Path(tempfile.mkdtemp(dir=folder), "random.thr")
            source.write_text(RANDOM.format(neurons, pattern))
            return thrc(verb, source)

        few, usual = command("build", 10_000, "random(0.01)"), command("build", 10_000, "random(0.1)")
        _time_ratio("building 10^6 and 10^7 synapses", few, usual, rounds=3, at_most=LINEAR)
        _memory_ratio("peak memory, 10^6 and 10^7 synapses", few, usual, at_most=LINEAR)
        spread = command("build", 100_000, "random(0.001)")
        _time_ratio("building 10^7 among 10^4 and among 10^5 neurons", usual, spread, rounds=3)
        _memory_ratio("peak memory, among 10^4 and among 10^5 neurons", usual, spread, at_most=LEVEL)
        for pattern in ("random(0.01)", "fixed_indegree(1000)"):
            large = command("run", 100_000, pattern)
            seconds = large()
            figure(
                f"building 10^8 by `{pattern}`, and running 100 steps",
                seconds,
                "s",
                detail=memory(large.peak_bytes),
            )


def threads():
    """how many times as fast two threads are as one, with the same bits"""
    if cores() < 2:
        raise Unavailable("there is only one core")
    if by_cpu_time():
        raise Unavailable("CPU time cannot show what threads gain")
    with tempfile.TemporaryDirectory() as folder:
        wide = Chain((4096, 4096, 10), batch=1)
        jobs = {
            "`digits`, a batch of 300": (*load_digits(), "raster", 1.8),
            "one sample of a dense 4096-4096-10": (wide.compile(folder), wide.input(), "raster", 1.1),
            "one CUBA of 40,000 neurons": (example("cuba", size=40_000), None, "events", 1.1),
            "one Brunel of 10,000 neurons": (example("brunel"), None, "events", 1.1),
            "one CUBA of 4,000 neurons, which must not lose": (example("cuba"), None, "events", 0.95),
            "one sample of `digits`, which must not lose": (
                load_digits()[0],
                load_digits()[1][0],
                "raster",
                0.95,
            ),
        }
    for label, (model, x, read, target) in jobs.items():
        two, one = (ours(model, x, read=read, threads=n) for n in (2, 1))
        assert np.array_equal(two.answer(), one.answer())
        _time_ratio(label, two, one, rounds=15, at_least=target)


WORKLOADS = {each.__name__: each for each in (threads, growth, footprint, compiling, wiring)}
