"""The same data for a model of another T."""

from collections.abc import Callable, Iterator

import numpy as np

from thrindex.data.records import Rasters
from thrindex.data.sources import Found, Source
from thrindex.ir.design import Input


class Window(Source):
    """Rasters cut to their first `steps`, or padded with zeros. Events and sound already follow T."""

    def __init__(self, source: Source, steps: int) -> None:
        vars(self).update(vars(source))
        self._whole, self._steps = source, steps

    def read(self, declared: Input, note: Callable[[str], None]) -> Iterator[Found]:
        for found in self._whole.read(declared, note):
            if isinstance(content := found.record.content, Rasters):
                x = content.x[:, : self._steps]
                x = np.pad(x, [(0, 0), (0, self._steps - x.shape[1]), *[(0, 0)] * (x.ndim - 2)])
                found = found._replace(record=found.record._replace(content=Rasters(x)))
            yield found
