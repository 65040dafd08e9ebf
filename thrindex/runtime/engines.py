"""The back ends of one network, each made when first needed."""

from functools import cached_property

from thrindex.diagnostics import Code, Error, error
from thrindex.ir.design import All
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.engine import Engine, Fault, Request, Simulation
from thrindex.ir.network import Network
from thrindex.ir.synapses import synapse_count
from thrindex.runtime.probes import Watched, watch_output
from thrindex.runtime.sharing import Load, loads_of

_CALL_COST = 400_000_000
"""Scalar operations, at worst, in one call to a back end. Between calls Ctrl-C is noticed."""
_KEPT = 4
"""Back ends. Each holds its own packed copy of the weights."""


class Pool:
    """A back end, and the simulations of it that no thread is using."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._idle: list[Simulation] = []

    def borrow(self) -> Simulation:
        try:
            return self._idle.pop()
        except IndexError:
            return self.engine.simulation()

    def give_back(self, simulation: Simulation) -> None:
        simulation.release()
        self._idle.append(simulation)


class Engines:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._pools: dict[object, Pool] = {}
        neurons = sum(layer.size * len(layer.graph) // 4 + 20 for layer in network.layers)
        is_vectorised = [
            isinstance(c.pattern, All) and c.min_delay == c.max_delay for c in network.connections
        ]
        synapses = sum(
            synapse_count(c) // (24 if fast else 1)
            for c, fast in zip(network.connections, is_vectorised, strict=True)
        )
        self.step_cost = neurons + synapses
        self.steps_per_call = max(_CALL_COST // self.step_cost, 1)

    @cached_property
    def output(self) -> Watched:
        return watch_output(self.network)

    @cached_property
    def loads(self) -> list[Load]:
        return loads_of(self.network)

    def pool(self, backend: str, request: Request) -> Pool:
        key = backend, request
        if (pool := self._pools.get(key)) is None:
            pool = Pool(self._engine(backend, request))
            self._pools = dict([*self._pools.items(), (key, pool)][-_KEPT:])
        return pool

    def diverged(self, fault: Fault, name_sample: bool) -> Error:
        network = self.network
        when = f"step {fault.step:,} (t = {quantity_text(fault.step * network.dt, TIME)})"
        sample = f" of sample {fault.sample:,}" if name_sample else ""
        return error(
            Code.DIVERGED,
            f"layer `{network.layers[fault.layer].name}` stopped being finite at {when}{sample}",
            cause=f"a state or its output overflowed {network.precision}, or became NaN",
            fix="for equations, use a smaller dt or `exponential_euler`; otherwise check its weights",
        )

    def _engine(self, backend: str, request: Request) -> Engine:
        if backend == "native":
            from thrindex.codegen.native import Native

            return Native(self.network, request)
        if backend == "interpreter":
            from thrindex.interpreter import Interpreter

            return Interpreter(self.network, request.probes)
        raise error(Code.RUN_OPTION, f"there is no back end {backend!r}", fix="use `native` or `interpreter`")
