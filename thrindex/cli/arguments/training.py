"""The arguments of the commands that train."""

import argparse

from thrindex.cli.arguments.common import Commands, add_model, command, count, definition, file_ending, share
from thrindex.cli.arguments.running import add_data

SETTINGS = {
    "epochs": (count, "passes through the data"),
    "batch_size": (count, "samples in each step"),
    "learning_rate": (float, "relative to each parameter's scale"),
    "validation": (share, "the share of the data that is held out to pick the epoch"),
    "seed": (count, "for initial weights, the split, the order and jitter"),
}
"""The settings that have flags of their own."""


def add_training(parser: argparse.ArgumentParser) -> None:
    """The arguments that `train.settings_of` reads, and the other data sets."""
    group = parser.add_argument_group("training", "These replace the settings of the model's `train` block.")
    for name, (kind, summary) in SETTINGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", metavar="N", type=kind, help=summary)
    group.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=definition,
        action="append",
        default=[],
        help="any other setting, such as dropout=0.2",
    )
    group.add_argument(
        "--validation-data", metavar="DATA", help="picks the epoch, in place of a held-out share"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_commands(commands: Commands) -> None:
    train = command(
        commands,
        "train",
        "train what a model marks with learn(...), and seal it",
        "baseline.thr --data train.npz --test test.npz -o digits.thx",
    )
    add_model(train)
    add_data(train)
    train.add_argument(
        "-o",
        "--output",
        metavar="OUT.thx",
        type=file_ending(".thx"),
        required=True,
        help="its metrics and checkpoint are written beside it",
    )
    train.add_argument("--resume", action="store_true", help="go on from the last epoch that was finished")
    train.add_argument("--test", metavar="DATA", help="scored once, at the end")
    train.add_argument("--threads", metavar="N", type=count, default=0, help="default 0: every core")
    add_training(train)
