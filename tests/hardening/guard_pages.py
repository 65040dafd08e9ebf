"""Run generated code with every array that it touches against a page that cannot be read or written.

    python tests/hardening/guard_pages.py run FIRST_SEED COUNT
    python tests/hardening/guard_pages.py train FIRST_SEED COUNT

Each random program is run at each level of the processor, once with its arrays ending at such a page and once
with them starting at one. An access beyond an array ends the process, after the line that names the case.
"""

import bisect
import ctypes
import faulthandler
import math
import mmap
import os
import re
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import thrindex
from thrindex.codegen import memory, native
from thrindex.codegen.cpu import supported_levels
from thrindex.codegen.gradients import calls
from thrindex.codegen.plan import Table

sys.path.append(str(Path(__file__).resolve().parents[1] / "backends"))
from programs import Program
from test_random_programs import SMALL_LIMITS

_GUARD = 1 << 20
"""Bytes on each side, so that an access a row or more away is caught too."""
_NO_ACCESS = 0
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class _Pages(mmap.mmap):
    pass


def guarded(array, side, writable=True):
    """A copy whose first byte (`side` is "start") or last ("end") lies next to a guard."""
    size = memory.round_up(array.nbytes, mmap.PAGESIZE)
    pages = np.frombuffer(_Pages(-1, size + 2 * _GUARD), np.uint8)
    start = _GUARD if side == "start" else _GUARD + size - array.nbytes
    copy = pages[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    inner = mmap.PROT_READ | mmap.PROT_WRITE * writable
    for offset, length, access in ((0, len(pages), _NO_ACCESS), (_GUARD, size, inner)):
        assert _mprotect(pages.ctypes.data + offset, length, access) == 0
    return copy


def is_guarded(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), _Pages)


@contextmanager
def guarding_runs(side):
    """Each part of the arena gets pages of its own. A reset writes the whole arena, which is then copied."""
    plain_reserve = memory.Arena.reserve

    def reserve(arena, region, size_bytes):
        """Layers no longer share their scratch, so that a place tells which part it is in."""
        parts = vars(arena).setdefault("parts", {}).setdefault(region, [])
        if parts:
            arena.sizes[region] = parts[-1][0] + arena.spaced(parts[-1][1])
        place = plain_reserve(arena, region, size_bytes)
        parts.append((place.offset, size_bytes))
        return place

    class Simulation(native.NativeSimulation):
        def __init__(self, engine):
            self.pages = {}
            super().__init__(engine)
            self._arena, self._job = guarded(self._arena, side), guarded(self._job, side)
            self._table = table = guarded(self._table, side)
            self._address = ctypes.c_void_p(table.ctypes.data)
            self.kept = [guarded(engine.initial, side, False)]
            table[Table.ARENA], table[Table.INITIAL] = self._arena.ctypes.data, self.kept[0].ctypes.data
            for slot, target in enumerate(self._layout.table):
                if isinstance(target, memory.Place):
                    table[slot] = self.rest_of_part(target).ctypes.data
                elif isinstance(target, np.ndarray):
                    self.kept.append(guarded(target, side, False))
                    table[slot] = self.kept[-1].ctypes.data
                elif target is None and slot not in (Table.ARENA, Table.INITIAL):
                    table[slot] = self._job.ctypes.data

        def rest_of_part(self, place):
            parts = self._layout.arena.parts[place.region]
            offset, size = parts[bisect.bisect(parts, (place.offset, math.inf)) - 1]
            if (start := place._replace(offset=offset)) not in self.pages:
                self.pages[start] = guarded(np.zeros(size, np.uint8), side)
            return self.pages[start][place.offset - offset :]

        def _view(self, place, dtype, length):
            return self.rest_of_part(place)[: length * dtype.itemsize].view(dtype)

        def reset(self, seed, sample):
            super().reset(seed, sample)
            for place, part in self.pages.items():
                if place.region != "scratch":
                    part[:] = self._arena[self._layout.arena.offset(place) :][: len(part)]

        def bind(self, inputs, outputs, operations, steps):
            assert len(operations) == 1, "between samples the code resets the arena, and not its parts"
            self.given = [(each, guarded(each, side)) for each in (*outputs, operations)]
            *outputs, operations = (copy for _, copy in self.given)
            super().bind(
                inputs if inputs is None else guarded(inputs, side, False), outputs, operations, steps
            )

        def advance(self):
            for own, copy in self.given:
                copy[...] = own
            fault = super().advance()
            for own, copy in self.given:
                own[...] = copy
            return fault

    with (
        mock.patch.object(memory.Arena, "reserve", reserve),
        mock.patch.object(native, "NativeSimulation", Simulation),
    ):
        yield


