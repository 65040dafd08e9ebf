"""Fuzz cases for the files that users bring: data, weights, saved states, and other tools' networks."""

import base64
import io
import json
from functools import cache
from pathlib import Path

import h5py
import mutations
import nir
import nir_graphs
import numpy as np
import pypi_files
import safetensors.numpy
import soundfile
from fuzzed_models import FOR_LOIHI, fed, is_small
from store_artifacts import STORED

import thrindex
from thrindex.convert.netx import import_netx, write_netx
from thrindex.convert.nir import import_nir

EAR, EYE, SOUND = "spikes[3]", "spikes[2, 6, 8]", "spikes[4] { audio = cochlea() }"
_RASTERS = (np.arange(60).reshape(2, 10, 3) % 4 == 0).astype(np.uint8)
_SEEN = np.array([(3, 4, 1000, 1), (5, 5, 2999, 0), (0, 0, 7000, 1)], [(name, "i4") for name in "xytp"])
_WEIGHTS = np.arange(6, dtype="f4").reshape(2, 3) / 4


def _changed(rng, name, content):
    """Write a changed copy: of its bytes, or more often of what they hold, so that it gets further."""
    path = Path(f"case{Path(name).suffix}")
    is_structured = rng.random() < 0.6
    if not is_structured or isinstance(content, bytes):
        is_text = is_structured and path.suffix in (".csv", ".tsv")
        if is_structured and path.suffix in (".h5", ".nir", ".net"):
            path.write_bytes(content)
            with h5py.File(path, "r+") as file:
                mutations.of_hdf5(rng, file)
        else:
            path.write_bytes(
                (mutations.of_text if is_text else mutations.of_bytes)(rng, _saved(path, content))
            )
    elif path.suffix == ".json":
        tree = [json.loads(json.dumps(content))]
        mutations.of_json(rng, tree)
        path.write_text(json.dumps(tree[0] if tree else 0))
    elif path.suffix == ".safetensors":
        whole = _saved(path, content)
        end = 8 + int.from_bytes(whole[:8], "little")
        mutations.of_json(rng, header := json.loads(whole[8:end]))
        text = json.dumps(header).encode()
        path.write_bytes(len(text).to_bytes(8, "little") + text + whole[end:])
    elif path.suffix == ".npz":
        key = rng.choice(list(content))
        path.write_bytes(_saved(path, content | {key: mutations.of_array(rng, content[key])}))
    else:
        path.write_bytes(_saved(path, mutations.of_array(rng, content)))
    return path


def _saved(path, content):
    if isinstance(content, bytes):
        return content
    if path.suffix == ".json":
        return json.dumps(content).encode()
    if path.suffix == ".safetensors":
        return safetensors.numpy.save(content, {"format": "pt"})
    file = io.BytesIO()
    np.savez_compressed(file, **content) if path.suffix == ".npz" else np.save(file, content)
    return file.getvalue()


def _sound(format):
    file = io.BytesIO()
    soundfile.write(file, np.sin(np.arange(200) / 2) / 2, 8000, format=format)
    return file.getvalue()


def _shd():
    with h5py.File("seed.h5", "w") as file:
        for key, dtype, row in (("times", "f2", [0.001, 0.0045, 0.02]), ("units", "u2", [2, 0, 1])):
            lists = file.create_dataset(f"spikes/{key}", (3,), h5py.vlen_dtype(np.dtype(dtype)))
            for number in range(3):
                lists[number] = np.array(row[number:], dtype)
        file["labels"] = np.array([1, 0, 1], "u2")
    return Path("seed.h5").read_bytes()


