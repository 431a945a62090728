"""The *k-best* lists of a packet: each place's smallest distances, or their squares, in order.

New distances wait until there are several. Sorting networks then merge them in, four at a time,
which takes half the comparisons of inserting each, and has no branch to mispredict.
"""

from typing import NamedTuple

import numpy as np

from .compiling import inlined
from .lanes import Lanes, load, longer, shorter, splat, store

MOST_WAITING = 64


class KBest(NamedTuple):
    """The lists, one in each lane."""

    depth: int
    ranks: np.ndarray  # (depth, rounded up to a multiple of 4, LANES)
    waiting: np.ndarray  # (MOST_WAITING + 3, LANES)


def k_best_sizes(depth: int) -> tuple[int, int]:
    """The rows that `ranks` and `waiting` need."""
    return -(-depth // 4) * 4, MOST_WAITING + 3


@inlined
def reset(k_best: KBest, distance: float) -> None:
    """Set every rank to one distance."""
    for rank in range(len(k_best.ranks)):
        store(k_best.ranks, rank, splat(distance))


@inlined
def last(k_best: KBest) -> Lanes:
    """The largest of the k best."""
    return load(k_best.ranks, k_best.depth - 1)


@inlined
def offer(k_best: KBest, waiting: int, distance: Lanes, copies: int) -> int:
    """Add a site's distances to the fewer than `MOST_WAITING`, and count them all.

    Several copies do not wait. They go into the lists in one pass, however many they are.
    """
    if copies == 1:
        store(k_best.waiting, waiting, distance)
        return waiting + 1
    ranks = k_best.ranks
    for rank in range(len(ranks) - 1, -1, -1):
        pushed_up = longer(load(ranks, rank - copies), distance) if rank >= copies else distance
        store(ranks, rank, shorter(load(ranks, rank), pushed_up))
    return waiting


@inlined
def merge(k_best: KBest, waiting: int) -> None:
    """Put the waiting distances into the lists, pushing larger ones up and off the end."""
    new, ranks = k_best.waiting, k_best.ranks
    for padding in range(3):
        store(new, waiting + padding, splat(np.inf))
    for at in range(0, waiting, 4):
        a, b = _in_order(load(new, at), load(new, at + 1))
        c, d = _in_order(load(new, at + 2), load(new, at + 3))
        a, b, c, d = _merge_pairs(a, b, c, d)
        for rank in range(0, len(ranks), 4):
            # Batcher's odd-even merge. The lower four stay, and the higher four move on.
            even = _merge_pairs(load(ranks, rank), load(ranks, rank + 2), a, c)
            odd = _merge_pairs(load(ranks, rank + 1), load(ranks, rank + 3), b, d)
            second, third = _in_order(odd[0], even[1])
            fourth, a = _in_order(odd[1], even[2])
            b, c = _in_order(odd[2], even[3])
            d = odd[3]
            store(ranks, rank, even[0])
            store(ranks, rank + 1, second)
            store(ranks, rank + 2, third)
            store(ranks, rank + 3, fourth)


@inlined
def _merge_pairs(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """All four in order, given that a <= b and c <= d."""
    second, third = _in_order(longer(a, c), shorter(b, d))
    return shorter(a, c), second, third, longer(b, d)


@inlined
def _in_order(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return shorter(a, b), longer(a, b)
