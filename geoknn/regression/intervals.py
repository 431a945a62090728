"""Prediction intervals: conformal, and wider where an attribute is missing or out of range."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from geoknn.arrays import Flags, Floats, Integers
from geoknn.errors import GeoKNNError
from geoknn.features.groups import distinct_rows, first_rows
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import Query
from geoknn.regression.calibration import Calibration
from geoknn.regression.model import Regression, plausible_bounds
from geoknn.regression.tuning import RESIDUAL_ROWS
from geoknn.saving.records import Record

_FEWEST_ROWS = 200  # with fewer groups, several rows of each are used
_MORE_ROWS = 0.97  # the errors of the whole fit, over those of a fit to four fifths of the rows
_BLANKED_ROWS = 1_000  # estimated again without an attribute, to see what its absence costs
_TREND_DOUBT = 0.5  # the error of a trend past the range, as a share of that trend
_EXCESS_DOUBT = 0.5  # and with no trend, in usual errors for each width of the range or each year
_SIDES = np.array([-1, 1])
_NO_REACH = 1e6  # times the range of the values


class LeftOut(NamedTuple):
    """Some training rows, their leave-one-out predictions, and values with honest errors."""

    rows: Integers
    predictions: Floats
    values: Floats


class Intervals:
    """For a `model`. `borderline` rows were set aside, but their errors still count.

    `out_of_fold` is that of the model's `Tuner`.
    """

    def __init__(
        self,
        model: Regression,
        out_of_fold: Callable[[Integers], Floats | None] | None = None,
        borderline: TrainingSet | None = None,
    ) -> None:
        self._model = model
        self._training = model.index.training
        self._out_of_fold = out_of_fold
        self._borderline = borderline
        self._calibrated: tuple[LeftOut, Calibration] | None = None
        self._score_changes: dict[int, Floats] = {}

    def record(self) -> Record | None:
        """The calibration, if it has been made."""
        if self._calibrated is None:
            return None
        left_out, calibration = self._calibrated
        return {"left_out": left_out, "calibration": calibration}

    @classmethod
    def from_record(cls, record: Record | None, model: Regression) -> Intervals:
        """The reverse of `record`."""
        self = cls(model)
        if record is not None:
            calibration = Calibration.from_record(record["calibration"])
            self._calibrated = LeftOut(**record["left_out"]), calibration
        return self

    def predict(self, query: Query, coverage: float) -> Floats:
        """Columns of the estimate, the low end and the high end."""
        _, calibration = self.calibrate()
        predictions = self._model.predict_with_spread(query)
        estimates = predictions[:, :1]
        attributes = query.positions.attributes
        ends = calibration.interval(
            predictions, coverage, self._more(np.isnan(attributes), coverage)
        )
        bounded = self._model.bounds.apply(ends)[0]
        if not self._training.ranges.holds(attributes):
            past = np.flatnonzero(self._training.ranges.excess(attributes).any(axis=1))
            bounded[past] = self._stretched(query.take(past), estimates[past], ends[past], coverage)
        return np.hstack([estimates, bounded])

    def calibrate(self) -> tuple[LeftOut, Calibration]:
        """The conformal scores, with the rows that they are from. They are found only once."""
        if self._calibrated is not None:
            return self._calibrated
        if self._training.group_count < 2:
            raise GeoKNNError("An interval needs at least two fitted rows that are not one group.")
        _, predictions, y = left_out = self._left_out()
        if borderline := self._borderline:
            count = round(len(borderline) * min(len(y) / self._training.group_count, 1))
            others = borderline.take(borderline.validation_rows[:count])
            more = self._model.predict_with_spread(Query(others.positions))
            predictions = np.vstack([predictions, more])
            y = np.append(y, others.targets)
        self._calibrated = left_out, Calibration(predictions, y, self._model.scale.is_log)
        return self._calibrated

    def _left_out(self) -> LeftOut:
        training = self._training
        count = np.clip(training.group_count, _FEWEST_ROWS, RESIDUAL_ROWS)
        rows = training.validation_rows[:count]
        predictions = self._model.predict_with_spread(training.leave_one_out(rows))
        y = training.targets[rows]
        if self._out_of_fold and (unseen := self._out_of_fold(rows)) is not None:
            y = predictions[:, 0] + _MORE_ROWS * (y - unseen)
        return LeftOut(rows, predictions, y)

    def _more(self, missing: Flags, coverage: float) -> Floats | float:
        """How much farther out the scores' two quantiles lie, given what each row is `missing`."""
        if not len(columns := np.flatnonzero(missing.any(axis=0))):
            return 0.0
        left_out, calibration = self.calibrate()
        some = np.s_[:_BLANKED_ROWS]
        predictions, y = left_out.predictions[some], left_out.values[some]
        query = self._training.leave_one_out(left_out.rows[some])
        scores = calibration.scores(predictions, y)
        for column in set(columns.tolist()) - self._score_changes.keys():
            blanked = self._model.predict_with_spread(query.with_attribute(column, np.nan))
            self._score_changes[column] = calibration.scores(blanked, y) - scores
        changes = np.array([self._score_changes[column] for column in columns.tolist()])
        pattern = distinct_rows(*missing.T[columns])
        tails = [(1 - coverage) / 2, (1 + coverage) / 2]
        patterns = missing[first_rows(pattern)][:, columns]
        ends = np.array([np.quantile(scores + each @ changes, tails) for each in patterns])
        return (ends - np.quantile(scores, tails)).clip([-np.inf, 0], [0, np.inf])[pattern]

    def _stretched(self, query: Query, estimates: Floats, ends: Floats, coverage: float) -> Floats:
        """The ends for places past the range, which may also be past all the fitted values."""
        model = self._model
        limits = plausible_bounds(self._training.targets, _NO_REACH)
        centres = model.scale.transform(estimates)
        squares = (model.scale.transform(limits.apply(ends)[0]) - centres) ** 2
        excess = self._training.ranges.excess(query.positions.attributes)
        squares *= 1 + ((_EXCESS_DOUBT * excess) ** 2).sum(axis=1, keepdims=True)
        if model.extrapolation:
            # The trend may go on undamped, or on the other side it may not hold at all.
            taken, whole = (
                model.extrapolation.effects(query.positions, damped).sum(axis=1, keepdims=True)
                for damped in (True, False)
            )
            trend = np.where(whole * _SIDES > 0, whole, taken)
            squares += (ndtri((1 + coverage) / 2) * _TREND_DOUBT * trend) ** 2
        return limits.apply(model.scale.inverse(centres + _SIDES * np.sqrt(squares)))[0]
