"""The compiler's diagnostics and their fixes, in the protocol's terms."""

import os
import re
from collections.abc import Iterable, Iterator

from lsprotocol import types

from thrindex.check.modules import module_path
from thrindex.diagnostics import Code, Diagnostic, Span
from thrindex.editor.document import Document
from thrindex.editor.fragments import code_of
from thrindex.editor.workspace import Workspace
from thrindex.syntax import tree

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def shown(workspace: Workspace, document: Document, found: Diagnostic) -> types.Diagnostic:
    """A fault in another file is shown where this one meets it, or else at the `use` that leads there."""
    own = [label for label in found.labels if label.span.source.name == document.source.name]
    message = found.message
    if found.span and found.span.source.name != document.source.name:
        place = workspace.holding(found.span).placed(found.span)
        message = f"in {os.path.basename(place.source.name)}, line {place.line}: {message}"
    if own and own[0].text and any(map(str.isdigit, own[0].text)) and own[0].text not in message:
        message += f" ({own[0].text})"
    notes = [f"{heading}: {text}" for heading, text in (("cause", found.cause), ("fix", found.fix)) if text]
    return types.Diagnostic(
        document.range(own[0].span if own else _way_to(document, found.span)),
        "\n".join([message, *notes]),
        _SEVERITIES[found.severity],
        code=found.code.value,
        source="thrc",
        tags=[types.DiagnosticTag.Unnecessary] if found.code == Code.UNUSED else None,
        related_information=[
            types.DiagnosticRelatedInformation(workspace.location(label.span), label.text or found.message)
            for label in found.labels
            if label not in own[:1]
        ]
        or None,
    )


def quick_fixes(
    workspace: Workspace, document: Document, diagnostics: Iterable[Diagnostic], within: types.Range
) -> Iterator[types.CodeAction]:
    """For the diagnostics on the lines of a range."""
    for found in diagnostics:
        if not found.span or found.span.source.name != document.source.name:
            continue
        diagnostic = shown(workspace, document, found)
        if diagnostic.range.start.line <= within.end.line and within.start.line <= diagnostic.range.end.line:
            fixes = list(_fixes(document, found, document.placed(found.span)))
            for title, edits in fixes:
                change = types.WorkspaceEdit(changes={document.uri: edits})
                yield types.CodeAction(
                    title,
                    types.CodeActionKind.QuickFix,
                    [diagnostic],
                    is_preferred=len(fixes) == 1,
                    edit=change,
                )


def added(document: Document, line: str) -> types.TextEdit:
    """A `use` joins one of the same module, or stands after the others. Anything else opens the model."""
    text = document.text
    if not line.startswith("use "):
        model = next(each for each in document.declarations if isinstance(each, tree.Model))
        after = text.index("{", document.placed(model.name.span).end) + 1
        rest, indent = re.compile(r"(.*)\n*([^\S\n]*)").match(text, after).groups()  # type: ignore[union-attr]
        if code_of(rest).strip():
            return document.edit(after, after, f" {line},")
        return document.edit(after + len(rest), after + len(rest), f"\n{indent or '    '}{line}")
    module, _, name = line.removeprefix("use ").partition(": ")
    uses = [each for each in document.declarations if isinstance(each, tree.Use)]
    for use in uses:
        if ".".join(part.text for part in use.path) == module:
            end = document.placed(use.names[-1].span).end
            return document.edit(end, end, f", {name}")
    if uses:
        end = (text + "\n").index("\n", document.placed(uses[-1].names[-1].span).end)
        return document.edit(end, end, f"\n{line}")
    # Below the comment that opens the file, and above any doc comment.
    start = re.match(r"(?:[^\S\n]*#(?!#).*\n)*", text).end()  # type: ignore[union-attr]
    return document.edit(start, start, line + ("\n" if text.startswith("\n", start) else "\n\n"))


def _fixes(document: Document, found: Diagnostic, span: Span) -> Iterator[tuple[str, list[types.TextEdit]]]:
    for old, new, line in found.edits:
        place = _find(span, old) if old else None
        edits = [document.edit(*place[1:], new)] if place else []
        titles = [f"change to `{' '.join(new.split())}`" if new else f"remove `{old}`"] if place else []
        if line:
            edits, titles = [added(document, line), *edits], [*titles, f"add `{line}`"]
        if place or not old:
            title = " and ".join(titles)
            yield title[0].upper() + title[1:], edits
    for connect in (item for each in document.declarations for item in getattr(each, "items", ())):
        if isinstance(connect, tree.Connect):
            yield from _delay_fixes(document, found, connect)


def _delay_fixes(
    document: Document, found: Diagnostic, connect: tree.Connect
) -> Iterator[tuple[str, list[types.TextEdit]]]:
    """The passes that find these faults know nothing of a connection's text."""
    delay = next((each.value for each in connect.settings if each.name.text == "delay"), None)
    if found.code == Code.DELAY_OFF_GRID and delay and delay.span == found.span:
        is_time = re.search(r"\bdt\b|[\d.]\s*([fpnuµμm]?s|steps?)\b", code_of(delay.span.text))
        new = f"round({delay.span.text}{', dt' if is_time else ''})"
        yield "Round the delay to whole steps", [document.edit(*document.placed(delay.span)[1:], new)]
    if found.code == Code.ZERO_DELAY_CYCLE and connect.span == found.span:
        if delay is None:
            last = document.placed(connect.settings[-1].value.span if connect.settings else connect.span)
            braces = re.compile(r"[^\S\n]*(\{\s*\})?").match(document.text, last.end)
            end = braces.end() if braces and braces[1] else last.end
            edit = document.edit(last.end, end, ", delay = dt" if connect.settings else " { delay = dt }")
            yield "Add `delay = dt`", [edit]
        elif isinstance(delay, tree.Number):
            yield "Change to `dt`", [document.edit(*document.placed(delay.span)[1:], "dt")]


def _find(span: Span, old: str) -> Span | None:
    """Some text that a span is, holds as whole words, or is a part of."""
    if span.text == old:
        return span
    pattern = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)" if old[0].isalnum() else re.escape(old))
    found = [*pattern.finditer(span.source.text, max(span.start - len(old) + 1, 0), span.end + len(old))]
    return Span(span.source, *found[-1].span()) if found else None


def _way_to(document: Document, span: Span | None) -> Span:
    uses = [each for each in document.declarations if isinstance(each, tree.Use)]

    def remoteness(use: tree.Use) -> tuple[bool, bool]:
        path = module_path([part.text for part in use.path], document.path.parent)
        return not span or os.path.realpath(path) != span.source.name, use.path[0].text == "std"

    if not uses:
        return Span(document.source, 0, 0)
    path = min(uses, key=remoteness).path
    return path[0].span.to(path[-1].span)
