"""Fitting a model again without some of its rows, and estimating those."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from geoknn.arrays import Integers
from geoknn.errors import GeoKNNError, notify, withheld_notices
from geoknn.features.groups import with_repeats_grouped
from geoknn.features.schema import Table, as_table
from geoknn.features.training import TrainingSet, notify_of_lone_labels
from geoknn.model_selection.folds import Split
from geoknn.model_selection.splits import random_splits
from geoknn.points.domain import STATUSES
from geoknn.points.estimator import PointEstimator

_MOST_REFITS = 200  # past this many rows, a fit for each takes too long
_FOLDS_INSTEAD = 20


@dataclass(frozen=True)
class Refits:
    """Fits copies of a model to some of the usable `rows` of a `table`."""

    table: Table
    rows: TrainingSet
    weighted: bool

    def held_out(
        self, model: Any, splits: list[Split], predict: Callable[[Any, Any], Any]
    ) -> list[Any]:
        """What `predict` gives for each fold's test rows, after a fit to its training rows."""
        with withheld_notices():  # far places and unseen categories are the point of holding out
            return [predict(self.fitted(model, train), self._X(test)) for train, test in splits]

    def fitted(self, model: Any, train: Integers) -> Any:
        """A copy of the model, fitted to these positions in `rows`."""
        step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
        more: dict[str, Any] = {}
        if self.weighted:
            more[f"{step}sample_weight"] = self.rows.weights[train]
        if isinstance(last_step(model), PointEstimator):
            more[f"{step}groups"] = self.rows.groups[train]
        return clone(model).fit(self._X(train), self.rows.targets[train], **more)

    def _X(self, rows: Integers) -> Table:
        return self.table.take(self.rows.rows[rows], axis=0)


def refitted_frame(classifier: PointEstimator, X: Any, y: Any) -> pd.DataFrame:
    """`predict_frame` for the fitted rows, by position, each from a refit without its group."""
    rows = with_repeats_grouped(classifier.training_, are_labels=True)
    if rows.group_count == 1:
        raise GeoKNNError("One row cannot be labelled from the others. Give other places.")
    notify_of_lone_labels(rows)
    count = rows.group_count if rows.group_count <= _MOST_REFITS else _FOLDS_INSTEAD
    notify(f"This model leaves out a {count}th of the rows at a time.", count < rows.group_count)
    labels = pd.Series(y).iloc[rows.rows].to_numpy()
    refits = Refits(as_table(X), replace(rows, targets=labels), weighted=True)
    splits = random_splits(rows, count)
    results = pd.concat(refits.held_out(classifier, splits, type(classifier).predict_frame))
    results.index = rows.rows[np.concatenate([test for _, test in splits])]
    unfitted = pd.Series(STATUSES).take(classifier.row_status_).reset_index(drop=True)
    return results.reindex(unfitted.index).fillna({"status": unfitted})


def last_step(estimator: Any) -> Any:
    """A pipeline's final estimator, or any other as it is."""
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator
