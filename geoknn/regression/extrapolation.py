"""Following an attribute's trend some way past the fitted range, where there are no comparables.

The slope at each end is the model's own: the mean change in its estimates for the rows nearest that
end, when the attribute alone is moved inward. An excess e adds ``slope * tanh(e)``, so a trend is
followed for at most the width of the range again or, for a date, for a year.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from geoknn.arrays import Floats
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import Query
from geoknn.neighbors.positions import Positions

_SAMPLE = 5_000  # of which those nearest the end are moved
_MOVED_ROWS = 200
_INWARD = 0.25  # of the range: far enough that a few odd rows at the end do not set the slope


class Extrapolation:
    """For a model whose `predict` is flat past the range. Slopes are found when first needed."""

    def __init__(self, training: TrainingSet, predict: Callable[[Query], Floats]) -> None:
        self._training = training
        self._predict = predict
        self._slopes: dict[tuple[int, int], float] = {}

    def effects(self, positions: Positions, damped: bool = True) -> Floats:
        """What each attribute adds to each estimate, with shape (n, attributes)."""
        ranges = self._training.ranges
        effects = np.zeros(positions.attributes.shape)
        if ranges.holds(positions.attributes):
            return effects
        excess = ranges.excess(positions.attributes)
        for side in (-1, 1):
            past = side * excess > 0
            for column in np.flatnonzero(past.any(axis=0)).tolist():
                if (column, side) not in self._slopes:
                    self._slopes[column, side] = self._slope(column, side)
                effects[past[:, column], column] = self._slopes[column, side]
        return effects * (np.tanh(excess) if damped else excess)

    def _slope(self, column: int, side: int) -> float:
        ranges = self._training.ranges
        if ranges.low[column] == ranges.high[column]:
            return 0.0
        end = ranges.high if side > 0 else ranges.low
        # A whole year, so that a season is not taken for a trend.
        step = side * (1 if ranges.dated[column] else _INWARD)
        inner = ranges.moved(end, -step).clip(ranges.low, ranges.high)
        values = self._sample.positions.attributes[:, column]
        rows = self._sample.take(np.argsort(-side * values, kind="stable")[:_MOVED_ROWS])
        levels = [self._predict(rows.with_attribute(column, at[column])) for at in (end, inner)]
        return float(np.mean(levels[0] - levels[1]) / step)

    @cached_property
    def _sample(self) -> Query:
        return self._training.leave_one_out(self._training.validation_rows[:_SAMPLE])
