"""The one search: a query goes in, and blocks of weighted neighbours come out."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from geoknn.arrays import Floats, Integers, ranges
from geoknn.neighbors._kernels.lanes import LANES
from geoknn.neighbors._kernels.passes import NO_SWAPS, fill_lists, fill_means, fill_nearest
from geoknn.neighbors._kernels.tree import Tree, build_tree
from geoknn.neighbors._kernels.weighting import KERNELS as KERNELS
from geoknn.neighbors._kernels.weighting import Rule
from geoknn.neighbors._kernels.workspace import Search, new_search
from geoknn.neighbors.positions import Positions, sweep
from geoknn.neighbors.sites import Sites, SitesWithRemainders
from geoknn.parallel import once_a_thread

TIE = 1e-6
"""Distances within this many metres are equal."""

_BLOCK_ENTRIES = 1 << 17  # few enough that a block's working arrays stay in the processor's cache
_SMALL_GROUP = 16


class Weighting(NamedTuple):
    """How many neighbours count, and how their weight falls with distance."""

    k: int
    kernel: str = "smooth"
    power: float = 2.0
    radius: float = -1.0  # if not negative, every site within it counts instead, with weight 1


class Query(NamedTuple):
    """Places whose neighbours are wanted, and the fitted rows that they must not see."""

    positions: Positions
    exclude: Integers | None = None  # for each place, a row to leave out with its group, or -1

    def take(self, places: slice | np.ndarray) -> Query:
        """The query for some of the places."""
        exclude = None if self.exclude is None else self.exclude[places]
        return Query(self.positions.take(places), exclude)

    def with_attribute(self, column: int, values: Floats | float) -> Query:
        """The same query, with other values of one attribute."""
        attributes = self.positions.attributes.copy()
        attributes[:, column] = values
        return self._replace(positions=self.positions.with_attributes(attributes))


class NeighborBlock(NamedTuple):
    """The neighbours of some of a query's places, end to end. One neighbour is an *entry*."""

    sites: Sites
    query: Query  # for these places alone
    places: Integers  # (n,): where they stand in the whole query
    starts: Integers  # (n + 1,): where each one's entries start
    site: Integers  # (entries,), as are the next two
    distance: Floats
    weight: Floats  # summing to 1 for each place

    def lengths(self) -> Integers:
        """How many entries each place has."""
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Integers:
        """For each entry, the position in `places` of the place that it belongs to."""
        return np.repeat(np.arange(len(self.places)), self.lengths())

    def sums(self, entries: Floats) -> Floats:
        """Each place's sum of a number, or a row of them, for each entry."""
        return np.add.reduceat(entries, self.starts[:-1])

    def matrix(self) -> csr_array:
        """The weights as a sparse (places, sites) array."""
        return csr_array((self.weight, self.site, self.starts), (len(self.places), len(self.sites)))

    def offsets(self) -> Floats:
        """Each entry's position less its place's, with shape (entries, axes)."""
        offsets = self.sites.tree.points.take(self.sites.whole(self.site), axis=0)
        offsets -= self.query.positions.points().repeat(self.lengths(), axis=0)
        return offsets

    def row_counts(self) -> Integers:
        """How many fitted rows each entry stands for."""
        return self.sites.tree.rows[self.site]

    def rows(self, most: int | None = None) -> tuple[Integers, Integers, Floats]:
        """For each fitted row among the neighbours: its entry, the row, and its share of it.

        With `most`, an entry gives only so many, the heaviest.
        """
        sites = self.sites
        whole = sites.whole(self.site)
        starts, stops, members = sites.starts[whole], sites.starts[whole + 1], sites.members
        if most is not None:
            left_out = stops - starts - self.row_counts()
            stops, members = np.minimum(stops, starts + most + left_out), sites.heaviest_first
        entries, slots = ranges(starts, stops)
        rows = members[slots]
        if isinstance(sites, SitesWithRemainders) and self.query.exclude is not None:
            kept = sites.groups[rows] != sites.groups_of(self.query.exclude)[self.owners()[entries]]
            entries, rows = entries[kept], rows[kept]
        return entries, rows, sites.weights[rows] / sites.masses[self.site[entries]]

    def excluded_rows(self) -> tuple[Integers, Integers]:
        """For each row that is left out of a site that remains: its entry, and the row."""
        entries = np.flatnonzero(self.site != self.sites.whole(self.site))
        which, rows = self.sites.removed_from(self.site[entries])
        return entries[which], rows


Combine = Callable[[NeighborBlock], Any]
"""What a caller does with each block. It is called from several threads."""


