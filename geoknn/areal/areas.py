"""Where areas are, as polygons or as points, and which of them a place belongs to."""

from functools import cached_property
from operator import is_
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from geoknn.areal.overlay import Overlaps, Polygons, Zones
from geoknn.areal.support import Support, spread_over
from geoknn.arrays import Flags, Floats, Integers, ratio, sums_by
from geoknn.base import Footprint
from geoknn.errors import GeoKNNError
from geoknn.geometry.crs import METRES_PER_DEGREE
from geoknn.geometry.places import points_inside
from geoknn.geometry.polygons import is_polygon, repaired
from geoknn.geometry.strays import in_bulk
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.polygons import Borders, PolygonIndex, edges_of, square_metres
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record
from geoknn.validation import refuse_rows

LATTICES = (89, 55, 34, 21, 13, 8)  # points an area: Fibonacci numbers, fewer for many areas
_USUAL_POINTS = 1_200_000  # over all the areas, which keeps a fit within about a gigabyte
_ENOUGH_PER_AREA = 34  # for so many in each, it may take more
_MOST_POINTS = 3_000_000


class Uncovered(NamedTuple):
    """The areas less what smaller ones cover, and the size of what is left."""

    shapes: np.ndarray
    square_metres: Floats


class PolygonAreas:
    """Areas with outlines. Where they overlap, a place belongs to the smallest.

    Attributes
    ----------
    points : an even lattice over each area, which is its support if no other is given.
    placed : which areas have any of those points.
    width : the median area's, in metres.
    """

    def __init__(self, shapes: np.ndarray, max_distance: float | None) -> None:
        self.shapes = shapes
        rows = np.flatnonzero(~shapely.is_empty(shapes))
        if not len(rows):
            raise GeoKNNError("None of the areas has a surface. Check their outlines.")
        self._index = PolygonIndex(shapes)
        self._refuse_copies()
        self.square_metres = self._index.square_metres
        self.width = self._index.width
        self.max_distance = self.width if max_distance is None else max_distance
        budget = np.clip(_ENOUGH_PER_AREA * len(rows), _USUAL_POINTS, _MOST_POINTS)
        affordable = (count for count in LATTICES if count * len(rows) <= budget)
        self.points = self.spread(next(affordable, LATTICES[-1]))
        self.placed: Flags = self.points.totals(len(shapes)) > 0

    @classmethod
    def of(cls, shapes: gpd.GeoSeries, max_distance: float | None) -> PolygonAreas:
        """Areas from a user's polygons, in any CRS and any state of repair."""
        mixed = ~is_polygon(shapes) & (shapely.get_num_coordinates(shapes.to_numpy()) > 0)
        refuse_rows(mixed, "Among the polygons", "is a point or a line", "Give one kind alone.")
        return cls(repaired(shapes), max_distance)

    def record(self) -> Record:
        """What `areas_from` needs."""
        return {"polygons": self.shapes, "max_distance": self.max_distance}

    @cached_property
    def centres(self) -> Support:
        """A point inside each area."""
        return Support.one_each(*points_inside(self.shapes))

    @cached_property
    def uncovered(self) -> Uncovered:
        """The areas less what smaller ones cover, wherever that costs one of them a point."""
        shapes = self.shapes.copy()
        metres = self.square_metres.copy()
        ranked = self.shapes[self._index.priority]
        points = self.points.totals(len(shapes))
        covered = np.flatnonzero(points[self._index.priority] < points.max())
        tree = shapely.STRtree(ranked if len(covered) else [])
        for rank in covered:
            near = tree.query(ranked[rank])
            shapes[self._index.priority[rank]] -= shapely.union_all(ranked[near[near < rank]])
        cut = points < points.max()
        metres[cut] = square_metres(edges_of(shapes[cut]))
        return Uncovered(shapes, metres)

    @cached_property
    def polygons(self) -> Polygons:
        """The uncovered areas, ready to have zones laid over them."""
        shapes = np.where(self.placed, self.uncovered.shapes, shapely.Polygon())
        is_unchanged = all(map(is_, shapes, self.shapes, strict=True))
        return Polygons(shapes, self._index.banded if is_unchanged else None)

    def spread(self, count: int) -> Support:
        """`count` even points over each area, less those that a smaller area covers."""
        points = spread_over(self._index.edges, count)
        return points.take(self.locate(points.lon, points.lat) == points.area)

    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """The row of the area that holds each place, or -1."""
        return self._index.locate(lon, lat)

    def near(self, lon: Floats, lat: Floats) -> Integers:
        """For places in no area, the row of the nearest within `max_distance`, or -1."""
        return self._borders.nearest(Positions(lon, lat))[1]

    def reach(self) -> np.ndarray:
        """Polygons that cover every place that belongs to an area."""
        return self.shapes

    def footprint(self) -> Footprint:
        """The polygons, and a point in each."""
        return Footprint(self.centres.lon, self.centres.lat, self.shapes)

    def overlaps(self, zones: Zones) -> Overlaps:
        """The share of each area's surface that is in each zone."""
        return self.polygons.shares_in(zones)

    def pooled(self, values: Floats, weights: Floats | None) -> Floats:
        """The values as they are, since no two polygons are the same."""
        return values

    def _refuse_copies(self) -> None:
        for pair in self._index.tied:
            if shapely.equals(*self.shapes[pair]):
                first, second = pair + 1
                raise GeoKNNError(
                    f"The areas in rows {first} and {second} have the same outline. Keep one row "
                    "for each area, with a column for each year or group."
                )

    @cached_property
    def _borders(self) -> Borders:
        return Borders(self._index, self.max_distance)


