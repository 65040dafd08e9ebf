"""Diagnostics: what went wrong, where, and how to fix it."""

from thrindex.diagnostics.codes import Code
from thrindex.diagnostics.record import Diagnostic, Edit, Fix, Label, Source, Span
from thrindex.diagnostics.report import Error, Report, error
from thrindex.diagnostics.wording import counted, did_you_mean, listed, nearest, shape_text, size_text

__all__ = [
    "Code",
    "Diagnostic",
    "Edit",
    "Error",
    "Fix",
    "Label",
    "Report",
    "Source",
    "Span",
    "counted",
    "did_you_mean",
    "error",
    "listed",
    "nearest",
    "shape_text",
    "size_text",
]
