"""Finding the data in a zip file."""

import re
import shutil
import zipfile
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import gettempdir

from geoknn.errors import GeoKNNError, Option, sample_of, suggestion
from geoknn.io.faults import parsing
from geoknn.io.paths import extension, temporary_copy

SPATIAL = (".shp", ".gpkg", ".geojson", ".kml", ".gml", ".fgb", ".mif")
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_ABOUT_THE_DATA = re.compile(r"(?i)meta|read_?me|lisez|codebook|dictio|notes|licen[cs]e|varmod")


def members_of(archive: Path) -> list[PurePosixPath]:
    """The files in a zip at any depth, less hidden ones."""
    with parsing(Exception), zipfile.ZipFile(archive) as opened:
        members = [PurePosixPath(each.filename) for each in opened.infolist() if not each.is_dir()]
    return [member for member in members if not member.name.startswith(".")]


def spatial_members(archive: Path) -> list[PurePosixPath]:
    """The files in a zip that GDAL reads."""
    members = members_of(archive)
    mapinfo = [m for m in members if extension(m.name) == ".tab" and _has_map(m, members)]
    return [member for member in members if extension(member.name) in SPATIAL] + mapinfo


def table_in(archive: Path, wanted: str | None) -> PurePosixPath | None:
    """The table that is `wanted`, or the only one; None if the zip is for GDAL to read."""
    members = members_of(archive)
    tables = [member for member in members if extension(member.name) in _TABLES]
    texts = [member for member in members if extension(member.name) in (".txt", ".dat")]
    named = [m for m in tables + texts if wanted in (str(m), m.name, m.stem)]
    if spatial_members(archive) and not (named and wanted != named[0].stem):
        return None
    tables = named or tables or texts
    if not tables:
        raise GeoKNNError("It holds no table and no spatial file. Unzip it, and name one.")
    tables = [table for table in tables if not _ABOUT_THE_DATA.search(table.name)] or tables
    if len(tables) > 1 and wanted and not named:
        raise GeoKNNError(
            f"There is no {wanted!r} in it. {suggestion(wanted, list(map(str, tables)))}"
        )
    if len(tables) > 1:
        message = "It holds {} tables: {}. Choose one with {}."
        raise GeoKNNError(message, len(tables), sample_of(tables), Option("layer", "NAME"))
    return tables[0]


def unpacked(archive: Path, member: PurePosixPath, owner: object) -> Path:
    """A private copy of one file of a zip, which lasts as long as `owner`."""
    with parsing(Exception), zipfile.ZipFile(archive) as opened, opened.open(str(member)) as file:
        size = opened.getinfo(str(member)).file_size
        if size > shutil.disk_usage(gettempdir()).free:
            raise GeoKNNError(f"It unpacks to {size / 1e9:,.1f} GB, more than the disk has free.")
        return temporary_copy(iter(partial(file.read, 1 << 20), b""), owner, member.suffix)


def _has_map(member: PurePosixPath, members: list[PurePosixPath]) -> bool:
    return str(member.with_suffix(".map")).lower() in (str(each).lower() for each in members)
