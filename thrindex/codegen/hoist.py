"""Take dense connections into a cycle out of its loop.

The layers of a cycle take a step or a few at a time, and so use each weight once for each time that they
fetch it. What reaches them from outside is known for the whole block, so a layer added for the purpose
sums it beforehand, and passes each sum on unchanged.
"""

from typing import NamedTuple

import numpy as np

from thrindex.ir.design import All, End, OneToOne
from thrindex.ir.graph import Node
from thrindex.ir.network import Connection, Layer, Network
from thrindex.ir.schedule import Group, schedule

_SHORT_TURNS = 32
"""Steps. A cycle that runs longer at a time gains nothing."""
_FROM_SOURCES = 32
"""Fewer are as quickly summed as passed on."""


class Hoisted(NamedTuple):
    network: Network
    """Its own layers and connections keep their numbers. Each added layer has one added connection."""
    groups: list[Group]
    incoming: list[list[int]]
    """The connections into each layer, in the order in which they add."""


def hoisted(network: Network, wanted: bool) -> Hoisted:
    layers, connections, groups = list(network.layers), list(network.connections), []
    incoming: list[list[int]] = [[] for _ in layers]
    for number, connection in enumerate(connections):
        incoming[connection.target.layer].append(number)
    for group in schedule(network):
        is_tight, members = wanted and (group.horizon or _SHORT_TURNS) < _SHORT_TURNS, set(group.layers)
        for layer in group.layers if is_tight else ():
            for place, number in enumerate(incoming[layer]):
                connection = connections[number]
                source, target = connection.source, connection.target
                if (
                    isinstance(connection.pattern, All)
                    and source.layer not in members
                    and source.size >= _FROM_SOURCES
                ):
                    whole = End(len(layers), 0, (target.size,))
                    groups.append(Group((len(layers),), None))
                    layers.append(
                        Layer(
                            "",
                            "sum",
                            whole.shape,
                            False,
                            ("x",),
                            (Node("port", "real", (), (0,)),),
                            (),
                            (),
                            0,
                            (),
                        )
                    )
                    incoming.append([number])
                    incoming[layer][place] = len(connections)
                    connections[number] = connection._replace(target=whole, port=0)
                    one, no_delay = np.ones((), connection.weights.dtype), np.zeros((), np.int32)
                    connections.append(
                        Connection(whole, target, connection.port, OneToOne(), one, None, no_delay, 0, 0)
                    )
        groups.append(group)
    return Hoisted(network._replace(layers=tuple(layers), connections=tuple(connections)), groups, incoming)
