"""What to show under the cursor: a type, a doc comment, and values as the model resolves them."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from lsprotocol import types

from thrindex.check.layers import Population
from thrindex.check.values import Text, Value
from thrindex.diagnostics import Error, Span, counted, shape_text
from thrindex.editor.descriptions import (
    code_block,
    comment,
    one_line,
    signature,
    steps_text,
    type_text,
    value_text,
)
from thrindex.editor.draft import Draft
from thrindex.editor.fragments import code_of
from thrindex.editor.memory import Memory
from thrindex.editor.names import Mention, Symbol, members, neuron_of, parts, symbol_of
from thrindex.editor.navigation import mention_at
from thrindex.editor.program import FrugalTyping, OpenProgram
from thrindex.editor.values import Cell
from thrindex.editor.vocabulary import WORDS, form
from thrindex.evaluate import exact
from thrindex.ir import design, network
from thrindex.ir.dimension import ONE, TIME, quantity_text
from thrindex.ir.synapses import synapse_count
from thrindex.syntax import tree

_MOST_LAYERS = 8
_NUMBER = re.compile(r"[\d.][\d_.]*([eE][+-]?\d+)?( *[^\W\d][\w/^.-]*)?")


def hover(program: OpenProgram, offset: int) -> types.Hover | None:
    span, sections = _Hover(program).at(offset)
    if not (text := "\n\n".join(filter(None, sections))):
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), program.document.range(span))


def _facts(lines: Iterator[str]) -> str:
    """Working a value out can fail, as an index beyond an array does; a diagnostic says so."""
    found: list[str] = []
    with suppress(Error):
        found += lines
    return code_block("\n".join(found), "text") if found else ""


class _Hover:
    def __init__(self, program: OpenProgram) -> None:
        self.program, self.document = program, program.document
        self.draft = Draft(program, Memory())
        self.model = model = self.draft.model
        self.dt = model.typing.evaluator.setting.dt if model and model.resolver else None
        self.at_dt = f" at dt = {quantity_text(self.dt, TIME)}" if self.dt else ""
        self.notes = {
            span: (each, typing) for typing in program.typings for span, each in typing.notes.items()
        }

    def at(self, offset: int) -> tuple[Span, list[str]]:
        document = self.document
        if mention := mention_at(self.program, offset):
            return mention.span, self._mention(mention, offset)
        start = document.text.rfind("\n", 0, offset) + 1
        line = code_of(document.text[start:].partition("\n")[0])
        token = next((t for t in re.finditer(r'\w+|"[^"]*"|->|\S', line) if t.end() >= offset - start), None)
        if not token or (token.start() > offset - start and not self._innermost(offset, only_numbers=True)):
            return Span(document.source, offset, offset), []
        if noted := self._innermost(offset, only_numbers=True) or self._innermost(offset):
            return noted, [_facts(self._expression(one_line(noted), noted, offset))]
        span = Span(document.source, start + token.start(), start + token.end())
        for item in self.model.items if self.model else ():
            if isinstance(item, tree.Connect) and document.holds(item.span, offset):
                return item.span, [code_block(one_line(item.span)), _facts(self._connection(item))]
        return span, self._word("keyword", token[0])

    def _innermost(self, offset: int, only_numbers: bool = False) -> Span | None:
        """The smallest expression that is checked, other than a string."""
        spans = [
            span
            for span, (meaning, _) in self.notes.items()
            if isinstance(meaning, Value) and self.document.holds(span, offset)
        ]
        if only_numbers:
            spans = [span for span in spans if _NUMBER.fullmatch(span.text)]
        return min(spans, key=lambda span: span.end - span.start, default=None)

    def _word(self, role: str, word: str) -> list[str]:
        return [code_block(form(role, word)), WORDS[role][word]] if word in WORDS.get(role, ()) else []

    def _mention(self, mention: Mention, offset: int) -> list[str]:
        symbol, item, workspace = mention.symbol, mention.item, self.program.workspace
        if symbol and symbol.kind != "setting":
            sections = [code_block(signature(workspace, symbol)), comment(workspace, symbol)]
            sections.insert(1, _facts(self._symbol(symbol, mention, offset)))
        else:
            sections = self._word("model" if symbol else mention.role, mention.span.text)
            sections.insert(1, _facts(self._built_in(mention, offset)))
        if isinstance(item, tree.Connect) and (
            mention.role in ("connect", "pattern") or self.document.holds(item.span, offset)
        ):
            sections.append(_facts(self._connection(item)))
        return sections

    def _built_in(self, mention: Mention, offset: int) -> Iterator[str]:
        word, noted = mention.span.text, self._innermost(offset)
        for part in parts(mention.item):
            if isinstance(part, tree.Binding) and part.name.span == mention.span:
                noted = part.value.span
        if noted in self.notes and noted:
            yield from self._expression(
                one_line(noted) if mention.role == "function" else word, noted, offset
            )

    def _symbol(self, symbol: Symbol, mention: Mention, offset: int) -> Iterator[str]:
        node, name = symbol.node, symbol.name.text
        if isinstance(node, tree.Model):
            yield from self._model()
        elif isinstance(node, tree.Layer | tree.Input):
            yield from self._layer(node)
        elif isinstance(node, tree.Neuron):
            if ports := [
                signature(self.program.workspace, each) for each in members(node) if each.kind == "port"
            ]:
                yield from ports
            if isinstance(mention.item, tree.Layer):
                yield from self._layer(mention.item)
        elif isinstance(node, tree.Function):
            if noted := self._innermost(offset):
                yield from self._expression(one_line(noted), noted, offset)
        elif symbol.kind == "option" and node:
            yield f"an option of {node.name.text}"
        elif node and (
            noted := node.value.span if isinstance(node, tree.Let | tree.Param) else node.name.span
        ):
            layer = mention.item if isinstance(mention.item, tree.Layer) else None
            yield from self._expression(name, noted, offset, symbol.owner, layer)

    def _expression(
        self, label: str, span: Span, offset: int, owner: object = None, layer: tree.Layer | None = None
    ) -> Iterator[str]:
        meaning, typing = self.notes.get(span, (None, None))
        if isinstance(meaning, Text):
            yield f"{label}: a string"
        if not isinstance(meaning, Value) or not typing:
            return
        if owner is None and not typing.in_neuron and self._is_in_function(span):
            return  # Its type and value differ from call to call.
        yield f"{label}: {type_text(meaning)}"
        if not typing.in_neuron:
            yield from self._model_value(label, meaning, typing)
        elif typing.builder.uses(meaning.node) <= {"dt", "step"} and self.model:
            yield from self._neuron_value(label, meaning, typing, None)
        else:
            yield from self._neuron_value(label, meaning, typing, layer, True)

    def _is_in_function(self, span: Span) -> bool:
        functions = (each for each in self.program.module.declarations if isinstance(each, tree.Function))
        return any(
            self.document.holds(each.body.span, self.document.placed(span).start) for each in functions
        )

    def _equation(self, label: str, known: exact.Value, value: Value, follows_dt: bool) -> Iterator[str]:
        """Nothing, if it would only repeat a number as it is written."""
        dt = None if label == "dt" else self.dt
        sides = dict.fromkeys([label, *value_text(known, value, dt).split(" = ")])
        if len(sides) > 1 and (value.dimension == TIME or not _NUMBER.fullmatch(label)):
            yield " = ".join(sides) + self.at_dt * bool(dt and (follows_dt or value.dimension == TIME))

    def _model_value(self, label: str, value: Value, typing: FrugalTyping) -> Iterator[str]:
        uses = typing.builder.uses(value.node)
        if typing.is_costly(value.node):
            drawn = typing.builder.is_drawn(value.node)
            yield "drawn when the model is built" if drawn else "its elements are left to the build"
            return
        is_own = self.model is not None and typing is self.model.typing
        if not is_own:
            if not uses:
                yield f"{label} = {value_text(typing.evaluator.value(value.node), value)}"
            return
        known = typing.evaluator.value(value.node)
        if self.dt and value.dimension == ONE and value.span in self._counts_of_steps():
            duration = exact.elementwise(
                "mul", "real", (typing.evaluator.value(typing.real(value).node), self.dt)
            )
            text = value_text(duration, value._replace(type="real", dimension=TIME))
            name = "" if label[0].isdigit() else f"{label} = "
            yield f"{name}{steps_text(known)} = {text}{self.at_dt}"
        else:
            yield from self._equation(label, known, value, not uses.isdisjoint(("dt", "step")))

    def _counts_of_steps(self) -> list[Span]:
        """Where a plain number means steps."""
        return [
            each.value.span
            for item in (self.model.items if self.model else ())
            for each in (item.settings if isinstance(item, tree.Connect) else [item])
            if isinstance(each, tree.Binding) and each.name.text in ("T", "delay")
        ]

    def _neuron_value(
        self, label: str, value: Value, typing: FrugalTyping, only: tree.Layer | None, by_layer: bool = False
    ) -> Iterator[str]:
        """For each layer of the neuron, or else with its defaults. That of a state is its initial value."""
        neuron = next((n.neuron for n in self.draft.neurons.values() if n and n.typing is typing), None)
        if neuron is None:
            return
        layers = [
            each
            for each in (self.model.layers.values() if self.model and by_layer else ())
            if each.neuron and each.neuron.neuron is neuron and (not only or each.name == only.name)
        ]
        op, _, _, attr, *_ = neuron.graph[value.node]
        is_state = op == "state" and attr[0] < len(neuron.states)
        follows_dt = not typing.builder.uses(value.node).isdisjoint(("dt", "step"))
        for layer in tuple(layers[:_MOST_LAYERS]) or (None,):
            cell = self._cell(neuron, layer)
            where = f" in {layer.name.text}" if layer else " by default" * by_layer
            if is_state and (number := len(neuron.parameters) + attr[0]) not in cell.unknown:
                initial = cell.evaluator().setting.parameters[number]
                yield f"{label} starts at {value_text(initial, value)}{where}"
            elif cell.settles(value.node):
                known = cell.evaluator().value(value.node)
                yield from (line + where for line in self._equation(label, known, value, follows_dt))
        if len(layers) > _MOST_LAYERS:
            yield f"and {counted(len(layers) - _MOST_LAYERS, 'more layer')}"

    def _cell(self, neuron: design.Neuron, layer: Population | None) -> Cell:
        typing = self.model.typing if self.model else self.program.typing(in_neuron=False)
        return Cell(neuron, layer, typing, self.dt is not None)

    def _layer(self, item: tree.Layer | tree.Input) -> Iterator[str]:
        layer = self.model.populations.get(item.name.text) if self.model else None
        if layer is None:
            return
        size = counted(math.prod(layer.shape), "neuron" if layer.neuron else "channel")
        sent = "spikes" if layer.spiking else f"a signal, {layer.emits.name}" if layer.emits else "nothing"
        yield f"{size}{f' of shape {shape_text(layer.shape)}' * (len(layer.shape) > 1)}, sending {sent}"
        declared = neuron_of(symbol_of(item), self.program.module)
        if not layer.neuron or not declared:
            return
        cell = self._cell(layer.neuron.neuron, layer)
        evaluator = cell.evaluator()
        for member in members(declared):
            span = member.node.value.span if isinstance(member.node, tree.Let) else member.name.span
            value, typing = self.notes.get(span, (None, None))
            if isinstance(value, Value) and typing and cell.settles(value.node):
                known, uses = evaluator.value(value.node), typing.builder.uses(value.node)
                if np.isfinite(exact.rounded(known)).all():
                    yield from self._equation(member.name.text, known, value, "dt" in uses)

    def _synapses(self, item: tree.Connect) -> tuple[int, bool] | None:
        """Their number, and whether that is only its expectation."""
        if not self.model or not (connection := self.model.connections.get(item.span)):
            return None
        source, target, port, pattern, *_ = connection
        match pattern:
            case design.Random(probability):
                chance = float(exact.rounded(self.model.typing.evaluator.value(probability)))
                return round(source.size * target.size * chance), 0 < chance < 1
            case design.FixedIndegree(indegree):
                return target.size * indegree, False
            case design.Pairs():
                call = next(each.value for each in item.settings if each.name.text == "pattern")
                given = [
                    each.value if isinstance(each, tree.Binding) else each
                    for each in getattr(call, "arguments", ())
                ]
                return max(math.prod(getattr(self.notes[each.span][0], "shape", ())) for each in given), False
        none = np.zeros(())
        return synapse_count(network.Connection(source, target, port, pattern, none, None, none, 0, 0)), False

    def _connection(self, item: tree.Connect) -> Iterator[str]:
        if not self.model or not (synapses := self._synapses(item)):
            return
        source, target, *_, delay, _ = self.model.connections[item.span]
        count = "about " * synapses[1] + counted(synapses[0], "synapse")
        yield f"{count}, from {counted(source.size, 'source')} to {counted(target.size, 'target')}"
        value = self.notes[delay.span][0] if delay and delay.span in self.notes and delay.span else None
        if isinstance(value, Value) and not self.model.typing.is_costly(value.node):
            yield from self._model_value("delay", value, self.model.typing)

    def _model(self) -> Iterator[str]:
        if not (model := self.model):
            return
        counts = [self._synapses(item) for item in model.items if isinstance(item, tree.Connect)]
        if all(counts) and all(model.populations.values()):
            neurons = counted(sum(math.prod(each.shape) for each in model.layers.values()), "neuron")
            about = "about " * any(each[1] for each in counts if each)
            yield f"{neurons}, {about}{counted(sum(each[0] for each in counts if each), 'synapse')}"
        if self.dt and model.steps:
            duration = quantity_text(model.steps * self.dt, TIME)
            yield f"T = {counted(model.steps, 'step')} = {duration}{self.at_dt}"
