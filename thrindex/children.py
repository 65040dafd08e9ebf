"""Starting another Python for work that must not share this process."""

import sys
from collections.abc import Callable


def child_command(function: Callable[..., None], *arguments: str) -> list[str]:
    """The command line that calls a module's function with some words.

    The child imports from where this process does: from the current folder only if this one would. It never
    runs the user's script again.
    """
    name = function.__name__
    call = f"from {function.__module__} import {name}; {name}(*{arguments!a})"
    return [sys.executable, "-c", f"import sys; sys.path[:] = sys.argv[1:]; {call}", *map(str, sys.path)]
