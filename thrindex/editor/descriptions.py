"""Markdown for symbols and values."""

import re
from fractions import Fraction

import numpy as np

from thrindex.check.values import Value
from thrindex.diagnostics import Span, shape_text
from thrindex.editor.fragments import code_of
from thrindex.editor.names import Symbol
from thrindex.editor.outline import extent
from thrindex.editor.workspace import Workspace
from thrindex.evaluate import exact
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.syntax import tree
from thrindex.syntax.reference import doc_comment, remark

_LONGEST = 400


def code_block(text: str, language: str = "thr") -> str:
    """Its fence is longer than any in the text, which therefore stays text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def one_line(span: Span) -> str:
    text = re.sub(r"(?<=[([]) |,? (?=[])])", "", " ".join(code_of(span.text, True).split()))
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]} ..."


def signature(workspace: Workspace, symbol: Symbol) -> str:
    """Its declaration, without the block of a neuron or a model."""
    if symbol.node is None or symbol.kind == "option":
        return symbol.name.text
    whole = extent(workspace.holding(symbol.name.span), symbol)
    if isinstance(symbol.node, tree.Neuron | tree.Model):
        whole = whole._replace(end=whole.start + (code_of(whole.text) + "{").index("{"))
    return one_line(whole)


def comment(workspace: Workspace, symbol: Symbol) -> str:
    """Its doc comment, or else the comment on its line. That is Markdown, but shows no images or HTML."""
    document = workspace.holding(symbol.name.span)
    name = symbol.name._replace(span=document.placed(symbol.name.span))
    is_on_owners_line = symbol.owner and document.placed(symbol.owner.name.span).line == name.span.line
    text = "" if is_on_owners_line or symbol.kind == "option" else doc_comment(name) or remark(name)
    return re.sub(r"(`[^`\n]*`)|\\?(<|!(?=\[))", lambda found: found[1] or f"\\{found[2]}", text).strip()


def type_text(value: Value) -> str:
    if value.choices:
        kind = " | ".join(value.choices)
    else:
        kind = f"real, {value.dimension.name}" if value.type == "real" else value.type
    return kind + (f", shape {shape_text(value.shape)}" if value.shape else "")


def value_text(known: exact.Value, like: Value, dt: Fraction | None = None) -> str:
    """A value, or the range of an array. With a dt, a time is in steps too."""
    array = exact.rounded(known)
    ends = list(dict.fromkeys((array.min().item(), array.max().item())))
    names = like.choices or (("false", "true") if like.type == "bool" else ())
    if like.type != "real":
        return " to ".join(names[end] if names else str(end) for end in ends)
    text = " to ".join(quantity_text(_short(end), like.dimension) for end in ends)
    if like.dimension == TIME and dt:
        text += f" = {steps_text(exact.elementwise('div', 'real', (known, dt)))}"
    return text


def steps_text(steps: exact.Value) -> str:
    array = exact.rounded(steps)
    text = " to ".join(dict.fromkeys(f"{end:,.10g}" for end in (array.min(), array.max())))
    return f"{text} step{'' if text == '1' else 's'}"


def _short(number: float) -> float:
    """To four digits, unless seven give it exactly."""
    is_exact = not np.isfinite(number) or np.isclose(float(f"{number:.7g}"), number, 1e-12, 0)
    return number if is_exact else float(f"{number:.4g}")
