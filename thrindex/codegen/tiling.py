"""How a layer is cut into tiles, and the tiles shared among threads."""

from collections.abc import Sequence
from typing import NamedTuple

from thrindex.codegen.memory import round_up
from thrindex.codegen.plan import WORD
from thrindex.ir.design import All, Conv
from thrindex.ir.network import Connection, Layer
from thrindex.ir.step import NOISE

STEPS_TOGETHER = 4
"""The most steps that a tile sums side by side."""
TILE_VECTORS = 8
"""The most in a tile whose sums stay in registers."""
PLAIN_TILE = 1024
"""Neurons in a tile that needs no registers."""
_SUM_REGISTERS = {64: 16, 32: 8, 16: 8}
"""By their size in bytes, the vector registers that may hold sums: half of those that there are."""
_LONG = frozenset({*NOISE, "exp", "expm1", "exprel", "log", "tanh", "sin", "cos"})
"""Operations that are long chains of instructions, each of which waits for the last."""
_FEW_LONG = 3
"""A rule with more has chains enough of its own to overlap."""


class Tiling(NamedTuple):
    """How the target layer is cut up, and how many steps it takes in one call."""

    vector_bytes: int
    lanes: int
    together: int
    """The neurons stepped together."""
    tiles: int
    width: int
    depth: int
    spare_vectors: int
    """How many vectors of sums the registers can hold beside a kernel's other values."""
    widest: int
    """The most vectors that a tile with its sums in registers may have."""
    bounds: tuple[int, ...]
    """Where each part starts, and the last stops."""


def works_by_tile(connection: Connection) -> bool:
    return isinstance(connection.pattern, All) and connection.order == "emission"


def tiling_of(
    layer: Layer,
    incoming: Sequence[Connection],
    vector_bytes: int,
    lanes: int,
    itemsize: int,
    depth: int,
    parts: int,
    compact: bool,
    has_narrow_state: bool,
) -> Tiling:
    """Tiles of equal width, as wide as is allowed, that waste as few lanes as they can."""
    spare = max(_SUM_REGISTERS[vector_bytes] * vector_bytes // (lanes * itemsize), 2)
    widest, together = min(spare, TILE_VECTORS), lanes
    if (
        0 < sum(node.op in _LONG for node in layer.graph) <= _FEW_LONG
        and layer.size >= 4 * lanes
        and not compact
    ):
        together = lanes * (4 if layer.size >= 16 * lanes else 2)
    elif has_narrow_state and vector_bytes == 32 and not compact:
        together = 4 * lanes  # Its bytes fill a register.
    if any(isinstance(each.pattern, Conv) for each in incoming):
        parts = 1  # Its sums are made by position, not by neuron.
    grain = together
    if by_tile := [each for each in incoming if works_by_tile(each)]:
        has_ring = depth > 1 and any(each.pending_steps for each in by_tile)
        most = min(widest * lanes, WORD) if has_ring else widest * lanes
    else:
        most = layer.size if depth == 1 else PLAIN_TILE
        grain = (8 * WORD if layer.size >= 16 * WORD * parts else WORD) if parts > 1 else together
    grains = -(-layer.size // grain)
    tiles = min(round_up(-(-grains // max(-(-most // grain), 1)), parts), grains)
    width = -(-grains // tiles) * grain
    tiles = -(-layer.size // width)
    parts = min(parts, tiles)
    bounds = tuple(part * tiles // parts * width for part in range(parts + 1))
    return Tiling(vector_bytes, lanes, together, tiles, width, depth, spare, widest, bounds)
