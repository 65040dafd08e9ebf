"""Check a `connect`."""

import math
from collections.abc import Mapping

from thrindex.check import arrays
from thrindex.check.arguments import match, not_one_of
from thrindex.check.expressions import Expressions
from thrindex.check.layers import Population, fitted, misfit, unflattened
from thrindex.check.patterns import Wiring, check_pattern
from thrindex.check.scope import Scope
from thrindex.check.values import Typing, Value
from thrindex.diagnostics import Code, Edit, Error, Fix, error, listed
from thrindex.ir import design
from thrindex.ir.dimension import ONE, TIME
from thrindex.ir.graph import constant_value, reachable
from thrindex.syntax import tree

SETTINGS = ("pattern", "weights", "bias", "delay")


def check_connection(
    item: tree.Connect, populations: Mapping[str, Population | None], expressions: Expressions, scope: Scope
) -> design.Connection:
    """A population is None if its declaration has errors."""
    typing, report = expressions.typing, expressions.program.report
    before = report.failures
    settings = match("a connection", item.settings, SETTINGS, report, "setting")
    values: dict[str, Value] = {}
    for key in (key for key in settings if key != "pattern"):
        with report.recover():
            values[key] = typing.real(expressions.check(settings[key], scope))
    ends = []
    for endpoint in (item.source, item.target):
        with report.recover():
            ends.append(_end(endpoint, populations, expressions, scope))
    if report.failures > before:
        raise Error()

    (source, source_end), (target, target_end) = ends
    if item.source.port:
        message = "only the target of a connection has a port"
        raise error(Code.MISPLACED, message, item.source.port.span, fix="a layer sends its `spike` or `emit`")
    sent = source.require_output(item.source.span)
    port = _port(item.target, target)
    assert target.neuron is not None
    unit, declared = target.neuron.neuron.ports[port].dimension, target.neuron.port_spans[port]
    wiring = check_pattern(
        settings.get("pattern"), source_end, target_end, values.get("weights"), expressions, scope
    )
    if "weights" not in values:
        if wiring.name not in ("pool", "one_to_one") or unit != sent:
            raise error(
                Code.MISSING, "this connection has no weights", item.span, fix="add `{ weights = ... }`"
            )
        values["weights"] = typing.constant(1, "real", item.span)

    named: dict[str, design.Named] = {}
    for key, value in values.items():
        with report.recover():
            # A flat matrix is never taken: nothing says whether its rows are sources or targets.
            if wiring.name == "one_to_one":
                value = unflattened(typing, value, wiring.target.shape)
            if key == "weights":
                times = "" if sent == ONE else f" from a signal of {sent.name} to a port of {unit.name}"
                value = typing.in_dimension(
                    value, unit / sent, f"the weights{times}", None if times else declared
                )
                value = _whole_file(typing, value, wiring.weight_shape, "`weights`", wiring.layout)
            elif key == "bias":
                value = _bias(typing, typing.in_dimension(value, unit, "the bias", declared), wiring)
            else:
                value = value if value.dimension == ONE else typing.in_dimension(value, TIME, "a delay")
                wanted = f"one value, or broadcast to the weights' shape, {wiring.layout}"
                value = fitted(value, wiring.weight_shape, "`delay`", wanted)
            named[key] = design.Named(key, value.node, value.dimension, value.span)
    if report.failures > before:
        raise Error()
    return design.Connection(
        wiring.source,
        wiring.target,
        port,
        wiring.pattern,
        named["weights"],
        named.get("bias"),
        named.get("delay"),
        item.span,
    )


def _end(
    endpoint: tree.Endpoint,
    populations: Mapping[str, Population | None],
    expressions: Expressions,
    scope: Scope,
) -> tuple[Population, design.End]:
    if endpoint.layer.text not in populations:
        raise not_one_of(endpoint.layer, "there is no layer", populations)
    population = populations[endpoint.layer.text]
    if population is None:
        raise Error()
    length, *row = population.shape
    if not endpoint.subscripts:
        return population, design.End(population.number, 0, population.shape)
    subscript, *others = expressions.subscripts(endpoint.subscripts, scope)
    picked = arrays.extent(expressions.typing, subscript, length)
    if others or picked.step != 1:
        fix = "slice the first axis with a stride of 1, or list the neurons with `pattern = pairs(...)`"
        raise error(Code.SHAPE, "a slice of a layer must be consecutive neurons", endpoint.span, fix=fix)
    shape = tuple(row) if row and isinstance(subscript, Value) else (len(picked), *row)
    return population, design.End(population.number, picked.start * math.prod(row), shape)


def _port(endpoint: tree.Endpoint, target: Population) -> int:
    name = target.name.text
    if target.neuron is None:
        fix = "a connection runs from the input to a layer; swap the two sides"
        raise error(Code.MISPLACED, f"the input `{name}` cannot be a target", endpoint.span, fix=fix)
    ports = [port.name for port in target.neuron.neuron.ports]
    if endpoint.port:
        if endpoint.port.text not in ports:
            raise not_one_of(endpoint.port, f"`{name}` has no port", ports)
        return ports.index(endpoint.port.text)
    if not ports:
        fix = f"declare one in `{target.neuron.neuron.name}`: `port x`"
        raise error(Code.MISSING, f"`{name}` has no port to connect to", endpoint.span, fix=fix)
    if len(ports) > 1:
        named = [f"{endpoint.span.text}.{port}" for port in ports]
        fix = Fix(f"write {listed(named)}", *(Edit(endpoint.span.text, each) for each in named))
        raise error(Code.MISSING, f"`{name}` has several ports, and none is named", endpoint.span, fix=fix)
    return 0


def _bias(typing: Typing, value: Value, wiring: Wiring) -> Value:
    if isinstance(wiring.pattern, design.Conv):
        return _whole_file(typing, value, wiring.target.shape[:1], "`bias`", "one per channel")
    value = unflattened(typing, value, wiring.target.shape)
    return _whole_file(typing, value, wiring.target.shape, "`bias`", "one per target")


def _whole_file(typing: Typing, value: Value, shape: design.Shape, what: str, layout: str) -> Value:
    """Like `fitted`, but an array straight from a file does not broadcast: it is likely the wrong file."""
    wanted = f"one value, or {layout}"
    nodes = [typing.builder.nodes[index] for index in reachable(typing.builder.nodes, [value.node])]
    others = {node.op for node in nodes if constant_value(node) is None} - {"mul", "cast", "learn", "neg"}
    if others == {"tensor"} and value.shape and math.prod(value.shape) != math.prod(shape):
        raise misfit(value, shape, what, wanted)
    return fitted(value, shape, what, wanted)
