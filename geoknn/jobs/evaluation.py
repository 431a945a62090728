"""How far to believe an estimator, near its data and away from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from geoknn.areas.smoother import AreaSmoother
from geoknn.columns import Floats, Integers, as_values, as_weights
from geoknn.errors import GeoKNNError, notices_once, notify, withheld_notices
from geoknn.places import Places
from geoknn.points.base import PlaceEstimator, as_targets
from geoknn.points.folds import SpatialKFold
from geoknn.points.sampling import random_folds
from geoknn.points.schema import Schema, as_table

Splits = list[tuple[Integers, Integers]]


@notices_once()
def evaluate(
    estimator: Any,
    X: Places,
    y: Any,
    sample_weight: Any = None,
    *,
    spatial_folds: SpatialKFold | None = None,
) -> pd.DataFrame:
    """Cross-validate under random folds and under spatial blocks, beside simple baselines.

    Random folds tell the error among the fitted places, and blocks the error in new districts.
    All learning and tuning is repeated in each fold.

    Parameters
    ----------
    estimator : a regressor, a classifier or a pipeline; or a dict of them by name
    spatial_folds : SpatialKFold, optional
        By default five folds, with a buffer of a tenth of a block.

    Returns
    -------
    A row for each `model` and kind of `folds`, with `rmse`, `mae` and `r2`, or with `accuracy` and
    `balanced_accuracy`, and the number of `rows` that got an estimate.

    Examples
    --------
    >>> from geoknn import GeoKNNRegressor
    >>> places = np.random.default_rng(0).uniform(0, 1, (200, 2))
    >>> evaluate(GeoKNNRegressor(4), places, 100 * places[:, 0]).iloc[:, :3].round()
                 model    folds  rmse
    0  GeoKNNRegressor   random   3.0
    1  GeoKNNRegressor  spatial   4.0
    2      global mean   random  29.0
    3      global mean  spatial  30.0
    """
    models = estimator if isinstance(estimator, Mapping) else {type(estimator).__name__: estimator}
    first, X, y = next(iter(models.values())), as_table(X), as_targets(y)
    if isinstance(first, AreaSmoother):
        raise GeoKNNError("evaluate is for estimators on points. For areas, use check_smoothing.")
    labelled, schema = is_classifier(first), _schema(first, X)
    y = y if labelled else as_values(y, len(X), "y")
    weights = as_weights(sample_weight, len(X))
    usable = schema.places(X).placed() & pd.notna(y) & (weights > 0)
    notify("Rows with no place, value or weight, left out of the check: {count}.", (~usable).sum())
    X, y, weights = X[usable], y[usable], weights[usable]
    if labelled:
        y = pd.factorize(y, sort=True)[0]
    splits = _splits(schema, X, y, spatial_folds or SpatialKFold(buffer="auto"))
    records = []
    for name, model in {**models, **_baselines(first, schema)}.items():
        for kind, folds in splits.items():
            estimates = _held_out(model, X, y, None if sample_weight is None else weights, folds)
            records.append(
                {"model": name, "folds": kind, **_scores(y, estimates, weights, labelled)}
            )
    return pd.DataFrame(records)


def _schema(estimator: Any, X: Any) -> Schema:
    """How the estimator reads X. A pipeline or a stranger is taken to find its places by name."""
    defaults = {"attributes": None, "coordinates": "auto", "crs": None, "categories": None}
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    attributes, coordinates, crs, categories = (getattr(last, *pair) for pair in defaults.items())
    if last is not estimator:  # earlier steps may make the attributes
        attributes, categories = None if coordinates is None else [], None
    schema = Schema(X, attributes, coordinates, crs, type(last).__name__)
    schema.learn_types(X, categories)
    return schema


def _baselines(estimator: Any, schema: Schema) -> dict[str, Any]:
    baselines = {}
    if isinstance(estimator, PlaceEstimator) and schema.has_places and schema.names:
        plain: dict[str, Any] = {"attributes": [], "scales": "standard", "categories": None}
        known = plain.keys() & estimator.get_params().keys()
        baselines["location alone"] = clone(estimator).set_params(**{k: plain[k] for k in known})
    if is_classifier(estimator):
        return baselines | {"commonest label": DummyClassifier()}
    return baselines | {"global mean": DummyRegressor()}


def _splits(schema: Schema, X: Any, y: np.ndarray, spatial: SpatialKFold) -> dict[str, Splits]:
    if len(y) < spatial.n_splits:
        raise GeoKNNError(f"A check needs at least {spatial.n_splits} usable rows, not {len(y)}.")
    positions = schema.read(X)
    folds = random_folds(spatial.n_splits, positions, y.astype(np.float64))
    parts = (folds == fold for fold in range(spatial.n_splits))
    splits = {"random": [(np.flatnonzero(~test), np.flatnonzero(test)) for test in parts]}
    if schema.has_places:
        places = pd.DataFrame({"longitude": positions.lon, "latitude": positions.lat})
        in_degrees = SpatialKFold(
            spatial.n_splits, block_size=spatial.block_size, buffer=spatial.buffer
        )
        splits["spatial"] = list(in_degrees.split(places))
    return splits


def _held_out(model: Any, X: Any, y: np.ndarray, weights: Floats | None, folds: Splits) -> Floats:
    estimates, rows = np.full(len(y), np.nan), X.iloc if isinstance(X, pd.DataFrame) else X
    step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    with withheld_notices():  # far places and unseen levels are the point of holding rows out
        for train, test in folds:
            weighted = {} if weights is None else {f"{step}sample_weight": weights[train]}
            fitted = clone(model).fit(rows[train], y[train], **weighted)
            estimates[test] = fitted.predict(rows[test])
    return estimates


def _scores(y: np.ndarray, estimates: Floats, weights: Floats, labelled: bool) -> dict[str, float]:
    made = ~np.isnan(estimates)
    y, estimates, weights = y[made], estimates[made], weights[made]
    if not made.any():
        return {"rows": 0}
    if labelled:
        totals, right = np.bincount(y, weights), np.bincount(y, weights * (estimates == y))
        balanced = (right[totals > 0] / totals[totals > 0]).mean()
        return {
            "accuracy": right.sum() / totals.sum(),
            "balanced_accuracy": balanced,
            "rows": len(y),
        }
    measures = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    scores = {name: each(y, estimates, sample_weight=weights) for name, each in measures.items()}
    return scores | {"rows": len(y)}
