"""The tables that training and sweeps leave: as rows of values, and as files."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thrindex import limits
from thrindex.data.tables import Table
from thrindex.diagnostics import Code, error, listed
from thrindex.numerics.arrays import Array
from thrindex.storage.files import reading

Rows = Sequence[Mapping[str, Any]]

RATE_PREFIX = "rate_"
TRAINING = ("epoch", "loss", "accuracy", "validation_accuracy", "learning_rate", "seconds", "best")
SWEEP = ("T", "dt_ms", "accuracy", "synaptic_ops", "error")
_MARKS = {"sweep": ("T", "dt_ms", "accuracy"), "training": ("epoch", "loss", "accuracy")}
"""The columns by which each is known."""
_MOST_ROWS = 1_000_000


def is_blank(value: Any) -> bool:
    """NaN is how pandas reads an empty cell."""
    return value is None or not str(value).strip() or (isinstance(value, float) and math.isnan(value))


def column(rows: Rows, name: str, is_fraction: bool = False) -> Array:
    """NaN where a value is missing or not finite."""
    values = np.full(len(rows), np.nan)
    for number, row in enumerate(rows):
        try:
            values[number] = math.nan if is_blank(row.get(name)) else float(row[name])
        except (TypeError, ValueError, OverflowError):
            message = f"row {number + 1}: `{name}` is `{str(row[name])[:40]}`, which is not a number"
            raise error(Code.INPUT_VALUES, message) from None
    values[np.isinf(values)] = np.nan
    if is_fraction and (wrong := np.flatnonzero((values < 0) | (values > 1))).size:
        message = f"row {wrong[0] + 1}: `{name}` is {values[wrong[0]]:g}, and must be a fraction from 0 to 1"
        raise error(Code.INPUT_VALUES, message, fix="write 85% as 0.85")
    return values


def read_history(path: Path, decimal: str | None = None) -> tuple[str, Rows]:
    """`training` or `sweep`, by the file's header, and its rows."""

    def heading(rows: list[list[str]]) -> int:
        for number, row in enumerate(rows):
            if _header(row):
                return number + 1
        cause = "; ".join(f"a {kind} file has {listed(marks, 'and')}" for kind, marks in _MARKS.items())
        message = f"`{path}` has the header of neither training metrics nor a sweep"
        raise error(
            Code.UNREADABLE, message, cause=cause, fix="give a file from `thrc train` or `thrc sweep`"
        )

    with (
        reading(path) as file,
        Table(file, str(path), decimal, heading=heading, delimiter=_header_delimiter) as table,
    ):
        found = _header(table.headers[-1])
        assert found
        kind, names = found
        if twice := [name for number, name in enumerate(names) if name and name in names[:number]]:
            raise error(Code.UNREADABLE, f"`{path}` has two columns named `{twice[0]}`", fix="remove one")
        table.width = len(names)
        rows: list[dict[str, Any]] = []
        for lines, cells in table.chunks():
            chunk = [
                {name: cell.strip() for name, cell in zip(names, row, strict=True) if name} for row in cells
            ]
            places = [
                (row, name, line)
                for row, line in zip(chunk, lines, strict=True)
                for name in row
                if row[name] and _is_numeric(kind, name)
            ]
            if places:
                numbers = table.numbers([row[name] for row, name, _ in places], [line for *_, line in places])
                for (row, name, _), number in zip(places, numbers.tolist(), strict=True):
                    row[name] = number
            rows += chunk
            if len(rows) > _MOST_ROWS:
                raise limits.beyond(f"`{path}` has too many rows to plot", f"{_MOST_ROWS:,}")
    return kind, rows


def _header_delimiter(head: list[str]) -> str | None:
    """The header's, since the rows may be mostly messages that hold other ones."""
    found = (each for line in head for each in ",;\t|" if _header(line.replace('"', "").split(each)))
    return next(found, None)


def _header(cells: Sequence[str]) -> tuple[str, list[str]] | None:
    """The kind, and the columns' names as Thrindex writes them."""
    given = [cell.strip() for cell in cells]
    for kind, known in (("sweep", SWEEP), ("training", TRAINING)):
        # A swept `t` is not a spreadsheet's way of writing `T` when `T` is there too.
        spellings = {name.lower(): name for name in known if name not in given}
        names = [spellings.get("_".join(name.lower().split()), name) for name in given]
        if kind == "training":
            names = [
                RATE_PREFIX + name[5:] if name.lower()[:5] in (RATE_PREFIX, "rate ") else name
                for name in names
            ]
        if set(_MARKS[kind]) <= set(names):
            return kind, names
    return None


def _is_numeric(kind: str, name: str) -> bool:
    return name in SWEEP[:-1] if kind == "sweep" else name in TRAINING or name.startswith(RATE_PREFIX)
