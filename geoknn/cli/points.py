"""What ``predict`` and ``label`` share: reading points, fitting to them, and checking."""

from argparse import Namespace
from collections import ChainMap
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from geoknn.base import FittedData
from geoknn.cli.files import Files
from geoknn.cli.flags import used
from geoknn.cli.parser import given
from geoknn.cli.point_results import Columns, PointResults
from geoknn.cli.report import Report, say, wrote
from geoknn.columns import folded
from geoknn.errors import GeoKNNError
from geoknn.io.reading import Source
lazy from geoknn.maps.plots import plot_errors_by_k
lazy from geoknn.model_selection.evaluation import evaluate
lazy from geoknn.model_selection.folds import SpatialKFold

KEYWORDS = (
    *("n_neighbors", "kernel", "power", "scales", "attribute_metric", "categories"),
    *("method", "target", "outliers", "priors", "bandwidth", "max_distance", "n_jobs"),
)
_BAR = 30  # letters in the longest bar of the chart of errors
_METHODS = {
    "mean": "a weighted mean of",
    "median": "a weighted median of",
    "linear": "a plane fitted to",
    "kriging": "kriged from",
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

    def __init__(self, args: Namespace, report: Report) -> None:
        self.args = args
        self.report = report
        self.files = Files(args, report)
        self.has_places = self.files.main.coordinates is not None
        self._check_flags()
        with report.step():
            self._read_known()
            are_labels = args.command == "label"
            columns = Columns(
                target=self.y.name,
                id=None if self.ids is None else self.ids.name,
                types=self.types,
                has_places=self.has_places,
                are_labels=are_labels,
                is_target_text=are_labels and self.y.dtype.kind != "b",
            )
            known = partial(FittedData, self.X, self.y, self.weights, self.ids)
            self.results = PointResults(self.files, self._places_to_estimate(), columns, known)
            self.folds = self._folds() if args.check else None

    def fit(self, model: Any) -> None:
        """Fit, and say what was chosen."""
        with self.report.step():
            self._with_columns(model).fit(self.X, self.y, self.weights, self.ids)
        rows = f"{model.n_rows_fit_:,} rows"
        if (groups := model.training_.group_count) < model.n_rows_fit_:
            rows += f" in {groups:,} groups (rows that repeat one another, or share an --id)"
        say(f"fitted {rows}.{_choices(model)}")
        if self.results.leaves_out and used(self.args, "output", "explain"):
            say("each fitted row is estimated without its own value (leave-one-out).")

    def finish(self, model: Any, knn: Any, compared: dict[str, Any]) -> None:
        """Write all that was asked for of a fitted `model`, and then print any check.

        A plot or a check also needs a fitted `knn`. The models `compared` need not be fitted.
        """
        args = self.args
        files = self.files
        with files.writing():
            files.write_model(model, "your rows, in the columns that it uses")
            self.results.write(model)
            if args.check or args.plot:
                with self.report.step():
                    by_k = knn.errors_by_k()
            if args.plot:
                plot_errors_by_k(by_k, args.plot)
                files.announce(wrote(args.plot))
        if args.check:
            self._check(compared, knn, by_k)

    def _check(self, models: dict[str, Any], knn: Any, by_k: pd.DataFrame) -> None:
        """Print the cross-validated errors of the models, and the k-NN's error for each k."""
        with self.report.step():
            models = {name: self._with_columns(model) for name, model in models.items()}
            table = evaluate(
                models, self.X, self.y, self.weights, groups=self.ids, spatial_folds=self.folds
            )
        _show_errors(self.report, table)
        title = "The error for each k (number of neighbours), each row estimated from the others"
        if "rmse_all" in table:
            title += ", with no suspects"
        self.report.table(title, _with_bars(by_k))
        if self.types:
            self.report.table("What attributes are worth", knn.feature_scales_.reset_index())

    def _with_columns(self, model: Any) -> Any:
        """The model, told which columns of X to use."""
        coordinates = "auto" if self.has_places else None
        return model.set_params(attributes=list(self.types), coordinates=coordinates)

    def _check_flags(self) -> None:
        args = self.args
        if not self.has_places and not args.attributes:
            raise GeoKNNError("--coordinates none needs --attributes too.")
        if folded(args.column) in map(folded, args.attributes):
            raise GeoKNNError(f"{args.column!r} is the answer. Leave it out of --attributes.")

    def _folds(self) -> Any:
        """The blocks of --check, refused now if the places are too few for them."""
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
        if self.has_places:
            main.require_places(may_do_without=bool(args.attributes))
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

    def _places_to_estimate(self) -> Source:
        """The fitted file itself, unless --at names other places."""
        main = self.files.main
        at = self.files.at
        if at is None:
            return main
        if not _same_file(self.args.at, self.args.file):
            return at
        other_layer = at.layer not in (None, main.layer)
        other_columns = at.coordinates != "auto" and at.locator.columns != main.locator.columns
        return at if other_layer or other_columns else main


def _choices(model: Any) -> str:
    """A sentence on the number of neighbours, the method and the scale, if the model has them."""
    if "n_neighbors" not in model.get_params():
        return ""
    nearest = f"the nearest {model.n_neighbors_:,}"
    if is_classifier(model):
        if model.coordinates is not None and model.footprint().polygons is not None:
            return f" A place in or beside a polygon has its label; others, a vote of {nearest}."
        return f" Each estimate is a vote of {nearest}."
    scale = ", on a log scale" if model.target_ == "log" else ""
    return f" Each estimate is {_METHODS[model.method_]} {nearest}{scale}."


def _show_errors(report: Report, table: pd.DataFrame) -> None:
    """The usual measures, and then any in a valuer's terms, which would not fit beside them."""
    valuers = table.loc[:, "median_error_pct":].columns if "median_error_pct" in table else []
    report.table("Errors on rows that were held out of the fit", table.drop(columns=valuers))
    if len(valuers):
        title = "The same in a valuer's terms"
        report.table(title, table[["model", "folds", *valuers]])


def _with_bars(by_k: pd.DataFrame) -> pd.DataFrame:
    errors = by_k.iloc[:, 0]
    bars = [("#" * round(_BAR * error / (errors.max() or 1))).ljust(_BAR) for error in errors]
    return by_k.rename_axis(columns=None).reset_index().assign(**{"": bars})


def _same_file(one: str, other: str) -> bool:
    paths = Path(one), Path(other)
    return one == other or (all(map(Path.exists, paths)) and paths[0].samefile(paths[1]))
