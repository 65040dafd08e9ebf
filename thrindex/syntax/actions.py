"""What the parser builds for each rule of the grammar, and which line ends it sees."""

import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from lark import Token, Transformer, v_args
from lark.lark import PostLex

from thrindex import limits
from thrindex.diagnostics import Code, Report, Source, Span, error
from thrindex.syntax import tree

OPERATORS = ("+", "-", "*", "/", "//", "%", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!=", "and", "or")

MAGNITUDE = re.compile(r"[\d_.]+([eE][+-]?\d+)?")
_CONTINUES = frozenset([*OPERATORS, "=", "+=", "-=", "*=", "/=", "->", "then", "else"])


@dataclass
class Reading:
    """One pass of the parser over one text. The parser itself is shared, and holds no state."""

    source: Source
    report: Report
    open_brackets: list[Token] = field(default_factory=list)
    tokens: tuple[Token | None, Token | None] = (None, None)
    """The last two handed to the parser."""
    heads: list[Token | None] = field(default_factory=lambda: [None])
    """The first token of the item being read in each open block; None between items."""


reading: ContextVar[Reading] = ContextVar("reading")


def span_of(first: Token, last: Token | None = None) -> Span:
    return Span(reading.get().source, first.start_pos or 0, (last or first).end_pos or 0)


class LineEnds(PostLex):
    """Lets an expression continue inside brackets and after an operator."""

    always_accept = ("NAME", "_NEWLINE")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        state = reading.get()
        brackets, heads = state.open_brackets, state.heads
        for token in stream:
            previous = state.tokens[1]
            is_bracketed = bool(brackets) and brackets[-1] != "{"
            is_unfinished = previous is not None and previous.type != "NAME" and previous in _CONTINUES
            if token == "\n" and (is_bracketed or is_unfinished):
                continue
            state.tokens = previous, token
            yield token
            ends_item = token == "\n" or (token == "," and not is_bracketed and len(heads) > 1)
            heads[-1] = None if ends_item else heads[-1] or token
            if token == "{":
                heads.append(None)
            elif token == "}":
                heads.pop()
            if token in ("(", "[", "{"):
                brackets.append(token)
                if len(brackets) > limits.NESTING:
                    raise limits.beyond(
                        "brackets nest too deeply", f"{limits.NESTING} levels", span_of(token)
                    )
            elif token in (")", "]", "}"):
                brackets.pop()


def _name(token: Token) -> tree.Name:
    return tree.Name(str(token), span_of(token))


def _bracketed(parts: tuple[Any, ...]) -> tree.Array:
    items = tuple(part for part in parts if not isinstance(part, Token))
    return tree.Array(items, span_of(parts[0], parts[-1]))


def _with_reasons(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """Join each string to the `require` before it."""
    joined: list[Any] = []
    for item in items:
        if not isinstance(item, tree.String):
            joined.append(item)
        elif joined and isinstance(joined[-1], tree.Require) and not joined[-1].reason:
            joined[-1] = joined[-1]._replace(reason=item.text)
        else:
            fix = 'a string here gives the reason for a requirement: `require tau > dt, "why"`'
            reading.get().report.add(error(Code.SYNTAX, "a string on its own", item.span, fix=fix))
    return tuple(joined)


@v_args(inline=True)
class Actions(Transformer[Token, Any]):
    def start(self, *declarations: tree.Declaration) -> tuple[tree.Declaration, ...]:
        return declarations

    def use(self, path: tuple[tree.Name, ...], names: tuple[tree.Name, ...]) -> tree.Use:
        return tree.Use(path, names)

    def names(self, *tokens: Token) -> tuple[tree.Name, ...]:
        return tuple(map(_name, tokens))

    path = type = names

    def function(self, name: Token, names: tuple[tree.Name, ...] | None, body: Any) -> tree.Function:
        return tree.Function(_name(name), names or (), body)

    def target(self, name: Token, settings: Any) -> tree.Target:
        return tree.Target(_name(name), settings)

    def settings(self, *items: Any) -> tuple[Any, ...]:
        return items

    statements = parameters = settings

    def binding(self, name: Token, value: tree.Expression) -> tree.Binding:
        return tree.Binding(_name(name), value)

    derivative = binding

    def let(self, name: Token, value: tree.Expression) -> tree.Let:
        return tree.Let(_name(name), value)

    def neuron(self, name: Token, parameters: Any, *items: Any) -> tree.Neuron:
        return tree.Neuron(_name(name), parameters or (), _with_reasons(items))

    def parameter(self, name: Token, annotation: Any, default: Any) -> tree.Parameter:
        return tree.Parameter(_name(name), annotation, default)

    def require(self, condition: tree.Expression) -> tree.Require:
        return tree.Require(condition, "")

    def port(self, held: Token | None, name: Token, annotation: Any) -> tree.Port:
        return tree.Port(_name(name), annotation, held is not None)

    def state(self, name: Token, annotation: Any, default: Any, unless: Token | None) -> tree.State:
        return tree.State(_name(name), annotation, default, span_of(unless) if unless else None)

    def dynamics(self, keyword: Token, method: Token, *derivatives: tree.Binding) -> tree.Dynamics:
        return tree.Dynamics(_name(method), derivatives, span_of(keyword, method))

    def update(self, keyword: Token, statements: Any) -> tree.Update:
        return tree.Update(statements, span_of(keyword))

    def spike(self, keyword: Token, number: Any, condition: Any, statements: Any) -> tree.Spike:
        return tree.Spike(number, condition, statements or (), span_of(keyword))

    def emit(self, keyword: Token, value: tree.Expression) -> tree.Emit:
        return tree.Emit(value, span_of(keyword))

    def refractory(self, keyword: Token, conditional: Token | None, value: Any) -> tree.Refractory:
        return tree.Refractory(conditional is not None, value, span_of(keyword))

    def assignment(self, token: Token, operator: str, value: tree.Expression) -> tree.Binding:
        name = _name(token)
        if operator != "=":
            value = tree.Binary(name, operator[0], value, name.span.to(value.span))
        return tree.Binding(name, value)

    def assign_operator(self, token: Token) -> str:
        return str(token)

    def model(self, name: Token, *items: Any) -> tree.Model:
        return tree.Model(_name(name), _with_reasons(items))

    def param(self, name: Token, value: tree.Expression) -> tree.Param:
        return tree.Param(_name(name), value)

    def input(self, name: Token, kind: Token, shape: tree.Array, settings: Any) -> tree.Input:
        return tree.Input(_name(name), _name(kind), shape, settings or ())

    def layer(self, role: Token, name: Token, neuron: Token, shape: tree.Array, arguments: Any) -> tree.Layer:
        given = arguments.items if arguments else ()
        return tree.Layer(_name(name), _name(neuron), shape, given, role == "output")

    def connect(self, keyword: Token, source: Any, target: Any, settings: Any) -> tree.Connect:
        return tree.Connect(source, target, settings or (), span_of(keyword).to(target.span))

    def endpoint(self, layer: Token, subscripts: tree.Array | None, port: Token | None) -> tree.Endpoint:
        name, port_name = _name(layer), _name(port) if port else None
        span = name.span.to((port_name or subscripts or name).span)
        return tree.Endpoint(name, subscripts.items if subscripts else (), port_name, span)

    def decode(self, decoder: Token) -> tree.Decode:
        return tree.Decode(_name(decoder))

    def train(self, keyword: Token, settings: Any) -> tree.Train:
        return tree.Train(settings, span_of(keyword))

    def conditional(self, keyword: Token, condition: Any, then: Any, otherwise: Any) -> tree.Conditional:
        return tree.Conditional(condition, then, otherwise, span_of(keyword).to(otherwise.span))

    def binary(self, left: tree.Expression, operator: Token, right: tree.Expression) -> tree.Binary:
        return tree.Binary(left, str(operator), right, left.span.to(right.span))

    def unary(self, operator: Token, operand: tree.Expression) -> tree.Unary:
        return tree.Unary(str(operator), operand, span_of(operator).to(operand.span))

    def index(self, array: tree.Expression, subscripts: tree.Array) -> tree.Index:
        return tree.Index(array, subscripts.items, array.span.to(subscripts.span))

    def number(self, token: Token) -> tree.Number:
        magnitude = MAGNITUDE.match(token)
        assert magnitude is not None
        return tree.Number(magnitude[0], token[magnitude.end() :].strip(), span_of(token))

    unit_type = number

    def string(self, token: Token) -> tree.String:
        return tree.String(token[1:-1], span_of(token))

    reason = string

    def name(self, token: Token) -> tree.Name:
        return _name(token)

    def call(self, function: Token, arguments: tree.Array) -> tree.Call:
        return tree.Call(_name(function), arguments.items, span_of(function).to(arguments.span))

    def group(self, opening: Token, inner: tree.Expression, closing: Token) -> tree.Expression:
        return inner._replace(span=span_of(opening, closing))

    def array(self, *parts: Any) -> tree.Array:
        return _bracketed(parts)

    shape = arguments = subscripts = array

    def slice(self, start: Any, colon: Token, stop: Any, stride: Any) -> tree.Slice:
        middle = span_of(colon)
        last = stride or stop
        span = (start.span if start else middle).to(last.span if last else middle)
        return tree.Slice(start, stop, stride, span)
