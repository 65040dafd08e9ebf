"""Threads inside one sample: which layers are worth sharing, and the threads that help with them."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from thrindex.ir.design import INPUT, All, Conv
from thrindex.ir.engine import Simulation
from thrindex.ir.network import Network
from thrindex.ir.schedule import schedule
from thrindex.ir.synapses import synapse_count

_PART_NS = 2500
"""The least work that is worth handing to another thread."""
_RUN_NS = 4_000_000
"""The least, in a whole sample, that is worth starting threads for."""
_BLOCK_STEPS = 32
"""About how many a layer outside a cycle takes at a time. In a cycle, threads exchange each step's spikes."""
_NODE_NS, _DENSE_NS, _SCATTERED_NS = 0.006, 0.02, 0.3
"""For one node of one neuron's rule, for one synapse that adds as part of a vector, and for any other."""
_NEAR_SYNAPSES = 1 << 20
"""More come from a farther cache, and take twice as long."""
_SPIKES_PER_SECOND, _MOST_ACTIVE = 50, 0.05
"""A guess at a neuron's rate, and at the share of steps in which it fires."""
_NAP_SECONDS = 0.0005
_TRIAL, _TRIAL_EVERY, _SHORT_CALL_SECONDS = 2, 64, 0.005
"""The calls in a trial, whose last is timed; those from one trial to the next; and the longest tried."""


class Load(NamedTuple):
    """A guess at a layer's work."""

    layer: int
    step_ns: float
    steps_at_once: int


def loads_of(network: Network) -> list[Load]:
    """Of the layers that can be shared."""
    costs = {number: layer.size * len(layer.graph) * _NODE_NS for number, layer in enumerate(network.layers)}
    spiking = min(float(network.dt) * _SPIKES_PER_SECOND, _MOST_ACTIVE)
    for each in network.connections:
        is_dense = isinstance(each.pattern, All) and each.min_delay == each.max_delay
        activity = (
            1
            if not network.source(each.source.layer).spiking
            else _MOST_ACTIVE
            if each.source.layer == INPUT
            else spiking
        )
        synapses = synapse_count(each)
        cost = _DENSE_NS * (1 + (synapses > _NEAR_SYNAPSES)) if is_dense else _SCATTERED_NS
        costs[each.target.layer] += synapses * activity * cost
    whole = {each.target.layer for each in network.connections if isinstance(each.pattern, Conv)}
    return [
        Load(layer, costs[layer], 1 if horizon else _BLOCK_STEPS)
        for layers, horizon in schedule(network)
        for layer in layers
        if layer not in whole
    ]


def parts_of(loads: Sequence[Load], steps: int, threads: int) -> tuple[tuple[int, int], ...]:
    """The layers that are worth sharing, each with how many threads can be kept busy."""
    shares = {
        load: min(int(load.step_ns * min(load.steps_at_once, steps) / _PART_NS), threads) for load in loads
    }
    shared = {load: parts for load, parts in shares.items() if parts > 1}
    if sum(load.step_ns for load in shared) * steps < _RUN_NS:
        return ()
    return tuple((load.layer, parts) for load, parts in shared.items())


class Team:
    """Keeps a thread at hand for each further part of a simulation, which needs none of them to finish.

    What a meeting costs depends on how far apart the cores are, and a virtual machine's even move. So a run
    of short calls now and then tries a few the other way, and keeps to whichever was quicker.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._helpers = simulation, list[threading.Thread]()
        self._is_over, self._is_wanted = False, threading.Event()
        self._calls, self._since, self._seconds = 0, 0.0, {True: 0.0, False: 0.0}

    def start(self) -> None:
        self._want(True)
        for part in range(1, self._simulation.parts):
            helper = threading.Thread(target=self._assist, args=(part,), daemon=True)
            helper.start()
            self._helpers.append(helper)
        self._since = time.perf_counter()

    def count(self, steps: int) -> None:
        """After each call."""
        now, is_helped = time.perf_counter(), self._is_wanted.is_set()
        taken, self._since, self._calls = now - self._since, now, self._calls + 1
        self._seconds[is_helped], phase = taken / steps, self._calls % _TRIAL_EVERY
        if phase == _TRIAL and (taken < _SHORT_CALL_SECONDS or not is_helped):
            self._want(not is_helped)
        elif phase == 2 * _TRIAL and self._seconds[False]:
            self._want(self._seconds[True] < self._seconds[False])

    def stop(self) -> None:
        self._is_over = True
        self._simulation.want_help(False)
        self._is_wanted.set()
        for helper in self._helpers:
            helper.join()

    def _want(self, is_wanted: bool) -> None:
        self._simulation.want_help(is_wanted)
        (self._is_wanted.set if is_wanted else self._is_wanted.clear)()

    def _assist(self, part: int) -> None:
        while self._is_wanted.wait() and not self._is_over:
            self._simulation.assist(part)
            if not self._is_over:
                time.sleep(_NAP_SECONDS)
