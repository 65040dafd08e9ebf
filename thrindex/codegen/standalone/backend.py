"""LLVM's back end, in a process of its own.

LLVM aborts at a processor or feature that it cannot use, and tells of stack frames only on stderr.
"""

import re
import subprocess
import sys
from typing import Literal, NamedTuple

import llvmlite.binding as llvm

from thrindex.children import child_command
from thrindex.codegen.jit import optimised
from thrindex.diagnostics import Code, error

REPORT_FRAME = '"warn-stack-size"="0"'
"""The attribute that has LLVM report a function's stack frame."""
_FRAME = re.compile(r".*stack frame size \((\d+)\) exceeds limit \(0\) in function '(.*)'\n")


class Processor(NamedTuple):
    triple: str
    cpu: str
    features: str
    abi: str


class Compiled(NamedTuple):
    content: bytes
    frame_bytes: dict[str, int]


def compile_for(processor: Processor, module: object, form: Literal["object", "assembly"]) -> Compiled:
    done = subprocess.run(
        child_command(_serve, form, *processor),
        input=str(module).encode(),
        capture_output=True,
        check=False,
    )
    said = done.stderr.decode(errors="replace").replace("\r", "")
    complaints = _FRAME.sub("", said).strip().splitlines()
    if done.returncode or any("ignoring" in line.lower() for line in complaints):
        cause = complaints[-1 if done.returncode == 1 else 0] if complaints else "LLVM stopped"
        raise error(
            Code.RUN_OPTION,
            f"cannot make code for `{processor.cpu}` on `{processor.triple}`",
            cause=re.sub(r"^LLVM ERROR: | \(ignoring .*", "", cause),
            fix="give a `--triple` and a `--cpu` that match, as `thumbv7em-none-eabihf` and `cortex-m4`",
        )
    return Compiled(done.stdout, {name: int(size) for size, name in _FRAME.findall(said)})


def _serve(form: str, triple: str, cpu: str, features: str, abi: str) -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # Nothing but helpers is external, so independence of position costs no table of offsets.
    relocation = "static" if triple.startswith("wasm") else "pic"
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=2, reloc=relocation, codemodel="small", abiname=abi
    )
    module = optimised(sys.stdin.buffer.read().decode(), machine)
    content = machine.emit_object(module) if form == "object" else machine.emit_assembly(module).encode()
    sys.stdout.buffer.write(content)
