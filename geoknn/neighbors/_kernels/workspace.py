"""What a search looks for, and one thread's working memory for it."""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats

from .compiling import inlined
from .lanes import LANES, several_lanes
from .ordering import Indices
from .ranking import KBest, k_best_sizes
from .tree import Tree
from .verlet import MOST_LISTED, POINT_ROWS, VerletList, new_verlet_list

BATCH = 64
"""The filter sifts so many sites at a time: one for each bit of an integer."""


class Filter(NamedTuple):
    """The filter's memory, in the precision of the tree's rounded coordinates."""

    rounding: float  # the most by which arithmetic changes a distance, as a share of it
    packet: np.ndarray  # (axes + 1, LANES): the places, and then how far rounding may move each
    k_best: KBest  # of squared distances
    pending: Indices  # the sites that are yet to be sifted
    sifted2: np.ndarray  # (BATCH, LANES)
    admitted: Indices  # the sites that were within the limit when they were sifted
    admitted2: np.ndarray  # (admitted, LANES)
    stack: Indices  # the nodes that are yet to be visited
    bounds2: np.ndarray  # (stack, LANES)
    listed: VerletList


class Search(NamedTuple):
    """One thread's search."""

    by_rows: bool  # whether a site takes one rank for each of its rows, or just one
    tie: float  # distances this close are equal
    radius: float  # if not negative, find all within it instead of the k best
    packet: Floats  # (axes, LANES)
    k_best: KBest
    sites: Indices  # (candidates,)
    admissions: Indices  # (candidates,): where each stands among the filter's admitted sites
    distances: Floats  # (candidates, LANES)
    # (candidates, LANES). Until those are weighed, it holds what `lengthen` has measured of an
    # admitted site: its squared geodesic in the lanes that need it, and its chord's in the others.
    weights: Floats
    filter: Filter


def new_search(tree: Tree, depth: int, by_rows: bool, tie: float, radius: float = -1.0) -> Search:
    """Working memory for one thread."""
    # Any number of sites may tie, and each place may add remainders. Untouched pages cost nothing.
    room = len(tree.points) + LANES * depth
    axes = len(tree.caps)
    height = tree.height + 1
    dtype = tree.rounded.points.dtype
    sites, admissions, admitted = np.empty((3, room), dtype=np.uint32)
    sizes = axes + 1, *k_best_sizes(depth), BATCH, height, POINT_ROWS, room
    packet, ranks, waiting, sifted2, bounds2, listed, admitted2 = several_lanes(*sizes, dtype=dtype)
    ranks[depth - 1] = np.inf  # so that the first packet makes no guess
    memory = Filter(
        (axes + 1) * tree.rounded.epsilon / 2,
        packet,
        KBest(depth, ranks, waiting),
        np.empty(MOST_LISTED, dtype=np.uint32),
        sifted2,
        admitted,
        admitted2,
        np.empty(height, dtype=np.uint32),
        bounds2,
        new_verlet_list(listed),
    )
    exact_sizes = axes, *k_best_sizes(depth), room, room
    packet, ranks, waiting, distances, weights = several_lanes(*exact_sizes)
    candidates = sites, admissions, distances, weights
    return Search(by_rows, tie, radius, packet, KBest(depth, ranks, waiting), *candidates, memory)


@inlined
def ranks_taken(tree: Tree, search: Search, site: int) -> int:
    """How many of the k best a site may be."""
    return tree.rows[site] if search.by_rows else 1
