"""A program for the code generator: structure and sizes, but no values and no names.

Generated code reaches all memory through one table of pointers. Each routine is handed its own part of the
table, and a `Slot` counts within that part, so two layers of the same structure share one routine.
"""

from enum import IntEnum
from typing import Literal, NamedTuple

from thrindex.ir.step import Rule
from thrindex.numerics.term import DType

Slot = int
Element = Literal["bit", "u8", "u16", "i32", "i64", "f32", "f64"]
ELEMENT_BITS = {"bit": 1, "u8": 8, "u16": 16, "i32": 32, "i64": 64, "f32": 32, "f64": 64}

WORD = 64
"""Frames are scanned this many neurons at a time."""
RANK_BITS = 14
"""A fault is recorded as `step << RANK_BITS | rank of the layer`, so that the least is the first."""
NO_FAULT = (1 << 63) - 1
ENTRY_HEAD = 4
"""The i32 that start an entry of the `History` kernel: a source, a real and a mask. One per step follows."""


class Job(IntEnum):
    """The i64 fields through which the caller and the code talk. Slot 0 of every routine points to them."""

    STEP = 0
    SEED = 1
    SAMPLE = 2
    SAMPLES = 3
    STEPS = 4
    ROW = 5
    """The row of the caller's arrays at which the present block starts."""
    OPERATIONS = 6
    FAULT = 7


class Frames(NamedTuple):
    """A ring of steps, each holding one element per neuron. Step `t` is row `t % rows`."""

    slot: Slot
    element: Element
    rows: int
    row_bytes: int


class Reading(NamedTuple):
    """The neurons `start:stop` of some frames, `lag` steps ago."""

    frames: Frames
    start: int
    stop: int
    lag: int = 0


class Values(NamedTuple):
    """An array, or one value that all share."""

    slot: Slot
    shared: bool


class Events(NamedTuple):
    """For each step of a block, a list of the sources that sent something, and how much unless it is 1."""

    counts: Slot
    indices: Slot
    amounts: Slot | None
    capacity: int


class Pending(NamedTuple):
    """Sums on their way to a layer. A step's row starts at `step * stride`, wrapped by `mask`; or, if
    nothing is delayed beyond the block and `mask` is None, at `step within the block * stride`."""

    slot: Slot
    stride: int
    mask: int | None


class Rows(NamedTuple):
    """All to all with one delay: a tile of targets stays in registers and adds a row of weights per event."""

    events: Events
    weights: Slot
    tile_stride: int
    source_stride: int
    together: int
    """The steps summed side by side: 1, 2 or 4."""


class Spread(NamedTuple):
    """All to all with a delay per synapse, summed by emission: events scatter into a tile's pending rows."""

    events: Events
    weights: Values
    offsets: Slot
    pending: Pending


class History(NamedTuple):
    """All to all with a delay per synapse, summed by source. Both arrays are `[vector, source, lane]`."""

    weights: Values
    shifts: Slot
    """The largest delay less each synapse's, in bytes."""
    spread: int
    group: int
    """The steps whose sums stay in registers together."""
    words: Frames
    entries: Slot
    pending: Pending
    one_entry: bool
    """Whether each entry is delivered as it is made, so that there need be room for only one."""


class Direct(NamedTuple):
    """One to one with one delay."""

    weights: Values


class Scatter(NamedTuple):
    """Sparse. A synapse's offset is its target, plus `stride` for each step of delay."""

    starts: Slot
    offsets: Slot
    offset_element: Element
    weights: Values
    pending: Pending


class Convolve(NamedTuple):
    """`taps[starts[p]:starts[p + 1]]` are the pairs (tap, target position) of source position `p`."""

    starts: Slot
    taps: Slot
    weights: Slot
    """`[source channel, tap, channel of the group]`, the last axis `row_length` long."""
    delays: Slot | None
    """Offsets in `pending`, laid out as the weights are."""
    pending: Pending
    positions: tuple[int, int]
    """In one channel of the source, and of the target."""
    per_group: tuple[int, int]
    """The channels of the source, and of the target."""
    tap_count: int
    row_length: int
    staging: "Staging | None"


class Staging(NamedTuple):
    """Sums by `[position, channel]`, so that an event adds whole vectors; they are transposed afterwards."""

    slot: Slot
    lanes: int
    channels: int
    """With padding to whole vectors."""


Kernel = Rows | Spread | History | Direct | Scatter | Convolve


class Link(NamedTuple):
    """A connection into a layer. Its arrays by target cover `extent` neurons from `base`: the slice
    `start:stop`, widened to whole vectors or tiles."""

    source: Reading
    port: int
    start: int
    stop: int
    base: int
    extent: int
    bias: Values | None
    kernel: Kernel


class StepLayer(NamedTuple):
    rule: Rule
    size: int
    tiles: int
    tile_width: int
    depth: int
    """The most steps in one call."""
    links: tuple[Link, ...]
    states: tuple[Slot, ...]
    coefficients: tuple[Values, ...]
    identity: Slot
    """The layer's number and its rank, as i64."""
    dt: Slot
    sends: Frames | None
    recorded: tuple[tuple[int, Frames], ...]


class TakeInput(NamedTuple):
    caller: Slot
    frames: Frames
    size: int


class CountOperations(NamedTuple):
    source: Reading
    fan_out: Values


class GiveOutput(NamedTuple):
    source: Reading
    caller: Slot
    element: Element


Routine = StepLayer | TakeInput | CountOperations | GiveOutput


class Call(NamedTuple):
    routine: int
    first_slot: int


class Stage(NamedTuple):
    """Calls that take turns, each running at most `depth` steps at a time."""

    calls: tuple[Call, ...]
    depth: int


class Program(NamedTuple):
    real: DType
    lanes: int
    can_compress: bool
    """Whether one instruction packs the chosen lanes of a vector together."""
    block: int
    """The steps that each stage runs before the next."""
    routines: tuple[Routine, ...]
    stages: tuple[Stage, ...]
    copied_bytes: int
    cleared_bytes: int
    """A reset copies the start of the arena from the initial states, and clears what follows."""


class Table(IntEnum):
    """The first slots of the whole table."""

    JOB = 0
    ARENA = 1
    INITIAL = 2
    OPERATIONS = 3
