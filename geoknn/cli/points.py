"""What ``predict`` and ``label`` share: fitting on points, explaining, and checking."""

from argparse import Namespace
from collections import ChainMap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geoknn.cli.estimates import Estimates
from geoknn.cli.files import Files
from geoknn.cli.flags import REGION_FLAGS, flag, used
from geoknn.cli.parser import given
from geoknn.cli.report import Report, say, say_written
from geoknn.columns import find_column, folded
from geoknn.errors import GeoKNNError
from geoknn.export.streaming import ColumnJob
from geoknn.io.dialect.parser import ANY_NUMBERS
from geoknn.io.reading import Source
from geoknn.io.tables import from_frame
from geoknn.io.writing import write_batches

KEYWORDS = (
    *("n_neighbors", "kernel", "power", "scales", "attribute_metric", "categories"),
    *("method", "target", "outliers", "priors", "bandwidth", "max_distance", "n_jobs"),
)
_EXPLAINED_AT_ONCE = 10_000  # places, each of which gives k rows
_BAR = 30  # letters in the longest bar of the chart of errors
_FOLDS = {
    "later": "later: each from earlier dates",
    "spatial": "spatial: whole blocks, with a buffer",
}


def keywords_of(args: Namespace) -> dict[str, Any]:
    """The estimator's keywords that were given as flags."""
    keywords = given(args, *KEYWORDS)
    if "power" in keywords and keywords.get("kernel") != "distance":
        raise GeoKNNError("--power needs --kernel distance too.")
    if choices := keywords.get("categories"):
        words = [choice for choice in choices if not isinstance(choice, dict)]
        if words and len(choices) > 1:
            raise GeoKNNError(f"Name the column in --categories, as in cut={words[0]}.")
        keywords["categories"] = words[0] if words else dict(ChainMap(*choices))
    return keywords


