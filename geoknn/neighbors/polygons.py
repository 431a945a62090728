"""Measuring WGS84 polygons, and finding the one that holds a place."""

import numpy as np
import shapely

from geoknn.arrays import Floats, Integers
from geoknn.geometry.crs import METRES_PER_DEGREE
from geoknn.neighbors._kernels.polygons import Edges, banded, index_polygons, locate
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions

_MOST_BORDER_POINTS = 1_200_000
_BLOCK = 8192  # polygons at a time, since each step of taking them apart copies every vertex


class PolygonIndex:
    """Valid polygons, of which at least one is not empty. Where they overlap, the smallest wins.

    Attributes
    ----------
    square_metres : (polygons,)
    width : the median one's, in metres.
    priority : those that are not empty, smallest first.
    tied : (pairs, 2), those next to each other in that order that have the same size and centre.
    """

    def __init__(self, shapes: np.ndarray) -> None:
        self.shapes = shapes
        self.edges = edges_of(shapes)
        self.square_metres = square_metres(self.edges)
        rows = np.flatnonzero(~shapely.is_empty(shapes))
        self.width = float(np.median(self.square_metres[rows]) ** 0.5)
        # Rounded, so that equal squares are ranked alike in any CRS.
        centres = shapely.get_coordinates(shapely.centroid(shapes[rows])).round(7)
        keys = np.c_[centres, np.log(self.square_metres[rows].clip(1e-9)).round(5)]
        order = np.lexsort(keys.T)
        self.priority = rows[order]
        is_tied = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
        self.tied = np.column_stack([self.priority[:-1], self.priority[1:]])[is_tied]
        self.banded = banded(self.edges)
        self._index = index_polygons(self.banded, self.priority)

    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """The polygon that holds each place, or -1."""
        return locate(self._index, lon, lat)


class Borders:
    """Finds the nearest of some polygons within `reach` metres, for places that are in none."""

    def __init__(self, polygons: PolygonIndex, reach: float) -> None:
        self._reach = reach
        # Points a quarter of a distance apart measure that distance to within 1%.
        step = min(reach, polygons.width) / 4 / METRES_PER_DEGREE
        step = max(step, shapely.length(polygons.shapes).sum() / _MOST_BORDER_POINTS)
        outlines = shapely.segmentize(polygons.shapes, step)
        points, owner = shapely.get_coordinates(outlines, return_index=True)
        lon, lat = points.T.copy()
        # A corner that polygons share goes to the one that `locate` chooses, whatever their order.
        holder = polygons.locate(lon, lat)
        self._owners = np.where(holder < 0, owner, holder)
        self._index = NeighborIndex(Positions(lon, lat))

    def nearest(self, places: Positions) -> tuple[Floats, Integers]:
        """The metres to each place's nearest polygon; and that one, or -1 if it is out of reach."""
        metres, nearest = self._index.nearest(places, 1)
        return metres[:, 0], np.where(metres <= self._reach, self._owners[nearest], -1)[:, 0]


def edges_of(shapes: np.ndarray) -> Edges:
    """The edges of valid polygons."""
    ends = [np.empty((0, 4))]
    counts = [np.zeros(1, np.int64)]
    for first in range(0, len(shapes), _BLOCK):
        block = shapes[first : first + _BLOCK]
        # A polygon with no holes is its one ring, and most are such.
        is_ring = (shapely.get_type_id(block) == shapely.GeometryType.POLYGON) & (
            shapely.get_num_interior_rings(block) == 0
        )
        plain, others = np.flatnonzero(is_ring), np.flatnonzero(~is_ring)
        parts, owner = shapely.get_parts(block[others], return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        owners = np.append(plain, others[owner[part]])
        is_shell = np.append(np.ones(len(plain), dtype=bool), np.diff(part, prepend=-1) > 0)
        order = np.argsort(owners, kind="stable")
        vertices, ring = shapely.get_coordinates(
            np.append(block[plain], rings)[order], return_index=True
        )
        start = np.flatnonzero(ring[1:] == ring[:-1])
        ring = ring[start]
        found = np.hstack([vertices[start], vertices[start + 1]])
        origins = found[np.searchsorted(ring, np.arange(len(order)))[ring], 0]
        rises = (found[:, 3] - found[:, 1]) * (found[:, 0] + found[:, 2] - 2 * origins)
        turned = ((np.bincount(ring, rises, len(order)) > 0) != is_shell[order])[ring]
        found[turned] = found[turned][:, [2, 3, 0, 1]]
        ends.append(found)
        counts.append(np.bincount(owners[order][ring], minlength=len(block)))
    return Edges(np.vstack(ends), np.cumsum(np.hstack(counts)), shapely.bounds(shapes))


def square_metres(edges: Edges) -> Floats:
    """The surface of polygons, on a sphere. Pieces of a polygon add up to exactly its own."""
    lon0, lat0, lon1, lat1 = edges.ends.T
    mean_sine = np.sin(np.radians(lat0 + lat1) / 2) * np.sinc((lat1 - lat0) / 360)
    return np.degrees(edges.sums((lon0 - lon1) * mean_sine)) * METRES_PER_DEGREE**2
