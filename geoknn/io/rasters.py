"""Reading the part of a raster of people that lies under some polygons."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geoknn.arrays import Floats
from geoknn.errors import GeoKNNError, Option, import_extra, notify
from geoknn.geometry.antimeridian import wrap, wrapped
from geoknn.geometry.crs import WGS84, as_crs, unproject
from geoknn.io.faults import blamed_on
from geoknn.io.paths import expanded, extension
from geoknn.validation import LARGEST

RASTER_INPUTS = (".tif", ".tiff", ".asc", ".img")
PEOPLE = "people"

_MOST_CELLS = 500_000  # more are added up in square blocks
_MOSTLY = 0.9  # of an area's bounds, which overstate it
_WINDOW = 2048  # cells along a side, read at a time


def is_raster(path: object) -> bool:
    """Whether something is the name of a raster file."""
    return isinstance(path, str | Path) and extension(path) in RASTER_INPUTS


def peopled_cells(path: str | Path, under: np.ndarray, crs: Any = None) -> gpd.GeoDataFrame:
    """The cells near some WGS84 polygons that hold any `PEOPLE`. `crs` is for a file with none."""
    rasterio = import_extra("rasterio", "raster")
    with blamed_on(str(path), "support"):
        if not expanded(path).is_file():
            raise GeoKNNError("There is no such file.")
        try:
            with rasterio.open(expanded(path)) as raster:
                return _cells(raster, under, raster.crs.to_wkt() if raster.crs else crs)
        except rasterio.errors.RasterioError as error:
            raise GeoKNNError("It cannot be read as a raster. {}", error) from None


def _cells(raster: Any, under: np.ndarray, crs: Any) -> gpd.GeoDataFrame:
    if raster.count != 1:
        raise GeoKNNError(f"It has {raster.count} bands. Save the one with the people alone.")
    if crs is None:
        raise GeoKNNError("It does not say which CRS it is in. Save it with one.")
    boxes = _in_pixels(raster, under, as_crs(crs))
    needed = min(shapely.area(boxes).sum(), raster.width * raster.height)
    block = max(ceil((needed / _MOST_CELLS) ** 0.5), 1)
    found = [np.empty((0, 3)), *_blocks(raster, shapely.STRtree(boxes), block)]
    column, row, people = np.vstack(found).T
    if not len(people):
        message = "No cell under the areas holds anyone. Is the {} of another place?"
        raise GeoKNNError(message, Option("support"))
    message = "The raster's cells are so many that they were added up, {0} by {0}."
    notify(message, block > 1, block)
    right, bottom = np.minimum(column + block, raster.width), np.minimum(row + block, raster.height)
    cells = _moved(shapely.box(column, row, right, bottom), raster.transform)
    if as_crs(crs).is_geographic:
        west = shapely.bounds(cells)[:, 0]
        turns = (wrap(west) - west).round().repeat(5)  # for each of a box's corners
        cells = shapely.transform(cells, lambda x, y: (x + turns, y), interleaved=False)
    # At the edge of a world map, a corner may be off the globe.
    x, y = shapely.get_coordinates(cells).T
    on_globe = np.isfinite(unproject(x, y, crs)[0]).reshape(-1, 5).all(axis=1)
    return gpd.GeoDataFrame({PEOPLE: people[on_globe]}, geometry=cells[on_globe], crs=crs)


def _in_pixels(raster: Any, shapes: np.ndarray, crs: Any) -> np.ndarray:
    """Each shape's bounds, as a box of columns and rows within the raster."""
    envelopes = shapely.envelope(shapes[~shapely.is_empty(shapes)])
    parts, owner = shapely.get_parts([*map(wrapped, envelopes)], return_index=True)
    boxes = gpd.GeoSeries(parts, crs=WGS84).segmentize(0.5).to_crs(crs)
    turns = (-360, 0, 360) if crs.is_geographic else (0,)  # it may count from 0 to 360
    copies = np.concatenate([boxes.translate(turn).to_numpy() for turn in turns])
    whole = shapely.bounds(_moved(copies, ~raster.transform))
    whole[~np.isfinite(whole).all(axis=1)] = 0
    bounds = whole.clip(0, [raster.width, raster.height] * 2)
    needed, held = (
        np.bincount(np.tile(owner, len(turns)), np.prod(each[:, 2:] - each[:, :2], axis=1))
        for each in (whole, bounds)
    )
    message = "Areas that reach past the raster, which counts nobody there: {count}."
    notify(message, (held < _MOSTLY * needed / len(turns)).sum())
    return shapely.box(*bounds[(bounds[:, 2:] > bounds[:, :2]).all(axis=1)].T)


def _blocks(raster: Any, boxes: shapely.STRtree, block: int) -> Iterator[Floats]:
    """The first column and row of each block that meets a box, and its people, if it has any."""
    step = block * ceil(_WINDOW / block)
    for top in range(0, raster.height, step):
        for left in range(0, raster.width, step):
            near = boxes.geometries[boxes.query(shapely.box(left, top, left + step, top + step))]
            if not len(near):
                continue
            bounds = shapely.bounds(near) / block
            bounds = np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])]).astype(np.int64)
            low = np.array([left, top]) // block
            bounds = bounds.clip(np.tile(low, 2), np.tile(low + step // block, 2))
            west, north = bounds[:, :2].min(axis=0)
            east, south = bounds[:, 2:].max(axis=0)
            wanted = np.zeros((south - north, east - west), dtype=bool)
            for x0, y0, x1, y1 in bounds - [west, north, west, north]:
                wanted[y0:y1, x0:x1] = True
            window = (north * block, south * block), (west * block, east * block)
            people = _summed(raster.read(1, window=window, masked=True), wanted.shape, block)
            row, column = np.nonzero(wanted & (people > 0))
            corners = (column + west) * block, (row + north) * block
            yield np.column_stack([*corners, people[row, column] * raster.scales[0]])


def _summed(cells: np.ma.MaskedArray, shape: tuple[int, ...], block: int) -> Floats:
    """Sums over blocks. No-data codes count as nobody, even if the file does not declare them."""
    people = np.zeros((shape[0] * block, shape[1] * block))
    counts = np.ma.filled(cells.astype(np.float64), 0)
    is_count = (counts > 0) & (counts < LARGEST)
    people[: len(counts), : counts.shape[1]] = np.where(is_count, counts, 0)
    return people.reshape(shape[0], block, shape[1], block).sum(axis=(1, 3))


def _moved(shapes: np.ndarray, affine: Any) -> np.ndarray:
    matrix = np.reshape(affine[:6], (2, 3))
    return shapely.transform(shapes, lambda points: points @ matrix[:, :2].T + matrix[:, 2])
