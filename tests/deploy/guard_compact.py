"""Guard each part of the compact plans that an export uses: `guard_compact.py FIRST_SEED COUNT`."""

import runpy
import sys
from pathlib import Path

from thrindex.codegen import native, planner


def compact(network, probes, vector_bytes, byte_input, **options):
    return planner.Planner(
        network, probes, vector_bytes, byte_input, **options | {"compact": True, "parts": None}
    )


if __name__ == "__main__":
    native.Planner = compact
    sys.argv.insert(1, "run")
    runpy.run_path(str(Path(__file__).parent.parent / "hardening" / "guard_pages.py"), run_name="__main__")
