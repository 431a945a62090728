"""A support of polygons or cells, cut at the areas' borders, with people spread over each."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import shapely
from shapely.affinity import translate

from geoknn.areal.areas import Areas, PolygonAreas
from geoknn.areal.overlay import Polygons, Zones
from geoknn.areal.support import Support, spread_over
from geoknn.arrays import Floats, Integers, sums_by
from geoknn.geometry.polygons import only_polygons
from geoknn.neighbors.polygons import PolygonIndex, square_metres
from geoknn.saving.records import Record, Recorded

_COUNTS = np.array([1, 3, 8, 21, 55, 144])  # points in a piece: Fibonacci numbers
_POINTS_PER_AREA = 144
_FEWEST_POINTS = 3
_MOST_POINTS = 1_200_000  # in all, unless the pieces are more
_ROUNDING = 1e-6  # of a polygon's surface


class Pieces(Recorded):
    """The parts of some valid WGS84 polygons, with these `weights`, that lie in each area.

    Attributes
    ----------
    polygons : the pieces.
    row, area, weight : (pieces,), the polygon that each is from, its area, and its share of weight.
    whole_weight : (pieces,), the weight of the polygon that it is from.
    extent : (pieces,), its share of the surface that all its area's pieces have.
    """

    STORED: ClassVar = {"area": "area", "weight": "weight", "weight_of_whole": "whole_weight"}

    def __init__(self, areas: Areas, shapes: np.ndarray, weights: Floats) -> None:
        if isinstance(areas, PolygonAreas):
            shapes, self.row, self.area, share = _cut(shapes, areas.polygons.shapes)
        else:  # points have no borders to cut at
            self.row = np.flatnonzero(~shapely.is_empty(shapes))
            shapes = shapes[self.row]
            self.area = np.zeros_like(self.row)
            share = np.ones(len(shapes))
        self.whole_weight = weights[self.row]
        self.weight = self.whole_weight * share
        self._measure(shapes, areas)

    def record(self) -> Record:
        return super().record() | {"polygons": self.polygons.shapes}

    def rebuild(self, record: Record, areas: Areas) -> None:
        self._measure(record["polygons"], areas)

    def _measure(self, shapes: np.ndarray, areas: Areas) -> None:
        self.polygons = Polygons(shapes)
        metres = square_metres(self.polygons.banded.edges).clip(1e-12)
        self.extent = metres / sums_by(self.area, metres)[self.area]
        self._area_count = len(areas.placed)
        self._per_area = 1 if isinstance(areas, PolygonAreas) else self._area_count

    def points(self) -> Support:
        """Even points in each piece, more in those that matter more. `area` is the piece."""
        people = self.weight / sums_by(self.area, self.weight).clip(1e-300)[self.area]
        budget = min(_POINTS_PER_AREA, _MOST_POINTS / self._area_count) * self._per_area
        wanted = budget * np.maximum(people, self.extent)
        # With a few points in each, the density near a piece is mostly its own.
        wanted = wanted.clip(min(_FEWEST_POINTS, _MOST_POINTS // max(len(wanted), 1)))
        # Rounded, so that equal pieces get equal points in any CRS.
        counts = _COUNTS[np.searchsorted(_COUNTS[:-1], wanted.round(3) * 0.99)]
        points = Support(np.empty(0, dtype=np.int64), *np.empty((3, 0)))
        for count in np.unique(counts):
            pieces = np.flatnonzero(counts == count)
            spread = spread_over(self.polygons.banded.edges.of(pieces), count)
            points = points.followed_by(spread._replace(area=pieces[spread.area]))
        shares = 1 / np.bincount(points.area)[points.area]
        return points._replace(weight=self.weight[points.area] * shares)

    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """The piece that holds each place, or -1."""
        return self._index.locate(lon, lat)

    @cached_property
    def _index(self) -> PolygonIndex:
        return PolygonIndex(self.polygons.shapes)


def _cut(shapes: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, Integers, Integers, Floats]:
    """Each piece, the rows of its shape and its area, and its share of that shape."""
    _, area, row, share = Polygons(shapes).shares_in(Zones(areas))
    pieces = shapes[row]
    cut = np.flatnonzero((share > _ROUNDING) & (share < 1 - _ROUNDING))
    # One of the two may run past 180°.
    own = shapely.bounds(pieces[cut]).T
    other = shapely.bounds(areas)[area[cut]].T
    for turn, apart in ((360, own[2] < other[0]), (-360, own[0] > other[2])):
        for i in cut[apart]:
            pieces[i] = translate(pieces[i], turn)
    pieces[cut] = only_polygons(shapely.intersection(pieces[cut], areas[area[cut]]))
    kept = (share > _ROUNDING) & (shapely.area(pieces) > 0)
    return pieces[kept], row[kept], area[kept], np.where(share < 1 - _ROUNDING, share, 1)[kept]
