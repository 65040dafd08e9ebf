"""Check a `target` declaration."""

from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

from thrindex import limits
from thrindex.check.arguments import match, word
from thrindex.check.expressions import Expressions
from thrindex.check.layers import duration
from thrindex.check.modules import Program
from thrindex.check.scope import Scope
from thrindex.check.values import Typing
from thrindex.diagnostics import Code, Source, Span, error
from thrindex.ir.target import Chip, Fallback, Target
from thrindex.syntax import tree
from thrindex.syntax.parse import parse_expression

WORDS = {"chip": get_args(Chip), "delay_fallback": get_args(Fallback)}
_BITS = ("weight_bits", "delayed_weight_bits")
_FIXED_BY = {"loihi": _BITS, "xylo": (*_BITS, "min_delay", "max_delay", "delay_fallback")}
_LOIHI_DELAYS = {"min_delay": 1, "max_delay": 63}


def check_target(program: Program, declaration: tree.Target) -> Target:
    """Its faults go to the program's report."""
    typing = program.typing(in_neuron=False)
    expressions = Expressions(program, typing, _no_dt)
    settings = match("a target", declaration.settings, Target._fields[1:], program.report, "key")
    values: dict[str, Any] = {}
    for key, expression in settings.items():
        with program.report.recover():
            if key in WORDS:
                values[key] = word(expression, key.replace("_", " "), WORDS[key])
            elif key == "dt":
                values[key] = duration(typing, expressions.check(expression, Scope()), "dt")
            else:
                if isinstance(expression, tree.Number) and expression.unit in ("step", "steps"):
                    expression = expression._replace(unit="")
                least = 2 if key in _BITS else 0 if key.endswith("delay") else 1
                values[key] = typing.one_integer(expressions.check(expression, Scope()), f"`{key}`", least)
    defaults: dict[str, Any] = _LOIHI_DELAYS if values.get("chip") == "loihi" else {}
    target = Target(declaration.name.text, **(defaults | values))

    def contradiction(key: str, other: str | None, cause: str, fix: str) -> None:
        message, also = f"target `{target.name}` contradicts itself", settings.get(other or "")
        span = settings[key].span if key in settings else declaration.name.span
        program.report.add(
            error(Code.CONTRADICTION, message, span, also=[(also and also.span, "")], cause=cause, fix=fix)
        )

    if target.max_delay is not None and target.min_delay > target.max_delay:
        cause = f"no delay is at least {target.min_delay} and at most {target.max_delay}"
        contradiction("min_delay", "max_delay", cause, "lower `min_delay`, or raise `max_delay`")
    if target.min_delay > limits.DELAY_STEPS:
        contradiction("min_delay", None, f"no delay can exceed {limits.DELAY_STEPS:,} steps", "lower it")
    if target.chip == "loihi" and (target.min_delay < 1 or (target.max_delay or 0) > 63):
        contradiction(
            "chip", None, "Loihi's delays run from 1 to 63", "keep `min_delay` and `max_delay` within those"
        )
    for key in values:
        if key in _BITS and values[key] > 32:
            contradiction(
                key, None, "a weight is stored in at most 32 bits", "leave it out, for float weights"
            )
        elif key in _FIXED_BY.get(target.chip or "", ()):
            contradiction(
                key, "chip", f"`chip = {target.chip}` settles `{key}`", f"remove `{key}`, or `chip`"
            )
    return target


def check_dt(text: str) -> Fraction:
    """The value of `--dt`."""
    typing, program = Typing(in_neuron=False), Program()
    program.add(Source("", ""), Path())
    value = Expressions(program, typing, _no_dt).check(parse_expression("--dt", text), Scope())
    return duration(typing, value, "dt")


def _no_dt(span: Span) -> None:
    fix = "give a time such as `2 ms`; a target's delays are plain numbers of its own steps"
    raise error(Code.MISPLACED, "the model's dt is not known here", span, fix=fix)
