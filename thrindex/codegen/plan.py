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
THRESHOLDS_TOGETHER = 4
"""A Poisson draw is compared with this many thresholds between tests of whether it is done."""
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
    flags: int | None = None
    """The byte of each row from which it also has a bit for each element, set unless that is 0."""


class Reading(NamedTuple):
    """The neurons `start:stop` of some frames, `lag` steps ago."""

    frames: Frames
    start: int
    stop: int
    lag: int = 0


def words_of(reading: Reading) -> int:
    return -(-reading.stop // WORD) - reading.start // WORD


class Values(NamedTuple):
    """An array, or one value that all share."""

    slot: Slot
    shared: bool


class Events(NamedTuple):
    """For each step of a block, a list of the sources that sent something."""

    counts: Slot
    indices: Slot
    capacity: int
    places: Slot | None
    """For each byte, the numbers of its set bits: a way to list without branches."""
    marks: Slot | None
    """For each step, the length of its list before each word of sources, and after the last."""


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
    sums: Slot
    """A tile's, by step."""
    chunk_words: int
    """The words of sources whose rows fit the nearest cache; 0 if there is no call to take them apart."""
    product: "Product | None"


class Product(NamedTuple):
    """A plain matrix product, for blocks in which most sources send at most steps."""

    steps: int
    vectors: int
    """Registers hold the sums of this many vectors at that many steps."""
    from_percent: int
    """Of the sources and steps, those with an event from which it is the quicker. If 0, nothing is listed."""
    amounts: Slot | None
    """What was sent at each step as reals, if the frames hold something else."""
    zeros: Slot
    """One for each source."""
    chunk: int
    """The sources whose rows fit the nearest cache; 0 if all do."""


class Stack(NamedTuple):
    """A matrix for each delay, the longest first, as `[tile, delay, source, target in the tile]`."""

    weights: Slot
    product: Product


class Spread(NamedTuple):
    """All to all with a delay per synapse, summed by emission: events scatter into a tile's pending rows."""

    events: Events
    weights: Values
    offsets: Slot
    """In `pending`; or, if there are `delays`, each synapse's beyond the least, in bytes."""
    pending: Pending
    delays: int
    """How many there may be, if they are few enough for a vector of sums each; otherwise 0."""
    across: int
    """The targets whose sums then stay in registers together."""
    stack: Stack | None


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
    window: Slot | None
    """One vector's sums by step, for blocks with so few events that each is best scattered."""
    room: int
    """The events that `entries` can hold in such a block."""


class Direct(NamedTuple):
    """One to one with one delay."""

    weights: Values


class Scatter(NamedTuple):
    """Sparse. A synapse's offset is its target, plus `stride` for each step of delay."""

    starts: Slot
    """`[source, part]`, flat, and the end of the last."""
    offsets: Slot
    offset_element: Element
    weights: Values
    pending: Pending
    fetched_lines: int
    """Of each event's offsets, asked for before any is used, so that the waits for memory overlap."""


class Tally(NamedTuple):
    """Sparse, with one weight and one delay, from single spikes: a target need only count its arrivals."""

    scatter: Scatter
    element: Element
    """Of the counts, which take the place of pending sums."""
    sums: Slot
    """What each count below the number of lanes adds up to."""


class Convolve(NamedTuple):
    """`taps[starts[p]:starts[p + 1]]` are the pairs (offset in the weights, offset in the sums) of source
    position `p`. Or else each position has `each` pairs, of which those that it lacks lead nowhere."""

    starts: Slot | None
    each: int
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


Kernel = Rows | Spread | History | Direct | Scatter | Tally | Convolve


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


class Stored(NamedTuple):
    slot: Slot
    element: str
    """A state's own type, or a narrower one that holds all its values."""


class StepLayer(NamedTuple):
    rule: Rule
    size: int
    tiles: int
    tile_width: int
    depth: int
    """The most steps in one call."""
    lanes: int
    """The neurons stepped together: a vector, or several to hide the latency of a long rule."""
    parts: int
    """The ranges of tiles that threads may take. Each has its own part of the table."""
    links: tuple[Link, ...]
    states: tuple[Stored, ...]
    coefficients: tuple[Values, ...]
    thresholds: tuple[tuple[int, Slot, int], ...]
    """For each Poisson site of one small mean: its thresholds, and how many a draw usually needs."""
    short: tuple[int, ...]
    """The nodes of the rule that are integers of 32 bits. Such coefficients are stored so."""
    is_checked: bool
    identity: Slot
    """The i64 fields of `Identity`."""
    dt: Slot
    sends: Frames | None
    recorded: tuple[tuple[int, Frames], ...]


class Identity(IntEnum):
    NUMBER = 0
    RANK = 1
    START = 2
    STOP = 3
    """The neurons of the part."""


class TakeInput(NamedTuple):
    caller: Slot
    frames: Frames
    size: int


class CountOperations(NamedTuple):
    source: Reading
    fan_out: Values
    total: Slot | None
    """An i64 to which it also adds, for a profile."""


class GiveOutput(NamedTuple):
    source: Reading
    caller: Slot
    element: Element


Routine = StepLayer | TakeInput | CountOperations | GiveOutput


class Call(NamedTuple):
    routine: int
    first_slot: int
    slots: int
    """How many it has, or each of its parts has."""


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
    has_avx: bool
    """Whether one instruction rounds a vector down, or picks its lanes by another's."""
    team: Slot | None
    """In the whole table: a line of `Mailbox` for each part, if any layer has several."""
    ticks: Slot | None
    """In the whole table: an i64 for each call, to which its time is added."""


class Mailbox(IntEnum):
    """The i64 fields through which a part of a call is offered to a helper."""

    STATE = 0
    ROUTINE = 1
    TABLE = 2
    FIRST = 3
    COUNT = 4
    YIELD = 5
    """The address of the system's function that lets another thread run."""
    ALONE_UNTIL = 6
    """In the first mailbox, which is the leader's own: the tick before which it offers nothing."""


MAILBOX_FIELDS = 16
"""Two cache lines, since some processors fetch them in pairs."""


class Offer(IntEnum):
    """A mailbox's state."""

    NONE = 0
    OPEN = 1
    TAKEN = 2
    REST = 3


class Table(IntEnum):
    """The first slots of the whole table."""

    JOB = 0
    ARENA = 1
    INITIAL = 2
    OPERATIONS = 3
