"""The native gradient against finite differences, and the training's forward pass against an ordinary run.

tests/peers/test_autograd.py holds the surrogate gradient of spikes to PyTorch.
"""

import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import thrindex
from thrindex.codegen.cpu import supported_levels
from thrindex.ir.design import INPUT
from thrindex.ir.recipe import Recipe
from thrindex.passes import differentiate
from thrindex.training.learner import Learner, goal_of
from thrindex.training.native import delayed, dense, engine, plan
from thrindex.training.native.tape import SENT

sys.path.append(str(Path(__file__).parents[1] / "backends"))
from programs import Program

LEVELS = supported_levels() or ("host",)
FLAT = Recipe(surrogate="triangle", slope=1e8)
"""So narrow a surrogate that a spike has its true derivative, 0."""


class Passes:
    def __init__(self, model, recipe=FLAT, threads=1):
        self.learner = Learner(model, goal_of(model), recipe, input_gradient=bool(model.network.input))
        self.engine = engine.Engine(self.learner.plan, threads, seed=5)

    def run(self, x, gradient=None, blur=0):
        """The output; or given its gradient, those of the parameters and then of the input."""
        self.learner.load(blur)

        def work(tape, part):
            given = None if x is None else x[part].reshape(*x[part].shape[:2], -1)
            found = tape.forward(given, np.arange(part.start, part.stop), {})
            if gradient is not None:
                tape.backward(gradient[part].swapaxes(0, 1), {}, to_input=x is not None)
                found = found if x is None else tape.cells[INPUT].by_step(SENT.gradient, tape.count)
            return found.swapaxes(0, 1).copy()

        found = np.concatenate(self.engine.map(2 if x is None else len(x), work))
        if gradient is None:
            return found
        gradients = [np.array(each) for each in self.learner.gradients(self.engine.gradients()).values()]
        return gradients if x is None else [*gradients, found.reshape(x.shape)]

    def check_slopes(self, x, blur=0):
        """Along a random direction for each array. Returns how many had a slope."""
        draw, sloping = np.random.default_rng(0), 0
        weights = draw.normal(size=(output := self.run(x, blur=blur)).shape)
        arrays = {each.name: each.values for each in self.learner.parameters} | (
            {} if x is None else {"x": x}
        )
        for (name, values), gradient in zip(arrays.items(), self.run(x, weights, blur), strict=True):
            start, direction = (
                values.copy(),
                draw.normal(size=values.shape) * (abs(values).sum() / (values.size or 1) or 1),
            )
            ours, misses = np.sum(gradient * direction), []
            for size in (1e-6, 1e-8):  # The first may cross a kink.
                ends = []
                for sign in (1, -1):
                    values[...] = start + sign * size * direction
                    ends.append(self.run(x, blur=blur))
                values[...] = start
                slope = np.sum((ends[0] - ends[1]) * weights) / (2 * size)
                if abs(ours - slope) <= 1e-5 * abs(slope) + 1e-14 * np.linalg.norm(output) / size:
                    break
                misses.append(slope)
            assert len(misses) < 2, f"`{name}` has the slope {ours}, and not {misses}"
            sloping += ours != 0
        return sloping


def model_of(body, steps=9, declared="", precision="f64"):
    head = f"use std.neurons: LI, LIF, AdEx\n{declared}\nmodel M {{ dt = 1 ms, T = {steps}"
    return thrindex.compile("m.thr", text=f"{head}, precision = {precision}\n{body}\n}}")


def signal(model, count=3, share=1):
    draw, shape = np.random.default_rng(1), (count, model.T, *model.input_shape)
    return draw.normal(size=shape) * (draw.random(shape) < share)


# Operations

TERMS = [
    *(
        f"{name}(A)"
        for name in ("exp", "expm1", "exprel", "log", "sqrt", "tanh", "sin", "cos", "sigmoid", "-")
    ),
    *(f"A {operator} B" for operator in "+-*/%^"),
    *("abs(A - B)", "min(A, B)", "max(A, B)", "exprel((A - B) / 99)", "A^3", "A * floor(3 * B)"),
    "(if A < B then log(B - A + 0.1) else sqrt(A - B + 0.1))",
    "(if A > 5 then sqrt(A - 5) * log(A - 5) else B)",
]


