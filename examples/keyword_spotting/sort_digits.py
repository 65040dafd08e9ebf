"""Copy the recordings of the Free Spoken Digit Dataset into a folder for each split and digit.

    python sort_digits.py RECORDINGS OUT

They are named `digit_speaker_take.wav`, and takes 0 to 4 are the data set's own test split.
"""

import shutil
import sys
from pathlib import Path


def main(recordings: Path, out: Path) -> None:
    for path in recordings.glob("*_*_*.wav"):
        digit, *_, take = path.stem.split("_")
        folder = out / ("test" if int(take) < 5 else "train") / digit
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
