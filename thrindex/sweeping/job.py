"""A whole sweep, as Python users and `thrc sweep` call it."""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from thrindex.data import inputs
from thrindex.data.options import Options
from thrindex.data.splits import splits_of
from thrindex.diagnostics import Code, Error, error
from thrindex.evaluation import score
from thrindex.model import FilePath, Model
from thrindex.runtime.batch import usable_cores
from thrindex.storage.files import refuse_overwriting
from thrindex.storage.tables import write_table
from thrindex.sweeping.grid import points_of, values_of
from thrindex.sweeping.point import Outcome, Point, failed
from thrindex.sweeping.variants import Data, Variants
from thrindex.sweeping.workers import cluster_workers, local_workers
from thrindex.training.settings import recipe_of

Row = dict[str, Any]
_RETIMED = "--dt"
"""The axis of retiming, apart from any definition of dt."""
_PARTS = 10
"""Of the model's T, where the lengths are ours to choose."""


@dataclass(frozen=True, repr=False)
class Sweep:
    rows: list[Row]
    """For each point, its definitions and then `T`, `dt_ms`, `accuracy`, `synaptic_ops` and `error`."""
    models: list[Model | None]
    """For each point, what was trained there."""
    is_trained: bool
    """If so, the accuracies are on validation samples."""

    def shortest(self, accuracy: float) -> Row | None:
        """The point with the fewest steps that reaches this accuracy; among several, the cheapest."""
        reaching = (row for row in self.rows if row["accuracy"] is not None and row["accuracy"] >= accuracy)
        return min(reaching, key=lambda row: (row["T"], row["synaptic_ops"]), default=None)

    def plot(self) -> Any:
        """A matplotlib figure."""
        from thrindex.plot import plot_sweep

        return plot_sweep(self.rows)

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.rows):,} points>"


