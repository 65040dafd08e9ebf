"""Workloads on one step of training: a batch forward and backward, clipping, and Adam."""

from typing import NamedTuple

import numpy as np
from sides.train_on_thrindex import stepper_of
from timing import case, compare, fastest, figure, medians
from workers import Worker, cores

from thrindex.training.initialise import scale_weights

BATCH = 64
RATE = 1e-8
"""So low that every step that is timed has the same spikes to work on."""
OURS, CONV1D = "Thrindex", "PyTorch, the conv1d method"


class Stage(NamedTuple):
    """A layer of LIF neurons that reset to zero, and what feeds it from the one before."""

    shape: tuple[int, ...]
    recurrent: bool = False
    longest: int = 0
    """Of its learned delays."""
    stride: int = 0
    """Of its 3 x 3 convolution."""


class Chain:
    """A model with its weights scaled as training scales them, and a batch."""

    def __init__(self, x, y, *stages):
        self.x, self.y, self.stages = x, y, {}
        lines = [f"input l0: {'signal' if x.dtype.kind == 'f' else 'spikes'}{list(x.shape[2:])}"]
        for number, stage in enumerate(stages, 1):
            source, name = f"l{number - 1}", f"l{number}"
            self.stages[name] = stage._asdict() | {"source": source}
            role, keys = "layer" if number < len(stages) else "output", ""
            keys += f", delay = learn(uniform(0, {stage.longest}), max = {stage.longest})" * bool(
                stage.longest
            )
            keys += f", pattern = conv({stage.stride}, 1, kernel = 3)" * bool(stage.stride)
            lines += [
                f"{role} {name}: LIF{list(stage.shape)}(tau_mem = 20 ms, threshold = 0.3, reset = zero)",
                f"connect {source} -> {name} {{ weights = learn(kaiming()), bias = learn(0){keys} }}",
                f"connect {name} -> {name} {{ weights = learn(normal(0, 0.003)), delay = 1 }}"
                * stage.recurrent,
            ]
        recipe = f"train {{ learning_rate = {RATE}, delay_learning_rate = {RATE}, surrogate = arctan"
        recipe += ", detach_reset = true, clip = 1, delay_blur = 0.25, loss_scale = 1, label_smoothing = 0"
        recipe += ", dropout = 0, rate_penalty = 0, weight_decay = 0 }"
        head = f"use std.neurons: LIF\nmodel Chain {{ dt = 1 ms, T = {x.shape[1]}"
        self.text = "\n".join([head, *lines, recipe, "}"])
        stepper = stepper_of(self.text)
        scale_weights(stepper.learner, stepper.engine, x[:8].reshape(8, x.shape[1], -1), 0.05)
        for delay in stepper.learner.delays.values():
            delay.values[...] = (
                delay.values.clip(0.01, delay.high - 0.01) // 0.02 * 0.02 + 0.005
            )  # Off the kinks.
        self.values = {each.name: each.values for each in stepper.learner.parameters}

    def ours(self, threads=1):
        return Worker(None, threads).side(
            "train_on_thrindex.step", self.text, self.values, self.x, self.y, threads
        )

    def peer(self, function, *options, threads=1):
        environment = "jax" if "jax" in function else "torch"
        arguments = self.stages, self.values, self.x, self.y, RATE, *options
        return Worker(environment, threads).side(function, *arguments)


def agreement(ours, theirs):
    """Rounding moves a few spikes, and the gradient with them."""
    (loss, gradients), (their_loss, their_gradients) = ours, theirs
    assert gradients.keys() == their_gradients.keys()
    apart = [
        np.linalg.norm(each - their_gradients[name]) / np.linalg.norm(each)
        for name, each in gradients.items()
    ]
    share = max(abs(loss - their_loss) / loss, *apart)
    assert share < 0.05, f"the losses are {loss} and {their_loss}, and the gradients differ by {apart}"
    return f"loss and gradients within {max(share, 1e-4):.2%}"


def race(ours, peers, targets, label=""):
    checks = {name: agreement(ours.answer(), side.answer()) for name, side in peers.items()}
    compare({OURS: ours} | peers, unit="a step", label=label, targets=targets, checks=checks)
    if targets:
        least = min(peers[name].peak_bytes for name in targets)
        figure(f"peak memory, against the leanest peer, {label}", ours.peak_bytes / least, "x", at_most=1)


def digits():
    with np.load(case("digits") / "test.npz") as test:
        chosen = np.random.default_rng(0).permutation(len(test["y"]))[:BATCH]
        return test["x"][chosen], test["y"][chosen]


def train():
    """a step of training a 700-512-10 LIF classifier on 64 spoken digits of 100 steps"""
    chain, ours = Chain(*digits(), Stage((512,)), Stage((10,))), {}
    for threads in (1, 2)[: cores()]:
        variants = (
            chain.peer("train_on_torch.snntorch_step", each, threads=threads) for each in (False, True)
        )
        peers = {"JAX": chain.peer("train_on_jax.step", threads=threads), "snnTorch": fastest(*variants)}
        ours[threads] = chain.ours(threads)
        race(ours[threads], peers, {"JAX": 3, "snnTorch": 6}, ("one thread", "two threads")[threads - 1])
    if 2 in ours:
        seconds = medians(ours, rounds=31)
        figure("two threads against one", seconds[1] / seconds[2], "x", at_least=1.8)


def train_delays():
    """the same, learning a delay of 0 to 24 steps on each of the input's synapses"""
    chain = Chain(*digits(), Stage((512,), longest=24), Stage((10,)))
    race(chain.ours(), {CONV1D: chain.peer("train_on_torch.step")}, {CONV1D: 8}, "one thread")


def chains():
    random, (x, y) = np.random.default_rng(0), digits()
    yield "recurrent, 700-256-10", Chain(x, y, Stage((256,), recurrent=True), Stage((10,)))
    levels = random.normal(size=(BATCH, 100, 140)).astype(np.float32)
    yield "signal input, 140-256-256-10", Chain(levels, y, Stage((256,)), Stage((256,)), Stage((10,)))
    events = (random.random((BATCH // 2, 30, 2, 32, 32)) < 0.03).astype(np.uint8)
    convolutions = Stage((16, 16, 16), stride=2), Stage((32, 8, 8), stride=2)
    yield (
        "convolutional, 32 samples of 30 steps",
        Chain(events, y[: len(events)], *convolutions, Stage((10,))),
    )


def train_others():
    """a step of training recurrent, signal-driven and convolutional networks"""
    for label, chain in chains():
        peers = {"PyTorch": chain.peer("train_on_torch.step")}
        if not any(stage["stride"] for stage in chain.stages.values()):
            peers["JAX"] = chain.peer("train_on_jax.step")
        race(chain.ours(), peers, {}, label)


WORKLOADS = {each.__name__.replace("_", "-"): each for each in (train, train_delays, train_others)}
