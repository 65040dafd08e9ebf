"""The arguments of `thrc sweep`."""

from pathlib import Path

from thrindex.cli.arguments.common import Commands, add_model, command, count, file_ending, share
from thrindex.cli.arguments.running import add_data
from thrindex.cli.arguments.training import add_training


def add_commands(commands: Commands) -> None:
    sweep = command(
        commands,
        "sweep",
        "score or train a model at each value that -D and --dt list, such as 10,20,40 or 10..50:10",
        "digits.thr --data test.npz -D T=20..100:20 --dt 1ms,2ms --accuracy 85%",
    )
    add_model(sweep)
    add_data(sweep)
    sweep.add_argument(
        "--accuracy", metavar="SHARE", type=_accuracy, help="find the shortest T that reaches this"
    )
    sweep.add_argument("-o", "--output", metavar="OUT.csv", type=file_ending(".csv"), help="save the table")
    sweep.add_argument("--train", action="store_true", help="train at each point, even a model that has been")
    sweep.add_argument("--keep", metavar="FOLDER", type=Path, help="save what is trained at each point")
    sweep.add_argument(
        "--jobs", metavar="N", type=count, default=0, help="local processes; default 0: a core each"
    )
    sweep.add_argument("--threads", metavar="N", type=count, default=1, help="for each point (default 1)")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run the points on this Dask cluster")
    add_training(sweep)


def _accuracy(text: str) -> float:
    """One above 1 can only be a percentage."""
    return share(f"{text}%") if share(text) > 1 and not text.endswith("%") else share(text)
