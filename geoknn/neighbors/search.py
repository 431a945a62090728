"""The exact search, for a packet of eight nearby places at a time.

One walk of the tree serves all eight. It leaves a *pool* of the sites that any of them needs,
with their squared distances, and a *ladder* of each place's smallest squared distances in order.
"""

import math
from typing import NamedTuple

import numpy as np

from geoknn.columns import Floats
from geoknn.neighbors.compiling import inlined
from geoknn.neighbors.frontier import MOST_LEAVES, Frontier, cover, new_frontier
from geoknn.neighbors.geodesy import (
    MAJOR,
    MINOR,
    NEAR,
    Point,
    chord2,
    geodesic2,
    long_geodesic,
)
from geoknn.neighbors.lanes import (
    LANES,
    Lanes,
    any_of,
    greatest,
    least,
    load,
    maximum,
    minimum,
    new_lanes,
    prefetch,
    signed,
    splat,
    store,
    trailing_zeros,
)
from geoknn.neighbors.ordering import Indices
from geoknn.neighbors.tree import Tree

_TIGHTEST_RADIUS = MINOR**2 / MAJOR


class Search(NamedTuple):
    """What to look for, and one thread's working memory."""

    by_rows: bool  # whether a site takes a rung for each of its rows, or just one
    tie: float  # distances this close are equal
    radius: float  # if not negative, find all within it instead of filling the ladder
    packet: Floats  # (axes, LANES)
    ladder: Floats  # (rungs, LANES)
    sites: Indices  # (pool,)
    distances2: Floats  # (pool, LANES)
    weights: Floats  # (pool, LANES)
    stack: Indices  # (height,)
    gaps2: Floats  # (height, LANES)
    frontier: Frontier


def new_search(tree: Tree, rungs: int, by_rows: bool, tie: float, radius: float = -1.0) -> Search:
    """Working memory for one thread."""
    # Any number of sites may tie, so the pool has room for all; untouched pages cost nothing.
    room, height = len(tree.sites) + max(LANES, rungs), tree.height + 1 + MOST_LEAVES
    ladder = new_lanes(rungs)
    ladder[-1] = np.inf
    pool = np.empty(room, dtype=np.uint32), new_lanes(room), new_lanes(room)
    walk = np.empty(height, dtype=np.uint32), new_lanes(height), new_frontier()
    return Search(by_rows, tie, radius, new_lanes(len(tree.caps)), ladder, *pool, *walk)


@inlined
def find(tree: Tree, search: Search, points: Floats, rows: Indices) -> int:
    """Fill the pool and the ladder for the first eight `rows` of `points`; give the pool's size."""
    place = _load_packet(search, points, rows)
    top = len(search.ladder) - 1
    # The last packet lay next to this one, so its reach is a guess that saves many wrong turns.
    guess2 = greatest(load(search.ladder, top)) * 1.3 if search.radius < 0 else 0.0
    retries = 0
    while True:
        fill_ladder(search, guess2)
        size = _walk(tree, search, place)
        if search.radius >= 0 or guess2 == np.inf or not any_of(load(search.ladder, top) >= guess2):
            return _keep_needed(search, size)
        guess2, retries = guess2 * 4 if retries < 2 else np.inf, retries + 1


@inlined
def _walk(tree: Tree, search: Search, place: Point) -> int:
    """Visit, nearer child first, every node that could hold a site for the ladder."""
    limit2, size = _limit2(search), 0
    waiting = cover(search.frontier, tree, place, math.sqrt(greatest(limit2)), search.stack)
    for at in range(waiting):
        search.stack[at] = search.frontier.nodes[at]
        store(search.gaps2, at, _gap2(tree, search, place, search.stack[at]))
    while waiting > 0:
        waiting -= 1
        node, gap2 = search.stack[waiting], load(search.gaps2, waiting)
        while any_of(gap2 <= limit2):
            if not any_of(gap2 < NEAR**2) and _beyond_horizon(tree, search, place, node, limit2):
                break
            near = tree.nodes[node].child
            if not near:
                size = _scan(tree, search, place, node, size, limit2)
                limit2 = _limit2(search)
                break
            left2 = _gap2(tree, search, place, near)
            right2 = _gap2(tree, search, place, np.uint32(near + 1))
            turn = least(right2) < least(left2)
            node, search.stack[waiting] = np.uint32(near + turn), near + (not turn)
            gap2, other2 = (right2, left2) if turn else (left2, right2)
            store(search.gaps2, waiting, other2)
            waiting += any_of(other2 <= limit2)
    return size


@inlined
def _keep_needed(search: Search, size: int) -> int:
    limit2, kept = _limit2(search), np.uint32(0)
    for entry in range(size):
        distance2 = load(search.distances2, entry)
        search.sites[kept] = search.sites[entry]
        store(search.distances2, kept, distance2)
        kept = np.uint32(kept + any_of(distance2 <= limit2))
    return signed(kept)


@inlined
def _load_packet(search: Search, points: Floats, rows: Indices) -> Point:
    for lane in range(LANES):
        prefetch(points[rows[min(lane + LANES, len(rows) - 1)]])
        point = points[rows[min(lane, len(rows) - 1)]]
        for axis in range(3):
            search.packet[axis, lane] = point[axis]
    for axis in range(3, points.shape[1]):
        for lane in range(LANES):
            search.packet[axis, lane] = points[rows[min(lane, len(rows) - 1)], axis]
    return load(search.packet, 0), load(search.packet, 1), load(search.packet, 2)


