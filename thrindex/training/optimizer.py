"""Adam, with steps and gradients measured in each parameter's own unit."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from thrindex.ir.recipe import Recipe
from thrindex.numerics.arrays import Array
from thrindex.training.parameters import Parameter

_MEMORY = 0.9, 0.999
_EPSILON = 1e-10
_WARM_UP = 0.05
_BLURRED_UNTIL, _WHOLE_FROM = 0.5, 0.8


class Phase(NamedTuple):
    """What the schedules give, some way through a training."""

    rate: float
    """The share of the learning rates."""
    blur: float
    whole_delays: bool
    """At the end delays are rounded and stay put, so that the weights settle on those that are sealed."""


def phase_at(step: int, steps: int, recipe: Recipe) -> Phase:
    done = step / steps
    fall = {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done, "constant": 1}[recipe.schedule]
    rate = min((step + 1) / (_WARM_UP * steps), 1) * fall
    return Phase(rate, max(1 - done / _BLURRED_UNTIL, 0) ** 2, done >= _WHOLE_FROM)


class Adam:
    def __init__(self, parameters: Sequence[Parameter], recipe: Recipe) -> None:
        self.recipe, self.steps = recipe, 0
        self.means = {each: np.zeros_like(each.values) for each in parameters}
        self.squares = {each: np.zeros_like(each.values) for each in parameters}
        self._scaled = {each: np.zeros_like(each.values) for each in parameters}

    def step(self, gradients: Mapping[Parameter, Array], phase: Phase) -> float:
        """Returns the gradient's norm. If that is not finite, nothing changes."""
        recipe, (first, second), square = self.recipe, _MEMORY, 0.0
        moving = [each for each in gradients if not (each.use.role == "delay" and phase.whole_delays)]
        for each in moving:
            flat = np.multiply(gradients[each], each.unit, out=self._scaled[each]).ravel("K")
            square += float(np.einsum("i,i", flat, flat))
        if not math.isfinite(norm := math.sqrt(square)):
            return norm
        self.steps += 1
        clipped = min(recipe.clip / norm, 1) if recipe.clip and norm else 1
        correction = math.sqrt(1 - second**self.steps)
        for each in moving:
            rate = phase.rate * (recipe.delay_learning_rate if each.use.role == "delay" else recipe.rate)
            decay = recipe.weight_decay * (each.use.role == "weights")
            work, mean, squares = self._scaled[each], self.means[each], self.squares[each]
            work *= clipped * (1 - first)
            if decay and recipe.optimizer == "adam":
                work += each.values * (decay * (1 - first) / each.unit)
            elif decay:
                each.values *= max(1 - rate * decay, 0)
            mean *= first
            mean += work
            work *= work
            work *= (1 - second) / (1 - first) ** 2
            squares *= second
            squares += work
            np.sqrt(squares, out=work)
            work += _EPSILON * correction
            np.divide(mean, work, out=work)
            work *= rate * each.unit * correction / (1 - first**self.steps)
            each.values -= work
            each.clip()
        return norm