class NeighborIndex:
    """Rows arranged for exact search. Every row needs a place and a positive weight.

    Parameters
    ----------
    groups : (rows,), optional
        Numbers from 0. A query that leaves out one row of a group leaves out all of them.
    caps : (attributes,), optional
        The most that a difference can count, which makes unordered categories equally far apart.
    """

    def __init__(
        self,
        positions: Positions,
        weights: Floats | None = None,
        *,
        groups: Integers | None = None,
        caps: Floats | None = None,
        manhattan: bool = False,
    ) -> None:
        weights = np.ones(positions.size) if weights is None else weights / weights.max()
        if not weights.min() > 0:
            raise FloatingPointError("The search was given a weight that is not positive.")
        all_caps = np.full(positions.axes, np.inf)
        all_caps[3:] = np.inf if caps is None else caps
        self.positions = positions
        self.sites = Sites(*build_tree(positions.points(), all_caps, manhattan), weights)
        self._groups = groups
        # With no places there are no metres, so a tie is relative to the data's own extent.
        extent = np.ptp(self.sites.tree.boxes[0], axis=0).max()
        self.tie = TIE if positions.has_places else float(extent or 1) * 1e-12

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask and joblib unpickle to read-only arrays, for which every kernel would compile anew.
        vars(self).update(deepcopy(state))

    def nearest(self, positions: Positions, k: int) -> tuple[Floats, Integers]:
        """Distances and rows, both (n, k) and nearest first; NaN and -1 where there is no place."""
        tree = self.sites.tree
        distances = np.empty((positions.size, k))
        found = np.empty((positions.size, k), dtype=np.int64)
        search = once_a_thread(partial(new_search, tree, k, True, 0.0))

        def work(places: Integers, points: Floats) -> None:
            members = self.sites.members, self.sites.starts
            outputs = distances, found, np.empty((LANES, k + 1), dtype=np.int64)
            fill_nearest(tree, search(), points, places, *members, *outputs)

        lost = sweep(positions, tree, work)
        distances[lost] = np.nan
        found[lost] = -1
        return distances, found

    def mean(self, positions: Positions, site_values: Floats, weighting: Weighting) -> Floats:
        """Weighted means (n, V) of the sites' values (sites, V). Quicker than through `visit`."""
        tree = self.sites.tree
        values = np.require(site_values, np.float64, ["C", "W"])
        means = np.empty((positions.size, values.shape[1]))
        rule = _rule(weighting, self.sites)
        search = once_a_thread(partial(self._search, tree, weighting))

        def work(places: Integers, points: Floats) -> None:
            fill_means(tree, search(), rule, points, places, values, means)

        means[sweep(positions, tree, work)] = np.nan
        return means

    def visit(self, query: Query, weighting: Weighting, combine: Combine) -> None:
        """Hand `combine` the neighbours a block at a time, from several threads."""
        sites = self.sites
        swaps = NO_SWAPS
        groups = sizes = np.empty(0, dtype=np.int64)
        if query.exclude is not None:
            sites = self._with_remainders
            swaps, sizes = sites.swaps, sites.group_sizes
            groups = sites.groups_of(query.exclude)
            others = self.positions.size - int(sizes.max())
            weighting = weighting._replace(k=min(weighting.k, others))
            if weighting.kernel == "smooth":  # which counts sites
                sizes = np.diff(swaps.first)
        rule = _rule(weighting, sites)

        def work(places: Integers, points: Floats) -> None:
            if not len(groups):
                list_all(places, points, groups, 0)
                return
            # Enough extra candidates that k remain when a place's group is taken out. Places in
            # large groups go apart, so that they do not slow the others.
            own = groups[places]
            spare = sizes[own]
            for among in (spare <= _SMALL_GROUP, spare > _SMALL_GROUP):
                if among.any():
                    list_all(places[among], points[among], own[among], int(spare[among].max()))

        def list_all(places: Integers, points: Floats, own: Integers, spare: int) -> None:
            search = self._search(sites.tree, weighting, spare)
            room = min(_BLOCK_ENTRIES, 2 * (len(places) + LANES) * search.k_best.depth)
            while len(places):
                starts = np.empty(len(places) + 1, dtype=np.int64)
                entries: Any = np.empty(room, dtype=np.int64), np.empty(room), np.empty(room)
                wanted = points, own, swaps
                if done := fill_lists(sites.tree, search, rule, *wanted, starts, *entries):
                    filled = (each[: starts[done]] for each in entries)
                    listed = query.take(places[:done]), places[:done], starts[: done + 1]
                    combine(NeighborBlock(sites, *listed, *filled))
                else:
                    room *= 2
                places, points, own = places[done:], points[done:], own[done:]

        if weighting.k:  # else one group is all the rows, and nothing is left
            sweep(query.positions, sites.tree, work)

    def gather(self, query: Query, weighting: Weighting, combine: Combine, width: int) -> Floats:
        """What `combine` makes of each place's neighbours, as (n, width); NaN if it has none."""
        results = np.full((query.positions.size, width), np.nan)

        def keep(block: NeighborBlock) -> None:
            results[block.places] = combine(block)

        self.visit(query, weighting, keep)
        return results

    @cached_property
    def _with_remainders(self) -> SitesWithRemainders:
        groups = np.arange(self.positions.size) if self._groups is None else self._groups
        return SitesWithRemainders(self.sites, groups)

    def _search(self, tree: Tree, weighting: Weighting, spare: int = 0) -> Search:
        # The smooth kernel counts sites and not rows, and reaches zero at one more than k.
        smooth = weighting.kernel == "smooth"
        depth = int(weighting.k + smooth + spare)
        return new_search(tree, depth, not smooth, self.tie, float(weighting.radius))


def _rule(weighting: Weighting, sites: Sites) -> Rule:
    kernel = KERNELS.index(weighting.kernel)
    return Rule(kernel, int(weighting.k), float(weighting.power), sites.masses)
