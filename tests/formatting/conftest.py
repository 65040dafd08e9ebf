"""Programs that the slow tests run."""

import shutil
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / ".venv-tools"


@pytest.fixture(scope="session")
def program():
    """Finds one on PATH, or else installs conda-forge's."""

    def find(name):
        found = shutil.which(name) or shutil.which(name, path=TOOLS / name / "bin")
        if found is None:
            if not shutil.which("micromamba"):
                pytest.skip(f"there is no {name}, nor micromamba to fetch it")
            command = ["micromamba", "create", "-qy", "-p", TOOLS / name, "-c", "conda-forge", name]
            subprocess.run(command, check=True)
        return found or TOOLS / name / "bin" / name

    return find
