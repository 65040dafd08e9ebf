"""Threads inside one network.

The leader runs the driver. For a layer of several parts it offers each part but the first to a helper, and
when it has done its own it takes whichever nobody has. So it waits only for a helper that is at work. If such
a helper has lost its core, the leader works alone for many times as long as that has cost it.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from thrindex.codegen import plan
from thrindex.codegen.emit.function import POINTER, Function, Pointer
from thrindex.codegen.emit.machine import TYPES
from thrindex.codegen.plan import MAILBOX_FIELDS, Mailbox, Offer
from thrindex.numerics.term import Term

_SPINS = 1000
"""Looks at a mailbox before a thread starts to let others run between looks."""
_IDLE_LOOKS = 4 * _SPINS
"""After these, a helper with nothing to do returns to its caller."""
_ALONE = 16
"""How many times as long as a stall the leader then works alone."""


def emit_team(module: Any, program: plan.Program) -> Function:
    """Emit `thr_assist`, and return the function with which the leader shares a call out."""
    _Team(Function(module, "thr_assist", integers=1, exported=True), program).assist()
    code = Function(module, "share", integers=6)
    _Team(code, program).lead()
    return code


def record_least(place: Pointer, value: Term) -> None:
    place.function.builder.atomic_rmw("min", place.raw, value.raw, "monotonic")


class _Team:
    def __init__(self, code: Function, program: plan.Program) -> None:
        assert program.team is not None
        self.code, self.has_pause, self.boxes = code, program.has_avx, code.slot(program.team, "i64")

    def assist(self) -> None:
        code, box = self.code, self.boxes + self.code.arguments[0] * MAILBOX_FIELDS
        looks = code.variable(0)
        with code.repeat(lambda: (looks.get() < _IDLE_LOOKS) & self._state(box).ne(Offer.REST)):
            self._take(box, lambda: looks.set(code.index(0)))
            self._pause(looks.get())
            looks.set(looks.get() + 1)
        code.finish(0)

    def lead(self) -> None:
        code, (routine, first_slot, slots, parts, first, count) = self.code, self.code.arguments
        whole = Term(code.scalar, "i64", code.builder.ptrtoint(code.raw.args[0], TYPES["i64"]))

        def table(part: Term) -> Term:
            return whole + (first_slot + part * slots) * 8

        def alone() -> None:
            with code.each(0, parts) as part:
                self._run(routine, table(part), first, count)

        def together() -> None:
            with code.each(1, parts) as part:
                box = self.boxes + part * MAILBOX_FIELDS
                for field, value in enumerate((routine, table(part), first, count), Mailbox.ROUTINE):
                    box.store(value, field)
                self._announce(box, Offer.OPEN)
            self._run(routine, table(code.index(0)), first, count)
            with code.each(1, parts) as part:
                self._take(self.boxes + part * MAILBOX_FIELDS, lambda: None)
            finished, looks = code.ticks(), code.variable(0)
            with (
                code.each(1, parts) as part,
                code.repeat(lambda: self._state(self.boxes + part * MAILBOX_FIELDS).eq(Offer.TAKEN)),
            ):
                self._pause(looks.get())
                looks.set(looks.get() + 1)
            with code.when(looks.get() > _SPINS, likely=False):
                now = code.ticks()
                with code.when(now - finished > (finished - began) * 2):
                    self.boxes.store(now + (now - finished) * _ALONE, Mailbox.ALONE_UNTIL)
                    with code.each(1, parts) as part:
                        self._announce(self.boxes + part * MAILBOX_FIELDS, Offer.REST)

        began = code.ticks()
        code.either(began < self.boxes.load(Mailbox.ALONE_UNTIL), alone, together)
        code.finish()

    def _take(self, box: Pointer, then: Callable[[], None]) -> None:
        """Do the part that is on offer, if one is and no other thread is quicker."""
        code, i64 = self.code, TYPES["i64"]
        with code.when(self._state(box).eq(Offer.OPEN)):
            outcome = code.builder.cmpxchg(box.raw, i64(int(Offer.OPEN)), i64(int(Offer.TAKEN)), "acquire")
            with code.when(Term(code.scalar, "bool", code.builder.extract_value(outcome, 1))):
                self._run(*(box.load(field) for field in range(Mailbox.ROUTINE, Mailbox.COUNT + 1)))
                self._announce(box, Offer.NONE)
                then()

    def _run(self, routine: Term, table: Term, first: Term, count: Term) -> None:
        self._call(routine, self.code.builder.inttoptr(table.raw, POINTER), first.raw, count.raw)

    def _call(self, address: Term, *arguments: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        self.code.builder.call(self.code.builder.inttoptr(address.raw, signature.as_pointer()), arguments)

    def _state(self, box: Pointer) -> Term:
        return Term(
            self.code.scalar, "i64", self.code.builder.load_atomic(box.raw, "acquire", 8, typ=TYPES["i64"])
        )

    def _announce(self, box: Pointer, state: Offer) -> None:
        box.store_atomic(self.code.index(state), "release")

    def _pause(self, looks: Term) -> None:
        if self.has_pause:
            self.code.declared("llvm.x86.sse2.pause", ir.VoidType())
        with self.code.when(looks >= _SPINS, likely=False):
            self._call(self.boxes.load(Mailbox.YIELD))
