"""Copying a file's rows as typed, with new columns computed a batch at a time."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from geoknn.columns import folded, unused_name
from geoknn.errors import GeoKNNError, Option, notices_once, sample_of
from geoknn.geometry.crs import EXAMPLE_CRS, WGS84
from geoknn.geometry.places import EXAMPLE_COORDINATES
from geoknn.io import tables
from geoknn.io.geometry import points_at
from geoknn.io.outputs import check_outputs
from geoknn.io.paths import TABLE_EXTENSIONS, extension
from geoknn.io.reading import Source
from geoknn.io.workbook_writing import check_row_count
from geoknn.io.writing import LAYER_EXTENSIONS, write_batches


@dataclass(frozen=True)
class ColumnJob:
    """The columns to add to a file, and how to compute them.

    Parameters
    ----------
    compute : callable
        From a batch, as `Source.places_in` gives it, to a frame with a row for each of its rows.
    attributes : mapping of column to dtype
        The columns that `compute` needs, as in ``fitted[names].dtypes``.
    places : bool
        False for data that has no places.
    estimates : collection of new columns
        If these are empty in every row, the job fails and its target stays as it was.
    """

    compute: Callable[[pd.DataFrame], pd.DataFrame]
    attributes: Mapping[Hashable, Any] = field(default_factory=dict)
    places: bool = True
    estimates: Collection[Hashable] = ()


def check_job(
    source: Source,
    target: str | Path | None,
    new_columns: Iterable[Hashable],
    attributes: Mapping[Hashable, Any] | None = None,
    *,
    places: bool = True,
) -> None:
    """Refuse now what `extend` would refuse after the model has been fitted."""
    check_outputs([(target, TABLE_EXTENSIONS)], [source.path])
    if places:
        source.require_places()
    source.require_columns(attributes or {})
    with source.explained():
        _check_clashes(source.columns, new_columns)
        if target and extension(target) in LAYER_EXTENSIONS:
            tables.check_names(map(str.lower, source.columns))
        if target and extension(target) == ".xlsx":
            check_row_count(source.storage.batches())
            source.storage.whole()


@notices_once()
def extend(
    source: Source,
    target: str | Path,
    job: ColumnJob,
    progress: Callable[[int, int | None], None] | None = None,
    *,
    whole_job: bool = True,
) -> tuple[int, bool]:
    """Write the source's rows to `target` with the new columns.

    Returns the number of rows, and whether any has an estimate. Unless it is the `whole_job`, a
    file may have no rows or no estimates. `progress` gets the rows done, and the total if known.
    """
    check_job(source, target, (), dict(job.attributes), places=job.places)
    if whole_job:
        source.require_rows()
    add_shapes = job.places and extension(target) in LAYER_EXTENSIONS
    is_text = extension(target) not in (".parquet", ".xlsx", *LAYER_EXTENSIONS)
    done = 0
    estimated = not job.estimates

    def extended() -> Iterator[pa.Table]:
        nonlocal done, estimated
        for batch, frame in source.batches(job.attributes, job.places):
            new = job.compute(frame)
            with source.explained():
                _check_clashes(source.columns, new.columns)
            estimated = estimated or bool(new[list(job.estimates)].notna().any(axis=None))
            if is_text and not source.storage.has_types:  # so that the file has one decimal mark
                batch = source.parser.with_decimal_points(
                    batch, _read_as_numbers(source, job, frame)
                )
            yield _widened(source, batch, tables.from_frame(new), frame if add_shapes else None)
            done += len(batch)
            if progress:
                progress(done, source.storage.row_count)
        if whole_job and not estimated:
            refuse_empty_result(source)

    write_batches(extended(), target)
    return done, estimated


def refuse_empty_result(source: Source) -> NoReturn:
    """Fail a job in which no row got an estimate."""
    with source.explained():
        message = (
            "No row could be estimated. Are longitude and latitude swapped, or is the CRS wrong?\n"
            "Set {} or {} rightly, or raise {}."
        )
        raise GeoKNNError(message, EXAMPLE_COORDINATES, EXAMPLE_CRS, Option("max_distance"))


def _read_as_numbers(source: Source, job: ColumnJob, frame: pd.DataFrame) -> list[str]:
    """The file's columns that the job has read into `frame` as numbers."""
    numbers = [name for name in dict(job.attributes) if frame[name].dtype.kind in "iuf"]
    return [*map(source.find, numbers), *(source.locator.columns if job.places else ())]


def _widened(source: Source, batch: pa.Table, new: pa.Table, frame: Any) -> pa.Table:
    """The batch with the new columns, and with the places in `frame` if it has no geometry."""
    if source.folder:  # these stay in the names of the output's folders
        batch = batch.drop_columns(source.storage.from_folder_names)
    for column, cells in zip(new.schema, new.columns, strict=True):
        batch = batch.append_column(column, cells)
    if name := tables.main_shapes(batch):
        if source.crs is not None and source.locator.columns == (name,):  # the user overrode it
            return tables.with_wkb(batch, name, batch[name], source.crs.to_json())
        return batch
    if frame is None:
        return batch
    if isinstance(frame, gpd.GeoDataFrame):
        shapes = frame.geometry
    else:
        shapes = points_at(frame.longitude.to_numpy(), frame.latitude.to_numpy(), WGS84)
    is_wkt = source.locator.columns == ("geometry",) and not source.locator.has_coordinates
    name = "geometry" if is_wkt else unused_name("geometry", batch.column_names)
    return tables.with_shapes(batch, name, shapes)


def _check_clashes(columns: Iterable[str], new_columns: Iterable[Hashable]) -> None:
    new = set(map(folded, new_columns))
    if clashes := [name for name in columns if folded(name) in new]:
        raise GeoKNNError(
            f"It already has {sample_of(clashes)}, which the results would overwrite. "
            "Rename or remove that column."
        )