class PointsCommand:
    """The known points, the places to estimate, and the steps that both commands take."""

    def __init__(self, args: Namespace, report: Report, more_columns: list[str]) -> None:
        """`more_columns` is what the results have besides the estimate and the status."""
        self.args = args
        self.report = report
        self.files = Files(args, report)
        self.has_places = self.files.main.coordinates is not None
        self._check_flags()
        with report.step():
            self._read_known()
            self.at = self._places_to_estimate()
            self.leaves_out = self.at is self.files.main
            new = [f"{self.y.name}_{column}" for column in ("estimate", "status", *more_columns)]
            self._choose_columns_of_at()
            self.files.check_results(self.at, new, self.at_types, self.has_places)
            self.folds = self._folds() if args.check else None
            self.look = vars(self.files.map_options) if args.map else {}

    def fit(self, model: Any) -> None:
        """Fit, and say what was chosen."""
        with self.report.step():
            self._with_columns(model).fit(self.X, self.y, self.weights, self.ids)
        chosen = {"k": "n_neighbors_", "method": "method_", "target": "target_"}
        found = [f"{name} {vars(model)[key]}" for name, key in chosen.items() if key in vars(model)]
        rows = f"{model.n_samples_fit_:,} rows"
        if (groups := model.training_.group_count) < model.n_samples_fit_:
            rows += f" in {groups:,} groups"
        say(", ".join([f"fitted {rows}", *found]) + ".")
        if self.leaves_out and used(self.args, "output", "explain"):
            say("each fitted row is estimated without its own value (leave-one-out).")

    def write_estimates(self, model: Any, interval: float | None = None) -> None:
        """Write whichever of the raster, the rows and the comparables were asked for."""
        self.files.write_raster(model)
        if self.args.output:
            estimates = self._estimates(model, interval)
            compute = partial(_prefixed, f"{self.y.name}_", estimates.frame)
            job = ColumnJob(compute, self.at_types, self.has_places, [f"{self.y.name}_estimate"])
            self.files.write_results(self.at, job)
        if self.args.explain:
            with self.report.step():
                write_batches(self._comparables(model), self.args.explain)
            say_written(self.args.explain, "the comparables")

    def write_map(self, draw: Callable[..., Any], model: Any) -> None:
        """Draw the known places and those to estimate, with one of the library's map functions."""
        at = None
        if not self.leaves_out or used(self.args, "as_of"):
            at = self.files.mapped_places(self.at, self.at_types)
        if at is not None:
            with self.report.step():
                at, rows = self._estimates(model).asked(at)
            draw = partial(draw, leave_out=rows)
        self.files.write_map(lambda: draw(model, self.X, self.y, at, **self.look))

    def check(self, models: dict[str, Any], knn: Any) -> None:
        """Print the cross-validated errors of the models, and a fitted k-NN's error for each k."""
        with self.report.step():
            by_k = knn.errors_by_k()
        if self.args.plot:
            from geoknn.maps.plots import plot_errors_by_k

            plot_errors_by_k(by_k, self.args.plot)
            say_written(self.args.plot)
        if not self.args.check:
            return
        from geoknn.model_selection.evaluation import evaluate

        with self.report.step():
            models = {name: self._with_columns(model) for name, model in models.items()}
            table = evaluate(
                models, self.X, self.y, self.weights, groups=self.ids, spatial_folds=self.folds
            )
        _show_errors(self.report, table)
        self.report.table("Leave-one-out error for each k", _with_bars(by_k))
        if self.types:
            self.report.table("What attributes are worth", knn.feature_scales_.reset_index())

    def _with_columns(self, model: Any) -> Any:
        """The model, told which columns of X to use."""
        coordinates = "auto" if self.has_places else None
        return model.set_params(attributes=list(self.types), coordinates=coordinates)

    def _estimates(self, model: Any, interval: float | None = None) -> Estimates:
        refitted = None
        if getattr(self.args, "model", "knn") != "knn":
            refitted = partial(_refitted, model, self.X, self.y)
        as_of = getattr(self.args, "as_of", None)
        known = self.known_by.get("value"), self.known_by.get("id")
        return Estimates(model, *known, self.leaves_out, as_of, interval, refitted)

    def _check_flags(self) -> None:
        args = self.args
        if not self.has_places and (drawn := used(args, "raster", "regions", "map")):
            raise GeoKNNError(f"{flag(drawn[0])} needs places. Leave out --coordinates none.")
        if not self.has_places and not args.attributes:
            raise GeoKNNError("--coordinates none needs --attributes too.")
        if args.attributes and (drawn := used(args, "raster", *REGION_FLAGS)):
            raise GeoKNNError(f"{flag(drawn[0])} goes by location alone. Leave out --attributes.")
        if folded(args.column) in map(folded, args.attributes):
            raise GeoKNNError(f"{args.column!r} is the answer. Leave it out of --attributes.")

    def _folds(self) -> Any:
        """The blocks of --check, refused now if the places are too few for them."""
        from geoknn.model_selection.folds import SpatialKFold

        folding = given(self.args, "n_splits", "block_size", "buffer")
        folding.setdefault("buffer", "auto")
        folds = SpatialKFold(**folding)
        if self.has_places:
            next(folds.split(self.X))
        return folds

    def _read_known(self) -> None:
        args = self.args
        main = self.files.main
        main.require_rows()
        choices = keywords_of(args).get("categories")
        categorical = list(map(folded, choices)) if isinstance(choices, dict) else []
        self.X = main.table(places=self.has_places)
        self.y = main.labels(args.column) if args.command == "label" else main.numbers(args.column)
        self.weights = main.numbers(args.weight) if args.weight else None
        self.types: dict[Any, Any] = {}
        for name in args.attributes:
            column = main.column(name, strict=folded(name) not in categorical)
            self.X[column.name] = column
            self.types[column.name] = column.dtype
        self.ids = main.labels(args.id) if args.id else None
        if not self._dates and (timed := used(args, "as_of", "index")):
            raise GeoKNNError(f"{flag(timed[0])} needs a column of dates among the --attributes.")

    @property
    def _dates(self) -> list[Any]:
        return [name for name, dtype in self.types.items() if dtype.kind == "M"]

    def _places_to_estimate(self) -> Source:
        """The fitted file itself, unless --at names other places."""
        main, at = self.files.main, self.files.at
        if at is None:
            return main
        if not _same_file(self.args.at, self.args.file):
            return at
        other_layer = at.layer not in (None, main.layer)
        other_columns = at.coordinates != "auto" and at.locator.columns != main.locator.columns
        return at if other_layer or other_columns else main

    def _choose_columns_of_at(self) -> None:
        """Its attributes, of which a date may be absent, and what would show a fitted row in it."""
        at = self.files.sample(self.at)
        absent = [name for name in self._dates if not at.has(name)]
        self.at_types = {name: dtype for name, dtype in self.types.items() if name not in absent}
        self.known_by = {}
        is_text = self.args.command == "label" and self.y.dtype.kind != "b"
        for role, column, dtype in (
            ("value", self.y, "str" if is_text else ANY_NUMBERS),
            ("id", self.ids, "str"),
        ):
            if column is not None and not self.leaves_out and at.has(column.name):
                self.known_by[role] = column.name
                self.at_types.setdefault(column.name, dtype)

    def _comparables(self, model: Any) -> Iterator[pa.Table]:
        known_ids = self._ids(self.files.main.storage.whole(), 0)
        top = {"top": self.args.top} if used(self.args, "top") else {}
        if self.leaves_out and not used(self.args, "as_of"):
            yield _named(model.explain(**top), known_ids, known_ids)
            return
        estimates = self._estimates(model)
        for batch, frame in self.at.batches(self.at_types, self.has_places):
            ids = self._ids(batch, frame.index.start)
            for first in range(0, max(len(frame), 1), _EXPLAINED_AT_ONCE):
                places, rows = estimates.asked(frame.iloc[first : first + _EXPLAINED_AT_ONCE])
                yield _named(model.explain(places, **top, leave_out=rows), ids[first:], known_ids)

    def _ids(self, batch: pa.Table, start: int) -> Any:
        if self.args.id and folded(self.args.id) in map(folded, batch.column_names):
            return batch[find_column(batch.column_names, self.args.id)]
        return pa.array(np.arange(len(batch)) + start + 1)


