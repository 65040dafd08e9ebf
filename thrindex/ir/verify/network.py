"""Check a resolved network."""

import math
from collections.abc import Sequence

import numpy as np

from thrindex import limits
from thrindex.ir.design import All, Input
from thrindex.ir.graph import ELEMENTWISE, Type, type_of
from thrindex.ir.network import SOURCE_ORDER_SPREAD, Connection, Layer, Network, Sparse
from thrindex.ir.schedule import schedule
from thrindex.ir.step import NOISE, dtype_of
from thrindex.ir.synapses import synapse_shape
from thrindex.ir.target import Target
from thrindex.ir.verify.graphs import need_graph
from thrindex.ir.verify.parts import is_dt, need, need_ends, need_names, need_outline
from thrindex.numerics.arrays import NUMPY_TYPES, Array

_STEP_OPS = {*ELEMENTWISE, *NOISE, "const", "state", "port", "coefficient", "time"}


def verify_network(network: Network) -> None:
    need_outline(network)
    _target(network.target)
    need(network.layers[network.output].output is not None, "the output layer sends nothing")
    if was := network.retimed_from:
        is_same_length = is_dt(was.dt) and was.dt * was.steps == network.dt * network.steps
        is_capped = was.max_count is None or 0 < was.max_count <= limits.COUNT
        need(is_same_length and is_capped, "it was not retimed from its own T")
    for layer in network.layers:
        _layer(layer, network)
    for number, connection in enumerate(network.connections):
        _connection(connection, network, f"connection {number}")
    schedule(network)


def _target(target: Target) -> None:
    need_names([target.name], "the target")
    least, most = target.min_delay, target.max_delay
    bits = target.weight_bits, target.delayed_weight_bits
    capacities = target[Target._fields.index("max_inputs") :]
    holds = (
        target.dt is None or is_dt(target.dt),
        0 <= least <= limits.DELAY_STEPS and (most is None or least <= most < 1 << 63),
        target.chip != "loihi" or (least >= 1 and most is not None and most <= 63),
        all(each is None or (2 <= each <= 32 and not target.chip) for each in bits),
        all(each is None or (isinstance(each, int) and 0 < each < 1 << 63) for each in capacities),
    )
    need(all(holds), f"the target `{target.name}` is impossible")


def _per_neuron(array: Array, kind: Type, size: int, network: Network) -> bool:
    return array.shape in ((), (size,)) and array.dtype == NUMPY_TYPES[dtype_of(kind, network.precision)]


def _layer(layer: Layer, network: Network) -> None:
    owner = f"layer `{layer.name}`"
    need_names([layer.neuron], f"the neuron of {owner}")
    for parts in (layer.states, layer.constants, layer.integers):
        need_names([each.name for each in parts if each.name != "refractory"], f"a part of {owner}")
    need_names(layer.ports, f"a port of {owner}")
    need(0 <= layer.start <= layer.late <= limits.STEPS, f"{owner} is impossibly late")
    need(
        all(_per_neuron(a, "int", layer.size, network) for _, a in layer.integers),
        f"a parameter does not fit {owner}",
    )
    coefficients = [type_of(array) for array in layer.coefficients]
    leaves: dict[str, Sequence[Type]] = {
        "state": [state.type for state in layer.states],
        "port": ["real"] * len(layer.ports),
        "coefficient": coefficients,
    }
    need_graph(layer.graph, _STEP_OPS, leaves, layer.name)
    largest = int(np.finfo(NUMPY_TYPES[network.precision]).max)
    need(
        all(abs(n.attr[0]) <= largest * n.attr[1] for n in layer.graph if n.op == "const"),
        f"{owner} overflows",
    )
    for array, kind in zip(layer.coefficients, coefficients, strict=True):
        need(_per_neuron(array, kind, layer.size, network), f"a coefficient does not fit {owner}")
    for state in layer.states:
        fits = (
            _per_neuron(state.initial, state.type, layer.size, network) and np.isfinite(state.initial).all()
        )
        follows = 0 <= state.next < len(layer.graph) and layer.graph[state.next].type == state.type
        need(fits and follows, f"state `{state.name}` does not fit {owner}")
    if layer.output is not None:
        need(0 <= layer.output < len(layer.graph), f"{owner} sends a value that it lacks")
        need(
            layer.spiking or layer.graph[layer.output].type == "real",
            f"{owner} sends a signal that is not real",
        )


def _connection(connection: Connection, network: Network, owner: str) -> None:
    need_ends(connection, network, owner)
    source, target = network.source(connection.source.layer), network.layers[connection.target.layer]
    need(
        isinstance(source, Input) or source.output is not None,
        f"{owner} comes from a layer that sends nothing",
    )
    need(0 <= connection.port < len(target.ports), f"{owner} names no port")
    if isinstance(connection.pattern, Sparse):
        _sparse(connection.pattern, connection.source.size, connection.target.size, owner)
    if connection.order == "source":
        is_short = 0 < connection.max_delay - connection.min_delay <= SOURCE_ORDER_SPREAD
        need(isinstance(connection.pattern, All) and is_short, f"{owner} cannot sum by source")
    shape, real = synapse_shape(connection), NUMPY_TYPES[network.precision]
    for array in (connection.weights, connection.delays):
        fits = array.ndim == len(shape) and all(
            n == m or (n == 1 and array.ndim > 1) for n, m in zip(array.shape, shape, strict=False)
        )
        need(
            array.ndim == 0 or (fits and math.prod(shape) <= limits.ELEMENTS),
            f"an array does not fit {owner}",
        )
    need(
        connection.weights.dtype == real and np.isfinite(connection.weights).all(), f"{owner} has bad weights"
    )
    bias, delays = connection.bias, connection.delays
    is_bias = bias is None or (
        _per_neuron(bias, "real", connection.target.size, network) and np.isfinite(bias).all()
    )
    need(is_bias, f"{owner} has a bad bias")
    need(delays.dtype in (np.uint8, np.int32) and delays.size, f"{owner} has delays that are not steps")
    in_range = 0 <= connection.min_delay <= connection.max_delay <= limits.DELAY_STEPS
    need(
        in_range and (delays.min(), delays.max()) == (connection.min_delay, connection.max_delay),
        f"{owner} has delays out of range",
    )


def _sparse(pattern: Sparse, sources: int, size: int, owner: str) -> None:
    starts, targets = pattern
    typed = starts.dtype == np.int64 and targets.dtype in (np.uint16, np.int32)
    need(typed and starts.shape == (sources + 1,) and targets.ndim == 1, f"{owner} has misshapen indices")
    ordered = starts[0] == 0 and starts[-1] == len(targets) and (starts[1:] >= starts[:-1]).all()
    inside = not targets.size or (targets.min() >= 0 and int(targets.max()) < size)
    need(ordered and inside, f"{owner} has indices out of range")
