"""Typed expression graphs, and the one set of operations that all of them use.

A graph is a tuple of nodes in which operands come before their users, so every walk is a plain loop.
The operation set is part of the `.thx` format: it only ever grows.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from thrindex.diagnostics import Span
from thrindex.ir.dimension import ONE, Dimension
from thrindex.numerics.arrays import Array

Type = Literal["real", "int", "bool"]


class Node(NamedTuple):
    op: str
    type: Type
    args: tuple[int, ...] = ()
    attr: tuple[int, ...] = ()
    dimension: Dimension = ONE
    """Kept on constants, draws and tensors, for display; values are always in SI units."""
    span: Span | None = None


Graph = tuple[Node, ...]

# A signature spells the operands and the result: r real, i int, b bool, n one number type, a any one type.
ELEMENTWISE = {
    **dict.fromkeys(("add", "sub", "mul", "floordiv", "mod", "min", "max"), "nn>n"),
    **dict.fromkeys(("neg", "abs"), "n>n"),
    **dict.fromkeys(("div", "pow"), "rr>r"),
    **dict.fromkeys(("sqrt", "floor", "round", "exp", "expm1", "exprel", "log", "tanh", "sin", "cos"), "r>r"),
    **dict.fromkeys(("shl", "shr"), "ii>i"),
    **dict.fromkeys(("lt", "le"), "nn>b"),
    **dict.fromkeys(("eq", "ne"), "aa>b"),
    **dict.fromkeys(("and", "or"), "bb>b"),
    "not": "b>b",
    "select": "baa>a",
    "cast": "a>n",
}
RUN_TIME = {
    "state": ">a",  # attr: the state, or beyond the states a block's `let`
    "port": ">r",  # attr: the port
    "time": ">r",
    "spiked": ">b",
    "refractory": ">b",
    "rand": ">r",  # attr: the call site
    "randn": ">r",
    "xi": ">r",
    "poisson": "rr>r",  # the mean and exp(-mean); attr: the call site
}
"""What changes from step to step. A node that depends on none of these belongs to the set-up."""
DRAWS = {
    "uniform": "rr>r",  # attr: the call site
    "normal": "rr>r",
    "kaiming": ">r",
    "orthogonal": ">r",
}
"""Drawn at compile time, in the shape of whatever they are used for."""
SET_UP = {
    "const": ">a",  # attr: numerator, denominator
    "dt": ">r",
    "step": ">r",  # the dt that the author declared
    "parameter": ">a",  # attr: the parameter
    "tensor": ">a",  # attr: the tensor
    "range": ">i",  # attr: start, stop, stride
    "stack": "*>a",
    "reshape": "a>a",  # attr: the shape
    "transpose": "a>a",  # attr: the order of the axes
    "index": "a>a",  # attr: start, stop, stride for each leading axis; a stride of 0 drops the axis
    "take": "ai>a",  # attr: the axis
    "learn": "*>a",  # the initial value, then the bounds; attr: whether there is a minimum, a maximum
    "propagator": "*>a",  # a square matrix A dt by rows; attr: row, column, and 0 for exp or 1 for its mean
}
SIGNATURES = ELEMENTWISE | RUN_TIME | DRAWS | SET_UP | {"coefficient": ">a"}  # attr: the coefficient
_OWN_USES = {op: frozenset({op}) for op in (*RUN_TIME, *DRAWS, "dt", "step", "parameter", "tensor", "learn")}
_NO_USES: frozenset[str] = frozenset()


class Builder:
    """Grows a graph. A node that is already there is shared, and keeps its first span."""

    def __init__(self, graph: Iterable[Node] = ()) -> None:
        self.nodes: list[Node] = []
        self._uses: list[frozenset[str]] = []
        self._known: dict[tuple[object, ...], int] = {}
        for node in graph:
            self._append(node)

    def add(self, node: Node) -> int:
        known = self._known.get(node[:-1])
        return self._append(node) if known is None else known

    def constant(self, value: Fraction | int, kind: Type = "real", dimension: Dimension = ONE) -> int:
        return self.add(Node("const", kind, (), (value.numerator, value.denominator), dimension))

    def apply(self, op: str, *args: int, span: Span | None = None) -> int:
        """An elementwise operation other than `cast`, whose type follows from its operands."""
        kind = "bool" if ELEMENTWISE[op].endswith("b") else self.nodes[args[-1]].type
        return self.add(Node(op, kind, args, span=span))

    def uses(self, index: int) -> frozenset[str]:
        """What keeps a node from being a plain constant, by operation."""
        return self._uses[index]

    def varies(self, index: int) -> bool:
        """Whether a node can change from step to step."""
        return not self._uses[index].isdisjoint(RUN_TIME)

    def is_drawn(self, index: int) -> bool:
        return not self._uses[index].isdisjoint(DRAWS)

    def substitute(self, roots: Sequence[int], replace: Callable[[Node], int | None]) -> list[int]:
        """Copies of `roots` in which the leaves that `replace` answers for are replaced."""
        copies: dict[int, int] = {}
        for index in reachable(self.nodes, roots, self.varies):
            node = self.nodes[index]
            if node.args and self.varies(index):
                copies[index] = self.add(node._replace(args=tuple(copies[arg] for arg in node.args)))
            else:
                replaced = replace(node) if self.varies(index) else None
                copies[index] = index if replaced is None else replaced
        return [copies[root] for root in roots]

    def _append(self, node: Node) -> int:
        uses = _OWN_USES.get(node.op, _NO_USES)
        for arg in node.args:
            if not self._uses[arg] <= uses:
                uses |= self._uses[arg]
        if node.op == "reshape":  # Reshaping a draw makes it, and gives a plain array.
            uses = uses.difference(DRAWS)
        self._known.setdefault(node[:-1], len(self.nodes))
        self.nodes.append(node)
        self._uses.append(uses)
        return len(self.nodes) - 1


def reachable(
    graph: Sequence[Node], roots: Iterable[int], descend: Callable[[int], bool] = lambda _: True
) -> list[int]:
    """The nodes that `roots` depend on, operands first, looking into only those that `descend` allows."""
    seen = set(roots)
    waiting = list(seen)
    while waiting:
        index = waiting.pop()
        if descend(index):
            fresh = set(graph[index].args) - seen
            seen |= fresh
            waiting += fresh
    return sorted(seen)


def type_of(array: Array) -> Type:
    return "real" if array.dtype.kind == "f" else "bool" if array.dtype.kind == "b" else "int"


def constant_value(node: Node) -> Fraction | None:
    return Fraction(*node.attr) if node.op == "const" else None
