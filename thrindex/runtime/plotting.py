"""What to record for a plot, and a result's traces as `thrindex.plot` takes them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from thrindex import limits
from thrindex.data import inputs
from thrindex.diagnostics import Code, Error, error
from thrindex.ir.network import Layer, Network
from thrindex.numerics.arrays import Array
from thrindex.plot.recordings import MOST_LAYERS, Recording, Run, Spikes, names_of, spaced
from thrindex.plot.thresholds import threshold_of
from thrindex.runtime.probes import watch
from thrindex.runtime.traces import Trace

_TRACED_LAYERS = 4
_TRACED_VALUES = 1 << 22
"""Recorded of a layer's state, among which the neurons to draw are chosen."""


def one_sample(x: Any, network: Network, sample: int) -> Array | None:
    inputs.whole_option(sample, "sample")
    if (declared := inputs.declared_input(network, x is not None)) is None:
        return None
    given, _ = inputs.batch_of(x, network, declared)
    chosen: Array = given[inputs.whole_option(sample, "sample", most=len(given) - 1)]
    return chosen.reshape(-1, *declared.shape)


def to_record(
    networks: Sequence[Network], kind: str, show: str | Iterable[str] | None
) -> tuple[list[str] | None, list[list[str]]]:
    """The names to draw, or None for all; and for each network the names to record.

    The names are those of the first network, and another records those of them that it has.
    """
    first, shown = networks[0], names_of(show)
    given = [first.input.name] if first.input else []
    if kind == "traces":
        steps = max(network.steps for network in networks)
        usual = [layer.name for layer in first.layers if any(not state.hidden for state in layer.states)]
        if not usual and not shown:
            raise error(Code.RUN_OPTION, f"no layer of `{first.name}` has a state to trace")
        shown = [
            name if name in given else _traced(first, name, steps)
            for name in shown or spaced(usual, _TRACED_LAYERS)
        ]
    senders = [
        layer.name
        for number, layer in enumerate(first.layers)
        if layer.output is not None and number != first.output and (layer.spiking or kind != "rates")
    ]
    # The output is always kept. Rates give an overview of all layers.
    names = shown or given + (senders if kind == "rates" else spaced(senders, MOST_LAYERS - len(given) - 1))
    return shown, [
        [each for name in names for each in _with_companions(network, name, network is first)]
        for network in networks
    ]


def _traced(network: Network, name: str, steps: int) -> str:
    """A layer's name stands for the state that its threshold is on, in as many neurons as is cheap."""
    probe, _ = watch(network, name) if "[" in name or "." in name else (None, None)
    if probe and probe.state is not None:
        return name
    layer = network.layers[probe.layer] if probe else _layer_named(network, name)
    threshold = threshold_of(layer)
    states = [state.name for state in layer.states if not state.hidden]
    if not states:
        return name
    state = layer.states[threshold.state].name if threshold else states[0]
    if probe:
        return f"{name.removesuffix('.spikes')}.{state}"
    length = max(_TRACED_VALUES // (steps * math.prod(layer.shape[1:])), 1)
    return f"{name}{f'[0:{length}]' * (length < layer.shape[0])}.{state}"


def _layer_named(network: Network, name: str) -> Layer:
    found = (layer for layer in network.layers if layer.name == name)
    return next(found, None) or network.layers[watch(network, name).probe.layer]


def _with_companions(network: Network, name: str, is_required: bool) -> Iterator[str]:
    """A state comes with its neurons' spikes, and with the states that move its threshold."""
    if network.input and name == network.input.name:
        yield name
        return
    try:
        probe, _ = watch(network, name)
    except Error:
        if is_required:
            raise
        return
    yield name
    layer = network.layers[probe.layer]
    if probe.state is not None and layer.spiking:
        row = math.prod(layer.shape[1:])
        neurons = f"{layer.name}[{probe.start // row}:{probe.stop // row}]"
        yield neurons
        if (threshold := threshold_of(layer)) and threshold.state == probe.state:
            yield from (f"{neurons}.{layer.states[state].name}" for state in threshold.factors)


def run_of(
    network: Network, output: Trace, recorded: Mapping[str, Trace], first_input: Trace | None, sample: int
) -> Run:
    sample = inputs.whole_option(sample, "sample", most=output.samples - 1)
    traces = {**recorded, network.layers[network.output].name: output}
    if network.input and first_input and sample == 0:
        traces[network.input.name] = first_input
    recordings = [
        Recording(name, trace.probe, _values(network, trace, sample)) for name, trace in traces.items()
    ]
    recordings.sort(
        key=lambda each: (each.probe.layer == network.output, each.probe.layer, each.probe.state is not None)
    )
    return Run(network, {each.name: each for each in recordings}, sample if output.samples > 1 else None)


def _values(network: Network, trace: Trace, sample: int) -> Spikes | Array:
    if trace.is_mostly_silent:
        _require_room(abs(trace.total))
        events = trace.events
        part = slice(*np.searchsorted(events.sample, [sample, sample + 1]))
        return Spikes(events.step[part], events.neuron[part], events.count_[part])
    values: Array = trace.dense[sample]
    if trace.probe.state is not None or not network.source(trace.probe.layer).spiking:
        return values
    _require_room(int(np.count_nonzero(values)))
    steps, neurons = np.nonzero(values)
    return Spikes(steps, neurons, values[steps, neurons])


def _require_room(spikes: float) -> None:
    fix = "show a slice such as `[0:1000]`, or run fewer steps"
    limits.require_memory(int(64 * spikes), f"plotting {spikes:,.0f} spikes", fix=fix)
