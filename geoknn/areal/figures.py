"""The two kinds of figure, and what each means at a point and over a zone.

An average is smoothed as it is. A count is smoothed as a density, and then shared out so that each
area's shares add up to it. Arrays here have a column for each of V figures.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from geoknn.areal.addresses import Addresses, columns_of
from geoknn.areal.areas import Areas, PolygonAreas
from geoknn.areal.centroids import CentroidSurface
from geoknn.areal.polygons import Overlaps, polygons_in, spread_over
from geoknn.areal.pycnophylactic import PycnophylacticSurface
from geoknn.areal.shrinkage import shrunk
from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.columns import as_list
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.places import Places, points_inside
from geoknn.geometry.polygons import only_polygons
from geoknn.neighbors.polygons import edges_of, square_metres
from geoknn.neighbors.positions import Positions
from geoknn.validation import refuse_rows

STATUSES = ("inside", "filled", "outside", "too_far", "no_place")
INSIDE, FILLED, OUTSIDE, TOO_FAR, NO_PLACE = range(len(STATUSES))

_ZONES_AT_ONCE = 8192  # each has a lattice of points, which should not all be held together
_CELLS_ACROSS = 10  # of an area whose count is shared over its surface: as fine as its nodes

AreaSurface = PycnophylacticSurface | CentroidSurface
RawAndEstimate = tuple[Floats, Floats]


class Prediction(NamedTuple):
    """What the areas say at some places."""

    area: Integers  # (n,): the row of the area that holds each place, or -1
    raw: Floats  # (n, V), as are the next two
    estimate: Floats
    status: np.ndarray  # positions in STATUSES


class Figures(ABC):
    """The areas' figures, and the `surfaces` that the model then fits to their `targets`.

    Attributes
    ----------
    raw : (areas, V), the values as published, and pooled where points share a spot.
    targets : (areas, V), the means for the surfaces to keep; NaN if an area has none.
    choropleth : (areas, V), the published values in the surfaces' `unit`.
    observed : (areas, V), whether the places in an area rest on a figure of its own.
    weights : (areas,), how hard each area pulls.
    support : the places over which means are kept: the addresses, or else points in each area.
    """

    surfaces: list[AreaSurface]
    raw: Floats
    targets: Floats
    choropleth: Floats
    unit = ""

    def __init__(
        self,
        areas: Areas,
        addresses: Addresses | None,
        values: dict[str, Floats],
        population: Floats | None,
        fill: bool,
        shrink: bool,
    ) -> None:
        self.areas = areas
        self.addresses = addresses
        self.population = population
        self.fill = fill
        self.size = len(areas.placed)
        self.support = addresses.support if addresses else areas.points
        self.weights = np.ones(self.size) if population is None else population
        self._prepare(values, shrink)
        self.observed = np.isfinite(self._pooled(self.targets.T, self.weights))
        self._statuses = np.where(self.observed, INSIDE, FILLED).astype(np.int8)

    @property
    def attributes(self) -> list[Any]:
        """The attributes that some figure's surface uses."""
        return as_list([name for surface in self.surfaces for name in surface.attributes])

    @cached_property
    def extents(self) -> Floats:
        """How much there is of each area: its addresses' weight, or else its km²."""
        if self.addresses is None and isinstance(self.areas, PolygonAreas):
            return self.areas.square_metres / 1e6
        return self.areas.pooled(self.support.totals(self.size), None)

    @cached_property
    def at_support(self) -> Floats:
        """The estimate, or the share of a count, at each place of `support`."""
        statuses = self._statuses[self.support.area]
        return self._unless_unfilled(self._surface_at_support(), statuses)

    def evaluate(
        self, places: Positions, area: Integers, table: pd.DataFrame | None = None
    ) -> Floats:
        """The surfaces at places in or near a known `area`; with no `table`, at its attributes."""
        if not len(area):
            return np.empty((0, len(self.surfaces)))
        return np.column_stack([surface.predict(places, area, table) for surface in self.surfaces])

    def surface_at(self, at: Positions, places: Places | None = None) -> Prediction:
        """Find each point's area, and read the surfaces there. `places` has the attributes."""
        near = area = self.areas.locate(at.lon, at.lat)
        raw, status = self.raw.take(area, axis=0), self._statuses.take(area, axis=0)
        if len(lost := np.flatnonzero(area < 0)):
            outsiders = at.take(lost)
            near = area.copy()
            near[lost] = self.areas.near(outsiders.lon, outsiders.lat)
            causes = [~outsiders.placed(), near[lost] < 0]
            status[lost] = np.select(causes, [NO_PLACE, TOO_FAR], OUTSIDE)[:, None]
            raw[lost] = np.nan
        reached = slice(None) if (near[lost] >= 0).all() else near >= 0
        table = None
        if places is not None and self.attributes:
            table = columns_of(places, self.attributes, "places to estimate").iloc[reached]
        estimate = np.full(raw.shape, np.nan)
        estimate[reached] = self.evaluate(at.take(reached), near[reached], table)
        return Prediction(area, raw, self._unless_unfilled(estimate, status), status)

    def at_points(self, at: Positions, places: Places) -> Prediction:
        """Each point's estimate."""
        return self.surface_at(at, places)

    def over_zones(self, zones: np.ndarray) -> Prediction:
        """Results for valid WGS84 polygons. One that meets no area is read as a point inside it."""
        starts = range(0, len(zones), _ZONES_AT_ONCE)
        blocks = [self._over_block(zones[first : first + _ZONES_AT_ONCE]) for first in starts]
        return Prediction(*map(np.concatenate, zip(*blocks, strict=True)))

    @abstractmethod
    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        """Set `raw`, `targets` and `choropleth`."""

    @abstractmethod
    def _zone_values(
        self, zones: np.ndarray, parts: Overlaps, at_centres: Floats
    ) -> RawAndEstimate:
        """Each zone's raw value and its estimate, given the `parts` of the areas in it."""

    def _over_block(self, zones: np.ndarray) -> Prediction:
        area, _, at_centres, status = self.surface_at(Positions(*points_inside(zones)))
        parts = self.areas.overlaps(zones)
        largest_last = np.lexsort((parts.amount, parts.zone))
        area[parts.zone[largest_last]] = parts.item[largest_last]
        observed = parts.sums(self.observed * 1.0)
        status = np.select([observed > 0, observed == 0], [INSIDE, FILLED], status)
        raw, estimate = self._zone_values(zones, parts, at_centres)
        return Prediction(area, raw, self._unless_unfilled(estimate, status), status)

    def _surface_at_support(self) -> Floats:
        is_areal = isinstance(self.surfaces[0], PycnophylacticSurface)
        table = self.addresses.table if self.addresses and is_areal else None
        return self.evaluate(self.support.positions, self.support.area, table)

    def _unless_unfilled(self, estimates: Floats, statuses: np.ndarray) -> Floats:
        """The estimates, less those in areas with no value if these are not to be filled."""
        return estimates if self.fill else np.where(statuses == FILLED, np.nan, estimates)

    def _pooled(self, columns: Any, weights: Floats | None) -> Floats:
        return np.column_stack([self.areas.pooled(column, weights) for column in columns])

    def _usable(self, name: str, values: Floats) -> Floats:
        """The values of the areas that also have a place and a population; NaN for the rest."""
        usable = np.where((self.weights > 0) & self.areas.placed, values, np.nan)
        if np.isnan(usable).all():
            raise GeoKNNError(f"No area has a value of {name!r}, a place and people.", column=name)
        fate = "filled from their neighbours" if self.fill else "left empty"
        message = "{count} area(s) lack a value of {!r}, a population or a place. Those are {}."
        notify(message, np.isnan(usable).sum(), name, fate)
        return usable


