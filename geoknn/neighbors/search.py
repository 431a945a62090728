"""The exact search, for a packet of eight nearby places at a time.

One walk of the tree serves all eight. It leaves a *pool* of the sites that any of them needs,
with their squared distances, and a *ladder* of each place's smallest squared distances in order.
"""

import math
from typing import NamedTuple

import numpy as np

from geoknn.columns import Floats, Integers
from geoknn.neighbors.geodesy import MAJOR, MINOR, NEAR, Point, chord2, geodesic2, long_geodesic
from geoknn.neighbors.lanes import (
    LANES,
    Lanes,
    any_of,
    inlined,
    kernel,
    least,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from geoknn.neighbors.tree import Tree

_TIGHTEST_RADIUS = MINOR**2 / MAJOR


class Search(NamedTuple):
    """What to look for, and one thread's working memory."""

    by_rows: bool  # whether a site takes a rung for each of its rows, or just one
    unfilled: float  # an empty rung: infinity, or 0 to find all that lies within `margin`
    margin: float  # how far past the last rung a site still counts
    packet: Floats  # (axes, LANES)
    ladder: Floats  # (rungs, LANES)
    sites: Integers  # (pool,)
    distances2: Floats  # (pool, LANES)
    weights: Floats  # (pool, LANES)
    stack: Integers  # (height,)
    gaps2: Floats  # (height, LANES)


def new_search(tree: Tree, rungs: int, by_rows: bool, margin: float, unfilled: float) -> Search:
    """Working memory for one thread."""
    # Any number of sites may tie, so the pool has room for all; untouched pages cost nothing.
    room = len(tree.points) + LANES
    return Search(
        by_rows,
        unfilled,
        margin,
        np.empty((tree.points.shape[1], LANES)),
        np.empty((rungs, LANES)),
        np.empty(room, dtype=np.int64),
        np.empty((room, LANES)),
        np.empty((room, LANES)),
        np.empty(tree.height + 1, dtype=np.int64),
        np.empty((tree.height + 1, LANES)),
    )


@kernel
def find(tree: Tree, search: Search, points: Floats, rows: Integers) -> int:
    """Fill the pool and the ladder for the first eight `rows` of `points`; give the pool's size."""
    for lane in range(LANES):
        row = rows[min(lane, len(rows) - 1)]
        for axis in range(points.shape[1]):
            search.packet[axis, lane] = points[row, axis]
    clear_ladder(search)
    limit2, size = _limit2(search), 0
    search.stack[0], waiting = 0, 1
    store(search.gaps2, 0, splat(0))
    while waiting:
        waiting -= 1
        node, gap2 = search.stack[waiting], load(search.gaps2, waiting)
        while any_of(gap2 <= limit2) and not _beyond_horizon(tree, search, node, gap2, limit2):
            near = tree.nodes[node, 2]
            if not near:
                size = _scan(tree, search, node, size, limit2)
                limit2 = _limit2(search)
                break
            gap2, other2 = _gap2(tree, search, near), _gap2(tree, search, near + 1)
            other = near + 1
            if least(other2) < least(gap2):
                near, other, gap2, other2 = other, near, other2, gap2
            search.stack[waiting] = other
            store(search.gaps2, waiting, other2)
            waiting += any_of(other2 <= limit2)
            node = near
    kept = 0
    for entry in range(size):
        distance2 = load(search.distances2, entry)
        search.sites[kept] = search.sites[entry]
        store(search.distances2, kept, distance2)
        kept += any_of(distance2 <= limit2)
    return kept


@inlined
def clear_ladder(search: Search) -> None:
    """Empty every rung."""
    for rung in range(len(search.ladder)):
        store(search.ladder, rung, splat(search.unfilled))


@inlined
def climb(tree: Tree, search: Search, site: int, distance2: Lanes) -> None:
    """Put a site's distances in their place on the ladder, pushing larger ones up and off."""
    ladder = search.ladder
    copies = min(tree.counts[site], len(ladder)) if search.by_rows else 1
    for rung in range(len(ladder) - 1, copies - 1, -1):
        here = load(ladder, rung)
        if not rung % 8 and not any_of(here > distance2):
            return
        store(ladder, rung, minimum(here, maximum(load(ladder, rung - copies), distance2)))
    for rung in range(copies):
        store(ladder, rung, minimum(load(ladder, rung), distance2))


@inlined
def _scan(tree: Tree, search: Search, leaf: int, size: int, limit2: Lanes) -> int:
    """Add a leaf's sites to the pool: sift by chord, then measure those left by geodesic."""
    place, end = _place(search), size
    for site in range(tree.nodes[leaf, 0], tree.nodes[leaf, 1]):
        point = tree.points[site]
        attributes2 = _attributes2(tree, search, point, point)
        search.sites[end] = site
        store(search.distances2, end, attributes2)
        end += any_of(chord2(place, _spread(point)) + attributes2 <= limit2)
    for entry in range(size, end):
        site = search.sites[entry]
        there = _spread(tree.points[site])
        distance2 = load(search.distances2, entry) + geodesic2(place, there, chord2(place, there))
        store(search.distances2, entry, distance2)
        climb(tree, search, site, distance2)
    return end


@inlined
def _gap2(tree: Tree, search: Search, node: int) -> Lanes:
    """A lower bound on the squared distance to any site of a node."""
    low, high = tree.boxes[node, 0], tree.boxes[node, 1]
    total = _attributes2(tree, search, low, high)
    for axis in range(3):
        gap = _outside(load(search.packet, axis), low[axis], high[axis])
        total += gap * gap
    return total


@inlined
def _attributes2(tree: Tree, search: Search, low: Floats, high: Floats) -> Lanes:
    total = splat(0)
    for axis in range(3, len(low)):
        gap = minimum(_outside(load(search.packet, axis), low[axis], high[axis]), tree.caps[axis])
        total += gap if tree.manhattan else gap * gap
    return total * total if tree.manhattan else total


@inlined
def _beyond_horizon(tree: Tree, search: Search, node: int, gap2: Lanes, limit2: Lanes) -> bool:
    """Prune far nodes by the triangle inequality, where chords fall too short to do it."""
    if any_of(gap2 < NEAR**2):
        return False
    pivot = tree.points[(tree.nodes[node, 0] + tree.nodes[node, 1]) // 2]
    low, high = tree.boxes[node, 0], tree.boxes[node, 1]
    span2 = 0.0
    for axis in range(3):
        span2 += max(pivot[axis] - low[axis], high[axis] - pivot[axis]) ** 2
    straight2 = least(chord2(_place(search), _spread(pivot)))
    shortfall = straight2 * math.sqrt(straight2) / (24 * MAJOR**2)
    if span2 >= shortfall**2:
        return False
    radius = 2 * _TIGHTEST_RADIUS * math.asin(math.sqrt(span2) / (2 * _TIGHTEST_RADIUS)) + 1e-3
    gap = maximum(long_geodesic(_place(search), _spread(pivot)) - radius, 0)
    return not any_of(gap * gap + _attributes2(tree, search, low, high) <= limit2)


@inlined
def _limit2(search: Search) -> Lanes:
    limit = sqrt(load(search.ladder, len(search.ladder) - 1)) + search.margin
    return limit * limit * (1 + 1e-15)


@inlined
def _outside(value: Lanes, low: float, high: float) -> Lanes:
    return maximum(maximum(low - value, value - high), 0)


@inlined
def _place(search: Search) -> Point:
    return load(search.packet, 0), load(search.packet, 1), load(search.packet, 2)


@inlined
def _spread(point: Floats) -> Point:
    return splat(point[0]), splat(point[1]), splat(point[2])
