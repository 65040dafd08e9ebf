"""The arguments of the commands that draw."""

import argparse
import re

from thrindex.cli.arguments.common import Commands, add_model, command, count, file_ending
from thrindex.cli.arguments.running import add_data

KINDS = ("raster", "traces", "rates", "delays", "graph")
_NUMBER = r"\s*(\d{1,15}\.?\d*|\.\d+)\s*"
_MILLISECONDS = {"us": 1e-3, "ms": 1, "s": 1e3, None: 1}


def add_commands(commands: Commands) -> None:
    plot = command(
        commands,
        "plot",
        "draw a model's spikes, states, delays or graph; or the .csv of a training or a sweep",
        "digits.thr --input test.npz --sample 3 -o raster.png",
    )
    add_model(plot)
    next(each for each in plot._actions if each.dest == "file").help = "a .thr or .thx; or a .csv to draw"
    add_data(plot, demo=True)
    plot.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=file_ending(".png", ".svg"),
        help="a .png or .svg; default: FILE with the suffix .KIND.png",
    )
    plot.add_argument("-k", "--kind", choices=KINDS, help="of plot, for a model (default raster)")
    plot.add_argument(
        "--show",
        "--record",
        metavar="NAME",
        action="append",
        default=[],
        help="draw only these: the input, hidden, hidden.v, 'hidden[0:10].v'",
    )
    plot.add_argument(
        "--compare",
        action="store_true",
        help="draw the model as authored beside its build for --dt or --target",
    )
    plot.add_argument("--sample", metavar="N", type=count, help="of the data, counted from 0 (default 0)")
    plot.add_argument(
        "--window", metavar="FROM:TO", type=_window, help="the time to draw, as 100ms:1.5s or :200ms"
    )
    plot.add_argument(
        "--seed", metavar="N", type=count, default=0, help="for noise and the demo input (default 0)"
    )
    plot.add_argument("--size", metavar="WxH", type=_size, help="in inches, such as 9x4")
    plot.add_argument("--dpi", metavar="N", type=_resolution, help="pixels per inch (default 120)")


def _window(text: str) -> tuple[float | None, ...]:
    ends = [re.fullmatch(rf"(?:{_NUMBER}(us|ms|s)?)?\s*", end) for end in text.split(":")]
    if len(ends) != 2 or not all(ends):
        raise argparse.ArgumentTypeError(f"expected two times such as 100ms:1.5s, found {text!r}")
    return tuple(float(end[1]) * _MILLISECONDS[end[2]] if end and end[1] else None for end in ends)


def _size(text: str) -> tuple[float, ...]:
    found = re.fullmatch(f"{_NUMBER}[xX]{_NUMBER}", text)
    if not found or not all(2 <= float(each) <= 50 for each in found.groups()):
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, each from 2 to 50 inches, found {text!r}")
    return tuple(map(float, found.groups()))


def _resolution(text: str) -> int:
    if not 30 <= count(text) <= 600:
        raise argparse.ArgumentTypeError(f"expected a number from 30 to 600, found {text!r}")
    return int(text)
