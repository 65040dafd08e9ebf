"""Where points run: in local processes, or on a Dask cluster."""

import os
import pickle
import subprocess
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from subprocess import PIPE
from typing import NamedTuple

from thrindex.children import child_command
from thrindex.diagnostics import Code, error
from thrindex.optional import optional
from thrindex.sweeping.point import Outcome, Point, run_point, serve

_ATTEMPTS = 2
_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    submit: Callable[[Point], "Future[Outcome]"]
    size: int


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    """Interpreters of our own. Unlike in a pool, the death of one takes no other point with it."""
    command = child_command(serve)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    own, closed = threading.local(), threading.Event()
    started: list[subprocess.Popen[bytes]] = []

    def run(point: Point) -> Outcome:
        for _ in range(_ATTEMPTS):
            if not hasattr(own, "process") or own.process.poll() is not None:
                own.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment)
                started.append(own.process)
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                if not closed.is_set():
                    pickle.dump(point, own.process.stdin)
                    own.process.stdin.flush()
                    outcome: Outcome = pickle.load(own.process.stdout)
                    return outcome
            own.process.kill()
            status = own.process.wait()
            if closed.is_set():
                break
        return Outcome(
            error=f"its process ended with status {status} at each attempt, perhaps for lack of memory"
        )

    pool = ThreadPoolExecutor(count)
    try:
        yield Workers(lambda point: pool.submit(run, point), count)
    finally:
        closed.set()
        for process in started:
            process.kill()
        pool.shutdown(cancel_futures=True)
        for process in started:
            with suppress(OSError), process:  # Closes its pipes.
                pass


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    """A point's data is part of its task, so the scheduler can give it to another worker if one is lost."""
    distributed = optional("distributed", "dask", "`--scheduler`")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as fault:
        fix = "start one with `dask scheduler`, and give the address that it prints"
        raise error(
            Code.RUN_OPTION, f"cannot reach a Dask scheduler at `{address}`", cause=str(fault), fix=fix
        ) from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not (threads := sum(client.nthreads().values())):
            fix = f"start some with `dask worker {address}`"
            raise error(Code.RUN_OPTION, f"the scheduler at `{address}` has no workers", fix=fix)
        executor = client.get_executor(pure=False)
        yield Workers(lambda point: executor.submit(_run_pickled, pickle.dumps(point)), threads)


def _run_pickled(point: bytes) -> Outcome:
    """Dask would take a tuple apart."""
    return run_point(pickle.loads(point))
