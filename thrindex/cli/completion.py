"""`thrc completion`. The script holds every name, so pressing Tab starts no Python."""

import re
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from thrindex.cli.arguments import command_line
from thrindex.diagnostics import Code
from thrindex.optional import optional
from thrindex.targets.catalogue import standard_targets

_NAMES = ("thrc", "thrindex", "thx")
_PATH = re.compile(r"FILE|DATA|PATH|DIR|OUT|.*\.[a-z]+")
"""How the help writes an argument that is a path."""


def execute(arguments: Namespace) -> None:
    shtab = optional("shtab", "completion", "shell completion")
    called = Path(sys.argv[0]).stem
    parser = command_line(called if called in _NAMES else "thrc")
    known = {"target": [*standard_targets()], "code": [code.value for code in Code]}
    for action in _actions(parser):
        if action.dest in known:
            action.choices = known[action.dest]
        elif action.type is Path or _PATH.fullmatch(str(action.metavar)):
            vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, arguments.shell))


def _actions(parser: ArgumentParser) -> Iterator[Action]:
    for action in parser._actions:
        yield action
        if action.dest == "command" and isinstance(action.choices, dict):
            for command in action.choices.values():
                yield from _actions(command)
