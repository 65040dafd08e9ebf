"""The standard neurons, the connections and the losses, written out in PyTorch for its autograd.

Nothing here comes from Thrindex. A neuron takes its parameters `p`, its states `s`, which it changes, what
arrives at its ports, and a `Rules`. Everything is in f64 and SI units, and `[batch, T, neurons]`.
"""

import math
from collections import defaultdict
from types import SimpleNamespace

import torch
from torch import exp, where
from torch.nn import functional

SURROGATES = {
    "fast_sigmoid": (5, lambda u: (1 + u.abs()) ** -2),
    "arctan": (math.pi, lambda u: 1 / (1 + u**2)),
    "triangle": (1, lambda u: torch.relu(1 - u.abs())),
}


class Rules:
    def __init__(self, dt, step=None, surrogate="arctan", slope=0, detach_reset=True):
        self.dt, self.step, self.detach_reset, self.now = dt, step or dt, detach_reset, 0
        self.slope, self.shape = slope or SURROGATES[surrogate][0], SURROGATES[surrogate][1]
        self.scales = {}

    def above(self, margin, or_equal=False, which=0):
        """1 or 0. The first margin that it is given sets the scale."""
        fixed = margin.detach()
        scale = self.scales.setdefault(which, fixed.abs().mean())
        holds = fixed >= 0 if or_equal else fixed > 0
        return holds + (margin - fixed) * self.shape(self.slope * fixed / scale) / scale

    def on(self, spike, then, otherwise):
        if self.detach_reset:
            return where(spike > 0, then, otherwise)
        return where(spike > 0, then, otherwise) + (spike - spike.detach()) * (then - otherwise).detach()


def lif(p, s, x, r):
    drive = x["x"]
    if p.tau_syn.all():
        s.i = exp(-r.dt / p.tau_syn) * s.i + drive
        drive = s.i * torch.expm1(-r.dt / p.tau_syn) / torch.expm1(-r.step / p.tau_syn)
    s.v = exp(-r.dt / p.tau_mem) * s.v + drive
    return _fire(p, s, r, p.threshold)


def _fire(p, s, r, level):
    spike = r.above(s.v - level, or_equal=True)
    s.v = r.on(spike, s.v - p.threshold if p.reset == "subtract" else 0 * s.v, s.v)
    return spike


def if_(p, s, x, r):
    s.v = s.v + x["x"]
    return _fire(p, s, r, p.threshold)


def li(p, s, x, r):
    s.v = exp(-r.dt / p.tau_mem) * s.v + x["x"]
    return s.v


def alif(p, s, x, r):
    s.v, s.a = exp(-r.dt / p.tau_mem) * s.v + x["x"], exp(-r.dt / p.tau_adapt) * s.a
    spike = _fire(p, s, r, p.threshold + p.beta * s.a)
    s.a = r.on(spike, s.a + 1, s.a)
    return spike


def adlif(p, s, x, r):
    alpha, beta = exp(-r.dt / p.tau_mem), exp(-r.dt / p.tau_adapt)
    s.v = alpha * s.v - (1 - alpha) * s.w + x["x"]
    spike = _fire(p, s, r, p.threshold)
    s.w = beta * s.w + (1 - beta) * p.a * s.v + p.b * spike
    return spike


def _fire_and_rest(p, s, r, v, level):
    """`v` is where the potential has gone, if it is free to."""
    is_free = r.now >= s.free_from
    v = where(is_free, v, s.v)
    spike = r.above(v - level) * is_free
    s.v = r.on(spike, p.reset, v)
    s.free_from = where(spike > 0, r.now + torch.round(p.t_ref / r.dt), s.free_from)
    return spike


def cuba(p, s, x, r):
    """By the closed form, and not a matrix exponential."""
    leak = exp(-r.dt / p.tau_mem)
    level = p.rest + (x["current"] + p.i_offset) * p.tau_mem / p.capacitance
    v = level + (s.v - level) * leak
    for current, tau in ((s.i_exc, p.tau_exc), (s.i_inh, p.tau_inh)):
        v = v + current / p.capacitance * (exp(-r.dt / tau) - leak) / (1 / p.tau_mem - 1 / tau)
    s.i_exc = s.i_exc * exp(-r.dt / p.tau_exc) + x["exc"]
    s.i_inh = s.i_inh * exp(-r.dt / p.tau_inh) + x["inh"]
    return _fire_and_rest(p, s, r, v, p.threshold)


