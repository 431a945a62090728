"""Reading what a user gives the area model: its areas, its support, and places to estimate."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from geoknn.areal.addresses import Addresses
from geoknn.areal.areas import Areas, PointAreas, PolygonAreas
from geoknn.columns import folded
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.crs import suggesting_crs
from geoknn.geometry.places import (
    Coordinates,
    Places,
    coordinates_in,
    crs_of,
    geometries_of,
    lonlat,
)
from geoknn.geometry.polygons import is_polygon, repaired
from geoknn.geometry.strays import FailedGeocodes
from geoknn.io.rasters import PEOPLE, is_raster, peopled_cells
from geoknn.neighbors.positions import Positions
from geoknn.validation import check_limit


@dataclass(frozen=True)
class PlaceReader:
    """Finds the places in a table, by a model's `coordinates` and `crs`."""

    coordinates: Coordinates
    crs: Any
    crs_of_areas: Any  # to suggest for places that seem to lack theirs
    auto_as_fallback: bool  # whether a table may lack the `coordinates` columns

    def positions(self, places: Places) -> Positions:
        """A point for each place."""
        named = self.coordinates
        if self.auto_as_fallback:
            named = coordinates_in(places, named)
        with suggesting_crs(lambda: [self.crs_of_areas]):
            return Positions(*lonlat(places, named, self.crs))

    def areas(self, areas: Places, max_distance: float | Literal["auto"] | None) -> Areas:
        """Polygons if there are any, or else points."""
        metres = None if max_distance == "auto" else check_limit("max_distance", max_distance)
        shapes = geometries_of(areas, self.crs)
        if shapes is not None and is_polygon(shapes).any():
            return PolygonAreas.of(shapes, metres)
        points = self.positions(areas)
        failures = FailedGeocodes(points.lon, points.lat, crs_of(areas, self.crs))
        return PointAreas(*failures.removed(points.lon, points.lat), metres)

    def support(self, support: Any, weight: Any, attributes: list[Any], areas: Areas) -> Addresses:
        """Where people live in the `areas`, from points, polygons or a raster's path."""
        if isinstance(support, str | Path):
            _check_raster(support, weight, attributes)
            cells = peopled_cells(support, areas.reach(), self.crs)
            addresses = self._addresses(cells, PEOPLE, [], areas)
            addresses.are_cells = True
            addresses.unit = "per person"
            return addresses
        addresses = self._addresses(support, weight, attributes, areas)
        message = "{count} place(s) of {} lie in no area, and were left out."
        notify(message, addresses.outside, Option("support"))
        return addresses

    def _addresses(
        self, places: Places, weight: Any, attributes: list[Any], areas: Areas
    ) -> Addresses:
        shapes = geometries_of(places, self.crs)
        if shapes is None or not is_polygon(shapes).any():
            return Addresses(areas, places, self.positions(places), None, weight, attributes)
        points = Positions(*lonlat(shapes.mask(is_polygon(shapes))))
        return Addresses(areas, places, points, repaired(shapes), weight, attributes)


def as_area_columns(table: pd.DataFrame | None, rows: int) -> pd.DataFrame:
    """The columns to copy from each area to the places in it, checked."""
    if table is None:
        return pd.DataFrame()
    if not isinstance(table, pd.DataFrame) or len(table) != rows:
        message = "{} must be a DataFrame with a row for each of the {:,} areas."
        raise GeoKNNError(message, Option("area_columns"), rows)
    # Types that can be missing, or a place in no area would turn codes into fractions.
    types = {"i": "Int64", "u": "UInt64", "b": "boolean"}
    nullable = {name: types.get(dtype.kind, dtype) for name, dtype in table.dtypes.items()}
    return table.astype(nullable)


def prefixed_if_taken(area_columns: pd.DataFrame, taken: Iterable[Any]) -> pd.DataFrame:
    """The columns, with the prefix ``area_`` on any name that is `taken`."""
    taken = set(map(folded, taken))
    prefixed = {name: f"area_{name}" for name in area_columns if folded(name) in taken}
    return area_columns.rename(columns=prefixed)


def _check_raster(path: str | Path, weight: Any, attributes: list[Any]) -> None:
    if not is_raster(path):
        message = "As a path, {} must be a raster. Read other files with geoknn.read."
        raise GeoKNNError(message, Option("support"))
    if weight is not None or attributes:
        message = "A raster holds only its people, so leave out {}."
        raise GeoKNNError(message, Option("attributes" if attributes else "support_weight"))