def _aedat4():
    """A header and one uncompressed packet, each a FlatBuffer laid out by hand."""
    facts = "".join(f'<attr key="size{axis}" type="int">{size}</attr>' for axis, size in (("X", 8), ("Y", 6)))
    stream = f'<attr key="typeIdentifier" type="string">EVTS</attr><node name="info">{facts}</node>'
    text = f'<dv version="2.0"><node name="outInfo"><node name="0">{stream}</node></node></dv>'.encode()
    header = np.array([24, 0], "<u4").tobytes()[:4] + b"IOHE"
    header += np.array([10, 20, 4, 8, 16, 0, 0, 0], "<u2").tobytes()
    header += np.array([16, 0, -1, -1, 4, len(text)], "<i4").tobytes() + text + b"\0"
    events = np.zeros(3, {"names": list("txyp"), "formats": ["<i8", "<i2", "<i2", "?"], "itemsize": 16})
    for name in "txyp":
        events[name] = _SEEN[name]
    packet = np.array([16], "<u4").tobytes() + b"EVTS" + np.array([6, 8, 4, 0], "<u2").tobytes()
    packet += np.array([8, 4, len(events)], "<i4").tobytes() + events.tobytes()
    sizes = np.array([0, len(packet) + 4, len(packet)], "<i4").tobytes()
    return b"#!AER-DAT4.0\r\n" + len(header).to_bytes(4, "little") + header + sizes + packet


@cache
def data_files():
    """Each is a name, its content, and an input that takes it."""
    words = [0x8000, 0x6007, 0x0004, 0x2803, 0x6000 | 2007, 0x2001, 0x3800, 0x5003, 0x3000, 0x400F]
    fixture = {"version": "sparse_events_v1", "label": 1, "T": 10, "N_in": 3, "events": [[0, 2], [3, 1]]}
    return [
        ("a.npy", _RASTERS, EAR),
        ("a.npy", _RASTERS[0].astype("f4"), "signal[3]"),
        ("a.npy", _SEEN, EYE),
        ("a.npz", {"x": _RASTERS, "y": np.array([1, 0])}, EAR + " { max = 1 }"),
        ("a.npz", {name: _SEEN[name] for name in "xytp"}, EYE),
        ("a.json", _RASTERS[0].tolist(), EAR),
        ("a.json", fixture, EAR),
        ("a.csv", b"t_ms,channel\n1,2\n4.5,0\n7,1\n", EAR),
        ("a.csv", b"step;neuron;count\n1;2;3\n4;0;1\n", EAR),
        ("a.tsv", b"t_us\tx\ty\tp\n1000\t3\t4\t1\n2999\t5\t5\t0\n", EYE),
        ("a.h5", _shd(), EAR),
        ("a.bin", b"".join(bytes([x, y, p << 7, t >> 8, t & 255]) for x, y, t, p in _SEEN.tolist()), EYE),
        ("a.raw", b"% evt 3.0\n% end\n" + np.array(words, "<u2").tobytes(), EYE),
        ("a.aedat4", _aedat4(), EYE),
        *((f"a.{format}", _sound(format), SOUND) for format in ("wav", "flac", "ogg")),
    ]


@cache
def _listener(declared):
    text = (
        "model M "
        f"{{ dt = 1 ms, T = 10, input x: {declared}, output y: sum[2], connect x -> y {{ weights = 1 }} }}"
    )
    return thrindex.compile("listener.thr", text=text)


def read_all(path, declared, **options):
    model = _listener(declared)
    return [model.run(batch.x) for batch in thrindex.read(path, model, **options).batches()]


def data(rng):
    name, content, declared = rng.choice(data_files())
    options = rng.choice([{}] * 7 + [{"start": "first"}, {"time_unit": "us"}, {"columns": "t_ms,channel"}])
    read_all(_changed(rng, name, content), declared, **options)


WEIGHT_FILES = [
    ("w.npy", _WEIGHTS),
    ("w.npz", {"w": _WEIGHTS}),
    ("w.safetensors", {"w": _WEIGHTS}),
    ("w.safetensors", {"w": _WEIGHTS.astype("f2")}),
    ("w.csv", b"0.5,1,-2\n3e-1,4,5\n"),
]


def load_weights(path):
    links = f'connect x -> y {{ weights = load("{path}") }}'
    thrindex.compile(
        "m.thr", text=f"model M {{ dt = 1 ms, T = 1, input x: {EAR}, output y: sum[2], {links} }}"
    )


