"""Tables for spreadsheets."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from thrindex.storage.files import writing


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """As CSV, with the keys of the first row as its header. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (rows[0], *(row.values() for row in rows)))
    with writing(path) as file:
        file.write(text.getvalue().encode())


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula is quoted."""
    if isinstance(value, float):
        return f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
