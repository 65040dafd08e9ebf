"""The arguments of the commands that help with writing source."""

from pathlib import Path

from thrindex.cli.arguments.common import Commands, command


def add_commands(commands: Commands) -> None:
    fmt = command(commands, "fmt", "lay out source files in the one style", "--check examples")
    fmt.add_argument(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="a .thr file, a folder of them, or - to format standard input to standard output",
    )
    fmt.add_argument("--check", action="store_true", help="write nothing, and fail if a file would change")

    lsp = command(commands, "lsp", "serve an editor over standard input and output", "--stdio")
    lsp.add_argument("--stdio", action="store_true", help="changes nothing; some editors pass it")

    completion = command(
        commands, "completion", "print the script with which a shell completes commands", "bash > thrc.bash"
    )
    completion.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell that will read it")
