"""One step of each library neuron, with the settings of `chains.CELLS`, for Numba or for JAX.

Each takes its states and its input, and returns its states and its output. Constants are f32 throughout.
"""

import math
from importlib.util import find_spec

from numpy import float32 as F

if find_spec("jax"):
    from jax.numpy import exp, expm1, maximum, minimum, where

    def inline(function):
        return function
else:
    import numba
    from numpy import exp, expm1, maximum, minimum

    inline = numba.njit(forceinline=True, error_model="numpy")
    where = inline(lambda condition, a, b: a if condition else b)

ZERO, ONE, THRESHOLD = F(0), F(1), F(0.3)
DECAY_5, DECAY_20, DECAY_100, DECAY_200 = (F(math.exp(-1 / steps)) for steps in (5, 20, 100, 200))
DECAY_50 = F(math.exp(-1 / 50))
REST, FIRING, REFRACTORY_STEPS = F(-0.06), F(-0.05), F(50)
VOLTS_AN_AMP = F((math.exp(-1 / 200) - math.exp(-1 / 50)) * 0.02 * 0.005 / 0.015 / 200e-12)


@inline
def lif(v, x):
    v = DECAY_20 * v + x
    spike = v >= THRESHOLD
    return where(spike, v - THRESHOLD, v), spike


@inline
def lif_synaptic(v, i, x):
    i = DECAY_5 * i + x
    v, spike = lif(v, i)
    return v, i, spike


@inline
def integrator(v, x):
    v = v + x
    spike = v >= THRESHOLD
    return where(spike, v - THRESHOLD, v), spike


@inline
def leaky(v, x):
    v = DECAY_20 * v + x
    return v, v


@inline
def alif(v, a, x):
    v, a = DECAY_20 * v + x, DECAY_200 * a
    spike = v >= THRESHOLD + F(0.2) * a
    return where(spike, v - THRESHOLD, v), where(spike, a + ONE, a), spike


@inline
def adlif(v, w, x):
    v = DECAY_20 * v - (ONE - DECAY_20) * w + x
    spike = v >= THRESHOLD
    v = where(spike, ZERO, v)
    return v, DECAY_100 * w + (ONE - DECAY_100) * v + where(spike, F(0.5), ZERO), spike


@inline
def _fire_unless_refractory(v, moved, wait):
    v = where(wait > ONE, v, moved)
    spike = v > FIRING
    return where(spike, REST, v), where(spike, REFRACTORY_STEPS, wait - ONE), spike


@inline
def cuba(v, i, wait, x):
    v, wait, spike = _fire_unless_refractory(v, REST + (v - REST) * DECAY_200 + i * VOLTS_AN_AMP, wait)
    return v, i * DECAY_50 + x, wait, spike


@inline
def coba(v, g, wait, x):
    rate = F(50) + g * F(1 / 200e-12)
    settled = F(50) * REST / rate
    v, wait, spike = _fire_unless_refractory(v, settled + (v - settled) * exp(rate * F(-1e-4)), wait)
    return v, g * DECAY_50 + x, wait, spike


@inline
def izhikevich(v, u, x):
    v, u = v + F(0.1) * (F(0.04) * v * v + F(5) * v + F(140) - u) + x, u + F(0.002) * (F(0.2) * v - u)
    spike = v >= F(30)
    return where(spike, F(-65), v), where(spike, u + F(8), u), spike


@inline
def adex(v, w, g, x):
    above = v + F(0.0706)
    current = F(30e-9) * (F(0.002) * exp((v + F(0.0504)) * F(500)) - above) - w - g * v
    v, w = v + current * F(1e-4 / 281e-12), w + (F(4e-9) * above - w) * F(1e-4 / 0.144)
    spike = v > F(0.02)
    return where(spike, F(-0.0706), v), where(spike, w + F(80.5e-12), w), g * F(0.98) + x, spike


@inline
def _relax(value, gain, loss):
    """`value' = gain - loss * value` for 0.1 ms, with rates in kHz."""
    settled = gain / loss
    return settled + (value - settled) * exp(loss * F(-0.1))


@inline
def _inverse_exprel(x):
    return where(x == ZERO, ONE, x / expm1(x))


@inline
def hodgkin_huxley(v, m, h, n, g, x):
    """`v` is in mV."""
    opens_m, shuts_m = _inverse_exprel((v + F(40)) * F(-0.1)), F(4) * exp((v + F(65)) * F(-1 / 18))
    opens_h, shuts_h = F(0.07) * exp((v + F(65)) * F(-0.05)), ONE / (ONE + exp((v + F(35)) * F(-0.1)))
    opens_n, shuts_n = (
        F(0.1) * _inverse_exprel((v + F(55)) * F(-0.1)),
        F(0.125) * exp((v + F(65)) * F(-1 / 80)),
    )
    sodium, potassium = F(120) * m * m * m * h, F(36) * (n * n) * (n * n)
    gain = F(50) * sodium - F(77) * potassium - F(0.3 * 54.387)
    moved = _relax(v, gain, sodium + potassium + F(0.3) + g * F(1e7))
    m, h = _relax(m, opens_m, opens_m + shuts_m), _relax(h, opens_h, opens_h + shuts_h)
    return moved, m, h, _relax(n, opens_n, opens_n + shuts_n), g * DECAY_50 + x, (moved > ZERO) & (v <= ZERO)


@inline
def _decayed(x, k):
    size = abs(x) * (4096 - k) >> 12
    return where(x < 0, -size, size)


@inline
def loihi(u, v, i_decay, v_decay, threshold, bias, x):
    u = _decayed(u, i_decay) + 64 * x
    u = where(u > 1 << 23, u - (1 << 24), where(u <= -(1 << 23), u + (1 << 24), u))
    v = minimum(maximum(_decayed(v, v_decay) + u + bias, 1 - (1 << 23)), (1 << 23) - 1)
    spike = v > 64 * threshold
    return u, where(spike, 0, v), spike


@inline
def _saturated(x):
    return minimum(maximum(x, -32768), 32767)


@inline
def _leak(x, dash):
    return where(x > 0, maximum(x >> dash, 1), x >> dash)


@inline
def xylo(i, v, dash_syn, dash_mem, threshold, bias, most, x):
    i = _saturated(i + x)
    i -= _leak(i, dash_syn)
    v = _saturated(v + _saturated(_saturated(i - _leak(v, dash_mem)) + bias))
    count = where(v >= threshold, minimum(int(F(v) / F(threshold)), most), 0)
    return i, v - count * threshold, count


INITIAL = {
    "lif": (0,),
    "lif_synaptic": (0, 0),
    "integrator": (0,),
    "leaky": (0,),
    "alif": (0, 0),
    "adlif": (0, 0),
    "cuba": (-0.06, 0, 0),
    "coba": (-0.06, 0, 0),
    "izhikevich": (-65, -13),
    "adex": (-0.0706, 0, 0),
    "hodgkin_huxley": (-65, 0.0529325, 0.5961208, 0.3176769, 0),
    "loihi": (),
    "xylo": (),
}
"""The real states that each starts from. The chips' two integers start at 0."""
