"""The file of results: the latest findings of each workload, with all of the processor and with AVX2."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from sides.worker import by_cpu_time
from timing import ROOT

from thrindex.codegen.cpu import chosen_cpu

PATH = ROOT / "build" / "benchmarks.json"


def machine():
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    cpu = chosen_cpu()
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, code for {cpu.name} with "
        f"{cpu.vector_bytes * 8}-bit vectors; Python {platform.python_version()}, NumPy {version('numpy')}, "
        f"llvmlite {version('llvmlite')}"
    ) + "; by CPU time" * by_cpu_time()


def load(path):
    return json.loads(path.read_text()) if path.exists() else {}


def save(path, name, description, findings, partly=False):
    """Replace a workload's findings; if it ran only `partly`, just those with the same labels."""
    everything = load(path)
    level = everything.setdefault("avx2" if os.environ.get("THRINDEX_CPU") == "avx2" else "host", {})
    level["machine"], workloads = machine(), level.setdefault("workloads", {})
    if partly and name in workloads:
        findings = {each["label"]: each for each in (*workloads[name]["findings"], *findings)}.values()
    workloads[name] = {"description": description, "findings": list(findings)}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(everything, indent=1) + "\n")


def of(saved, names, kind, level="host"):
    """Each finding of one kind, with its workload's name."""
    workloads = saved.get(level, {}).get("workloads", {})
    measured = (name for name in names if name in workloads)
    return [(name, each) for name in measured for each in workloads[name]["findings"] if each["kind"] == kind]


class Ratio(NamedTuple):
    workload: str
    finding: dict
    peer: dict

    @property
    def ratio(self):
        return self.peer["seconds"] / self.finding["sides"][0]["seconds"]

    @property
    def key(self):
        return self.workload, self.finding["label"], self.peer["name"]


def ratios(saved, names, level="host"):
    found = of(saved, names, "comparison", level)
    return [Ratio(name, each, peer) for name, each in found for peer in each["sides"][1:]]


def worst_points(saved):
    return sorted(
        (each for _, each in of(saved, ["sweep"], "point")), key=lambda each: each["theirs"] / each["ours"]
    )