def _relaxed(value, drive, rate, dt):
    """Along `value' = drive - rate * value`."""
    return drive / rate + (value - drive / rate) * exp(-rate * dt)


def _conductances(p, s, x, dt):
    s.g_exc, s.g_inh = s.g_exc * exp(-dt / p.tau_exc) + x["exc"], s.g_inh * exp(-dt / p.tau_inh) + x["inh"]


def coba(p, s, x, r):
    current = s.g_exc * p.e_exc + s.g_inh * p.e_inh + x["current"] + p.i_offset
    rate = 1 / p.tau_mem + (s.g_exc + s.g_inh) / p.capacitance
    v = _relaxed(s.v, p.rest / p.tau_mem + current / p.capacitance, rate, r.dt)
    _conductances(p, s, x, r.dt)
    return _fire_and_rest(p, s, r, v, p.threshold)


def izhikevich(p, s, x, r):
    ms = r.dt * 1000
    v = s.v + ms * (0.04 * s.v**2 + 5 * s.v + 140 - s.u + x["current"] + p.i_offset) + x["syn"]
    u = s.u + ms * p.a * (p.b * s.v - s.u)
    spike = r.above(v - 30, or_equal=True)
    s.v, s.u = r.on(spike, p.c, v), r.on(spike, u + p.d, u)
    return spike


def adex(p, s, x, r):
    current = p.g_leak * (p.rest - s.v) + p.g_leak * p.slope * exp((s.v - p.threshold) / p.slope) - s.w
    current = current + s.g_exc * (p.e_exc - s.v) + s.g_inh * (p.e_inh - s.v) + x["current"] + p.i_offset
    w = s.w + r.dt * (p.a * (s.v - p.rest) - s.w) / p.tau_adapt
    s.g_exc = s.g_exc * (1 - r.dt / p.tau_exc) + x["exc"]
    s.g_inh = s.g_inh * (1 - r.dt / p.tau_inh) + x["inh"]
    spike = _fire_and_rest(p, s, r, s.v + r.dt * current / p.capacitance, p.peak)
    s.w = r.on(spike, w + p.b, w)
    return spike


def gates(v):
    """The opening and closing rates of each, as in the paper."""
    mv = v * 1000
    return {
        "m": (100 * (mv + 40) / (1 - exp(-(mv + 40) / 10)), 4000 * exp(-(mv + 65) / 18)),
        "h": (70 * exp(-(mv + 65) / 20), 1000 / (1 + exp(-(mv + 35) / 10))),
        "n": (10 * (mv + 55) / (1 - exp(-(mv + 55) / 10)), 125 * exp(-(mv + 65) / 80)),
    }


def hodgkin_huxley(p, s, x, r):
    is_blocked = (s.blocked > 0) & (s.v > p.threshold)
    channels = [(p.g_na * s.m**3 * s.h, p.e_na), (p.g_k * s.n**4, p.e_k), (p.g_leak, p.e_leak)]
    channels += [(s.g_exc / p.area, p.e_exc), (s.g_inh / p.area, p.e_inh)]
    drive = sum(g * e for g, e in channels) + (x["current"] + p.i_offset) / p.area
    for name, (opening, closing) in gates(s.v).items():
        setattr(s, name, _relaxed(getattr(s, name), opening, opening + closing, r.dt))
    s.v = _relaxed(s.v, drive / p.c_mem, sum(g for g, _ in channels) / p.c_mem, r.dt)
    _conductances(p, s, x, r.dt)
    spike = r.above(s.v - p.threshold) * ~is_blocked
    s.blocked = is_blocked + spike.detach()
    return spike


def latency_encoder(p, s, x, r):
    is_due = r.above((r.now + 0.5) * r.dt - (1 - x["x"]) * p.window, which=1)
    spike = (1 - s.done) * r.above(x["x"] - p.threshold) * is_due
    s.done = r.on(spike, 1.0, s.done)
    return spike


