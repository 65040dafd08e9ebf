"""The interpreter and native code give the same bits, however the work is compiled, shared out or split."""

import random

import numpy as np
import pytest
from programs import Program

import thrindex
from thrindex.codegen import hoist, kernels, plan, planner
from thrindex.codegen.cpu import supported_levels
from thrindex.codegen.emit import layer
from thrindex.codegen.planner import Planner
from thrindex.ir.graph import SIGNATURES
from thrindex.runtime import batch, sharing, traces

LEVELS = supported_levels() or ("host",)
QUICK, ALL = 96, 400
SMALL_LIMITS = (
    (batch, "_THREAD_COST", 1),
    (batch, "usable_cores", lambda: 16),
    (sharing, "_PART_NS", 1e-9),
    (sharing, "_RUN_NS", 0),
    (traces, "_WHOLE_BYTES", 0),
    (kernels, "_NEAREST_CACHE", 256),
    (kernels, "_FAR", 0),
    (planner, "_NARROWED_FROM", 0),
    (layer, "_WIDE", 0),
    (hoist, "_FROM_SOURCES", 0),
)
"""With these, small programs take the paths that are meant for large ones."""
OPTIONAL = ("chunk_words", "product", "window", "stack", "delays", "fetched_lines", "staging", "each")


def outcome(model, program, **options):
    """Everything that a run gives, as bytes; or the error that ends it."""
    samples = 3 if program.x is None else None
    try:
        result = model.run(
            program.x, seed=5, first_sample=2, samples=samples, record=program.recordable, **options
        )
    except thrindex.Error as fault:
        assert fault.code == "E0026", program.text
        return str(fault)
    arrays = {"raster": result.raster, "operations": result.synaptic_ops, **result.recorded}
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}


def streamed(model, x, chooser):
    """One sample fed in random pieces, moving at random to a fresh stream of either back end."""
    stream, frames = model.stream(seed=5, sample=2), []
    while (done := stream.steps) < model.T:
        count = min(chooser.choice([1, 1, 2, 7, 37, 200]), model.T - done)
        if count == 1:
            frames.append([stream.step(None if x is None else x[done])])
        else:
            frames.append(stream.feed(count if x is None else x[done : done + count]))
        if chooser.random() < 0.3:
            saved, stream = stream.save(), model.stream(backend=chooser.choice(["native", "interpreter"]))
            stream.restore(saved)
    return np.concatenate(frames), stream.synaptic_ops


def check(seed, levels, folder, monkeypatch):
    program, chooser = Program(seed, folder), random.Random(seed)
    model = thrindex.compile(folder / "random.thr", text=program.text)
    expected = outcome(model, program, backend="interpreter")
    model.save(folder / "random.thx")
    for module, name, value in SMALL_LIMITS if seed % 4 < 3 else SMALL_LIMITS[:1]:
        monkeypatch.setattr(module, name, value)
    for level in levels:
        monkeypatch.setenv("THRINDEX_CPU", level)
        model = thrindex.load(folder / "random.thx")
        found = outcome(model, program, threads=chooser.choice([1, 2, 3, 7, 12]))
        if isinstance(expected, str) or isinstance(found, str):
            assert found == expected, program.text
            continue
        assert [name for name in expected if found[name] != expected[name]] == [], program.text
        if seed % 2:
            raster, operations = streamed(model, None if program.x is None else program.x[0], chooser)
            assert expected["raster"][2].startswith(raster.tobytes()), program.text
            assert expected["operations"][2].startswith(np.int64(operations).tobytes()), program.text


@pytest.mark.parametrize("seed", range(QUICK))
def test_one_level_each(seed, tmp_path, monkeypatch):
    check(seed, [LEVELS[seed % len(LEVELS)]], tmp_path, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(QUICK, ALL))
def test_every_level(seed, tmp_path, monkeypatch):
    check(seed, LEVELS, tmp_path, monkeypatch)


def ways_of(routine):
    """The kernels and the optional paths that a layer's routine has."""
    ways = {state.element for state in routine.states}
    ways |= {name for name in ("thresholds", "short") if getattr(routine, name)}
    ways |= {"hoisted"} if not routine.is_checked else set()
    for kernel in (link.kernel for link in routine.links):
        ways.add(type(kernel))
        ways |= {name for name in OPTIONAL if getattr(kernel, name, None)}
    return ways


@pytest.mark.slow
def test_the_programs_cover_every_step_operation_method_and_kernel(tmp_path, monkeypatch):
    for module, name, value in SMALL_LIMITS:
        monkeypatch.setattr(module, name, value)
    operations, methods, found = set(), set(), set()
    for seed in range(ALL):
        model = thrindex.compile(tmp_path / "random.thr", text=Program(seed, tmp_path).text)
        graphs = [
            model.design.graph,
            *(each.graph for each in (*model.design.neurons, *model.network.layers)),
        ]
        operations |= {node.op for graph in graphs for node in graph}
        methods |= {
            getattr(block, "method", None) for neuron in model.design.neurons for block in neuron.blocks
        }
        routines = Planner(model.network, [], 64, False).program.routines
        found.update(*(ways_of(each) for each in routines if isinstance(each, plan.StepLayer)))
    only_at_compile_time = {"range", "reshape", "transpose", "index", "take", "propagator"}
    assert set(SIGNATURES) - operations <= only_at_compile_time
    assert methods >= {"exact", "euler", "exponential_euler", "rk4"}
    assert found >= {*plan.Kernel.__args__, *OPTIONAL, "u8", "u16", "i32", "thresholds", "short", "hoisted"}
