"""Passes over a block of places: find, weigh, and hand over what each caller needs.

Each takes the places' `points`. Where there are `rows`, they say where each place's results go.
"""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers

from .compiling import inlined, kernel
from .lanes import LANES, load, splat, store, where
from .search import find, rank_all, rank_ends
from .tree import Tree
from .weighting import Rule, weigh
from .workspace import Search

_EMPTY = np.iinfo(np.int64).max


class Swaps(NamedTuple):
    """What changes when a group of rows is left out: its sites, and their remainders."""

    first: Integers  # (groups + 1,): where each group starts in the next two
    sites: Integers
    remainders: Integers  # -1 where the group is the whole site


NO_SWAPS = Swaps(*np.empty((3, 0), dtype=np.int64))


@kernel
def fill_means(
    tree: Tree,
    search: Search,
    rule: Rule,
    points: Floats,
    rows: Integers,
    values: Floats,
    means: Floats,
) -> None:
    """Each place's weighted mean of every column of the sites' values."""
    result = search.packet
    for first in range(0, len(rows), LANES):
        packet_rows = rows[first : first + LANES]
        size = find(tree, search, points[first:])
        if not rank_ends(search, size):
            rank_all(tree, search, size)
        total = weigh(tree, search, size, rule)
        for column in range(values.shape[1]):
            weighted = splat(0)
            for entry in range(size):
                weighted += load(search.weights, entry) * values[search.sites[entry], column]
            store(result, 0, weighted / total)
            for lane, row in enumerate(packet_rows):
                means[row, column] = result[0, lane]


@kernel
def fill_lists(
    tree: Tree,
    search: Search,
    rule: Rule,
    points: Floats,
    groups: Integers,
    swaps: Swaps,
    starts: Integers,
    sites: Integers,
    distances: Floats,
    weights: Floats,
) -> int:
    """List each place's sites, distances and weights, while there is room; give the places done.

    Unless it is empty, `groups` says for each place which group of rows to leave out.
    """
    end = starts[0] = 0
    for first in range(0, len(points), LANES):
        lanes = min(LANES, len(points) - first)
        size = find(tree, search, points[first:])
        if len(groups):
            size = _leave_out(search, size, groups[first : first + LANES], swaps)
        if len(groups) or not rank_ends(search, size):
            rank_all(tree, search, size)
        if end + size * lanes > len(sites):
            return first
        if search.radius < 0:
            # The packet's places are done with, so its memory holds 1 / total weight.
            store(search.packet, 0, 1 / weigh(tree, search, size, rule))
        else:
            _take_all_within_radius(search, size)
        for lane in range(lanes):
            for entry in range(size):
                weight = search.weights[entry, lane]
                sites[end] = search.sites[entry]
                distances[end] = search.distances[entry, lane]
                weights[end] = weight * search.packet[0, lane]
                end += weight > 0
            starts[first + lane + 1] = end
    return len(points)


@inlined
def _leave_out(search: Search, size: int, groups: Integers, swaps: Swaps) -> int:
    """In each place's lane, swap its group's sites for their remainders; count the candidates."""
    found = size
    for lane, group in enumerate(groups):
        for swap in range(swaps.first[group], swaps.first[group + 1]):
            for entry in range(found):
                if search.sites[entry] != swaps.sites[swap]:
                    continue
                if swaps.remainders[swap] >= 0:
                    search.sites[size] = swaps.remainders[swap]
                    store(search.distances, size, splat(np.inf))
                    search.distances[size, lane] = search.distances[entry, lane]
                    size += 1
                search.distances[entry, lane] = np.inf
    return size


@inlined
def _take_all_within_radius(search: Search, size: int) -> None:
    store(search.packet, 0, splat(1))
    for entry in range(size):
        within = load(search.distances, entry) <= search.radius + search.tie
        store(search.weights, entry, where(within, 1.0, 0.0))


@kernel
def fill_nearest(
    tree: Tree,
    search: Search,
    points: Floats,
    rows: Integers,
    members: Integers,
    member_starts: Integers,
    distances: Floats,
    nearest: Integers,
    slots: Integers,
) -> None:
    """Each place's k nearest rows in order. Of rows equally far, the earlier comes first."""
    k = search.k_best.depth
    for first in range(0, len(rows), LANES):
        size = find(tree, search, points[first:])
        rank_all(tree, search, size)
        for lane in range(LANES):
            for slot in range(k + 1):
                slots[lane, slot] = _EMPTY
        for entry in range(size):
            distance = load(search.distances, entry)
            nearer = splat(0)
            as_near = splat(0)
            for rank in range(k):
                nearer += where(load(search.k_best.ranks, rank) < distance, 1.0, 0.0)
                as_near += where(load(search.k_best.ranks, rank) <= distance, 1.0, 0.0)
            store(search.packet, 0, nearer)
            store(search.packet, 1, as_near)
            site = search.sites[entry]
            for member in members[member_starts[site] : member_starts[site + 1]][:k]:
                for lane in range(LANES):
                    first_slot, end_slot = search.packet[0, lane], search.packet[1, lane]
                    _put_in_slot(slots[lane], member, first_slot, end_slot)
        for lane, row in enumerate(rows[first : first + LANES]):
            for slot in range(k):
                distances[row, slot] = search.k_best.ranks[slot, lane]
                nearest[row, slot] = slots[lane, slot]


@inlined
def _put_in_slot(slots: Integers, member: int, first: float, last: float) -> None:
    """Sort a row into the slots for its distance. A spare last slot takes those not needed."""
    slot = np.uint32(first)
    while True:
        slots[slot], member = min(slots[slot], member), max(slots[slot], member)
        slot = np.uint32(slot + 1)
        if slot >= last:
            return
