"""Arrays, JSON, HDF5, camera files and folders."""

import io
import json
import sys
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import thrindex

X = (np.random.default_rng(0).random((600, 100, 3)) < 0.2).astype(np.uint8)
EYE = "spikes[2, 34, 34]"


def nmnist(*events):
    return b"".join(bytes([x, y]) + (p << 23 | t).to_bytes(3, "big") for x, y, p, t in events)


def shd(path, samples, labels):
    with h5py.File(path, "w") as file:
        for column, (key, dtype) in enumerate((("times", "f2"), ("units", "u2"))):
            lists = file.create_dataset(f"spikes/{key}", (len(samples),), h5py.vlen_dtype(np.dtype(dtype)))
            for number, sample in enumerate(samples):
                lists[number] = np.array(sample[column], dtype)
        file["labels"] = np.array(labels, "u2")
    return path


def fixture(**changes):
    fields = {"version": "sparse_events_v1", "label": 7, "T": 4, "N_in": 3, "events": [[0, 2], [3, 1]]}
    return json.dumps(fields | changes)


@pytest.mark.parametrize("x", [X, X.astype(bool), X.astype(">f8"), np.asfortranarray(X)])
def test_arrays_come_in_numbered_batches(x, listener, tmp_path):
    y = np.arange(600) % 10
    np.savez_compressed(tmp_path / "d.npz", x=x, y=y, t=np.arange(100))
    batches = list(thrindex.read(tmp_path / "d.npz", listener()).batches())
    assert [batch.first for batch in batches] == [0, 256, 512]
    assert np.array_equal(np.concatenate([batch.x for batch in batches]), X)
    assert np.array_equal(np.concatenate([batch.y for batch in batches]), y)


def test_a_bad_value_is_placed_in_the_whole_file(complaint, listener, tmp_path):
    x = X.astype("f4")
    x[300, 5, 2] = 0.5
    np.save(tmp_path / "x.npy", x)
    found = complaint(tmp_path / "x.npy", listener())
    assert "x.npy`, sample 300" in found
    assert "element [5, 2] is 0.5" in found


