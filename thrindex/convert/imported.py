"""Source text and its arrays, as an importer makes them."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from thrindex.compiler import compile_model
from thrindex.model import Model
from thrindex.numerics.arrays import Array
from thrindex.storage.files import in_temporary_files, writing


class Imported(NamedTuple):
    text: str
    arrays: Mapping[str, Array]
    """By the name of the `.npy` file that `text` loads each from, which has no folder in it."""
    notes: tuple[str, ...] = ()
    """What the user should know about choices that the importer made."""

    def compile(self, name: str, defines: Mapping[str, Any] | None = None) -> Model:
        """Nothing is left on disk. `name` is what diagnostics call the source."""
        with in_temporary_files(), tempfile.TemporaryDirectory() as folder:
            for file, array in self.arrays.items():
                np.save(Path(folder, file), array)
            model = compile_model(Path(folder, Path(name).name), defines or {}, self.text)
        return Model(model.design, model.network, model.warnings)

    def write(self, path: Path) -> None:
        """The source comes last, so that it never names an array that is not there."""
        for name, array in self.arrays.items():
            with writing(path.with_name(name)) as file:
                np.save(file, array)
        with writing(path) as file:
            file.write(self.text.encode())
