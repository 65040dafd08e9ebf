"""`thrc`. Commands import what they need when they run, since start-up is most of a short one."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from keyword import iskeyword

from thrindex.cli.arguments import parse_arguments


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0; 1 for a fault in the model or data; 130 on Ctrl-C. Wrong usage exits with 2."""
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    # Nothing here uses threaded BLAS, and its idle threads would spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from importlib import import_module

        from thrindex.cli.terminal import show_diagnostics
        from thrindex.diagnostics import Code, Error, error

        try:
            import_module(f"thrindex.cli.{arguments.command}{'_' * iskeyword(arguments.command)}").execute(
                arguments
            )
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as fault:  # Such as a full disk under standard output or a temporary file.
            message, cause = "a file could not be written or read", (fault.strerror or str(fault)).lower()
            show_diagnostics(error(Code.UNWRITABLE, message, cause=cause).diagnostics)
            with suppress(OSError):  # What it still holds would fail again at exit.
                sys.stdout.close()
            return 1
        except (Error, MemoryError) as fault:
            exhausted = error(Code.LIMIT, "out of memory", fix="use a smaller model, or record less")
            show_diagnostics((fault if isinstance(fault, Error) else exhausted).diagnostics)
            return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
