"""Load machine code, and run it over a simulation's memory."""

import ctypes
import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.codegen.cpu import chosen_cpu
from thrindex.codegen.jit import Library, host_machine, load, optimised
from thrindex.codegen.kernels import PendingRing
from thrindex.codegen.memory import Caller, Place, aligned_zeros
from thrindex.codegen.plan import MAILBOX_FIELDS, NO_FAULT, RANK_BITS, Job, Mailbox, Offer, Program, Table
from thrindex.codegen.planner import Planner, Ring
from thrindex.ir.engine import Fault, Probe, Request, Timing, history_key, history_steps, pending_key
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)
_ASSIST = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)


_SEED, _SAMPLE, _SAMPLES, _STEPS, _OPERATIONS = map(
    int, (Job.SEED, Job.SAMPLE, Job.SAMPLES, Job.STEPS, Table.OPERATIONS)
)
"""NumPy takes several times as long over a member of an enumeration, which a short run would notice."""


def _address_of(array: Array) -> int:
    if array.flags.writeable and array.size:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # The quicker way.
    return array.ctypes.data


class _Code(NamedTuple):
    library: Library
    reset: Any
    advance: Any


def listing(network: Network, probes: Sequence[Probe], assembly: bool) -> str:
    """The LLVM IR, or the assembly, that a run would use."""
    cpu = chosen_cpu()
    program = Planner(
        network, probes, cpu.vector_bytes, bool(network.input and network.input.spiking)
    ).program
    machine = host_machine(cpu)
    module = optimised(_module(program), machine)
    return str(machine.emit_assembly(module) if assembly else module)


def _module(program: Program) -> Any:
    from thrindex.codegen.emit.driver import emit_module

    return emit_module(program)