class Averages(Figures):
    """Means, medians and rates: a zone's is the mean over its people."""

    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        self.raw = self.choropleth = self._pooled(values.values(), self.weights)
        targets = [self._usable(*figure) for figure in values.items()]
        if shrink:
            targets = [shrunk(self.areas.centres, rates, self.weights) for rates in targets]
        self.targets = np.column_stack(targets)

    def _zone_values(
        self, zones: np.ndarray, parts: Overlaps, at_centres: Floats
    ) -> RawAndEstimate:
        points = spread_over(edges_of(zones))
        found = self.surface_at(points.positions)
        surface = Overlaps(len(zones), points.area, np.arange(len(points.area)), points.weight)
        people = (found.area >= 0).astype(np.float64)
        if self.population is not None and isinstance(self.areas, PolygonAreas):
            density = ratio(self.population, self.areas.uncovered.square_metres)
            people *= np.nan_to_num(density)[found.area]
        # Ever better means: over the surface, over its people, and over the addresses.
        means = [each.means(found.estimate) for each in (surface, surface.weighted(people))]
        if self.addresses is not None:
            people = self.support.weight
            if self.population is not None:
                people = people * ratio(self.population, self.extents)[self.support.area]
            means.append(self.addresses.inside(zones).weighted(people).means(self.at_support))
        estimate = at_centres
        for better in means:
            estimate = np.where(np.isnan(better), estimate, better)
        return parts.means(self.raw), estimate