@inlined
def fill_ladder(search: Search, distance2: float) -> None:
    """Set every rung to one squared distance."""
    for rung in range(len(search.ladder)):
        store(search.ladder, rung, splat(distance2))


@inlined
def climb(tree: Tree, search: Search, site: int, distance2: Lanes) -> None:
    """Put a site's distances in their place on the ladder, pushing larger ones up and off."""
    ladder = search.ladder
    copies = min(tree.sites[site].rows, len(ladder)) if search.by_rows else 1
    for rung in range(len(ladder) - 1, copies - 1, -1):
        lower = load(ladder, rung - copies)
        store(ladder, rung, minimum(load(ladder, rung), maximum(lower, distance2)))
    for rung in range(copies):
        store(ladder, rung, minimum(load(ladder, rung), distance2))


@inlined
def _scan(tree: Tree, search: Search, place: Point, leaf: int, size: int, limit2: Lanes) -> int:
    """Add a leaf's sites to the pool: sift by chord, then measure those left by geodesic."""
    first, wanted, end = tree.nodes[leaf].first, np.uint64(0), np.uint32(size)
    for site in range(first, tree.nodes[leaf].last):
        attributes2 = _attributes2_at(tree, search, tree.attributes[site])
        store(search.weights, site - first, attributes2)
        near = any_of(chord2(place, _spread(tree, site)) + attributes2 <= limit2)
        wanted |= np.uint64(near) << (site - first)
    while wanted:
        offset = trailing_zeros(wanted)
        wanted &= wanted - np.uint64(1)
        geographic2 = geodesic2(place, _spread(tree, first + offset), limit2)
        search.sites[end] = first + offset
        store(search.distances2, end, geographic2 + load(search.weights, offset))
        end = np.uint32(end + 1)
    for entry in range(np.uint32(size), end):
        climb(tree, search, search.sites[entry], load(search.distances2, entry))
    return signed(end)


@inlined
def _gap2(tree: Tree, search: Search, place: Point, node: int) -> Lanes:
    """A lower bound on the squared distance to any site of a node."""
    low, high, box = (
        tree.nodes[node].low,
        tree.nodes[node].high,
        tree.attribute_boxes[node],
    )
    x = _outside(place[0], low[0], high[0])
    y = _outside(place[1], low[1], high[1])
    z = _outside(place[2], low[2], high[2])
    return x * x + y * y + z * z + _attributes2(tree, search, box[0], box[1])


@inlined
def _attributes2_at(tree: Tree, search: Search, point: Floats) -> Lanes:
    """`_attributes2` for a box that is one point, at a third of the cost in the usual case."""
    if len(point) == 0:
        return splat(0)
    if not tree.plain:
        return _attributes2(tree, search, point, point)
    # Two sums, so that each addition need not wait for the one before.
    even = odd = splat(0)
    for pair in range(len(point) // 2):
        first = load(search.packet, 3 + 2 * pair) - point[2 * pair]
        second = load(search.packet, 4 + 2 * pair) - point[2 * pair + 1]
        even, odd = even + first * first, odd + second * second
    if len(point) % 2:
        last = load(search.packet, 2 + len(point)) - point[len(point) - 1]
        even += last * last
    return even + odd


@inlined
def _attributes2(tree: Tree, search: Search, low: Floats, high: Floats) -> Lanes:
    total = splat(0)
    if len(tree.caps) == 3:
        return total
    for axis in range(len(low)):
        gap = abs(_outside(load(search.packet, 3 + axis), low[axis], high[axis]))
        gap = minimum(gap, tree.caps[3 + axis])
        total += gap if tree.manhattan else gap * gap
    return total * total if tree.manhattan else total


@inlined
def _beyond_horizon(tree: Tree, search: Search, place: Point, node: int, limit2: Lanes) -> bool:
    """Prune far nodes by the triangle inequality, where chords fall too short to do it."""
    low, high = tree.nodes[node].low, tree.nodes[node].high
    x, y, z = (low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2
    lift = 1 / math.sqrt((x * x + y * y) / MAJOR**2 + z * z / MINOR**2 + 1e-30)
    pivot, span2 = (splat(x * lift), splat(y * lift), splat(z * lift)), 0.0
    for axis, value in enumerate((x * lift, y * lift, z * lift)):
        span2 += max(value - low[axis], high[axis] - value) ** 2
    straight2 = least(chord2(place, pivot))
    shortfall2 = straight2**3 / (24 * MAJOR**2) ** 2
    if span2 >= shortfall2:
        return False
    radius = 2 * _TIGHTEST_RADIUS * math.asin(math.sqrt(span2) / (2 * _TIGHTEST_RADIUS)) + 1e-3
    gap = maximum(long_geodesic(place, pivot) - radius, 0)
    box = tree.attribute_boxes[node]
    return not any_of(gap * gap + _attributes2(tree, search, box[0], box[1]) <= limit2)


@inlined
def _limit2(search: Search) -> Lanes:
    # At least (top rung + tie)², with no square root.
    slack2 = max(search.radius, 0) ** 2 + 2e6 * search.tie**2
    return (load(search.ladder, len(search.ladder) - 1) + slack2) * (1 + 1e-6)


@inlined
def _outside(value: Lanes, low: float, high: float) -> Lanes:
    return value - minimum(maximum(value, low), high)


@inlined
def _spread(tree: Tree, site: int) -> Point:
    point = tree.sites[site]
    return splat(point.x), splat(point.y), splat(point.z)
