"""What is known at the addresses, as features whose area means can be regressed on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from geoknn.areas.support import Support, ratio
from geoknn.columns import Floats, Integers, as_values
from geoknn.neighbors.sites import Positions, Sites, Weighting

_MOST_LEVELS = 30
_QUANTILES = np.linspace(0.005, 0.995, 34)


class Attribute:
    """One column of the support, as features with a mean of 0 and a known mean in each area.

    A number gives two, its value and its rank, which between them can bend or level off.
    Extremes are drawn in, since area means say nothing about them. A category gives one a level.
    """

    def __init__(self, name: Any, column: pd.Series, support: Support, centres: Positions) -> None:
        self.name = name
        self._levels = self._quantiles = None
        known = column.notna().to_numpy() & (support.weight > 0)
        column, support = column[known], support.take(known)
        if pd.api.types.is_numeric_dtype(column) and known.any():
            numbers = as_values(column, len(column), f"Attribute {name!r}")
            self._quantiles = _quantiles(numbers, support.weight)
        else:
            weights = pd.Series(support.weight).groupby(_as_text(column).to_numpy()).sum()
            self._levels = weights.nlargest(_MOST_LEVELS).index
        sums, squares = [], []
        for feature in self._features(column):
            sums.append(support.totals(centres.size, feature))
            squares.append(np.cov(feature, aweights=support.weight, ddof=0))
        weight = support.totals(centres.size)
        self.known = weight > 0
        self._centre = np.reshape(sums, (-1, centres.size)).sum(axis=1) / (weight.sum() or 1)
        variances = np.array(squares)
        if self._levels is not None:
            # One scale for all levels, or a rare one would be allowed a huge effect.
            variances[:] = variances.sum()
        varies = variances > (1e-9 * self._centre) ** 2
        self._scale = np.where(varies, np.sqrt(variances), np.inf)
        means = ratio(np.reshape(sums, (-1, centres.size)), weight).T
        self.means = _filled((means - self._centre) / self._scale, centres)
        between = np.average(self.means**2, axis=0, weights=weight + 1e-300).sum()
        total = (variances / self._scale**2).sum()
        self.between_share = between / total if total else 0.0

    def effect(self, column: pd.Series, area: Integers, slopes: Floats) -> Floats:
        """The features times their slopes. A gap counts as the mean of its area."""
        effect = np.full(len(column), -(self._centre / self._scale) @ slopes)
        for feature, slope in zip(self._features(column), slopes / self._scale, strict=True):
            effect += slope * feature
        return np.where(column.isna(), (self.means @ slopes)[area], effect)

    def _features(self, column: pd.Series) -> Iterator[Floats]:
        if self._quantiles is not None:
            numbers = as_values(column, len(column), f"Attribute {self.name!r}")
            values, ranks = self._quantiles
            yield numbers.clip(values[0], values[-1])
            yield np.interp(numbers, values, ranks)
        elif self._levels is not None:
            codes = self._levels.get_indexer(_as_text(column))
            yield from ((codes == level).astype(np.float64) for level in range(len(self._levels)))


def is_scattered(attribute: Attribute, table: pd.DataFrame, support: Support) -> bool:
    """Whether the attribute's area means differ by less than twice what chance would give.

    Addresses of an area that agree in every attribute may be one building or block, so they
    count as one draw.
    """
    keys = pd.util.hash_pandas_object(table, index=False).to_numpy() + support.area.astype(
        np.uint64
    )
    unit = pd.factorize(keys)[0]
    unit_weight = np.bincount(unit, support.weight)[unit]
    areas = len(attribute.known)
    chance = np.nansum(support.means(areas, unit_weight)) / support.weight.sum()
    return attribute.between_share < 2 * chance


def _quantiles(numbers: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Some of the distinct values, from nearly the least to nearly the most, and their ranks."""
    values, which = np.unique(numbers, return_inverse=True)
    shares = np.bincount(which, weights) / weights.sum()
    chosen = np.unique(np.searchsorted(np.cumsum(shares), _QUANTILES + 1e-9))
    return values[chosen], (np.cumsum(shares) - shares / 2)[chosen]


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(str)


def _filled(means: Floats, centres: Positions) -> Floats:
    """Area means, with those of the nearest areas where no address says."""
    unknown = np.isnan(means).any(axis=1)
    if unknown.any() and not unknown.all():
        sites = Sites(centres.take(~unknown))
        weighting = Weighting(min(4, len(sites)))
        lent = sites.site_means(means[~unknown])
        means[unknown] = sites.mean(centres.take(unknown), lent, weighting)[0]
    return np.nan_to_num(means)
