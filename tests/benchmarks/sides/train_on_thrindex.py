"""Our own step of training."""

import numpy as np

import thrindex
from thrindex.activity import dataset_for
from thrindex.data.options import Options
from thrindex.training.learner import Learner, goal_of
from thrindex.training.optimizer import Phase
from thrindex.training.samples import Samples
from thrindex.training.stepper import Stepper


def stepper_of(text, threads=1):
    model = thrindex.compile("benchmark.thr", text=text)
    return Stepper(Learner(model, goal_of(model), model.design.recipe), model.design.recipe, threads)


def step(text, values, x, y, threads):
    stepper = stepper_of(text, threads)
    learner, chosen = stepper.learner, np.arange(len(x))
    for each in learner.parameters:
        each.values[...] = values[each.name]
    samples = Samples(dataset_for(learner.network, (x, y), Options()), learner.network)
    loss = stepper.step(samples, chosen, 0, Phase(0, 1, False)).loss / len(x)
    gradients = learner.gradients(stepper.engine.gradients())
    first = loss, {each.name: np.array(gradient) for each, gradient in gradients.items()}

    def run():
        stepper.step(samples, chosen, 0, Phase(1, 1, False))
        return first

    return run
