"""Figures that are means, medians or rates, and are smoothed as they are."""

import numpy as np

from geoknn.areal.areas import PolygonAreas
from geoknn.areal.figures import Figures, ZoneValues
from geoknn.areal.overlay import Overlaps, Zones
from geoknn.areal.shrinkage import are_rare_events, shrunk, shrunk_events
from geoknn.areal.support import spread_over
from geoknn.areal.zones import People
from geoknn.arrays import Floats, sums_by
from geoknn.geometry.places import points_inside
from geoknn.neighbors.polygons import edges_of
from geoknn.neighbors.positions import Positions

_SAMPLE_SHARE = 0.005  # of an area known only as a point, that one sample of a zone stands for


class Averages(Figures):
    """A zone's figure is the mean over its people."""

    are_counts = False

    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        self.raw = self.choropleth = self._pooled(values.values(), self.weights)
        self.targets = np.column_stack([self._usable(*figure) for figure in values.items()])
        per_unit = self.events_per_unit
        multiplier = self.multiplier or 1
        for i, rates in enumerate(self.targets.T):
            self.are_events[i] = per_unit is not None and are_rare_events(rates * per_unit)
            if shrink:
                method = shrunk_events if self.are_events[i] else shrunk
                means, errors = method(self.areas.centres, rates / multiplier, self.weights)
                self.targets[:, i] = multiplier * means
                errors = multiplier * errors
                self.standard_errors[:, i] = np.maximum(self.standard_errors[:, i], errors)

    def _zone_values(self, zones: Zones) -> ZoneValues:
        on_surface = self._on_surface(zones)
        parts = on_surface.shares
        # The means over the land stand in wherever there are none over the people.
        people = on_surface
        sizes = self._land_sizes
        raw, estimate = self._means(people, sizes)
        if (placed := self._people(zones, on_surface)) is not None:
            counts = self.extents if self.population is None else self.population
            better = self._means(placed, counts)
            raw, estimate = np.where(np.isnan(better), (raw, estimate), better)
            # For its uncertainty, a zone with nobody in it is as any part of its areas.
            is_empty = np.isnan(better[1]).all(axis=1)
            people = placed.take(~is_empty[placed.shares.zone])
            people = people.followed_by(on_surface.take(is_empty[parts.zone]))
            sizes = counts.clip(1e-9 * counts.max())
        return ZoneValues(parts, raw, self._sharpened(zones, parts, estimate), people, sizes)

    def _means(self, people: People, sizes: Floats) -> Floats:
        """Each zone's raw value and its estimate, as (2, zones, V)."""
        weights = people.shares.weighted(sizes)
        return np.array(
            [weights.means(each) for each in (self.raw[weights.item], self._filled_means(people))]
        )

    def _on_surface(self, zones: Zones) -> People:
        if isinstance(self.areas, PolygonAreas):
            return self._reader.on_surface(zones)
        # Points have no outlines, so the zones are sampled instead.
        points = spread_over(edges_of(zones.shapes))
        found = self.surface_at(points.positions)
        pairs = Overlaps(len(zones.shapes), points.area, found.area, points.weight * _SAMPLE_SHARE)
        return People(pairs, found.estimate).take(found.area >= 0)

    def _people(self, zones: Zones, on_surface: People) -> People | None:
        """The share of each area's people that is in each zone, if anything says."""
        people = on_surface if isinstance(self.areas, PolygonAreas) else None
        if self.addresses is not None:
            placed = self._reader.in_support(zones)
            if people is not None:
                has_no_support = self._reader.totals[people.shares.item] == 0
                placed = placed.followed_by(people.take(has_no_support))
            people = placed
        return people

    def _sharpened(self, zones: Zones, parts: Overlaps, estimate: Floats) -> Floats:
        """With no support, a zone that is smaller than a cell of the grid is read at its middle."""
        if self.addresses is None and isinstance(self.areas, PolygonAreas):
            cells = sums_by(parts.zone, parts.amount, parts.zones) * self._reader.across**2
            small = np.flatnonzero((cells > 0) & (cells < 1))
            found = self.surface_at(Positions(*points_inside(zones.shapes[small])))
            is_known = (found.area >= 0)[:, None] & ~np.isnan(found.estimate)
            estimate[small] = np.where(is_known, found.estimate, estimate[small])
        return estimate
