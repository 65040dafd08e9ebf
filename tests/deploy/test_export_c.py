"""`thrc export --to c`, on this machine."""

import ctypes
import json
import os
import platform
import sys
from pathlib import Path

import deployed_models as models
import numpy as np
import pytest
from toolchains import check, tool

import thrindex
from thrindex.cli import main
from thrindex.codegen.cpu import supported_levels
from thrindex.codegen.standalone.interface import Status
from thrindex.convert.c import write_c

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the harness is for x86-64 Linux"
)
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
CLOCK = """neuron Grow() { state v = 1, update { v = v * 1000 }, emit v }
model Clock { dt = 1 ms, T = 4, output y: Grow[1]() }"""


def test_a_float_model_with_delays_is_exact_and_small(tmp_path):
    case = models.delayed(tmp_path)
    assert all(np.count_nonzero(each) > 100 for each in case.expected())
    sizes = check(case, "host", tmp_path)["bytes"]
    assert sizes["state"] < 16_000 and sizes["stack"] < 1500
    _, row = tool(["size", "libm1.a"], tmp_path).decode().splitlines()
    read_only, data, zeroed = map(int, row.split()[:3])
    assert (data, zeroed) == (0, 0)
    assert 0 <= read_only - sizes["code"] - sizes["weights"] < 1000


def test_an_integer_model_is_exact_when_fast(tmp_path):
    case = models.whole(tmp_path)
    assert all(np.count_nonzero(each) > 20 for each in case.expected())
    check(case, "host", tmp_path, fast=True, cpu="host")


@pytest.mark.parametrize("seed", [100, 102])
def test_random_programs(seed, tmp_path):
    check(models.random_case(seed, tmp_path), "host", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200, 206))
def test_valgrind_finds_nothing_with_avx2(seed, tmp_path):
    if "avx2" not in supported_levels():
        pytest.skip("this processor has no AVX2")
    check(models.random_case(seed, tmp_path), "valgrind", tmp_path, cpu="x86-64-v3", fast=seed % 2 == 0)


@pytest.mark.slow
def test_no_part_of_a_compact_state_is_overrun():
    """In one arena an overrun lands in a neighbour, where valgrind cannot see it."""
    script = Path(__file__).with_name("guard_compact.py")
    assert b"no access out of bounds" in tool([sys.executable, script, "0", "8"], None)


def test_the_example_prints_what_the_interpreter_gives(tmp_path, capsys):
    case = models.delayed(tmp_path)
    case.model.save(tmp_path / "m.thx")
    assert main(["export", str(tmp_path / "m.thx"), "--to", "c", "-o", str(tmp_path / "my-net.o")]) == 0
    assert "bytes of code" in capsys.readouterr().err
    tool(["gcc", "-std=c99", *WARNINGS, "my_net_example.c", "my-net.o", "-o", "net"], tmp_path)
    rows = "".join(",".join(map(str, row)) + "\r\n" for row in case.x).encode()
    printed = np.loadtxt(tool(["./net"], tmp_path, rows).decode().splitlines(), np.float32)
    assert printed.tobytes() == case.expected()[0].tobytes()
    for bad in (b"1 2 3", b"256 " * 40, b"0.5 " * 40, b"one"):
        assert tool(["./net"], tmp_path, bad, status=Status.BAD_INPUT) == b""


def test_two_models_link_into_one_cxx_program_and_names_stay_text(tmp_path):
    model = thrindex.compile(tmp_path / "m.thr", text=CLOCK)
    hostile = model.network._replace(name='É */\n#error "??/\n/* \\')
    write_c(thrindex.Model(model.design, hostile), tmp_path / "libfirst.a")
    write_c(models.edges(tmp_path, "f32").model, tmp_path / "second.o")
    (tmp_path / "both.cpp").write_text("""#include "first.h"
        #include "second.h"
        static union { first_state a; second_state b; } one, two;
        int main() {
            float y[50], x[50] = {9};
            if (first_init(&one.a, sizeof one, 0, 0) || second_init(&two.b, sizeof two, 0, 0)) return 10;
            if (first_step(&one.a, y) || y[0] != 1000 || second_step(&two.b, x, y) || y[0] != 3) return 11;
            return first_step(&two.a, y) != FIRST_BAD_STATE;
        }""")
    tool(["g++", *WARNINGS, "both.cpp", "second.o", "-L.", "-lfirst", "-o", "both"], tmp_path)
    tool(["./both"], tmp_path)
    assert json.loads((tmp_path / "first_manifest.json").read_text())["model"] == hostile.name
    tool(["gcc", "-std=c99", *WARNINGS, "first_example.c", "libfirst.a", "-o", "first"], tmp_path)
    assert tool(["./first"], tmp_path).split()[:2] == [b"1000", b"1000000"]


