"""The command line."""

import argparse
from collections.abc import Sequence

from thrindex.cli.arguments import compiling, converting, editing, plotting, running, training
from thrindex.version import __version__


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="thrc",
        description="Compile and run spiking neural networks. `thrc FILE.thr` is `thrc build FILE.thr`.",
        epilog="example: thrc run examples/sound_localisation/owl.thr",
    )
    parser.add_argument("-V", "--version", action="version", version=f"thrindex {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for group in (compiling, running, training, converting, plotting, editing):
        group.add_commands(commands)
    if not argv:
        argv = ["--help"]
    return parser.parse_args(["build", *argv] if argv and argv[0].lower().endswith(".thr") else argv)
