"""Definitions, references and renaming."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from thrindex.check.modules import module_path
from thrindex.diagnostics import Code, Error, Span, error
from thrindex.editor.document import Document
from thrindex.editor.draft import Draft
from thrindex.editor.memory import Memory
from thrindex.editor.names import Mention, Symbol, mentions
from thrindex.editor.program import OpenProgram
from thrindex.editor.workspace import Workspace
from thrindex.storage.files import shipped
from thrindex.syntax import tree

_PRIVATE = ("let", "param", "input", "layer", "output", "model", "setting")
"""The kinds of symbol that no other file can name."""


def mention_at(program: OpenProgram, offset: int) -> Mention | None:
    return next((each for each in mentions(program) if program.document.holds(each.span, offset)), None)


def definition(program: OpenProgram, offset: int) -> types.Location | None:
    mention, workspace = mention_at(program, offset), program.workspace
    if mention and mention.symbol:
        return workspace.location(mention.symbol.name.span)
    if mention and mention.role == "module" and isinstance(mention.item, tree.Use):
        with suppress(Error):
            module = workspace.read(
                module_path([part.text for part in mention.item.path], program.module.folder)
            )
            return types.Location(module.uri, module.between(0, 0))
    return None


def occurrences(program: OpenProgram, symbol: Symbol) -> list[Span]:
    """In the program's own document."""
    return [each.span for each in mentions(program) if each.symbol == symbol]


def references(program: OpenProgram, symbol: Symbol) -> list[Span]:
    return [span for each in _concerned(program, symbol) for span in occurrences(each, symbol)]


def renamable(program: OpenProgram, offset: int) -> tuple[Span, Symbol]:
    mention = mention_at(program, offset)
    if not mention or not mention.symbol or mention.symbol.kind == "setting":
        raise error(Code.MISPLACED, "only a name that a source declares can be renamed")
    if Path(mention.symbol.name.span.source.name).parent == shipped("stdlib").resolve():
        raise error(Code.MISPLACED, f"`{mention.span.text}` belongs to the standard library")
    return mention.span, mention.symbol


def rename(program: OpenProgram, symbol: Symbol, name: str) -> types.WorkspaceEdit:
    """Refused unless every name keeps its meaning, and the checker finds nothing new."""
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise error(Code.SYNTAX, f"`{name}` is not a name")
    concerned = list(_concerned(program, symbol))
    texts, changes = {}, {}
    for each in concerned:
        document = each.document
        if document.mistakes:
            raise error(Code.SYNTAX, f"`{document.path.name}` has a syntax error, which could hide a use")
        if spans := [document.placed(span) for span in occurrences(each, symbol)]:
            kept = zip(
                [0, *(span.end for span in spans)], [*(span.start for span in spans), None], strict=True
            )
            texts[document.uri] = name.join(document.text[start:end] for start, end in kept)
            changes[document.uri] = [document.edit(start, end, name) for _, start, end in spans]
    before, after = program.workspace, program.workspace.supposing(texts)
    for uri in (each.document.uri for each in concerned):
        old, new = (_meaning(workspace, workspace.document(uri)) for workspace in (before, after))
        if new[0] != old[0] or new[1] - old[1]:
            where = before.document(uri).path.name
            raise error(Code.DUPLICATE, f"`{name}` already means something else in `{where}`")
    return types.WorkspaceEdit(changes=changes)


def _concerned(program: OpenProgram, symbol: Symbol) -> Iterator[OpenProgram]:
    """The program, and the others that hold the symbol's name and import its file."""
    yield program
    home = program.workspace.holding(symbol.name.span)
    for document in () if symbol.kind in _PRIVATE else program.workspace.mentioning(symbol.name.text, home):
        if document is not program.document:
            other = OpenProgram(program.workspace, document)
            if home.source.name in other.modules:
                yield other


def _meaning(workspace: Workspace, document: Document) -> tuple[list[int | None], Counter[Code]]:
    """Which names stand for the same thing, and the faults of each code."""
    program = OpenProgram(workspace, document, strict=True)
    numbers: dict[Symbol, int] = {}
    groups = [
        numbers.setdefault(each.symbol, len(numbers)) if each.symbol else None for each in mentions(program)
    ]
    return groups, Counter(each.code for each in Draft(program, Memory()).diagnostics)
