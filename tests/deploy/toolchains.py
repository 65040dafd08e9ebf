"""Link an exported model with each system's own tools, run it, and compare it with the interpreter."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from deployed_models import SAMPLE, SEED

from thrindex.convert.c import write_c

HERE = Path(__file__).parent
STRICT = "-O1 -std=c99 -Wall -Wextra -Werror"
BARE = "-ffreestanding -nostdlib -static -DBARE"
ARM, RISCV = f"arm-none-eabi-gcc {BARE}", f"riscv64-unknown-elf-gcc {BARE} -mno-relax"
THUMB = "qemu-arm -cpu cortex-a7"
"""qemu-user 7 cannot start a Cortex-M, but this has its instructions. The board has the core itself."""


class System(NamedTuple):
    options: dict
    compiler: str
    emulator: str = ""


SYSTEMS = {
    "host": System({}, "gcc"),
    "valgrind": System({}, "gcc -DON_HEAP", "valgrind -q --error-exitcode=99"),
    "aarch64": System(
        {"triple": "aarch64-linux-gnu"},
        f"clang --target=aarch64-linux-gnu -fuse-ld=lld {BARE}",
        "qemu-aarch64",
    ),
    "cortex-m4": System(
        {"triple": "thumbv7em-none-eabihf"}, f"{ARM} -mcpu=cortex-m4 -mfloat-abi=hard", THUMB
    ),
    "cortex-m4-board": System(
        {"triple": "thumbv7em-none-eabihf"},
        f"{ARM} -mcpu=cortex-m4 -mfloat-abi=hard -DBOARD -Wl,--section-start=.vectors=0",
        "qemu-system-arm -M mps2-an386 -display none -nodefaults -semihosting -kernel",
    ),
    "cortex-m0": System({"triple": "arm-none-eabi", "cpu": "cortex-m0"}, f"{ARM} -mcpu=cortex-m0", THUMB),
    "cortex-a7": System(
        {"triple": "armv7-none-eabihf", "cpu": "cortex-a7"},
        f"{ARM} -mcpu=cortex-a7 -mfloat-abi=hard",
        "qemu-arm -cpu cortex-a7",
    ),
    "rv32imac": System(
        {"triple": "riscv32-unknown-elf"}, f"{RISCV} -march=rv32imac -mabi=ilp32", "qemu-riscv32"
    ),
    "rv32imafc": System(
        {"triple": "riscv32-unknown-elf", "cpu": "rv32imafc"},
        f"{RISCV} -march=rv32imafc -mabi=ilp32f",
        "qemu-riscv32",
    ),
    "rv64gc": System({"triple": "riscv64-unknown-elf"}, RISCV, "qemu-riscv64"),
    "wasm32": System({"triple": "wasm32"}, "wasm-ld", "node"),
    "wasm32-simd": System({"triple": "wasm32", "features": "+simd128"}, "wasm-ld", "node"),
}


def tool(command, folder, given=b"", status=0):
    if "/" not in str(command[0]) and not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, timeout=120, check=False)
    assert done.returncode == status, done.stderr.decode()
    return done.stdout


def check(case, system, folder, **more):
    """Returns the manifest."""
    options, compiler, emulator = SYSTEMS[system]
    write_c(case.model, folder / "libm1.a", record=case.record, **options | more)
    manifest = json.loads((folder / "m1_manifest.json").read_text())
    arrays, steps = manifest["arrays"], case.model.T
    given = b"" if case.x is None else case.x.astype(arrays[0]["type"]).tobytes()
    if compiler == "wasm-ld":
        exports = [f"--export={name}" for name in (*manifest["functions"], "__heap_base")]
        tool([compiler, "--no-entry", *exports, "libm1.a", "-o", "m1.wasm"], folder)
        command = [HERE / "harness.js", *map(str, (steps, SEED, SAMPLE))]
    else:
        each = " ".join(f"X({array['name']}, {array['name'].upper()})" for array in arrays)
        defines = [f"-DARRAYS(X)={each}", f"-DSEED={SEED}u", f"-DSAMPLE={SAMPLE}"]
        libraries = ["-L.", "-lm1", *["-lgcc"] * ("clang" not in compiler)]
        tool([*f"{compiler} {STRICT} -I. -o m1".split(), *defines, HERE / "harness.c", *libraries], folder)
        command = [folder / "m1"]
    expected = case.expected()
    (folder / "given").write_bytes(given)
    found = tool([*emulator.split(), *command], folder, given, status=int(expected is None))
    found = (folder / "found").read_bytes() if "BOARD" in compiler else found
    if expected is not None:
        outputs = [array for array in arrays if array["name"] != "input"]
        for array, wanted in zip(outputs, expected, strict=True):
            wanted = wanted.astype(array["type"]).tobytes()
            assert found[: len(wanted)] == wanted, array
            found = found[len(wanted) :]
        (stack_bytes,) = np.frombuffer(found, "<u4")
        assert stack_bytes <= manifest["bytes"]["stack"], (stack_bytes, manifest["bytes"])
        assert stack_bytes > 0 or emulator.startswith(("node", "valgrind"))
    return manifest
