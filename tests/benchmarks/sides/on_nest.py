"""NEST on one thread, with its built-in neurons. Only the simulation is counted, not the building."""

import nest
import numpy as np
from worker import Measured, clock

_SHARED = {"C_m": 200.0, "V_th": -50.0, "V_reset": -60.0, "t_ref": 5.0, "tau_syn_ex": 5.0, "tau_syn_in": 10.0}
_BRUNEL = {"C_m": 1.0, "tau_m": 20.0, "E_L": 0.0, "V_th": 20.0, "V_reset": 10.0, "t_ref": 2.0}
_CIRCUITS = {
    "cuba": ("iaf_psc_exp", _SHARED | {"tau_m": 20.0, "E_L": -49.0}, (1e4, 1e4)),
    "coba": ("iaf_cond_exp", _SHARED | {"g_L": 10.0, "E_L": -60.0, "E_in": -80.0, "I_e": 200.0}, (10, -10)),
    "brunel": ("iaf_psc_delta", _BRUNEL, (1e3, 1e3)),
}
"""The neuron, its parameters, and what turns each of our weights into pA, nS or mV."""


def circuit(name, steps, initial_v, pathways):
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=0.1, local_num_threads=1)
    neuron, parameters, scales = _CIRCUITS[name]
    cells = nest.Create(neuron, len(initial_v), parameters)
    cells.V_m = initial_v.astype(float) * 1000
    for number, (pathway, scale) in enumerate(zip(pathways, scales, strict=True)):
        shared = {"weight": pathway["weight"] * scale, "delay": pathway["delay"] / 10}
        nest.CopyModel("static_synapse_hom_w_hpc", f"pathway{number}", shared)
        sources, targets = (pathway[each].astype(np.int64) + 1 for each in ("sources", "targets"))
        nest.Connect(sources, targets, "one_to_one", {"synapse_model": f"pathway{number}"})
    if name == "brunel":
        jump = pathways[0]["weight"]
        drive = nest.Create("poisson_generator", params={"rate": 2 / jump})
        nest.Connect(drive, cells, syn_spec={"weight": jump * 1000, "delay": 1.5})
    nest.Connect(cells, recorder := nest.Create("spike_recorder", params={"time_in_steps": True}))
    nest.Prepare()

    def run():
        started = clock()
        nest.Run(steps / 10)
        seconds, events = clock() - started, recorder.events
        return Measured((np.array(events["times"]) - 1, np.array(events["senders"]) - 1), seconds)

    return run
