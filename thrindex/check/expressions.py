"""Check an expression, and add it to a graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count

from thrindex import limits
from thrindex.check import arrays, operators
from thrindex.check.arguments import match_call, require_all, word
from thrindex.check.functions import FUNCTIONS, PI, Function
from thrindex.check.modules import Program
from thrindex.check.scope import Meaning, Scope
from thrindex.check.values import Text, Typing, Value, allowed, broadcast
from thrindex.diagnostics import Code, Edit, Error, Fix, Label, Span, did_you_mean, error, nearest
from thrindex.evaluate import exact
from thrindex.ir.dimension import ONE, TIME
from thrindex.ir.graph import Node, type_of
from thrindex.syntax import tree
from thrindex.syntax.units import quantity, unit_meant

CONSTANTS = ("dt", "pi", "true", "false")
OF_A_STEP = ("t", "spiked", "refractory", "xi")
_DRAWS = {"uniform": ("low", "high"), "normal": ("mean", "std"), "kaiming": (), "orthogonal": ()}
_NOISE = {"rand": (), "randn": (), "poisson": ("mean",)}
_LAST_SITE = 1 << 30
_ON_ARRAYS = {
    "reshape": Function(("array", "shape"), 2, arrays.reshape),
    "transpose": Function(("array", "axes"), 1, arrays.transpose),
    "range": Function(("start", "stop", "stride"), 1, arrays.count_up),
}
MODEL_ONLY = (*_ON_ARRAYS, "load", "learn", "kaiming", "orthogonal")
_WRONG_AT_EVERY_CALL = (Code.UNKNOWN_NAME, Code.ARGUMENTS, Code.CIRCULAR)
_OTHER_TOOLS = {
    "ln": Fix("the natural logarithm is `log`", Edit("ln", "log")),
    "pow": "a power is written `a ^ b`",
    "where": "write `if c then a else b`",
    "clamp": Fix("did you mean `clip`?", Edit("clamp", "clip")),
    "random": "`random(p)` is a `pattern`; random values come from `uniform`, `normal`, `rand` and `randn`",
    **dict.fromkeys(("zeros", "ones", "full"), "a single number stands for any shape"),
}
BUILT_IN = {
    **{name: function.names for name, function in (FUNCTIONS | _ON_ARRAYS).items()},
    **_DRAWS,
    **_NOISE,
    "load": ("path", "name"),
    "learn": ("initial", "min", "max"),
}
"""The parameters of each function."""


class Expressions:
    def __init__(
        self, program: Program, typing: Typing, need_dt: Callable[[Span], object] = lambda _: None
    ) -> None:
        """`need_dt` is called before dt is used, so that a model can work it out first."""
        self.program = program
        self.typing = typing
        self._need_dt = need_dt
        self.layers: set[str] = set()
        """Their names are no values, but are easily taken for some."""
        self._calls: list[tree.Function] = []
        self._noise_sites = count()

    def check(self, expression: tree.Expression, scope: Scope, choices: tuple[str, ...] = ()) -> Value:
        """`choices` are the options that the expression may name, if it is wanted for a choice."""
        if choices:
            if isinstance(expression, tree.String) or (
                isinstance(expression, tree.Name) and expression.text not in scope
            ):
                word(expression, "option", choices)
            scope = Scope(scope)
            for number, option in enumerate(choices):
                value = self.typing.constant(number, "int", expression.span)._replace(choices=choices)
                scope.bind(tree.Name(option, expression.span), value)
        meaning = self.meaning(expression, scope)
        if isinstance(meaning, Text):
            fix = 'a string only names a file: `load("w.npy")`'
            raise error(Code.TYPE, "expected a value, found a string", meaning.span, fix=fix)
        return meaning

    def meaning(self, expression: tree.Expression, scope: Scope) -> Meaning:
        program = self.program
        program.depth += 1
        program.expanded += bool(self._calls)
        try:
            if program.depth > limits.NESTING:
                raise limits.beyond(
                    "this expression nests too deeply", f"{limits.NESTING} levels", expression.span
                )
            if program.expanded > limits.EXPANSION:
                limit = f"{limits.EXPANSION:,} expressions"
                raise limits.beyond("inlining functions gives too much code", limit, self._calls[0].name.span)
            meaning = self._meaning(expression, scope)._replace(span=expression.span)
            self.typing.note(meaning)
            return meaning
        finally:
            program.depth -= 1

    def subscripts(
        self, written: Sequence[tree.Expression | tree.Slice], scope: Scope
    ) -> list[arrays.Subscript]:
        def part(expression: tree.Expression | None) -> Value | None:
            return None if expression is None else self.check(expression, scope)

        return [
            (part(each.start), part(each.stop), part(each.stride), each.span)
            if isinstance(each, tree.Slice)
            else self.check(each, scope)
            for each in written
        ]

    def check_names(self, function: tree.Function) -> None:
        """A function is checked in full at each call. This much can be checked without one."""
        scope = Scope()
        for parameter in function.parameters:
            with self.program.report.recover():
                scope.bind(parameter, Text("", parameter.span))
        self._calls = [function]
        for part in _parts(function.body):
            with self.program.report.recover():
                if isinstance(part, tree.Call):
                    self._check_call(part)
                elif isinstance(part, tree.Name) and part.text not in scope and part.text not in CONSTANTS:
                    raise self._unknown(part, scope)
        self._calls = []

    def _check_call(self, call: tree.Call) -> None:
        if declared := self._declared(call.function):
            self._arguments(declared, call)
        elif function := FUNCTIONS.get(call.function.text):
            match_call(call, function.names, function.required, self.program.report)

    def _meaning(self, expression: tree.Expression, scope: Scope) -> Meaning:
        typing, span = self.typing, expression.span
        match expression:
            case tree.Number():
                return self._number(expression)
            case tree.String(text):
                return Text(text, span)
            case tree.Name():
                return self._name(expression, scope)
            case tree.Unary(operator, operand):
                return operators.unary(typing, operator, self.check(operand, scope), span)
            case tree.Binary():
                return self._binary(expression, scope)
            case tree.Conditional(condition, then, otherwise):
                test = typing.boolean(self.check(condition, scope))
                a, b = operators.alike(
                    typing, self.check(then, scope), self.check(otherwise, scope), "choose between"
                )
                return typing.apply("select", span, test, a, b, dimension=a.dimension)._replace(
                    choices=a.choices
                )
            case tree.Call():
                return self._call(expression, scope)
            case tree.Array(items):
                self._only_in_model("an array", span)
                return arrays.literal(typing, [self.check(item, scope) for item in items], span)
            case tree.Index(array, subscripts):
                self._only_in_model("indexing", span)
                return arrays.index(
                    typing, self.check(array, scope), self.subscripts(subscripts, scope), span
                )

    def _number(self, number: tree.Number) -> Value:
        typing, span = self.typing, number.span
        value, dimension, steps, is_int = quantity(number)
        unit = dimension / TIME**steps if steps else dimension
        result = typing.constant(value, "int" if is_int else "real", span, unit)
        for _ in range(abs(steps)):
            self._need_dt(span)
            step = typing.leaf("step", "real", span, dimension=TIME)
            result = operators.binary(typing, "*" if steps > 0 else "/", result, step, span)
        return result

    def _name(self, name: tree.Name, scope: Scope) -> Meaning:
        typing, span = self.typing, name.span
        if name.text == "dt" and not (self._calls and "dt" in scope):
            self._need_dt(span)
            return typing.leaf("dt", "real", span, dimension=TIME)
        if (meaning := scope.lookup(name)) is not None:
            return meaning
        if name.text in CONSTANTS:
            is_pi = name.text == "pi"
            return typing.constant(
                PI if is_pi else int(name.text == "true"), "real" if is_pi else "bool", span
            )
        if name.text not in OF_A_STEP or not typing.in_neuron or self._calls:
            raise self._unknown(name, scope)
        if name.text == "xi":
            return self._white_noise(span)
        if name.text == "t":
            return typing.leaf("time", "real", span, dimension=TIME)
        return typing.leaf(name.text, "bool", span)

    def _unknown(self, name: tree.Name, scope: Scope) -> Error:
        text = name.text
        options = {*scope, *CONSTANTS}
        if text in OF_A_STEP:
            fix = f"`{text}` exists only in a neuron; a function can take it as an argument"
        elif text in BUILT_IN or isinstance(
            self.program.module_of(name.span.source).find(text), tree.Function
        ):
            fix = f"it is a function: `{text}(...)`"
        elif text in self.layers and not self._calls:
            fix = f"`{text}` is a layer, which only `connect` can name"
        elif len(text) > 1 and (unit := unit_meant(text)) and (unit == text or not nearest(text, options)):
            fix = Fix(f"a unit only follows a number: write `1 {unit}`", Edit(text, f"1 {unit}"))
        else:
            where = (
                "`state`, `port` or `let`, or as a parameter" if self.typing.in_neuron else "`param` or `let`"
            )
            advice = (
                "a function sees only its arguments; pass it as one"
                if self._calls
                else f"declare it with {where}"
            )
            fix = did_you_mean(text, options, advice)
        return error(Code.UNKNOWN_NAME, f"unknown name `{text}`", name.span, "not declared", fix=fix)

    def _binary(self, expression: tree.Binary, scope: Scope) -> Value:
        if expression.operator in ("==", "!="):
            sides = [expression.left, expression.right]
            if isinstance(sides[0], tree.Name) and sides[0].text not in scope:
                sides.reverse()  # It may be an option of the choice on the right.
            first = self.check(sides[0], scope)
            second = self.check(sides[1], scope, first.choices)
            return operators.binary(self.typing, expression.operator, first, second, expression.span)
        chain = [expression]  # A long sum leans left, and is not nesting.
        while isinstance(left := chain[-1].left, tree.Binary) and left.operator not in ("==", "!="):
            chain.append(left)
        result = self.check(chain[-1].left, scope)
        for link in reversed(chain):
            result = operators.binary(
                self.typing, link.operator, result, self.check(link.right, scope), link.span
            )
        return result

    def _declared(self, name: tree.Name) -> tree.Function | None:
        """The user's function of this name, or None for a built-in one."""
        module = self.program.module_of(name.span.source)
        declared = module.find(name.text)
        if isinstance(declared, tree.Function):
            return declared
        if name.text in BUILT_IN or (name.text == "xi" and self.typing.in_neuron and not self._calls):
            return None
        fix = _OTHER_TOOLS.get(name.text) or self.program.suggest(
            name, tree.Function, BUILT_IN, "declare it with `fn`"
        )
        raise error(Code.UNKNOWN_NAME, f"unknown function `{name.text}`", name.span, "not declared", fix=fix)

    def _call(self, call: tree.Call, scope: Scope) -> Meaning:
        name, report = call.function.text, self.program.report
        if declared := self._declared(call.function):
            return self._inline(declared, call, scope)
        if name in MODEL_ONLY:
            self._only_in_model(f"`{name}`", call.span)
        if name == "load":
            return self._load(call, scope)
        if name == "learn":
            return self._learn(call, scope)
        if name in _DRAWS or name in _NOISE or name == "xi":
            return self._random_call(call, scope)
        function = FUNCTIONS.get(name) or _ON_ARRAYS[name]
        given = match_call(call, function.names, function.required, report)
        names = function.names[: len(given)]
        require_all(f"`{name}`", names, given, call.span, "leave out only the last arguments")
        values = [self.check(given[each], scope) for each in names]
        return function.build(self.typing, call.span, *values)

    def _arguments(self, function: tree.Function, call: tree.Call) -> dict[str, tree.Expression]:
        if any(function is active for active in self._calls):
            fix = "functions are inlined, so they cannot recurse"
            raise error(Code.CIRCULAR, f"`{function.name.text}` calls itself", call.span, fix=fix)
        names = [parameter.text for parameter in function.parameters]
        return match_call(call, names, len(names), self.program.report)

    def _inline(self, function: tree.Function, call: tree.Call, scope: Scope) -> Meaning:
        given = self._arguments(function, call)
        inner = Scope()
        for parameter in function.parameters:
            inner.bind(parameter, self.meaning(given[parameter.text], scope))
        self._calls.append(function)
        try:
            return self.meaning(function.body, inner)
        except Error as fault:
            if len(self._calls) > 1:
                raise
            # What is wrong at every call, `check_names` reports once.
            here = Label(call.span, "in this call")
            found = [
                d if d.code in _WRONG_AT_EVERY_CALL else replace(d, labels=(*d.labels, here))
                for d in fault.diagnostics
            ]
            raise Error(*found) from None
        finally:
            self._calls.pop()

    def _random_call(self, call: tree.Call, scope: Scope) -> Value:
        """`site` goes by name only, since a further number is more likely meant as NumPy's `size`."""
        name = call.function.text
        names: tuple[str, ...] = (_DRAWS | _NOISE).get(name, ())
        is_pinned = any(
            isinstance(each, tree.Binding) and each.name.text == "site" for each in call.arguments
        )
        given = match_call(call, names + ("site",) * is_pinned, len(names), self.program.report)
        values = [self.check(given[each], scope) for each in names]
        pinned = None
        if is_pinned:
            number = self.check(given["site"], scope)
            if self.typing.builder.uses(number.node):
                raise error(Code.MISPLACED, "a site must be a plain number", number.span)
            if (pinned := self.typing.one_integer(number, "a site", 0)) > _LAST_SITE:
                raise limits.beyond("this site is too high", f"{_LAST_SITE:,}", number.span)
        if name == "xi":
            return self._white_noise(call.span, pinned)
        return self._random(name, values, call.span, pinned)

    def _noise_site(self, pinned: int | None) -> int:
        site, self._noise_sites = _take_site(self._noise_sites, pinned)
        return site

    def _white_noise(self, span: Span, pinned: int | None = None) -> Value:
        return self.typing.leaf("xi", "real", span, (self._noise_site(pinned),), TIME ** Fraction(-1, 2))

    def _random(self, name: str, values: list[Value], span: Span, pinned: int | None = None) -> Value:
        typing = self.typing
        if name in _NOISE and typing.in_neuron:
            site = self._noise_site(pinned)
            if name != "poisson":
                return typing.leaf(name, "real", span, (site,))
            mean = typing.in_dimension(values[0], ONE, "the mean count in one step, such as `rate * dt`,")
            none = typing.apply("exp", span, typing.apply("neg", span, mean))
            node = typing.builder.add(Node(name, "real", (mean.node, none.node), (site,), span=span))
            return typing.whole(Value(node, "real", span))
        if name == "poisson":
            fix = "use `PoissonSource` from `std.neurons`, or `poisson` in a neuron's `update`"
            raise error(
                Code.MISPLACED, "`poisson` draws at each step, so it belongs in a neuron", span, fix=fix
            )
        if name in _NOISE:
            return self.standard_draw(name, span, pinned)
        values = [typing.real(value) for value in typing.unified(values, "draw with")]
        dimension = values[0].dimension if values else ONE
        operands = tuple(value.node for value in values)
        site, self.program.sites = _take_site(self.program.sites, pinned)
        node = typing.builder.add(Node(name, "real", operands, (site,), dimension, span))
        return Value(node, "real", span, dimension, broadcast(values, span))

    def standard_draw(self, name: str, span: Span, pinned: int | None = None) -> Value:
        """`rand()` or `randn()` where there are no steps: drawn once, at compile time."""
        bounds = [self.typing.constant(number, "real", span) for number in (0, 1)]
        return self._random("uniform" if name == "rand" else "normal", bounds, span, pinned)

    def _load(self, call: tree.Call, scope: Scope) -> Value:
        texts = {}
        for name, expression in match_call(call, BUILT_IN["load"], 1, self.program.report).items():
            meaning = self.meaning(expression, scope)
            if not isinstance(meaning, Text):
                raise error(
                    Code.TYPE, f"the {name} must be a string", meaning.span, fix='write `load("w.npy")`'
                )
            texts[name] = meaning.text
        program = self.program
        place = (program.module_of(call.span.source).folder / texts["path"], texts.get("name"))
        if place not in program.loaded:
            program.tensors.append(program.read_tensor(*place, call.span))
            program.loaded[place] = len(program.tensors) - 1
        array = program.tensors[program.loaded[place]]
        value = self.typing.leaf("tensor", type_of(array), call.span, (program.loaded[place],))
        return value._replace(shape=allowed(array.shape, call.span))

    def _learn(self, call: tree.Call, scope: Scope) -> Value:
        names = BUILT_IN["learn"]
        given = match_call(call, names, 1, self.program.report)
        values = [self.check(given[name], scope) for name in names if name in given]
        values = [self.typing.real(value) for value in self.typing.unified(values, "bound")]
        shape = broadcast(values, call.span)
        if len(values) == len(names):
            crossed = self.typing.known(self.typing.apply("lt", call.span, values[2], values[1]))
            if crossed is not None and exact.elements(crossed).any():
                raise error(Code.OUT_OF_RANGE, "`learn` has `max` below `min`", call.span, fix="swap them")
        flags = (int("min" in given), int("max" in given))
        node = self.typing.builder.add(
            Node("learn", "real", tuple(v.node for v in values), flags, span=call.span)
        )
        return values[0]._replace(node=node, shape=shape)

    def _only_in_model(self, what: str, span: Span) -> None:
        if self.typing.in_neuron:
            cause = "a neuron describes one cell, so all its values are single numbers"
            fix = "make it a parameter, and give the layer one value per neuron"
            raise error(Code.MISPLACED, f"{what} cannot be used in a neuron", span, cause=cause, fix=fix)


def _take_site(sites: "count[int]", pinned: int | None) -> tuple[int, "count[int]"]:
    """A site's number, and those still to come. Numbering goes on above a site that the source states."""
    following = next(sites)
    return (following, sites) if pinned is None else (pinned, count(max(following, pinned + 1)))


def _parts(expression: tree.Expression) -> Iterator[object]:
    """An expression and all those within it, except names that `==` may take as options of a choice."""
    waiting: list[object] = [expression]
    while waiting:
        part = waiting.pop()
        yield part
        if isinstance(part, tree.Call | tree.Binding):
            waiting.append(part[1])
        elif isinstance(part, tree.Binary) and part.operator in ("==", "!="):
            waiting += [side for side in (part.right, part.left) if not isinstance(side, tree.Name)]
        elif isinstance(part, tuple) and not isinstance(part, Span):
            waiting += reversed(part)
