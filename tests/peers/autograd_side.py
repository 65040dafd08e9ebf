"""Thrindex's gradients beside autograd's. This runs in PyTorch's environment.

A case returns pairs of arrays by name, ours first, which `test_autograd.py` compares.
"""

import itertools
import math
import re
import traceback
from functools import partial
from unittest import mock

import autograd_equations as equations
import numpy as np
import torch
from autograd_equations import Layer, Rules, blurred, delivered, echoed, listed
from torch.nn import functional
from torch.nn.functional import linear

import thrindex
from thrindex.activity import dataset_for
from thrindex.data.options import Options
from thrindex.ir.recipe import Recipe
from thrindex.torch import Module
from thrindex.training.learner import Learner, goal_of
from thrindex.training.optimizer import Phase
from thrindex.training.samples import Samples
from thrindex.training.stepper import Stepper

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)

HEAD = """use std.neurons: LIF, IF, LI, ALIF, AdLIF, CubaLIF, CobaLIF, Izhikevich, AdEx, HodgkinHuxley
use std.encoders: LatencyEncoder
neuron LateReset(threshold = 1, cost = 0.1) {
    port x, state v = 0
    update { v = (if spiked then 0 else 0.9 * v) + x - cost * spiked }
    spike when v > threshold
}
neuron Plateau(threshold = 1) {
    port x, state v = 0 unless refractory, state u = 0
    spike when v > threshold { v = 0, u += 1 }
    update { v = 0.9 * v + x, u = 0.7 * u + 0.1 * x }
    refractory while u > 0.5
}
neuron Burst(threshold = 1) {
    port x, state v = 0
    update { v += x }
    spike floor(v / threshold) when v >= threshold { v = 0 }
}
"""
BATCH = 5
PLAIN = {"surrogate": "arctan", "slope": 0, "detach_reset": True}


def compiled(body, steps=20, dt=1):
    text = f"{HEAD}model Case {{ dt = {dt} ms, T = {steps}, precision = f64\n{body}\n}}"
    return thrindex.compile("case.thr", text=text)


def spikes(steps, *shape, rate=0.3):
    return torch.poisson(torch.full((BATCH, steps, *shape), rate))


def both(module, x, reference):
    """`reference(x, values)` gives the output. Both get the same random gradient for it."""
    values = {name: each.detach().clone().requires_grad_() for name, each in module.learned.items()}
    x, their_x = (x.clone().requires_grad_() for _ in range(2))
    ours, theirs = module(x).flatten(2), reference(their_x, values)
    gradient = torch.randn(ours.shape)
    ours.backward(gradient)
    theirs.backward(gradient)
    pairs = {name: (module.learned[name].grad, each.grad) for name, each in values.items()}
    return pairs | {"output": (ours, theirs), "input": (x.grad, their_x.grad)}


# Neurons: equations, dt in ms, steps, parameters, initial states, and the largest weight into each port.

