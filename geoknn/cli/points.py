"""What ``predict`` and ``label`` share: fitting on points, explaining, and checking."""

from argparse import Namespace
from collections import ChainMap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from geoknn.cli.files import Files
from geoknn.cli.parser import given
from geoknn.cli.report import Report, say
from geoknn.columns import find_column
from geoknn.errors import GeoKNNError
from geoknn.io.extending import Extension, batches_of
from geoknn.io.tables import from_frame
from geoknn.io.writing import write_batches
from geoknn.jobs.evaluation import evaluate
from geoknn.points.folds import SpatialKFold

KEYWORDS = (
    *("n_neighbors", "kernel", "power", "scales", "attribute_metric", "categories"),
    *("method", "target", "priors", "bandwidth", "max_distance", "n_jobs"),
)
_EXPLAINED_AT_ONCE = 10_000
_BAR = 30


def keywords_of(args: Namespace) -> dict[str, Any]:
    """The estimator's keywords that were given as flags."""
    keywords = given(args, *KEYWORDS)
    if choices := keywords.get("categories"):
        words = [choice for choice in choices if not isinstance(choice, dict)]
        if words and len(choices) > 1:
            raise GeoKNNError(f"Name the column in --categories, as in cut={words[0]}.")
        keywords["categories"] = words[0] if words else dict(ChainMap(*choices))
    return keywords


class PointsCommand:
    """The known points, the places to estimate, and the steps that both commands take."""

    def __init__(self, args: Namespace, report: Report, suffixes: list[str]) -> None:
        self.args, self.report, self.files = args, report, Files(args, report)
        self.folds = SpatialKFold(
            **{"buffer": "auto"} | given(args, "n_splits", "block_size", "buffer")
        )
        main = self.files.main
        self.has_places = main.coordinates is not None
        self.leaves_out = (
            not args.at
            or _same_file(args.at, args.file)
            and not args.locate
            and (getattr(args, "at_layer", None) in (None, main.layer))
        )
        self._check_flags()
        with report.step():
            self._read()
            self.at = main if self.leaves_out else self.files.at or main
            self.new_columns = [f"{args.column}_{suffix}" for suffix in suffixes]
            self.files.check_results(self.at, self.new_columns, self.types, self.has_places)
            if args.map:
                self.files.map_options.check_columns()

    def place_options(self) -> dict[str, Any]:
        """The keywords that tell an estimator which columns of X to use."""
        return {"attributes": list(self.types), "coordinates": "auto" if self.has_places else None}

    def fit(self, model: Any) -> None:
        """Fit, and say what was chosen."""
        with self.report.step():
            model.fit(self.X, self.y, self.weights)
        chosen = {"k": "n_neighbors_", "method": "method_", "target": "target_"}
        found = [f"{n} {getattr(model, a)}" for n, a in chosen.items() if hasattr(model, a)]
        say(", ".join([f"fitted {len(model.training_.rows):,} rows", *found]) + ".")
        if self.leaves_out and (self.args.output or self.args.explain):
            say(
                "these are the fitted rows, so each is estimated without its own value (leave-one-out)."
            )

    def write_results(
        self,
        columns: Callable[[pd.DataFrame | None], pd.DataFrame],
        left_out: Callable[[], pd.DataFrame] | None = None,
    ) -> None:
        """Write the output. The fitted rows' columns come from `left_out`, or ``columns(None)``."""
        if not self.args.output:
            return
        compute: Callable[[pd.DataFrame], pd.DataFrame] = columns
        if self.leaves_out:
            with self.report.step():
                results = left_out() if left_out else columns(None)
            compute = lambda batch: results.iloc[batch.index]  # noqa: E731
        job = Extension(compute, self.types, self.has_places, self.new_columns[:1])
        self.files.write_results(self.at, job)

    def write_comparables(self, model: Any) -> None:
        """Write each place's comparables, with rows counted from 1 or named by --id."""
        if self.args.explain:
            with self.report.step():
                write_batches(self._comparables(model), self.args.explain)
            say(f"wrote {self.args.explain}.")

    def mapped_places(self) -> pd.DataFrame | None:
        """The places to estimate on a map, with their names."""
        named = dict.fromkeys(getattr(self.args, "at_name", ()), "str")
        return None if self.leaves_out else self.at.places(named | self.types)

    def check(self, models: dict[str, Any], fitted: Any) -> None:
        """Print the cross-validated errors of the models, and a fitted k-NN's error for each k."""
        by_k = fitted.errors_by_k() if fitted is not None else None
        if self.args.plot and by_k is not None:
            from geoknn.maps.plots import plot_errors_by_k

            plot_errors_by_k(by_k, self.args.plot)
            say(f"wrote {self.args.plot}.")
        if not self.args.check:
            return
        with self.report.step():
            table = evaluate(models, self.X, self.y, self.weights, spatial_folds=self.folds)
        self.report.table("Errors on held-out rows (spatial: whole blocks, with a buffer)", table)
        if by_k is not None:
            errors = by_k.iloc[:, 0]
            bars = [("#" * round(_BAR * e / (errors.max() or 1))).ljust(_BAR) for e in errors]
            table = by_k.rename_axis(columns=None).reset_index().assign(**{"": bars})
            self.report.table("Leave-one-out error for each k", table)
            if self.types:
                self.report.table("What attributes are worth", fitted.feature_scales_.reset_index())

    def _read(self) -> None:
        args, main = self.args, self.files.main
        is_label = args.command == "label"
        numbers = [name for name in (None if is_label else args.column, args.weight) if name]
        self.X = main.table(
            numbers, args.attributes + [args.column] * is_label, places=self.has_places
        )
        with main.explained():
            column = {
                name: find_column(self.X.columns, name)
                for name in filter(None, [args.column, args.weight, args.id, *args.attributes])
            }
        self.y = self.X[column[args.column]]
        self.weights = self.X[column[args.weight]] if args.weight else None
        self.types = {column[name]: self.X[column[name]].dtype for name in args.attributes}

    def _check_flags(self) -> None:
        for name in ("raster", "regions", "map"):
            if getattr(self.args, name, None) and not self.has_places:
                raise GeoKNNError(
                    f"--{name} needs places, so it cannot go with --coordinates none."
                )
            if getattr(self.args, name, None) and self.args.attributes and name != "map":
                raise GeoKNNError(f"--{name} is drawn from location alone. Leave out --attributes.")

    def _comparables(self, model: Any) -> Iterator[pa.Table]:
        known_ids = self._ids(self.files.main.storage.whole(), 0)
        if self.leaves_out:
            yield _named(model.explain(), known_ids, known_ids)
            return
        for batch, places in batches_of(self.at, self.types, self.has_places):
            ids = self._ids(batch, places.index.start)
            for first in range(0, max(len(places), 1), _EXPLAINED_AT_ONCE):
                table = model.explain(places.iloc[first : first + _EXPLAINED_AT_ONCE])
                yield _named(table, ids[first:], known_ids)

    def _ids(self, batch: pa.Table, start: int) -> Any:
        try:
            return batch[find_column(batch.column_names, self.args.id)]
        except GeoKNNError:
            return pa.array(range(start + 1, start + 1 + len(batch)), pa.int64())


def _named(comparables: pd.DataFrame, place_ids: Any, row_ids: Any) -> pa.Table:
    table = from_frame(comparables)
    table = table.set_column(0, "place", place_ids.take(table["place"]))
    return table.set_column(1, "row", row_ids.take(table["row"]))


def _same_file(one: str, other: str) -> bool:
    return one == other or (
        Path(one).exists() and Path(other).exists() and Path(one).samefile(other)
    )
