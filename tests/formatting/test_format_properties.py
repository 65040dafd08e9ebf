"""Formatting keeps the meaning and the comments, and changes nothing the second time."""

import pytest
from sample_sources import AWKWARD, comments, generated, program_fuzzer, project_files, scrambled

import thrindex
from thrindex.diagnostics import Source, Span
from thrindex.syntax.formatting import format_source
from thrindex.syntax.parse import parse


def meaning(node):
    """A syntax tree without its places in the text."""
    if isinstance(node, Span):
        return "span"
    return (type(node).__name__, *map(meaning, node)) if isinstance(node, tuple) else node


def formatted(text):
    once = format_source(Source("", text))
    assert format_source(Source("", once)) == once
    assert meaning(parse(Source("", once))) == meaning(parse(Source("", text)))
    assert comments(once) == comments(text)
    assert all(line == line.rstrip() for line in once.split("\n"))
    assert "\n\n\n" not in once
    return once


def artifact(text, folder):
    thrindex.compile(folder / "model.thr", text=text).save(folder / "model.thx")
    return (folder / "model.thx").read_bytes()


def seeds(quick, slow):
    return pytest.mark.parametrize(
        "seeds", [range(quick), pytest.param(range(quick, slow), marks=pytest.mark.slow)]
    )


@seeds(8, 120)
def test_a_generated_program_gives_the_same_artifact(seeds, tmp_path):
    for seed in seeds:
        text = generated(seed, tmp_path)
        before, plain = artifact(text, tmp_path), formatted(text)
        assert max(map(len, plain.split("\n"))) <= 110
        assert artifact(plain, tmp_path) == before
        assert artifact(formatted(scrambled(text, seed)), tmp_path) == before


@seeds(48, 600)
def test_a_fuzzed_program_is_formatted_or_refused_as_the_parser_refuses_it(seeds):
    accepted = 0
    for seed in seeds:
        source = Source("", program_fuzzer.program(seed))
        try:
            parse(source)
        except thrindex.Error as fault:
            with pytest.raises(thrindex.Error) as refusal:
                format_source(source)
            assert refusal.value.diagnostics == fault.diagnostics
        else:
            formatted(source.text)
            formatted(scrambled(source.text, seed))
            accepted += 1
    assert len(seeds) / 2 < accepted < len(seeds)


@seeds(12, 150)
def test_every_construct_in_any_layout(seeds):
    for seed in seeds:
        formatted(scrambled(AWKWARD, seed))
        formatted(scrambled(program_fuzzer.EVERY_CONSTRUCT, seed))


@pytest.mark.parametrize("path", project_files(), ids=lambda path: path.name)
def test_the_library_and_the_examples_are_formatted(path):
    text = path.read_text(encoding="utf-8")
    assert format_source(Source(str(path), text)) == text, f"run `thrc fmt {path}`"


def test_long_and_deep_expressions():
    long = format_source(Source("", "fn f(x) = " + " + ".join(["x"] * 5000)))
    assert (long.count("x"), max(map(len, long.split("\n")))) == (5001, 109)
    formatted("fn f(x) = " + "g(x, " * 99 + "x" + ")" * 99)
