"""Outputs: checked before the work starts, and replaced only by a complete data set.

A *data set* is a file with its sidecars, or a folder with all that it holds.
"""

import os
import shutil
import sqlite3
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from geoknn.errors import GeoKNNError, sample_of
from geoknn.io.paths import STANDARD_STREAM, expanded, extension, resolved

FOLDER = ("",)
"""In place of a list of extensions: the output is a folder."""

# What other programs add to a file's name, and then trust over the file itself: SQLite's
# journals, and GDAL's statistics, overviews, masks and attribute tables.
_JOURNALS = ("-wal", "-journal")
_SIDECARS = (*_JOURNALS, "-shm", ".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf")

# A GeoPackage's own list of contents lacks the tables that were made with plain SQL.
_USERS_TABLES = """
    SELECT name, data_type FROM sqlite_master LEFT JOIN gpkg_contents ON name = table_name
    WHERE type IN ('table', 'view')
    AND name NOT GLOB 'gpkg*_*' AND name NOT GLOB 'rtree_*' AND name NOT GLOB 'sqlite_*'
    OR data_type IS NOT NULL
"""


class _Claim(NamedTuple):
    """The part of the disk that a data set takes up, however it is named or linked."""

    label: str
    members: set[object]
    folders_above: set[object]

    @classmethod
    def of(cls, path: str | Path, label: str, stream: int) -> _Claim:
        if str(path) == STANDARD_STREAM:
            return cls(label, _redirection(stream), set())
        target = resolved(path)
        members = [target, *(target.rglob("*") if target.is_dir() else _sidecars(path))]
        return cls(label, set(map(_identity, members)), set(map(_identity, target.parents)))

    def overlaps(self, other: _Claim) -> bool:
        is_or_holds = self.members & (other.members | other.folders_above)
        return bool(is_or_holds or other.members & self.folders_above)


class _Draft(NamedTuple):
    """A complete data set that is yet to replace the one at `path`."""

    file: Path
    path: str | Path
    is_folder: bool
    aside: Path  # where the earlier one goes, to be deleted


class _Batch(NamedTuple):
    """Drafts that are put in place together, and the hidden folders that hold them."""

    folders: ExitStack
    drafts: list[_Draft]


_open_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


def check_outputs(
    outputs: Iterable[tuple[str | Path | None, Collection[str]]],
    inputs: Iterable[str | Path | None] = (),
) -> None:
    """Refuse outputs that cannot be written, or that overlap an input or each other.

    Each output comes with the extensions that it may have. Paths that are None are skipped.

    >>> check_outputs([("a.csv", [".csv"]), (None, [".html"])], inputs=["./a.csv"])
    Traceback (most recent call last):
    geoknn.errors.GeoKNNError: a.csv is also an input, ./a.csv. Choose another name for the output.
    """
    claims = [_Claim.of(path, f"an input, {path}", stream=0) for path in inputs if path]
    for path, extensions in outputs:
        if path is None:
            continue
        if extensions is not FOLDER and extension(path) not in extensions:
            raise GeoKNNError(f"Cannot write {path}. End its name in {', '.join(extensions)}.")
        claim = _Claim.of(path, f"another output, {path}", stream=1)
        if other := next(filter(claim.overlaps, claims), None):
            fault = "is also" if claim.members == other.members else "overlaps"
            raise GeoKNNError(f"{path} {fault} {other.label}. Choose another name for the output.")
        claims.append(claim)
        if str(path) != STANDARD_STREAM:
            _check_writable(path, as_folder=extensions is FOLDER)


@contextmanager
def replacing_together() -> Iterator[_Batch]:
    """Put off every `replacing` in the block until its end, so that a failure changes no file."""
    if (batch := _open_batch.get()) is not None:
        yield batch
        return
    with ExitStack() as folders:
        batch = _Batch(folders, [])
        with _open_batch.set(batch):
            yield batch
        for draft in batch.drafts:  # an editor may have opened one in the meantime
            _check_writable(draft.path, draft.is_folder)
        for draft in batch.drafts:
            with _writing(draft.path):
                _swap(draft.file, draft.path, draft.aside)


