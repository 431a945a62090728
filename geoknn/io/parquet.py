"""Parquet and GeoParquet."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from geoknn.errors import GeoKNNError
from geoknn.geometry.crs import WGS84
from geoknn.io import geoparquet, tables
from geoknn.io.dialect.cells import matching
from geoknn.io.faults import parsing
from geoknn.io.geoparquet import PANDAS_INDEX, ShapeColumn
from geoknn.io.paths import parquet_files

_NO_VIEWS = {"string_view": pa.string(), "binary_view": pa.binary()}  # few functions take views
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")


class ParquetParts:
    """A Parquet file or a folder of them, with the columns that Hive puts in folders' names."""

    def __init__(self, path: Path, folder: Path | None) -> None:
        """`folder` is that of which the file at `path` is one part."""
        self._files = [path / name for name in parquet_files(path)] if path.is_dir() else [path]
        if not self._files:
            raise GeoKNNError("It is a folder with no Parquet file in it.")
        root = path if path.is_dir() else folder or path.parent
        self._values = [_partition_values(file.relative_to(root)) for file in self._files]
        with parsing(pa.ArrowException):
            self.row_count = sum(pq.read_metadata(file).num_rows for file in self._files)
            stored = pq.read_schema(self._files[0]).names
        self.from_folder_names = [name for name in self._values[0] if name not in stored]

    def __iter__(self) -> Iterator[pa.Table]:
        columns = {name: self._partition_column(name) for name in self.from_folder_names}
        for number, file in enumerate(self._files):
            for block in read_parquet(file):
                for name, values in columns.items():
                    block = block.append_column(name, pa.repeat(values[number], len(block)))
                yield block

    def _partition_column(self, name: str) -> pa.Array:
        """Each file's value: a whole number, if all are written as such."""
        values = pa.array([each.get(name) for each in self._values], pa.string())
        return values.cast("int64") if matching(values, r"^(|0|-?[1-9]\d{0,14})$").all() else values


def _partition_values(relative: Path) -> dict[str, str | None]:
    pairs = (unquote(part).split("=", 1) for part in relative.parts[:-1] if "=" in part)
    return {name: None if value in ("", *_NO_VALUE) else value for name, value in pairs}


def read_parquet(path: Path) -> Iterator[pa.Table]:
    """A Parquet file in blocks, without the indexes that pandas and GeoParquet add."""
    # Any of these means that the metadata is not as the GeoParquet standard has it.
    with parsing(pa.ArrowException, ValueError, LookupError, TypeError, AttributeError):
        schema = pq.read_schema(path)
        geo = geoparquet.read_metadata(schema)
        shapes = _parquet_geometry(path, schema) | geo.shapes
    tables.check_names(schema.names)
    names = [n for n in schema.names if n not in geo.boxes and not n.startswith(PANDAS_INDEX)]
    fields = (schema.field(name) for name in names)
    schema = pa.schema(f.with_type(_NO_VIEWS.get(str(f.type), f.type)) for f in fields)
    for block in chain([schema.empty_table()], _blocks(path, names)):
        table = tables.with_main_shapes(pa.table(block).cast(schema), geo.primary)
        for name, (encoding, crs) in shapes.items():
            crs_text = crs if isinstance(crs, str | None) else json.dumps(crs)
            table = tables.with_wkb(table, name, _as_wkb(table, name, encoding), crs_text)
        yield table


def write_parquet(batches: Iterator[pa.Table], path: Path) -> None:
    """Write Parquet, which is GeoParquet if there is a geometry column."""
    first = next(batches)
    schema = geoparquet.schema_to_write(first)
    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.cast(schema))


def _parquet_geometry(path: Path, schema: pa.Schema) -> dict[str, ShapeColumn]:
    """The columns that have Parquet's own type for geometry."""
    columns = pq.read_metadata(path).schema
    types = {each.path: json.loads(each.logical_type.to_json()) for each in columns}
    return {
        name: ShapeColumn("WKB", types[name].get("crs", "").replace("srid:", "EPSG:") or WGS84)
        for name in schema.names
        if types.get(name, {}).get("Type") in ("Geometry", "Geography")
    }


def _blocks(path: Path, names: list[str]) -> Iterator[pa.RecordBatch]:
    # Buffering whole row groups ahead would make memory grow with the file.
    with (
        parsing(pa.ArrowException),
        pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file,
    ):
        for block in file.iter_batches(columns=names):
            block.validate(full=True)  # Arrow does not check that text is UTF-8
            yield block


def _as_wkb(table: pa.Table, name: str, encoding: str) -> pa.Array | pa.ChunkedArray:
    """A geometry column, which may hold GeoArrow's nested coordinates."""
    if encoding == "WKB":
        return table[name]
    with parsing(Exception):
        field = ShapeColumn(encoding, crs=None).marked(table.field(name))
        shapes = geoparquet.geoarrow_shapes(field, table[name])
    return pa.array(shapes.to_wkb(flavor="iso"), pa.large_binary())
