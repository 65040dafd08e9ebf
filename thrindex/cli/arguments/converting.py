"""The arguments of the commands that read and write other tools' models."""

from pathlib import Path

from thrindex.cli.arguments.common import Commands, add_definitions, add_model, command, file_ending

PRODUCERS = ("snntorch", "norse", "spikingjelly", "sinabs", "rockpool", "spyx")


def add_commands(commands: Commands) -> None:
    read = command(
        commands,
        "import",
        "turn a NIR graph, a netx network or a .thx artifact into .thr source",
        "braille.nir -o braille.thr --dt 0.1ms --like snntorch",
    )
    read.add_argument("file", metavar="FILE", type=Path, help=".nir, .thx, or netx (.net, .h5, .hdf5)")
    read.add_argument(
        "-o",
        "--output",
        metavar="OUT.thr",
        type=file_ending(".thr"),
        required=True,
        help="the source to write; its arrays are written beside it",
    )
    read.add_argument("--dt", metavar="TIME", help="the time step that the network was made for, as 0.1ms")
    read.add_argument(
        "--like", type=str.lower, choices=PRODUCERS, help="step a NIR graph's neurons as this tool does"
    )
    read.add_argument(
        "--reset", choices=["subtract", "zero"], help="the reset that a NIR graph was trained with"
    )
    read.add_argument("--signal", action="store_true", help="a NIR graph's input is real values, not spikes")
    add_definitions(read)

    write = command(
        commands,
        "export",
        "write a model in another tool's format, or as a C library",
        "digits.thr --to nir -o digits.nir",
    )
    add_model(write)
    write.add_argument(
        "--to", choices=["c", "nir", "netx", "xylo", "thx-json"], required=True, help="the format"
    )
    write.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help="the file to write")
    write.add_argument(
        "--lossy",
        action="store_true",
        help="write NIR even where other tools would miss something, such as a subtracting reset",
    )
    library = write.add_argument_group(
        "for --to c, where OUT is an object (.o, .obj) or a library (.a, .lib)"
    )
    library.add_argument(
        "--triple", help="the system to compile for, as thumbv7em-none-eabihf; default this one"
    )
    library.add_argument(
        "--cpu", help="as cortex-m4, rv32imac, x86-64-v3 or host; default the system's oldest"
    )
    library.add_argument("--features", metavar="+A,-B", help="LLVM's features to add or remove, as +simd128")
    library.add_argument(
        "--abi", help="the calling convention on RISC-V, as ilp32, if not the processor's own"
    )
    library.add_argument("--name", help="the prefix of every C name; default that of OUT")
    library.add_argument(
        "--record", metavar="NAME", action="append", help="a further output: a layer, or a state as hidden.v"
    )
    library.add_argument(
        "--fast", action="store_true", help="take steps in blocks: faster long runs, for a much larger state"
    )
