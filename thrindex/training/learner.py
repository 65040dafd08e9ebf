"""A model with its parameters open to change: what the trainer and the PyTorch module both work on."""

from collections import Counter
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from thrindex.activity import Batches, trial
from thrindex.check.targets import check_dt
from thrindex.evaluate.evaluator import Evaluator, Setting
from thrindex.ir.design import All
from thrindex.ir.graph import Builder
from thrindex.ir.network import Network
from thrindex.ir.recipe import Recipe
from thrindex.ir.schedule import in_cycles
from thrindex.ir.target import SIM, Target
from thrindex.model import Model
from thrindex.numerics.arrays import NUMPY_TYPES, Array
from thrindex.passes import lower
from thrindex.passes.compose import compose
from thrindex.passes.discretise import discretise
from thrindex.passes.resolve import SetUp
from thrindex.passes.timing import gains
from thrindex.retarget import as_authored
from thrindex.targets.build import build_for, step_for
from thrindex.targets.catalogue import find_target
from thrindex.targets.quantise import rounded_to_bits, weight_bits
from thrindex.targets.retime import retime
from thrindex.training.delays import in_steps, on_grid
from thrindex.training.formulas import Formulas
from thrindex.training.native.plan import Plan, Slot, Values
from thrindex.training.parameters import Parameter, parameter_at, untrainable, uses_of
from thrindex.training.sealing import trained_design

_CHIP_BITS = 8


class Goal(NamedTuple):
    """What a trained model is built for."""

    target: Target
    dt: Fraction
    round_delays: bool


def goal_of(
    model: Model, target: str | None = None, dt: str | None = None, round_delays: bool = False
) -> Goal:
    """By default, what the model is built for now."""
    chosen = model.network.target if target is None else find_target(str(target), model.targets)
    if target is None and dt is None:
        return Goal(chosen, model.network.dt, round_delays or model.network.retimed_from is not None)
    return Goal(
        chosen, step_for(model.design, chosen, None if dt is None else check_dt(str(dt))), round_delays
    )


