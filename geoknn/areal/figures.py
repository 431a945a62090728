"""The areas' figures with their surfaces, read at points and over zones.

`averages.py` and `counts.py` have the two kinds. Arrays have a column for each of V figures.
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
from geoknn.areal.prediction import FILLED, INSIDE, NO_PLACE, OUTSIDE, TOO_FAR, Prediction
from geoknn.areal.pycnophylactic import PycnophylacticSurface
from geoknn.areal.zones import People, ZoneReader
from geoknn.arrays import Flags, Floats, Integers
from geoknn.columns import has_column
from geoknn.errors import GeoKNNError, notify
from geoknn.geometry.places import Places, points_inside
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record, Recorded, require

_ZONES_AT_ONCE = 16_384
_MOST_PAIRS = 5e7  # of zones and areas at a time, should every zone cover every area

AreaSurface = PycnophylacticSurface | CentroidSurface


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
    are_counts: ClassVar[bool]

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
        self.multiplier: float | None = multiplier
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
        raw = self.raw.take(area, axis=0)
        status = self._statuses.take(area, axis=0)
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
        estimate = self._unless_unfilled(estimate, status)
        no_columns = raw[:, :0]
        return Prediction(area, raw, estimate, status, deviation=no_columns, ceiling=no_columns)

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
        keeps_means = self.are_counts or self.surfaces[0].keeps_means
        targets = self.targets if keeps_means else np.full(self.targets.shape, np.nan)
        at_support = partial(getattr, self, "at_support")
        return ZoneReader(
            self.areas, self.addresses, self.evaluate, at_support, targets, self.are_counts
        )

    def _over_block(self, zones: Zones, deviations: ZoneDeviations | None) -> Prediction:
        parts, raw, estimate, people, sizes = self._zone_values(zones)
        deviation = ceiling = raw[:, :0]
        if deviations is not None:
            deviation = deviations(people._replace(means=self._filled_means(people)), sizes)
            ceiling = self._ceilings(parts)
        area = np.full(parts.zones, -1)
        largest_last = np.argsort(parts.weighted(self._land_sizes).amount, kind="stable")
        area[parts.zone[largest_last]] = parts.item[largest_last]
        status = np.where(parts.sums(self.observed[parts.item].astype(float)) > 0, INSIDE, FILLED)
        if len(rows := np.flatnonzero(area < 0)):
            centres = self.surface_at(Positions(*points_inside(zones.shapes[rows])))
            area[rows] = centres.area
            status[rows] = centres.status
            if not self.are_counts:
                own = estimate[rows]
                estimate[rows] = np.where(np.isnan(own), centres.estimate, own)
        estimate = self._unless_unfilled(estimate, status)
        return Prediction(area, raw, estimate, status, deviation, ceiling)

    @property
    def _land_sizes(self) -> Floats:
        """The areas' sizes on the ground, by which their overlaps with a zone are compared."""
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
        placed = self.areas.placed
        known = placed & ~np.isnan(values)
        notify("{count} area(s) have no place, so their {!r} is not used.", (~placed).sum(), name)
        message = "{count} area(s) lack a value of {!r}. Those are {}."
        notify(message, (placed & ~known).sum(), name, fate)
        message = "{count} area(s) have no population, so their {!r} is not used. Those are {}."
        notify(message, (known & np.isnan(usable)).sum(), name, fate)
        return usable