SYNAPSES = "tau_exc = 5 ms, tau_inh = 9 ms, i_offset = 50 pA"
CONDUCTING = f"{SYNAPSES}, e_exc = 1 mV, e_inh = -80 mV"
MEMBRANE = "tau_mem = 20 ms, capacitance = 200 pF, rest = -60 mV, threshold = -50 mV, reset = -58 mV"
CONDUCTANCES = "g_exc = 1 nS, g_inh = 1 nS"
ADEX = "capacitance = 281 pF, g_leak = 30 nS, rest = -70 mV, threshold = -50 mV, slope = 2 mV, peak = -35 mV"
ADEX += f", reset = -60 mV, tau_adapt = 144 ms, a = 4 nS, b = 80 pA, {CONDUCTING}"
SQUID = "area = 10000 um^2, c_mem = 1 uF/cm^2, g_na = 120 mS/cm^2, g_k = 36 mS/cm^2, g_leak = 0.3 mS/cm^2"
SQUID += f", e_na = 50 mV, e_k = -77 mV, e_leak = -54 mV, threshold = -10 mV, {CONDUCTING}"
LEAKY, ADAPTING = "tau_mem = 10 ms, threshold = 1", "tau_mem = 10 ms, threshold = 1, tau_adapt = 30 ms"
NEURONS = {
    "LIF": (equations.lif, 1, 30, LEAKY, "v = 0.2", "x = 0.5"),
    "LIF with a current": (equations.lif, 1, 30, f"{LEAKY}, tau_syn = 4 ms", "v = 0.2, i = 0.1", "x = 0.1"),
    "IF": (equations.if_, 1, 30, "threshold = 1", "v = 0.2", "x = 0.4"),
    "LI": (equations.li, 1, 30, "tau_mem = 10 ms", "v = 0.2", "x = 0.4"),
    "ALIF": (equations.alif, 1, 30, f"{ADAPTING}, beta = 0.2", "v = 0.2, a = 0.3", "x = 0.5"),
    "AdLIF": (equations.adlif, 1, 30, f"{ADAPTING}, a = 1, b = 0.5", "v = 0.2, w = 0.1", "x = 0.6"),
    "CubaLIF": (
        *(equations.cuba, 1, 30, f"{MEMBRANE}, {SYNAPSES}", "v = -58 mV, i_exc = 20 pA, i_inh = -9 pA"),
        "exc = 150 pA, inh = -20 pA, current = 90 pA",
    ),
    "CobaLIF": (
        *(equations.coba, 1, 30, f"{MEMBRANE}, {CONDUCTING}", f"v = -58 mV, {CONDUCTANCES}"),
        "exc = 3 nS, inh = 1 nS, current = 90 pA",
    ),
    "Izhikevich": (
        *(equations.izhikevich, 0.5, 40, "a = 0.02, b = 0.2, c = -65, d = 8, i_offset = 2"),
        *("v = -65, u = -13", "syn = 3, current = 9"),
    ),
    "AdEx": (
        *(equations.adex, 0.5, 40, ADEX, f"v = -60 mV, w = 9 pA, {CONDUCTANCES}"),
        "exc = 6 nS, inh = 1 nS, current = 300 pA",
    ),
    "HodgkinHuxley": (
        *(
            equations.hodgkin_huxley,
            0.1,
            50,
            SQUID,
            f"v = -65 mV, m = 0.05, h = 0.6, n = 0.3, {CONDUCTANCES}",
        ),
        "exc = 3 nS, inh = 1 nS, current = 900 pA",
    ),
    "LatencyEncoder": (equations.latency_encoder, 1, 20, "window = 20 ms, threshold = 0.2", "", "x = 0.3"),
    "LateReset": (equations.late_reset, 1, 30, "threshold = 1, cost = 0.1", "v = 0.2", "x = 0.5"),
    "Plateau": (equations.plateau, 1, 30, "threshold = 1", "v = 0.2", "x = 0.5"),
    "Burst": (equations.burst, 1, 30, "threshold = 0.5", "v = 0.2", "x = 0.6"),
}
LEAVING_DEFAULTS = {"Izhikevich": ("u",), "HodgkinHuxley": ("m", "h", "n"), "CubaLIF": ("v",)}


def settings_of(text):
    return dict(each.split(" = ") for each in text.split(", ") if each)