def test_every_operation_in_a_step_and_in_a_set_up():
    """Each term has a parameter of its own in the set-up, and another in the step."""
    names = [f"{stage}{n}" for stage in "pq" for n in range(len(TERMS))]
    terms = [term.replace("A", f"p{n}").replace("B", "b") for n, term in enumerate(TERMS)]
    terms += [term.replace("A", f"(q{n} + u)").replace("B", "(b - u)") for n, term in enumerate(TERMS)]
    declared = f"""neuron N(b = 1, {", ".join(f"{name} = 1" for name in names)}) {{
        port x, state v = 0
        let u = tanh(x + v / 50) / 5
        update {{ v = v / 2{"".join(f" + ({term})" for term in terms)} }}
        emit v
    }}"""
    arguments = ", ".join(f"{name} = learn(uniform(0.4, 1.5))" for name in ("b", *names))
    body = f"input x: signal[19]\noutput y: N[19]({arguments})\nconnect x -> y {{ pattern = one_to_one }}"
    passes = Passes(model := model_of(body, 3, declared))
    assert passes.check_slopes(signal(model, 2)) == len(
        names
    )  # `b` and `x` have one, and the last term has none.
    for graph in (passes.learner.formulas.builder.nodes, passes.learner.network.layers[0].graph):
        assert set(differentiate._SLOPES) - {node.op for node in graph} <= {"and", "or", "not", "cast"}


@pytest.mark.parametrize("method", ["exact", "rk4"])
def test_coupled_equations_with_equal_time_constants(method):
    declared = f"""neuron N(a = 1 ms, b = 1 ms, c = 1) {{
        held port x, state v = c / 2, state w = 0
        dynamics {method} {{ v' = (x + c * w - v) / a, w' = (-v - w) / b }}
        emit v
    }}"""
    body = "input x: signal[2]\noutput y: N[3](a = learn(5 ms), b = learn(5 ms), c = learn([0.5, 0, -1]))"
    model = model_of(body + "\nconnect x -> y { weights = learn(kaiming()) * 2 }", declared=declared)
    assert Passes(model).check_slopes(signal(model)) == 5


def test_spare_places_in_a_chunk_bring_no_nan():
    body = "input x: signal[3]\noutput y: N[3]\nconnect x -> y { weights = learn(uniform(0.5, 1)) }"
    model = model_of(body, declared="neuron N { port x, emit log(x) }")
    assert Passes(model).check_slopes(abs(signal(model, 1))) == 2


@pytest.mark.parametrize("detach_reset", [True, False])
def test_an_overflow_before_a_reset_brings_no_nan(detach_reset):
    body = """input x: signal[1]
        output y: AdEx[1](slope = learn(0.1 mV), v = -30 mV)
        connect x -> y.current { weights = learn(100 pA) }"""
    passes, x = Passes(model_of(body, precision="f32"), Recipe(detach_reset=detach_reset)), np.ones((1, 9, 1))
    assert passes.run(x)[0, 0, 0] == 1
    gradients = passes.run(x, x)
    assert all(np.isfinite(each).all() for each in gradients) and gradients[1].all()


# Connections

TANGLE = """input x: signal[3, 4, 3]
    layer a: LI[6, 2, 3](tau_mem = learn(5 ms), v = learn(0.1))
    layer b: LI[19]
    output y: LI[1]
    let lag = learn(uniform(0.1, 4.9), max = 5)
    connect x -> a { pattern = conv([2, 1], 1, groups = 3, kernel = 3)
        weights = W, bias = learn(0.1), delay = lag }
    connect x[1:3] -> b[2:19] { weights = W, delay = 1 }
    connect a -> b { pattern = random(0.3), weights = W, delay = uniform(0, 11) }
    connect b[1:18] -> b[2:19] { pattern = one_to_one, weights = W, delay = lag + 2 }
    connect b -> a[1:4] { weights = W, delay = 2 }
    connect b[3:18] -> y { weights = W, bias = learn(0), delay = lag }
""".replace("W", "learn(normal(0, 0.2))")


@pytest.mark.parametrize(("steps", "count", "share"), [(1, 1, 1), (7, 11, 1), (61, 2, 0.02)])
def test_odd_sizes_and_lengths(steps, count, share):
    model = model_of(TANGLE, steps)
    assert Passes(model).check_slopes(signal(model, count, share), blur=0.7) >= min(steps, 7)


def everything(model, threads=1):
    passes, x = Passes(model, threads=threads), signal(model, 11, 0.2)
    return [output := passes.run(x, blur=0.7), *passes.run(x, np.cos(np.indices(output.shape).sum(0)), 0.7)]


@pytest.fixture(scope="module")
def usual():
    return everything(model_of(TANGLE, 7))


