"""Tables of numbers in text files, as people and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import BinaryIO, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.diagnostics import Code, Error, Span, counted, error
from thrindex.numerics.arrays import Array

_DELIMITERS = ";\t|, "
"""In order of precedence, since a comma or a space may be part of a cell."""
_HEAD_LINES = 100
_CHUNK_CELLS = 1 << 16
_LINE_CHARACTERS = 1 << 26
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$|#+$)")
"""Not what a spreadsheet puts in a cell that it cannot show."""
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""A thousand and more in one country, and a fraction in another."""


class Rows(NamedTuple):
    lines: Sequence[int]
    cells: Sequence[Sequence[str]]


class Table:
    """Titles, blank rows and comments are passed over, but never a row that may be spoilt data.

    `heading` looks at the first rows and says how many stand above the data, or 0 if it cannot tell.
    `delimiter` looks at the first lines and says what parts their cells, or None if it cannot tell.
    """

    def __init__(
        self,
        file: BinaryIO,
        name: str,
        decimal: str | None,
        span: Span | None = None,
        heading: Callable[[list[list[str]]], int] = lambda _: 0,
        delimiter: Callable[[list[str]], str | None] = lambda _: None,
    ) -> None:
        self.name, self._mark, self._span = name, decimal, span
        self._text = io.TextIOWrapper(file, "utf-8-sig", errors="replace")
        lines = self._lines()
        head = list(islice(lines, _HEAD_LINES))
        if any("\0" in line for line in head):
            fix = "if it is text, save it with the encoding UTF-8"
            raise error(Code.UNREADABLE, f"`{name}` is not UTF-8 text", span, fix=fix)
        self._delimiter = delimiter(head) or _delimiter(head)
        rows = self._split(chain(head, lines))
        top = list(islice(rows, _HEAD_LINES))
        cells = [row for _, row in top]
        above = heading(list(takewhile(lambda row: not _NUMBER.fullmatch(row[0].strip()), cells)))
        above = above or next((number for number, row in enumerate(cells) if _is_data(row)), -1)
        if above < 0:
            fix = "give a row of plain numbers on each line, with commas, semicolons, tabs or spaces between"
            raise error(Code.UNREADABLE, f"`{name}` is not a table of numbers", span, fix=fix)
        self.headers = cells[:above]
        """The rows above the data, which may name its columns."""
        self.width = len(next((row for row in cells[above:] if not _COMMENT.match(row[0])), cells[above - 1]))
        self._rows = chain(top[above:], rows)

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        self._text.close()

    def chunks(self) -> Iterator[Rows]:
        """Rows of `width` cells."""
        while rows := list(islice(self._rows, _CHUNK_CELLS // max(self.width, 1) + 1)):
            rows = [row for row in rows if not _COMMENT.match(row[1][0]) and row[1] not in self.headers]
            for line, cells in rows:
                if len(cells) != self.width:
                    fault = f"there {'is' if len(cells) == 1 else 'are'} {counted(len(cells), 'value')}"
                    if len(cells) > self.width or not self.headers or len(cells) == 1:
                        raise self.fault(line, f"{fault}, not {self.width}", "complete or remove the row")
                    cells += [""] * (self.width - len(cells))
            if rows:
                yield Rows(*zip(*rows, strict=True))

    def numbers(self, cells: Sequence[str], lines: Sequence[int]) -> Array:
        """Integers if all are written as such, else floats. `lines` holds the line of each cell."""
        joined = "\n".join(cells)
        marks = [mark for mark in ".," if mark in joined]
        if not self._mark and marks:
            self._mark = self._decimal_mark(cells, lines, marks)
        if self._mark == "," or "," in marks or not joined.isascii() or " " in joined or "'" in joined:
            cells = _plain(joined, self._mark or ".").split("\n")
        try:
            if len(cells) == len(lines) and "_" not in joined:
                return np.array(cells, float if re.search(r"[.,a-zA-Z]|\d{20}", joined) else np.int64)
        except (ValueError, OverflowError):
            pass
        for cell, written, line in zip(cells, joined.split("\n"), lines, strict=False):
            if not re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", cell):
                fault = f"`{written[:40]}` is not a number" if cell.strip() else "a value is missing"
                raise self.fault(line, fault, "correct or remove the row")
        raise self.fault(lines[0], "a number from here on is too large, or spans lines", "")

    def fault(self, line: int, what: str, fix: str, code: Code = Code.UNREADABLE) -> Error:
        return error(code, f"`{self.name}`, line {line}: {what}", self._span, fix=fix)

    def _decimal_mark(self, cells: Sequence[str], lines: Sequence[int], marks: list[str]) -> str:
        if marks == ["."] and self._delimiter != ";":
            return "."
        marked = [
            (cell.strip(), line) for cell, line in zip(cells, lines, strict=True) if re.search("[.,]", cell)
        ]
        for cell, _ in marked:
            if not _EITHER.fullmatch(cell):
                last = max(".,", key=cell.rfind)
                return last if cell.count(last) == 1 else ".,".replace(last, "")
        cell, line = marked[0]
        fix = (
            "write one number with more decimals"
            if self._span
            else "give `--decimal point` or `--decimal comma`"
        )
        raise self.fault(line, f"`{cell}` could be a fraction, or thousands", fix, Code.UNSTATED)

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(_LINE_CHARACTERS):
            if len(line) == _LINE_CHARACTERS:
                limit = f"{_LINE_CHARACTERS:,} characters"
                raise limits.beyond(f"a line of `{self.name}` is too long", limit, self._span)
            yield line

    def _split(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, without empty cells at their ends, and their lines."""
        if self._delimiter == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=False)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield reader.line_num, cells
        except csv.Error as fault:
            raise self.fault(
                reader.line_num, str(fault), "look for a quotation mark without its pair"
            ) from None


def _delimiter(head: list[str]) -> str:
    """The one that most rows of numbers hold."""
    lines = [re.sub('"[^"]*"', "0", line).replace(",\t", ",").strip() for line in head if line[0] != "#"]
    rows = [line for line in lines if re.match(r"[-+.,;|\s]*\d", line)]
    rows = rows or [line for line in lines if re.search(r"\d", line)] or [line for line in lines if line][-1:]
    return next((each for each in _DELIMITERS if 2 * sum(each in row for row in rows) > len(rows)), ",")


def _is_data(cells: list[str]) -> bool:
    """A title may hold a number after some words. The header that pandas gives a matrix counts from 0."""
    if _COMMENT.match(cells[0]) or (len(cells) > 2 and cells == ["", *map(str, range(len(cells) - 1))]):
        return False
    is_title = re.match(r"[^\W\d]+\W+[^\W\d]{2}|[^\W\d]+:", " ".join(cells))
    return not is_title and any(_NUMBER.fullmatch(cell.strip()) for cell in cells)


def _plain(text: str, mark: str) -> str:
    """Numbers without their thousands separators, and with a decimal point. A stray separator spoils one."""
    other = ".,".replace(mark, "")
    grouped = rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[{other}' \xa0\u202f]\d{{3}})+(?![\d{other}])"
    text = re.sub(grouped, lambda number: re.sub(r"\D", "", number[0]), text)
    return text.replace(other, "?").replace(mark, ".").replace("\u2212", "-")


def matrix_of(table: Table) -> Array:
    """All the numbers, without a first column whose heading is empty, as that is pandas's index."""
    first = int(bool(table.headers) and not table.headers[-1][0].strip())
    width = table.width - first
    parts = [
        table.numbers(
            [cell for row in rows.cells for cell in row[first:]], np.repeat(rows.lines, width).tolist()
        )
        for rows in table.chunks()
    ]
    return np.concatenate(parts).reshape(-1, width) if parts else np.zeros((0, width))
