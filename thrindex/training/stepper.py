"""One step of training: a batch forward, its loss back, and the parameters moved."""

from typing import NamedTuple

import numpy as np

from thrindex.ir.recipe import Recipe
from thrindex.numerics.arrays import Array
from thrindex.training.learner import Learner
from thrindex.training.losses import judge
from thrindex.training.native.engine import Engine
from thrindex.training.native.tape import Tape
from thrindex.training.optimizer import Adam, Phase
from thrindex.training.samples import Jitter, Samples


class Outcome(NamedTuple):
    """The first three are sums over the batch."""

    loss: float
    correct: int
    rates: Array
    """For each spiking layer, its spikes per neuron and step."""
    norm: float


class Stepper:
    def __init__(self, learner: Learner, recipe: Recipe, threads: int) -> None:
        self.learner, self.recipe, layers = learner, recipe, learner.network.layers
        self.engine, self.adam = Engine(learner.plan, threads, recipe.seed), Adam(learner.parameters, recipe)
        self.spiking = [
            n
            for n, each in enumerate(layers)
            if each.spiking and each.neuron != "sum" and each.output is not None
        ]
        self._penalised = [n for n in self.spiking if n != learner.network.output and recipe.rate_penalty]
        neurons = sum(layers[n].size for n in self._penalised)
        self._penalty = recipe.rate_penalty / (max(neurons, 1) * learner.network.steps**2)

    def step(self, samples: Samples, chosen: Array, first: int, phase: Phase) -> Outcome:
        """`first` counts the samples of all earlier steps. With the seed, it decides all that is random."""
        learner, recipe, network, count = self.learner, self.recipe, self.learner.network, len(chosen)
        random = np.random.default_rng([recipe.seed, 2, first])
        per_step = float(learner.model.design.dt / network.dt)
        jitter = Jitter.draw(random, count, recipe, len(samples.shape), per_step)
        kept = learner.dropout(random, count, recipe.dropout)
        penalties = dict.fromkeys(self._penalised, 2 * self._penalty / count)

        def work(tape: Tape, part: slice) -> list[float]:
            x = jitter.apply(samples.held[chosen[part]], part, samples.shape)
            numbers = np.arange(first + part.start, first + part.stop)
            output = tape.forward(x, numbers, {n: masks[part] for n, masks in kept.items()})
            loss, correct, gradient = judge(output, samples.labels[chosen[part]], network.decoder, recipe)
            tape.backward(gradient / count, penalties)
            loss += self._penalty * sum(float(np.square(tape.activity(n)).sum()) for n in penalties)
            return [
                loss,
                correct,
                *(tape.activity(n).mean() * tape.count / network.steps for n in self.spiking),
            ]

        with np.errstate(all="ignore"):
            learner.load(phase.blur, phase.whole_delays)
            loss, correct, *rates = np.sum(self.engine.map(count, work), axis=0)
            before = {each: each.values.copy() for each in learner.parameters if each.use.role == "argument"}
            norm = self.adam.step(learner.gradients(self.engine.gradients()), phase)
            # A neuron that would fail a requirement, such as `tau_mem > dt`, stays as it was.
            for layer, failing in learner.formulas.failing().items():
                for each in (each for each in before if each.use.owner == layer):
                    np.copyto(each.values, before[each], where=failing)
        return Outcome(float(loss), int(correct), np.array(rates), norm)