def late_reset(p, s, x, r):
    """It chooses by the spike of the step before, and also uses that as a number."""
    s.v = r.on(s.spiked, 0 * s.v, 0.9 * s.v) + x["x"] - p.cost * s.spiked
    s.spiked = r.above(s.v - p.threshold)
    return s.spiked


def plateau(p, s, x, r):
    """It is refractory while `u` is high, and its input comes after the spike."""
    is_blocked = (s.blocked > 0) & (s.u > 0.5)
    spike = r.above(s.v - p.threshold) * ~is_blocked
    s.v, s.u = r.on(spike, 0 * s.v, s.v), r.on(spike, s.u + 1, s.u)
    s.blocked = is_blocked + spike.detach()
    s.v, s.u = where(s.blocked > 0, s.v, 0.9 * s.v + x["x"]), 0.7 * s.u + 0.1 * x["x"]
    return spike


def burst(p, s, x, r):
    """A count of spikes has the derivative of its condition."""
    v = s.v + x["x"]
    spike = r.above(v - p.threshold, or_equal=True)
    s.v = r.on(spike, 0 * v, v)
    return spike - spike.detach() + spike.detach() * torch.floor(v / p.threshold).detach()


class Layer:
    """Calling it with what arrives takes a step."""

    def __init__(self, neuron, parameters, states, rules):
        self.neuron, self.rules, self.sent = neuron, rules, []
        self.parameters, self.states = SimpleNamespace(**parameters), SimpleNamespace(**states)
        neuron(self.parameters, SimpleNamespace(**states), defaultdict(float), rules)

    def __call__(self, **ports):
        self.sent.append(self.neuron(self.parameters, self.states, defaultdict(float, ports), self.rules))
        self.rules.now += 1

    def over(self, **ports):
        for step in range(next(iter(ports.values())).shape[1]):
            self(**{name: each[:, step] for name, each in ports.items()})
        return torch.stack(torch.broadcast_tensors(*self.sent), 1)


def taps(weights, delays):
    """The weights that act after each whole number of steps."""
    delays = torch.as_tensor(delays, dtype=torch.float64)
    early = delays.detach().floor()
    late = delays - early
    return [
        weights * ((early == d) * (1 - late) + (early + 1 == d) * late) for d in range(int(early.max()) + 2)
    ]


def delivered(product, sent, weights, delays=0):
    """`product(frames, weights)` is the connection without delays."""
    total = 0
    for delay, own in enumerate(taps(weights, delays)):
        arrived = product(sent.flatten(0, 1), own).flatten(1).unflatten(0, sent.shape[:2])
        total = total + functional.pad(arrived, (0, 0, delay, 0))[:, : sent.shape[1]]
    return total


def echoed(product, history, weights, delays, now):
    """The same at one step, from the frames that have been sent so far."""
    due = ((now - delay, own) for delay, own in enumerate(taps(weights, delays)))
    return sum(product(history[step], own) for step, own in due if 0 <= step < len(history))


def blurred(sums, deviation):
    if not deviation:
        return sums
    radius = math.ceil(3 * deviation)
    bell = exp(-0.5 * (torch.arange(-radius, radius + 1.0) / deviation) ** 2)
    lines = sums.transpose(1, 2)
    smooth = functional.conv1d(
        lines.reshape(-1, 1, sums.shape[1]), (bell / bell.sum())[None, None], padding=radius
    )
    return smooth.reshape(lines.shape).transpose(1, 2)


def listed(pre, post, size):
    return lambda frames, weights: torch.zeros(len(frames), size).index_add(1, post, frames[:, pre] * weights)


def first_spike_scores(spikes):
    """The share of the steps by which a neuron has fired, times 10."""
    return 10 * (1 - torch.cumprod(1 - spikes, 1)).mean(1)


SCORES = {
    "rate": lambda sent: sent.sum(1),
    "first_spike": first_spike_scores,
    "mean": lambda sent: sent.mean(1),
    "max": lambda sent: sent.max(1).values,
    "softmax": lambda sent: sent.softmax(2).sum(1),
}
