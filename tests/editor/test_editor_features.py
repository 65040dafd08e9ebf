"""Hover, completion, quick fixes, navigation and renaming."""

import math
import os

import numpy as np
import pytest
import safetensors.numpy

import thrindex
from thrindex.data.arrays import read_tensor
from thrindex.diagnostics import Source, Span
from thrindex.editor import navigation, weights
from thrindex.editor.completion import completions
from thrindex.editor.diagnostics import quick_fixes, shown
from thrindex.editor.hover import hover
from thrindex.editor.outline import outline
from thrindex.editor.vocabulary import WORDS
from thrindex.evaluate import draws
from thrindex.ir.synapses import synapse_count

TEXT = """\
use std.neurons: LIF

fn twice(x) = 2 * x

## A cell with two ports.
neuron Cell(tau = 20 ms, mode: hard | soft = hard) {
    port exc: voltage  # excitation
    port inh: voltage
    state v = -60 mV
    let alpha = exp(-dt / tau)
    update {
        let kept = alpha * (v)
        v = kept + exc - inh
    }
    spike when v > 0 mV { v = if mode == hard then 0 else v }
    refractory 3 ms
}

model Net {
    dt = 1 ms
    T = 100
    param width = twice(x = 4)
    input ear: spikes[6]
    layer hidden: LIF[width](tau_mem = 20 ms)
    output cell: Cell[4](tau = 10 ms, mode = soft)
    connect ear -> hidden { weights = 0.5, delay = 2 }
    connect hidden -> cell.exc { pattern = random(0.5), weights = 1 mV }
}
"""


def marked(place, text=TEXT):
    """The text with a cursor where `place` has one."""
    plain = place.replace("|", "")
    assert plain in text
    return text.replace(plain, place, 1)


def rewritten(old, new):
    assert old in TEXT
    return TEXT.replace(old, new, 1)


@pytest.mark.parametrize(
    ("place", "wanted"),
    [
        ("let al|pha", [f"alpha = {math.exp(-1 / 10):.4f} at dt = 1 ms in cell", "real, dimensionless"]),
        ("layer hid|den", ["alpha = 0.9512 at dt = 1 ms", "8 neurons"]),
        ("hidden: L|IF", ["Leaky integrate-and-fire", "tau_mem = 10 ms", "alpha = 0.9512 at dt = 1 ms"]),
        ("cell: Ce|ll", ["A cell with two ports.", "port exc: voltage"]),
        ("refractory 3 m|s", ["3 ms = 3 steps"]),
        ("delay = |2", ["2 steps = 2 ms at dt = 1 ms"]),
        ("T = 1|00", ["100 steps = 100 ms"]),
        ("con|nect ear", ["48 synapses, from 6 sources to 8 targets"]),
        ("hidden -|> cell", ["about 16 synapses"]),
        ("cell.e|xc", ["voltage (V)", "excitation"]),
        ("LIF[wi|dth]", ["width: int", "width = 8"]),
        ("state |v", ["v starts at -60 mV"]),
        ("v = ke|pt", ["kept: real, voltage (V)"]),
        ("(tau_m|em", ["time (s)", "tau_mem = 20 ms"]),
        ("e|xp(", ["exp(x)", "= 0.9048"]),
        ("model N|et", ["T = 100 steps = 100 ms"]),
    ],
)
def test_hover(editor, place, wanted):
    for text in (TEXT, rewritten("    input ear", "    layer late: LIF[3](threshold = 2 *\n    input ear")):
        shown = hover(*editor.at(marked(place, text))).contents.value
        assert [each for each in wanted if each not in shown] == [], shown


@pytest.mark.parametrize(
    "pattern",
    ["all", "one_to_one", "fixed_indegree(5)", "pairs([0, 1, 1], 2)", "conv(kernel = 3, padding = 1)"],
)
def test_the_count_of_synapses_is_the_built_models(editor, build, pattern):
    text = f"""model M {{ dt = 1 ms, T = 1, input x: spikes[2, 4, 4], output y: sum[2, 4, 4]
        con|nect x -> y {{ pattern = {pattern}, weights = normal(0, 1) }} }}"""
    count = synapse_count(build(text.replace("|", "")).network.connections[0])
    assert f"\n{count:,} synapses" in hover(*editor.at(text)).contents.value


def test_a_comment_cannot_bring_html_or_images_into_a_hover(editor):
    text = "## <img src=x> ![a](b) `a < b`\nfn |f(x) = x"
    assert r"\<img src=x> \![a](b) `a < b`" in hover(*editor.at(text)).contents.value


