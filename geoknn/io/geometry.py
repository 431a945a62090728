"""Where a file's rows are: by its geometry, a column of WKT or WKB, or its coordinates."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geoknn.arrays import Flags, Floats
from geoknn.columns import find_column, folded
from geoknn.errors import GeoKNNError, Option
from geoknn.geometry.crs import WGS84, as_crs, refuse_infinite, to_degrees
from geoknn.geometry.places import EXAMPLE_COORDINATES, crs_of_columns, find_coordinates
from geoknn.geometry.wellknown import PROBED_ROWS, are_shapes, parse_shapes, place_column_among
from geoknn.io import tables
from geoknn.io.dialect.angles import angles_in, halves_of, latitude_is_first
from geoknn.io.dialect.cells import MISSING, Cells, as_text, matching
from geoknn.io.dialect.parser import ColumnParser
from geoknn.no_data import are_codes, are_nines

_TOTAL = r"(?i)\b(totale?s?|totaux|sum|summe|gesamt|ensemble)\b"
_ORDER = re.compile(r"(?i)(.+):\s*(lat|lon)\w*\s*,\s*(?!\2)(?:lat|lon)\w*")
_ORDER_BY_NAME = {r"lat.*(lon|lng)|geo_?point": True, r"(lon|lng).*lat": False}
_ANGLE_SIGNS = r"(?i)\d\s*([°ºd:]\s*\d|°?\s*[nsew]\s*$)|^\s*[nsew]\s*\d|^\s*-?\d{1,3} \d\d?[ .]"


class PlaceColumns(NamedTuple):
    """One column of shapes, two of coordinates, one that holds both, or none."""

    names: tuple[str, ...] = ()
    latitude_first: bool | None = None  # only for one column that holds both


def encoded_shape_columns(head: pa.Table) -> dict[str, list[Any]]:
    """The columns in which most cells are WKT or WKB, each with its first cells."""
    samples = {
        name: cells[:PROBED_ROWS].to_pylist()
        for name, cells in zip(head.column_names, head.columns, strict=True)
        if tables.is_text(cells) or "binary" in str(cells.type)
    }
    return {name: cells for name, cells in samples.items() if are_shapes(cells)}


def decoded_shapes(cells: Cells) -> gpd.GeoSeries:
    """Geometries from WKT or WKB, with None where it is empty or unreadable."""
    shapes, srid = parse_shapes(np.asarray(as_text(cells) if tables.is_text(cells) else cells))
    return gpd.GeoSeries(shapes, crs=srid and as_crs(srid))


def find_place_columns(head: pa.Table, coordinates: Any, crs: Any) -> PlaceColumns:
    """The columns that `coordinates` names, or that are found for "auto"."""
    if coordinates in ("auto", None):
        return _found_columns(head, coordinates, crs)
    if isinstance(coordinates, str) and (order := _ORDER.fullmatch(coordinates)):
        return PlaceColumns((find_column(head.column_names, order[1]),), order[2].lower() == "lat")
    is_one = isinstance(coordinates, str) and folded(coordinates) in map(folded, head.column_names)
    names = coordinates.split(",") if isinstance(coordinates, str) else coordinates
    found = tuple(find_column(head.column_names, n) for n in ([coordinates] if is_one else names))
    if len(set(found)) == 2 or set(found) <= {
        *tables.shape_columns(head),
        *encoded_shape_columns(head),
    }:
        return PlaceColumns(found)
    if len(found) > 1 or found[0] not in (pairs := _pair_columns(head)):
        raise GeoKNNError("Name two columns, east then north, as in {}.", EXAMPLE_COORDINATES)
    if pairs[found[0]] is None:
        refuse_unordered_pairs(head.select(found))
    return PlaceColumns(found, pairs[found[0]])


def refuse_unordered_pairs(head: pa.Table) -> None:
    """Refuse a column that holds both coordinates, in an order that nothing shows."""
    for name in _pair_columns(head):
        orders = (Option("coordinates", f"{name}:{order}") for order in ("lat,lon", "lon,lat"))
        message = "Column {!r} holds two coordinates. If the latitude is first, set {}; else {}."
        raise GeoKNNError(message, name, *orders, column=name)


def _found_columns(head: pa.Table, coordinates: Any, crs: Any) -> PlaceColumns:
    if name := tables.main_shapes(head):
        return PlaceColumns((name,))
    if coordinates is None:
        return PlaceColumns()
    coordinate_columns = partial(find_coordinates, head.column_names, coordinates, crs)
    if name := place_column_among(encoded_shape_columns(head), coordinate_columns):
        return PlaceColumns((name,))
    if pair := coordinate_columns():
        return PlaceColumns(pair)
    pairs = list(_pair_columns(head).items())
    if len(pairs) == 1 and pairs[0][1] is not None:
        return PlaceColumns((pairs[0][0],), pairs[0][1])
    return PlaceColumns()


def _pair_columns(head: pa.Table) -> dict[str, bool | None]:
    """The columns that hold both coordinates, and whether the latitude is known to be first."""
    found = {}
    for name in head.column_names:
        if not tables.is_text(head[name]):
            continue
        text = as_text(head[name]).drop_null()
        probed = halves_of(text[:PROBED_ROWS])
        are_pairs = np.all([matching(half, r"\.\d|°") for half in probed], axis=0)
        if 2 * are_pairs.sum() > len(are_pairs):
            named = (
                first for words, first in _ORDER_BY_NAME.items() if re.search(words, folded(name))
            )
            shown = latitude_is_first(*halves_of(text))
            found[name] = next(named, None) if shown is None else shown
    return found


@dataclass
class Locator:
    """Takes places from the batches of one file. `crs` overrides the file's own."""

    columns: tuple[str, ...]
    latitude_first: bool | None
    crs: Any
    parser: ColumnParser

    @property
    def has_coordinates(self) -> bool:
        """Whether its places are coordinates, and not shapes."""
        return len(self.columns) == 2 or self.latitude_first is not None

    def frame(self, batch: pa.Table, start: int) -> pd.DataFrame:
        """WGS84 `longitude` and `latitude` for plain points, and otherwise a GeoDataFrame."""
        name = self.columns[0]
        if self.has_coordinates:
            east, north, crs = self.coordinates(batch, start)
        elif name in tables.shape_columns(batch) and (points := tables.plain_points(batch[name])):
            east, north = points
            crs = self.crs or tables.crs_of(batch, name)
        else:
            return gpd.GeoDataFrame(geometry=self.shapes(batch, start))
        lon, lat = to_degrees(east, north, crs)
        return pd.DataFrame({"longitude": lon, "latitude": lat}, copy=False)

    def coordinates(self, batch: pa.Table, start: int) -> tuple[Floats, Floats, Any]:
        """East, north and their CRS."""
        if self.latitude_first is None:
            (east, bad_east), (north, bad_north) = (
                self._axis(name, batch[name], start, hemispheres)
                for name, hemispheres in zip(self.columns, ("ew", "ns"), strict=True)
            )
            unreadable = bad_east | bad_north
        else:
            text = as_text(batch[self.columns[0]])
            halves = halves_of(text)[:: -1 if self.latitude_first else 1]
            east, north = angles_in(halves[0], "ew"), angles_in(halves[1], "ns")
            unreadable = np.isnan(east + north) & ~matching(text, MISSING)
        if _ends_in_totals(batch, north):
            east[-1] = north[-1] = np.nan
            message = "the last row holds totals, and so has no place"
            self.parser.count(message, "", np.arange(len(batch)) == len(batch) - 1, start)
        # Registers give an address with no place a latitude such as 99.999999.
        lost = np.isinf(east) | np.isinf(north) | _are_codes(east, 360) | _are_codes(north, 90)
        self._count(unreadable | lost, start)
        east[lost] = north[lost] = np.nan
        return east, north, crs_of_columns(self.columns[0], east, self.crs)

    def shapes(self, batch: pa.Table, start: int) -> gpd.GeoSeries:
        """Geometries from one column of them, or of WKT or WKB."""
        name = self.columns[0]
        cells = as_text(batch[name]) if tables.is_text(batch[name]) else batch[name]
        is_stored = name in tables.shape_columns(batch)
        shapes = tables.shapes_of(batch, name) if is_stored else decoded_shapes(cells)
        self._count(shapes.isna().to_numpy() & np.asarray(cells.is_valid()), start)
        return with_checked_crs(shapes, self.crs or shapes.crs)

    def _axis(self, name: str, cells: Cells, start: int, hemispheres: str) -> tuple[Floats, Flags]:
        """One coordinate, and which of its cells cannot be read."""
        if tables.is_text(cells) and (is_angle := matching(cells, _ANGLE_SIGNS)).any():
            angles = angles_in(as_text(cells), hemispheres)
            rest = pc.if_else(is_angle, None, cells)
            values, unreadable = self.parser.parse(name, rest, start, codes=False)
            return np.where(is_angle, angles, values), unreadable | (is_angle & np.isnan(angles))
        return self.parser.parse(name, cells, start, codes=False)

    def _count(self, unreadable: Flags, start: int) -> None:
        names = " or ".join(map(repr, self.columns)).replace("{", "{{").replace("}", "}}")
        message = f"{{count}} row(s) have no place, as {names} could not be read there"
        self.parser.count(message, names, unreadable, start)


