"""Workloads on convolutional networks."""

import numpy as np
from timing import agreement, case, compare
from workers import ours, peer

import thrindex
from thrindex.convert.nir import import_nir
from thrindex.ir.design import Conv


def stages_of(model):
    """A chain of `conv`, `pool` and `dense`. All but a pool end in Sinabs's IF with a reset to zero."""
    stages = []
    for connection in model.network.connections:
        pattern, layer = connection.pattern, model.network.layers[connection.target.layer]
        stage = {"kind": "dense", "weights": np.array(connection.weights), "shape": layer.shape}
        if isinstance(pattern, Conv):
            kind = "conv" if layer.states else "pool"
            stage |= {"kind": kind, "stride": pattern.stride, "padding": pattern.padding}
        stages.append(stage)
    return stages


def load_cnn():
    """The network, and every other recording."""
    path = case("nir") / "cnn_sinabs.nir"
    model = import_nir(path, "cnn", "1ms", "sinabs", {"T": "300"}, reset="zero").compile("cnn.thr")
    batches = thrindex.read(path.parents[2] / "data" / "nmnist", model).batches()
    x = np.concatenate([batch.x.copy() for batch in batches])[::2]
    return model, x.reshape(*x.shape[:2], *model.input_shape).astype(np.uint8)


def conv():
    """the NIR paper's convolutional network on 50 N-MNIST recordings of 300 steps"""
    model, x = load_cnn()
    sides = {
        "Thrindex": ours(model, x),
        "PyTorch": peer("torch", "on_torch.convolutional", stages_of(model), x),
        "JAX": peer("jax", "on_jax.convolutional", stages_of(model), x),
    }
    raster, targets = sides["Thrindex"].answer(), {"PyTorch": 3, "JAX": 3}
    checks = {name: agreement(raster, sides[name].answer(), within=0.02) for name in targets}
    compare(sides, per=len(x), unit="a sample", targets=targets, checks=checks)


WORKLOADS = {"conv": conv}
