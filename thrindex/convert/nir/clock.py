"""Settle the time step, which most NIR files do not record."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from thrindex import limits
from thrindex.check.targets import check_dt
from thrindex.convert.nir.graph import Graph, Node
from thrindex.convert.nir.producers import OURS, PRODUCERS, Producer
from thrindex.data.arrays import first_of
from thrindex.diagnostics import Code, Error, error
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.numerics.arrays import Array

_GRID_ERROR = 2.0**-21
"""Of a delay: a few roundings in f32, which it may have been through even if it is stored in f64."""
_AGREEMENT = 1e-3


class Clock(NamedTuple):
    dt: Fraction
    step: float
    """The length of a step in the file's own unit of time."""

    def steps(self, node: Node, key: str, times: Array) -> Array:
        """Durations that must lie on the grid."""
        node.require(key, times, times >= 0, "at least 0")
        exact = times.astype(np.float64) / self.step
        node.require(key, times, exact <= limits.DELAY_STEPS, f"at most {limits.DELAY_STEPS:,} steps")
        whole = np.asarray(np.rint(exact))
        if (off := np.asarray(abs(exact - whole) > whole * _GRID_ERROR)).any():
            steps = f"{np.asarray(exact)[off].flat[0]:.7g} steps of {quantity_text(self.dt, TIME)}"
            problem, fix = (
                f"`{key}` is not a whole number of steps",
                "import it with a `--dt` that divides it",
            )
            raise node.fault(Code.DELAY_OFF_GRID, problem, f"{first_of(off, times)}, or {steps}", fix)
        return whole.astype(np.int32)


def settle_clock(graph: Graph, option: str | None, producer: Producer, notes: list[str]) -> Clock:
    asked, recorded = option and _option(option), _recorded(graph.root)
    if asked and recorded and abs(asked / recorded - 1) > 1e-6:
        problem = f"it records a dt of {_text(recorded)}, but `--dt` is {_text(asked)}"
        fix = "import it without `--dt`, and then retime it with `thrc build --dt`"
        raise graph.root.fault(Code.RUN_OPTION, problem, fix=fix)
    hint = _hint(graph, producer)
    bears_out = producer.dt is not None and (hint is None or abs(hint.seconds / producer.dt - 1) < _AGREEMENT)
    dt = asked or recorded or (producer.dt if bears_out else None)
    if dt is None:
        raise _unstated(graph, producer, hint)
    if not (asked or recorded):
        notes.append(
            f"the step is {_text(dt)}, which {producer.name} assumes when it exports; `--dt` overrides it"
        )
    if producer.counts_steps:
        return Clock(dt, 1)
    if hint and bears_out and producer.dt and dt != producer.dt:
        notes.append(
            f"the file's times are for a step of {_text(producer.dt)}, and were scaled to last as many steps "
            f"of {_text(dt)}"
        )
        return Clock(dt, float(producer.dt))
    if hint and hint.is_telling and producer is not OURS and abs(hint.seconds / dt - 1) > _AGREEMENT:
        notes.append(f"check `--dt`: {hint.text}, but dt is {_text(dt)}")
    return Clock(dt, float(dt))


class _Hint(NamedTuple):
    seconds: float
    text: str
    is_telling: bool
    """An `r` of 1 is just a default."""


def _hint(graph: Graph, producer: Producer) -> _Hint | None:
    """The step at which an input of 1 adds 1 to the potential, as it does in most tools."""
    hints = []
    for node in graph.of_kind("LIF", "CubaLIF", "LI", "CubaLI", "IF"):
        key = {"IF": "1", "CubaLIF": "tau_mem", "CubaLI": "tau_mem"}.get(node.kind, "tau")
        tau = 1.0 if node.kind == "IF" else float(node.numbers(key, finite=False).flat[0])
        r = float(node.numbers("r", finite=False).flat[0])
        if not (r > 0 and 0 < tau / r < np.inf) or (producer is PRODUCERS["spikingjelly"] and r == 1):
            continue
        seconds, formula = tau / r, f"{key} / r"
        if producer is PRODUCERS["rockpool"] and node.kind != "IF":
            for _ in range(50):  # Newton's method on r = tau exp(-dt / tau) / dt.
                seconds = (seconds + tau) / (1 + r * np.exp(min(seconds / tau, 700)))
            formula = "the step that Rockpool's formula for r implies"
        hints.append(
            _Hint(seconds, f"{formula} is {_text(float(f'{seconds:.5g}'))} in `{node.name}`", r != 1)
        )
    return max(hints, key=lambda hint: hint.is_telling, default=None)


def _unstated(graph: Graph, producer: Producer, hint: _Hint | None) -> Error:
    cause = "NIR is in continuous time, and a wrong dt would give a wrong network that still runs"
    fix = "pass the step that it was trained at, such as `--dt 1ms`"
    if producer.counts_steps:
        cause = f"{producer.name} counts time in steps, and only the data says how long one is"
    elif hint and hint.is_telling:
        cause += f"; as a hint, {hint.text}, and most tools write r so that this is dt"
        fix = f"if that is the step that it was trained at, pass `--dt {hint.seconds * 1000:.5g}ms`"
    elif hint:
        cause += f"; {hint.text}, but with an r of 1 that is unlikely to be dt"
    return graph.root.fault(Code.UNSTATED, "it does not record its time step", cause, fix)


def _option(text: str) -> Fraction:
    try:
        return check_dt(text)
    except Error:
        fix = "give a positive time with its unit, such as `--dt 0.1ms`"
        raise error(Code.RUN_OPTION, f"`--dt` cannot be `{text}`", fix=fix) from None


def recorded_seconds(metadata: Node, key: str) -> Fraction:
    """The simplest fraction that a float stands for."""
    array = metadata.numbers(key)
    metadata.require(key, array, (array >= 1e-15) & (array <= 1e9), "a positive time in seconds")
    decimal = Fraction(str(array.flat[0]))
    simple = decimal.limit_denominator(10**7)
    return simple if float(simple) == float(decimal) else decimal


def _recorded(root: Node) -> Fraction | None:
    """Any tool's `dt` counts."""
    metadata = root.fields.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("dt"), np.number):
        return None
    return recorded_seconds(Node(root.file, root.name, root.kind, metadata), "dt")


def _text(seconds: float | Fraction) -> str:
    return quantity_text(seconds, TIME)
