"""A fitted regression: from neighbours to estimates in the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geoknn.arrays import Floats
from geoknn.features.target import Bounds, TargetScale
from geoknn.metric.index import MetricIndex
from geoknn.neighbors.index import Query, Weighting
from geoknn.neighbors.sites import RowValues
from geoknn.regression.correction import ResidualKernelRidge
from geoknn.regression.extrapolation import Extrapolation
from geoknn.regression.market import MarketLevel
from geoknn.regression.methods import Mean, method_from
from geoknn.saving.records import Record

_BATCH = 250_000  # places at a time, which keeps the correction's working arrays small
_PILE_UP = 0.01  # the share of values at one end that shows a cap


@dataclass(frozen=True)
class Regression:
    """An index, the values on their scale, and a method, with what tuning has added to them."""

    index: MetricIndex
    scale: TargetScale
    values: RowValues
    method: Mean
    bounds: Bounds
    correction: ResidualKernelRidge | None = None
    smearing: float = 1.0  # makes up for how far the mean of logs falls short of the mean
    market: MarketLevel | None = None
    extrapolation: Extrapolation | None = None

    def record(self) -> Record:
        """What tuning has chosen, besides the metric and k."""
        return {
            "target_scale": self.scale,
            "method": self.method.record(),
            "bounds": self.bounds,
            "correction": self.correction,
            "smearing": self.smearing,
            "market": self.market,
            "trends_past_range": self.extrapolation and self.extrapolation.record(),
        }

    @classmethod
    def from_record(cls, record: Record, index: MetricIndex, weighting: Weighting) -> Regression:
        """The reverse of `record`."""
        scale = TargetScale(**record["target_scale"])
        values = RowValues(scale.transform(index.training.targets))
        method = method_from(record["method"], weighting, index.positions.axes)
        correction, market = record["correction"], record["market"]
        model = cls(
            index,
            scale,
            values,
            method,
            Bounds(**record["bounds"]),
            correction and ResidualKernelRidge.from_record(correction, index, values, method),
            record["smearing"],
            market and MarketLevel.from_record(market),
        )
        return model.following_trends(trends) if (trends := record["trends_past_range"]) else model

    def following_trends(self, known: Record | None = None) -> Regression:
        """The same model, which also follows its attributes' trends past their fitted range."""
        extrapolation = Extrapolation(self.index.training, self.predict_on_scale)
        if known is not None:
            extrapolation.restore(known)
        return replace(self, extrapolation=extrapolation)

    @cached_property
    def scaled_and_given(self) -> RowValues:
        """Two columns: the rows' values on the scale, and in the user's units."""
        return RowValues(np.column_stack([self.values.rows, self.index.training.targets]))

    def predict(self, query: Query) -> Floats:
        """The estimates, with shape (n,)."""
        return self.in_user_units(self.predict_on_scale(query))

    def predict_on_scale(self, query: Query) -> Floats:
        """The estimates on the scale on which values are combined."""
        return self.corrected(query, self.method.predict(self.index, self.values, query))

    def predict_with_spread(self, query: Query) -> Floats:
        """Columns of the estimate, the neighbours' scatter about it, and their mean distance."""
        results = self.method.predict_with_spread(self.index, self.values, query)
        results[:, 0] = self.in_user_units(self.corrected(query, results[:, 0]))
        return results

    def corrected(self, query: Query, combined: Floats) -> Floats:
        """What the method made of the neighbours, with all that the model adds to it."""
        if self.correction is not None and len(combined) <= _BATCH:
            combined = combined + self.correction.predict(query, combined)
        elif self.correction is not None:
            batches = (slice(i, i + _BATCH) for i in range(0, len(combined), _BATCH))
            parts = [self.correction.predict(query.take(part), combined[part]) for part in batches]
            combined = combined + np.concatenate(parts)
        if self.market is not None:
            combined = combined + self.market.predict(query)
        if self.extrapolation is not None:
            combined = combined + self.extrapolation.effects(query.positions).sum(axis=1)
        return combined

    def in_user_units(self, combined: Floats) -> Floats:
        """From the scale on which values are combined, to estimates."""
        estimates = self.scale.inverse(combined)
        if self.method.extrapolates or self.scale.is_log or self.extrapolation:
            return self.bounds.apply(estimates * self.smearing)[0]
        return estimates


def plausible_bounds(y: Floats, reach: float = 0.5) -> Bounds:
    """How far a slope may carry an estimate: `reach` times the range past either end.

    Never past an end at which values pile up, as they do under a cap, nor to the other side of 0.
    """
    low, high = float(y.min()), float(y.max())
    piled = max(_PILE_UP * len(y), 4)
    floor = low if (y == low).sum() > piled else low - (high - low) * reach
    ceiling = high if (y == high).sum() > piled else high + (high - low) * reach
    if low >= 0:
        floor = max(floor, low / 2)
    if high <= 0:
        ceiling = min(ceiling, high / 2)
    return Bounds(floor, ceiling)
