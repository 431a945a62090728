"""How far to believe an estimator, near its data and away from it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from geoknn.arrays import Flags, Floats
from geoknn.base import SpatialModel, check_lengths
from geoknn.errors import GeoKNNError, notices_once, notify, withheld_notices
from geoknn.features.groups import as_groups, with_repeats_grouped
from geoknn.features.schema import Schema, Table, as_table, as_targets
from geoknn.features.training import TrainingSet, notify_of_lone_labels, usable_rows
from geoknn.geometry.places import Places
from geoknn.io.frames import taking_frames
from geoknn.model_selection.folds import SpatialKFold, Split
from geoknn.model_selection.refits import Refits, last_step
from geoknn.model_selection.scores import percent, ratio_study, usual_scores
from geoknn.model_selection.splits import default_splits, given_splits
from geoknn.neighbors.positions import Positions
from geoknn.points.estimator import PointEstimator
from geoknn.regression.estimator import GeoKNNRegressor
from geoknn.validation import as_values, as_weights

_COVERAGE = 0.9
_MOST_PER_SALE = 10  # rows on average; larger groups that come with `cv` are its districts
_FEWEST_POSITIVE = 0.95  # of the values, for ratios to mean anything


@notices_once()
@taking_frames
def evaluate(
    estimator: Any,
    X: Places,
    y: Any,
    sample_weight: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    spatial_folds: SpatialKFold | None = None,
) -> pd.DataFrame:
    """Cross-validate on later sales, at random and by spatial blocks, beside simple baselines.

    With a date attribute, the first folds estimate each of the last three tenths of the rows from
    those before it. Random folds tell the error among the fitted places, and blocks the error in
    new districts. All learning and tuning is repeated in each fold.

    Parameters
    ----------
    estimator : estimator, Pipeline or dict
        A regressor or a classifier, or several by name.
    X : GeoDataFrame, GeoSeries, DataFrame or array-like
        The places, with their attributes.
    y : array-like of shape (n,)
        Their values or labels.
    sample_weight : array-like of shape (n,), optional
        Each row's weight, in the fits and in the scores.
    cv : int, splitter or list of (train, test) positions, optional
        Use these folds alone. A number is of random folds.
    groups : array-like of shape (n,), optional
        An id for each row. Rows that share one, or repeat a place and a value, are never on both
        sides of a fold, and are scored as one. With `cv`, large groups such as districts only
        guide its folds.
    spatial_folds : SpatialKFold, optional
        By default five folds, with a buffer of a tenth of a block.

    Returns
    -------
    DataFrame
        A row for each `model` and kind of `folds`, with `rmse`, `mae` and `r2`, or with `accuracy`
        and `balanced_accuracy`, and the number of `rows` that got an estimate. Positive values
        also get `median_error_pct`, `within_10_pct`, `within_20_pct`, `median_ratio`, `cod`, `prd`,
        and `coverage_pct` of 90% intervals. If some rows are suspect, `rmse_all` and `mae_all`
        are the errors with those scored too.

    Notes
    -----
    With r the ratio of estimate to value, the coefficient of dispersion is ``100 × mean |r - median
    r| / median r``, and the price-related differential is ``mean r / (Σ estimate / Σ value)``.
    Rows that the first estimator finds suspect are fitted in every fold, but count in no
    measure other than `rmse_all` and `mae_all`.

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
    first = next(iter(models.values()))
    if isinstance(first, SpatialModel) and not isinstance(first, PointEstimator):
        raise GeoKNNError("evaluate is for estimators on points. For areas, use check_smoothing.")
    table = as_table(X)
    y = as_targets(y)
    ids = None if groups is None else as_groups(groups, len(y))
    are_sales = cv is None or ids is None or len(ids) < _MOST_PER_SALE * len(np.unique(ids))
    rows = _training_set(first, table, y, sample_weight, ids if are_sales else None)
    if is_classifier(first):
        notify_of_lone_labels(rows)
    if cv is None:
        splits = default_splits(rows, spatial_folds or SpatialKFold(buffer="auto"))
    else:
        splits = {"cv": given_splits(rows, cv, table, y, ids)}
    refits = Refits(table, rows, weighted=sample_weight is not None)
    scored = ~_suspects(refits, first)
    message = "Suspect rows, fitted in each fold but scored only in rmse_all and mae_all: {count}."
    notify(message, (~scored).sum())
    records = [
        {"model": name, "folds": kind, **_scores(refits, model, folds, scored)}
        for name, model in {**models, **_baselines(first, rows.positions)}.items()
        for kind, folds in splits.items()
    ]
    return pd.DataFrame(records)


