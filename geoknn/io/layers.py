"""The formats that GDAL reads and writes."""

import glob
import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
lazy import pyogrio
lazy import pyogrio.raw

from geoknn.columns import unused_name
from geoknn.errors import GeoKNNError, Option, notify, sample_of, suggestion
from geoknn.io import tables
from geoknn.io.archives import spatial_members
from geoknn.io.dialect.dates import iso_dates
from geoknn.io.faults import parsing
from geoknn.io.paths import extension

_GEOJSON = (".geojson", ".json")
_GEOJSON_SHAPE = re.compile(rb'"geometry"\s*:\s*\{')
_GEOJSON_NUMERIC_ID = re.compile(rb'"id"\s*:\s*\d')
_KML = (".kml", ".kmz")
_URL_SIGNS = re.compile(r"[!;?]")
# How WKB starts for types 8 to 12, with any Z and M, and for a collection, which may hold them.
_CURVED = r"(?s)^\x01([\x07-\x0c]\x00|[\xef-\xf4]\x03|[\xd7-\xdc]\x07|[\xbf-\xc4]\x0b)"
_UNNAMED_KEY = r"(?i)(ogc_)?fid_*"


class _Layer(NamedTuple):
    dataset: str  # what GDAL opens
    number: int | None  # a KML's folders may share a name
    is_spatial: bool = True
    aliases: tuple[str, ...] = ()  # what a user may call it, shortest first


def read_layer(path: Path, layer: str | None, encoding: str | None) -> pa.Table:
    """One layer of a file that GDAL reads, or all of a KML's folders unless `layer` names one."""
    with _plainly_named(path) as link:
        found = _find_layers(link, layer)
        parts = [_table_of(link, each, encoding, path.name) for each in found]
    if len(parts) == 1:
        return parts[0]
    name = unused_name("folder", [name for part in parts for name in part.column_names])
    named = zip(parts, found, strict=True)
    return tables.concat(
        part.add_column(0, name, pa.repeat(each.aliases[0], len(part))) for part, each in named
    )


def _table_of(path: Path, found: _Layer, encoding: str | None, label: str) -> pa.Table:
    with parsing(Exception):
        meta, table = _read(found, encoding)
    keys = table.column(0)
    table = table.remove_column(0)
    tables.check_names(table.column_names)
    for name, dtype in zip(meta["fields"], meta["dtypes"], strict=True):
        # Times come as text because GDAL would otherwise call those with no zone UTC.
        is_time = dtype.startswith("datetime") and tables.is_text(table[name])
        if is_time and (times := iso_dates(table[name])) is not None:
            table = tables.with_column(table, name, times)
    if meta["geometry_type"] is not None:
        stored_name = meta["geometry_name"] or "wkb_geometry"
        wkb = _straightened(table[stored_name], found)
        table = table.drop_columns(stored_name)
        name = unused_name("geometry", table.column_names)
        table = tables.with_wkb(table, name, wkb, meta["crs"])
    if extension(found.dataset) not in _GEOJSON:
        return _with_key(table, meta["fid_column"], keys)
    content = _content(path, found.dataset)
    # GDAL passes over a malformed feature without a word.
    shapes = table.column(table.num_columns - 1)
    lost = len(_GEOJSON_SHAPE.findall(content)) - (len(shapes) - shapes.null_count)
    message = "{count} feature(s) are not valid GeoJSON, and lost their shape or their row."
    notify(f"{label}: {message}", max(lost, 0))
    if meta["fid_column"] in table.column_names or not _GEOJSON_NUMERIC_ID.search(content):
        return table
    ids = _geojson_ids(content)
    if "id" in table.column_names and table["id"].to_pylist() == ids.cast("string").to_pylist():
        return table  # GDAL has kept them itself, as it does when the first is not a whole number
    return _with_key(table, "id", ids if len(ids) == len(table) else keys)


def write_layer(table: pa.Table, path: Path) -> None:
    """Write GeoJSON or a GeoPackage, from a table with at most one geometry column."""
    tables.check_names(map(str.lower, table.column_names))  # GDAL would merge Name and name
    name = tables.main_shapes(table)
    kind = crs = None
    if name is not None:
        shapes = tables.shapes_of(table, name)
        kinds = shapes.geom_type.dropna().unique()
        kind = "Unknown"
        if len(kinds) == 1 and not shapely.has_m(shapes.to_numpy()).any():
            kind = f"{kinds[0]} Z" if shapes.has_z.any() else kinds[0]
        crs = shapes.crs and shapes.crs.to_wkt()
    others = [column for column in table.column_names if column != name]
    own_columns = {"FID": unused_name("fid", others), "GEOMETRY_NAME": unused_name("geom", others)}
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


