"""Virtual environments for the tools that Thrindex is compared with, made on first use.

Their pins conflict with each other's and with ours, so each runs in a process of its own. They are kept in
`.venv-peers` in the checkout, or in `$THRINDEX_PEERS`. `python environments.py NAME` prints one's Python.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

REQUIREMENTS = {
    "brian2": ("brian2==2.9.0", "numpy<2.3", "setuptools"),
    "torch": ("torch==2.13.0", "numpy", "snntorch==1.0.0"),
    "lava": ("lava-nc==0.10.0", "h5py"),
    "xylosim": ("xylosim==0.1.3", "numpy"),
    "pypi-thrindex": ("torch==2.13.0", "thrindex==0.5.0", "numpy"),
    "tonic": ("tonic==1.7.0",),
    "numba": ("numba==0.68.1", "numpy"),
    "jax": ("jax==0.10.2",),
    "nest": ("nest-simulator==3.10.0",),
    "spikingjelly": ("torch==2.13.0", "numpy", "loguru", "packaging"),
}
_WITHOUT_DEPENDENCIES = {"lava": ("lava-dl==0.6.0",), "spikingjelly": ("spikingjelly==2.0.0",)}
"""Only lava-dl's netx reader and SpikingJelly's layers are used, which need none of their other gigabytes."""
_PYTHON_VERSIONS = {"lava": "3.10"}
"""For those that do not run on our own Python."""
_CALL = """
import pathlib, pickle, runpy, sys
script, function, letter = sys.argv[1], sys.argv[2], pathlib.Path(sys.argv[3])
arguments = pickle.loads(letter.read_bytes())
letter.write_bytes(pickle.dumps(runpy.run_path(script)[function](*arguments)))
"""


class NoPythonError(Exception):
    """A peer needs a version of Python that is not here, and cannot be fetched."""


def home() -> Path:
    given = os.environ.get("THRINDEX_PEERS")
    return Path(given or Path(__file__).resolve().parents[2] / ".venv-peers").resolve()


def python_of(name: str) -> Path:
    """The interpreter of a named environment, which is rebuilt if its requirements have changed."""
    folder = home() / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Written last, so that an interrupted installation does not pass for a whole one.
    bare = _WITHOUT_DEPENDENCIES.get(name, ())
    receipt, wanted = folder / "installed.txt", "\n".join((*REQUIREMENTS[name], *bare))
    if not (python.exists() and receipt.is_file() and receipt.read_text() == wanted):
        if version := _PYTHON_VERSIONS.get(name):
            run([_base_python(version, folder.parent), "-m", "venv", "--clear", folder])
        else:
            venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
        run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[name]])
        if bare:
            run([python, "-m", "pip", "install", "--quiet", "--no-deps", *bare])
        receipt.write_text(wanted)
    return python


def _base_python(version: str, folder: Path) -> Path:
    """One that is installed, or else conda-forge's."""
    fetched = folder / f"python{version}"
    python = fetched / ("python.exe" if os.name == "nt" else "bin/python")
    for candidate in (*_installed_pythons(version), python):
        # A shim of pyenv's is on PATH even where it refuses to run, and Debian ships Python without pip.
        trial = [candidate, "-c", "import ensurepip"]
        if candidate.exists() and subprocess.run(trial, capture_output=True).returncode == 0:
            return candidate
    if not shutil.which("micromamba"):
        raise NoPythonError(f"there is no Python {version} on PATH or in pyenv, nor micromamba to fetch one")
    run(["micromamba", "create", "-y", "-p", fetched, "-c", "conda-forge", f"python={version}"])
    return python


def _installed_pythons(version: str) -> Iterator[Path]:
    if found := shutil.which(f"python{version}"):
        yield Path(found)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"))


def call(name: str, script: Path, function: str, *arguments: Any) -> Any:
    """Call a function of a script in a named environment. Plain values and NumPy arrays pass both ways."""
    with tempfile.TemporaryDirectory() as folder:
        letter = Path(folder) / "letter.pickle"
        letter.write_bytes(pickle.dumps(arguments))
        run([python_of(name), "-I", "-c", _CALL, script, function, letter])
        return pickle.loads(letter.read_bytes())


def run(command: list[str | Path]) -> str:
    """The standard output of a command, which sees nothing of this process's packages."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        shown = " ".join(map(str, command))
        raise RuntimeError(f"`{shown}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


if __name__ == "__main__":
    for each in sys.argv[1:]:
        print(python_of(each))
