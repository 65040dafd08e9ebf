"""`thrc inspect`."""

import json
from argparse import Namespace
from typing import Any

from thrindex.cli.opening import open_model
from thrindex.cli.terminal import Line, fact, show, table
from thrindex.diagnostics import counted, shape_text
from thrindex.ir.audio import SETTINGS
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Connection, Network
from thrindex.ir.synapses import census, synapse_count
from thrindex.ir.text import pattern_text


def execute(arguments: Namespace) -> None:
    network = open_model(arguments).network
    if arguments.json:
        print(json.dumps(_as_json(network)))
        return
    lines: list[Line] = [fact("model", (size_summary(network), "bold")), time_fact(network)]
    lines.append(
        fact("numbers", f"{network.precision}, target {network.target.name}, decode {network.decoder}")
    )
    if given := network.input:
        binning = f", bin = {quantity_text(given.bin, TIME)}" if given.bin else ""
        cap = f", max = {given.max_count}" if given.max_count else ""
        lines.append(
            fact(
                "input",
                f"{given.name}: {given.kind}{shape_text(given.shape)}{binning}{cap}",
            )
        )
        if given.audio:
            settings = (
                f"{name} = {quantity_text(value, SETTINGS[name][0])}"
                for name, value in given.audio._asdict().items()
            )
            lines.append(fact("audio", f"cochlea({', '.join(settings)})"))
    layers = [
        (
            layer.name + " (output)" * (number == network.output),
            layer.neuron + shape_text(layer.shape),
            ", ".join(state.name for state in layer.states if not state.hidden),
            ", ".join(f"{name} = {text}" for name, text in layer.constants),
        )
        for number, layer in enumerate(network.layers)
    ]
    lines += [[], *table(("layer", "neuron", "states", "constants"), layers)]
    if network.connections:
        connections = [_row(network, each) for each in network.connections]
        lines += [
            [],
            *table(
                ("connection", "pattern", "synapses", "weights", "bias", "delay, steps"), connections, [2]
            ),
        ]
    if network.advisories:
        lines += [[], [("advisories", "bold")], *([note] for note in network.advisories)]
    show(lines)


def size_summary(network: Network) -> str:
    return f"{network.name}, {census(network)}"


def time_fact(network: Network) -> Line:
    dt, duration = quantity_text(network.dt, TIME), quantity_text(network.dt * network.steps, TIME)
    return fact("time", f"dt = {dt}, T = {counted(network.steps, 'step')} ({duration})")


def _row(network: Network, connection: Connection) -> list[str]:
    arrays = connection.weights, connection.bias, connection.delays
    ranges = [
        " to ".join(
            dict.fromkeys(f"{n:.7g}" if a.dtype.kind != "f" else f"{n:.4g}" for n in (a.min(), a.max()))
        )
        if a is not None and a.size
        else "-"
        for a in arrays
    ]
    return [
        network.connection_text(connection),
        pattern_text(connection),
        f"{synapse_count(connection):,}",
        *ranges,
    ]


def _as_json(network: Network) -> dict[str, Any]:
    return {
        "name": network.name,
        "dt_ms": float(network.dt * 1000),
        "T": network.steps,
        "target": network.target.name,
        "latency_steps": network.latency,
        "advisories": network.advisories,
        "precision": network.precision,
        "decode": network.decoder,
        "input_shape": network.input.shape if network.input else None,
        "output_shape": network.layers[network.output].shape,
        "layers": [
            {"name": each.name, "neuron": each.neuron, "shape": each.shape, "constants": dict(each.constants)}
            for each in network.layers
        ],
        "connections": [
            {
                "connection": network.connection_text(each),
                "pattern": pattern_text(each),
                "synapses": synapse_count(each),
                "min_delay": each.min_delay,
                "max_delay": each.max_delay,
            }
            for each in network.connections
        ],
    }
