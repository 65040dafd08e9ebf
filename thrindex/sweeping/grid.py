"""The points of a sweep, from lists and ranges as users type them."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import product
from typing import Any

from thrindex import limits
from thrindex.compiler import expression_text
from thrindex.diagnostics import Code, error

MOST_POINTS = 10_000
_END = r"\s*(-?\d+(?:\.\d+)?)\s*([^\d\s:.][^\s:]*)?\s*"
_RANGE = re.compile(rf"{_END}\.\.{_END}(?::{_END})?")
_PIECE = re.compile(r'"[^"]*"|.', re.DOTALL)


def values_of(name: str, given: Any) -> list[str]:
    """From text such as `10, 20` or `10..50:10`, or any iterable. Each value is an expression."""
    if isinstance(given, str):
        found = [value for item in _items(given) for value in _expanded(item)]
    else:
        found = list(map(expression_text, given if isinstance(given, Iterable) else [given]))
    if not found:
        raise error(Code.RUN_OPTION, f"`{name}` has no values to sweep", fix="list them, as in `10,20,40`")
    return list(dict.fromkeys(found))


def points_of(axes: Mapping[Any, list[Any]]) -> list[dict[Any, Any]]:
    """Every combination, the last name changing fastest."""
    _require_few(math.prod(map(len, axes.values())))
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _items(text: str) -> list[str]:
    """Commas within brackets or quotes belong to their value."""
    items, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece == "," and depth == 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items if item.strip()]


def _expanded(item: str) -> list[str]:
    """A range includes both ends, and goes in steps of 1 unless it says otherwise."""
    if not (found := _RANGE.fullmatch(item)):
        return [item]
    first, last, stride = (Decimal(each or 1) for each in found.groups()[::2])
    units = set(filter(None, found.groups()[1::2]))
    if len(units) > 1 or stride <= 0 or last < first:
        fix = "write it upward and in one unit, as in `10..50:10` or `1ms..4ms`"
        raise error(Code.RUN_OPTION, f"cannot read the range `{item[:60]}`", fix=fix)
    _require_few(count := int((last - first) / stride) + 1)
    return [f"{first + n * stride:f}{''.join(units)}" for n in range(count)]


def _require_few(count: int) -> None:
    if count > MOST_POINTS:
        raise limits.beyond(f"the sweep has {count:,} points", f"{MOST_POINTS:,}", fix="take larger steps")
