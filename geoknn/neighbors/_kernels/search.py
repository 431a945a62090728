"""The exact search, for a packet of eight nearby places at a time.

One walk of the tree serves all eight. It leaves the *candidates*, the sites that any of them needs,
with their squared distances, and the *k-best* list of each place's smallest ones in order.
A name that ends in 2 is a square.
"""

import math
from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats

from .compiling import inlined
from .frontier import MOST_LEAVES, Frontier, cover, new_frontier
from .geodesy import MAJOR, MINOR, NEAR, Point, arc_terms, bulge2, chord2, long_geodesic
from .lanes import (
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
    where,
)
from .ordering import Indices
from .tree import Tree

_TIGHTEST_RADIUS = MINOR**2 / MAJOR  # of the Earth's curvature, on a meridian at the equator


class Search(NamedTuple):
    """What to look for, and one thread's working memory."""

    by_rows: bool  # whether a site takes one rank for each of its rows, or just one
    tie: float  # distances this close are equal
    radius: float  # if not negative, find all within it instead of the k best
    packet: Floats  # (axes, LANES)
    k_best: Floats  # (depth, LANES)
    sites: Indices  # (candidates,)
    distances2: Floats  # (candidates, LANES)
    weights: Floats  # (candidates, LANES)
    stack: Indices  # (height,)
    bounds2: Floats  # (height, LANES)
    frontier: Frontier


def new_search(tree: Tree, depth: int, by_rows: bool, tie: float, radius: float = -1.0) -> Search:
    """Working memory for one thread."""
    # Any number of sites may tie, and each place may add remainders. Untouched pages cost nothing.
    room = len(tree.sites) + LANES * depth
    height = tree.height + 1 + MOST_LEAVES
    k_best = new_lanes(depth)
    k_best[-1] = np.inf
    candidates = np.empty(room, dtype=np.uint32), new_lanes(room), new_lanes(room)
    walk = np.empty(height, dtype=np.uint32), new_lanes(height), new_frontier()
    return Search(by_rows, tie, radius, new_lanes(len(tree.caps)), k_best, *candidates, *walk)


@inlined
def find(tree: Tree, search: Search, points: Floats, rows: Indices) -> int:
    """Search for the first eight `rows` of `points`, and count their candidates."""
    place = _load_packet(search, points, rows)
    top = len(search.k_best) - 1
    # The last packet lay next to this one, so its reach is a guess that saves many wrong turns.
    guess2 = greatest(load(search.k_best, top)) * 1.4 if search.radius < 0 else 0.0
    retries = 0
    while True:
        reset_k_best(search, guess2)
        size = _walk(tree, search, place)
        if search.radius >= 0 or guess2 == np.inf or not any_of(load(search.k_best, top) >= guess2):
            return _keep_needed(search, size)
        guess2 = guess2 * 4 if retries < 2 else np.inf
        retries += 1


@inlined
def _walk(tree: Tree, search: Search, place: Point) -> int:
    """Visit, nearer child first, every node that could hold one of the k best."""
    limit2 = _limit2(search)
    terms = arc_terms(place)
    size = filled = signed(0)  # a literal would compile what is called with it once more
    waiting = cover(search.frontier, tree, place, math.sqrt(greatest(limit2)), search.stack)
    for at in range(waiting):
        search.stack[at] = search.frontier.nodes[at]
        store(search.bounds2, at, _lower_bound2(tree, search, place, search.stack[at]))
    while waiting > 0:
        waiting -= 1
        node = search.stack[waiting]
        bound2 = load(search.bounds2, waiting)
        while any_of(bound2 <= limit2):
            if not any_of(bound2 < NEAR**2) and _beyond_horizon(tree, search, place, node, limit2):
                break
            near = tree.nodes[node].child
            if not near:
                first, size = size, _sift(tree, search, place, node, size, limit2)
                for entry in range(np.uint32(first), np.uint32(size)):
                    site, distance2 = search.sites[entry], load(search.distances2, entry)
                    distance2 = _by_geodesic(tree, place, terms, site, distance2, limit2)
                    store(search.distances2, entry, distance2)
                    filled = insert(tree, search, site, distance2, filled)
                limit2 = _limit2(search)
                break
            left2 = _lower_bound2(tree, search, place, near)
            right2 = _lower_bound2(tree, search, place, np.uint32(near + 1))
            turn = least(right2) < least(left2)
            node = np.uint32(near + turn)
            search.stack[waiting] = near + (not turn)
            bound2, other2 = (right2, left2) if turn else (left2, right2)
            store(search.bounds2, waiting, other2)
            waiting += any_of(other2 <= limit2)
    return size


