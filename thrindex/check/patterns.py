"""Check a connection's `pattern` against the layers that it joins."""

from typing import NamedTuple

from thrindex.check.arguments import BARE, match_call, not_one_of
from thrindex.check.expressions import Expressions
from thrindex.check.scope import Scope
from thrindex.check.values import Typing, Value, allowed, single
from thrindex.data.arrays import first_of
from thrindex.diagnostics import Code, Span, counted, error, shape_text
from thrindex.evaluate import exact
from thrindex.ir import design
from thrindex.ir.design import End, Shape
from thrindex.ir.dimension import ONE
from thrindex.syntax import tree

PATTERNS = {
    "all": ((), 0),
    "one_to_one": ((), 0),
    "random": (("p",), 1),
    "fixed_indegree": (("k",), 1),
    "pairs": (("pre", "post"), 2),
    "conv": (("stride", "padding", "dilation", "groups", "kernel"), 0),
    "pool": (("size", "stride"), 1),
}
"""The arguments of each, and how many of them are required."""


class Wiring(NamedTuple):
    name: str
    pattern: design.Pattern
    source: End
    target: End
    weight_shape: Shape
    layout: str
    """The axes of `weight_shape`, in words."""


def check_pattern(
    written: tree.Expression | None,
    source: End,
    target: End,
    weights: Value | None,
    expressions: Expressions,
    scope: Scope,
) -> Wiring:
    matrix = (target.size, source.size), "[targets, sources]"
    if written is None:
        return Wiring("all", design.All(), source, target, *matrix)
    call = tree.Call(written, (), written.span) if isinstance(written, tree.Name) else written
    if not isinstance(call, tree.Call):
        raise error(Code.TYPE, "expected a pattern, such as `all` or `random(0.1)`", written.span, fix=BARE)
    name, typing, span = call.function.text, expressions.typing, call.span
    if name not in PATTERNS:
        raise not_one_of(call.function, "there is no pattern", PATTERNS)
    arguments = match_call(call, *PATTERNS[name], expressions.program.report)
    given = {key: expressions.check(expression, scope) for key, expression in arguments.items()}

    if name == "all":
        return Wiring(name, design.All(), source, target, *matrix)
    if name == "one_to_one":
        if source.size != target.size:
            message = (
                f"`one_to_one` cannot join {counted(source.size, 'source')} "
                f"to {counted(target.size, 'target')}"
            )
            raise error(
                Code.SHAPE, message, span, fix="make the sizes equal, or take a slice such as `a[0:10]`"
            )
        return Wiring(name, design.OneToOne(), source, target, target.shape, "one per target")
    if name == "random":
        p = single(typing.in_dimension(given["p"], ONE, "a probability"), "a probability")
        if not 0 <= (chance := float(exact.rounded(typing.fixed(p, "a probability")))) <= 1:
            raise error(Code.OUT_OF_RANGE, f"a probability lies from 0 to 1, but this is {chance:g}", p.span)
        return Wiring(name, design.Random(p.node, next(expressions.program.sites)), source, target, *matrix)
    if name == "fixed_indegree":
        k = typing.one_integer(given["k"], "an in-degree", 0)
        if k > source.size:
            message = f"a target cannot have {k:,} different sources among {source.size:,}"
            raise error(Code.OUT_OF_RANGE, message, given["k"].span)
        return Wiring(name, design.FixedIndegree(k, next(expressions.program.sites)), source, target, *matrix)
    if name == "pairs":
        return _pairs(typing, given["pre"], given["post"], source, target)
    return _window(name, typing, given, source, target, weights, span)


def _pairs(typing: Typing, pre: Value, post: Value, source: End, target: End) -> Wiring:
    for value, end, side in ((pre, source, "pre"), (post, target, "post")):
        if typing.is_deferred(value):
            continue
        indices = typing.integers(value, f"`{side}`")
        if (outside := (indices < 0) | (indices >= end.size)).any():
            fix = f"indices count from 0 to {end.size - 1}, within the slice if there is one"
            cause = first_of(outside, indices)
            raise error(
                Code.OUT_OF_RANGE,
                f"`{side}` names a neuron that is not there",
                value.span,
                cause=cause,
                fix=fix,
            )
    shape = max(pre.shape, post.shape, (1,))
    if len(shape) > 1 or not {pre.shape, post.shape} <= {shape, ()}:
        also = [(pre.span, shape_text(pre.shape))]
        message = "`pre` and `post` must be flat lists of the same length"
        raise error(Code.SHAPE, message, post.span, shape_text(post.shape), also=also)
    pattern = design.Pairs(typing.integer(pre).node, typing.integer(post).node)
    return Wiring("pairs", pattern, source, target, shape, "one per pair")


