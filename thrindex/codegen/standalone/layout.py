"""Where things lie in an exported model's two blocks of memory: its constants, and the caller's state."""

import math
from enum import IntEnum

import numpy as np

from thrindex import limits
from thrindex.codegen.memory import LINE, Caller, Place, round_up
from thrindex.codegen.plan import Job, Table
from thrindex.codegen.planner import Planner
from thrindex.codegen.standalone.interface import STATE_ALIGNMENT
from thrindex.diagnostics import size_text
from thrindex.numerics.arrays import Array

_MOST_BYTES = 1 << 30


class Head(IntEnum):
    """The words of 8 bytes with which a state starts. The table of pointers, and then the arena, follow."""

    MARK = 0
    """Says whose `init` made it."""
    WITNESSES = 1
    """Two f32, from which a run learns how the processor is set to round."""
    OPERATIONS = 2
    JOB = 3
    TABLE = JOB + len(Job)


class Layout:
    """The table is made afresh by every call, so a state holds no address that matters, and may be copied.
    For each slot, `offsets` has twice an offset in the state, or one more than twice one in the constants."""

    def __init__(self, planner: Planner, pointer_bytes: int) -> None:
        self.alignment = STATE_ALIGNMENT if planner.arena.compact else LINE
        self.constants = bytearray()
        self.callers: dict[int | None, int] = {}
        """The slot of the input, under None, and of each probe."""
        declared = planner.network.input
        self.input_size = math.prod(declared.shape) if declared else 0
        self.cap = declared.max_count if declared and (declared.max_count or 255) < 255 else None
        self.capped_input = 8 * Head.TABLE + pointer_bytes * len(planner.table)
        """Where a block of input is held to the model's most spikes in a step."""
        capped_bytes = planner.program.block * self.input_size if self.cap else 0
        arena = round_up(self.capped_input + capped_bytes, self.alignment)
        self.state_bytes = round_up(arena + planner.arena.size, STATE_ALIGNMENT)
        _require_room("state", self.state_bytes)

        offsets = np.full(len(planner.table), 2 * 8 * Head.JOB, "<i4")
        for slot, target in enumerate(planner.table):
            if isinstance(target, Place):
                offsets[slot] = 2 * (arena + planner.arena.offset(target))
            elif isinstance(target, Caller):
                self.callers[target.probe] = slot
            elif target is not None:
                offsets[slot] = 2 * self._add(target) + 1
        offsets[Table.ARENA], offsets[Table.OPERATIONS] = 2 * arena, 2 * 8 * Head.OPERATIONS
        offsets[Table.INITIAL] = 2 * self._add(planner.initial_states()) + 1
        self.slots, self.offsets = len(offsets), self._add(offsets)

    def _add(self, array: Array) -> int:
        start = round_up(len(self.constants), self.alignment)
        _require_room("weights", start + array.nbytes)
        self.constants += bytes(start - len(self.constants)) + array.tobytes()
        return start


def _require_room(what: str, size_bytes: int) -> None:
    if size_bytes >= _MOST_BYTES:
        raise limits.beyond(f"the exported {what} would take {size_text(size_bytes)}", size_text(_MOST_BYTES))
