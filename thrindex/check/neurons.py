"""Check a neuron once, whatever its parameters will be."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast, get_args

from thrindex.check.arguments import not_one_of, word
from thrindex.check.expressions import Expressions
from thrindex.check.modules import Program
from thrindex.check.scope import Scope, by_name, second, usable
from thrindex.check.values import Typing, Value
from thrindex.diagnostics import Code, Span, error
from thrindex.ir import design
from thrindex.ir.dimension import NAMED, ONE, TIME, Dimension
from thrindex.ir.graph import Node, Type, reachable
from thrindex.syntax import tree
from thrindex.syntax.units import UNIT_NAMES, quantity

DIMENSIONS = {name: dimension for name, (_, dimension) in NAMED.items()} | {"rate": TIME**-1}


class CheckedNeuron(NamedTuple):
    neuron: design.Neuron
    slots: dict[str, Value]
    """Each parameter and state, with the span of its declaration."""
    port_spans: tuple[Span | None, ...]
    emits: Dimension | None
    """The dimension of what it sends, if it sends anything."""
    spikes: bool
    typing: Typing | None = None
    """What built its graph."""


def check_neuron(program: Program, declaration: tree.Neuron) -> CheckedNeuron | None:
    """None if it has errors, which are in the program's report."""
    return _Neuron(program, declaration).check()


