"""``geoknn label``."""

from argparse import Namespace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from geoknn.classes.centroid import CentroidClassifier
from geoknn.classes.density import KernelDensityClassifier
from geoknn.classes.gaussian import GaussianClassifier
from geoknn.cli.flags import flag
from geoknn.cli.points import PointsCommand, keywords_of
from geoknn.cli.report import Report, say, say_written
from geoknn.errors import GeoKNNError, withheld_notices
from geoknn.io.writing import write
from geoknn.points.classifier import GeoKNNClassifier
from geoknn.points.sampling import random_folds

_MOST_REFITS, _FOLDS = 200, 20
_MODELS: dict[str, Any] = {
    "knn": GeoKNNClassifier,
    "centroid": CentroidClassifier,
    "gnb": partial(GaussianClassifier, "diagonal"),
    "lda": partial(GaussianClassifier, "shared"),
    "qda": partial(GaussianClassifier, "full"),
    "kde": KernelDensityClassifier,
}


def run(args: Namespace, report: Report) -> None:
    """Fit the classifier, and write what was asked for."""
    keywords = keywords_of(args)
    _check_flags(args, keywords)
    command = PointsCommand(args, report, ["estimate", "probability"])
    keywords |= command.place_options()
    if isinstance(priors := keywords.get("priors"), dict):  # its keys were typed as text
        by_text = {str(label): label for label in command.y.dropna().unique()}
        keywords["priors"] = {by_text.get(text, text): share for text, share in priors.items()}
    models = {name: _build(name, keywords, name == args.model) for name in _MODELS}
    model, files = models[args.model], command.files
    command.fit(model)
    files.write_raster(model)
    labels = pd.Series(model.classes_).convert_dtypes().dtype
    columns = partial(_columns, model, command.new_columns, labels)
    if args.model == "knn":
        command.write_results(columns)
    else:
        command.write_results(columns, partial(_held_out, model, command, labels))
    command.write_comparables(model)
    drawn = _regions(args, command, model) if args.regions or args.units or args.min_area else None
    if args.map:
        from geoknn.maps.region import region_map

        look, at = command.look, command.mapped_places()
        files.write_map(lambda: region_map(model, command.X, command.y, at, regions=drawn, **look))
    if args.check or args.plot:
        if args.model != "knn":
            command.fit(models["knn"])
        command.check(models, models["knn"])


def _check_flags(args: Namespace, keywords: dict[str, Any]) -> None:
    model = _MODELS[args.model]()
    if foreign := [name for name in keywords if name not in model.get_params()]:
        raise GeoKNNError(f"{flag(foreign[0])} does not apply to --model {args.model}.")
    if not args.min_area >= 0:
        raise GeoKNNError("--min-area must be square metres, 0 or more.")
    if args.explain and args.model != "knn":
        raise GeoKNNError("--explain lists neighbours, so it needs --model knn.")
    if args.model == "knn":
        model.set_params(**keywords).check_options()


def _build(name: str, keywords: dict[str, Any], chosen: bool) -> Any:
    """A model. Those that are only compared with the chosen one keep their own defaults."""
    shared = ("attributes", "coordinates", "max_distance", "n_jobs")
    return _MODELS[name](**{k: v for k, v in keywords.items() if chosen or k in shared})


def _columns(model: Any, names: list[str], dtype: Any, places: pd.DataFrame | None) -> pd.DataFrame:
    labels, probabilities = model.predict_with_probability(places)
    return pd.DataFrame({names[0]: pd.array(labels, dtype), names[1]: probabilities})


def _held_out(model: Any, command: PointsCommand, dtype: Any) -> pd.DataFrame:
    """Each fitted row's label from a model refitted without it."""
    positions, codes, weights, rows = model.training_
    if len(rows) == 1:
        raise GeoKNNError("One row cannot be labelled from the others. Add --at.")
    count = len(rows) if len(rows) <= _MOST_REFITS else _FOLDS
    if count < len(rows):
        say(f"--model {command.args.model} leaves out a {count}th of the rows at a time.")
    folds = random_folds(count, positions, codes * 1.0, weights)
    X, y, parts = command.X.iloc[rows], command.y.iloc[rows], []
    with withheld_notices():
        for test in (folds == fold for fold in range(count)):
            refitted = clone(model).fit(X[~test], y[~test], weights[~test])
            parts.append(
                _columns(refitted, command.new_columns, dtype, X[test]).set_axis(rows[test])
            )
    return pd.concat(parts).reindex(range(len(command.X)))


def _regions(args: Namespace, command: PointsCommand, model: Any) -> Any:
    from geoknn.jobs.regions import regions

    with command.report.step():
        drawn = regions(
            model, command.files.within, units=command.files.units, min_area=args.min_area
        )
        if args.regions:
            write(drawn, args.regions)
            say_written(args.regions, f"{len(drawn):,} regions")
    return drawn
