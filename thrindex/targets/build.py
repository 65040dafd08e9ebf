"""The stages of a build for a target, in order."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from thrindex.diagnostics import Code, error
from thrindex.ir.design import Design
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Layer, Network
from thrindex.ir.target import Target
from thrindex.ir.verify import verify_network
from thrindex.numerics.arrays import Array
from thrindex.passes.order_sums import order_sums
from thrindex.targets import loihi, xylo
from thrindex.targets.capacity import check_sizes, check_wiring
from thrindex.targets.delays import negotiate_delays
from thrindex.targets.mapping import Activity
from thrindex.targets.quantise import quantise
from thrindex.targets.relays import insert_relays
from thrindex.targets.retime import retime


class Trial(NamedTuple):
    """A way to see what networks do on some input."""

    measure: Callable[[Network], Sequence[Activity]]
    input_name: str
    is_representative: bool
    """Whether the input is real data, from which scales may be chosen."""


def step_for(design: Design, target: Target, dt: Fraction | None) -> Fraction:
    if dt and target.dt and dt != target.dt:
        message = (
            f"`{target.name}` runs at dt = {quantity_text(target.dt, TIME)}, not {quantity_text(dt, TIME)}"
        )
        raise error(Code.CONTRADICTION, message, fix="leave out `--dt`, or the target's `dt`")
    return dt or target.dt or design.dt


def build_for(
    design: Design, authored: Network, target: Target, dt: Fraction | None, round_delays: bool, trial: Trial
) -> Network:
    """`authored` is the design resolved at its own dt."""
    network = retime(design, authored, step_for(design, target, dt), round_delays)._replace(target=target)
    check_sizes(network)
    floats = _settled(negotiate_delays(network))
    float_activity = cache(partial(trial.measure, floats))
    if target.chip:
        map_neurons = loihi.map_to_loihi if target.chip == "loihi" else xylo.map_to_xylo
        quantised = _settled(map_neurons(floats, float_activity if trial.is_representative else None))
    else:
        quantised = _settled(quantise(floats))
    network = _settled(
        insert_relays(quantised, partial(loihi.loihi_relay, floats) if target.chip == "loihi" else None)
    )
    check_sizes(network)
    check_wiring(network)
    if target.chip or target.weight_bits or target.delayed_weight_bits:
        network = network.advised(
            _health(quantised, float_activity(), trial.measure(quantised), trial.input_name)
        )
    return network


def _settled(network: Network) -> Network:
    network = order_sums(network)
    verify_network(network)
    return network


def _health(
    network: Network, before: Sequence[Activity], after: Sequence[Activity], input_name: str
) -> Iterator[str]:
    """For each layer, what rounding did to its firing."""
    for layer, was, now in zip(network.layers, before, after, strict=True):
        if not layer.spiking:
            continue
        facts = [f"{was.spikes.sum():,.0f} -> {now.spikes.sum():,.0f} spikes"]
        if was.spikes.any() and not now.spikes.any():
            facts.append("the layer is now SILENT, so give it more bits or rescale its weights")
        elif quiet := np.count_nonzero((was.spikes > 0) & (now.spikes == 0)):
            facts.append(f"{quiet:,} of {layer.size:,} neurons fell silent")
        bounds = zip(now.peaks, _state_limits(network.target, layer), strict=True)
        if full := np.count_nonzero(np.any([peak >= limit for peak, limit in bounds], axis=0)):
            facts.append(f"{full:,} of {layer.size:,} neurons saturated a state")
        yield f"{layer.name}: on {input_name}, {'; '.join(facts)}"


def _state_limits(target: Target, layer: Layer) -> tuple[Array | int, ...]:
    """The sizes at which a chip's current and voltage, as seen at the end of a step, have been clipped."""
    if target.chip == "xylo":
        return xylo.STATE_LIMIT - np.maximum(
            xylo.STATE_LIMIT >> dict(layer.integers)["dash_syn"], 1
        ), xylo.STATE_LIMIT
    return (loihi.STATE_LIMIT,) * 2 if target.chip else ()