def _yielding_address() -> int:
    """Of the system's function that lets another thread have this core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Native:
    """A network as machine code and packed constants, which all its simulations share."""

    def __init__(self, network: Network, request: Request) -> None:
        cpu, (probes, byte_input, parts, timed, is_open) = chosen_cpu(), request
        self.layout = layout = Planner(
            network, probes, cpu.vector_bytes, byte_input, parts=dict(parts), timed=timed, is_open=is_open
        )
        limits.require_memory(layout.arena.size, f"the state of `{network.name}`, with its spikes in flight,")
        library = load(repr(layout.program), lambda: _module(layout.program), cpu)
        self.code = _Code(library, *(_ENTRY(library.address(name)) for name in ("thr_reset", "thr_advance")))
        self.assist = library.address("thr_assist") if layout.parts > 1 else 0
        self.initial = layout.initial_states()
        self.addresses = np.zeros(len(layout.table), np.uintp)
        self.in_arena, self.to_job = np.zeros((2, len(layout.table)), bool)
        self.callers: dict[int | None, int] = {}
        for slot, target in enumerate(layout.table):
            if isinstance(target, Place):
                self.addresses[slot], self.in_arena[slot] = layout.arena.offset(target), True
            elif isinstance(target, Caller):
                self.callers[target.probe] = slot
            elif target is None:
                self.to_job[slot] = True
            else:
                self.addresses[slot] = target.ctypes.data

    def simulation(self) -> "NativeSimulation":
        return NativeSimulation(self)


class NativeSimulation:
    def __init__(self, engine: Native) -> None:
        self._engine, self._layout, self._network = engine, engine.layout, engine.layout.network
        self._arena = aligned_zeros((self._layout.arena.size,), NUMPY_TYPES["u8"])
        self._job = aligned_zeros((len(Job),), NUMPY_TYPES["i64"])
        self._table = table = engine.addresses.copy()
        table[engine.in_arena] += self._arena.ctypes.data
        table[engine.to_job] = self._job.ctypes.data
        table[Table.ARENA], table[Table.INITIAL] = self._arena.ctypes.data, engine.initial.ctypes.data
        self._address = ctypes.c_void_p(table.ctypes.data)
        self._bound: object = None
        program, self.parts, self._seconds = self._layout.program, self._layout.parts, 0.0
        self._is_timed = program.ticks is not None
        self._mailboxes = self._fields(program.team, self.parts * MAILBOX_FIELDS).reshape(-1, MAILBOX_FIELDS)
        if self.parts > 1:
            self._mailboxes[0, Mailbox.YIELD] = _yielding_address()

    @property
    def step(self) -> int:
        return int(self._job[Job.STEP])

    @step.setter
    def step(self, step: int) -> None:
        self._job[Job.STEP] = step

    def reset(self, seed: int, sample: int) -> None:
        self._job[_SEED], self._job[_SAMPLE] = seed, sample
        self._engine.code.reset(self._address)

    def bind(self, inputs: Array | None, outputs: Sequence[Array], operations: Array, steps: int) -> None:
        self._bound = inputs, outputs, operations  # The table holds only their addresses.
        for probe, slot in self._engine.callers.items():
            array = inputs if probe is None else outputs[probe]
            assert (
                array is not None and array.flags.c_contiguous and array.shape[:2] == (len(operations), steps)
            )
            self._table[slot] = _address_of(array)
        self._table[_OPERATIONS] = _address_of(operations)
        self._job[_SAMPLES], self._job[_STEPS] = len(operations), steps

    def release(self) -> None:
        self._bound, self._job[_SAMPLES] = None, 0

    def advance(self) -> Fault | None:
        if not (self._timed_advance() if self._is_timed else self._engine.code.advance(self._address)):
            return None
        step, rank = divmod(int(self._job[Job.FAULT]), 1 << RANK_BITS)
        self._job[Job.FAULT] = NO_FAULT
        return Fault(int(self._job[Job.SAMPLE]), step, self._layout.order[rank])

    def assist(self, part: int) -> None:
        _ASSIST(self._engine.assist)(self._address, part)

    def want_help(self, wanted: bool) -> None:
        self._mailboxes[:, Mailbox.STATE] = Offer.NONE if wanted else Offer.REST
        self._mailboxes[0, Mailbox.ALONE_UNTIL] = 0 if wanted else np.iinfo(np.int64).max

    def timing(self) -> Timing | None:
        """The time of all calls of `advance` is shared out by the ticks of the processor's counter."""
        if not self._is_timed:
            return None
        layout, layers = self._layout, len(self._layout.order)
        ticks = self._fields(layout.program.ticks, len(layout.served))
        owners = [layers if layer is None else layer for layer in layout.served]
        seconds = np.bincount(owners, ticks * (self._seconds / max(ticks.sum(), 1)), layers + 1)
        operations = np.zeros(layout.connections, np.int64)
        for number, place in layout.operations.items():
            counter = self._view(place, operations.dtype, 1)
            operations[number], counter[0] = counter[0], 0
        ticks[:], self._seconds = 0, 0.0
        names = tuple(type(layout.kernels[number]).__name__.lower() for number in range(layout.connections))
        return Timing(seconds, operations, names)

    def state(self, layer: int, number: int) -> Array:
        owner = self._network.layers[layer]
        stored = NUMPY_TYPES[self._layout.stored_as[layer, number]]
        return self._view(self._layout.states[layer, number], stored, owner.size)

    def in_flight(self) -> dict[str, Array]:
        arrays = {key: ring[places] for key, ring, places in self._pending()}
        for key, ring, rows, size in self._histories():
            frames = self._frames(ring)[rows]
            arrays[key] = (
                np.unpackbits(frames, axis=1, bitorder="little") if ring.element == "bit" else frames
            )[:, :size]
        return arrays

    def set_in_flight(self, arrays: Mapping[str, Array]) -> None:
        for key, sums, places in self._pending():
            sums[:] = 0
            sums[places] = arrays[key]
        for key, ring, rows, _ in self._histories():
            flags = np.packbits(arrays[key] != 0, axis=1, bitorder="little")
            frames = flags if ring.element == "bit" else arrays[key]
            self._frames(ring)[rows, : frames.shape[1]] = frames
            if ring.flags is not None:
                self._frames(ring).view(np.uint8)[rows, ring.flags : ring.flags + flags.shape[1]] = flags

    def _timed_advance(self) -> int:
        began = time.perf_counter()
        status: int = self._engine.code.advance(self._address)
        self._seconds += time.perf_counter() - began
        return status

    def _fields(self, slot: int | None, length: int) -> Array:
        """The i64 at a slot of the whole table; none if there is no such slot."""
        place = None if slot is None else self._layout.table[slot]
        return (
            self._view(place, NUMPY_TYPES["i64"], length)
            if isinstance(place, Place)
            else np.zeros(0, np.int64)
        )

    def _view(self, place: Place, dtype: np.dtype[Any], length: int) -> Array:
        return self._arena[self._layout.arena.offset(place) :][: length * dtype.itemsize].view(dtype)

    def _frames(self, ring: Ring) -> Array:
        dtype = NUMPY_TYPES["u8" if ring.element == "bit" else ring.element]
        return self._view(ring.place, dtype, ring.rows * ring.row_bytes // dtype.itemsize).reshape(
            ring.rows, -1
        )

    def _histories(self) -> Iterator[tuple[str, Ring, Array, int]]:
        for source, steps in history_steps(self._network).items():
            if steps:
                ring, size = self._layout.sent[source], math.prod(self._network.source(source).shape)
                yield history_key(source), ring, np.arange(self.step - steps, self.step) % ring.rows, size

    def _pending(self) -> Iterator[tuple[str, Array, Array]]:
        ring: PendingRing
        for number, ring in self._layout.pending.items():
            connection = self._network.connections[number]
            rows = self.step + np.arange(connection.pending_steps)
            places = (rows[:, None] * ring.stride + ring.lead + np.arange(connection.target.size)) & ring.mask
            yield pending_key(number), self._view(ring.place, connection.weights.dtype, ring.mask + 1), places
