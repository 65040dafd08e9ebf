"""Where the time of a run went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from thrindex.ir.engine import Timing
from thrindex.ir.network import Network


@dataclass(frozen=True)
class ConnectionProfile:
    name: str
    kernel: str
    synaptic_ops: int


@dataclass(frozen=True)
class LayerProfile:
    """A layer's time and operations include those of the connections into it."""

    name: str
    seconds: float
    synaptic_ops: int
    connections: tuple[ConnectionProfile, ...]

    def __add__(self, other: "LayerProfile") -> "LayerProfile":
        pairs = zip(self.connections, other.connections, strict=True)
        connections = tuple(replace(a, synaptic_ops=a.synaptic_ops + b.synaptic_ops) for a, b in pairs)
        return LayerProfile(
            self.name, self.seconds + other.seconds, self.synaptic_ops + other.synaptic_ops, connections
        )


@dataclass(frozen=True)
class Profile:
    """For all samples together. The times of threads that ran different samples add up."""

    layers: tuple[LayerProfile, ...]
    other_seconds: float
    """Taking the input, writing the output and recordings, and counting synaptic operations."""

    @property
    def seconds(self) -> float:
        return sum(layer.seconds for layer in self.layers) + self.other_seconds

    def __add__(self, other: "Profile") -> "Profile":
        layers = tuple(a + b for a, b in zip(self.layers, other.layers, strict=True))
        return Profile(layers, self.other_seconds + other.other_seconds)


def profile_of(network: Network, timings: Sequence[Timing]) -> Profile:
    seconds = [float(sum(each)) for each in zip(*(timing.seconds for timing in timings), strict=True)]
    incoming: list[list[ConnectionProfile]] = [[] for _ in network.layers]
    for number, connection in enumerate(network.connections):
        operations = sum(int(timing.operations[number]) for timing in timings)
        incoming[connection.target.layer].append(
            ConnectionProfile(network.connection_text(connection), timings[0].kernels[number], operations)
        )
    layers = (
        LayerProfile(layer.name, taken, sum(each.synaptic_ops for each in arriving), tuple(arriving))
        for layer, taken, arriving in zip(network.layers, seconds[:-1], incoming, strict=True)
    )
    return Profile(tuple(layers), seconds[-1])
