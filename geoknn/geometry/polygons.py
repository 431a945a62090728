"""Users' polygons as valid shapes in WGS84, and an outline for places that come with none."""

import geopandas as gpd
import numpy as np
import shapely
from shapely.affinity import scale

from geoknn.arrays import Flags, Floats
from geoknn.errors import GeoKNNError, Option, notify, withheld_notices
from geoknn.geometry.antimeridian import closed_over_pole, east_of, unwrapped, widest_gap
from geoknn.geometry.crs import refuse_infinite, to_wgs84
from geoknn.geometry.places import geometries_of
from geoknn.geometry.strays import in_bulk

_LONGEST_SIDE = 20_000  # metres; a longer side that is straight on a grid is curved in degrees
_HULL_CELLS = 512  # across the places: much finer than the hull's margin
_STRAY_SHARE = 0.005  # so few, so far away, would shrink all the others to a dot
_FEWEST_WITH_STRAYS = 30


def is_polygon(geometries: gpd.GeoSeries) -> Flags:
    """Which geometries have a surface."""
    return shapely.get_dimensions(geometries.to_numpy()) == 2


def repaired(geometries: gpd.GeoSeries) -> np.ndarray:
    """Valid WGS84 polygons, in one piece across the antimeridian. All else becomes empty."""
    refuse_infinite(geometries)
    given = to_wgs84(geometries.where(is_polygon(geometries))).to_numpy(copy=True)
    west, _, east, _ = shapely.bounds(given).T
    if geometries.crs is not None and geometries.crs.is_projected:
        wide = east - west > 180
        given[wide] = [closed_over_pole(shape) for shape in given[wide]]
    shapes = given.copy()
    from_0_to_360 = (west >= 180) | ((east > 180) & (east - west > 270) & (west > 0))
    shapes[from_0_to_360] = shapely.transform(
        given[from_0_to_360], lambda x, y: (x - 360 * (x >= 180), y), interleaved=False
    )
    shapes = unwrapped(shapes)
    shapes[shapely.is_missing(shapes)] = shapely.Polygon()
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = made_valid(shapes[broken])
    # Halves that were split at the antimeridian only became invalid by being joined.
    count = (~shapely.is_valid(given[broken])).sum()
    notify("{count} polygon(s) were not valid, and were repaired with all their parts kept.", count)
    return only_polygons(shapes)


def made_valid(shapes: np.ndarray) -> np.ndarray:
    """Polygons repaired so that they keep all their surface, and gain no stray lines."""
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def only_polygons(shapes: np.ndarray) -> np.ndarray:
    """Shapes without the lines and points that clipping leaves among their polygons."""
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    return shapes


def polygons_of(outline: object, option: str) -> np.ndarray:
    """Valid WGS84 polygons from a GeoDataFrame, a GeoSeries or one shape in degrees."""
    given = gpd.GeoSeries([outline]) if isinstance(outline, shapely.Geometry) else outline
    shapes = geometries_of(given)
    if shapes is None or not (is_polygon(shapes) & ~shapes.is_empty).any():
        raise GeoKNNError("{} must hold polygons, such as a city's border.", Option(option))
    if shapes.crs and shapes.crs.is_projected:
        shapes = shapes.segmentize(_LONGEST_SIDE)
    with withheld_notices():
        return repaired(shapes)


def hull(places: Floats) -> shapely.Geometry:
    """A concave hull of places (n, 2), with a margin that is wider the fewer they are."""
    kept = in_bulk(places[:, 0], places[:, 1], _STRAY_SHARE) | (len(places) < _FEWEST_WITH_STRAYS)
    message = (
        "Stray places, far from all the others, that are outside the default outline: {count}."
    )
    notify(message, (~kept).sum())
    places = places[kept]
    seam = widest_gap(places[:, 0])[0] - 360
    # It is drawn on a plane where a degree is as wide as it is tall.
    squeeze = max(np.cos(np.radians(np.median(places[:, 1]))), 0.1)
    flat = east_of(seam, places) * (squeeze, 1)
    width = max(np.ptp(flat, axis=0).max(), 1e-3)
    # One place a cell, since the hull's cost grows with them. As x + iy, they sort quickly.
    flat = np.unique(np.round(flat @ [1, 1j] * _HULL_CELLS / width)) * width / _HULL_CELLS
    shape = shapely.concave_hull(shapely.multipoints(np.column_stack([flat.real, flat.imag])), 0.3)
    shape = shape.buffer(width * max(0.02, 0.25 / np.sqrt(len(flat))))
    return scale(shape, 1 / squeeze, origin=(0, 0)) & shapely.box(seam, -90, seam + 360, 90)
