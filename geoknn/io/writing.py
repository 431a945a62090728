"""Writing tables, in the format that the file's extension names."""

import sys
from collections.abc import Iterable
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geoknn.columns import unused_name
from geoknn.errors import notices_once, notify
from geoknn.geometry.crs import WGS84, to_wgs84
from geoknn.geometry.places import find_coordinates, is_degrees, lonlat
from geoknn.io import tables
from geoknn.io.delimited import write_delimited
from geoknn.io.frames import taking_frames
from geoknn.io.geometry import decoded_shapes, encoded_shape_columns, points_at
from geoknn.io.layers import write_layer
from geoknn.io.outputs import check_outputs, replacing
from geoknn.io.parquet import write_parquet
from geoknn.io.paths import STANDARD_STREAM, TABLE_EXTENSIONS, extension
from geoknn.io.workbook_writing import write_workbook

LAYER_EXTENSIONS = (".geojson", ".gpkg")


@notices_once()
@taking_frames
def write(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table as CSV, TSV, xlsx, Parquet, GeoJSON or GeoPackage, by the path's extension.

    Any earlier file stays whole until the new one is complete. In CSV and xlsx, geometry is
    written as WKT in WGS84, unless other columns already hold it.

    Parameters
    ----------
    frame : DataFrame or GeoDataFrame
        The table. Its index is written only if it has a name.
    path : str or Path
        The file. ``"-"`` writes CSV to standard output.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> file = Path(mkdtemp()) / "shares.csv"
    >>> write(pd.DataFrame({"code": ["007", "2A"], "share": [0.5, None]}), file)
    >>> print(file.read_text())
    code,share
    007,0.5
    2A,
    """
    check_outputs([(path, TABLE_EXTENSIONS)])
    main = frame.active_geometry_name if isinstance(frame, gpd.GeoDataFrame) else None
    frame = pd.DataFrame(frame)
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    if extension(path) not in (".parquet", *LAYER_EXTENSIONS):
        frame = frame.loc[:, [not _is_redundant(values, frame) for _, values in frame.items()]]
    table = tables.with_main_shapes(tables.from_frame(frame), main)
    if extension(path) in LAYER_EXTENSIONS and not tables.shape_columns(table):
        degrees = [name for name in frame.columns if is_degrees(name)]
        if find_coordinates(degrees):
            name = unused_name("geometry", frame.columns)
            table = tables.with_shapes(table, name, points_at(*lonlat(frame[degrees]), None))
    for label, values in frame.items():
        name = str(label)
        holds_days = table[name].type in map(pa.timestamp, ("s", "ms", "us", "ns"))
        if holds_days and extension(path) != ".parquet" and values.equals(values.dt.normalize()):
            table = tables.with_column(table, name, table[name].cast("date32"))
    write_batches([table], path)


def write_batches(batches: Iterable[pa.Table], path: str | Path) -> None:
    """Write one or more tables as one file: CSV and Parquet as they come, the rest at the end."""
    kind = extension(path)
    batches = (_shaped_for(kind, batch) for batch in batches)
    if str(path) == STANDARD_STREAM:
        sys.stdout.flush()
        write_delimited(batches, sys.stdout.buffer, ",")
        sys.stdout.flush()
        return
    with replacing(path) as draft:
        if kind == ".parquet":
            write_parquet(batches, draft)
        elif kind == ".xlsx":
            write_workbook(tables.concat(batches), draft)
        elif kind in LAYER_EXTENSIONS:
            write_layer(tables.concat(batches), draft)
        else:
            with pa.output_stream(str(draft), "gzip" if kind.endswith(".gz") else None) as stream:
                write_delimited(batches, stream, "\t" if kind.startswith(".tsv") else ",")


def _shaped_for(kind: str, table: pa.Table) -> pa.Table:
    """The table with its columns in forms that the format holds."""
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if (held := _held_by(kind, cells)) is not cells:
            table = tables.with_column(table, name, held)
    if kind == ".parquet":
        return table
    main = tables.main_shapes(table)
    for name in tables.shape_columns(table):
        if name == main and kind == ".gpkg":
            continue
        shapes = tables.shapes_of(table, name)
        is_geojson = name == main and kind == ".geojson"
        is_elsewhere = shapes.crs and not shapes.crs.equals(WGS84, ignore_axis_order=True)
        if is_elsewhere or is_geojson:
            message = "{count} shape(s) lost their M values. GeoPackage and Parquet keep them."
            notify(message, shapely.has_m(shapes.to_numpy()).sum())
            shapes = shapes if shapes.crs is None else to_wgs84(shapes, keep_z=True)
        if is_geojson:
            table = tables.with_shapes(table, name, shapes)
        else:
            wkt = shapely.to_wkt(shapes.to_numpy(), rounding_precision=-1)
            table = tables.with_column(table, name, pa.array(wkt, pa.string()))
    return table


def _held_by(kind: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as it is, or as text if the format would drop it or store something else."""
    is_categorical = pa.types.is_dictionary(cells.type)
    stored = cells.type.value_type if is_categorical else cells.type
    if kind == ".parquet" and not (is_categorical and isinstance(stored, pa.BaseExtensionType)):
        return cells
    # Periods and intervals would come out as the numbers that encode them, and so would durations.
    is_duration = pa.types.is_duration(stored) and kind != ".xlsx"
    if isinstance(stored, pa.BaseExtensionType) or is_duration:
        cells = cells.combine_chunks()
        values = cells.dictionary if is_categorical else cells
        texts = pa.array(values.to_pandas().astype("string"), pa.string())
        return pa.chunked_array([texts.take(cells.indices) if is_categorical else texts])
    if kind in LAYER_EXTENSIONS and stored == "null":
        return cells.cast("string")
    if kind in LAYER_EXTENSIONS and stored == "uint64":  # which GDAL would round to floats
        return cells.cast("int64" if (pc.max(cells).as_py() or 0) < 2**63 else "string")
    return cells


def _is_redundant(values: pd.Series, frame: pd.DataFrame) -> bool:
    """Whether a column is geometry that two columns of numbers, or one of WKT, repeat."""
    if values.dtype.name != "geometry":
        return False
    shapes = gpd.GeoSeries(values)
    absent = (shapes.isna() | shapes.is_empty).to_numpy()
    head = tables.from_frame(frame.select_dtypes(exclude="geometry").head(100))
    for name in encoded_shape_columns(head):
        if decoded_shapes(pa.array(frame[name])).equals(shapes.reset_index(drop=True)):
            return True
    points = shapes[~absent].to_numpy()
    is_plain = shapely.get_type_id(points) == shapely.GeometryType.POINT
    is_plain &= shapely.get_coordinate_dimension(points) == 2
    if not is_plain.all() or (absent.all() and len(shapes)):
        return False
    numbers = frame.select_dtypes("number")[~absent].to_numpy(np.float64, na_value=np.nan)
    axes = shapely.get_coordinates(shapes.to_numpy()).T
    return all((numbers == axis[:, None]).all(axis=0).any() for axis in axes)
