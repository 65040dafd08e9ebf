"""Where the boxes of a network's graph go: in columns from the input onwards, folded into bands."""

from collections import defaultdict
from typing import NamedTuple

from thrindex.ir.design import INPUT
from thrindex.ir.network import Connection, Network
from thrindex.ir.schedule import step_order

_TALLEST, _LONGEST = 8, 240
"""The boxes in a column, and the columns. The layers beyond share a box."""

Box = tuple[int, ...]
"""The layers that it stands for."""


class Layout(NamedTuple):
    columns: list[list[Box]]
    links: dict[tuple[Box, Box], list[Connection]]

    def places(self, across: int) -> dict[Box, tuple[int, float]]:
        """In columns and rows. Every other band runs leftwards, so that a chain stays joined."""
        places, top = {}, 0
        for number, first in enumerate(range(0, len(self.columns), across)):
            band = self.columns[first : first + across]
            rows = max(map(len, band))
            for offset, column in enumerate(band):
                for row, box in enumerate(column):
                    x = across - 1 - offset if number % 2 else offset
                    places[box] = x, top + row + (rows - len(column)) / 2
            top += rows
        return places


def layout_of(network: Network) -> Layout:
    order = [INPUT] * bool(network.input) + step_order(network)
    sources = defaultdict(set)
    for connection in network.connections:
        sources[connection.target.layer].add(connection.source.layer)
    ranks: dict[int, int] = {}
    ranked = defaultdict(list)
    for layer in order:
        ranks[layer] = max((ranks[source] + 1 for source in sources[layer] if source in ranks), default=0)
        ranked[ranks[layer]].append(layer)
    layers = [ranked[rank] for rank in range(len(ranked))]
    columns: list[list[Box]] = []
    rows: dict[int, float] = {}
    for column in layers:
        # Level with its sources, so that fewer links cross.
        column.sort(key=lambda layer: _mean([rows[each] for each in sources[layer] if each in rows]))
        rows |= {layer: row - len(column) / 2 for row, layer in enumerate(column)}
        rest = [each for each in column[_TALLEST - 1 :] if each != network.output]
        shared = set(rest if len(column) > _TALLEST else ())
        columns.append([(each,) for each in column if each not in shared] + [tuple(rest)] * bool(shared))
    if len(columns) > _LONGEST:
        middle = slice(_LONGEST // 2, 1 - _LONGEST // 2)
        columns[middle] = [[tuple(layer for column in layers[middle] for layer in column)]]
    boxes = {layer: box for column in columns for box in column for layer in box}
    links = defaultdict(list)
    for connection in network.connections:
        source, target = boxes[connection.source.layer], boxes[connection.target.layer]
        if source is not target or len(source) == 1:
            links[source, target].append(connection)
    return Layout(columns, links)


def _mean(numbers: list[float]) -> float:
    return sum(numbers) / max(len(numbers), 1)
