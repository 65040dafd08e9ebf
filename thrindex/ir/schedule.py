"""The order in which layers step, and how far each may run ahead."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from thrindex.diagnostics import Code, error
from thrindex.ir.design import INPUT
from thrindex.ir.network import Connection, Network


class Group(NamedTuple):
    """One layer, or the layers of a cycle. Each group depends only on those before it."""

    layers: tuple[int, ...]
    horizon: int | None
    """The most steps that each layer of a cycle can run before the others must follow."""


def schedule(network: Network) -> list[Group]:
    links = [each for each in network.connections if each.source.layer != INPUT]
    immediate: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(network.layers)), ()))
    for link in links:
        if link.min_delay == 0:
            immediate.add(link.target.layer, link.source.layer)
    try:
        rank = {layer: place for place, layer in enumerate(immediate.static_order())}
    except CycleError as fault:
        raise _zero_delay_cycle(network, links, fault.args[1]) from None

    components = _components(len(network.layers), [(link.source.layer, link.target.layer) for link in links])
    component_of = {layer: number for number, layers in enumerate(components) for layer in layers}
    horizons: dict[int, int] = {}
    for link in links:
        source, target = link.source.layer, link.target.layer
        if component_of[source] == component_of[target] and rank[source] >= rank[target]:
            horizons[component_of[source]] = min(
                horizons.get(component_of[source], link.min_delay), link.min_delay
            )
    return [
        Group(tuple(sorted(layers, key=rank.__getitem__)), horizons.get(number))
        for number, layers in enumerate(components)
    ]


def step_order(network: Network) -> list[int]:
    """The layers, in the order in which they take one step."""
    return [layer for group in schedule(network) for layer in group.layers]


def in_cycles(network: Network) -> set[int]:
    """The connections, by number, that lie on a cycle of layers."""
    group_of = {layer: group for group in schedule(network) for layer in group.layers}
    return {
        number
        for number, each in enumerate(network.connections)
        if group_of.get(each.source.layer) is group_of[each.target.layer]
    }


def _components(count: int, edges: Sequence[tuple[int, int]]) -> list[list[int]]:
    """Strongly connected components in topological order, by Kosaraju's two searches."""

    def finished(neighbours: list[list[int]], roots: Iterable[int]) -> list[list[int]]:
        seen: set[int] = set()
        trees: list[list[int]] = []
        for root in roots:
            if root not in seen:
                seen.add(root)
                trees.append([])
                path = [(root, iter(neighbours[root]))]
                while path:
                    following = next((n for n in path[-1][1] if n not in seen), None)
                    if following is None:
                        trees[-1].append(path.pop()[0])
                    else:
                        seen.add(following)
                        path.append((following, iter(neighbours[following])))
        return trees

    forward: list[list[int]] = [[] for _ in range(count)]
    backward: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        forward[source].append(target)
        backward[target].append(source)
    order = [layer for tree in finished(forward, reversed(range(count))) for layer in tree]
    return finished(backward, reversed(order))


def _zero_delay_cycle(network: Network, links: list[Connection], cycle: list[int]) -> Exception:
    immediate = {(link.source.layer, link.target.layer): link for link in links if link.min_delay == 0}
    *others, last = sorted((immediate[pair] for pair in pairwise(cycle)), key=lambda link: link.source.layer)
    change = (
        "add `+ dt` to this connection's delay" if last.max_delay else "write `delay = dt` here, or `+ dt`"
    )
    return error(
        Code.ZERO_DELAY_CYCLE,
        f"the cycle `{' -> '.join(network.layers[layer].name for layer in cycle)}` has no delay",
        last.span,
        "its smallest delay is 0",
        also=[(link.span, "also part of the cycle") for link in others[:8]],
        cause="each layer would need the result of its own step in order to take it",
        fix=f"one connection of a cycle must delay every spike by a step or more: {change}",
    )
