"""Models to export, each with an input and what to record."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import thrindex

sys.path.append(str(Path(__file__).parent.parent / "backends"))
from programs import Program

SEED, SAMPLE = (1 << 63) + 5, 2

DELAYED = """use std.neurons: LIF, LI
model Delayed {
    dt = 1 ms, T = 150
    input x: spikes[40] { max = 3 }
    layer near: LIF[37](tau_syn = 3 ms, tau_mem = uniform(5 ms, 20 ms))
    layer far: LIF[21](threshold = 0.5)
    output y: LI[5]()
    connect x -> near { weights = normal(0.02, 0.1), delay = uniform(0 ms, 20 ms) }
    connect near -> near { weights = normal(0, 0.05), delay = 1 }
    connect near -> far { weights = normal(0.03, 0.2), delay = uniform(2 ms, 45 ms) }
    connect far -> y { weights = normal(0, 0.3), delay = 3 }
}"""
WHOLE = """use std.neurons: LIF
model Whole {
    dt = 1 ms, T = 150
    input x: spikes[16]
    layer h: LIF[33](tau_mem = 16 ms, tau_syn = 4 ms, reset = zero)
    output y: LIF[4](tau_mem = 16 ms, reset = zero)
    connect x -> h { weights = normal(0.02, 0.1), delay = 2 }
    connect h -> y { weights = normal(0.05, 0.2), delay = uniform(1 ms, 9 ms) }
}"""
EDGES = """neuron Edge() {
    port a
    state root = 0, state small = 0, state fused = 0
    update { root = sqrt(abs(a)), small = a / 3 * 1e-10, fused = tanh(a) * 0.1 - sin(root) }
    emit root
}
model Edges {
    dt = 1 ms, T = 40, precision = f32
    input x: signal[50]
    output y: Edge[50]()
    connect x -> y { pattern = one_to_one, weights = 1 }
}"""


class Case(NamedTuple):
    model: thrindex.Model
    x: np.ndarray | None
    record: list

    def expected(self):
        """The interpreter's output and recordings, or None if a state stops being finite."""
        try:
            result = self.model.run(
                self.x, seed=SEED, first_sample=SAMPLE, record=self.record, backend="interpreter"
            )
        except thrindex.Error as fault:
            assert fault.code == "E0026"
            return None
        return [result.raster, *(result.recorded[name] for name in dict.fromkeys(self.record))]


def delayed(folder):
    x = np.random.default_rng(0).poisson(0.15, (150, 40))
    x[7, :9] = 200
    return Case(thrindex.compile(folder / "m.thr", text=DELAYED), x, ["near", "far", "near.v", "far.v"])


def whole(folder):
    """In the integer arithmetic of Loihi."""
    model = thrindex.compile(folder / "m.thr", "loihi2", text=WHOLE)
    return Case(model, np.random.default_rng(1).random((150, 16)) < 0.2, ["h", "h.v", "y.v"])


def edges(folder, precision):
    """Square roots of every size of number, and sums that flushing or fusing would change."""
    kind = np.finfo({"f32": np.float32, "f64": np.float64}[precision])
    x = np.random.default_rng(2).integers(0, 1 << kind.bits - 1, (40, 50)).astype(f"u{kind.bits // 8}")
    x[0] %= 1 << kind.nmant
    x = np.where(np.isfinite(x.view(kind.dtype)), x.view(kind.dtype), 0).astype(kind.dtype)
    x[1, :6] = 0, 1, 2, kind.max, kind.smallest_subnormal, kind.smallest_normal
    x[2], x[3] = np.arange(50) ** 2, np.linspace(0, 3, 50)
    x[4], x[5] = np.nextafter(x[2], 0), np.nextafter(x[2], 1e9)
    model = thrindex.compile(folder / "m.thr", defines={"precision": precision}, text=EDGES)
    return Case(model, x, ["y.small", "y.fused"])


def random_case(seed, folder):
    program = Program(seed, folder)
    model, x = thrindex.compile(folder / "m.thr", text=program.text), program.x
    if x is not None:
        x = np.minimum(x[0], 255) if model.network.input.spiking else x[0]
    return Case(model, x, program.recordable)
