"""What the commands' arguments share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

Commands = Any
"""What `add_subparsers` returns; argparse has no public name for its type."""


class Help(argparse.HelpFormatter):
    """Leaves an example on one line, so that it can be copied."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if text.startswith("example: ") else super()._fill_text(text, width, indent)


def command(commands: Commands, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"example: thrc {name} {example}",
        formatter_class=Help,
    )
    return parser


def add_definitions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-D",
        dest="defines",
        metavar="NAME=VALUE",
        type=definition,
        action="append",
        default=[],
        help="replace a param, or dt, T, precision or seed",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """The arguments that `opening.open_model` reads."""
    parser.add_argument("file", metavar="FILE", type=Path, help="a .thr source or a .thx artifact")
    add_definitions(parser)
    parser.add_argument(
        "--target",
        metavar="NAME",
        help="one of `thrc targets`, one in FILE, or a .thr file that declares one",
    )
    parser.add_argument("--dt", metavar="TIME", help="retime the model to this step, such as 2ms")
    parser.add_argument(
        "--round-delays",
        action="store_true",
        help="round delays that miss the new step, and report the error",
    )


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, found {text!r}")
    return int(text)


def share(text: str) -> float:
    """0.9 or 90%."""
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a share such as 0.9 or 90%, found {text!r}") from None
    return round(number / 100, 12) if text.endswith("%") else number


def file_ending(*suffixes: str) -> Callable[[str], Path]:
    def path(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"the name must end in {' or '.join(suffixes)}")
        return Path(text)

    return path


def definition(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, found {text!r}")
    return name, value
