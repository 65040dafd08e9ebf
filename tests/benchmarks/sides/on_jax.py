"""JAX: the whole run under one `jit`, with `scan` over time. Inputs are laid out beforehand."""

import cells
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def _runner(simulate, weights, x):
    weights, x, simulate = jax.device_put(weights), jnp.asarray(x.swapaxes(0, 1)), jax.jit(simulate)
    return lambda: np.asarray(simulate(weights, x)).swapaxes(0, 1)


def chain(layers, x, hoisted):
    """Dense layers without delays. The products are `hoisted` out of the loop over time, or not."""

    def initial(layer):
        shape = len(x), len(layer["bias"])
        return [jnp.full(shape, value, jnp.float32) for value in cells.INITIAL[layer["cell"]]]

    def step(layer, states, current):
        *states, sent = getattr(cells, layer["cell"])(*states, current)
        return states, sent.astype(jnp.float32 if layer["cell"] == "leaky" else jnp.uint8)

    def by_layer(weights, sent):
        for layer, (matrix, bias) in zip(layers, weights, strict=True):
            currents = sent.astype(jnp.float32) @ matrix
            _, sent = lax.scan(
                lambda s, c, layer=layer, b=bias: step(layer, s, c + b), initial(layer), currents
            )
        return sent

    def by_step(weights, frames):
        def all_layers(before, sent):
            after = []
            for layer, (matrix, bias), states in zip(layers, weights, before, strict=True):
                states, sent = step(layer, states, sent.astype(jnp.float32) @ matrix + bias)
                after.append(states)
            return after, sent

        return lax.scan(all_layers, [initial(layer) for layer in layers], frames)[1]

    weights = [(layer["feed"]["weights"], layer["bias"]) for layer in layers]
    return _runner(by_layer if hoisted else by_step, weights, x)


def convolutional(stages, x):
    """See `convolutions.stages_of`. Channels come last, which XLA's processor back end prefers."""

    def arriving(stage, weights, sent):
        if stage["kind"] == "dense":
            return (sent.transpose(0, 3, 1, 2) if sent.ndim == 4 else sent).reshape(len(sent), -1) @ weights.T
        if stage["kind"] == "pool":
            window = 1, *stage["stride"], 1
            return lax.reduce_window(sent, 0.0, lax.add, window, window, "VALID")
        padding, layout = [(each, each) for each in stage["padding"]], ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(sent, weights, stage["stride"], padding, dimension_numbers=layout)

    def simulate(weights, frames):
        def step(before, frame):
            after, sent = [], frame.astype(jnp.float32)
            for stage, each, v in zip(stages, weights, before, strict=True):
                sent = arriving(stage, each, sent)
                if stage["kind"] != "pool":
                    v = v + sent
                    v, sent = jnp.where(v >= 1, 0, v), jnp.where(v >= 1, jnp.floor(v), 0)
                after.append(v)
            return after, sent

        rest = [jnp.zeros((len(x), *stage["shape"][1:], stage["shape"][0])) for stage in stages]
        return lax.scan(step, rest, frames)[1]

    weights = [
        stage["weights"].transpose(2, 3, 1, 0) if stage["kind"] == "conv" else stage["weights"]
        for stage in stages
    ]
    return _runner(simulate, weights, x.transpose(0, 1, 3, 4, 2))
