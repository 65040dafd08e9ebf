"""The `.thx` file: what is in it, and that nothing else gets through."""

import hashlib
import io
import json
import os
import pickle
import random
import zipfile

import numpy as np
import pytest

import thrindex
from thrindex.artifact.archive import network_digest, read_artifact


@pytest.fixture
def artifact(model, tmp_path):
    model.save(tmp_path / "small.thx")
    return tmp_path / "small.thx"


def rewrite(path, change, reseal=True):
    """Apply `change(manifest, entries)`, as someone with a zip tool and this format's description could."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries["manifest.json"])
    change(manifest, entries)
    if reseal:
        manifest["checksums"] = {
            name: hashlib.sha256(entries[name]).hexdigest() for name in manifest["checksums"]
        }
    if manifest != json.loads(entries["manifest.json"]):
        entries["manifest.json"] = json.dumps(manifest).encode()
    if reseal:
        entries["manifest.sha256"] = hashlib.sha256(entries["manifest.json"]).hexdigest().encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def edit_tensor(entries, reference, change):
    content = io.BytesIO()
    np.save(content, change(np.load(io.BytesIO(entries[reference["tensor"]]))))
    entries[reference["tensor"]] = content.getvalue()


def code_of(path):
    with pytest.raises(thrindex.Error) as caught:
        thrindex.load(path)
    return caught.value.code


def test_it_is_a_plain_zip_of_json_and_arrays(artifact, source):
    with zipfile.ZipFile(artifact) as archive:
        assert {info.compress_type for info in archive.infolist()} == {zipfile.ZIP_STORED}
        manifest = json.loads(archive.read("manifest.json"))
        tensors = [np.load(io.BytesIO(archive.read(name))) for name in manifest["checksums"]]
    summary = [
        manifest[key] for key in ("format_version", "dt_ms", "T", "input_shape", "output_shape", "target")
    ]
    assert summary == [1, 1, 100, [12], [4], "sim"]
    assert sum(np.array_equal(each, np.load(source.with_name("w.npy"))) for each in tensors) == 1


def test_the_same_source_gives_the_same_bytes_wherever_it_stands(artifact, source, tmp_path):
    moved = tmp_path / "elsewhere"
    moved.mkdir()
    source.with_name("w.npy").rename(moved / "w.npy")
    (moved / "other.thr").write_text("# A comment.\n" + source.read_text().replace("    ", "\t"))
    thrindex.compile(moved / "other.thr").save(moved / "other.thx")
    thrindex.load(artifact).save(moved / "again.thx")
    assert (moved / "other.thx").read_bytes() == (moved / "again.thx").read_bytes() == artifact.read_bytes()


def test_it_keeps_the_model_as_authored(artifact):
    from thrindex.passes import lower

    loaded = thrindex.load(artifact)
    assert network_digest(lower(loaded.design)) == network_digest(loaded.network)


def test_any_one_byte_changed_is_refused_or_leaves_the_same_model(artifact):
    original, chooser, codes = artifact.read_bytes(), random.Random(0), set()
    expected = pickle.dumps(read_artifact(artifact))
    directory = original.index(b"PK\x01\x02")
    for position in [*range(64), *range(directory, len(original)), *chooser.sample(range(directory), 1000)]:
        altered = bytearray(original)
        altered[position] ^= chooser.randrange(1, 256)
        artifact.write_bytes(altered)
        try:
            loaded = thrindex.load(artifact)
            assert pickle.dumps((loaded.design, loaded.network)) == expected
        except thrindex.Error as fault:
            codes.add(fault.code)
    assert codes == {"E0009"}


def test_any_truncation_is_refused(artifact):
    original = artifact.read_bytes()
    for length in [0, 1, 3, *range(30, len(original), 211), len(original) - 1]:
        artifact.write_bytes(original[:length])
        assert code_of(artifact) == "E0009"


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest, _: manifest["resolved"].update(steps=50),
        lambda manifest, entries: edit_tensor(
            entries, manifest["resolved"]["connections"][2]["weights"], np.negative
        ),
        lambda _, entries: entries.pop("tensors/0.npy"),
        lambda _, entries: entries.pop("manifest.sha256"),
    ],
)
def test_a_repacked_change_breaks_the_seal(artifact, change):
    rewrite(artifact, change, reseal=False)
    assert code_of(artifact) == "E0009"


def test_unknown_formats_and_missing_files(artifact):
    rewrite(artifact, lambda manifest, _: manifest.update(format_version=99))
    assert code_of(artifact) == "E0002"
    artifact.write_text("model M {}")
    assert code_of(artifact) == "E0002"
    assert code_of(artifact.with_name("absent.thx")) == "E0001"


@pytest.mark.parametrize(
    ("find", "change"),
    [
        (lambda links: links[1]["pattern"]["targets"], lambda array: array + 70),
        (lambda links: links[1]["pattern"]["starts"], lambda array: array[::-1]),
        (lambda links: links[0]["delays"], lambda array: array * 2),
        (lambda links: links[0]["weights"], np.transpose),
        (lambda links: links[0]["weights"], lambda array: array.astype(">f4")),
        (lambda links: links[0]["weights"], lambda array: array * np.nan),
        (lambda links: links[0]["weights"], lambda array: array.astype(object)),
    ],
)
def test_a_sealed_but_inconsistent_tensor_is_refused(artifact, find, change):
    rewrite(
        artifact,
        lambda manifest, entries: edit_tensor(entries, find(manifest["resolved"]["connections"]), change),
    )
    assert code_of(artifact) == "E0023"


def first(records, **fields):
    return next(each for each in records if fields.items() <= each.items())


def appended(design, *nodes):
    """The weights of the first connection become the last of these nodes, whose `args` count back."""
    for node in nodes:
        args = [len(design["graph"]) + back for back in node.get("args", [])]
        design["graph"].append({"type": "real", **node, "args": args})
    design["connections"][0]["weights"]["value"] = len(design["graph"]) - 1


ONE, TABLE = {"op": "const", "attr": [1, 1]}, {"op": "tensor", "attr": [0]}
INCONSISTENT = {
    "impossible attributes": lambda d, _: first(d["graph"], op="normal").update(attr=[]),
    "cannot stand there": lambda d, _: appended(d, {"op": "time"}),
    "has no possible shape": lambda d, _: appended(d, TABLE, {"op": "reshape", "args": [-1], "attr": [7]}),
    "no possible shape": lambda d, _: appended(d, TABLE, {"op": "index", "args": [-1], "attr": [4, 0, 0]}),
    "possible shape": lambda d, _: appended(d, {"op": "range", "type": "int", "attr": [0, 2**40, 1]}, ONE),
    "the weights of connection 0 has the wrong shape": lambda d, _: appended(d, TABLE),
    "names a missing tensor": lambda d, _: d["tensors"].clear(),
    "reaches outside `hidden`": lambda d, _: d["connections"][2]["source"].update(start=41),
    "names no port": lambda d, _: d["connections"][1].update(port=1),
    "names no layer": lambda d, _: d["connections"][1]["target"].update(layer=-1),
    "is impossible": lambda d, _: d["connections"][1]["pattern"].update(site=-1),
    "parameters of its neuron": lambda d, _: d["layers"][1]["arguments"][0].update(name="other"),
    "sets a state that it lacks": lambda d, _: d["neurons"][0]["blocks"][0]["statements"][0].update(state=-1),
    "cannot use node 0": lambda d, _: d["neurons"][0]["blocks"][1].update(condition=0),
    "sends twice": lambda d, _: d["neurons"][0]["blocks"].extend(d["neurons"][0]["blocks"]),
    "the seed": lambda d, _: d.update(seed=-1),
    "`batch_size` must be": lambda d, _: d.update(recipe={"batch_size": 0}),
    "not the one that was resolved": lambda d, _: d["connections"].pop(),
    "the one that was resolved": lambda d, _: d.update(steps=99),
    "a name that is not one": lambda _, n: n.update(name="M */ int x; /*"),
    "surrogates not allowed": lambda _, n: n.update(advisories=["\ud800"]),
    "of a sensible size": lambda _, n: n["layers"][0]["states"][0].update(dimension={"s": 10**400}),
    "target `t` is impossible": lambda _, n: n.update(target={"name": "t", "weight_bits": 0}),
}


@pytest.mark.parametrize("words", INCONSISTENT)
def test_what_only_another_build_would_read_is_checked_too(artifact, words):
    rewrite(artifact, lambda manifest, _: INCONSISTENT[words](manifest["model"], manifest["resolved"]))
    with pytest.raises(thrindex.Error, match=f"(?s)E0023.*{words}"):
        thrindex.load(artifact)


def test_a_sealed_manifest_with_any_field_changed_is_refused_or_runs_alike_in_both_back_ends(artifact):
    original, chooser, ran = artifact.read_bytes(), random.Random(0), 0

    def mutate(manifest, _):
        places, waiting = [], [manifest["resolved"]]
        while waiting:
            owner = waiting.pop()
            for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
                places.append((owner, key))
                waiting += [value] * isinstance(value, dict | list)
        owner, key = chooser.choice(places)
        near = owner[key] + chooser.choice([-1, 1]) if isinstance(owner[key], int) else None
        other, other_key = chooser.choice(places)
        owner[key] = chooser.choice(
            [near, near, -1, 2**70, [], "add", json.loads(json.dumps(other[other_key]))]
        )

    for _ in range(400):
        artifact.write_bytes(original)
        rewrite(artifact, mutate)
        try:
            model = thrindex.load(artifact)
            x = np.ones((5, *model.input_shape), np.uint8)
            expected = model.stream(backend="interpreter").feed(x)
        except thrindex.Error:
            continue
        assert np.array_equal(model.stream().feed(x), expected)
        ran += 1
    assert ran > 10


def test_a_failed_write_leaves_the_old_file_and_nothing_else(artifact, model, monkeypatch):
    artifact.write_bytes(b"old")
    before = set(artifact.parent.iterdir())

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(thrindex.Error, match="no space left"):
        model.save(artifact)
    assert (artifact.read_bytes(), set(artifact.parent.iterdir())) == (b"old", before)
