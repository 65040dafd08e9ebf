"""Benchmarks against the peers. Run them on an otherwise idle machine.

Each checks that both sides compute the same thing, interleaves their runs, and prints medians, ratios,
targets and peak memory. Results are saved for `report.py`. Peers are installed on first use, each by itself.
"""

import argparse
import compileall
import importlib
import os
import sys
import time
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))

import workers
from sides.worker import CPU_TIME

GROUPS = {
    "table": ("classifiers", "circuits", "convolutions", "scaling", "bounds"),
    "training": ("training",),
    "sweep": ("sweep",),
    "others": ("chips", "reading"),
}
"""Modules with a `WORKLOADS`: functions by name, which call `timing.compare` or `timing.figure`."""


def load_groups():
    return {
        group: {
            name: each
            for module in modules
            for name, each in importlib.import_module(module).WORKLOADS.items()
        }
        for group, modules in GROUPS.items()
    }


def main():
    # Before NumPy loads, for the few sides that run in this process.
    settings = workers.variables(avx2="--avx2" in sys.argv)
    os.environ.clear()
    os.environ.update(settings)
    groups = load_groups()
    workloads = {name: each for group in groups.values() for name, each in group.items()}
    listing = "".join(
        f"\n{group}\n" + "".join(f"  {name:<14}{each.__doc__}\n" for name, each in members.items())
        for group, members in groups.items()
    )
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=listing,
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a group or a workload; default: table")
    parser.add_argument("--avx2", action="store_true", help="switch AVX-512 off, for the peers too")
    parser.add_argument("--only", default="", metavar="REGEX", help="run just these points of the sweep")
    parser.add_argument("--no-cli", action="store_true", help="run the sweep from Python alone")
    parser.add_argument("--cpu-time", action="store_true", help="on a busy machine: time one thread by CPU")
    parser.add_argument("--results", type=Path, metavar="FILE", help="default: build/benchmarks.json")
    options = parser.parse_args()
    asked = options.names or ["sweep" if options.only else "table"]
    names = [name for each in asked for name in groups.get(each, [each])]
    if unknown := set(names) - set(workloads):
        parser.error(f"no workload {', '.join(unknown)}; --help lists them")
    if options.cpu_time:
        os.environ[CPU_TIME] = "1"
    return run({name: workloads[name] for name in names}, options)


def run(workloads, options):
    import results
    import timing

    import thrindex

    compileall.compile_dir(thrindex.__path__[0], quiet=2)  # As installing does, and a checkout may not have.
    print(results.machine())
    failed = []
    for name, workload in workloads.items():
        print(f"\n{name}: {workload.__doc__}", flush=True)
        if not options.cpu_time and timing.is_busy():
            print("  The machine is busy, so these times will be wrong; see --cpu-time.")
        timing.findings.clear()
        started = time.perf_counter()
        try:
            workload(*((options.only, not options.no_cli) if name == "sweep" else ()))
        except timing.Unavailable as reason:
            print(f"  skipped: {reason}")
            continue
        except Exception:
            traceback.print_exc()
            failed.append(name)
        partly = name == "sweep" and bool(options.only)
        results.save(options.results or results.PATH, name, workload.__doc__, timing.findings, partly)
        print(f"  ({time.perf_counter() - started:.0f} s)")
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
