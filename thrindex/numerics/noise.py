"""Counter-based random numbers: a draw is a pure function of where and when it is made."""

import math
from functools import partial

from thrindex.numerics.elementary import FORMATS, floor, log, log_of_normal, sine_series
from thrindex.numerics.term import DType, Term, Terms, repeat, select

Words = tuple[Term, Term]
"""64 bits, as two i32."""

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_REJECTION_FROM = 10
"""The Poisson mean from which rejection takes over from inversion."""


def threefry(key: Words, counter: Words) -> Words:
    """Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw 2011)."""
    keys = (*key, key[0] ^ key[1] ^ 0x1BD11BDA)
    a, b = counter[0] + keys[0], counter[1] + keys[1]
    for done in range(1, 21):
        rotation = _ROTATIONS[(done - 1) % 8]
        a = a + b
        b = ((b << rotation) | b.lshr(32 - rotation)) ^ a
        if done % 4 == 0:
            injection = done // 4
            a, b = a + keys[injection % 3], b + (keys[(injection + 1) % 3] + injection)
    return a, b


def site_key(seed: Term, sample: Term, layer: Term, site: int, step: Term) -> Words:
    """The key of one call site. The counter that goes with it is the neuron and the step's low word."""
    key = seed
    for part in (sample, layer, step.lshr(32) + (site << 32)):
        key = _mix(key) + part
    key = _mix(key)
    return key.to("i32"), key.lshr(32).to("i32")


def _mix(x: Term) -> Term:
    """One output of SplitMix64 (Steele, Lea and Flood 2014)."""
    x = x + (0x9E3779B97F4A7C15 - (1 << 64))
    x = (x ^ x.lshr(30)) * (0xBF58476D1CE4E5B9 - (1 << 64))
    x = (x ^ x.lshr(27)) * (0x94D049BB133111EB - (1 << 64))
    return x ^ x.lshr(31)


def uniform(words: Words, real: DType) -> Term:
    """Uniform on [0, 1), with as many random bits as the type holds."""
    if real == "f32":
        return words[0].lshr(8).to(real) * 2.0**-24
    return words[0].lshr(5).to(real) * 2.0**-27 + words[1].lshr(6).to(real) * 2.0**-53


def _open_uniform(word: Term, real: DType) -> Term:
    return (word.lshr(1).to(real) + 0.5) * 2.0**-31


def normal(words: Words, real: DType) -> Term:
    """A standard normal by the Box-Muller transform; its tails reach 6.6."""
    radius = (log_of_normal(_open_uniform(words[0], real)) * -2).unary("sqrt")
    angle = (words[1].to(real) + 0.5) * (math.pi * 2.0**-32)
    return radius * sine_series(angle, FORMATS[real].sine_terms)


def poisson(words: Words, mean: Term, chance_of_none: Term) -> Term:
    """A Poisson count, as a float. `chance_of_none` is exp(-mean), which is usually a constant."""
    u = uniform(words, mean.dtype)
    small = mean < _REJECTION_FROM

    def below(_k: Term, chance: Term, total: Term) -> Term:
        return small & (total <= u) & _matters(chance)

    count, _, _ = repeat(below, partial(_next_count, mean), mean.like(0), chance_of_none, chance_of_none)

    def attempt(_count: Term, number: Term, _wanted: Term) -> Terms:
        candidate, accepted = _candidate(threefry(words, (number, number.like(0))), mean.to("f64"))
        return candidate.to(mean.dtype), number + 1, ~accepted

    wanted = ~small & (mean < math.inf)
    count, _, _ = repeat(
        lambda _c, _n, going: going, attempt, select(small, count, mean), words[0].like(0), wanted
    )
    return count


def poisson_thresholds(mean: Term, chance_of_none: Term) -> list[Term] | None:
    """For one known mean, `poisson` gives how many of these `uniform` reaches; None if it does not invert."""
    if not ((mean >= 0) & (mean < _REJECTION_FROM)).raw:
        return None
    thresholds, (k, chance, total) = [], (mean.like(0), chance_of_none, chance_of_none)
    while (_matters(chance) & (total < 1)).raw:
        thresholds.append(total)
        k, chance, total = _next_count(mean, k, chance, total)
    return thresholds


def _matters(chance: Term) -> Term:
    return chance > 2.0 ** -(FORMATS[chance.dtype].mantissa + 6)


def _next_count(mean: Term, k: Term, chance: Term, total: Term) -> Terms:
    chance = chance * (mean / (k + 1))
    return k + 1, chance, total + chance


def _candidate(words: Words, mean: Term) -> tuple[Term, Term]:
    """One round of Hoermann's transformed rejection with squeeze (PTRS, 1993)."""
    u, v = _open_uniform(words[0], "f64") - 0.5, _open_uniform(words[1], "f64")
    b = 0.931 + 2.53 * mean.unary("sqrt")
    a = -0.059 + 0.02483 * b
    edge = 0.5 - abs(u)
    k = floor((2 * a / edge + b) * u + mean + 0.43)
    surely = (edge >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
    possible = (k >= 0) & ((edge >= 0.013) | (v <= edge))
    hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
    # log(k!) is Stirling's series for log((k + 4)!), less the four extra factors.
    z = k + 5
    stirling = (z - 0.5) * log(z) - z + 0.9189385332046728 + (1 / 12 - 1 / 360 / (z * z)) / z
    under = log(hat / ((k + 1) * (k + 2) * (k + 3) * (k + 4))) <= k * log(mean) - mean - stirling
    return k, surely | (possible & under)
