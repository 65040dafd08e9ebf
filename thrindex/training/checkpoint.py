"""The state of a training after an epoch, as an `.npz` of plain arrays and one JSON text."""

import json
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from thrindex.diagnostics import Code, Error, error
from thrindex.numerics.arrays import Array
from thrindex.storage.files import reading, writing
from thrindex.training.optimizer import Adam
from thrindex.training.parameters import Parameter

VERSION = 1
Row = dict[str, Any]
"""An epoch's line of the metrics file."""


@dataclass
class Progress:
    identity: dict[str, str]
    """What must stay the same for a training to go on, by what a message would call it."""
    best: list[Array] = field(default_factory=list)
    history: list[Row] = field(default_factory=list)
    first_loss: float = 0


def set_aside(path: Path) -> None:
    """A training that starts afresh keeps the checkpoint that it finds, in case `--resume` was forgotten."""
    if path.is_file():
        with reading(path) as old, writing(path.with_suffix(".previous.npz")) as new:
            shutil.copyfileobj(old, new)


def save_checkpoint(path: Path, progress: Progress, parameters: Sequence[Parameter], adam: Adam) -> None:
    facts = {
        "version": VERSION,
        "identity": progress.identity,
        "history": progress.history,
        "first_loss": progress.first_loss,
        "steps": adam.steps,
        "units": [each.unit for each in parameters],
    }
    arrays: dict[str, Any] = _arrays(progress, parameters, adam)
    with writing(path) as file:
        np.savez(file, facts=np.array(json.dumps(facts)), **arrays)


def restore_checkpoint(path: Path, progress: Progress, parameters: Sequence[Parameter], adam: Adam) -> None:
    """Fills all three in place."""
    if not path.exists():
        fix = "leave out `--resume` to start, or give the output of the training that was stopped"
        raise error(Code.FILE_NOT_FOUND, f"there is no checkpoint `{path}` to resume from", fix=fix)
    try:
        with reading(path) as file, np.load(file) as saved:
            facts = json.loads(saved["facts"].item())
            if facts["version"] != VERSION:
                message = (
                    f"`{path}` has checkpoint version {facts['version']!r:.20}, "
                    f"and this release reads {VERSION}"
                )
                raise error(Code.FORMAT_VERSION, message, fix="upgrade thrindex")
            for what, own in progress.identity.items():
                if facts["identity"][what] != own:
                    fix = "resume with the command that began it, or leave out `--resume` to start again"
                    raise error(Code.CHECKPOINT, f"the checkpoint `{path}` is from {what}", fix=fix)
            progress.best = [each.values.copy(order="K") for each in parameters]
            for name, array in _arrays(progress, parameters, adam).items():
                if (stored := saved[name]).shape != array.shape or not np.isfinite(stored).all():
                    raise ValueError(f"`{name}` does not fit")
                array[...] = stored
            progress.history[:] = [
                {**row, "epoch": int(row["epoch"]), "best": int(row["best"])} for row in facts["history"]
            ]
            progress.first_loss, adam.steps = float(facts["first_loss"]), int(facts["steps"])
            for each, unit in zip(parameters, facts["units"], strict=True):
                each.unit = float(unit)
                each.clip()  # The kernels trust a delay's bounds.
            if [row["epoch"] for row in progress.history] != list(range(max(len(progress.history), 1))):
                raise ValueError("its epochs are out of order")
    except Error:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        EOFError,
        OSError,
        RuntimeError,
        zipfile.BadZipFile,
    ) as fault:
        fix = "leave out `--resume` to start again"
        raise error(
            Code.INTEGRITY, f"`{path}` is not a whole checkpoint", cause=str(fault)[:200], fix=fix
        ) from None


def _arrays(progress: Progress, parameters: Sequence[Parameter], adam: Adam) -> dict[str, Array]:
    return {
        f"{kind}.{number}": array
        for number, (each, best) in enumerate(zip(parameters, progress.best, strict=True))
        for kind, array in (
            ("now", each.values),
            ("best", best),
            ("mean", adam.means[each]),
            ("square", adam.squares[each]),
        )
    }
