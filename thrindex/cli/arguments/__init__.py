"""The command line."""

import argparse
from collections.abc import Sequence

from thrindex.cli.arguments import compiling, converting, editing, plotting, running, sweeping, training
from thrindex.cli.arguments.common import Help
from thrindex.version import __version__


def command_line(name: str = "thrc") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=name,
        description="Compile and run spiking neural networks. `thrc FILE.thr` is `thrc build FILE.thr`.",
        formatter_class=Help,
        epilog="example: thrc run examples/sound_localisation/owl.thr",
    )
    parser.add_argument("-V", "--version", action="version", version=f"thrindex {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for group in (compiling, running, training, sweeping, converting, plotting, editing):
        group.add_commands(commands)
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    if not argv:
        argv = ["--help"]
    return command_line().parse_args(["build", *argv] if argv[0].lower().endswith(".thr") else argv)
