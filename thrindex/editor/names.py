"""What each name in a document stands for. It needs no types, so it works where the checker gives up."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from thrindex.check.modules import Declared, Module
from thrindex.diagnostics import Span
from thrindex.editor.program import OpenProgram
from thrindex.editor.vocabulary import takes_word
from thrindex.syntax import tree

_KINDS: dict[type, str] = {
    tree.Function: "fn",
    tree.Neuron: "neuron",
    tree.Target: "target",
    tree.Model: "model",
    tree.Parameter: "parameter",
    tree.State: "state",
    tree.Port: "port",
    tree.Let: "let",
    tree.Param: "param",
    tree.Input: "input",
    tree.Layer: "layer",
}
Named = (
    Declared
    | tree.Model
    | tree.Parameter
    | tree.State
    | tree.Port
    | tree.Let
    | tree.Param
    | tree.Input
    | tree.Layer
)
Owner = tree.Function | tree.Neuron | tree.Model


@dataclass(frozen=True)
class Symbol:
    name: tree.Name
    kind: str
    """The keyword that declares it, or `parameter`, `argument` or `option`."""
    node: Named | None = field(default=None, compare=False)
    owner: Owner | None = field(default=None, compare=False)


class Mention(NamedTuple):
    span: Span
    symbol: Symbol | None
    role: str
    """For a word that the language defines, its table in `vocabulary`."""
    item: object
    """The declaration, or the item of the model, in which it stands."""


Table = Mapping[str, Symbol]


def symbol_of(node: Named, owner: Owner | None = None) -> Symbol:
    is_output = isinstance(node, tree.Layer) and node.is_output
    return Symbol(node.name, "output" if is_output else _KINDS[type(node)], node, owner)


def members(owner: Owner) -> list[Symbol]:
    """What it declares for its own use, outside any block."""
    if isinstance(owner, tree.Function):
        return [Symbol(name, "argument", None, owner) for name in owner.parameters]
    nodes = (*getattr(owner, "parameters", ()), *owner.items)
    return [symbol_of(each, owner) for each in nodes if isinstance(each, Named)]


def table(symbols: Iterable[Symbol], *kinds: str) -> dict[str, Symbol]:
    """By name. Of two with one name the first counts, as it does for the checker."""
    found: dict[str, Symbol] = {}
    for each in symbols:
        if not kinds or each.kind in kinds:
            found.setdefault(each.name.text, each)
    return found


def values_of(owner: Owner) -> dict[str, Symbol]:
    return table(members(owner), "argument", "parameter", "state", "port", "let", "param")


def layers_of(model: tree.Model) -> dict[str, Symbol]:
    return table(members(model), "input", "layer", "output")


def options_of(symbol: Symbol | None) -> dict[str, Symbol]:
    """Those of a choice. Choices of a neuron that list the same options are of one type, and share them."""
    if not symbol or not isinstance(symbol.owner, tree.Neuron) or not (words := _choices(symbol)):
        return {}
    texts = [each.text for each in words]
    first = next(each for each in map(_choices, members(symbol.owner)) if [n.text for n in each] == texts)
    return table(Symbol(name, "option", symbol.node, symbol.owner) for name in first)


def neuron_of(layer: Symbol | None, module: Module) -> tree.Neuron | None:
    declared = (
        module.visible.get(layer.node.neuron.text) if layer and isinstance(layer.node, tree.Layer) else None
    )
    return declared if isinstance(declared, tree.Neuron) else None


def parts(node: object) -> Iterator[object]:
    """A piece of the tree and everything within it, down to its spans."""
    waiting = [node]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, tuple) and not isinstance(part, Span):
            waiting += reversed(part)


def mentions(program: OpenProgram) -> list[Mention]:
    """Every name in the program's document, in order."""
    walk = _Walk(program.module)
    for declaration in program.module.declarations:
        walk.declaration(declaration)
    return sorted(walk.found.values(), key=lambda each: program.document.placed(each.span).start)


def _choices(symbol: Symbol) -> Sequence[tree.Name]:
    annotation = getattr(symbol.node, "annotation", None)
    return annotation if annotation and not isinstance(annotation, tree.Number) and annotation[1:] else ()


