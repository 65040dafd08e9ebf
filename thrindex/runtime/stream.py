"""One sample that goes on for as long as it is fed."""

import io
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from thrindex import limits
from thrindex.data import inputs
from thrindex.data.arrays import first_of, opened
from thrindex.diagnostics import Code, Error, error, shape_text
from thrindex.ir.design import INPUT
from thrindex.ir.engine import Fault, Request, history_key
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.runtime.engines import Engines
from thrindex.runtime.probes import watch, watch_output
from thrindex.runtime.traces import unpacked
from thrindex.storage.files import reading, writing


class Stream:
    """Made by `Model.stream`. However its input is split, it gives the bits that `Model.run` gives.

    `stream["hidden.v"]` reads a state, and assigning to it writes one.
    A stream belongs to one thread at a time.
    """

    _frame: Array | None
    _trusted: tuple[np.dtype[Any], ...]
    _is_bound: bool

    def __init__(
        self, engines: Engines, digest: Callable[[], str], seed: int, sample: int, backend: str
    ) -> None:
        self._engines, self._network, self._digest = engines, engines.network, digest
        self._seed, self._sample, self._backend = seed, sample, backend
        self._probe, self._shape = watch_output(self._network)
        self._declared = declared = self._network.input
        self._operations = np.zeros(1, np.int64)
        self._output = np.zeros((1, 1, self._probe.width), self._probe.dtype(self._network))
        self._output_frame = None if self._probe.packed else self._output.reshape(self._shape)
        self._attach(bool(declared and declared.spiking))
        self.reset()

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return self._simulation.step

    @property
    def synaptic_ops(self) -> int:
        """Since the start."""
        return int(self._operations[0])

    def reset(self) -> None:
        """Go back to step 0."""
        self._simulation.reset(self._seed, self._sample)
        self._operations[0] = 0
        self._fault: Fault | None = None

    def step(self, frame: Any = None) -> Array:
        """Take one step, and return what the output layer sent."""
        if self._frame is None:
            if frame is not None:
                inputs.declared_input(self._network, True)
        elif type(frame) is np.ndarray and frame.dtype in self._trusted and frame.shape == self._frame.shape:
            self._frame[...] = frame
        else:
            checked = self._checked(frame, 0)
            self._frame[...] = checked.reshape(self._frame.shape)
        if not self._is_bound:
            given = None if self._frame is None else self._frame.reshape(1, 1, -1)
            self._simulation.bind(given, [self._output], self._operations, 1)
            self._is_bound = True
        self._advance()
        return self._frames(self._output[0])[0] if self._output_frame is None else self._output_frame.copy()

    def feed(self, frames: Any) -> Array:
        """Take a step for each frame, and return the output frames. Self-driven, it takes a count."""
        given = self._checked(frames, 1) if self._declared else None
        count = inputs.whole_option(frames, "steps", most=limits.STEPS) if given is None else len(given)
        limits.require_memory(
            count * math.prod(self._shape), f"{count:,} output frames", fix="feed fewer at a time"
        )
        output = np.empty((count, self._probe.width), self._output.dtype)
        self._is_bound = False
        for start in range(0, count, self._engines.steps_per_call):
            part = slice(start, start + self._engines.steps_per_call)
            chunk = None if given is None else given[None, part]
            self._simulation.bind(chunk, [output[None, part]], self._operations, len(output[part]))
            self._advance()
        self._simulation.release()
        return self._frames(output)

    def __getitem__(self, name: str) -> Array:
        return self._state(name).copy()

    def __setitem__(self, name: str, values: Any) -> None:
        state, given = self._state(name), inputs.as_numbers(values, f"the value for `{name}`")
        with np.errstate(all="ignore"):
            converted = given.astype(state.dtype)
        if (bad := ~np.isfinite(converted) if state.dtype.kind == "f" else converted != given).any():
            raise error(
                Code.INPUT_VALUES, f"`{name}` holds finite {state.dtype} values", cause=first_of(bad, given)
            )
        try:
            state[...] = converted
        except ValueError:
            message = (
                f"`{name}` has shape {shape_text(state.shape)}, but the value has {shape_text(given.shape)}"
            )
            raise error(Code.INPUT_SHAPE, message) from None

    def save(self, path: str | os.PathLike[str] | None = None) -> bytes:
        """The whole state, spikes in flight included. With a `path`, it is also written there."""
        if self._fault:
            raise self._engines.diverged(self._fault, False)
        counters = np.array([self.steps, self._seed, self._sample, self.synaptic_ops], np.int64)
        content = io.BytesIO()
        np.savez(content, model=np.array(self._digest()), counters=counters, **self._arrays())  # type: ignore[arg-type]
        if path is not None:
            with writing(Path(path)) as file:
                file.write(content.getvalue())
        return content.getvalue()

    def restore(self, saved: bytes | str | os.PathLike[str]) -> None:
        """Continue from what any stream of the same model saved, on any machine and back end."""
        name = "the saved state" if isinstance(saved, bytes) else str(saved)
        with (
            io.BytesIO(saved) if isinstance(saved, bytes) else reading(Path(saved)) as file,
            opened(file, name) as content,
        ):
            arrays = (
                {key: np.asarray(array) for key, array in content.items()}
                if isinstance(content, Mapping)
                else {}
            )
        if "model" not in arrays or str(arrays.pop("model")) != self._digest():
            fix = "restore it into a stream of the model that saved it"
            raise error(
                Code.STREAM_STATE, f"{name} is not from a stream of this `{self._network.name}`", fix=fix
            )
        counters, expected = arrays.pop("counters", np.zeros(0)), self._arrays()
        is_whole = counters.shape == (4,) and counters.dtype == np.int64 and 0 <= counters[0] < 1 << 48
        if (
            not is_whole
            or {k: a.shape for k, a in arrays.items()} != {k: a.shape for k, a in expected.items()}
            or not all(a.dtype.kind in "biuf" for a in arrays.values())
        ):
            raise error(Code.STREAM_STATE, f"{name} is incomplete", fix="save it again")
        step, self._seed, self._sample, operations = counters.tolist()
        if self._byte_input and arrays.get(history_key(INPUT), np.zeros(1)).max() > 255:
            self._attach(False)
        self._continue_from(arrays, step, operations)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._network, self._digest(), self._backend, self.save())

    def _attach(self, byte_input: bool) -> None:
        has_integers = any(node.type == "int" for layer in self._network.layers for node in layer.graph)
        request = Request((self._probe,), byte_input, is_open=has_integers)
        self._simulation = self._engines.pool(self._backend, request).engine.simulation()
        self._byte_input, self._is_bound = byte_input, False
        declared, dtype = self._declared, NUMPY_TYPES["u8" if byte_input else self._network.precision]
        self._frame = np.zeros(declared.shape, dtype) if declared else None
        # The types in which any value is a valid input, so that a step need not look at them.
        is_capped = declared and declared.max_count is not None
        self._trusted = (NUMPY_TYPES["u8"], NUMPY_TYPES["bool"])[bool(is_capped) :]

    def _checked(self, frames: Any, axes: int) -> Array:
        """`[frames, features]`, in the type that the back end takes."""
        declared = inputs.declared_input(self._network, frames is not None)
        assert declared is not None
        array = inputs.as_numbers(frames)
        if inputs.leading_axes(array, declared, (axes,)) is None:
            raise self._wrong_shape(array, ("steps",) * axes + declared.shape)
        values = inputs.checked_values(array, self._network, declared).reshape(-1, math.prod(declared.shape))
        if self._byte_input and values.dtype != np.uint8:  # A count above 255: move to code that takes reals.
            arrays, step, fault = self._arrays(), self.steps, self._fault
            self._attach(False)
            self._continue_from(arrays, step, self.synaptic_ops)
            self._fault = fault
        return values if self._byte_input else values.astype(NUMPY_TYPES[self._network.precision], copy=False)

    def _wrong_shape(self, array: Array, wanted: tuple[object, ...]) -> Error:
        message = f"the input has shape {shape_text(array.shape)}, but {shape_text(wanted)} is needed"
        return error(Code.INPUT_SHAPE, message, fix="`step` takes one frame, and `feed` several")

    def _advance(self) -> None:
        self._fault = self._fault or self._simulation.advance()
        if self._fault:
            raise self._engines.diverged(self._fault, False)

    def _frames(self, rows: Array) -> Array:
        return (unpacked(rows, math.prod(self._shape)) if self._probe.packed else rows).reshape(
            len(rows), *self._shape
        )

    def _state(self, name: str) -> Array:
        (layer, state, start, stop, _), shape = watch(self._network, name)
        if state is None:
            raise error(
                Code.RUN_OPTION, f"`{name}` is a layer, not a state", fix=f"name a state, as in `{name}.v`"
            )
        return self._simulation.state(layer, state)[start:stop].reshape(shape)

    def _states(self) -> dict[str, Array]:
        return {
            f"state.{number}.{index}": self._simulation.state(number, index)
            for number, layer in enumerate(self._network.layers)
            for index in range(len(layer.states))
        }

    def _arrays(self) -> dict[str, Array]:
        types = (state.initial.dtype for layer in self._network.layers for state in layer.states)
        states = zip(self._states().items(), types, strict=True)
        return {key: state.astype(dtype) for (key, state), dtype in states} | self._simulation.in_flight()

    def _continue_from(self, arrays: Mapping[str, Array], step: int, operations: int) -> None:
        self.reset()
        self._simulation.step, self._operations[0] = step, operations
        for key, state in self._states().items():
            with np.errstate(all="ignore"):
                state[:] = arrays[key]
        self._simulation.set_in_flight(arrays)


def _restored(network: Network, digest: str, backend: str, saved: bytes) -> Stream:
    stream = Stream(Engines(network), lambda: digest, 0, 0, backend)
    stream.restore(saved)
    return stream
