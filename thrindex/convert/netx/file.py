"""Read and write the layers of a netx file. Its keys mean what they do to lava-dl 0.6."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.data import apart
from thrindex.data.arrays import damage_reported, first_of
from thrindex.diagnostics import Code, Error, error, listed, shape_text
from thrindex.ir.design import Shape
from thrindex.numerics.arrays import Array
from thrindex.optional import optional
from thrindex.storage.files import reading, writing

BIAS_UNIT = 64
BIAS_MANTISSAS = (-4096, 4095)
_NEURON_KEYS = {
    "i_decay": ("neuron/iDecay", 1, 4096),
    "v_decay": ("neuron/vDecay", 0, 4095),
    "threshold": ("neuron/vThMant", 0, (1 << 17) - 1),
}
"""For each parameter of `Loihi` but the bias, its key and its range."""
_IGNORED_KEYS = {"neuron/refDelay": 1, "neuron/weight_exp": 0}
"""Lava runs a layer as if they had these values."""
_WEIGHTS = (-(1 << 15), (1 << 15) - 1)
_USUAL_INPUT_WEIGHT = 64


class Dense(NamedTuple):
    """A layer, and the synapses into it."""

    values: Mapping[str, Array]
    """The parameters of `Loihi`, each one value or one per neuron."""
    weights: Array
    """[post, pre]."""
    delays: Array
    """In steps from emission to arrival, which is one more than in the file. They broadcast to `weights`."""
    recurrent: Array | None = None
    """Weights from the layer itself, which take one step."""

    @property
    def matrices(self) -> list[Array]:
        return [self.weights] if self.recurrent is None else [self.weights, self.recurrent]


class Encoder(NamedTuple):
    """An input layer that has neurons. Each is driven by `weight` times one input."""

    values: Mapping[str, Array]
    weight: int


class Chain(NamedTuple):
    input_shape: Shape
    encoder: Encoder | None
    layers: Mapping[int, Dense]
    """By their numbers in the file."""
    notes: tuple[str, ...]


def read_chain(path: Path) -> Chain:
    optional("h5py", "hdf5", f"reading `{path}`")
    return apart.whole(_read_chain, path)


def _read_chain(path: Path) -> Chain:
    h5py = optional("h5py", "hdf5", f"reading `{path}`")
    with reading(path) as opened, damage_reported(str(path)), h5py.File(opened, "r") as file:
        if not isinstance(groups := file.get("layer"), h5py.Group):
            cause = f"it has no group `layer`, but {listed(file, 'and')}"
            raise error(Code.UNREADABLE, f"`{path}` is not a netx network", cause=cause)
        return _chain([_Layer(path, n, groups.get(str(n)), h5py) for n in range(len(groups))], path)


def write_chain(path: Path, layers: Sequence[Dense]) -> None:
    h5py, image = optional("h5py", "hdf5", f"writing `{path}`"), io.BytesIO()
    with h5py.File(image, "w") as file:
        for number, layer in enumerate(layers):
            for key, value in _entries(layer).items():
                file.create_dataset(f"layer/{number}/{key}", data=value)
    with writing(path) as opened:
        opened.write(image.getbuffer())


def _entries(layer: Dense) -> dict[str, Any]:
    size, sources = layer.weights.shape
    entries = {
        "type": np.array(["dense" if layer.recurrent is None else "dense_rec"], "S10"),
        "shape": np.array([size]),
        "inFeatures": sources,
        "outFeatures": size,
        "weight": layer.weights.astype(np.int16),
        "neuron/type": "CUBA",
        "neuron/refDelay": 1,
        "neuron/gradedSpike": False,
    }
    entries |= {key: _compact(layer.values[name]) for name, (key, _, _) in _NEURON_KEYS.items()}
    if layer.recurrent is not None:
        entries["weight_rec"] = layer.recurrent.astype(np.int16)
    if (layer.delays > 1).any():
        entries["delay"] = np.broadcast_to(layer.delays - 1, layer.weights.shape).astype(np.int8)
    if layer.values["bias"].any():
        entries["bias"] = np.broadcast_to(layer.values["bias"] // BIAS_UNIT, size)
    return entries


def _compact(array: Array) -> Array:
    return array if array.min() < array.max() else np.array(array.flat[0])


class _Layer:
    """One group of a file. Whatever is read through it has been checked."""

    def __init__(self, path: Path, number: int, group: Any, h5py: Any) -> None:
        self.number, self._path, self._group, self._dataset_type = number, path, group, h5py.Dataset
        if not isinstance(group, h5py.Group):
            raise self.fault("it is missing", fix="number the groups in `layer` from 0, without gaps")

    def __contains__(self, key: str) -> bool:
        return key in self._group

    def fault(self, problem: str, code: Code = Code.UNREADABLE, cause: str = "", fix: str = "") -> Error:
        return error(code, f"`{self._path}`, layer {self.number}: {problem}", cause=cause, fix=fix)

    def word(self, key: str) -> str:
        array = self._array(key)
        if array.size != 1 or not isinstance(word := array.flat[0], bytes):
            raise self.fault(f"`{key}` is not a word")
        return word.decode("ascii", "replace")

    def integers(self, key: str, least: int, most: int, default: int | None = None) -> Array:
        array = self._array(key) if default is None or key in self else np.array(default)
        if array.dtype.kind not in "biuf" or not array.size:
            raise self.fault(f"`{key}` holds no numbers")
        reals = array.astype(np.float64)
        if (bad := np.asarray(~((reals >= least) & (reals <= most) & (reals == np.floor(reals))))).any():
            problem = f"`{key}` must hold whole numbers from {least:,} to {most:,}"
            fix = "export it again, with its values rounded and clamped to the chip's"
            raise self.fault(problem, cause=first_of(bad, array), fix=fix)
        return array.astype(np.int32)

    def each(self, key: str, size: int, least: int, most: int, default: int | None = None) -> Array:
        """One value, or one for each of `size` neurons."""
        array = self.integers(key, least, most, default)
        if array.size not in (1, size):
            raise self.misshapen(key, array, f"one value{f' or {size:,}' * (size > 1)}")
        return _compact(array.ravel())

    def matrix(self, key: str, rows: int, columns: int | None) -> Array:
        array = given = self.integers(key, *_WEIGHTS)
        if array.ndim == 1 and array.size % rows == 0:
            array = array.reshape(rows, -1)
        if array.ndim != 2 or array.shape != (rows, columns or array.shape[1]):
            raise self.misshapen(key, given, shape_text((rows, columns or "inputs")))
        return array.astype(np.int16)

    def shape(self) -> Shape:
        return tuple(self.integers("shape", 1, limits.NEURONS).ravel().tolist())

    def misshapen(self, key: str, array: Array, wanted: str) -> Error:
        return self.fault(f"`{key}` has shape {shape_text(array.shape)}", cause=f"the layer needs {wanted}")

    def _array(self, key: str) -> Array:
        if not isinstance(dataset := self._group.get(key), self._dataset_type):
            raise self.fault(f"it has no `{key}`")
        limits.require_memory(32 * (dataset.size or 0), f"`{key}` of layer {self.number} in `{self._path}`")
        return np.asarray(dataset[()])


def _chain(groups: Sequence[_Layer], path: Path) -> Chain:
    shape, encoder, layers, notes = None, None, dict[int, Dense](), list[str]()
    sources = None
    for group in groups:
        kind = group.word("type")
        if kind == "input" and group.number == 0:
            shape = group.shape()
            sources = math.prod(shape)
            encoder = _encoder(group, sources, notes) if "neuron" in group else None
        elif kind in ("dense", "dense_rec"):
            layers[group.number] = _dense(group, kind == "dense_rec", sources, notes)
            sources, inputs = layers[group.number].weights.shape
            shape = shape or (inputs,)
        elif kind != "flatten":
            cause = "only `dense`, `dense_rec` and `flatten` layers are read, after at most one `input`"
            fix = "write this layer in source by hand, with `Loihi` from `std.chips`"
            raise group.fault(f"its type `{kind}` cannot be imported", Code.UNSUPPORTED, cause, fix)
    if not (shape and layers):
        raise error(Code.UNSUPPORTED, f"`{path}` has no `dense` or `dense_rec` layer")
    return Chain(shape, encoder, layers, tuple(notes))


def _dense(group: _Layer, is_recurrent: bool, sources: int | None, notes: list[str]) -> Dense:
    size = math.prod(group.shape())
    values = _neuron(group, size, notes)
    weights = group.matrix("weight", size, sources)
    if is_recurrent and "delay" in group:
        problem, cause = "a `dense_rec` with `delay` cannot be imported", "netx mis-scales its weights"
        raise group.fault(problem, Code.UNSUPPORTED, cause, "export it without delays")
    recurrent = group.matrix("weight_rec", size, size) if is_recurrent else None
    delays = group.integers("delay", 0, 62, default=0)
    if delays.shape == (size,):
        delays = delays[:, None]
    elif delays.shape not in ((), weights.shape[1:], weights.shape):
        wanted = f"one delay, or one for each neuron, source or synapse of {shape_text(weights.shape)}"
        raise group.misshapen("delay", delays, wanted)
    return Dense(values, weights, _compact(delays + 1), recurrent)


def _encoder(group: _Layer, size: int, notes: list[str]) -> Encoder:
    """Lava feeds these neurons through their bias, so that their current keeps nothing."""
    values = _neuron(group, size, notes)
    if (values["i_decay"] != 4096).any():
        notes.append(
            f"layer {group.number}: its `iDecay` is left out, since Lava's input bypasses the current"
        )
    weight = group.each("weight", 1, *_WEIGHTS, default=_USUAL_INPUT_WEIGHT)
    return Encoder(values | {"i_decay": np.array(4096)}, int(weight))


def _neuron(group: _Layer, size: int, notes: list[str]) -> dict[str, Array]:
    fix = "train it with CUBA neurons that send plain spikes"
    if "neuron" not in group:
        raise group.fault("it has no neurons, and so sends no spikes", Code.UNSUPPORTED, fix=fix)
    if (kind := group.word("neuron/type")) not in ("CUBA", "LOIHI"):
        raise group.fault(f"its `{kind}` neurons cannot be imported", Code.UNSUPPORTED, fix=fix)
    if any(
        group.integers(key, 0, 32, default=0).any() for key in ("neuron/gradedSpike", "neuron/messageBits")
    ):
        raise group.fault("its graded spikes cannot be imported", Code.UNSUPPORTED, fix=fix)
    for key, usual in _IGNORED_KEYS.items():
        if (group.integers(key, *_WEIGHTS, default=usual) != usual).any():
            notes.append(f"layer {group.number}: its `{key}` is ignored, as it is by Lava")
    values = {name: group.each(key, size, least, most) for name, (key, least, most) in _NEURON_KEYS.items()}
    return values | {"bias": np.asarray(BIAS_UNIT * group.each("bias", size, *BIAS_MANTISSAS, default=0))}
