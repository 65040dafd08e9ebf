"""A network as the layers that the other engine runs correctly: a chain of dense and LIF layers."""

import math
from fractions import Fraction

import numpy as np

from thrindex import limits
from thrindex.convert.matrices import full_matrices, joins_whole_layers, matrix_shape
from thrindex.convert.pypi.file import Dense, Lif
from thrindex.convert.pypi.recognise import Unlike, recognise
from thrindex.diagnostics import Code, Error, counted, error, listed
from thrindex.ir.design import INPUT, All, Conv, Input
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Connection, Network

_DT = Fraction(1, 1000)
_OTHERWISE = "keep it as a .thx of ours, or try `--to nir`"


def layers_of(network: Network) -> tuple[list[Dense | Lif], tuple[str, ...]]:
    """The layers, and notes on what the file does not hold."""
    _check_settings(network)
    chain = _chain(network)
    layers: list[Dense | Lif] = []
    for connection in chain:
        layers.append(_dense(connection, network))
        target = network.layers[connection.target.layer]
        try:
            lif = recognise(target, connection.port)
        except Unlike as unlike:
            fix = f"use `LIF` or `IF` from `std.neurons` with one value for each parameter; or {_OTHERWISE}"
            raise _refused(f"layer `{target.name}`", str(unlike), fix) from None
        layers += [lif] if lif else []
    return layers, _notes(network, chain)


def _refused(what: str, cause: str, fix: str = _OTHERWISE) -> Error:
    return error(Code.UNSUPPORTED, f"PyPI's thrindex would not run {what} correctly", cause=cause, fix=fix)


def _check_settings(network: Network) -> None:
    model = f"model `{network.name}`"
    if network.input is None:
        raise _refused(model, "it has no input")
    if network.dt != _DT:
        cause = f"its dt is {quantity_text(network.dt, TIME)}, and that engine steps by 1 ms"
        raise _refused(model, cause, "build it at 1 ms, as with `-D dt=1ms`")
    if network.precision != "f32":
        raise _refused(model, "that engine computes in f32", "build it with `-D precision=f32`")
    if network.decoder not in ("rate", "mean"):
        cause = f"it is decoded by `{network.decoder}`, and that engine predicts from the mean output"
        raise _refused(f"layer `{network.layers[network.output].name}`", cause, "remove the `decode` line")


def _chain(network: Network) -> list[Connection]:
    """The connections from the input to the output. Layers that cannot reach the output do not matter."""
    feeding: dict[int, list[Connection]] = {}
    for connection in network.connections:
        feeding.setdefault(connection.target.layer, []).append(connection)
    chain: dict[int, Connection] = {}
    number = network.output
    while number != INPUT:
        arriving = feeding.get(number, [])
        if len(arriving) != 1 or number in chain:
            names = listed(map(network.connection_text, arriving), "and")
            cause = f"a layer there is fed by the one before it alone, and this one is fed by {names}"
            raise _refused(f"layer `{network.layers[number].name}`", cause)
        chain[number] = arriving[0]
        number = arriving[0].source.layer
    return [*chain.values()][::-1]


def _dense(connection: Connection, network: Network) -> Dense:
    """Synapses that do not exist get the weight 0, which changes no sum."""
    what, target = f"`{network.connection_text(connection)}`", connection.target
    if connection.max_delay:
        longest = counted(connection.max_delay, "step")
        raise _refused(what, f"it has delays of up to {longest}, and that engine ignores delays")
    if isinstance(connection.pattern, Conv):
        raise _refused(what, "it is a convolution or a pool, and that engine skips convolutions")
    shape = matrix_shape(connection, network)
    limits.require_memory(32 * math.prod(shape), f"writing {what} as a dense matrix")
    matrices = full_matrices(connection, network)
    weights = next(matrices)[1].astype(np.float32, copy=False)
    if next(matrices, None):
        raise _refused(what, "it joins a pair of neurons twice, and one weight would round differently")
    if connection.bias is None:
        return Dense(weights, None)
    bias = np.zeros(shape[0], np.float32)
    bias[target.start : target.stop] = connection.bias
    return Dense(weights, bias)


def _notes(network: Network, chain: list[Connection]) -> tuple[str, ...]:
    assert network.input is not None
    notes = []
    if not network.any_length:
        notes.append(f"the file holds no T: give that engine {counted(network.steps, 'step')} of input")
    if len(network.input.shape) > 1:
        notes.append(f"give it each step flat, as {math.prod(network.input.shape):,} values in C order")
    if network.input != Input(*network.input[:3]):
        notes.append(f"the file holds no `input` block: encode, bin and cap `{network.input.name}` first")
    kept = {connection.target.layer for connection in chain}
    if unused := [layer.name for number, layer in enumerate(network.layers) if number not in kept]:
        notes.append(f"left out, as the output does not depend on them: {listed(unused, 'and')}")
    for connection in chain:
        if not (joins_whole_layers(connection, network) and isinstance(connection.pattern, All)):
            name = network.connection_text(connection)
            notes.append(f"`{name}` is filled out with zeros, so that engine counts more operations")
    return tuple(notes)
