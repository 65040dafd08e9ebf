"""Control flow and memory in one LLVM function, so that emitting code reads like the code it makes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from llvmlite import ir

from thrindex.codegen.emit.machine import TYPES, Lanes
from thrindex.numerics.term import DType, Term, select

Index = Term | int
POINTER = ir.PointerType()
_WIDENED: dict[str, DType] = {"u8": "i32", "u16": "i32"}


class Variable:
    """A local that changes. LLVM's SROA pass makes registers and phis of it."""

    def __init__(self, function: "Function", initial: Term) -> None:
        self._builder, self._like = function.builder, initial
        self._address = function.allocate(initial.raw.type)
        self.set(initial)

    def get(self) -> Term:
        like = self._like
        return Term(like.machine, like.dtype, self._builder.load(self._address, typ=like.raw.type))

    def set(self, value: Term) -> None:
        self._builder.store(value.raw, self._address)


class Pointer:
    """Memory that holds one kind of element. Bytes and u16 are read as i32, and a bool takes a byte."""

    def __init__(self, function: "Function", raw: Any, element: str, aligned: bool = True) -> None:
        """`aligned` is to one element. Without it, some processors must load a byte at a time."""
        self.function, self.raw, self.element, self._aligned = function, raw, element, aligned
        self._stored = "u8" if element == "bool" else element
        self._align = int(self._stored[1:]) // 8 if aligned else 1

    def __add__(self, index: Index) -> "Pointer":
        if isinstance(index, int) and index == 0:
            return self
        offset = self.function.index(index).raw
        raw = self.function.builder.gep(self.raw, [offset], source_etype=TYPES[self._stored])
        return Pointer(self.function, raw, self.element, self._aligned)

    def unless(self, condition: Term, other: "Pointer") -> "Pointer":
        raw = self.function.builder.select(condition.raw, other.raw, self.raw)
        return Pointer(self.function, raw, self.element, self._aligned)

    def of(self, element: str, aligned: bool = False) -> "Pointer":
        return Pointer(self.function, self.raw, element, aligned)

    def load(self, index: Index = 0, lanes: int = 1) -> Term:
        machine, builder = self.function.lanes(lanes), self.function.builder
        raw = builder.load((self + index).raw, align=self._align, typ=machine.type(self._stored))
        if self.element == "bool":
            raw = builder.trunc(raw, machine.type("bool"))
        elif self.element in _WIDENED:
            raw = builder.zext(raw, machine.type("i32"))
        return Term(machine, _WIDENED.get(self.element, cast(DType, self.element)), raw)

    def load_narrow(self, index: Index, lanes: int) -> Term:
        """Bytes or u16 as they are. They can be selected, compared for equality and converted."""
        machine = self.function.lanes(lanes)
        raw = self.function.builder.load(
            (self + index).raw, align=self._align, typ=machine.type(self._stored)
        )
        return Term(machine, cast(DType, self._stored), raw)

    def nonzero(self, index: Index, lanes: int) -> Term:
        """Compares at the stored width, which for bytes is four times as many lanes to a register."""
        return (self.load_narrow if self.element in _WIDENED else self.load)(index, lanes).ne(0)

    def store(self, value: Term, index: Index = 0) -> None:
        builder, raw = self.function.builder, value.raw
        if value.dtype != self._stored:
            assert not value.is_float and self._stored in (*_WIDENED, "i32")
            resize = builder.zext if value.dtype == "bool" else builder.trunc
            raw = resize(raw, lanes_of(value).type(self._stored))
        builder.store(raw, (self + index).raw, align=self._align)

    def copy(self, source: "Pointer", index: Index, lanes: int) -> None:
        builder, kind = self.function.builder, self.function.lanes(lanes).type(self._stored)
        builder.store(
            builder.load((source + index).raw, align=source._align, typ=kind),
            (self + index).raw,
            align=self._align,
        )

    def store_atomic(self, value: Term, ordering: str) -> None:
        """Of an aligned i64. llvmlite's own method does not take opaque pointers."""
        builder = self.function.builder
        builder._insert(ir.StoreAtomicInstr(builder.block, value.raw, self.raw, ordering, 8))

    def store_bits(self, mask: Term) -> None:
        """One bit for each lane."""
        builder = self.function.builder
        builder.store(builder.bitcast(mask.raw, ir.IntType(lanes_of(mask).count)), self.raw, align=1)

    def prefetch(self, index: Index = 0, level: int = 1, to_write: bool = False) -> None:
        """Start to bring a line into the cache of this level. The address need not be valid."""
        options = (TYPES["i32"](each) for each in (int(to_write), 4 - level, 1))
        self.function.declared("llvm.prefetch.p0", ir.VoidType(), (self + index).raw, *options)

    def accumulate(self, value: Term, index: Index = 0) -> None:
        place = self + index
        place.store(place.load(0, lanes_of(value).count) + value)


