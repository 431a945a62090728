"""What is known at the addresses, as covariates whose area means can be regressed on."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from geoknn.areal.support import Support
from geoknn.arrays import Floats, Integers
from geoknn.features.attributes import Attribute
from geoknn.neighbors.index import NeighborIndex, Weighting
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Recorded

_MOST_CATEGORIES = 30  # the commonest; a few dozen areas cannot tell the effects of more
_QUANTILES = np.linspace(0.02, 0.98, 33)


class Covariate(Recorded):
    """One column of the support, as standardised features whose mean in each area is known.

    A number gives two, its value and its rank, which between them can bend or level off.
    Extremes are drawn in, since area means say nothing about them. A categorical column gives one
    for each category.

    Attributes
    ----------
    means : (areas, features)
    between_share : the share of the features' variance that is between areas.
    """

    STORED: ClassVar = {
        "quantiles": "_quantiles",
        "categories": "_categories",
        "centre": "_centre",
        "scale": "_scale",
        "area_means": "means",
    }

    def __init__(
        self, attribute: Attribute, column: Floats, support: Support, centres: Positions
    ) -> None:
        self.name = attribute.name
        areas = centres.size
        known = np.isfinite(column)
        column = column[known]
        support = support.take(known)
        self._quantiles: tuple[Floats, Floats] | None = None
        self._categories = np.empty(0)
        if known.any() and not attribute.is_coded:
            self._quantiles = _quantiles(column, support.weight)
        else:
            totals = pd.Series(support.weight).groupby(column).sum()
            self._categories = totals.nlargest(_MOST_CATEGORIES).index.to_numpy()
        moments = [
            (support.means(areas, feature), np.cov(feature, aweights=support.weight, ddof=0))
            for feature in self._features(column)
        ]
        means = np.reshape([mean for mean, _ in moments], (-1, areas)).T
        variances = np.array([variance for _, variance in moments])
        shares = support.totals(areas) / (support.weight.sum() or 1)
        self._centre = shares @ np.nan_to_num(means)
        # Categories have one scale between them, or a rare one would be allowed a huge effect.
        scale = np.sqrt(variances if self._quantiles else variances.sum())
        self._scale = np.where(scale > 1e-9 * np.abs(self._centre), scale, np.inf)
        self.means = _filled((means - self._centre) / self._scale, centres)
        total = (variances / self._scale**2).sum()
        self.between_share = (shares @ self.means**2).sum() / (total or 1)

    def effect(self, column: Floats, area: Integers, slopes: Floats) -> Floats:
        """The features times their slopes. A missing value counts as the mean of its area."""
        effect = np.full(len(column), -(self._centre / self._scale) @ slopes)
        for feature, slope in zip(self._features(column), slopes / self._scale, strict=True):
            effect += slope * feature
        return np.where(np.isnan(column), (self.means @ slopes)[area], effect)

    def _features(self, column: Floats) -> Iterator[Floats]:
        if self._quantiles:
            values, ranks = self._quantiles
            yield column.clip(values[0], values[-1])
            yield np.interp(column, values, ranks)
        else:
            yield from ((column == code).astype(np.float64) for code in self._categories)


def between_share_by_chance(table: pd.DataFrame, support: Support) -> float:
    """The share of an attribute's variance that would be between areas if it were dealt at random.

    Addresses of an area that agree in every attribute may be one building or block, so they
    count as one draw.
    """
    keys = pd.util.hash_pandas_object(table, index=False).to_numpy()
    unit = pd.factorize(keys + support.area.astype(np.uint64))[0]
    unit_weight = np.bincount(unit, support.weight)[unit]
    by_area = support.means(int(support.area.max()) + 1, unit_weight)
    return float(np.nansum(by_area) / support.weight.sum())


def _quantiles(numbers: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Some of the distinct values, from nearly the least to nearly the most, and their ranks."""
    values, which = np.unique(numbers, return_inverse=True)
    shares = np.bincount(which, weights) / weights.sum()
    chosen = np.unique(np.searchsorted(np.cumsum(shares), _QUANTILES + 1e-9))
    if len(chosen) == 1:  # A rare flag has nothing but its extremes.
        chosen = np.unique([0, len(values) - 1])
    return values[chosen], (np.cumsum(shares) - shares / 2)[chosen]


def _filled(means: Floats, centres: Positions) -> Floats:
    """Area means, with those of the nearest areas where no address says."""
    unknown = np.isnan(means.sum(axis=1))
    if unknown.any() and not unknown.all():
        index = NeighborIndex(centres.take(~unknown))
        weighting = Weighting(min(4, len(index.sites)))
        known = index.sites.means(means[~unknown])
        means[unknown] = index.mean(centres.take(unknown), known, weighting)
    return np.nan_to_num(means)
