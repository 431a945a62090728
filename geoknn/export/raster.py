"""A fitted model's surface as a GeoTIFF."""

import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pyproj
import shapely
lazy import rasterio
lazy from rasterio.features import geometry_mask
lazy from rasterio.windows import Window, subdivide

from geoknn.arrays import Flags, Floats
from geoknn.base import Band, SpatialModel, check_drawable
from geoknn.errors import GeoKNNError, Option, import_extra, notify, withheld_notices
from geoknn.geometry.crs import WGS84, as_crs, unproject
from geoknn.geometry.grids import Grid, grid_crs
from geoknn.geometry.polygons import polygons_of
from geoknn.io.frames import taking_frames
from geoknn.io.outputs import check_outputs, replacing
from geoknn.validation import check_number

RASTER_EXTENSIONS = (".tif", ".tiff")
MOST_CELLS = 400_000_000  # 1.6 GB a band before compression, and some minutes of work
_PER_KM2 = "per km²"
# A large cell's centre may miss a whole town, so its count is summed. That takes ten times as long.
_MOST_COARSE_CELLS = 500_000
_WINDOW = (256, 4096)  # whole tiles, a few at a time, so that memory does not grow with the raster
_FORMAT = {"driver": "GTiff", "dtype": "float32", "nodata": np.nan, "bigtiff": "if_safer"}
_COMPRESSION = {"tiled": True, "compress": "deflate", "predictor": 3}


def check_raster(cell_size: float | Literal["auto"], crs: Any) -> None:
    """Refuse, before a model is fitted, a raster that could not be made."""
    import_extra("rasterio", "raster")
    if cell_size != "auto":
        check_number("cell_size", cell_size, "'auto' or metres above 0", 1e-6, 1e8)
    if crs is not None and not as_crs(crs).is_projected:
        raise GeoKNNError(f"Cells are square metres, so their CRS must be projected, not {crs!r}.")


@taking_frames
def write_raster(
    estimator: SpatialModel,
    path: str | Path,
    *,
    within: Any = None,
    cell_size: float | Literal["auto"] = "auto",
    crs: Any = None,
) -> None:
    """Write a model's estimates at the centres of square cells, with NaN for no data.

    Parameters
    ----------
    estimator : AreaSmoother, GeoKNNRegressor or classifier
        Fitted, and in need of no attributes. Counts are written per km² or, if their support is
        points, per point or unit of its weight. A classifier has two bands: the label's position
        in `classes_`, which the band's tags name, and its probability.
    path : str or Path
        A name that ends in .tif.
    within : GeoDataFrame or GeoSeries of polygons, optional
        By default the fitted areas or labelled polygons, or else the surroundings of the places.
    cell_size : float or "auto", default "auto"
        Metres. "auto" is a round size that gives 1,000 to 2,500 cells along the longer side.
    crs : pyproj.CRS or its input, optional
        A projected one. By default that of `within` if it is projected, else the UTM zone, else an
        equal-area one.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from geoknn import AreaSmoother, datasets
    >>> paris = datasets.load_paris()
    >>> smoother = AreaSmoother().fit(paris, paris.population_change)
    >>> write_raster(smoother, Path(mkdtemp()) / "change.tif", cell_size=100, crs=2154)
    """
    check_raster(cell_size, crs)
    check_outputs([(path, RASTER_EXTENSIONS)])
    check_drawable(estimator)
    shapes = estimator.footprint().outline() if within is None else polygons_of(within, "within")
    outline = gpd.GeoSeries(shapes[~shapely.is_empty(shapes)], crs=WGS84)
    system = grid_crs(outline, getattr(within, "crs", None)) if crs is None else as_crs(crs)
    outline = outline.segmentize(0.1).to_crs(system)  # a side that is straight in degrees curves
    with replacing(path) as draft:
        _write(draft, _grid(outline.total_bounds, cell_size, system), estimator, outline)
    unit = _unit(estimator.bands_[0])
    message = (
        "The raster holds the count {}, not per km² or per cell. For each cell's count, estimate "
        "on a {} of squares; for a count per km², give polygons or a raster as {}, or none."
    )
    notify(message, unit not in ("", _PER_KM2), unit, Option("grid"), Option("support"))


def _unit(band: Band) -> str:
    return _PER_KM2 if band.is_summed else band.unit


