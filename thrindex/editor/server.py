"""The protocol's requests, each handed to the module that answers it."""

import asyncio
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.workspace import PositionCodec

from thrindex.check.modules import standard_library
from thrindex.diagnostics import Diagnostic, Error
from thrindex.editor import navigation
from thrindex.editor.completion import completions
from thrindex.editor.diagnostics import quick_fixes, shown
from thrindex.editor.document import Document
from thrindex.editor.draft import Draft
from thrindex.editor.hover import hover
from thrindex.editor.memory import Memory
from thrindex.editor.outline import outline
from thrindex.editor.program import OpenProgram
from thrindex.editor.workspace import Workspace, path_of
from thrindex.syntax.formatting import format_source
from thrindex.version import __version__

_GATHERING_SECONDS = 0.001
"""Long enough to read the edits that are already waiting, so that only the last is checked."""
_LONG_BACKLOG = 32
"""With more values to check than this, an edit first gets the diagnostics that are ready."""
_WATCHED = "**/*.{thr,npy,npz,safetensors,csv,tsv,txt}"


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls applies a partial change wrongly below a form feed or a U+2028.
        super().__init__("thrc", __version__, types.TextDocumentSyncKind.Full)
        self.files = Workspace(PositionCodec())
        self._memories: dict[str, Memory] = {}
        self._published: dict[str, tuple[Document, list[types.Diagnostic]]] = {}
        self._checking: asyncio.Task[None] | None = None

    def program_at(self, params: Any) -> tuple[OpenProgram, int]:
        document = self.files.document(params.text_document.uri)
        self.files.folders = self.folders()
        return OpenProgram(self.files, document), document.offset(params.position)

    def folders(self) -> list[Path]:
        uris = [each.uri for each in self.workspace.folders.values()]
        return [path_of(uri) for uri in uris or filter(None, [self.workspace.root_uri])]

    def diagnostics(self, document: Document) -> Sequence[Diagnostic]:
        memory = self._memories.get(document.uri) or Memory()
        return Draft(OpenProgram(self.files, document, strict=True), memory).finished()

    def close(self, uri: str) -> None:
        for each in (self.files.opened, self._memories, self._published):
            each.pop(uri, None)
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def recheck(self, uri: str | None = None) -> None:
        """Check the open files again, this one first: any of the others may import it."""
        if self._checking:
            self._checking.cancel()
        self._checking = asyncio.create_task(self._check_all(uri))

    async def _check_all(self, first: str | None) -> None:
        for uri in sorted(self.files.opened, key=lambda each: each != first):
            await asyncio.sleep(_GATHERING_SECONDS)
            try:
                await self._check(self.files.opened[uri])
            except Exception as fault:  # One file's fault in the server must not silence the others.
                self._memories.pop(uri, None)
                self.report_server_error(fault, JsonRpcException)

    async def _check(self, document: Document) -> None:
        is_new = document.uri not in self._memories
        memory = self._memories.setdefault(document.uri, Memory())
        draft = Draft(OpenProgram(self.files, document, strict=True), memory)
        is_long = draft.backlog > _LONG_BACKLOG
        if is_long and not is_new and self._published.get(document.uri, [None])[0] is not document:
            self._publish(document, draft.diagnostics)
        for _ in draft.check_values():
            if is_long:
                await asyncio.sleep(0)
        self._publish(document, draft.diagnostics)

    def _publish(self, document: Document, found: Sequence[Diagnostic]) -> None:
        """Unless the editor already has just these, for this text."""
        diagnostics = [shown(self.files, document, each) for each in found]
        last = self._published.get(document.uri)
        if not last or last[0] is not document or last[1] != diagnostics:
            self._published[document.uri] = document, diagnostics
            version = self.workspace.get_text_document(document.uri).version
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(document.uri, diagnostics, version)
            )


server = Server()


def serve() -> None:
    """pygls closes the stream that it writes to, so it gets one of its own."""
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Error as fault:
        raise JsonRpcException(
            fault.diagnostics[0].message, types.LSPErrorCodes.RequestFailed.value
        ) from None


@server.feature(types.INITIALIZE)
def _initialize(params: types.InitializeParams) -> None:
    server.files.codec = server.workspace.position_codec
    standard_library()  # This loads the parser too, before anything waits for it.
    gc.freeze()  # Or else each full collection would walk all the protocol's classes.


@server.feature(types.INITIALIZED)
def _watch_files(params: types.InitializedParams) -> None:
    offered = server.client_capabilities.workspace
    if offered and offered.did_change_watched_files and offered.did_change_watched_files.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(_WATCHED)])
        watch = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([watch]))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _written(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.files.write(uri, server.workspace.get_text_document(uri).source)
    server.recheck(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.close(params.text_document.uri)
    server.recheck()


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _files_changed(params: object) -> None:
    server.recheck()


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def _code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    document = server.files.document(params.text_document.uri)
    return list(quick_fixes(server.files, document, server.diagnostics(document), params.range))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    return hover(*server.program_at(params))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions([".", ":", "(", '"']))
def _completion(params: types.CompletionParams) -> types.CompletionList:
    return types.CompletionList(False, completions(*server.program_at(params)))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    return navigation.definition(*server.program_at(params))


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def _references(params: types.ReferenceParams) -> list[types.Location]:
    program, offset = server.program_at(params)
    mention = navigation.mention_at(program, offset)
    if not mention or not mention.symbol:
        return []
    left_out = None if params.context.include_declaration else mention.symbol.name.span
    with _refusals():
        spans = navigation.references(program, mention.symbol)
    return [server.files.location(span) for span in spans if span != left_out]


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
def _highlights(params: types.DocumentHighlightParams) -> list[types.DocumentHighlight]:
    program, offset = server.program_at(params)
    mention = navigation.mention_at(program, offset)
    spans = navigation.occurrences(program, mention.symbol) if mention and mention.symbol else []
    return [types.DocumentHighlight(program.document.range(span)) for span in spans]


@server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(params: types.PrepareRenameParams) -> types.Range:
    program, offset = server.program_at(params)
    with _refusals():
        return program.document.range(navigation.renamable(program, offset)[0])


@server.feature(types.TEXT_DOCUMENT_RENAME)
def _rename(params: types.RenameParams) -> types.WorkspaceEdit:
    program, offset = server.program_at(params)
    with _refusals():
        return navigation.rename(program, navigation.renamable(program, offset)[1], params.new_name)


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _symbols(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return outline(server.files.document(params.text_document.uri))


@server.feature(types.WORKSPACE_SYMBOL)
def _workspace_symbols(params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
    server.files.folders = server.folders()
    with _refusals():
        return [
            types.SymbolInformation(
                types.Location(document.uri, each.selection_range), each.name, each.kind, container_name=owner
            )
            for document in server.files.mentioning("")
            for top in outline(document)
            for each, owner in ((top, None), *((child, top.name) for child in top.children or ()))
            if params.query.lower() in each.name.lower()
        ]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def _format(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    """A text that does not parse is left as it is. So is a byte order mark."""
    document = server.files.document(params.text_document.uri)
    start = int(document.written.startswith("\ufeff"))
    try:
        text = format_source(document.source)
    except Error:
        return []
    return [] if text == document.text[start:] else [document.edit(start, len(document.text), text)]