class Function:
    """Its first argument is a table of pointers, and any others are i64."""

    def __init__(self, module: Any, name: str, integers: int = 0, exported: bool = False) -> None:
        signature = ir.FunctionType(
            TYPES["i32"] if exported else ir.VoidType(), [POINTER, *[TYPES["i64"]] * integers]
        )
        self.raw = ir.Function(module, signature, name)
        self.raw.linkage = "" if exported else "internal"
        self.raw.attributes.add("nounwind")
        # Locals and the table's pointers gather in a block of their own, which dominates all uses.
        self._entry = ir.IRBuilder(self.raw.append_basic_block("entry"))
        self.builder = ir.IRBuilder(self.raw.append_basic_block("start"))
        self._entry.position_before(self._entry.branch(self.builder.block))
        self._machines: dict[int, Lanes] = {}
        self._slots: dict[int, Any] = {}
        self.scalar = self.lanes(1)
        self.arguments = [Term(self.scalar, "i64", each) for each in self.raw.args[1:]]

    def lanes(self, count: int) -> Lanes:
        if count not in self._machines:
            self._machines[count] = Lanes(self, count)
        return self._machines[count]

    def index(self, index: Index) -> Term:
        return self.scalar.constant(int(index), "i64") if isinstance(index, int) else index.to("i64")

    def slot(self, slot: int, element: str) -> Pointer:
        if slot not in self._slots:
            self._slots[slot] = self._entry.load(self._table(self._entry, slot), typ=POINTER)
        return Pointer(self, self._slots[slot], element)

    def allocate(self, kind: Any) -> Any:
        address = self._entry.alloca(kind)
        address.type = POINTER
        return address

    def buffer(self, element: str, length: int) -> Pointer:
        """A small array on the stack."""
        address = self.allocate(ir.ArrayType(TYPES[element], length))
        address.align = 64
        return Pointer(self, address, element)

    def variable(self, initial: Index) -> Variable:
        return Variable(self, self.index(initial) if isinstance(initial, int) else initial)

    def call(self, callee: "Function", first_slot: int, *integers: Term) -> None:
        self.builder.call(
            callee.raw, [self._table(self.builder, first_slot), *(each.raw for each in integers)]
        )

    def declared(self, name: str, returns: Any, *arguments: Any) -> Any:
        """Call an intrinsic."""
        module, signature = self.raw.module, ir.FunctionType(returns, [each.type for each in arguments])
        return self.builder.call(module.globals.get(name) or ir.Function(module, signature, name), arguments)

    def ticks(self) -> Term:
        """The processor's steady counter."""
        return Term(self.scalar, "i64", self.declared("llvm.readcyclecounter", TYPES["i64"]))

    def finish(self, status: int | None = None) -> None:
        if status is None:
            self.builder.ret_void()
        else:
            self.builder.ret(TYPES["i32"](status))

    @contextmanager
    def when(self, condition: Term | None, likely: bool | None = None) -> Iterator[None]:
        """None is a condition that always holds."""
        if condition is None:
            yield
        else:
            with self.builder.if_then(condition.raw, likely):
                yield

    def unforeseen(self, condition: Term, then: Term, otherwise: Term) -> Term:
        """A `select` that must not become a branch."""
        chosen = select(condition, then, otherwise)
        chosen.raw.set_metadata("unpredictable", self.raw.module.add_metadata([]))
        return chosen

    def either(self, condition: Term, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        with self.builder.if_else(condition.raw) as branches:
            for branch, body in zip(branches, (then, otherwise), strict=True):
                with branch:
                    body()

    @contextmanager
    def repeat(self, going: Callable[[], Term]) -> Iterator[None]:
        """A `while` loop, with the test emitted twice so that each round takes one branch."""
        body, after = self.raw.append_basic_block("loop"), self.raw.append_basic_block("after")
        self.builder.cbranch(going().raw, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.cbranch(going().raw, body, after)
        self.builder.position_at_end(after)

    @contextmanager
    def each(self, start: Index, stop: Index, stride: Index = 1) -> Iterator[Term]:
        """`for i in range(start, stop, stride)`."""
        length = stop - start if isinstance(start, int) and isinstance(stop, int) else 0
        if isinstance(stride, int) and 0 < length <= stride:
            yield self.index(start)
            return
        counter, end = self.variable(self.index(start)), self.index(stop)
        with self.repeat(lambda: counter.get() < end):
            current = counter.get()
            yield current
            counter.set(current + stride)

    @contextmanager
    def to_and_fro(self, start: Index, stop: Index, stride: int, turn: Term) -> Iterator[Term]:
        """As `each` over a whole number of strides, but backwards on odd turns. What was used last is then
        used first, so that a cache too small for the whole still holds much of it."""
        if isinstance(start, int) and stop == start + stride:
            yield self.index(start)
            return
        first, end, is_back = self.index(start), self.index(stop), (turn & 1).ne(0)
        counter, step = self.variable(select(is_back, end - stride, first)), self.index(stride)
        step, end = select(is_back, -step, step), select(is_back, first - stride, end)
        with self.repeat(lambda: counter.get().ne(end)):
            current = counter.get()
            yield current
            counter.set(current + step)

    def in_pieces(self, length: int, width: int, body: Callable[[Term, int], None]) -> None:
        """Call `body(offset, lanes)` to cover exactly `length` elements, the last piece narrower."""
        whole = length - length % width
        if whole:
            with self.each(0, whole, width) as offset:
                body(offset, width)
        if whole < length:
            body(self.index(whole), length - whole)

    def _table(self, builder: Any, slot: int) -> Any:
        return builder.gep(self.raw.args[0], [TYPES["i64"](int(slot))], source_etype=POINTER)


def lanes_of(term: Term) -> Lanes:
    assert isinstance(term.machine, Lanes)
    return term.machine
