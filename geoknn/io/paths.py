"""File names: their extensions, and private copies of what can be read only once."""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from tempfile import NamedTemporaryFile

STANDARD_STREAM = "-"
TABLE_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".geojson", ".gpkg")


def extension(path: str | Path) -> str:
    """The extension in lower case, with ``.gz`` if there is one. A standard stream is CSV."""
    if str(path) == STANDARD_STREAM:
        return ".csv"
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    found = "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])
    return {".geoparquet": ".parquet", ".pq": ".parquet"}.get(found, found)


def expanded(path: str | Path) -> Path:
    """The path with a leading ``~`` as the home folder, unless it only starts a file's name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on ~$sales.xlsx)


def resolved(path: str | Path) -> Path:
    """The absolute path, with links followed as far as they go."""
    return Path(os.path.realpath(expanded(path)))


def is_folder(path: str | Path) -> bool:
    """Whether an input is a folder of Parquet files, and not, say, of a shapefile's parts."""
    return expanded(path).is_dir() and bool(parquet_files(path))


def parquet_files(folder: str | Path) -> list[Path]:
    """The Parquet files at any depth, less hidden ones, relative to the folder."""
    folder = expanded(folder)
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = (path for path in paths if not any(part[0] in "._" for part in path.parts))
    return sorted(path for path in shown if is_parquet(folder / path))


def is_parquet(file: Path) -> bool:
    """Whether a file is Parquet, by its extension or, as Hive gives none, by its first bytes."""
    return extension(file) == ".parquet" or (not extension(file) and starts_with(file, b"PAR1"))


def starts_with(file: Path, mark: bytes) -> bool:
    """Whether a file begins with these bytes."""
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(len(mark)) == mark


def temporary_copy(content: Iterable[bytes], owner: object, suffix: str = "") -> Path:
    """A private file with this content, which lasts as long as `owner`."""
    with NamedTemporaryFile(prefix="geoknn-", suffix=suffix, delete=False) as file:
        weakref.finalize(owner, Path(file.name).unlink, missing_ok=True)
        file.writelines(content)
    return Path(file.name)
