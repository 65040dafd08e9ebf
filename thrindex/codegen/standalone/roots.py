"""Square roots for a processor that has no instruction for them, which LLVM would take from libm."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from thrindex.codegen.emit.function import POINTER, Function, Pointer
from thrindex.codegen.emit.machine import TYPES
from thrindex.numerics.term import DType, Term, repeat, select

_FORMATS: dict[str, tuple[DType, DType, int, int]] = {
    "sqrtf": ("f32", "i32", 23, 127),
    "sqrt": ("f64", "i64", 52, 1023),
}
"""The real, the integer of its size, the bits of its fraction, and the bias of its exponent."""


def add_roots(module: Any, names: Sequence[str]) -> None:
    """Define those that the module needs, privately, under the names by which LLVM calls them."""
    used = [each.name for each in module.functions if each.name.startswith("llvm.sqrt.")]
    roots = [_root(module, name) for name in names if any(each.endswith(_FORMATS[name][0]) for each in used)]
    if roots:
        kept = ir.GlobalVariable(module, ir.ArrayType(roots[0].type, 0), "llvm.compiler.used")
        kept.value_type = ir.ArrayType(POINTER, len(roots))
        kept.initializer = ir.Constant(kept.value_type, roots)
        kept.linkage, kept.section = "appending", "llvm.metadata"


def _root(module: Any, name: str) -> Any:
    real, integer, fraction, bias = _FORMATS[name]
    code = Function(module, f"thr.{name}")
    place = Pointer(code, code.raw.args[0], integer)
    place.store(_root_of_bits(place.load(), fraction, bias))
    code.finish()

    function = ir.Function(module, ir.FunctionType(TYPES[real], [TYPES[real]]), name)
    function.linkage = "internal"
    function.attributes.add("nounwind")
    builder = ir.IRBuilder(function.append_basic_block())
    value = builder.alloca(TYPES[real])
    value.type, value.align = POINTER, 8
    builder.store(function.args[0], value)
    builder.call(code.raw, [value])
    builder.ret(builder.load(value, typ=TYPES[real]))
    return function


def _root_of_bits(bits: Term, fraction: int, bias: int) -> Term:
    """Correctly rounded. The root is found a bit at a time, to one bit more than is kept; it never ties."""
    unit, infinity = 1 << fraction, (2 * bias + 1) << fraction
    is_ordinary = (bits > 0) & (bits < infinity)
    x = select(is_ordinary, bits, unit)
    is_normal = x >= unit
    mantissa, exponent = repeat(
        lambda mantissa, _: mantissa < unit,
        lambda mantissa, exponent: (mantissa << 1, exponent - 1),
        select(is_normal, (x & (unit - 1)) | unit, x),
        select(is_normal, x >> fraction, 1) - bias,
    )

    def next_bit(rest: Term, root: Term, bit: Term) -> tuple[Term, ...]:
        trial = (root << 1) + bit
        fits = trial <= rest
        return select(fits, rest - trial, rest) << 1, select(fits, root + bit, root), bit >> 1

    start = mantissa << ((exponent & 1) + 1), x.like(0), x.like(2 * unit)
    _, root, _ = repeat(lambda *each: each[2] > 0, next_bit, *start)
    result = ((root + 1) >> 1) + (((exponent >> 1) + (bias - 1)) << fraction)
    is_own_root = (bits >= 0) | (bits << 1).eq(0)
    return select(is_ordinary, result, select(is_own_root, bits, infinity | unit >> 1))
