"""Measures of held-out estimates: the usual ones, and a valuer's."""

import warnings

import numpy as np
from sklearn import metrics

from geoknn.arrays import Floats

_REGRESSION_SCORES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}
_LABEL_SCORES = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


def usual_scores(y: Floats, estimates: Floats, weights: Floats, labelled: bool) -> dict[str, float]:
    """scikit-learn's measures for labels or for numbers."""
    measures = _LABEL_SCORES if labelled else _REGRESSION_SCORES
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of labels never met
        return {name: f(y, estimates, sample_weight=weights) for name, f in measures.items()}


def ratio_study(y: Floats, estimates: Floats, weights: Floats) -> dict[str, float]:
    """Assessors' measures of the ratios of estimates to positive values.

    >>> study = ratio_study(np.array([100, 200, 400]), np.array([130, 200, 340]), np.ones(3))
    >>> {name: round(study[name], 3) for name in ("median_error_pct", "cod", "prd")}
    {'median_error_pct': 15.0, 'cod': 15.0, 'prd': 1.097}
    """
    ratios = estimates / y
    errors = np.abs(ratios - 1)
    median = _median(ratios, weights)
    total_ratio = (weights @ estimates) / (weights @ y)
    return {
        "median_error_pct": 100 * _median(errors, weights),
        "within_10_pct": percent(errors <= 0.1, weights),
        "within_20_pct": percent(errors <= 0.2, weights),
        "median_ratio": median,
        "cod": percent(np.abs(ratios - median), weights) / median if median > 0 else np.nan,
        "prd": float(np.average(ratios, weights=weights) / total_ratio) if median > 0 else np.nan,
    }


def percent(shares: np.ndarray, weights: Floats) -> float:
    """A weighted mean, in percent."""
    return 100 * float(np.average(shares, weights=weights))


def _median(values: Floats, weights: Floats) -> float:
    """Midway between the two middle values, if the weight divides evenly there."""
    low, high = (
        sign * np.quantile(sign * values, 0.5, weights=weights, method="inverted_cdf")
        for sign in (1, -1)
    )
    return float(low + high) / 2
