"""Take a batch through a network and back, on several threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import TypeVar

import numpy as np

from thrindex import limits
from thrindex.numerics.arrays import Array
from thrindex.runtime.batch import usable_cores
from thrindex.training.native.plan import Plan, Slot, Values
from thrindex.training.native.tape import Tape

_Outcome = TypeVar("_Outcome")
_THREAD_BYTES = 1 << 20
"""The frames in a batch that are worth another thread."""


class Engine:
    """Each thread always gets the same share of a batch, so that sums repeat at one thread count."""

    def __init__(self, plan: Plan, threads: int, seed: int) -> None:
        self.plan, self._seed = plan, seed
        affordable = limits.memory_bytes() / (4 * plan.samples * plan.sample_bytes)
        self._threads = int(max(min(threads or usable_cores(), affordable), 1))
        self._tapes: list[Tape] = []
        self._used: list[Tape] = []
        self._pool = ThreadPoolExecutor(self._threads)

    def map(self, count: int, work: Callable[[Tape, slice], _Outcome]) -> list[_Outcome]:
        """Call `work` for a few samples at a time. Gradients add up from 0 over its backward passes."""
        size = self.plan.samples
        parts = [slice(first, min(first + size, count)) for first in range(0, count, size)]
        threads = max(min(self._threads, len(parts), count * self.plan.sample_bytes // _THREAD_BYTES), 1)
        self._tapes += [Tape(self.plan, self._seed) for _ in range(threads - len(self._tapes))]
        self._used = self._tapes[:threads]

        def share(thread: int) -> list[_Outcome]:
            tape = self._tapes[thread]
            tape.clear()
            own = parts[len(parts) * thread // threads : len(parts) * (thread + 1) // threads]
            with np.errstate(all="ignore"):
                return [work(tape, part) for part in own]

        others = [self._pool.submit(share, thread) for thread in range(1, threads)]
        try:
            first = share(0)
        finally:
            rest = [each.result() for each in others]
        return [outcome for outcomes in (first, *rest) for outcome in outcomes]

    def gradients(self) -> Values:
        """Of each learned slot, from the latest `map`. They may be views, which the next one overwrites."""
        plan = self.plan
        found: dict[Slot, Array | None] = {}
        for number, synapses in enumerate(plan.synapses):
            if plan.learns(number):
                weights, delays = synapses.gradients(
                    reduce(np.add, (tape.links[number].sums for tape in self._used))
                )
                found |= {Slot("weights", number): weights, Slot("delays", number): delays}
        for slot in plan.learned:
            if slot.kind not in ("weights", "delays"):
                total = reduce(np.add, (tape.sum_of(*plan.operand(slot)) for tape in self._used))
                if slot.kind == "bias":
                    target = plan.network.connections[slot.owner].target
                    total = total[target.start : target.stop].reshape(plan.values[slot].size, -1).sum(axis=1)
                found[slot] = total
        return {
            slot: gradient
            for slot, gradient in found.items()
            if slot in plan.learned and gradient is not None
        }
