"""Coordinate reference systems, and converting to WGS84 degrees."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from geoknn.arrays import Floats
from geoknn.errors import GeoKNNError, Option, reword
from geoknn.validation import refuse_rows

WGS84 = "EPSG:4326"
GEOD = pyproj.Geod(ellps="WGS84")
METRES_PER_DEGREE = 111_195.0
"""Along a meridian, on a sphere of the Earth's mean radius."""

EXAMPLE_CRS = Option("crs", "EPSG:<code>")
"""A part of a message, which `suggesting_crs` makes more useful."""


def as_crs(crs: Any) -> pyproj.CRS:
    """Parse a CRS, with a clear error."""
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise GeoKNNError(f"{crs!r} is not a known CRS. Give a code such as EPSG:4326.") from None


@contextmanager
def suggesting_crs(of_other_inputs: Callable[[], Iterable[Any]]) -> Iterator[None]:
    """Make an error that asks for a CRS suggest the grid that another input is in, if any is."""
    try:
        yield
    except GeoKNNError as error:
        asks_for_crs = any(part is EXAMPLE_CRS for part in error.message.parts)
        if asks_for_crs and (code := _first_projected(of_other_inputs())):
            reword(error, EXAMPLE_CRS, Option("crs", code))
        raise


def _first_projected(systems: Iterable[Any]) -> str | None:
    """The code of the first projected CRS that has one, as in "EPSG:2154"."""
    for crs in map(as_crs, filter(None, systems)):
        if crs.is_projected and (code := crs.to_authority(min_confidence=25)):
            return ":".join(code)
    return None


def refuse_infinite(shapes: gpd.GeoSeries) -> None:
    """Refuse shapes that a failed conversion has left with infinite coordinates."""
    remedy = "It was converted to a CRS that does not reach it: use the original, in its own CRS."
    given = shapes.to_numpy()
    are_infinite = np.isinf(shapely.bounds(given)).any(axis=1) & (shapely.get_dimensions(given) > 0)
    refuse_rows(are_infinite, "The shape", "has coordinates that are not finite", remedy)


def to_degrees(east: Floats, north: Floats, crs: Any) -> tuple[Floats, Floats]:
    """Convert coordinates to WGS84, and refuse those that cannot be places on Earth."""
    transformer: Any = None if crs is None else _transformer(crs)
    if transformer is None or transformer.source_crs.is_geographic:
        _check_degrees(east, north)
    elif _largest(east) <= 180 and _largest(north) <= 90 and _largest(east % 1) > 0:
        raise GeoKNNError(
            f"The coordinates look like degrees, but their CRS is {transformer.source_crs.name}. "
            "Correct the CRS, or give the places in it."
        )
    return (east, north) if transformer is None else _transformed(transformer, east, north)


def unproject(x: Floats, y: Floats, crs: Any) -> tuple[Floats, Floats]:
    """`to_degrees` for a grid, which needs no checking."""
    transformer = _transformer(crs)
    return (x, y) if transformer is None else _transformed(transformer, x, y)


def to_wgs84(shapes: gpd.GeoSeries, keep_z: bool = False) -> gpd.GeoSeries:
    """Geometries in WGS84, with no M values."""
    given = shapes.to_numpy(copy=True)
    is_flat = not (shapely.has_z(given) | shapely.has_m(given)).any()
    if is_flat and (shapes.crs is None or _transformer(shapes.crs) is None):
        _check_degrees(*shapely.bounds(given).reshape(-1, 2).T)
        return gpd.GeoSeries(given, index=shapes.index, crs=WGS84)
    # Shapely would turn both into NaN, which GDAL takes for no shape at all.
    both = shapely.has_m(given) & shapely.has_z(given)
    given[both] = shapely.from_wkb(shapely.to_wkb(given[both], output_dimension=3))

    def move(east: Floats, north: Floats, *height: Floats) -> tuple[Floats, ...]:
        return *to_degrees(east, north, shapes.crs), *height

    moved = shapely.transform(given, move, include_z=None if keep_z else False, interleaved=False)
    return gpd.GeoSeries(moved, index=shapes.index, crs=WGS84)


@lru_cache(maxsize=32)
def _transformer(crs: Any) -> pyproj.Transformer | None:
    source = as_crs(crs)
    if source.equals(WGS84, ignore_axis_order=True):
        return None
    try:
        return pyproj.Transformer.from_crs(source, WGS84, always_xy=True)
    except pyproj.exceptions.ProjError:
        message = "The CRS {!r} does not say where on Earth it is. Give one that does, as in {}."
        raise GeoKNNError(message, source.name, EXAMPLE_CRS) from None


def _transformed(transformer: Any, east: Floats, north: Floats) -> tuple[Floats, Floats]:
    lon, lat = transformer.transform(east, north)
    lost = np.isinf(lon) | np.isinf(lat)  # how PROJ marks a point that the CRS does not reach
    return np.where(lost, np.nan, lon), np.where(lost, np.nan, lat)


def _largest(values: Floats) -> float:
    return max(np.fmax.reduce(values, initial=0.0), -np.fmin.reduce(values, initial=0.0))


def _check_degrees(lon: Floats, lat: Floats) -> None:
    if _largest(lon) <= 360 and _largest(lat) <= 90:
        return
    row = ((np.abs(lon) > 360) | (np.abs(lat) > 90)).argmax()
    place = f"The place ({lon[row]:.10g}, {lat[row]:.10g})"
    if abs(lon[row]) <= 90 and abs(lat[row]) <= 360:
        raise GeoKNNError(
            f"{place} has a latitude past 90°. Are the columns swapped? Longitude comes first."
        )
    raise GeoKNNError("{} is not in degrees. Say which CRS it is in, as in {}.", place, EXAMPLE_CRS)
