"""What is written of a model on points, whether it has just been fitted or is loaded."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from geoknn.base import FittedData
from geoknn.cli.estimates import Estimates
from geoknn.cli.files import Files
from geoknn.cli.flags import REGION_FLAGS, flag, used
from geoknn.cli.report import counted, wrote
from geoknn.columns import find_column, folded
from geoknn.errors import GeoKNNError
from geoknn.export.streaming import ColumnJob
from geoknn.io.dialect.parser import ANY_NUMBERS
from geoknn.io.paths import TABLE_EXTENSIONS, extension
from geoknn.io.reading import Source
from geoknn.io.tables import from_frame
from geoknn.io.writing import write, write_batches
lazy from geoknn.export.regions import regions
lazy from geoknn.maps.estimate import estimate_map
lazy from geoknn.maps.plots import plot_price_index
lazy from geoknn.maps.region import region_map

_EXPLAINED_AT_ONCE = 4_000  # places, each of which gives k rows or more


class Columns(NamedTuple):
    """The columns of a fit to points. `types` has the attributes, with what they are read as."""

    target: Any
    id: Any
    types: Mapping[Any, Any]
    has_places: bool
    are_labels: bool
    is_target_text: bool


class PointResults:
    """The places to estimate, checked before any fit. `fitted` gives the fitted rows if needed."""

    def __init__(
        self, files: Files, at: Source | None, columns: Columns, fitted: Callable[[], FittedData]
    ) -> None:
        self.args = files.args
        self.report = files.report
        self.files = files
        self.at = at
        self.columns = columns
        self.leaves_out = at is files.main
        self._fitted = fitted
        self._interval = getattr(self.args, "interval", None)
        self._check_flags()
        if at is not None:
            self._choose_columns_of(files.sample(at))
            parts = ["estimate", "status"]
            if columns.are_labels:
                parts.append("probability")
            elif self._interval:
                parts += ["low", "high"]
            new = [f"{columns.target}_{part}" for part in parts]
            files.check_results(at, new, self._at_types, columns.has_places)
        self._look = vars(files.map_options) if self.args.map else {}

    def write(self, model: Any) -> None:
        """Write all that was asked for."""
        args = self.args
        at = self.at
        self.files.write_raster(model)
        if at is not None and args.output:
            prefix = f"{self.columns.target}_"
            compute = partial(_prefixed, prefix, self._estimates(model).frame)
            job = ColumnJob(compute, self._at_types, self.columns.has_places, [f"{prefix}estimate"])
            self.files.write_results(at, job)
        if at is not None and args.explain:
            with self.report.step():
                write_batches(self._comparables(model, at), args.explain)
            self.files.announce(wrote(args.explain, "the comparables"))
        if used(args, "index"):
            with self.report.step():
                self._write_index(model)
        drawn = self._regions(model) if used(args, *REGION_FLAGS) else None
        if args.map:
            self._write_map(model, drawn)

    def _check_flags(self) -> None:
        args = self.args
        columns = self.columns
        if not columns.has_places and (drawn := used(args, "raster", "regions", "map")):
            raise GeoKNNError(
                f"{flag(drawn[0])} needs places, and a fit without --coordinates none."
            )
        if columns.types and (drawn := used(args, "raster", *REGION_FLAGS)):
            raise GeoKNNError(f"{flag(drawn[0])} goes by location alone. Fit without --attributes.")
        if not self._dates and (timed := used(args, "as_of", "index")):
            raise GeoKNNError(f"{flag(timed[0])} needs a column of dates among the --attributes.")

    @property
    def _dates(self) -> list[Any]:
        types = self.columns.types.items()
        return [name for name, dtype in types if pd.api.types.is_datetime64_any_dtype(dtype)]

    def _choose_columns_of(self, at: Source) -> None:
        """Its attributes, of which a date may be absent, and what would show a fitted row in it."""
        columns = self.columns
        absent = [name for name in self._dates if not at.has(name)]
        self._at_types = {name: t for name, t in columns.types.items() if name not in absent}
        self._at_target = self._at_id = None
        if self.leaves_out:
            return
        if columns.target is not None and at.has(columns.target):
            self._at_target = columns.target
            dtype = "str" if columns.is_target_text else ANY_NUMBERS
            self._at_types.setdefault(columns.target, dtype)
        if columns.id is not None and at.has(columns.id):
            self._at_id = columns.id
            self._at_types.setdefault(columns.id, "str")

    def _estimates(self, model: Any) -> Estimates:
        as_of = getattr(self.args, "as_of", None)
        return Estimates(
            model, self._at_target, self._at_id, self.leaves_out, as_of, self._interval
        )

    def _comparables(self, model: Any, at: Source) -> Iterator[pa.Table]:
        known_ids = self._known_ids(model)
        top = {"top": self.args.top} if used(self.args, "top") else {}
        if self.leaves_out and not used(self.args, "as_of"):
            yield _named(model.explain(**top), known_ids, known_ids)
            return
        estimates = self._estimates(model)
        for batch, frame in at.batches(self._at_types, self.columns.has_places):
            ids = self._ids(batch, frame.index.start)
            for first in range(0, max(len(frame), 1), _EXPLAINED_AT_ONCE):
                places, rows = estimates.asked(frame.iloc[first : first + _EXPLAINED_AT_ONCE])
                yield _named(model.explain(places, **top, leave_out=rows), ids[first:], known_ids)

    def _known_ids(self, model: Any) -> Any:
        """What names each fitted row: its id, or else its number."""
        if self.args.command != "apply":
            return self._ids(self.files.main.storage.whole(), 0)
        ids = self._fitted().groups
        return pa.array(np.arange(len(model.row_status_)) + 1 if ids is None else ids)

    def _ids(self, batch: pa.Table, start: int) -> Any:
        name = self.columns.id
        if name is not None and folded(name) in map(folded, batch.column_names):
            return batch[find_column(batch.column_names, name)]
        return pa.array(np.arange(len(batch)) + start + 1)

    def _write_index(self, model: Any) -> None:
        period = self.args.period
        index = model.price_index(period) if period else model.price_index()
        for path in self.args.index:
            if extension(path) in TABLE_EXTENSIONS:
                write(index.set_axis(index.index.astype(str)).reset_index(), path)
            else:
                plot_price_index(index, str(self.columns.target), path)
            self.files.announce(wrote(path, "the price index"))

    def _regions(self, model: Any) -> Any:
        args = self.args
        files = self.files
        with self.report.step():
            drawn = regions(model, files.within, units=files.units, min_area=args.min_area)
            if args.regions:
                write(drawn, args.regions)
                files.announce(wrote(args.regions, counted(len(drawn), "region")))
        return drawn

    def _write_map(self, model: Any, regions: Any) -> None:
        """Draw the known places and those to estimate."""
        draw: Any = estimate_map
        if self.columns.are_labels:
            draw = partial(region_map, regions=regions)
        at = rows = None
        if self.at is not None and (not self.leaves_out or used(self.args, "as_of")):
            with self.report.step():
                at = self.files.mapped_places(self.at, self._at_types)
                at, rows = self._estimates(model).asked(at)
        X, y, *_ = self._fitted()
        y = y.rename(self.columns.target)
        self.files.write_map(lambda: draw(model, X, y, at, leave_out=rows, **self._look))


def _prefixed(prefix: str, predict: Callable[..., Any], batch: pd.DataFrame) -> pd.DataFrame:
    return predict(batch).add_prefix(prefix)


def _named(comparables: pd.DataFrame, place_ids: Any, row_ids: Any) -> pa.Table:
    for name, dates in comparables.select_dtypes("datetime").items():
        if dates.equals(dates.dt.normalize()):  # then a report should show no times
            comparables[name] = dates.astype("date32[pyarrow]")
    table = from_frame(comparables)
    for name, ids in (("place", place_ids), ("row", row_ids)):
        table = table.set_column(table.column_names.index(name), name, ids.take(table[name]))
    return table