def weights(rng):
    load_weights(_changed(rng, *rng.choice(WEIGHT_FILES)))


@cache
def _stream():
    model = thrindex.load(STORED / "v1-everything.thx")
    stream = model.stream()
    stream.feed(x := np.ones((9, *model.input_shape), np.uint8))
    return stream, x, dict(np.load(io.BytesIO(stream.save())))


def saved_state(rng):
    stream, x, arrays = _stream()
    stream.restore(_changed(rng, "state.npz", arrays))
    stream.feed(x)


@cache
def network_files():
    ones, lif, chain = np.ones, nir_graphs.lif, nir_graphs.chain
    cuba = nir.CubaLIF(*(np.full(2, each) for each in (2e-3, 4e-3, 1.0, 0.0, 1.0, 0.0)))
    recurrent = nir_graphs.ends(3) | {"in": nir.Linear(_WEIGHTS), "n": cuba, "back": nir.Linear(ones((2, 2)))}
    conv = nir.Conv2d((4, 4), ones((2, 1, 3, 3)), 1, 1, 1, 1, np.zeros(2))
    pool = nir.SumPool2d(np.array([2, 2]), np.array([2, 2]), np.array([0, 0]))
    flat = nir.Flatten({"input": np.array([2, 2, 2])}, 0)
    integrator = nir.LI(*(np.full(2, each) for each in (4e-3, 1.0, 0.0)))
    graphs = [
        chain(
            3, nir.Affine(_WEIGHTS, ones(2)), lif(2), nir.Delay(ones(2) / 500), nir.Scale(ones(2)), integrator
        ),
        nir_graphs.graph(recurrent, ["input in n back n output"]),
        chain(
            [1, 4, 4], conv, nir.IF(ones((2, 4, 4)), ones((2, 4, 4))), pool, flat, nir.Linear(ones((2, 8)))
        ),
    ]
    files = []
    for graph in graphs:
        nir.write("seed.nir", graph, compression=None)
        files.append(("a.nir", Path("seed.nir").read_bytes()))
    write_netx(thrindex.compile("seed.thr", "loihi2", text=FOR_LOIHI), Path("seed.net"))
    return [*files, ("a.net", Path("seed.net").read_bytes())]


def import_network(path, like=None):
    importer = (
        import_nir(path, "net", "1ms", like) if path.suffix == ".nir" else import_netx(path, "net", None, {})
    )
    return importer.compile("net.thr")


def network(rng):
    name, content = rng.choice(network_files())
    like = rng.choice([None, None, "snntorch", "norse", "sinabs", "rockpool"])
    if is_small(model := import_network(_changed(rng, name, content), like)):
        fed(model, "interpreter")


def json_layers():
    dense, lif = pypi_files.dense, pypi_files.lif
    delays = np.arange(6).reshape(2, 3)
    return [
        [dense(_WEIGHTS, [0.1, 0], delays), lif(alpha_syn=0.5), dense(np.eye(2), None, np.eye(2), "sparse")],
        [
            pypi_files.conv2d(np.ones((2, 1, 3, 3)), [0, 1]),
            lif(),
            pypi_files.flatten(),
            dense(np.ones((2, 8))),
        ],
    ]


def json_artifact(rng):
    layers, path, kind = rng.choice(json_layers()), Path("case.thx"), rng.random()
    if kind < 0.6:
        mutations.of_json(rng, layers)
    elif kind < 0.75:
        key = rng.choice([key for key, text in layers[0].items() if key.endswith("b64") and text])
        layers[0][key] = base64.b64encode(mutations.of_bytes(rng, base64.b64decode(layers[0][key]))).decode()
    pypi_files.sealed(path, layers)
    if kind > 0.9:
        path.write_bytes(mutations.of_bytes(rng, path.read_bytes()))
    elif kind > 0.75:
        mutations.of_json(rng, document := json.loads(path.read_text()))
        path.write_text(json.dumps(document))
    if is_small(model := thrindex.load(path)):
        fed(model, "interpreter")
