"""The arguments of the commands that take data."""

import argparse

from thrindex.cli.arguments.common import Commands, add_model, command, count, file_ending

_DATA = "a folder, - for standard input, or a file: .npy .npz .json .csv .h5 .bin .aedat4 .raw .wav"


def add_data(parser: argparse.ArgumentParser, demo: bool = False) -> None:
    """The arguments that `reading.open_data` reads. With `demo`, the data may be left out."""
    group = parser.add_argument_group("data")
    names = ("-i", "--input", "--data") if demo else ("--data", "--input", "-i")
    summary = _DATA + "; default: a random demo" * demo
    group.add_argument(*names, dest="data", metavar="DATA", required=not demo, help=summary)
    group.add_argument(
        "--time-unit", choices=["s", "ms", "us", "ns", "steps"], help="of events whose file does not say"
    )
    group.add_argument(
        "--columns", metavar="NAMES", help="of events, in order: t,channel or x,y,p,t; _ skips"
    )
    group.add_argument("--decimal", choices=["point", "comma"], help="where 1,234 could be read two ways")
    group.add_argument(
        "--start", metavar="TIME", help="of step 0, such as 250ms, or `first` for the first event"
    )
    group.add_argument("--classes", metavar="NAMES", help="the class of each output, in order: yes,no,stop")
    group.add_argument("--format", metavar="SUFFIX", help="read a file as this; of a folder, read only these")


def add_execution(parser: argparse.ArgumentParser) -> None:
    """The options of `Model.run`, and `--json`."""
    parser.add_argument(
        "--seed", metavar="N", type=count, default=0, help="for noise and the demo input (default 0)"
    )
    parser.add_argument("--threads", metavar="N", type=count, default=0, help="default 0: every core")
    parser.add_argument(
        "--backend", choices=["native", "interpreter"], default="native", help="both give the same bits"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the transcript")


def add_commands(commands: Commands) -> None:
    run = command(commands, "run", "run a model and report its spikes", "digits.thx --input test.npz")
    add_model(run)
    add_data(run, demo=True)
    run.add_argument(
        "-o",
        "--output",
        metavar="RASTER.npy",
        type=file_ending(".npy", ".npz"),
        help="save the output raster and recordings (.npy or .npz)",
    )
    run.add_argument(
        "--events",
        metavar="SPIKES.csv",
        type=file_ending(".csv", ".npy"),
        help="save the output's spikes as a list (.csv or .npy)",
    )
    run.add_argument(
        "--record",
        metavar="NAME",
        action="append",
        default=[],
        help="keep a layer's spikes or a state: hidden, hidden.v, 'hidden[0:10].v'",
    )
    run.add_argument(
        "--profile",
        action="store_true",
        help="show each layer's time and operations, and each connection's kernel",
    )
    add_execution(run)

    score = command(commands, "eval", "score a model on labelled data", "digits.thx --data shd_test.h5")
    add_model(score)
    add_data(score)
    add_execution(score)

    encode = command(
        commands,
        "encode",
        "turn sound or events into a model's input rasters, ahead of time",
        "keywords.thr --data recordings -o train.npz",
    )
    add_model(encode)
    add_data(encode)
    encode.add_argument(
        "-o",
        "--output",
        metavar="OUT.npz",
        type=file_ending(".npz", ".npy"),
        required=True,
        help=".npz, with labels and names, or .npy",
    )
