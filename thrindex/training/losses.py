"""Cross-entropy over each decoder's scores, with its gradient at every step of the output."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thrindex.ir.design import Decoder
from thrindex.ir.recipe import Recipe
from thrindex.numerics.arrays import Array

_Scored = tuple[Array, Callable[[Array], Array]]
"""The scores `[sample, class]`, and what takes their gradient back to `[T, sample, class]`."""
_FIRST_SPIKE_SPAN = 10
"""The score of a spike at step 0, beside 0 for none."""


class Judged(NamedTuple):
    loss: float
    """Summed over the samples."""
    correct: int
    gradient: Array


def judge(output: Array, labels: Array, decoder: Decoder, recipe: Recipe) -> Judged:
    """`output` is `[T, sample, class]`. A lone class has silence for its rival, at a score of one half."""
    scores, back = _DECODERS[decoder](output)
    samples, classes = scores.shape
    logits = np.pad(scores, ((0, 0), (0, 1)), constant_values=0.5) if classes == 1 else scores
    logits = (logits - logits.max(axis=1, keepdims=True)).astype(np.float64) * recipe.loss_scale
    logs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    wanted = np.full_like(logs, recipe.label_smoothing / logs.shape[1])
    wanted[np.arange(samples), labels] += 1 - recipe.label_smoothing
    gradient = ((np.exp(logs) - wanted) * recipe.loss_scale)[:, :classes].astype(output.dtype)
    is_right = (scores.argmax(axis=1) == labels) & scores.any(axis=1)
    return Judged(float(-(wanted * logs).sum()), int(is_right.sum()), back(gradient))


def _rate(output: Array) -> _Scored:
    return output.sum(axis=0), lambda gradient: gradient


def _mean(output: Array) -> _Scored:
    return output.mean(axis=0), lambda gradient: gradient / len(output)


def _max(output: Array) -> _Scored:
    is_peak = np.arange(len(output))[:, None, None] == output.argmax(axis=0)
    return output.max(axis=0), lambda gradient: gradient * is_peak


def _softmax(output: Array) -> _Scored:
    shares = np.exp(output - output.max(axis=2, keepdims=True))
    shares /= shares.sum(axis=2, keepdims=True)
    return shares.sum(
        axis=0
    ), lambda gradient: shares * (gradient - (shares * gradient).sum(axis=2, keepdims=True))


def _first_spike(output: Array) -> _Scored:
    """The score counts the steps by which a neuron has fired. A spike before its first would add the steps
    between them, and losing the first would take away those until its second."""
    steps, so_far = len(output), np.cumsum(output != 0, axis=0)
    now, first, second = np.arange(steps)[:, None, None], (so_far < 1).sum(axis=0), (so_far < 2).sum(axis=0)
    effect = np.where(now == first, second - first, np.maximum(first - now, 0))
    per_step = _FIRST_SPIKE_SPAN / steps
    return (steps - first) * per_step, lambda gradient: gradient * effect * per_step


_DECODERS: dict[Decoder, Callable[[Array], _Scored]] = {
    "rate": _rate,
    "first_spike": _first_spike,
    "mean": _mean,
    "max": _max,
    "softmax": _softmax,
}
