"""Through any sequence of edits, the server agrees with the compiler and answers every request."""

import random
import re
from pathlib import Path

import pytest

import thrindex
from thrindex.compiler import compile_source
from thrindex.editor import navigation
from thrindex.editor.completion import completions
from thrindex.editor.diagnostics import quick_fixes, shown
from thrindex.editor.draft import Draft
from thrindex.editor.hover import hover
from thrindex.editor.memory import Memory
from thrindex.editor.outline import outline
from thrindex.editor.program import OpenProgram

ROOT = Path(__file__).parents[2]
SOURCES = sorted([*ROOT.glob("examples/**/*.thr"), *ROOT.glob("stdlib/*.thr")])
LINKED = """\
use std.neurons: LIF, LI
fn slow(x) = 2 * x
neuron Cell(tau = slow(2 ms), pause = 2 ms) {
    require tau > dt
    port x
    port idle
    state v = 0
    update { v += x * dt / tau }
    spike when v > 1
    refractory pause
}
model M {
    dt = 1 ms
    param n = 3
    T = 10
    let lag = 2 ms
    let more = slow(lag)
    require n > 1
    input a: spikes[n]
    layer b: LIF[3](tau_mem = more)
    layer c: LI[3]
    layer s: sum[3]
    output d: Cell[n](pause = lag)
    connect a -> b { pattern = one_to_one, delay = lag }
    connect b -> s { weights = 1 }
    connect s -> d.x { weights = [1, 2, 3], delay = 1 }
    connect d -> c { weights = 1 }
    connect d -> b { weights = 1 }
}
"""
TOKEN = re.compile(r"\d+(?:\.\d+)?|\w+|->|\n|\S")
STRAYS = [*'()[]{}"#=,.:-\n\t\f\0é😀', "\u2028", "0", "0.5", "1e999", "dt", "model ", "layer ", " ms"]


def edit(text, rng):
    tokens = list(TOKEN.finditer(text)) or [re.match("", "")]
    token, lines = rng.choice(tokens), text.split("\n")
    kind = rng.randrange(8)
    if kind < 2:
        line = lines.pop(rng.randrange(len(lines)))
        for _ in range(rng.randrange(3)):
            lines.insert(rng.randrange(len(lines) + 1), line[: rng.choice([None, None, len(line) // 2])])
        return "\n".join(lines)
    if kind < 4 and (numbers := [each for each in tokens if each[0][:1].isdigit()]):
        token, new = rng.choice(numbers), rng.choice(["0", "1", "2", "0.5", "4", "1.5"])
    elif kind < 6 and (names := [each for each in tokens if each[0].isidentifier()]):
        token, new = rng.choice(names), rng.choice(names)[0]
    else:
        new = rng.choice(["", token[0] + rng.choice(STRAYS)])
    return text[: token.start()] + new + text[token.end() :]


def summary(diagnostics, place=lambda span: span):
    return {(each.code, each.message, each.span and place(each.span)[1:]) for each in diagnostics}


def ask_everything(editor, found, offset):
    files, document = editor.files, editor.document
    for each in found:
        assert shown(files, document, each).range.end.line <= document.text.count("\n")
    list(quick_fixes(files, document, found, document.between(0, len(document.text))))
    for request in (hover, completions, navigation.definition):
        request(OpenProgram(files, document), offset)
    waiting = outline(document)
    for each in waiting:
        assert each.range.start <= each.selection_range.start <= each.selection_range.end <= each.range.end
        waiting += each.children or ()


def agree(editor, text, with_compiler=True):
    """The server stops at no stage, so it may find more than the compiler does, but never in a right file."""
    found = editor.check(text)
    mine = summary(found, lambda span: editor.files.holding(span).placed(span))
    afresh = Draft(OpenProgram(editor.files, editor.document, strict=True), Memory()).finished()
    assert summary(found) == summary(afresh), text
    if with_compiler:
        try:
            theirs = summary(compile_source(editor.document.path, {}, text)[1])
            assert mine == theirs, text
        except thrindex.Error as fault:
            theirs = summary(fault.diagnostics)
            if fault.code == "E0300":  # After a stray brace, the server spares some errors that follow.
                assert summary(fault.diagnostics[:1]) <= mine, text
            elif not re.search("uniform|normal|orthogonal|kaiming|load|rand", text):
                assert theirs <= mine, text
    return found


def wander(editor, original, seed, steps, with_compiler=True):
    rng, text = random.Random(seed), original
    for _ in range(steps):
        found = agree(editor, changed := edit(text, rng), with_compiler)
        ask_everything(editor, found, rng.randrange(len(changed) + 1))
        if rng.random() < 0.15:
            text = original
        elif all(each.severity == "warning" for each in found) or rng.random() < 0.1:
            text = changed


@pytest.mark.parametrize("seed", range(2))
def test_edits_of_a_model_whose_parts_rest_on_each_other(editor, seed):
    assert [each.code for each in agree(editor, LINKED)] == ["W0001"]
    wander(editor, LINKED, seed, 25)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("2 * x", "x / 4", "E0101"),
        ("lag = 2 ms", "lag = 2.5 ms", "E0102"),
        ("dt = 1 ms", "dt = 2.5 ms", "E0120"),
        ("n = 3", "n = 4", "E0106"),
        ("delay = 1 }", "delay = 0 }", "E0123"),
        ("port x", "port x: voltage", "E0307"),
        ("LIF, LI", "LI", "E0301"),
    ],
)
def test_an_edit_reaches_what_rests_on_it(editor, old, new, code):
    agree(editor, LINKED)
    assert code in [each.code for each in agree(editor, LINKED.replace(old, new))]
    assert [each.code for each in agree(editor, LINKED)] == ["W0001"]


def test_the_projects_own_files_have_no_diagnostics(editor):
    for path in SOURCES:
        document = editor.files.read(path)
        found = Draft(OpenProgram(editor.files, document, strict=True), Memory()).finished()
        assert [each for each in found if each.code != "E0001"] == [], path


@pytest.mark.slow
@pytest.mark.parametrize("path", [None, *SOURCES], ids=lambda path: path.name if path else "linked")
def test_prefixes_and_edits_of_the_projects_files(editor, path):
    text = path.read_text(encoding="utf-8") if path else LINKED
    for end in range(0, len(text), 1 if path is None else 1 + len(text) // 60):
        ask_everything(editor, editor.check(text[:end]), end)
    wander(editor, text, 0, 15 if path else 200, with_compiler=path is None or "stdlib" in path.parts)
