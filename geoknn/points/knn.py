"""What the k-NN regressor and classifier share: options, the choice of k, and comparables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from geoknn.arrays import Integers
from geoknn.base import entry_point
from geoknn.errors import GeoKNNError, Option
from geoknn.features.attributes import Categories
from geoknn.features.groups import check_group_sizes, first_rows, with_repeats_grouped
from geoknn.features.training import notify_of_lone_labels
from geoknn.geometry.places import Places
from geoknn.metric.index import MetricIndex
from geoknn.metric.metric import NORMS, SCALES, Metric, fixed_metric
from geoknn.neighbors.index import KERNELS, Query, Weighting
from geoknn.points.domain import OK, SUSPECT, TOO_FAR
from geoknn.points.estimator import PointEstimator
from geoknn.saving.records import Record, require
from geoknn.validation import MOST_NEIGHBORS, check_choice, check_count, check_number

K_CHOICES: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
"""Half an octave apart, since the error changes slowly with k."""

VALIDATION_ROWS = 4_000
"""Enough rows to tell apart errors that differ by a percent or two."""

_PATIENCE = 3  # values of k in a row that must do no better before the search ends


@dataclass(eq=False, repr=False)
class KNNEstimator(PointEstimator):
    """An estimator that looks a place's neighbours up among the fitted rows."""

    n_neighbors: int | Literal["auto"] = "auto"
    _: KW_ONLY
    kernel: str = "smooth"
    power: float = 2
    scales: str | Mapping[Any, float] = "learn"
    attribute_metric: str = "euclidean"
    categories: Categories = None

    @property
    def feature_scales_(self) -> pd.DataFrame:
        """What a typical difference in each attribute is worth in metres, largest first."""
        self._check_fitted()
        return self._index.metric.table(self.training_.positions.attributes)

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("attribute_metric", self.attribute_metric, NORMS)
        check_number("power", self.power, "a number, 0 or more")
        if not isinstance(self.scales, Mapping):
            check_choice("scales", self.scales, SCALES)
        if self.scales == "learn" and self.attribute_metric != "euclidean":
            metric = Option("attribute_metric", self.attribute_metric)
            fixed = Option("scales", "standard")
            raise GeoKNNError("{} needs fixed scales, such as {}.", metric, fixed)
        if self.n_neighbors != "auto":
            check_count("n_neighbors", self.n_neighbors)

    @entry_point
    def errors_by_k(self) -> pd.DataFrame:
        """Measure the leave-one-out error for a range of k, with all else as fitted.

        Returns
        -------
        DataFrame
            A row for each k. A regressor gives `rmse` and `mae`; a classifier gives `wrong`, the
            share of wrong labels, and `brier`, the Brier score.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> model = GeoKNNRegressor(kernel="uniform").fit([[0, 0], [1, 0], [3, 0]], [0, 3, 6])
        >>> model.errors_by_k().mae.round(6).tolist()
        [3.0, 3.0]
        """
        self._check_fitted()
        rows = self.training_.validation_rows[:VALIDATION_ROWS]
        most = self.training_.fewest_others
        ks = sorted(k for k in {*self._trial_ks(), self.n_neighbors_} if k <= most)
        errors = {k: self._errors(rows, k) for k in ks}
        return pd.DataFrame(errors).T.rename_axis(index="k", columns="Leave-one-out error")

    def _trial_ks(self) -> Iterable[int]:
        return K_CHOICES

    def _errors(self, rows: Integers, k: int) -> dict[str, float]:
        """Measures of the leave-one-out error on some training rows, by name."""
        raise NotImplementedError

    def _keep(self, index: MetricIndex, weighting: Weighting) -> None:
        """Keep what tuning has chosen."""
        self.__dict__.pop("_stand_ins", None)  # of an earlier fit
        self._index = index
        self._weighting = weighting
        self.n_neighbors_ = weighting.k

    def _search_record(self) -> Record:
        """Which rows are searched, in which groups, and how."""
        return {
            "group": self._all_rows.groups,
            "fitted_rows": self.training_.record_within(self._all_rows),
            "metric": self._index.metric,
            "neighbors": self._weighting,
        }

    def _restore_search(self, learned: Record) -> None:
        self._all_rows = replace(self.training_, groups=learned["group"])
        self.training_ = training = self._all_rows.part(learned["fitted_rows"])
        metric = Metric.from_record(learned["metric"], training.attributes)
        weighting = Weighting(**learned["neighbors"])
        require(0 < weighting.k <= min(len(training), MOST_NEIGHBORS), "k and the rows")
        self._keep(MetricIndex(training, metric), weighting)

    def _given_weighting(self) -> Weighting:
        """The weighting that the options ask for, with a k of 0 for "auto"."""
        k = self.n_neighbors
        k = 0 if k == "auto" else check_count("n_neighbors", k, len(self._all_rows))
        return Weighting(min(k, len(self.training_)), self.kernel, self.power)

    @property
    def _learns_scales(self) -> bool:
        return self.scales == "learn" and bool(self.attributes_)

    def _given_metric(self) -> Metric | None:
        """The metric that the options fix, or None if it is to be learned."""
        if self._learns_scales:
            return None
        return fixed_metric(self.training_, self.scales, self.attribute_metric)

    def _query(self, X: Places | None, leave_out: Any = None) -> tuple[Query, np.ndarray]:
        """With no X, the fitted rows are asked about, each without its group."""
        if X is not None and leave_out is None:
            return super()._query(X)
        self._check_fitted()
        if X is None:
            if is_classifier(self):
                notify_of_lone_labels(self._all_rows)
            status = self.row_status_.copy()
            positions, rows = self._all_rows.positions, self._all_rows.rows
        else:
            (positions, _), status = super()._query(X)
            rows = self._as_rows(leave_out, len(status))
            status[(rows >= 0) & (self.row_status_[rows] == SUSPECT) & (status == OK)] = SUSPECT
            rows = rows[status < TOO_FAR]
        exclude = self._stand_ins[rows]
        query = Query(positions, exclude)
        if self.training_.group_count == 1:  # which leaves nothing
            status[status < TOO_FAR] = np.where(exclude < 0, OK, TOO_FAR)
            query = query.take(exclude < 0)
        return query, status

    def _group_repeats(self) -> None:
        """Join repeated rows into groups. `_all_rows` keeps those that `training_` may lose."""
        self._all_rows = self.training_ = with_repeats_grouped(self.training_, is_classifier(self))
        check_group_sizes(self.training_)

    @cached_property
    def _stand_ins(self) -> Integers:
        """For each row of X and then for none, a training row of its group, or -1."""
        given = self._all_rows
        rows = np.full(len(self.row_status_) + 1, -1)
        first = first_rows(self.training_.groups, int(given.groups.max()) + 1)
        rows[given.rows] = first[given.groups]
        return rows

    def _as_rows(self, leave_out: Any, count: int) -> Integers:
        rows = np.asarray(leave_out)
        fitted = len(self.row_status_)
        is_whole = rows.shape == (count,) and (rows.dtype.kind == "i" or not count)
        if not is_whole or ((rows < -1) | (rows >= fitted)).any():
            message = "{} needs a whole number from -1 to {:,} for each of the {:,} rows."
            raise GeoKNNError(message, Option("leave_out"), fitted - 1, count)
        return rows.astype(np.int64)

    def _renumbered(self, comparables: pd.DataFrame, status: np.ndarray) -> pd.DataFrame:
        """Comparables whose `place` and `row` count among all the rows that the user gave."""
        places = np.flatnonzero(status < TOO_FAR)[comparables["place"]]
        rows = pd.array(self.training_.rows, dtype=comparables["row"].dtype)
        found = comparables["row"].fillna(-1).to_numpy(dtype=np.int64)
        return comparables.assign(place=places, row=rows.take(found, allow_fill=True))


def best_k(error: Callable[[int], float], choices: Iterable[int], most: int) -> int:
    """The k of least error, trying larger ones until several in a row do no better."""
    usable = [k for k in choices if k <= most] or [max(most, 1)]
    best, least = 0, np.inf
    for position, k in enumerate(usable):
        if (found := error(k) if len(usable) > 1 else 0.0) < least * (1 - 1e-9):
            best, least = position, found
        elif position - best >= _PATIENCE:
            break
    return usable[best]
