"""Phrases that many messages share."""

from collections.abc import Iterable

from thrindex.diagnostics.record import Edit, Fix

_LEAST_LIKENESS = 0.65
"""Just enough for one wrong letter in three."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    close = nearest(name, known)
    return (
        Fix(f"did you mean {listed(close)}?", *(Edit(name, each) for each in close)) if close else otherwise
    )


def nearest(name: str, known: Iterable[str]) -> list[str]:
    """The known names that a misspelt or shortened one may stand for: usually one, or none."""
    from difflib import get_close_matches

    names = sorted(known, key=lambda each: (each != name, each))
    return (
        [each for each in names if each.lower() == name.lower()][:1]
        or [each for each in names if each.startswith(f"{name}_")][:3]
        or get_close_matches(name, names, 1, _LEAST_LIKENESS)
    )


def listed(names: Iterable[str], conjunction: str = "or") -> str:
    """`a`, `b` or `c`; a long list is cut short."""
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > 12:
        quoted[11:] = [f"{len(quoted) - 11} more"]
    if len(quoted) < 2:
        return "".join(quoted) or "none"
    return f"{', '.join(quoted[:-1])} {conjunction} {quoted[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shape_text(shape: Iterable[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def size_text(size_bytes: int) -> str:
    for unit, size in (("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size_bytes >= size:
            return f"{size_bytes / size:,.1f} {unit}"
    return f"{size_bytes} bytes"