class _Neuron:
    def __init__(self, program: Program, declaration: tree.Neuron) -> None:
        self.declaration = declaration
        self.report = program.report
        self.typing = program.typing(in_neuron=True)
        self.builder = self.typing.builder
        self.expressions = Expressions(program, self.typing)
        self.scope = Scope()
        self.variables: dict[str, design.Variable] = {}
        self.states = [item for item in declaration.items if isinstance(item, tree.State)]
        self.state_numbers = {state.name.text: number for number, state in enumerate(self.states)}
        self.ports = [item for item in declaration.items if isinstance(item, tree.Port)]
        self.locals = 0
        self.emits: Dimension | None = None
        self.roots: list[int] = []

    def check(self) -> CheckedNeuron | None:
        items = self.declaration.items
        ports = self.ports
        before = self.report.failures
        self._declare()
        blocks, requirements, refractory = [], [], None
        for item in items:
            with self.report.recover():
                if isinstance(item, tree.Dynamics | tree.Update | tree.Spike | tree.Emit):
                    blocks.append(self._block(item))
                elif isinstance(item, tree.Require):
                    condition = self.typing.boolean(self._of_set_up(item.condition, "a requirement"))
                    requirements.append(design.Requirement(condition.node, item.reason, condition.span))
                elif isinstance(item, tree.Refractory):
                    refractory = self._refractory(item)
        self._check_structure()
        if self.report.failures > before:
            return None

        slots = {name: self._value(name) for name in self.variables}
        port_values = [self._value(port.name.text) for port in ports]
        read = {node.attr[0] for node in self._within(self.roots) if node.op == "port"}
        for number, port in enumerate(ports):
            if number not in read:
                fix = f"use it, as in `update {{ v += {port.name.text} }}`, or remove it"
                self.report.add(
                    error(Code.UNUSED, f"port `{port.name.text}` is never read", port.name.span, fix=fix)
                )
        neuron = design.Neuron(
            self.declaration.name.text,
            tuple(self.builder.nodes),
            tuple(self.variables[each.name.text] for each in self.declaration.parameters),
            tuple(self.variables[each.name.text] for each in self.states),
            tuple(
                design.Port(p.name.text, v.dimension, p.held) for p, v in zip(ports, port_values, strict=True)
            ),
            tuple(blocks),
            refractory,
            tuple(requirements),
            tuple(self._constants()),
        )
        spikes = any(isinstance(block, design.Spike) for block in blocks)
        return CheckedNeuron(
            neuron, slots, tuple(port.name.span for port in ports), self.emits, spikes, self.typing
        )

    def _declare(self) -> None:
        variables: list[tree.Parameter | tree.State] = [*self.declaration.parameters, *self.states]
        definitions = [(each.name, partial(self._variable, each, n)) for n, each in enumerate(variables)]
        definitions += [
            (port.name, partial(self._port, port, number)) for number, port in enumerate(self.ports)
        ]
        for item in self.declaration.items:
            if isinstance(item, tree.Let):
                definitions.append((item.name, partial(self.expressions.check, item.value, self.scope)))
        for name, meaning in sorted(definitions, key=lambda definition: definition[0].span.start):
            with self.report.recover():
                self.scope.define(usable(name), meaning)
        self.scope.check_all(self.report)
        for declared in self.scope.meanings:
            self.typing.note(declared)

    def _value(self, name: str) -> Value:
        value = self.scope.lookup(tree.Name(name, self.declaration.name.span))
        assert isinstance(value, Value)
        return value

    def _within(self, roots: Sequence[int]) -> list[Node]:
        return [self.builder.nodes[index] for index in reachable(self.builder.nodes, roots)]

    def _constants(self) -> list[design.Named]:
        lets = [
            (i.name.text, self._value(i.name.text)) for i in self.declaration.items if isinstance(i, tree.Let)
        ]
        return [
            design.Named(name, value.node, value.dimension)
            for name, value in lets
            if not self.builder.varies(value.node) and not self.builder.is_drawn(value.node)
        ]

    def _annotated(self, annotation: tree.Annotation | None, span: Span) -> Value:
        """A stand-in value of the declared type."""
        if annotation is None:
            return Value(-1, "real", span)
        if isinstance(annotation, tree.Number):
            return Value(-1, "real", span, quantity(annotation).dimension)
        if len(annotation) > 1:
            return Value(-1, "int", span, choices=tuple(by_name(((n, n) for n in annotation), self.report)))
        name = annotation[0]
        if name.text in get_args(Type):
            return Value(-1, cast(Type, name.text), span)
        if name.text in UNIT_NAMES:
            fix = f"name a dimension, such as `voltage`, or give a quantity: `1 {name.text}`"
            raise error(Code.UNKNOWN_NAME, f"`{name.text}` is a unit, not a type", name.span, fix=fix)
        if name.text not in DIMENSIONS:
            raise not_one_of(name, "there is no type", [*get_args(Type), *DIMENSIONS])
        return Value(-1, "real", span, DIMENSIONS[name.text])

    def _variable(self, item: tree.Parameter | tree.State, number: int) -> Value:
        """Parameters and states share one numbering in the set-up, where a state is its initial value."""
        name, is_state = item.name, isinstance(item, tree.State)
        slot = self._annotated(item.annotation, name.span)
        default = None
        if item.default is not None:
            value = self.expressions.check(item.default, self.scope, slot.choices)
            if item.annotation is None:
                slot = slot._replace(dimension=value.dimension)
                if value.type == "bool":
                    fix = f"declare it as one: `{name.text}: bool = ...`"
                    raise error(
                        Code.TYPE, f"`{name.text}` is real, but this is a condition", value.span, fix=fix
                    )
            default = self._initial(self.typing.like(value, slot, f"`{name.text}`"), number)
        elif is_state:
            default = self.builder.constant(0, slot.type, slot.dimension)
        clamped = isinstance(item, tree.State) and item.unless_refractory is not None
        self.variables[name.text] = design.Variable(
            name.text, slot.type, slot.dimension, default, slot.choices, clamped
        )
        op, attr = ("state", number - len(self.declaration.parameters)) if is_state else ("parameter", number)
        return self.typing.leaf(op, slot.type, name.span, (attr,), slot.dimension)._replace(
            choices=slot.choices
        )

    def _initial(self, value: Value, number: int) -> int:
        def at_start(node: Node) -> int | None:
            if node.op in ("rand", "randn"):
                return self.expressions.standard_draw(node.op, value.span).node
            if node.op == "state":
                attr = (len(self.declaration.parameters) + node.attr[0],)
                return self.builder.add(node._replace(op="parameter", attr=attr))
            return None

        (initial,) = self.builder.substitute([value.node], at_start)
        self._refuse_varying(value._replace(node=initial), "a default or initial value")
        for node in self._within([initial]):
            if node.op == "parameter" and node.attr[0] >= number:
                also = [(node.span, "declared later")]
                message = "a default or initial value can use only what is declared before it"
                raise error(Code.MISPLACED, message, value.span, also=also, fix="reorder the declarations")
        return initial

    def _port(self, port: tree.Port, number: int) -> Value:
        slot = self._annotated(port.annotation, port.name.span)
        if slot.type == "bool" or slot.choices:
            raise error(Code.TYPE, "a port holds a weighted sum, so it is a number", port.name.span)
        value = self.typing.leaf("port", "real", port.name.span, (number,), slot.dimension)
        return (
            self.typing.whole(self.typing.apply("round", value.span, value)) if slot.type == "int" else value
        )

    def _refuse_varying(self, value: Value, what: str, fix: str = "") -> None:
        if self.builder.varies(value.node):
            raise error(
                Code.MISPLACED,
                f"{what} cannot change from step to step",
                value.span,
                cause="it is worked out once, before the first step",
                fix=fix or "use only parameters, constants and dt",
            )

    def _of_set_up(self, expression: tree.Expression, what: str, fix: str = "") -> Value:
        value = self._of_step(expression, self.scope)
        self._refuse_varying(value, what, fix)
        return value

    def _of_step(
        self,
        expression: tree.Expression,
        scope: Scope,
        choices: tuple[str, ...] = (),
        is_derivative: bool = False,
    ) -> Value:
        value = self.expressions.check(expression, scope, choices)
        if self.builder.is_drawn(value.node):
            fix = (
                "for a new number at each step use `rand()` or `randn()`; "
                "for one per neuron, a parameter's default"
            )
            message = "`uniform` and `normal` draw once, when the model is built"
            raise error(Code.MISPLACED, message, value.span, fix=fix)
        if "xi" in self.builder.uses(value.node) and not is_derivative:
            raise error(
                Code.MISPLACED, "`xi` has a meaning only in `dynamics`", value.span, fix="use `randn()`"
            )
        self.roots.append(value.node)
        return value

    def _refractory(self, item: tree.Refractory) -> int:
        if item.conditional:
            return self.typing.boolean(self._of_step(item.value, self.scope)).node
        period = self._of_set_up(
            item.value, "a refractory period", "for a condition, write `refractory while`"
        )
        return self.typing.in_dimension(period, TIME, "a refractory period").node

    def _block(self, item: tree.Dynamics | tree.Update | tree.Spike | tree.Emit) -> design.Block:
        match item:
            case tree.Dynamics(method, derivatives, span):
                assigns = []
                for derivative in derivatives:
                    with self.report.recover():
                        assigns.append(self._derivative(derivative))
                name = word(method, "integration method", get_args(design.Method))
                return design.Dynamics(cast(design.Method, name), tuple(assigns), span)
            case tree.Update(statements):
                return design.Update(self._statements(statements))
            case tree.Spike(number, condition, statements):
                self.emits = ONE
                test = self.typing.boolean(self._of_step(condition, self.scope))
                count = (
                    None if number is None else self.typing.integer(self._of_step(number, self.scope)).node
                )
                return design.Spike(test.node, count, self._statements(statements))
            case tree.Emit(expression):
                value = self.typing.real(self._of_step(expression, self.scope))
                self.emits = value.dimension
                return design.Emit(value.node)

    def _state(self, name: tree.Name, scope: Scope) -> tuple[int, Value]:
        if name.text not in scope:
            raise not_one_of(name, f"`{self.declaration.name.text}` has no state", self.state_numbers)
        slot = scope.lookup(name)
        assert isinstance(slot, Value)
        if name.text not in self.state_numbers or slot != self._value(name.text):
            also = [(slot.span, "not declared with `state`")]
            fix = "only a state changes; declare one, or name a new value with `let`"
            raise error(Code.MISPLACED, f"`{name.text}` cannot be changed", name.span, also=also, fix=fix)
        return self.state_numbers[name.text], slot

    def _derivative(self, derivative: tree.Binding) -> design.Assign:
        number, slot = self._state(derivative.name, self.scope)
        if slot.type != "real":
            raise error(Code.TYPE, "only a real state has a derivative", derivative.name.span, slot.described)
        value = self._of_step(derivative.value, self.scope, is_derivative=True)
        for node in self._within([value.node]):
            if node.op == "port" and not self.ports[node.attr[0]].held:
                raise error(
                    Code.MISPLACED,
                    "`dynamics` can read only a `held port`",
                    value.span,
                    also=[(node.span, "this port takes impulses")],
                    cause="an impulse has no duration to integrate over",
                    fix="add it to a state in `update { ... }`, or declare it `held port` if it is a level",
                )
        what, wanted = f"`{derivative.name.text}'`", slot.dimension / TIME
        fix = "divide by a time constant" if value.dimension == slot.dimension else ""
        return design.Assign(number, self.typing.in_dimension(value, wanted, what, fix=fix).node)

    def _statements(self, statements: Sequence[tree.Binding | tree.Let]) -> tuple[design.Assign, ...]:
        scope, assigns = Scope(self.scope), []

        def local(item: tree.Let) -> Value:
            value = self._of_step(item.value, scope)
            if not self.builder.varies(value.node):
                return value
            number = len(self.states) + self.locals
            self.locals += 1
            assigns.append(design.Assign(number, value.node))
            leaf = self.typing.leaf("state", value.type, item.name.span, (number,), value.dimension)
            return leaf._replace(choices=value.choices)

        for item in statements:
            with self.report.recover():
                if isinstance(item, tree.Let):
                    scope.define(usable(item.name), partial(local, item))
                    scope.lookup(item.name)
                else:
                    number, slot = self._state(item.name, scope)
                    value = self.typing.like(
                        self._of_step(item.value, scope, slot.choices), slot, f"`{item.name.text}`"
                    )
                    assigns.append(design.Assign(number, value.node))
        return tuple(assigns)

    def _check_structure(self) -> None:
        items = self.declaration.items
        systems = [item for item in items if isinstance(item, tree.Dynamics)]
        by_name(((each.name, each) for system in systems for each in system.derivatives), self.report)
        outputs = [item for item in items if isinstance(item, tree.Spike | tree.Emit)]
        refractories = [item for item in items if isinstance(item, tree.Refractory)]
        for repeated, what in ((outputs, "one `spike` or one `emit`"), (refractories, "one `refractory`")):
            for item in repeated[1:]:
                self.report.add(second(f"a neuron has at most {what}", item.span, repeated[0].span))
        if refractories and not any(isinstance(item, tree.Spike) for item in outputs):
            fix = "add `spike when ...`"
            self.report.add(
                error(Code.MISSING, "`refractory` needs a spike to follow", refractories[0].span, fix=fix)
            )
        for state in self.states:
            if state.unless_refractory and not refractories:
                message = f"`{self.declaration.name.text}` is never refractory"
                self.report.add(
                    error(Code.MISSING, message, state.unless_refractory, fix="add `refractory 2 ms`")
                )