class _Walk:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.visible = {name: symbol_of(each) for name, each in module.visible.items() if each}
        self.found: dict[Span, Mention] = {}
        self.item: object = None
        self.options: Table = {}
        """All those of the neuron being read."""

    def add(self, name: tree.Name, symbol: Symbol | None = None, role: str = "") -> None:
        """The span of `(x)` takes in the brackets, which are left out here."""
        start = name.span.start + re.match(r"(?:[(\s]|#.*)*", name.span.text).end()  # type: ignore[union-attr]
        span = Span(name.span.source, start, start + len(name.text))
        self.found.setdefault(span, Mention(span, symbol, role, self.item))

    def declaration(self, declaration: tree.Declaration) -> None:
        self.item, self.options = declaration, {}
        if isinstance(declaration, tree.Use):
            for name in declaration.path:
                self.add(name, role="module")
            for name in declaration.names:
                self.add(name, self.visible.get(name.text))
            return
        self.add(declaration.name, symbol_of(declaration))
        if isinstance(declaration, tree.Target):
            self.settings(declaration.settings, "target", {})
            return
        scope = values_of(declaration)
        if isinstance(declaration, tree.Model):
            self.model(declaration, scope)
            return
        for member in members(declaration):
            self.add(member.name, member)
        if isinstance(declaration, tree.Function):
            self.expression(declaration.body, scope)
        else:
            self.neuron(declaration, scope)

    def neuron(self, neuron: tree.Neuron, scope: Table) -> None:
        self.options = table(each for member in scope.values() for each in options_of(member).values())
        for item in (*neuron.parameters, *neuron.items):
            if isinstance(item, tree.Parameter | tree.State | tree.Port):
                options = options_of(symbol_of(item, neuron))
                for name in () if isinstance(item.annotation, tree.Number) else item.annotation or ():
                    self.add(name, options.get(name.text), "type")
                self.expression(getattr(item, "default", None), {**scope, **options})
            elif isinstance(item, tree.Dynamics):
                self.add(item.method, role="method")
                self.statements(item.derivatives, neuron, scope)
            elif isinstance(item, tree.Update | tree.Spike):
                self.expression(item[:2] if isinstance(item, tree.Spike) else None, scope)
                self.statements(item.statements, neuron, scope)
            else:
                self.expression(item, scope)

    def statements(self, items: Sequence[tree.Binding | tree.Let], neuron: tree.Neuron, outer: Table) -> None:
        scope = dict(outer)
        for item in items:
            if isinstance(item, tree.Let):
                scope[item.name.text] = symbol_of(item, neuron)
            self.add(item.name, symbol := scope.get(item.name.text))
            self.expression(item.value, {**scope, **options_of(symbol)})

    def model(self, model: tree.Model, values: Table) -> None:
        layers = layers_of(model)
        settings = [item.name for item in model.items if isinstance(item, tree.Binding)]
        scope = {
            **table(Symbol(n, "setting", None, model) for n in settings if n.text in ("dt", "T")),
            **values,
        }
        for item in model.items:
            self.item = item
            if isinstance(item, Named):
                self.add(item.name, symbol_of(item, model))
            match item:
                case tree.Binding(name):
                    self.add(name, scope.get(name.text) if name.text in ("dt", "T") else None, "model")
                    self.settings([item], "model", scope)
                case tree.Input(_, kind, shape, given):
                    self.add(kind, role="kind")
                    self.expression(shape, scope)
                    self.settings(given, "input", scope)
                case tree.Layer(_, called, shape, arguments):
                    self.add(called, self.visible.get(called.text), "neuron")
                    neuron = neuron_of(symbol_of(item), self.module)
                    slots = (
                        table(members(neuron), "parameter") | table(members(neuron), "state")
                        if neuron
                        else {}
                    )
                    self.expression(shape, scope)
                    for position, argument in enumerate(arguments):
                        if isinstance(argument, tree.Binding):
                            self.add(argument.name, slot := slots.get(argument.name.text))
                        else:
                            slot = next(iter([*slots.values()][position:]), None)
                        self.expression(
                            argument, {**scope, **options} if (options := options_of(slot)) else scope
                        )
                case tree.Connect(source, target, given):
                    for end in (source, target):
                        self.add(end.layer, layers.get(end.layer.text))
                        self.expression(end.subscripts, scope)
                        if end.port:
                            neuron = neuron_of(layers.get(end.layer.text), self.module)
                            self.add(
                                end.port,
                                table(members(neuron), "port").get(end.port.text) if neuron else None,
                            )
                    self.settings(given, "connect", scope)
                case tree.Decode(decoder):
                    self.add(decoder, role="decode")
                case tree.Train(given):
                    self.settings(given, "train", scope)
                case _:
                    self.expression(item, scope)

    def settings(self, settings: Iterable[tree.Binding], role: str, scope: Table) -> None:
        for name, value in settings:
            self.add(name, role=role)
            if takes_word(role, name.text) and isinstance(value, tree.Name | tree.Call):
                self.add(value if isinstance(value, tree.Name) else value.function, role=name.text)
            self.expression(value, scope)

    def expression(self, root: object, scope: Table) -> None:
        """A name keeps the first meaning that it is given, and a whole is seen before its parts."""
        for part in parts(root):
            if isinstance(part, tree.Name):
                self.add(part, scope.get(part.text) or self.options.get(part.text), "value")
            elif isinstance(part, tree.Call):
                callee = self.visible.get(part.function.text)
                function = callee.node if callee and isinstance(callee.node, tree.Function) else None
                self.add(part.function, callee if function else None, "function")
                for argument in part.arguments:
                    if isinstance(argument, tree.Binding):
                        self.add(
                            argument.name, values_of(function).get(argument.name.text) if function else None
                        )
            elif isinstance(part, tree.Binary) and part.operator in ("==", "!="):
                left, right = part.left, part.right
                if isinstance(left, tree.Name) and isinstance(right, tree.Name):
                    choice, other = (left, right) if left.text in scope else (right, left)
                    if option := options_of(scope.get(choice.text)).get(other.text):
                        self.add(other, option)