def _window(
    name: str,
    typing: Typing,
    given: dict[str, Value],
    source: End,
    target: End,
    weights: Value | None,
    span: Span,
) -> Wiring:
    """A convolution or a pool. A layer that lacks the channel axis has one channel."""
    if len(source.shape) == 1:
        source = source._replace(shape=(1, *source.shape))
    if len(target.shape) == len(source.shape) - 1:
        target = target._replace(shape=(1, *target.shape))
    channels, *space = source.shape
    if len(space) > 2 or len(target.shape) != len(source.shape):
        message = f"`{name}` cannot join {shape_text(source.shape)} to {shape_text(target.shape)}"
        raise error(
            Code.SHAPE, message, span, cause="both must be [channels, length] or [channels, height, width]"
        )

    def per_axis(key: str, default: Shape, least: int = 1) -> Shape:
        if key not in given:
            return default
        numbers = typing.integers(given[key], f"`{key}`", least)
        if numbers.shape not in ((), (len(space),)) or numbers.max() > 1 << 30:
            message = f"`{key}` must be one moderate number, or {len(space)}: one for each spatial axis"
            raise error(Code.SHAPE, message, given[key].span)
        return tuple(numbers.tolist() if numbers.shape else [int(numbers)] * len(space))

    ones, zeros = (1,) * len(space), (0,) * len(space)
    if name == "pool":
        size = per_axis("size", ones)
        conv = design.Conv(size, per_axis("stride", size), zeros, ones, channels)
    else:
        groups = typing.one_integer(given["groups"], "`groups`", 1) if "groups" in given else 1
        if channels % groups or target.shape[0] % groups:
            message = (
                f"{counted(groups, 'group')} do not divide both {channels} and {target.shape[0]} channels"
            )
            raise error(Code.SHAPE, message, given["groups"].span)
        conv = design.Conv(
            (), per_axis("stride", ones), per_axis("padding", zeros, 0), per_axis("dilation", ones), groups
        )
        from_weights = weights.shape[2:] if weights and len(weights.shape) == len(space) + 2 else ()
        conv = conv._replace(
            kernel=per_axis("kernel", from_weights) or _only_kernel(conv, source, target, span)
        )

    made = (channels if name == "pool" else target.shape[0], *design.conv_output(conv, source.shape))
    if made != target.shape:
        window = f"a {'x'.join(map(str, conv.kernel))} `{name}` of {shape_text(source.shape)}"
        if min(made) < 1:
            raise error(
                Code.SHAPE, f"{window} has nowhere to fit", span, fix="use a smaller kernel, or padding"
            )
        message = f"{window} gives {shape_text(made)}, but the target is {shape_text(target.shape)}"
        raise error(Code.SHAPE, message, span, fix=f"give the target the shape {shape_text(made)}")
    allowed((*space, *conv.kernel), span)
    shape = allowed(design.weight_shape(conv, source, target), span)
    return Wiring(name, conv, source, target, shape, "[out channels, in channels / groups, kernel...]")


def _only_kernel(conv: design.Conv, source: End, target: End, span: Span) -> Shape:
    """The kernel size that the layers' shapes imply, where they allow just one."""
    kernel = []
    for n, m, stride, pad, gap in zip(source.shape[1:], target.shape[1:], *conv[1:4], strict=True):
        room = n + 2 * pad - 1 - (m - 1) * stride
        sizes = range(max((room - stride) // gap + 2, 1), room // gap + 2)
        if len(sizes) != 1:
            cause = (
                "the weights are not an array [out, in / groups, kernel...], and the layers do not settle it"
            )
            fix = "say it: `conv(kernel = 3, ...)`"
            raise error(Code.SHAPE, "the size of the kernel is unknown", span, cause=cause, fix=fix)
        kernel.append(sizes[0])
    return tuple(kernel)
