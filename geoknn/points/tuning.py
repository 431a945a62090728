"""Choosing a regression's metric, target scale, method and k, all by leave-one-out error."""

from dataclasses import replace
from functools import cache

import numpy as np

from geoknn.columns import Floats
from geoknn.distance.attributes import Attribute
from geoknn.distance.encoding import FOLDS
from geoknn.distance.learning import Learner
from geoknn.distance.metric import Metric
from geoknn.distance.objectives import Kriged, SoftMean
from geoknn.neighbors.sites import Weighting
from geoknn.points.adjustment import Adjustment
from geoknn.points.base import Training
from geoknn.points.methods import Kriging, Linear, Mean, Median, Values
from geoknn.points.model import Model, Target, plausible_range
from geoknn.points.sampling import FEWEST_TO_LEARN, JUDGING_ROWS, K_CHOICES, Sample, best_k
from geoknn.points.space import Space

METHODS = ("auto", "mean", "median", "linear", "kriging")
TARGETS = ("auto", "identity", "log")

_ADJUSTING_ROWS = 20_000
_FEWEST_TO_ADJUST = 200
_FEW_ROWS = 2_000
_KRIGING_K = 64
_RIDGES = (1e-3, 0.1, 1.0)


class Tuner:
    """Builds the best model that the options leave open.

    `weighting.k` is 0 where k is to be chosen, and `fixed` is None where scales are to be learned.
    """

    def __init__(
        self,
        sample: Sample,
        attributes: list[Attribute],
        weighting: Weighting,
        fixed: Metric | None,
        n_jobs: int | None,
    ) -> None:
        self.sample, self.attributes, self.weighting = sample, attributes, weighting
        self.fixed, self.n_jobs = fixed, n_jobs
        self.rows, self.y, self.weights, _ = sample.training
        self.bounds = plausible_range(self.y)
        self.is_tuning = not weighting.k or fixed is None

    def fit(self, method: str, target: str) -> Model:
        """The model for these choices, either of which may be "auto"."""
        open_choice = self.is_tuning and bool(self.attributes) and self.rows.size >= FEWEST_TO_LEARN
        if method == "auto" and not open_choice:
            method = "mean"
        if target == "auto" and open_choice and _is_skewed(self.y):
            scale, learner = self._choose_scale(method)
        elif target == "log" or self.fixed is None or method in ("auto", "kriging"):
            scale = Target.standardised(self.y, target == "log")
            learner = self._learn_metric(scale)
        else:
            scale, learner = Target(Values(self.y)), None
        space = self._space(learner)
        if method in ("mean", "median", "linear"):
            return self._with_best_k(space, scale, method)
        simpler = [
            self._with_best_k(space, scale, name) for name in ("mean", "linear") if method == "auto"
        ]
        assert learner is not None
        kriging, error = self._krige(scale, learner)
        errors = [*map(self._error, simpler), error]
        return [*simpler, kriging][int(np.argmin(np.round(errors, 20)))]

    def optimism(self, model: Model, left_out_error: float) -> float:
        """How many times the mean leave-one-out error is the true one.

        A row left out of its neighbours has still had its say in what was learned. With few rows
        that matters, so the learning is repeated without each fold.
        """
        has_learned = self.fixed is None or model.method.name == "kriging"
        if not (has_learned and left_out_error and 2 * FOLDS <= self.rows.size < _FEW_ROWS):
            return 1.0
        misses = []
        for test in (self.sample.folds == fold for fold in range(FOLDS)):
            others = Training(
                self.rows.take(~test), self.y[~test], self.weights[~test], np.flatnonzero(~test)
            )
            weighting = self.weighting._replace(k=min(model.method.weighting.k, len(others.rows)))
            tuner = Tuner(Sample(others), self.attributes, weighting, self.fixed, self.n_jobs)
            refitted = tuner.fit(model.method.name, model.target.name)
            misses.append(refitted.estimate(self.rows.take(test)) - self.y[test])
        return max(float(np.abs(np.concatenate(misses)).mean() / left_out_error), 1.0)

    def _choose_scale(self, method: str) -> tuple[Target, Learner]:
        """Logs or plain values, whichever gives the smaller error in the user's units."""
        logs, plain = Target.standardised(self.y, True), Target.standardised(self.y, False)
        learner = self._learn_metric(logs)
        space, k = self._space(learner), min(self.weighting.k or 64, self.rows.size - 1)
        probe = {"mean": Mean, "median": Median}.get(method, Linear)(self.weighting._replace(k=k))
        errors = [
            self._error(self._unbiased(self._model(space, each, probe))) for each in (logs, plain)
        ]
        return (logs, learner) if errors[0] < errors[1] else (plain, self._learn_metric(plain))

    def _learn_metric(self, scale: Target) -> Learner:
        values = scale.values.rows
        learner = self.sample.learner(self.attributes, values[:, None], self.fixed, self.n_jobs)
        if self.fixed is None and self.rows.size >= FEWEST_TO_LEARN:
            learner.descend(SoftMean(labels=False), self.sample.for_learning(values), 120)
        return learner

    def _space(self, learner: Learner | None) -> Space:
        metric = learner.metric() if learner else self.fixed
        assert metric is not None
        return self.sample.space(metric, self.n_jobs)

    def _with_best_k(self, space: Space, scale: Target, method: str) -> Model:
        @cache
        def model(k: int, ridge: float = _RIDGES[1]) -> Model:
            weighting = self.weighting._replace(k=k)
            if method == "linear":
                return self._model(space, scale, Linear(weighting, ridge))
            return self._model(space, scale, (Median if method == "median" else Mean)(weighting))

        if not self.is_tuning:
            return model(self.weighting.k, _RIDGES[0])
        # Under three neighbours a surface is all steps, and a plane needs many more.
        choices = K_CHOICES[7::2] if method == "linear" else K_CHOICES[2:]
        k = self.weighting.k or best_k(lambda k: self._error(model(k)), choices, self.rows.size)
        if method != "linear":
            return model(k)
        return self._unbiased(min((model(k, ridge) for ridge in _RIDGES), key=self._error))

    def _krige(self, scale: Target, learner: Learner) -> tuple[Model, float]:
        """The kriging model, and its error."""
        k = self.weighting.k or min(_KRIGING_K, self.rows.size)
        if self.rows.size == 1:
            return self._model(self._space(learner), scale, Mean(Weighting(k))), 0.0
        learner.descend(Kriged(), self.sample.for_learning(scale.values.rows), 420)
        method = Kriging(Weighting(k), *learner.covariance())
        model = self._model(self._space(learner), scale, method)
        rows = self.sample.order[:_ADJUSTING_ROWS]
        described = method.describe(model.space, scale.values, rows)
        combined = described[:, 0]
        if self.attributes and len(rows) >= _FEWEST_TO_ADJUST:
            adjustment = Adjustment(model.space, scale.values, method, rows, described)
            model, combined = replace(model, adjustment=adjustment), combined + adjustment.shifts
        model = self._unbiased(model, model.finish(combined))
        return model, self._error(model, model.finish(combined[:JUDGING_ROWS]))

    def _model(self, space: Space, scale: Target, method: Mean) -> Model:
        return Model(space, scale, method, self.bounds)

    def _unbiased(self, model: Model, estimates: Floats | None = None) -> Model:
        """The model with estimates from logs raised, so that they are right on average."""
        if not (model.target.is_log and isinstance(model.method, Linear | Kriging)):
            return model
        if estimates is None:
            estimates = model.estimate(self.sample.order[:JUDGING_ROWS])
        rows = self.sample.order[: len(estimates)]
        return replace(
            model, factor=self.weights[rows] @ self.y[rows] / (self.weights[rows] @ estimates)
        )

    def _error(self, model: Model, estimates: Floats | None = None) -> float:
        """The mean squared leave-one-out error, or the mean absolute one for a median."""
        rows = self.sample.order[:JUDGING_ROWS]
        if estimates is None:
            estimates = model.estimate(rows)
        misses = np.abs(estimates - self.y[rows]) / (np.ptp(self.y[rows]) or np.inf)
        power = 1 if isinstance(model.method, Median) else 2
        return float(np.average(misses**power, weights=self.weights[rows]))


def _is_skewed(y: Floats) -> bool:
    """Whether the values are positive, with a long upper tail that logs would mostly remove."""
    if y.min() <= 0 or not np.ptp(y):
        return False
    plain, logs = (np.mean(((v - v.mean()) / v.std()) ** 3) for v in (y, np.log(y)))
    return bool(plain > 0.5 and abs(logs) < plain)
