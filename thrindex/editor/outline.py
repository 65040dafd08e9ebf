"""A document's symbols, as a tree."""

import re

from lsprotocol import types

from thrindex.diagnostics import Span
from thrindex.editor.document import Document
from thrindex.editor.fragments import closers, code_of
from thrindex.editor.names import Named, Symbol, members, parts, symbol_of
from thrindex.syntax import tree

_KINDS = {
    "fn": types.SymbolKind.Function,
    "neuron": types.SymbolKind.Class,
    "target": types.SymbolKind.Struct,
    "model": types.SymbolKind.Module,
    "parameter": types.SymbolKind.Property,
    "state": types.SymbolKind.Field,
    "port": types.SymbolKind.Interface,
    "let": types.SymbolKind.Constant,
    "param": types.SymbolKind.Variable,
    **dict.fromkeys(("input", "layer", "output"), types.SymbolKind.Object),
    "connect": types.SymbolKind.Operator,
}
_KEYWORD = re.compile(r"(?:held\s+)?\w+\s+\Z")
_CLOSER = re.compile(r"(?:[^])}#]|#.*)*+[])}]")
_EMPTY = re.compile(r"(?:[^\S\n]*(?:\(\s*\)|\{\s*\}))*")


def outline(document: Document) -> list[types.DocumentSymbol]:
    return [_entry(document, symbol_of(each)) for each in document.declarations if isinstance(each, Named)]


def extent(document: Document, symbol: Symbol) -> Span:
    """All of a declaration. The tree has no spans for its keyword and its last brackets."""
    start = document.placed(symbol.name.span).start
    if symbol.kind != "parameter" and (found := _KEYWORD.search(document.text, max(start - 80, 0), start)):
        start = found.start()
    return _closed(document, start, symbol.node)


def _closed(document: Document, start: int, node: object) -> Span:
    text = document.text
    end = max(document.placed(part).end for part in parts(node) if isinstance(part, Span))
    for _ in closers(code_of(text[start:end])):
        end = found.end() if (found := _CLOSER.match(text, end)) else end
    return Span(document.source, start, found.end() if (found := _EMPTY.match(text, end)) else end)


def _entry(document: Document, symbol: Symbol) -> types.DocumentSymbol:
    node, children = symbol.node, []
    if isinstance(node, tree.Neuron | tree.Model):
        children = [_entry(document, each) for each in members(node)]
        children += [_connection(document, each) for each in node.items if isinstance(each, tree.Connect)]
    detail = symbol.kind
    if isinstance(node, tree.Layer | tree.Input):
        detail += f" {' '.join(node[1].span.to(node.shape.span).text.split())}"
    return types.DocumentSymbol(
        symbol.name.text,
        _KINDS[symbol.kind],
        document.range(extent(document, symbol)),
        document.range(symbol.name.span),
        detail,
        children=sorted(children, key=lambda each: each.range.start) or None,
    )


def _connection(document: Document, connect: tree.Connect) -> types.DocumentSymbol:
    name = " ".join(f"{connect.source.span.text} -> {connect.target.span.text}".split())
    whole = _closed(document, document.placed(connect.span).start, connect)
    return types.DocumentSymbol(
        name, _KINDS["connect"], document.range(whole), document.range(connect.span), "connect"
    )
