"""The module that the JIT makes suits other processors and systems too."""

import re

import deployed_models as models
import llvmlite.binding as llvm
import pytest

from thrindex.codegen import cpu, jit
from thrindex.codegen.emit.driver import emit_module
from thrindex.codegen.planner import Planner
from thrindex.runtime.probes import watch_output

HOSTS = [
    ("arm64-apple-darwin24.0.0", "apple-m1", "+neon"),
    ("aarch64-unknown-linux-gnu", "neoverse-v1", "+neon,+sve"),
    ("x86_64-pc-windows-msvc-elf", "x86-64", "+sse2"),  # On Windows, llvmlite's JIT takes ELF.
    ("aarch64-pc-windows-msvc-elf", "generic", "+neon"),
]


@pytest.fixture
def pretend(monkeypatch):
    """That LLVM finds itself on another host."""

    def host(triple, name, features):
        found = llvm.targets.FeatureMap({each[1:]: True for each in features.split(",")})
        monkeypatch.delenv("THRINDEX_CPU", raising=False)
        monkeypatch.setattr(llvm, "get_process_triple", lambda: triple)
        monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: name)
        monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: found)
        forget()
        return cpu.chosen_cpu()

    def forget():
        cpu._cpu.cache_clear()
        cpu.supported_levels.cache_clear()

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    yield host
    forget()


@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host[0])
def test_it_compiles_with_threads_and_needs_no_library(host, pretend, tmp_path):
    chosen = pretend(*host)
    machine, prefix = jit.host_machine(chosen), "_" * ("apple" in chosen.triple)
    for case in (models.delayed(tmp_path), models.edges(tmp_path, "f64")):
        network = case.model.network
        probes, spiking = [watch_output(network).probe], network.input.spiking
        program = Planner(network, probes, chosen.vector_bytes, spiking, parts={0: 2}, timed=True).program
        assembly = machine.emit_assembly(jit.optimised(emit_module(program), machine))
        assert f"\n{prefix}thr_advance:" in assembly
        assert not re.search(r"\sv?(fn?m(add|sub)|fml[as])", assembly)
        called = re.findall(r"(?:\sbl\s+|\scallq\s+|\$|:abs_g0_nc:)([A-Za-z_]\w*)", assembly)
        assert {name for name in called if f"\n{name}:" not in assembly} <= {"__chkstk"}


def test_32_bit_arm_does_without_the_vectors_that_flush_subnormals(pretend):
    assert pretend("armv7l-unknown-linux-gnueabihf", "cortex-a7", "+neon").features.startswith("+neon,-neon")
