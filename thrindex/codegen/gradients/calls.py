"""Load kernels, bind them to arrays, and run lists of calls without coming back to Python between them."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from thrindex.codegen.cpu import chosen_cpu
from thrindex.codegen.gradients.kernels import Kernel, Variant
from thrindex.codegen.jit import Library, load
from thrindex.codegen.memory import aligned_zeros, odd_lines, round_up
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.numerics.term import DType

Call = tuple[int, int, int, int]
"""The addresses of a kernel and of its arguments, and the start and length of its range."""


class Bound(NamedTuple):
    code: int
    address: int
    kept: object

    def __call__(self, first: int, count: int) -> Call:
        return self.code, self.address, first, count


class Kernels:
    def __init__(self, real: DType) -> None:
        self.real, self.dtype, self._cpu = real, NUMPY_TYPES[real], chosen_cpu()
        self.vector_bytes = self._cpu.vector_bytes
        self.lanes = self.vector_bytes // self.dtype.itemsize
        self.registers = 32 if self.vector_bytes == 64 else 16
        self._runner = self._library(None, ())
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        self._run = signature(self._runner.address("thr_kernel"))

    def bind(self, kernel: Kernel, *variant: Any) -> Bound:
        library, words = self._library(type(kernel), variant), np.array(list(_words(kernel)), np.int64)
        return Bound(library.address("thr_kernel"), words.ctypes.data, (library, words, kernel))

    def run(self, calls: Sequence[Call] | Array) -> None:
        script = np.asarray(calls, np.int64)
        self._run(script.ctypes.data, 0, len(script))

    def matrix(self, rows: int, columns: int, dtype: DType | None = None) -> Array:
        """Zeros, with room for a vector from any column."""
        kind = NUMPY_TYPES[dtype or self.real]
        width = odd_lines(round_up(columns + self.lanes - 1, self.lanes) * kind.itemsize) // kind.itemsize
        return aligned_zeros((rows, width), kind)

    def _library(self, kind: type[Kernel] | None, variant: Variant) -> Library:
        def emit() -> Any:
            from thrindex.codegen.gradients.module import emit_kernel

            return emit_kernel(kind, variant, self.real, self.lanes)

        return load(f"{kind} {variant} {self.real}", emit, self._cpu)


def _words(record: tuple[Any, ...]) -> Iterator[int]:
    """An int takes a word, and an array two: its address, and the elements from one row to the next."""
    for field in record:
        if isinstance(field, tuple):
            yield from _words(field)
        elif isinstance(field, np.ndarray):
            yield from (field.ctypes.data, field.strides[0] // field.itemsize)
        else:
            yield field