def neuron(name, reset=None, t_ref=None, defaults=(), retimed=1, **settings):
    """Every parameter and initial state is learned, but for `defaults`, which follow from the others."""
    equation, dt, steps, *texts = NEURONS[name]
    parameters, states, ports = map(settings_of, texts)
    states = {key: each for key, each in states.items() if key not in defaults}
    arguments = [
        f"{key} = learn(uniform(0.95, 1.05) * {each})" for key, each in (parameters | states).items()
    ]
    arguments += [f"reset = {reset}"] * bool(reset) + [f"t_ref = {t_ref} ms"] * (t_ref is not None)
    lines = ["input x: spikes[6]", f"output y: {name.split()[0]}[7]({', '.join(arguments)})"]
    lines += [
        f"connect x -> y.{port} {{ weights = learn(uniform(0, 1) * {most}), bias = learn(0.05 * {most}) }}"
        for port, most in ports.items()
    ]
    module, steps = (
        Module(compiled("\n".join(lines), steps, dt), dt=f"{dt * retimed}ms", **settings),
        steps / retimed,
    )

    def reference(x, values):
        fixed = {"reset": reset, "t_ref": torch.tensor((t_ref or 0) / 1000), "tau_syn": torch.tensor(0)}
        p = fixed | {key: values[f"y: {key}"] for key in parameters}
        s = dict.fromkeys(("free_from", "blocked", "done", "spiked", "u"), torch.zeros(7))
        s |= {key: values[f"y: {key}"] for key in states}
        if "v" in defaults:
            s["v"] = p["rest"]
        elif "u" in defaults:
            s["u"] = p["b"] * s["v"]
        elif defaults:
            s |= {gate: a / (a + b) for gate, (a, b) in equations.gates(s["v"]).items()}
        own = [each for key, each in values.items() if "->" in key]
        arriving = {}
        for port, weights, bias in zip(ports, own[::2], own[1::2], strict=True):
            is_held = port == "current" or name == "LatencyEncoder"
            arriving[port] = (
                linear(x, weights / retimed, bias) if is_held else linear(x, weights, bias * retimed)
            )
        return Layer(equation, p, s, Rules(dt * retimed / 1000, dt / 1000, **settings)).over(**arriving)

    return both(module, spikes(int(steps), 6, rate=0.3 * retimed), reference)


def neuron_cases():
    for name, detach in itertools.product(NEURONS, (True, False)):
        resets = ("subtract", "zero") if name.split()[0] in ("LIF", "IF", "ALIF", "AdLIF") else (None,)
        periods = (0, 3) if name in ("CubaLIF", "CobaLIF", "AdEx") else (None,)
        for reset, t_ref in itertools.product(resets, periods):
            words = [name, reset and f"reset {reset}", t_ref and "refractory", detach and "detached"]
            yield (
                ", ".join(filter(None, words)),
                partial(neuron, name, reset, t_ref, **PLAIN | {"detach_reset": detach}),
            )
    for name, defaults in LEAVING_DEFAULTS.items():
        t_ref = 2 if name == "CubaLIF" else None
        yield f"{name}, default states", partial(neuron, name, None, t_ref, defaults, **PLAIN)
    for surrogate, slope in itertools.product(equations.SURROGATES, (0, 2.5)):
        settings = {"surrogate": surrogate, "slope": slope, "detach_reset": False}
        yield f"{surrogate}, slope {slope}", partial(neuron, "ALIF", "subtract", **settings)
    for retimed in (0.5, 2):
        yield f"LIF at {retimed} dt", partial(neuron, "LIF with a current", "zero", retimed=retimed, **PLAIN)
        yield f"CubaLIF at {retimed} dt", partial(neuron, "CubaLIF", None, 2, retimed=retimed, **PLAIN)


# Connections

LIF = "(tau_mem = 10 ms, threshold = 0.6)"
WEIGHTS = "weights = learn(normal(0.1, 0.3))"
DELAYS = {
    "no delay": "0",
    "one delay": "3",
    "fixed delays": "uniform(0, 5)",
    "learned delays": "learn(uniform(0.1, 5.9), max = 6)",
    "blurred delays": "learn(uniform(0.1, 5.9), max = 6)",
}
BLUR = 0.9
"""Steps: 0.6 of a quarter of the range."""


def lif_layer(dt=1e-3):
    p = {"tau_mem": torch.tensor(0.01), "threshold": 0.6, "tau_syn": torch.tensor(0), "reset": "subtract"}
    return Layer(equations.lif, p, {"v": torch.zeros(1)}, Rules(dt))


def convolution(axes, **options):
    spelled = ", ".join(f"{key} = {list(each) if key != 'groups' else each}" for key, each in options.items())
    return spelled, partial(getattr(functional, f"conv{axes}d"), **options)


def product_of(kind, connection, given):
    if kind in ("random", "fixed_indegree"):
        starts, post = (torch.tensor(np.array(each, np.int64)) for each in connection.pattern)
        return listed(torch.repeat_interleave(starts.diff()), post, connection.target.size)
    return given


