"""The one conversion of what users pass in Python: Arrow frames, and columns of WKT or WKB."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import signature
from pathlib import PurePath
from typing import Any, cast

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from geoknn.columns import find_column, has_column
from geoknn.errors import GeoKNNError, notify
from geoknn.geometry.crs import as_crs
from geoknn.geometry.places import find_coordinates, geometries_of
from geoknn.geometry.wellknown import PROBED_ROWS, are_shapes, parse_shapes, place_column_among
from geoknn.io import geoparquet, tables
from geoknn.io.geoparquet import PANDAS_INDEX, ShapeColumn

_PLACES = {"X", "places", "at", "areas", "support", "register", "within", "units", "outline"}
_TABLES = (_PLACES - {"support", "units"}) | {"table", "addresses", "frame"}  # which no text can be
_COLUMNS = ("y", "sample_weight", "groups")
# Each table, and the arguments that have a row for each of its rows.
_PAIRED = {
    "X": _COLUMNS,
    "areas": (*_COLUMNS, "margin", "area_columns"),
    "support": ("support_weight",),
}


def taking_frames[Function: Callable[..., Any]](function: Function) -> Function:
    """Let a public function or method take any Arrow frame or column as if it were pandas'.

    In the arguments that hold places, a column of WKT or WKB also becomes the geometry.
    """
    parameters = list(signature(function).parameters)
    starts_with_model = parameters[0] in ("self", "estimator")
    pairs = [(a, b) for a in _PAIRED for b in _PAIRED[a] if a in parameters and b in parameters]

    @wraps(function)
    def run(*args: Any, **keywords: Any) -> Any:
        model = args[0] if starts_with_model and args else None
        coordinates = keywords.get("coordinates", getattr(model, "coordinates", "auto"))
        read: dict[int, Any] = {}  # a stream may be read only once, yet be passed twice

        def converted(name: str, value: Any) -> Any:
            if hasattr(type(value), "collect"):
                raise GeoKNNError("{} is a lazy frame. Call its collect() first.", name)
            if isinstance(value, str | PurePath):
                _refuse_name(name, value)
            if is_arrow(value):
                if id(value) not in read:
                    read[id(value)] = from_arrow(value)
                value = read[id(value)]
            return with_shapes_read(value, coordinates) if name in _PLACES else value

        if pairs:
            named = dict(zip(parameters, args, strict=False)) | keywords
            for table, column in pairs:
                _check_order(table, named.get(table), column, named.get(column))
        given = [*map(converted, parameters, args, strict=False), *args[len(parameters) :]]
        return function(*given, **{name: converted(name, each) for name, each in keywords.items()})

    return cast(Function, run)


def is_arrow(value: object) -> bool:
    """Whether something speaks Arrow's C interface, and is not already pandas'."""
    kind = type(value)
    speaks = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    return speaks and not isinstance(value, pd.DataFrame | pd.Series)


def from_arrow(value: Any) -> pd.DataFrame | pd.Series:
    """A frame or a column, with any geometry that GeoArrow or GeoParquet marks in it."""
    try:
        chunks = value if hasattr(value, "__arrow_c_stream__") else [pa.array(value)]
        cells = pa.chunked_array(chunks)
    except pa.ArrowInvalid as error:
        message = "A column has a type that Arrow lacks, such as Int128 ({}). Cast it, or drop it."
        raise GeoKNNError(message, error) from error
    if not pa.types.is_struct(cells.type):
        if getattr(cells.type, "extension_name", "").startswith("geoarrow."):
            return gpd.GeoSeries.from_arrow(cells.combine_chunks())
        return tables.to_series(cells).rename(getattr(value, "name", None) or None)
    table = value if isinstance(value, pa.Table) else pa.Table.from_struct_array(cells)
    tables.check_names(table.column_names)
    geo = geoparquet.read_metadata(table.schema)
    columns = {
        field.name: _column(field, table[field.name], geo.shapes.get(field.name))
        for field in table.schema
        if not field.name.startswith(PANDAS_INDEX)
    }
    frame = pd.DataFrame(columns, range(len(table)), copy=False)
    shapes = [name for name, column in columns.items() if isinstance(column, gpd.GeoSeries)]
    main = tables.main_among(shapes, geo.primary)
    return frame if main is None else gpd.GeoDataFrame(frame, geometry=main)


def with_shapes_read(places: Any, coordinates: Any) -> Any:
    """A table with its column of WKT or WKB as its geometry, where a file's would be."""
    if coordinates is None or not isinstance(places, pd.DataFrame | pd.Series):
        return places
    if geometries_of(places) is not None:
        return places
    if isinstance(places, pd.Series):
        return _parsed(places) if are_shapes(places.array[:PROBED_ROWS]) else places
    if not isinstance(coordinates, str) and all(has_column(places, name) for name in coordinates):
        return places
    samples = {
        places.columns[at]: cells
        for at, dtype in enumerate(places.dtypes.tolist())
        if dtype.kind in "OSU" and are_shapes(cells := list(places.iloc[:, at].array[:PROBED_ROWS]))
    }
    if samples and isinstance(coordinates, str) and has_column(places, coordinates):
        named = find_column(places.columns, coordinates)
        samples = {named: samples[named]} if named in samples else {}
    name = place_column_among(samples, partial(find_coordinates, places.columns))
    if name is None:
        return places
    frame = pd.DataFrame(places).copy(deep=False)
    frame[name] = _parsed(places[name])
    return gpd.GeoDataFrame(frame, geometry=name)