def _are_codes(values: Floats, limit: float) -> Flags:
    """Which coordinates are nines that no angle can be, among others that are angles."""
    past = np.abs(values) > limit
    if not past.any():
        return past
    codes = past & are_nines(values)
    return codes if (codes == past).all() else are_codes(values)


def _ends_in_totals(batch: pa.Table, north: Floats) -> bool:
    """Whether the last row is a spreadsheet's sums, and not a place that is called Total."""
    if len(batch) < 3 or not re.search(_TOTAL, str(batch.column(0)[-1].as_py())):
        return False
    return bool(abs(north[-1]) > 1.5 * np.fmax.reduce(np.abs(north[:-1])))


def points_at(east: Floats, north: Floats, crs: Any) -> gpd.GeoSeries:
    """Points, with None where a coordinate is missing."""
    points = gpd.GeoSeries(gpd.points_from_xy(east, north))
    return with_checked_crs(points.mask(np.isnan(east + north), None), crs)


def with_checked_crs(shapes: gpd.GeoSeries, crs: Any) -> gpd.GeoSeries:
    """Geometries in a CRS that their coordinates can be in. No CRS means WGS84."""
    corners = shapely.bounds(shapes.to_numpy()).reshape(-1, 2)
    if np.isinf(corners).any():
        refuse_infinite(shapes)
    if len(corners := corners[~np.isnan(corners[:, 0] + corners[:, 1])]):
        extremes = corners[np.abs(corners).argmax(axis=0)]
        to_degrees(extremes[:, 0], extremes[:, 1], crs)
    return shapes.set_crs(as_crs(crs or WGS84), allow_override=True)
