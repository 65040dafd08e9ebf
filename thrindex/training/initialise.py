"""Scale drawn weights on the data, so that every layer starts active, and give each parameter its unit."""

import math
from collections.abc import Sequence

import numpy as np

from thrindex.ir.dimension import ONE
from thrindex.numerics.arrays import Array
from thrindex.training.learner import Learner
from thrindex.training.native.engine import Engine
from thrindex.training.native.plan import Slot
from thrindex.training.native.tape import SENT, Tape
from thrindex.training.parameters import Parameter, Use, untrainable

_ROUNDS = 24
_NEAR = 1.15
_MOST_GAIN = 2.0**40


def measure(learner: Learner, engine: Engine, x: Array) -> list[float]:
    """For each layer its spikes per neuron and step, or the root mean square of its signal."""
    layers = learner.network.layers

    def work(tape: Tape, part: slice) -> list[float]:
        tape.forward(x[part], np.arange(part.start, part.stop), {})
        sent = (tape.cells[number].by_step(SENT, tape.count) for number in range(len(layers)))
        return [
            float((abs(s) if layer.spiking else s * s).mean()) * tape.count
            for layer, s in zip(layers, sent, strict=True)
        ]

    learner.load(blur=1)
    means = np.sum(engine.map(len(x), work), axis=0) / len(x)
    return [mean if layer.spiking else math.sqrt(mean) for layer, mean in zip(layers, means, strict=True)]


def scale_weights(learner: Learner, engine: Engine, x: Array, activity: float) -> None:
    """Layer by layer, one gain on its drawn weights; or if it is silent, on all that it learns.

    Weights within a cycle are never made larger.
    """
    plan, network = learner.plan, learner.network
    for number in (layer for group in plan.groups for layer in group.layers):
        own = [
            each
            for each in learner.parameters
            if each.use.role in ("weights", "bias") and each.use.owner in plan.incoming[number]
        ]
        drawn, is_spiking = [each for each in own if each.is_drawn], network.layers[number].spiking
        if drawn and (is_spiking or all(each.dimension == ONE for each in drawn)):
            _search(learner, engine, x, number, drawn, activity if is_spiking else 1)
        if own and is_spiking and not measure(learner, engine, x)[number]:
            weights = [each for each in own if each.use.role == "weights"]
            for each in weights:
                if not each.values.any() and each.use.owner not in plan.cyclic:  # No gain would help.
                    each.values[...] = np.random.default_rng(each.use.owner).normal(size=each.values.shape)
            _search(learner, engine, x, number, weights, activity)


def _search(
    learner: Learner, engine: Engine, x: Array, layer: int, own: Sequence[Parameter], wanted: float
) -> None:
    drawn = [each.values.copy(order="K") for each in own]

    def apply(gain: float) -> None:
        for each, values in zip(own, drawn, strict=True):
            each.values[...] = values * (min(gain, 1) if each.use.owner in learner.plan.cyclic else gain)
            each.clip()

    misses: dict[float, float] = {}
    low, high, gain, stride = 0.0, math.inf, 1.0, 2.0
    for _ in range(_ROUNDS):
        apply(gain)
        found = measure(learner, engine, x)[layer]
        misses[gain] = abs(math.log(found / wanted)) if 0 < found < math.inf else math.inf
        low, high = (gain, high) if found < wanted else (low, gain)
        if misses[gain] < math.log(_NEAR) or not 1 / _MOST_GAIN < gain < _MOST_GAIN:
            break
        gain = gain * stride if high == math.inf else gain / stride if low == 0 else math.sqrt(low * high)
        stride *= 2
    # Where the level is out of reach, the gain that changes least among those that come about as near.
    nearest = min(misses.values()) + math.log(_NEAR)
    apply(
        min((gain for gain, miss in misses.items() if miss <= nearest), key=lambda gain: abs(math.log(gain)))
    )


def set_units(learner: Learner) -> None:
    """A unit is the initial values' root mean square. That of weights is times the root of the fan-in, which
    makes it about 1 for weights as PyTorch draws them, and a bias shares it."""

    learner.load()
    for each in learner.parameters:
        if (use := each.use).role == "delay":
            continue
        size = _size(each.values, use if use.role == "weights" else None)
        if use.role == "bias" and each.dimension == use.named.dimension:
            size = _size(learner.plan.values[Slot("weights", use.owner)], use) or size
        bounds = [float(abs(bound).max()) for bound in (each.low, each.high) if bound is not None]
        each.unit = size or (1 if each.dimension == ONE else max(bounds, default=0))
        if not each.unit:
            cause = "it starts at 0, so nothing says how large a step should be"
            fix = "start it from a typical value, or give it a `max`"
            raise untrainable(f"`{each.name}` has no scale", use.named.span, cause, fix)


def growth(parameters: Sequence[Parameter]) -> float:
    """The most by which any weights are now larger than their unit."""
    weights = (each for each in parameters if each.use.role == "weights")
    return max((_size(each.values, each.use) / each.unit for each in weights), default=1)


def _size(values: Array, use: Use | None = None) -> float:
    mean = np.mean(np.square(values, dtype=np.float64)) if values.size else 1
    return math.sqrt(mean * max(use.sampling.fan_in if use else 1, 1))
