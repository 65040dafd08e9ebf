"""The stated limits on what is accepted. `docs/language.md` lists them for users."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from thrindex.diagnostics import Code, Error, Span, error, size_text

SOURCE_BYTES = 4 << 20
NESTING = 100
"""Levels of brackets, calls and imports."""
EXPANSION = 50_000
"""Expressions met while inlining functions."""
AXES = 8
LAYERS = 10_000
NEURONS = 1 << 27
"""In one layer."""
ELEMENTS = (1 << 31) - 1
"""In one array; so too the synapses of one connection."""
STEPS = 1 << 40
DELAY_STEPS = 1 << 20
COUNT = 1 << 24
"""Spikes in one bin, and steps in a refractory period: f32 holds every whole number up to here."""
COUPLED_STATES = 32
"""In one `dynamics exact` block."""
MANIFEST_BYTES = 256 << 20


def beyond(what: str, limit: str, span: Span | None = None, fix: str = "") -> Error:
    return error(Code.LIMIT, what, span, cause=f"the limit is {limit}", fix=fix)


def require_memory(size_bytes: int, what: str, span: Span | None = None, fix: str = "") -> None:
    """Refuse, before allocating it, what cannot fit in this machine's memory."""
    if size_bytes > (available := memory_bytes()):
        limit = f"this machine's memory, {size_text(int(available))}"
        needed = size_text(size_bytes) if size_bytes < 1 << 90 else "more memory than any machine has"
        raise beyond(f"{what} would need {needed}", limit, span, fix)


@cache
def memory_bytes() -> float:
    """What is installed, or less in a container or under `ulimit`; infinite where the system is silent."""
    if not hasattr(os, "sysconf"):
        return math.inf
    import resource

    known = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    known += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            known.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(size for size in known if size > 0)