def test_json(listener, rasters, file):
    assert np.array_equal(rasters(file("x.json", json.dumps(X[:2].tolist())), listener()), X[:2])
    (batch,) = thrindex.read(file("s.json", fixture()), listener(T=4)).batches()
    assert (np.argwhere(batch.x[0]).tolist(), batch.y.tolist()) == ([[0, 2], [3, 1]], [7])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b" [[0, 0, 0], [0, 0, 1]]", {}),
        (b"t_ms,channel\n1,2\n", {}),
        (nmnist((2, 0, 0, 1000)), {"format": "bin"}),
    ],
)
def test_standard_input_can_be_read_twice(content, options, listener, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    data = thrindex.read("-", listener("spikes[2, 1, 3]" if options else "spikes[3]", T=2), **options)
    assert [np.flatnonzero(batch.x[0, 1]).tolist() for _ in range(2) for batch in data.batches()] == [
        [2],
        [2],
    ]


def test_shd(listener, tmp_path):
    path = shd(tmp_path / "shd.h5", [([0.043, 0.0431, 1.2], [2, 2, 0]), ([], []), ([0.0], [1])], [4, 0, 9])
    data = thrindex.read(path, listener())
    (batch,) = data.batches()
    assert np.argwhere(batch.x).tolist() == [[0, 43, 2], [2, 0, 1]]
    assert (batch.x.max(), batch.y.tolist(), data.tally.outside) == (2, [4, 0, 9], 1)


@pytest.mark.parametrize("declared", [EYE, "spikes[2312]"])
def test_nmnist(declared, listener, rasters, file):
    x = rasters(file("a.bin", nmnist((33, 2, 1, 999), (1, 30, 0, 8_000_000))), listener(declared, 9, "1 s"))
    assert np.argwhere(x.reshape(9, 2, 34, 34)).tolist() == [[0, 1, 2, 33], [8, 0, 30, 1]]


def test_tonic_arrays_and_data_sets(listener, rasters, complaint, tmp_path):
    seen = np.array([(3, 4, 1000, 1), (5, 6, 2999, -1)], [(name, int) for name in "xytp"])
    np.save(tmp_path / "e.npy", seen)
    np.savez(tmp_path / "e.npz", **{name: seen[name] for name in "xytp"})
    for source in (seen, (seen, 3), [seen], tmp_path / "e.npy", tmp_path / "e.npz"):
        assert np.argwhere(rasters(source, listener(EYE))[0]).tolist() == [[1, 1, 4, 3], [2, 0, 6, 5]]
    (batch,) = thrindex.read([(seen, 3), (seen[:0], 5)], listener(EYE)).batches()
    assert (batch.y.tolist(), batch.x.sum(axis=(1, 2, 3, 4)).tolist()) == ([3, 5], [2, 0])
    assert "spikes[2, height, width]" in complaint(seen, listener("spikes[34, 34]"))
    heard = np.array([(1000, 2, 1)], [(name, int) for name in "txp"])
    assert np.argwhere(rasters(heard, listener())[0]).tolist() == [[1, 2]]
    assert "--time-unit" in complaint(heard.astype([(name, float) for name in "txp"]), listener())


def test_an_array_of_events_needs_its_columns_named(listener, rasters, complaint):
    pairs = np.array([[0.043, 2], [0.051, 0]])
    assert "--columns" in complaint(pairs, listener())
    assert np.argwhere(rasters(pairs, listener(), columns="t_s,channel")[0]).tolist() == [[43, 2], [51, 0]]


@pytest.mark.parametrize(
    ("name", "sensor", "count"),
    [("sample.aedat4", "240, 320", 111_954), ("evt3_sample.raw", "720, 1280", 219_596)],
)
def test_cameras(name, sensor, count, cases, listener, rasters, complaint, file):
    path, model = cases.parent / "data" / "cameras" / name, listener(f"spikes[2, {sensor}]", 2, "500 ms")
    assert rasters(path, model).sum(dtype=float) == count
    assert "cut short" in complaint(file(name, path.read_bytes()[:300_001]), model)


def test_evt3_words(listener, rasters, file):
    words = [0x8000 | 5, 0x6000 | 7, 0x0000 | 4, 0x2800 | 9, 0x6000 | 2007, 0x2000 | 1]
    path = file("a.raw", b"% evt 3.0\n% end\n" + np.array(words, "<u2").tobytes())
    assert np.argwhere(rasters(path, listener(EYE))[0]).tolist() == [[0, 1, 4, 9], [2, 0, 4, 1]]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.bin", nmnist((1, 1, 1, 1)) + b"\1", "in the middle of event 1"),
        ("a.bin", nmnist((1, 1, 1, 1), (34, 1, 1, 2)), "event 1: x 34 is out of range"),
        ("a.h5", "not HDF5", "of another format"),
        ("a.aedat4", "not AEDAT", "of another format"),
        ("a.raw", b"% evt 2.0\n\0\0\0\0", "EVT 3.0"),
        ("a.npz", "words", "not a NumPy file"),
        ("a.npz", b"PK\3\4", "cut short"),
        ("a.dat", "words", "--format"),
        ("a.json", "[[0, 1],", "line 1 column 9"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", "[[0, 1], [0]]", "item [1] is not a list of 2"),
        ("a.json", "[[0, null]]", "item [0][1] is null"),
        ("a.json", "[]", "has shape [0]"),
        ("a.json", "{}", "neither a raster"),
        ("a.json", fixture(events=[[0, 0], [4, 0]]), "event 1: there is no step 4"),
        ("a.json", fixture(events=[[0, 3]]), "event 0: channel 3 is out of range"),
        ("a.json", fixture(T=None), '"T"'),
        ("a.json", fixture(T=10**15), "would need"),
        ("a.json", fixture(T=10**400), "would need more memory than"),
        ("a.json", fixture(N_in=2312, label=-1), "the label `-1` is not a class"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(name, content, words, complaint, listener, file):
    found = complaint(file(name, content), listener(EYE))
    assert words in found
    assert name in found


def test_bad_hdf5(complaint, listener, tmp_path, monkeypatch):
    path, good = tmp_path / "a.h5", ([0.01], [1])
    assert "sample 1, event 0: channel 3" in complaint(shd(path, [good, ([0.01], [3])], [0, 0]), listener())
    assert "sample 0: there is not one unit" in complaint(shd(path, [([0.01], [1, 2])], [0]), listener())
    assert "it has 1 sample" in complaint(shd(path, [good], [0, 0]), listener())
    path.write_bytes(path.read_bytes()[:-9])
    assert "cut short" in complaint(path, listener())
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "extra `hdf5`" in complaint(path, listener())


def test_numbered_folders_are_their_own_labels(listener, file, tmp_path):
    for name in (
        "10/a.bin",
        "2/deeper/a10.bin",
        "2/deeper/a9.bin",
        "2/.hidden.bin",
        "2/Thumbs.db",
        "list.txt",
    ):
        file(f"set/{name}", nmnist((1, 1, 1, 1)))
    data = thrindex.read(tmp_path / "set", listener(EYE))
    (batch,) = data.batches()
    assert [Path(origin.file).name for origin in batch.origins] == ["a9.bin", "a10.bin", "a.bin"]
    assert batch.y.tolist() == [2, 2, 10]
    assert data.notes == ["2 files not read: `2/Thumbs.db` and `list.txt`"]


def test_named_folders_must_cover_the_outputs_or_be_listed(listener, complaint, file, tmp_path):
    folder, model = tmp_path / "set", listener(T=4)
    for name in "bj":
        file(f"set/{name}/0.json", fixture(label=None))
    assert "--classes" in complaint(folder, model)
    assert next(thrindex.read(folder, model, classes="j,k,b").batches()).y.tolist() == [2, 0]
    for name in "acdefghi":
        file(f"set/{name}/0.json", fixture(label=None))
    assert thrindex.read(folder, model).classes == tuple("abcdefghij")
    file("set/a/1.json", fixture(label=3))
    assert "has the label 3, but lies in the folder of class 0" in complaint(folder, model)


@pytest.mark.parametrize(
    ("density", "most", "bytes_each"), [(0.002, 1, 60), (0.3, 1, 1300), (0.01, 300, 700)]
)
def test_held_data_is_packed(density, most, bytes_each, listener):
    random = np.random.default_rng(0)
    x = (random.random((40, 100, 100)) < density) * random.integers(1, most + 1, (40, 100, 100))
    x[3] = 0
    held = thrindex.read(x, listener("spikes[100]"), labels=range(40)).hold()
    assert np.array_equal(held[[7, 3, 7]], x[[7, 3, 7]])
    assert np.array_equal(held[:], x)
    assert held.y.tolist() == list(range(40))
    assert held.nbytes < 40 * bytes_each


@pytest.mark.parametrize("suffix", ["npz", "h5"])
def test_memory_does_not_grow_with_the_data(suffix, listener, tmp_path):
    model, path, peaks = listener("spikes[2000]"), tmp_path / f"d.{suffix}", []
    for count in (200, 600):
        if suffix == "h5":
            shd(path, [(np.linspace(0, 0.09, 2000), np.arange(2000))] * count, [0] * count)
        else:
            np.savez_compressed(path, x=np.zeros((count, 100, 2000), "u1"))
        tracemalloc.start()
        assert sum(len(batch.x) for batch in thrindex.read(path, model).batches()) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_complex_label_is_not_a_class(complaint, listener, tmp_path):
    np.savez(tmp_path / "d.npz", x=X[:1], y=np.array([1 + 2j], "c8"))
    assert "is not a class" in complaint(tmp_path / "d.npz", listener())


def test_an_array_that_claims_to_be_vast_is_named(complaint, listener, tmp_path):
    with zipfile.ZipFile(tmp_path / "d.npz", "w") as archive:
        for name, shape in (("x", (1, 100, 3)), ("y", (2**55,))):
            with archive.open(f"{name}.npy", "w") as entry:
                header = {"descr": "<i8", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(entry, header)
    assert "d.npz` ran out of memory" in complaint(tmp_path / "d.npz", listener())
