"""Spreading points over WGS84 polygons, and finding what lies in them."""

from typing import NamedTuple

import numpy as np
import shapely

from geoknn.areal.support import Support
from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.geometry.antimeridian import both_ways_round
from geoknn.geometry.polygons import only_polygons
from geoknn.neighbors._kernels.polygons import Edges, lattice
from geoknn.neighbors.polygons import edges_of, square_metres

_SLIVER = 1e-9  # an overlap of this share of a polygon is only rounding


class Overlaps(NamedTuple):
    """Pairs of a zone and an item in it, with how much of the item that is."""

    zones: int
    zone: Integers
    item: Integers
    amount: Floats

    def weighted(self, weights: Floats) -> "Overlaps":
        """The same pairs, with each amount multiplied by its item's weight."""
        return self._replace(amount=self.amount * weights[self.item])

    def sums(self, values: Floats) -> Floats:
        """From the items' values (items, V), each zone's sum of value × amount; NaN if none."""
        return np.column_stack([self._sum(column) for column in values[self.item].T])

    def means(self, values: Floats) -> Floats:
        """Each zone's mean of the values that are known, weighted by amount."""
        return ratio(self.sums(values), self.sums(np.isfinite(values) * 1.0))

    def _sum(self, values: Floats) -> Floats:
        known = np.isfinite(values)
        sums = sums_by(self.zone[known], (self.amount * values)[known], self.zones)
        return np.where(np.bincount(self.zone[known], minlength=self.zones) > 0, sums, np.nan)


def spread_over(edges: Edges, count: int = 89) -> Support:
    """Evenly spread points of equal weight inside each polygon that is not empty.

    The lattice is most even with a Fibonacci number of them.
    """
    lon, lat = lattice(edges, count)
    inside = np.isfinite(lon)
    return Support(inside.nonzero()[0].copy(), lon[inside], lat[inside], np.ones(inside.sum()))


def polygons_in(zones: np.ndarray, shapes: np.ndarray) -> Overlaps:
    """The square metres that zones share with other polygons."""
    copies, source = both_ways_round(zones)
    tree = shapely.STRtree(copies)
    item, zone = tree.query(shapes, predicate="intersects")
    # Most cells of a fine grid lie well inside a shape, and clipping is slow.
    holder, held = tree.query(shapes, predicate="contains_properly")
    cut = ~np.isin(item * len(copies) + zone, holder * len(copies) + held)
    pieces = copies[zone]
    pieces[cut] = only_polygons(shapely.intersection(pieces[cut], shapes[item[cut]]))
    smaller = np.minimum(shapely.area(copies[zone]), shapely.area(shapes)[item])
    real = shapely.area(pieces) > _SLIVER * smaller
    amount = square_metres(edges_of(pieces[real]))
    return Overlaps(len(zones), source[zone[real]], item[real], amount)
