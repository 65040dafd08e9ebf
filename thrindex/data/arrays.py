"""Arrays from files: those of NumPy, and for `load` safetensors and CSV too."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from thrindex.diagnostics import Code, Error, Span, did_you_mean, error, listed, shape_text
from thrindex.numerics.arrays import Array
from thrindex.storage.files import reading

_NUMPY_MAGIC = (b"\x93NUM", b"PK\x03\x04", b"PK\x05\x06")


@contextmanager
def damage_reported(name: str, span: Span | None = None) -> Iterator[None]:
    """Libraries each raise exceptions of their own for a damaged file."""
    try:
        yield
    except (Error, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except MemoryError:
        cause = "it is too large, or is damaged and claims to be"
        raise error(Code.LIMIT, f"reading `{name}` ran out of memory", span, cause=cause) from None
    except BaseException as fault:  # A panic in a Rust library is no `Exception`.
        if "allow_pickle" in str(fault):
            cause, fix = "it holds pickled Python objects", "save a plain array of numbers instead"
        else:
            cause = f"it is damaged, cut short or of another format ({fault})"
            fix = "save or copy the file again"
        raise error(Code.UNREADABLE, f"cannot read `{name}`", span, cause=cause, fix=fix) from None


def numpy_start(file: BinaryIO, name: str, span: Span | None = None) -> bytes:
    """The first bytes of a file that must be NumPy's, which is left at its start."""
    if (start := file.read(4)) not in _NUMPY_MAGIC:
        cause = "it does not start as an .npy or .npz file does" if start else "it is empty"
        fix = "save the array with `numpy.save`"
        raise error(Code.UNREADABLE, f"`{name}` is not a NumPy file", span, cause=cause, fix=fix)
    file.seek(0)
    return start


@contextmanager
def opened(file: BinaryIO, name: str, span: Span | None = None) -> Iterator[Array | Mapping[str, Array]]:
    """The array of an `.npy` file, or those of an `.npz` file by name, each read when asked for."""
    with damage_reported(name, span), warnings.catch_warnings(action="ignore"):
        numpy_start(file, name, span)
        yield np.load(file, allow_pickle=False)


def chosen(arrays: Mapping[str, Array], key: str | None, name: str, span: Span | None = None) -> str:
    """The name of an array that is there; None will do if there is only one."""
    if key is None and len(arrays) == 1:
        key = next(iter(arrays))
    if key is None or key not in arrays:
        wanted = f"has no array `{key}`" if key else "holds several arrays, and none was named"
        fix = did_you_mean(key or "", arrays, f"it holds {listed(arrays, 'and')}")
        raise error(Code.MISSING, f"`{name}` {wanted}", span, fix=fix)
    return key


def member(arrays: Mapping[str, Array], key: str | None, name: str, span: Span | None = None) -> Array:
    return np.asarray(arrays[chosen(arrays, key, name, span)])


@contextmanager
def _weights(path: Path, span: Span) -> Iterator[Array | Mapping[str, Array]]:
    suffix, name = path.suffix.lower(), str(path)
    with reading(path, span) as file, damage_reported(name, span):
        if suffix in (".pt", ".pth", ".pkl", ".ckpt"):
            fix = "save the tensors with `safetensors.torch.save_file(model.state_dict(), path)`"
            raise error(Code.UNREADABLE, f"`{name}` is a pickle, which could run any code", span, fix=fix)
        if suffix == ".safetensors":
            from thrindex.data.safetensors import Safetensors

            yield Safetensors(file, name, span)
        elif suffix in (".csv", ".tsv", ".txt"):
            from thrindex.data.tables import Table, matrix_of

            with Table(file, name, None, span) as table:
                matrix = matrix_of(table)
            yield matrix.reshape(-1) if 1 in matrix.shape else matrix
        else:
            with opened(file, name, span) as content:
                yield content


def read_tensor(path: Path, key: str | None, span: Span) -> Array:
    """What `load` gives: finite numbers, in the one layout in which an artifact stores them."""
    with _weights(path, span) as content:
        if isinstance(content, Mapping):
            array = member(content, key, str(path), span)
        elif key is None:
            array = content
        else:
            message = f"`{path}` holds a single array, which has no name"
            raise error(Code.ARGUMENTS, message, span, fix=f'remove `"{key}"`')
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        message = f"`{path}` holds {array.dtype} values"
        raise error(Code.TYPE, message, span, fix="save integers, or floats of up to 64 bits")
    if array.size == 0:
        raise error(Code.SHAPE, f"`{path}` holds an empty array of shape {shape_text(array.shape)}", span)
    if not (finite := np.isfinite(array)).all():
        cause = (
            f"{first_of(~finite, array)}, and {np.count_nonzero(~finite):,} of {array.size:,} are not finite"
        )
        fix = "training may have diverged; save weights from before that"
        raise error(Code.NOT_FINITE, f"`{path}` holds values that are not finite", span, cause=cause, fix=fix)
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def first_of(where: Array, array: Array) -> str:
    """Describe the first element that `where` marks."""
    position = np.unravel_index(int(where.argmax()), where.shape)
    return f"{f'element {shape_text(position)}' if position else 'the value'} is {array[position]!s}"
