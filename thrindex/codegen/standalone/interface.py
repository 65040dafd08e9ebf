"""The functions of an exported model."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Status(IntEnum):
    OK = 0
    DIVERGED = 1
    BAD_INPUT = 2
    BAD_STATE = 3
    INEXACT = 4


MEANINGS = {
    Status.OK: "All is well.",
    Status.DIVERGED: "A state stopped being finite. Outputs are not valid, and the state needs init.",
    Status.BAD_INPUT: "An input is not finite, or an array is NULL. No step was taken.",
    Status.BAD_STATE: "The state is NULL, too small, misaligned, or has not had this model's init.",
    Status.INEXACT: "The steps were taken, but this thread flushes subnormals or does not round to nearest.",
}
STATE_ALIGNMENT = 8


class Parameter(NamedTuple):
    name: str
    element: str
    """NumPy's name for a type, or `state`."""
    is_pointer: bool = False
    is_const: bool = False
    shape: tuple[int, ...] = ()
    """Of one step of an array."""

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.element).itemsize


class Interface(NamedTuple):
    prefix: str
    arrays: tuple[Parameter, ...]
    """The input if there is one, and then what each probe writes. Each holds a row for every step."""

    @property
    def functions(self) -> dict[str, tuple[Parameter, ...]]:
        """Each returns a `Status`, as an int32."""
        state = Parameter("state", "state", is_pointer=True)
        numbers = (
            Parameter("state_bytes", "uint32"),
            Parameter("seed", "uint64"),
            Parameter("sample", "uint64"),
        )
        return {
            "init": (state, *numbers),
            "step": (state, *self.arrays),
            "run": (state, *self.arrays, Parameter("steps", "uint32")),
        }

    def symbol(self, function: str) -> str:
        return f"{self.prefix}_{function}"