PRE, POST = [0, 0, 3, 3, 3, 8, 8, 18], [4, 1, 1, 1, 16, 0, 9, 4]
ALONG, ACROSS = (
    convolution(1, stride=(2,), padding=(3,), dilation=(2,), groups=2),
    convolution(2, stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=3),
)
PATTERNS = {
    "all": ("all", [19], [17], linear),
    "one_to_one": ("one_to_one", [19], [19], torch.mul),
    "random": ("random(0.3)", [19], [17], None),
    "fixed_indegree": ("fixed_indegree(4)", [19], [17], None),
    "pairs": (
        f"pairs(pre = {PRE}, post = {POST})",
        [19],
        [17],
        listed(torch.tensor(PRE), torch.tensor(POST), 17),
    ),
    "conv 1-D": (f"conv({ALONG[0]}, kernel = 3)", [4, 11], [6, 7], ALONG[1]),
    "conv 2-D": (f"conv({ACROSS[0]}, kernel = [3, 2])", [6, 5, 4], [9, 3, 6], ACROSS[1]),
    "plain conv": ("conv(kernel = 2)", [2, 4, 3], [5, 3, 2], functional.conv2d),
}


def delays_of(module, number, values, name):
    """Those that are not learned are read from the model, since it drew them."""
    drawn = module._learner.network.connections[number].delays
    return values.get(f"{name}: delay", torch.tensor(np.array(drawn, float)))


def pattern(kind, delays, rate):
    spelled, source, target, given = PATTERNS[kind]
    keys = f"pattern = {spelled}, {WEIGHTS}, bias = learn(0.1), delay = {DELAYS[delays]}"
    model = compiled(f"input x: spikes{source}\noutput y: LIF{target}{LIF}\nconnect x -> y {{ {keys} }}")
    module, blur = Module(model, delay_blur=0.25, **PLAIN), BLUR * (delays == "blurred delays")
    module.blur = blur / 1.5

    def reference(x, values):
        product = product_of(kind, model.network.connections[0], given)
        sums = delivered(product, x, values["x -> y: weights"], delays_of(module, 0, values, "x -> y"))
        bias = values["x -> y: bias"].repeat_interleave(math.prod(target[1:]))
        return lif_layer().over(x=blurred(sums, blur) + bias)

    return both(module, spikes(20, *source, rate=rate), reference)


def recurrent(kind, delays):
    spelled, shape, _, given = PATTERNS[kind]
    if kind == "plain conv":
        spelled, given = "conv(padding = 1, kernel = 3)", partial(functional.conv2d, padding=1)
    size = math.prod(shape)
    given = listed(torch.tensor(PRE), torch.tensor(POST), size) if kind == "pairs" else given
    model = compiled(f"""input x: spikes[6]
        output y: LIF{shape}{LIF}
        connect x -> y {{ {WEIGHTS} }}
        connect y -> y {{ pattern = {spelled}
            weights = learn(normal(0, 0.2)), delay = {DELAYS[delays]} + 1 }}""")
    module = Module(model, **PLAIN)
    module.blur = 1  # A cycle takes no notice.

    def reference(x, values):
        layer, product = lif_layer(), product_of(kind, model.network.connections[1], given)
        back = values["y -> y: weights"], delays_of(module, 1, values, "y -> y")
        for now, frame in enumerate(x.unbind(1)):
            echo = echoed(
                lambda sent, w: product(sent.view(-1, *shape), w).flatten(1), layer.sent, *back, now
            )
            layer(x=linear(frame, values["x -> y: weights"]) + echo)
        return torch.stack(layer.sent, 1)

    return both(module, spikes(20, 6), reference)


