"""Read a file in a helper process.

On some damaged files the libraries for HDF5 and AEDAT crash, or loop without end. No exception reports that
and no Ctrl-C stops it, so they run where the worst that they can end is the helper. It is started on first
use, serves later files too, and leaves when this process does.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from thrindex.children import child_command
from thrindex.data.arrays import damage_reported

_Item = TypeVar("_Item")
PATIENCE = 5.0
"""The seconds of CPU time that an item may take."""


def streamed(
    name: str, read: Callable[..., Iterator[_Item]], *arguments: Any
) -> Generator[_Item, None, None]:
    """What `read(*arguments)` yields. `name` is what messages call the file."""
    return _items(name, PATIENCE, read, arguments)


def whole(read: Callable[[Path], _Item], path: Path) -> _Item:
    """What `read(path)` returns. Each megabyte of the file earns it more time."""
    size = path.stat().st_size if path.is_file() else 0
    (item,) = _items(str(path), PATIENCE * (1 + size / 1e6), _once, (read, path))
    return item  # type: ignore[no-any-return]


class _Helper:
    def __init__(self) -> None:
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}
        self.owner, pipe = os.getpid(), subprocess.PIPE
        self.process = subprocess.Popen(
            child_command(_serve),
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,  # Ctrl-C is for this process, which then ends the helper.
        )

    def ask(self, request: Any, name: str) -> Any:
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        try:
            pickle.dump(request, requests)
            requests.flush()
            return pickle.load(answers)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.end()
            with damage_reported(name):
                raise OSError("the library that reads it crashed or hung") from None
        except BaseException:
            self.end()
            raise

    @property
    def is_ready(self) -> bool:
        """A forked process leaves its parent's helpers alone."""
        return self.owner == os.getpid() and self.process.poll() is None

    def end(self) -> None:
        if self.owner == os.getpid():
            with suppress(BrokenPipeError), self.process:
                self.process.kill()


_idle: list[_Helper] = []


@atexit.register
def _end_all() -> None:
    while _idle:
        _idle.pop().end()


def _borrowed() -> _Helper:
    with suppress(IndexError):
        while not (helper := _idle.pop()).is_ready:
            helper.end()
        return helper
    return _Helper()


def _items(
    name: str, seconds: float, read: Callable[..., Any], arguments: tuple[Any, ...]
) -> Generator[Any, None, None]:
    helper = _borrowed()
    try:
        answer = helper.ask((os.getcwd(), seconds, read, arguments), name)
        while isinstance(answer, list) and answer:
            yield answer.pop()
            answer = helper.ask("next", name)
        if answer:
            with damage_reported(name):
                raise answer
    finally:
        if helper.is_ready:
            helper.ask("close", name)
            _idle.append(helper)


def _once(read: Callable[[Path], _Item], path: Path) -> Iterator[_Item]:
    yield read(path)


def _serve() -> None:
    """Each answer is a list of one item, an empty one at the end, or an exception."""
    answers, items, seconds = os.fdopen(os.dup(1), "wb"), None, 0.0
    os.dup2(2, 1)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        answer: list[Any] | Exception
        try:
            if isinstance(request, tuple):
                folder, seconds, read, arguments = request
                os.chdir(folder)
                items = read(*arguments)
            assert isinstance(items, Generator)
            if hasattr(signal, "setitimer"):
                signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal ends the process.
            if request == "close":
                items.close()
            answer = [next(items)]
        except StopIteration:
            answer = []
        except Exception as fault:
            answer = fault
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del answer
