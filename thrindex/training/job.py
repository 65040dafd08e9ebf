"""A whole training, as Python users and `thrc train` call it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from thrindex.activity import dataset_for
from thrindex.api import compile
from thrindex.data import inputs
from thrindex.data.options import Options
from thrindex.data.splits import splits_of
from thrindex.diagnostics import Code, error, listed
from thrindex.model import FilePath, Model
from thrindex.runtime.batch import Progress
from thrindex.storage.files import refuse_overwriting
from thrindex.training.checkpoint import Row
from thrindex.training.learner import Learner, goal_of
from thrindex.training.samples import Samples
from thrindex.training.settings import rate_for, recipe_of
from thrindex.training.trainer import Files, Trainer

_LUCK = 0.03
"""The accuracy by which a guess may beat the share of the commonest class."""


@dataclass(frozen=True, repr=False)
class Training:
    """Every accuracy here but those of `history` under `accuracy` is that of a sealed model."""

    model: Model
    history: list[Row]
    """The rows of the metrics file, from epoch 0, which is before any step."""
    epoch: int
    """The one that `model` is from."""
    validation_accuracy: float | None
    test_accuracy: float | None
    samples: tuple[int, int, int]
    """How many there were for training, validation and the test."""
    notes: list[str]

    def plot(self) -> Any:
        """The curves, as a matplotlib figure."""
        from thrindex.plot import plot_training

        return plot_training(self.history)

    def __repr__(self) -> str:
        known = {"validation": self.validation_accuracy, "test": self.test_accuracy}
        scores = "".join(f", {name} {value:.2%}" for name, value in known.items() if value is not None)
        return f"<Training of {self.model.name}: epoch {self.epoch} of {len(self.history) - 1}{scores}>"


def train(
    model: Model | FilePath,
    data: Any,
    output: FilePath | None = None,
    *,
    validation_data: Any = None,
    test_data: Any = None,
    data_options: Options | None = None,
    target: str | None = None,
    dt: str | None = None,
    round_delays: bool = False,
    threads: int = 0,
    resume: bool = False,
    progress: Progress | None = None,
    on_epoch: Callable[[Row], None] | None = None,
    **settings: Any,
) -> Training:
    """Train what `model` marks with `learn`. `settings` replace those of its `train` block.

    The data are what `thrindex.read` takes or returns, or a pair `(x, y)`. A folder that holds `train` and
    perhaps `valid` and `test` gives all three. The test data is scored once, after the epoch has been picked.
    With an `output`, the model is saved there, with its metrics and a checkpoint beside it.
    """
    sources = [] if isinstance(model, Model) else [Path(model)]
    model = model if isinstance(model, Model) else compile(model)
    recipe, threads = recipe_of(model.design, settings), inputs.threads_option(threads)
    files = None if output is None else Files.beside(Path(output))
    if resume and not files:
        raise error(Code.RUN_OPTION, "`resume` needs the `output` of the training that was stopped")
    learner = Learner(model, goal_of(model, target, dt, round_delays), recipe)

    given = [
        own if own is not None else found
        for own, found in zip((None, validation_data, test_data), splits_of(data), strict=True)
    ]
    sets = [None if each is None else dataset_for(learner.network, each, data_options) for each in given]
    if files:
        read = [*sources, *model.files, *(path for each in sets if each for path in each.source.files)]
        for path in files:
            refuse_overwriting(path, read)
    samples, held_out, test = (Samples(each, learner.network) if each else None for each in sets)
    assert samples is not None
    notes = [note for each in sets if each for note in each.notes]
    is_fresh = any(each.is_drawn and each.use.role == "weights" for each in learner.parameters)
    if is_fresh and recipe.learning_rate is None and (rate := rate_for(len(samples.labels))) != recipe.rate:
        recipe = recipe._replace(learning_rate=rate)
        notes.append(f"with so few samples `learning_rate` was {rate:.2g}; `--learning-rate` sets another")

    trainer = Trainer(learner, recipe, samples, held_out, threads, files)
    history, steps = trainer.progress.history, recipe.epochs * trainer.steps_per_epoch
    if files and resume:
        trainer.resume(files.checkpoint)
    else:
        trainer.start()
    report = on_epoch or (lambda _: None)
    for row in history:
        report(row)
    while len(history) <= recipe.epochs:
        report(trainer.epoch(lambda done: progress(done, steps) if progress else None))

    kept = next(row for row in reversed(history) if row["best"])
    trained = trainer.best()
    notes += _doubts(trainer, kept["epoch"])
    if files:
        trained.save(files.artifact)
    test_accuracy = trainer.accuracy(trained, test, np.arange(len(test.labels))) if test else None
    counts = len(trainer.training), len(trainer.validation), len(test.labels) if test else 0
    return Training(
        trained, history, kept["epoch"], kept["validation_accuracy"], test_accuracy, counts, notes
    )


def _doubts(trainer: Trainer, kept: int) -> Iterator[str]:
    """What the accuracies of a finished training would hide."""
    labels, checked = trainer.samples.labels[trainer.training], trainer.held_out.labels[trainer.validation]
    guess = np.bincount(labels).max() / len(labels)
    reached = max(trainer.progress.history[epoch]["accuracy"] or 0 for epoch in (kept, -1))
    if kept == 0:
        yield "no epoch did as well as the model before training, which is kept: try a lower `learning_rate`"
    elif reached < min(guess + _LUCK, (guess + 1) / 2):
        yield (
            f"training reached {reached:.1%}, and always naming the commonest class gives {guess:.1%}: "
            "try more `epochs`, another `learning_rate` or another `seed`"
        )
    if not len(checked):
        yield "no samples were held out for validation, so the last epoch is kept"
    elif missing := [str(each) for each in np.setdiff1d(labels, checked)]:
        which = f"class {listed(missing)}"
        yield f"the validation accuracy covers no sample of {which}: raise `validation`, or give other data"
