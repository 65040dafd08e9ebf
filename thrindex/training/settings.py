"""A training's recipe, from its model's `train` block, the caller's settings, and the data's size."""

from collections.abc import Mapping
from typing import Any

from thrindex.check.training import check_setting
from thrindex.ir.design import Design
from thrindex.ir.recipe import USUAL_RATE, Recipe, amended, choices, require_key

_ENOUGH_SAMPLES = 2000
_MOST_HASTE = 10


def recipe_of(design: Design, settings: Mapping[str, Any]) -> Recipe:
    """Text is read as it would be in the `train` block, so a duration is counted in this model's steps."""
    values = dict(settings)
    for key, value in settings.items():
        require_key(key)
        if isinstance(value, str):
            values[key] = value.strip() if choices(key) else check_setting(key, value, design.dt)
    return amended(design.recipe, values)


def rate_for(samples: int) -> float:
    """The default learning rate from drawn weights. Few samples make few steps, which must go as far."""
    return USUAL_RATE * min(max(_ENOUGH_SAMPLES / samples, 1), _MOST_HASTE)
