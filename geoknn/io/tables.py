"""A file's rows as stored: an Arrow table, with geometry as WKB that carries its CRS."""

from collections.abc import Iterable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj
import shapely

from geoknn.arrays import Floats
from geoknn.errors import GeoKNNError, sample_of
from geoknn.geometry.crs import as_crs
from geoknn.io.faults import parsing

_CRS = b"geoknn:crs"
_MAIN = b"geoknn:main"
_WKB_POINT = np.dtype([("order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])
_LARGEST_PLAIN_FLOAT = 1e10  # past this, a float is written with an exponent


def shape_columns(table: pa.Table) -> list[str]:
    """The geometry columns."""
    return [field.name for field in table.schema if _CRS in (field.metadata or {})]


def main_shapes(table: pa.Table) -> str | None:
    """The geometry column that says where the rows are."""
    marked = (table.schema.metadata or {}).get(_MAIN, b"").decode()
    return main_among(shape_columns(table), marked)


def main_among(names: list[str], marked: str | None) -> str | None:
    """Of some geometry columns: the one that is marked, or else ``geometry``, or else the first."""
    return min(names, key=lambda name: (name != marked, name != "geometry"), default=None)


def with_main_shapes(table: pa.Table, name: object) -> pa.Table:
    """The table with one geometry column marked as the main one, if a name is given."""
    return table.replace_schema_metadata(None if name is None else {_MAIN: str(name)})


def crs_of(table: pa.Table, name: str) -> pyproj.CRS | None:
    """The CRS of a geometry column, if it has one."""
    crs = table.field(name).metadata[_CRS].decode()
    return as_crs(crs) if crs else None


def shapes_of(table: pa.Table, name: str) -> gpd.GeoSeries:
    """A geometry column as shapely objects."""
    with parsing(NotImplementedError):  # curves
        shapes = shapely.from_wkb(table[name].to_numpy(), on_invalid="fix")
    return gpd.GeoSeries(shapes, crs=crs_of(table, name))


def plain_points(wkb: pa.ChunkedArray) -> tuple[Floats, Floats] | None:
    """The x and y of a geometry column that holds only 2D points, with no object made for each."""
    if wkb.null_count or not pc.all(pc.equal(pc.binary_length(wkb), _WKB_POINT.itemsize)).as_py():
        return None
    packed = wkb.cast(pa.binary(_WKB_POINT.itemsize)).combine_chunks()
    points = np.frombuffer(packed.buffers()[1], _WKB_POINT)[packed.offset :][: len(packed)]
    return (points["x"].copy(), points["y"].copy()) if (points["type"] == 1).all() else None


def with_column(table: pa.Table, field: str | pa.Field, cells: Any) -> pa.Table:
    """The table with a column replaced where it stands, or else added at the end."""
    at = table.schema.get_field_index(field if isinstance(field, str) else field.name)
    return table.append_column(field, cells) if at < 0 else table.set_column(at, field, cells)


def with_wkb(table: pa.Table, name: str, wkb: Any, crs: str | None) -> pa.Table:
    """The table with a geometry column, from WKB."""
    field = pa.field(name, pa.large_binary(), metadata={_CRS: crs or ""})
    with parsing(pa.ArrowException):
        return with_column(table, field, wkb.cast(field.type))


def with_shapes(table: pa.Table, name: str, shapes: gpd.GeoSeries) -> pa.Table:
    """The table with a geometry column, from shapely objects."""
    wkb = pa.array(shapes.to_wkb(flavor="iso"), pa.large_binary())
    return with_wkb(table, name, wkb, shapes.crs and shapes.crs.to_json())


def is_text(cells: pa.ChunkedArray) -> bool:
    """Whether a column holds strings."""
    return cells.type in (pa.string(), pa.large_string())


def check_names(names: Iterable[str]) -> None:
    """Refuse columns that share a name."""
    stripped = pd.Index([name.strip() for name in names])
    if twice := list(stripped[stripped.duplicated()].unique()):
        raise GeoKNNError(f"More than one column is called {sample_of(twice)}. Rename the others.")


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A frame's columns as an Arrow table. A column of mixed types becomes text."""
    names = [str(name) for name in frame.columns]
    check_names(names)
    table = pa.table([pa.nulls(len(frame))] * len(names), names)
    for name, (_, values) in zip(names, frame.items(), strict=True):
        if values.dtype.name == "geometry":
            table = with_shapes(table, name, gpd.GeoSeries(values))
            continue
        try:
            cells = pa.array(values, from_pandas=True)
        except UnicodeError as error:
            raise GeoKNNError(f"Column {name!r} holds text that is not valid: {error}.") from None
        except pa.ArrowException, OverflowError:
            cells = pa.array(values.astype("string"))
        table = with_column(table, name, cells.cast("string") if cells.type == "null" else cells)
    return table


def to_series(cells: pa.ChunkedArray) -> pd.Series:
    """A column for pandas. Whole numbers with nulls become floats, unless as long as ids."""
    if cells.null_count and pa.types.is_boolean(cells.type):
        return cells.to_pandas().astype("boolean")
    with parsing(pa.ArrowException):  # such as a time zone that does not exist
        series = cells.to_pandas(date_as_object=False)
    if cells.null_count and cells.type == "int64" and series.abs().max() >= _LARGEST_PLAIN_FLOAT:
        return cells.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return series


def concat(batches: Iterable[pa.Table]) -> pa.Table:
    """Batches as one table, without copying."""
    return pa.concat_tables(batches, promote_options="permissive")
