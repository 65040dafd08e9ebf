"""Check a neuron as authored: each expression has the type, and uses only what it may, where it stands."""

from collections.abc import Sequence

from thrindex.ir.design import Assign, Dynamics, Emit, Neuron, Spike, Update
from thrindex.ir.graph import DRAWS, ELEMENTWISE, RUN_TIME, Builder, Type
from thrindex.ir.verify.graphs import need_graph
from thrindex.ir.verify.parts import are_within, need, need_names

_OPS = {*ELEMENTWISE, *RUN_TIME, *DRAWS, "const", "dt", "step", "parameter", "propagator"}


def need_neuron(neuron: Neuron) -> None:
    need_names([neuron.name], "a neuron")
    _Neuron(neuron).verify()


class _Neuron:
    def __init__(self, neuron: Neuron) -> None:
        self.neuron, self.owner = neuron, f"`{neuron.name}`"
        self.variables = (*neuron.parameters, *neuron.states)
        lets = {node.attr: node.type for node in neuron.graph if node.op == "state"}
        beyond = range(len(neuron.states), len(neuron.states) + len(neuron.graph))
        self.slots = [*(state.type for state in neuron.states), *(lets.get((number,)) for number in beyond)]
        """The type of each state and `let`."""
        leaves: dict[str, Sequence[Type | None]] = {
            "parameter": [each.type for each in self.variables],
            "port": ["real"] * len(neuron.ports),
            "state": self.slots,
        }
        need_graph(neuron.graph, _OPS, leaves, neuron.name)
        self.builder = Builder(neuron.graph)
        self.read, self.parameters = self._named("state"), self._named("parameter")
        self.assigned = (1 << len(neuron.states)) - 1

    def verify(self) -> None:
        neuron, owner = self.neuron, self.owner
        names = [each.name for parts in (self.variables, neuron.ports, neuron.constants) for each in parts]
        need_names(names, f"a part of {owner}")
        for number, (name, kind, _, default, choices, _) in enumerate(self.variables):
            need_names(choices, f"an option of `{name}`")
            need(kind == "int" or not choices, f"`{name}` of {owner} cannot be a choice")
            if default is not None:
                fits = self._is(default, kind) and not self.builder.varies(default)
                need(
                    fits and not self.parameters[default] >> number, f"`{name}` of {owner} has a bad default"
                )
        for each in neuron.requirements:
            self._need_set_up(each.condition, "bool")
        for constant in neuron.constants:
            self._need_set_up(constant.value, "real", "int", "bool")
        for node in neuron.graph:
            for entry in node.args if node.op == "propagator" else ():
                self._need_set_up(entry, "real")
        if neuron.refractory is not None:
            if self._is(neuron.refractory, "bool"):
                self._need_step(neuron.refractory, "bool")
            else:
                self._need_set_up(neuron.refractory, "real")
        outputs = [block for block in neuron.blocks if isinstance(block, Spike | Emit)]
        need(len(outputs) <= 1, f"{owner} sends twice")
        for block in neuron.blocks:
            match block:
                case Dynamics(_, derivatives):
                    states = [each.state for each in derivatives]
                    are_states = are_within(states, len(neuron.states)) and len(set(states)) == len(states)
                    need(
                        are_states and {self.slots[n] for n in states} <= {"real"},
                        f"{owner} has bad equations",
                    )
                    for derivative in derivatives:
                        self._need_step(derivative.value, "real", is_derivative=True)
                case Update(statements):
                    self._need_statements(statements)
                case Spike(condition, count, statements):
                    self._need_step(condition, "bool")
                    if count is not None:
                        self._need_step(count, "int")
                    self._need_statements(statements)
                case Emit(value):
                    self._need_step(value, "real")

    def _named(self, op: str) -> list[int]:
        """For each node, a bit for each number that the leaves of this kind under it name."""
        masks: list[int] = []
        for node in self.neuron.graph:
            mask = 1 << node.attr[0] if node.op == op else 0
            for arg in node.args:
                mask |= masks[arg]
            masks.append(mask)
        return masks

    def _is(self, node: int, *kinds: Type | None) -> bool:
        return 0 <= node < len(self.neuron.graph) and self.neuron.graph[node].type in kinds

    def _need_set_up(self, node: int, *kinds: Type) -> None:
        holds = self._is(node, *kinds) and not self.builder.varies(node) and not self.builder.is_drawn(node)
        need(holds, f"the set-up of {self.owner} cannot use node {node}")

    def _need_step(self, node: int, kind: Type | None, is_derivative: bool = False) -> None:
        holds = self._is(node, kind) and not self.builder.is_drawn(node)
        holds = holds and (is_derivative or "xi" not in self.builder.uses(node))
        need(
            holds and not self.read[node] & ~self.assigned, f"the step of {self.owner} cannot use node {node}"
        )

    def _need_statements(self, statements: Sequence[Assign]) -> None:
        before = self.assigned
        for state, value in statements:
            need(0 <= state < len(self.slots), f"{self.owner} sets a state that it lacks")
            self._need_step(value, self.slots[state])
            self.assigned |= 1 << state
        self.assigned = before  # A `let` ends with its block.
