"""A folder that keeps its training, validation and test data apart."""

import os
import re
from pathlib import Path
from typing import Any

from thrindex.data.readers import FORMATS, suffix_of
from thrindex.diagnostics import Code, error, listed

_WORDS = ({"train", "training"}, {"val", "valid", "validation"}, {"test", "testing"})


def splits_of(data: Any) -> tuple[Any, Any, Any]:
    """Read as one, such a folder would put the test among the training data. Anything else is not split.

    The parts are files or folders with names such as `train`, `Test` or `shd_train.h5`.
    """
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(data):
        return data, None, None
    found: list[list[Path]] = [[], [], []]
    for path in sorted(Path(data).glob("[!.]*")):
        words = set(re.split(r"[^a-z]+", path.name.lower()))
        for paths, names in zip(found, _WORDS, strict=True):
            paths += [path] * (not names.isdisjoint(words) and (path.is_dir() or suffix_of(path) in FORMATS))
    if not found[0] or not any(found[1:]):
        return data, None, None
    if several := next((paths for paths in found if len(paths) > 1), None):
        message = f"`{data}` holds both training and test data, in several parts"
        cause = f"it has {listed((each.name for each in several), 'and')}"
        raise error(
            Code.UNSTATED, message, cause=cause, fix="give `--data` and `--test` one file or folder each"
        )
    training, validation, test = (paths[0] if paths else None for paths in found)
    return training, validation, test