@contextmanager
def replacing(path: str | Path, as_folder: bool = False) -> Iterator[Path]:
    """Give a draft to write, which replaces the data set at `path` if the block succeeds.

    The draft has the target's name, in a hidden folder beside it, so that writers which go by
    the name or add sidecars work unchanged.
    """
    _check_writable(path, as_folder)
    beside = resolved(path).parent
    with replacing_together() as batch, _writing(path):
        hidden = TemporaryDirectory(prefix=".geoknn-", dir=beside, ignore_cleanup_errors=True)
        work = Path(batch.folders.enter_context(hidden))
        draft = work / "draft" / _named(path).name
        draft.parent.mkdir()
        with _open_batch.set(None):  # the files of a folder's draft must not wait for the batch
            yield draft
        for file in filter(Path.is_file, draft.parent.rglob("*")):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        batch.drafts.append(_Draft(draft, path, as_folder, work))


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    """Name the output in any failure of the disk."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        message = f"Could not write {path}: {reason}. Any earlier file is unchanged."
        raise GeoKNNError(message) from error


def _swap(draft: Path, path: str | Path, aside: Path) -> None:
    """Move the earlier data set aside and the draft in; or, on any failure, move all back."""
    target = resolved(path)
    # A file is replaced in one step, so it is never missing. A folder cannot be.
    earlier = [target] if draft.is_dir() else _sidecars(path)
    moves = [(old, aside / str(number)) for number, old in enumerate(earlier) if old.exists()]
    for end in _SIDECARS:
        if Path(f"{draft}{end}").exists():
            moves.append((Path(f"{draft}{end}"), Path(f"{_named(path)}{end}")))
    if target.exists():
        shutil.copymode(target, draft)

    def move_back(source: Path, destination: Path) -> None:
        if draft.exists() and destination.exists() and not source.exists():
            shutil.move(destination, source)

    with ExitStack() as unless_swapped:
        for source, destination in moves:
            unless_swapped.callback(move_back, source, destination)
            shutil.move(source, destination)
        draft.replace(target)


def _named(path: str | Path) -> Path:
    return Path(os.path.abspath(expanded(path)))  # noqa: PTH100 (links stay as they are)


def _sidecars(path: str | Path) -> list[Path]:
    """The sidecars that a file may have: beside it, and beside a link to it."""
    names = [f"{file}{end}" for file in (resolved(path), _named(path)) for end in _SIDECARS]
    # The world file of a.tif would also be that of a.tiff.
    twin = {".tif": ".tiff", ".tiff": ".tif"}.get(extension(path))
    if twin and not _named(path).with_suffix(twin).exists():
        names.append(str(_named(path).with_suffix(".tfw")))
    return list(dict.fromkeys(resolved(Path(name).parent) / Path(name).name for name in names))


def _identity(file: Path) -> object:
    """What two names of one file share, through symbolic and hard links."""
    try:
        return file.stat().st_dev, file.stat().st_ino
    except OSError:
        return file


def _redirection(stream: int) -> set[object]:
    """What stands behind standard input (0) or output (1): the stream, and any file."""
    with suppress(OSError):
        status = os.fstat(stream)
        if stat.S_ISREG(status.st_mode):
            return {stream, (status.st_dev, status.st_ino)}
    return {stream}


def _check_writable(path: str | Path, as_folder: bool) -> None:
    target = resolved(path)
    if not target.parent.is_dir():
        raise GeoKNNError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if target.exists() and not (target.is_dir() if as_folder else target.is_file()):
        found = "a file. Name a folder" if as_folder else "a folder or a device. Name a file"
        raise GeoKNNError(f"Cannot write {path}: it is {found}.")
    if not all(os.access(part, os.W_OK) for part in (target.parent, target) if part.exists()):
        raise GeoKNNError(f"Cannot write {path}: permission denied. Choose another place.")
    if _is_open_database(target):
        raise _held_open(path)
    if extension(path) == ".gpkg" and (others := _other_layers(path)):
        raise GeoKNNError(
            f"Cannot write {path}: it holds {sample_of(others)}, which would be lost, as the "
            "whole file is replaced. Choose another name, or delete the file first."
        )


def _other_layers(path: str | Path) -> list[str]:
    """A GeoPackage's layers, tables and rasters, but for a layer named after it, as ours is."""
    file = resolved(path)
    if not file.is_file():
        return []
    try:
        with closing(sqlite3.connect(file)) as database:
            rows = database.execute(_USERS_TABLES).fetchall()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise _held_open(path) from error
        return []  # it is no GeoPackage
    ours = {(_named(path).stem.lower(), kind) for kind in ("features", "attributes")}
    return [name for name, kind in rows if (name.lower(), kind) not in ours]


def _held_open(path: str | Path) -> GeoKNNError:
    return GeoKNNError(f"Cannot write {path}: another program has it open. Close it there.")


def _is_open_database(file: Path) -> bool:
    """Whether an editor holds a GeoPackage, and would go on saving edits to a file that is gone."""
    if not (file.is_file() and any(Path(f"{file}{end}").exists() for end in _JOURNALS)):
        return False
    try:
        with closing(sqlite3.connect(file, timeout=0)) as database:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
