"""The ways in which neighbours' values combine into an estimate.

Each but the median is a sum over the neighbours of ``weight * (value + trend)``.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from geoknn.arrays import Flags, Floats
from geoknn.neighbors._kernels import kriging
from geoknn.neighbors._kernels.medians import WeightedValues, weighted_medians
from geoknn.neighbors.index import NeighborBlock, NeighborIndex, Query, Weighting
from geoknn.neighbors.sites import RowValues, Sites
from geoknn.saving.records import Record, require

_PADDING_NOISE = 1e200  # far above the lightest row's, so that padding gets no weight


@dataclass(frozen=True)
class Mean:
    """The weighted mean, and the base of the other methods."""

    weighting: Weighting
    name: ClassVar[str] = "mean"
    extrapolates: ClassVar[bool] = False  # whether an estimate can leave its neighbours' range

    def record(self) -> Record:
        """Its name, and its parameters besides the weighting."""
        return {"name": self.name, **{k: v for k, v in vars(self).items() if k != "weighting"}}

    def terms(self, block: NeighborBlock, values: RowValues) -> tuple[Floats, Floats | float]:
        """Each entry's weight and trend."""
        return block.weight, 0.0

    def effects(self, block: NeighborBlock, values: RowValues) -> Floats:
        """What each axis adds to each entry's trend, with shape (entries, axes)."""
        return np.zeros((len(block.site), block.query.positions.axes))

    def predict(self, index: NeighborIndex, values: RowValues, query: Query) -> Floats:
        """The estimates, with shape (n,)."""
        if self.name == "mean" and query.exclude is None:
            return index.mean(query.positions, values.by_site(index.sites), self.weighting)[:, 0]

        def combine(block: NeighborBlock) -> Floats:
            return self._combined(block, values)[0][:, None]

        return index.gather(query, self.weighting, combine, 1)[:, 0]

    def predict_with_spread(self, index: NeighborIndex, values: RowValues, query: Query) -> Floats:
        """Columns of the estimate, the neighbours' scatter about it, and their mean distance."""

        def combine(block: NeighborBlock) -> Floats:
            estimates, adjusted = self._combined(block, values)
            variances = block.sums(block.weight * (adjusted - estimates[block.owners()]) ** 2)
            distances = block.sums(block.weight * block.distance)
            return np.column_stack([estimates, np.sqrt(variances), distances])

        return index.gather(query, self.weighting, combine, 3)

    def _combined(self, block: NeighborBlock, values: RowValues) -> tuple[Floats, Floats]:
        """Each place's estimate, and each entry's value with its trend."""
        weights, trends = self.terms(block, values)
        adjusted = values.by_site(block.sites)[block.site, 0] + trends
        return self._centre(block, values, weights * adjusted), adjusted

    def _centre(self, block: NeighborBlock, values: RowValues, weighted: Floats) -> Floats:
        return block.sums(weighted)


class Median(Mean):
    """The weighted median: the value with at most half of the weight on either side."""

    name = "median"

    def _centre(self, block: NeighborBlock, values: RowValues, weighted: Floats) -> Floats:
        sites = block.sites
        per_weight = block.weight / sites.masses[block.site]
        entries, rows = block.excluded_rows()
        starts = np.searchsorted(entries, block.starts)
        shares = per_weight[entries] * sites.weights[rows]
        excluded = WeightedValues(starts, values.rows[rows], shares)
        ranked = values.by_site(sites, _ranked)
        return weighted_medians(ranked, block.starts, sites.whole(block.site), per_weight, excluded)


@dataclass(frozen=True)
class LocalPlane(Mean):
    """Local linear regression: a ridge plane through the neighbours, read at the place.

    With offsets x from the place, their weighted mean m and covariance S, a neighbour's weight w
    becomes ``w * (1 - (x - m) @ solve(S + penalty * I, m))``. The penalty is `ridge` times the
    mean squared offset an axis, so that a tight cluster's slope is not carried far.
    """

    ridge: float
    tie: float  # the distance below which rows count as coincident
    name = "linear"
    extrapolates = True

    def terms(self, block: NeighborBlock, values: RowValues) -> tuple[Floats, Floats]:
        return block.weight, self.effects(block, values).sum(axis=1)

    def effects(self, block: NeighborBlock, values: RowValues) -> Floats:
        caps = block.sites.tree.caps
        coded = np.isfinite(caps)
        offsets = block.offsets()
        offsets[:, coded] = np.minimum(np.abs(offsets[:, coded]), caps[coded])
        padding = _Padding(block, 4 * self.weighting.k)
        weights = padding.pad(block.weight)
        padded = padding.pad(offsets)
        centre = weights[:, None] @ padded
        centred = padded - centre
        scatter = centred.transpose(0, 2, 1) @ (centred * weights[:, :, None])
        mean_square = np.trace(scatter, axis1=1, axis2=2) + (centre**2).sum(axis=(1, 2))
        penalty = (self.ridge * mean_square / len(caps) + self.tie**2)[:, None, None]
        known = values.by_site(block.sites)[block.site, 0]
        rises = padding.pad(known - block.sums(block.weight * known)[block.owners()])
        moments = centred.transpose(0, 2, 1) @ (weights * rises)[:, :, None]
        slopes = np.linalg.solve(scatter + penalty * np.eye(len(caps)), moments)[:, :, 0]
        return -offsets * slopes[block.owners()]


