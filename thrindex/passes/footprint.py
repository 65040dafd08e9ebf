"""Count what a network would store, before any of it is allocated."""

import math

from thrindex import limits
from thrindex.diagnostics import Code, Span, counted, error, size_text
from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator
from thrindex.ir.design import Connection, Design, FixedIndegree, Layer, Pairs, Random, weight_shape
from thrindex.ir.step import dtype_of
from thrindex.numerics.arrays import NUMPY_TYPES

_FIX = "use smaller layers, or a sparser pattern"


def refuse_too_large(design: Design, model: Evaluator) -> None:
    """The error points at the largest part."""
    parts: list[tuple[int, Span | None]] = [(_layer_bytes(each, design), each.span) for each in design.layers]
    synapses = 0
    for connection in design.connections:
        count, each = _synapses(connection, design, model)
        if each and count > limits.ELEMENTS:
            what = f"a connection of {counted(count, 'synapse')} would need {size_text(count * each)}"
            raise limits.beyond(what, f"{limits.ELEMENTS:,} stored synapses", connection.span, _FIX)
        parts.append((count * each, connection.span))
        synapses += count
    neurons = sum(math.prod(layer.shape) for layer in design.layers)
    what = f"a network of {counted(neurons, 'neuron')} and {counted(synapses, 'synapse')}"
    limits.require_memory(sum(size for size, _ in parts), what, max(parts, key=lambda part: part[0])[1], _FIX)


def _layer_bytes(layer: Layer, design: Design) -> int:
    """One sample's states and ports."""
    neuron = design.neurons[layer.neuron]
    kinds = [dtype_of(state.type, design.precision) for state in neuron.states]
    kinds += [design.precision] * len(neuron.ports)
    return math.prod(layer.shape) * sum(NUMPY_TYPES[kind].itemsize for kind in kinds)


def _synapses(connection: Connection, design: Design, model: Evaluator) -> tuple[int, int]:
    """How many there are, and the bytes for each while it is built and run. Shared values cost nothing."""
    count, each = math.prod(weight_shape(connection.pattern, connection.source, connection.target)), 0
    match connection.pattern:
        case Random(probability):
            # The checker saw this and the pairs at the author's dt, and never saw those of an artifact.
            if not 0 <= (chance := float(exact.rounded(model.value(probability)))) <= 1:
                message = f"a probability lies from 0 to 1, but this is {chance:g}"
                raise error(Code.OUT_OF_RANGE, message, connection.span)
            count, each = int(count * chance), 8
        case FixedIndegree(indegree):
            count, each = connection.target.size * indegree, 16
        case Pairs(pre, post):
            ends = [exact.elements(model.value(end)) for end in (pre, post)]
            for indices, end in zip(ends, (connection.source, connection.target), strict=True):
                if indices.min() < 0 or indices.max() >= end.size:
                    raise error(
                        Code.OUT_OF_RANGE, "`pairs` names a neuron that is not there", connection.span
                    )
            count, each = max(indices.size for indices in ends), 16
    for value, size in (
        (connection.weights, 2 * NUMPY_TYPES[design.precision].itemsize),
        (connection.delay, 9),
    ):
        if value and (
            model.builder.is_drawn(value.value) or exact.elements(model.value(value.value)).size > 1
        ):
            each += size
    return count, each
