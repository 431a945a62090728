"""A number at any place, from the rows nearest to it in place and in kind."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from geoknn.arrays import Floats, Integers, unmasked
from geoknn.base import Band, entry_point
from geoknn.errors import Option, notify
from geoknn.features.groups import counted_once
from geoknn.features.schema import as_targets
from geoknn.features.training import TrainingSet
from geoknn.geometry.places import Places
from geoknn.io.frames import taking_frames
from geoknn.neighbors.index import Query
from geoknn.points.domain import SUSPECT, TOO_FAR
from geoknn.points.knn import K_CHOICES, KNNEstimator
from geoknn.regression.explanation import all_comparables, heaviest_comparables
from geoknn.regression.intervals import Intervals
from geoknn.regression.model import Regression
from geoknn.regression.price_index import PERIODS, price_index
from geoknn.regression.screening import find_suspects
from geoknn.regression.tuning import METHODS, MOST_KRIGING_K, TARGETS, Tuner
from geoknn.saving.records import Record
from geoknn.validation import (
    as_values,
    check_choice,
    check_count,
    check_share,
    refuse_rows,
    subject_of,
)


@dataclass(eq=False, repr=False, kw_only=True)
class GeoKNNRegressor(RegressorMixin, KNNEstimator):
    """k-nearest-neighbour regression on geodesic distance, mixed with attribute distance.

    Parameters
    ----------
    n_neighbors : int or "auto", default "auto"
        "auto" chooses by leave-one-out error.
    attributes : list of column names, optional
        By default, every column of X that is not a coordinate. ``[]`` is location alone.
    coordinates : "auto", (str, str) or None, default "auto"
        The east and north columns of a DataFrame. None is for data with no places.
    crs : pyproj.CRS or its input, optional
        The CRS of places that carry none. By default, WGS84.
    max_distance : float, optional
        A place farther than this many metres from every fitted place gets no estimate.
    n_jobs : int, default -1
        Threads to use; -1 is every core.
    kernel : {"smooth", "uniform", "distance", "gaussian"}, default "smooth"
        How weight falls with distance. "smooth" gives a surface with no jumps. Kriging has
        weights of its own.
    power : float, default 2
        For the "distance" kernel, weights are ``1 / distance ** power``.
    scales : {"learn", "standard", "minmax", "none"} or dict, default "learn"
        What attributes are worth in metres. A dict gives each one's metres per unit.
    attribute_metric : {"euclidean", "manhattan", "cosine"}, default "euclidean"
        The last two need fixed scales.
    categories : "unordered" or dict, optional
        For each column: "learn", "unordered", a list of its categories in order, or a dict from
        category to number.
    method : {"auto", "mean", "median", "linear", "kriging"}, default "auto"
        How neighbours combine. "auto" is the mean for location alone, or if k and the scales are
        both fixed; otherwise the best by leave-one-out error.
    target : {"auto", "identity", "log"}, default "auto"
        Whether to combine values or their logs. Results are in y's units either way, and "log"
        makes them right on average under every method.
    outliers : {"auto", "keep"}, default "auto"
        "auto" sets aside values that neither their place nor their attributes account for, such as
        typos and nominal prices. With k and the scales both fixed, every row is kept.

    Attributes
    ----------
    n_neighbors_ : int
    method_, target_ : str
        What "auto" came to.
    suspect_ : ndarray of bool
        For each row of X, whether it was set aside. Such a row still gets its own estimate.
    attributes_ : list
        The columns that it needs at each place.
    date_ : column name or None
        The attribute that dates the sales: of several dates, one named so, or else the latest.
    feature_scales_ : DataFrame
        What a typical difference in each attribute is worth in metres.

    Notes
    -----
    The distance is ``d² = geodesic² + Σ (scale × attribute difference)²``. The scales are learned
    by gradient descent on the leave-one-out error, as in neighbourhood components analysis [1]_,
    and categories are target-encoded with cross-fitting [2]_. With w each neighbour's sample weight
    times its kernel, and x its offset from the place, the methods are:

    - mean: ``Σ w y / Σ w`` [3]_.
    - median: the y with at most half of ``Σ w`` on either side [4]_.
    - linear: the ``a`` that minimises ``Σ w (y - a - b·x)² + ridge |b|²`` [5]_.
    - kriging: ``Σ λ y``, where ``C λ + μ = c`` and ``Σ λ = 1`` for a learned covariance [6]_. With
      attributes, a kernel ridge regression on its residuals is added, in Nyström's form [7]_.

    An estimate from logs is multiplied by ``Σ y / Σ estimate`` over left-out rows, a ratio form of
    smearing [8]_; for dated sales, only if that is over 3%.

    With learned scales an estimate follows each attribute's trend some way past the fitted range,
    and with a date it follows the market's level from one fortnight to the next.

    References
    ----------
    .. [1] scikit-learn, "NeighborhoodComponentsAnalysis",
       https://scikit-learn.org/1.0/modules/generated/sklearn.neighbors.NeighborhoodComponentsAnalysis.html
    .. [2] scikit-learn, "Target Encoder's Internal Cross fitting",
       https://scikit-learn.org/1.4/_sources/auto_examples/preprocessing/plot_target_encoder_cross_val.rst.txt
    .. [3] scikit-learn, "KNeighborsRegressor",
       https://scikit-learn.org/1.2/modules/generated/sklearn.neighbors.KNeighborsRegressor.html
    .. [4] "Weighted median",
       http://www.mathworks.com/matlabcentral/fileexchange/23077-weighted-median
    .. [5] "Loess smoothing", http://biomet-education.net/glossary/loess-smoothing/
    .. [6] GSTools, "Ordinary Kriging", examples/05_kriging in
       https://github.com/GeoStat-Framework/GSTools
    .. [7] scikit-learn, "Nystroem",
       https://scikit-learn.sourceforge.net/0.15/modules/generated/sklearn.kernel_approximation.Nystroem.html
    .. [8] twostageSL, "SL.smearglm",
       https://rdrr.io/github/wuziyueemory/twostageSL/man/SL.smearglm.html

    Examples
    --------
    >>> model = GeoKNNRegressor(2, kernel="uniform").fit([[1, 0], [-1, 0]], [0, 10])
    >>> model.predict([[0, 0]])
    array([5.])
    """

    method: str = "auto"
    target: str = "auto"
    outliers: str = "auto"

    _KIND = "regression"

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("method", self.method, METHODS)
        check_choice("target", self.target, TARGETS)
        check_choice("outliers", self.outliers, ("auto", "keep"))
        if self.method == "kriging" and self.n_neighbors != "auto":
            check_count("n_neighbors", self.n_neighbors, most=MOST_KRIGING_K)

    @entry_point
    def predict(self, X: Places | None = None) -> Floats:
        """Estimate the value at each place.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
            The places, with their attributes. By default the fitted rows, each without itself.

        Returns
        -------
        ndarray of shape (n,)
            The estimates, with NaN where there is none.

        Examples
        --------
        >>> model = GeoKNNRegressor(2, kernel="uniform").fit([[0, 0], [1, 0], [3, 0]], [0, 10, 20])
        >>> model.predict([[0.4, 0]]), model.predict()
        (array([5.]), array([15., 10.,  5.]))
        """
        return self._for_each_row(X, self._predict_bands)[:, 0]

    @entry_point
    def predict_frame(
        self, X: Places | None = None, interval: float | None = None, *, leave_out: Any = None
    ) -> pd.DataFrame:
        """Estimate the value at each place, and say how far to trust it.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
            The places, with their attributes. By default the fitted rows, each without itself.
        interval : float, optional
            Add the ends of an interval that holds this share of true values, such as 0.9.
        leave_out : array-like of shape (n,), optional
            For each row of X, a row of the fitted X to leave out with its group, or -1. See
            `find_rows`.

        Returns
        -------
        DataFrame
            With X's index: `estimate`, `status`, and with `interval` also `low` and `high`.
            The status is "ok", "extrapolated", "too_far" or "no_place"; with no X, also "suspect"
            or "no_value".

        Examples
        --------
        >>> model = GeoKNNRegressor(2, kernel="uniform").fit([[0, 0], [1, 0], [3, 0]], [0, 10, 20])
        >>> model.predict_frame([[0.4, 0]])
           estimate status
        0       5.0     ok
        """
        coverage = None if interval is None else check_share("interval", interval)
        query, status = self._query(X, leave_out)
        if coverage is None:
            estimate = unmasked(status < TOO_FAR, self._model.predict(query))
            return self._frame(X, status, estimate)
        estimate, low, high = unmasked(status < TOO_FAR, self._intervals.predict(query, coverage)).T
        return self._frame(X, status, estimate, low=low, high=high)

    def predict_interval(self, X: Places | None = None, level: float = 0.9) -> Floats:
        """Give the range that holds a share of true values at each place.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
            The places, with their attributes. By default the fitted rows, each without itself.
        level : float, default 0.9
            The share to hold.

        Returns
        -------
        ndarray of shape (n, 2)
            The low and high ends. They are farther apart where neighbours are far or disagree.

        Notes
        -----
        The interval is conformal, with normalised scores [1]_: ``estimate + size × q``, where size
        is the error's expected size there, and q the quantiles of ``error / size`` over left-out
        rows with like estimates. An attribute that is missing, or past the fitted range, widens it.

        References
        ----------
        .. [1] MAPIE, "Theoretical Description for Conformity Scores", doc/ in
           https://github.com/scikit-learn-contrib/MAPIE

        Examples
        --------
        >>> places = [[lon / 100, 0] for lon in range(100)]
        >>> model = GeoKNNRegressor(4, kernel="uniform").fit(places, [9, 11] * 50)
        >>> model.predict_interval([[0.505, 0]], level=0.8).round()
        array([[ 9., 11.]])
        """
        return self.predict_with_interval(X, level)[:, 1:]

    @entry_point
    def predict_with_interval(self, X: Places | None = None, level: float = 0.9) -> Floats:
        """Give what `predict` and `predict_interval` do, from one search.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
            The places, with their attributes. By default the fitted rows, each without itself.
        level : float, default 0.9
            The share of true values that the interval holds.

        Returns
        -------
        ndarray of shape (n, 3)
            The estimate, the low end and the high end.

        Examples
        --------
        >>> places = [[lon / 100, 0] for lon in range(100)]
        >>> model = GeoKNNRegressor(4, kernel="uniform").fit(places, [9, 11] * 50)
        >>> model.predict_with_interval([[0.505, 0]], level=0.8).round()
        array([[10.,  9., 11.]])
        """
        coverage = check_share("level", level)
        return self._for_each_row(X, lambda query: self._intervals.predict(query, coverage))

    @entry_point
    def explain(
        self, X: Places | None = None, top: int | None = None, *, leave_out: Any = None
    ) -> pd.DataFrame:
        """List the comparables behind each estimate.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
            The places, with their attributes. By default the fitted rows, each without itself.
        top : int, optional
            List only this many for each place, heaviest first, as for a client's report.
        leave_out : array-like of shape (n,), optional
            For each row of X, a row of the fitted X to leave out with its group, or -1. See
            `find_rows`.

        Returns
        -------
        DataFrame
            `place` and `row` (positions in X and in the fitted X), `metres`, `weight` and `value`.
            With no `top`, the nearest is first, with its mixed `distance` and its `trend`, and
            ``Σ weight × (value + trend)`` is a place's estimate.

            With `top`, a comparable has its own attributes, each one's `<name>_effect`, and its
            `adjusted` value, which is the value plus the effects. `part` is "comparable", "others"
            for the rest together, or "correction". The `contribution`s add up to the estimate.

        Examples
        --------
        >>> model = GeoKNNRegressor(2, kernel="uniform").fit([[0, 0], [1, 0], [3, 0]], [4, 10, 20])
        >>> model.explain([[0.4, 0]])[["row", "weight", "value"]]
           row  weight  value
        0    0     0.5    4.0
        1    1     0.5   10.0
        >>> model.explain([[0.4, 0]], top=1)[["part", "weight", "contribution"]]
                 part  weight  contribution
        0  comparable     0.5           2.0
        1      others     0.5           5.0
        2  correction     NaN           0.0
        """
        query, status = self._query(X, leave_out)
        model = self._model
        if top is None:
            return self._renumbered(all_comparables(model, query), status)
        return self._renumbered(heaviest_comparables(model, query, check_count("top", top)), status)

    @entry_point
    def price_index(self, period: str = "quarter") -> pd.DataFrame:
        """Follow the market, by valuing the same sample of the fitted homes in every period.

        Parameters
        ----------
        period : {"month", "quarter", "year"}, default "quarter"
            The step of the index. The model needs a date among its attributes.

        Returns
        -------
        DataFrame
            A row for each period: the `price_index`, which is 100 in the first; the sample's
            `typical_value`; and the number of fitted `sales`.

        Notes
        -----
        This is a hedonic imputation index with a fixed basket. The typical value is the mean of
        the estimates, or for a log target their geometric mean, so a change in what kind of home is
        sold does not move it.

        Examples
        --------
        >>> dates = pd.date_range("2023-01-01", "2024-12-31")
        >>> sales = pd.DataFrame({"lon": 2.35, "lat": 48.86, "date": dates})
        >>> model = GeoKNNRegressor().fit(sales, np.linspace(95, 115, len(dates)))
        >>> model.price_index("year").price_index.round().tolist()
        [100.0, 110.0]
        """
        self._check_fitted()
        check_choice("period", period, PERIODS)
        return price_index(self._model, period)

    @taking_frames
    def score(self, X: Places, y: Any, sample_weight: Any = None) -> float:
        """Measure R², over the rows that have a value and get an estimate.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes.
        y : array-like of shape (n,)
            Their true values.
        sample_weight : array-like of shape (n,), optional
            How much each counts.

        Returns
        -------
        float
            1 is perfect, and 0 is no better than the mean of y.

        Examples
        --------
        >>> model = GeoKNNRegressor(2, kernel="uniform").fit([[0, 0], [1, 0], [3, 0]], [0, 10, 20])
        >>> model.score([[0.4, 0], [2, 0]], [5, 15])
        1.0
        """
        return self._score("r2_score", X, _as_numbers(y), sample_weight)

    def _as_targets(self, y: Any) -> Floats:
        self._subject = subject_of(y, "y")
        return _as_numbers(y)

    def _fit(self, X: Places) -> None:
        self._group_repeats()
        borderline = self._set_suspects_aside()
        self.training_ = counted_once(self.training_)
        if self.target == "log":
            wrong = np.zeros(len(self.row_status_), dtype=bool)
            wrong[self.training_.rows] = self.training_.targets <= 0
            remedy = "A log scale needs positive values."
            refuse_rows(wrong, self._subject, "is not positive", remedy)
        given = self._given_weighting(), self._given_metric(), self.method, self.target
        tuner = Tuner(self.training_, *given)
        model = tuner.tune()
        self._keep(model.index, model.method.weighting)
        self._keep_model(model, Intervals(model, partial(tuner.out_of_fold, model), borderline))

    def _keep_model(self, model: Regression, intervals: Intervals) -> None:
        self._model = model
        self._intervals = intervals
        self.method_ = model.method.name
        self.target_ = model.scale.name
        self.suspect_ = self.row_status_ == SUSPECT

    def _finish_learning(self) -> None:
        if self.training_.group_count > 1:
            self._intervals.calibrate()
        if self._model.extrapolation:
            self._model.extrapolation.find_all()

    def _learned(self) -> Record:
        return (
            self._search_record() | self._model.record() | {"intervals": self._intervals.record()}
        )

    def _restore_learned(self, learned: Record) -> None:
        self._restore_search(learned)
        model = Regression.from_record(learned, self._index, self._weighting)
        self._keep_model(model, Intervals.from_record(learned["intervals"], model))

    def _bands(self) -> list[Band]:
        return [Band("estimate")]

    def _set_suspects_aside(self) -> TrainingSet | None:
        """Take the suspects out of `training_`, and give those that are borderline."""
        given = self.training_
        is_tuned = self.n_neighbors == "auto" or self._learns_scales
        if self.outliers == "keep" or not is_tuned:
            return None
        suspect, borderline = find_suspects(given)
        message = (
            "Rows set aside as suspect, with a value far from what their place and attributes "
            "suggest: {count}. To fit them, use {}."
        )
        notify(message, suspect.sum(), Option("outliers", "keep"))
        self.row_status_[given.rows[suspect]] = SUSPECT
        if suspect.any():
            self.training_ = given.take(np.flatnonzero(~suspect))
        return given.take(np.flatnonzero(borderline)) if borderline.any() else None

    def _predict_bands(self, query: Query) -> Floats:
        return self._model.predict(query)[:, None]

    def _trial_ks(self) -> Iterable[int]:
        return [k for k in K_CHOICES if k <= 128 or self.method_ != "kriging"]  # as k³ is slow

    def _errors(self, rows: Integers, k: int) -> dict[str, float]:
        training = self.training_
        model = self._model
        method = replace(model.method, weighting=self._weighting._replace(k=k))
        estimates = replace(model, method=method).predict(training.leave_one_out(rows))
        errors = np.abs(estimates - training.targets[rows])
        squared, absolute = np.average([errors**2, errors], axis=1, weights=training.weights[rows])
        return {"rmse": squared**0.5, "mae": absolute}


def _as_numbers(y: Any) -> Floats:
    targets = as_targets(y)
    return as_values(targets, len(targets), subject_of(y, "y"))
