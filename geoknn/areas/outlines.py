"""Where areas are, as polygons or as points, and which of them a place belongs to."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from geoknn.areas import shapes as geometry
from geoknn.areas.support import Support, ratio, sums_by
from geoknn.columns import Flags, Floats, Integers, refuse_rows
from geoknn.errors import GeoKNNError
from geoknn.neighbors import polygons
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import Sites
from geoknn.places import Places, lonlat

_SPREADS = (geometry.SPREAD, 55, 34)
_MOST_POINTS = 1_200_000


class Ground(NamedTuple):
    """Polygons with their sizes."""

    shapes: np.ndarray
    square_metres: Floats


class PolygonAreas:
    """Areas with outlines. Where they overlap, a place belongs to the smallest.

    `surface` is the usual `spread` of points over them, or a thinner one if they are very many.
    """

    def __init__(self, shapes: np.ndarray, max_distance: float | None) -> None:
        self.shapes = shapes
        edges = geometry.edges_of(shapes)
        self.square_metres = geometry.square_metres(edges)
        rows = np.flatnonzero(~shapely.is_empty(shapes))
        if not len(rows):
            raise GeoKNNError("None of the areas has a surface. Check their outlines.")
        self.width = float(np.median(self.square_metres[rows]) ** 0.5)
        self.max_distance = self.width if max_distance is None else max_distance
        self._priority = self._by_priority(rows)
        self._index = polygons.index_polygons(edges, self._priority)
        affordable = (count for count in _SPREADS if count * len(rows) <= _MOST_POINTS)
        self.surface = self.spread(next(affordable, _SPREADS[-1]))
        self.placed: Flags = self.surface.totals(len(shapes)) > 0

    @cached_property
    def centres(self) -> Support:
        """A point inside each area."""
        return geometry.points_on(self.shapes)

    @cached_property
    def uncovered(self) -> Ground:
        """The areas less what smaller ones cover, wherever that costs their `surface` a point."""
        shapes, metres = self.shapes.copy(), self.square_metres.copy()
        ranked, points = self.shapes[self._priority], self.surface.totals(len(shapes))
        tree = shapely.STRtree(ranked)
        for rank in np.flatnonzero(points[self._priority] < points.max()):
            near = tree.query(ranked[rank])
            shapes[self._priority[rank]] -= shapely.union_all(ranked[near[near < rank]])
        cut = points < points.max()
        metres[cut] = geometry.square_metres(geometry.edges_of(shapes[cut]))
        return Ground(shapes, metres)

    def spread(self, count: int) -> Support:
        """`count` even points over each area, less those that a smaller area covers."""
        points = geometry.spread_over(self._index.edges, count)
        return points.take(self.locate(points.lon, points.lat) == points.area)

    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """The row of the area that holds each place, or -1."""
        return polygons.locate(self._index, lon, lat)

    def near(self, lon: Floats, lat: Floats) -> Integers:
        """For places in no area, the row of the nearest within `max_distance`, or -1."""
        border, area = self._border
        return _nearest_row(border, area, Positions(lon, lat), self.max_distance)

    def pooled(self, values: Floats, weights: Floats | None) -> Floats:
        """The values as they are, since no two polygons are the same."""
        return values

    def _by_priority(self, rows: Integers) -> Integers:
        """Smallest first. Rounded, so that equal squares are ranked alike in any CRS."""
        shapes = self.shapes[rows]
        centres = shapely.get_coordinates(shapely.centroid(shapes)).round(7)
        keys = np.c_[centres, np.log(self.square_metres[rows].clip(1e-9)).round(5)]
        order = np.lexsort(keys.T)
        for i in np.flatnonzero((keys[order[1:]] == keys[order[:-1]]).all(axis=1)):
            if shapely.equals(*shapes[order[i : i + 2]]):
                first, second = rows[order[i : i + 2]] + 1
                raise GeoKNNError(
                    f"The areas in rows {first} and {second} have the same outline. Keep one row "
                    "for each area, with a column for each year or group."
                )
        return rows[order]

    @cached_property
    def _border(self) -> tuple[Sites, Integers]:
        # Points a quarter of a distance apart measure that distance to within 1%.
        step = min(self.max_distance, self.width) / 4 / geometry.METRES_PER_DEGREE
        step = max(step, shapely.length(self.shapes).sum() / _MOST_POINTS)
        points, area = shapely.get_coordinates(
            shapely.segmentize(self.shapes, step), return_index=True
        )
        lon, lat = points.T.copy()
        # A corner that areas share goes to the one that `locate` chooses, whatever their order.
        holder = self.locate(lon, lat)
        return Sites(Positions(lon, lat)), np.where(holder < 0, area, holder)


class PointAreas:
    """Areas known only by a point. A place belongs to the nearest one within `max_distance`."""

    def __init__(self, lon: Floats, lat: Floats, max_distance: float | None) -> None:
        self.centres, self.placed = Support.one_each(lon.copy(), lat.copy()), np.isfinite(lon + lat)
        if not self.placed.any():
            raise GeoKNNError("None of the areas has a place. Give each a polygon or a point.")
        self.shapes = np.where(self.placed, shapely.points(lon, lat), None)
        rows = np.flatnonzero(self.placed)
        spots = (lon[rows].round(7) % 360).round(7) + 1j * lat[rows].round(7)
        _, first, spot = np.unique(spots, return_index=True, return_inverse=True)
        self._rows, self._first_at_spot = rows[first], np.arange(len(lon))
        self._first_at_spot[rows] = self._rows[spot]
        distinct = self.centres.take(self._rows).positions
        self._sites = Sites(distinct)
        if max_distance is None:
            # Points are far apart where areas are large, so the widest gaps set the reach.
            gaps = self._sites.nearest(distinct, min(4, len(first)))[0][:, -1]
            max_distance = float(np.quantile(gaps, 0.999)) or np.inf
        self.max_distance = max_distance

    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """The first row at the nearest spot to each place, or -1."""
        return _nearest_row(self._sites, self._rows, Positions(lon, lat), self.max_distance)

    def near(self, lon: Floats, lat: Floats) -> Integers:
        """All -1: a place that belongs to no area is already too far."""
        return np.full(len(lon), -1)

    def pooled(self, values: Floats, weights: Floats | None) -> Floats:
        """For each row, the weighted mean of the rows on its spot; with no weights, their sum."""
        spot, known = self._first_at_spot, np.isfinite(values)
        counted = known * (1.0 if weights is None else weights)
        sums = sums_by(spot, np.where(known, values, 0) * counted)[spot]
        totals = sums_by(spot, counted)[spot]
        pooled = sums if weights is None else ratio(sums, totals)
        return np.where((totals > 0) & (np.bincount(spot)[spot] > 1), pooled, values)


Areas = PolygonAreas | PointAreas


def as_areas(places: Places, max_distance: float | None) -> Areas:
    """Areas from polygons, or from places in any other form. None picks the distance."""
    geometries = geometry.geometries_of(places)
    if geometries is None or not (polygon := geometry.is_polygon(geometries)).any():
        return PointAreas(*lonlat(places), max_distance)
    refuse_rows(
        ~polygon & (shapely.get_num_coordinates(geometries.to_numpy()) > 0),
        "There is a point or a line among the areas' polygons",
        "Give polygons alone, or points alone.",
    )
    return PolygonAreas(geometry.repaired(geometries), max_distance)


def _nearest_row(sites: Sites, rows: Integers, places: Positions, reach: float) -> Integers:
    metres, nearest = sites.nearest(places, 1)
    return np.where(metres[:, 0] <= reach, rows[nearest[:, 0]], -1)
