"""Compose a neuron's blocks into one step: each state's next value in terms of the last."""

from typing import NamedTuple

from thrindex import limits
from thrindex.ir.design import Assign, Emit, Neuron, Spike, Update
from thrindex.ir.graph import Builder, Node, Type


class Composed(NamedTuple):
    builder: Builder
    following: dict[int, int]
    """The next value of each state, by number. The hidden ones come after the neuron's own."""
    hidden: dict[int, tuple[str, Type]]
    output: int | None


def compose(neuron: Neuron) -> Composed:
    """A refractory period is read, in steps, from the parameter after the initial values."""
    builder = Builder(neuron.graph)
    count = len(neuron.states)
    current = {n: builder.add(Node("state", s.type, (), (n,))) for n, s in enumerate(neuron.states)}
    hidden: dict[int, tuple[str, Type]] = {}

    def hide(name: str, kind: Type) -> int:
        hidden[count + len(hidden)] = name, kind
        return builder.add(Node("state", kind, (), (count + len(hidden) - 1,)))

    def now(root: int) -> int:
        flags = {"spiked": spiked, "refractory": refractory}
        return builder.substitute(
            [root], lambda n: current[n.attr[0]] if n.op == "state" else flags.get(n.op)
        )[0]

    def run(statements: tuple[Assign, ...], only_if: int | None) -> None:
        for state, value in statements:
            value = now(value)
            if state < count and only_if is not None:
                value = builder.apply("select", only_if, value, current[state])
            elif state < count and neuron.states[state].unless_refractory:
                value = builder.apply("select", refractory, current[state], value)
            current[state] = value

    zero, one = builder.constant(0), builder.constant(1)
    refractory = builder.constant(0, "bool")
    timed = neuron.refractory_period is not None
    if timed:
        # The steps left are counted in a real, which takes no more vector lanes than the other states.
        left = builder.apply("max", builder.apply("sub", hide("refractory", "real"), one), zero)
        period = builder.add(Node("parameter", "real", (), (len(neuron.parameters) + count,)))
        refractory = builder.apply("lt", zero, left)
    elif neuron.refractory is not None:
        refractory = hide("refractory", "bool")
    spiked = hide("spiked", "bool")
    if neuron.refractory is not None and not timed:
        refractory = builder.apply("and", refractory, now(neuron.refractory))

    output = None
    for block in neuron.blocks:
        match block:
            case Update(statements):
                run(statements, None)
            case Emit(value):
                output = now(value)
            case Spike(condition, number, statements):
                output = fired = builder.apply("and", now(condition), builder.apply("not", refractory))
                if number is not None:
                    none, most = builder.constant(0, "int"), builder.constant(limits.COUNT, "int")
                    spikes = builder.apply("min", builder.apply("max", now(number), none), most)
                    output = builder.apply("select", fired, spikes, none)
                spiked = fired
                run(statements, fired)
                if timed:
                    left = builder.apply("select", fired, period, left)
                    refractory = builder.apply("lt", zero, left)
                elif neuron.refractory is not None:
                    refractory = builder.apply("or", refractory, fired)
            case _:
                raise AssertionError("`discretise` leaves no dynamics")

    following = {state: current[state] for state in range(count)}
    if neuron.refractory is not None:
        following[count] = left if timed else refractory
    following[count + len(hidden) - 1] = spiked
    return Composed(builder, following, hidden, output)
