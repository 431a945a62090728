"""The one pipeline: find neighbours, weigh them, and combine them a block of places at a time."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geoknn.columns import Floats, Integers
from geoknn.neighbors.blocks import in_blocks, thread_count
from geoknn.neighbors.geodesy import fill_earth_centred
from geoknn.neighbors.lanes import LANES
from geoknn.neighbors.passes import fill_lists, fill_means, fill_nearest
from geoknn.neighbors.search import Search, new_search
from geoknn.neighbors.tree import build_tree
from geoknn.neighbors.ordering import spatial_order
from geoknn.neighbors.weighting import KERNELS, Rule

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TIE = 1e-6
"""Distances within this many metres are equal."""

_BATCH = 1 << 19
_NONE = np.empty(0, dtype=np.int64)


class Positions(NamedTuple):
    """Places in degrees (None for data with no places), with attributes scaled to metres."""

    lon: Floats | None
    lat: Floats | None
    attributes: Floats | None = None

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(next(part for part in self if part is not None))

    def take(self, rows: slice | np.ndarray) -> "Positions":
        """Some of the rows."""
        return Positions(*(None if part is None else part[rows] for part in self))

    def points(self) -> Floats:
        """Earth-centred coordinates followed by the attributes."""
        extra = 0 if self.attributes is None else self.attributes.shape[1]
        points = np.empty((self.size, 3 + extra))
        if self.lon is None or self.lat is None:
            points[:, :3] = 0
        else:
            fill_earth_centred(self.lon, self.lat, points)
        if extra:
            points[:, 3:] = self.attributes
        return points


class Weighting(NamedTuple):
    """How many neighbours count, and how their weight falls with distance."""

    k: int
    kernel: str = "smooth"
    power: float = 2.0


class Neighbours(NamedTuple):
    """The neighbouring sites of a block of places, listed end to end."""

    places: Integers  # (n,): which of the places asked for these are
    starts: Integers  # (n + 1,): where each one's list starts
    sites: Integers
    distances: Floats
    weights: Floats  # summing to 1 for each place

    def owners(self) -> Integers:
        """For each entry, the position in `places` of the place that it belongs to."""
        return np.repeat(np.arange(len(self.places)), np.diff(self.starts))

    def mean(self, entries: Floats) -> Floats:
        """Each place's weighted mean of one number for each entry."""
        return np.add.reduceat(self.weights * entries, self.starts[:-1])