class PointAreas:
    """Areas known only by a point. A place belongs to the nearest one within `max_distance`."""

    def __init__(self, lon: Floats, lat: Floats, max_distance: float | None) -> None:
        self.centres = self.points = Support.one_each(lon.copy(), lat.copy())
        self.placed = np.isfinite(lon + lat)
        if not self.placed.any():
            raise GeoKNNError("None of the areas has a place. Give each a polygon or a point.")
        rows = np.flatnonzero(self.placed)
        spots = (lon[rows].round(7) % 360).round(7) + 1j * lat[rows].round(7)
        _, first, spot = np.unique(spots, return_index=True, return_inverse=True)
        self._rows = rows[first]
        self._first_at_spot = np.arange(len(lon))
        self._first_at_spot[rows] = self._rows[spot]
        distinct = self.centres.take(self._rows).positions
        self._index = NeighborIndex(distinct)
        if max_distance is None:
            # Points are far apart where areas are large, so the widest gaps set the reach.
            bulk = distinct.take(in_bulk(distinct.lon, distinct.lat))
            gaps = self._index.nearest(bulk, min(4, bulk.size))[0][:, -1]
            max_distance = float(np.quantile(gaps, 0.999)) or np.inf
        self.max_distance = max_distance

    def record(self) -> Record:
        """What `areas_from` needs."""
        _, lon, lat, _ = self.centres
        return {"longitude": lon, "latitude": lat, "max_distance": self.max_distance}

    @cached_property
    def width(self) -> float:
        """Metres from the median area's point to its second nearest, or 1 if it is alone."""
        places = self._index.positions
        return float(np.median(self._index.nearest(places, min(3, places.size))[0][:, -1])) or 1.0

    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """The first row at the nearest spot to each place, or -1."""
        metres, nearest = self._index.nearest(Positions(lon, lat), 1)
        return np.where(metres[:, 0] <= self.max_distance, self._rows[nearest[:, 0]], -1)

    def near(self, lon: Floats, lat: Floats) -> Integers:
        """All -1: a place that belongs to no area is already too far."""
        return np.full(len(lon), -1)

    def reach(self) -> np.ndarray:
        """Polygons that cover every place that belongs to an area."""
        _, lon, lat, _ = self.centres.take(self._rows)
        up = min(self.max_distance / METRES_PER_DEGREE, 180)
        south, north = (lat - up).clip(-90), (lat + up).clip(max=90)
        across = (up / np.cos(np.radians(np.maximum(-south, north)))).clip(max=180)
        return shapely.box(lon - across, south, lon + across, north)

    def footprint(self) -> Footprint:
        """The points."""
        return Footprint(self.centres.lon, self.centres.lat)

    def overlaps(self, zones: Zones) -> Overlaps:
        """How many points of a lattice over each zone belong to each area."""
        points = spread_over(edges_of(zones.shapes))
        area = self.locate(points.lon, points.lat)
        held = points.take(area >= 0)
        return Overlaps(len(zones.shapes), held.area, area[area >= 0], held.weight)

    def pooled(self, values: Floats, weights: Floats | None) -> Floats:
        """For each row, the weighted mean of the rows on its spot; with no weights, their sum."""
        spot = self._first_at_spot
        known = np.isfinite(values)
        counted = known * (1.0 if weights is None else weights)
        sums = sums_by(spot, np.where(known, values, 0) * counted)[spot]
        totals = sums_by(spot, counted)[spot]
        pooled = sums if weights is None else ratio(sums, totals)
        return np.where((totals > 0) & (np.bincount(spot)[spot] > 1), pooled, values)


Areas = PolygonAreas | PointAreas


def areas_from(record: Record) -> Areas:
    """Areas of either kind, from their record."""
    if "polygons" in record:
        return PolygonAreas(record["polygons"], record["max_distance"])
    return PointAreas(record["longitude"], record["latitude"], record["max_distance"])
