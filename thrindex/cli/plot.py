"""`thrc plot`."""

import warnings
from argparse import Namespace
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from thrindex.cli.opening import open_model
from thrindex.cli.reading import SharedData, show_notes
from thrindex.cli.terminal import progress_bar, show, working
from thrindex.data.batch import blamed_on
from thrindex.data.dataset import Dataset
from thrindex.data.demo import demo_input
from thrindex.data.options import checked_options
from thrindex.diagnostics import Code, counted, error
from thrindex.model import Model
from thrindex.numerics.arrays import Array
from thrindex.plot import canvas, plot_sweep, plot_training
from thrindex.plot.history import read_history
from thrindex.plot.kinds import STRUCTURE, plot_structure
from thrindex.runtime.plotting import to_record
from thrindex.storage.files import refuse_overwriting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = (".csv", ".tsv", ".txt")
_FOR_RUNS = {"show": "--show", "sample": "--sample", "window": "--window"}
_FOR_MODELS = {
    "kind": "--kind",
    "compare": "--compare",
    "data": "--input",
    "defines": "-D",
    "dt": "--dt",
    "target": "--target",
}


def execute(arguments: Namespace) -> None:
    canvas.require_matplotlib()
    is_table = arguments.file.suffix.lower() in _TABLES
    kind, figure, read = _of_table(arguments) if is_table else _of_model(arguments)
    output = arguments.output or arguments.file.with_suffix(f".{kind}.png")
    refuse_overwriting(output, chain([arguments.file], read))
    if arguments.size:
        figure.set_size_inches(arguments.size)
    with warnings.catch_warnings(record=True) as caught, working(f"drawing {output}"):
        warnings.simplefilter("always", UserWarning)
        canvas.save_figure(figure, output, arguments.dpi)
    notes = list(dict.fromkeys(str(each.message) for each in caught))
    show([[("note: ", "bold yellow"), note] for note in notes[:3]], stderr=True)
    show([[("wrote ", "bold green"), str(output)]], stderr=True)


def _refuse(arguments: Namespace, options: dict[str, str], what: str) -> None:
    for name, option in options.items():
        if getattr(arguments, name):
            raise error(Code.RUN_OPTION, f"`{option}` does not apply to {what}", fix="leave it out")


def _of_table(arguments: Namespace) -> tuple[str, "Figure", Iterable[Path]]:
    _refuse(arguments, _FOR_MODELS | _FOR_RUNS, "a table")
    kind, rows = read_history(arguments.file, checked_options(decimal=arguments.decimal).decimal)
    with blamed_on(f"`{arguments.file}`"):
        return kind, (plot_training if kind == "training" else plot_sweep)(rows), ()


def _of_model(arguments: Namespace) -> tuple[str, "Figure", Iterable[Path]]:
    kind, sample = arguments.kind or "raster", arguments.sample or 0
    if kind in STRUCTURE:
        _refuse(arguments, _FOR_RUNS, f"a plot of the {kind}")
    if kind == "graph":
        _refuse(arguments, {"size": "--size"}, "the graph, whose boxes set its size")
    shared = None if arguments.data is None else SharedData(arguments)
    built = open_model(arguments, shared.batches if shared else None)
    models = [_authored(built), built] if arguments.compare else [built]
    networks = [model.network for model in models]
    if kind in STRUCTURE:
        return kind, plot_structure(kind, networks), built.files

    shown, records = to_record(
        networks, kind, [name for names in arguments.show for name in names.split(",")]
    )
    demo, remark, results = None if shared else demo_input(networks[0], arguments.seed), "", []
    if demo is not None:
        remark = f"random demo input (seed {arguments.seed})"
        show([[f"no --input was given, so this is a {remark}"]], stderr=True)
    read: Iterable[Path] = built.files
    for model, record in zip(models, records, strict=True):
        x = demo
        if shared:
            data = shared.fitted(model.network)
            (x, remark), read = _sample(data, sample), chain(built.files, data.source.files)
            if model is built:
                show_notes(data)
        with progress_bar(model.name) as progress:
            results.append(
                model.run(x, record=record, seed=arguments.seed, first_sample=sample, progress=progress)
            )
    beside = results[1] if arguments.compare else None
    figure = results[0].plot(kind, show=shown, window_ms=arguments.window, beside=beside)
    if remark:
        figure.texts[0].set_text(f"{figure.get_suptitle()}, {canvas.plain(remark, 45)}")
    return kind, figure, read


def _authored(built: Model) -> Model:
    from thrindex.retarget import as_authored

    if (network := as_authored(built)) is built.network:
        raise error(
            Code.RUN_OPTION, "there is no build to compare the model with", fix="give `--dt` or `--target`"
        )
    return Model(built.design, network)


def _sample(data: Dataset, number: int) -> tuple[Array, str]:
    """And what the title says of it. The data is read no further than its batch."""
    for batch in data.batches():
        if (place := number - batch.first) < len(batch.x):
            origin = batch.origins[place]
            text = origin._replace(file=Path(origin.file).name).name
            if batch.y is not None:
                label = int(batch.y[place])
                text += f", label {dict(enumerate(data.classes or ())).get(label, label)}"
            return batch.x[place], text
    message = f"`{data.name}` has {counted(data.tally.samples, 'sample')}, so there is no sample {number:,}"
    raise error(Code.RUN_OPTION, message, fix="samples are counted from 0")
