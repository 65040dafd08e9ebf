"""An editor without the protocol: the server's own functions, on texts in which `|` marks the cursor."""

import pytest
from pygls.workspace import PositionCodec

from thrindex.editor.draft import Draft
from thrindex.editor.memory import Memory
from thrindex.editor.program import OpenProgram
from thrindex.editor.workspace import Workspace


class Editor:
    def __init__(self, folder):
        self.folder, self.files, self.memory = folder, Workspace(PositionCodec()), Memory()
        self.files.folders = [folder]

    def write(self, text, name="model.thr"):
        self.document = self.files.write((self.folder / name).as_uri(), text)
        return self.document

    def at(self, text, name="model.thr"):
        """A program and an offset. A choice's `|` has a space on both sides, and so is no cursor."""
        offset = text.replace(" | ", "   ").index("|")
        return OpenProgram(self.files, self.write(text[:offset] + text[offset + 1 :], name)), offset

    def check(self, text):
        """As the next version of the file."""
        return Draft(OpenProgram(self.files, self.write(text), strict=True), self.memory).finished()

    def edited(self, edits, uri=None):
        document = self.files.document(uri) if uri else self.document
        text = document.text
        for edit in sorted(edits, key=lambda each: each.range.start, reverse=True):
            start, end = map(document.offset, (edit.range.start, edit.range.end))
            text = text[:start] + edit.new_text + text[end:]
        return text


@pytest.fixture
def editor(tmp_path):
    return Editor(tmp_path)
