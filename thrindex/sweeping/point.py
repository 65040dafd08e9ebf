"""One point of a sweep. It carries all that it needs, since a worker may see none of our files."""

import pickle
import signal
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from thrindex.data.held import Held
from thrindex.diagnostics import Error
from thrindex.evaluation import score
from thrindex.model import Model
from thrindex.numerics.arrays import Array


class Labelled:
    """Packed samples as a sequence that `thrindex.read` takes."""

    def __init__(self, held: Held) -> None:
        self._held = held

    def __len__(self) -> int:
        return len(self._held)

    def __getitem__(self, index: int) -> tuple[Array, int]:
        assert self._held.y is not None
        return self._held[index], self._held.y[index]


class Point(NamedTuple):
    model: Model
    data: Labelled
    validation: Labelled | None
    training: dict[str, Any] | None
    """The arguments of `train`, if it is to be trained."""
    threads: int
    seed: int


class Outcome(NamedTuple):
    accuracy: float | None = None
    synaptic_ops: float | None = None
    trained: Model | None = None
    error: str | None = None


def run_point(point: Point) -> Outcome:
    model, data, validation, training, threads, seed = point
    try:
        if training is None:
            scores = score(model, data, threads=threads, seed=seed)
            return Outcome(scores.accuracy, scores.synaptic_ops)
        from thrindex.training.job import train

        done = train(model, data, validation_data=validation, threads=threads, **training)
        if done.validation_accuracy is None:
            return Outcome(error="no samples were held out to score it on: raise `validation`")
        return Outcome(
            done.validation_accuracy, score(done.model, data, threads=threads).synaptic_ops, done.model
        )
    except Error as fault:
        return failed(fault)
    except MemoryError:
        return Outcome(error="out of memory")


def failed(fault: Error) -> Outcome:
    first = next(each for each in fault.diagnostics if each.severity == "error")
    return Outcome(error=f"{first.code}: {first.message}" + f" ({first.cause})" * bool(first.cause))


def serve() -> None:
    """Be a local worker, until the process that started this one is gone. Ctrl-C is that one's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(run_point(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.flush()
