"""The module's two entry points, which take the table of pointers.

`thr_reset` starts a sample afresh. `thr_advance` runs the job, and returns 1 if a state stopped being finite.
"""

import itertools
from typing import Any

from llvmlite import ir

from thrindex.codegen import plan
from thrindex.codegen.emit.function import Function
from thrindex.codegen.emit.layer import emit_layer
from thrindex.codegen.emit.machine import TYPES
from thrindex.codegen.emit.team import emit_team
from thrindex.codegen.emit.transfer import emit_count, emit_input, emit_output
from thrindex.codegen.plan import NO_FAULT, Job, Table
from thrindex.numerics.term import Term, least


def emit_module(program: plan.Program) -> Any:
    module = ir.Module("thrindex", context=ir.Context())
    routines = [_routine(module, number, program, routine) for number, routine in enumerate(program.routines)]
    share = None if program.team is None else emit_team(module, program)
    code = Function(module, "thr_advance", exported=True)
    _advance(code, program, routines, _reset(module, program), share)
    return module


def _routine(module: Any, number: int, program: plan.Program, routine: plan.Routine) -> Function:
    """A routine takes its part of the table, its first step and how many to take."""
    code = Function(module, f"{type(routine).__name__}{number}", integers=2)
    match routine:
        case plan.StepLayer():
            emit_layer(code, program, routine)
        case plan.TakeInput():
            emit_input(code, routine)
        case plan.CountOperations():
            emit_count(code, program, routine)
        case plan.GiveOutput():
            emit_output(code, program, routine)
    code.finish()
    return code


def _reset(module: Any, program: plan.Program) -> Function:
    code = Function(module, "thr_reset", exported=True)
    arena, initial, job = (
        code.slot(Table.ARENA, "u8"),
        code.slot(Table.INITIAL, "i32"),
        code.slot(Table.JOB, "i64"),
    )
    states, cleared = arena.of("i32", aligned=True), (arena + program.copied_bytes).of("i32", aligned=True)
    code.in_pieces(program.copied_bytes // 4, 16, lambda at, lanes: states.copy(initial, at, lanes))
    code.in_pieces(
        program.cleared_bytes // 4,
        16,
        lambda at, lanes: cleared.store(code.lanes(lanes).constant(0, "i32"), at),
    )
    job.store(code.index(0), Job.STEP)
    job.store(code.index(NO_FAULT), Job.FAULT)
    code.finish(0)
    return code


def _advance(
    code: Function, program: plan.Program, routines: list[Function], reset: Function, share: Function | None
) -> None:
    job, numbers = code.slot(Table.JOB, "i64"), itertools.count()

    def run(call: plan.Call, *steps: Term) -> None:
        routine, began = program.routines[call.routine], None if program.ticks is None else code.ticks()
        if share and isinstance(routine, plan.StepLayer) and routine.parts > 1:
            address = Term(code.scalar, "i64", routines[call.routine].raw.ptrtoint(TYPES["i64"]))
            code.call(
                share, 0, address, *map(code.index, (call.first_slot, call.slots, routine.parts)), *steps
            )
        else:
            code.call(routines[call.routine], call.first_slot, *steps)
        if began and program.ticks is not None:
            code.slot(program.ticks, "i64").accumulate(code.ticks() - began, next(numbers))

    steps = job.load(Job.STEPS)
    with code.each(0, job.load(Job.SAMPLES)) as sample:
        with code.when(sample > 0):
            job.accumulate(code.index(1), Job.SAMPLE)
            code.call(reset, 0)
        job.store(code.index(0), Job.OPERATIONS)
        with code.each(0, steps, program.block) as done:
            first, count = job.load(Job.STEP), least(steps - done, program.block)
            job.store(sample * steps + done, Job.ROW)
            for stage in program.stages:
                with code.each(0, count if stage.depth < program.block else 1, stage.depth) as within:
                    for call in stage.calls:
                        run(call, first + within, least(count - within, stage.depth))
            with code.when(job.load(Job.FAULT).ne(NO_FAULT), likely=False):
                code.finish(1)
            job.store(first + count, Job.STEP)
        code.slot(Table.OPERATIONS, "i64").accumulate(job.load(Job.OPERATIONS), sample)
    code.finish(0)
