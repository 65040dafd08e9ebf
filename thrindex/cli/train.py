"""`thrc train`."""

import json
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from thrindex.api import compile
from thrindex.cli.arguments.training import SETTINGS
from thrindex.cli.inspect import size_summary, time_fact
from thrindex.cli.reading import data_options
from thrindex.cli.terminal import Line, fact, progress_bar, show, show_diagnostics, working
from thrindex.diagnostics import counted
from thrindex.ir.recipe import require_key
from thrindex.storage.files import refuse_overwriting
from thrindex.training.checkpoint import Row
from thrindex.training.job import Training, train
from thrindex.training.trainer import Files


def settings_of(arguments: Namespace) -> dict[str, Any]:
    flags = {name: getattr(arguments, name) for name in SETTINGS if getattr(arguments, name) is not None}
    for key, _ in arguments.set:
        require_key(key)
    return dict(arguments.set) | flags


def execute(arguments: Namespace) -> None:
    with working(f"opening {arguments.file}"):
        model = compile(arguments.file, defines=dict(arguments.defines))
    show_diagnostics(model.warnings)
    refuse_overwriting(arguments.output, [arguments.file])
    started, files, finished = time.perf_counter(), Files.beside(arguments.output), []

    def on_epoch(row: Row) -> None:
        finished.append(row["epoch"])
        show([_epoch_line(row)], stderr=True)

    try:
        with progress_bar(model.name) as progress:
            training = train(
                model,
                arguments.data,
                arguments.output,
                validation_data=arguments.validation_data,
                test_data=arguments.test,
                data_options=data_options(arguments),
                progress=progress,
                on_epoch=on_epoch,
                **{
                    name: getattr(arguments, name)
                    for name in ("target", "dt", "round_delays", "threads", "resume")
                },
                **settings_of(arguments),
            )
    except KeyboardInterrupt:
        kept = [f"`{files.checkpoint}` keeps every finished epoch: add `--resume` to go on"]
        show([kept] * bool(finished), stderr=True)
        raise
    show(([("advisory", "bold cyan"), f" {note}"] for note in training.model.advisories), stderr=True)
    show(([("note: ", "bold yellow"), note] for note in training.notes), stderr=True)
    seconds = time.perf_counter() - started
    if arguments.json:
        print(
            json.dumps(
                _as_json(training, seconds) | {name: str(path) for name, path in files._asdict().items()}
            )
        )
    else:
        show(_summary(training, seconds, files.artifact, files.metrics))


def _epoch_line(row: Row) -> Line:
    parts = [f"epoch {row['epoch']:>3}"]
    parts += (
        ["before training          "]
        if row["loss"] is None
        else [f"loss {row['loss']:<7.4f}", f"train {row['accuracy']:>6.1%}"]
    )
    parts += [] if row["validation_accuracy"] is None else [f"validation {row['validation_accuracy']:>6.1%}"]
    return [
        "  ".join([*parts, f"{row['seconds']:.1f} s"]),
        ("  best" * (row["best"] and len(parts) > 3), "green"),
    ]


def _as_json(training: Training, seconds: float) -> dict[str, Any]:
    return {
        "epoch": training.epoch,
        "epochs": len(training.history) - 1,
        "validation_accuracy": training.validation_accuracy,
        "test_accuracy": training.test_accuracy,
        "samples": dict(zip(("training", "validation", "test"), training.samples, strict=True)),
        "seconds": seconds,
    }


def _summary(training: Training, seconds: float, artifact: Path, metrics: Path) -> list[Line]:
    network, (trained_on, *counts) = training.model.network, training.samples
    scores = zip(
        ("validation", "test"), (training.validation_accuracy, training.test_accuracy), counts, strict=True
    )
    epochs = counted(len(training.history) - 1, "epoch")
    return [
        fact("model", (size_summary(network), "bold")),
        time_fact(network),
        fact(
            "trained",
            f"{epochs} of {counted(trained_on, 'sample')} in {seconds:.1f} s; kept epoch {training.epoch}",
        ),
        *(
            fact(
                f"{name} accuracy",
                (f"{accuracy:.1%}", "bold green"),
                f" ({round(accuracy * count):,} of {count:,})",
            )
            for name, accuracy, count in scores
            if accuracy is not None
        ),
        fact("wrote", f"{artifact}, with its metrics in {metrics}"),
    ]