def test_each_misuse_has_its_status(tmp_path):
    write_c(models.edges(tmp_path, "f32").model, tmp_path / "e.o")
    write_c(thrindex.compile(tmp_path / "m.thr", text=CLOCK), tmp_path / "c.o")
    (tmp_path / "misuse.c").write_text("""#include <assert.h>
        #include <math.h>
        #include <xmmintrin.h>
        #include "c.h"
        #include "e.h"
        int main(void) {
            static e_state e[2];
            static c_state c;
            static float x[100], y[100];
            assert(e_step(e, x, y) == E_BAD_STATE && e_init(0, sizeof e, 0, 0) == E_BAD_STATE);
            assert(e_init(e, sizeof *e - 1, 0, 0) == E_BAD_STATE);
            assert(e_init((e_state *)((char *)e + 4), sizeof *e, 0, 0) == E_BAD_STATE);
            assert(e_init(e, sizeof *e, 0, 0) == E_OK && e_run(e, 0, 0, 0) == E_OK);
            assert(e_step(e, 0, y) == E_BAD_INPUT && e_step(e, x, 0) == E_BAD_INPUT);
            x[0] = 4, x[99] = INFINITY;
            assert(e_run(e, x, y, 2) == E_BAD_INPUT && y[0] == 0 && e_step(e, x, y) == E_OK && y[0] == 2);
            unsigned usual = _mm_getcsr(), modes[] = {0x8000, 0x40, 0x2000, 0x4000, 0x6000};
            for (int i = 0; i < 5; i++) _mm_setcsr(usual | modes[i]), assert(e_step(e, x, y) == E_INEXACT);
            _mm_setcsr(usual);
            assert(c_init(&c, sizeof c, 0, 0) == C_OK && c_run(&c, y, 12) == C_OK);
            assert(c_step(&c, y) == C_DIVERGED && c_step(&c, y) == C_DIVERGED);
            return c_init(&c, sizeof c, 0, 0) || c_step(&c, y) || y[0] != 1000;
        }""")
    tool(["gcc", "misuse.c", "e.o", "c.o", "-o", "misuse"], tmp_path)
    tool(["./misuse"], tmp_path)
    tool(["gcc", "-shared", "-z", "text", "-nostdlib", "c.o", "-o", "c.so"], tmp_path)
    assert ctypes.CDLL(tmp_path / "c.so").c_step(None, None) == Status.BAD_STATE


def test_a_users_files_are_kept_and_an_export_repeats(tmp_path):
    model, example = thrindex.compile(tmp_path / "m.thr", text=CLOCK), tmp_path / "clock_example.c"
    (tmp_path / "mine.h").write_text("int mine;")
    with pytest.raises(thrindex.Error, match=r"mine\.h` is in the way"):
        write_c(model, tmp_path / "mine.o")
    assert os.listdir(tmp_path) == ["mine.h"]
    write_c(model, tmp_path / "clock.a", record="y.v")
    write_c(model, tmp_path / "clock.a")
    assert "record" not in example.read_text()
    content, edited = (tmp_path / "clock.a").read_bytes(), example.read_text() + "/* mine */"
    example.write_text(edited)
    assert "has been edited" in write_c(model, tmp_path / "clock.a")[-1]
    assert (example.read_text(), (tmp_path / "clock.a").read_bytes()) == (edited, content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--triple aarch64_be-linux-gnu", "big-endian"),
        ("--triple thumbebv7em-none-eabi", "big-endian"),
        ("--triple armv7eb-none-eabi", "big-endian"),
        ("--triple powerpc64-linux-gnu", "big-endian"),
        ("--triple i686-linux-gnu", "cannot make code for `i686`"),
        ("--triple aarch64-linux-gnu --cpu host", "is not `aarch64`"),
        ("--triple arm-none-eabi", "does not say which Arm"),
        ("--cpu cortex-m4", "cannot make code for `cortex-m4`"),
        ("--triple thumbv7em-none-eabi --cpu cortex-m44", "not a recognized processor"),
        ("--features +nothing", "not a recognized feature"),
        ("--features avx2", "not a list of features"),
        ("--features=-sse2", "SSE2"),
        ("--name 2x", "cannot start a name in C"),
        ("--record z", "has no layer `z`"),
        ("-o m.c", "neither an object file nor a static library"),
        ("--to nir --fast", "`--fast` is for `--to c`"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.thr").write_text(CLOCK)
    assert main(["export", "m.thr", "--to", "c", "-o", "m.o", *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert os.listdir() == ["m.thr"]