class Learner:
    def __init__(self, model: Model, goal: Goal, recipe: Recipe, input_gradient: bool = False) -> None:
        self.model, self.goal, design = model, goal, model.design
        self.authored = as_authored(model)
        self._split: dict[str, Any] = {"seed": recipe.seed, "validation": recipe.validation}
        """Sealed with the model, so that a fine-tuning holds out the same samples."""
        network = retime(design, self.authored, goal.dt, True)._replace(target=goal.target)
        self.dtype = NUMPY_TYPES[network.precision]
        setting = Setting(goal.dt, design.dt, design.seed, design.tensors)
        self._evaluator = evaluator = Evaluator(Builder(design.graph), setting)
        drawing = Evaluator(evaluator.builder, setting._replace(seed=design.seed + recipe.seed))
        self._uses = list(uses_of(design, network, evaluator))
        self.parameters = [
            parameter_at(use, node, evaluator, drawing)
            for use in self._uses
            for node in use.learned(evaluator.builder)
        ]
        if not self.parameters:
            fix = 'mark what may change, as in `weights = learn(kaiming())` or `learn(load("w.npy"))`'
            raise untrainable(f"`{design.name}` has nothing to learn", None, "it has no `learn(...)`", fix)
        self._name_apart()
        self.delays = {each.use.owner: each for each in self.parameters if each.use.role == "delay"}
        network, self.blurs = self._with_delay_bounds(network, recipe)
        for each in self.parameters:
            self._lay_out(each, network)

        others = [each for each in self.parameters if each.use.role != "delay"]
        self.formulas = Formulas(evaluator, others, self.dtype)
        self.network = network = self._with_formulas(network)
        slots = [*self.formulas.outputs, *(Slot("delays", number) for number in self.delays)]
        self.plan = Plan(network, slots, self.blurs, recipe, input_gradient)
        reached = self.plan.learned
        stuck = self.formulas.differentiate([slot for slot in reached if slot.kind != "delays"])
        for each in (
            *stuck,
            *(d for number, d in self.delays.items() if Slot("delays", number) not in reached),
        ):
            cause = (
                "it does not reach the output, or only through rounding, a random draw or a refractory period"
            )
            raise untrainable(
                f"`{each.name}` has no gradient", each.use.named.span, cause, "remove its `learn`"
            )

        self._bits = {
            number: bits
            for number, each in enumerate(network.connections)
            if each.weights.size
            and (bits := _CHIP_BITS if goal.target.chip else weight_bits(goal.target, each))
        }
        self.plan.load(
            self._quantised({Slot("weights", n): network.connections[n].weights for n in self._bits}), {}
        )

    def load(self, blur: float = 0, whole_delays: bool = False) -> None:
        """Give the passes the parameters as they are now. `blur` is a share of the most."""
        values = self._quantised(self.formulas.values())
        for number, delay in self.delays.items():
            values[Slot("delays", number)] = on_grid(delay) if whole_delays else delay.values
        self.plan.load(values, {number: most * blur for number, most in self.blurs.items()})

    def dropout(self, random: np.random.Generator, samples: int, share: float) -> dict[int, Array]:
        """For each hidden layer, the factor on what each neuron sends throughout each sample."""
        shapes = {number: (samples, self.network.layers[number].size) for number in self.plan.dropped}
        return {n: (random.random(shape, np.float32) >= share) / (1 - share) for n, shape in shapes.items()}

    def gradients(self, of_slots: Values) -> dict[Parameter, Array]:
        """Rounding passes the gradient straight through."""
        found = self.formulas.gradients(of_slots)
        found |= {delay: of_slots[Slot("delays", number)] for number, delay in self.delays.items()}
        return {each: found[each] for each in self.parameters}

    def sealed(self, calibration: Batches | None = None) -> Model:
        """The model that the parameters now make, built for the goal."""
        design = trained_design(self.model.design, self._evaluator, self._uses, self.parameters)
        design = design._replace(recipe=design.recipe._replace(**self._split))
        network, (target, dt, round_delays) = lower(design), self.goal
        if (target, dt) != (SIM, design.dt):
            network = build_for(design, network, target, dt, round_delays, trial(design, calibration))
        return Model(design, network, files=self.model.files, targets=self.model.targets)

    def _quantised(self, values: Values) -> Values:
        for number, bits in self._bits.items():
            if (slot := Slot("weights", number)) in values:
                values[slot] = rounded_to_bits(
                    self.network.connections[number]._replace(weights=values[slot]), bits
                )
        return values

    def _name_apart(self) -> None:
        seen: Counter[str] = Counter()
        for each in self.parameters:
            seen[each.name] += 1
            each.name += f" ({seen[each.name]})" * (seen[each.name] > 1)

    def _with_delay_bounds(self, network: Network, recipe: Recipe) -> tuple[Network, dict[int, float]]:
        """And the most blur of each learned delay. A cycle has none, since a blur looks ahead in time."""
        connections, cyclic, blurs = list(network.connections), in_cycles(network), {}
        for number, delay in self.delays.items():
            own = [each for each in self.parameters if each.use is delay.use]
            closes_cycle = number in cyclic and connections[number].min_delay > 0
            reach = in_steps(own, self._evaluator, network, closes_cycle)
            assert delay.low is not None and delay.high is not None
            bounds = {"min_delay": int(delay.low.min()), "max_delay": int(delay.high.max())}
            connections[number] = connections[number]._replace(**bounds)  # type: ignore[arg-type]
            blurs[number] = 0 if number in cyclic else reach * recipe.delay_blur
        return network._replace(connections=tuple(connections)), blurs

    def _lay_out(self, parameter: Parameter, network: Network) -> None:
        """In the model's precision, and a plain matrix by source, as its kernel has it."""
        if parameter.use.role in ("weights", "bias"):
            connection = network.connections[parameter.use.owner]
            by_source = isinstance(connection.pattern, All) and connection.min_delay == connection.max_delay
            parameter.values = parameter.values.astype(self.dtype, order="F" if by_source else "C")

    def _with_formulas(self, network: Network) -> Network:
        design, formulas = discretise(self.model.design), self.formulas
        arguments: dict[int, dict[str, int]] = {}
        for use in self._uses:
            if use.role == "argument":
                arguments.setdefault(use.owner, {})[use.named.name] = formulas.expression(use)
            elif use.role != "delay" and use.learned(self._evaluator.builder):
                gain = gains(design, design.connections[use.owner], self.goal.dt)[use.role == "bias"]
                formulas.outputs[Slot(use.role, use.owner)] = formulas.expression(use, gain)
        layers = list(network.layers)
        for number, given in arguments.items():
            set_up = SetUp(
                design, number, compose(design.neurons[design.layers[number].neuron]), self._evaluator
            )
            layers[number] = formulas.layer(number, set_up, given)
        return network._replace(layers=tuple(layers))
