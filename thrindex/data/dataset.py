"""Data fitted to a model's input, a batch at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex import limits
from thrindex.data import inputs
from thrindex.data.batch import Batch, Origin, blamed_on
from thrindex.data.options import Options
from thrindex.data.records import BATCH_BYTES, BATCH_SAMPLES, Events, Rasters, Sound
from thrindex.data.sources import Found, Source
from thrindex.diagnostics import Code, Error, counted, did_you_mean, error
from thrindex.ir.design import Input
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array

if TYPE_CHECKING:
    from thrindex.data.held import Held


@dataclass
class Tally:
    """What one pass through the data has met so far."""

    samples: int = 0
    events: int = 0
    outside: int = 0
    """Events before the first step or after the last."""
    capped: int = 0
    """Events beyond the input's `max` for their bin."""
    cut: int = 0
    """Samples that lost events or sound to the window."""
    remarks: dict[str, None] = field(default_factory=dict)


class Dataset:
    """Nothing is kept: each call of `batches` reads the data again."""

    def __init__(self, given: Any, network: Network, options: Options, labels: Any = None) -> None:
        """`given` may be the `source` of another data set, which has its options and labels already."""
        declared = inputs.declared_input(network, is_given=True)
        assert declared is not None
        self._network, self._input, self._width = network, declared, declared.bin or network.dt
        if not 0.999e-15 <= self._width <= 1.001e9:
            raise limits.beyond("the input's `bin` is out of range at this dt", "from 1 fs to 1e9 s")
        outputs = network.layers[network.output].size
        self.source = given if isinstance(given, Source) else Source(given, labels, options, outputs)
        self.name, self.classes = self.source.name, self.source.options.classes
        """The names of the classes, if they are more than numbers."""
        self.tally = Tally()

    def batches(self) -> Iterator[Batch]:
        """The samples in order. Those of one batch have one length."""
        self.tally = tally = Tally()
        pending = _Pending()
        for found in self.source.read(self._input, tally.remarks.setdefault):
            content, index = found.record.content, found.record.number
            count = len(content.x) if isinstance(content, Rasters) else 1
            origins = [Origin(found.file, None if index is None else index + n) for n in range(count)]
            labels = self._labels(found, origins)
            if tally.samples and pending.is_labelled != (labels is not None):
                message = f"{origins[0]} has {'no' if labels is None else 'a'} label, unlike those before it"
                raise error(Code.INPUT_VALUES, message, fix="label all the samples, or none")
            pending.is_labelled = labels is not None
            places, values, shape = self._fitted(content, origins, tally)
            if not pending.has_room(count, shape, values.dtype):
                yield from pending.flush()
            pending.add(places, values, shape, origins, labels, found.done)
            tally.samples += count
            if not pending.has_room(1, shape, values.dtype):
                yield from pending.flush()
        if not tally.samples:
            raise error(Code.INPUT_SHAPE, f"`{self.name}` holds no samples")
        yield from pending.flush()

    def refitted(self, network: Network) -> "Dataset":
        """The same data for another network, such as the same model at another dt."""
        return self if network is self._network else Dataset(self.source, network, self.source.options)

    def hold(self) -> "Held":
        """Read everything into memory, packed, to be taken in any order."""
        from thrindex.data.held import Held

        return Held(self.batches())

    @property
    def notes(self) -> list[str]:
        """What the latest pass left out, for people to read."""
        tally, notes = self.tally, []
        steps, width = self._network.steps, self._width
        window = f"window of {quantity_text(steps * width, TIME)} ({steps:,} x {quantity_text(width, TIME)})"
        samples = f"{tally.cut:,} of {counted(tally.samples, 'sample')}"
        if tally.outside:
            hint = "; check the time unit, or give `--start first`" * (2 * tally.outside > tally.events)
            notes.append(
                f"{tally.outside:,} of {counted(tally.events, 'event')}, in {samples}, "
                f"fell outside the {window}{hint}"
            )
        elif tally.cut:
            notes.append(f"{samples} went on beyond the {window}")
        if tally.capped:
            notes.append(f"`max = {self._input.max_count}` left out {counted(tally.capped, 'event')}")
        return [*notes, *tally.remarks]

    def _fitted(
        self, content: Events | Sound | Rasters, origins: Sequence[Origin], tally: Tally
    ) -> tuple[Array | None, Array, tuple[int, ...]]:
        """Dense samples, or the places and values of one sample's cells; and the shape of a sample."""
        if isinstance(content, Rasters):
            x = self._checked(content.x, origins, self._input._replace(max_count=None))  # `run` caps them.
            return None, x, (x.shape[1], *self._input.shape)
        shape = (self._network.steps, *self._input.shape)
        limits.require_memory(math.prod(shape), f"the raster of {origins[0]}", fix="choose a smaller T")
        if isinstance(content, Sound):
            x = self._heard(content, origins[0], tally)[np.newaxis]
            return None, self._checked(x, origins, self._input), shape
        from thrindex.data.events import binned

        if content.unit == "steps" and (authored := self._network.retimed_from):
            content = content._replace(unit=self._width * authored.dt / self._network.dt)
        found = binned(content, str(origins[0]), self._input, self._width, shape[0], self.source.options)
        tally.events += found.events
        tally.outside += found.outside
        tally.capped += found.capped
        tally.cut += found.outside > 0
        is_small = self._input.spiking and found.counts.max(initial=0) < 256
        dtype = np.uint8 if is_small else NUMPY_TYPES[self._network.precision]
        return found.places, found.counts.astype(dtype), shape

    def _heard(self, sound: Sound, origin: Origin, tally: Tally) -> Array:
        from thrindex.data.cochlea import fired, heard

        cochlea, steps = self._input.audio, self._network.steps
        assert cochlea is not None
        if self.source.options.start:
            raise error(Code.RUN_OPTION, f"{origin} is sound, and `--start` is for events")
        loudness = heard(sound, str(origin), cochlea, self._width, steps, math.prod(self._input.shape))
        tally.cut += sound.length > math.ceil(steps * self._width * sound.rate)
        if sound.rate < 2 * cochlea.high:
            tally.remarks[f"sound at {sound.rate:,} Hz leaves the cochlea's highest channels silent"] = None
        return fired(loudness, cochlea, self._width) if self._input.spiking else loudness

    def _checked(self, x: Array, origins: Sequence[Origin], declared: Input) -> Array:
        try:
            return inputs.checked_values(x, self._network, declared)
        except Error:
            for sample, origin in zip(x, origins, strict=True):
                with blamed_on(origin):
                    inputs.checked_values(sample, self._network, declared)
            raise

    def _labels(self, found: Found, origins: Sequence[Origin]) -> list[int] | None:
        if found.record.labels is None:
            return None if found.label is None else [found.label] * len(origins)
        labels = [self._class(*each) for each in zip(found.record.labels, origins, strict=True)]
        for label, origin in zip(labels, origins, strict=True):
            if found.label not in (None, label):
                message = f"{origin} has the label {label}, but lies in the folder of class {found.label}"
                raise error(Code.INPUT_VALUES, message, fix="move the file, or correct its label")
        return labels

    def _class(self, label: Any, origin: Origin) -> int:
        text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
        if self.classes and isinstance(label, str | bytes) and text in self.classes:
            return self.classes.index(text)
        try:
            number = math.nan if isinstance(label, np.complexfloating) else float(label)
            if number.is_integer() and 0 <= number < 2**31:
                return int(number)
            fix = "labels are whole numbers from 0"
        except (TypeError, ValueError, OverflowError):
            fix = did_you_mean(text, self.classes or (), "name the outputs in order with `--classes`")
        raise error(Code.INPUT_VALUES, f"{origin}: the label `{text[:40]}` is not a class", fix=fix)


