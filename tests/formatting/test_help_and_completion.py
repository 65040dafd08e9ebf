"""Each help has an example that the command accepts, and real shells complete with `thrc completion`."""

import os
import select
import shlex
import shutil
import subprocess
import sys

import pytest

from thrindex.cli import main
from thrindex.cli.arguments import command_line, parse_arguments

COMMANDS = next(action.choices for action in command_line()._actions if action.dest == "command")
TYPED = {
    "thrc insp": "thrc inspect",
    "thrc fmt --ch": "thrc fmt --check",
    "thrc fmt dig": "thrc fmt digits.thr",
    "thrc run dig": "thrc run digits.thr",
    "thrc run digits.thr --input rec": "thrc run digits.thr --input recording.npy",
    "thrc run digits.thr --output rec": "thrc run digits.thr --output recording.npy",
    "thrc build digits.thr --emit ll": "thrc build digits.thr --emit llvm",
    "thrc build digits.thr --target loi": "thrc build digits.thr --target loihi2",
    "thrc explain W0": "thrc explain W000",
}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_help_ends_in_an_example_that_parses(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    example = capsys.readouterr().out.splitlines()[-1]
    label, program, *arguments = shlex.split(example.partition(" > ")[0])
    assert (label, program) == ("example:", "thrc")
    assert parse_arguments(arguments).command == (command or "run")


@pytest.fixture
def script(tmp_path, capsys):
    def write(shell):
        assert main(["completion", shell]) == 0
        (tmp_path / "script").write_text(capsys.readouterr().out)
        (tmp_path / "digits.thr").touch()
        (tmp_path / "recording.npy").touch()

    return write


def after_tab(command, set_up, folder):
    """Press Tab after each line at a real prompt, and have the shell write down what the line became."""
    ours, theirs = os.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "dumb", "PS1": "ready> "}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams) as shell:
        try:
            for line in (
                f'thrc() {{ echo thrc "$@" >> lines; }}; {set_up}',
                *(f"{each}\t" for each in TYPED),
                "",
            ):
                shown = b""
                while b"ready> " not in shown.rpartition(b"\n")[2]:
                    assert select.select([ours], [], [], 60)[0], shown
                    shown += os.read(ours, 4096)
                os.write(ours, f"{line}\n".encode())
        finally:
            shell.kill()
    os.close(ours)
    os.close(theirs)
    return (folder / "lines").read_text().splitlines()


def assert_completed(lines):
    assert len(lines) == len(TYPED)
    assert [line[: len(wanted)] for line, wanted in zip(lines, TYPED.values(), strict=True)] == [
        *TYPED.values()
    ]


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash on a terminal")
def test_bash(script, tmp_path):
    script("bash")
    assert_completed(after_tab(["bash", "--norc", "-i"], "source ./script", tmp_path))


@pytest.mark.slow
def test_zsh(script, program, tmp_path):
    script("zsh")
    set_up = "mv script _thrc; fpath+=$PWD; autoload -U compinit; compinit -u"
    assert_completed(after_tab([program("zsh"), "-f", "-i"], set_up, tmp_path))


@pytest.mark.slow
def test_fish(script, program, tmp_path):
    script("fish")
    for typed, wanted in TYPED.items():
        asked = f"function thrc; end; source ./script; complete -C {shlex.quote(typed)}"
        command = [program("fish"), "--no-config", "-c", asked]
        offered = subprocess.check_output(
            command, cwd=tmp_path, text=True, env={**os.environ, "HOME": str(tmp_path)}
        )
        assert offered.startswith(wanted.split()[-1]), typed
