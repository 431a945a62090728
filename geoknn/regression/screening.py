"""Finding the values that neither their place nor their attributes can account for.

A row is *suspect* if it is far from a rough, robust model, and the sales nearest to it do not stray
the same way. Most of the rules here keep honest data with long tails from being taken for dirt.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geoknn.arrays import Flags, Floats, unmasked
from geoknn.features.training import TrainingSet
from geoknn.regression.backfitting import RoughModel, robust_deviation

_FEWEST_SALES = 30  # with fewer, nobody can say what is ordinary
_FEWEST_VALUES = 12  # with fewer distinct ones, the values are grades or small counts

# A suspect is this many robust deviations from the model, the usual cut for modified z-scores.
_DEVIATIONS = 3.5
# Honest errors have long tails, so it must also be gross: off by a factor, or where values vary
# little, by this many deviations of them all.
_GROSS_FACTOR = 5.0
_GROSS_DEVIATIONS = 5.0
# Where more than this share and number of rows are so far off, much that is less so is wrong too.
_DIRTY_SHARE = 0.005
_DIRTY_ROWS = 4
_LESSER_FACTOR, _LESSER_SHARE = 2.5, 0.025  # and so it is where this many are that far off
_FACTOR_IF_DIRTY = 2.0

# Dirt falls anywhere. If those rows mostly lie where all values scatter this many times as widely
# as usual, as lot sizes do in the country, they are natural.
_UNEVEN_SCATTER = 1.9
# Where logs scatter this widely about the model, a huge value may be the end of a long tail.
_WIDE_SCATTER = 0.4
_MODERATE_SCATTER = 0.27  # the same for a tiny one, as logs stretch the low end of any even spread
_TAIL_SHARE = 5e-4  # of true values that are past that end

# Rainfall and small counts run all the way down to 0, and prices do not.
_SMALL_COUNT = 30
_LOW_FRACTIONS = (0.02, 0.25)  # of the median: low, but not nominal
_LOW_SHARE = 0.05
_NOMINAL = 1e-3  # of what is expected

# Placeholders are under a hundredth of a high value, in data that has few between.
_TINY = 0.01
_MANY_TINY = 0.1
_MOST_LOW = 0.12
_FEW_NEGATIVE = 0.01
_MOST_CODES = 3  # distinct negative values, each on several rows


class Suspects(NamedTuple):
    """Flags for the training rows."""

    every: Flags
    borderline: Flags  # those that may be true sales after all, at an unusual price


class _Verdict(NamedTuple):
    residuals: Floats
    doubted: Flags
    gross: Flags  # the doubted rows that would be so in the cleanest file


def find_suspects(training: TrainingSet) -> Suspects:
    """Which rows hold a typo, a nominal price, or the price of much more than the row describes."""
    y = training.targets
    none = Suspects(*np.zeros((2, len(y)), dtype=bool))
    if len(np.unique(y)) < _FEWEST_VALUES or not robust_deviation(y):
        return none
    if (blank := _placeholders(training)).any():
        every, borderline = find_suspects(training.take(np.flatnonzero(~blank)))
        return Suspects(unmasked(~blank, every, True), unmasked(~blank, borderline, False))
    model = RoughModel(training)
    if len(model.sale_rows) < _FEWEST_SALES:
        return none
    is_positive = (y > 0).mean() > 0.5 and (y < 0).mean() < _FEW_NEGATIVE
    residuals, doubted, gross = (_judge_logs if is_positive else _judge_signed)(y, model)
    # A price that is wrong for one flat of a deed is wrong for the others.
    sales = model.sale_of_row
    suspect = np.isin(sales, sales[model.unsupported(doubted, residuals)])
    return Suspects(suspect, suspect & ~gross & (model.repeats <= 1))


def _placeholders(training: TrainingSet) -> Flags:
    """Tiny values and codes such as -1, where they are too many for a robust model to outvote."""
    y = training.targets
    high = np.quantile(y, 0.8)
    tiny = y < high * _TINY
    none = np.zeros(len(y), dtype=bool)
    is_many = tiny.mean() > _MANY_TINY or (y < 0).mean() >= _FEW_NEGATIVE
    are_counts = high < 1 / _TINY and (y == y.round()).all()
    if tiny.mean() >= 0.5 or high <= 0 or not is_many or are_counts:
        return none
    negative = y[y < 0]
    if len(negative) >= _FEW_NEGATIVE * len(y):
        are_codes = len(np.unique(negative)) <= min(_MOST_CODES, len(negative) / 3)
        are_few = _MOST_CODES < len(negative) < _MANY_TINY * len(y)
        have_wrong_sign = are_few and np.quantile(-negative, 0.25) > high / 3
        if not (are_codes or have_wrong_sign):
            return none  # the values are signed by nature
    if np.mean(y[~tiny] < high / 5) > _MOST_LOW:  # then the values run down to 0 by nature
        return none
    return none if RoughModel(training).explains(tiny) else tiny


def _judge_signed(y: Floats, model: RoughModel) -> _Verdict:
    # Linear in the middle, and logarithmic in the tails, which may be long by nature.
    residuals = model.residuals(np.arcsinh((y - np.median(y)) / robust_deviation(y)))
    deviation = robust_deviation(residuals[model.sale_rows])
    gross = np.abs(residuals) > max(_DEVIATIONS * deviation, np.arcsinh(2 * _GROSS_DEVIATIONS))
    return _Verdict(residuals, gross, gross)


def _judge_logs(y: Floats, model: RoughModel) -> _Verdict:
    # A zero stands for less than the smallest step that the values take.
    logs = np.log(np.maximum(y, np.diff(np.unique(y)).min() / 2))
    residuals = model.residuals(logs)
    deviation = robust_deviation(residuals[model.sale_rows])
    unnatural = ~_is_low_by_nature(y, residuals, deviation)
    if deviation > _WIDE_SCATTER:
        unnatural &= ~_is_in_long_tail(residuals, model)
    if deviation > _MODERATE_SCATTER:
        unnatural &= ~_is_in_long_tail(-residuals, model) | (residuals < np.log(_NOMINAL))
    many_deviations = _GROSS_DEVIATIONS * robust_deviation(logs)

    def off_by(factor: float, scatter: Floats | float = 1.0) -> Flags:
        limit = np.maximum(_DEVIATIONS * deviation * scatter, min(np.log(factor), many_deviations))
        return unnatural & (np.abs(residuals) > limit)

    gross = off_by(_GROSS_FACTOR)
    if gross.any() and deviation < _WIDE_SCATTER:
        plain = model.residuals(y)
        if robust_deviation(plain) < robust_deviation(y - np.exp(logs - residuals)) / 2:
            # Effects add up here, so near 0 an ordinary error is a large factor.
            gross &= np.abs(plain) > robust_deviation(y)
            return _Verdict(residuals, gross, gross)
    signs = ((gross, _DIRTY_SHARE), (off_by(_LESSER_FACTOR), _LESSER_SHARE))
    if all(rows.sum() <= max(share * len(y), _DIRTY_ROWS) for rows, share in signs):
        return _Verdict(residuals, gross, gross)
    scatter = model.relative_scatter(residuals)
    if np.median(scatter[off_by(_LESSER_FACTOR)]) > _UNEVEN_SCATTER:
        gross = off_by(_GROSS_FACTOR, scatter)
        return _Verdict(residuals, gross, gross)
    # A price on n rows that is nearer to n times their worth than to once is their sum.
    by_sale = model.sale_means(residuals)[model.sale_of_row]
    is_sum = (model.repeats > 1) & (by_sale > np.log(model.repeats) / 2)
    return _Verdict(residuals, off_by(_FACTOR_IF_DIRTY) | is_sum, gross)


def _is_low_by_nature(y: Floats, residuals: Floats, deviation: float) -> Flags:
    """Low values, if the data is of a kind that runs down to 0."""
    fractions = pd.Series(y[y > 0] / np.median(y[y > 0]))
    many_are_low = fractions.between(*_LOW_FRACTIONS).mean() > _LOW_SHARE
    are_counts = np.median(y) < _SMALL_COUNT and (y == y.round()).all()
    runs_to_zero = are_counts or (many_are_low and deviation > _WIDE_SCATTER)
    is_nominal = (y != 0) & (residuals < np.log(_NOMINAL))
    return runs_to_zero & (residuals < 0) & ~is_nominal


def _is_in_long_tail(residuals: Floats, model: RoughModel) -> Flags:
    """High residuals on one row that a Pareto tail, like that of towns' sizes, would reach."""
    # In logs that tail is exponential, with the rate that these two quantiles show.
    lower, upper = np.quantile(residuals[model.sale_rows], [0.75, 0.9])
    end = upper + (upper - lower) * np.log(0.1 / _TAIL_SHARE) / np.log(0.25 / 0.1)
    return (residuals > 0) & (residuals < end) & (model.repeats <= 1)
