"""`thrc lsp` in a process of its own, driven over stdio by pygls's client."""

import asyncio
import sys
from collections import defaultdict
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.lsp.client import LanguageClient

PATIENCE_SECONDS = 60


class Client(LanguageClient):
    def __init__(self):
        super().__init__("tests", "1")
        self.published = defaultdict(asyncio.Queue)
        self.versions = defaultdict(int)
        self.complaints = []
        self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda p: self.published[p.uri].put_nowait(p))
        self.feature(types.WINDOW_SHOW_MESSAGE)(lambda p: self.complaints.append(p.message))

    def send(self, uri, text):
        """Open a document, or replace its text."""
        self.versions[uri] += 1
        if (version := self.versions[uri]) == 1:
            item = types.TextDocumentItem(uri, "thr", version, text)
            self.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            named = types.VersionedTextDocumentIdentifier(version=version, uri=uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.text_document_did_change(types.DidChangeTextDocumentParams(named, [change]))

    async def diagnostics(self, uri):
        """The next that arrive for the latest version."""
        while True:
            found = await asyncio.wait_for(self.published[uri].get(), PATIENCE_SECONDS)
            if found.version in (None, self.versions[uri]):
                return list(found.diagnostics)

    async def write(self, uri, text):
        self.send(uri, text)
        return await self.diagnostics(uri)


@asynccontextmanager
async def connected(folder, encoding=None):
    """The server must then leave cleanly, with nothing to complain of."""
    client = Client()
    await client.start_io(sys.executable, "-m", "thrindex", "lsp", "--stdio")
    try:
        general = types.GeneralClientCapabilities(position_encodings=[encoding]) if encoding else None
        start = types.InitializeParams(types.ClientCapabilities(general=general), root_uri=folder.as_uri())
        await asyncio.wait_for(client.initialize_async(start), PATIENCE_SECONDS)
        client.initialized(types.InitializedParams())
        yield client
        await client.shutdown_async(None)
        client.exit(None)
        assert await asyncio.wait_for(client._server.wait(), PATIENCE_SECONDS) == 0
        assert client.complaints == []
    finally:
        if client._server.returncode is None:
            client._server.kill()
        await client.stop()
