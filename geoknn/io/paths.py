"""Output paths: checked before the work starts, and replaced only by a complete file."""

import os
import shutil
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from geoknn.errors import GeoKNNError

STANDARD_STREAM = "-"
TABLE_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".geojson", ".gpkg")


def extension(path: str | Path) -> str:
    """The extension in lower case, with ``.gz`` if there is one. A standard stream is CSV."""
    if str(path) == STANDARD_STREAM:
        return ".csv"
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    found = "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])
    return {".geoparquet": ".parquet", ".pq": ".parquet"}.get(found, found)


def check_outputs(
    outputs: Iterable[tuple[str | Path | None, Collection[str]]],
    inputs: Iterable[str | Path | None] = (),
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other.

    Each output comes with the extensions that it may have. Paths that are None are skipped.

    >>> check_outputs([("a.csv", TABLE_EXTENSIONS), (None, [".html"])], inputs=["./a.csv"])
    Traceback (most recent call last):
    geoknn.errors.GeoKNNError: a.csv is also an input. Choose another name for the output.
    """
    taken = {_identity(path): "an input" for path in inputs if path not in (None, STANDARD_STREAM)}
    for path, extensions in outputs:
        if path is None:
            continue
        if extension(path) not in extensions:
            raise GeoKNNError(f"Cannot write {path}. End its name in {', '.join(extensions)}.")
        if role := taken.get(_identity(path)):
            raise GeoKNNError(f"{path} is also {role}. Choose another name for the output.")
        taken[_identity(path)] = "another output"
        if str(path) != STANDARD_STREAM:
            _check_writable(path)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Give a path to write to, which replaces `path` in one step if the block succeeds.

    The draft has the target's name, in a hidden folder beside it, so that writers which go by
    the name or leave side files work unchanged.
    """
    _check_writable(path)
    target = _resolved(path)
    try:
        with TemporaryDirectory(prefix=".geoknn-", dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        message = f"Could not write {path}: {reason}. Any earlier file is unchanged."
        raise GeoKNNError(message) from error


def temporary_copy(content: Iterable[bytes], owner: object) -> Path:
    """A private file with this content, which lasts as long as `owner`."""
    with NamedTemporaryFile(prefix="geoknn-", delete=False) as file:
        weakref.finalize(owner, Path(file.name).unlink, missing_ok=True)
        file.writelines(content)
    return Path(file.name)


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _identity(path: str | Path) -> object:
    """What two names of one file share, through symbolic and hard links."""
    file = _resolved(path)
    return (file.stat().st_dev, file.stat().st_ino) if file.exists() else file


def _check_writable(path: str | Path) -> None:
    target = _resolved(path)
    if not target.parent.is_dir():
        raise GeoKNNError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if target.exists() and not target.is_file():
        raise GeoKNNError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not all(os.access(part, os.W_OK) for part in (target.parent, target) if part.exists()):
        raise GeoKNNError(f"Cannot write {path}: permission denied. Choose another place.")