class Sites:
    """Rows arranged for exact search. Rows at the same position form one *site*.

    Every row needs a place and a positive weight. `caps` limits each attribute's difference,
    which makes the levels of an unordered category equally far apart.
    """

    def __init__(
        self,
        positions: Positions,
        weights: Floats | None = None,
        *,
        caps: Floats | None = None,
        manhattan: bool = False,
    ) -> None:
        points = positions.points()
        all_caps = np.full(points.shape[1], np.inf)
        if caps is not None:
            all_caps[3:] = caps
        self.tree, self.members, self.starts = build_tree(points, all_caps, manhattan)
        self.positions = positions
        self.weights = np.ones(len(points)) if weights is None else weights / weights.max()
        self.masses = self._site_sums(self.weights)
        # With no places there are no metres, so a tie is relative to the data's own extent.
        extent = np.ptp(self.tree.attribute_boxes[0], axis=0).max(initial=0)
        self.tie = TIE if positions.lon is not None else float(extent or 1) * 1e-12

    def __len__(self) -> int:
        return len(self.masses)

    @cached_property
    def site_of_row(self) -> Integers:
        """The site of each row."""
        sites = np.empty_like(self.members)
        sites[self.members] = np.repeat(np.arange(len(self)), np.diff(self.starts))
        return sites

    def site_means(self, values: Floats) -> Floats:
        """The weighted mean at each site of the rows' values, from (rows, V) to (sites, V)."""
        if len(self) == len(self.members):
            return values.take(self.members, axis=0)
        return self._site_sums(values * self.weights[:, None]) / self.masses[:, None]

    def mean(
        self, positions: Positions, site_values: Floats, weighting: Weighting, n_jobs: int | None = -1
    ) -> tuple[Floats, Floats]:
        """Weighted means of the sites' values (n, V), and the distance to the nearest site (n,)."""
        values = np.require(site_values, np.float64, ["C", "W"])
        means = np.full((positions.size, values.shape[1]), np.nan)
        nearest = np.full(positions.size, np.nan)
        rule = self._rule(weighting, self.masses)

        def work(batch: slice, points: Floats, rows: Integers) -> None:
            search = self._search(weighting)
            fill_means(self.tree, search, rule, points, rows, values, means[batch], nearest[batch])

        self._sweep(positions, work, n_jobs)
        return means, np.sqrt(nearest, out=nearest)

    def nearest(
        self, positions: Positions, k: int, n_jobs: int | None = -1
    ) -> tuple[Floats, Integers]:
        """Distances and rows, both (n, k) and nearest first; NaN and -1 where there is no place."""
        distances = np.empty((positions.size, k))
        found = np.empty((positions.size, k), dtype=np.int64)
        if positions.lon is not None and positions.lat is not None:
            lost = np.isnan(positions.lon + positions.lat)
            distances[lost], found[lost] = np.nan, -1

        def work(batch: slice, points: Floats, rows: Integers) -> None:
            search = new_search(self.tree, k, True, 0.0)
            members = self.members, self.starts
            fill_nearest(self.tree, search, points, rows, *members, distances[batch], found[batch])

        self._sweep(positions, work, n_jobs)
        return distances, found

    def visit(
        self,
        positions: Positions,
        weighting: Weighting | float,
        combine: Callable[[Neighbours], object],
        n_jobs: int | None = -1,
    ) -> None:
        """Hand each block's neighbours to `combine`. A number means all within that distance."""
        self._visit(positions, weighting, combine, n_jobs)

    def row_weights(self, positions: Positions, weighting: Weighting) -> "csr_array":
        """The weight that each place gives each row, as a sparse (n, rows) array."""
        from scipy.sparse import csr_array

        blocks = [(np.empty(0), _NONE, _NONE)]
        self.visit(
            positions,
            weighting,
            lambda block: blocks.append((block.weights, block.places[block.owners()], block.sites)),
        )
        weights, places, sites = map(np.concatenate, zip(*blocks, strict=True))
        shares = (self.weights / self.masses[self.site_of_row])[self.members]
        by_site = csr_array((weights, (places, sites)), shape=(positions.size, len(self)))
        return by_site @ csr_array((shares, self.members, self.starts))

    def _visit(self, positions, weighting, combine, n_jobs):
        rule = self._rule(weighting, self.masses)

        def work(batch: slice, points: Floats, rows: Integers) -> None:
            search, room = self._search(weighting), 1 << 18
            while len(rows):
                starts = np.empty(len(rows) + 1, dtype=np.int64)
                lists = np.empty(room, dtype=np.int64), np.empty(room), np.empty(room)
                done = fill_lists(self.tree, search, rule, points, rows, _NONE, _NONE, starts, *lists)
                if done:
                    sites, distances2, weights = (part[: starts[done]] for part in lists)
                    places = rows[:done] + batch.start
                    combine(Neighbours(places, starts[: done + 1], sites, np.sqrt(distances2), weights))
                rows, room = rows[done:], room if done else room * 2

        self._sweep(positions, work, n_jobs)

    def _rule(self, weighting: Weighting, masses: Floats) -> Rule:
        k, kernel, power = weighting
        return Rule(KERNELS.index(kernel), int(k), float(power), masses)

    def _search(self, weighting: Weighting) -> Search:
        smooth = weighting.kernel == "smooth"
        return new_search(self.tree, weighting.k + smooth, not smooth, self.tie)

    def _site_sums(self, values: Floats) -> Floats:
        ordered = values.take(self.members, axis=0)
        if len(self.starts) > len(ordered):
            return ordered
        return np.add.reduceat(ordered, self.starts[:-1])

    def _sweep(
        self,
        positions: Positions,
        work: Callable[[slice, Floats, Integers], None],
        n_jobs: int | None,
    ) -> None:
        """Call `work` on blocks of nearby places: their batch, its points, and their rows in it."""
        threads = thread_count(n_jobs)
        for first in range(0, positions.size, threads * _BATCH):
            batch = slice(first, min(first + threads * _BATCH, positions.size))
            points, order = self._sorted(positions.take(batch), threads)
            in_blocks(lambda block: work(batch, points, order[block]), len(order), threads)  # noqa: B023

    def _sorted(self, positions: Positions, threads: int) -> tuple[Floats, Integers]:
        size = positions.size
        # Sorting in parts thins the places out, which is harmless only if they outnumber the sites.
        part = size if size < max(8 * len(self), 1 << 15) else -(-size // threads)
        points = np.empty((size, len(self.tree.caps)))
        orders = {}

        def sort(block: slice) -> None:
            points[block] = positions.take(block).points()
            orders[block.start] = spatial_order(points[block], self.tree.caps, LANES)[0] + block.start

        in_blocks(sort, size, threads, first_block=part)
        return points, np.concatenate([orders[start] for start in sorted(orders)])
