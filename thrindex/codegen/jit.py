"""From LLVM IR to machine code in this process, by way of the cache."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from thrindex.codegen.cpu import Cpu
from thrindex.storage.cache import cached, fingerprint

if hasattr(os, "register_at_fork"):
    # A child forked while another thread is inside LLVM would wait for its lock for ever.
    _lock = llvm.ffi.lib._lock._lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock._at_fork_reinit
    )


class Library:
    """Machine code, which stays mapped while this lives."""

    def __init__(self, code: bytes, machine: Any) -> None:
        self._owner = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._owner.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._owner.finalize_object()

    def address(self, name: str) -> int:
        return int(self._owner.get_function_address(name))


@dataclass(frozen=True)
class _Request:
    description: str
    cpu: Cpu
    emit: Callable[[], Any] = field(compare=False)


def load(description: str, emit: Callable[[], Any], cpu: Cpu) -> Library:
    """The code of the module that `emit` returns, which `description` must determine."""
    return _load(_Request(description, cpu, emit))


@lru_cache(maxsize=64)
def _load(request: _Request) -> Library:
    machine = host_machine(request.cpu)
    compiler = f"{llvmlite.__version__} {fingerprint('codegen', 'numerics', 'ir')}"
    key = f"{request.description} {request.cpu} {compiler}"
    return Library(cached(key, lambda: machine.emit_object(optimised(request.emit(), machine))), machine)


def host_machine(cpu: Cpu) -> Any:
    _initialise()
    return llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.name, cpu.features, opt=2, jit=True)


def optimised(emitted: Any, machine: Any) -> Any:
    """The emitted code is already vectorised and scheduled, so only a few cheap passes pay."""
    module = llvm.parse_assembly(str(emitted), llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
    return module


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
