"""NumPy alone."""

import numpy as np


def products(layers, x):
    """The matrix products of a chain and nothing else, with the input and the room made beforehand."""
    frames = x.reshape(-1, x.shape[-1]).astype(np.float32)
    rooms = [np.empty((len(frames), len(layer["bias"])), np.float32) for layer in layers]

    def run():
        sent = frames
        for layer, room in zip(layers, rooms, strict=True):
            sent = np.matmul(sent, layer["feed"]["weights"], out=room)

    return run


def poisson(mean, shape):
    random = np.random.Generator(np.random.SFC64(0))
    return lambda: random.poisson(mean, shape)
