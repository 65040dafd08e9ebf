"""What a back end offers the runtime. The interpreter and native code are interchangeable behind it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from thrindex.ir.graph import Type
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array


class Probe(NamedTuple):
    """Something to write out at each step: a state, or if that is None what the layer sends."""

    layer: int
    state: int | None
    start: int
    stop: int
    packed: bool = False
    """Booleans, 64 to a little-endian word from the lowest bit."""

    def type(self, network: Network) -> Type:
        layer = network.layers[self.layer]
        if self.state is not None:
            return layer.states[self.state].type
        assert layer.output is not None
        return layer.graph[layer.output].type

    def dtype(self, network: Network) -> np.dtype[Any]:
        if self.packed:
            return np.dtype("<u8")
        count = "i32" if self.state is None else "i64"
        return NUMPY_TYPES[{"real": network.precision, "int": count, "bool": "u8"}[self.type(network)]]

    @property
    def width(self) -> int:
        return -((self.start - self.stop) // 64) if self.packed else self.stop - self.start


class Fault(NamedTuple):
    """Where a state first stopped being finite."""

    sample: int
    step: int
    layer: int


class Request(NamedTuple):
    """What a back end is made for, besides its network."""

    probes: tuple[Probe, ...]
    byte_input: bool
    """Whether the input comes as counts in u8, and not as reals."""
    parts: tuple[tuple[int, int], ...] = ()
    """The layers that threads are to share, and by how many each."""
    timed: bool = False
    is_open: bool = False
    """Whether the caller may write any value to an integer state."""


class Timing(NamedTuple):
    """What a timed simulation has measured."""

    seconds: Array
    """For each layer, and last for all else."""
    operations: Array
    """For each connection."""
    kernels: tuple[str, ...]


class Simulation(Protocol):
    """The changing state of one sample.

    Besides the layers' states it has two kinds of spikes in flight. Each source keeps what it sent for the
    `history_steps` of its connections. What a connection has taken up from there, but delays further, waits
    already summed in its `pending_steps`.
    """

    step: int
    parts: int
    """The most into which a layer is cut. `advance` offers all but the first to other threads."""

    def reset(self, seed: int, sample: int) -> None: ...

    def bind(self, inputs: Array | None, outputs: Sequence[Array], operations: Array, steps: int) -> None:
        """Name the C-contiguous arrays for `advance`: `[samples, steps, width]` for the input and each
        probe, and an i64 for each sample to which its synaptic operations are added."""

    def release(self) -> None:
        """Let go of the bound arrays."""

    def advance(self) -> Fault | None:
        """The first bound sample goes on from the present state; each further one starts afresh."""

    def assist(self, part: int) -> None:
        """In another thread, take what is offered of this part, until nothing has been for a while."""

    def want_help(self, wanted: bool) -> None:
        """Between calls of `advance`. If not, nothing is offered, and `assist` returns at once."""

    def timing(self) -> Timing | None:
        """What has been measured since this was last called."""

    def state(self, layer: int, number: int) -> Array:
        """A writable view. That of a hidden state may have a narrower type than the state."""

    def in_flight(self) -> dict[str, Array]:
        """Copies of each history and each connection's pending steps, the oldest step first."""

    def set_in_flight(self, arrays: Mapping[str, Array]) -> None:
        """The inverse of `in_flight`, once `step` has been set."""


class Engine(Protocol):
    def simulation(self) -> Simulation: ...


def history_steps(network: Network) -> dict[int, int]:
    """For each source, how far back any connection looks."""
    steps: dict[int, int] = {}
    for connection in network.connections:
        steps[connection.source.layer] = max(steps.get(connection.source.layer, 0), connection.history_steps)
    return steps


def history_key(source: int) -> str:
    return f"sent.{source}"


def pending_key(connection: int) -> str:
    return f"pending.{connection}"


def dt_ratio(network: Network) -> Array:
    """dt as a quotient of two f64, both exact if they can be."""
    dt = network.dt
    return np.array(dt.as_integer_ratio() if max(dt.as_integer_ratio()) < 1 << 53 else (dt, 1), np.float64)