def sweep(
    model: Model | FilePath,
    data: Any,
    over: Mapping[str, Any] | None = None,
    *,
    dt: Any = None,
    accuracy: float | None = None,
    train: bool = False,
    target: str | None = None,
    round_delays: bool = False,
    validation_data: Any = None,
    data_options: Options | None = None,
    output: FilePath | None = None,
    keep: FilePath | None = None,
    jobs: int = 0,
    threads: int = 1,
    scheduler: str | None = None,
    on_row: Callable[[Row], None] | None = None,
    **settings: Any,
) -> Sweep:
    """Score `model` at every combination of the values in `over`, retimed to each of `dt`.

    With an `accuracy` and no T among them, T is searched for the shortest that reaches it. A model is trained
    at each point if `train` is set or it is not trained yet, with `settings` as in `thrindex.train`.
    `output` is a CSV file that grows as points finish, and `keep` a folder for the trained artifacts.
    """
    axes = {name: values_of(name, given) for name, given in (over or {}).items()}
    fixed = {name: values[0] for name, values in axes.items() if len(values) == 1 and name != "T"}
    axes = {name: values for name, values in axes.items() if name not in fixed}
    if clash := next((name for name in axes if name in ("dt_ms", *Outcome._fields)), None):
        raise error(Code.RUN_OPTION, f"`{clash}` is a column of a sweep's table", fix="rename the param")
    if accuracy is not None and not 0 < accuracy <= 1:
        raise error(
            Code.RUN_OPTION, f"an accuracy is a fraction up to 1, not {accuracy}", fix="write 0.9 or 90%"
        )
    if not (axes or dt or accuracy):
        raise error(
            Code.RUN_OPTION,
            "there is nothing to sweep",
            fix="give `-D T=10,20,40`, `--dt 1ms,2ms` or `--accuracy`",
        )
    variants = Variants(model, fixed, target, round_delays)
    variants.require_definable([*fixed, *axes])
    base, train = variants.base, train or variants.is_untrained
    recipe = recipe_of(base.design, settings)
    if not train and (
        unused := [
            *settings.keys() - {"seed"},
            *["keep"] * bool(keep),
            *["validation_data"] * (validation_data is not None),
        ]
    ):
        raise error(Code.RUN_OPTION, f"`{unused[0]}` is for a sweep that trains", fix="add `--train`")

    given = list(splits_of(data)[:2] if train else (data, None))
    given[1] = given[1] if validation_data is None else validation_data
    searches = accuracy is not None and "T" not in axes
    sets = [
        Data(each, base.network, data_options or Options(), searches or "T" in axes)
        for each in given
        if each is not None
    ]
    if output:
        refuse_overwriting(
            Path(output), [*base.files, *(path for each in sets for path in each.source.files)]
        )
    points = points_of({_RETIMED: [None] if dt is None else values_of("dt", dt)} | axes)
    if searches:
        wanted = None if train else accuracy
        points = [
            point | {"T": str(n)}
            for point in points
            for n in _lengths(variants, point, sets[0], wanted, recipe.seed)
        ]
    threads = inputs.threads_option(threads, least=1)
    jobs = inputs.whole_option(jobs, "jobs", most=4096) or max(usable_cores() // threads, 1)

    rows = [
        {name: text for name, text in point.items() if name not in (_RETIMED, "T", "dt")} for point in points
    ]
    outcomes: dict[int, Outcome] = {}

    def prepared(number: int) -> Point:
        point = dict(points[number])
        step = point.pop(_RETIMED)
        rows[number] |= {"T": point.get("T"), "dt_ms": step}  # As typed, unless the model can be built.
        authored = variants.authored(point)
        built = variants.built(authored, step, any_delays=train)  # Training puts learned ones on the grid.
        rows[number] |= {"T": built.T, "dt_ms": built.dt_ms}
        training, *validation = (each.labelled(built.network, authored.design.steps) for each in sets)
        arguments = settings | variants.goal(step) if train else None
        return Point(
            authored if train else built,
            training,
            next(iter(validation), None),
            arguments,
            threads,
            recipe.seed,
        )

    def finish(number: int, outcome: Outcome) -> None:
        outcomes[number] = outcome
        rows[number] |= {
            "accuracy": outcome.accuracy,
            "synaptic_ops": outcome.synaptic_ops,
            "error": outcome.error,
        }
        if keep and outcome.trained:
            _keep(Path(keep), number, points[number], outcome.trained)
        if output:
            write_table(Path(output), [rows[n] for n in sorted(outcomes)])
        if on_row:
            on_row(rows[number])

    with cluster_workers(scheduler) if scheduler else local_workers(jobs) as workers:
        running: dict[Future[Outcome], int] = {}
        waiting = list(reversed(range(len(points))))
        while waiting or running:
            if waiting and len(running) <= workers.size:
                number = waiting.pop()
                try:
                    running[workers.submit(prepared(number))] = number
                except Error as fault:
                    finish(number, failed(fault))
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                lost = "it was cancelled" if future.cancelled() else future.exception()
                finish(
                    running.pop(future),
                    Outcome(error=f"no worker could run it: {lost}") if lost else future.result(),
                )
    return Sweep(rows, [outcomes[number].trained for number in range(len(points))], train)


def _lengths(
    variants: Variants, point: Mapping[str, Any], data: Data, accuracy: float | None, seed: int
) -> list[int]:
    """Tenths of T, in the author's steps. One pass of a fixed model also finds the first that is accurate."""
    with suppress(Error):  # Then the point itself will fail, and say why.
        authored = variants.authored({name: text for name, text in point.items() if name != _RETIMED})
        built = variants.built(authored, point[_RETIMED], any_delays=accuracy is None)
        steps, ratio = authored.design.steps, built.network.dt / authored.design.dt
        whole = np.arange(ratio.numerator, steps + 1, ratio.numerator)
        lengths = {
            int(whole[-(-len(whole) * part // _PARTS) - 1]) for part in range(1, _PARTS + 1) if len(whole)
        }
        if accuracy:
            curve = score(built, data.fitted(built.network, steps), seed=seed).accuracy_by_step
            lengths.update(
                whole[curve[whole * ratio.denominator // ratio.numerator - 1] >= accuracy][:1].tolist()
            )
        return sorted(lengths) or [steps]
    return [variants.base.design.steps]


def _keep(folder: Path, number: int, point: Mapping[str, Any], model: Model) -> None:
    words = (f"{name.strip('-')}={text}" for name, text in point.items() if text is not None)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        raise error(
            Code.UNWRITABLE, f"cannot make the folder `{folder}`", cause=str(fault.strerror)
        ) from None
    model.save(folder / f"{number + 1}_{re.sub(r'[^A-Za-z0-9_=.-]', '', '_'.join(words))[:100]}.thx")
