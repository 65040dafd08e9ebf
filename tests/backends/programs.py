"""Random `.thr` programs that between them use every construct of the language."""

import math
import random
from typing import NamedTuple

import numpy as np

SIZES = (1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 100, 129, 150, 260)
BOUNDED = ("tanh({})", "sin({})", "cos({})", "sigmoid({})", "sign({})", "exp(-abs({}))", "expm1(-abs({}))")
GROWING = (
    "abs({})",
    "sqrt(abs({}))",
    "log(1.5 + abs({}))",
    "exprel(min({}, 2))",
    "floor({} * 3) / 3",
    "ceil({})",
    "round({}, 0.25)",
    "clip({}, -1, 2)",
    "-{}",
    "{} % 0.7",
    "tanh({})^3",
    "half({})",
    "log2(1 + abs({}))",
    "sinh(tanh({}))",
)


class Population(NamedTuple):
    name: str
    shape: tuple[int, ...]
    ports: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    is_chip: bool = False
    """Whether it takes only whole weights."""

    @property
    def size(self):
        return math.prod(self.shape)


class Program:
    """`text` is the source, `x` a batch of input (or None), and `recordable` what a run can record."""

    def __init__(self, seed, folder):
        self.random, self.numpy = random.Random(seed), np.random.default_rng(seed)
        self.folder, self.files = folder, 0
        self.declarations = ["use std.neurons: LIF", "use std.chips: Loihi, Xylo", "fn half(a) = a / 2"]
        self.steps = self.pick(1, 5, 23, 40, 40, 140, 300)
        self.body = [
            f"dt = {self.pick('1 ms', '0.1 ms', '0.5ms')}",
            f"T = {self.steps}",
            f"precision = {self.pick('f32', 'f32', 'f64')}",
            f"seed = {seed}",
        ]
        self.sources, self.layers, self.recordable = [], [], []
        self.x = self.add_input() if self.chance(0.85) else None
        count = self.random.randint(1, 3 if self.steps > 100 else 4)
        output = self.random.randrange(count)
        for number in range(count):
            self.add_layer(f"l{number}", "output" if number == output else "layer")
        for _ in range(self.random.randint(0, 3)):
            self.connect(self.pick(*self.sources), self.pick(*self.layers))
        self.text = "\n".join([*self.declarations, "model Random {", *self.body, "}"])

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def number(self, low, high):
        return f"{self.random.uniform(low, high):.3f}"

    def stored(self, array):
        self.files += 1
        np.save(self.folder / f"{self.files}.npy", array)
        return f'load("{self.files}.npy")'

    def shape(self):
        if self.chance(0.3):
            return (self.pick(1, 2, 4), *(self.random.randint(3, 9) for _ in range(self.pick(1, 2))))
        return (self.pick(*SIZES),)

    def add_input(self):
        shape, kind = self.shape(), self.pick("spikes", "spikes", "signal")
        cap = " { max = 2 }" if kind == "spikes" and self.chance(0.15) else ""
        self.body.append(f"input x: {kind}{list(shape)}{cap}")
        self.sources.append(Population("x", shape))
        size = (self.pick(1, 2, 3), self.steps, *shape)
        active = self.numpy.random(size) < self.pick(0.002, 0.02, 0.2, 0.6, 0.95)
        if kind == "signal":
            return active * self.numpy.normal(size=size)
        counts = active * self.numpy.integers(1, self.pick(2, 2, 5), size)
        if self.chance(0.1):
            counts[:, self.steps // 2].flat[0] = 300
        return counts

    # Neurons

    def real(self, names, depth=3):
        if depth == 0 or self.chance(0.15):
            return self.pick(*names, *names, self.number(-1, 1))
        a, b = self.real(names, depth - 1), self.real(names, depth - 1)
        return self.pick(
            f"({a} + {b})",
            f"({a} - {b})",
            f"({a} * tanh({b}))",
            f"({a} / (1 + abs({b})))",
            f"{self.pick('min', 'max')}({a}, {b})",
            f"(1 + abs({a})) ^ sin({b})",
            f"(if {self.condition(names, depth - 1)} then {a} else {b})",
            self.pick(*BOUNDED).format(a),
            f"({self.pick(*GROWING).format(f'({a})')})",
            self.pick(
                "rand()", "randn()", f"poisson(min(abs({a}), 3) * {self.pick(1, 20)}) / 9", "sin(t / 3 ms)"
            ),
            f"poisson({self.pick(0, 0.01, 2, 9.9, 10, 'gain')}) / 9",
        )

    def condition(self, names, depth=1):
        comparison = (
            f"{self.real(names, depth)} {self.pick('<', '<=', '>', '>=', '!=')} {self.number(-0.5, 0.5)}"
        )
        flag = self.pick("spiked", "refractory", "flag", "mode == up", "n % 3 == 0")
        return self.pick(
            comparison, comparison, f"({comparison} and not {flag})", f"({flag} or {comparison})"
        )

    def integer(self, names, depth=2):
        if depth == 0:
            whole = f"{self.pick('floor', 'round', 'int')}({self.real(names, 0)} * 9)"
            return self.pick(
                "n", "n", "k", str(self.random.randint(-3, 70)), whole, "4611686018427387905", "spiked"
            )
        a, b = self.integer(names, depth - 1), self.integer(names, depth - 1)
        if self.chance(0.4):
            bound = self.pick(9, 40_000, 1 << 30, (1 << 31) - 1, 1 << 31)
            a, b = (
                f"clip({a}, -{bound}, {bound})",
                f"clip({b}, {self.pick(0, -bound)}, {self.pick(3, 31, 32, bound)})",
            )
        operator = self.pick("+", "-", "*", "//", "%", "<<", ">>")
        return self.pick(f"({a} {operator} {b})", f"({a} {operator} {b})", f"max(abs({a}), -{b})")

    def dynamics(self, held):
        method = self.pick("exact", "euler", "exponential_euler", "rk4")
        drive = self.pick(held, held, "0.4", "xi * sqrt(1 ms)")
        if method != "exact":
            drive += f" + {self.pick('tanh(u) * v / 4', 'sin(t / 2 ms)', 'gain')}"
        second = self.pick("-u / 4 ms", "(v - u) / tau", "(-v - u) / 7 ms")
        return f"dynamics {method} {{ v' = (u - v + {drive}) / tau, u' = {second} }}"

    def neuron(self, name):
        ports = self.pick(("a",), ("a", "b"))
        names, spikes = ("v", "u", "gain", "w", *ports), self.chance(0.8)
        periods = (
            "refractory 1 ms",
            "refractory 260 * dt",
            "refractory k * dt",
            "refractory while v > 0.2",
            "refractory 0 ms",
        )
        refractory = self.pick(*periods) if spikes and self.chance(0.5) else ""
        items = [
            f"{self.pick('', 'held ')}port a",
            "held port b" * (len(ports) > 1),
            f"state v = {self.pick('0', 'gain / 4', 'rand()')} {'unless refractory' * bool(refractory)}",
            "state u = v / 2, state n: int = 1, state flag: bool",
            "let w = tanh(u) * gain",
            self.dynamics("b" if len(ports) > 1 else "0.1") if self.chance(0.5) else "",
            f"update {{ v = 0.8 * v + {' + '.join(ports)} + tanh({self.real(names)}) / 4 }}",
        ]
        if self.chance(0.5):
            statements = (
                f"let old = v, n = {self.integer(names)}, flag = {self.condition(names)}, u = old / 2"
            )
            items.append(f"update {{ {statements} }}")
        if spikes:
            count = self.pick("", "", "", "floor(min(v, 4) * 2)", "round(v / u)", "n % 4 - 1")
            reset = self.pick("v = 0", "v -= 0.5, u += 0.1", "v *= 0.5, n += 1")
            items += [f"spike {count} when v > {self.number(0.1, 0.6)} {{ {reset} }}", refractory]
        else:
            items.append(f"emit tanh({self.real(names, 1)})")
        if self.chance(0.3):
            items.append(f"update {{ v += tanh({self.real(names, 2)}) / 8 }}")
        parameters = "tau = 6 ms, gain = uniform(0.5, 1), k: int = 2, mode: up | down = up"
        self.declarations.append("\n".join([f"neuron {name}({parameters}) {{", *items, "}"]))
        arguments = self.pick(
            "", "gain = 1", "tau = uniform(5 ms, 9 ms), mode = down", "v = normal(0, 0.3), k = 3"
        )
        return arguments, ports, ("v", "u", "n", "flag")

    # Layers and connections

    def add_layer(self, name, role):
        source = self.pick(*self.sources) if self.sources else None
        window = self.window(source.shape) if source and len(source.shape) > 1 and self.chance(0.8) else None
        shape = window[0] if window else source.shape if source and self.chance(0.2) else self.shape()
        if source and self.chance(0.12):
            kind, arguments, ports, states = "sum", "", ("x",), ()
        elif self.chance(0.12):
            kind, arguments, ports, states = self.pick(
                ("Loihi", "i_decay = 900, v_decay = 200", ("x",), ("u", "v")),
                ("Xylo", "dash_syn = 2, threshold = 3, bias = 1", ("x",), ("i", "v")),
            )
        elif self.chance(0.35):
            arguments = self.pick(
                "threshold = 0.4", "tau_syn = 3 ms, reset = zero", "threshold = uniform(0.2, 1)"
            )
            kind, ports, states = "LIF", ("x",), ("v", "i")
        else:
            kind = name.upper()
            arguments, ports, states = self.neuron(kind)
        self.body.append(f"{role} {name}: {kind}{list(shape)}({arguments})")
        layer = Population(name, shape, ports, states, kind in ("Loihi", "Xylo"))
        self.layers.append(layer)
        self.sources.append(layer)
        for state in ("", *(f".{each}" for each in states)):
            self.recordable.append(self.end(layer)[0] + state)
        if window:
            self.write(source.name, source, layer.name, layer, layer.shape[:1], *window[1:])
        elif source:
            self.connect(source, layer)

    def window(self, source):
        channels, *space = source
        kernel = [self.random.randint(1, 3) for _ in space]
        stride = [self.pick(1, 1, 2, 3) for _ in space]
        if self.chance(0.25):
            kernel = [min(k, n) for k, n in zip(kernel, space, strict=True)]
            made = [(n - k) // s + 1 for n, k, s in zip(space, kernel, stride, strict=True)]
            return (channels, *made), f"pool({kernel}, {stride})", (channels, 1, *kernel)
        dilation = [self.pick(1, 1, 2) for _ in space]
        padding = [
            max(self.pick(0, 1), d * (k - 1) + 1 - n) for n, k, d in zip(space, kernel, dilation, strict=True)
        ]
        groups = self.pick(1, *(g for g in (1, 2, channels) if channels % g == 0))
        out = groups * self.pick(1, 2, 4, 5, 8, 17)
        axes = zip(space, kernel, stride, padding, dilation, strict=True)
        made = [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes]
        pattern = f"conv({stride}, {padding}, {dilation}, {groups}, kernel = {kernel})"
        return (out, *made), pattern, (out, channels // groups, *kernel)

    def end(self, population, length=None):
        """A layer or a slice of it, and its shape."""
        whole, *row = population.shape
        length = length or (whole if self.chance(0.6) else self.random.randint(1, whole))
        start = self.random.randint(0, whole - length)
        return population.name + f"[{start}:{start + length}]" * (length < whole), (length, *row)

    def connect(self, source, target):
        kind = self.pick("all", "all", "all", "one_to_one", "one_to_one", "random", "fixed_indegree", "pairs")
        length = None
        if kind == "one_to_one" and source.shape[1:] == target.shape[1:]:
            most = min(source.shape[0], target.shape[0])
            length = self.pick(most, self.random.randint(1, most))
        elif kind == "one_to_one":
            kind = "all"
        (left, from_shape), (right, to_shape) = self.end(source, length), self.end(target, length)
        sources, targets = math.prod(from_shape), math.prod(to_shape)
        pattern, shape = kind, to_shape if kind == "one_to_one" else (targets, sources)
        if kind == "random":
            pattern = f"random({self.pick(0, 0.05, 0.2, 0.2, 1)})"
        elif kind == "fixed_indegree":
            pattern = f"fixed_indegree({self.random.randint(1, min(sources, 12))})"
        elif kind == "pairs":
            shape = (self.random.randint(1, 200),)
            pre, post = (self.stored(self.numpy.integers(0, n, shape)) for n in (sources, targets))
            pattern = f"pairs(pre = {pre}, post = {post})"
        self.write(left, source, right, target, to_shape, pattern, shape)

    def write(self, left, source, right, target, bias_shape, pattern, shape):
        partly = tuple(n if self.chance(0.5) else 1 for n in shape)
        weights = self.pick(
            self.stored(self.numpy.normal(0.05, 0.3, shape).astype(self.pick("f4", "f8"))),
            "normal(0.05, 0.3)",
            self.pick("kaiming()", "orthogonal()", "learn(uniform(-0.2, 0.4), min = 0)"),
            *[self.number(-0.1, 0.5)] * (4 if pattern.startswith(("random", "fixed", "pairs")) else 1),
            f"0.1 + {self.stored(self.numpy.normal(0, 0.3, partly))}",
        )
        if target.is_chip:
            weights = self.pick("round(normal(1, 4))", "2")
        longest = self.pick(1, 3, 9, 31, 40, 150)
        delay = self.pick(
            "0",
            "0",
            str(self.random.randint(0, longest)),
            self.stored(self.numpy.integers(0, longest + 1, self.pick(shape, partly))),
            f"uniform(0 ms, {longest} steps)",
        )
        if self.sources.index(source) >= self.sources.index(target):
            delay += " + dt" if "uniform" in delay else f" + {self.pick(1, 1, 4)}"
        settings = [f"pattern = {pattern}", f"weights = {weights}", f"delay = {delay}"]
        if self.chance(0.5) and not target.is_chip:
            settings.append(
                f"bias = {self.pick('0.05', self.stored(self.numpy.normal(0.05, 0.1, bias_shape)))}"
            )
        self.body.append(f"connect {left} -> {right}.{self.pick(*target.ports)} {{ {', '.join(settings)} }}")
