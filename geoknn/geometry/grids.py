"""Evaluating a surface at the points of a projected plane, for rasters, pages and figures."""

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from geoknn.arrays import Flags, Floats, Integers
from geoknn.geometry.antimeridian import mean_longitude, wrap
from geoknn.geometry.crs import as_crs, unproject

Surface = Callable[[Floats, Floats], Floats]
"""Estimates (n, bands) at WGS84 longitudes and latitudes (n,)."""

_BLOCK = 250_000  # places at a time, which keeps a model's working arrays small


def sample_surface(surface: Surface, x: Floats, y: Floats, crs: Any) -> Floats:
    """A surface (n, bands) at coordinates (n,) in a projected `crs`."""
    lon, lat = unproject(x, y, crs)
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
        west = bounds[0] // cell * cell
        north = -(-bounds[3] // cell) * cell
        rows = ceil((north - bounds[1]) / cell)
        columns = ceil((bounds[2] - west) / cell)
        return cls(crs, west, north, cell, max(rows, 1), max(columns, 1))

    def centres(self, row: Integers, column: Integers) -> tuple[Floats, Floats]:
        """The coordinates of the middles of some cells."""
        return self.west + (column + 0.5) * self.cell, self.north - (row + 0.5) * self.cell

    def sample(self, surface: Surface, mask: Flags | None = None) -> Floats:
        """The surface (bands, rows, columns) at the cells' centres; NaN where `mask` is False."""
        row, column = np.nonzero(np.ones((self.rows, self.columns)) if mask is None else mask)
        found = sample_surface(surface, *self.centres(row, column), self.crs)
        bands = np.full((found.shape[1], self.rows, self.columns), np.nan)
        bands[:, row, column] = found.T
        return bands


def grid_crs(outline: gpd.GeoSeries, own: pyproj.CRS | None) -> pyproj.CRS:
    """The CRS for a grid over a WGS84 outline: its `own` if that is projected, or a local one."""
    return own if own is not None and own.is_projected else as_crs(_local_crs(outline))


def _local_crs(outline: gpd.GeoSeries) -> int | str:
    """The UTM zone for an outline that about fits one, and otherwise an equal-area projection."""
    lon, lat = shapely.get_coordinates(outline).T
    middle = mean_longitude(lon)
    half_width = np.abs(wrap(lon - middle)).max()
    if half_width <= 7 and np.abs(lat).max() <= 80:
        return (32601 if lat.mean() >= 0 else 32701) + int((middle + 180) // 6) % 60
    if half_width > 90 and np.abs(lat).min() < 45:
        return "EPSG:6933"  # the whole world
    return f"+proj=laea +lon_0={middle:.0f} +lat_0={lat.mean():.0f} +datum=WGS84"
