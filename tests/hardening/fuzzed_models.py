"""Fuzz cases that end in a model: programs and artifacts. What is accepted is then put to use."""

import hashlib
import io
import json
import math
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import mutations
import numpy as np
import program_fuzzer
from store_artifacts import STORED

import thrindex
from thrindex import cli
from thrindex.artifact.archive import network_digest
from thrindex.ir.recipe import Recipe
from thrindex.ir.target import Target

CHAIN = """use std.neurons: LIF
model Chain {
    dt = 1 ms, T = 6
    input x: spikes[3]
    layer h: LIF[4](tau_syn = 2 ms, tau_mem = learn(8 ms, min = 3 ms))
    output y: LIF[2]
    connect x -> h { weights = learn(normal(0.5, 0.2)), bias = 0.1 }
    connect h -> y { weights = learn(uniform(0, 1)) }
    train { initial_activity = 0 }
}"""
FOR_LOIHI = CHAIN.replace("LIF[2]", "LIF[2](reset = zero)").replace("2 ms,", "2 ms, reset = zero,")
_COMMANDS = [
    "inspect {}",
    "inspect {} --json",
    "build {} -o out.thx --dt 0.5ms",
    "build {} -o out.thx --dt 2ms --round-delays",
    "import {} -o out.thr",
    *(f"export {{}} --to {kind} -o out.json" for kind in ("xylo", "thx-json")),
    "export {} --to nir --lossy -o out.nir",
    "export {} --to netx -o out.net",
]
_RUNNING = [
    "run {}",
    "train {} --data data.npz -o out.thx --epochs 1 --threads 1",
    *(f"build {{}} -o out.thx --target {name}" for name in ("int8", "loihi2", "xylo_audio2", "spinnaker2")),
]
_LEFT_OUT = {
    "layers": {"late": 1, "start": 1, "integers": []},
    "connections": {"order": "source"},
    "graph": {"args": [0], "attr": [0], "dimension": {"s": "1/3"}},
    "input": {"bin": "1/500", "max_count": 2, "is_assumed": True},
    "states": {"hidden": True, "unless_refractory": True, "choices": ["a"]},
    "parameters": {"choices": ["a", "b"]},
    "neurons": {"refractory": 1},
    "recipe": Recipe()._asdict(),
    "target": dict.fromkeys(Target._fields[2:], 2)
    | {"dt": "1/500", "chip": "loihi", "delay_fallback": "emulate"},
    "resolved": {"any_length": True, "advisories": ["a"]},
}
"""By the record that has them, values for the fields that a manifest omits while at their defaults."""


def thrc(line):
    """A command's exit status. What it prints must be text that a terminal can take."""
    sink = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with redirect_stdout(sink), redirect_stderr(sink):
        status = cli.main(line.split())
    assert status in (0, 1)
    return status


def is_small(model):
    """Whether to run it in full is quick. Much that is accepted is rightly slow, such as T = 2^40."""
    cells = max(math.prod(each.shape) for each in (*model.network.layers, *model.design.layers))
    late = max(layer.late for layer in model.network.layers)
    return max(cells, math.prod(model.input_shape or ()), model.T, model.design.steps, late) <= 300


def fed(model, backend):
    x = 5 if model.input_shape is None else np.ones((5, *model.input_shape), np.uint8)
    try:
        return model.stream(backend=backend).feed(x).tobytes()
    except thrindex.Error as fault:
        return fault.code


def use(rng, model, share_compiled):
    """Run it in the interpreter and sometimes natively, and put one command to it."""
    model.save("used.thx")
    if is_small(model):
        expected = fed(model, "interpreter")
        if rng.random() < share_compiled:
            assert fed(model, "native") in (expected, "E0027")
            if model.input_shape:
                np.savez("data.npz", x=np.ones((3, model.T, *model.input_shape), "u1"), y=[0, 1, 0])
            thrc(rng.choice(_RUNNING).format("used.thx"))
            return
    thrc(rng.choice(_COMMANDS).format("used.thx"))


@cache
def _arrays():
    program_fuzzer.write_arrays(Path())


def program(rng):
    _arrays()
    text = program_fuzzer.program(rng.getrandbits(48))
    Path("case.thr").write_text(text)
    model = program_fuzzer.compiled(text, Path())
    if rng.random() < 0.1:
        model.save("case.thx")
        try:
            model = thrindex.load("case.thx")
        except thrindex.Error as fault:
            raise AssertionError(f"what was built does not open: {fault}") from None
        use(rng, model, 0.05)


@cache
def _artifacts():
    built = (STORED / "built.thr").read_text()
    xylo = CHAIN.replace(", bias = 0.1", "").replace("LIF[2]", "LIF[2](tau_syn = 2 ms)")
    contents = [path.read_bytes() for path in sorted(STORED.glob("*.thx"))]
    for text, target in ((CHAIN, None), (built, None), (xylo, "xylo_audio2"), (FOR_LOIHI, "loihi2")):
        thrindex.compile("seed.thr", target, text=text).save("seed.thx")
        contents.append(Path("seed.thx").read_bytes())
    return contents


@cache
def _digest(number):
    Path("seed.thx").write_bytes(_artifacts()[number])
    return network_digest(thrindex.load("seed.thx").network)


def damaged_artifact(rng):
    number = rng.randrange(len(_artifacts()))
    Path("case.thx").write_bytes(mutations.of_bytes(rng, _artifacts()[number]))
    assert network_digest(thrindex.load("case.thx").network) == _digest(number)


@cache
def _entries(number):
    with zipfile.ZipFile(io.BytesIO(_artifacts()[number])) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def resealed_artifact(rng):
    entries = dict(_entries(rng.randrange(len(_artifacts()))))
    manifest = json.loads(entries["manifest.json"])
    half = rng.choice(["model", "resolved"])
    for _ in range(rng.choice([1, 1, 1, 2])):
        _change(rng, manifest, half, entries)
    manifest["checksums"] = {
        name: hashlib.sha256(entries[name]).hexdigest() for name in manifest["checksums"]
    }
    entries["manifest.json"] = json.dumps(manifest).encode()
    entries["manifest.sha256"] = hashlib.sha256(entries["manifest.json"]).hexdigest().encode()
    with zipfile.ZipFile("case.thx", "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    use(rng, thrindex.load("case.thx"), 0.12)


def _change(rng, manifest, half, entries):
    kind, tree = rng.random(), manifest[half]
    if kind < 0.7:
        mutations.of_json(rng, tree)
        return
    if kind < 0.85:
        tree.setdefault(*(("recipe", {}) if half == "model" else ("target", {"name": "chip"})))
    found = [
        (path, owner[key]) for path, group in mutations.places({half: tree}).items() for owner, key in group
    ]
    if kind < 0.85:
        records = {}
        for path, value in found:
            if isinstance(value, dict) and (name := path[-1] or path[-2]) in _LEFT_OUT:
                records.setdefault(name, []).append(value)
        name = rng.choice(list(records))
        field = dict([rng.choice(list(_LEFT_OUT[name].items()))])
        field = json.loads(json.dumps(field))
        if rng.random() < 0.6:
            mutations.of_json(rng, field)
        rng.choice(records[name]).update(field)
    elif names := [name for path, name in found if path[-1] == "tensor" and str(name) in entries]:
        name, content = rng.choice(names), io.BytesIO()
        np.save(content, mutations.of_array(rng, np.load(io.BytesIO(entries[name]))))
        entries[name] = content.getvalue()
