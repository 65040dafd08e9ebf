"""A NIR file as one flat graph.

`nir.read` refuses many real files, checks no values, and does not say which node it stumbled on, so the
HDF5 is read here.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from thrindex import limits
from thrindex.data import apart
from thrindex.data.arrays import first_of
from thrindex.diagnostics import Code, Error, did_you_mean, error, listed
from thrindex.ir.design import Shape
from thrindex.numerics.arrays import Array
from thrindex.optional import optional
from thrindex.storage.files import reading

WRITER = "thrindex"
"""The `producer` in the metadata of our own files."""
SPIKING = ("IF", "LIF", "CubaLIF", "Threshold")
NEURONS = ("I", "LI", "CubaLI", *SPIKING)
MATRICES = ("Linear", "Affine")
POOLS = ("SumPool2d", "AvgPool2d")
WINDOWS = ("Conv1d", "Conv2d", *POOLS)
_KINDS = ("Input", "Output", "NIRGraph", "Flatten", "Scale", "Delay", *MATRICES, *WINDOWS, *NEURONS)


@dataclass(eq=False)
class Node:
    """The `Input` and `Output` of a nested graph have the kind `Identity`."""

    file: Path
    name: str
    kind: str
    fields: Mapping[str, Any]
    sources: list["Node"] = field(default_factory=list, repr=False)
    targets: list["Node"] = field(default_factory=list, repr=False)

    @property
    def metadata(self) -> "Node":
        """What our own export recorded, read like a node's fields. Other tools' keys are not ours to read."""
        given = self.fields.get("metadata")
        is_ours = isinstance(given, dict) and str(given.get("producer")) == WRITER
        return Node(self.file, self.name, self.kind, given if is_ours and given else {})

    @property
    def is_layer(self) -> bool:
        return self.kind in NEURONS or "layer" in self.metadata.fields

    def fault(self, code: Code, problem: str, cause: str = "", fix: str = "") -> Error:
        where = f"`{self.file}`, node `{self.name}`" if self.name else f"`{self.file}`"
        return error(code, f"{where}: {problem}", cause=cause, fix=fix)

    def numbers(self, key: str, default: float | None = None, finite: bool = True) -> Array:
        """In f32 or f64, whichever holds what the file has."""
        if key not in self.fields and default is None:
            fix = "export the file again"
            raise self.fault(Code.UNREADABLE, f"this {self.kind} has no `{key}`", fix=fix)
        array = np.asarray(self.fields.get(key, default))
        if array.dtype.kind not in "biuf" or array.size == 0:
            raise self.fault(Code.UNREADABLE, f"`{key}` holds no real numbers", fix="export the file again")
        array = array.astype(np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64)
        self.require(key, array, np.isfinite(array) if finite else ~np.isnan(array), "finite")
        return array

    def integers(self, key: str, least: int, default: int | None = None) -> Shape:
        array = self.numbers(key, default)
        whole = (array == np.floor(array)) & (array >= least) & (array <= limits.ELEMENTS)
        self.require(key, array, whole, f"a whole number from {least}")
        return tuple(int(each) for each in array.flat)

    def word(self, key: str, choices: Collection[str], default: str) -> str:
        word = self.fields.get(key, default)
        if not isinstance(word, str) or word not in choices:
            raise self.fault(Code.UNSUPPORTED, f"`{key}` is `{word}`", f"it must be {listed(choices)}")
        return word

    def require(self, key: str, array: Array, valid: Array, wanted: str, fix: str = "") -> None:
        if not valid.all():
            code = Code.NOT_FINITE if wanted == "finite" else Code.OUT_OF_RANGE
            fix = fix or "correct the network in the tool that made it, and export it again"
            raise self.fault(code, f"`{key}` must be {wanted}", first_of(~np.asarray(valid), array), fix)


Edge = tuple[Node, Node]


class Graph(NamedTuple):
    root: Node
    nodes: list[Node]
    """In order of name, as are each one's sources and targets: the file's own order means nothing."""

    def of_kind(self, *kinds: str) -> list[Node]:
        return [node for node in self.nodes if node.kind in kinds]


def read_graph(path: Path) -> Graph:
    _libraries()
    root = _node(path, "", apart.whole(_contents, path))
    if root.kind != "NIRGraph":
        fix = "wrap it with `nir.NIRGraph.from_list(node)`"
        raise root.fault(Code.UNSUPPORTED, f"it holds one {root.kind}, and not a graph", fix=fix)
    nodes = sorted(_flattened(root)[0], key=lambda node: node.name)
    for node in nodes:
        node.sources = sorted(dict.fromkeys(node.sources), key=lambda source: source.name)
        for source in node.sources:
            source.targets.append(node)
    return Graph(root, nodes)


def _libraries() -> list[Any]:
    return [optional(name, "nir", "reading NIR") for name in ("nir", "h5py")]


def _contents(path: Path) -> dict[str, Any]:
    nir, h5py = _libraries()

    def is_plain(dataset: Any) -> bool:
        """Numbers or text in this very file. A damaged string can pass for a type that crashes h5py."""
        is_ragged = dataset.dtype.hasobject and not h5py.check_string_dtype(dataset.dtype)
        return not (is_ragged or dataset.external or dataset.is_virtual)

    def members(group: Any, depth: int) -> dict[str, Any]:
        if depth > limits.NESTING:
            raise limits.beyond(f"`{path}` is nested too deeply", f"{limits.NESTING} levels")
        found: dict[str, Any] = dict.fromkeys(group)  # What is not read must not pass for absent.
        for key in group:
            item = group[key] if isinstance(group.get(key, getlink=True), h5py.HardLink) else None
            if isinstance(item, h5py.Group):
                found[key] = members(item, depth + 1)
            elif isinstance(item, h5py.Dataset) and is_plain(item):
                limits.require_memory(4 * item.nbytes, f"`{item.name}` of `{path}`")
                found[key] = _decoded(item[()])
        return found

    with reading(path) as file:
        try:
            with h5py.File(file, "r") as hdf:
                if not isinstance(hdf.get("node"), h5py.Group):
                    cause, fix = "it is HDF5, but has no group `node`", "a netx network's name ends in `.net`"
                    raise error(Code.UNREADABLE, f"`{path}` is not a NIR file", cause=cause, fix=fix)
                contents = members(hdf["node"], 0)
                version = nir.serialization.read_version(file) if "version" in hdf else "0"
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, AttributeError) as why:
            fix = "if it was cut short, copy it again"
            message = f"`{path}` is not a NIR file, or is damaged"
            raise error(Code.UNREADABLE, message, cause=str(why), fix=fix) from None
    major = version.partition(".")[0]
    if major.isdecimal() and major not in ("0", "1"):
        fix = "export it with version 1 of the `nir` package"
        raise error(Code.FORMAT_VERSION, f"`{path}` is in version {version} of NIR", fix=fix)
    return contents


def _decoded(value: Any) -> Any:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def _node(path: Path, name: str, fields: Mapping[str, Any]) -> Node:
    node = Node(path, name, str(fields.get("type")), fields)
    if node.kind not in _KINDS:
        problem = f"the type `{node.kind}` is not supported" if "type" in fields else "it has no `type`"
        fix = did_you_mean(node.kind, _KINDS, f"the types are {', '.join(_KINDS)}")
        raise node.fault(Code.UNSUPPORTED, problem, fix=fix)
    return node


def _entries(group: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """HDF5 stores a name with slashes in it as groups within groups."""
    for key, item in group.items() if isinstance(group, dict) else ():
        if isinstance(item, dict) and item and all(isinstance(each, dict) for each in item.values()):
            yield from ((f"{key}/{rest}", inner) for rest, inner in _entries(item))
        else:
            yield key, item if isinstance(item, dict) else {}


def _flattened(graph: Node) -> tuple[list[Node], dict[str, Node]]:
    """The nodes within a graph, joined up, and those that its edges can name."""
    nodes: list[Node] = []
    named: dict[str, Node] = {}
    doors: dict[tuple[str, str], list[Node]] = {}
    for key, fields in _entries(graph.fields.get("nodes")):
        node = _node(graph.file, f"{graph.name}.{key}" if graph.name else key, fields)
        if node.kind != "NIRGraph":
            nodes.append(node)
            named[key] = node
            continue
        inner, inner_named = _flattened(node)
        nodes += inner
        named = {f"{key}.{name}": each for name, each in inner_named.items()} | named
        for kind in ("Input", "Output"):
            doors[key, kind] = [each for each in inner if each.kind == kind]
            for door in doors[key, kind]:
                door.kind = "Identity"

    def end(name: str, door: str) -> Node:
        if name in named:
            return named[name]
        if (name, door) not in doors:
            problem = f"an edge names `{name}`, which is not a node"
            raise graph.fault(Code.UNREADABLE, problem, fix=did_you_mean(name, named))
        if len(doors[name, door]) != 1:
            problem = f"an edge names the graph `{name}`, which has {len(doors[name, door])} {door} nodes"
            raise graph.fault(Code.UNSUPPORTED, problem, fix=f"name the one that is meant: `{name}.NODE`")
        return doors[name, door][0]

    edges = np.asarray(graph.fields.get("edges", ()))
    if edges.size and edges.shape[1:] != (2,):
        raise graph.fault(Code.UNREADABLE, "`edges` is not a list of pairs", fix="export the file again")
    for pair in edges.reshape(-1, 2):
        source, target = (str(_decoded(each)) for each in pair)
        end(target, "Input").sources.append(end(source, "Output"))
    return nodes, named
