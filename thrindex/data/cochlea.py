"""Sound to spikes: a short-time spectrum, pooled by gammatone filters on the ERB scale, in decibels.

Times are in seconds and frequencies in Hz throughout, so the sample rate does not matter. The result is the
same on every machine: the functions are our own, and matrix products are of whole numbers small enough for
every partial sum to be exact, in whatever order BLAS takes them.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from thrindex import limits
from thrindex.data.records import Sound
from thrindex.diagnostics import Code, error
from thrindex.ir.audio import Cochlea
from thrindex.numerics import elementary
from thrindex.numerics.arrays import ARRAYS, Array
from thrindex.numerics.term import Term

SAMPLE_RATES = range(1000, 768_001)
_ERB_HZ, _ERB_CORNER_HZ = 24.7, 1000 / 4.37
"""A filter at `f` is `_ERB_HZ * (1 + f / _ERB_CORNER_HZ)` wide, after Glasberg and Moore (1990)."""
_GAMMATONE_WIDTH = 1.019
_QUIETEST = 1e-6
"""The power, 60 dB below a full-scale tone's, under which a recording is not amplified further."""
_LN10 = 2.302585092994046
_GOLDEN = 0.6180339887498949
_SOUND_GRID, _WAVE_GRID, _WEIGHT_GRID = 2.0**20, 2.0**15, 2.0**14
_EXACT = 2.0**52
_BLOCK = 1 << 20
"""Samples, of overlapping frames, that are transformed at a time."""


def heard(sound: Sound, name: str, cochlea: Cochlea, width: Fraction, steps: int, channels: int) -> Array:
    """`[steps, channels]` of loudness, from 0 to 1. A step lasts `width` seconds."""
    if sound.rate not in SAMPLE_RATES:
        limit = f"{SAMPLE_RATES[0]:,} to {SAMPLE_RATES[-1]:,} Hz"
        raise limits.beyond(f"{name} has a sample rate of {sound.rate:,} Hz", limit)
    waves, filters = _bank(cochlea, sound.rate, channels)
    length, per_step = len(waves), math.ceil(2 * width / cochlea.window)
    wanted = min(math.ceil(steps * width * sound.rate) + length, sound.length)
    sounding = min(math.ceil((wanted + length) / (width * sound.rate)), steps)
    size = 32 * (wanted + steps * channels + sounding * per_step * len(filters))
    limits.require_memory(size, f"hearing {name}")
    samples = sound.read(wanted)
    if not (peak := float(np.abs(samples).max(initial=0))) < 1e30:
        raise error(Code.INPUT_VALUES, f"{name} holds samples that are not finite")
    loudness = np.zeros((steps, channels), np.float32)
    if peak < 1e-30:
        return loudness

    whole = np.rint(samples * (_SOUND_GRID / peak))
    whole -= np.rint(whole.sum() / len(whole))  # An offset would leak into the lowest channels.
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(whole, length), length)
    centres = (np.arange(sounding * per_step) + 0.5) * float(width * sound.rate / per_step)
    starts = np.minimum(np.rint(centres).astype(np.int64) + length - length // 2, len(frames) - 1)
    spectra = np.empty((len(starts), len(filters)))
    for first in range(0, len(starts), together := _BLOCK // length):
        parts = np.square(frames[starts[first : first + together]] @ waves)
        spectra[first : first + together] = parts[:, : len(filters)] + parts[:, len(filters) :]
    spectra = spectra.reshape(sounding, per_step, -1).cumsum(axis=1)[:, -1]
    scale = _EXACT / max(filters.sum(axis=0).max(), 1) / max(spectra.max(), 1)
    power = np.rint(spectra * scale) @ filters

    tone = _SOUND_GRID / peak * _WAVE_GRID * length / 4
    loudest = max(power.max(), _QUIETEST * tone * tone * per_step * scale * _WEIGHT_GRID)
    shares = np.maximum(power / loudest, 1e-10).astype(np.float32)
    logarithms = elementary.log_of_normal(ARRAYS.constant(shares, "f32")).raw
    loudness[:sounding] = np.clip(1 + logarithms * np.float32(10 / _LN10 / cochlea.range_db), 0, 1)
    return loudness


def fired(loudness: Array, cochlea: Cochlea, width: Fraction) -> Array:
    """Each channel sums its rate and fires at every whole number. Neighbours start out of phase."""
    charge = loudness.cumsum(axis=0, dtype=np.float64) * float(cochlea.max_rate * width)
    spikes: Array = (charge + np.arange(loudness.shape[1]) * _GOLDEN % 1).astype(np.int64)
    spikes[1:] -= spikes[:-1]
    return spikes


@lru_cache(maxsize=4)
def _bank(cochlea: Cochlea, rate: int, channels: int) -> tuple[Array, Array]:
    """Hann-windowed cosines and sines, `[samples, 2 * lines]`, and each channel's gain at each line."""
    length = max(round(cochlea.window * rate), 2)
    lines = np.arange(1, min(math.ceil(cochlea.high * 2 * length / rate), length))
    lines = lines if len(lines) else np.ones(1, np.int64)
    limits.require_memory(48 * len(lines) * (length + channels), f"a cochlea for {rate:,} samples a second")
    angles, at = np.arange(2 * length) * (math.pi / length), np.arange(length)
    cosines, sines = _of(elementary.cos, angles), _of(elementary.sin, angles)
    phases = np.outer(at, lines) % (2 * length)
    window = np.square(sines[:length, np.newaxis]) * _WAVE_GRID
    waves = np.rint(np.hstack([cosines[phases], sines[phases]]) * window)

    low, high = _of(
        elementary.log, np.array([float(f) + _ERB_CORNER_HZ for f in (cochlea.low, cochlea.high)])
    )
    shifted = _of(elementary.exp, low + (high - low) * np.arange(channels) / max(channels - 1, 1))
    centres, hertz = shifted - _ERB_CORNER_HZ, lines[:, np.newaxis] * (rate / (2 * length))
    widths = np.maximum(
        _GAMMATONE_WIDTH * _ERB_HZ * shifted / _ERB_CORNER_HZ, float(1 / (2 * cochlea.window))
    )
    gains = np.square(np.square(1 / (1 + np.square((hertz - centres) / widths))))
    return waves, np.rint(gains * _WEIGHT_GRID)


def _of(function: Callable[[Term], Term], values: Array) -> Array:
    with np.errstate(all="ignore"):
        results: Array = function(ARRAYS.constant(values, "f64")).raw
    return results
