"""Source text to format and colour: the project's files, generated programs, and scrambled layouts."""

import random
import re
import sys
from pathlib import Path

from thrindex.diagnostics import Source
from thrindex.syntax.tokens import tokens

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests" / "backends"), str(ROOT / "tests" / "language")]

import program_fuzzer  # noqa: E402
import programs  # noqa: E402

AWKWARD = """\
## Keywords as names, and names that are units.
use std.neurons: LIF, IF
fn state(input, spike) = input * spike - s / 2 ms / s + 1 uF/cm^2 + 5ms + 3 µs + 2 MΩ + 1 steps + 2 s^-0.5
fn é1(x1, τ) = 1_000 + 1e-3 + .5 + 5. + 1.5E+3 mV/ms + 2 ms ^ 2 + x1 / 2 mol + τ / 4 M # 5 ms "no" let x
target train { update = 1, model = "# 1 ms if" }
neuron model(port: 1 mV/ms = 0 mV/ms, emit: bool = not true, held: on | off = on) {
    held port state, port held: current
    state layer = port unless refractory
    require(port > 0), "a \\ b"
    dynamics exact { state' = -state / 1 ms }
    update { spike += 1, let output = if refractory then emit else spike, train = refractory and input }
    spike when not refractory or layer > update { emit = -1 }
    spike 2 when refractory
    refractory while state > 1
    emit -state
}
model input {
    input input: spikes[2]
    output output: model[1](emit = false, decode = 2)
    connect input -> train { train = 1 }
    connect input[0:1]->output.update { delay = 2 step }
    train{ connect = 1 }
    decode rate
}
"""
_MAY_END_A_LINE = {*program_fuzzer.OPERATORS, "=", "+=", "-=", "*=", "/=", "->", "then", "else"}


def project_files():
    """Outside hidden folders, where environments keep their copies."""
    folders = [each for each in ROOT.iterdir() if each.is_dir() and not each.name.startswith(".")]
    return sorted(path for folder in folders for path in folder.rglob("*.thr"))


def generated(seed, folder):
    """A program that compiles in `folder`."""
    return programs.Program(seed, folder).text


def comments(text):
    return [each.rstrip() for each in re.findall(r'"[^"\n]*"|(#.*)', text) if each]


def scrambled(text, seed):
    """The same program with other spaces and separators, and line ends and comments wherever they may be."""
    rng = random.Random(seed)
    rate = rng.choice([0, 0.02, 0.1, 0.5])
    pieces, brackets, previous = [], [""], None

    def line_end():
        return "".join(
            rng.choice(["", "", "", " ", f"# {len(pieces)}.{n}", f'\t## é, "{len(pieces)} ) ']) + "\n"
            for n in range(rng.choice([1, 1, 1, 2, 4]))
        )

    for token in tokens(Source("", text)):
        is_bracketed = brackets[-1] in ("(", "[")
        is_open = previous is not None and previous.kind != "name" and previous.text in _MAY_END_A_LINE
        if (is_bracketed or is_open) and rng.random() < rate:
            pieces.append(line_end())
        is_tight = previous is not None and previous.text in ("(", "[", "{", ",", ")", "]")
        pieces.append(rng.choice([" ", "  ", "\t", "" if is_tight else " "]))
        if brackets[-1] == "{" and token.text in ("\n", ","):
            pieces.append(rng.choice([",", ",,", line_end(), "," + line_end()]))
        else:
            pieces.append(line_end() if token.kind == "newline" else token.text)
        if token.text in ("(", "[", "{"):
            brackets.append(token.text)
        elif token.text in (")", "]", "}"):
            brackets.pop()
        previous = token
    return "".join(pieces) + rng.choice(["", "# last", "\n\n"])
