"""The arguments of the commands that train."""

from thrindex.cli.arguments.common import Commands


def add_commands(commands: Commands) -> None:
    pass
