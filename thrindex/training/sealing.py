"""Write the parameters' values back into a design. Each stays a `learn`, so that it can be trained again."""

from collections.abc import Callable, Sequence

import numpy as np

from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator
from thrindex.ir.design import Connection, Design, FixedIndegree, Named, Pairs, Random
from thrindex.ir.dimension import ONE, TIME, Dimension
from thrindex.ir.graph import ELEMENTWISE, Builder, Node, reachable, type_of
from thrindex.ir.network import Sparse
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.training.delays import on_grid
from thrindex.training.parameters import Parameter, Use, dimension_of


def trained_design(
    design: Design, model: Evaluator, uses: Sequence[Use], parameters: Sequence[Parameter]
) -> Design:
    """A random pattern becomes the `pairs` that it drew, since only those can have a value each."""
    writer = _Writer(design, model, parameters)
    layers, connections = list(design.layers), list(design.connections)
    for use in uses:
        if use.role == "argument":
            layer = layers[use.owner]
            arguments = (
                writer.rewritten(use, False) if each is use.named else each for each in layer.arguments
            )
            layers[use.owner] = layer._replace(arguments=tuple(arguments))
            continue
        is_random = isinstance(design.connections[use.owner].pattern, Random | FixedIndegree)
        changes: dict[str, Named | Pairs] = {
            use.role: writer.rewritten(use, is_random and use.role != "bias")
        }
        if is_random and use.role == "weights":
            assert isinstance(use.pattern, Sparse)
            pre = use.pattern.sources.astype(np.int32)
            changes["pattern"] = Pairs(
                writer.tensor(pre), writer.tensor(use.pattern.targets.astype(np.int32))
            )
        connections[use.owner] = connections[use.owner]._replace(**changes)  # type: ignore[arg-type]
    graph, tensors = tuple(writer.builder.nodes), tuple(writer.tensors)
    return _pruned(
        design._replace(layers=tuple(layers), connections=tuple(connections), graph=graph, tensors=tensors)
    )


class _Writer:
    def __init__(self, design: Design, model: Evaluator, parameters: Sequence[Parameter]) -> None:
        self.design, self.model, self.parameters = design, model, parameters
        self.builder, self.tensors = Builder(design.graph), list(design.tensors)

    def tensor(self, array: Array, dimension: Dimension = ONE) -> int:
        self.tensors.append(np.array(array, order="C"))
        node = self.builder.add(Node("tensor", type_of(array), (), (len(self.tensors) - 1,)))
        return (
            node
            if dimension == ONE
            else self.builder.apply("mul", node, self.builder.constant(1, "real", dimension))
        )

    def rewritten(self, use: Use, by_synapse: bool) -> Named:
        """With `by_synapse`, the arrays and draws in it are replaced by what they gave each synapse."""
        source, builder = self.model.builder, self.builder
        own = {each.node: each for each in self.parameters if each.use is use}

        def is_opened(index: int) -> bool:
            is_elementwise = source.nodes[index].op in (*ELEMENTWISE, "learn")
            return is_elementwise and not source.uses(index).isdisjoint(
                ("learn", "dt") if by_synapse else ("learn",)
            )

        copies: dict[int, int] = {}
        ends = [bound for node in own for bound in source.nodes[node].args[1:]]
        for index in reachable(
            source.nodes, [use.named.value, *ends], lambda n: n not in own and is_opened(n)
        ):
            node = source.nodes[index]
            if index in own:
                initial = self.tensor(self._as_written(own[index]), own[index].dimension)
                copies[index] = builder.add(
                    node._replace(args=(initial, *(copies[n] for n in node.args[1:])))
                )
            elif is_opened(index):
                copies[index] = builder.add(node._replace(args=tuple(copies[n] for n in node.args)))
            elif by_synapse and (source.is_drawn(index) or exact.elements(self.model.value(index)).ndim):
                values = np.broadcast_to(use.array(self.model, index), use.shape)
                copies[index] = self.tensor(values, dimension_of(self.model, index))
            else:
                copies[index] = index
        root = copies[use.named.value]
        if by_synapse and use.role == "delay" and not own and source.is_drawn(use.named.value):
            root = self._rounded(root, use.named)
        return use.named._replace(value=root)

    def _as_written(self, parameter: Parameter) -> Array:
        """In the shape and order in which a source gives it."""
        use, values = parameter.use, parameter.values
        if use.role == "delay":
            values = ((on_grid(parameter) - parameter.offset) / parameter.slope).astype(
                NUMPY_TYPES[self.design.precision]
            )
        if use.sampling.positions is None:
            return values.reshape(use.sampling.shape)
        if not isinstance(self.design.connections[use.owner].pattern, Pairs):
            return values
        written = np.empty_like(values)
        written[use.sampling.positions(0, use.sampling.size)] = values
        return written

    def _rounded(self, root: int, delay: Named) -> int:
        """A drawn delay is put on the grid unasked. An array is not."""
        builder = self.builder
        if delay.dimension != TIME:
            return builder.apply("round", root)
        tick = builder.add(Node("dt" if "dt" in builder.uses(root) else "step", "real", dimension=TIME))
        return builder.apply("mul", builder.apply("round", builder.apply("div", root, tick)), tick)


def _pruned(design: Design) -> Design:
    """Without the nodes and tensors that nothing uses any longer, such as the weights before training."""
    roots: list[int] = []

    def noted(node: int) -> int:
        roots.append(node)
        return node

    _renumbered(design, noted)
    places = {index: place for place, index in enumerate(reachable(design.graph, roots))}
    tensors: dict[int, int] = {}
    graph = []
    for node in (design.graph[index] for index in places):
        attr = (tensors.setdefault(node.attr[0], len(tensors)),) if node.op == "tensor" else node.attr
        graph.append(node._replace(args=tuple(places[arg] for arg in node.args), attr=attr))
    kept = tuple(design.tensors[number] for number in tensors)
    return _renumbered(design, places.__getitem__)._replace(graph=tuple(graph), tensors=kept)


def _renumbered(design: Design, number: Callable[[int], int]) -> Design:
    def named(each: Named) -> Named:
        return each._replace(value=number(each.value))

    def connection(each: Connection) -> Connection:
        pattern = each.pattern
        if isinstance(pattern, Pairs):
            pattern = Pairs(*map(number, pattern))
        elif isinstance(pattern, Random):
            pattern = pattern._replace(probability=number(pattern.probability))
        bias, delay = (value and named(value) for value in (each.bias, each.delay))
        return each._replace(pattern=pattern, weights=named(each.weights), bias=bias, delay=delay)

    return design._replace(
        layers=tuple(each._replace(arguments=tuple(map(named, each.arguments))) for each in design.layers),
        connections=tuple(map(connection, design.connections)),
        requirements=tuple(each._replace(condition=number(each.condition)) for each in design.requirements),
    )
