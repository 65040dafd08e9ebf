"""What each kernel takes. A kernel also takes a range, of rows unless it says otherwise.

A matrix may be any view with contiguous rows. Kernels work in whole vectors, so rows need room to spare.
"""

from typing import NamedTuple

from thrindex.ir.step import Rule
from thrindex.numerics.arrays import Array

ROWS_TOGETHER = 4
"""In a block of `Multiply`."""


class Events(NamedTuple):
    """Row `r` has the i32 `indices[starts[r]:starts[r + 1]]`, which are not 0, and their `amounts`."""

    starts: Array
    indices: Array
    amounts: Array


class Runs(NamedTuple):
    """Synapses, as runs of entries that many neurons may share.

    A run is five i64: its line, its first entry and the one after its last, and what to add to each entry's
    two i32, which are the line at the synapse's other end and the number of its weight.
    """

    runs: Array
    entries: Array
    count_: int


class Taps(NamedTuple):
    """For each weight, its delay in rows, and what it delivers then and perhaps `samples` rows later."""

    shifts: Array
    weights: Array
    samples: int


class ListEvents(NamedTuple):
    """The rows must be listed in order from 0."""

    frames: Array
    size: int
    events: Events


class FlipEvents(NamedTuple):
    """Lists the events of the rows again, by column."""

    events: Events
    size: int
    flipped: Events


class SumRows(NamedTuple):
    """Each event adds a row of `table` to its own row of `sums`. Its variant is the vectors in a tile."""

    events: Events
    table: Array
    sums: Array
    width: int


class Multiply(NamedTuple):
    """`sums += left @ table`, with the same bits as `SumRows`. Its variant is the vectors in a tile, and
    whether `left` is transposed."""

    left: Array
    depth: int
    table: Array
    sums: Array
    width: int


class Transpose(NamedTuple):
    """Its variant is the side of a square, and whether it adds lines to frames or sets lines from them."""

    frames: Array
    lines: Array
    size: int


class SumLines(NamedTuple):
    """Each synapse adds the delayed line at its other end to its own. Its variant is the vectors in a block,
    their lanes, the taps, and the rows in a step, which are negative to look ahead in time."""

    runs: Runs
    taps: Taps
    lines: Array
    sums: Array


class CorrelateLines(NamedTuple):
    """Adds to each tap the product of its source's delayed line and its target's. Its variant is the vectors
    in a block, and the taps."""

    runs: Runs
    taps: Taps
    lines: Array
    gradients: Array


class FollowEvents(NamedTuple):
    """Each event visits where its synapses arrive in `frames`. Its variant is the taps, and whether it adds
    what is there to the taps or the taps to what is there. Source `i` must have run `i`."""

    events: Events
    runs: Runs
    taps: Taps
    frames: Array


class StepCells(NamedTuple):
    """Takes a range of steps. Its variant is a rule, and whether time runs backward.

    `operands` has three i64 for each state of the rule: its address, and its strides by step and by sample.
    `identity` is the seed, the layer and each sample's number.
    """

    operands: Array
    size: int
    samples: int
    identity: Array
    dt: Array


Kernel = (
    ListEvents
    | FlipEvents
    | SumRows
    | Multiply
    | Transpose
    | SumLines
    | CorrelateLines
    | FollowEvents
    | StepCells
)
Variant = tuple[int | Rule, ...]
