"""`init`, `step` and `run`, around the `thr_reset` and `thr_advance` of an emitted module."""

from typing import Any

from llvmlite import ir

from thrindex.codegen.emit.function import POINTER, Function, Pointer
from thrindex.codegen.emit.machine import TYPES
from thrindex.codegen.plan import NO_FAULT, Job, Program
from thrindex.codegen.standalone.interface import STATE_ALIGNMENT, Interface, Parameter, Status
from thrindex.codegen.standalone.layout import Head, Layout
from thrindex.numerics.term import Term, least

_INTEGERS = {"uint32": TYPES["i32"], "uint64": TYPES["i64"]}
_LEAST_NORMAL, _EPSILON = 2.0**-126, 2.0**-23
_LONGEST = 1 << 20
"""Steps in one call of `thr_advance`."""


class Entries:
    """Adds them to a module. Each hands its pointers, as a table, to a `Function` that does the work."""

    def __init__(
        self, module: Any, program: Program, layout: Layout, interface: Interface, mark: int
    ) -> None:
        self.module, self.program, self.layout, self.interface = module, program, layout, interface
        self.mark = mark
        for function in module.functions:
            if not function.is_declaration:
                function.linkage = "internal"
        kind = ir.ArrayType(TYPES["u8"], len(layout.constants))
        self.constants = constants = ir.GlobalVariable(module, kind, f"{interface.prefix}.weights")
        constants.initializer, constants.global_constant = ir.Constant(kind, layout.constants), True
        constants.linkage, constants.align = "internal", layout.alignment
        init, run = self._init(), self._run()
        for name, parameters in interface.functions.items():
            self._export(interface.symbol(name), parameters, init if name == "init" else run)

    def _export(self, symbol: str, parameters: tuple[Parameter, ...], work: Function) -> None:
        types = [POINTER if each.is_pointer else _INTEGERS[each.element] for each in parameters]
        function = ir.Function(self.module, ir.FunctionType(TYPES["i32"], types), symbol)
        function.attributes.add("nounwind")
        builder = ir.IRBuilder(function.append_basic_block())
        pointers = [each for each in function.args if each.type is POINTER]
        numbers = [builder.zext(each, TYPES["i64"]) for each in function.args if each.type is not POINTER]
        table = builder.alloca(POINTER, len(pointers))
        table.type = POINTER
        for slot, pointer in enumerate(pointers):
            builder.store(pointer, builder.gep(table, [TYPES["i32"](slot)], source_etype=POINTER))
        builder.ret(builder.call(work.raw, [table, *(numbers or [TYPES["i64"](1)])]))

    def _begin(self, name: str, integers: int) -> tuple[Function, Pointer]:
        code = Function(self.module, f"thr.{name}", integers=integers, exported=True)
        code.raw.linkage = "internal"
        state = code.slot(0, "i64")
        address = _address(state)
        _leave_if(code, address.eq(0) | (address & (STATE_ALIGNMENT - 1)).ne(0), Status.BAD_STATE)
        return code, state

    def _init(self) -> Function:
        (code, state), layout = self._begin("init", 3), self.layout
        state_bytes, seed, sample = code.arguments
        _leave_if(code, state_bytes < layout.state_bytes, Status.BAD_STATE)
        with code.each(0, layout.state_bytes // 8) as word:
            state.store(code.index(0), word)
        state.store(code.index(self.mark), Head.MARK)
        for place, value in enumerate((_LEAST_NORMAL, 1)):
            (state + Head.WITNESSES).of("f32", True).store(code.scalar.constant(value, "f32"), place)
        for field, number in ((Job.SEED, seed), (Job.SAMPLE, sample), (Job.SAMPLES, code.index(1))):
            state.store(number, Head.JOB + field)
        self._fill_table(code, state)
        self._call(code, state, "thr_reset")
        code.finish(Status.OK.value)
        return code

    def _run(self) -> Function:
        (code, state), layout = self._begin("run", 1), self.layout
        (steps,), job = code.arguments, state + Head.JOB
        _leave_if(code, state.load(Head.MARK).ne(self.mark), Status.BAD_STATE)
        _leave_if(code, job.load(Job.FAULT).ne(NO_FAULT), Status.DIVERGED)
        arrays = {probe: code.slot(number, "u8") for number, probe in enumerate(self._probes(), 1)}
        for array in arrays.values():
            _leave_if(code, _address(array).eq(0) & (steps > 0), Status.BAD_INPUT)
        if None in arrays and self.interface.arrays[0].element != "uint8":
            with code.each(0, steps * layout.input_size) as index:
                value = arrays[None].of(self.program.real, True).load(index)
                _leave_if(code, (value - value).ne(0), Status.BAD_INPUT)
        self._fill_table(code, state)
        chunk = self.program.block if layout.cap else _LONGEST
        with code.each(0, steps, chunk) as done:
            count = least(steps - done, chunk)
            for (probe, array), described in zip(arrays.items(), self.interface.arrays, strict=True):
                rows = array + done * described.row_bytes
                if probe is None and layout.cap:
                    given, rows = rows, state.of("u8") + layout.capped_input
                    with code.each(0, count * layout.input_size) as index:
                        rows.store(least(given.load(index), layout.cap), index)
                _point(state, code.index(layout.callers[probe]), rows)
            job.store(count, Job.STEPS)
            _leave_if(code, self._call(code, state, "thr_advance").ne(0), Status.DIVERGED)
        tiny, one = ((state + Head.WITNESSES).of("f32", True).load(place) for place in (0, 1))
        is_exact = (tiny * 0.5 > 0) & (one + 0.75 * _EPSILON > 1) & (one + 0.25 * _EPSILON).eq(1)
        _leave_if(code, ~is_exact, Status.INEXACT)
        code.finish(Status.OK.value)
        return code

    def _probes(self) -> list[int | None]:
        """In the order of the interface's arrays."""
        return sorted(self.layout.callers, key=lambda probe: -1 if probe is None else probe)

    def _fill_table(self, code: Function, state: Pointer) -> None:
        constants = Pointer(code, code.builder.bitcast(self.constants, POINTER), "u8")
        with code.each(0, self.layout.slots) as slot:
            entry = (constants + self.layout.offsets).of("i32", True).load(slot)
            base = code.builder.select((entry & 1).ne(0).raw, constants.raw, state.raw)
            _point(state, slot, Pointer(code, base, "u8") + (entry >> 1))

    def _call(self, code: Function, state: Pointer, name: str) -> Term:
        status = code.builder.call(self.module.get_global(name), [(state + Head.TABLE).raw])
        return Term(code.scalar, "i32", status)


def _address(pointer: Pointer) -> Term:
    code = pointer.function
    return Term(code.scalar, "i64", code.builder.ptrtoint(pointer.raw, TYPES["i64"]))


def _point(state: Pointer, slot: Term, target: Pointer) -> None:
    builder = state.function.builder
    builder.store(target.raw, builder.gep((state + Head.TABLE).raw, [slot.raw], source_etype=POINTER))


def _leave_if(code: Function, condition: Term, status: Status) -> None:
    with code.when(condition, likely=False):
        code.finish(status.value)
