"""Tensors from a safetensors file. The format's own library cannot give bfloat16 to NumPy."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from thrindex.diagnostics import Code, Span, error
from thrindex.numerics.arrays import Array

_HEADER_BYTES = 100_000_000
_TYPES = {
    "BOOL": "?",
    "BF16": "<u2",
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}


class Safetensors(Mapping[str, Array]):
    """Each is read when asked for. A damaged file raises whatever its damage leads to."""

    def __init__(self, file: BinaryIO, name: str, span: Span) -> None:
        length = int.from_bytes(file.read(8), "little")
        if length > _HEADER_BYTES or not (header := file.read(length)).startswith(b"{"):
            fix = "save the tensors with `safetensors.torch.save_file(model.state_dict(), path)`"
            raise error(Code.UNREADABLE, f"`{name}` is not a safetensors file", span, fix=fix)
        self._entries = {key: entry for key, entry in json.loads(header).items() if key != "__metadata__"}
        self._file, self._name, self._span, self._start = file, name, span, 8 + length
        end = max((entry["data_offsets"][1] for entry in self._entries.values()), default=0)
        if self._start + end != (size := file.seek(0, os.SEEK_END)):
            raise ValueError(f"it has {size:,} bytes, and its header promises {self._start + end:,}")

    def __getitem__(self, key: str) -> Array:
        kind, shape, (start, end) = (self._entries[key][part] for part in ("dtype", "shape", "data_offsets"))
        if kind not in _TYPES:
            message = f"`{key}` in `{self._name}` holds {kind} values"
            raise error(Code.TYPE, message, self._span, fix="save it as floats of 16, 32 or 64 bits")
        if start < 0 or end - start != math.prod(shape) * np.dtype(_TYPES[kind]).itemsize:
            raise ValueError(f"the size of `{key}` does not fit its shape")
        self._file.seek(self._start + start)
        array = np.frombuffer(self._file.read(end - start), _TYPES[kind])
        return ((array.astype(np.uint32) << 16).view(np.float32) if kind == "BF16" else array).reshape(shape)

    def declared(self, key: str) -> tuple[str, list[int]]:
        """A tensor's type, as the format names it, and its shape, without reading it."""
        return self._entries[key]["dtype"], self._entries[key]["shape"]

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