def _refitted(model: Any, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    from geoknn.model_selection.evaluation import left_out_frame  # which is slow to import

    return left_out_frame(model, X, y)


def _prefixed(prefix: str, predict: Callable[..., Any], batch: pd.DataFrame) -> pd.DataFrame:
    return predict(batch).add_prefix(prefix)


def _show_errors(report: Report, table: pd.DataFrame) -> None:
    """The usual measures, and then any in a valuer's terms, which would not fit beside them."""
    kinds = "; ".join(text for name, text in _FOLDS.items() if name in set(table["folds"]))
    valuers = table.loc[:, "median_error_pct":].columns if "median_error_pct" in table else []
    title = f"Errors on held-out rows ({kinds})" if kinds else "Errors on held-out rows"
    report.table(title, table.drop(columns=valuers))
    if len(valuers):
        title = "The same in a valuer's terms (coverage is of 90% intervals)"
        report.table(title, table[["model", "folds", *valuers]])


def _with_bars(by_k: pd.DataFrame) -> pd.DataFrame:
    errors = by_k.iloc[:, 0]
    bars = [("#" * round(_BAR * error / (errors.max() or 1))).ljust(_BAR) for error in errors]
    return by_k.rename_axis(columns=None).reset_index().assign(**{"": bars})


def _named(comparables: pd.DataFrame, place_ids: Any, row_ids: Any) -> pa.Table:
    for name, dates in comparables.select_dtypes("datetime").items():
        if dates.equals(dates.dt.normalize()):  # then a report should show no times
            comparables[name] = dates.astype("date32[pyarrow]")
    table = from_frame(comparables)
    for name, ids in (("place", place_ids), ("row", row_ids)):
        table = table.set_column(table.column_names.index(name), name, ids.take(table[name]))
    return table


def _same_file(one: str, other: str) -> bool:
    paths = Path(one), Path(other)
    return one == other or (all(map(Path.exists, paths)) and paths[0].samefile(paths[1]))
