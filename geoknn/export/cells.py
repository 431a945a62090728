"""Hexagons or squares to estimate on."""

from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from geoknn.arrays import Floats, ranges
from geoknn.errors import GeoKNNError
from geoknn.geometry.crs import WGS84
from geoknn.geometry.grids import grid_crs
from geoknn.geometry.polygons import polygons_of
from geoknn.io.frames import taking_frames
from geoknn.validation import check_choice, check_number

MOST_CELLS = 5_000_000  # about 3 GB as polygons

# A cell's corners, in half columns and in thirds of a row. Whole numbers make neighbours' equal.
_CORNERS = {
    "hexagon": np.array([(1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1), (0, -2)]),
    "square": np.array([(2, 0), (2, 3), (0, 3), (0, 0)]),
}
_ROW_HEIGHTS = {"hexagon": 3**0.5 / 2, "square": 1.0}


@taking_frames
def grid(within: Any, cell_size: float, shape: str = "hexagon") -> gpd.GeoDataFrame:
    """Cover some polygons with equal cells, to pass to `smooth` as `at`.

    Parameters
    ----------
    within : GeoDataFrame or GeoSeries of polygons
        What to cover, such as the areas.
    cell_size : float
        Metres between the centres of neighbouring cells, which is also a cell's width.
    shape : {"hexagon", "square"}, default "hexagon"
        The cells' shape.

    Returns
    -------
    GeoDataFrame
        Each whole cell that overlaps `within`, from the south-west. The CRS is that of `within` if
        it is projected and not Mercator, else the UTM zone, else an equal-area one.

    Examples
    --------
    >>> from geoknn import datasets, smooth
    >>> paris = datasets.load_paris()
    >>> people = smooth(paris, "population_2023", grid(paris, 500), kind="count")
    >>> round(people.population_2023_estimate.sum() / paris.population_2023.sum(), 4)
    np.float64(1.0)
    """
    check_choice("shape", shape, _CORNERS)
    check_number("cell_size", cell_size, "metres above 0", 1e-6, 1e7)
    shapes = polygons_of(within, "within")
    outline = gpd.GeoSeries(shapes[~shapely.is_empty(shapes)], crs=WGS84)
    own = getattr(within, "crs", None)
    crs = grid_crs(outline, None if _is_mercator(own) else own)
    parts = shapely.get_parts(outline.segmentize(0.1).to_crs(crs).to_numpy())
    width = cell_size / crs.axis_info[0].unit_conversion_factor
    step = np.array([width, width * _ROW_HEIGHTS[shape]])
    column, row = _candidates(shapely.bounds(parts) / np.tile(step, 2), cell_size)
    origins = np.column_stack([2 * column + (row % 2) * (shape == "hexagon"), 3 * row])
    corners = (origins[:, None] + _CORNERS[shape]) * step / [2, 3]
    # Drawn in by a hair, so that a cell that only touches the outline is left out.
    inner = corners + 1e-6 * (corners.mean(axis=1, keepdims=True) - corners)
    kept = shapely.STRtree(shapely.polygons(inner)).query(parts, predicate="intersects")[1]
    return gpd.GeoDataFrame(geometry=shapely.polygons(corners[np.unique(kept)]), crs=crs)


def _is_mercator(crs: pyproj.CRS | None) -> bool:
    """Whether a CRS's metres are stretched, so that its cells would not have their size."""
    projection = crs and crs.coordinate_operation
    if not projection:
        return False
    return projection.method_name.startswith(("Mercator", "Popular Visualisation"))


def _candidates(bounds: Floats, cell_size: float) -> tuple[np.ndarray, np.ndarray]:
    """The columns and rows of the cells near some boxes, which are measured in cells."""
    low, high = np.floor(bounds[:, :2]) - 1, np.ceil(bounds[:, 2:]) + 1
    count = min(np.prod(high - low, axis=1).sum(), np.prod(high.max(axis=0) - low.min(axis=0)))
    if not count <= MOST_CELLS:
        message = "Cells of {:g} m would be about {:,.0f}, and the most is {:,}. Make them larger."
        raise GeoKNNError(message, cell_size, count, MOST_CELLS)
    low, high = low.astype(np.int64), high.astype(np.int64)
    box, row = ranges(low[:, 1], high[:, 1])
    strip, column = ranges(low[box, 0], high[box, 0])
    cells = np.unique(row[strip] + 1j * column)
    return cells.imag.astype(np.int64), cells.real.astype(np.int64)
