"""A fitted model as a surface, read on the grids of rasters, pages and figures."""

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from geoknn.areas.shapes import geometries_of, is_polygon, repaired
from geoknn.columns import Floats
from geoknn.errors import GeoKNNError, withheld_notices
from geoknn.jobs.hulls import hull
from geoknn.places import WGS84, Places

Surface = Callable[[Floats, Floats], Floats]
"""Estimates (n, bands) at WGS84 longitudes and latitudes (n,)."""

_BLOCK = 250_000


def check_has_places(estimator: Any) -> None:
    """Refuse a model that was fitted with no coordinates."""
    if not estimator.schema_.has_places:
        raise GeoKNNError("This model was fitted with coordinates=None, so it cannot be drawn.")


def surface_of(estimator: Any) -> Surface:
    """A regressor's estimate; a classifier's position in `classes_`, and its probability."""

    def estimates(lon: Floats, lat: Floats) -> Floats:
        places = pd.DataFrame({"longitude": lon, "latitude": lat})
        if hasattr(estimator, "classes_"):
            return likeliest(estimator, places)
        return estimator.predict(places)[:, None]

    return estimates


def likeliest(classifier: Any, places: Places) -> Floats:
    """The position in `classes_` of each place's label, and its probability, as (n, 2)."""
    labels, shares = classifier.predict_with_probability(places)
    return np.c_[codes_of(classifier, labels), shares]


def codes_of(classifier: Any, labels: Any) -> Floats:
    """Each label's position in `classes_`, or NaN."""
    codes = pd.Index(classifier.classes_).get_indexer(np.asarray(labels, dtype=object))
    return np.where(codes < 0, np.nan, codes)


def read_surface(surface: Surface, x: Floats, y: Floats, crs: Any) -> Floats:
    """A surface (n, bands) at coordinates (n,) in `crs`, which nobody asked for: no notices."""
    lon, lat = pyproj.Transformer.from_crs(crs, WGS84, always_xy=True).transform(x, y)
    lon, lat = np.where(np.isfinite(lon) & np.isfinite(lat), [lon, lat], np.nan)
    with withheld_notices():
        blocks = [slice(first, first + _BLOCK) for first in range(0, len(lon), _BLOCK)]
        return np.concatenate([surface(lon[block], lat[block]) for block in blocks])


class Grid(NamedTuple):
    """Square cells in rows from north to south."""

    crs: Any
    west: float
    north: float
    cell: float
    rows: int
    columns: int

    @classmethod
    def covering(cls, bounds: Floats, cell: float, crs: Any) -> Self:
        """The grid over west, south, east and north whose lines are multiples of `cell`."""
        west, north = bounds[0] // cell * cell, -(-bounds[3] // cell) * cell
        rows, columns = ceil((north - bounds[1]) / cell), ceil((bounds[2] - west) / cell)
        return cls(crs, west, north, cell, max(rows, 1), max(columns, 1))

    def estimates(self, surface: Surface, wanted: np.ndarray | None = None) -> Floats:
        """The surface (bands, rows, columns) at the centres of the `wanted` cells, else NaN."""
        row, column = np.nonzero(np.ones((self.rows, self.columns)) if wanted is None else wanted)
        x, y = self.west + (column + 0.5) * self.cell, self.north - (row + 0.5) * self.cell
        found = read_surface(surface, x, y, self.crs)
        bands = np.full((found.shape[1], self.rows, self.columns), np.nan)
        bands[:, row, column] = found.T
        return bands


def polygons_of(outline: Any, option: str) -> np.ndarray:
    """Valid WGS84 polygons from a GeoDataFrame, a GeoSeries or one shape in degrees."""
    given = gpd.GeoSeries([outline]) if isinstance(outline, shapely.Geometry) else outline
    shapes = geometries_of(given)
    if shapes is None or not (is_polygon(shapes) & ~shapes.is_empty).any():
        raise GeoKNNError(f"{option} must hold polygons, such as a country's or a city's border.")
    shapes = shapes.where(is_polygon(shapes))
    if shapes.crs and shapes.crs.is_projected:  # A long, straight side is curved in degrees.
        shapes = shapes.segmentize(20_000)
    with withheld_notices():
        return repaired(shapes)


def surroundings(lon: Floats, lat: Floats) -> np.ndarray:
    """The land to draw around places that come with no outline, as an array of one shape."""
    return np.array([hull(np.c_[lon, lat])])