def long_cycle(delays, least):
    """Three layers in a ring, joined by slices, with a readout from one of them."""
    links = ["x[1:6] -> a[2:19]", "a -> b", "b[3:9] -> c[1:5]", "c -> a[0:7]", "b[2:8] -> y"]
    lags = ["0", DELAYS[delays], "0", f"{DELAYS[delays]} + {least}", "2"]
    lines = ["input x: spikes[6]", "output y: LI[3](tau_mem = 5 ms)"]
    lines += [f"layer {name}: LIF[{size}]{LIF}" for name, size in zip("cab", (5, 21, 9), strict=True)]
    lines += [
        f"connect {link} {{ {WEIGHTS}, bias = learn(0.05), delay = {lag} }}"
        for link, lag in zip(links, lags, strict=True)
    ]
    module = Module(compiled("\n".join(lines), 23), **PLAIN)

    def reference(x, values):
        a, b, c = (lif_layer() for _ in range(3))
        y = Layer(equations.li, {"tau_mem": torch.tensor(0.005)}, {"v": 0}, Rules(1e-3))

        def arriving(number, history, part, padding):
            name, history = links[number], [frame[:, part] for frame in history]
            lag = delays_of(module, number, values, name)
            total = echoed(linear, history, values[f"{name}: weights"], lag, now) + values[f"{name}: bias"]
            return functional.pad(total.expand(BATCH, -1), padding)

        for now in range(x.shape[1]):  # noqa: B007
            a(x=arriving(0, x.unbind(1), slice(1, 6), (2, 2)) + arriving(3, c.sent, slice(None), (0, 14)))
            b(x=arriving(1, a.sent, slice(None), (0, 0)))
            c(x=arriving(2, b.sent, slice(3, 9), (1, 0)))
            y(x=arriving(4, b.sent, slice(2, 8), (0, 0)))
        return torch.stack(y.sent, 1)

    return both(module, spikes(23, 6, rate=0.5), reference)


def pooled():
    model = compiled(f"""input x: spikes[2, 7, 6]
        layer a: LIF[3, 7, 6]{LIF}
        layer p: sum[3, 3, 2]
        output y: LIF[4]{LIF}
        connect x -> a {{ pattern = conv(padding = 1, kernel = 3), {WEIGHTS} }}
        connect a -> p {{ pattern = pool([3, 2], [2, 3]) }}
        connect p -> y {{ weights = learn(normal(0.01, 0.05)) }}""")

    def reference(x, values):
        a = lif_layer().over(x=delivered(partial(functional.conv2d, padding=1), x, values["x -> a: weights"]))
        sums = functional.avg_pool2d(a.view(-1, 3, 7, 6), (3, 2), (2, 3), divisor_override=1)
        return lif_layer().over(x=linear(sums.view(BATCH, 20, -1), values["p -> y: weights"]))

    return both(Module(model, **PLAIN), spikes(20, 2, 7, 6, rate=0.1), reference)


def retimed_delays():
    """A delay's parameter counts steps of the dt in force, and a signal's weights are rescaled."""
    keys = f"{WEIGHTS}, delay = learn(uniform(0.1 ms, 11.9 ms), max = 12 ms)"
    module = Module(
        compiled(f"input x: signal[6]\noutput y: LIF[7]{LIF}\nconnect x -> y {{ {keys} }}", 40),
        **PLAIN | {"dt": "2ms", "delay_blur": 0.25},
    )
    module.blur = BLUR / 1.5

    def reference(x, values):
        assert 5 < values["x -> y: delay"].max() <= 6
        sums = delivered(linear, x, 2 * values["x -> y: weights"], values["x -> y: delay"])
        return lif_layer(2e-3).over(x=blurred(sums, BLUR))

    return both(module, torch.randn(BATCH, 20, 6), reference)


def connection_cases():
    for kind, delays, rate in itertools.product(PATTERNS, DELAYS, (0.015, 0.6)):
        yield (
            f"{kind}, {delays}, {'rare' if rate < 0.1 else 'many'} spikes",
            partial(pattern, kind, delays, rate),
        )
    for kind, delays in itertools.product(PATTERNS, list(DELAYS)[:4]):
        if not kind.startswith("conv"):
            yield f"recurrent {kind}, {delays}", partial(recurrent, kind, delays)
    for delays, least in itertools.product(list(DELAYS)[:4], (1, 4)):
        yield f"a long cycle, {delays}, {least} more", partial(long_cycle, delays, least)
    yield from {"pool": pooled, "retimed delays": retimed_delays}.items()


# Whole steps