class Counts(Figures):
    """Totals, shared out dasymetrically: among the addresses if there are any, else the surface."""

    def at_points(self, at: Positions, places: Places) -> Prediction:
        """Each point's share: that of a support place with the same weight, there."""
        if self.addresses is None:
            message = "For points' shares of a count, pass all addresses as {}. Polygons need none."
            raise GeoKNNError(message, Option("support"))
        found = self.surface_at(at, places)
        factors = np.where(found.area[:, None] < 0, np.nan, self._support_shares[1][found.area])
        weights = self.addresses.weights_at(at, places)
        return found._replace(estimate=found.estimate * factors * weights[:, None])

    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        # A total is never dropped for want of a population.
        self.weights = self.weights.clip(self.weights[self.weights > 0].min())
        self.unit = self.addresses.unit if self.addresses else "per km²"
        self.raw = self._pooled(values.values(), None)
        self.targets = np.column_stack([self._densities(*figure) for figure in values.items()])
        self.choropleth = self.targets

    def _densities(self, name: str, values: Floats) -> Floats:
        totals = self._usable(name, values)
        refuse_rows(totals < 0, f"The count {name!r}", "is negative", "Smooth it as an average.")
        densities = ratio(self.areas.pooled(totals, None), self.extents)
        if np.isnan(densities).all():
            raise GeoKNNError(f"No area with a value of {name!r} holds any support.", column=name)
        unplaced = np.isnan(densities) & (totals > 0)
        message = "{count} area(s) hold no support place, so {:,.10g} of {!r} could not be placed."
        notify(message, unplaced.sum(), totals[unplaced].sum(), name)
        return np.where(np.isnan(totals), np.nan, densities)

    def _surface_at_support(self) -> Floats:
        return self._support_shares[0]

    @cached_property
    def _support_shares(self) -> tuple[Floats, Floats]:
        """Each support place's share, and the `_exact_factors` that it includes."""
        shares = super()._surface_at_support() * self.support.weight[:, None]
        factors = self._exact_factors(self.support.area, shares)
        return shares * factors[self.support.area], factors

    def _exact_factors(self, area: Integers, shares: Floats) -> Floats:
        """(areas, V): what makes the `shares` in each area add up to exactly its count."""
        sums = np.column_stack([sums_by(area, column, self.size) for column in shares.T])
        return np.where(self.observed, np.nan_to_num(ratio(self.raw, sums)), 1.0)

    def _zone_values(
        self, zones: np.ndarray, parts: Overlaps, at_centres: Floats
    ) -> RawAndEstimate:
        if not isinstance(self.areas, PolygonAreas):
            assert self.addresses is not None  # counts on points are refused without them
            inside = self.addresses.inside(zones)
            raw = inside.weighted(self.support.weight).sums(self.targets[self.support.area])
            return raw, np.fmax(inside.sums(self.at_support), parts.sums(np.zeros(self.raw.shape)))
        shapes, metres = self.areas.uncovered
        uniform = ratio(self.raw, metres[:, None])
        if self.addresses is None:
            return parts.sums(uniform), self._surface_sums(zones, shapes, np.unique(parts.item))
        placed = np.nan_to_num(self.addresses.inside(zones).sums(self.at_support))
        # A total with no address to go to still belongs to the zones that cover its area.
        unplaced = parts.sums(np.where(self.extents[:, None] == 0, uniform, 0))
        return parts.sums(uniform), placed + unplaced

    def _surface_sums(self, zones: np.ndarray, shapes: np.ndarray, touched: Integers) -> Floats:
        """Share each `touched` area's total among small cells, and theirs among the zones."""
        west, south, east, north = shapely.bounds(shapes[touched]).T
        x = np.linspace(west, east, _CELLS_ACROSS + 1, axis=1)[:, None, :]
        y = np.linspace(south, north, _CELLS_ACROSS + 1, axis=1)[:, :, None]
        boxes = shapely.box(x[..., :-1], y[:, :-1], x[..., 1:], y[:, 1:])
        cells = only_polygons(shapely.intersection(boxes, shapes[touched, None, None]).ravel())
        kept = np.flatnonzero(shapely.area(cells) > 0)
        cells = cells[kept]
        area = touched[kept // _CELLS_ACROSS**2]
        square_km = square_metres(edges_of(cells)) / 1e6
        density = self.evaluate(Positions(*points_inside(cells)), area)
        density *= self._exact_factors(area, density * square_km[:, None])[area]
        density = self._unless_unfilled(density, self._statuses[area])
        return polygons_in(zones, cells).sums(density / 1e6)
