"""The processor that code is made for."""

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from thrindex.diagnostics import Code, error, listed

_LEVELS = {
    "avx512": ("x86-64-v4", ("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"), 64),
    "avx2": ("x86-64-v3", ("avx2", "bmi2", "fma"), 32),
    "x86-64": ("x86-64", ("sse2",), 16),
}
"""LLVM's name for each level, the features that it needs, and the bytes in its vectors."""


class Cpu(NamedTuple):
    triple: str
    name: str
    features: str
    vector_bytes: int


def chosen_cpu() -> Cpu:
    """The host, or the lower level of it that `THRINDEX_CPU` names."""
    return _cpu(os.environ.get("THRINDEX_CPU", "").lower() or "host")


def host_cpu() -> Cpu:
    return _cpu("host")


def exact_features(triple: str, *features: str) -> str:
    """These features, less the vector units of 32-bit Arm, which flush subnormal numbers to zero."""
    is_arm32 = triple.startswith(("arm", "thumb")) and not triple.startswith("arm64")
    return ",".join(filter(None, (*features, "-neon,-neonfp,-mve.fp" * is_arm32)))


@cache
def supported_levels() -> tuple[str, ...]:
    features = llvm.get_host_cpu_features()
    return tuple(level for level, (_, needs, _) in _LEVELS.items() if all(map(features.get, needs)))


@cache
def _cpu(level: str) -> Cpu:
    triple, levels = llvm.get_process_triple(), supported_levels()
    if level == "host":
        vector_bytes = _LEVELS[levels[0]][2] if levels else 16
        features = exact_features(triple, llvm.get_host_cpu_features().flatten())
        return Cpu(triple, llvm.get_host_cpu_name(), features, vector_bytes)
    if level not in levels:
        message = f"this processor cannot run code for `THRINDEX_CPU={level}`"
        raise error(Code.RUN_OPTION, message, fix=f"use {listed(('host', *levels))}")
    return Cpu(triple, _LEVELS[level][0], "", _LEVELS[level][2])
