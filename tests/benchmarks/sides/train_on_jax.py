"""JAX: a step of training under one `jit`, with each layer's products made for all steps at once."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

DECAY, THRESHOLD = math.exp(-1 / 20), 0.3


@jax.custom_jvp
def spike(v):
    return (v >= THRESHOLD).astype(v.dtype)


@spike.defjvp
def _(primals, tangents):
    u = (primals[0] - THRESHOLD) * (math.pi / THRESHOLD)
    return spike(*primals), tangents[0] / (THRESHOLD * (1 + u * u))


def step(stages, values, x, y, rate):
    """See `training.Stage`. They are dense, and may be recurrent."""

    def loss_of(values, sent, labels):
        for name, stage in stages.items():
            own = values.get(f"{name} -> {name}: weights")

            def advance(before, current, own=own):
                v = DECAY * before[0] + current + (0 if own is None else before[1] @ own)
                fired = spike(v)
                return (jnp.where(v >= THRESHOLD, 0, v), None if own is None else fired), fired

            link = f"{stage['source']} -> {name}"
            currents = sent @ values[f"{link}: weights"] + values[f"{link}: bias"]
            rest = jnp.zeros_like(currents[0])
            _, sent = lax.scan(advance, (rest, rest if stage["recurrent"] else None), currents)
        return -jnp.take_along_axis(jax.nn.log_softmax(sent.sum(axis=0)), labels[:, None], 1).mean()

    def update(state, frames, labels):
        values, means, squares, count = state
        loss, gradients = jax.value_and_grad(loss_of)(values, frames, labels)
        clipped = jnp.minimum(1, lax.rsqrt(sum(jnp.vdot(g, g) for g in gradients.values())))
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * clipped * g, means, gradients)
        squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * (clipped * g) ** 2, squares, gradients)
        size = rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        values = jax.tree.map(lambda p, m, s: p - size * m / (jnp.sqrt(s) + 1e-10), values, means, squares)
        return (values, means, squares, count + 1), loss

    values = {name: jnp.asarray(each.T) for name, each in values.items()}
    frames, labels = jnp.asarray(x.swapaxes(0, 1), jnp.float32), jnp.asarray(y)
    loss, gradients = jax.jit(jax.value_and_grad(loss_of))(values, frames, labels)
    first = float(loss), {name: np.asarray(each).T for name, each in gradients.items()}
    state = (values, *(jax.tree.map(jnp.zeros_like, values) for _ in range(2)), jnp.float32(1))
    update = jax.jit(update, donate_argnums=0)

    def run():
        nonlocal state
        state, _ = jax.block_until_ready(update(state, frames, labels))
        return first

    return run
