"""How much of some polygons, or of some points, lies in each of any number of zones."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import uniform_filter

from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.geometry.antimeridian import both_ways_round
from geoknn.neighbors._kernels.overlay import Gridded, fill_integrals, fill_point_sums
from geoknn.neighbors._kernels.polygons import Banded, banded, lattice
from geoknn.neighbors.polygons import edges_of
from geoknn.neighbors.positions import Positions
from geoknn.parallel import in_blocks

SIDES = np.array([1, 2, 4, 8, 16, 32])
"""The grids that a polygon's surface can be held on, as cells along a side."""

_POINTS = (1, 5, 21, 55, 233, 987)  # Fibonacci numbers: about one for each of those cells
_MOST_POINTS = 500_000  # at a time
_SLIVER = 1e-9  # an overlap of this share of a polygon is only rounding


class Overlaps(NamedTuple):
    """Pairs of a zone and an item in it, with how much of the item that is."""

    zones: int
    zone: Integers
    item: Integers
    amount: Floats

    def take(self, pairs: np.ndarray) -> Overlaps:
        """Some of the pairs."""
        return Overlaps(self.zones, self.zone[pairs], self.item[pairs], self.amount[pairs])

    def weighted(self, weights: Floats) -> Overlaps:
        """The same pairs, with each amount multiplied by its item's weight."""
        return self._replace(amount=self.amount * weights[self.item])

    def sums(self, values: Floats) -> Floats:
        """From values for the pairs (pairs, V), each zone's sum of value × amount; NaN if none."""
        return np.column_stack([self._sum(column) for column in values.T])

    def means(self, values: Floats) -> Floats:
        """Each zone's mean of the values that are known, weighted by amount."""
        return ratio(self.sums(values), self.sums(np.isfinite(values) * 1.0))

    def _sum(self, values: Floats) -> Floats:
        known = np.isfinite(values)
        sums = sums_by(self.zone[known], (self.amount * values)[known], self.zones)
        return np.where(np.bincount(self.zone[known], minlength=self.zones) > 0, sums, np.nan)


class Zones:
    """Valid WGS84 polygons, some of which may be empty, ready to be laid over others."""

    def __init__(self, shapes: np.ndarray) -> None:
        self.shapes = shapes
        self._copies: dict[bool, tuple[np.ndarray, Integers, Banded]] = {}

    def near(self, tree: shapely.STRtree, past_180: bool) -> tuple[Banded, Overlaps, Integers]:
        """The zones' edges; pairs of a zone and an item whose bounds meet; and each one's edges."""
        if past_180 not in self._copies:
            copies, source = both_ways_round(self.shapes, past_180)
            self._copies[past_180] = copies, source, banded(edges_of(copies))
        copies, source, edges = self._copies[past_180]
        copy, item = np.ascontiguousarray(tree.query(copies), dtype=np.int64)
        return edges, Overlaps(len(self.shapes), source[copy], item, np.ones(len(item))), copy


