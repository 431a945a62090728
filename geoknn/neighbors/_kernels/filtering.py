"""The search's filter: which sites a packet may need, judged by chords on rounded coordinates.

Lanes of float32 take half the bytes, and so about half the time. The *limit* that a site must be
within is the last of a place's k best so far, plus a `_margin` for the rounding and for the Earth's
curve. So no site that is needed is lost. A name that ends in 2 is a square.
"""

import numpy as np

from .compiling import inlined
from .distances import Ball, ball_around, place_of, to_attribute_box2, to_attributes2, to_box2
from .geodesy import MAJOR, MINOR, NEAR, TIGHTEST_RADIUS, Point, chord2
from .horizon import MAYBE_FAR2, is_beyond_horizon, lengthen
from .lanes import (
    Lanes,
    any_of,
    greatest,
    least,
    load,
    minimum,
    signed,
    splat,
    sqrt,
    store,
    trailing_zeros,
    widened,
)
from .ordering import Indices
from .ranking import MOST_WAITING, last, merge, offer, reset
from .tree import LEAF_SIZE, Tree
from .verlet import cover, select
from .workspace import BATCH, Filter, Search, ranks_taken

_MEAN_RADIUS = (TIGHTEST_RADIUS + MAJOR**2 / MINOR) / 2  # of the Earth's curvature, to within 0.51%
# A near geodesic's square exceeds its chord's by about this, times the square of the latter.
_BULGE = 1 / (12 * _MEAN_RADIUS**2)
_MOST_BULGE = 1.1 * _BULGE * NEAR**2 / 2  # as a share of the chord, with a tenth to spare
_UNEVEN_BULGE = 0.025  # the share of that by which two directions can differ
# How much a squared reach may grow from one packet to the next.
_GROWTH = 1.4
_GROWTH_WITH_ATTRIBUTES = 4.0


@inlined
def filter_sites(tree: Tree, search: Search) -> int:
    """List the candidates for the search's packet, and count them."""
    _round_packet(tree, search)
    k_best = search.filter.k_best
    # The last packet lay next to this one, so its reach is a guess that saves many wrong turns.
    # If these places lie farther apart than that, sites are probably sparser here too.
    growth = _GROWTH if len(tree.caps) == 3 else _GROWTH_WITH_ATTRIBUTES
    around = ball_around(place_of(search.filter.packet))
    guess2 = max(greatest(last(k_best)) * growth, around[1] ** 2) if search.radius < 0 else 0.0
    retries = 0
    while True:
        reset(k_best, guess2)
        admitted = _admit_all(tree, search, around)
        if search.radius >= 0 or guess2 == np.inf or not any_of(last(k_best) >= guess2):
            return _keep_needed(search, admitted)
        guess2 = guess2 * 4 if retries < 2 else np.inf
        retries += 1


@inlined
def last_rank_range(search: Search) -> tuple[Lanes, Lanes]:
    """Between which distances the last of the k best surely lies, and any site tied with it."""
    reach = _reach(search)
    margin = _margin(search, reach)
    return widened(reach - margin), widened(reach + margin)


@inlined
def _round_packet(tree: Tree, search: Search) -> None:
    size = splat(0)
    for axis, origin in enumerate(tree.rounded.origin):
        coordinate = load(search.packet, axis) - origin
        store(search.filter.packet, axis, coordinate)
        size += abs(coordinate)
    # The sites that matter lie about as far from the origin, so this allows for their rounding too.
    error = size * tree.rounded.epsilon + tree.rounded.tiny
    store(search.filter.packet, len(tree.caps), error)


@inlined
def _admit_all(tree: Tree, search: Search, around: Ball) -> int:
    """Sift the sites that the Verlet list or else the tree offers, and count those admitted."""
    memory = search.filter
    place = place_of(memory.packet)
    limit = _limit(search)
    pending = waiting = admitted = signed(0)  # a literal would compile each callee once more
    if cover(memory.listed, tree, place, around, greatest(limit), memory.stack):
        pending = select(memory.listed, place, around, limit, memory.pending)
    else:
        memory.stack[0] = 0
        store(memory.bounds2, 0, splat(0))
        waiting += 1
    while pending or waiting:
        limit2 = limit * limit
        if waiting:
            pending, waiting = _walk(tree, search, place, waiting, limit2)
        batch = memory.pending[max(pending - BATCH, 0) : pending]
        pending -= len(batch)
        passed = _sift(tree, memory, place, batch, limit2)
        admitted = _admit(tree, search, batch, passed, admitted, limit2)
        limit = _limit(search)
    return admitted


