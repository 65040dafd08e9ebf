"""A run's input, kept in the form of a recording."""

from thrindex.ir.design import INPUT, Shape
from thrindex.ir.engine import Probe
from thrindex.numerics.arrays import Array
from thrindex.runtime.traces import Trace

_UNASKED_BYTES = 1 << 20


class InputTrace(Trace):
    """A copy, since the caller may fill the same array again."""

    def __init__(self, given: Array, shape: Shape) -> None:
        self._array, self.shape, self.dtype = given.copy(), shape, given.dtype
        self.samples, self.steps, self.neurons = given.shape
        self.probe, self.is_flag, self.is_sparse = Probe(INPUT, None, 0, self.neurons), False, False


def first_input(given: Array, shape: Shape) -> InputTrace | None:
    """What a result keeps unasked, so that its plot shows the input: the first sample, if it is small."""
    return InputTrace(given[:1], shape) if given.nbytes <= _UNASKED_BYTES * len(given) else None
