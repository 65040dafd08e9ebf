"""The labelled samples of a training: held in memory, split, and jittered."""

import hashlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thrindex.data import inputs
from thrindex.data.batch import Batch, blamed_on
from thrindex.data.dataset import Dataset
from thrindex.data.held import Held
from thrindex.ir.network import Network
from thrindex.ir.recipe import Recipe
from thrindex.numerics.arrays import Array


class Samples:
    """At the steps of `network`, flat, and with every label checked."""

    def __init__(self, data: Dataset, network: Network) -> None:
        declared, classes = inputs.declared_input(network, True), network.layers[network.output].size
        assert declared is not None
        self.shape, digest = declared.shape, hashlib.blake2b()

        def fitted() -> Iterator[Batch]:
            for batch in data.batches():
                labels = batch.labels(classes)
                with blamed_on(f"`{batch.origins[0].file}`"):
                    x, _ = inputs.batch_of(batch.x, network, declared)
                digest.update(labels.tobytes())
                yield batch._replace(x=x)

        self.held = Held(fitted())
        for cells, values in self.held.samples:
            digest.update(cells.tobytes() + values.tobytes())
        assert self.held.y is not None
        self.labels, self.digest = self.held.y, digest.hexdigest()

    def split(self, share: float, seed: int) -> tuple[Array, Array]:
        """Those to train on, and those held out: that share of each class, rounded down."""
        order = np.random.default_rng([seed, 0]).permutation(len(self.labels))
        is_held = np.zeros(len(order), bool)
        for label in np.unique(self.labels):
            own = order[self.labels[order] == label]
            is_held[own[: math.floor(len(own) * share + 1e-9)]] = True
        return np.flatnonzero(~is_held), np.flatnonzero(is_held)


class Jitter(NamedTuple):
    """For each sample of a batch."""

    shifts: Array
    """`[sample, 1 + axes]`: steps later, and channels or rows and columns further."""
    speeds: Array

    @staticmethod
    def draw(random: np.random.Generator, count: int, recipe: Recipe, axes: int, per_step: float) -> "Jitter":
        """`per_step` is the steps of dt in one of the author's. An image's first axis stays put."""
        most = np.array(
            [
                round(recipe.time_jitter * per_step),
                *[0] * (axes > 1),
                *[recipe.channel_jitter] * max(axes - 1, 1),
            ]
        )
        shifts = random.integers(-most, most + 1, (count, len(most)))
        return Jitter(shifts, 1 + recipe.time_stretch * random.uniform(-1, 1, count))

    def apply(self, x: Array, part: slice, shape: tuple[int, ...]) -> Array:
        """What moves out of the window is lost, and zeros move in. Stretching repeats or skips steps."""
        shifts, speeds = self.shifts[part], self.speeds[part]
        if not shifts.any() and (speeds == 1).all():
            return x
        steps = x.shape[1]
        given, moved = x.reshape(len(x), steps, *shape), np.zeros((len(x), steps, *shape), x.dtype)
        for old, new, (later, *further), speed in zip(given, moved, shifts.tolist(), speeds, strict=True):
            origins = np.floor((np.arange(steps) - later + 0.5) * speed).astype(np.intp)
            first, stop = np.searchsorted(origins, (0, steps))
            taken = tuple(
                slice(max(-by, 0), max(n - max(by, 0), 0)) for by, n in zip(further, shape, strict=True)
            )
            put = tuple(
                slice(max(by, 0), max(n - max(-by, 0), 0)) for by, n in zip(further, shape, strict=True)
            )
            new[first:stop, *put] = old[origins[first:stop], *taken]
        return moved.reshape(x.shape)
