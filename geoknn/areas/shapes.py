"""Polygons in WGS84: repairing them, measuring them and spreading points over them."""

from functools import reduce

import geopandas as gpd
import numpy as np
import shapely
from shapely.affinity import translate

from geoknn.areas.support import Support
from geoknn.columns import Flags, Floats
from geoknn.errors import notify
from geoknn.neighbors import polygons
from geoknn.places import Places, points_inside, to_wgs84, unwrapped

METRES_PER_DEGREE = 111_195.0
SPREAD = 89
"""Points to spread over a polygon. The lattice is most even with a Fibonacci number of them."""

_BLOCK = 2048


def geometries_of(places: Places) -> gpd.GeoSeries | None:
    """The places' geometries, if they come as geometries."""
    if isinstance(places, gpd.GeoDataFrame) and places.active_geometry_name is not None:
        return places.geometry
    return places if isinstance(places, gpd.GeoSeries) else None


def is_polygon(geometries: gpd.GeoSeries) -> Flags:
    """Which geometries have a surface."""
    return shapely.get_dimensions(geometries.to_numpy()) == 2


def repaired(geometries: gpd.GeoSeries) -> np.ndarray:
    """Valid WGS84 polygons, in one piece across the antimeridian, and empty for gaps."""
    given = to_wgs84(geometries).to_numpy(copy=True)
    west, _, east, _ = shapely.bounds(given).T
    if geometries.crs is not None and geometries.crs.is_projected:
        wide = east - west > 180
        given[wide] = [_closed_over_pole(shape) for shape in given[wide]]
    shapes = given.copy()
    from_0_to_360 = (west >= 180) | ((east > 180) & (east - west > 270) & (west > 0))
    shapes[from_0_to_360] = shapely.transform(
        given[from_0_to_360], lambda x, y: (x - 360 * (x >= 180), y), interleaved=False
    )
    shapes = unwrapped(shapes)
    shapes[shapely.is_missing(shapes)] = shapely.Polygon()
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    # Halves that were split at the antimeridian only became invalid by being joined.
    notify(
        "{count} polygon(s) were not valid, and were repaired with all their parts kept.",
        int((~shapely.is_valid(given[broken])).sum()),
    )
    return only_polygons(shapes)


def _closed_over_pole(shape: shapely.Geometry) -> shapely.Geometry:
    """A polygon as it is, unless a ring goes round a pole, and so in degrees is a mere line."""
    insides, any_laps = [], False
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        lon, lat = shapely.get_coordinates(ring).T
        lon = np.unwrap(lon, period=360)
        if abs(lon[-1] - lon[0]) > 180:
            lon, lat = np.r_[lon, lon[[-1, 0]]], np.r_[lat, [np.copysign(90, lat.mean())] * 2]
            any_laps = True
        insides.append(shapely.Polygon(np.c_[lon, lat]))
    if not any_laps:
        return shape
    return reduce(shapely.symmetric_difference, map(wrapped, shapely.make_valid(insides)))


def wrapped(shape: shapely.Geometry) -> shapely.Geometry:
    """A polygon cut at the antimeridian, with its longitudes in -180..180."""
    if not (shape.bounds[0] < -180 or shape.bounds[2] > 180):
        return shape
    laps = [translate(shape & shapely.box(x - 180, -90, x + 180, 90), -x) for x in (-360, 0, 360)]
    parts = shapely.make_valid(shapely.get_parts(laps))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def only_polygons(shapes: np.ndarray) -> np.ndarray:
    """Shapes without the lines and points that clipping leaves among their polygons."""
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    return shapes


def edges_of(shapes: np.ndarray) -> polygons.Edges:
    """The edges of valid polygons."""
    ends, counts = [np.empty((0, 4))], [np.zeros(1, np.int64)]
    for first in range(0, len(shapes), _BLOCK):  # Each step here copies every vertex.
        block = shapely.orient_polygons(shapes[first : first + _BLOCK])
        parts, owner = shapely.get_parts(block, return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        vertices, ring = shapely.get_coordinates(rings, return_index=True)
        start = np.flatnonzero(ring[1:] == ring[:-1])
        ends.append(np.c_[vertices[start], vertices[start + 1]])
        counts.append(np.bincount(owner[part[ring[start]]], minlength=len(block)))
    return polygons.Edges(np.vstack(ends), np.cumsum(np.hstack(counts)), shapely.bounds(shapes))


def spread_over(edges: polygons.Edges, count: int = SPREAD) -> Support:
    """Evenly spread points of equal weight inside each polygon that is not empty."""
    lon, lat = polygons.spread(edges, count)
    inside = np.isfinite(lon)
    return Support(inside.nonzero()[0].copy(), lon[inside], lat[inside], np.ones(inside.sum()))


def square_metres(edges: polygons.Edges) -> Floats:
    """The surface of polygons, on a sphere. Pieces of a polygon add up to exactly its own."""
    lon0, lat0, lon1, lat1 = edges.ends.T
    mean_sine = np.sin(np.radians(lat0 + lat1) / 2) * np.sinc((lat1 - lat0) / 360)
    return np.degrees(edges.sums((lon0 - lon1) * mean_sine)) * METRES_PER_DEGREE**2


def points_on(shapes: np.ndarray) -> Support:
    """A point inside each polygon, or NaN if it is empty."""
    return Support.one_each(*points_inside(shapes))
