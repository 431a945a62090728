"""Prediction intervals, calibrated on leave-one-out errors."""

import numpy as np
from scipy.optimize import minimize

from geoknn.columns import Floats
from geoknn.errors import GeoKNNError, notify

_ROWS_PER_BAND = 400
_MOST_BANDS = 10
_LEAST_POWER = 0.05


class Calibration:
    """Errors measured in units of their expected size, in bands by estimate.

    The expected size rises with the neighbours' disagreement and distance, and varies freely with
    the estimate. `described` holds those three columns, estimate first, for rows left out,
    and `optimism` is how many times larger the errors are on rows that tuning has not seen.
    """

    def __init__(self, described: Floats, y: Floats, optimism: float) -> None:
        estimates, errors = described[:, 0], y - described[:, 0]
        self.typical = np.maximum(described[:, 1:].mean(axis=0), 1e-300)
        bands = int(np.clip(len(y) // _ROWS_PER_BAND, 1, _MOST_BANDS))
        self.knots = np.unique(np.quantile(estimates, np.linspace(0, 1, min(bands, 5) + 1)))
        design, sizes = self._design(described), np.abs(errors) / (np.abs(errors).mean() or 1)

        def deviance(coefficients: Floats) -> tuple[float, Floats]:
            logs = design @ coefficients
            ratios = (sizes + 1e-3) * np.exp(-logs)
            return (logs + ratios).sum() + coefficients @ coefficients / 8, (
                1 - ratios
            ) @ design + coefficients / 4

        limits = [(_LEAST_POWER, 1.5)] * 2 + [(-12, 12)] * len(self.knots)
        self.coefficients = minimize(deviance, np.zeros(len(limits)), jac=True, bounds=limits).x
        scores = optimism * errors / np.exp(design @ self.coefficients)
        groups = np.array_split(np.argsort(estimates, kind="stable"), bands)
        self.middles = [np.median(estimates[group]) for group in groups]
        self.scores = [scores[group] for group in groups]

    def interval(self, described: Floats, level: float) -> Floats:
        """The low and high ends, with shape (n, 2)."""
        tail, estimates, rows = (1 - level) / 2, described[:, 0], len(self.scores[-1])
        if tail * (rows + 1) < 1 - 1e-9:
            notify(f"Too few rows to calibrate a {level:.4g} interval; it spans the errors seen.")
        ends = np.array(
            [np.quantile(band, [tail, 1 - tail], method="weibull") for band in self.scores]
        )
        low, high = (np.interp(estimates, self.middles, end) for end in ends.T)
        sizes = np.exp(self._design(described) @ self.coefficients)
        return estimates[:, None] + sizes[:, None] * np.c_[np.minimum(low, 0), np.maximum(high, 0)]

    def _design(self, described: Floats) -> Floats:
        tents = [np.interp(described[:, 0], self.knots, row) for row in np.eye(len(self.knots))]
        return np.column_stack([np.log(described[:, 1:] / self.typical + 0.1), *tents])


def check_level(level: float) -> None:
    """Refuse a level that is not a share."""
    if not 0 < level < 1:
        raise GeoKNNError(
            f"The interval's level must be between 0 and 1, as in 0.9, not {level!r}."
        )
