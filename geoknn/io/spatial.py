"""Parquet and GeoParquet, and the formats that GDAL reads and writes."""

import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePosixPath

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq

from geoknn.errors import GeoKNNError, notify, sample_of, suggestion
from geoknn.io import tables
from geoknn.io.cells import as_dates
from geoknn.io.paths import extension
from geoknn.places import WGS84, as_crs

_GEOJSON = (".geojson", ".json")
_GEOJSON_SHAPE = re.compile(rb'"geometry"\s*:\s*\{')


def read_parquet(path: Path) -> Iterator[pa.Table]:
    """A Parquet file in blocks, without the indexes that pandas and GeoParquet add."""
    # Buffering whole row groups ahead would make memory grow with the file.
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        schema = file.schema_arrow
        geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))
        shapes = geo.get("columns", {})
        boxes = [s["covering"]["bbox"]["xmin"][0] for s in shapes.values() if "covering" in s]
        names = [n for n in schema.names if n not in boxes and not n.startswith("__index_level_")]
        for block in chain([schema.empty_table().select(names)], file.iter_batches(columns=names)):
            table = pa.table(block).replace_schema_metadata()
            for name, shape in shapes.items():
                table = _with_geoparquet_column(table, name, shape)
            yield table


def write_parquet(batches: Iterator[pa.Table], path: Path) -> None:
    """Write Parquet, which is GeoParquet if there is a geometry column."""
    first = next(batches)
    schema = pa.schema([field.remove_metadata() for field in first.schema])
    shapes: dict[str, dict] = {}
    for name in tables.shape_columns(first):
        crs = tables.crs_of(first, name)
        projjson = as_crs(crs).to_json_dict() if crs else None
        shapes[name] = {"encoding": "WKB", "geometry_types": [], "crs": projjson}
    if shapes:
        geo = {"version": "1.1.0", "primary_column": tables.main_shapes(first), "columns": shapes}
        schema = schema.with_metadata({"geo": json.dumps(geo)})
    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.cast(schema))


def read_layer(path: Path, layer: str | None, encoding: str | None) -> pa.Table:
    """One layer of a file that GDAL reads. Where there are several, `layer` must name one."""
    import pyogrio

    dataset, layer = _find_layer(path, layer)
    options = {"DATE_AS_STRING": "YES"} if extension(dataset) in _GEOJSON else {}
    try:
        meta, table = pyogrio.read_arrow(
            dataset, layer=layer, encoding=encoding, datetime_as_string=True, **options
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, UnicodeError):
        if encoding or extension(dataset) != ".shp":
            raise
        return read_layer(path, layer, "cp1252")  # what a shapefile with no .cpg mostly holds
    for name, dtype in zip(meta["fields"], meta["dtypes"], strict=True):
        # Times come as text because GDAL would otherwise call those with no zone UTC.
        is_time = dtype.startswith("datetime") and tables.is_text(table[name])
        if is_time and (times := as_dates(table[name])) is not None:
            table = tables.with_column(table, name, times)
    if meta["geometry_type"] is None:
        return table
    stored_name = meta["geometry_name"] or "wkb_geometry"
    wkb, table = table[stored_name], table.drop_columns(stored_name)
    if extension(path) in _GEOJSON:  # GDAL passes over a malformed feature without a word
        lost = len(_GEOJSON_SHAPE.findall(path.read_bytes())) - (len(wkb) - wkb.null_count)
        message = "{count} feature(s) are not valid GeoJSON, and lost their shape or their row."
        notify(f"{path.name}: {message}", max(lost, 0))
    name = tables.unused_name("geometry", table.column_names)
    return tables.with_wkb(table, name, wkb, meta["crs"])


def write_layer(table: pa.Table, path: Path) -> None:
    """Write GeoJSON or a GeoPackage, from a table with at most one geometry column."""
    import pyogrio

    tables.check_names(map(str.lower, table.column_names))  # GDAL would merge Name and name
    name = tables.main_shapes(table)
    kind = crs = None
    if name is not None:
        shapes = tables.shapes_of(table, name)
        kinds = shapes.geom_type.dropna().unique()
        kind = kinds[0] + " Z" * bool(shapes.has_z.any()) if len(kinds) == 1 else "Unknown"
        crs = shapes.crs and shapes.crs.to_wkt()
    others = [column for column in table.column_names if column != name]
    own_columns = {
        "FID": tables.unused_name("fid", others),
        "GEOMETRY_NAME": tables.unused_name("geom", others),
    }
    is_package = extension(path) == ".gpkg"
    # Built in memory, because GDAL does not always notice a full disk.
    content = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about having no CRS
            pyogrio.write_arrow(
                table,
                content,
                layer=path.stem,
                driver="GPKG" if is_package else "GeoJSON",
                geometry_name=name,
                geometry_type=kind,
                crs=crs,
                layer_options=own_columns if is_package else {"SIGNIFICANT_FIGURES": 17},
            )
    except RuntimeError as error:
        raise GeoKNNError(f"{path.name} cannot hold this table: {error}") from error
    path.write_bytes(content.getbuffer())


def _find_layer(path: Path, layer: str | None) -> tuple[str, str | None]:
    """The dataset that holds a layer, and the layer's name."""
    import pyogrio

    if layer is None and extension(path) in (".shp", *_GEOJSON):  # spares parsing the file twice
        return str(path), None
    layers = {
        name: (dataset, kind)
        for dataset in _datasets(path)
        for name, kind in pyogrio.list_layers(dataset)
    }
    if layer is None:
        choices = [name for name, (_, kind) in layers.items() if kind] or list(layers)
        if len(choices) != 1:
            raise GeoKNNError(
                f"It holds {len(choices)} layers: {sample_of(choices)}. "
                "Choose one with layer='NAME'."
            )
        layer = choices[0]
    if layer not in layers:
        raise GeoKNNError(f"There is no layer {layer!r}. {suggestion(layer, layers)}")
    return layers[layer][0], layer


def _datasets(path: Path) -> list[str]:
    """What GDAL should open: the file itself, or the spatial files at any depth in a zip."""
    if extension(path) != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(member) for member in archive.namelist()]
    spatial = [m for m in members if extension(m.name) in (".shp", ".gpkg", ".geojson")]
    found = [f"/vsizip/{{{path}}}/{m}" for m in spatial if not m.name.startswith(".")]
    if not found:
        raise GeoKNNError("It holds no shapefile, GeoPackage or GeoJSON. Unzip it first.")
    return found


def _with_geoparquet_column(table: pa.Table, name: str, shape: dict) -> pa.Table:
    crs = shape.get("crs", WGS84)
    crs = json.dumps(crs) if isinstance(crs, dict) else crs
    if shape["encoding"] == "WKB":
        return tables.with_wkb(table, name, table[name], crs)
    tag = {"ARROW:extension:name": f"geoarrow.{shape['encoding']}"}
    native = pa.table([table[name]], schema=pa.schema([table.field(name).with_metadata(tag)]))
    shapes = gpd.GeoDataFrame.from_arrow(native).geometry
    return tables.with_wkb(table, name, pa.array(shapes.to_wkb(), pa.large_binary()), crs)
