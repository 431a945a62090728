"""The exact search, for a packet of eight nearby places at a time, by filter and refine.

The filter leaves the *candidates*: the few sites that any of the eight may need. Only those are
measured exactly and ranked. A name that ends in 2 is a square.
"""

import numpy as np

from geoknn.arrays import Floats

from .compiling import inlined
from .distances import place_of, to_attributes2
from .filtering import filter_sites, last_rank_range
from .geodesy import NEAR, arc_terms, bulge2, chord2
from .lanes import any_of, load, load_column, maximum, minimum, signed, splat, sqrt, store, where
from .ranking import MOST_WAITING, merge, offer, reset
from .tree import Tree
from .workspace import Search, ranks_taken


@inlined
def find(tree: Tree, search: Search, points: Floats) -> int:
    """Measure the candidates of the first eight `points`, and count them."""
    _load_packet(search, points)
    size = filter_sites(tree, search)
    place = place_of(search.packet)
    reaches_far = any_of(last_rank_range(search)[1] > NEAR)
    terms = arc_terms(place)
    for entry in range(size):
        point = tree.points[search.sites[entry]]
        straight2 = chord2(place, (point[0], point[1], point[2]))
        distance2 = straight2 + bulge2(terms, straight2, place[2] - point[2])
        if reaches_far and any_of(straight2 > NEAR**2):
            long2 = load(search.weights, search.admissions[entry])
            distance2 = where(straight2 > NEAR**2, long2, distance2)
        if len(point) > 3:
            distance2 += to_attributes2(tree, search.packet, point)
        store(search.distances, entry, sqrt(distance2))
    return size


@inlined
def rank_all(tree: Tree, search: Search, size: int) -> None:
    """Fill the k-best lists from the candidates."""
    reset(search.k_best, np.inf)
    waiting = signed(0)  # a literal would compile what is called with it once more
    for entry in range(size):
        copies = ranks_taken(tree, search, search.sites[entry])
        waiting = offer(search.k_best, waiting, load(search.distances, entry), copies)
        if entry == size - 1 or waiting >= MOST_WAITING:
            merge(search.k_best, waiting)
            waiting = signed(0)


@inlined
def rank_ends(search: Search, size: int) -> bool:
    """Fill just the first and last of the k best. False if they may be wrong, as near a tie."""
    low, high = last_rank_range(search)
    nearest = splat(np.inf)
    last = next_to_last = splat(0)
    for entry in range(size):
        distance = load(search.distances, entry)
        nearest = minimum(nearest, distance)
        distance = where(distance <= high, distance, 0.0)
        next_to_last = maximum(next_to_last, minimum(last, distance))
        last = maximum(last, distance)
    store(search.k_best.ranks, 0, nearest)
    store(search.k_best.ranks, search.k_best.depth - 1, last)
    return not any_of((next_to_last >= low) | (high >= np.inf))


@inlined
def _load_packet(search: Search, points: Floats) -> None:
    for axis in range(points.shape[1]):
        store(search.packet, axis, load_column(points, axis))
