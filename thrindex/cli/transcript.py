"""What `thrc run` prints for people."""

import numpy as np

from thrindex.cli.inspect import size_summary, time_fact
from thrindex.cli.outcome import Outcome
from thrindex.cli.terminal import Line, fact, table
from thrindex.data.dataset import Dataset, Tally
from thrindex.diagnostics import counted, shape_text
from thrindex.ir.dimension import NAMED, TIME, quantity_text
from thrindex.ir.network import Network
from thrindex.numerics.arrays import Array
from thrindex.runtime.profile import Profile
from thrindex.runtime.result import PICOJOULES_PER_OPERATION, Result

_EVENT_BYTES = 64
"""What listing one spike costs, beside a byte for each cell of a raster."""
_ROWS = 24
_COLUMNS = 50
_SAMPLES = 10
_DENSITIES = ".:-=+*#@"
_LEVELS = "=-.+#"
"""From the most negative value of a signal, through 0, to the most positive."""


def transcript(network: Network, data: Dataset | None, outcome: Outcome, seconds: float) -> list[Line]:
    network, result = network._replace(steps=max(outcome.steps)), outcome.results[0]
    samples, output = len(outcome.steps), network.layers[network.output]
    lines: list[Line] = [fact("model", (size_summary(network), "bold")), time_fact(network)]
    shape = f"shape {shape_text((samples,) * result.batched + outcome.frame)}"
    if min(outcome.steps) < network.steps:
        shape = f"{samples:,} samples of {min(outcome.steps):,} to {network.steps:,} steps"
    lines.append(input_fact(data.name, shape, data.tally) if data else fact("input", "none: self-driven"))
    if samples > 1:
        lines += [[], *_batch(network, outcome, with_names=bool(data and data.source.folder))]
    else:
        lines += [
            [],
            *(_spikes if output.spiking else _signal)(network, result),
            [],
            _prediction(network, result, outcome.labels, (data and data.classes) or ()),
        ]
    if output.spiking:
        spikes = outcome["spike_counts"].sum()
        rate = spikes / (output.size * float(network.dt * sum(outcome.steps)))
        lines.append(fact("output spikes", f"{spikes:,.10g} ({rate:,.4g} Hz per neuron)"))
    lines += cost_facts(int(outcome["synaptic_ops"].sum()), samples, seconds)
    for name in result.recorded:
        array = outcome.recorded(name)
        extent = f"from {array.min():.6g} to {array.max():.6g}, mean {array.mean(dtype=np.float64):.6g}"
        lines.append(fact("recorded", f"{name} {shape_text(array.shape)}: {extent}"))
    return [*lines, [], *_profile(outcome.profile)] if outcome.profile else lines


def input_fact(name: str, size: str, tally: Tally) -> Line:
    events = f", {counted(tally.events, 'event')}" * bool(tally.events)
    outside = f" ({tally.outside:,} outside the window)" * bool(tally.outside)
    return fact("input", f"{name}, {size}{events}{outside}")


def cost_facts(operations: int, samples: int, seconds: float) -> list[Line]:
    def each(total: str, share: str) -> str:
        return total if samples == 1 else f"{total} ({share} per sample)"

    joules = [
        quantity_text(float(f"{operations * PICOJOULES_PER_OPERATION * 1e-12 / n:.3g}"), NAMED["energy"][1])
        for n in (1, samples)
    ]
    return [
        fact("synaptic operations", each(f"{operations:,}", f"{operations / samples:,.0f}")),
        fact("modelled energy", each(*joules), (f" at {PICOJOULES_PER_OPERATION} pJ per operation", "dim")),
        fact("wall time", quantity_text(float(f"{seconds:.3g}"), TIME)),
    ]


def _profile(profile: Profile) -> list[Line]:
    def timed(seconds: float) -> tuple[str, str]:
        return quantity_text(float(f"{seconds:.3g}"), TIME), f"{seconds / (profile.seconds or 1):.0%}"

    rows = []
    for layer in profile.layers:
        rows.append((layer.name, *timed(layer.seconds), f"{layer.synaptic_ops:,}", ""))
        rows += [
            (f"  {each.name}", "", "", f"{each.synaptic_ops:,}", each.kernel) for each in layer.connections
        ]
    rows.append(("input, output, counting", *timed(profile.other_seconds), "", ""))
    return table(("layer", "time", "share", "synaptic operations", "kernel"), rows, (1, 2, 3))


def _prediction(network: Network, result: Result, labels: list[int], classes: tuple[str, ...]) -> Line:
    prediction, scores = int(np.ravel(result.prediction)[0]), result.scores.ravel()
    label = f"; the label is {labels[0]}" if labels else ""
    if prediction < 0:
        return fact("prediction", ("none", "bold yellow"), f" (no output neuron fired){label}")
    tied = np.flatnonzero(scores == scores[prediction])[1:]
    others = ", ".join(map(str, tied[:8])) + ", ..." * (len(tied) > 8)
    tie = f"; a tie with {others}, and the lowest index wins" if len(tied) else ""
    name = " ".join([str(prediction), *classes[prediction : prediction + 1]])
    return fact("prediction", (name, "bold green"), f" (by {network.decoder}{tie}){label}")


