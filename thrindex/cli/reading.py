"""Open the DATA that a command was given, and say what was left out of it."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from thrindex.cli.terminal import show
from thrindex.data.dataset import Dataset
from thrindex.data.options import Options, checked_options
from thrindex.ir.network import Network
from thrindex.numerics.arrays import Array


def data_options(arguments: Namespace) -> Options:
    return checked_options(**{name: getattr(arguments, name) for name in Options._fields})


def open_data(arguments: Namespace, network: Network) -> Dataset:
    return Dataset(arguments.data, network, data_options(arguments))


class SharedData:
    """For a command that needs its data for several networks. It is opened once, as a pipe can only be."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._opened: Dataset | None = None

    def fitted(self, network: Network) -> Dataset:
        self._opened = self._opened or open_data(self._arguments, network)
        return self._opened.refitted(network)

    def batches(self, network: Network) -> Iterator[Array]:
        return (batch.x for batch in self.fitted(network).batches())


def show_notes(data: Dataset) -> None:
    """For after a pass through the data."""
    show([[("note: ", "bold yellow"), note] for note in data.notes], stderr=True)


def events_as_json(data: Dataset) -> dict[str, Any]:
    """Nothing for data that held no events."""
    tally = data.tally
    counts = {"read": tally.events, "outside": tally.outside, "capped": tally.capped}
    return {"events": counts} if tally.events else {}
