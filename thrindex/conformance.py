"""Compare a build for a target with the float model that it came from."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from thrindex.activity import batches_of, dataset_for, recorded_runs
from thrindex.ir.design import Design
from thrindex.ir.engine import Probe
from thrindex.ir.network import Network
from thrindex.ir.schedule import step_order
from thrindex.model import Model
from thrindex.numerics.arrays import Array
from thrindex.retarget import as_authored
from thrindex.runtime.probes import Watched
from thrindex.runtime.result import Result
from thrindex.runtime.traces import Trace

ENOUGH_SAMPLES = 100
_MEAN, _P99, _AGREEMENT = 0.020, 0.130, 0.90


class Envelope(NamedTuple):
    mean_error: float
    p99_error: float
    agreement: float


class LayerError(NamedTuple):
    """Of each neuron on each sample: the difference in spike count, over the authored T."""

    name: str
    mean: float
    p99: float


class Conformance(NamedTuple):
    samples: int
    envelope: Envelope
    layers: tuple[LayerError, ...]
    """In the order in which they step."""
    output: LayerError
    agreement: float
    float_accuracy: float | None
    target_accuracy: float | None

    def is_within(self, layer: LayerError) -> bool:
        return layer.mean <= self.envelope.mean_error and layer.p99 <= self.envelope.p99_error

    @property
    def passed(self) -> bool:
        return self.is_within(self.output) and self.agreement >= self.envelope.agreement

    @property
    def parts_at(self) -> str | None:
        """The first layer that is outside the envelope."""
        return next((layer.name for layer in self.layers if not self.is_within(layer)), None)


class _Seen(NamedTuple):
    totals: dict[str, Array]
    """`[samples, neurons]` for each layer: its spike counts, or the mean of its signal."""
    largest: dict[str, float]
    """The largest size of each signal."""
    predictions: Array
    steps: Array


def conform(model: Model, data: Any) -> Conformance:
    """Compare a build with its float form at the authored dt, on what `thrindex.read` takes or returns."""
    fitted = dataset_for(model.network, data)
    classes = model.network.layers[model.network.output].size
    known: list[Array] = []

    def noting_labels() -> Iterator[Array]:
        for batch in fitted.batches():
            if batch.y is not None:
                known.append(batch.labels(classes))
            yield batch.x

    authored = as_authored(model)
    order = [authored.layers[number] for number in step_order(authored)]
    names = [layer.name for layer in order if layer.output is not None]
    built = _observe(model.design, model.network, noting_labels(), names)
    floats = _observe(model.design, authored, batches_of(fitted)(authored), names)
    labels = np.concatenate(known) if known else None
    layers = {}
    for name in names:
        unit = (floats.largest[name] or 1) if name in floats.largest else floats.steps[:, None]
        errors = abs(floats.totals[name].astype(np.float64) - built.totals[name]) / unit
        layers[name] = LayerError(name, float(errors.mean()), float(np.percentile(errors, 99)))
    steps = int(floats.steps.min())
    envelope = Envelope(
        *((max(_MEAN, 1 / steps), max(_P99, 2 / steps)) if steps < 50 else (_MEAN, _P99)), _AGREEMENT
    )
    accuracies = (
        None if labels is None else float((each.predictions == labels).mean()) for each in (floats, built)
    )
    agreement = float((floats.predictions == built.predictions).mean())
    return Conformance(
        len(floats.steps),
        envelope,
        tuple(layers.values()),
        layers[authored.layers[authored.output].name],
        agreement,
        *accuracies,
    )


def _observe(design: Design, network: Network, batches: Iterable[Array | None], names: list[str]) -> _Seen:
    layers = {layer.name: layer for layer in network.layers}
    totals: dict[str, list[Array]] = {name: [] for name in names}
    largest = {name: 0.0 for name in names if not layers[name].spiking}
    predictions, lengths = [], []
    for result in recorded_runs(design, network, batches, names):
        steps = result.T - max(layer.late for layer in network.layers)
        for name in names:
            sent = result.recorded[name][:, layers[name].late :][:, :steps]
            sent = sent.reshape(len(sent), steps, -1)
            if name in largest:
                largest[name] = max(largest[name], float(abs(sent).max()))
            totals[name].append(
                sent.mean(axis=1, dtype=np.float64) if name in largest else sent.sum(axis=1, dtype=np.float32)
            )
            if layers[name] is network.layers[network.output]:
                predictions.append(_decoded(network._replace(steps=steps), sent))
                lengths += [steps] * len(sent)
    return _Seen(
        {name: np.concatenate(each) for name, each in totals.items()},
        largest,
        np.concatenate(predictions),
        np.array(lengths),
    )


def _decoded(network: Network, sent: Array) -> Array:
    """The predictions from an output that has had its latency taken off."""
    samples, steps, size = sent.shape
    trace = Trace(network, Watched(Probe(network.output, None, 0, size), (size,)), samples, steps)
    chunk = trace.chunk(0, samples, 0, steps)
    chunk[:] = sent
    trace.keep(0, 0, chunk)
    predictions: Array = Result(network, trace, {}, np.zeros(samples, np.int64), True).prediction
    return predictions
