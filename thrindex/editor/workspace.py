"""The files that the server knows: those open in the editor, and others as they are on disk."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from thrindex import limits
from thrindex.diagnostics import Code, Error, Span, error
from thrindex.editor.document import Document
from thrindex.syntax.parse import read_source

_MOST_FOLDERS = 20_000


def path_of(uri: str) -> Path:
    """A buffer that has no file yet counts as one in the server's folder."""
    return Path(to_fs_path(uri) or uri.replace("/", "_")).absolute()


def refuse_special(path: Path, span: Span | None) -> None:
    """Reading a pipe or a device might never end, or might take the editor's own messages."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise error(Code.UNREADABLE, f"cannot read `{path}`", span, cause="it is not a regular file")


class Workspace:
    def __init__(self, codec: PositionCodec) -> None:
        self.codec = codec
        self.folders: list[Path] = []
        self.opened: dict[str, Document] = {}
        """By URI."""
        self._stored: dict[str, Document] = {}

    def write(self, uri: str, text: str) -> Document:
        path = path_of(uri)
        self.opened[uri] = Document(uri, path, os.path.realpath(path), text, self.codec)
        return self.opened[uri]

    def supposing(self, texts: dict[str, str]) -> "Workspace":
        """As it would be with other texts at some URIs."""
        other = Workspace(self.codec)
        other.folders, other.opened, other._stored = self.folders, dict(self.opened), self._stored
        for uri, text in texts.items():
            other.write(uri, text)
        return other

    def document(self, uri: str) -> Document:
        return self.opened.get(uri) or self.read(path_of(uri))

    def read(self, path: Path, span: Span | None = None) -> Document:
        name = os.path.realpath(path)
        if document := self._open(name):
            return document
        refuse_special(path, span)
        text = read_source(path, span).text
        if name not in self._stored or self._stored[name].written != text:
            self._stored[name] = Document(Path(name).as_uri(), path, name, text, self.codec)
        return self._stored[name]

    def holding(self, span: Span) -> Document:
        return self._open(span.source.name) or self._stored[span.source.name]

    def location(self, span: Span) -> types.Location:
        document = self.holding(span)
        return types.Location(document.uri, document.range(span))

    def mentioning(self, word: str, home: Document | None = None) -> Iterator[Document]:
        """The sources that hold a word, among those open, in the workspace's folders, and beside `home`."""
        paths = [each.path for each in self.opened.values()]
        paths += [home.path, *home.path.parent.glob("*.thr")] if home else []
        for root in self.folders:
            walk = os.walk(root)
            for folder, folders, files in islice(walk, _MOST_FOLDERS):
                folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
                paths += [Path(folder, name) for name in sorted(files) if name.endswith(".thr")]
            if next(walk, None):
                limit, fix = f"{_MOST_FOLDERS:,} folders", "open the project's own folder in the editor"
                raise limits.beyond(f"`{root}` is too large to search", limit, fix=fix)
        for path in {os.path.realpath(each): each for each in reversed(paths)}.values():
            with suppress(Error):  # The compiler could not read it either.
                if word in (document := self.read(path)).text:
                    yield document

    def _open(self, name: str) -> Document | None:
        return next((each for each in self.opened.values() if each.source.name == name), None)
