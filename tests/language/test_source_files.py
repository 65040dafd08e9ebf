"""Modules, definitions from outside, names, and the ways in which a source may be saved."""

from fractions import Fraction

import numpy as np
import pytest
from program_fuzzer import EVERY_CONSTRUCT, write_arrays

import thrindex

PLAIN = "model M { dt = 1 ms, T = 2, output o: Cell[1] }"
KEYWORDS = "use fn neuron target model param input layer output connect decode train port held state dynamics"
KEYWORDS += " update spike emit require unless while when then else and or"


def emitted(model):
    return model.run(backend="interpreter").raster[:, 0].tolist()


def test_a_module_sees_its_own_imports_and_folder(build, tmp_path):
    (tmp_path / "lib").mkdir()
    np.save(tmp_path / "lib" / "k.npy", 4)
    (tmp_path / "lib" / "maths.thr").write_text("fn twice(x) = 2 * x")
    (tmp_path / "lib" / "cells.thr").write_text(
        'use maths: twice\nfn stored() = load("k.npy")\nneuron Cell(k = 1) { emit twice(k) }'
    )
    model = build(f"use lib.cells: Cell, stored\nfn twice(x) = 0\n{PLAIN.replace('[1]', '[1](stored())')}")
    assert emitted(model) == [8, 8]
    assert {path.name for path in model.files} == {"model.thr", "cells.thr", "maths.thr", "k.npy"}


def test_modules_may_import_each_other(build, tmp_path):
    (tmp_path / "a.thr").write_text("use b: g\nfn f(x) = x + 1\nneuron Cell { emit g(2) }")
    (tmp_path / "b.thr").write_text("use a: f\nfn g(x) = 10 * f(x)")
    assert emitted(build(f"use a: Cell\n{PLAIN}")) == [30, 30]


def test_recursion_across_modules_is_refused(refusal, tmp_path):
    (tmp_path / "a.thr").write_text("use b: g\nfn f(x) = g(x)\nneuron Cell { emit f(2) }")
    (tmp_path / "b.thr").write_text("use a: f\nfn g(x) = f(x)")
    assert [each.code for each in refusal(f"use a: Cell\n{PLAIN}").diagnostics] == ["E0304"]


@pytest.mark.parametrize(
    ("content", "code"), [("neuron Cell { emit 1 ** 2 }", "E0300"), ("neuron Cell { emit y }", "E0301")]
)
def test_a_fault_in_a_module_is_reported_there_and_once(content, code, refusal, tmp_path):
    (tmp_path / "cells.thr").write_text(content)
    (found,) = refusal(f"use cells: Cell\n{PLAIN}").diagnostics
    assert (found.code, found.span.source.name) == (code, str(tmp_path / "cells.thr"))


def test_a_missing_module_is_reported_once(refusal, tmp_path):
    (tmp_path / "cells.thr").write_text("neuron Cell { emit 1 }")
    (found,) = refusal(f"use cell: Cell\n{PLAIN}").diagnostics
    assert (found.code, found.fix) == ("E0001", "did you mean `cells.thr`?")


def test_a_functions_parameter_may_be_called_dt(build):
    assert emitted(build(f"fn f(dt) = dt / 1 ms\nneuron Cell {{ emit f(5 ms) + f(dt) }}\n{PLAIN}")) == [6, 6]


def test_a_let_in_a_block_holds_the_value_of_its_moment(build):
    cell = """neuron Cell {
        state v = 1
        let live = v
        update { let old = v, v += 1, v = 10 * live + old }
        emit v
    }"""
    assert emitted(build(f"{cell}\n{PLAIN}")) == [21, 241]


def test_typed_states(build):
    cell = """neuron Cell(by: int = 3, counting: bool = true) {
        state n: int = 1
        state odd: bool = false
        state phase: up | down = up
        update { n = n << by, odd = counting and not odd, phase = if phase == up then down else up }
        emit n + (if odd then 0.5 else 0) + 100 * (down == phase)
    }"""
    assert emitted(build(f"{cell}\n{PLAIN}")) == [108.5, 64]


@pytest.mark.parametrize("word", KEYWORDS.split())
def test_a_keyword_is_a_name_wherever_it_could_not_be_a_keyword(word, build):
    model = build(f"""
        neuron Cell(k = 0) {{
            state {word} = k
            dynamics euler {{
                {word}' = 1 / dt
            }}
            update {{
                {word} += {word}
            }}
            emit {word}
        }}
        model M {{
            dt = 1 ms, T = 2
            param {word} = 1
            layer {word}: Cell[{word}](k = {word})
            output o: sum[1]
            connect {word} -> o {{ weights = {word} }}
            train {{
                epochs = {word}
            }}
        }}""")
    assert emitted(model) == [4, 10]


DEFINABLE = """model M {
    dt = 1 ms, T = 10 ms
    param width = 2
    param gain = 1
    param file = "none.npy"
    let double = 2 * width
    input x: spikes[1], output o: sum[double]
    connect x -> o { weights = gain }
}"""


def test_definitions_replace_params_and_settings(build):
    model = build(DEFINABLE, width=3, gain="width / 4", dt="0.5 ms", precision="f64", seed=7)
    assert (model.output_shape, model.T, model.design.seed) == ((6,), 20, 7)
    assert model.network.dt == Fraction(1, 2000)
    weights = model.network.connections[0].weights
    assert (weights, weights.dtype) == (0.75, np.float64)
    assert build(DEFINABLE, T=3).T == 3


def test_a_definition_may_be_a_path_or_a_list(build, tmp_path):
    np.save(tmp_path / "my gain.npy", 5)
    assert build(DEFINABLE, file="my gain.npy", gain="load(file)").network.connections[0].weights == 5
    assert build(DEFINABLE, width=1, gain=[[1], [2]]).network.connections[0].weights.tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("name", "value", "code", "words"),
    [
        ("widht", 3, "E0301", "did you mean `width`"),
        ("double", 3, "E0301", "`-D` can set `width`"),
        ("width", "", "E0300", "expected an expression"),
        ("width", "(3", "E0300", "-D width = (3"),
        ("width", "width + 1", "E0304", "defined by itself"),
        ("dt", 2, "E0307", "* 1 ms"),
        ("dt", "3 ms", "E0120", "whole number of steps"),
    ],
)
def test_a_bad_definition_is_refused(name, value, code, words, refusal):
    fault = refusal(DEFINABLE, **{name: value})
    assert [each.code for each in fault.diagnostics] == [code]
    assert words in str(fault)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \t\n\n").replace("    ", "\t").encode(),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        lambda text: text.replace("\n", " # \N{MICRO SIGN} {\n").rstrip().encode(),
    ],
    ids=["bom", "crlf", "cr", "tabs", "no-break-spaces", "comments"],
)
def test_the_way_a_source_was_saved_changes_nothing(saved, tmp_path):
    write_arrays(tmp_path)
    text = EVERY_CONSTRUCT.replace("too fast", "fast").replace("too narrow", "narrow")
    for name, content in (("clean", text.encode()), ("other", saved(text))):
        (tmp_path / f"{name}.thr").write_bytes(content)
        thrindex.compile(tmp_path / f"{name}.thr").save(tmp_path / f"{name}.thx")
    assert (tmp_path / "other.thx").read_bytes() == (tmp_path / "clean.thx").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(encoding, tmp_path):
    (tmp_path / "m.thr").write_text("fn f() = 1 \N{MICRO SIGN}s", encoding=encoding)
    with pytest.raises(thrindex.Error, match=r"E0021.*is not UTF-8"):
        thrindex.compile(tmp_path / "m.thr")