@pytest.mark.parametrize(
    ("old", "new", "offered", "withheld"),
    [
        ("use std.neurons: LIF", "use std.|", "neurons encoders", "LIF"),
        ("use std.neurons: LIF", "use std.neurons: LIF, |", "ALIF", "LIF Cell"),
        ("fn twice(x) = 2 * x", "neu|", "neuron model", "layer"),
        ("= 2 * x", "= 2 * |", "x exp dt", "width v"),
        ("LIF[width](tau_mem = 20 ms)", "|", "LIF Cell sum ALIF", "twice width"),
        ("(tau_mem = 20 ms)", "(tau_mem = 20 ms, |", "threshold reset v", "tau_mem x alpha"),
        ("(tau_mem = 20 ms)", "(\n thr|", "threshold tau_mem", "tau"),
        ("(tau_mem = 20 ms)", "(tau_mem = 20 m|", "ms mV steps", "max width"),
        ("(tau_mem = 20 ms)", "(tau_mem = 20m|)", "ms", "max"),
        ("(tau_mem = 20 ms)", "(tau_mem = wi|", "width twice uniform T", "hidden v poisson"),
        ("mode = soft)", "mode = |", "hard soft", "width"),
        ("cell.exc { pattern = random(0.5), weights = 1 mV }", "cell[0:2].|", "exc inh", "v x"),
        ("cell.exc { pattern = random(0.5), weights = 1 mV }\n}", "|", "hidden cell", "ear width"),
        ("ear -> hidden { weights = 0.5, delay = 2 }", "|", "ear hidden cell", "width"),
        ("delay = 2 }", "|", "delay bias pattern", "weights"),
        ("random(0.5), weights = 1 mV }", "|", "random conv all", "exp"),
        ("random(0.5), weights = 1 mV }", "conv(|", "stride padding", ""),
        ("    T = 100", "    |", "T layer connect", "dt state"),
        ("    T = 100", "    train { |", "epochs learning_rate", "layer"),
        ("    T = 100", "    train { optimizer = |", "adam adamw", "exp"),
        ("    T = 100", "    decode |", "rate first_spike", "exp"),
        ("spikes[6]", "signal[6] { |", "bin", "max"),
        ("port inh: voltage", "port inh: |", "current int", "v"),
        ("port inh: voltage", "dynamics |", "exact rk4", "v"),
        ("port inh: voltage", "|", "state port update", "layer"),
        ("kept + exc - inh", "(|", "kept exc inh alpha tau t", "width load"),
        ("v = kept + exc - inh", "|", "v let", "exc"),
        ("hard then 0 else v }", "|", "hard soft tau", "width"),
        ("hard then 0 else v }", "hard |", "then", "tau"),
        ("weights = 0.5", "weights = 0.|", "", "ms exp"),
        ("# excitation", "# |", "", "v state"),
        ("weights = 0.5", 'weights = load("|', "w.npy", "exp notes.md"),
    ],
)
def test_completion_in_a_half_written_file(editor, old, new, offered, withheld):
    (editor.folder / "w.npy").touch()
    (editor.folder / "notes.md").touch()
    labels = {each.label for each in completions(*editor.at(rewritten(old, new)))}
    assert (set(offered.split()) - labels, set(withheld.split()) & labels) == (set(), set())


def test_completing_a_standard_neuron_imports_it(editor, build):
    items = completions(*editor.at(rewritten("hidden: LIF", "hidden: AL|")))
    (item,) = (each for each in items if each.label == "ALIF")
    text = editor.edited([item.text_edit, *item.additional_text_edits])
    assert build(text).network.layers[0].neuron == "ALIF"


