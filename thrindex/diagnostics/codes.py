"""The stable diagnostic codes. `explanations.md` describes each one for `thrc explain`."""

from enum import StrEnum
from pathlib import Path


class Code(StrEnum):
    """A code never changes its meaning. The gaps keep clear of the codes of PyPI's `thrindex` 0.5."""

    FILE_NOT_FOUND = "E0001"
    FORMAT_VERSION = "E0002"
    INTEGRITY = "E0009"
    INPUT_SHAPE = "E0010"
    INPUT_VALUES = "E0020"
    UNREADABLE = "E0021"
    UNWRITABLE = "E0022"
    INCONSISTENT = "E0023"
    RUN_OPTION = "E0024"
    STREAM_STATE = "E0025"
    DIVERGED = "E0026"
    LIMIT = "E0027"
    MISSING_PACKAGE = "E0028"
    UNSTATED = "E0029"
    UNSUPPORTED = "E0030"
    NONCONFORMING = "E0031"
    UNTRAINABLE = "E0032"
    SILENT = "E0033"
    CHECKPOINT = "E0034"
    OUT_OF_REACH = "E0035"

    REQUIREMENT = "E0101"
    DELAY_OFF_GRID = "E0102"
    DELAY_TOO_LONG = "E0103"
    NO_DELAYS = "E0104"
    SHAPE = "E0106"
    DURATION_OFF_GRID = "E0120"
    OUT_OF_RANGE = "E0121"
    NOT_FINITE = "E0122"
    ZERO_DELAY_CYCLE = "E0123"
    NOT_LINEAR = "E0124"
    CONTRADICTION = "E0125"
    CAPACITY = "E0126"
    INEXPRESSIBLE = "E0127"

    SYNTAX = "E0300"
    UNKNOWN_NAME = "E0301"
    DUPLICATE = "E0302"
    MISSING = "E0303"
    CIRCULAR = "E0304"
    ARGUMENTS = "E0305"
    TYPE = "E0306"
    DIMENSION = "E0307"
    MISPLACED = "E0308"

    UNUSED = "W0001"

    @property
    def explanation(self) -> str:
        """The code's section of `explanations.md`."""
        text = Path(__file__).with_name("explanations.md").read_text(encoding="utf-8")
        return next(f"## {part}".strip() for part in text.split("\n## ") if part.startswith(self.value))
