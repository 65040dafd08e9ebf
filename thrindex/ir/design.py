"""A model as authored: checked and typed, with dt still symbolic.

An `int` that stands for an expression is a node of the enclosing record's `graph`.
"""

from fractions import Fraction
from typing import Literal, NamedTuple

from thrindex.diagnostics import Span
from thrindex.ir.audio import Cochlea
from thrindex.ir.dimension import Dimension
from thrindex.ir.graph import Graph, Type
from thrindex.ir.recipe import DEFAULTS, Recipe
from thrindex.numerics.arrays import Array

Shape = tuple[int, ...]
Precision = Literal["f32", "f64"]
Method = Literal["exact", "euler", "exponential_euler", "rk4"]
Decoder = Literal["rate", "first_spike", "mean", "max", "softmax"]

INPUT = -1
"""Stands for the model's input where a layer's number is expected."""


class Variable(NamedTuple):
    """A neuron's parameter or state."""

    name: str
    type: Type
    dimension: Dimension
    default: int | None
    choices: tuple[str, ...] = ()
    """For a choice, the names of the values 0, 1, ..."""
    unless_refractory: bool = False


class Port(NamedTuple):
    name: str
    dimension: Dimension
    held: bool


class Assign(NamedTuple):
    """Sets a state, or gives its derivative. Numbers beyond the states are a block's own `let`s."""

    state: int
    value: int


class Dynamics(NamedTuple):
    method: Method
    derivatives: tuple[Assign, ...]
    span: Span | None = None


class Update(NamedTuple):
    statements: tuple[Assign, ...]


class Spike(NamedTuple):
    condition: int
    number: int | None
    statements: tuple[Assign, ...]


class Emit(NamedTuple):
    value: int


Block = Dynamics | Update | Spike | Emit


class Requirement(NamedTuple):
    condition: int
    reason: str
    span: Span | None = None


class Named(NamedTuple):
    name: str
    value: int
    dimension: Dimension
    span: Span | None = None


class Neuron(NamedTuple):
    """In `graph` a `state` node is the state's value at the moment that the expression is used."""

    name: str
    graph: Graph
    parameters: tuple[Variable, ...]
    states: tuple[Variable, ...]
    ports: tuple[Port, ...]
    blocks: tuple[Block, ...]
    refractory: int | None = None
    """A real is a period, a bool the condition under which refractoriness lasts."""
    requirements: tuple[Requirement, ...] = ()
    constants: tuple[Named, ...] = ()
    """The `let`s that belong to the set-up."""

    @property
    def refractory_period(self) -> int | None:
        """`refractory`, if it is a period and not a condition."""
        is_period = self.refractory is not None and self.graph[self.refractory].type == "real"
        return self.refractory if is_period else None


class Input(NamedTuple):
    name: str
    shape: Shape
    spiking: bool
    bin: Fraction | None = None
    """The seconds of event data that make one step; dt if None."""
    max_count: int | None = None
    audio: Cochlea | None = None
    is_assumed: bool = False
    """Whether the same features could be laid out in another shape, so that an input must show its own."""

    @property
    def kind(self) -> str:
        return "spikes" if self.spiking else "signal"


class Layer(NamedTuple):
    name: str
    neuron: int
    shape: Shape
    spiking: bool
    arguments: tuple[Named, ...]
    span: Span | None = None


class End(NamedTuple):
    """One side of a connection: consecutive neurons of a layer from `start`, in C order."""

    layer: int
    start: int
    shape: Shape

    @property
    def size(self) -> int:
        size = 1
        for length in self.shape:
            size *= length
        return size

    @property
    def stop(self) -> int:
        return self.start + self.size


class All(NamedTuple):
    pass


class OneToOne(NamedTuple):
    pass


class Random(NamedTuple):
    probability: int
    site: int


class FixedIndegree(NamedTuple):
    indegree: int
    site: int


class Pairs(NamedTuple):
    pre: int
    post: int


class Conv(NamedTuple):
    """One entry per spatial axis in each tuple. A pool is a `Conv` with a group for each channel."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    groups: int


Pattern = All | OneToOne | Random | FixedIndegree | Pairs | Conv


class Connection(NamedTuple):
    source: End
    target: End
    port: int
    pattern: Pattern
    weights: Named
    bias: Named | None
    delay: Named | None
    """A time, or dimensionless for a number of steps."""
    span: Span | None = None


class Design(NamedTuple):
    name: str
    dt: Fraction
    steps: int
    precision: Precision
    seed: int
    input: Input | None
    neurons: tuple[Neuron, ...]
    layers: tuple[Layer, ...]
    connections: tuple[Connection, ...]
    output: int
    decoder: Decoder
    graph: Graph
    tensors: tuple[Array, ...]
    requirements: tuple[Requirement, ...]
    recipe: Recipe = DEFAULTS


def weight_shape(pattern: object, source: End, target: End) -> Shape:
    """The shape in which a source gives a pattern's weights. `pairs` has one per pair instead."""
    if isinstance(pattern, OneToOne):
        return target.shape
    if isinstance(pattern, Conv):
        return (target.shape[0], source.shape[0] // pattern.groups, *pattern.kernel)
    return (target.size, source.size)


def broadcasts(shape: Shape, to: Shape) -> bool:
    return len(shape) <= len(to) and all(n in (1, m) for n, m in zip(shape[::-1], to[::-1], strict=False))


def conv_output(conv: Conv, source: Shape) -> Shape:
    """The spatial shape that a convolution makes of a source `[channels, ...]`."""
    axes = zip(source[1:], conv.kernel, conv.stride, conv.padding, conv.dilation, strict=True)
    return tuple((n + 2 * pad - gap * (k - 1) - 1) // stride + 1 for n, k, stride, pad, gap in axes)
