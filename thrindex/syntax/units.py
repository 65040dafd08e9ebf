"""What a number and its unit suffix mean. `grammar/thr.lark` lists the same prefixes and symbols."""

import re
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from thrindex.diagnostics import Code, Error, Label, error
from thrindex.ir.dimension import NAMED, ONE, PREFIXES, Dimension
from thrindex.syntax.tree import Number

_SYMBOLS = {symbol: (Fraction(1), dimension) for symbol, dimension in NAMED.values()}
_SYMBOLS |= {"Ohm": _SYMBOLS["ohm"], "Ω": _SYMBOLS["ohm"], "M": (Fraction(1000), NAMED["concentration"][1])}
del _SYMBOLS["mM"]
_PREFIXES = {**PREFIXES, "c": -2, "\N{MICRO SIGN}": -6, "\N{GREEK SMALL LETTER MU}": -6}
_UNITS = {
    prefix + symbol: (scale * Fraction(10) ** power, dimension)
    for prefix, power in _PREFIXES.items()
    for symbol, (scale, dimension) in _SYMBOLS.items()
}
UNIT_NAMES = frozenset({*_UNITS, "step", "steps"})

_SPELT_OUT = {"second": "s", "sec": "s", "volt": "V", "amp": "A", "hertz": "Hz", "siemens": "S", "farad": "F"}
_SPELT_OUT_UNIT = re.compile(f"([pnumk]?)({'|'.join(_SPELT_OUT)})s?")
_MOST_DIGITS = 400
_MOST_EXPONENT = 308


class Quantity(NamedTuple):
    """`value` in SI units, times the authored dt to the power `steps`."""

    value: Fraction
    dimension: Dimension
    steps: int
    is_int: bool


def quantity(number: Number) -> Quantity:
    try:
        return quantity_of(number.magnitude, number.unit)
    except Error as fault:
        raise Error(*(replace(each, labels=(Label(number.span),)) for each in fault.diagnostics)) from None


@lru_cache(maxsize=1 << 12)
def quantity_of(magnitude: str, unit: str) -> Quantity:
    digits, _, exponent = magnitude.lower().partition("e")
    if len(digits) > _MOST_DIGITS or len(exponent) > 4 or abs(int(exponent or 0)) > _MOST_EXPONENT:
        cause = f"a number has at most {_MOST_DIGITS} digits, and an exponent within {_MOST_EXPONENT} of 0"
        raise error(Code.OUT_OF_RANGE, "this number is beyond 64-bit floats", cause=cause)
    value, dimension, steps = Fraction(magnitude), ONE, 0
    for position, factor in enumerate(unit.split("/") if unit else ()):
        name, _, written = factor.partition("^")
        power = Fraction(written[:8] or 1) * (-1 if position else 1)
        if abs(power) > 9 or len(written) > 8 or position > 8:
            raise error(Code.OUT_OF_RANGE, f"the unit `{unit}` has too high a power")
        scale, base = _UNITS.get(name, _UNITS["s"])
        dimension *= base ** (power.numerator if power.denominator == 1 else power)  # Ints are far quicker.
        value *= scale**power.numerator if power.denominator == 1 else Fraction(float(scale) ** float(power))
        if name not in _UNITS:
            if power.denominator != 1:
                raise error(Code.DIMENSION, "`step` takes only whole powers", fix="use `sqrt`")
            steps += int(power)
    is_int = not unit and magnitude.replace("_", "").isdigit() and value < 1 << 63
    return Quantity(value, dimension, steps, is_int)


def unit_meant(word: str) -> str | None:
    """The unit that a word is, spells out (`mvolt`, `seconds`) or differs from only in case (`mv`)."""
    spelt = _SPELT_OUT_UNIT.fullmatch(word)
    if word in UNIT_NAMES or spelt:
        return spelt[1] + _SPELT_OUT[spelt[2]] if spelt else word
    alike = [unit for unit in UNIT_NAMES if unit.lower() == word.lower()]
    return min(alike, key=lambda unit: (unit[0] != word[0], unit), default=None)
