"""One kernel as a module, with the entry point `thr_kernel(arguments, first, count)`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from thrindex.codegen.emit.function import POINTER, Function, Pointer
from thrindex.codegen.gradients import cells, dense, kernels, synapses
from thrindex.codegen.gradients.arguments import Site
from thrindex.numerics.term import DType

_EMITTERS: dict[type, Callable[..., None]] = {
    kernels.ListEvents: dense.list_events,
    kernels.FlipEvents: dense.flip_events,
    kernels.SumRows: dense.sum_rows,
    kernels.Multiply: dense.multiply,
    kernels.Transpose: synapses.transpose,
    kernels.SumLines: synapses.sum_lines,
    kernels.CorrelateLines: synapses.correlate_lines,
    kernels.FollowEvents: synapses.follow_events,
    kernels.StepCells: cells.step_cells,
}


def emit_kernel(kind: type | None, variant: kernels.Variant, real: DType, lanes: int) -> Any:
    """The kernel of no kind makes the calls that its arguments list."""
    module = ir.Module("training", context=ir.Context())
    code = Function(module, "thr_kernel", integers=2, exported=True)
    if kind:
        _EMITTERS[kind](Site(code, kind, real, lanes), *variant)
    else:
        with code.each(0, code.arguments[1]) as number:
            call = Pointer(code, code.raw.args[0], "i64") + number * 4
            callee = code.builder.inttoptr(call.load(0).raw, code.raw.type)
            table = code.builder.inttoptr(call.load(1).raw, POINTER)
            code.builder.call(callee, [table, call.load(2).raw, call.load(3).raw])
    code.finish(0)
    return module
