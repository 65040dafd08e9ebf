"""Load machine code, and run it over a simulation's memory."""

import ctypes
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.codegen.cpu import chosen_cpu
from thrindex.codegen.jit import Library, host_machine, load, optimised
from thrindex.codegen.kernels import PendingRing
from thrindex.codegen.memory import Caller, Place, aligned_zeros
from thrindex.codegen.plan import NO_FAULT, RANK_BITS, Job, Program, Table
from thrindex.codegen.planner import Planner, Ring
from thrindex.ir.engine import Fault, Probe, history_key, history_steps, pending_key
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)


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


class Native:
    """A network as machine code and packed constants, which all its simulations share."""

    def __init__(self, network: Network, probes: Sequence[Probe], byte_input: bool) -> None:
        cpu = chosen_cpu()
        self.layout = layout = Planner(network, probes, cpu.vector_bytes, byte_input)
        limits.require_memory(layout.arena.size, f"the state of `{network.name}`, with its spikes in flight,")
        library = load(repr(layout.program), lambda: _module(layout.program), cpu)
        self.code = _Code(library, *(_ENTRY(library.address(name)) for name in ("thr_reset", "thr_advance")))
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

    @property
    def step(self) -> int:
        return int(self._job[Job.STEP])

    @step.setter
    def step(self, step: int) -> None:
        self._job[Job.STEP] = step

    def reset(self, seed: int, sample: int) -> None:
        self._job[Job.SEED], self._job[Job.SAMPLE] = seed, sample
        self._engine.code.reset(self._address)

    def bind(self, inputs: Array | None, outputs: Sequence[Array], operations: Array, steps: int) -> None:
        self._bound = inputs, outputs, operations  # The table holds only their addresses.
        for probe, slot in self._engine.callers.items():
            array = inputs if probe is None else outputs[probe]
            assert (
                array is not None and array.flags.c_contiguous and array.shape[:2] == (len(operations), steps)
            )
            self._table[slot] = array.ctypes.data
        self._table[Table.OPERATIONS] = operations.ctypes.data
        self._job[Job.SAMPLES], self._job[Job.STEPS] = len(operations), steps

    def release(self) -> None:
        self._bound, self._job[Job.SAMPLES] = None, 0

    def advance(self) -> Fault | None:
        if not self._engine.code.advance(self._address):
            return None
        step, rank = divmod(int(self._job[Job.FAULT]), 1 << RANK_BITS)
        self._job[Job.FAULT] = NO_FAULT
        return Fault(int(self._job[Job.SAMPLE]), step, self._layout.order[rank])

    def state(self, layer: int, number: int) -> Array:
        owner = self._network.layers[layer]
        return self._view(self._layout.states[layer, number], owner.states[number].initial.dtype, owner.size)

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
            frames = (
                np.packbits(arrays[key] != 0, axis=1, bitorder="little")
                if ring.element == "bit"
                else arrays[key]
            )
            self._frames(ring)[rows, : frames.shape[1]] = frames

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
