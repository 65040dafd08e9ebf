"""Whistle ten made-up words into `words/train/0` to `words/test/9`, to try training without a download.

A word is two glides. Each take has its own pitch, pace and noise.
"""

import wave
from itertools import permutations
from pathlib import Path

import numpy as np

RATE = 8000
WORDS = list(permutations((400, 900, 1700, 2900), 3))[::2][:10]


def take(pitches_hz: tuple[int, ...], random: np.random.Generator) -> bytes:
    along = np.linspace(0, 1, int(RATE * random.uniform(0.35, 0.6)))
    hertz = np.interp(along, (0, 0.5, 1), pitches_hz) * random.uniform(0.92, 1.08)
    sound = np.sin(2 * np.pi * np.cumsum(hertz) / RATE) * np.sin(np.pi * along) ** 0.3
    return (12_000 * sound + random.normal(0, 30, len(along))).astype("<i2").tobytes()


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    for split, takes in (("train", 10), ("test", 3)):
        for word, pitches_hz in enumerate(WORDS):
            (folder / split / str(word)).mkdir(parents=True, exist_ok=True)
            for number in range(takes):
                with wave.open(str(folder / split / str(word) / f"{number}.wav"), "wb") as file:
                    file.setparams((1, 2, RATE, 0, "NONE", ""))
                    file.writeframes(take(pitches_hz, random))


if __name__ == "__main__":
    main(Path("words"))