@contextmanager
def guarding_training(side):
    """What training allocates is guarded. Any other array in a kernel is a constant, and is copied."""
    import thrindex.training.job  # noqa: F401

    def guarding(make):
        return lambda *arguments, **options: guarded(make(*arguments, **options), side)

    class Numpy:
        def __getattr__(self, name):
            makes = name in ("zeros", "empty", "ones", "full", "zeros_like", "array")
            return guarding(getattr(np, name)) if makes else getattr(np, name)

    def with_constants_guarded(field):
        if isinstance(field, tuple):
            return type(field)(*map(with_constants_guarded, field))
        if isinstance(field, np.ndarray) and not is_guarded(field):
            assert field.flags.c_contiguous
            return guarded(field, side, False)
        return field

    plain_bind = calls.Kernels.bind

    def bind(kernels, kernel, *variant):
        return plain_bind(kernels, with_constants_guarded(kernel), *variant)

    replacements = {
        "np": Numpy(),
        "aligned_zeros": guarding(memory.aligned_zeros),
        "padded": guarding(memory.padded),
    }
    modules = [
        calls,
        *(each for name, each in sys.modules.items() if name.startswith("thrindex.training.native.")),
    ]
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(calls.Kernels, "bind", bind))
        for module in modules:
            for name in replacements.keys() & vars(module).keys():
                stack.enter_context(mock.patch.object(module, name, replacements[name]))
        yield


def run(program, model):
    x = None if program.x is None else program.x[0]
    options = {"record": program.recordable, "threads": 3, "profile": len(program.text) % 4 == 0}
    result = thrindex.Model(model.design, model.network).run(x, **options)
    stream = thrindex.Model(model.design, model.network).stream()
    fed = [stream.feed(min(steps, model.T) if x is None else x[:steps]) for steps in (1, 3, 37)]
    return [each.tobytes() for each in (result.raster, *result.recorded.values(), *fed)]


def train(program, model):
    x = np.concatenate([program.x] * 3)[: 1 + len(program.text) % 5]
    labels = np.arange(len(x)) % math.prod(model.output_shape)
    trained = thrindex.train(model, (x, labels), epochs=2, validation=0, threads=1).model
    return [each.weights.tobytes() + each.delays.tobytes() for each in trained.network.connections]


def learning(program):
    """Its source with every weight and bias marked for training, and some delays. All reach a new output."""

    def marked(found):
        weights, delay, bias = found.groups()
        weights = weights if "learn" in weights else f"learn({weights})"
        if program.chance(0.4):
            unit = " steps" * ("ms" in delay)
            delay = f"learn({delay}, min = {int('+' in delay)}{unit}, max = {program.pick(5, 12, 45)}{unit})"
        return f"weights = {weights}, delay = {delay}{f', bias = learn({bias})' if bias else ''} }}"

    text = re.sub(r"weights = (.*), delay = (.*?)(?:, bias = (.*))? }", marked, program.text)
    links = "".join(
        f"connect {each.name} -> top {{ weights = normal(0.1, 0.3) }}\n" for each in program.layers
    )
    return f"{text.replace('output l', 'layer l').removesuffix('}')}output top: sum[3]\n{links}}}"


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except thrindex.Error as fault:
        return fault.code


def check(job, seed, folder):
    """Whether the program got to the end. Guarded or not, it must give the same bits."""
    program = Program(seed, folder)
    if job == "train" and program.x is None:
        return False
    model = thrindex.compile(folder / "m.thr", text=learning(program) if job == "train" else program.text)
    action, guarding = (train, guarding_training) if job == "train" else (run, guarding_runs)
    with ExitStack() as stack:
        for change in SMALL_LIMITS * (seed % 3 > 0):
            stack.enter_context(mock.patch.object(*change))
        for level in supported_levels() or ("host",):
            os.environ["THRINDEX_CPU"] = level
            expected = outcome(action, program, model)
            for side in ("end", "start"):
                print(job, seed, level, side, flush=True)
                with guarding(side):
                    assert outcome(action, program, model) == expected
    return isinstance(expected, list)


if __name__ == "__main__":
    faulthandler.enable()
    job, first, count = sys.argv[1], *map(int, sys.argv[2:])
    with tempfile.TemporaryDirectory() as name:
        os.environ.setdefault("THRINDEX_CACHE", name)
        finished = sum(check(job, seed, Path(name)) for seed in range(first, first + count))
    print(f"{finished} of {count} programs ran to their end, with no access out of bounds")
