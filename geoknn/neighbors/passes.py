"""Passes over a block of places: find, weigh, and hand over what each caller needs."""

import numpy as np

from geoknn.columns import Floats, Integers
from geoknn.neighbors.compiling import inlined, kernel
from geoknn.neighbors.lanes import LANES, load, splat, sqrt, store, where
from geoknn.neighbors.ordering import Indices
from geoknn.neighbors.search import Search, climb, fill_ladder, find
from geoknn.neighbors.tree import Tree
from geoknn.neighbors.weighting import Rule, weigh

_EMPTY = np.iinfo(np.int64).max


@kernel
def fill_means(
    tree: Tree,
    search: Search,
    rule: Rule,
    points: Floats,
    rows: Indices,
    values: Floats,
    means: Floats,
    nearest: Floats,
) -> None:
    """Each place's weighted mean of every column of the sites' values, and its nearest distance."""
    result = search.packet
    for first in range(0, len(rows), LANES):
        packet_rows = rows[first : first + LANES]
        size = find(tree, search, points, rows[first:])
        total = weigh(tree, search, size, rule)
        for column in range(values.shape[1]):
            weighted = splat(0)
            for entry in range(size):
                weighted += load(search.weights, entry) * values[search.sites[entry], column]
            store(result, 0, weighted / total)
            for lane, row in enumerate(packet_rows):
                means[row, column] = result[0, lane]
        store(result, 0, sqrt(load(search.ladder, 0)))
        for lane, row in enumerate(packet_rows):
            nearest[row] = result[0, lane]


@kernel
def fill_lists(
    tree: Tree,
    search: Search,
    rule: Rule,
    points: Floats,
    rows: Indices,
    own_sites: Integers,
    stand_ins: Integers,
    starts: Integers,
    sites: Integers,
    distances: Floats,
    weights: Floats,
) -> int:
    """List each place's sites, distances and weights, while there is room; give the places done.

    If `own_sites` is not empty, each place's own site is replaced by its stand-in (the site less
    the place's own row), or left out where the stand-in is -1.
    """
    end = starts[0] = 0
    for first in range(0, len(rows), LANES):
        packet_rows = rows[first : first + LANES]
        size = find(tree, search, points, rows[first:])
        if end + (size + 1) * len(packet_rows) > len(sites):
            return first
        if len(own_sites):
            size = _leave_out(tree, search, size, packet_rows, own_sites, stand_ins)
        if search.radius < 0:
            store(search.packet, 0, 1 / weigh(tree, search, size, rule))
        else:
            _take_all_within_radius(search, size)
        for entry in range(size):
            store(search.distances2, entry, sqrt(load(search.distances2, entry)))
        for lane in range(len(packet_rows)):
            for entry in range(size):
                weight = search.weights[entry, lane]
                sites[end], distances[end] = search.sites[entry], search.distances2[entry, lane]
                weights[end] = weight * search.packet[0, lane]
                end += weight > 0
            starts[first + lane + 1] = end
    return len(rows)


@inlined
def _leave_out(
    tree: Tree, search: Search, size: int, rows: Indices, own_sites: Integers, stand_ins: Integers
) -> int:
    found = size
    for lane, row in enumerate(rows):
        for entry in range(found):
            if search.sites[entry] == own_sites[row]:
                search.distances2[entry, lane] = np.inf
        if stand_ins[row] >= 0:
            search.sites[size] = stand_ins[row]
            store(search.distances2, size, splat(np.inf))
            search.distances2[size, lane] = 0
            size += 1
    fill_ladder(search, np.inf)
    for entry in range(size):
        climb(tree, search, search.sites[entry], load(search.distances2, entry))
    return size


@inlined
def _take_all_within_radius(search: Search, size: int) -> None:
    store(search.packet, 0, splat(1))
    for entry in range(size):
        within = load(search.distances2, entry) <= (search.radius + search.tie) ** 2
        store(search.weights, entry, where(within, 1.0, 0.0))


@kernel
def fill_nearest(
    tree: Tree,
    search: Search,
    points: Floats,
    rows: Indices,
    members: Integers,
    member_starts: Integers,
    distances: Floats,
    nearest: Integers,
    seats: Integers,
) -> None:
    """Each place's k nearest rows in order. Of rows equally far, the earlier comes first."""
    ladder, k = search.ladder, len(search.ladder)
    for first in range(0, len(rows), LANES):
        size = find(tree, search, points, rows[first:])
        seats[:] = _EMPTY
        for entry in range(size):
            distance2, nearer, as_near = load(search.distances2, entry), splat(0), splat(0)
            for rung in range(k):
                nearer += where(load(ladder, rung) < distance2, 1.0, 0.0)
                as_near += where(load(ladder, rung) <= distance2, 1.0, 0.0)
            store(search.packet, 0, nearer)
            store(search.packet, 1, as_near)
            site = search.sites[entry]
            for member in members[member_starts[site] : member_starts[site + 1]][:k]:
                for lane in range(LANES):
                    _seat(seats[lane], member, search.packet[0, lane], search.packet[1, lane])
        for rung in range(k):
            store(search.weights, rung, sqrt(load(ladder, rung)))
        for lane, row in enumerate(rows[first : first + LANES]):
            for slot in range(k):
                distances[row, slot], nearest[row, slot] = (
                    search.weights[slot, lane],
                    seats[lane, slot],
                )


@inlined
def _seat(seats: Integers, member: int, first: float, last: float) -> None:
    """Sort a row into the seats for its distance. A spare last seat takes those not needed."""
    seat = np.uint32(first)
    while True:
        seats[seat], member = min(seats[seat], member), max(seats[seat], member)
        seat = np.uint32(seat + 1)
        if seat >= last:
            return
