"""Seeded programs, most of them wrong: mutations of good ones, and expressions grown at random.

`tests/hardening/fuzz.py` runs a long search.
"""

import random
import re

import numpy as np

import thrindex
from thrindex.check.expressions import BUILT_IN
from thrindex.diagnostics import Code
from thrindex.syntax.actions import OPERATORS

EVERY_CONSTRUCT = """\
use std.neurons: LIF
fn squash(x, most) = clip(x, -most, most)
target Chip { dt = 2 ms, max_delay = 4 }

## A cell with two kinds of port.
neuron Cell(tau = 20 ms, rest = -49 mV, mode: hard | soft = hard, gain: int = 2, noisy: bool = true) {
    require tau > dt, "too fast"
    port exc: voltage
    held port drive: 1 mV/ms
    state v = rest unless refractory
    state g = 0 mV
    state n: int = 0
    let leak = 1 / tau
    dynamics exact {
        v' = (rest - v + g) * leak + drive + 1 mV * xi / sqrt(tau)
        g' = -g / 5 ms
    }
    update { let kick = squash(exc, 9 mV), g += kick, n = (n + gain) % 7 }
    spike n >> 1 when v > -50 mV and noisy { v = if mode == hard then rest else v - 5 mV }
    refractory 2 ms
}

model All {
    dt = 0.5 ms, T = 4 ms, precision = f32, seed = 3
    param width = 4
    let half = width // 2
    require width > 1, "too narrow"
    input eye: spikes[2, 4, 4] { bin = 1 ms, max = 1 }
    layer maps: LIF[2, 4, 4](reset = zero)
    layer pooled: sum[2, 2, 2]
    layer net: Cell[width](v = uniform(-60 mV, -50 mV), mode = [hard, soft, soft, hard])
    output out: LIF[3](threshold = learn(1, min = 0.1), tau_syn = 5 ms)
    connect eye -> maps { pattern = conv(padding = 1), weights = kaiming(), bias = [0, 1] }
    connect maps -> pooled { pattern = pool(2) }
    connect pooled -> net.exc { weights = orthogonal() * 1 mV, delay = range(8) }
    connect net[0:half] -> net.exc { pattern = random(0.5), weights = 1 mV, delay = uniform(dt, 2 ms) }
    connect net -> net[1:].drive { pattern = fixed_indegree(2), weights = normal(0, 1 mV/ms), delay = dt }
    connect net -> out { weights = transpose(reshape(load("f32.npy"), [4, 3])), delay = 2 steps }
    connect net -> out { pattern = pairs([0, 3], [1, 2]), weights = load("f32.npy")[0, 0:2] }
    connect net[0:3] -> out { pattern = one_to_one }
    train { epochs = 3 }
    decode first_spike
}
"""
_TOKEN = re.compile(r'"[^"\n]*"|[\d.]+(?: (?:ms|mV|steps)\b)?|\w+|->|[-+*/<>=!]=|[ ]+|.', re.DOTALL)
_NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "7", "1e-300", "1e300", "1e39", "9223372036854775807", "2^62"]
_QUANTITIES = ["1 ms", "0 ms", "2.5 ms", "1 step", "3 mV", "20 Hz", "1 s^-0.5", "dt", "true", "pi"]
_ARRAYS = ["[1, 2, 0]", "[[0.5], [2]]", "[2, 3]", "[true, false, true]", "[1 ms, 2 ms, dt]", "range(3)", "T"]
_ARRAYS += [f'load("{name}.npy")' for name in ("f32", "f16", "i8", "u64", "bool", "one")]
_ODD = ["\0", "\ufeff", "é", "\t", "\r", '"', "#", "$", "\\", "if", "dt", "t", "T", "xi", "sum", "[]", "()"]
_ARITIES = {"clip": 3, "poisson": 1, "rand": 0, "randn": 0, "kaiming": 0, "orthogonal": 0}
_ARITIES |= dict.fromkeys(("min", "max", "uniform", "normal", "reshape"), 2)
_IN_MODEL = [
    "connect x -> o {{ weights = {0} }}",
    "connect x -> o {{ weights = 1, bias = {0} }}",
    "connect o -> o {{ weights = 1, delay = {0} }}",
    "connect x -> o {{ weights = 1, delay = ({0}) * dt }}",
    "connect x -> o {{ pattern = {pattern}, weights = {0} }}",
    "connect x -> o {{ pattern = {pattern}, weights = 1, delay = {0} }}",
    "connect x -> o {{ pattern = {name}({0}), weights = 1 }}",
    "connect x -> o {{ pattern = pairs({0}, {1}), weights = 1 }}",
    "connect x[{0}:] -> o {{ weights = 1 }}",
    "layer h: N[3](k = {0})",
    "layer h: N[3](j = {0})",
    "layer h: N[3](b = {0}, r = dt * abs({1}))",
    "layer h: N[min({0}, 9)]",
    "require {0} != {1}",
    "seed = {0}",
]
_IN_NEURON = [
    "update {{ v = {0} }}",
    "update {{ let q = {0}, n = q }}",
    "dynamics {method} {{ v' = ({0}) / 1 ms, u' = ({1}) / dt }}",
    "state w = {0}",
    "let w = {0}",
    "require {0} > 0",
]
_PATTERNS = ["one_to_one", "random(0.5)", "random(0)", "fixed_indegree(1)", "pairs(0, [1, 0])", "conv()"]
_SKELETON = """\
fn twice(a) = a + a
neuron N(k = 1, j: int = 2, b: bool = true, c: on | off = on, r = 1 ms) {{
    port p, held port l, state v = 0 unless refractory, state u = 1, state n: int = 0
    {neuron}
    update {{ u += p * k + l }}
    spike j when v > 1 and b
    refractory r
}}
model M {{
    dt = 1 ms, T = 3, precision = {precision}
    input x: spikes[3]
    output o: sum[3]
    layer g: N[2]
    {model}
}}
"""


