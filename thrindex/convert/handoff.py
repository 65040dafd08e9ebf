"""What handing a model to a chip maker's tool involves, whichever the chip."""

from collections.abc import Callable, Iterable

import numpy as np

from thrindex import limits
from thrindex.diagnostics import Code, Error, counted, error, listed
from thrindex.ir.design import Shape
from thrindex.ir.network import Connection, Network
from thrindex.ir.synapses import list_synapses
from thrindex.ir.target import SIM, Chip
from thrindex.model import Model
from thrindex.numerics.arrays import Array
from thrindex.retarget import retarget
from thrindex.targets.catalogue import chip_values, standard_targets

Placing = Callable[[int, Array], Array]
"""From a layer's number and some of its neurons to their rows or columns in a matrix."""


def built_for(model: Model, chip: Chip) -> tuple[Model, tuple[str, ...]]:
    """The model's build for this chip, and what there is to say if it had to be made here."""
    network = model.network
    if network.target.chip == chip:
        return model, ()
    names = [name for name, target in standard_targets().items() if target.chip == chip]
    if network.target != SIM or len(names) > 1:
        message = f"`{model.name}` is built for `{model.target}`, and not for {chip.title()}"
        raise error(Code.UNSUPPORTED, message, fix=f"give {listed(f'--target {name}' for name in names)}")
    # A retimed model either had no delays to round, or was allowed to round them.
    dt = f"{network.dt.numerator} s / {network.dt.denominator}" if network.retimed_from else None
    built = retarget(model, names[0], dt, round_delays=dt is not None)
    return built, (f"built for `{names[0]}`", *built.advisories)


def parameters(network: Network, neuron: str) -> list[dict[str, Array]]:
    """For each layer of a build for a chip, those of the chip's neuron, one per neuron."""
    found = []
    for layer in network.layers:
        if (values := chip_values(layer, neuron, network.precision)) is None:
            message = f"layer `{layer.name}` is not the `{neuron}` of this version of `std.chips`"
            raise error(
                Code.UNSUPPORTED, message, fix=f"build it again, with `--target {network.target.name}`"
            )
        found.append(values)
    return found


def as_matrices(
    network: Network, connections: Iterable[Connection], shape: Shape, place: Placing = lambda _, each: each
) -> tuple[Array, Array]:
    """The weights and the delays of some connections, as [post, pre]. Without a weight the delay is 0."""
    limits.require_memory(32 * shape[0] * shape[1], f"a full matrix of {shape[0]:,} by {shape[1]:,} weights")
    weights, delays = np.zeros((2, *shape), np.int32)
    count = 0
    for connection in connections:
        source, target, synapses = connection.source, connection.target, list_synapses(connection)
        if not np.array_equal(synapses.weights, np.rint(synapses.weights).clip(-(1 << 15), (1 << 15) - 1)):
            cause = "its weights are not whole numbers of 16 bits"
            raise refusal(
                network, connection, cause, f"build it again, with `--target {network.target.name}`"
            )
        used = synapses.weights != 0
        post = place(target.layer, target.start + synapses.targets[used])
        pre = place(source.layer, source.start + synapses.sources[used])
        weights[post, pre], delays[post, pre] = synapses.weights[used], synapses.delays[used]
        count += len(pre)
        if repeats := count - int(np.count_nonzero(weights)):
            cause = (
                f"it repeats {counted(repeats, 'pair')} of neurons, and the file holds one synapse for each"
            )
            raise refusal(network, connection, cause, "join each pair once, with the sum of its weights")
    return weights, delays


def refusal(network: Network, connection: Connection, cause: str, fix: str) -> Error:
    message = f"`{network.connection_text(connection)}` cannot be exported"
    return error(Code.UNSUPPORTED, message, connection.span, cause=cause, fix=fix)
