"""An installed copy works on its own, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
NEEDED = {"lark", "llvmlite", "numpy", "rich"}
USING = """import sys
before = set(sys.modules)
from thrindex.cli import main
assert not any(main(line.split()) for line in ("check owl.thr", "build owl.thr", "run owl.thx -i input.npy"))
new = {name for name, module in sys.modules.items() if hasattr(module, "__file__")} - before
print(*{name.partition(".")[0] for name in new} - sys.stdlib_module_names)"""


def run(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-q", "-w", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def test_checking_building_and_running_import_only_what_a_plain_install_has(tmp_path):
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {re.match(r"[\w-]+", each)[0] for each in required} == NEEDED
    example = shutil.copytree(ROOT / "examples" / "sound_localisation", tmp_path / "example")
    imported = run(sys.executable, "-c", USING, cwd=example).splitlines()[-1].split()
    # `rich` is for terminals only.
    assert {name for name in imported if not name.startswith("_")} == NEEDED - {"rich"} | {"thrindex"}


@pytest.mark.slow
@pytest.mark.parametrize("origin", [wheel, git_url])
def test_it_runs_an_example_with_only_its_four_dependencies(origin, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "pip", "install", "-q", origin(tmp_path), cwd=tmp_path)
    example = shutil.copytree(ROOT / "examples" / "sound_localisation", tmp_path / "example")
    run(scripts / "thrc", "build", "owl.thr", cwd=example)
    for name in ("thrc", "thrindex", "thx"):
        assert "prediction           6" in run(
            scripts / name, "run", "owl.thx", "-i", "input.npy", cwd=example
        )
    assert "E0102" in run(scripts / "thrc", "explain", "E0102", cwd=example)
    installed = {
        line.split("==")[0].lower()
        for line in run(scripts / "pip", "list", "--format=freeze", cwd=example).split()
    }
    needed_by_rich, own = {"pygments", "markdown-it-py", "mdurl"}, {"pip", "setuptools", "thrindex"}
    assert installed - needed_by_rich - own == NEEDED
    for line in ("plot owl.thx -o owl.svg", "export owl.thx --to nir --lossy -o owl.nir", "lsp"):
        command = [scripts / "thrc", *line.split()]
        done = subprocess.run(command, cwd=example, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert (done.returncode, "E0028" in done.stderr) == (1, True), done.stderr
