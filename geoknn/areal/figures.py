"""The two kinds of figure, and what each means at a point and over a zone.

An average is smoothed as it is. A count is smoothed as a density, and then shared out so that each
area's shares add up to it. Arrays here have a column for each of V figures.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from geoknn.areal.addresses import Addresses, columns_of
from geoknn.areal.areas import Areas, PolygonAreas
from geoknn.areal.centroids import CentroidSurface
from geoknn.areal.overlay import Overlaps, Zones
from geoknn.areal.pycnophylactic import PycnophylacticSurface
from geoknn.areal.shrinkage import are_rare_events, shrunk, shrunk_events
from geoknn.areal.support import spread_over
from geoknn.areal.zones import People, ZoneReader
from geoknn.arrays import Flags, Floats, Integers, ratio, sums_by
from geoknn.columns import has_column
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.places import Places, points_inside
from geoknn.neighbors.polygons import edges_of
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record, Recorded, require
from geoknn.validation import refuse_rows

STATUSES = ("inside", "filled", "outside", "too_far", "no_place")
INSIDE, FILLED, OUTSIDE, TOO_FAR, NO_PLACE = range(len(STATUSES))

_ZONES_AT_ONCE = 16_384
_MOST_PAIRS = 5e7  # of zones and areas at a time, should every zone cover every area
_EXCESS = 1.25  # times the support's weight, past which places cannot be the support's own
_FEW_PLACES = 20
_SAMPLE_SHARE = 0.005  # of an area known only as a point, that one sample of a zone stands for

AreaSurface = PycnophylacticSurface | CentroidSurface


class Prediction(NamedTuple):
    """What the areas say at some places."""

    area: Integers  # (n,): the row of the area that holds each place, or -1
    raw: Floats  # (n, V), as are the next two
    estimate: Floats
    status: np.ndarray  # positions in STATUSES
    deviation: Floats  # of the estimate's error; with no columns unless it was asked for
    ceiling: Floats  # what the true figure cannot pass; likewise


class ZoneValues(NamedTuple):
    """What a kind of figure makes of some zones."""

    parts: Overlaps  # of the areas' surfaces
    raw: Floats
    estimate: Floats
    people: People  # behind the estimate
    sizes: Floats  # (areas,): what each whole area counts for


ZoneDeviations = Callable[[People, Floats], Floats]


class Figures(Recorded, ABC):
    """The areas' figures, and the `surfaces` that the model then fits to their `targets`.

    Attributes
    ----------
    raw : (areas, V), the values as published, and pooled where points share a spot.
    targets : (areas, V), the means for the surfaces to keep; NaN if an area has none.
    choropleth : (areas, V), the published values in the surfaces' `unit`.
    standard_errors : (areas, V), of the `targets`.
    are_events : (V,), which figures are rates of small counts.
    weights : (areas,), how hard each area pulls.
    support : the places over which means are kept: the addresses, or else points in each area.
    """

    surfaces: list[AreaSurface]
    raw: Floats
    targets: Floats
    choropleth: Floats
    unit = ""

    STORED: ClassVar = {
        "raw": "raw",
        "kept": "targets",
        "choropleth": "choropleth",
        "unit": "unit",
        "standard_errors": "standard_errors",
        "population": "population",
        "weight": "weights",
        "multiplier": "multiplier",
        "are_rare_events": "are_events",
        "fill": "fill",
    }

    def __init__(
        self,
        areas: Areas,
        addresses: Addresses | None,
        values: dict[str, Floats],
        population: Floats | None,
        fill: bool,
        shrink: bool,
        standard_errors: Floats,
        multiplier: float | None,
    ) -> None:
        self._attach(areas, addresses)
        self.population = population
        self.fill = fill
        self.weights = np.ones(self.size) if population is None else population
        self.standard_errors = self._pooled(standard_errors.T, self.weights)
        self.multiplier = multiplier
        self.are_events = np.zeros(len(values), dtype=bool)
        self._prepare(values, shrink)

    def rebuild(self, record: Record, areas: Areas, addresses: Addresses | None) -> None:
        self._attach(areas, addresses)
        require(len(self.raw) == len(self.targets) == self.size, "the figures and the areas")

    def _attach(self, areas: Areas, addresses: Addresses | None) -> None:
        self.areas = areas
        self.addresses = addresses
        self.size = len(areas.placed)
        self.support = addresses.support if addresses else areas.points

    @property
    def events_per_unit(self) -> Floats | None:
        """For counts per `multiplier` people: the count that a value of 1 is in each area."""
        return None if self.multiplier is None else self.weights / self.multiplier

    @cached_property
    def observed(self) -> Flags:
        """(areas, V): whether the places in an area rest on a figure of its own."""
        return np.isfinite(self._pooled(self.targets.T, self.weights))

    @cached_property
    def _statuses(self) -> np.ndarray:
        return np.where(self.observed, INSIDE, FILLED).astype(np.int8)

    @cached_property
    def attributes(self) -> dict[Any, str]:
        """The attributes that some figure's surface uses, with their types in files."""
        return dict(each for surface in self.surfaces for each in surface.attribute_types.items())

    @cached_property
    def extents(self) -> Floats:
        """How much there is of each area: its addresses' weight, or else its km²."""
        if self.addresses is None and isinstance(self.areas, PolygonAreas):
            return self.areas.uncovered.square_metres / 1e6
        return self.areas.pooled(self.support.totals(self.size), None)

    @cached_property
    def at_support(self) -> Floats:
        """The surfaces at each place of `support`."""
        is_areal = isinstance(self.surfaces[0], PycnophylacticSurface)
        table = self.addresses.table if self.addresses and is_areal else None
        return self.evaluate(self.support.positions, self.support.area, table)

    def evaluate(
        self, places: Positions, area: Integers, table: pd.DataFrame | None = None
    ) -> Floats:
        """The surfaces at places in or near a known `area`; `table` has some attributes."""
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
            own = [name for name in self.attributes if has_column(places, name)]
            table = columns_of(places, own, "places to estimate").iloc[reached] if own else None
        estimate = np.full(raw.shape, np.nan)
        estimate[reached] = self.evaluate(at.take(reached), near[reached], table)
        return Prediction(
            area, raw, self._unless_unfilled(estimate, status), status, *[raw[:, :0]] * 2
        )

    def at_points(self, at: Positions, places: Places) -> Prediction:
        """Each point's estimate."""
        return self.surface_at(at, places)

    def over_zones(self, zones: np.ndarray, deviations: ZoneDeviations | None) -> Prediction:
        """Results for valid WGS84 polygons. One that meets no area is read as a point inside it."""
        step = int(np.clip(_MOST_PAIRS / self.size, 256, _ZONES_AT_ONCE))
        blocks = [
            self._over_block(Zones(zones[i : i + step]), deviations)
            for i in range(0, len(zones), step)
        ]
        return Prediction(*map(np.concatenate, zip(*blocks, strict=True)))

    @abstractmethod
    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        """Set `raw`, `targets` and `choropleth`."""

    @abstractmethod
    def _zone_values(self, zones: Zones) -> ZoneValues:
        """Each zone's raw value and its estimate."""

    @cached_property
    def _reader(self) -> ZoneReader:
        is_count = isinstance(self, Counts)
        keeps_means = is_count or self.surfaces[0].keeps_means
        targets = self.targets if keeps_means else np.full(self.targets.shape, np.nan)
        at_support = partial(getattr, self, "at_support")
        return ZoneReader(self.areas, self.addresses, self.evaluate, at_support, targets, is_count)

    def _over_block(self, zones: Zones, deviations: ZoneDeviations | None) -> Prediction:
        parts, raw, estimate, people, sizes = self._zone_values(zones)
        deviation = ceiling = raw[:, :0]
        if deviations is not None:
            deviation = deviations(people._replace(means=self._filled_means(people)), sizes)
            ceiling = self._ceilings(parts)
        area = np.full(parts.zones, -1)
        largest_last = np.argsort(parts.weighted(self._surfaces).amount, kind="stable")
        area[parts.zone[largest_last]] = parts.item[largest_last]
        status = np.where(parts.sums(self.observed[parts.item].astype(float)) > 0, INSIDE, FILLED)
        if len(rows := np.flatnonzero(area < 0)):
            centres = self.surface_at(Positions(*points_inside(zones.shapes[rows])))
            area[rows], status[rows] = centres.area, centres.status
            if isinstance(self, Averages):
                estimate[rows] = np.where(
                    np.isnan(estimate[rows]), centres.estimate, estimate[rows]
                )
        return Prediction(
            area, raw, self._unless_unfilled(estimate, status), status, deviation, ceiling
        )

    @property
    def _surfaces(self) -> Floats:
        """The areas' sizes, by which their overlaps with a zone can be compared."""
        if isinstance(self.areas, PolygonAreas):
            return self.areas.uncovered.square_metres
        return np.ones(self.size)

    def _ceilings(self, parts: Overlaps) -> Floats:
        """What each zone's true figure cannot pass."""
        return np.full((parts.zones, self.raw.shape[1]), np.inf)

    def _filled_means(self, people: People) -> Floats:
        """The people's mean estimates, less those in areas that are not to be filled."""
        return self._unless_unfilled(people.means, self._statuses[people.shares.item])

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
        self.targets = np.column_stack([self._usable(*figure) for figure in values.items()])
        for i, rates in enumerate(self.targets.T):
            per_unit, multiplier = self.events_per_unit, self.multiplier or 1
            self.are_events[i] = per_unit is not None and are_rare_events(rates * per_unit)
            if shrink:
                method = shrunk_events if self.are_events[i] else shrunk
                found = multiplier * np.array(
                    method(self.areas.centres, rates / multiplier, self.weights)
                )
                self.targets[:, i] = found[0]
                self.standard_errors[:, i] = np.maximum(self.standard_errors[:, i], found[1])

    def _zone_values(self, zones: Zones) -> ZoneValues:
        on_surface = self._on_surface(zones)
        parts = on_surface.shares
        # Ever better means: over the surface, and over the people.
        people, sizes = on_surface, self._surfaces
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
            if people is not None:  # of the areas that the support leaves out
                placed = placed.followed_by(
                    people.take(self._reader.totals[people.shares.item] == 0)
                )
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