def test_the_words_that_users_meet_most_are_all_described():
    roles = ("keyword", "model", "connect", "pattern", "target", "train", "value", "function")
    assert [word for role in roles for word, line in WORDS[role].items() if not line] == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("tau_mem =", "tau_men ="),
        ("LIF[width]", "LIF[(widht)]"),
        ("use std.neurons: LIF\n", "# A title.\n"),
        ("std.neurons", "std.neuron"),
        ("hidden: LIF", "hidden: Alif"),
        ("    dt = 1 ms\n", ""),
        ("T = 100", "T = 10.5 ms"),
        ("T = 100", "T = 100;"),
        ("tau = 10 ms", "tau = 10"),
        ("tau = 10 ms", "tau = 10 msec"),
        ("weights = 1 mV", "weights = 1 + normal(0, 1)"),
        ("2 * x", "2 ** x"),
        ("cell.exc", "cell"),
        ("0.5, delay", "0.5 delay"),
        ("delay = 2", "delay = 2.5 ms"),
        ("delay = 2", "delay = 2.5"),
        ("weights = 0.5", 'weights = load("weight.npy")'),
        ("weights = 0.5", 'weights = load("swapped.npy")'),
        ("    connect ear", "    connect hidden -> hidden { weights = 1 }\n    connect ear"),
        ("    connect ear", "    connect hidden -> hidden { weights = 1, delay = 0 }\n    connect ear"),
        ("layer hidden", "layr hidden"),
        ("mode == hard", "mode = hard"),
    ],
)
def test_each_quick_fix_makes_the_model_compile(editor, build, right, wrong):
    np.save(editor.folder / "weights.npy", np.ones((8, 6)))
    np.save(editor.folder / "swapped.npy", np.ones((6, 8)))
    (found,) = editor.check(rewritten(right, wrong))
    place = shown(editor.files, editor.document, found).range
    actions = list(quick_fixes(editor.files, editor.document, [found], place))
    assert actions, found
    for action in actions:
        assert build(editor.edited(action.edit.changes[editor.document.uri])).warnings == ()


@pytest.mark.parametrize(
    ("place", "file", "line"),
    [
        ("hidden: L|IF", "neurons.thr", "neuron LIF("),
        ("(tau_m|em", "neurons.thr", "neuron LIF("),
        ("cell.e|xc", "model.thr", "port exc"),
        ("mode = so|ft", "model.thr", "neuron Cell"),
        ("twice(|x = 4", "model.thr", "fn twice"),
        ("v = ke|pt", "model.thr", "let kept"),
        ("-> hid|den", "model.thr", "layer hidden"),
    ],
)
def test_definition(editor, place, file, line):
    found = navigation.definition(*editor.at(marked(place)))
    document = editor.files.document(found.uri)
    assert document.path.name == file
    assert document.text.split("\n")[found.range.start.line].strip().startswith(line)
    assert document.text[
        document.offset(found.range.start) : document.offset(found.range.end)
    ] in place.replace("|", "")


def renamed(editor, text, name, file="model.thr"):
    program, offset = editor.at(text, file)
    changes = navigation.rename(program, navigation.renamable(program, offset)[1], name).changes
    return {uri.rpartition("/")[2]: editor.edited(edits, uri) for uri, edits in changes.items()}


@pytest.mark.parametrize(
    ("place", "count"),
    [
        ("state |v", 6),
        ("fn twice(|x", 3),
        ("so|ft", 2),
        ("ha|rd", 3),
        ("(t|au", 3),
        ("e|xc", 3),
        ("-> hid|den", 3),
    ],
)
def test_a_renamed_model_behaves_as_before(editor, build, place, count):
    text = renamed(editor, marked(place), "größe")["model.thr"]
    x = np.ones((100, 6))
    assert text.count("größe") == count
    assert np.array_equal(build(text).run(x).raster, build(TEXT).run(x).raster)


@pytest.mark.parametrize(
    ("place", "name", "reason"),
    [
        ("state |v", "tau", "already means"),
        ("let ke|pt", "exc", "already means"),
        ("let al|pha", "dt", "already means"),
        ("fn tw|ice", "exp", "already means"),
        ("param wi|dth", "if", "already means"),
        ("state |v", "a b", "not a name"),
        ("hidden: L|IF", "Mine", "standard library"),
        ("wei|ghts", "w", "declares"),
    ],
)
def test_a_rename_that_would_change_the_meaning_is_refused(editor, place, name, reason):
    with pytest.raises(thrindex.Error, match=reason):
        renamed(editor, marked(place), name)


def test_renaming_reaches_the_files_that_import_a_name(editor):
    user = "use lib.cells: Cell\nmodel M { dt = 1 ms, T = 1, output o: Cell[1](gain = 2) }"
    (editor.folder / "lib").mkdir()
    (editor.folder / "user.thr").write_text(user)
    (editor.folder / "other.thr").write_text("neuron Cell(gain = 1) { emit gain }")
    cells = "neuron Cell(ga|in = 1) { emit gain }"
    assert renamed(editor, cells, "g", "lib/cells.thr") == {
        "cells.thr": "neuron Cell(g = 1) { emit g }",
        "user.thr": user.replace("gain", "g"),
    }
    (editor.folder / "user.thr").write_text(user + "(")
    with pytest.raises(thrindex.Error, match="syntax error"):
        renamed(editor, cells, "g", "lib/cells.thr")