def _read(layer: _Layer, encoding: str | None) -> tuple[dict[str, Any], pa.Table]:
    """A layer's description, and its rows with their feature ids as the first column."""
    options: dict[str, Any] = {
        "layer": layer.number,
        "datetime_as_string": True,
        "return_fids": True,
    }
    if extension(layer.dataset) in _GEOJSON:
        options["DATE_AS_STRING"] = "YES"
    with warnings.catch_warnings():
        # Neither is so here: M values are kept, and ids are read as they were typed.
        warnings.filterwarnings("ignore", "Measured|Several features with id")
        meta, table = pyogrio.read_arrow(layer.dataset, encoding=encoding, **options)
    try:
        table.validate(full=True)
    except pa.ArrowInvalid as error:  # Arrow's way of saying that text is not UTF-8
        raise UnicodeError from error
    return meta, table


def _straightened(wkb: pa.ChunkedArray, layer: _Layer) -> pa.ChunkedArray | pa.Array:
    """Shapes with any curves as short straight lines, which GDAL's other way of reading gives."""
    if not pc.any(pc.match_substring_regex(wkb, _CURVED)).as_py():
        return wkb
    with parsing(Exception), warnings.catch_warnings(action="ignore"):
        shapes = pyogrio.raw.read(layer.dataset, layer.number, columns=[])[2]
    return pa.array(shapes, pa.large_binary())


@contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    """The file, through links if its path has signs that pyogrio would read as those of a URL."""
    if not _URL_SIGNS.search(str(path)):
        yield path
        return
    with TemporaryDirectory(prefix="geoknn-") as folder, parsing():
        for file in path.parent.glob(f"{glob.escape(path.stem)}*"):
            Path(folder, _URL_SIGNS.sub("_", file.name)).symlink_to(file)
        yield Path(folder, _URL_SIGNS.sub("_", path.name))


def _with_key(table: pa.Table, name: str, keys: pa.ChunkedArray) -> pa.Table:
    """The table with its feature ids as a first column, unless they add nothing."""
    if re.fullmatch(_UNNAMED_KEY, name):
        first = keys[0].as_py() if len(keys) else 0
        if first in (0, 1) and (np.diff(keys) == 1).all():  # GDAL's numbering of the rows
            return table
    if keys.null_count == len(keys) or (name in table.column_names and table[name].equals(keys)):
        return table
    return table.add_column(0, unused_name(name, table.column_names), keys)


def _geojson_ids(content: bytes) -> pa.ChunkedArray:
    """Each feature's id. GDAL's own are invented where one is missing, repeated or text."""
    ids = []

    def note_id(member: dict[str, Any]) -> None:
        if member.get("type") == "Feature":
            ids.append(member.get("id"))

    with parsing(ValueError):
        json.loads(content.decode("utf-8-sig", "replace"), object_hook=note_id, strict=False)
    return tables.from_frame(pd.DataFrame({"id": pd.Series(ids, dtype=object)}))["id"]


def _content(path: Path, dataset: str) -> bytes:
    """The bytes of a dataset, which is the file at `path` or a member of that zip."""
    with parsing(Exception):
        if dataset == str(path):
            return path.read_bytes()
        return zipfile.Path(path, dataset.removeprefix(_in_zip(path, ""))).read_bytes()


def _find_layers(path: Path, wanted: str | None) -> list[_Layer]:
    """The layer that a name means or, with no name, the only one or a KML's folders."""
    if wanted is None and extension(path) in (".shp", *_GEOJSON):  # spares parsing the file twice
        return [_Layer(str(path), None)]
    layers = _layers(path)
    datasets = {layer.dataset for layer in layers}
    if wanted is None and len(datasets) == 1 and extension(*datasets) in _KML:
        return layers
    uses = Counter(alias for layer in layers for alias in set(layer.aliases))
    by_name = {min(layer.aliases, key=lambda alias: uses[alias]): layer for layer in layers}
    if wanted is None:
        names = [name for name, layer in by_name.items() if layer.is_spatial] or list(by_name)
    else:
        names = [name for name, layer in by_name.items() if wanted in layer.aliases]
        if not names:
            raise GeoKNNError(f"There is no layer {wanted!r}. {suggestion(wanted, by_name)}")
        names = [wanted] if wanted in by_name else names
    if len(names) != 1:
        message = "It holds {} layers: {}. Choose one with {}."
        raise GeoKNNError(message, len(names), sample_of(names), Option("layer", "NAME"))
    return [by_name[names[0]]]


def _layers(path: Path) -> list[_Layer]:
    """The layers of a file, or of the spatial files at any depth in a zip."""
    datasets = {PurePosixPath(path.name): str(path)}
    if extension(path) == ".zip":
        datasets = {member: _in_zip(path, member) for member in spatial_members(path)}
    layers = []
    for member, dataset in datasets.items():
        with parsing(Exception), warnings.catch_warnings(action="ignore", category=UserWarning):
            listed = pyogrio.list_layers(dataset)
        for number, (name, kind) in enumerate(listed):
            aliases = (name, str(member.parent / name), str(member / name))
            layers.append(_Layer(dataset, number, kind is not None, aliases))
    return layers


def _in_zip(archive: Path, member: object) -> str:
    return f"/vsizip/{{{archive}}}/{member}"
