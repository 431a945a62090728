"""What lies in each of some polygons, or zones: parts of other polygons, or points."""

from typing import NamedTuple

import numpy as np
import shapely

from geoknn.areas.shapes import edges_of, only_polygons, square_metres
from geoknn.areas.support import Support, ratio, sums_by
from geoknn.columns import Floats, Integers

_SLIVER = 1e-9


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


def polygons_in(zones: np.ndarray, shapes: np.ndarray) -> Overlaps:
    """The square metres that zones share with other polygons, less slivers from rounding."""
    copies, source = _both_ways_round(zones)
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


class PointTree:
    """Finds support places in zones. `centres` is a place inside each of their areas."""

    def __init__(self, support: Support, centres: Support) -> None:
        # Moved by a hair into its own area, a place on a border is in exactly one of two zones.
        east = (centres.lon[support.area] - support.lon + 180) % 360 - 180
        north = centres.lat[support.area] - support.lat
        lon = (support.lon + 1e-6 * east + 1.0e-11 + 180) % 360 - 180
        self._tree = shapely.STRtree(shapely.points(lon, support.lat + 1e-6 * north + 1.6e-11))

    def points_in(self, zones: np.ndarray) -> Overlaps:
        """The places in each zone."""
        copies, source = _both_ways_round(zones)
        zone, place = self._tree.query(copies, predicate="contains")
        return Overlaps(len(zones), source[zone], place, np.ones(len(place)))


def _both_ways_round(zones: np.ndarray) -> tuple[np.ndarray, Integers]:
    """Zones and their rows, with copies a turn away to meet shapes that run past 180°."""
    west, _, east, _ = shapely.bounds(zones).T
    up, down = np.flatnonzero(west < 0), np.flatnonzero(east > 180)
    turned_up = shapely.transform(zones[up], lambda points: points + np.array([360, 0]))
    turned_down = shapely.transform(zones[down], lambda points: points - np.array([360, 0]))
    return np.r_[zones, turned_up, turned_down], np.r_[np.arange(len(zones)), up, down]
