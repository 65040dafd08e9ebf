"""How the values that a pass takes follow from the parameters, as one graph, and its gradient.

Above a `learn` all is elementwise, with one value for each synapse or neuron, so no gradient needs summing.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from thrindex.evaluate import exact
from thrindex.evaluate.evaluator import Evaluator, Setting
from thrindex.ir.graph import Builder, Node, Type, reachable
from thrindex.ir.network import Layer
from thrindex.numerics.arrays import Array
from thrindex.passes.differentiate import differentiate
from thrindex.passes.resolve import SetUp
from thrindex.training.native.plan import Slot, Values
from thrindex.training.parameters import Parameter, Use


class Formulas:
    def __init__(self, model: Evaluator, parameters: Sequence[Parameter], dtype: np.dtype) -> None:
        self.model, self.dtype, self.builder = model, dtype, Builder()
        self._inputs: list[exact.Value] = []
        self.leaves = {each: self._input(exact.Scaled(each.values)) for each in parameters}
        self.outputs: dict[Slot, int] = {}
        self._requirements: list[tuple[int, int]] = []
        self._seeds: dict[Slot, int] = {}
        self._gradients: dict[int, int] = {}

    def expression(self, use: Use, gain: Fraction = Fraction(1)) -> int:
        own = {each.node: leaf for each, leaf in self.leaves.items() if each.use is use}
        builder = self.model.builder

        def leaf(index: int) -> int | None:
            if index in own or "learn" in builder.uses(index):
                return own.get(index)
            kind, value = builder.nodes[index].type, use.array(self.model, index)
            return self._input(exact.from_array(value), kind)

        (node,) = self._copy(builder.nodes, [use.named.value], leaf)
        return node if gain == 1 else self.builder.apply("mul", node, self.builder.constant(gain))

    def layer(self, number: int, set_up: SetUp, arguments: Mapping[str, int]) -> Layer:
        """Takes in a layer with learned `arguments`, and returns it with a step that holds for any."""
        nodes, variables = set_up.step.builder.nodes, set_up.variables
        learned = {n: arguments[each.name] for n, each in enumerate(variables) if each.name in arguments}

        def free() -> set[int]:
            found: set[int] = set()
            for index, node in enumerate(nodes):
                if (node.op == "parameter" and node.attr[0] in learned) or not found.isdisjoint(node.args):
                    found.add(index)
            return found

        def copy(roots: Sequence[int]) -> list[int]:
            def leaf(index: int) -> int | None:
                if index not in following:
                    return self._input(set_up.evaluator.value(index), nodes[index].type)
                return learned[nodes[index].attr[0]] if nodes[index].op == "parameter" else None

            return self._copy(nodes, roots, leaf)

        following = free()
        for n, variable in enumerate(variables):
            if variable.name not in set_up.given and variable.default in following:
                (learned[n],) = copy([variable.default])
                following = free()
        layer = set_up.layer(following)
        sources = {n: source for n, source in enumerate(set_up.sources) if source in following}
        self.outputs |= zip(
            (Slot("coefficient", number, n) for n in sources), copy(list(sources.values())), strict=True
        )
        first_state = len(set_up.neuron.parameters)
        self.outputs |= {
            Slot("state", number, n - first_state): learned[n] for n in learned if n >= first_state
        }
        conditions = [each.condition for each in set_up.neuron.requirements if each.condition in following]
        self._requirements += [(number, node) for node in copy(conditions)]
        return layer

    def differentiate(self, slots: Sequence[Slot]) -> list[Parameter]:
        """Prepare `gradients` for those of these slots. Returns the parameters that would get none."""
        self._seeds = {slot: self._input(Fraction(0)) for slot in slots}
        seeds = [(self.outputs[slot], seed) for slot, seed in self._seeds.items()]
        self._gradients = differentiate(self.builder, seeds, set(self.leaves.values()))
        return [each for each, leaf in self.leaves.items() if leaf not in self._gradients]

    def values(self) -> Values:
        evaluator, nodes = self.evaluator(), self.builder.nodes
        return {
            slot: exact.rounded(evaluator.value(node), self.dtype if nodes[node].type == "real" else None)
            for slot, node in self.outputs.items()
        }

    def gradients(self, of_slots: Values) -> dict[Parameter, Array]:
        evaluator = self.evaluator({seed: of_slots[slot] for slot, seed in self._seeds.items()})
        return {
            each: exact.rounded(evaluator.value(self._gradients[leaf]), each.values.dtype)
            for each, leaf in self.leaves.items()
        }

    def failing(self) -> dict[int, Array]:
        """For each layer that has any, the neurons that now fail a requirement."""
        evaluator = self.evaluator()
        found: dict[int, Array] = {}
        for layer, node in self._requirements:
            if not (holds := exact.elements(evaluator.value(node))).all():
                found[layer] = ~holds | found.get(layer, False)
        return found

    def evaluator(self, replaced: Mapping[int, Array] | None = None) -> Evaluator:
        inputs = list(self._inputs)
        for leaf, value in (replaced or {}).items():
            inputs[self.builder.nodes[leaf].attr[0]] = exact.Scaled(value)
        setting = self.model.setting
        return Evaluator(self.builder, Setting(setting.dt, setting.step, parameters=inputs))

    def _input(self, value: exact.Value, kind: Type = "real") -> int:
        self._inputs.append(value)
        return self.builder.add(Node("parameter", kind, (), (len(self._inputs) - 1,)))

    def _copy(
        self, nodes: Sequence[Node], roots: Sequence[int], leaf: Callable[[int], int | None]
    ) -> list[int]:
        """Copy from another graph, down to the nodes for which `leaf` answers."""
        copies: dict[int, int] = {}

        def descend(index: int) -> bool:
            if (found := leaf(index)) is not None:
                copies[index] = found
            return found is None

        for index in reachable(nodes, roots, descend):
            if index not in copies:
                copies[index] = self.builder.add(
                    nodes[index]._replace(args=tuple(copies[n] for n in nodes[index].args))
                )
        return [copies[root] for root in roots]
