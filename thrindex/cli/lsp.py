"""`thrc lsp`."""

from argparse import Namespace

from thrindex.optional import optional


def execute(arguments: Namespace) -> None:
    optional("pygls", "editor", "the language server")
    from thrindex.editor.server import serve

    serve()
