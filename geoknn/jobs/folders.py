"""Extending every Parquet file of a folder, on this machine or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from geoknn.errors import GeoKNNError, Tally, import_extra, notices_once, notify, withheld_notices
from geoknn.io.extending import Extension, extend, refuse_empty_result
from geoknn.io.paths import extension
from geoknn.io.reading import Source
from geoknn.neighbors.blocks import at_most_threads


class _Done(NamedTuple):
    rows: int
    estimated: bool
    notices: Tally


def is_folder(path: str | Path) -> bool:
    """Whether an input is a folder of Parquet files, and not, say, of a shapefile's parts."""
    return Path(path).is_dir() and bool(parquet_files(path))


def parquet_files(folder: str | Path) -> list[Path]:
    """The Parquet files at any depth, less hidden ones, relative to the folder."""
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    shown = (path for path in paths if not any(part[0] in "._" for part in path.parts))
    return sorted(path for path in shown if extension(path) == ".parquet")


def check_folders(source: str | Path, target: str | Path) -> None:
    """Refuse a target that overlaps the source, or that holds anything but an earlier result."""
    source, folder = Path(source).resolve(), Path(target).resolve()
    if folder.is_relative_to(source) or source.is_relative_to(folder):
        raise GeoKNNError(f"{target} overlaps the input folder. Choose another for the output.")
    if str(target) == "-" or folder.is_file() or extension(folder) not in ("", ".parquet"):
        raise GeoKNNError(f"A folder of Parquet files is written as a folder, not as {target}.")
    if not folder.parent.is_dir():
        raise GeoKNNError(f"Cannot write {target}: there is no folder {folder.parent}. Create it.")
    held = {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}
    if others := sorted(held - set(parquet_files(source))):
        raise GeoKNNError(f"{target} already holds {others[0]}. Choose a new or empty folder.")


@notices_once()
def extend_folder(
    source: Source,
    target: str | Path,
    job: Extension,
    scheduler: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> int:
    """`extend` for each file of a folder, under the same names in `target`; count the rows.

    Workers must see both folders at the same paths as this process does.
    """
    check_folders(source.path, target)
    folder, names = Path(source.path).resolve(), parquet_files(source.path)
    rows, estimated = 0, False
    with _replacing_folder(Path(target).resolve(), names) as draft:
        sources = [replace(source, path=folder / name) for name in names]
        targets = [draft / name for name in names]
        results: Iterator[_Done]
        if scheduler is None:
            results = (_extend_file(*pair, job) for pair in zip(sources, targets, strict=True))
        else:
            results = _on_cluster(scheduler, sources, targets, job)
        for done in results:
            rows, estimated = rows + done.rows, estimated or done.estimated
            for message, count in done.notices.items():
                notify(message, count)
            if progress:
                progress(rows, None)
        if not estimated:
            refuse_empty_result(source)
    return rows


def connect(scheduler: str) -> Any:
    """A client of a Dask scheduler."""
    try:
        return import_extra("distributed", "dask").Client(
            scheduler, timeout=10, set_as_default=False
        )
    except (OSError, ValueError) as error:
        if isinstance(error, GeoKNNError):
            raise
        raise GeoKNNError(f"No Dask scheduler answers at {scheduler}. Start one.") from error


def _on_cluster(
    scheduler: str, sources: list[Source], targets: list[Path], job: Extension
) -> Iterator[_Done]:
    with connect(scheduler) as client:
        from distributed import KilledWorker, as_completed

        # A task and not scattered data, so that the scheduler can send it again if workers die.
        shared = client.submit(next, iter([job]), pure=False)
        tasks = [
            client.submit(_extend_file, *pair, shared, threads=1, pure=False)
            for pair in zip(sources, targets, strict=True)
        ]
        try:
            for task in as_completed(tasks, loop=client.loop):
                yield task.result()
        except KilledWorker as error:
            raise GeoKNNError("Workers keep dying on one file. Give them more memory.") from error


def _extend_file(source: Source, target: Path, job: Extension, threads: int | None = None) -> _Done:
    with withheld_notices() as tally, at_most_threads(threads):
        rows, estimated = extend(source, target, job, whole_job=False)
    return _Done(rows, estimated, tally)


@contextmanager
def _replacing_folder(target: Path, names: list[Path]) -> Iterator[Path]:
    """A draft folder whose named files become `target`, without what a killed worker left there."""
    with TemporaryDirectory(
        prefix=".geoknn-", dir=target.parent, ignore_cleanup_errors=True
    ) as work:
        draft, clean = Path(work, "draft"), Path(work, "clean")
        for name in names:
            for folder in (draft, clean):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
        yield draft
        for name in names:
            (draft / name).rename(clean / name)
        if target.exists():
            target.rename(Path(work, "earlier"))
        clean.rename(target)
