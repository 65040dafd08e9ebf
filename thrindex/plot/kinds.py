"""The kinds of plot that a model or a result has, and which recordings each one draws."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from thrindex import limits
from thrindex.diagnostics import Code, did_you_mean, error, listed
from thrindex.ir.design import INPUT
from thrindex.ir.network import Network
from thrindex.plot.canvas import require_matplotlib
from thrindex.plot.delays import plot_delays
from thrindex.plot.graph import plot_graph
from thrindex.plot.rates import plot_rates
from thrindex.plot.recordings import MOST_LAYERS, Run, Spikes, checked_span, names_of, spaced, title_of
from thrindex.plot.timeline import plot_timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACTIVITY, STRUCTURE = ("raster", "traces", "rates"), ("delays", "graph")
_MOST_NAMES = 32


def checked_kind(kind: Any) -> str:
    """Before anything is run for it."""
    kinds = ACTIVITY + STRUCTURE
    if not isinstance(kind, str):
        fix = 'name the kind first, as in `model.plot("raster", x)`'
        raise error(Code.RUN_OPTION, f"the kind of plot must be {listed(kinds)}", fix=fix)
    if kind not in kinds:
        fix = did_you_mean(kind, kinds, f"the kinds are {listed(kinds, 'and')}")
        raise error(Code.RUN_OPTION, f"there is no kind of plot `{kind}`", fix=fix)
    require_matplotlib()
    return kind


def plot_structure(kind: str, networks: Sequence[Network]) -> "Figure":
    return (plot_graph if kind == "graph" else plot_delays)(networks)


def plot_activity(
    kind: str, runs: Sequence[Run], show: str | Iterable[str] | None, window_ms: Any
) -> "Figure":
    durations = [run.duration_ms for run in runs]
    span = checked_span(window_ms, max(durations), min(durations))
    runs = [run._replace(span_ms=span) for run in runs]
    first, asked = runs[0], names_of(show)
    fitting = _fitting(kind, first, asked)
    names = asked or spaced(fitting, MOST_LAYERS)
    layers = {first.recordings[name].probe.layer for name in names} - {INPUT}
    count = len(first.network.layers)
    title = title_of(
        [run.network for run in runs],
        "" if first.sample is None else f"sample {first.sample:,}",
        f"{len(layers)} of {count:,} layers" * (len(layers) < count),
    )
    return plot_rates(title, runs, names, fitting) if kind == "rates" else plot_timeline(title, runs, names)


def _fitting(kind: str, run: Run, asked: list[str] | None) -> list[str]:
    known = run.recordings
    if asked and len(asked) > _MOST_NAMES:
        raise limits.beyond(f"{len(asked):,} recordings are too many for one figure", str(_MOST_NAMES))
    for name in asked or ():
        if name not in known:
            fix = did_you_mean(name, known, f"run with `record=[{name!r}]`")
            raise error(Code.RUN_OPTION, f"`{name}` was not recorded", fix=fix)
        if kind == "rates" and not isinstance(known[name].values, Spikes):
            raise error(
                Code.RUN_OPTION, f"`{name}` is not spikes, so it has no rate", fix="plot its `traces`"
            )
    if asked or kind == "raster":
        return asked or list(known)
    if kind == "rates":
        names = [name for name, each in known.items() if isinstance(each.values, Spikes)]
        if not names:
            raise error(
                Code.RUN_OPTION, "there are no spikes to give rates", fix="plot a `raster` of signals"
            )
        return names
    names = [name for name, each in known.items() if each.probe.state is not None]
    if not names:
        layer = run.network.layers[run.network.output]
        state = next((state.name for state in layer.states if not state.hidden), "v")
        raise error(
            Code.RUN_OPTION, "no state was recorded", fix=f"run with `record=['{layer.name}.{state}']`"
        )
    return names
