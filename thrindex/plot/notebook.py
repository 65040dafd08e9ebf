"""Models and results as HTML, for notebooks. It needs no matplotlib, and takes its colours from the page."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from thrindex.diagnostics import counted, shape_text
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Network
from thrindex.ir.synapses import census, synapse_count
from thrindex.ir.text import pattern_text
from thrindex.numerics.arrays import Array
from thrindex.plot.delays import delay_text
from thrindex.plot.recordings import Bins, Run, Spikes, build_text, cell_means, hertz_text

_MOST_ROWS, _MOST_SAMPLES = 24, 10
_COLUMNS, _ROWS, _SHADES = 200, 40, 4
_PIXELS = 600


class Outcomes(NamedTuple):
    """One of each for each sample."""

    predictions: Array
    ties: Array
    operations: Array


def network_html(network: Network) -> str:
    layers = [
        (
            layer.name + " (output)" * (number == network.output),
            layer.neuron + shape_text(layer.shape),
            ", ".join(f"{name} = {text}" for name, text in layer.constants),
        )
        for number, layer in enumerate(network.layers)
    ]
    if given := network.input:
        layers.insert(0, (f"{given.name} (input)", given.kind + shape_text(given.shape), ""))
    connections = [
        (
            network.connection_text(each),
            pattern_text(each),
            f"{synapse_count(each):,}",
            delay_text(network, each.min_delay, each.max_delay),
        )
        for each in network.connections
    ]
    return _card(
        f"Model {network.name}",
        f"{census(network)}; {_time_text(network)}; decoded by {network.decoder}",
        _table(("layer", "neuron", "constants"), layers),
        _table(("connection", "pattern", "synapses", "delay"), connections),
        _table(("advisories",), [(note,) for note in network.advisories]),
    )


def result_html(run: Run, outcomes: Outcomes, recorded: Sequence[str]) -> str:
    """`run` holds the output of the first sample."""
    samples = len(outcomes.predictions)
    rows = [
        (
            str(number),
            "none" if prediction < 0 else f"{prediction}{' (a tie)' * bool(tie)}",
            f"{operations:,}",
        )
        for number, prediction, tie, operations in zip(range(_MOST_SAMPLES), *outcomes, strict=False)
    ]
    facts = [counted(samples, "sample")] * (samples > 1) + [_time_text(run.network)]
    facts += [f"recorded {', '.join(recorded[:_MOST_ROWS])}{', ...' * (len(recorded) > _MOST_ROWS)}"] * bool(
        recorded
    )
    headings, skipped = (
        ("sample", f"prediction, by {run.network.decoder}", "synaptic operations"),
        samples == 1,
    )
    table = _table(headings[skipped:], [row[skipped:] for row in rows], samples - len(rows))
    return _card(f"Result of {run.network.name}", "; ".join(facts), _picture(run), table)


def _time_text(network: Network) -> str:
    duration = quantity_text(network.dt * network.steps, TIME)
    return f"{build_text(network)}, T = {counted(network.steps, 'step')} ({duration})"


def _card(title: str, summary: str, *parts: str) -> str:
    # The classes keep MathJax away from a `$` in a name.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<p><b>{escape(title)}</b><br>{escape(summary)}</p>{''.join(parts)}</div>"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], left_out: int = 0) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag} {align}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    if not rows:
        return ""
    align = 'style="text-align:left"'
    body = [line("td", row) for row in rows[:_MOST_ROWS]]
    if len(rows) > _MOST_ROWS + 1:
        body[-1:] = [line("td", [f"... {len(rows) - _MOST_ROWS:,} more"]), line("td", rows[-1])]
    elif len(rows) > _MOST_ROWS:
        body.append(line("td", rows[-1]))
    body += [line("td", [f"... {left_out:,} more"])] * bool(left_out)
    return f"<table><thead>{line('th', headings)}</thead><tbody>{''.join(body)}</tbody></table>"


def _picture(run: Run) -> str:
    """The output on a coarse grid, so that its size does not depend on the run's."""
    (output,) = run.recordings.values()
    steps, neurons = Bins.of(run.window, _COLUMNS), Bins.of(range(output.neurons), _ROWS)
    cells = cell_means(output.values, steps, neurons)[::-1]
    shades = np.ceil(cells / (abs(cells).max() or 1) * _SHADES * np.sign(cells)) * np.sign(cells)
    paths = []
    for shade in np.unique(shades[shades != 0]):
        marks = "".join(f"M{x} {y}h1v.9h-1z" for y, x in np.argwhere(shades == shade).tolist())
        fill = "currentColor" if shade > 0 else "#d55e00"
        paths.append(f'<path fill="{fill}" opacity="{abs(shade) / _SHADES}" d="{marks}"/>')
    what = (
        f"signal from {output.values.min():.4g} to {output.values.max():.4g}"
        if not isinstance(output.values, Spikes)
        else (
            f"{output.values.text}, "
            f"{hertz_text(run.rate_hz(output.values.total, output.neurons, len(run.window)))}"
        )
    )
    sample = "" if run.sample is None else f", sample {run.sample}"
    caption = (
        f"{output.name}{sample}: {what}. Neurons 0 to {output.neurons - 1:,} upwards, "
        f"0 to {run.duration_ms:,.6g} ms across."
    )
    size = (
        f'width="{_PIXELS}" height="{min(12 * len(cells), 160)}" viewBox="0 0 {cells.shape[1]} {len(cells)}"'
    )
    style = 'preserveAspectRatio="none" shape-rendering="crispEdges"'
    style += ' style="max-width:100%;border:1px solid #9994"'
    return f'<svg role="img" {size} {style}>{"".join(paths)}</svg><p><small>{escape(caption)}</small></p>'
