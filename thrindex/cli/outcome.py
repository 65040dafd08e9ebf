"""What `thrc run` keeps of each batch, and the files that it saves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thrindex.data.batch import Batch, Origin
from thrindex.diagnostics import Code, error
from thrindex.numerics.arrays import Array
from thrindex.runtime.profile import Profile
from thrindex.runtime.result import Result
from thrindex.storage.files import writing

_COLUMNS = ("prediction", "tie", "synaptic_ops", "spike_counts", "first_spike", "scores")
_CSV_ROWS = 1 << 16


class Outcome:
    """A few numbers for each sample. Whole results are kept only if `is_kept`, apart from the first."""

    def __init__(self, is_kept: bool, is_profiled: bool = False) -> None:
        self.results: list[Result] = []
        self.origins: list[Origin] = []
        self.labels: list[int] = []
        self.steps: list[int] = []
        self.frame: tuple[int, ...] = ()
        """The shape of one sample's input."""
        self.profile: Profile | None = None
        self._is_kept, self._is_profiled = is_kept, is_profiled
        self._columns: dict[str, list[Array]] = {name: [] for name in _COLUMNS}

    def add(self, batch: Batch | None, result: Result) -> None:
        count = np.size(result.prediction)
        if self._is_kept or not self.results:
            self.results.append(result)
        if self._is_profiled:
            self.profile = self.profile + result.profile if self.profile else result.profile
        self.steps += [result.T] * count
        for name, parts in self._columns.items():
            parts.append(np.reshape(getattr(result, name), (count, -1)))
        if batch:
            self.frame = batch.x.shape[1:]
            self.origins += batch.origins
            self.labels += [] if batch.y is None else batch.y.tolist()

    def __getitem__(self, name: str) -> Array:
        """A field of `Result` for all samples: one number each, or one flat row."""
        rows = np.concatenate(self._columns[name])
        return rows[:, 0] if name in _COLUMNS[:3] else rows

    def recorded(self, name: str) -> Array:
        return self._joined([result.recorded[name] for result in self.results])

    def save_arrays(self, path: Path) -> None:
        """An `.npz` holds everything. Beside an `.npy`, each recording gets a file named after it."""
        arrays: dict[str, Any] = {name: self.recorded(name) for name in self.results[0].recorded}
        raster = self._joined([result.raster for result in self.results])
        with writing(path) as file:
            if path.suffix.lower() == ".npz":
                import zipfile

                with zipfile.ZipFile(file, "w") as archive:
                    for name, array in {**arrays, "raster": raster}.items():
                        with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                            np.save(entry, array)
                return
            np.save(file, raster)
        for name, array in arrays.items():
            with writing(path.with_suffix(f".{name.replace(':', '-')}.npy")) as file:
                np.save(file, array)

    def save_events(self, path: Path) -> None:
        batched, dt_ms = self.results[0].batched, self.results[0].dt_ms
        parts, first = [result.events() for result in self.results], 0
        for part, result in zip(parts, self.results, strict=True) if batched else ():
            part["sample"] += first
            first += len(result.prediction)
        events = parts[0] if len(parts) == 1 else np.concatenate(parts)
        with writing(path) as file:
            if path.suffix.lower() == ".npy":
                np.save(file, events)
                return
            file.write(f"{'sample,' * batched}step,time_ms,neuron,count\n".encode())
            row = "{}," * batched + "{},{:.15g},{},{}\n"
            for start in range(0, len(events), _CSV_ROWS):
                part = events[start : start + _CSV_ROWS]
                columns = [part[name].tolist() for name in part.dtype.names or ()]
                columns.insert(-2, (part["step"] * dt_ms).tolist())
                file.write("".join(map(row.format, *columns)).encode())

    def _joined(self, arrays: Sequence[Array]) -> Array:
        if len(set(self.steps)) > 1:
            message = f"samples of {min(self.steps):,} to {max(self.steps):,} steps do not make one array"
            raise error(
                Code.INPUT_SHAPE, message, fix="use `--events` or `--json`, or run one file at a time"
            )
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
