"""Geometry in a column of cells: as WKT, or as WKB in bytes or in hexadecimal."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import shapely

from geoknn.errors import GeoKNNError, Option, sample_of

_WKT = r"(SRID=\d+;\s*)?(MULTI)?(POINT|LINESTRING|POLYGON|GEOMETRYCOLLECTION)\s*[ZM]*\s*(\(|EMPTY)"
# A byte order, and a type of 1 to 7 with any of the flags for Z, M and an SRID.
_WKB = (
    r"(01(0[1-7]00|E[9A-F]03|D[1-7]07|B[9A-F]0B)00[02468ACE]0|00[02468ACE]000000[1-7])[0-9A-F]{32}"
)
_START = re.compile(rf"(?i)\s*(?:{_WKT}|(?P<wkb>{_WKB}))")
_SRID = re.compile(r"(?i)^\s*SRID=(\d+);")

PROBED_ROWS = 100
"""So many cells show what a column holds."""


def are_shapes(cells: Iterable[object]) -> bool:
    """Whether most of some cells that are not empty hold WKT or WKB."""
    starts = [
        c[:32].hex() if isinstance(c, bytes) else c for c in cells if isinstance(c, str | bytes)
    ]
    starts = [start for start in starts if start.strip()]
    return 2 * sum(bool(_START.match(start)) for start in starts) > len(starts)


def place_column_among(samples: Mapping[Any, list[Any]], has_coordinates: Callable[[], Any]) -> Any:
    """Of columns of WKT or WKB, with some cells of each, the one that places the rows, or None.

    Beside coordinates, WKB is mostly a copy in an unknown CRS, so it gives way to them.
    """
    is_wkt = (isinstance(cell, str) and "(" in cell for cells in samples.values() for cell in cells)
    if not samples or (not any(is_wkt) and has_coordinates()):
        return None
    first, *others = samples
    if others:
        message = "Any of {} could be the geometry. Name one, as in {}."
        raise GeoKNNError(message, sample_of(samples), Option("coordinates", first))
    return first


def parse_shapes(cells: np.ndarray) -> tuple[np.ndarray, int | None]:
    """Geometries, with None where a cell is empty or unreadable, and any SRID that they carry."""
    cells = np.array([c if isinstance(c, str | bytes) and c else None for c in cells], object)
    first = next((c for c in cells if are_shapes([c])), "")
    try:
        if isinstance(first, bytes) or ((start := _START.match(first)) and start["wkb"]):
            shapes = shapely.from_wkb(cells, on_invalid="fix")
            return shapes, int(shapely.get_srid(shapes).max(initial=0)) or None
        srid = _SRID.match(first)
        cells = np.array([c and _SRID.sub("", c).replace("\xa0", " ") for c in cells], object)
        return shapely.from_wkt(cells, on_invalid="fix"), int(srid[1]) if srid else None
    except NotImplementedError:
        message = "It has curves as WKT or WKB. Save it as a GeoPackage, whose curves are read."
        raise GeoKNNError(message) from None
