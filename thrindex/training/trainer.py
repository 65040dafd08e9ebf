"""The epochs of a training: steps, validation of the sealed model, and checkpoints."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from thrindex.artifact.archive import network_digest
from thrindex.artifact.records import to_json
from thrindex.diagnostics import Code, Error, error, listed
from thrindex.ir.network import Network
from thrindex.ir.recipe import Recipe
from thrindex.model import Model
from thrindex.numerics.arrays import Array
from thrindex.storage.tables import write_table
from thrindex.training.checkpoint import Progress, Row, restore_checkpoint, save_checkpoint, set_aside
from thrindex.training.initialise import growth, measure, scale_weights, set_units
from thrindex.training.learner import Learner
from thrindex.training.optimizer import phase_at
from thrindex.training.samples import Samples
from thrindex.training.stepper import Stepper

_PROBE_SAMPLES = 32
_SCORED_BYTES = 32 << 20
_SILENT_STEPS = 300
"""For this long a silent output may still be on its way up to the threshold."""
_DIVERGED = 20
"""Times the loss, or the size of the weights, at the start."""


class Files(NamedTuple):
    """What a training writes."""

    artifact: Path
    checkpoint: Path
    metrics: Path

    @staticmethod
    def beside(artifact: Path) -> "Files":
        return Files(artifact, artifact.with_suffix(".checkpoint.npz"), artifact.with_suffix(".metrics.csv"))


class Trainer:
    def __init__(
        self,
        learner: Learner,
        recipe: Recipe,
        samples: Samples,
        held_out: Samples | None,
        threads: int,
        files: Files | None,
    ) -> None:
        """Without `held_out`, the recipe's share of the samples is held out."""
        self.learner, self.recipe, self.samples, self.threads, self.files = (
            learner,
            recipe,
            samples,
            threads,
            files,
        )
        self.stepper = Stepper(learner, recipe, threads)
        self.training, own = samples.split(0 if held_out else recipe.validation, recipe.seed)
        self.held_out, self.validation = (
            held_out or samples,
            np.arange(len(held_out.labels)) if held_out else own,
        )
        self.steps_per_epoch = -(-len(self.training) // recipe.batch_size)
        self._probe = samples.held[self._order(0)[:_PROBE_SAMPLES]]
        self._silent_steps = 0
        identity = {
            "another model": network_digest(learner.authored)
            + "".join(each.name for each in learner.parameters),
            "another target or dt": json.dumps([to_json(learner.goal.target, str), str(learner.goal.dt)]),
            "other data": samples.digest + self.held_out.digest,
            "another seed": str(recipe.seed),
            "another validation split": str(len(self.validation)),
        }
        self.progress = Progress(identity)

    def start(self) -> None:
        """Epoch 0 is the model before any step, which a fine-tuning has to beat."""
        started = time.perf_counter()
        if self.files:
            set_aside(self.files.checkpoint)
        if self.recipe.initial_activity:
            scale_weights(self.learner, self.stepper.engine, self._probe, self.recipe.initial_activity)
        set_units(self.learner)
        rates = measure(self.learner, self.stepper.engine, self._probe)
        self._finish_epoch(0, None, None, [rates[n] for n in self.stepper.spiking], 0, started)

    def resume(self, path: Path) -> None:
        restore_checkpoint(path, self.progress, self.learner.parameters, self.stepper.adam)

    def epoch(self, report: Callable[[int], None]) -> Row:
        """The next one. `report` is told the steps that have been taken in all."""
        recipe, progress, started = self.recipe, self.progress, time.perf_counter()
        epoch, size = len(progress.history), recipe.batch_size
        order, outcomes = self._order(epoch), []
        for number in range(self.steps_per_epoch):
            step = (epoch - 1) * self.steps_per_epoch + number
            phase = phase_at(step, recipe.epochs * self.steps_per_epoch, recipe)
            chosen, first = (
                order[number * size : (number + 1) * size],
                (epoch - 1) * len(order) + number * size,
            )
            outcomes.append(outcome := self.stepper.step(self.samples, chosen, first, phase))
            if not (math.isfinite(outcome.loss) and math.isfinite(outcome.norm)):
                what = "gradient" if math.isfinite(outcome.loss) else "loss"
                raise self._diverged(epoch, f"the {what} is no longer finite")
            if step == 0:
                progress.first_loss = max(outcome.loss / len(chosen), 1)
            report(step + 1)
        loss, correct, rates, norm = (
            np.sum(each, axis=0) / len(order) for each in zip(*outcomes, strict=True)
        )
        if loss > _DIVERGED * progress.first_loss:
            raise self._diverged(epoch, f"the loss rose from {progress.first_loss:.3g} to {loss:.3g}")
        # Counts of spikes are bounded, and so is their loss, however far the weights have run away.
        classes = self.learner.network.layers[self.learner.network.output].size
        if loss > 0.99 * math.log(max(classes, 2)) and (grown := growth(self.learner.parameters)) > _DIVERGED:
            raise self._diverged(
                epoch, f"weights grew {grown:.3g} times, and the loss is no better than a guess's"
            )
        is_mute = self.learner.network.output in self._silent(rates)
        self._silent_steps = (self._silent_steps + self.steps_per_epoch) * is_mute
        if self._silent(rates) and (norm == 0 < loss or self._silent_steps > _SILENT_STEPS):
            raise self._silence(rates, f"in epoch {epoch}")
        rate = phase.rate * recipe.rate
        return self._finish_epoch(epoch, float(loss), float(correct), rates.tolist(), rate, started)

    def best(self) -> Model:
        """Ends the training."""
        for each, values in zip(self.learner.parameters, self.progress.best, strict=True):
            each.values[...] = values
            each.clip()
        model, output = self._sealed(), self.learner.network.output
        if (self._predictions(model, self.samples, self._order(0)[: 8 * _PROBE_SAMPLES]) < 0).all():
            rates = measure(self.learner, self.stepper.engine, self._probe)
            raise self._silence([rates[n] * (n != output) for n in self.stepper.spiking], "after training")
        return model

    def accuracy(self, model: Model, samples: Samples, chosen: Array) -> float:
        return float(np.mean(self._predictions(model, samples, chosen) == samples.labels[chosen]))

    def _predictions(self, model: Model, samples: Samples, chosen: Array) -> Array:
        size = max(_SCORED_BYTES // (math.prod(samples.held.shape) * samples.held.dtype.itemsize), 1)
        parts = (
            model.run(
                self._shaped(samples.held[chosen[n : n + size]]), threads=self.threads, first_sample=n
            ).prediction
            for n in range(0, len(chosen), size)
        )
        return np.concatenate(list(parts))

    def _shaped(self, x: Array) -> Array:
        return x.reshape(*x.shape[:2], *self.samples.shape)

    def _sealed(self) -> Model:
        def calibration(_: Network) -> list[Array]:
            return [self._shaped(self._probe)]

        return self.learner.sealed(calibration)

    def _order(self, epoch: int) -> Array:
        return np.random.default_rng([self.recipe.seed, 1, epoch]).permutation(self.training)

    def _finish_epoch(
        self,
        epoch: int,
        loss: float | None,
        correct: float | None,
        rates: list[float],
        rate: float,
        started: float,
    ) -> Row:
        """The latest of the best epochs is kept; without validation, the last."""
        progress, parameters, accuracy = self.progress, self.learner.parameters, None
        if not all(np.isfinite(each.values).all() for each in parameters):
            raise self._diverged(epoch, "a parameter is no longer finite")
        if len(self.validation) or epoch == 0:
            sealed = self._sealed()  # Whatever the target refuses is better known at the start.
            if len(self.validation):
                accuracy = self.accuracy(sealed, self.held_out, self.validation)
        is_best = accuracy is None or all(accuracy >= row["validation_accuracy"] for row in progress.history)
        if is_best:
            progress.best = [each.values.copy(order="K") for each in parameters]
        names = (self.learner.network.layers[n].name for n in self.stepper.spiking)
        row = {
            "epoch": epoch,
            "loss": loss,
            "accuracy": correct,
            "validation_accuracy": accuracy,
            "learning_rate": rate,
        }
        row |= {"seconds": time.perf_counter() - started, "best": int(is_best)}
        row |= {f"rate_{name}": float(each) for name, each in zip(names, rates, strict=True)}
        progress.history.append(row)
        if self.files:
            save_checkpoint(self.files.checkpoint, progress, parameters, self.stepper.adam)
            write_table(self.files.metrics, progress.history)
        return row

    def _silent(self, rates: Array | list[float]) -> list[int]:
        return [number for number, rate in zip(self.stepper.spiking, rates, strict=True) if rate == 0]

    def _silence(self, rates: Array | list[float], when: str) -> Error:
        layers = self.learner.model.design.layers
        silent = [layers[number] for number in self._silent(rates)] or [layers[self.learner.network.output]]
        message = f"the network is silent: {listed((each.name for each in silent), 'and')} never fired {when}"
        history = self.progress.history
        if not self._probe.any():
            cause, fix = "the input is all zeros", "check the data, its time unit, and that it lies within T"
        elif history[0].get(f"rate_{silent[0].name}"):
            cause, fix = "it did fire before training", "lower `learning_rate`, or `rate_penalty`"
        else:
            cause = "its input stays below its threshold, and only weights that are learned are scaled up"
            fix = "give it `weights = learn(kaiming())`, widen their bounds, or lower its threshold"
        return error(Code.SILENT, message, silent[0].span, "silent", cause=cause, fix=fix + self._kept())

    def _diverged(self, epoch: int, cause: str) -> Error:
        fix = (
            f"lower `learning_rate` from {self.recipe.rate:g}, or bound what is learned with `min` and `max`"
        )
        return error(
            Code.DIVERGED, f"the training diverged in epoch {epoch}", cause=cause, fix=fix + self._kept()
        )

    def _kept(self) -> str:
        epoch = len(self.progress.history) - 1
        return (
            f"; `{self.files.checkpoint}` keeps epoch {epoch}, for `--resume`"
            if self.files and epoch > 0
            else ""
        )
