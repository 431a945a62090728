"""A rough model that wild values do not sway: a trend in the attributes, plus a local level.

It is fitted by backfitting, with Huber's pseudo-observations. A group's rows with one value are one
*sale*, and rows at one place are one *spot*, so a portfolio or a tower block counts once.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.stats import binom, median_abs_deviation

from geoknn.arrays import Flags, Floats, Integers, sums_by
from geoknn.features.groups import distinct_rows, first_rows
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import NeighborIndex, Weighting
from geoknn.neighbors.positions import Positions

_SURROUNDINGS = 48  # enough spots that a few wild ones hardly move their mean
_ROUNDS = 6  # each lets an effect grow by `_CLIP` deviations
_ROUNDS_BY_PLACE_ALONE = 2
_CLIP = 1.5  # deviations, past which a residual pulls no harder
_SCATTER_CLIP = 3.0  # deviations, past which a residual adds no more to the local scatter
_PRIOR_ROWS = 1.0  # each effect is shrunk as if this many more rows showed none
_WITNESSES = 5  # the nearest other sales, which may show that an extreme is real
_COINCIDENCE = 0.002  # they do, if so many would stray together less often than this by chance
_CLUSTERED = 0.25  # of the way from chance to all of a flagged sale's neighbours being flagged
_KIND_FIRST = 1e8  # metres for a unit of rank, so that the place only breaks ties


class RoughModel:
    """The model for one training set, which can be fitted to its values on any scale.

    Attributes
    ----------
    sale_of_row : (rows,)
    sale_rows : (sales,), a row of each sale.
    repeats : (rows,), how many rows its sale has, over the usual sale's.
    """

    def __init__(self, training: TrainingSet) -> None:
        self._training = training
        positions = training.positions
        numbers = pd.DataFrame(positions.attributes[:, ~training.coded])
        self._ranks = 4 * (numbers.rank(pct=True).fillna(0.5).to_numpy() - 0.5)  # from -2 to 2
        codes = 4 * np.nan_to_num(positions.attributes[:, training.coded], nan=-1)
        self._by_kind = positions.with_attributes(_KIND_FIRST * np.hstack([self._ranks, codes]))
        self._by_place = positions.with_attributes(None) if positions.has_places else self._by_kind
        self._spots = NeighborIndex(self._by_place).sites
        self.sale_of_row = distinct_rows(training.groups, training.targets)
        self.sale_rows = first_rows(self.sale_of_row)
        sizes = np.bincount(self.sale_of_row)
        self.repeats = sizes[self.sale_of_row] / np.median(sizes)
        self._shares = 1 / sizes[self.sale_of_row]

    def residuals(self, values: Floats) -> Floats:
        """What the model leaves unexplained of each row's value, with a median of 0."""
        level = np.full(len(values), np.median(values[self.sale_rows]))
        residuals = values - level
        for _ in range(_ROUNDS if self._training.attributes else _ROUNDS_BY_PLACE_ALONE):
            limit = _CLIP * robust_deviation(residuals[self.sale_rows])
            pseudo = values - residuals + residuals.clip(-limit, limit)
            trend = self._trend(pseudo - level)
            level = self._local_mean(pseudo - trend)
            residuals = values - trend - level
        return residuals - np.median(residuals[self.sale_rows])

    def relative_scatter(self, residuals: Floats) -> Floats:
        """How many times as widely as usual the residuals scatter around each row; at least 1."""
        limit = _SCATTER_CLIP * robust_deviation(residuals[self.sale_rows])
        scatter = np.ones(len(residuals))
        for _ in range(2):  # the second round lets a residual count for more where many are large
            sizes = self._local_mean(np.minimum(np.abs(residuals), limit * scatter))
            scatter = np.maximum(sizes / (np.median(sizes) or np.inf), 1)
        return scatter

    def sale_means(self, values: Floats) -> Floats:
        """Each sale's mean of its rows' values."""
        return sums_by(self.sale_of_row, self._shares * values)

    def unsupported(self, doubted: Flags, residuals: Floats) -> Flags:
        """Those `doubted` rows whose nearest sales, in place and in kind, do not stray too."""
        doubted = doubted.copy()
        for space in (self._by_place, self._by_kind)[: 2 if self._training.attributes else 1]:
            if len(rows := np.flatnonzero(doubted)):
                doubted[rows] = ~self._is_borne_out(rows, residuals, space)
        return doubted

    def explains(self, flags: Flags) -> bool:
        """Whether flagged sales cluster, in place or in kind, far more than by chance."""
        flagged = flags[self.sale_rows]
        rows = self.sale_rows[flagged]
        for space in (self._by_place, self._by_kind)[: 2 if self._training.attributes else 1]:
            index = NeighborIndex(space.take(self.sale_rows))
            nearest = index.nearest(space.take(rows), min(_WITNESSES + 1, len(flagged)))[1][:, 1:]
            if flagged[nearest].mean() > flagged.mean() + _CLUSTERED * (1 - flagged.mean()):
                return True
        return False

    def _is_borne_out(self, rows: Integers, residuals: Floats, space: Positions) -> Flags:
        index = NeighborIndex(space.take(self.sale_rows))
        nearest = index.nearest(space.take(rows), _WITNESSES + 1)[1]  # with the row's own sale
        # One deed may span several parcels, so a value cannot vouch for itself, nor count twice.
        y = self._training.targets
        values = y[self.sale_rows[nearest]]
        is_repeat = np.tril(values[:, :, None] == values[:, None, :], -1).any(axis=2)
        is_witness = ~is_repeat & (values != y[rows, None])
        # A witness agrees if it strays the same way, at least half as far.
        by_sale = self.sale_means(residuals)
        half = residuals[rows] / 2
        agree = np.sign(half[:, None]) * (by_sale[nearest] - half[:, None]) > 0
        count = (is_witness & agree).sum(axis=1)
        below = np.searchsorted(np.sort(by_sale), half) / len(by_sale)
        chance = np.where(half > 0, 1 - below, below)
        return (count > 1) & (binom.sf(count - 1, _WITNESSES, chance) < _COINCIDENCE)

    def _local_mean(self, values: Floats) -> Floats:
        index = self._spot_index
        by_spot = index.sites.means(self._spots.means(values))
        weighting = Weighting(min(_SURROUNDINGS, len(self._spots)))
        return index.mean(index.positions, by_spot, weighting)[self._spots.site_of_row, 0]

    def _trend(self, values: Floats) -> Floats:
        features, factors = self._ridge
        return features @ factors.solve(features.T @ (self._shares * values))

    @cached_property
    def _spot_index(self) -> NeighborIndex:
        spots = self._spots
        return NeighborIndex(self._by_place.take(spots.members[spots.starts[:-1]]))

    @cached_property
    def _ridge(self) -> tuple[sparse.csr_array, Any]:
        """The trend's features, and the factors of its normal equations."""
        features = _features(self._training, self._ranks)
        prior = _PRIOR_ROWS * sparse.eye_array(features.shape[1])
        return features, splu(((features.T * self._shares) @ features + prior).tocsc())


def robust_deviation(values: Floats) -> float:
    """A standard deviation that wild values do not sway."""
    return float(median_abs_deviation(values, scale="normal"))


def _features(training: TrainingSet, ranks: Floats) -> sparse.csr_array:
    """A constant; each number's rank, its log and whether it is missing; and each category."""
    rows = len(training)
    dense = [np.ones(rows), *ranks.T]
    one_hot = []
    for attribute, column in zip(training.attributes, training.positions.attributes.T, strict=True):
        missing = np.isnan(column)
        positive = column[column > 0]
        if attribute.is_coded:
            codes = np.where(missing, 0, column + 1).astype(np.int64)
            one_hot.append(sparse.csr_array((np.ones(rows), (np.arange(rows), codes))))
        elif len(positive) and not (column < 0).any():
            logs = np.log(column.clip(positive.min() / 2))
            dense.append(np.nan_to_num(logs - np.nanmean(logs)))
        if missing.any():
            dense.append(missing)
    return sparse.hstack([sparse.csr_array(np.column_stack(dense)), *one_hot], format="csr")
