"""Workloads on recurrent networks, against the simulators that neuroscientists use."""

import numpy as np
from chains import layers_of
from environments import home
from timing import ROOT, agreement, case, compare
from workers import ours, peer

import thrindex

SOURCES = {"cuba": "vogels_abbott/cuba.thr", "coba": "vogels_abbott/coba.thr", "brunel": "brunel/brunel.thr"}
BUILDS = str(home() / "brian2-builds")
BRIAN2 = "Brian2 standalone"


def example(name, **defines):
    return thrindex.compile(ROOT / "examples" / SOURCES[name], defines=defines)


def circuit(name, **defines):
    """The model, and the peers' description of the very same synapses and initial potentials."""
    model, pathways = example(name, **defines), []
    for connection in model.network.connections:
        starts, targets = connection.pattern
        sources = np.repeat(np.arange(connection.source.start, connection.source.stop), np.diff(starts))
        ends = {"sources": sources.astype(np.int32), "targets": targets.astype(np.int32)}
        pathways.append(ends | {"weight": connection.weights.item(), "delay": connection.min_delay})
    return model, (name, model.T, model.stream()["net.v"], pathways)


def rate_agreement(events, theirs, within=0.1):
    """Rounding and noise soon part two chaotic networks, but their rates stay."""
    share = abs(len(theirs[0]) / len(events) - 1)
    assert share <= within, f"{len(events):,} spikes here, and {len(theirs[0]):,} there"
    return f"rate within {max(share, 0.001):.1%}"


def _against_simulators(name, size, target, with_nest=True):
    model, described = circuit(name, size=size)
    sides = {
        "Thrindex": ours(model, read="events"),
        BRIAN2: peer("brian2", "on_brian2.circuit", BUILDS, *described),
    }
    if with_nest:
        sides["NEST"] = peer("nest", "on_nest.circuit", *described, once=True)
    events, *answers = (side.answer() for side in sides.values())
    checks = {
        each: rate_agreement(events, answer) for each, answer in zip(list(sides)[1:], answers, strict=True)
    }
    compare(sides, label=f"{size:,} neurons", targets={BRIAN2: target}, checks=checks)


def cuba():
    """1 s of the CUBA circuit with 80 synapses a neuron, spikes kept"""
    _against_simulators("cuba", 4_000, 4)
    _against_simulators("cuba", 40_000, 4, with_nest=False)


def coba():
    """1 s of the COBA circuit by Euler's method with delays of 0.8 ms, spikes kept"""
    _against_simulators("coba", 4_000, 4)


def brunel():
    """1 s of Brunel's network with 10^7 synapses, delays of 1.5 ms and Poisson drive, spikes kept"""
    _against_simulators("brunel", 10_000, 2.2)


def shd_delays():
    """a recurrent 700-256-20 classifier with 244,736 learned delays, on one recording of 1,170 steps"""
    model = thrindex.compile(case("shd_delays") / "shd_delays.thr")
    x = np.load(case("shd_delays") / "expected.npz")["x"]
    sides = {
        "Thrindex": ours(model, x, record=["hidden"]),
        BRIAN2: peer("brian2", "on_brian2.shd", BUILDS, layers_of(model), x),
    }
    hidden = sides["Thrindex"].answer()[1]
    theirs = np.zeros_like(hidden)
    theirs[sides[BRIAN2].answer()] = 1
    compare(sides, targets={BRIAN2: 3}, checks={BRIAN2: agreement(hidden[None], theirs[None], within=0.02)})


WORKLOADS = {each.__name__: each for each in (shd_delays, cuba, coba, brunel)}
