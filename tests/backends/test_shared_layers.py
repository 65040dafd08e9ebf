"""Threads inside one network, and profiles."""

import json
import threading

import numpy as np
import pytest

import thrindex
from thrindex.cli import main
from thrindex.codegen.native import NativeSimulation
from thrindex.runtime import batch

CIRCUIT = """neuron Cell(growth = 1) {
    port x, state v = rand(), state w = 1
    update { v = 0.9 * v + x + 0.11, w *= growth }, spike when v > 1 { v = 0 }
}
model Circuit {
    dt = 1 ms, T = 500
    param size = 40000, param growth = 1
    layer few: Cell[10]
    output net: Cell[size](growth = growth ^ (range(size) / size))
    connect few -> net { weights = normal(0, 0.01) }
    connect net -> net { pattern = fixed_indegree(8), weights = normal(0, 0.05), delay = uniform(1, 3) }
}"""
SEAM = "net[13000:14500].v"


@pytest.fixture
def helpers(monkeypatch):
    """The parts for which a helper has been called, on a machine said to have four cores."""
    called, assist = set(), NativeSimulation.assist
    monkeypatch.setattr(batch, "usable_cores", lambda: 4)
    monkeypatch.setattr(NativeSimulation, "assist", lambda self, part: (called.add(part), assist(self, part)))
    return called


def test_a_large_network_is_shared_and_keeps_its_bits(build, helpers, monkeypatch):
    model, before = build(CIRCUIT), threading.active_count()
    alone = model.run(threads=1, record=SEAM)
    assert helpers == set()
    shared = model.run(threads=3, record=SEAM)
    assert helpers == {1, 2} and threading.active_count() == before
    monkeypatch.setattr(NativeSimulation, "assist", lambda self, part: None)  # Helpers that never get a core.
    for result in (shared, model.run(threads=3, record=SEAM)):
        assert result.recorded[SEAM].tobytes() == alone.recorded[SEAM].tobytes()
        assert np.array_equal(result.spike_counts, alone.spike_counts)
        assert result.synaptic_ops == alone.synaptic_ops > 0


def test_a_small_network_is_left_to_one_thread(build, helpers):
    assert build(CIRCUIT, size=1000, T=5000).run(threads=4).total() > 0
    assert helpers == set()


def test_a_fault_in_a_helpers_part_is_reported_as_one_thread_would(build, helpers):
    model, messages = build(CIRCUIT, growth=10), []
    for threads in (1, 4):
        with pytest.raises(thrindex.Error, match="`net` stopped being finite at step 38") as caught:
            model.run(threads=threads)
        messages.append(str(caught.value))
    assert helpers and messages[0] == messages[1]


def test_an_interrupt_leaves_no_helper_behind(build, helpers):
    def interrupt(done, total):
        raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        build(CIRCUIT, T=100_000).run(threads=2, progress=interrupt)
    assert helpers and threading.active_count() == before


def test_a_profile_accounts_for_each_operation(build):
    model = build(CIRCUIT, size=500)
    for _ in range(2):
        result = model.run(samples=3, record="few", profile=True)
        few, net = result.profile.layers
        assert (few.name, few.synaptic_ops, few.connections) == ("few", 0, ())
        assert [(each.name, each.kernel) for each in net.connections] == [
            ("few -> net", "rows"),
            ("net -> net", "scatter"),
        ]
        assert net.connections[0].synaptic_ops == 500 * result.total("few") > 0
        assert net.synaptic_ops == result.synaptic_ops.sum()
        assert min(few.seconds, net.seconds, result.profile.other_seconds) > 0
    assert np.array_equal(result.raster, model.run(samples=3).raster)
    with pytest.raises(thrindex.Error, match="not profiled"):
        _ = model.run().profile
    with pytest.raises(thrindex.Error, match="only native code"):
        model.run(profile=True, backend="interpreter")


def test_the_command_shows_a_profile(tmp_path, capsys):
    (source := tmp_path / "circuit.thr").write_text(CIRCUIT)
    arguments = ["run", str(source), "-D", "size=500", "--profile"]
    assert main([*arguments, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    net = report["profile"]["layers"][1]
    assert net["synaptic_ops"] == report["samples"][0]["synaptic_ops"] and net["seconds"] > 0
    assert main(arguments) == 0
    line = next(each for each in capsys.readouterr().out.splitlines() if "net -> net" in each)
    assert line.split()[-2:] == [f"{net['connections'][1]['synaptic_ops']:,}", "scatter"]
