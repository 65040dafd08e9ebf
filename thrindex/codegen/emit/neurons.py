"""One step of a vector of neurons: the layer's rule, traced, with quicker ways to some of its values."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce

from thrindex.codegen.emit.frames import Frame
from thrindex.codegen.emit.function import Variable
from thrindex.codegen.emit.links import Site, Values
from thrindex.codegen.plan import THRESHOLDS_TOGETHER
from thrindex.ir.graph import ELEMENTWISE, Node
from thrindex.ir.step import dtype_of, step
from thrindex.numerics import noise
from thrindex.numerics.operations import apply
from thrindex.numerics.term import Term, select

_HALVED = frozenset(ELEMENTWISE) - {"floordiv", "mod"}


def coefficients_of(site: Site) -> dict[int, Values]:
    layer, real = site.layer, site.program.real
    return {
        node.attr[0]: Values(
            site.code,
            layer.coefficients[node.attr[0]],
            "i32" if index in layer.short else dtype_of(node.type, real),
        )
        for index, node in enumerate(layer.rule.graph)
        if node.op == "coefficient"
    }


class Neurons:
    """`shared` holds the key of each random call site, and under None the time."""

    def __init__(
        self,
        site: Site,
        coefficients: Mapping[int, Values],
        position: Term,
        now: Term,
        shared: Mapping[int | None, tuple[Term, ...]],
    ) -> None:
        self.code, self.program, self.layer, self.real = (
            site.code,
            site.program,
            site.layer,
            site.program.real,
        )
        self.coefficients, self.position, self.shared = coefficients, position, shared
        self.vector, self.own_step = site.code.lanes(site.layer.lanes), now - site.layer.rule.start
        self.ports: Mapping[int, Term] = {}
        self.states: dict[int | None, Term] = {}
        self.counts: dict[Term, Term] = {}
        """For a real that is a counter's value, the same as a narrow integer. Most such reals go unused."""
        self.one_less: dict[Term, Term] = {}
        """For a counter less 1, the counter."""
        self.short = {self.layer.rule.graph[index] for index in self.layer.short}
        self.halves: dict[Term, Term] = {}
        """For an i64 that fits, the same as an i32. Most such i64 go unused too."""

    def step(self, ports: Mapping[int, Term], frames: Mapping[int | None, Frame], alarm: Variable) -> bool:
        """The values that must be finite are added to `alarm`. Returns whether there are any."""
        self.ports = ports
        stepped = step(self.layer.rule, self.vector, self.own_step, self._leaf, self._words, self._shortcut)
        for number, value in stepped.states.items():
            stored, self.states[number] = self.layer.states[number], value
            kept = value if stored.element == value.dtype else self.counts.get(value) or self._half(value)
            self.code.slot(*stored).store(kept, self.position)
        if (output := stepped.output) is not None:
            self.states[None] = (
                output if output.dtype == "bool" else self.halves.get(output, output).to(self.real)
            )
        for state, frame in frames.items():
            frame.store(self.states[state], self.position)
        if stepped.checked:
            # The first state is usually the membrane, which is known last.
            alarm.set(alarm.get() + reduce(operator.add, reversed(stepped.checked)))
        return bool(stepped.checked)

    def _leaf(self, node: Node) -> Term:
        if node.op == "time":
            return self.shared[None][0]
        (number,), lanes = node.attr, self.vector.count
        if node.op == "port":
            return self.ports.get(number) or self.vector.constant(0, self.real)
        if node.op == "coefficient":
            return self._widened(self.coefficients[number].load(self.position, lanes))
        stored = self.code.slot(*self.layer.states[number])
        if stored.element in ("u8", "u16"):
            self.states[number] = self._as_real(stored.load_narrow(self.position, lanes))
        else:
            self.states[number] = self._widened(stored.load(self.position, lanes))
        return self.states[number]

    def _words(self, site: int) -> noise.Words:
        (low, high), neurons = self.shared[site], self.vector.numbers() + self.position.to("i32")
        return noise.threefry((low, high), (neurons, self.vector.broadcast(self.own_step.to("i32"))))

    def _shortcut(self, node: Node, operands: Sequence[Term]) -> Term | None:
        if node.op == "and" and self.layer.rule.graph[node.args[1]].op == "not":
            # LLVM makes the second wait for the first, and "not refractory" is known sooner.
            return operands[1] & operands[0]
        if node.op == "floor" and self.program.has_avx:
            return self.vector.intrinsic("floor", operands[0]) + 0  # Ours never gives -0.
        if node.op == "round" and self.program.has_avx:
            return self.vector.intrinsic("roundeven", operands[0]) + 0
        for site, slot, usual in self.layer.thresholds if node.op == "poisson" else ():
            if site == node.attr[0]:
                return self._count_reached(noise.uniform(self._words(site), self.real), slot, usual)
        return (self._counted(node, operands) if self.counts else None) or self._halved(node, operands)

    def _halved(self, node: Node, operands: Sequence[Term]) -> Term | None:
        """An operation on integers, in 32 bits if they and its result all fit."""
        graph = self.layer.rule.graph
        integers = [graph[arg] for arg in node.args if graph[arg].type == "int"]
        if node.op == "const" and node in self.short:
            return self._widened(self.vector.constant(node.attr[0], "i32"))
        if node.op not in _HALVED or not self.short.issuperset(integers):
            return None
        if not (node in self.short if node.type == "int" else integers):
            return None
        halves = [self._half(each) if each.dtype == "i64" else each for each in operands]
        dtype = "i32" if node.type == "int" else dtype_of(node.type, self.real)
        if node.op == "cast":
            return self._widened(halves[0].to(dtype))
        if node.op in ("shl", "shr"):
            return self._widened(self.vector.primitive(node.op, dtype, halves))
        return self._widened(apply(node.op, dtype, halves))

    def _half(self, value: Term) -> Term:
        return self.halves.get(value) or value.to("i32")

    def _widened(self, value: Term) -> Term:
        if value.dtype != "i32":
            return value
        self.halves[whole := value.to("i64")] = value
        return whole

    def _counted(self, node: Node, operands: Sequence[Term]) -> Term | None:
        """What is done to a counter, done in its narrow integer."""
        zero, one = (self.vector.constant(each, self.real) for each in (0.0, 1.0))
        if node.op == "sub" and operands[0] in self.counts and operands[1] is one:
            self.one_less[less := operands[0] - one] = self.counts[operands[0]]
            return less
        if node.op == "max" and operands[0] in self.one_less and operands[1] is zero:
            before = self.one_less[operands[0]]
            return self._as_real(self.vector.intrinsic("usub.sat", before, before.like(1).raw))
        if node.op == "lt" and operands[0] is zero and operands[1] in self.counts:
            return self.counts[operands[1]].ne(0)
        count = self.counts.get(operands[2]) if node.op == "select" else None
        rule, states = self.layer.rule, self.layer.states
        if count and any(
            rule.graph[following] is node and states[state].element == count.dtype
            for state, following, _ in rule.updates
        ):
            return self._as_real(select(operands[0], operands[1].to("i32").to(count.dtype), count))
        return None

    def _as_real(self, count: Term) -> Term:
        self.counts[real := count.to("i32").to(self.real)] = count
        return real

    def _count_reached(self, chance: Term, slot: int, usual: int) -> Term:
        """How many thresholds a uniform draw reaches. They ascend, and end in infinities."""
        code, thresholds = self.code, self.code.slot(slot, self.real)
        count, done = code.variable(chance.like(0)), code.variable(usual)

        def compare(first: Term, number: int) -> None:
            for each in range(number):
                count.set(select(chance >= thresholds.load(first + each), count.get() + 1, count.get()))

        compare(code.index(0), usual)
        with code.repeat(lambda: self.vector.any(chance >= thresholds.load(done.get()))):
            compare(done.get(), THRESHOLDS_TOGETHER)
            done.set(done.get() + THRESHOLDS_TOGETHER)
        return count.get()
