"""A network as one object file."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir

from thrindex.codegen.emit.driver import emit_module
from thrindex.codegen.memory import LINE
from thrindex.codegen.planner import Planner
from thrindex.codegen.standalone.backend import REPORT_FRAME, compile_for
from thrindex.codegen.standalone.entry import Entries
from thrindex.codegen.standalone.interface import Interface
from thrindex.codegen.standalone.layout import Layout
from thrindex.codegen.standalone.platform import Platform
from thrindex.codegen.standalone.roots import add_roots
from thrindex.ir.engine import Probe
from thrindex.ir.network import Network

_CALL_BYTES = 16
"""What a call may push beyond the frame that LLVM reports."""
_LEAF_BYTES = LINE + 128
"""Room to align a routine's frame, and for x86-64's red zone or the frame of an arithmetic helper."""


class Sizes(NamedTuple):
    """In bytes."""

    code: int
    weights: int
    state: int
    stack: int


class Built(NamedTuple):
    content: bytes
    sizes: Sizes
    helpers: tuple[str, ...]
    """What an ELF object takes from libgcc or compiler-rt."""


def build_object(
    network: Network, probes: Sequence[Probe], interface: Interface, platform: Platform, compact: bool
) -> Built:
    byte_input = bool(network.input and network.input.spiking)
    planner = Planner(network, probes, platform.vector_bytes, byte_input, compact=compact, counting=False)
    layout, module = Layout(planner, platform.pointer_bytes), emit_module(planner.program)
    digest = hashlib.sha256(repr(planner.program).encode() + layout.constants).digest()
    Entries(module, planner.program, layout, interface, int.from_bytes(digest[:7], "little"))
    add_roots(module, platform.missing_roots)
    for function in module.functions:
        if not function.is_declaration:
            set.add(
                function.attributes, REPORT_FRAME
            )  # llvmlite's own `add` takes no attribute with a value.
    content, frames = compile_for(platform.processor, module, "object")

    file = llvm.ObjectFileRef.from_data(content)
    code = sum(section.size() for section in file.sections() if section.is_text())
    stack = max(_stack(each, frames) for each in module.functions if each.linkage != "internal")
    stack += 8 * len(interface.arrays)  # The caller may push them.
    if roots := [module.globals[name] for name in platform.missing_roots if name in module.globals]:
        stack += max(_stack(root, frames) for root in roots)
    sizes = Sizes(code, len(layout.constants), layout.state_bytes, stack + _LEAF_BYTES)
    names = b"".join(section.data() for section in file.sections() if section.name() == b".strtab").decode()
    helpers = set(re.findall(r"(?<=\0)__\w+(?=\0)", names))
    return Built(content, sizes, tuple(sorted(helpers)))


def _stack(function: Any, frames: Mapping[str, int]) -> int:
    """Of its deepest chain of calls. Nothing is recursive."""
    callees = {
        each.callee
        for block in function.blocks
        for each in block.instructions
        if isinstance(each, ir.CallInstr)
    }
    deepest = max((_stack(callee, frames) for callee in callees if not callee.is_declaration), default=0)
    return frames.get(function.name, 0) + _CALL_BYTES + deepest