def _scores(refits: Refits, model: Any, splits: list[Split], scored: Flags) -> dict[str, float]:
    """A model's measures, over the held-out rows that are `scored` and get an estimate."""
    if not splits:
        return {"rows": 0}
    rows = refits.rows
    labelled = is_classifier(model)
    is_positive = not labelled and bool(np.mean(rows.targets[scored] > 0) >= _FEWEST_POSITIVE)
    if type(model) is DummyRegressor:  # one typo would make this baseline too easy to beat
        splits = [(train[scored[train]], test) for train, test in splits]
    test = np.concatenate([test for _, test in splits])
    predict = partial(_estimates_and_ends, with_interval=is_positive)
    found = np.vstack(refits.held_out(model, splits, predict)).astype(np.float64)
    estimated = ~np.isnan(found[:, 0])
    made = scored[test] & estimated
    if not made.any():
        return {"rows": 0}
    estimates, low, high = found[made].T
    y = rows.targets[test[made]]
    shares = (rows.weights / rows.group_sizes)[test]
    weights = shares[made]
    scores = usual_scores(y, estimates, weights, labelled) | {"rows": made.sum()}
    if not scored.all():
        every = rows.targets[test[estimated]], found[estimated, 0], shares[estimated]
        of_all = usual_scores(*every, labelled)
        scores |= {"rmse_all": of_all["rmse"], "mae_all": of_all["mae"]}
    if is_positive and (priced := y > 0).any():
        covered = np.where(np.isnan(low), np.nan, (low <= y) & (y <= high))
        scores |= ratio_study(y[priced], estimates[priced], weights[priced])
        scores["coverage_pct"] = percent(covered, weights)
    return scores


def _estimates_and_ends(fitted: Any, X: Table, with_interval: bool) -> Floats:
    """Each row's estimate and the ends of its interval, which are NaN if the model has none."""
    last = last_step(fitted)
    if with_interval and isinstance(last, GeoKNNRegressor) and last.training_.group_count > 1:
        if last is not fitted and len(fitted) > 1:
            X = fitted[:-1].transform(X)
        return last.predict_with_interval(X, _COVERAGE)
    return np.column_stack([fitted.predict(X), np.full((len(X), 2), np.nan)])


def _suspects(refits: Refits, model: Any) -> Flags:
    """The rows that a model sets aside when it is given them all."""
    count = len(refits.rows)
    if not isinstance(last_step(model), GeoKNNRegressor):
        return np.zeros(count, dtype=bool)
    with withheld_notices():
        return last_step(refits.fitted(model, np.arange(count))).suspect_


def _training_set(
    estimator: Any, X: Table, y: np.ndarray, sample_weight: Any, groups: Any
) -> TrainingSet:
    """The rows with a place, a target and a weight, in their groups. Labels become codes."""
    check_lengths(X, y)
    labelled = is_classifier(estimator)
    y = y if labelled else as_values(y, len(X), "y")
    weights = as_weights(sample_weight, len(X))
    schema = _schema(estimator, X)
    positions = schema.with_attributes(schema.places(X), X)
    usable = usable_rows(positions, y, weights)
    notify("Rows with no place, value or weight, left out of the check: {count}.", (~usable).sum())
    targets = pd.factorize(y[usable], sort=True)[0] if labelled else y[usable]
    rows = TrainingSet(
        schema.attributes,
        positions.take(usable),
        targets,
        weights[usable],
        rows=np.flatnonzero(usable),
        groups=as_groups(groups, len(y))[usable],
    )
    return with_repeats_grouped(rows, labelled)


def _schema(estimator: Any, X: Table) -> Schema:
    """How the estimator reads X. A pipeline or a stranger is taken to find its places by name."""
    last = last_step(estimator)
    attributes = getattr(last, "attributes", None)
    categories = getattr(last, "categories", None)
    coordinates = getattr(last, "coordinates", "auto")
    if last is not estimator:  # earlier steps may make the attributes
        dates = pd.DataFrame(X).select_dtypes(["datetime", "datetimetz"]).columns
        attributes = None if coordinates is None else list(dates)
        categories = None
    schema = Schema(X, attributes, coordinates, getattr(last, "crs", None), type(last).__name__)
    schema.learn_types(X, categories)
    return schema


def _baselines(estimator: Any, positions: Positions) -> dict[str, Any]:
    baselines = {}
    if isinstance(estimator, PointEstimator) and positions.has_places and positions.axes > 3:
        plain: dict[str, Any] = {"attributes": [], "scales": "standard", "categories": None}
        known = plain.keys() & estimator.get_params().keys()
        baselines["location alone"] = clone(estimator).set_params(**{k: plain[k] for k in known})
    if is_classifier(estimator):
        return baselines | {"commonest label": DummyClassifier()}
    return baselines | {"global mean": DummyRegressor()}
