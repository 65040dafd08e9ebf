"""Give Thrindex seeded bad input. Anything but a result or a coded error is a finding.

    python tests/hardening/fuzz.py --cases 100000 --seed 0

Cases run in a child process under a cap on memory and on each one's CPU time, so that a crash or a hang is
reported like any other finding, and the search goes on. `--first N --cases 1 --keep FOLDER` repeats one.
"""

import argparse
import faulthandler
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path

SHARES = {
    "fuzzed_models.program": 20,
    "fuzzed_models.damaged_artifact": 15,
    "fuzzed_models.resealed_artifact": 15,
    "fuzzed_files.data": 30,
    "fuzzed_files.weights": 8,
    "fuzzed_files.saved_state": 2,
    "fuzzed_files.network": 5,
    "fuzzed_files.json_artifact": 5,
}
"""Each kind of case is a function of a `random.Random`. This many in a hundred are of it."""
KINDS = {name.partition(".")[2]: name for name in SHARES}
_CASE_SECONDS = 10
_MEMORY_CAP, _MEMORY_CLAIMED = 4 << 30, 128 << 20
"""The second is what Thrindex is told there is, so that a large model is refused and not slowly built."""


def kind_of(seed, number, kinds):
    rng = random.Random(f"{seed} {number}")
    (name,) = rng.choices(kinds, [SHARES[KINDS[each]] for each in kinds])
    return name, random.Random(f"{seed} {number} {name}")


def work(options):
    """Writes a line for each case: its seconds, and what came of it."""
    sys.path += [str(Path(__file__).resolve().parents[1] / name) for name in ("language", "convert")]
    report = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    os.chdir(options.keep)
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_CAP, resource.getrlimit(resource.RLIMIT_AS)[1]))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # Its default action then ends the process.
    from thrindex import Error, limits
    from thrindex.data import apart

    apart.PATIENCE = 0.7
    limits.memory_bytes = lambda: _MEMORY_CLAIMED
    os.fsync = lambda _: None
    places = {kind: KINDS[kind].split(".") for kind in options.kinds}
    cases = {kind: getattr(import_module(module), name) for kind, (module, name) in places.items()}
    warnings.simplefilter("error")
    for number in range(options.first, options.first + options.cases):
        kind, rng = kind_of(options.seed, number, options.kinds)
        start, outcome = time.process_time(), "accepted"
        signal.setitimer(signal.ITIMER_PROF, _CASE_SECONDS)
        try:
            try:
                cases[kind](rng)
            except Error as fault:
                assert str(fault).startswith(("error[", "warning["))
                outcome = "refused"
        except Exception as fault:
            frames = traceback.extract_tb(fault.__traceback__)
            place = next(each for each in reversed(frames) if "site-packages" not in each.filename)
            outcome = f"{type(fault).__name__} at {place.filename}:{place.lineno}\t{str(fault)[:150]!a}"
            if options.cases == 1:
                traceback.print_exc()
        print(time.process_time() - start, outcome, file=report)
    report.close()


def search(options):
    """The outcomes and seconds of each kind, and the cases of each finding."""
    outcomes, seconds, findings = defaultdict(Counter), Counter(), defaultdict(list)
    number, stop = options.first, options.first + options.cases

    def note(outcome):
        kind, (finding, _, detail) = kind_of(options.seed, number, options.kinds)[0], outcome.partition("\t")
        is_clean = outcome in ("accepted", "refused")
        outcomes[kind][outcome if is_clean else "findings"] += 1
        if not is_clean:
            findings[finding].append(f"{kind} {number} {detail}")
        return kind

    with tempfile.TemporaryDirectory() as folder:
        environment = {"THRINDEX_CACHE": f"{folder}/cache", "OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)
        while number < stop:
            command = [sys.executable, __file__, "--child", "--keep", options.keep or folder]
            command += ["--seed", options.seed, "--first", number, "--cases", stop - number]
            command += ["--kinds", *options.kinds]
            with subprocess.Popen(
                map(str, command), stdout=subprocess.PIPE, text=True, env=environment
            ) as child:
                for line in child.stdout:
                    taken, outcome = line.rstrip("\n").split(" ", 1)
                    seconds[note(outcome)] += float(taken)
                    number += 1
            if child.returncode > 0:
                sys.exit("the fuzzer itself failed")
            if child.returncode:
                name = signal.Signals(-child.returncode).name
                note("a hang" if name == "SIGPROF" else f"a crash with {name}")
                number += 1
    return outcomes, seconds, findings


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--keep", metavar="FOLDER", help="leave the last case's files here")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return work(options)
    outcomes, seconds, findings = search(options)
    columns = ("accepted", "refused", "findings")
    print(f"{'kind':<18}", *(f"{each:>9}" for each in (*columns, "seconds")))
    for kind in filter(outcomes.get, KINDS):
        print(f"{kind:<18}", *(f"{outcomes[kind][each]:>9}" for each in columns), f"{seconds[kind]:>9.1f}")
    for finding, cases in findings.items():
        print(f"\n{finding}, in {len(cases)}:", *cases[:2], sep="\n    ")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