def _groups(size: int) -> tuple[int, list[str]]:
    """How many neurons share a row, and each row's name."""
    together = -(-size // _ROWS)
    ends = [(first, min(first + together, size) - 1) for first in range(0, size, together)]
    return together, [str(first) if first == last else f"{first}-{last}" for first, last in ends]


def _time_axis(network: Network) -> tuple[int, int, str]:
    """The steps in a column of the raster, the number of columns, and their heading."""
    steps = -(-network.steps // _COLUMNS)
    return steps, -(-network.steps // steps), f"{quantity_text(steps * network.dt, TIME)} per column"


def _spikes(network: Network, result: Result) -> list[Line]:
    counts, firsts = result.spike_counts.ravel(), result.first_spike.ravel()
    (together, names), (steps, columns, heading) = _groups(len(counts)), _time_axis(network)
    if abs(counts).sum() * _EVENT_BYTES < len(counts) * network.steps:
        events = result.events()
        cells = events["neuron"] // together * columns + events["step"] // steps
        grid = np.bincount(cells, abs(events["count"]), len(names) * columns).reshape(-1, columns)
    else:
        sent = result.raster.reshape(network.steps, -1)
        sums = [abs(sent[first : first + steps]).sum(axis=0) for first in range(0, network.steps, steps)]
        grid = np.add.reduceat(np.transpose(sums), range(0, len(counts), together))
    rows = []
    for number, name in enumerate(names):
        part = slice(number * together, (number + 1) * together)
        fired = firsts[part][firsts[part] >= 0]
        first = (
            f"{quantity_text(int(fired.min()) * network.dt, TIME)} (step {fired.min()})"
            if len(fired)
            else "-"
        )
        raster = (
            "".join(".|"[int(cell > 0)] for cell in grid[number])
            if together == 1
            else _shaded(grid[number], grid.max(), _DENSITIES)
        )
        rows.append((name, f"{counts[part].sum():,.10g}", first, raster))
    return table(
        ("neuron" + "s" * (together > 1), "spikes", "first spike", f"raster, {heading}"), rows, (0, 1)
    )


def _signal(network: Network, result: Result) -> list[Line]:
    signal, scores = result.raster.reshape(network.steps, -1), result.scores.ravel()
    steps, _, heading = _time_axis(network)
    shown = np.sort(np.argsort(-scores, kind="stable")[:_ROWS])
    starts = np.arange(0, network.steps, steps)
    grid = np.add.reduceat(signal[:, shown], starts, dtype=np.float64).T / np.diff([*starts, network.steps])
    rows = [
        (
            str(neuron),
            f"{scores[neuron]:.6g}",
            f"{signal[-1, neuron]:.6g}",
            _shaded(row, abs(grid).max(), _LEVELS),
        )
        for neuron, row in zip(shown, grid, strict=True)
    ]
    lines = table(
        ("neuron", network.decoder, "last", f"signal ({_LEVELS} low to high), {heading}"), rows, (0, 1, 2)
    )
    return lines + [[(f"the {_ROWS} highest of {len(scores):,}", "dim")]] * (len(scores) > _ROWS)


def _shaded(values: Array, largest: float, shades: str) -> str:
    """Anything above 0 shows among `_DENSITIES`; the middle of `_LEVELS` is about 0."""
    shares = values / (largest or 1)
    levels = np.ceil(shares * (len(shades) - 1)) if shades == _DENSITIES else np.rint((shares + 1) * 2)
    return "".join(shades[int(level)] for level in levels)


def _batch(network: Network, outcome: Outcome, with_names: bool) -> list[Line]:
    predictions, ties, labels = outcome["prediction"], outcome["tie"], outcome.labels
    count, spiking = len(predictions), network.layers[network.output].spiking
    spikes, operations = outcome["spike_counts"], outcome["synaptic_ops"]
    first = range(min(count, _SAMPLES))
    columns = {
        "sample": [outcome.origins[n].name if with_names else str(n) for n in first],
        "prediction": [
            "none" if predictions[n] < 0 else "(tie) " * int(ties[n]) + str(predictions[n]) for n in first
        ],
        "label": [str(labels[n]) for n in first if labels],
        "output spikes": [f"{spikes[n].sum():,.10g}" for n in first if spiking],
        "synaptic operations": [f"{operations[n]:,}" for n in first],
    }
    columns = {heading: cells for heading, cells in columns.items() if cells}
    lines = table(list(columns), list(zip(*columns.values(), strict=True)), range(with_names, len(columns)))
    if count > _SAMPLES:
        lines.append([(f"... and {count - _SAMPLES:,} more; --json lists them all", "dim")])
    classes, times = np.unique(predictions, return_counts=True)
    commonest = np.sort(np.argsort(-times, kind="stable")[: 2 * _SAMPLES])
    shares = ", ".join(f"{'none' if classes[n] < 0 else classes[n]}: {times[n]:,}" for n in commonest)
    lines += [
        [],
        fact("samples", f"{count:,}, decoded by {network.decoder}, {counted(int(ties.sum()), 'tie')}"),
    ]
    lines.append(fact("predictions", shares + ", ..." * (len(classes) > len(commonest))))
    if labels:
        right = int((predictions == labels).sum())
        lines.append(fact("accuracy", (f"{right / count:.1%}", "bold green"), f" ({right:,} of {count:,})"))
    return lines
