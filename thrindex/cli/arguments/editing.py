"""The arguments of the commands that help with writing source."""

from thrindex.cli.arguments.common import Commands


def add_commands(commands: Commands) -> None:
    pass
