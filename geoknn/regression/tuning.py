"""Choosing a regression's metric, target scale, method and k, all by leave-one-out error."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers
from geoknn.features.target import TargetScale
from geoknn.features.training import FOLDS, TrainingSet
from geoknn.metric.index import MetricIndex
from geoknn.metric.learning import FEWEST_TO_LEARN, Learner
from geoknn.metric.metric import Metric
from geoknn.metric.objectives import KrigingError, SoftMeanError
from geoknn.neighbors.index import Query, Weighting
from geoknn.neighbors.sites import RowValues
from geoknn.parallel import each_on_a_thread, one_blas_thread
from geoknn.points.knn import K_CHOICES, VALIDATION_ROWS, best_k
from geoknn.regression.backfitting import robust_deviation
from geoknn.regression.correction import ResidualKernelRidge
from geoknn.regression.market import MarketLevel
from geoknn.regression.methods import Kriging, LocalPlane, Mean, Median
from geoknn.regression.model import Regression, plausible_bounds

METHODS = ("auto", "mean", "median", "linear", "kriging")
TARGETS = ("auto", "identity", "log")
MOST_KRIGING_K = 256  # its cost grows as the cube of k
RESIDUAL_ROWS = 20_000  # the most that the correction and the intervals learn from

_MEAN_KS = tuple(k for k in K_CHOICES if k >= 3)  # with fewer, a surface is all steps
_PLANE_KS = (16, 32, 64, 128, 256)  # slopes need many neighbours, and are slow to try
_USUAL_KS = {"mean": 12, "linear": 64}
_SCREENING_ROWS = 800
_CLOSE = 1.08  # times kriging's squared error: tuning k gains less than this
_KRIGING_K = 64  # farther neighbours are screened off by the nearer ones
_CANDIDATES = 20  # neighbours in the descent, whose cost is their square; more learn no better
_MEAN_STEPS = 60  # of gradient descent: enough to bring the scales near their best
_KRIGING_STEPS = 240  # and then to settle them, with the variogram
_RIDGES = (1e-3, 0.1, 1.0)  # for the plane: from next to none, to about halving its slopes
_FEWEST_TO_CORRECT = 200  # fewer residuals show no pattern
_FEW_ROWS = 2_000  # below this, learning flatters the leave-one-out error noticeably
_SMALL_SMEARING = (1.03, 1.06)  # left out below the first, and whole from the second
_WILD_DEVIATIONS = 5.0  # a log-normal error is hardly ever so large

# The trial of logs against plain values is a small and hurried fit.
_TRIAL_ROWS = 1_500
_TRIAL_K = 24
_TRIAL_EFFORT = 0.5
_TRIAL_CANDIDATES = 12
_TRIAL_MARGIN = 1.03  # a smaller difference is noise, and then logs are the safer for skewed values


class _Validated(NamedTuple):
    """A model with its leave-one-out estimates for the first of the validation rows."""

    model: Regression
    estimates: Floats


@dataclass(frozen=True)
class Tuner:
    """Finds the best model that the options leave open."""

    training: TrainingSet
    weighting: Weighting  # with a k of 0 if that is to be chosen
    fixed_metric: Metric | None  # None if the scales are to be learned
    method: str
    target: str
    effort: float = 1.0  # the share of the usual steps of descent to take
    candidates: int = _CANDIDATES

    def tune(self) -> Regression:
        """Fit the regression."""
        model = self._among_fitted_rows()
        training = self.training
        if self.fixed_metric is not None:
            return model
        date = training.ranges.sale_date
        if date is not None and _has_history(training, date):
            market = MarketLevel(training, date, model.values.rows, model.predict_on_scale)
            model = replace(model, market=market)
        return model.following_trends()

    def out_of_fold(self, model: Regression, rows: Integers) -> Floats | None:
        """Estimates for some rows from fits that never saw them, if leave-one-out would flatter.

        A row left out of its neighbours has still had its say in what was learned. With few rows
        that matters, so the learning is repeated without each fold.
        """
        training = self.training
        method = model.method
        has_learned = self.fixed_metric is None or method.name == "kriging"
        if not (has_learned and 2 * FOLDS <= training.group_count < _FEW_ROWS):
            return None
        chosen = replace(self, method=method.name, target=model.scale.name)
        estimates = np.empty(len(rows))

        def estimate(fold: int) -> None:
            test = training.folds[rows] == fold
            refitted = chosen._on(np.flatnonzero(training.folds != fold), method.weighting.k).tune()
            estimates[test] = refitted.predict(Query(training.positions.take(rows[test])))

        each_on_a_thread(estimate, range(FOLDS))
        return estimates

    def _among_fitted_rows(self) -> Regression:
        """The regression before it follows the market, or any trend past the range."""
        method = self.method
        y = self.training.targets
        has_choice = self._is_tuning and bool(self.training.attributes) and self._can_learn
        if (method == "auto" and not has_choice) or (
            method == "kriging" and not self._can_validate
        ):
            method = "mean"
        may_choose_logs = self.target == "auto" and has_choice
        is_log = self.target == "log" or (may_choose_logs and self._logs_do_better())
        if self.fixed_metric and method not in ("auto", "kriging"):
            scale = TargetScale.standardising(y, True) if is_log else TargetScale()
            return self._with_best_k(self._mean(self.fixed_metric, scale), method)

        with one_blas_thread:
            return self._learned(method, TargetScale.standardising(y, is_log))

    def _learned(self, method: str, scale: TargetScale) -> Regression:
        """The regression, where its metric or its covariance must be learned."""
        values = scale.transform(self.training.targets)
        learner = Learner(self.training, values[:, None], self.fixed_metric)
        if self.fixed_metric is None and self._can_learn:
            learner.descend(SoftMeanError(False, self.candidates), values, _MEAN_STEPS, self.effort)
        if method == "kriging":
            return self._kriging(learner, scale).model
        if method != "auto":
            return self._with_best_k(self._mean(learner.metric(), scale), method)
        return self._best_method(learner, scale)

    @property
    def _is_tuning(self) -> bool:
        return not self.weighting.k or self.fixed_metric is None

    @property
    def _can_learn(self) -> bool:
        return self.training.group_count >= FEWEST_TO_LEARN

    @property
    def _can_validate(self) -> bool:
        return self.training.group_count > 1

    def _mean(self, metric: Metric, scale: TargetScale) -> Regression:
        """The weighted mean under a metric, from which the other methods are made."""
        y = self.training.targets
        index = MetricIndex(self.training, metric)
        values = RowValues(scale.transform(y))
        return Regression(index, scale, values, Mean(self.weighting), plausible_bounds(y))

    def _best_method(self, learner: Learner, scale: TargetScale) -> Regression:
        """The best of the mean, the plane and kriging."""
        metric = learner.metric()
        kriging = self._kriging(learner, scale) if self.weighting.k <= MOST_KRIGING_K else None
        mean = self._mean(metric, scale)
        # Kriging nearly always wins, so the others get their full search only if they come close.
        names = [name for name in _USUAL_KS if not kriging or self._is_close(mean, name, kriging)]
        rivals = [self._validated(self._with_best_k(mean, name)) for name in names]
        return min([*rivals, *filter(None, [kriging])], key=self._error).model

    def _is_close(self, mean: Regression, name: str, best: _Validated) -> bool:
        """Whether a method, at its usual k and on a few rows, does nearly as well as the `best`."""
        k = self.weighting.k or min(_USUAL_KS[name], self.training.fewest_others)
        rows = self.training.validation_rows[:_SCREENING_ROWS]
        model = self._with_method(mean, name, k)
        found = self._smeared(model, model.predict(self.training.leave_one_out(rows)))
        to_beat = self._error(best._replace(estimates=best.estimates[: len(rows)]))
        return self._error(found) < _CLOSE * to_beat

    def _with_method(
        self, mean: Regression, name: str, k: int, ridge: float = _RIDGES[1]
    ) -> Regression:
        weighting = self.weighting._replace(k=k)
        if name == "linear":
            return replace(mean, method=LocalPlane(weighting, ridge, mean.index.tie))
        return replace(mean, method=Median(weighting) if name == "median" else Mean(weighting))

    def _with_best_k(self, mean: Regression, name: str) -> Regression:
        model = partial(self._with_method, mean, name)
        k = self.weighting.k
        if not self._is_tuning:
            return self._finished(model(k, _RIDGES[0]))
        choices = _PLANE_KS if name == "linear" else _MEAN_KS
        most = self.training.fewest_others
        k = k or best_k(lambda k: self._error(self._smeared(model(k))), choices, most)
        if name != "linear":
            return self._finished(model(k))
        planes = (self._smeared(model(k, ridge)) for ridge in _RIDGES)
        return min(planes, key=self._error).model if self._can_validate else model(k)

    def _kriging(self, learner: Learner, scale: TargetScale) -> _Validated:
        training = self.training
        values = scale.transform(training.targets)
        learner.descend(KrigingError(self.candidates), values, _KRIGING_STEPS, self.effort)
        k = self.weighting.k or min(_KRIGING_K, len(training))
        method = Kriging(Weighting(k), *learner.covariance())
        model = replace(self._mean(learner.metric(), scale), method=method)
        rows = training.validation_rows[:RESIDUAL_ROWS]
        estimates = method.predict(model.index, model.values, training.leave_one_out(rows))
        if training.attributes and training.group_count >= _FEWEST_TO_CORRECT:
            first, further = np.s_[: training.group_count], np.s_[training.group_count :]
            fitted = model.index, model.values, method, rows[first], estimates[first]
            model = replace(model, correction=(correction := ResidualKernelRidge(*fitted)))
            query = training.leave_one_out(rows[further])
            estimates[first] += correction.left_out
            estimates[further] += correction.predict(query, estimates[further])
        return self._smeared(model, model.in_user_units(estimates))

    def _logs_do_better(self) -> bool:
        """Whether skewed values are better estimated from their logs, in a quick trial of both."""
        if not _is_skewed(self.training.targets):
            return False
        trial = self._on(self.training.validation_rows[:_TRIAL_ROWS], _TRIAL_K)
        trial = replace(trial, effort=_TRIAL_EFFORT, candidates=_TRIAL_CANDIDATES)
        method = "kriging" if self.method == "auto" else self.method

        def error(target: str) -> float:
            model = replace(trial, method=method, target=target)._among_fitted_rows()
            # By absolute error, since a few huge values would decide the squared one.
            return trial._error(trial._validated(model), power=1)

        from_logs, plain = each_on_a_thread(error, ["log", "identity"])
        return from_logs < _TRIAL_MARGIN * plain

    def _on(self, rows: Integers, k: int) -> Tuner:
        """A tuner with the same options and a fixed k, for some of the rows."""
        weighting = self.weighting._replace(k=min(k, len(rows)))
        return replace(self, training=self.training.take(rows), weighting=weighting)

    def _validated(self, model: Regression) -> _Validated:
        rows = self.training.validation_rows[:VALIDATION_ROWS]
        return _Validated(model, model.predict(self.training.leave_one_out(rows)))

    def _finished(self, model: Regression) -> Regression:
        """The model, validated only if it needs a smearing factor."""
        return self._smeared(model).model if model.scale.is_log and self._can_validate else model

    def _smeared(self, model: Regression, estimates: Floats | None = None) -> _Validated:
        """Validated, with estimates from logs raised by one factor, to be right on average."""
        if estimates is None:
            estimates = self._validated(model).estimates
        # Logs that nobody asked for must not turn a median into a mean.
        if not model.scale.is_log or (model.method.name == "median" and self.target == "auto"):
            return _Validated(model, estimates)
        rows = self.training.validation_rows[: len(estimates)]
        totals = self.training.weights[rows] * estimates
        logs = np.log(self.training.targets[rows] / estimates)
        # One wild value that was kept would otherwise raise every estimate, however far away.
        most = np.median(logs) + _WILD_DEVIATIONS * (robust_deviation(logs) or np.inf)
        smearing = totals @ np.exp(logs.clip(max=most)) / totals.sum()
        if self.training.ranges.sale_date is not None:
            # Dated sales are judged by their ratios to the price, which a small factor only biases.
            smearing **= np.interp(smearing, _SMALL_SMEARING, [0, 1])
        return _Validated(replace(model, smearing=smearing), estimates * smearing)

    def _error(self, validated: _Validated, power: int = 2) -> float:
        """The mean squared error, or for a median the absolute one, with rounding noise removed."""
        y = self.training.targets
        estimates = validated.estimates[:VALIDATION_ROWS]
        rows = self.training.validation_rows[: len(estimates)]
        if validated.model.scale.is_log and power == 2:
            y, estimates = np.log(y), np.log(estimates)
        errors = np.abs(estimates - y[rows]) / (np.ptp(y) or np.inf)
        power = 1 if validated.model.method.name == "median" else power
        return float(np.average(errors.clip(1e-12) ** power, weights=self.training.weights[rows]))


def _has_history(training: TrainingSet, column: int) -> bool:
    """Whether enough groups have a date, and not all the same one, to show a market's level."""
    days = training.positions.attributes[training.validation_rows[: training.group_count], column]
    varies = training.ranges.high[column] > training.ranges.low[column]
    return bool(varies and np.count_nonzero(~np.isnan(days)) >= _FEWEST_TO_CORRECT)


def _is_skewed(y: Floats) -> bool:
    """Whether the values are positive, with a long upper tail that logs would mostly remove."""
    if y.min() <= 0:
        return False
    scales = (TargetScale.standardising(y, is_log) for is_log in (False, True))
    plain, logs = (np.mean(scale.transform(y) ** 3) for scale in scales)
    return bool(plain > 0.5 and abs(logs) < plain)  # 0.5 is the usual mark of moderate skew