def write_arrays(folder):
    """The files that the programs load."""
    for name, array in {
        "f32": np.arange(12, dtype="f4").reshape(4, 3) / 4,
        "f16": np.array([0.1, 3, 60000], "f2"),
        "i8": np.array([-128, 0, 127], "i1"),
        "u64": np.array([0, 2, 2**64 - 1], "u8"),
        "bool": np.eye(3, dtype=bool),
        "one": np.array(2, "u1"),
    }.items():
        np.save(folder / f"{name}.npy", array)


def program(seed):
    rng = random.Random(seed)
    return _mutated(rng) if seed % 4 == 0 else _generated(rng)


def compiled(text, folder):
    """A source is never blamed on the compiler's own verifier."""
    try:
        return thrindex.compile(folder / "fuzzed.thr", text=text)
    except thrindex.Error as fault:
        assert str(fault).startswith(("error[", "warning["))
        assert all(each.code != Code.INCONSISTENT for each in fault.diagnostics), str(fault)
        raise


def outcome(text, folder):
    """The first error's code, or None if the program compiles. Anything else that goes wrong is raised."""
    try:
        compiled(text, folder)
    except thrindex.Error as fault:
        return fault.code
    return None


def _mutated(rng):
    tokens = _TOKEN.findall(EVERY_CONSTRUCT)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.choice([n for n, token in enumerate(tokens) if token.strip(" ")])
        alike = [token for token in tokens if token[:1].isalpha() == tokens[at][:1].isalpha()]
        if tokens[at][0].isdigit():
            tokens[at] = _expression(rng, _NUMBERS + _QUANTITIES + _ARRAYS, rng.randrange(2))
        elif rng.random() < 0.1:
            lines = "".join(tokens).split("\n")
            lines[rng.randrange(len(lines))] = rng.choice(["", rng.choice(lines)])
            tokens = _TOKEN.findall("\n".join(lines))
        else:
            tokens[at] = rng.choice(["", rng.choice(_ODD), rng.choice(tokens), *rng.choices(alike, k=4)])
    text = "".join(tokens)
    return text[: rng.randrange(len(text))] if rng.random() < 0.03 else text


def _generated(rng):
    place = rng.choice(["model", "model", "neuron"])
    own = _ARRAYS if place == "model" else [*"vvuunlkjbp", "c == on", "t / dt", "spiked", "xi * sqrt(dt)"] * 2
    leaves = _NUMBERS + own + _QUANTITIES * (rng.random() < 0.3)
    item = rng.choice(_IN_MODEL if place == "model" else _IN_NEURON).format(
        _expression(rng, leaves, rng.randrange(4)),
        _expression(rng, leaves, rng.randrange(2)),
        pattern=rng.choice(_PATTERNS),
        name=rng.choice(["random", "fixed_indegree", "conv", "pool"]),
        method=rng.choice(["exact", "euler", "exponential_euler", "rk4"]),
    )
    return _SKELETON.format_map(
        {"model": "", "neuron": "", place: item, "precision": rng.choice(["f32", "f64"])}
    )


def _expression(rng, leaves, depth):
    def inner():
        return _expression(rng, leaves, rng.randrange(depth))

    if depth == 0:
        return rng.choice(leaves)
    kind = rng.random()
    if kind < 0.4:
        return f"({inner()} {rng.choice(OPERATORS)} {inner()})"
    if kind < 0.85:
        name = rng.choice([*BUILT_IN, "twice", "uniform", "normal", "round"])
        count = _ARITIES.get(name, rng.choice([1, 1, 1, 1, 2, 3]))
        return f"{name}({', '.join(inner() for _ in range(count))})"
    forms = [
        "(-{})",
        "(if {} > 0 then {} else {})",
        "[{}, {}, {}]",
        "({})[{}]",
        "({})[{}::{}]",
        "({})[:, {}]",
    ]
    return rng.choice(forms).format(inner(), inner(), inner())
