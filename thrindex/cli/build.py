"""`thrc build`."""

import sys
from argparse import Namespace
from pathlib import Path

from thrindex.cli.inspect import size_summary
from thrindex.cli.opening import open_model
from thrindex.cli.reading import SharedData
from thrindex.cli.terminal import show
from thrindex.ir.network import Network
from thrindex.ir.text import network_text
from thrindex.runtime.probes import watch_output
from thrindex.storage.files import refuse_overwriting, writing


def execute(arguments: Namespace) -> None:
    model = open_model(arguments, SharedData(arguments).batches if arguments.data else None)
    output: Path | None = arguments.output or (None if arguments.emit else arguments.file.with_suffix(".thx"))
    if output is None:
        sys.stdout.write(_stage(model.network, arguments.emit))
        return
    refuse_overwriting(output, [arguments.file, *model.files])
    if arguments.emit:
        with writing(output) as file:
            file.write(_stage(model.network, arguments.emit).encode())
    else:
        model.save(output)
    show([[("built", "bold green"), f" {output}: {size_summary(model.network)}"]], stderr=True)


def _stage(network: Network, stage: str) -> str:
    if stage == "ir":
        return network_text(network)
    from thrindex.codegen.native import listing

    return listing(network, [watch_output(network).probe], assembly=stage == "asm")