class Counts(Figures):
    """Totals, shared out dasymetrically: among the addresses if there are any, else the surface."""

    def at_points(self, at: Positions, places: Places) -> Prediction:
        """Each point's share: that of a support place with the same weight, there."""
        if not at.size:
            return self.surface_at(at)
        if self.addresses is None:
            message = (
                "For points' shares of a count, fit with all addresses as {}. Polygons need none."
            )
            raise GeoKNNError(message, Option("support"))
        found = self.surface_at(at, places)
        weights = self.addresses.weights_at(at, places)
        inside = found.area >= 0
        area = found.area[inside]
        # A few clients may share an address, but not a whole polygon's share.
        fewest = _FEW_PLACES if self.addresses.pieces is None else 1
        judged = (np.bincount(area, minlength=self.size) > fewest) & (self.extents > 0)
        asked = sums_by(area, weights[inside], self.size)
        refuse_excess((asked[judged] / self.extents[judged]).max(initial=0), 1)
        factors = np.where(inside[:, None], self._factors[found.area], np.nan)
        return found._replace(estimate=found.estimate * factors * weights[:, None])

    @property
    def shares_at_support(self) -> Floats:
        """The share of each place of `support`."""
        return self.at_support * self._factors[self.support.area] * self.support.weight[:, None]

    def _prepare(self, values: dict[str, Floats], shrink: bool) -> None:
        # A total is never dropped for want of a population.
        self.weights = self.weights.clip(self.weights[self.weights > 0].min())
        self.unit = self.addresses.unit if self.addresses else "per km²"
        self.raw = self._pooled(values.values(), None)
        self.targets = np.column_stack([self._densities(*figure) for figure in values.items()])
        self.choropleth = self.targets
        self.standard_errors = np.nan_to_num(ratio(self.standard_errors, self.extents[:, None]))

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

    def _ceilings(self, parts: Overlaps) -> Floats:
        # A zone holds no more than all the areas that it meets, if their totals are exact.
        touched = parts._replace(amount=np.ones(len(parts.item)))
        is_exact = (
            self.observed & (self.standard_errors == 0) & isinstance(self.areas, PolygonAreas)
        )
        all_exact = touched.sums(~is_exact[parts.item] * 1.0) == 0
        return np.where(all_exact, touched.sums(self.raw[parts.item]), np.inf)

    @cached_property
    def _factors(self) -> Floats:
        """(areas, V): what makes the support's shares in each area add up to exactly its count."""
        sums = np.column_stack([self.support.totals(self.size, each) for each in self.at_support.T])
        return np.where(self.observed, np.nan_to_num(ratio(self.raw, sums)), 1.0)

    def _zone_values(self, zones: Zones) -> ZoneValues:
        if self.addresses is None:
            people = self._reader.on_surface(zones)
            parts = people.shares
            estimate = parts.weighted(self.extents).sums(self._filled_means(people))
            return ZoneValues(
                parts, parts.sums(self.raw[parts.item]), estimate, people, self.extents
            )
        parts = self.areas.overlaps(zones)
        people = self._reader.in_support(zones)
        weights = people.shares.weighted(self.extents)
        placed = weights.sums(self._filled_means(people))
        if not isinstance(self.areas, PolygonAreas):
            nothing = parts.sums(np.zeros((len(parts.item), self.raw.shape[1])))
            raw = weights.sums(self.targets[weights.item])
            return ZoneValues(parts, raw, np.fmax(placed, nothing), people, self.extents)
        # A total with no address to go to still belongs to the zones that cover its area.
        unplaced = parts.sums(
            np.where(self.extents[:, None] == 0, np.nan_to_num(self.raw), 0)[parts.item]
        )
        estimate = np.nan_to_num(placed) + unplaced
        return ZoneValues(parts, parts.sums(self.raw[parts.item]), estimate, people, self.extents)


def refuse_excess(asked: float, held: float) -> None:
    """Refuse shares for places that together outweigh the support, and would multiply a total."""
    if asked > _EXCESS * held:
        message = (
            "The places would get {:.3g} times their areas' totals, since {} holds fewer. "
            "Give it all the addresses, and not a sample."
        )
        raise GeoKNNError(message, asked / held if held else np.inf, Option("support"))