class Polygons:
    """Valid WGS84 polygons, which may carry a surface that is level within each cell of a grid."""

    def __init__(self, shapes: np.ndarray, edges: Banded | None = None) -> None:
        self.shapes = shapes
        self.banded = banded(edges_of(shapes)) if edges is None else edges
        self._bounds = self.banded.edges.bounds

    def shares_in(self, zones: Zones) -> Overlaps:
        """The share of each polygon's surface that is in each zone."""
        return self.means_in(zones, self._level)[0]

    def means_in(self, zones: Zones, surface: Surface) -> tuple[Overlaps, Floats]:
        """Those shares, and for each the mean (pairs, V) of a surface over it."""
        past_180 = bool(np.nanmax(self._bounds[:, 2]) > 180)
        edges, pairs, copy = zones.near(self._tree, past_180)
        found = _integrals(surface.grids, surface.wholes, edges, pairs.item, copy)
        shares = found[:, 0] / surface.wholes[pairs.item, 0]
        # A zone can be far smaller than the polygon that it is in.
        sizes = [
            np.prod(box[:, 2:] - box[:, :2], axis=1) for box in (edges.edges.bounds, self._bounds)
        ]
        real = shares > (_SLIVER * sizes[0][copy] / sizes[1][pairs.item]).clip(1e-13, _SLIVER)
        return pairs._replace(amount=shares).take(real), found[real, 1:] / found[real, :1]

    def surface(self, sides: Integers, read: Callable[[Positions, Integers], Floats]) -> Surface:
        """A surface on grids of these `SIDES`, from what `read` gives in each polygon."""
        first_cell = np.zeros(len(sides), dtype=np.int64)
        grids: list[Floats] = []
        for side, count in zip(SIDES, _POINTS, strict=True):
            chosen = np.flatnonzero((sides == side) & ~np.isnan(self._bounds[:, 0]))
            done = sum(each[..., 0].size for each in grids)
            first_cell[chosen] = done + side**2 * np.arange(len(chosen))
            for first in range(0, len(chosen), step := _MOST_POINTS // count):
                grids.append(self._sampled(chosen[first : first + step], side, count, read))
        return Surface(self.banded, sides, first_cell, grids)

    def _sampled(
        self, rows: Integers, side: int, count: int, read: Callable[[Positions, Integers], Floats]
    ) -> Floats:
        """Grids (polygons, side, side, V). A cell with no point gets the mean of those nearby."""
        lon, lat = lattice(self.banded.edges.of(rows), count)
        west, south, east, north = self._bounds[rows].T[:, :, None]
        lon = np.where(np.isnan(lon), (west + east) / 2, lon)
        lat = np.where(np.isnan(lat), (south + north) / 2, lat)
        values = read(Positions(lon.ravel(), lat.ravel()), rows.repeat(count))
        column = ((lon - west) / (east - west) * side).astype(np.int64).clip(0, side - 1)
        row = ((lat - south) / (north - south) * side).astype(np.int64).clip(0, side - 1)
        cell = ((np.arange(len(rows))[:, None] * side + row) * side + column).ravel()
        columns = (np.ones(len(cell)), *values.T)
        sums = np.stack([sums_by(cell, each, len(rows) * side**2) for each in columns], axis=-1)
        sums = sums.reshape(len(rows), side, side, -1)
        for wider in (uniform_filter(sums, (1, 3, 3, 1)) * 9, sums.sum(axis=(1, 2), keepdims=True)):
            sums = np.where(sums[..., :1] > 0.5, sums, wider)
        return (sums[..., 1:] / sums[..., :1]).clip(values.min(axis=0), values.max(axis=0))

    @cached_property
    def _level(self) -> Surface:
        count = len(self.shapes)
        sides = np.ones(count, dtype=np.int64)
        first_cell = np.zeros(count, dtype=np.int64)
        return Surface(self.banded, sides, first_cell, [np.empty((1, 1, 1, 0))])

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


class Surface:
    """Grids of values over polygons. Before the V values comes a 1, which integrates to the size.

    Attributes
    ----------
    wholes : (polygons, 1 + V), the integrals over whole polygons.
    """

    def __init__(
        self, polygons: Banded, sides: Integers, first_cell: Integers, grids: list[Floats]
    ) -> None:
        grids = [np.concatenate([np.ones((*each.shape[:3], 1)), each], axis=3) for each in grids]
        values = np.vstack([each.reshape(-1, each.shape[3]) for each in grids])
        west_of = np.vstack([each.cumsum(axis=2).reshape(-1, each.shape[3]) for each in grids])
        bounds = polygons.edges.bounds
        tangents = np.tan(np.radians(bounds[:, 1] + bounds[:, 3]) / 2)
        self.grids = Gridded(polygons, sides, first_cell, tangents, values, west_of - values)
        rows = np.flatnonzero(~np.isnan(tangents))
        self.wholes = np.full((len(sides), values.shape[1]), np.nan)
        self.wholes[rows] = _integrals(self.grids, self.wholes[:0], polygons, rows, rows)

    @property
    def means(self) -> Floats:
        """The mean (polygons, V) over each whole polygon."""
        return ratio(self.wholes[:, 1:], self.wholes[:, :1])


class Points:
    """Places in groups, such as the addresses of each area, with V `values` to sum.

    Attributes
    ----------
    groups, totals : those that have places, and the sums (groups, V) over all of each.
    """

    def __init__(self, group: Integers, lon: Floats, lat: Floats, values: Floats) -> None:
        order = np.lexsort((lat, group))
        self.groups, starts = np.unique(group[order], return_index=True)
        self._points = lon[order], lat[order], values[order], np.append(starts, len(order))
        self.totals = np.add.reduceat(self._points[2], starts)
        corners = (
            f.reduceat(each, starts) for f in (np.minimum, np.maximum) for each in self._points[:2]
        )
        self._tree = shapely.STRtree(shapely.box(*corners))

    def sums_in(self, zones: Zones) -> tuple[Overlaps, Floats]:
        """Pairs of a zone and a group, and the sums (pairs, V) over that group's places in it."""
        edges, pairs, copy = zones.near(self._tree, past_180=False)
        sums = np.zeros((len(copy), self._points[2].shape[1]))

        def work(block: slice) -> None:
            fill_point_sums(*self._points, edges, pairs.item[block], copy[block], sums[block])

        in_blocks(work, len(copy))
        return pairs._replace(item=self.groups[pairs.item]), sums


def _integrals(
    grids: Gridded, wholes: Floats, zones: Banded, item: Integers, zone: Integers
) -> Floats:
    found = np.zeros((len(item), grids.values.shape[1]))

    def work(block: slice) -> None:
        fill_integrals(grids, wholes, zones, item[block], zone[block], found[block])

    in_blocks(work, len(item), first_block=2048)
    return found
