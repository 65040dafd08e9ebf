"""Brian2 standalone in f32, with its default flags (`-O3 -ffast-math -march=native`) and the widest vectors.

Only the loop over time is counted, as its own clock reports it. A build is kept, since it takes long.
"""

import hashlib
import json
import os
import pickle
from pathlib import Path

import brian2 as b2
import numpy as np
from brian2 import Hz, ms, volt
from worker import Measured, whole_process

_CURRENTS = "dge/dt = -ge / (5*ms) : {0}\ndgi/dt = -gi / (10*ms) : {0}"
_FIRING = {"threshold": "v > -50*mV", "reset": "v = -60*mV", "refractory": 5 * ms}
_CIRCUITS = {
    "cuba": (
        "dv/dt = (-49*mV - v + ge + gi) / (20*ms) : volt (unless refractory)\n" + _CURRENTS.format("volt"),
        _FIRING | {"method": "exact"},
        ("ge += {} * volt", "gi += {} * volt"),
    ),
    "coba": (
        "dv/dt = (-40*mV - v - ge*v - gi*(v + 80*mV)) / (20*ms) : volt (unless refractory)\n"
        + _CURRENTS.format(1),
        _FIRING | {"method": "euler"},
        ("ge += {}", "gi += {}"),
    ),
    "brunel": (
        "dv/dt = -v / (20*ms) : volt (unless refractory)",
        {"threshold": "v > 20*mV", "reset": "v = 10*mV", "refractory": 2 * ms, "method": "exact"},
        ("v += {} * volt", "v += {} * volt"),
    ),
}


def _circuit(name, steps, initial_v, pathways):
    b2.defaultclock.dt = dt = 0.1 * ms
    equations, settings, effects = _CIRCUITS[name]
    cells = b2.NeuronGroup(len(initial_v), equations, **settings)
    cells.v = initial_v * volt
    parts = [cells, b2.SpikeMonitor(cells, name="spikes")]
    for effect, pathway in zip(effects, pathways, strict=True):
        # CUBA's one step is Brian2's none. Brunel's jumps land before the threshold test, a step late.
        delay = (pathway["delay"] - (name != "coba")) * dt
        parts.append(b2.Synapses(cells, cells, on_pre=effect.format(pathway["weight"]), delay=delay))
        parts[-1].connect(i=pathway["sources"], j=pathway["targets"])
        if name == "brunel":
            parts[-1].pre.when = "before_thresholds"
    if name == "brunel":
        jump = pathways[0]["weight"]
        parts.append(
            b2.PoissonInput(cells, "v", 1000, 2 / jump / 1000 * Hz, jump * volt, "before_thresholds")
        )
    b2.Network(parts).run(steps * dt)
    return parts[1]


def _shd(layers, x):
    b2.defaultclock.dt = dt = 1 * ms
    equations = "dv/dt = (c - v) / (20*ms) : 1\ndc/dt = -c / (5*ms) : 1"
    steps, channels = x.nonzero()
    ear = b2.SpikeGeneratorGroup(x.shape[1], channels, steps * dt)
    hidden = b2.NeuronGroup(
        len(layers[0]["bias"]), equations, threshold="v >= 1", reset="v = 0", method="exact"
    )
    digit = b2.NeuronGroup(len(layers[1]["bias"]), equations, method="exact")
    parts = [b2.SpikeMonitor(hidden, name="spikes"), b2.StateMonitor(digit, "v", True), ear, hidden, digit]
    links = (
        (ear, hidden, layers[0]["feed"]),
        (hidden, hidden, layers[0]["back"]),
        (hidden, digit, layers[1]["feed"]),
    )
    for source, target, link in links:
        parts.append(synapses := b2.Synapses(source, target, "w : 1 (constant)", on_pre="c_post += w"))
        synapses.connect()
        synapses.w = link["weights"].ravel()
        if link["delays"].ndim:
            synapses.delay = link["delays"].ravel() * dt
    b2.Network(parts).run(len(x) * dt)
    return parts[0]


def _standalone(builds, describe, *arguments):
    """The answer is the step and the neuron of each spike."""
    flags = ["-mno-avx512f"] if os.environ.get("THRINDEX_CPU") == "avx2" else ["-mprefer-vector-width=512"]
    key = pickle.dumps((Path(__file__).read_text(), b2.__version__, flags, arguments))
    folder = Path(builds, hashlib.sha256(key).hexdigest()[:16])
    receipt = folder / "receipt.json"
    if not receipt.exists():
        b2.device.reinit()
        b2.prefs.core.default_float_dtype = np.float32
        b2.prefs.codegen.cpp.extra_compile_args = b2.prefs.codegen.cpp.extra_compile_args_gcc + flags
        b2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j2"]
        b2.set_device("cpp_standalone", build_on_run=False)
        b2.seed(0)
        monitor = describe(*arguments)
        b2.device.build(directory=str(folder), run=False)
        files = [b2.device.get_array_filename(monitor.variables[each]) for each in "ti"]
        receipt.write_text(json.dumps([*files, float(b2.defaultclock.dt)]))
    times, neurons, dt = json.loads(receipt.read_text())
    results = folder / "results"

    def run():
        peak_bytes = whole_process([folder / "main", "--results_dir", f"{results}/"], cwd=folder).peak_bytes
        steps = np.rint(np.fromfile(results / times) / dt).astype(int)
        seconds = float((results / "last_run_info.txt").read_text().split()[0])
        return Measured((steps, np.fromfile(results / neurons, np.int32)), seconds, peak_bytes)

    return run


def circuit(builds, *arguments):
    return _standalone(builds, _circuit, *arguments)


def shd(builds, *arguments):
    return _standalone(builds, _shd, *arguments)