@inlined
def _walk(tree: Tree, search: Search, place: Point, waiting: int, limit2: Lanes) -> tuple[int, int]:
    """Go on down the tree, nearer child first, until the leaves within the limit fill a batch.

    Gives the number of their sites, and that of the nodes still `waiting` on the stack.
    """
    memory = search.filter
    pending = 0
    while waiting > 0 and pending + LEAF_SIZE <= BATCH:
        waiting -= 1
        at = memory.stack[waiting]
        bound2 = load(memory.bounds2, waiting)
        while any_of(bound2 <= limit2):
            if not any_of(bound2 < NEAR**2) and is_beyond_horizon(tree, search, at, limit2):
                break
            node = tree.nodes[at]
            child = node.child
            if not child:
                first = node.first
                for site in range(LEAF_SIZE):  # a fixed count is quicker than the leaf's own
                    memory.pending[np.uint32(pending) + site] = first + site
                pending += signed(node.last - first)
                break
            left2 = _lower_bound2(tree, memory, place, child)
            right2 = _lower_bound2(tree, memory, place, np.uint32(child + 1))
            turn = least(right2) < least(left2)
            at = np.uint32(child + turn)
            memory.stack[waiting] = child + (not turn)
            bound2, other2 = (right2, left2) if turn else (left2, right2)
            store(memory.bounds2, waiting, other2)
            waiting += 1
    return pending, waiting


@inlined
def _lower_bound2(tree: Tree, memory: Filter, place: Point, node: int) -> Lanes:
    """A lower bound on the squared distance to any site of a node."""
    box = tree.rounded.boxes[node]
    bound2 = to_box2(place, box)
    if box.shape[1] > 3:
        bound2 += to_attribute_box2(tree, memory.packet, box[0], box[1])
    return bound2


@inlined
def _sift(tree: Tree, memory: Filter, place: Point, batch: Indices, limit2: Lanes) -> int:
    """Measure a batch of sites, and set a bit for each that is within some place's limit.

    Bits, and not a list, since a store whose address waits on a comparison stalls the processor.
    """
    passed = 0
    for bit, site in enumerate(batch):
        point = tree.rounded.points[site]
        distance2 = chord2(place, (point[0], point[1], point[2]))
        if len(point) > 3:
            distance2 += to_attributes2(tree, memory.packet, point)
        store(memory.sifted2, bit, distance2)
        passed |= signed(any_of(distance2 <= limit2)) << bit
    return passed


@inlined
def _admit(
    tree: Tree, search: Search, batch: Indices, passed: int, admitted: int, limit2: Lanes
) -> int:
    """Add the sites that passed to those `admitted` and to the k best, and count them all."""
    memory = search.filter
    reaches_far = any_of(limit2 > MAYBE_FAR2)
    offered = signed(0)
    while passed:
        bit = trailing_zeros(passed)
        passed &= passed - 1
        site = memory.admitted[np.uint32(admitted)] = batch[np.uint32(bit)]
        distance2 = by_chord2 = load(memory.sifted2, bit)
        if len(tree.caps) == 3:
            near2 = minimum(by_chord2, NEAR**2)
            distance2 = by_chord2 + near2 * _BULGE * near2
        store(memory.admitted2, admitted, distance2)
        if reaches_far and any_of(by_chord2 > MAYBE_FAR2):
            lengthen(tree, search, admitted, by_chord2, limit2)
            distance2 = load(memory.admitted2, admitted)
        admitted += 1
        offered = offer(memory.k_best, offered, distance2, ranks_taken(tree, search, site))
        if not passed or offered >= MOST_WAITING:
            merge(memory.k_best, offered)
            offered = signed(0)
    return admitted


@inlined
def _keep_needed(search: Search, admitted: int) -> int:
    """Make candidates of the admitted sites that are still within the limit, and count them."""
    memory = search.filter
    limit = _limit(search)
    kept = np.uint32(0)
    for first in range(0, admitted, BATCH):
        passed = 0
        for bit in range(min(admitted - first, BATCH)):
            passed |= signed(any_of(load(memory.admitted2, first + bit) <= limit * limit)) << bit
        while passed:
            admission = search.admissions[kept] = np.uint32(first + trailing_zeros(passed))
            search.sites[kept] = memory.admitted[admission]
            passed &= passed - 1
            kept = np.uint32(kept + 1)
    return signed(kept)


@inlined
def _limit(search: Search) -> Lanes:
    reach = _reach(search)
    return reach + _margin(search, reach)


@inlined
def _reach(search: Search) -> Lanes:
    return sqrt(last(search.filter.k_best)) + max(search.radius, 0)


@inlined
def _margin(search: Search, distance: Lanes) -> Lanes:
    """How much farther one of two tied sites may seem than the other, at about this distance."""
    axes = len(search.packet)
    rounding = load(search.filter.packet, axes) + distance * search.filter.rounding
    # With attributes, the filter does not know how much of a distance lies along the ground.
    bulge = _MOST_BULGE * (_UNEVEN_BULGE if axes == 3 else 1)
    return 2 * rounding + minimum(distance, NEAR) * bulge + search.tie
