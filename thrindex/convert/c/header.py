"""The C header of an exported model."""

import re
import textwrap
from typing import Any

from thrindex.codegen.standalone.interface import MEANINGS, Status
from thrindex.convert.c.manifest import Manifest
from thrindex.diagnostics import shape_text

_PURPOSES = {
    "init": "Go to step 0. Give sizeof(*state) as state_bytes. Noise depends on seed and sample.",
    "step": "Take one step. Each array holds one frame.",
    "run": "Take some steps, from wherever the state is. Each array holds a frame for each step.",
}


def c_type(element: str) -> str:
    return {"float32": "float", "float64": "double"}.get(element, f"{element}_t")


def comment(text: str) -> str:
    """Whatever the model's names hold, they can neither end this nor join it to the next line."""
    plain = re.sub(r"[^ -~]|[*?\\]", lambda found: f"<U+{ord(found[0]):04X}>", text)
    return "/* " + "\n   ".join(textwrap.wrap(plain, 100, break_on_hyphens=False)) + " */"


def header_text(manifest: Manifest) -> str:
    name, sizes = manifest["name"], manifest["bytes"]
    upper = name.upper()

    def parameter(each: dict[str, Any]) -> str:
        kind = f"{name}_state" if each["type"] == "state" else c_type(each["type"])
        return f"{'const ' * each['const']}{kind} {'*' * each['pointer']}{each['name']}"

    lines = [
        comment(f"Written by {manifest['written_by']}, with the object that it describes. Do not edit."),
        comment(
            f"The model {manifest['model']}, built for {manifest['target']}, "
            f"as code for {manifest['cpu']} on "
            f"{manifest['triple']}. Its decoder is {manifest['decoder']}."
        ),
        f"#ifndef THRINDEX_{name}_H\n#define THRINDEX_{name}_H\n\n#include <stdint.h>\n",
        '#ifdef __cplusplus\nextern "C" {\n#endif\n',
        f"#define {upper}_DT_MS {manifest['dt_ms']!r}",
        f"#define {upper}_STEPS {manifest['steps']} /* In a sample. A run may take any number. */",
        f"#define {upper}_LATENCY_STEPS {manifest['latency_steps']} /* How late the output is. */",
        f"#define {upper}_STATE_BYTES {sizes['state']}",
        f"#define {upper}_STACK_BYTES {sizes['stack']} /* The most that a call uses. */\n",
    ]
    for array in manifest["arrays"]:
        lines += [
            comment(f"A frame of {array['name']}: {array['source']}, {shape_text(array['shape'])} by rows."),
            f"typedef {c_type(array['type'])} {name}_{array['name']}_t;",
            f"#define {upper}_{array['name'].upper()}_SIZE {array['size']}\n",
        ]
    lines += [
        "/* What every function returns. */\nenum {",
        ",\n".join(
            f"    /* {MEANINGS[Status[status]]} */\n    {upper}_{status} = {value}"
            for status, value in manifest["statuses"].items()
        ),
        "};\n",
        "/* All that changes. It may be copied, and belongs to one thread at a time. */",
        f"typedef struct {{\n    uint64_t opaque[{upper}_STATE_BYTES / 8];\n}} {name}_state;\n",
    ]
    for symbol, parameters in manifest["functions"].items():
        lines += [
            f"/* {_PURPOSES[symbol.removeprefix(f'{name}_')]} */",
            f"int32_t {symbol}({', '.join(map(parameter, parameters))});\n",
        ]
    return "\n".join([*lines, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n"])
