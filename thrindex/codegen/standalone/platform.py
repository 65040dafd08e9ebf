"""From a triple and a processor, as a C compiler would be given them, to what LLVM and the planner need."""

import re
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from thrindex.codegen.cpu import exact_features, host_cpu
from thrindex.codegen.standalone.backend import Processor, compile_for
from thrindex.diagnostics import Code, error

_FAMILIES = {
    "x86_64": r"x86_64|amd64",
    "aarch64": r"aarch64|arm64",
    "arm": r"(arm|thumb)(v[4-9][\w.]*)?",
    "riscv32": r"riscv32(?P<isa>[ig]\w*)?",
    "riscv64": r"riscv64(?P<isa>[ig]\w*)?",
    "wasm32": r"wasm32",
}
_BIG_ENDIAN = r".*(eb|_be)|(arm|thumb)eb.*|riscv\d+be|(powerpc|ppc|mips)(64)?|s390x|sparc.*|m68k"
_BASELINES = {"x86_64": "x86-64", "riscv32": "rv32imac", "riscv64": "rv64gc"}
_PROFILES = {
    "v6m": "cortex-m0",
    "v7m": "cortex-m3",
    "v7em": "cortex-m4",
    "v8m.base": "cortex-m23",
    "v8m.main": "cortex-m33",
}
_SYSTEMS = r"linux|none|windows|darwin|macos|ios|wasi|emscripten|\w+bsd"
_TRIAL = """
declare float @llvm.sqrt.f32(float)
declare double @llvm.sqrt.f64(double)
define float @single(float %x) {
  %y = call float @llvm.sqrt.f32(float %x)
  ret float %y
}
define double @twofold(double %x) {
  %y = call double @llvm.sqrt.f64(double %x)
  ret double %y
}
define void @wide(ptr %p) {
  %x = load <16 x float>, ptr %p
  %y = fadd <16 x float> %x, %x
  store <16 x float> %y, ptr %p
  ret void
}
"""


class Platform(NamedTuple):
    processor: Processor
    cpu: str
    """As the user would name it."""
    object_format: str
    pointer_bytes: int
    vector_bytes: int
    missing_roots: tuple[str, ...]
    """Which of `sqrtf` and `sqrt` it has no instruction for."""


@cache
def choose_platform(triple: str = "", cpu: str = "", features: str = "", abi: str = "") -> Platform:
    """By default this machine's system, and the oldest processor that it runs on."""
    if not re.fullmatch(r"[\w.+,-]*", triple + cpu + features + abi, re.ASCII) or "help" in cpu + features:
        raise error(Code.RUN_OPTION, "a triple, processor, feature or ABI is a plain name, as `cortex-m4`")
    if not re.fullmatch(r"([+-]\w[\w.-]*(,|$))*", features):
        raise error(Code.RUN_OPTION, f"`{features}` is not a list of features", fix="write it as `+a,-b`")
    architecture, *system = (triple or llvm.get_process_triple()).lower().split("-")
    family, isa = _family(architecture)
    system, cpu, implied = _spelled_out(system), cpu.lower(), []
    if cpu in ("host", "native"):
        host = host_cpu()
        if _family(host.triple.split("-")[0])[0] != family:
            raise error(
                Code.RUN_OPTION, f"this machine's processor is not `{family}`", fix="name the `--cpu`"
            )
        cpu, implied = host.name, [host.features]
    profile = _PROFILES.get(re.sub("^(arm|thumb)", "", architecture))
    name = cpu = cpu or (f"rv{family[-2:]}{isa}" if isa else profile or _BASELINES.get(family, "generic"))
    if family == "arm":
        if cpu == "generic" and architecture in ("arm", "thumb"):
            raise error(
                Code.RUN_OPTION, f"`{triple}` does not say which Arm", fix="add a `--cpu`, as `cortex-m4`"
            )
        if re.match(r"cortex-m|sc\d00|star-mc", cpu):
            architecture = architecture.replace("arm", "thumb")
        if not system[-1].endswith("hf"):  # As GCC does: the unit may be absent, or switched off.
            implied.append("+soft-float")
    else:
        architecture = family
    if family.startswith("riscv") and (parts := re.fullmatch(rf"rv{family[-2:]}([ig][a-z]*)(_\w+)?", cpu)):
        extensions = [*parts[1].replace("g", "imafd"), *(parts[2] or "").split("_")]
        name, implied = f"generic-rv{family[-2:]}", [f"+{each}" for each in extensions if each]
    triple = "-".join([architecture, *system])
    processor = Processor(triple, name, exact_features(triple, *implied, features), abi)
    trial = compile_for(processor, _TRIAL, "assembly").content.decode()
    return Platform(
        processor,
        cpu,
        llvm.get_object_format(triple),
        8 if family.endswith("64") else 4,
        64 if "%zmm" in trial else 32 if "%ymm" in trial else 16,
        tuple(root for root in ("sqrtf", "sqrt") if re.search(rf"\s(bl?|call|tail)\s+_?{root}\b", trial)),
    )


def _family(architecture: str) -> tuple[str, str | None]:
    """And the RISC-V extensions, if it is written with them."""
    is_big = re.fullmatch(_BIG_ENDIAN, architecture)
    for family, pattern in _FAMILIES.items():
        if not is_big and (found := re.fullmatch(pattern, architecture)):
            return family, found.groupdict().get("isa")
    raise error(
        Code.UNSUPPORTED,
        f"cannot make code for `{architecture}`",
        cause="it is big-endian, and the code and weights are little-endian" if is_big else "",
        fix=f"give a triple that starts with one of {', '.join(_FAMILIES)} or thumb",
    )


def _spelled_out(parts: list[str]) -> list[str]:
    """Vendor, system and environment. LLVM goes by position, and would miss the `eabihf` of `none-eabihf`."""
    if parts and parts[-1] == "mingw32":
        return ["w64", "windows", "gnu"]
    if not parts or re.match(_SYSTEMS + "|eabi", parts[0]):
        parts = ["unknown", *(parts or ["unknown"])]
    if len(parts) == 2 and parts[1].startswith("eabi"):
        parts.insert(1, "none")
    return parts
