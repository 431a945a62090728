"""Copying a file's rows exactly as typed, with new columns computed a batch at a time."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from geoknn.columns import find_column, folded
from geoknn.errors import GeoKNNError, notices_once, sample_of
from geoknn.io import tables
from geoknn.io.geometry import points_at
from geoknn.io.paths import TABLE_EXTENSIONS, check_outputs, extension
from geoknn.io.reading import Source
from geoknn.io.workbooks import check_row_count
from geoknn.io.writing import LAYER_EXTENSIONS, write_batches
from geoknn.places import WGS84


def check_extension(
    source: Source,
    target: str | Path,
    new_columns: Iterable[Hashable],
    attributes: Iterable[Hashable] = (),
    *,
    places: bool = True,
) -> None:
    """Refuse now what `extend` would refuse after the model has been fitted."""
    check_outputs([(target, TABLE_EXTENSIONS)], [source.path])
    if places:
        source.require_places()
    with source.explained():
        for name in attributes:
            find_column(source.columns, name)
        _check_clashes(source.columns, new_columns)
        if extension(target) in LAYER_EXTENSIONS:
            tables.check_names(map(str.lower, source.columns))
        if extension(target) == ".xlsx":
            check_row_count(source.storage.batches())
            source.storage.whole()


@notices_once()
def extend(
    source: Source,
    target: str | Path,
    compute: Callable[[pd.DataFrame], pd.DataFrame],
    *,
    attributes: Mapping[Hashable, Any] | None = None,
    places: bool = True,
    estimates: Collection[Hashable] = (),
    progress: Callable[[int, int | None], None] | None = None,
) -> int:
    """Write the source's rows to `target` with the columns that `compute` gives; count them.

    Parameters
    ----------
    compute : callable
        From a batch, as `Source.places_in` gives it, to a frame with a row for each of its rows.
    attributes : mapping of column to dtype, optional
        The columns that `compute` needs, as in ``fitted[names].dtypes``.
    places : bool
        False for data that has no places.
    estimates : collection of new columns
        If these are empty in every row, raise an error and leave `target` as it was.
    progress : callable, optional
        Called after each batch with the rows done, and the total if it is known.
    """
    wanted = dict({} if attributes is None else attributes)
    check_extension(source, target, (), wanted, places=places)
    add_shapes = places and extension(target) in LAYER_EXTENSIONS
    done = 0

    def extended() -> Iterator[pa.Table]:
        nonlocal done
        estimated = not estimates
        for batch, frame in _batches(source, wanted, places):
            new = compute(frame)
            with source.explained():
                _check_clashes(source.columns, new.columns)
            estimated = estimated or bool(new[list(estimates)].notna().any(axis=None))
            yield _widened(source, batch, tables.from_frame(new), frame if add_shapes else None)
            done += len(batch)
            if progress:
                progress(done, source.storage.row_count)
        if not estimated:
            with source.explained():
                raise GeoKNNError(
                    "No row could be estimated. Are longitude and latitude swapped, or is the CRS "
                    "wrong? Set coordinates=('lon', 'lat') or crs='EPSG:2154' as they should be."
                )

    write_batches(extended(), target)
    return done


def _batches(
    source: Source, attributes: Mapping[Hashable, Any], places: bool
) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
    start = 0
    with source.explained():
        for batch in source.storage.batches():
            if not len(batch):
                raise GeoKNNError("It has a header but no rows.")
            yield batch, source.places_in(batch, start, attributes, places)
            start += len(batch)


def _widened(source: Source, batch: pa.Table, new: pa.Table, frame: Any) -> pa.Table:
    """The batch with the new columns, and with the places in `frame` if it has no geometry."""
    for field, cells in zip(new.schema, new.columns, strict=True):
        batch = batch.append_column(field, cells)
    if name := tables.main_shapes(batch):
        overridden = source.crs is not None and source.locator.columns == (name,)
        return (
            tables.with_wkb(batch, name, batch[name], source.crs.to_json()) if overridden else batch
        )
    if frame is None:
        return batch
    if isinstance(frame, gpd.GeoDataFrame):
        shapes = frame.geometry
    else:
        shapes = points_at(frame.longitude.to_numpy(), frame.latitude.to_numpy(), WGS84)
    is_wkt = source.locator.columns == ("geometry",)
    name = "geometry" if is_wkt else tables.unused_name("geometry", batch.column_names)
    return tables.with_shapes(batch, name, shapes)


def _check_clashes(columns: Iterable[str], new_columns: Iterable[Hashable]) -> None:
    new = set(map(folded, new_columns))
    if clashes := [name for name in columns if folded(name) in new]:
        raise GeoKNNError(
            f"It already has {sample_of(clashes)}, which the results would overwrite. "
            "Rename or remove that column."
        )
