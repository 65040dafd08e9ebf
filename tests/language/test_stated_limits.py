"""What exceeds a limit is refused quickly, and before it is allocated."""

import time
import tracemalloc

import pytest

import thrindex
from thrindex import limits


def model(items, T=1):
    return f"use std.neurons: LIF\nmodel M {{ dt = 1 ms, T = {T}, output o: sum[1]\n{items}\n}}"


def lines(count, template):
    return "\n".join(template.format(n=n, next=n + 1) for n in range(count)) + "\n"


def with_neuron(items):
    return f"neuron N {{ {items} }}\n" + model("layer n: N[1]")


def equations(count):
    derivatives = lines(count, "s{n}' = 0")
    return with_neuron(f"{lines(count, 'state s{n}')} dynamics exact {{ {derivatives} }}")


BEYOND = {
    "brackets nest too deeply": model(f"let a = {'(' * 5000}1{')' * 5000}"),
    "expression nests too deeply": model(f"let a = {'-' * 5000}1"),
    "100 levels": model(lines(500, "let a{n} = a{next}") + "let a500 = 1"),
    "too much code": lines(40, "fn f{n}(x) = f{next}(x) + f{next}(x)")
    + "fn f40(x) = x\n"
    + model("let a = f0(1)"),
    "too many axes": model(f"let a = reshape(1, {[1] * (limits.AXES + 1)})"),
    "on 8 axes": model(f"layer h: sum{[1] * (limits.AXES + 1)}"),
    "too many layers": model(lines(limits.LAYERS, "layer h{n}: N[1]")),
    "134,217,728 neurons": model(f"layer h: sum[{limits.NEURONS + 1}]"),
    "2,147,483,647 elements": model(f"let a = range({limits.ELEMENTS + 1})"),
    "10,000,000,000 synapses would need 74.5 GiB": model(
        "layer h: sum[100_000]\nconnect h -> h { weights = normal(0, 1) }"
    ),
    "1,099,511,627,776 steps": model("", T=limits.STEPS + 1),
    "1,048,576 steps": model(f"connect o -> o {{ weights = 1, delay = {limits.DELAY_STEPS + 1} }}"),
    "16,777,216 steps": with_neuron(f"spike when true, refractory {limits.COUNT + 1} steps"),
    "too many equations": equations(limits.COUPLED_STATES + 1),
}
AT_THE_LIMIT = [
    model(f"let a = {'(' * 99}1{')' * 99}"),
    model(f"let a = {'abs(' * 99}1{')' * 99}"),
    model(f"let a = {'[0][' * 98}0{']' * 98}"),
    model(f"let a = {' + '.join('1' * 2000)}"),
    model(f"layer h: sum{[1] * limits.AXES}"),
    model("", T=limits.STEPS),
    model("").replace("1 ms", "1 fs"),
    model("").replace("1 ms", "1e9 s"),
    model(f"connect o -> o {{ weights = 1, delay = {limits.DELAY_STEPS} }}"),
    with_neuron(f"spike when true, refractory {limits.COUNT} steps"),
    equations(limits.COUPLED_STATES),
]


@pytest.mark.parametrize("words", BEYOND)
def test_beyond_a_limit(words, refusal):
    start = time.process_time()
    fault = refusal(BEYOND[words])
    assert time.process_time() - start < 10
    assert [each.code for each in fault.diagnostics] == ["E0027"]
    assert words in str(fault)
    assert len(str(fault)) < 1000


@pytest.mark.parametrize("text", AT_THE_LIMIT, ids=range(len(AT_THE_LIMIT)))
def test_at_a_limit(text, build):
    assert build(text).output_shape == (1,)


def test_a_huge_source(tmp_path):
    (tmp_path / "m.thr").write_bytes(b"#" * (limits.SOURCE_BYTES + 1))
    with pytest.raises(thrindex.Error, match=r"(?s)E0027.*4\.0 MiB"):
        thrindex.compile(tmp_path / "m.thr")


def test_a_long_chain_of_imports(refusal, tmp_path):
    for n in range(limits.NESTING + 1):
        (tmp_path / f"m{n}.thr").write_text(f"use m{n + 1}: f{n + 1}\nfn f{n}() = 1")
    assert "imports nest too deeply" in str(refusal("use m0: f0"))


@pytest.mark.parametrize(
    ("items", "words"),
    [
        (
            "layer h: sum[100_000]\nconnect h -> h { pattern = random(0.1), weights = 1, delay = dt }",
            "100,001 neurons and 1,000,000,000 synapses would need 7.5 GiB",
        ),
        (
            "layer h: sum[10_000]\n" + "connect h -> h { weights = normal(0, 1), delay = dt }\n" * 10,
            "1,000,000,000 synapses would need 7.5 GiB",
        ),
        (
            lines(9, "layer h{n}: LIF[50_000_000](v = rand())"),
            "450,000,001 neurons and 0 synapses would need",
        ),
        ("let a = range(20_000) + reshape(range(20_000), [-1, 1])", "[20000, 20000] would need 8.9 GiB"),
        (
            "layer h: sum[20_000]\nconnect h -> h { pattern = random(1e-6), weights = orthogonal() }",
            "orthogonal matrix of shape [20000, 20000] would need 3.0 GiB",
        ),
    ],
    ids=["one connection", "many that each fit", "layers", "an array", "the whole of a sparse matrix"],
)
def test_what_memory_cannot_hold_is_refused_before_allocation(items, words, refusal, build, monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 2 << 30)
    build(model(""))
    tracemalloc.start()
    try:
        fault = refusal(model(items))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fault.code == "E0027"
    assert words in str(fault)
    assert "2.0 GiB" in str(fault)
    assert peak < 20 << 20


@pytest.mark.parametrize("pattern", ["random(dt / 1 ms)", "pairs([0, 1], [1, 0] * floor(dt / 1 ms))"])
def test_a_pattern_that_leaves_its_range_at_another_dt(pattern, tmp_path):
    text = model(f"layer h: sum[2]\nconnect h -> h {{ pattern = {pattern}, weights = 1, delay = dt }}", T=2)
    with pytest.raises(thrindex.Error, match="E0121"):
        thrindex.compile(tmp_path / "m.thr", text=text, dt="2 ms")