def _refuse_name(argument: str, name: str | PurePath) -> None:
    """Refuse the name of a file or a column, in an argument that takes the thing itself."""
    if argument in _TABLES:
        message = "{} must be a table, not text. If it names a file, pass geoknn.read({!r})."
        raise GeoKNNError(message, argument, str(name))
    if argument in _COLUMNS:
        message = "{} must be the column itself, not its name. Pass it as table[{!r}]."
        raise GeoKNNError(message, argument, str(name))


def _check_order(table_name: str, table: Any, column_name: str, column: Any) -> None:
    """Say if a column's index has a table's labels in another order.

    That is no proof of a fault: both may have been shuffled alike, and then one index reset. Only
    the table's own copy of the column can settle it.
    """
    if not all(isinstance(each, pd.DataFrame | pd.Series) for each in (table, column)):
        return
    ours, theirs = table.index, column.index
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return
    if not (ours.isin(theirs).all() and theirs.isin(ours).all()):
        return
    fault = "{0} has the index of {1} in another order, and rows are paired by position. "
    remedy = "To pair them by index, pass {0}.loc[{1}.index]."
    if isinstance(table, pd.DataFrame) and isinstance(column, pd.Series) and column.name in table:
        own = table[column.name]
        if own.equals(column.set_axis(ours)):
            return
        if theirs.is_unique and own.equals(column.reindex(ours)):
            raise GeoKNNError(fault + remedy, column_name, table_name)
    notify(
        fault + remedy + " If position is right, pass {0}.to_numpy().", 1, column_name, table_name
    )


def _column(field: pa.Field, cells: pa.ChunkedArray, shapes: ShapeColumn | None) -> pd.Series:
    if shapes is not None:
        field = shapes.marked(field)
    if geoparquet.is_geoarrow(field):
        return geoparquet.geoarrow_shapes(field, cells)
    return tables.to_series(cells)


def _parsed(cells: pd.Series) -> gpd.GeoSeries:
    shapes, srid = parse_shapes(cells.to_numpy(dtype=object))
    unreadable = pd.isna(shapes) & cells.notna().to_numpy()
    message = "{count} row(s) have no place, as {!r} could not be read there."
    notify(message, unreadable.sum(), cells.name)
    return gpd.GeoSeries(shapes, cells.index, srid and as_crs(srid), name=cells.name)
