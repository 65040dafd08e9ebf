"""Guess, from where the parser stopped, what the author meant and how it is written."""

import re
import unicodedata
from typing import NamedTuple

from lark import Token

from thrindex.diagnostics import Edit, Fix, Span, did_you_mean, listed
from thrindex.syntax.actions import OPERATORS
from thrindex.syntax.units import UNIT_NAMES, unit_meant

FORMS = {
    "file": {
        "use": "use std.neurons: LIF",
        "fn": "fn square(x) = x * x",
        "neuron": "neuron Name(tau = 10 ms, threshold = 1) { ... }",
        "target": "target Name { ... }",
        "model": "model Name { ... }",
    },
    "model": {
        "param": "param width = 128",
        "let": "let name = value",
        "require": 'require condition, "why"',
        "input": "input name: spikes[100]",
        "layer": "layer name: LIF[100](tau_mem = 20 ms)",
        "output": "output name: LIF[10](tau_mem = 20 ms)",
        "connect": "connect a[0:10] -> b.port { weights = ... }",
        "decode": "decode rate",
        "train": "train { epochs = 10 }",
    },
    "neuron": {
        "let": "let name = value",
        "require": 'require condition, "why"',
        "port": "port name: voltage",
        "held": "held port name: current",
        "state": "state v = 0 mV",
        "dynamics": "dynamics exact { v' = -v / tau }",
        "update": "update { v += x }",
        "spike": "spike when v > threshold { v = reset }",
        "emit": "emit v",
        "refractory": "refractory 2 ms",
    },
}
"""An example of each item, by the place where it may stand."""
_FORM_OF = {keyword: form for forms in FORMS.values() for keyword, form in forms.items()}
_SYNONYMS = {"import": "use", "from": "use", "def": "fn", "class": "neuron"}
_SYNONYMS |= dict.fromkeys(("threshold", "reset", "when"), "spike")
_FOREIGN = {
    ";": "items end at a line end or a comma; remove the `;`",
    "**": "a power is written `a ^ b`",
    "&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    "?": "write `if c then a else b`",
    "/*": "a comment starts with `#`",
    "=>": "a connection is written `a -> b`, and a comparison `>=`",
    "<>": "write `!=`",
    "..": "a slice is written `a[0:10]`",
    "\N{RIGHTWARDS ARROW}": "write `->`",
    "\N{MINUS SIGN}": "write `-`",
    "\N{EN DASH}": "write `-`",
    "\N{MULTIPLICATION SIGN}": "write `*`",
    "\N{RIGHT SINGLE QUOTATION MARK}": "write a straight `'`",
    "\N{LEFT DOUBLE QUOTATION MARK}": 'a string stands in straight quotes: "w.npy"',
}
_RESPELT = {";": "", "**": "^", "!": "not ", "<>": "!=", "..": ":", "\N{RIGHTWARDS ARROW}": "->"}
_RESPELT |= {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*"}
_RESPELT |= {"\N{RIGHT SINGLE QUOTATION MARK}": "'"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_CONTINUING = "to continue an expression, end the line with an operator, or put it all in brackets"


class Stop(NamedTuple):
    """What the parser knew when it stopped."""

    span: Span
    previous: Token | None
    head: Span
    """The first word of the item that it was reading."""
    block: str
    """The keyword of the enclosing block, or `file`."""
    bracket: str
    """The innermost open one, if any."""
    words: set[str]
    """The keywords and punctuation that it would have taken."""

    @property
    def after_value(self) -> bool:
        return not self.words.isdisjoint(("and", "*"))

    @property
    def item(self) -> str:
        """The text from the item's start to the end of that line."""
        return self.head.source.text[self.head.start :].partition("\n")[0]

    @property
    def belongs_elsewhere(self) -> bool:
        """Whether the item starts with a keyword of another kind of block."""
        here = {"let"} if self.block in ("update", "spike") else FORMS.get(self.block, ())
        return (
            self.head.text in _FORM_OF
            and self.head.text not in here
            and not re.match(r"\w+\s*([-+*/']|=)", self.item)
        )


def advise(stop: Stop) -> str:
    return _on_characters(stop) or _on_lines(stop) or _on_item(stop) or _on_expression(stop) or _form(stop)


def _on_characters(stop: Stop) -> str:
    (_, text), start, found = stop.span.source, stop.span.start, stop.span.text
    if stop.item.startswith("//"):
        return "a comment starts with `#`; `//` is division that rounds down"
    if found in (")", "]", "}") and not stop.bracket:
        return Fix("it closes nothing; remove it", Edit(found, ""))
    if found == '"':
        return 'close the string with `"` on the same line'
    if found.strip() and not found[0].isprintable():
        advice = f"remove this invisible character, {unicodedata.name(found[0], 'a control code').lower()}"
        return Fix(advice, Edit(found, ""))
    for foreign, advice in _FOREIGN.items():
        if foreign in text[max(start - len(foreign) + 1, 0) : start + len(foreign)]:
            return Fix(advice, Edit(foreign, _RESPELT[foreign])) if foreign in _RESPELT else advice
    return ""


def _on_lines(stop: Stop) -> str:
    found, previous = stop.span.text, stop.previous
    following = stop.span.source.text[stop.span.start :].lstrip()
    if following.startswith("{") and (found == "\n" or stop.span == stop.head):
        return "a block's `{` stands on the same line as what it belongs to"
    if (found == "\n" and re.match(r"(then|else)\b", following)) or (
        found in OPERATORS and stop.span == stop.head
    ):
        return _CONTINUING
    if previous is not None and previous in _FORM_OF and (previous.line or 0) > stop.head.line:
        return f"line {stop.head.line} is unfinished, so it runs on into this one"
    return ""


def _on_item(stop: Stop) -> str:
    head, item = stop.head.text, stop.item
    if derivative := re.match(r"d(\w+)\s*/\s*dt\b", item):
        return f"a derivative is written `{derivative[1]}' = ...`, in a `dynamics` block"
    if stop.block != "dynamics" and re.match(r"\w+'", item):
        return "derivatives belong in a block such as `dynamics exact { ... }`"
    if stop.block == "dynamics" and stop.span.text in (":", "unless", "refractory"):
        return "a state's declaration gives its unit and flag: `state v = 0 mV unless refractory`"
    if stop.belongs_elsewhere:
        homes = [place for place, forms in FORMS.items() if head in forms]
        where = "outside any block" if homes == ["file"] else f"directly in a {' or '.join(homes)}"
        return f"`{head}` belongs {where}"
    if head == "if":
        return "there is no `if` statement; write `v = if c then a else b`"
    if head == "spike" and re.match(r"spike\s+if\b", item):
        return f"write `{_FORM_OF[head]}`"
    if stop.previous == "dynamics" and stop.span.text == "{":
        return "name the method: `dynamics exact`, `euler`, `exponential_euler` or `rk4`"
    forms = FORMS.get(stop.block)
    if forms is None or head in forms or (stop.block == "model" and re.match(r"\w+\s*=", item)):
        return ""
    if re.match(r"\w+\s*[-+*/]?=", item):
        in_neuron = "declare it with `state` or `let`; statements belong in `update { ... }`"
        return in_neuron if stop.block == "neuron" else "settings belong in `model Name { ... }`"
    meant = "connect" if re.match(r"\w+\s*->", item) else _SYNONYMS.get(head)
    if meant in forms:
        return f"write `{forms[meant]}`"
    return did_you_mean(head, forms, f"start it with {listed(forms)}")


def _on_expression(stop: Stop) -> str:
    found, previous, words = stop.span.text, stop.previous, stop.words
    rest = stop.span.source.text[stop.span.start :].partition("\n")[0]
    if found == "'" and "(" in words:
        return 'a string stands in double quotes: "w.npy"'
    if found == "if" and ("(" in words or stop.after_value):
        return "write `if c then a else b`, in brackets if it is an operand"
    if found == "=" and "==" in words:
        return Fix("a comparison is written `==`", Edit("=", "=="))
    if "then" in words or "else" in words:
        return "a conditional has all three parts: `if c then a else b`"
    if found == "," and words == {")"}:
        return "a list stands in square brackets: `[1, 2]`"
    if previous is None or not stop.after_value:
        return ""
    if found in _COMPARISONS:
        return "comparisons do not chain; write `a < b and b < c`"
    if found == ".":
        return "values have no members; functions are called by their bare names, and paths are quoted"
    if found == "|":
        return "write `or`"
    if found == "(":
        return "a product needs its `*`"
    if "," in words and (re.match(r'\w+\s*=(?!=)|"', rest) or (found[:1].isdigit() and stop.bracket == "[")):
        return Fix("put a comma before it", Edit(found, f", {found}"))
    if not found.isidentifier() or found in _FORM_OF:
        return ""
    keyword = did_you_mean(found, filter(str.isalpha, words))
    if previous.type != "NUMBER" or previous[-1] not in "0123456789.":
        return (
            f"a unit only follows a number; multiply by one: `* 1 {found}`"
            if found in UNIT_NAMES
            else keyword
        )
    if unit := unit_meant(found):
        return Fix(f"`{found}` is not a unit; did you mean `{unit}`?", Edit(found, unit))
    return keyword or f"`{found}` is not a unit, as `ms`, `mV` and `Hz` are, and a product needs its `*`"


def _form(stop: Stop) -> str:
    within_expression = stop.after_value or ("-" in stop.words and stop.previous != stop.head.text)
    if within_expression and stop.head.text != "spike":
        return ""
    if stop.block in FORMS:
        form = FORMS[stop.block].get(stop.head.text)
    elif stop.block == "dynamics":
        form = "v' = -v / tau"
    else:
        form = _FORM_OF["let"] if stop.head.text == "let" else "name = value"
    return f"the form is `{form}`" if form else ""
