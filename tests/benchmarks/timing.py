"""Interleaved timing, the checks that come before it, and the files that workloads need."""

import statistics
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
SECONDS_A_SIDE = 4
"""A slow side sits out some rounds, so as to take about this long in all. It still runs three times."""

findings = []
"""What the current workload has measured, as plain records, for `run.py` to save."""


class Unavailable(Exception):
    pass


def case(name):
    folder = ROOT.parent / "shared" / "cases" / name
    if not folder.is_dir():
        raise Unavailable(f"the reference case `{name}` is not beside this checkout")
    return folder


def timed(function):
    """Turn something to do in this process into a side: something that returns how many seconds it took."""

    def seconds():
        started = time.perf_counter()
        function()
        return time.perf_counter() - started

    return seconds


def is_busy():
    """Whether other programs keep this one waiting for a core."""
    started, used = time.perf_counter(), time.process_time()
    while time.perf_counter() - started < 0.1:
        pass
    return time.process_time() - used < 0.09


def medians(sides, rounds, warm_up=True):
    """Each side's median seconds. The sides take turns."""
    times, turns = {name: [] for name in sides}, dict.fromkeys(sides, rounds)
    for name, side in sides.items() if warm_up else ():
        turns[name] = min(rounds, max(3, int(SECONDS_A_SIDE / timed(side)())))
    for turn in range(rounds):
        for name, side in sides.items():
            if len(times[name]) * rounds <= turn * turns[name]:
                times[name].append(side())
    return {name: statistics.median(each) for name, each in times.items()}


def fastest(*variants):
    """Of several ways to set a peer up, the one that is quickest here."""
    seconds = medians(dict(enumerate(variants)), rounds=2)
    return variants[min(seconds, key=seconds.get)]


def compare(sides, rounds=15, per=1, unit="", *, label="", targets=None, checks=None):
    """Time the sides, of which the first is ours, and note each peer's time as a multiple of it.

    `targets` and `checks` hold, by a peer's name, the multiple aimed at and how its answer agreed.
    """
    rows = [
        {
            "name": name,
            "seconds": seconds / (getattr(sides[name], "per", None) or per),
            "peak_bytes": getattr(sides[name], "peak_bytes", None),
            "target": (targets or {}).get(name),
            "check": (checks or {}).get(name, ""),
        }
        for name, seconds in medians(sides, rounds).items()
    ]
    findings.append({"kind": "comparison", "label": label, "unit": unit.strip(), "sides": rows})
    if label:
        print(f"  {label}")
    for row in rows:
        ratio = row["seconds"] / rows[0]["seconds"]
        figures = f"{duration(row['seconds']):>10} {unit.strip():<13}{memory(row['peak_bytes']):>10}"
        against = "" if row is rows[0] else f"{ratio:9.2f}x  {verdict(ratio, row['target']):<20}"
        print(f"    {row['name']:<38}{figures}{against}{row['check']}".rstrip(), flush=True)


def figure(label, value, unit="", *, at_least=None, at_most=None, detail=""):
    """Note a measurement that is not against a peer."""
    limits = {"at_least": at_least, "at_most": at_most}
    findings.append(
        {"kind": "figure", "label": label, "value": value, "unit": unit, "detail": detail} | limits
    )
    print(
        f"  {label:<80}{number(value):>7} {unit:<5}{verdict(value, **limits):<24}{detail}".rstrip(),
        flush=True,
    )


def verdict(value, at_least=None, at_most=None):
    if at_least is not None:
        return f"{at_least:g} or more: {'met' if value >= at_least else 'MISSED'}"
    return "" if at_most is None else f"{at_most:g} or less: {'met' if value <= at_most else 'MISSED'}"


def number(value):
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def duration(seconds):
    scale, unit = next(
        each for each in ((1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")) if seconds >= each[0]
    )
    return f"{number(seconds / scale)} {unit}"


def memory(size):
    return f"{size / 2**20:,.0f} MiB" if size else ""


def agreement(ours, theirs, within=0.0):
    """Say how two answers agree, and fail if they differ by more than a share `within` of the whole.

    Rounding moves spikes, so rasters `[batch, T, neurons]` are compared by their counts over time.
    """
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape, f"the shapes are {ours.shape} and {theirs.shape}"
    assert ours.any(), "the network is silent"
    if np.array_equal(ours, theirs):
        return "identical"
    counted = ours.dtype.kind != "f"
    if counted and ours.ndim > 2:
        ours, theirs = ours.sum(axis=1, dtype=float), theirs.sum(axis=1, dtype=float)
    share = np.abs(ours - theirs.astype(float)).sum() / np.abs(ours).sum()
    assert within and share <= within, f"the answers differ, by {share:.2%}"
    return f"{'spike counts' if counted else 'values'} within {max(share, 1e-4):.2%}"
