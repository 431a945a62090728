"""The market's ups and downs: what all sales of a fortnight share, and their neighbours miss.

Comparables span months, so an estimate lags behind a turn in the market, most of all at the last
date, where they all lie in the past. The leave-one-out residuals r show that lag. The level f of
each fortnight minimises ``Σ w (r - f)² + penalty * Σ (change in f)²``, which is Whittaker's
smoother, with the penalty that has the least leave-one-out error.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from geoknn.arrays import Floats, Integers, sums_by
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import Query
from geoknn.regression.backfitting import robust_deviation
from geoknn.saving.records import Recorded

_STEP = 14.0  # days
_MOST_STEPS = 400  # a longer history takes longer steps
_PENALTIES = 10.0 ** np.arange(1, 8, 0.5)  # in rows; the last makes the level all but flat
_CLIP = 2.0  # deviations, past which a residual pulls no harder
_SAMPLED_ROWS = 15_000
_LATEST_ROWS = 5_000  # as well, since the level at the end sets every later estimate


class MarketLevel(Recorded):
    """Fitted to what `predict` misses of the rows' `values`, by the date in `column`."""

    STORED: ClassVar = {
        "date_attribute": "_column",
        "days": "_days",
        "levels": "_levels",
        "own_parts": "_own_parts",
    }

    def __init__(
        self, training: TrainingSet, column: int, values: Floats, predict: Callable[[Query], Floats]
    ) -> None:
        self._column = column
        first, last = training.ranges.low[column], training.ranges.high[column]
        rows = _dated_rows(training, column)
        residuals = values[rows] - predict(training.leave_one_out(rows))
        limit = _CLIP * robust_deviation(residuals)
        residuals = (residuals - np.median(residuals)).clip(-limit, limit)
        weights = training.weights[rows] / training.weights[rows].mean()
        residuals -= np.average(residuals, weights=weights)

        steps = int(min(np.ceil((last - first) / _STEP), _MOST_STEPS))
        self._days = np.linspace(first, last, steps + 1)
        days = training.positions.attributes[rows, column]
        step = np.interp(days, self._days, np.arange(steps + 1)).round().astype(np.int64)
        self._levels, left_out = whittaker(step, residuals, weights, steps + 1)
        self._own_parts = training.for_groups(rows, self._levels[step] - left_out)

    def predict(self, query: Query) -> Floats:
        """What to add to each estimate. It is flat past either end, and 0 with no date."""
        days = query.positions.attributes[:, self._column]
        levels = np.nan_to_num(np.interp(days, self._days, self._levels))
        return levels if query.exclude is None else levels - self._own_parts[query.exclude]


def whittaker(step: Integers, values: Floats, weights: Floats, steps: int) -> tuple[Floats, Floats]:
    """The level at each step; and for each value, the level at its step as found without it."""
    masses = np.diag(sums_by(step, weights, steps))
    sums = sums_by(step, weights * values, steps)
    differences = np.diff(np.eye(steps), axis=0)
    roughness = differences.T @ differences

    def fit(penalty: float) -> tuple[Floats, Floats]:
        inverse = np.linalg.inv(masses + penalty * roughness)
        levels = inverse @ sums
        leverage = np.minimum(weights * inverse.diagonal()[step], 1 - 1e-9)
        return levels, values - (values - levels[step]) / (1 - leverage)

    return min(map(fit, _PENALTIES), key=lambda found: weights @ (values - found[1]) ** 2)


def _dated_rows(training: TrainingSet, column: int) -> Integers:
    """A row of each of some groups, with a date in the usual range."""
    rows = training.validation_rows[: training.group_count]
    days = training.positions.attributes[rows, column]
    usual = (days >= training.ranges.low[column]) & (days <= training.ranges.high[column])
    rows, days = rows[usual], days[usual]
    latest = np.argsort(-days[_SAMPLED_ROWS:], kind="stable")[:_LATEST_ROWS]
    return np.append(rows[:_SAMPLED_ROWS], rows[_SAMPLED_ROWS:][latest])
