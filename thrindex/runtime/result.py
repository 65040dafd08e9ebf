"""What a run gives back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex.diagnostics import Code, did_you_mean, error
from thrindex.ir.engine import Timing
from thrindex.ir.network import Network
from thrindex.numerics import elementary
from thrindex.numerics.arrays import ARRAYS, Array
from thrindex.runtime.traces import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from thrindex.plot.recordings import Run
    from thrindex.runtime.profile import Profile

PICOJOULES_PER_OPERATION = 0.5
_STEPS_AT_ONCE = 1 << 14
"""Of a long raster, so that looking through it needs no second copy."""


class Result:
    """Everything has a batch axis exactly when the input had one, and is worked out when first read."""

    def __init__(
        self,
        network: Network,
        output: Trace,
        recorded: Mapping[str, Trace],
        operations: Array,
        batched: bool,
        first_input: Trace | None = None,
        timings: Sequence[Timing] = (),
    ) -> None:
        self.dt_ms = network.dt.numerator * 1000 / network.dt.denominator
        self.T, self.decoder = network.steps, network.decoder
        self.batched = batched
        self.recorded: Mapping[str, Array] = _Recorded(recorded, batched)
        """`[T, neurons...]` by the names given to `record`: states in SI units, at the end of each step."""
        self._output, self._traces, self._operations = output, recorded, operations
        self._network, self._first_input, self._timings = network, first_input, timings
        self._spiking = network.layers[network.output].spiking

    @property
    def raster(self) -> Array:
        """`[T, neurons...]`: what the output layer sent at each step."""
        return _shaped(self._output, self._output.dense, self.batched)

    @property
    def spike_counts(self) -> Array:
        """For each output neuron. All 0 for a signal output."""
        return _shaped(self._output, self._counts, self.batched)

    @property
    def first_spike(self) -> Array:
        """The step of each output neuron's first spike, or -1."""
        return _shaped(self._output, self._firsts, self.batched)

    @property
    def scores(self) -> Array:
        """What the decoder takes the largest of. For `first_spike`, the steps left after that spike."""
        return _shaped(self._output, self._scores, self.batched)

    @property
    def prediction(self) -> Any:
        """The flat index of the winning output neuron, the lowest on a tie; -1 if none fired."""
        return self._per_sample(np.where(self._is_silent, -1, self._scores.argmax(axis=1)))

    @property
    def prediction_by_step(self) -> Array:
        """`[T]`: what the prediction would be if the run had ended with each step."""
        if self.decoder == "first_spike":
            known = np.arange(self.T) >= self.T - self._scores.max(axis=1, keepdims=True)
            leaders = np.where(known, self._scores.argmax(axis=1, keepdims=True), -1)
        else:
            leaders = np.stack([self._leaders(sample) for sample in self._output.dense])
        return leaders if self.batched else leaders[0]

    @property
    def tie(self) -> Any:
        """Whether another neuron scored as well as the predicted one."""
        leaders = (self._scores == self._scores.max(axis=1, keepdims=True)).sum(axis=1)
        return self._per_sample((leaders > 1) & ~self._is_silent)

    @property
    def synaptic_ops(self) -> Any:
        """One for each spike that left through one synapse."""
        return self._per_sample(self._operations)

    @property
    def energy_pj(self) -> Any:
        """A model, not a measurement: 0.5 pJ for each synaptic operation."""
        return self._per_sample(self._operations * PICOJOULES_PER_OPERATION)

    @property
    def profile(self) -> "Profile":
        """Where the time went, in a run that was asked to measure that."""
        from thrindex.runtime.profile import profile_of

        if not self._timings:
            raise error(Code.RUN_OPTION, "this run was not profiled", fix="run with `profile=True`")
        return profile_of(self._network, self._timings)

    def events(self, name: str | None = None) -> Array:
        """The output's spikes, or a recorded layer's, in order of time and without making a raster.

        A structured array of `step`, `neuron` (flat, within the slice) and `count`; in a batch, `sample` too.
        """
        return self._trace(name).table(with_sample=self.batched)

    def total(self, name: str | None = None) -> float:
        """How many spikes the output, or a recorded layer, sent in all samples together."""
        return self._trace(name).total

    def plot(
        self,
        kind: str = "raster",
        *,
        show: str | Iterable[str] | None = None,
        sample: int = 0,
        window_ms: tuple[float | None, float | None] | None = None,
        beside: "Result | None" = None,
    ) -> "Figure":
        """Draw one sample's input, recordings and output as a `raster`, or as `traces` or `rates`.

        `show` chooses among them by name. `beside` is the result of another build, or on another input.
        """
        from thrindex.plot.kinds import STRUCTURE, checked_kind, plot_activity, plot_structure

        if beside is not None and not isinstance(beside, Result):
            raise error(Code.RUN_OPTION, f"`beside` must be a result, not {type(beside).__name__}")
        results = [self] if beside is None else [self, beside]
        if checked_kind(kind) in STRUCTURE:
            return plot_structure(kind, [result._network for result in results])
        return plot_activity(kind, [result._run(sample) for result in results], show, window_ms)

    def _run(self, sample: int) -> "Run":
        from thrindex.runtime.plotting import run_of

        return run_of(self._network, self._output, self._traces, self._first_input, sample)

    def _repr_html_(self) -> str:
        from thrindex.plot.notebook import Outcomes, result_html
        from thrindex.runtime.plotting import run_of

        outcomes = Outcomes(*map(np.atleast_1d, (self.prediction, self.tie, self.synaptic_ops)))
        return result_html(run_of(self._network, self._output, {}, None, 0), outcomes, list(self.recorded))

    def __repr__(self) -> str:
        if self.batched:
            return (
                f"<Result of {len(self._operations):,} samples, "
                f"{int(self._operations.sum()):,} synaptic operations>"
            )
        return f"<Result: prediction {self.prediction}, {self.synaptic_ops:,} synaptic operations>"

    def _trace(self, name: str | None) -> Trace:
        if name is not None and name not in self._traces:
            fix = did_you_mean(name, self._traces, f"run with `record=[{name!r}]`")
            raise error(Code.RUN_OPTION, f"`{name}` was not recorded", fix=fix)
        return self._output if name is None else self._traces[name]

    def _leaders(self, sample: Array) -> Array:
        """The neuron with the best score so far, at each step of one sample's output."""
        rows = _softmax(sample.astype(np.float64)) if self.decoder == "softmax" else sample
        scores = np.maximum.accumulate(rows) if self.decoder == "max" else rows.cumsum(axis=0, dtype=float)
        return np.where(self._spiking & ~scores.any(axis=1), -1, scores.argmax(axis=1))

    def _per_sample(self, values: Array) -> Any:
        return values if self.batched else values[0].item()

    @cached_property
    def _counts(self) -> Array:
        trace = self._output
        counts = np.zeros(
            (trace.samples, trace.neurons),
            np.float64 if self._spiking and trace.dtype.kind == "f" else np.int64,
        )
        if trace.is_mostly_silent:
            events = trace.events
            np.add.at(
                counts.reshape(-1),
                events.sample * trace.neurons + events.neuron,
                events.count_.astype(counts.dtype),
            )
        elif self._spiking:
            trace.dense.sum(axis=1, dtype=counts.dtype, out=counts)
        return counts

    @cached_property
    def _firsts(self) -> Array:
        trace = self._output
        firsts = np.full((trace.samples, trace.neurons), self.T, np.int64)
        if trace.is_mostly_silent:
            np.minimum.at(
                firsts.reshape(-1),
                trace.events.sample * trace.neurons + trace.events.neuron,
                trace.events.step,
            )
        elif self._spiking:
            for start in range(0, self.T, _STEPS_AT_ONCE):
                fired = trace.dense[:, start : start + _STEPS_AT_ONCE] != 0
                np.minimum(firsts, start + fired.argmax(axis=1), out=firsts, where=fired.any(axis=1))
        return np.where(firsts == self.T, -1, firsts)

    @cached_property
    def _scores(self) -> Array:
        if self.decoder == "rate":
            return self._counts
        if self.decoder == "first_spike":
            return np.where(self._firsts < 0, 0, self.T - self._firsts)
        signal = self._output.dense
        if self.decoder == "softmax":
            return np.stack([_softmax(sample.astype(np.float64)).sum(axis=0) for sample in signal])
        scores: Array = signal.max(axis=1) if self.decoder == "max" else signal.mean(axis=1, dtype=np.float64)
        return scores

    @property
    def _is_silent(self) -> Array:
        return np.asarray(self._spiking & ~self._scores.any(axis=1))


class _Recorded(Mapping[str, Array]):
    def __init__(self, traces: Mapping[str, Trace], batched: bool) -> None:
        self._traces, self._batched = traces, batched

    def __getitem__(self, name: str) -> Array:
        return _shaped(self._traces[name], self._traces[name].dense, self._batched)

    def __contains__(self, name: object) -> bool:
        return name in self._traces

    def __iter__(self) -> Iterator[str]:
        return iter(self._traces)

    def __len__(self) -> int:
        return len(self._traces)


def _shaped(trace: Trace, array: Array, batched: bool) -> Array:
    """The last axis in the layer's shape, and the first only for a batch."""
    return array.reshape(array.shape[not batched : -1] + trace.shape)


def _softmax(rows: Array) -> Array:
    with np.errstate(all="ignore"):
        weights: Array = elementary.exp(ARRAYS.constant(rows - rows.max(axis=1, keepdims=True), "f64")).raw
    shares: Array = weights / weights.sum(axis=1, keepdims=True)
    return shares
