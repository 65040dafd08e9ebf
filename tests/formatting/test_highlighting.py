"""Pygments, VS Code's tokenizer and Vim agree with the parser's lexer, character for character."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from itertools import groupby
from pathlib import Path

import pytest
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from sample_sources import AWKWARD, ROOT, generated, program_fuzzer, project_files

from thrindex.cli import main
from thrindex.diagnostics import Source
from thrindex.highlighting.__main__ import generated as generated_grammars
from thrindex.highlighting.lexer import ThrLexer
from thrindex.syntax.parse import lalr_parser
from thrindex.syntax.tokens import tokens
from thrindex.syntax.units import UNIT_NAMES

HERE = Path(__file__).parent
EVERY_UNIT = "".join(f"fn f(x) = 1{unit} + 2 {unit}/{unit}^2 / {unit}\n" for unit in sorted(UNIT_NAMES))
PYGMENTS = {
    "Unit": "unit",
    "Number": "number",
    "String": "string",
    "Comment": "comment",
    "Keyword": "keyword",
}
TEXTMATE = {
    "keyword.other.unit": "unit",
    "constant.numeric": "number",
    "string": "string",
    "comment": "comment",
    "keyword.control": "keyword",
    "keyword.declaration": "keyword",
}
VIM = {"Special": "unit", "Number": "number", "String": "string", "Comment": "comment"}
VIM |= {"SpecialComment": "comment", "Keyword": "keyword", "Statement": "keyword"}
VIM_SCRIPT = """
let s:files = []
for s:path in argv()
    execute 'edit' fnameescape(s:path)
    let s:pieces = []
    for s:line in range(1, line('$'))
        let s:column = 1
        for s:character in split(getline(s:line), '\\zs')
            call add(s:pieces, [s:character, synIDattr(synIDtrans(synID(s:line, s:column, 1)), 'name')])
            let s:column += len(s:character)
        endfor
        call add(s:pieces, ["\\n", ''])
    endfor
    call add(s:files, s:pieces)
endfor
call writefile([json_encode(s:files)], 'groups.json')
qall!
"""


@pytest.fixture
def paths(tmp_path):
    texts = [AWKWARD, EVERY_UNIT, program_fuzzer.EVERY_CONSTRUCT, *(generated(n, tmp_path) for n in range(3))]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.thr").write_text(text, encoding="utf-8")
    return [*project_files(), *sorted(tmp_path.glob("*.thr"))]


def lexed(text):
    """The text in pieces, each with its kind according to Lark. What lies between its tokens is comment."""
    end = 0
    for token in tokens(Source("", text)):
        yield text[end : token.start], "comment"
        end = token.start + len(token.text)
        if token.kind == "number":
            _, magnitude, unit = re.split(r"^([\d_.]+(?:[eE][-+]?\d+)?)", token.text)
            yield from ((magnitude, "number"), (unit, "unit"))
        else:
            yield token.text, token.kind if token.kind in ("string", "keyword") else None
    yield text[end:], "comment"


def runs(pieces):
    characters = [(each, kind) for text, kind in pieces for each in text if not each.isspace()]
    return [
        ("".join(each for each, _ in run), kind) for kind, run in groupby(characters, lambda each: each[1])
    ]


def assert_agreement(paths, coloured, kind_of):
    for path, pieces in zip(paths, coloured, strict=True):
        expected = runs(lexed(path.read_text(encoding="utf-8")))
        assert runs((text, kind_of(style)) for text, style in pieces) == expected, path


def test_the_shipped_grammars_follow_the_language():
    for path, text in generated_grammars().items():
        assert path.read_text(encoding="utf-8") == text, "run `python -m thrindex.highlighting`"


def test_the_samples_use_every_keyword():
    keywords = {each.pattern.value for each in lalr_parser().terminals if each.pattern.value.isalpha()}
    used = {text for text, kind in lexed(AWKWARD + program_fuzzer.EVERY_CONSTRUCT) if kind == "keyword"}
    assert used == keywords


def test_pygments(paths):
    lexer = ThrLexer()
    coloured = [[each[::-1] for each in lexer.get_tokens(path.read_text(encoding="utf-8"))] for path in paths]
    assert_agreement(
        paths, coloured, lambda token: next((v for k, v in PYGMENTS.items() if k in tuple(token)), None)
    )


def test_documentation_tools_find_the_lexer():
    assert isinstance(get_lexer_by_name("thr"), ThrLexer)
    assert isinstance(get_lexer_for_filename("owl.thr"), ThrLexer)


def test_a_terminal_gets_the_source_line_in_colour(tmp_path, monkeypatch, capsys):
    (tmp_path / "a.thr").write_text("fn f() = 5 ms $ # [red]\n")
    main(["check", str(tmp_path / "a.thr")])
    plain = capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    main(["check", str(tmp_path / "a.thr")])
    shown = capsys.readouterr().err
    assert all(each in shown for each in ("\x1b[35mfn\x1b[0m", "\x1b[36mms\x1b[0m", "\x1b[2m# [red]"))
    assert re.sub("\x1b.*?m", "", shown) == plain


@pytest.mark.slow
def test_vim(paths, program, tmp_path):
    (tmp_path / "groups.vim").write_text(VIM_SCRIPT)
    own = "".join(
        f"highlight {group} ctermfg=1 | " for group in (*VIM, "Operator")
    )  # By default some only link to others.
    set_up = (
        f"set encoding=utf-8 runtimepath^={ROOT / 'grammar' / 'vim'} | syntax on | {own}filetype plugin on"
    )
    command = [
        program("vim"),
        "-Nu",
        "NONE",
        "-i",
        "NONE",
        "-nes",
        "--cmd",
        set_up,
        "-S",
        "groups.vim",
        *paths,
    ]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    assert_agreement(paths, json.loads((tmp_path / "groups.json").read_text(encoding="utf-8")), VIM.get)


def npm(folder, *arguments):
    subprocess.run([shutil.which("npm"), *arguments], cwd=folder, check=True)


@pytest.mark.slow
def test_the_tokenizer_of_vs_code(paths, tmp_path):
    npm(tmp_path, "install", "--prefix", ".", "--no-audit", "vscode-textmate@9", "vscode-oniguruma@2")
    command = ["node", HERE / "textmate_side.js", ROOT / "grammar" / "vscode" / "thr.tmLanguage.json", *paths]
    coloured = subprocess.check_output(
        command, env={**os.environ, "NODE_PATH": str(tmp_path / "node_modules")}
    )
    assert_agreement(
        paths,
        json.loads(coloured),
        lambda scope: next((v for k, v in TEXTMATE.items() if scope.startswith(k)), None),
    )


@pytest.mark.slow
def test_the_extension_packages_and_starts_the_server(tmp_path):
    copy = shutil.copytree(ROOT / "grammar" / "vscode", tmp_path / "vscode")
    npm(copy, "install", "--no-audit")
    npm(copy, "run", "package")
    with zipfile.ZipFile(copy / "thrindex.vsix") as archive:
        archive.extractall(tmp_path / "unpacked")
    extension = tmp_path / "unpacked" / "extension"
    contributes = json.loads((extension / "package.json").read_text())["contributes"]
    assert (extension / contributes["grammars"][0]["path"]).is_file()
    assert (extension / contributes["languages"][0]["configuration"]).is_file()
    command = ["node", HERE / "extension_side.js", extension, Path(sys.executable).with_name("thrc")]
    answer = json.loads(subprocess.check_output(command, timeout=120))
    assert answer["capabilities"]["documentFormattingProvider"]