@inlined
def _keep_needed(search: Search, size: int) -> int:
    limit2 = _limit2(search)
    kept = np.uint32(0)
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
def reset_k_best(search: Search, distance2: float) -> None:
    """Set every rank to one squared distance."""
    for rank in range(len(search.k_best)):
        store(search.k_best, rank, splat(distance2))


@inlined
def insert(tree: Tree, search: Search, site: int, distance2: Lanes, filled: int) -> int:
    """Put a site's distances into the k-best lists, pushing larger ones up and off the end.

    Only so many ranks are `filled`, and the rest need not move. Gives their new number.
    """
    k_best = search.k_best
    copies = min(tree.sites[site].rows, len(k_best)) if search.by_rows else 1
    filled = min(filled + copies, len(k_best))
    for rank in range(filled - 1, copies - 1, -1):
        lower = load(k_best, rank - copies)
        store(k_best, rank, minimum(load(k_best, rank), maximum(lower, distance2)))
    for rank in range(copies):
        store(k_best, rank, minimum(load(k_best, rank), distance2))
    return filled


@inlined
def _sift(tree: Tree, search: Search, place: Point, leaf: int, size: int, limit2: Lanes) -> int:
    """Add to the candidates those of a leaf's sites that are near enough by chord; count all."""
    end = np.uint32(size)
    for site in range(tree.nodes[leaf].first, tree.nodes[leaf].last):
        distance2 = chord2(place, _in_every_lane(tree, site))
        if len(tree.caps) > 3:
            distance2 += _attributes2_at(tree, search, tree.attributes[site])
        search.sites[end] = site
        store(search.distances2, end, distance2)
        end = np.uint32(end + any_of(distance2 <= limit2))
    return signed(end)


@inlined
def _by_geodesic(
    tree: Tree, place: Point, terms: Point, site: int, distance2: Lanes, limit2: Lanes
) -> Lanes:
    """A squared distance with the geodesic in place of its chord, unless it is past the limit."""
    there = _in_every_lane(tree, site)
    straight2 = chord2(place, there) if len(tree.caps) > 3 else distance2
    excess2 = bulge2(terms, straight2, place[2] - there[2])
    if any_of(straight2 > NEAR**2):
        excess2 = where(straight2 > NEAR**2, 0.0, excess2)
        far = (straight2 > NEAR**2) & (distance2 <= limit2)
        if any_of(far):
            length = long_geodesic(place, there)
            excess2 = where(far, length * length - straight2, excess2)
    return distance2 + excess2


@inlined
def _lower_bound2(tree: Tree, search: Search, place: Point, node: int) -> Lanes:
    """A lower bound on the squared distance to any site of a node."""
    low, high = tree.nodes[node].low, tree.nodes[node].high
    box = tree.attribute_boxes[node]
    x = _outside(place[0], low[0], high[0])
    y = _outside(place[1], low[1], high[1])
    z = _outside(place[2], low[2], high[2])
    return x * x + y * y + z * z + _attributes2(tree, search, box[0], box[1])


@inlined
def _attributes2_at(tree: Tree, search: Search, point: Floats) -> Lanes:
    """`_attributes2` for a box that is one point, at a third of the cost in the usual case."""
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
    pivot = (splat(x * lift), splat(y * lift), splat(z * lift))
    span2 = 0.0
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
    # At least (top rank + tie)², with no square root.
    slack2 = max(search.radius, 0) ** 2 + 2e6 * search.tie**2
    return (load(search.k_best, len(search.k_best) - 1) + slack2) * (1 + 1e-6)


@inlined
def _outside(value: Lanes, low: float, high: float) -> Lanes:
    return value - minimum(maximum(value, low), high)


@inlined
def _in_every_lane(tree: Tree, site: int) -> Point:
    point = tree.sites[site]
    return splat(point.x), splat(point.y), splat(point.z)
