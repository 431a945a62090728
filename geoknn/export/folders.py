"""Extending every Parquet file of a folder, on this machine or on a Dask cluster."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from geoknn.errors import GeoKNNError, Tally, notices_once, pass_on, withheld_notices
from geoknn.export.cluster import map_on_cluster
from geoknn.export.streaming import ColumnJob, extend, refuse_empty_result
from geoknn.io.outputs import FOLDER, check_outputs, replacing
from geoknn.io.paths import expanded, extension, parquet_files, resolved
from geoknn.io.reading import Source
from geoknn.parallel import using_threads


class _Done(NamedTuple):
    rows: int
    estimated: bool
    notices: Tally


def check_folders(source: str | Path, target: str | Path) -> None:
    """Refuse a target that overlaps the source, or that holds anything but an earlier result."""
    if extension(target) not in ("", ".parquet"):
        raise GeoKNNError(f"A folder of Parquet files is written as a folder, not as {target}.")
    check_outputs([(target, FOLDER)], [source])
    folder = expanded(target)
    names = set(parquet_files(source))
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        if not (file.is_dir() or (name in names and _is_result(file, expanded(source) / name))):
            raise GeoKNNError(f"{target} already holds {name}. Choose a new or empty folder.")


def _is_result(file: Path, source: Path) -> bool:
    """Whether a file is the source's columns plus estimates. Many are called part.0.parquet."""
    with suppress(pa.ArrowException, OSError):
        held = set(pq.read_schema(file).names)
        given = {name for name in pq.read_schema(source).names if not name.startswith("__")}
        return given <= held and any(name.endswith("_estimate") for name in held - given)
    return False


@notices_once()
def extend_folder(
    source: Source,
    target: str | Path,
    job: ColumnJob,
    scheduler: str | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> int:
    """`extend` for each file of a folder, under the same names in `target`; count the rows.

    Workers must see both folders at the same paths as this process does.
    """
    check_folders(source.path, target)
    folder = resolved(source.path)
    names = parquet_files(source.path)
    rows = 0
    estimated = False
    with replacing(target, as_folder=True) as draft:
        # Files move into the draft when they are done, so what a killed worker left stays out.
        unfinished = draft.with_name(f"{draft.name}.unfinished")
        for name in names:
            for parent in (draft, unfinished):
                (parent / name).parent.mkdir(parents=True, exist_ok=True)
        files = [
            (replace(source, path=folder / name, folder=folder), unfinished / name)
            for name in names
        ]
        if scheduler is None:
            results = (_extend_file(job, *file) for file in files)
        else:
            results = map_on_cluster(scheduler, _extend_on_worker, job, files)
        with closing(results):
            for done in results:
                rows = rows + done.rows
                estimated = estimated or done.estimated
                pass_on(done.notices)
                if progress:
                    progress(rows, None)
        if not estimated:
            refuse_empty_result(source)
        for name in names:
            (unfinished / name).rename(draft / name)
        check_folders(source.path, target)  # in a long job, files may have been put there
    return rows


def _extend_file(job: ColumnJob, source: Source, target: Path) -> _Done:
    with withheld_notices() as tally:
        rows, estimated = extend(source, target, job, whole_job=False)
    return _Done(rows, estimated, tally)


def _extend_on_worker(job: ColumnJob, source: Source, target: Path) -> _Done:
    with using_threads(1):  # Dask already runs a file on every core
        return _extend_file(job, source, target)
