"""Threads inside one sample: which layers are worth sharing, and the threads that help with them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from thrindex.ir.design import INPUT, All, Conv
from thrindex.ir.engine import Simulation
from thrindex.ir.network import Network
from thrindex.ir.schedule import schedule
from thrindex.ir.synapses import synapse_count

_PART_NS = 1500
"""The least work that is worth handing to another thread."""
_RUN_NS = 4_000_000
"""The least, in a whole sample, that is worth starting threads for."""
_BLOCK_STEPS = 32
"""About how many a layer outside a cycle takes at a time."""
_NODE_NS, _DENSE_NS, _SCATTERED_NS = 0.006, 0.02, 0.3
"""For one node of one neuron's rule, for one synapse that adds as part of a vector, and for any other."""
_SPIKES_PER_SECOND, _MOST_ACTIVE = 50, 0.05
"""A guess at a neuron's rate, and at the share of steps in which it fires."""
_NAP_SECONDS = 0.001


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
        costs[each.target.layer] += (
            synapse_count(each) * activity * (_DENSE_NS if is_dense else _SCATTERED_NS)
        )
    whole = {each.target.layer for each in network.connections if isinstance(each.pattern, Conv)}
    return [
        Load(layer, costs[layer], min(horizon or _BLOCK_STEPS, _BLOCK_STEPS))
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


@contextmanager
def helped(simulation: Simulation) -> Iterator[None]:
    """Keep a thread at hand for each further part. The simulation needs none of them to finish."""
    is_over, helpers = threading.Event(), []

    def assist(part: int) -> None:
        while not is_over.is_set():
            simulation.assist(part)
            is_over.wait(_NAP_SECONDS)

    simulation.want_help(True)
    try:
        for part in range(1, simulation.parts):
            helper = threading.Thread(target=assist, args=(part,), daemon=True)
            helper.start()
            helpers.append(helper)
        yield
    finally:
        is_over.set()
        simulation.want_help(False)
        for helper in helpers:
            helper.join()
