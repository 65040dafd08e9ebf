"""Check an expression graph's operations, types and attributes."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from thrindex import limits
from thrindex.ir.graph import DRAWS, SIGNATURES, Graph, Node, Type
from thrindex.ir.verify.parts import are_within, refuse

_LETTERS = {"r": ("real",), "i": ("int",), "b": ("bool",), "n": ("real", "int"), "a": ("real", "int", "bool")}
_SITED = {*DRAWS, "rand", "randn", "poisson", "xi"}
_SHAPED = {"range", "reshape", "transpose", "index", "take"}
"""Their attributes have a meaning only beside their operands' shapes."""


def need_graph(
    graph: Graph, allowed: Collection[str], leaves: Mapping[str, Sequence[Type | None]], owner: str
) -> None:
    """`leaves` gives, for each operation that names something, the types of what there is to name."""
    for index, node in enumerate(graph):
        if node.op not in allowed:
            fault = f"has the operation {node.op[:40]!r}, which cannot stand there"
        elif node.args and not 0 <= min(node.args) <= max(node.args) < index:
            fault = "uses a node that is not before it"
        elif not _is_typed(node.op, node.type, *[graph[arg].type for arg in node.args]):
            fault = "has the wrong types"
        elif node.op in leaves:
            types = leaves[node.op]
            if len(node.attr) == 1 and are_within(node.attr, len(types)) and types[node.attr[0]] == node.type:
                continue
            fault = f"names a missing {node.op}"
        elif _has_attributes(node):
            continue
        else:
            fault = "has impossible attributes"
        refuse(f"node {index} of `{owner}` {fault}")


@lru_cache(maxsize=512)
def _is_typed(op: str, result_type: Type, *operands: Type) -> bool:
    letters, result = SIGNATURES[op].split(">")
    letters = "a" * max(len(operands), 1) if letters == "*" else letters
    if len(letters) != len(operands) or (op == "cast" and operands[0] == result_type):
        return False
    bound: dict[str, Type] = {}
    pairs = zip(letters + result, [*operands, result_type], strict=True)
    return all(kind in _LETTERS[letter] and bound.setdefault(letter, kind) == kind for letter, kind in pairs)


def _has_attributes(node: Node) -> bool:
    op, kind, args, attr, *_ = node
    if op == "const":
        if len(attr) != 2 or attr[1] <= 0:
            return False
        whole = range(2) if kind == "bool" else range(-(1 << 63), 1 << 63)
        return kind == "real" or (attr[1] == 1 and attr[0] in whole)
    if op in _SITED:
        return len(attr) == 1 and are_within(attr, 1 << 31)
    if op == "learn":
        return kind == "real" and len(attr) == 2 and are_within(attr, 2) and len(args) == 1 + sum(attr)
    if op == "propagator":
        size = math.isqrt(len(args))
        is_square = kind == "real" and size**2 == len(args) and size <= limits.COUPLED_STATES
        return is_square and len(attr) == 3 and are_within(attr[:2], size) and attr[2] in (0, 1)
    return op in _SHAPED or not attr
