"""How far the true mean of part of an area may be from its estimate.

Areas' own figures show how differences grow with distance: a power variogram, ``g(h) ∝ h ** a``,
fitted to what the attributes leave unexplained. The same law within an area gives a part that holds
a share p of it the dispersion variance ``G (1 - p ** (a / 2))``, where G is the area's mean g. As a
goes to 0 that is de Wijs's ``ln(1 / p)``, which census figures are near. The whole area has none.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from geoknn.areal.areas import PolygonAreas
from geoknn.areal.figures import Figures
from geoknn.areal.prediction import OUTSIDE, Prediction
from geoknn.areal.zones import People
from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.errors import GeoKNNError, Option
from geoknn.features.groups import distinct_rows, first_rows
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions

_FEWEST_AREAS = 3
_MOST_AREAS = 4_000  # sampled for the variogram
_NEAR, _FAR = np.s_[1:5], np.s_[9:21]  # on a grid of squares, 1 and about 2.1 widths away
# Geometric mean distances, in widths.
_WITHIN = 0.46  # one square
_BETWEEN = 1.03  # two squares that touch
_BEYOND = 2.12  # a square and those that are `_FAR` from it
_EXPONENTS = np.linspace(0.02, 1.5, 75)
_PRIOR_AREAS = 150  # so many areas say as much about the exponent as experience does
_USUAL_EXPONENT = 0.1
# These were set on census figures and on simulated fields. See docs/area-accuracy.md.
_FEW_AREAS = 45  # so few may understate the differences within them by half
_UNEXPLAINED = 0.95
_SLOPE_DOUBT = 0.1  # of the variance of the attributes' effects, which were learned between areas
_UNKNOWN_MEAN = 1.5  # times the semivariance of adjacent areas

_USUAL_SHARE = 0.1  # of the median area, in a point's neighbourhood
_SMALLEST_SHARE = 1e-4
_WHOLE = 1 - 1e-5  # a change of CRS leaves slivers this large


class Variogram(NamedTuple):
    """`step` is half the mean squared difference between adjacent areas, on a figure's scale."""

    step: float
    exponent: float

    @classmethod
    def of(cls, centres: Positions, values: Floats) -> Variogram:
        """From the areas whose `values` are known."""
        rows = np.flatnonzero(np.isfinite(values))
        if len(rows) < _FEWEST_AREAS:
            raise GeoKNNError(f"An interval needs {_FEWEST_AREAS} or more areas with a value.")
        places = Positions(centres.lon.round(7), centres.lat.round(7))
        rows = rows[np.lexsort((values[rows], places.lat[rows], places.lon[rows]))]
        sample = rows[:: -(-len(rows) // _MOST_AREAS)]
        index = NeighborIndex(places.take(rows))
        nearest = rows[index.nearest(places.take(sample), min(_FAR.stop, len(rows)))[1]]
        gaps = np.abs(values[nearest] - values[sample, None])
        near = _semivariance(gaps[:, _NEAR])
        exponent = _USUAL_EXPONENT
        if gaps.shape[1] == _FAR.stop and near:
            growth = _regularised(_BEYOND, _EXPONENTS) / _regularised(_BETWEEN, _EXPONENTS)
            seen = np.interp(_semivariance(gaps[:, _FAR]) / near, growth, _EXPONENTS)
            exponent += (seen - exponent) * len(rows) / (len(rows) + _PRIOR_AREAS)
        return cls(near * (1 + _FEW_AREAS / max(len(rows), _FEW_AREAS / 2)), exponent)

    def within(self, shares: Floats) -> Floats:
        """The variance of the error in a mean over these shares of an area whose mean is known."""
        power = self.exponent
        shares = np.where(shares > _WHOLE, 1, shares.clip(_SMALLEST_SHARE))
        # The error in a large part is that in the rest, turned round and spread over the part.
        smaller = np.minimum(shares, 1 - shares)
        dispersion = _WITHIN**power * (1 - smaller ** (power / 2)) * (smaller / shares) ** 2
        # Smoothing explains some of that, and more the smoother the field is.
        unexplained = _UNEXPLAINED * np.exp(-power)
        return self.step * unexplained * dispersion / _regularised(_BETWEEN, power)


class Uncertainty:
    """The standard deviations of some figures' estimates, and intervals from them.

    `radius` is that of a point's neighbourhood in metres, or None for the usual one.
    """

    def __init__(
        self, figures: Figures, limits: list[tuple[float, float]], radius: float | None
    ) -> None:
        self.limits = limits
        self._figures = figures
        areas = figures.areas
        if radius is not None and radius > areas.width / 2:
            message = (
                "{} must be under half an area's width, {:,.0f} m, or a point's estimate says "
                "little about it. For larger circles, estimate for them as polygons."
            )
            raise GeoKNNError(message, Option("neighborhood"), areas.width / 2)
        self.radius = radius or areas.width * (_USUAL_SHARE / np.pi) ** 0.5
        circle = np.pi * self.radius**2
        sizes = areas.square_metres if isinstance(areas, PolygonAreas) else areas.width**2
        # Around a point, a circle never quite is the area, however small that is.
        self._point_shares = np.broadcast_to(circle / (circle + sizes), figures.size)

    def at_points(self, found: Prediction) -> Floats:
        """The deviations (n, V) of the means around some points."""
        figures = self._figures
        area = found.area
        estimate = found.estimate
        is_outside = found.status == OUTSIDE
        shares = np.where(area < 0, np.median(self._point_shares), self._point_shares[area])
        if not figures.are_counts:
            return np.sqrt(self._variances(area, shares, estimate, is_outside))
        mean_density = np.nanmean(figures.targets, axis=0)
        density = np.where(figures.observed, figures.targets, mean_density)[area]
        relative = ratio(np.sqrt(self._variances(area, shares, density, is_outside)), density)
        return estimate * np.nan_to_num(relative)

    def over_zones(self, people: People, sizes: Floats) -> Floats:
        """The deviations (zones, V) of zones' means or sums. Each area has `sizes` of people."""
        zones, zone, area, amount = people.shares
        pair = distinct_rows(zone, area)
        first = first_rows(pair) if len(pair) else pair
        shares = sums_by(pair, amount)
        means = np.column_stack([sums_by(pair, amount * each) for each in people.means.T])
        zone = zone[first]
        area = area[first]
        variances = self._variances(area, shares, ratio(means, shares[:, None]), False)
        weights = (shares * sizes[area])[:, None] * np.isfinite(variances)
        squares, totals = (
            np.column_stack([sums_by(zone, column, zones) for column in each.T])
            for each in (weights**2 * np.nan_to_num(variances), weights)
        )
        return np.sqrt(squares) if self._figures.are_counts else ratio(np.sqrt(squares), totals)

    def interval(self, found: Prediction, level: float) -> tuple[Floats, Floats]:
        """The low and high ends, each (n, V)."""
        estimates = found.estimate
        deviations = found.deviation
        low, high = np.empty((2, *estimates.shape))
        for i in range(estimates.shape[1]):
            estimate = estimates[:, i]
            deviation = deviations[:, i]
            arms = ndtri((1 + level) / 2) * np.array([-deviation, deviation])
            limits = (0, np.inf) if self._figures.are_counts else self.limits[i]
            low[:, i], high[:, i] = (estimate + arms).clip(*limits)
        return np.minimum(low, estimates), np.maximum(np.minimum(high, found.ceiling), estimates)

    @cached_property
    def _variograms(self) -> list[Variogram]:
        centres = self._figures.areas.centres.positions
        return [Variogram.of(centres, each.unexplained) for each in self._figures.surfaces]

    def _variances(
        self, area: Integers, shares: Floats, means: Floats, is_outside: np.ndarray | bool
    ) -> Floats:
        """Of the error in `means` (n, V) over these shares of areas, in the figures' units."""
        figures = self._figures
        is_unknown = ~figures.observed[area] | is_outside
        variances = np.empty(means.shape)
        for i, surface in enumerate(figures.surfaces):
            variogram = self._variograms[i]
            partial = variogram.within(shares)
            if variogram.step:
                usual = variogram.within(np.array(_USUAL_SHARE))
                partial *= 1 + _SLOPE_DOUBT * surface.explained_within / usual
            # An area's own mean is as unsure as a neighbour's figure is unlike it.
            whole = variogram.step * np.where(
                is_unknown[:, i], _UNKNOWN_MEAN, 0 if surface.keeps_means else 1
            )
            variances[:, i] = (partial + whole) * surface.scale.slope(means[:, i]) ** 2
        variances += np.where(is_unknown, 0, figures.standard_errors[area] ** 2)
        if figures.events_per_unit is not None:
            # By chance alone, a part has more or fewer of its area's few events than its share.
            spare = np.where(shares > _WHOLE, 0, 1 / shares.clip(_SMALLEST_SHARE) - 1)[:, None]
            per_unit = figures.events_per_unit
            per_unit = np.where(area < 0, np.median(per_unit), per_unit[area])
            everyone = figures.multiplier or 1
            is_binomial = np.nanmax(figures.targets, axis=0) <= everyone
            spread = means * np.where(is_binomial, 1 - means / everyone, 1)
            chance = ratio(spread.clip(0) * spare, per_unit[:, None])
            variances = np.maximum(variances, np.nan_to_num(chance) * figures.are_events)
        return variances


def _semivariance(gaps: Floats) -> float:
    """Between the mean square, which one wild area can set, and what the ninth decile implies."""
    mean_square = np.mean(gaps**2)
    by_decile = (np.quantile(gaps, 0.9) / ndtri(0.95)) ** 2 or mean_square
    return float(mean_square**0.6 * by_decile**0.4) / 2


def _regularised(distance: float, exponent: Floats | float) -> Floats:
    """The semivariance between the means of two squares, for ``g(h) = h ** exponent``."""
    return np.asarray(distance**exponent - _WITHIN**exponent)
