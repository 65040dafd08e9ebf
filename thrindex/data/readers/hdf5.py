"""The HDF5 files of the Heidelberg data sets, SHD and SSC."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from thrindex import limits
from thrindex.data import apart
from thrindex.data.arrays import damage_reported
from thrindex.data.columns import time_unit
from thrindex.data.options import UNITS
from thrindex.data.readers.rasters import one_each
from thrindex.data.records import Chunk, Events, Record, Request
from thrindex.diagnostics import Code, error, listed
from thrindex.optional import optional

_TOGETHER = 32


def read(request: Request) -> Iterator[Record]:
    name = request.name
    optional("h5py", "hdf5", f"reading `{name}`")
    with closing(apart.streamed(name, _parts, request.path.resolve(), name)) as parts:
        count, labels, kind = next(parts)
        unit = time_unit(request, usual=UNITS["s"] if kind == "f" else None)
        for index, (time, channel) in enumerate(chain.from_iterable(parts)):
            if len(time) != len(channel) or not {time.dtype.kind, channel.dtype.kind} <= set("iuf"):
                message = f"`{name}`, sample {index}: there is not one unit for each time"
                raise error(Code.UNREADABLE, message, cause=f"{len(time)} times, {len(channel)} units")
            label = None if labels is None else labels[index : index + 1]
            events = Events([Chunk({"time": time, "channel": channel})], unit)
            yield Record(events, label, index, (index + 1) / count)


def _parts(path: Path, name: str) -> Iterator[Any]:
    """The number of samples, their labels and the kind of their times; then a few samples at a time."""
    h5py = optional("h5py", "hdf5", f"reading `{name}`")
    with damage_reported(name), h5py.File(path, "r") as file:
        cache = file.id.get_mdc_config()
        cache.max_size = cache.initial_size  # Events are kept with the metadata, and are read only once.
        file.id.set_mdc_config(cache)
        times, units = (_lists(file, key, name) for key in ("spikes/times", "spikes/units"))
        if (count := len(times)) != len(units):
            raise ValueError(f"it has {count:,} lists of times and {len(units):,} of units")
        labels = file.get("labels")
        largest = max(_TOGETHER * math.prod(times.shape[1:]), _TOGETHER * math.prod(units.shape[1:]), count)
        limits.require_memory(32 * max(largest, 0 if labels is None else labels.size), f"reading `{name}`")
        kind = (h5py.check_vlen_dtype(times.dtype) or times.dtype).kind
        yield count, one_each(file["labels"][()] if "labels" in file else None, count, name), kind
        for start in range(0, count, _TOGETHER):
            part = slice(start, start + _TOGETHER)
            yield [tuple(map(np.atleast_1d, pair)) for pair in zip(times[part], units[part], strict=True)]


def _lists(file: Any, key: str, name: str) -> Any:
    if key not in file:
        fix = "lay it out as SHD is: `spikes/times` and `spikes/units`, a list for each sample, and `labels`"
        cause = f"it holds {listed(file, 'and')}"
        raise error(Code.UNREADABLE, f"`{name}` has no `{key}`", cause=cause, fix=fix)
    if file[key].ndim + file[key].dtype.hasobject != 2:
        raise error(Code.UNREADABLE, f"`{key}` in `{name}` is not a list for each sample")
    return file[key]
