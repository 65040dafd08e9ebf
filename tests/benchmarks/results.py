"""The file of results: the latest findings of each workload, with all of the processor and with AVX2."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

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
    )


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
