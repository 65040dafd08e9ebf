"""Measure what every layer of a network does on some input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from thrindex.data.dataset import Dataset
from thrindex.data.demo import demo_input
from thrindex.data.inputs import batch_of, declared_input
from thrindex.data.options import Options
from thrindex.ir.design import Design
from thrindex.ir.network import Network
from thrindex.model import Model
from thrindex.numerics.arrays import Array
from thrindex.runtime.result import Result
from thrindex.targets.build import Trial
from thrindex.targets.mapping import Activity

Batches = Callable[[Network], Iterable[Array | None]]
"""Gives a data set's inputs, binned for a network."""

_RECORDED_BYTES = 64 << 20
_PROBE_STEPS = 200


def batches_of(data: Any) -> Batches:
    """From a function that gives them, a `Dataset`, or anything that one can be made of."""
    if callable(data):
        return cast(Batches, data)
    return lambda network: (batch.x for batch in dataset_for(network, data).batches())


def dataset_for(network: Network, data: Any, options: Options | None = None) -> Dataset:
    return (
        data.refitted(network) if isinstance(data, Dataset) else Dataset(data, network, options or Options())
    )


def recorded_runs(
    design: Design, network: Network, batches: Iterable[Array | None], record: Sequence[str]
) -> Iterator[Result]:
    """Run a few samples at a time, and for long enough that the latest layer takes all its T steps."""
    extra = max(layer.late for layer in network.layers)
    model = Model(design, network._replace(any_length=True, retimed_from=None, steps=network.steps + extra))
    per_step, done = sum(8 * layer.size * (len(layer.states) + 1) for layer in network.layers), 0
    for batch in batches:
        if (declared := declared_input(network, batch is not None)) is None:
            yield model.run(samples=1, record=record)
            continue
        x, _ = batch_of(batch, network, declared)
        together = max(_RECORDED_BYTES // (per_step * x.shape[1]), 1)
        for first in range(0, len(x), together):
            padded = np.pad(x[first : first + together], ((0, 0), (0, extra), (0, 0)))
            yield model.run(
                padded.reshape(*padded.shape[:2], *declared.shape), record=record, first_sample=done + first
            )
        done += len(x)


def trial(design: Design, data: Batches | None) -> Trial:
    """On the data; or without any, on a short random input."""

    def measure(network: Network) -> list[Activity]:
        if data is None:
            network = network._replace(steps=min(network.steps, _PROBE_STEPS), retimed_from=None)
        senders = [layer.name for layer in network.layers if layer.output is not None]
        # Only a chip's states can saturate, and only its mapping is calibrated.
        states = [
            [f"{layer.name}.{s.name}" for s in layer.states if network.target.chip and not s.hidden]
            for layer in network.layers
        ]
        totals = {name: np.zeros(1) for name in (*senders, *(name for names in states for name in names))}
        for result in recorded_runs(
            design, network, data(network) if data else [demo_input(network, 0)], list(totals)
        ):
            for name, array in result.recorded.items():
                rows = abs(array.reshape(array.shape[0] * array.shape[1], -1))
                totals[name] = (
                    totals[name] + rows.sum(axis=0)
                    if name in senders
                    else np.maximum(totals[name], rows.max(axis=0))
                )
        return [
            Activity(totals.get(layer.name, np.zeros(1)), tuple(totals[name] for name in names))
            for layer, names in zip(network.layers, states, strict=True)
        ]

    return Trial(
        measure,
        "the data" if data else "a random input" if design.input else "its first steps",
        data is not None,
    )
