"""The arguments of the commands that draw."""

from thrindex.cli.arguments.common import Commands


def add_commands(commands: Commands) -> None:
    pass