def assert_close(found, expected, within):
    for ours, theirs in zip(found, expected, strict=True):
        assert abs(ours - theirs).max() <= within * abs(theirs).max() > 0


@pytest.mark.parametrize("from_density", [0, 2])
def test_kernels_by_event_and_in_full_agree(usual, from_density, monkeypatch):
    monkeypatch.setattr(dense, "_DENSE_FROM", from_density)
    monkeypatch.setattr(delayed, "_LINES_FROM", from_density)
    assert_close(everything(model_of(TANGLE, 7)), usual, 1e-12)


def test_two_threads_repeat_themselves_and_agree_with_one(usual, monkeypatch):
    monkeypatch.setattr(engine, "_THREAD_BYTES", 1)
    first, again = (everything(model_of(TANGLE, 7), threads=2) for _ in range(2))
    assert_close(first, usual, 1e-12)
    assert all(map(np.array_equal, first, again))


def test_one_sample_at_a_time_when_memory_is_short(usual, monkeypatch):
    monkeypatch.setattr(plan, "_ROOMY_BYTES", 1)
    assert_close(everything(model_of(TANGLE, 7)), usual, 1e-12)


@pytest.mark.parametrize(
    ("level", "precision"),
    [
        pytest.param(level, precision, marks=[pytest.mark.slow] * (precision == "f64"))
        for level in LEVELS
        for precision in ("f32", "f64")
    ],
)
def test_every_level_of_processor(usual, level, precision, monkeypatch):
    monkeypatch.setenv("THRINDEX_CPU", level)
    assert_close(
        everything(model_of(TANGLE, 7, precision=precision)), usual, {"f32": 1e-4, "f64": 1e-12}[precision]
    )


# Random programs


def learning(seed, folder, smooth):
    """A random program in f64, with whatever can be learned, and a readout from every layer.

    In a `smooth` one, the neurons that it declares send their potential in place of spikes.
    """
    program, chooser = Program(seed, folder), random.Random(seed)
    text = program.text.replace("precision = f32", "precision = f64").replace("\noutput ", "\nlayer ")
    text = re.sub(r"^T = \d+$", f"T = {min(program.steps, 23)}", text, flags=re.M).replace(" { max = 2 }", "")
    if smooth:
        text = re.sub(r"^spike .*", "emit tanh(v)", text.replace("unless refractory", ""), flags=re.M)
        text = re.sub(r"^refractory .*", "", text, flags=re.M).replace("input x: spikes", "input x: signal")
    text = re.sub(r"weights = (?!learn)(.*), delay", r"weights = learn(\1), delay", text)
    text = re.sub(r"bias = (.*) }", r"bias = learn(\1) }", text)
    text = re.sub(r"(gain|tau|v) = (\w+\([^)]*\))(?=, mode = down|, k = 3)", r"\1 = learn(\2)", text)
    text = re.sub(
        r"delay = (uniform\(0 ms, \d+ steps\)|\d+)",
        lambda found: f"delay = learn({found[1]})" if chooser.random() < 0.5 else found[0],
        text,
    )
    readouts = (
        f"connect {each.name} -> sink {{ weights = learn(normal(0, 1)) }}\n" for each in program.layers
    )
    text = "use std.neurons: LI\n" + text[:-1] + "output sink: LI[2]\n" + "".join(readouts) + "}"
    x = None if program.x is None else program.x[:, :23].astype(float)
    text = text.replace(", min = 0)", ")")
    while True:
        try:
            return Passes(thrindex.compile(folder / "random.thr", text=text)), x
        except thrindex.Error as fault:
            assert "has no gradient" in str(fault), text
            span = fault.diagnostics[0].span
            text = text[: span.start] + text[span.start :].replace("learn(", "(", 1)


SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 50))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_goes_forward_as_it_runs(seed, tmp_path):
    passes, x = learning(seed, tmp_path, smooth=False)
    model = passes.learner.model
    expected = model.run(x, seed=5, samples=2 if x is None else None, backend="interpreter").raster
    assert np.allclose(passes.run(x), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_has_the_slopes_of_finite_differences(seed, tmp_path):
    (passes, x), draw = learning(seed, tmp_path, smooth=True), np.random.default_rng(seed)
    for each in passes.learner.parameters:  # Off the kinks, which are at whole steps and at zero.
        if each.use.role == "delay":
            each.values += np.where(each.values < each.high, 1, -1) * draw.uniform(
                0.1, 0.9, each.values.shape
            )
    passes.check_slopes(None if x is None else x + draw.normal(0, 0.01, x.shape), blur=0.3)
