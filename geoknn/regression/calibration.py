"""Conformal scores: how large leave-one-out errors are, for rows that are like the fitted ones."""

from typing import ClassVar

import numpy as np
from scipy.optimize import minimize

from geoknn.arrays import Floats
from geoknn.errors import notify
from geoknn.saving.records import Recorded

_ROWS_PER_BAND = 400  # leaves 20 in each tail of a 90% interval
_MOST_BANDS = 10
_MOST_PIECES = 5  # of the curve that gives the error's size from the estimate
_POWERS = (0.05, 1.5)  # above 0, so that scatter and distance always widen an interval
_LOG_SIZES = (-12, 12)  # wide enough never to bind, except where errors are exactly 0


class Calibration(Recorded):
    """Normalised conformal scores: errors in units of their expected size, in bands by estimate.

    The expected size is a gamma regression: a power of the neighbours' scatter, times a power of
    their distance, times a free curve in the estimate. `predictions` holds those three columns,
    estimate first, for rows left out.
    """

    STORED: ClassVar = {
        "is_log": "_is_log",
        "typical_scatter_and_distance": "_typical",
        "knots": "_knots",
        "coefficients": "_coefficients",
        "band_middles": "_middles",
        "scores_by_band": "_scores",
    }

    def __init__(self, predictions: Floats, y: Floats, is_log: bool) -> None:
        self._is_log = is_log
        estimates = predictions[:, 0]
        errors = y - estimates
        bands = int(np.clip(len(y) // _ROWS_PER_BAND, 1, _MOST_BANDS))
        self._typical = np.maximum(predictions[:, 1:].mean(axis=0), 1e-100)
        pieces = np.linspace(0, 1, min(bands, _MOST_PIECES) + 1)
        self._knots = np.unique(np.quantile(estimates, pieces))
        design = self._design(predictions)
        sizes = np.abs(errors) / (np.abs(errors).mean() or 1) + 1e-3  # a gamma is never 0

        def deviance(coefficients: Floats) -> tuple[float, Floats]:
            # With a normal prior of variance 4 on each coefficient.
            logs = design @ coefficients
            ratios = sizes * np.exp(-logs)
            loss = (logs + ratios).sum() + coefficients @ coefficients / 8
            return float(loss), (1 - ratios) @ design + coefficients / 4

        limits = [_POWERS] * 2 + [_LOG_SIZES] * len(self._knots)
        self._coefficients = minimize(deviance, np.zeros(len(limits)), jac=True, bounds=limits).x
        scores = self.scores(predictions, y)
        groups = np.array_split(np.argsort(estimates, kind="stable"), bands)
        self._middles = [np.median(estimates[group]) for group in groups]
        self._scores = [scores[group] for group in groups]

    def scores(self, predictions: Floats, y: Floats) -> Floats:
        """The errors, in units of their expected size."""
        return (y - predictions[:, 0]) / self._sizes(predictions)

    def interval(self, predictions: Floats, coverage: float, more: Floats | float = 0.0) -> Floats:
        """The low and high ends, with shape (n, 2). `more` is added to the scores at those ends."""
        tail = (1 - coverage) / 2
        if tail * (len(self._scores[-1]) + 1) < 1 - 1e-9:
            notify(
                f"Too few rows to calibrate a {coverage:.4g} interval; it spans the errors seen."
            )
        # Weibull's plotting position, rank / (n + 1), is the conformal quantile.
        ends = [np.quantile(band, [tail, 1 - tail], method="weibull") for band in self._scores]
        estimates = predictions[:, 0]
        low, high = (np.interp(estimates, self._middles, end) for end in np.transpose(ends))
        scores = np.column_stack([np.minimum(low, 0), np.maximum(high, 0)]) + more
        return estimates[:, None] + self._sizes(predictions)[:, None] * scores

    def _sizes(self, predictions: Floats) -> Floats:
        sizes = np.exp(self._design(predictions) @ self._coefficients)
        if self._is_log:  # then past the ends of the curve, errors are in proportion
            sizes *= predictions[:, 0] / predictions[:, 0].clip(self._knots[0], self._knots[-1])
        return sizes

    def _design(self, predictions: Floats) -> Floats:
        knots = self._knots
        tents = [np.interp(predictions[:, 0], knots, row) for row in np.eye(len(knots))]
        # The tenth keeps the logarithm finite where neighbours agree exactly.
        return np.column_stack([np.log(predictions[:, 1:] / self._typical + 0.1), *tents])
