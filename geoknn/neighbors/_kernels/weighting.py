"""From the distances of a search's candidates to the weight of each site."""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats

from .compiling import inlined
from .lanes import Lanes, any_of, decay, load, maximum, raised, splat, store, where
from .tree import Tree
from .workspace import Search

KERNELS = ("smooth", "uniform", "distance", "gaussian")
SMOOTH, UNIFORM, DISTANCE, GAUSSIAN = range(4)


class Rule(NamedTuple):
    """A weighting in the form that the kernels take."""

    kernel: int
    k: int
    power: float
    masses: Floats  # (sites,): the summed weights of each site's rows


@inlined
def weigh(tree: Tree, search: Search, size: int, rule: Rule) -> Lanes:
    """Fill the candidates' weights, and give their sum for each place."""
    if rule.kernel == SMOOTH:
        return _weigh_smoothly(search, size, rule)
    outer = load(search.k_best.ranks, rule.k - 1) + search.tie
    total = rows = splat(0)
    for entry in range(size):
        site = search.sites[entry]
        distance = load(search.distances, entry)
        weight = where(distance <= outer, _falloff(search, rule, distance) * rule.masses[site], 0)
        store(search.weights, entry, weight)
        total += weight
        rows += where(distance <= outer, tree.rows[site], 0)
    return _share_last_ranks(tree, search, size, rule.k, rows) if any_of(rows > rule.k) else total


@inlined
def _share_last_ranks(tree: Tree, search: Search, size: int, k: int, rows: Lanes) -> Lanes:
    """Where over k `rows` have weight, those tied for last share what ranks the others leave."""
    inner = load(search.k_best.ranks, k - 1) - search.tie
    nearer = splat(0)
    for entry in range(size):
        count = tree.rows[search.sites[entry]]
        nearer += where(load(search.distances, entry) < inner, count, 0)
    share = (k - nearer) / (rows - nearer)
    total = splat(0)
    for entry in range(size):
        weight = load(search.weights, entry)
        weight = where(load(search.distances, entry) < inner, weight, weight * share)
        store(search.weights, entry, weight)
        total += weight
    return total


@inlined
def _falloff(search: Search, rule: Rule, distance: Lanes) -> Lanes:
    if rule.kernel == UNIFORM or (rule.kernel != GAUSSIAN and rule.power == 0):
        return splat(1)
    if rule.kernel == GAUSSIAN:
        # The k-th neighbour lies two standard deviations out.
        share = distance / maximum(load(search.k_best.ranks, rule.k - 1), search.tie)
        return decay(2 * share * share)
    # Relative to the nearest, so that no power overflows.
    nearest = load(search.k_best.ranks, 0)
    ratio = where(
        distance <= search.tie, 1.0, where(nearest <= search.tie, 0.0, nearest) / distance
    )
    if rule.power == 1:
        return ratio
    return ratio * ratio if rule.power == 2 else raised(ratio, rule.power)


@inlined
def _weigh_smoothly(search: Search, size: int, rule: Rule) -> Lanes:
    """Weights that reach zero at the next site out, so that nothing jumps as neighbours swap."""
    ranks = search.k_best.ranks
    edge = load(ranks, rule.k)
    if any_of(edge >= np.inf):  # no next site: reach to twice the farthest
        farthest = splat(0)
        for rank in range(rule.k):
            farthest = where(load(ranks, rank) < np.inf, load(ranks, rank), farthest)
        edge = where(edge < np.inf, edge, 2 * farthest)
    all_vanish = load(ranks, 0) >= edge - search.tie
    per_edge = 1 / edge
    total = splat(0)
    for entry in range(size):
        distance = load(search.distances, entry)
        closeness = where(distance < edge - search.tie, 1 - distance * per_edge, 0)
        weight = closeness * closeness
        if any_of(all_vanish):
            weight = where(all_vanish, where(distance <= edge + search.tie, 1.0, 0.0), weight)
        weight *= rule.masses[search.sites[entry]]
        store(search.weights, entry, weight)
        total += weight
    return total