def _grid(bounds: Floats, cell_size: float | Literal["auto"], crs: pyproj.CRS) -> Grid:
    if not np.isfinite(bounds).all():
        raise GeoKNNError(f"{crs.name} does not reach this place. Choose another CRS.")
    unit = crs.axis_info[0].unit_conversion_factor
    if cell_size == "auto":
        wanted = unit * (bounds[2:] - bounds[:2]).max() / 1000
        sizes = 10 ** np.floor(np.log10(wanted)) * np.array([1, 2, 5])
        cell_size = float(sizes[sizes <= wanted].max())
    grid = Grid.covering(bounds, cell_size / unit, crs)
    if grid.rows * grid.columns > MOST_CELLS:
        size = f"{grid.columns:,} × {grid.rows:,} cells of {cell_size:g} m"
        message = "The raster would be {}, past the limit of {:,} cells. Raise {}, which is metres."
        raise GeoKNNError(message, size, MOST_CELLS, Option("cell_size"))
    return grid


def _write(path: Path, grid: Grid, model: SpatialModel, outline: gpd.GeoSeries) -> None:
    layout = {"width": grid.columns, "height": grid.rows, "count": len(model.bands_)}
    layout["transform"] = rasterio.Affine(grid.cell, 0, grid.west, 0, -grid.cell, grid.north)
    is_coarse = grid.rows * grid.columns <= _MOST_COARSE_CELLS
    is_summed = model.bands_[0].is_summed or (model.bands_[0].unit == _PER_KM2 and is_coarse)
    estimated = False
    checksums = {}
    with rasterio.open(path, "w", crs=grid.crs, **layout, **_FORMAT, **_COMPRESSION) as tiff:
        tiff.descriptions = [f"{band.name} {_unit(band)}".strip() for band in model.bands_]
        tiff.update_tags(1, **{str(i): label for i, label in enumerate(model.bands_[0].labels)})
        for window in subdivide(Window(0, 0, grid.columns, grid.rows), *_WINDOW):
            near = outline.iloc[outline.sindex.query(shapely.box(*tiff.window_bounds(window)))]
            corner = tiff.window_transform(window)
            shape = (int(window.height), int(window.width))
            # A sum needs every cell that the outline touches, or some of the count would be lost.
            mask = partial(geometry_mask, all_touched=is_summed, invert=True)
            if len(near) and (inside := mask(near, shape, corner)).any():
                part = Grid(grid.crs, corner.c, corner.f, grid.cell, *shape)
                if is_summed:
                    bands = _densities(model, part, inside).astype(np.float32)
                else:
                    bands = part.sample(model.surface, inside).astype(np.float32)
                tiff.write(bands, window=window)
                checksums[window] = _checksum(bands)
                estimated |= bool(np.isfinite(bands).any())
    if not estimated:
        message = "No cell has an estimate. Check the CRS of {}, or lower {}."
        raise GeoKNNError(message, Option("within"), Option("cell_size"))
    _verify(path, checksums)


def _densities(model: Any, grid: Grid, mask: Flags) -> Floats:
    """Each cell's count over its true km², as (bands, rows, columns); NaN if it meets no area."""
    row, column = np.nonzero(mask)
    x, y = grid.centres(row, column)
    half = grid.cell / 2
    cells = gpd.GeoSeries(shapely.box(x - half, y - half, x + half, y + half), crs=grid.crs)
    with withheld_notices():
        results = model.named_beside(()).predict_frame(cells)
    stretch = pyproj.Proj(grid.crs).get_factors(*unproject(x, y, grid.crs)).areal_scale
    km2 = (grid.cell * grid.crs.axis_info[0].unit_conversion_factor / 1000) ** 2 / stretch
    bands = np.full((len(model.bands_), grid.rows, grid.columns), np.nan)
    for band, (name, *_) in zip(bands, model.bands_, strict=True):
        is_met = results[f"{name}_status"].isin(["inside", "filled"])
        band[row, column] = results[f"{name}_estimate"].where(is_met) / km2
    return bands


def _checksum(bands: np.ndarray) -> int:
    # GDAL does not store a tile with no data, and which kind of NaN it reads there is up to it.
    return zlib.crc32(np.where(np.isnan(bands), np.float32(np.nan), bands).data)


def _verify(path: Path, checksums: dict[Any, int]) -> None:
    """Read the raster back, because GDAL does not report a write that fails as the file closes."""
    with suppress(OSError), rasterio.open(path, num_threads="all_cpus") as tiff:
        found = {window: _checksum(tiff.read(window=window)) for window in checksums}
        # A CRS that TIFF has no tags for is in a sidecar, which may be what was cut short.
        if found == checksums and tiff.crs:
            return
    raise OSError("it does not read back, so the disk may be full")