class _Pending:
    """Samples that wait to become a batch."""

    def __init__(self) -> None:
        self.is_labelled = False
        self._parts: list[tuple[Array | None, Array]] = []
        self._origins: list[Origin] = []
        self._labels: list[int] = []
        self._shape: tuple[int, ...] = ()
        self._first, self._done = 0, 0.0

    def has_room(self, count: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
        most = min(BATCH_BYTES // (math.prod(shape) * dtype.itemsize), BATCH_SAMPLES)
        return shape == self._shape and len(self._origins) + count <= most

    def add(
        self,
        places: Array | None,
        values: Array,
        shape: tuple[int, ...],
        origins: list[Origin],
        labels: list[int] | None,
        done: float,
    ) -> None:
        self._parts.append((places, values))
        self._origins += origins
        self._labels += labels or []
        self._shape, self._done = shape, done

    def flush(self) -> Iterator[Batch]:
        parts, origins, labels = self._parts, self._origins, self._labels
        if not parts:
            return
        self._parts, self._origins, self._labels = [], [], []
        if len(parts) == 1 and parts[0][0] is None:
            x = parts[0][1]
        else:
            dtype = np.result_type(*{values.dtype for _, values in parts})
            x, row = np.zeros((len(origins), math.prod(self._shape)), dtype), 0
            for places, values in parts:
                if places is None:
                    x[row : row + len(values)] = values.reshape(len(values), -1)
                else:
                    x[row][places] = values
                row += len(values) if places is None else 1
        first, self._first = self._first, self._first + len(origins)
        y = np.array(labels, np.int64) if labels else None
        yield Batch(x.reshape(-1, *self._shape), y, first, origins, self._done)
