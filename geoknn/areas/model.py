"""Areas' figures, fitted once into surfaces that can be read at any points."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geoknn.areas.addresses import Addresses, columns_of, has_column
from geoknn.areas.areal import ArealSurface
from geoknn.areas.centroids import CentroidSurface
from geoknn.areas.mesh import Mesh
from geoknn.areas.options import Options
from geoknn.areas.outlines import PolygonAreas, as_areas
from geoknn.areas.shrinkage import shrunk
from geoknn.areas.support import Support, ratio, sums_by
from geoknn.columns import Floats, Integers, as_list, refuse_rows
from geoknn.errors import GeoKNNError, notify, sample_of
from geoknn.neighbors.positions import Positions
from geoknn.places import Places

STATUSES = ("inside", "filled", "outside", "too_far", "no_place")
INSIDE, FILLED, OUTSIDE, TOO_FAR, NO_PLACE = range(len(STATUSES))


class Reading(NamedTuple):
    """What the areas say at some places. All but `area` have a column for each value."""

    area: Integers  # the row of the area that holds each place, or -1
    raw: Floats
    estimate: Floats
    status: np.ndarray  # positions in STATUSES


class AreaModel:
    """The fitted core of `AreaSmoother` and `smooth`.

    Attributes
    ----------
    published, raw : (areas, V), the values as given, and pooled where points share a spot.
    targets : (areas, V), the means to keep: densities for counts, NaN if an area lends nothing.
    statuses : (areas, V), the status of the places inside each area.
    kept_over : the points over which the areal method kept the means, if given no support.
    """

    def __init__(
        self,
        areas: Places,
        values: dict[str, Floats],
        population: Floats | None,
        support: Places | None,
        support_weight: Any,
        options: Options,
    ) -> None:
        self.options, self.names, self.population = options, list(values), population
        self.counts = options.kind == "count"
        self.areas = as_areas(areas, options.metres)
        self.size = len(self.areas.shapes)
        self.areal = isinstance(self.areas, PolygonAreas) and options.method != "centroids"
        self.method = "areal" if self.areal else "centroids"
        self._check(support, support_weight)
        self.addresses = None
        if support is not None:
            listed = as_list(options.attributes)
            listed = [name for name in listed if self.areal or not has_column(areas, name)]
            self.addresses = Addresses(self.areas, support, support_weight, listed)
        weights = np.ones(self.size) if population is None else population
        if self.counts:  # a total is never dropped for want of a population
            weights = weights.clip(weights[weights > 0].min())
        pooling = None if self.counts else weights
        self.published = np.column_stack([*values.values()])
        self.raw = np.column_stack([self.areas.pooled(y, pooling) for y in values.values()])
        targets = [self._targets(name, y, weights) for name, y in values.items()]
        self.targets = np.column_stack(targets)
        lends = np.isfinite(np.column_stack([self.areas.pooled(y, weights) for y in targets]))
        self.statuses = np.where(lends, INSIDE, FILLED).astype(np.int8)
        self.kept_over: Support | None = None
        self.surfaces = self._fit_surfaces(areas, weights)
        self._report_unused_attributes()

    @property
    def attributes(self) -> list[Any]:
        """The attributes that some value's surface uses."""
        return as_list([name for surface in self.surfaces for name in surface.attributes])

    @cached_property
    def extents(self) -> Floats:
        """What each area's count is spread over: its addresses' weight, or else its km²."""
        if self.addresses is not None:
            return self.areas.pooled(self.addresses.support.totals(self.size), None)
        assert isinstance(self.areas, PolygonAreas)
        return self.areas.square_metres / 1e6

    @property
    def at_addresses(self) -> Floats:
        """Each of the user's support places' estimate, or share of a count, as (addresses, V)."""
        return self._over_addresses[0]

    @property
    def share_factors(self) -> Floats:
        """The `exact_factors` of the user's support."""
        return self._over_addresses[1]

    @cached_property
    def _over_addresses(self) -> tuple[Floats, Floats]:
        assert self.addresses is not None
        support, factors = self.addresses.support, np.ones(self.raw.shape)
        table = self.addresses.table if self.areal else None
        found = self.evaluate(support.positions, support.area, table)
        if self.counts:
            found *= support.weight[:, None]
            factors = self.exact_factors(support.area, found)
            found *= factors[support.area]
        return self.unless_unfilled(found, self.statuses[support.area]), factors

    def exact_factors(self, area: Integers, shares: Floats) -> Floats:
        """(areas, V): what makes the `shares` in each area add up to exactly its count."""
        sums = np.column_stack([sums_by(area, column, self.size) for column in shares.T])
        return np.where(self.statuses == FILLED, 1.0, np.nan_to_num(ratio(self.raw, sums)))

    def unless_unfilled(self, estimates: Floats, statuses: np.ndarray) -> Floats:
        """The estimates, less those in areas with no value if these are not to be filled."""
        return estimates if self.options.fill else np.where(statuses == FILLED, np.nan, estimates)

    def read(self, lon: Floats, lat: Floats, places: Places = None) -> Reading:
        """Read the surfaces, which for counts are densities. `places` has the attributes."""
        near = area = self.areas.locate(lon, lat)
        raw, status = self.raw.take(area, axis=0), self.statuses.take(area, axis=0)
        lost = np.flatnonzero(area < 0)
        if len(lost):
            near = area.copy()
            near[lost] = self.areas.near(lon[lost], lat[lost])
            faults = [np.isnan(lon[lost] + lat[lost]), near[lost] < 0]
            status[lost] = np.select(faults, [NO_PLACE, TOO_FAR], OUTSIDE)[:, None]
            raw[lost] = np.nan
        reached = slice(None) if (near[lost] >= 0).all() else near >= 0
        table = None
        if places is not None and self.attributes:
            table = columns_of(places, self.attributes, "places to estimate").iloc[reached]
        estimate = np.full(raw.shape, np.nan)
        estimate[reached] = self.evaluate(Positions(lon, lat).take(reached), near[reached], table)
        return Reading(area, raw, self.unless_unfilled(estimate, status), status)

    def evaluate(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """The surfaces at places in or near a known `area`; with no `table`, at its attributes."""
        if not len(area):
            return np.empty((0, len(self.surfaces)))
        if self.areal and self.addresses and table is not None:
            table = self.addresses.as_numbers(table)
        return np.column_stack([surface(places, area, table) for surface in self.surfaces])

    def _check(self, support: Places | None, support_weight: Any) -> None:
        options, on_points = self.options, not isinstance(self.areas, PolygonAreas)
        if on_points and options.method == "areal":
            raise GeoKNNError("method='areal' needs polygons. For points, use method='centroids'.")
        if options.shrink and self.population is None:
            raise GeoKNNError("shrink needs the size of each rate's population. Pass population.")
        if support is not None:
            return
        if support_weight is not None:
            raise GeoKNNError("support_weight weighs the places in support, so pass support too.")
        if self.areal and as_list(options.attributes):
            raise GeoKNNError(
                "Attributes are learned from the addresses in each area. Pass them all as "
                f"support, with the columns {sample_of(as_list(options.attributes))}."
            )
        if self.counts and on_points:
            raise GeoKNNError("Points have no surface to share a count over. Pass support.")

    def _targets(self, name: str, values: Floats, weights: Floats) -> Floats:
        targets = np.where((weights > 0) & self.areas.placed, values, np.nan)
        if np.isnan(targets).all():
            raise GeoKNNError(f"No area has a value of {name!r}, a place and a population.")
        fate = "estimated from their neighbours" if self.options.fill else "left empty"
        notify(
            f"{{count}} area(s) lack a value of {name!r}, a population or a place, so lend "
            f"nothing. Places in them are {fate}, and marked 'filled'.",
            int(np.isnan(targets).sum()),
        )
        if self.counts:
            return self._densities(name, targets)
        return shrunk(self.areas.centres, targets, weights) if self.options.shrink else targets

    def _densities(self, name: str, totals: Floats) -> Floats:
        refuse_rows(totals < 0, f"The count {name!r} is negative", "Use kind='average' for it.")
        densities = ratio(self.areas.pooled(totals, None), self.extents)
        if np.isnan(densities).all():
            raise GeoKNNError(f"No area with a value of {name!r} holds a support place.")
        unplaced = np.isnan(densities) & (totals > 0)
        notify(
            f"{{count}} area(s) hold no support place, so {totals[unplaced].sum():,.10g} of "
            f"{name!r} could not be placed at any address.",
            int(unplaced.sum()),
        )
        return np.where(np.isnan(totals), np.nan, densities)

    def _report_unused_attributes(self) -> None:
        for name, surface in zip(self.names, self.surfaces, strict=True):
            unused = [a for a in as_list(self.options.attributes) if a not in surface.attributes]
            notify(
                f"Unused attribute(s), which explain nothing more of {name!r} between these "
                f"areas: {sample_of(unused)}.",
                len(unused),
            )

    def _fit_surfaces(self, areas: Places, weights: Floats) -> list[ArealSurface | CentroidSurface]:
        addresses, options = self.addresses, self.options
        if self.areal:
            assert isinstance(self.areas, PolygonAreas)
            support = addresses.support if addresses else None
            mesh = Mesh(self.areas, support, self.population, options.n_neighbors)
            self.kept_over = None if addresses else mesh.support
            return [ArealSurface(mesh, y, weights, addresses, options) for y in self.targets.T]
        table = pd.DataFrame(index=range(self.size))
        for name in as_list(options.attributes):
            if addresses is None or addresses.table is None or has_column(areas, name):
                table[name] = columns_of(areas, [name], "areas")[name]
            else:
                table[name] = addresses.support.typical(self.size, addresses.table[name])
        centres = self.areas.centres.positions
        return [CentroidSurface(centres, y, weights, table, options) for y in self.targets.T]
