"""Run samples to their end, on as many threads as pay."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from thrindex.ir.engine import Fault, Request, Simulation, Timing
from thrindex.numerics.arrays import Array
from thrindex.runtime.engines import Engines, Pool
from thrindex.runtime.sharing import Team, parts_of
from thrindex.runtime.traces import Trace

Progress = Callable[[int, int], None]
"""Told the steps done so far, and how many there are, over all samples."""

_THREAD_COST = 3_000_000
"""The work, in scalar operations, that is worth starting a thread for."""
_CHUNK_BYTES = 1 << 20
"""Of spikes written densely, before they are made sparse."""
_SHARES = 8
"""Chunks for each thread, so that all finish at about the same time."""
_WAIT_SECONDS = 0.1


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Batch:
    """Samples are independent, so how they are shared out changes no result."""

    def __init__(
        self,
        engines: Engines,
        inputs: Array | None,
        traces: Sequence[Trace],
        seed: int,
        first_sample: int,
    ) -> None:
        self.engines, self.inputs, self.traces = engines, inputs, traces
        self.seed, self.first_sample = seed, first_sample
        self.samples, self.steps = traces[0].samples, traces[0].steps
        self.operations = np.zeros(self.samples, np.int64)
        self.timings: list[Timing] = []
        self._faults: list[Fault] = []
        self._failures: list[BaseException] = []
        self._done: dict[int, int] = {}

    def run(self, backend: str, threads: int, timed: bool, progress: Progress | None) -> Fault | None:
        """Returns the fault of the earliest sample that has one."""
        worthwhile = self.samples * self.steps * self.engines.step_cost // _THREAD_COST
        allowed = (threads or usable_cores()) if worthwhile > 1 else 1
        threads = max(min(allowed, self.samples, worthwhile), 1)
        team = min(allowed, usable_cores()) // threads if allowed > threads and backend == "native" else 1
        parts = parts_of(self.engines.loads, self.steps, team) if team > 1 else ()
        byte_input = self.inputs is not None and self.inputs.dtype == np.uint8
        pool = self.engines.pool(
            backend, Request(tuple([trace.probe for trace in self.traces]), byte_input, parts, timed)
        )
        sparse_bytes = sum([each.probe.width * each.dtype.itemsize for each in self.traces if each.is_sparse])
        rows = max(min(self.engines.steps_per_call, _CHUNK_BYTES // max(sparse_bytes, 1)), 1)
        share = self.samples if threads == 1 else self.samples // (threads * _SHARES)
        together = max(min(rows // self.steps, share), 1)
        work = partial(self._work, pool, iter(range(0, self.samples, together)), together, rows)
        # A call cannot be shorter than a step. If that is long, this thread only waits, to notice Ctrl-C.
        waits = self.engines.steps_per_call == 1
        if threads == 1 and not waits:
            work(progress)
        else:
            self._in_threads(work, threads, waits, progress)
        if self._failures:
            raise self._failures[0]
        return min(self._faults) if self._faults else None

    def _in_threads(
        self, work: Callable[[Progress | None], None], threads: int, waits: bool, progress: Progress | None
    ) -> None:
        total = self.samples * self.steps
        others = [
            threading.Thread(target=work, args=(None,), daemon=True) for _ in range(threads - 1 + waits)
        ]
        try:
            for other in others:
                other.start()
            if not waits:
                work(progress)
            for other in others:
                other.join(_WAIT_SECONDS)
                while other.is_alive():
                    if waits and progress:
                        progress(sum(list(self._done.values())), total)
                    other.join(_WAIT_SECONDS)
            if waits and progress and not (self._failures or self._faults):
                progress(total, total)
        except BaseException as failure:
            self._failures.append(failure)

    def _work(
        self, pool: Pool, firsts: Iterator[int], together: int, rows: int, report: Progress | None
    ) -> None:
        try:
            simulation = pool.borrow()
            team = Team(simulation) if simulation.parts > 1 else None
            try:
                if team:
                    team.start()
                for first in firsts:
                    count = min(together, self.samples - first)
                    if not self._run_samples(simulation, team, first, count, rows, report):
                        break
            finally:
                if team:
                    team.stop()
            if timing := simulation.timing():
                self.timings.append(timing)
            pool.give_back(simulation)
        except BaseException as failure:
            self._failures.append(failure)

    def _run_samples(
        self,
        simulation: Simulation,
        team: Team | None,
        first: int,
        count: int,
        rows: int,
        report: Progress | None,
    ) -> bool:
        simulation.reset(self.seed, self.first_sample + first)
        for start in range(0, self.steps, rows):
            if self._failures or (self._faults and min(self._faults).sample < self.first_sample + first):
                return False
            steps = min(rows, self.steps - start)
            inputs = (
                None if self.inputs is None else self.inputs[first : first + count, start : start + steps]
            )
            chunks = [trace.chunk(first, count, start, steps) for trace in self.traces]
            simulation.bind(inputs, chunks, self.operations[first : first + count], steps)
            if fault := simulation.advance():
                self._faults.append(fault)
                return False
            for trace, chunk in zip(self.traces, chunks, strict=True):
                trace.keep(first, start, chunk)
            if team:
                team.count(count * steps)
            thread = threading.get_ident()
            self._done[thread] = self._done.get(thread, 0) + count * steps
            if report:
                report(sum(list(self._done.values())), self.samples * self.steps)
        return True
