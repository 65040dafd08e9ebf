"""An exported model gives the interpreter's bits on every kind of processor."""

import deployed_models as models
import pytest
from toolchains import SYSTEMS, check, tool

from thrindex.convert.c import write_c

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("case", [models.delayed, models.whole])
def test_a_float_model_with_delays_and_an_integer_model(case, system, tmp_path):
    manifest = check(case(tmp_path), system, tmp_path)
    if "wasm" not in system:
        undefined = tool(["nm", "--undefined-only", "--just-symbols", "libm1.a"], tmp_path).decode().split()
        assert sorted(undefined) == manifest["helpers"]


@pytest.mark.parametrize("system", ["aarch64", "cortex-m4-board", "cortex-a7", "rv32imac", "wasm32-simd"])
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_square_roots_and_subnormals_are_exact_and_nothing_is_fused(precision, system, tmp_path):
    check(models.edges(tmp_path, precision), system, tmp_path)


@pytest.mark.parametrize("seed", range(2 * len(SYSTEMS)))
def test_random_programs(seed, tmp_path):
    check(
        models.random_case(seed, tmp_path), list(SYSTEMS)[seed % len(SYSTEMS)], tmp_path, fast=seed % 3 == 0
    )


@pytest.mark.parametrize(
    ("triple", "library", "linker"),
    [
        ("arm64-apple-macos11", "m.a", "ld64.lld -arch arm64 -platform_version macos 11 11 -dylib -u _m_run"),
        (
            "x86_64-pc-windows-msvc",
            "m.lib",
            "lld-link /dll /noentry /export:m_run /alternatename:_fltused=m_run",
        ),
    ],
)
def test_the_linkers_of_macos_and_windows_find_the_functions_in_a_library(triple, library, linker, tmp_path):
    write_c(models.delayed(tmp_path).model, tmp_path / library, triple=triple)
    (program, *options), made = linker.split(), "a.out" if "apple" in triple else "m.dll"
    flavour = {"ld64.lld": "darwin", "lld-link": "link"}[program]
    tool(
        [
            "lld",
            "-flavor",
            flavour,
            *options,
            library,
            *["/out:m.dll", "/implib:i.lib"] * (flavour == "link"),
        ],
        tmp_path,
    )
    assert b"m_run" in (tmp_path / made).read_bytes()
