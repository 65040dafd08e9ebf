"""`python -m thrindex.highlighting` writes the editors' grammars again, after a change to `thr.lark`."""

from pathlib import Path

from thrindex.highlighting.textmate import textmate_grammar
from thrindex.highlighting.vim import vim_syntax
from thrindex.storage.files import shipped, writing

_NOTICE = "Generated from thr.lark by `python -m thrindex.highlighting`."


def generated() -> dict[Path, str]:
    folder = shipped("grammar")
    return {
        folder / "vscode" / "thr.tmLanguage.json": textmate_grammar(_NOTICE),
        folder / "vim" / "syntax" / "thr.vim": vim_syntax(_NOTICE),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        with writing(path) as file:
            file.write(text.encode())
