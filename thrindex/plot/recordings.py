"""What is drawn of a run: one sample's spikes and values, within a window of time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thrindex.diagnostics import Code, counted, error
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.engine import Probe
from thrindex.ir.network import Network
from thrindex.ir.target import SIM
from thrindex.numerics.arrays import Array

MOST_LAYERS = 8
"""Drawn unasked. More are thinned evenly."""

Item = TypeVar("Item")


class Spikes(NamedTuple):
    """In order of time. `neurons` count from the start of the recorded slice."""

    steps: Array
    neurons: Array
    counts: Array

    def within(self, window: range) -> "Spikes":
        return self.only(slice(*np.searchsorted(self.steps, [window.start, window.stop])))

    def only(self, part: slice | Array) -> "Spikes":
        return Spikes(*(column[part] for column in self))

    @property
    def total(self) -> float:
        return float(self.counts.sum(dtype=np.float64))

    @property
    def text(self) -> str:
        """A `sum` layer may pass on parts of spikes."""
        total = round(self.total, 2)
        return f"{total:,.12g} spike{'s' * (total != 1)}"


class Recording(NamedTuple):
    name: str
    probe: Probe
    values: Spikes | Array
    """A state or a signal is `[T, neurons]`."""

    @property
    def neurons(self) -> int:
        return self.probe.stop - self.probe.start

    def has(self, neuron: int) -> bool:
        return self.probe.start <= neuron < self.probe.stop


class Run(NamedTuple):
    network: Network
    recordings: Mapping[str, Recording]
    sample: int | None
    """Its number, if it is one of a batch."""
    span_ms: tuple[float, float] | None = None

    @property
    def dt_ms(self) -> float:
        return float(self.network.dt * 1000)

    @property
    def duration_ms(self) -> float:
        return float(self.network.dt * 1000 * self.network.steps)

    @property
    def window(self) -> range:
        """The steps that overlap the span."""
        start, stop = self.span_ms or (0, self.duration_ms)
        first = math.floor(start / self.dt_ms + 1e-6)
        return range(first, min(max(math.ceil(stop / self.dt_ms - 1e-6), first + 1), self.network.steps))

    def rate_hz(self, spikes: Any, neurons: Any, steps: Any) -> Any:
        return spikes / (neurons * steps * float(self.network.dt))

    def covering(self, probe: Probe, state: int | None, neuron: int) -> Recording | None:
        """A recording of another state, or of the spikes, that includes one neuron of the probe's layer."""
        for each in self.recordings.values():
            if each.probe[:2] == (probe.layer, state) and each.has(neuron):
                return each
        return None


class Bins(NamedTuple):
    """Runs of equal length that cover a range; the last may be shorter."""

    whole: range
    width: int

    @staticmethod
    def of(whole: range, most: int) -> "Bins":
        return Bins(whole, max(-(-len(whole) // most), 1))

    @property
    def edges(self) -> Array:
        return np.append(np.arange(self.whole.start, self.whole.stop, self.width), self.whole.stop)

    @property
    def sizes(self) -> Array:
        return np.diff(self.edges)

    def places(self, numbers: Array) -> Array:
        places: Array = (numbers - self.whole.start) // self.width
        return places


def cell_means(values: Spikes | Array, steps: Bins, neurons: Bins) -> Array:
    """`[neuron bin, step bin]`: the mean of one neuron at one step."""
    sizes = np.outer(neurons.sizes, steps.sizes)
    if isinstance(values, Spikes):
        spikes = values.within(steps.whole)
        cells = neurons.places(spikes.neurons) * sizes.shape[1] + steps.places(spikes.steps)
        sums = np.bincount(cells, spikes.counts, sizes.size).reshape(sizes.shape)
    else:
        by_step = np.add.reduceat(values[: steps.whole.stop], steps.edges[:-1], dtype=np.float64)
        sums = np.add.reduceat(by_step.T, neurons.edges[:-1])
    means: Array = sums / sizes
    return means


def spaced(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most`, evenly apart, with the first and the last."""
    count = min(len(items), most)
    return [items[round(place * (len(items) - 1) / max(count - 1, 1))] for place in range(count)]


def names_of(show: str | Iterable[str] | None) -> list[str] | None:
    if show is None:
        return None
    names = [show] if isinstance(show, str) or not isinstance(show, Iterable) else show
    return list(dict.fromkeys(str(name).strip() for name in names)) or None


def checked_span(window_ms: Any, duration_ms: float, shortest_ms: float) -> tuple[float, float]:
    """Either end may be None. The start must lie within the shortest of the runs."""
    try:
        low, high = (None, None) if window_ms is None else window_ms
        start, stop = 0.0 if low is None else float(low), duration_ms if high is None else float(high)
    except (TypeError, ValueError):
        message = f"the window must be two times in ms, such as `(100, 200)`, not {window_ms!r}"
        raise error(Code.RUN_OPTION, message) from None
    if not (0 <= start < stop and start < shortest_ms * (1 - 1e-9)):
        raise error(
            Code.RUN_OPTION,
            f"the window from {start:g} to {stop:g} ms is empty, or starts outside the run",
            cause=f"the run lasts from 0 to {shortest_ms:g} ms",
        )
    return start, min(stop, duration_ms)


def build_text(network: Network) -> str:
    """What tells one build of a model from another."""
    facts = [f"dt = {quantity_text(network.dt, TIME)}"]
    facts += [f"for {network.target.name}"] * (network.target != SIM)
    facts += [f"{counted(network.latency, 'step')} late"] * bool(network.latency)
    return ", ".join(facts)


def title_of(networks: Sequence[Network], *remarks: str) -> str:
    names = " beside ".join(dict.fromkeys(network.name for network in networks))
    return ", ".join(filter(None, [names, build_text(networks[0]) * (len(networks) == 1), *remarks]))


def hertz_text(rate: float) -> str:
    return f"{rate:,.0f} Hz" if abs(rate) >= 100 else f"{rate:.3g} Hz"
