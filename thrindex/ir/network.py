"""A model resolved at one dt: steps, numbers and synapses, with nothing left to decide."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from thrindex.diagnostics import Span
from thrindex.ir.design import INPUT, All, Conv, Decoder, End, Input, OneToOne, Precision, Shape
from thrindex.ir.dimension import Dimension
from thrindex.ir.graph import Graph, Type
from thrindex.ir.target import SIM, Target
from thrindex.numerics.arrays import Array

SOURCE_ORDER_SPREAD = 31
"""The most by which the delays of a connection that sums by source may differ."""


class State(NamedTuple):
    name: str
    type: Type
    dimension: Dimension
    initial: Array
    """One value, or one per neuron."""
    next: int
    hidden: bool = False
    """Kept by the compiler, for `refractory` and `spiked`."""


class Constant(NamedTuple):
    """A parameter or set-up value, for people to read."""

    name: str
    text: str


class Integer(NamedTuple):
    """An `int` parameter, which an export for a chip reads: one value, or one per neuron."""

    name: str
    value: Array


class Layer(NamedTuple):
    """`graph` is one step: from the states before it and the ports to each state's `next` and `output`."""

    name: str
    neuron: str
    shape: Shape
    spiking: bool
    ports: tuple[str, ...]
    graph: Graph
    coefficients: tuple[Array, ...]
    """The set-up's results, each one value or one per neuron."""
    states: tuple[State, ...]
    output: int | None
    """A bool spike, an int count of spikes, or a real."""
    constants: tuple[Constant, ...]
    integers: tuple[Integer, ...] = ()
    late: int = 0
    """The steps by which a target's minimum delay makes it later than the model's own layer."""
    start: int = 0
    """Before this step it stands still and sends nothing. Its `t` and its noise count from here."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Sparse(NamedTuple):
    """Source `i` reaches `targets[starts[i]:starts[i + 1]]`, which count from the start of the slice."""

    starts: Array
    targets: Array

    @property
    def sources(self) -> Array:
        """The source of each synapse."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


Pattern = All | OneToOne | Sparse | Conv


class Connection(NamedTuple):
    """`weights` and `delays` are one value, or have the axes of the pattern's weights (for `Sparse` one,
    a synapse each; for `OneToOne` one, a target each). An axis of length 1 is shared along that axis."""

    source: End
    target: End
    port: int
    pattern: Pattern
    weights: Array
    bias: Array | None
    """One value, or one per target."""
    delays: Array
    """In steps."""
    min_delay: int
    max_delay: int
    order: Literal["emission", "source"] = "emission"
    """How a target orders its sum: by step of emission and then by source, or by source alone."""
    span: Span | None = None

    @property
    def history_steps(self) -> int:
        """How far back it looks at what its source sent."""
        return self.max_delay if self.order == "source" else self.min_delay

    @property
    def pending_steps(self) -> int:
        """How far ahead it holds sums that have yet to arrive."""
        return self.max_delay - self.history_steps


class Authored(NamedTuple):
    """The time base for which a retimed model was written, and in which it still takes rasters."""

    dt: Fraction
    steps: int
    max_count: int | None


class Network(NamedTuple):
    name: str
    dt: Fraction
    """In seconds."""
    steps: int
    precision: Precision
    input: Input | None
    layers: tuple[Layer, ...]
    connections: tuple[Connection, ...]
    output: int
    decoder: Decoder
    any_length: bool = False
    """Whether a run takes its T from its input, and `steps` serves only where there is none to go by."""
    target: Target = SIM
    retimed_from: Authored | None = None
    advisories: tuple[str, ...] = ()
    """What building for the target changed."""

    @property
    def latency(self) -> int:
        """The steps by which the output is later than the model's."""
        return self.layers[self.output].late

    def advised(self, notes: Iterable[str]) -> "Network":
        return self._replace(advisories=(*self.advisories, *notes))

    def source(self, number: int) -> Input | Layer:
        if number == INPUT:
            assert self.input is not None
            return self.input
        return self.layers[number]

    def end_text(self, end: End) -> str:
        source = self.source(end.layer)
        if end.size == math.prod(source.shape):
            return source.name
        row = math.prod(source.shape[1:])
        return f"{source.name}[{end.start // row}:{end.stop // row}]"

    def connection_text(self, connection: Connection) -> str:
        ports = self.layers[connection.target.layer].ports
        port = f".{ports[connection.port]}" if len(ports) > 1 else ""
        return f"{self.end_text(connection.source)} -> {self.end_text(connection.target)}{port}"