def test_the_outline_spans_whole_declarations(editor):
    document = editor.write(TEXT)
    _, cell, net = outline(document)

    def text(symbol):
        return TEXT[document.offset(symbol.range.start) : document.offset(symbol.range.end)]

    assert text(cell) == TEXT[TEXT.index("neuron Cell") : TEXT.index("\n\nmodel")]
    assert [each.name for each in cell.children] == ["tau", "mode", "exc", "inh", "v", "alpha"]
    assert [text(each) for each in net.children] == [line.strip() for line in TEXT.splitlines()[-7:-1]]


def test_a_fault_in_an_import_is_shown_at_its_use(editor):
    (editor.folder / "cells.thr").write_text("\nneuron Cell { emit nothing }")
    (found,) = editor.check(
        "use std.neurons: LIF\nuse cells: Cell\nmodel M { dt = 1 ms, T = 1, output o: Cell[1] }"
    )
    diagnostic = shown(editor.files, editor.document, found)
    assert diagnostic.range.start.line == 1
    assert diagnostic.message.startswith("in cells.thr, line 2: unknown name `nothing`")
    assert diagnostic.related_information[0].location.uri.endswith("cells.thr")


@pytest.mark.parametrize("file", ['"w.npy"', '"w.npz", "w"', '"w.safetensors"'])
def test_weights_are_not_read_and_nothing_is_drawn(editor, monkeypatch, file):
    array = np.full((8, 6), np.nan, np.float32)
    np.save(editor.folder / "w.npy", array)
    np.savez_compressed(editor.folder / "w.npz", w=array, other=array[0])
    safetensors.numpy.save_file({"w": array}, editor.folder / "w.safetensors")
    for module, name in ((weights, "read_tensor"), (np, "load"), (draws, "_bits")):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("read or drawn"))
    text = rewritten("weights = 0.5", f"weights = load({file})").replace(
        "mode = soft", "v = normal(0 V, 1 V)"
    )
    text = text.replace(
        "weights = 1 mV", "weights = reshape(normal(0 V, 1 V), [4, 8]), delay = uniform(1, 3)"
    )
    assert editor.check(text) == ()
    assert "shape [8, 6]" in hover(*editor.at(marked("lo|ad", text))).contents.value
    assert [each.code for each in editor.check(text.replace("spikes[6]", "spikes[7]"))] == ["E0106"]


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.ones((2, 3), ">f2")),
        np.array(7, "u1"),
        np.eye(2, dtype=bool),
        np.ones((0, 3)),
        np.ones(2, complex),
        np.array(["a"]),
        np.array([None]),
    ],
    ids=str,
)
def test_a_header_tells_what_the_compiler_finds_in_the_whole_file(tmp_path, array):
    def outcome(read, name, key):
        try:
            found = read(tmp_path / name, key, Span(Source("", ""), 0, 0))
        except thrindex.Error as fault:
            return fault.code
        return found.shape, found.dtype.kind

    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", a=array, b=array)
    (tmp_path / "a.csv").write_text("1;2\r\n3;4\r\n", encoding="utf-8-sig")
    (tmp_path / "a.pt").write_bytes(b"PK")
    for name in ("a.npy", "a.npz", "a.csv", "a.pt", "none.npy", ""):
        for key in (None, "a", "c"):
            assert outcome(weights.stand_in, name, key) == outcome(read_tensor, name, key), (name, key)


def test_a_weight_file_that_changes_is_looked_at_again(editor):
    text, path = rewritten("weights = 0.5", 'weights = load("w.npy")'), editor.folder / "w.npy"
    assert [each.code for each in editor.check(text)] == ["E0001"]
    np.save(path, np.ones((8, 6)))
    assert editor.check(text) == ()
    path.write_bytes(path.read_bytes()[:-8])
    assert [each.code for each in editor.check(text)] == ["E0021"]
    if hasattr(os, "mkfifo"):
        path.unlink()
        os.mkfifo(path)
        assert [each.cause for each in editor.check(text)] == ["it is not a regular file"]


def test_a_huge_network_is_checked_without_being_made(editor, monkeypatch):
    monkeypatch.setattr(np, "arange", lambda *_, **__: pytest.fail("made"))
    text = """use std.neurons: LIF
    model M { dt = 1 ms, T = 1, output o: LIF[10^7](tau_mem = 2 ms + range(10^7) * 1 ms, threshold = rand())
        con|nect o -> o { pattern = pairs(range(10^7), 0), weights = kaiming(), delay = range(10^7) + 1 } }"""
    assert "10,000,000 synapses" in hover(*editor.at(text)).contents.value
    assert editor.check(text.replace("|", "")) == ()
