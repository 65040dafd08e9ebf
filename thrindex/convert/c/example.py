"""The example program of an exported model."""

import zlib
from string import Template

from thrindex.convert.c.manifest import WRITER, Manifest

_PROGRAM = Template("""\
/* $purpose

       cc $example $library -o $name
*/
#include <stdio.h>

#include "$name.h"

static ${name}_state state;
$buffers
$reader
int main(void) {
    int32_t status = ${name}_init(&state, sizeof state, /* seed */ 0, /* sample */ 0);
    for (long long step = 0; status == ${NAME}_OK && $going; step++) {
        status = ${name}_step(&state, $arguments);
        if (status != ${NAME}_OK) break;
        for (int i = 0; i < ${NAME}_OUTPUT_SIZE; i++)
            printf("%.${digits}g%c", (double)output[i], i + 1 < ${NAME}_OUTPUT_SIZE ? ' ' : '\\n');
    }
    if (status != ${NAME}_OK) fprintf(stderr, "stopped with status %d; see $name.h\\n", (int)status);
    return (int)status;
}
""")
_READER = Template("""
/* Returns 0 at the end of the input. */
static int read_frame(int32_t *status) {
    for (int i = 0; i < ${NAME}_INPUT_SIZE; i++) {
        double value;
        int found = scanf("%lf ,", &value);
        if (found == EOF && i == 0) return 0;
        if (found != 1$invalid) {
            *status = ${NAME}_BAD_INPUT;
            return 0;
        }
        input[i] = (${name}_input_t)value;
    }
    return 1;
}
""")


def example_text(manifest: Manifest, example: str, library: str) -> str:
    name, types = manifest["name"], {array["name"]: array["type"] for array in manifest["arrays"]}
    names = {"name": name, "NAME": name.upper()}
    if "input" in types:
        purpose = (
            "Reads frames of input, as numbers with spaces or commas between, and prints the output of each."
        )
        invalid = " || !(value >= 0 && value <= 255) || value != (int)value" * (types["input"] == "uint8")
        reader, going = _READER.substitute(names, invalid=invalid), "read_frame(&status)"
    else:
        purpose, reader, going = "Prints the output of each step.", "", f"step < {name.upper()}_STEPS"
    buffers = (f"static {name}_{each}_t {each}[{name.upper()}_{each.upper()}_SIZE];" for each in types)
    body = _PROGRAM.substitute(
        names,
        purpose=purpose,
        example=example,
        library=library,
        buffers="\n".join(buffers),
        reader=reader,
        going=going,
        arguments=", ".join(types),
        digits=9 if types["output"] == "float32" else 17,
    )
    return _first_line(body.encode()) + body


def is_unedited(content: bytes) -> bool:
    first, _, body = content.replace(b"\r\n", b"\n").partition(b"\n")
    return first + b"\n" == _first_line(body).encode()


def _first_line(body: bytes) -> str:
    return f"/* Written by {WRITER} ({zlib.crc32(body):08x}), which leaves it alone once it is edited. */\n"