@dataclass(frozen=True)
class Kriging(Mean):
    """Ordinary kriging on the neighbours, about a linear `trend` in the attributes.

    The weights w solve ``(C + N) @ w + mu = c`` and sum to 1. C is the covariance among the
    neighbours, c is theirs with the place, and N is the nugget over each one's sample weight.
    """

    covariance: kriging.Covariance
    nugget: float
    trend: Floats
    name = "kriging"
    extrapolates = True

    def terms(self, block: NeighborBlock, values: RowValues) -> tuple[Floats, Floats]:
        offsets = block.offsets()
        masses = block.sites.masses[block.site] / block.sites.mean_weight
        padding = _Padding(block, self.weighting.k)
        noise = padding.pad(self.nugget / masses, fill=_PADDING_NOISE)
        unused = np.zeros_like(noise)  # values, which only the gradient needs
        weights, _ = kriging.solve(self.covariance, padding.pad(offsets), noise, unused)
        attribute_offsets = offsets[:, 3:]  # after x, y and z
        return padding.unpad(weights), -attribute_offsets @ self.trend

    def effects(self, block: NeighborBlock, values: RowValues) -> Floats:
        return -block.offsets() * np.append(np.zeros(3), self.trend)


def method_from(record: Record, weighting: Weighting, axes: int) -> Mean:
    """The method that `Mean.record` recorded, for positions with so many `axes`."""
    if record["name"] == "linear":
        return LocalPlane(weighting, record["ridge"], record["tie"])
    if record["name"] == "kriging":
        covariance = kriging.Covariance(**record["covariance"])
        arrays = covariance.scales, covariance.slopes, covariance.caps
        require(all(each.shape == (axes,) for each in arrays), "the covariance and the axes")
        return Kriging(weighting, covariance, record["nugget"], record["trend"])
    return {"mean": Mean, "median": Median}[record["name"]](weighting)


class _Padding:
    """A block's lists as the rows of a rectangle, so that they can all be solved at once.

    A list longer than `most`, which takes a crowd of equidistant sites, keeps the kernel's weights.
    """

    def __init__(self, block: NeighborBlock, most: int) -> None:
        self.block = block
        self.most = most
        self.lengths = block.lengths()
        longest = self.lengths.max()
        self.is_rectangle = 0 < longest <= most and longest == self.lengths.min()

    def pad(self, entries: Floats, fill: float = 0.0) -> Floats:
        if self.is_rectangle:
            return entries.reshape(len(self.lengths), -1, *entries.shape[1:])
        padded = np.full(self._filled.shape + entries.shape[1:], fill)
        padded[self._filled] = entries[self._fits]
        return padded

    def unpad(self, weights: Floats) -> Floats:
        # Rounding defeats the solve for a place that is absurdly far from its neighbours in kind.
        solved = np.abs(weights.sum(axis=1, keepdims=True) - 1) < 1e-6
        weights = np.where(solved, weights, self.pad(self.block.weight))
        if self.is_rectangle:
            return weights.ravel()
        result = self.block.weight.copy()
        result[self._fits] = weights[self._filled]
        return result

    @cached_property
    def _fits(self) -> Flags:
        """Which entries are in the rectangle."""
        return np.repeat(self.lengths <= self.most, self.lengths)

    @cached_property
    def _filled(self) -> Flags:
        """Which of the rectangle's cells hold one."""
        lengths = np.where(self.lengths <= self.most, self.lengths, 0)
        return np.arange(max(lengths.max(), 1)) < lengths[:, None]


def _ranked(sites: Sites, values: Floats) -> WeightedValues:
    """Each site's values in order, with the running sum of their weights."""
    order = np.lexsort((values, sites.site_of_row))
    running = pd.Series(sites.weights[order]).groupby(sites.site_of_row[order]).cumsum()
    return WeightedValues(sites.starts, values[order], running.to_numpy(copy=True))
