"""Following an attribute's trend some way past the fitted range, where there are no comparables.

The slope at each end is the model's own: the mean change in its estimates for the rows nearest that
end, when the attribute alone is moved inward. An excess e adds ``slope * tanh(e)``, so a trend is
followed for at most the width of the range again or, for a date, for a year. A later sale also gets
the season's usual departure from that trend, as the model shows it in earlier years.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from geoknn.arrays import Floats
from geoknn.features.ranges import YEAR
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import Query
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record

_SAMPLE = 5_000  # of which those nearest the end are moved
_MOVED_ROWS = (48, 200)  # a tenth of the sample, within these limits
_INWARD = 0.25  # of the range: far enough that a few odd rows at the end do not set the slope
_SEASON = np.linspace(0, 1, 27)  # fortnights, in years
_SEASONAL_ROWS = 60
_MOST_YEARS = 8


class Extrapolation:
    """For a model whose `predict` is flat past the range. Slopes are found when first needed."""

    def __init__(self, training: TrainingSet, predict: Callable[[Query], Floats]) -> None:
        self._training = training
        self._predict = predict
        self._slopes: dict[tuple[int, int], float] = {}

    def record(self) -> Record:
        """What has been found so far."""
        return {"slopes": self._slopes, "seasons": vars(self).get("_seasons")}

    def restore(self, record: Record) -> None:
        """Take what a `record` holds, in place of finding it again."""
        self._slopes = record["slopes"]
        if record["seasons"] is not None:
            self._seasons = record["seasons"]

    def find_all(self) -> None:
        """Find every slope and the seasons now."""
        ranges = self._training.ranges
        for end, steps in ((ranges.low, -1), (ranges.high, 1)):
            self.effects(Positions(np.zeros(1), np.zeros(1), ranges.moved(end, steps)[None]))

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
        effects *= np.tanh(excess) if damped else excess
        if (date := ranges.sale_date) is not None and (later := excess[:, date] > 0).any():
            years = (positions.attributes[later, date] - ranges.high[date]) / YEAR
            effects[later, date] += np.interp(years % 1, _SEASON, self._seasons)
        return effects

    def _slope(self, column: int, side: int) -> float:
        ranges = self._training.ranges
        if ranges.low[column] == ranges.high[column]:
            return 0.0
        end = ranges.high if side > 0 else ranges.low
        # A whole year, so that a season is not taken for a trend.
        step = side * (1 if ranges.dated[column] else _INWARD)
        inner = ranges.moved(end, -step).clip(ranges.low, ranges.high)
        values = self._sample.positions.attributes[:, column]
        rows = np.argsort(-side * values, kind="stable")[: np.clip(len(values) // 10, *_MOVED_ROWS)]
        twice = self._sample.take(np.tile(rows, 2))
        moved = twice.with_attribute(column, np.repeat([end[column], inner[column]], len(rows)))
        levels = self._predict(moved).reshape(2, -1)
        return float(np.mean(levels[0] - levels[1]) / step)

    @cached_property
    def _seasons(self) -> Floats:
        """How far the level usually is from a straight line, through a year from the last sale."""
        ranges = self._training.ranges
        date = ranges.sale_date
        assert date is not None
        years = min(int((ranges.high[date] - ranges.low[date]) / YEAR), _MOST_YEARS)
        homes = self._sample.take(slice(_SEASONAL_ROWS))
        days = ranges.high[date] + YEAR * (_SEASON - np.arange(1, years + 1)[:, None])
        every = homes.take(np.tile(np.arange(homes.positions.size), days.size))
        found = self._predict(every.with_attribute(date, days.repeat(homes.positions.size)))
        levels = found.reshape(*days.shape, homes.positions.size).mean(axis=2)
        lines = levels[:, :1] + (levels[:, -1:] - levels[:, :1]) * _SEASON
        # As if one more year had shown none, since a single year's swings are no season.
        return (levels - lines).sum(axis=0) / (years + 1)

    @cached_property
    def _sample(self) -> Query:
        return self._training.leave_one_out(self._training.validation_rows[:_SAMPLE])
