"""`thrc encode`."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain

from thrindex.cli.opening import open_model
from thrindex.cli.reading import open_data, show_notes
from thrindex.cli.terminal import progress_bar, show
from thrindex.data.batch import Batch
from thrindex.data.writing import write_rasters
from thrindex.diagnostics import counted, shape_text
from thrindex.ir.design import INPUT
from thrindex.storage.files import refuse_overwriting


def execute(arguments: Namespace) -> None:
    model, path = open_model(arguments), arguments.output
    data = open_data(arguments, model.network)
    refuse_overwriting(path, chain(data.source.files, model.files))
    with progress_bar(data.name) as progress:

        def batches() -> Iterator[Batch]:
            for batch in data.batches():
                yield batch
                progress(int(1000 * batch.done), 1000)

        shape, total, is_labelled = write_rasters(path, batches(), data.classes)
    show_notes(data)
    if is_labelled and path.suffix.lower() == ".npy":
        show([[("note: ", "bold yellow"), "an .npy file holds no labels; an .npz file does"]], stderr=True)
    samples = counted(shape[0], "labelled sample" if is_labelled else "sample")
    spikes = f", {total / shape[0]:,.0f} spikes each" if model.network.source(INPUT).spiking else ""
    show([[("wrote ", "bold green"), f"{path}: {samples} of {shape_text(shape[1:])}{spikes}"]], stderr=True)
