"""Thrindex: a compiler for spiking neural networks.

model = thrindex.compile("digits.thr")
result = model.run(x)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from thrindex.version import __version__

if TYPE_CHECKING:
    from thrindex.api import compile, load
    from thrindex.conformance import conform
    from thrindex.data.dataset import Dataset
    from thrindex.diagnostics import Diagnostic, Error
    from thrindex.evaluation import Evaluation, read, score
    from thrindex.model import Model
    from thrindex.runtime.result import Result
    from thrindex.runtime.stream import Stream
    from thrindex.sweeping.job import Sweep, sweep
    from thrindex.training.job import Training, train

__all__ = [
    "Dataset",
    "Diagnostic",
    "Error",
    "Evaluation",
    "Model",
    "Result",
    "Stream",
    "Sweep",
    "Training",
    "__version__",
    "compile",
    "conform",
    "load",
    "read",
    "score",
    "sweep",
    "train",
]

_HOMES = {
    "conform": "conformance",
    "Dataset": "data.dataset",
    "Evaluation": "evaluation",
    "score": "evaluation",
    "read": "evaluation",
    "Diagnostic": "diagnostics",
    "Error": "diagnostics",
    "Result": "runtime.result",
    "Stream": "runtime.stream",
    "Sweep": "sweeping.job",
    "sweep": "sweeping.job",
    "Training": "training.job",
    "train": "training.job",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `thrc --help` does not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'thrindex' has no attribute {name!r}")
    return getattr(import_module(f"thrindex.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
