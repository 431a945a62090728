"""Places in any accepted form, as WGS84 longitudes and latitudes."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Floats
from geoknn.columns import as_list, find_column, folded, has_column, listed
from geoknn.errors import Column, GeoKNNError, Option, sample_of
from geoknn.geometry.antimeridian import unwrapped
from geoknn.geometry.crs import as_crs, to_degrees, to_wgs84
from geoknn.parallel import QUICK_ROWS, in_blocks
from geoknn.validation import as_numbers

type Places = gpd.GeoDataFrame | gpd.GeoSeries | pd.DataFrame | np.ndarray | Sequence[Sequence[Any]]
"""Geometries, a table with coordinate columns, or rows that start with longitude and latitude."""

type Coordinates = Literal["auto"] | Sequence[str] | None

EXAMPLE_COORDINATES = Option("coordinates", ("lon", "lat"))

_DEGREE_NAMES = (("longitude", "lon", "lng", "long"), ("latitude", "lat"))
_GRID_NAMES = (("x", "easting"), ("y", "northing"))


def lonlat(
    places: Places, coordinates: Coordinates = "auto", crs: Any = None
) -> tuple[Floats, Floats]:
    """Longitudes and latitudes in degrees, with NaN in one or both where a row has no place.

    A polygon or a line stands for a point on it. `crs` applies to places that carry none.

    >>> lonlat(pd.DataFrame({"Lat": [48.86, None], "LNG": [2.35, 4.84]}))
    (array([2.35, 4.84]), array([48.86,   nan]))
    """
    if (shapes := geometries_of(places, crs)) is not None:
        return _points_of(shapes)
    if isinstance(places, pd.DataFrame):
        names = find_coordinates(places.columns, coordinates, crs)
        if names is None:
            raise GeoKNNError(
                "No longitude and latitude among the columns {}. Name them, as in {}, or set {}.",
                sample_of(places.columns),
                EXAMPLE_COORDINATES,
                Option("coordinates", None),
            )
        east, north = (as_numbers(places[name], Column(name)) for name in names)
        return to_degrees(east, north, crs_of_columns(names[0], east, crs))
    array = np.asarray(places)
    if array.ndim != 2 or array.shape[1] < 2:
        raise GeoKNNError(
            f"Places have shape {array.shape}. Give one row for each, longitude then latitude: "
            "[[2.35, 48.86]]."
        )
    east, north = as_numbers(array[:, 0], "Longitude"), as_numbers(array[:, 1], "Latitude")
    columns = np.empty((2, len(array)))

    def copy(rows: slice) -> None:
        columns[0, rows], columns[1, rows] = east[rows], north[rows]

    in_blocks(copy, len(array), first_block=QUICK_ROWS, largest_block=QUICK_ROWS)
    return to_degrees(columns[0], columns[1], crs)


def geometries_of(places: object, crs: Any = None) -> gpd.GeoSeries | None:
    """The places' geometries, if they come as such. `crs` applies if they carry none."""
    if isinstance(places, gpd.GeoDataFrame) and places.active_geometry_name is not None:
        places = places.geometry
    if not isinstance(places, gpd.GeoSeries):
        return None
    return places if places.crs or crs is None else places.set_crs(as_crs(crs))


def crs_of(places: object, crs: Any = None) -> Any:
    """The CRS that places carry, or else `crs`."""
    shapes = geometries_of(places, crs)
    return crs if shapes is None else shapes.crs


def find_coordinates(
    columns: Collection[Any], coordinates: Coordinates = "auto", crs: Any = None
) -> tuple[Any, Any] | None:
    """The east and north columns, found by name. Degrees come first unless `crs` is projected."""
    if coordinates is None:
        return None
    if not isinstance(coordinates, str) and len(coordinates) == 2:
        return find_column(columns, coordinates[0]), find_column(columns, coordinates[1])
    if coordinates != "auto":
        message = "{} must be 'auto' or two column names, east then north, not {!r}."
        raise GeoKNNError(message, Option("coordinates"), coordinates)
    columns = listed(columns)
    families = [_DEGREE_NAMES, _GRID_NAMES]
    if crs is not None and not as_crs(crs).is_geographic:
        families.reverse()
    for family in families:
        east, north = ([c for c in columns if folded(c) in names] for names in family)
        if len(east) == len(north) == 1:
            return east[0], north[0]
        if east and north:
            message = "Any of {} could be the coordinates. Name the two to use, as in {}."
            example = Option("coordinates", (east[0], north[0]))
            raise GeoKNNError(message, sample_of(east + north), example)
    return None


def coordinates_in(places: Places, coordinates: Coordinates) -> Coordinates:
    """The coordinates that a fit named, unless these other places have theirs in another way."""
    if coordinates is None or not isinstance(places, pd.DataFrame):
        return coordinates
    if isinstance(coordinates, str) and coordinates == "auto":
        return coordinates
    has_them = all(has_column(places, name) for name in as_list(coordinates))
    return coordinates if has_them or not place_columns(places) else "auto"


def is_degrees(column: Hashable) -> bool:
    """Whether a column calls itself a longitude or a latitude."""
    return any(folded(column) in names for names in _DEGREE_NAMES)


def crs_of_columns(east_column: Hashable, east: Floats, crs: Any) -> Any:
    """`crs`, unless it is a grid and the columns are degrees by both name and size."""
    if crs is None or as_crs(crs).is_geographic:
        return crs
    return None if is_degrees(east_column) and not (np.abs(east) > 360).any() else crs


def place_columns(frame: pd.DataFrame, coordinates: Coordinates = "auto") -> list[Hashable]:
    """The columns of a table that say where its rows are, and so are not attributes."""
    shapes = [name for name, dtype in frame.dtypes.items() if dtype.name == "geometry"]
    if isinstance(coordinates, str) and folded(coordinates) in map(folded, shapes):
        coordinates = "auto"  # it named the column of WKT or WKB
    return [*shapes, *(find_coordinates(frame.columns, coordinates) or ())]


def points_inside(shapes: np.ndarray) -> tuple[Floats, Floats]:
    """A longitude and latitude on each WGS84 geometry, or NaN if it is empty."""
    # Rounded, or the CRS would decide on which side of a vertex at mid-height the point falls.
    points = shapely.point_on_surface(shapely.transform(shapes, lambda xy: xy.round(10)))
    lon, lat = shapely.bounds(points)[:, :2].T.copy()
    return lon, lat


def _points_of(shapes: gpd.GeoSeries) -> tuple[Floats, Floats]:
    geometries = shapes.to_numpy()
    is_point = shapely.get_type_id(geometries) <= shapely.GeometryType.POINT
    lon, lat = np.full((2, len(shapes)), np.nan)
    bounds = shapely.bounds(geometries[is_point])
    lon[is_point], lat[is_point] = to_degrees(bounds[:, 0], bounds[:, 1], shapes.crs)
    if not is_point.all():
        # Chosen after conversion, so that the point does not depend on the input's CRS.
        whole = unwrapped(to_wgs84(shapes[~is_point]).to_numpy())
        lon[~is_point], lat[~is_point] = points_inside(whole)
    return lon, lat
