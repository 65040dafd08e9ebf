"""The numeric primitives as LLVM instructions, on scalars or on vectors of some width."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir

from thrindex.numerics.term import DType, Term, Terms

if TYPE_CHECKING:
    from thrindex.codegen.emit.function import Function

TYPES: dict[str, Any] = {
    "f32": ir.FloatType(),
    "f64": ir.DoubleType(),
    "i32": ir.IntType(32),
    "i64": ir.IntType(64),
    "u8": ir.IntType(8),
    "u16": ir.IntType(16),
    "bool": ir.IntType(1),
}
_ON_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_ON_INTEGERS = {"and": "and_", "or": "or_", "not": "not_", "shr": "ashr", "quot": "sdiv"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}


class _Splat(ir.FormattedConstant):  # type: ignore[misc]
    """A vector of one constant, spelt once: llvmlite would write out every lane."""

    def __init__(self, kind: Any, scalar: Any) -> None:
        self.type, self.constant = kind, f"splat ({scalar})"


class Lanes:
    """A machine of `count` lanes; of 1, plain scalars. A scalar that meets a vector is broadcast."""

    def __init__(self, function: "Function", count: int) -> None:
        self.function, self.builder, self.count = function, function.builder, count
        self._constants: dict[tuple[str, DType], Term] = {}

    def type(self, element: str) -> Any:
        return TYPES[element] if self.count == 1 else ir.VectorType(TYPES[element], self.count)

    def constant(self, value: float, dtype: DType) -> Term:
        if (repr(value), dtype) not in self._constants:
            number = (
                float(np.float32(value)) if dtype == "f32" else float(value) if dtype == "f64" else int(value)
            )
            scalar = ir.Constant(TYPES[dtype], number)
            raw = scalar if self.count == 1 else _Splat(self.type(dtype), scalar)
            self._constants[repr(value), dtype] = Term(self, dtype, raw)
        return self._constants[repr(value), dtype]

    def numbers(self) -> Term:
        """0, 1, 2, ... as i32."""
        return Term(self, "i32", ir.Constant(self.type("i32"), list(range(self.count))))

    def broadcast(self, term: Term) -> Term:
        if term.machine is self:
            return term
        blank = ir.Constant(self.type(term.dtype), ir.Undefined)
        first = self.builder.insert_element(blank, term.raw, TYPES["i32"](0))
        return Term(
            self, term.dtype, self.builder.shuffle_vector(first, blank, ir.Constant(self.type("i32"), None))
        )

    def shuffle(self, a: Term, b: Term, picks: Sequence[int]) -> Term:
        """Lanes of `a` followed by `b`, as a vector of this width."""
        return Term(
            self,
            a.dtype,
            self.builder.shuffle_vector(a.raw, b.raw, ir.Constant(self.type("i32"), list(picks))),
        )

    def pick(self, table: Term, picks: Term) -> Term:
        """For each lane, the lane of `table` that `picks` names. With AVX it is one instruction."""
        builder, raw = self.builder, ir.Constant(self.type(table.dtype), ir.Undefined)
        for lane in map(TYPES["i32"], range(self.count)):
            picked = builder.extract_element(table.raw, builder.extract_element(picks.raw, lane))
            raw = builder.insert_element(raw, picked, lane)
        return Term(self, table.dtype, raw)

    def to_bits(self, mask: Term) -> Term:
        """A mask as an i64 with one bit per lane."""
        bits = self.builder.bitcast(mask.raw, ir.IntType(self.count))
        return Term(self.function.scalar, "i64", self.builder.zext(bits, TYPES["i64"]))

    def any(self, mask: Term) -> Term:
        return self.to_bits(mask).ne(0)

    def from_bits(self, bits: Term) -> Term:
        low = self.builder.trunc(bits.raw, ir.IntType(self.count))
        return Term(self, "bool", self.builder.bitcast(low, self.type("bool")))

    def intrinsic(self, name: str, like: Term, *operands: Any, scalar: bool = False) -> Term:
        """Call `llvm.<name>`, overloaded on the type of `like`."""
        machine = self.function.scalar if scalar else self
        full_name = f"llvm.{name}.{f'v{self.count}' if self.count > 1 else ''}{like.dtype.replace('u', 'i')}"
        raw = self.function.declared(full_name, machine.type(like.dtype), like.raw, *operands)
        return Term(machine, like.dtype, raw)

    def primitive(self, op: str, dtype: DType, operands: Sequence[Term]) -> Term:
        for operand in operands:
            if self.count == 1 and operand.machine is not self:
                return operand.machine.primitive(op, dtype, operands)
        first, builder = operands[0], self.builder
        if op in ("abs", "sqrt"):
            return self.intrinsic("fabs" if op == "abs" else op, first)
        raws = [self.broadcast(operand).raw for operand in operands]
        if op in _COMPARISONS:
            floats = builder.fcmp_unordered if op == "ne" else builder.fcmp_ordered
            raw = (floats if first.is_float else builder.icmp_signed)(_COMPARISONS[op], *raws)
        elif op in ("convert", "bitcast"):
            raw = getattr(builder, _conversion(first.dtype, dtype) if op == "convert" else op)(
                raws[0], self.type(dtype)
            )
        else:
            raw = getattr(builder, (_ON_FLOATS if first.is_float else _ON_INTEGERS).get(op, op))(*raws)
        return Term(self, dtype, raw)

    def loop(self, going: Callable[[Terms], Term], body: Callable[[Terms], Terms], start: Terms) -> Terms:
        carried = [self.function.variable(self.broadcast(each)) for each in start]

        def values() -> Terms:
            return tuple(variable.get() for variable in carried)

        with self.function.repeat(lambda: self.any(going(values()))):
            for variable, value in zip(carried, body(values()), strict=True):
                variable.set(value)
        return values()


def _conversion(source: DType, result: DType) -> str:
    if source[0] == "f":
        return "fptosi" if result[0] == "i" else "fpext" if result == "f64" else "fptrunc"
    if result[0] == "f":
        return "uitofp" if source == "bool" else "sitofp"
    return "zext" if source == "bool" or source[0] == "u" else "sext" if result == "i64" else "trunc"
