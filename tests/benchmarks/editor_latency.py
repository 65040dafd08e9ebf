"""From sending an edit to `thrc lsp` until its diagnostics are back, over stdio.

python tests/benchmarks/editor_latency.py

Each edit is new to the server, and every other one is a mistake whose diagnostic must come back.
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from timing import ROOT, Unavailable, case

sys.path.append(str(ROOT / "tests" / "editor"))
from lsp_client import connected

ROUNDS = 12


def model(layers):
    lines = ["model Deep {", "    dt = 1 ms", "    T = 100", "    input l0: spikes[32]"]
    for n in range(1, layers + 1):
        keyword = "output" if n == layers else "layer"
        lines += [
            f"    {keyword} l{n}: LIF[32](tau_mem = {10 + n} ms, threshold = 0.5)",
            f"    connect l{n - 1} -> l{n} {{ weights = normal(0, 0.1), delay = {n % 7} ms }}",
        ]
    return "\n".join([*lines, "}", ""])


def workloads():
    """A file, and for each kind of edit the text that it replaces, with a right and a wrong form."""
    in_model = {
        "a layer's value": ("](tau_mem = 20 ms", "](tau_mem = 20.{} ms", "](tau_mem = 0.{} ms"),
        "half a line": ("](tau_mem = 20 ms", "](tau_mem = 21.{} ms", "](tau_mem = 21.{} * "),
        "a name": ("](tau_mem = 20 ms", "](tau_mem = 22.{} ms", "](tau_men = 22.{} ms"),
    }
    dt = {"dt, under every layer": ("dt = 1 ms", "dt = 1 ms / {}", "dt = 1{} s")}
    neuron = {"a neuron": ("beta * a {", "beta * a + {} {{", "beta * a + {} mV {{")}
    used = {"the neuron of every layer": ("g * i else x)", "g * i else x + {})", "g * i else x + {} mV)")}
    library = (ROOT / "stdlib" / "neurons.thr").read_text(encoding="utf-8")
    mixed = library + model((496 - library.count("\n")) // 2)
    yield "neurons and a model", ROOT / "mixed.thr", mixed, in_model | neuron | used | dt
    yield "one model", ROOT / "deep.thr", "use std.neurons: LIF\n" + model(247), in_model | dt
    lets = "".join(f"    let a{n} = {f'a{n - 1}' if n else '20 ms'} * 1.5 / 1.5 + 0 ms\n" for n in range(492))
    chain = "use std.neurons: LIF\n" + model(1).replace("    input", lets + "    input").replace(
        "11 ms", "a491"
    )
    yield "a chain of lets", ROOT / "chain.thr", chain, {"the first": ("20 ms", "20.{} ms", "0.{} ms")}
    try:
        path = case("digits") / "digits.thr"
        yield "cases/digits", path, path.read_text(encoding="utf-8"), in_model | dt
    except Unavailable as reason:
        print(f"skipped: {reason}")


async def milliseconds(client, uri, text, is_wrong):
    started = time.perf_counter()
    found = await client.write(uri, text)
    while is_wrong and not found:
        found = await client.diagnostics(uri)
    elapsed = (time.perf_counter() - started) * 1000
    assert bool(found) == is_wrong, found
    return elapsed


async def main():
    for title, path, text, edits in workloads():
        async with connected(Path(path).parent) as client:
            uri = path.as_uri()
            opening = await milliseconds(client, uri, text, False)
            print(f"{title}, {text.count(chr(10))} lines: opened in {opening:.0f} ms", flush=True)
            for name, (old, *forms) in edits.items():
                assert old in text, old
                times = []
                for number in range(ROUNDS):
                    edited = text.replace(old, forms[number % 2].format(number + 1), 1)
                    times.append(await milliseconds(client, uri, edited, bool(number % 2)))
                    await asyncio.sleep(0.02)
                print(f"  {name:<28} median {statistics.median(times):6.1f} ms, worst {max(times):6.1f} ms")
                await client.write(uri, text)
                await asyncio.sleep(0.6)


if __name__ == "__main__":
    asyncio.run(main())
