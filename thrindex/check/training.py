"""Check a `train` block."""

from fractions import Fraction
from pathlib import Path
from typing import Any

from thrindex.check.arguments import word
from thrindex.check.expressions import Expressions
from thrindex.check.modules import Program
from thrindex.check.scope import Scope, by_name
from thrindex.check.values import Typing, single
from thrindex.diagnostics import Source
from thrindex.evaluate import exact
from thrindex.ir.dimension import ONE, TIME
from thrindex.ir.recipe import Recipe, checked_setting, choices, kind_of, require_key
from thrindex.syntax import tree
from thrindex.syntax.parse import parse_expression


def check_training(block: tree.Train, expressions: Expressions, scope: Scope) -> Recipe:
    """Its faults go to the program's report."""
    report = expressions.program.report
    values = {}
    for key, binding in by_name(((each.name, each) for each in block.settings), report).items():
        with report.recover():
            require_key(key, binding.name.span)
            values[key] = checked_setting(
                key, _value(key, binding.value, expressions, scope), binding.value.span
            )
    return Recipe(**values)


def check_setting(key: str, text: str, dt: Fraction) -> Any:
    """The value of `--set`."""
    require_key(key)
    typing, program = Typing(in_neuron=False), Program()
    typing.evaluator.setting = typing.evaluator.setting._replace(dt=dt, step=dt)
    program.add(Source("", ""), Path())
    value = _value(
        key, parse_expression(f"--set {key}", text), Expressions(program, typing, lambda _: None), Scope()
    )
    return checked_setting(key, value)


def _value(key: str, expression: tree.Expression, expressions: Expressions, scope: Scope) -> Any:
    typing, what, kind = expressions.typing, f"`{key}`", kind_of(key)
    if choices(key):
        return word(expression, key, choices(key))
    value = single(expressions.check(expression, scope), what)
    if kind is bool:
        return bool(typing.fixed(typing.boolean(value), what))
    if kind is int:
        return typing.one_integer(value, what)
    if key == "time_jitter" and value.dimension == TIME:
        return float(exact.rounded(typing.fixed(value, what))) / float(typing.evaluator.setting.dt)
    return float(exact.rounded(typing.fixed(typing.in_dimension(value, ONE, what), what)))
