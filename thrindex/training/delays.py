"""Put a learned delay into steps of dt, between the bounds that the model and its target set."""

from fractions import Fraction

import numpy as np

from thrindex.diagnostics import Code, counted, error
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator
from thrindex.ir.design import INPUT
from thrindex.ir.dimension import TIME
from thrindex.ir.network import Network
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.training.formulas import Formulas
from thrindex.training.parameters import Parameter, untrainable

_ROUNDING = 1e-6
_LEAST_RANGE = 16
"""Steps that count as the range of a delay without a `max`."""


def in_steps(parameters: list[Parameter], model: Evaluator, network: Network, closes_cycle: bool) -> float:
    """Changes the one parameter of a delay. Returns the range over which it may be blurred."""
    delay, use = parameters[0], parameters[0].use
    if not delay.values.size:
        cause = "its connection has no synapses"
        raise untrainable(f"`{use.name}` has no gradient", use.named.span, cause, "remove its `learn`")
    dt, step = model.setting.dt, model.setting.step
    formulas = Formulas(model, parameters, NUMPY_TYPES["f64"])
    node = formulas.expression(use, (1 if use.named.dimension == TIME else step) / dt)

    def at(value: float) -> Array:
        return exact.rounded(formulas.evaluator({formulas.leaves[delay]: np.array(value)}).value(node))

    unit = float(dt) if delay.dimension == TIME else 1.0
    offset = at(0)
    slope = (at(unit) - offset) / unit
    probes = (-1000.37 * unit, 2.37 * unit, 1000.37 * unit)
    if (
        len(parameters) > 1
        or not slope.all()
        or not all(np.allclose(at(p), offset + slope * p) for p in probes)
    ):
        cause = "it must be one `learn(...)`, perhaps scaled or shifted"
        fix = "give its limits as `learn(..., min = ..., max = ...)`; it is rounded when the model is sealed"
        raise untrainable(f"`{use.name}` cannot be learned as it is written", use.named.span, cause, fix)

    # Unless it is written with `dt`, a delay is a whole number of the author's steps as well.
    delay.grid = grid = 1 if "dt" in model.builder.uses(use.named.value) else Fraction(dt / step).denominator
    ends = [
        offset + slope * (sign * np.inf if end is None else end)
        for sign, end in ((-1, delay.low), (1, delay.high))
    ]
    values, low, high = offset + slope * delay.values, np.minimum(*ends), np.maximum(*ends)
    reach = float(np.max(high - np.maximum(low, 0)))
    if np.isinf(reach):
        reach = max(float(np.ptp(values)), _LEAST_RANGE)
    least, most = network.target.delay_range(network.connections[use.owner].source.layer == INPUT)
    high = np.where(np.isinf(high), max(network.steps - 1, values.max(), grid), high)
    high = np.floor(np.minimum(high, np.inf if most is None else most) / grid + _ROUNDING) * grid
    low = np.maximum(np.maximum(low, int(closes_cycle)), np.minimum(least, high))
    low = np.ceil(low / grid - _ROUNDING) * grid
    if (low > high).any():
        message = f"`{use.name}` has no whole number of steps left to take"
        cause = f"it must be at least {counted(int(low.max()), 'step')}, and at most {high.min():g}"
        raise error(Code.DELAY_OFF_GRID, message, use.named.span, cause=cause, fix="widen `min` and `max`")
    dtype = NUMPY_TYPES[network.precision]
    delay.values, delay.low, delay.high = (np.array(each, dtype) for each in (values, low, high))
    delay.offset, delay.slope = offset, slope
    delay.clip()
    return min(reach, float(np.max(high - low)), network.steps)


def on_grid(delay: Parameter) -> Array:
    whole: Array = np.rint(delay.values / delay.grid) * delay.grid
    return whole
