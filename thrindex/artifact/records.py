"""IR records as JSON, and back. Their annotations are the schema, and reading holds a file to it."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from thrindex.numerics.arrays import Array

Json = Any
Tensors = Callable[[str], Array]
_Reader = Callable[[Json, Tensors], Any]


def to_json(value: Any, tensor_name: Callable[[Array], str], annotation: Any = None) -> Json:
    """Spans and defaults are left out. Where a field allows several records, `kind` says which."""
    if isinstance(value, np.ndarray):
        return (
            {"tensor": tensor_name(value)}
            if value.ndim
            else {"dtype": value.dtype.name, "value": repr(value.item())}
        )
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else str(value)
    if not isinstance(value, tuple):
        return value
    record: Any = type(value)
    if record is tuple:
        return [to_json(item, tensor_name, get_args(annotation)[0]) for item in value]
    fields = {"kind": record.__name__} if len(_records(annotation)) > 1 else {}
    for name, item in zip(record._fields, value, strict=True):
        if name != "span" and not (name in record._field_defaults and item == record._field_defaults[name]):
            fields[name] = to_json(item, tensor_name, record.__annotations__[name])
    return fields


def from_json(annotation: Any, value: Json, tensors: Tensors) -> Any:
    """Raises `ValueError` if the value does not have this type."""
    return _reader(annotation)(value, tensors)


def _options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


@cache
def _records(annotation: Any) -> dict[str, Any]:
    return {each.__name__: each for each in _options(annotation) if hasattr(each, "_fields")}


def _expect(value: Json, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


@cache
def _reader(annotation: Any) -> _Reader:
    options, records = _options(annotation), _records(annotation)
    if NoneType in options:
        present = _reader(next(each for each in options if each is not NoneType))
        return lambda value, tensors: None if value is None else present(value, tensors)
    if Fraction in options:
        return lambda value, _: _fraction(value)
    if annotation is str:
        return lambda value, _: _expect(value, str).encode().decode()  # JSON can hold half a character.
    if len(records) > 1:
        return lambda value, tensors: _reader(_one_of(_expect(value, dict).pop("kind", None), records))(
            value, tensors
        )
    if records:
        return _record_reader(annotation)
    if annotation == Array:
        return _array
    if get_origin(annotation) is Literal:
        return lambda value, _: _one_of(value, {each: each for each in get_args(annotation)})
    if get_origin(annotation) is tuple:
        item = _reader(get_args(annotation)[0])
        return lambda value, tensors: tuple([item(each, tensors) for each in _expect(value, list)])
    return lambda value, _: _expect(value, annotation)


def _record_reader(record: Any) -> _Reader:
    readers = {name: _reader(record.__annotations__[name]) for name in record._fields if name != "span"}
    required = readers.keys() - record._field_defaults.keys()

    def read(value: Json, tensors: Tensors) -> Any:
        if not required <= _expect(value, dict).keys() <= readers.keys():
            raise ValueError(f"a {record.__name__} cannot have the fields {sorted(value)}")
        return record(**{name: readers[name](item, tensors) for name, item in value.items()})

    return read


def _one_of(value: Json, options: dict[str, Any]) -> Any:
    if _expect(value, str) not in options:
        raise ValueError(f"{value!r} is not one of {list(options)}")
    return options[value]


def _fraction(value: Json) -> Fraction:
    """A duration, a rate or the power of a unit. Each must have a size that a float can show."""
    numerator, denominator = (value, 1) if type(value) is int else map(int, _expect(value, str).split("/"))
    if denominator <= 0 or abs(numerator) > denominator << 1000:
        raise ValueError(f"{value!r:.40} is not a fraction of a sensible size")
    return Fraction(numerator, denominator)


def _array(value: Json, tensors: Tensors) -> Array:
    if _expect(value, dict).keys() == {"tensor"}:
        return tensors(_expect(value["tensor"], str))
    names = ["bool", *(f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64))]
    names.remove("float8")
    dtype, text = (
        np.dtype(_one_of(value.get("dtype"), {n: n for n in names})),
        _expect(value.get("value"), str),
    )
    with np.errstate(over="ignore"):
        return np.array(
            text == "True" if dtype.kind == "b" else float(text) if dtype.kind == "f" else int(text), dtype
        )
