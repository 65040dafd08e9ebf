"""Lead the arrows of a graph around its boxes, and keep their labels apart. Lengths are in inches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thrindex.numerics.arrays import Array

_BOWS = (2, -2, 3.5, -3.5, 5, -5, 7, -7)
"""How far to its right the middle of an arrow may lie, in half heights of a box."""
_LABEL_PLACES = (0.5, 0.35, 0.65, 0.22, 0.78)
_MOST_ROUTED = 600
"""Among more arrows than this, none can be followed whatever way it takes."""


class Link(NamedTuple):
    start: Array
    end: Array
    is_onward: bool
    """Whether it goes to the next column."""
    label: str


class Arrow(NamedTuple):
    points: Array
    label: str
    label_at: Array
    is_clear: bool = True
    """Whether it misses all other boxes."""

    def head(self, length: float) -> Array:
        tip, along = self.points[-1], self.points[-1] - self.points[-3]
        along = along * length / np.hypot(*along)
        across = np.array([-along[1], along[0]]) * 0.36
        return np.array([tip, tip - along + across, tip - along - across])


def label_extent(label: str) -> Array:
    """Half its width and height."""
    lines = label.splitlines()
    return np.array([0.029 * max(map(len, lines), default=0), 0.06 * len(lines)])


def route(links: Sequence[Link], boxes: Array, half: Array) -> list[Arrow]:
    """`boxes` holds their centres, and `half` is half the size of each."""
    taken = [(centre, half) for centre in boxes]
    arrows: list[Arrow] = []
    for link in sorted(links, key=lambda each: (not _is_loop(each), not each.is_onward)):
        if _is_loop(link):
            arrow = _loop(link, half)
            taken.append((arrow.points.mean(axis=0), np.ptp(arrow.points, axis=0) / 2))
        elif len(links) > _MOST_ROUTED:
            arrow = Arrow(_curve(link, half, 0 if link.is_onward else _BOWS[0]), "", link.start)
        else:
            centres, halves = map(np.array, zip(*taken, strict=True))
            arrow = _best_way(link, half, centres, halves, len(boxes))
        taken += [(arrow.label_at, label_extent(arrow.label))] * bool(arrow.label)
        arrows.append(arrow)
    return arrows


def _is_loop(link: Link) -> bool:
    return bool((link.start == link.end).all())


def _loop(link: Link, half: Array) -> Arrow:
    radius, foot = 0.72 * half[1], link.start + np.array([0, half[1]])
    angles = np.linspace(1.15 * math.pi, -0.15 * math.pi, 24)
    points = foot + radius * np.column_stack([np.cos(angles), np.sin(angles) + math.sin(0.15 * math.pi)])
    return Arrow(points, link.label, foot + np.array([0, 1.7 * radius + label_extent(link.label)[1]]))


def _best_way(link: Link, half: Array, centres: Array, halves: Array, boxes: int) -> Arrow:
    """The straightest that meets least. The first `boxes` of the obstacles are boxes."""

    def met(points: Array, extent: Array | float) -> Array:
        return np.asarray((abs(points[:, None] - centres) < halves + extent).all(axis=2).any(axis=0))

    ways, extent = [], label_extent(link.label)
    for bow in (0,) * link.is_onward + _BOWS:
        points = _curve(link, half, bow)
        hits = met(points, 0)
        places = points[[int(share * len(points)) for share in _LABEL_PLACES]]
        if not bow and link.start[1] == link.end[1]:
            places = places + np.array([0, extent[1] + 0.04])
        covered = [int(met(place[None], extent).sum()) for place in places] if link.label else [0]
        cost = int(hits[:boxes].sum()), min(covered) + int(hits[boxes:].sum()) * bool(bow)
        ways.append((cost, Arrow(points, link.label, places[np.argmin(covered)], not cost[0])))
        if cost == (0, 0):
            break
    return min(ways, key=lambda way: way[0])[1]


def _curve(link: Link, half: Array, bow: float) -> Array:
    """A parabola, outside the two boxes. A straight arrow between columns joins their facing sides."""
    start, end, margin = link.start, link.end, half + 0.02
    if not bow and start[0] != end[0]:
        side = np.sign(end - start) * [margin[0] + 1e-6, min(abs(end - start)[1] / 16, 0.8 * half[1])]
        start, end = start + side, end - side
    span = end - start
    length = float(np.hypot(*span))
    right = np.array([span[1], -span[0]]) / length
    t = np.linspace(0, 1, 30 + int(25 * length))[:, None]
    points: Array = start + t * span + 4 * t * (1 - t) * bow * right * [0.6 * half[0], half[1]]
    outside: Array = points[
        (abs(points - link.start) > margin).any(axis=1) & (abs(points - link.end) > margin).any(axis=1)
    ]
    return outside
