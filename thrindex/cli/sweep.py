"""`thrc sweep`."""

import json
from argparse import Namespace

from thrindex.cli.reading import data_options
from thrindex.cli.terminal import Line, fact, show, table
from thrindex.cli.train import settings_of
from thrindex.diagnostics import Code, error
from thrindex.sweeping.grid import values_of
from thrindex.sweeping.job import Row, Sweep, sweep

_PASSED = "dt accuracy train target round_delays validation_data output keep jobs threads scheduler"


def execute(arguments: Namespace) -> None:
    over: dict[str, list[str]] = {}
    for name, text in arguments.defines:
        over.setdefault(name, []).extend(values_of(name, text))
    done = sweep(
        arguments.file,
        arguments.data,
        over,
        data_options=data_options(arguments),
        on_row=lambda row: show(
            [[f"done  {_point_text(row)}: {row['error'] or _cells(row)[-2]}"]], stderr=True
        ),
        **{name: getattr(arguments, name) for name in _PASSED.split()},
        **settings_of(arguments),
    )
    shortest = done.shortest(arguments.accuracy) if arguments.accuracy else None
    if arguments.json:
        print(json.dumps({"trained": done.is_trained, "points": done.rows, "shortest": shortest}))
    else:
        show(_report(done, shortest, arguments.accuracy))
    scored = [row for row in done.rows if row["error"] is None]
    if not scored:
        raise error(Code.RUN_OPTION, "every point of the sweep failed", cause=done.rows[0]["error"])
    if arguments.accuracy and not shortest:
        best = max(scored, key=lambda row: row["accuracy"])
        cause = f"the most is {best['accuracy']:.1%}, at {_point_text(best)}"
        message = f"no point reaches an accuracy of {arguments.accuracy:.1%}"
        raise error(Code.OUT_OF_REACH, message, cause=cause, fix="sweep longer runs, or ask for less")


def _point_text(row: Row) -> str:
    return ", ".join(
        f"{name} = {cell}" for name, cell in zip(_headings(row)[:-2], _cells(row), strict=False) if cell
    )


def _headings(row: Row) -> list[str]:
    return [*list(row)[:-5], "T", "dt", "accuracy", "synaptic ops"]


def _cells(row: Row) -> list[str]:
    *names, steps, dt_ms, accuracy, operations, fault = row.values()
    numbers = ["failed", ""] if fault else [f"{accuracy:.1%}", f"{operations:,.0f}"]
    return [*names, str(steps or ""), f"{dt_ms:g} ms" if isinstance(dt_ms, float) else dt_ms or "", *numbers]


def _report(done: Sweep, shortest: Row | None, accuracy: float | None) -> list[Line]:
    headings = _headings(done.rows[0])
    lines = table(headings, [_cells(row) for row in done.rows], range(len(headings)))
    scored_on = "accuracy is on validation samples; " * done.is_trained
    lines.append([(f"{scored_on}operations are the mean of a sample", "dim")])
    lines += [
        [("failed: ", "bold red"), f"{_point_text(row)}: {row['error']}"] for row in done.rows if row["error"]
    ]
    if shortest:
        reached = f" reaches {shortest['accuracy']:.1%} with {shortest['synaptic_ops']:,.0f} synaptic ops"
        lines += [[], fact(f"shortest for {accuracy:.1%}", (_point_text(shortest), "bold green"), reached)]
    return lines
