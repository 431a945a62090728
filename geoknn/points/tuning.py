"""Choosing a regression's metric, target scale, method and k, all by leave-one-out error."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geoknn.columns import Floats, Integers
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

_MEAN_STEPS, _KRIGING_STEPS = 120, 420
_KRIGING_K, MOST_KRIGING_K = 64, 256  # its cost grows as the cube of k
_RIDGES = (1e-3, 0.1, 1.0)
_FEWEST_TO_ADJUST, _ADJUSTING_ROWS = 200, 20_000
_TRIAL_ROWS, _TRIAL_K, _TRIAL_EFFORT = 1_500, 24, 0.4
_FEW_ROWS = 2_000


class _Judged(NamedTuple):
    """A model with its leave-one-out estimates for the head of the sample."""

    model: Model
    estimates: Floats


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
        effort: float = 1.0,
    ) -> None:
        self.sample, self.attributes, self.weighting = sample, attributes, weighting
        self.fixed, self.n_jobs, self.effort = fixed, n_jobs, effort
        self.rows, self.y, self.weights, _ = sample.training
        self.bounds = plausible_range(self.y)
        self.is_tuning = not weighting.k or fixed is None

    def fit(self, method: str, target: str) -> Model:
        """The model for these choices, either of which may be "auto"."""
        is_open = self.is_tuning and bool(self.attributes) and self.rows.size >= FEWEST_TO_LEARN
        if (method == "auto" and not is_open) or (method == "kriging" and self.rows.size == 1):
            method = "mean"
        is_log = target == "log" or (target == "auto" and is_open and self._logs_do_better(method))
        if self.fixed and method not in ("auto", "kriging"):
            scale = Target.standardised(self.y, True) if is_log else Target(Values(self.y))
            return self._with_best_k(self.sample.space(self.fixed, self.n_jobs), scale, method)

        scale = Target.standardised(self.y, is_log)
        values = scale.values.rows
        learner = self.sample.learner(self.attributes, values[:, None], self.fixed, self.n_jobs)
        if self.fixed is None and self.rows.size >= FEWEST_TO_LEARN:
            self._descend(learner, SoftMean(labels=False), scale, _MEAN_STEPS)
        if method == "kriging":
            return self._krige(scale, learner).model
        metric = learner.metric()
        if method != "auto":
            return self._with_best_k(self.sample.space(metric, self.n_jobs), scale, method)
        error, simple, factor = self._best_simple_method(metric, scale)
        if self.weighting.k <= MOST_KRIGING_K:
            kriging = self._krige(scale, learner)
            if self._error(kriging) < error:
                return kriging.model
            del kriging  # The simple model's tree is built again, so that one is held at a time.
        return Model(
            self.sample.space(metric, self.n_jobs), scale, simple, self.bounds, factor=factor
        )

    def optimism(self, model: Model, left_out_misses: Floats) -> float:
        """How many times larger true errors are than these leave-one-out ones.

        A row left out of its neighbours has still had its say in what was learned. With few rows
        that matters, so the learning is repeated without each fold.
        """
        has_learned = self.fixed is None or model.method.name == "kriging"
        if not (has_learned and left_out_misses.any() and 2 * FOLDS <= self.rows.size < _FEW_ROWS):
            return 1.0
        misses = []
        for test in (self.sample.folds == fold for fold in range(FOLDS)):
            others = self._on(np.flatnonzero(~test), model.method.weighting.k, self.effort)
            refitted = others.fit(model.method.name, model.target.name)
            misses.append(refitted.estimate(self.rows.take(test)) - self.y[test])
        # Square roots keep a few huge misses from deciding.
        true, seen = (
            np.sqrt(np.abs(each)).mean() for each in (np.concatenate(misses), left_out_misses)
        )
        return max(float(true / seen) ** 2, 1.0)

    def _logs_do_better(self, method: str) -> bool:
        """Whether skewed values are better estimated from their logs, in a quick trial of both."""
        if not _is_skewed(self.y):
            return False
        trial = self._on(self.sample.judges[:_TRIAL_ROWS], _TRIAL_K, _TRIAL_EFFORT)
        method = "kriging" if method == "auto" else method
        # By absolute error, since a few huge values would decide the squared one.
        logs, plain = (
            trial._error(trial._judged(trial.fit(method, target)), power=1)
            for target in ("log", "identity")
        )
        return logs < plain

    def _best_simple_method(self, metric: Metric, scale: Target) -> tuple[float, Mean, float]:
        """The better of the mean and the plane, without its tree: its error, method and factor."""
        space = self.sample.space(metric, self.n_jobs)
        tuned = (self._judged(self._with_best_k(space, scale, name)) for name in ("mean", "linear"))
        best = min(tuned, key=self._error)
        return self._error(best), best.model.method, best.model.factor

    def _on(self, rows: Integers, k: int, effort: float) -> "Tuner":
        """A tuner with the same options, for some of the rows."""
        sample = Sample(Training(self.rows.take(rows), self.y[rows], self.weights[rows], rows))
        weighting = self.weighting._replace(k=min(k, len(rows)))
        return Tuner(sample, self.attributes, weighting, self.fixed, self.n_jobs, effort)

    def _descend(
        self, learner: Learner, objective: SoftMean | Kriged, scale: Target, steps: int
    ) -> None:
        learner.descend(objective, self.sample.for_learning(scale.values.rows), steps, self.effort)

    def _with_best_k(self, space: Space, scale: Target, method: str) -> Model:
        def model(k: int, ridge: float = _RIDGES[1]) -> Model:
            weighting = self.weighting._replace(k=k)
            if method == "linear":
                return Model(space, scale, Linear(weighting, ridge), self.bounds)
            return Model(
                space, scale, (Median if method == "median" else Mean)(weighting), self.bounds
            )

        if not self.is_tuning:
            return model(self.weighting.k, _RIDGES[0])
        # Under three neighbours a surface is all steps, and a plane needs many more.
        choices = K_CHOICES[7::2] if method == "linear" else K_CHOICES[2:]
        k = self.weighting.k or best_k(
            lambda k: self._error(self._judged(model(k))), choices, self.rows.size
        )
        if method != "linear":
            return model(k)
        planes = (self._unbiased(self._judged(model(k, ridge))) for ridge in _RIDGES)
        return min(planes, key=self._error).model

    def _krige(self, scale: Target, learner: Learner) -> _Judged:
        self._descend(learner, Kriged(), scale, _KRIGING_STEPS)
        k = self.weighting.k or min(_KRIGING_K, self.rows.size)
        method = Kriging(Weighting(k), *learner.covariance())
        model = Model(self.sample.space(learner.metric(), self.n_jobs), scale, method, self.bounds)
        rows = self.sample.judges[:_ADJUSTING_ROWS]
        described = method.describe(model.space, scale.values, rows)
        combined = described[:, 0]
        if self.attributes and len(rows) >= _FEWEST_TO_ADJUST:
            adjustment = Adjustment(model.space, scale.values, method, rows, described)
            model, combined = replace(model, adjustment=adjustment), combined + adjustment.shifts
        return self._unbiased(_Judged(model, model.finish(combined)))

    def _judged(self, model: Model) -> _Judged:
        return _Judged(model, model.estimate(self.sample.judges[:JUDGING_ROWS]))

    def _unbiased(self, judged: _Judged) -> _Judged:
        """With estimates from logs raised, so that they are right on average."""
        model, estimates = judged
        if not model.target.is_log:
            return judged
        rows = self.sample.judges[: len(estimates)]
        factor = self.weights[rows] @ self.y[rows] / (self.weights[rows] @ estimates)
        return _Judged(replace(model, factor=factor), estimates * factor)

    def _error(self, judged: _Judged, power: int = 2) -> float:
        """The mean squared error, or for a median the absolute one, with rounding noise removed."""
        rows = self.sample.judges[:JUDGING_ROWS]
        misses = np.abs(judged.estimates[: len(rows)] - self.y[rows]) / (np.ptp(self.y) or np.inf)
        power = 1 if judged.model.method.name == "median" else power
        return float(np.average(misses.clip(1e-12) ** power, weights=self.weights[rows]))


def _is_skewed(y: Floats) -> bool:
    """Whether the values are positive, with a long upper tail that logs would mostly remove."""
    if y.min() <= 0 or not np.ptp(y):
        return False
    plain, logs = (np.mean(((v - v.mean()) / v.std()) ** 3) for v in (y, np.log(y)))
    return bool(plain > 0.5 and abs(logs) < plain)
