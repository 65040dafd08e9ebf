"""Open the FILE that a command was given."""

from argparse import Namespace
from typing import TYPE_CHECKING

from thrindex.api import compile
from thrindex.cli.terminal import show, show_diagnostics, working
from thrindex.model import Model

if TYPE_CHECKING:
    from thrindex.activity import Batches


def open_model(arguments: Namespace, calibration: "Batches | None" = None) -> Model:
    """Prints its warnings, and the advisories of a build that it makes."""
    target, dt = arguments.target, arguments.dt
    with working(f"opening {arguments.file}"):
        model = compile(
            arguments.file,
            target,
            dt,
            dict(arguments.defines),
            round_delays=arguments.round_delays,
            data=calibration,
        )
    show_diagnostics(model.warnings)
    if target or dt:
        show(([("advisory", "bold cyan"), f" {note}"] for note in model.advisories), stderr=True)
    return model
