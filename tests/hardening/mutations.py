"""Seeded damage to bytes, text, arrays, JSON and HDF5 files. `rng` is a `random.Random` throughout."""

import copy
import re

import numpy as np

INTEGERS = [0, 1, 2, 3, -1, -2, 7, 64, 255, 256, 1000, 65536, 2**20, 2**31 - 1, 2**31, 2**40, 2**63 - 1]
REALS = [0.0, -0.0, 0.5, -1.5, 1e-30, 1e-320, 1e30, 1e300, float("inf"), float("nan")]
STRINGS = ["", " ", "a b", "a.b", "if", "dt", "é", "\ud800", "\x1b[2J", "\0", '"', "x" * 300, "../up"]
STRINGS += ["1/3", "1/0", "-1/2", f"1/{10**400}", f"{10**400}/1", "nan", "inf", "1e999", "True"]
_CELLS = ["", "-1", "0.5", "1e400", "nan", "9" * 30, "1,5", "1 2", '"', "é", "0x1", "1e-400", "1e18", "٣"]
_DTYPES = ["?", "i1", "u1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", ">f4", ">i8", "g", "c8", "S3"]


def of_bytes(rng, content):
    """Headers are at the ends of files, so those get half of the changes."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 4, 16])):
        size = len(content)
        edge = rng.randrange(min(size, 160) + 1)
        at = rng.choice([edge, size - edge, rng.randrange(size + 1), rng.randrange(size + 1)])
        length, kind = rng.choice([1, 2, 4, 8]), rng.random()
        if kind < 0.45:
            content[at : at + 1] = rng.randbytes(1)
        elif kind < 0.75:
            content[at : at + length] = (rng.choice(INTEGERS) % 256**length).to_bytes(length, "little")
        elif kind < 0.85:
            start = rng.randrange(size + 1)
            content[at:at] = content[start : start + rng.choice([length, 64])]
        else:
            del content[at : at + rng.choice([length, length, size])]
    return bytes(content)


def of_text(rng, content):
    """Changes a cell, a separator or a line of a table."""
    parts = re.split(r"([,;\t\n])", content.decode())
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(parts))
        separators = ["", ",", ";", "\t", " ", "\n", "\r", "\n\n", ",,"]
        parts[at] = rng.choice(separators if at % 2 else [*_CELLS, *rng.choices(parts, k=4)])
    return "".join(parts).encode(rng.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16"]))


def of_array(rng, array):
    array, kind = np.array(array), rng.random()
    with np.errstate(all="ignore"):
        if array.dtype.names:
            name = rng.choice(array.dtype.names)
            dtype = [
                (n, rng.choice(_DTYPES[:-2]) if n == name else array.dtype[n]) for n in array.dtype.names
            ]
            array = array.astype(dtype)
            array[name][rng.randrange(len(array))] = _element(rng, array[name])
            return array if kind < 0.8 else _reshaped(rng, array)
        if array.dtype.kind not in "biuf" or not array.size:
            return np.array(rng.choice([1, 0.5, b"", b"\xff", [1, 2]]))
        if kind < 0.2:
            array = array.astype(rng.choice(_DTYPES))
            return array if array.dtype.kind in "cS" or kind < 0.1 else of_array(rng, array)
        if kind < 0.5:
            return _reshaped(rng, array)
        array.flat[rng.choice([rng.randrange(array.size), slice(None)])] = _element(rng, array)
    return array


def _element(rng, array):
    near = int(np.nan_to_num(array.max()).clip(-1e9, 1e9) if array.dtype.kind == "f" else array.max()) + 1
    value = rng.choice([near, near, *INTEGERS, *REALS * (array.dtype.kind == "f")])
    return np.array(value if isinstance(value, float) else min(value, 2**63 - 1)).astype(array.dtype)


def _reshaped(rng, array):
    rows = np.atleast_1d(array)
    shapes = [rows.T, rows[1:], rows[..., :-1], rows[:0], rows[:1], rows[None], rows[::-1], rows.ravel()]
    return np.array(rng.choice([*shapes, rows.ravel()[0], np.concatenate([rows, rows])]), order="C")


def places(tree):
    """Each container of a JSON value with a key of it, grouped by the field names that lead there."""
    groups, waiting = {}, [((), tree)]
    while waiting:
        path, owner = waiting.pop()
        for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
            inner = (*path, key if isinstance(key, str) else "")
            groups.setdefault(inner, []).append((owner, key))
            if isinstance(value, dict | list):
                waiting.append((inner, value))
    return groups


def of_json(rng, tree):
    """In place. Rare fields are picked as often as common ones, and most changes keep the type."""
    group = rng.choice(list(places(tree).values()))
    (owner, key), (other, other_key) = rng.choice(group), rng.choice(group)
    value, kind = owner[key], rng.random()
    if kind < 0.06:
        del owner[key]
    elif kind < 0.1:
        owner[key] = rng.choice([None, [], {}, 1, 0.5, "a", True, [[1]], 10**400])
    elif kind < 0.4 and other[other_key] != value:
        owner[key] = copy.deepcopy(other[other_key])
    else:
        owner[key] = _varied(rng, value)


def _varied(rng, value):
    match value:
        case bool():
            return not value
        case int() | None:
            near = (value or 0) + rng.choice([-2, -1, 1, 1, 2])
            return rng.choice([near, near, rng.choice([*INTEGERS, 2**70])])
        case float():
            return rng.choice([*REALS, value * 2])
        case str():
            return rng.choice([*STRINGS, value[:-1], value + value])
        case [_, *_]:
            return rng.choice([value[1:], value[:-1], value[::-1], value + copy.deepcopy(value[-1:]), []])
        case list():
            return [rng.choice([0, 1, "a", []])]
    dropped = rng.choice([*value, None])
    return {key: item for key, item in value.items() if key != dropped}


def of_hdf5(rng, file):
    """Changes, removes or swaps one entry of an open `h5py.File`."""
    import h5py

    names = []
    file.visit(names.append)
    name, other, kind = rng.choice(names), rng.choice(names), rng.random()
    if kind < 0.1 and not other.startswith(name):
        del file[name]
        file.copy(other, name) if kind < 0.07 else file.create_group(name)
    elif kind < 0.16 or isinstance(file[name], h5py.Group):
        del file[name]
        if kind > 0.6:
            file[name] = rng.choice([1, h5py.SoftLink("/"), h5py.SoftLink("/nowhere"), h5py.Empty("f4")])
    elif h5py.check_vlen_dtype(file[name].dtype) not in (None, str, bytes) and file[name].size:
        row = rng.randrange(len(file[name]))
        changed = of_array(rng, file[name][row]).ravel()
        if changed.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                file[name][row] = changed.astype(h5py.check_vlen_dtype(file[name].dtype))
    else:
        value = file[name][()]
        is_text = h5py.check_string_dtype(file[name].dtype)
        del file[name]
        if is_text and kind < 0.9:
            file[name] = _of_words(rng, value, file, names)
        elif kind > 0.97:  # Chunks that were never written take no room, however many there are.
            shape = [rng.choice([2**15, 2**20, 2**31])] * rng.choice([1, 2])
            file.create_dataset(name, shape, "f4", chunks=(1,) * len(shape))
        elif not isinstance(value, h5py.Empty):
            file[name] = of_array(rng, value)


def _of_words(rng, value, file, names):
    words = [name.rpartition("/")[2].encode() for name in names]
    words += [b"", b"a b", b"\xff", b"a.b", b"a\nb", b"LIF", b"IF", b"Conv2d", b"Affine", b"dense", b"conv"]
    words += [b"Delay", b"Flatten", b"NIRGraph", b"Input", b"Output", b"same", b"CubaLIF", b"average"]
    if isinstance(value, bytes) or not value.size:
        return rng.choice(words)
    value.flat[rng.randrange(value.size)] = rng.choice([*words, *value.flat, *value.flat])
    return rng.choice([value, value, value, value[1:], value.ravel()]).astype("S")
