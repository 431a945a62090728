"""The metadata by which GeoParquet and GeoArrow mark a column as geometry."""

import json
from typing import Any, NamedTuple

import geopandas as gpd
import pyarrow as pa

from geoknn.geometry.crs import WGS84
from geoknn.io import tables

PANDAS_INDEX = "__index_level_"
"""How the columns start in which pandas stores an index that has no name."""

_EXTENSION = b"ARROW:extension:name"


class ShapeColumn(NamedTuple):
    """How a column holds its geometry."""

    encoding: str  # "WKB", or one of GeoArrow's nested forms, such as "point"
    crs: Any  # a name, PROJJSON as a dict, or None if it is unknown

    def marked(self, field: pa.Field) -> pa.Field:
        """The column's field, with the same facts as GeoArrow gives them."""
        name = f"geoarrow.{self.encoding.lower()}"
        details = json.dumps({"crs": self.crs})
        return field.with_metadata({_EXTENSION: name, b"ARROW:extension:metadata": details})


class GeoMetadata(NamedTuple):
    """What GeoParquet says of a table."""

    primary: str | None
    shapes: dict[str, ShapeColumn]
    boxes: list[str]  # the columns of bounding boxes, which are an index and not data


def read_metadata(schema: pa.Schema) -> GeoMetadata:
    """A table's GeoParquet metadata, which is empty if it has none."""
    geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))
    shapes = {}
    boxes = []
    for name, column in geo.get("columns", {}).items():
        if name not in schema.names:  # selecting or renaming may leave the metadata as it was
            continue
        shapes[name] = ShapeColumn(column["encoding"], column.get("crs", WGS84))
        if "covering" in column:
            boxes.append(column["covering"]["bbox"]["xmin"][0])
    return GeoMetadata(geo.get("primary_column"), shapes, boxes)


def schema_to_write(table: pa.Table) -> pa.Schema:
    """The table's schema, with GeoParquet's metadata for its geometry in place of our own."""
    schema = pa.schema([field.remove_metadata() for field in table.schema])
    shapes: dict[str, dict] = {}
    for name in tables.shape_columns(table):
        crs = tables.crs_of(table, name)
        projjson = crs.to_json_dict() if crs else None
        shapes[name] = {"encoding": "WKB", "geometry_types": [], "crs": projjson}
    if not shapes:
        return schema
    geo = {"version": "1.1.0", "primary_column": tables.main_shapes(table), "columns": shapes}
    return schema.with_metadata({"geo": json.dumps(geo)})


def is_geoarrow(field: pa.Field) -> bool:
    """Whether a field is geometry: by its type, or if Arrow does not know that, by its metadata."""
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name.startswith("geoarrow.")
    return (field.metadata or {}).get(_EXTENSION, b"").startswith(b"geoarrow.")


def geoarrow_shapes(field: pa.Field, cells: pa.ChunkedArray) -> gpd.GeoSeries:
    """A column whose field `is_geoarrow`, as shapely objects."""
    return gpd.GeoDataFrame.from_arrow(pa.table([cells], schema=pa.schema([field])))[field.name]
