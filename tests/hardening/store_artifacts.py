"""Write the stored artifacts of the current format version, with their inputs and results.

Run it once for each new version. Files that are there are never replaced: releases must keep opening them.
"""

import tempfile
from pathlib import Path

import numpy as np

import thrindex
from thrindex.artifact.archive import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")
BUILDS = {
    "everything": ("everything.thr", {}),
    "retimed": ("built.thr", {"target": "Short", "defines": {"precision": "f64"}}),
    "chip": ("built.thr", {"target": "loihi2"}),
}


def results(model, x, **options):
    """The raster, the count of operations, and every state at the last step."""
    layers = model.network.layers
    states = [f"{layer.name}.{state.name}" for layer in layers for state in layer.states if not state.hidden]
    result = model.run(x, seed=3, record=states, **options)
    last = {name: array[:, -1] for name, array in result.recorded.items()}
    return {"raster": result.raster, "operations": result.synaptic_ops, **last}


def store(name, source, options):
    path, random = STORED / f"v{FORMAT_VERSION}-{name}.thx", np.random.default_rng(0)
    if path.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "table.npy"), random.random(24, "f4"))
        model = thrindex.compile(Path(folder, source), text=(STORED / source).read_text(), **options)
    x = random.poisson(0.4, (2, model.design.steps, *model.input_shape)).astype(np.uint8)
    model.save(path)
    np.savez_compressed(path.with_suffix(".npz"), x=x, **results(model, x, backend="interpreter"))


if __name__ == "__main__":
    for name, build in BUILDS.items():
        store(name, *build)