def steps(decoder="rate", count=1, classes=4, **settings):
    """The loss and gradients of the first step, and the parameters after the last."""
    is_signal = decoder not in ("rate", "first_spike")
    model = compiled(f"""input x: spikes[6]
        layer a: LIF[19]{LIF}
        output y: {f"LI[{classes}](tau_mem = 5 ms)" if is_signal else f"LIF[{classes}]{LIF}"}
        connect x -> a {{ {WEIGHTS}, bias = learn(0.02), delay = learn(uniform(0.5, 3.5), max = 4) }}
        connect a -> y {{ weights = learn(normal(0.02, 0.1)) }}
        decode {decoder}""")
    recipe = Recipe(**PLAIN | {"clip": 0, "weight_decay": 0, "dropout": 0, "rate_penalty": 0} | settings)
    learner, x, labels = Learner(model, goal_of(model), recipe), spikes(20, 6), torch.arange(BATCH) % classes
    stepper, names = Stepper(learner, recipe, 1), {each: each.name for each in learner.parameters}
    samples = Samples(dataset_for(learner.network, (x.numpy(), labels.numpy()), Options()), learner.network)
    values = {name: torch.tensor(each.values).requires_grad_() for each, name in names.items()}
    groups = [
        {
            "params": [each],
            "lr": recipe.delay_learning_rate if "delay" in name else recipe.rate,
            "weight_decay": recipe.weight_decay * ("weights" in name),
        }
        for name, each in values.items()
    ]
    optimizer, pairs = (
        {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[recipe.optimizer](groups, eps=1e-10),
        {},
    )

    def loss_of(kept):
        sums = delivered(linear, x, values["x -> a: weights"], values["x -> a: delay"])
        a = lif_layer().over(x=sums + values["x -> a: bias"])
        readout = Layer(equations.li, {"tau_mem": torch.tensor(0.005)}, {"v": 0}, Rules(1e-3))
        y = (readout if is_signal else lif_layer()).over(x=linear(a * kept, values["a -> y: weights"]))
        scores = functional.pad(equations.SCORES[decoder](y), (0, int(classes == 1)), value=0.5)
        loss = functional.cross_entropy(
            scores * recipe.loss_scale, labels, label_smoothing=recipe.label_smoothing
        )
        return loss + recipe.rate_penalty * a.mean(1).square().mean()

    for number in range(count):
        kept = (torch.rand(BATCH, 19) >= recipe.dropout) / (1 - recipe.dropout)
        with mock.patch.object(learner, "dropout", return_value={0: kept.numpy()} if recipe.dropout else {}):
            outcome = stepper.step(samples, np.arange(BATCH), 0, Phase(1, 0, False))
        optimizer.zero_grad()
        (loss := loss_of(kept[:, None])).backward()
        if number == 0:
            ours = learner.gradients(stepper.engine.gradients()) if not recipe.rate else {}
            pairs = {
                f"gradient of {names[each]}": (ours[each].copy(), values[names[each]].grad) for each in ours
            }
            pairs["loss"] = outcome.loss / BATCH, loss
        torch.nn.utils.clip_grad_norm_(values.values(), recipe.clip or math.inf)
        optimizer.step()
        values["x -> a: delay"].data.clamp_(0, 4)
    return pairs | {name: (each.values, values[name]) for each, name in names.items()}


def step_cases():
    still = partial(steps, learning_rate=0, delay_learning_rate=0)
    for decoder in equations.SCORES:
        yield f"the loss for {decoder}", partial(still, decoder, loss_scale=0.7, label_smoothing=0.1)
    yield "one class", partial(still, classes=1)
    yield "dropout", partial(still, dropout=0.3)
    yield "the rate penalty", partial(still, rate_penalty=30)
    yield "the rate penalty and dropout", partial(still, "mean", rate_penalty=30, dropout=0.3)
    for optimizer in ("adam", "adamw"):
        yield optimizer, partial(steps, "mean", 6, optimizer=optimizer, weight_decay=0.1)
        yield (
            f"{optimizer}, clipped",
            partial(steps, "mean", 6, optimizer=optimizer, weight_decay=0.1, clip=0.3),
        )


def all_cases(only=""):
    """For each case its pairs, or a traceback."""
    found = {}
    for name, case in (*neuron_cases(), *connection_cases(), *step_cases()):
        if re.search(only, name):
            torch.manual_seed(0)
            try:
                found[name] = {
                    key: [np.array(each.detach() if torch.is_tensor(each) else each) for each in pair]
                    for key, pair in case().items()
                }
            except Exception:
                found[name] = traceback.format_exc()
    return found
