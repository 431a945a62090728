"""Results in which no fitted row sees its own target, from any model on points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geoknn.geometry.places import Places
from geoknn.points.knn import KNNEstimator
lazy from geoknn.model_selection.refits import refitted_frame


@dataclass
class LeaveOneOut:
    """A k-NN model leaves a row out of its search. Any other is fitted again without it.

    `data` is the X and y of the fit. By default they are the model's `fitted_data`.
    """

    model: Any
    interval: float | None = None
    data: tuple[Any, Any] | None = None

    @cached_property
    def of_fitted_rows(self) -> pd.DataFrame:
        """`predict_frame` for every row of the fit."""
        if self._is_knn:
            return self.model.predict_frame(None, self.interval)
        X, y, *_ = self.data or self.model.fitted_data()
        return refitted_frame(self.model, X, y)

    def at(self, places: Places, leave_out: Any) -> pd.DataFrame:
        """`predict_frame`. `leave_out`, if given, has each place's fitted row, or -1."""
        if leave_out is None or self._is_knn:
            return self.model.predict_frame(places, self.interval, leave_out=leave_out)
        results = self.model.predict_frame(places)
        rows = np.asarray(leave_out)
        results.iloc[rows >= 0] = self.of_fitted_rows.iloc[rows[rows >= 0]]
        return results

    @property
    def _is_knn(self) -> bool:
        return isinstance(self.model, KNNEstimator)
