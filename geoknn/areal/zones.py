"""The people in a zone: which areas they are from, and their mean estimate.

They come from the support's points, from its polygons, or from an area's own surface. Over polygons
the estimate is held on a small grid, so that the parts of an area always add up to the whole.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from geoknn.areal.addresses import Addresses
from geoknn.areal.areas import Areas, PolygonAreas
from geoknn.areal.overlay import SIDES, Overlaps, Points, Surface, Zones
from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.neighbors.positions import Positions

_CELLS = 400_000  # over all the areas, within the next two limits
_FEWEST_ACROSS, _MOST_ACROSS = 4, 32  # an area; its nodes are about 10 across


class People(NamedTuple):
    """For pairs of a zone and an area: the `share` of the area's people, and their `means`."""

    shares: Overlaps
    means: Floats  # (pairs, V)

    def take(self, pairs: np.ndarray) -> People:
        """Some of the pairs."""
        return People(self.shares.take(pairs), self.means[pairs])

    def followed_by(self, other: People) -> People:
        """These pairs and then the other's."""
        columns: Any = map(np.concatenate, zip(self.shares[1:], other.shares[1:], strict=True))
        return People(Overlaps(self.shares.zones, *columns), np.vstack([self.means, other.means]))


class Matching(NamedTuple):
    """The small stretch about an `anchor` that makes each area's mean exactly its target."""

    anchors: Floats  # (areas, V), as is the next
    factors: Floats
    limits: tuple[Any, Any]  # of each figure, which rounding must not pass

    @classmethod
    def of(cls, means: Floats, targets: Floats, extremes: Floats | None) -> Matching:
        """Toward the lower or the higher of `extremes`, so none is passed. With none, about 0."""
        anchors = np.zeros(means.shape)
        limits = (0, np.inf)
        if extremes is not None:
            low, high = np.fmin(extremes[0], targets), np.fmax(extremes[1], targets)
            anchors = np.where(means > targets, low, high)
            limits = low.min(axis=0), high.max(axis=0)
        factors = ratio(np.abs(targets - anchors), np.abs(means - anchors))
        return cls(anchors, np.where(np.isnan(factors), 1, factors), limits)

    def apply(self, area: Integers, values: Floats) -> Floats:
        """The values (n, V) of places in these areas, stretched."""
        stretched = self.anchors[area] + (values - self.anchors[area]) * self.factors[area]
        return stretched.clip(*self.limits)


class ZoneReader:
    """Finds the `People` in zones.

    Parameters
    ----------
    read : gives the estimates (n, V) at places in known areas.
    at_support : gives them at the addresses.
    targets : (areas, V), the means to keep, or NaN.
    """

    def __init__(
        self,
        areas: Areas,
        addresses: Addresses | None,
        read: Callable[[Positions, Integers], Floats],
        at_support: Callable[[], Floats],
        targets: Floats,
        is_count: bool,
    ) -> None:
        self._areas = areas
        self._addresses = addresses
        self._read = read
        self._at_support = at_support
        self._targets = targets
        self._is_count = is_count
        count = len(targets)
        self.totals = addresses.support.totals(count) if addresses else np.zeros(count)
        self.across = np.clip((_CELLS / count) ** 0.5, _FEWEST_ACROSS, _MOST_ACROSS)

    def on_surface(self, zones: Zones) -> People:
        """As if each area's people were spread evenly over it."""
        assert isinstance(self._areas, PolygonAreas)
        surface, matching = self._area_surface
        shares, means = self._areas.polygons.means_in(zones, surface)
        return People(shares, matching.apply(shares.item, means))

    def in_support(self, zones: Zones) -> People:
        """Those whom the support places."""
        points, surface, matching = self._support
        nobody = np.empty(0, dtype=np.int64)
        none = Overlaps(len(zones.shapes), nobody, nobody, np.empty(0))
        people = People(none, np.empty((0, self._targets.shape[1])))
        if points is not None:
            pairs, sums = points.sums_in(zones)
            found = People(pairs._replace(amount=sums[:, 0]), ratio(sums[:, 1:], sums[:, :1]))
            people = people.followed_by(found)
        if surface is not None and self._addresses and (pieces := self._addresses.pieces):
            pairs, means = pieces.polygons.means_in(zones, surface)
            pairs = pairs.weighted(pieces.weight)._replace(item=pieces.area[pairs.item])
            people = people.followed_by(People(pairs, means))
        weights, means = people.take(people.shares.amount > 0)
        shares = weights._replace(amount=weights.amount / self.totals[weights.item])
        return People(shares, matching.apply(shares.item, means))

    @cached_property
    def _area_surface(self) -> tuple[Surface, Matching]:
        assert isinstance(self._areas, PolygonAreas)
        surface = self._areas.polygons.surface(self._sides(np.ones(len(self.totals))), self._read)
        return surface, self._matching(surface.means, [surface.grids.values[:, 1:]])

    @cached_property
    def _support(self) -> tuple[Points | None, Surface | None, Matching]:
        addresses = self._addresses
        assert addresses is not None
        count, width = self._targets.shape
        sums = np.zeros((count, width))
        values = []
        surface = None
        if (points := addresses.points(self._at_support)) is not None:
            sums[points.groups] += points.totals[:, 1:]
            values.append(self._at_support())
        if (pieces := addresses.pieces) and isinstance(self._areas, PolygonAreas):
            area = pieces.area
            sides = self._sides(pieces.extent)
            surface = pieces.polygons.surface(sides, lambda at, rows: self._read(at, area[rows]))
            weighted = np.nan_to_num(surface.means) * pieces.weight[:, None]
            sums += np.column_stack([sums_by(area, column, count) for column in weighted.T])
            values.append(surface.grids.values[:, 1:])
        return points, surface, self._matching(ratio(sums, self.totals[:, None]), values)

    def _sides(self, extents: Floats) -> Integers:
        """The grid for polygons that each make up such a share of an area."""
        wanted = (self.across * np.sqrt(extents)).round(3)
        return SIDES[np.searchsorted(SIDES[:-1], 0.7 * wanted)]

    def _matching(self, means: Floats, values: list[Floats]) -> Matching:
        every = np.vstack(values)
        extremes = None if self._is_count else np.array([every.min(axis=0), every.max(axis=0)])
        return Matching.of(means, self._targets, extremes)
