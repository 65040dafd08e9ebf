"""Work out a connection's synapses, weights and delays."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from thrindex import limits
from thrindex.data.arrays import first_of
from thrindex.diagnostics import Code, counted, error, shape_text
from thrindex.evaluate import draws, exact
from thrindex.evaluate.evaluator import Evaluator, Sampling
from thrindex.ir import design as authored
from thrindex.ir.design import All, Conv, FixedIndegree, Named, OneToOne, Pairs, Precision, Random
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Connection, Pattern, Sparse
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.passes import random_wiring
from thrindex.passes.timing import Timing, common_tick, gains


def wire(design: authored.Design, number: int, model: Evaluator, timing: Timing) -> Connection:
    connection, real = design.connections[number], design.precision
    weight_gain, bias_gain = gains(design, connection, timing.dt)
    source, target = connection.source, connection.target
    pattern, sampling = synapses_of(connection, model)

    def per_synapse(value: Named, sampling: Sampling, convert: Callable[[exact.Value], Array]) -> Array:
        array = model.sample(value.value, sampling, convert)
        if array.size == 1 or isinstance(pattern, Sparse):
            return array.reshape(() if array.size == 1 else -1)
        shape = sampling.shape if model.builder.is_drawn(value.value) else array.shape
        array = array.reshape((1,) * (len(sampling.shape) - len(shape)) + shape)
        return np.broadcast_to(array, target.shape).ravel() if isinstance(pattern, OneToOne) else array

    weights = per_synapse(
        connection.weights, sampling, partial(_finite, connection.weights, weight_gain, real)
    )
    delays = np.array(0)
    if connection.delay:
        # A delay is as the author's dt made it, and then keeps its duration; unless it is written with `dt`.
        follows_dt = "dt" in model.builder.uses(connection.delay.value)
        tick = common_tick(design.dt, timing.dt) if follows_dt else design.dt
        to_steps = partial(_steps, connection.delay, model, tick)
        if sampling.positions and not model.builder.is_drawn(connection.delay.value):
            to_steps(model.value(connection.delay.value))  # So that an error describes the whole array.
        delays = per_synapse(connection.delay, sampling._replace(is_delay=True), to_steps)
        delays = timing.delay_steps(delays, tick, number, connection.delay.span)
    delays, least, most = compact_delays(delays)
    bias = _bias(connection, model, sampling.fan_in, bias_gain, real)
    return Connection(
        source, target, connection.port, pattern, weights, bias, delays, least, most, span=connection.span
    )


def compact_delays(delays: Array) -> tuple[Array, int, int]:
    """In the least memory, with their minimum and maximum."""
    # A connection that has no synapse at all must not close a cycle.
    least, most = (int(delays.min()), int(delays.max())) if delays.size else (1, 1)
    if least == most:
        return np.array(least, np.int32), least, most
    return delays.astype(np.uint8 if most < 256 else np.int32, copy=False), least, most


def synapses_of(connection: authored.Connection, model: Evaluator) -> tuple[Pattern, Sampling]:
    sources, targets = connection.source.size, connection.target.size
    shape = authored.weight_shape(connection.pattern, connection.source, connection.target)
    key = partial(draws.Key, model.setting.seed, 0)
    match connection.pattern:
        case OneToOne() as pattern:
            return pattern, Sampling(shape, targets)
        case All() | Conv() as pattern:
            return pattern, Sampling(shape, math.prod(shape), fan_in=math.prod(shape[1:]))
        case Pairs(pre, post):
            ends = np.broadcast_arrays(*(np.atleast_1d(exact.elements(model.value(n))) for n in (pre, post)))
            order = np.argsort(ends[0], kind="stable")
            sparse = random_wiring.by_source(
                [ends[0][order].astype(np.int64) * targets + ends[1][order].astype(np.int64)],
                sources,
                targets,
            )
            return sparse, Sampling(order.shape, len(order), lambda a, b: order[a:b], len(order) / targets)
        case Random(probability, site):
            sparse = random_wiring.bernoulli(
                key(site), sources, targets, float(exact.rounded(model.value(probability)))
            )
        case FixedIndegree(indegree, site):
            sparse = random_wiring.fixed_indegree(key(site), sources, targets, indegree)

    def in_matrix(start: int, stop: int) -> Array:
        source = np.searchsorted(sparse.starts, np.arange(start, stop), "right") - 1
        return sparse.targets[start:stop].astype(np.int64) * sources + source

    return sparse, Sampling(shape, len(sparse.targets), in_matrix, len(sparse.targets) / targets)


def bias_sampling(connection: authored.Connection, fan_in: float) -> Sampling:
    shape = connection.target.shape[: 1 if isinstance(connection.pattern, Conv) else None]
    return Sampling(shape, math.prod(shape), fan_in=fan_in)


def _bias(
    connection: authored.Connection, model: Evaluator, fan_in: float, gain: Fraction, real: Precision
) -> Array | None:
    if connection.bias is None:
        return None
    shape, sampling = connection.target.shape, bias_sampling(connection, fan_in)
    given = sampling.shape
    bias = model.sample(connection.bias.value, sampling, partial(_finite, connection.bias, gain, real))
    if bias.size == 1:
        return bias.reshape(())
    bias = (
        bias.reshape(given) if model.builder.is_drawn(connection.bias.value) else np.broadcast_to(bias, given)
    )
    return np.repeat(bias.ravel(), math.prod(shape) // bias.size)


def _finite(named: Named, gain: Fraction, real: Precision, value: exact.Value) -> Array:
    value = value if gain == 1 else exact.elementwise("mul", "real", (value, gain))
    array = exact.rounded(value, NUMPY_TYPES[real])
    if not (finite := np.isfinite(array)).all():
        cause = first_of(~finite, exact.rounded(value))
        raise error(Code.NOT_FINITE, f"`{named.name}` must be finite in {real}", named.span, cause=cause)
    return array


def _steps(delay: Named, model: Evaluator, dt: Fraction, value: exact.Value) -> Array:
    """Drawn and learned delays are put on the grid. Any other must be on it already."""
    step = model.setting.step
    seconds = value if delay.dimension == TIME else exact.elementwise("mul", "real", (value, step))
    steps, off_grid = exact.whole_steps(seconds, dt)
    is_rounded = model.builder.is_drawn(delay.value) or "learn" in model.builder.uses(delay.value)

    def example(where: Array) -> str:
        position = np.unravel_index(int(where.argmax()), where.shape)
        duration = float(exact.rounded(seconds)[position])
        text = f"{quantity_text(duration, TIME)}, or {duration / dt:.9g} steps of {quantity_text(dt, TIME)}"
        if where.size == 1 or is_rounded:
            return f"{'one' if is_rounded else 'it'} is {text}"
        return (
            f"that is so for {np.count_nonzero(where):,} of {where.size:,}; "
            f"element {shape_text(position)} is {text}"
        )

    if not (finite := np.isfinite(steps)).all():
        raise error(Code.NOT_FINITE, "a delay must be finite", delay.span, cause=example(~finite))
    if (
        negative := np.asarray((steps < 0) | (off_grid & (not is_rounded) & (exact.rounded(seconds) < 0)))
    ).any():
        fix = "bound it: `max(..., 0 ms)`" if steps.size > 1 else ""
        raise error(
            Code.OUT_OF_RANGE, "a delay cannot be negative", delay.span, cause=example(negative), fix=fix
        )
    if steps.size and int(steps.max()) * dt > limits.DELAY_STEPS * max(step, model.setting.dt):
        raise limits.beyond(
            f"a delay of {steps.max():,.12g} steps is too long",
            counted(limits.DELAY_STEPS, "step"),
            delay.span,
        )
    if off_grid.any() and not is_rounded:
        fix = "use a multiple of dt, choose a dt that divides it, or ask for rounding with `round(..., dt)`"
        message = "a delay is not a whole number of steps"
        raise error(
            Code.DELAY_OFF_GRID, message, delay.span, "off the grid", cause=example(off_grid), fix=fix
        )
    return steps.astype(np.int32 if dt == step else np.int64)
