"""The whole pipeline, from a source file to a `Model`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from thrindex.check.model import check
from thrindex.diagnostics import Code, Diagnostic, Error, Source, error
from thrindex.model import Model
from thrindex.passes import lower
from thrindex.syntax.parse import read_source


def compile_source(
    path: Path, defines: Mapping[str, Any], text: str | None = None
) -> tuple[Model | None, tuple[Diagnostic, ...]]:
    """The model and the warnings. A file of declarations is valid without a model."""
    source = read_source(path) if text is None else Source(str(path), text)
    design, warnings, files, targets, _ = check(
        source, {name: expression_text(value) for name, value in defines.items()}
    )
    return (Model(design, lower(design), warnings, files, targets) if design else None), warnings


def compile_model(path: Path, defines: Mapping[str, Any], text: str | None = None) -> Model:
    model, warnings = compile_source(path, defines, text)
    if model is None:
        missing = error(Code.MISSING, f"`{path}` declares no model", fix="add `model Name { ... }`")
        raise Error(*warnings, *missing.diagnostics)
    return model


def expression_text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(expression_text, value))}]"
    return str(value).lower()
