"""Chains of layers: made to order for us, and described in plain arrays for the peers."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import thrindex
from thrindex.ir.design import INPUT
from thrindex.ir.network import Sparse

HIDDEN_DENSITY = 0.05
"""About how often a hidden neuron fires, with the weights below."""
GRID = 2.0**-18
"""Weights are multiples of this, so that sums of spikes are exact and every order gives the same ones."""


class Cell(NamedTuple):
    """A library neuron, and its name in `sides/cells.py`. A physical one is driven by positive weights."""

    declared: str
    theirs: str
    port: str = "x"
    weight: str | None = None


CELLS = {
    "LIF": Cell("LIF[{}](tau_mem = 20 ms, threshold = 0.3)", "lif"),
    "LIF with tau_syn": Cell("LIF[{}](tau_mem = 20 ms, threshold = 0.3, tau_syn = 5 ms)", "lif_synaptic"),
    "IF": Cell("IF[{}](threshold = 0.3)", "integrator"),
    "LI": Cell("LI[{}](tau_mem = 20 ms)", "leaky"),
    "ALIF": Cell("ALIF[{}](tau_mem = 20 ms, threshold = 0.3)", "alif"),
    "AdLIF": Cell("AdLIF[{}](tau_mem = 20 ms, threshold = 0.3)", "adlif"),
    "CubaLIF": Cell("CubaLIF[{}]", "cuba", "exc", "1.5 pA"),
    "CobaLIF": Cell("CobaLIF[{}]", "coba", "exc", "0.03 nS"),
    "Izhikevich": Cell("Izhikevich[{}]", "izhikevich", "syn", "0.3"),
    "AdEx": Cell("AdEx[{}]", "adex", "exc", "0.15 nS"),
    "HodgkinHuxley": Cell("HodgkinHuxley[{}]", "hodgkin_huxley", "exc", "0.15 nS"),
}
_FOR_LOIHI = "LIF[{}](tau_mem = 20 ms, threshold = 0.3, reset = zero)"


@dataclass(frozen=True)
class Chain:
    """`sizes` starts with the input. `delay` is one number of steps, or the range of each synapse's own.

    `recurrent` is the delay, likewise, of a connection from the first layer to itself. `fill` makes every
    connection but the last `random`. A `density` of `None` is a signal.
    """

    sizes: tuple[int, ...] = (512, 512, 10)
    density: float | None = 0.05
    batch: int = 32
    steps: int = 100
    cell: str = "LIF"
    delay: int | tuple[int, int] = 0
    recurrent: int | tuple[int, int] | None = None
    fill: float | None = None
    target: str | None = None
    precision: str = "f32"

    def input(self):
        random, shape = np.random.default_rng(1), (self.batch, self.steps, self.sizes[0])
        if self.density is None:
            return random.standard_normal(shape, np.float32)
        return (random.random(shape, np.float32) < self.density).view(np.uint8)

    def write(self, folder):
        """Write the source and its weights, and return the source's path."""
        cell, random = CELLS[self.cell], np.random.default_rng(0)
        declared = _FOR_LOIHI if self.target == "loihi2" else cell.declared
        lines = [
            f"dt = {'0.1' if cell.weight else '1'} ms, T = {self.steps}, precision = {self.precision}",
            f"input layer0: {'spikes' if self.density else 'signal'}[{self.sizes[0]}]",
        ]

        def connect(source, target, density, delay, bias):
            shape = self.sizes[target], self.sizes[source]
            fill = self.fill if target < max(2, len(self.sizes) - 1) else None
            spread = 0.07 / np.sqrt(max(1, shape[1] * density * (fill or 1)))
            if cell.weight:
                settings = f"weights = uniform(0, 2) * {cell.weight}"
            elif fill:
                settings = f"pattern = random({fill}), weights = round(normal(0, {spread}), {GRID!r})"
            else:
                weights = random.standard_normal(shape, np.float32)
                if self.target and "xylo" in self.target and source:
                    weights *= np.arange(shape[0])[:, None] < 64  # The chip's fan-out.
                np.save(
                    Path(folder, name := f"{source}-{target}.npy"),
                    np.rint(weights * float(spread / GRID)) * GRID,
                )
                settings = f'weights = load("{name}")'
            settings += f", delay = {f'uniform{delay}' if isinstance(delay, tuple) else delay}"
            settings += ", bias = 1 / 64" if bias and not cell.weight else ""
            lines.append(f"connect layer{source} -> layer{target}.{cell.port} {{ {settings} }}")

        for source, target in pairwise(range(len(self.sizes))):
            role = "output" if target == len(self.sizes) - 1 else "layer"
            lines.append(f"{role} layer{target}: {declared.format(self.sizes[target])}")
            density = HIDDEN_DENSITY if source else self.density or 1
            connect(source, target, density, 0 if source else self.delay, bias=True)
        if self.recurrent:
            connect(1, 1, 4 * HIDDEN_DENSITY, self.recurrent, bias=False)
        path, body = Path(folder, "chain.thr"), "\n    ".join(lines)
        path.write_text(f"use std.neurons: {declared.split('[')[0]}\nmodel Chain {{\n    {body}\n}}\n")
        return path

    def compile(self, folder):
        return thrindex.compile(self.write(folder), target=self.target)


def layers_of(model, cell="lif"):
    """For each layer: its `cell`, `bias`, number of `sources`, a chip's `integers`, and two links.

    `feed` comes from the layer before, and `back`, if there is one, from itself. A link has `weights` and
    `delays` as `[sources, targets]`, or compressed by `starts` and `targets`. One delay has no axes.
    """
    network, layers = model.network, []
    real = np.float64 if network.precision == "f64" else np.float32
    for number, layer in enumerate(network.layers):
        arriving = {each.source.layer: each for each in network.connections if each.target.layer == number}
        feed, back = arriving.pop(number - 1 if number else INPUT), arriving.pop(number, None)
        assert not arriving, "it is not a chain"
        layers.append(
            {
                "cell": layer.neuron.lower() if layer.integers else cell,
                "sources": feed.source.size,
                "bias": np.full(layer.size, 0 if feed.bias is None else feed.bias, real),
                "integers": [each.value for each in layer.integers],
                "feed": _link(feed, real),
                "back": back and _link(back, real),
            }
        )
    return layers


def _link(connection, real):
    pattern, shape = connection.pattern, (connection.target.size, connection.source.size)
    rows = {}
    if isinstance(pattern, Sparse):
        rows, shape = pattern._asdict(), pattern.targets.shape

    def full(values, dtype):
        return np.array(np.broadcast_to(values, shape).T, dtype, order="C")

    one_delay = connection.min_delay == connection.max_delay
    delays = np.array(connection.min_delay) if one_delay else full(connection.delays, np.int32)
    return rows | {"weights": full(connection.weights, real), "delays": delays}
