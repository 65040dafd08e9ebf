"""Where data comes from: a file, a folder, a pipe or memory. Each can be read any number of times."""

import os
import sys
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from thrindex.data import readers
from thrindex.data.options import Options
from thrindex.data.records import Record, Request
from thrindex.diagnostics import Code, counted, error, listed
from thrindex.ir.design import Input
from thrindex.storage.files import in_temporary_files, reading


class Found(NamedTuple):
    record: Record
    file: str
    label: int | None
    """The class of the sub-folder that holds the file."""
    done: float
    """The share of the whole source that has been read with it."""


class Source:
    def __init__(self, given: Any, labels: Any, options: Options, outputs: int) -> None:
        self.options, self._given, self._labels = options, given, labels
        self.name, self._path, self.folder = "data", None, None
        if not isinstance(given, str | os.PathLike):
            return
        if labels is not None:
            raise error(Code.RUN_OPTION, "`labels` is for data in memory", fix="a file carries its own")
        self.name, self._path = os.fspath(given), Path(given)
        if given == "-":
            self.name, self._path = "standard input", self._spooled(sys.stdin.buffer)
        elif self.name and self._path.is_dir():
            from thrindex.data.folders import list_folder

            self.folder = list_folder(self._path, options, outputs)
            self.options = options._replace(classes=self.folder.classes)
        elif not self._path.is_file():
            with reading(self._path) as pipe:
                self._path = self._spooled(pipe)

    @property
    def files(self) -> Iterator[Path]:
        if self._path:
            yield from (self._path / file for file in self.folder.files) if self.folder else [self._path]

    def read(self, declared: Input, note: Callable[[str], None]) -> Iterator[Found]:
        request, folder = Request(self._path or Path(), self.name, declared, self.options, note), self.folder
        if folder is None:
            for record in self._records(request):
                yield Found(record, self.name, None, record.done)
            return
        if folder.skipped:
            note(f"{counted(len(folder.skipped), 'file')} not read: {listed(folder.skipped, 'and')}")
        for number, (file, path) in enumerate(zip(folder.files, self.files, strict=True)):
            for record in readers.records(request._replace(path=path, name=str(path))):
                yield Found(record, str(path), folder.label(file), (number + record.done) / len(folder.files))

    def _records(self, request: Request) -> Iterator[Record]:
        if self._path:
            return readers.records(request)
        from thrindex.data.readers import memory

        return memory.read(self._given, self._labels, request)

    def _spooled(self, pipe: BinaryIO) -> Path:
        """A pipe's contents in a file that lasts as long as this source. Text without a signature is CSV."""
        import shutil
        import tempfile

        start = pipe.read(256)
        suffix = readers.signed_as(start) or ("" if b"\0" in start else "csv")
        with in_temporary_files():
            handle, name = tempfile.mkstemp(f".{suffix}")
            weakref.finalize(self, os.unlink, name)
            with open(handle, "wb") as file:
                file.write(start)
                shutil.copyfileobj(pipe, file)
        return Path(name)
