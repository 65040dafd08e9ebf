"""How the checker reads and evaluates in an editor: from unsaved text, and without weights or draws."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from thrindex.check.modules import Module, Program
from thrindex.check.values import Text, Typing, Value
from thrindex.diagnostics import Error, Source, Span
from thrindex.editor.document import Document
from thrindex.editor.weights import Stamp, stamp, stand_in
from thrindex.editor.workspace import Workspace
from thrindex.evaluate import exact
from thrindex.ir.dimension import ONE, Dimension
from thrindex.ir.graph import DRAWS
from thrindex.numerics.arrays import Array
from thrindex.syntax import tree

MOST_ELEMENTS = 1 << 16
"""Of an array that is computed."""


class FrugalTyping(Typing):
    """Remembers each expression, and gives up silently on a check that needs a costly value."""

    def __init__(self, in_neuron: bool, tensors: Sequence[Array]) -> None:
        super().__init__(in_neuron, tensors)
        self.notes: dict[Span, Value | Text] = {}
        self._large: set[int] = set()
        self._costly: list[bool] = []

    def note(self, meaning: Value | Text) -> None:
        self.notes.setdefault(meaning.span, meaning)
        if isinstance(meaning, Value):
            self._weigh(meaning)

    def apply(self, op: str, span: Span, *operands: Value, dimension: Dimension = ONE) -> Value:
        return self._weigh(super().apply(op, span, *operands, dimension=dimension))

    def is_costly(self, index: int) -> bool:
        """Whether a node comes of a file, a draw or a large array."""
        costly, nodes = self._costly, self.builder.nodes
        while len(costly) <= index:
            op, _, args, *_ = nodes[len(costly)]
            is_source = op == "tensor" or op in DRAWS or len(costly) in self._large
            costly.append(is_source or any(costly[arg] for arg in args))
        return costly[index]

    def is_deferred(self, value: Value) -> bool:
        return not self.in_neuron and not self.builder.is_drawn(value.node) and self.is_costly(value.node)

    def known(self, value: Value) -> exact.Value | None:
        if self.is_deferred(value):
            raise Error()
        return super().known(value)

    def _weigh(self, value: Value) -> Value:
        if value.shape and math.prod(value.shape) > MOST_ELEMENTS:
            self._large.add(value.node)
        return value


class OpenProgram(Program):
    """A document, with its imports read. Unless `strict`, one with mistakes gives what can be made out."""

    def __init__(self, workspace: Workspace, document: Document, strict: bool = False) -> None:
        super().__init__()
        self.workspace, self.document, self._strict = workspace, document, strict
        self.typings: list[FrugalTyping] = []
        self.stamps: dict[Path, Stamp] = {}
        """Of the weight files that were asked for."""
        self._documents = {document.source.name: document}
        with suppress(Error), self.report.recover():
            self.add(document.source, document.path)
        self.modules = {source.name: module for source, module in self._modules.items()}
        self.module = self.modules.get(document.source.name) or Module(document.path.parent, (), {})

    def read(self, path: Path, span: Span, name: str) -> Source:
        document = self.workspace.read(path, span)
        self._documents[document.source.name] = document
        return document.source

    def parse(self, source: Source) -> tuple[tree.Declaration, ...]:
        document = self._documents[source.name]
        if self._strict and document.mistakes:
            raise Error(*document.mistakes)
        return document.declarations

    def read_tensor(self, path: Path, key: str | None, span: Span) -> Array:
        self.stamps[path] = stamp(path)
        return stand_in(path, key, span)

    def typing(self, in_neuron: bool) -> FrugalTyping:
        self.typings.append(FrugalTyping(in_neuron, self.tensors))
        return self.typings[-1]

    def module_of(self, source: Source) -> Module:
        return self.modules[source.name]
