"""A trial with known answers: merge neighbouring areas, and smooth back to the areas."""

from dataclasses import replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.areal.areas import PointAreas, PolygonAreas
from geoknn.areal.centroids import CentroidSurface
from geoknn.areal.figures import Figures
from geoknn.areal.model import AreaModel
from geoknn.areal.support import Support
from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.errors import GeoKNNError
from geoknn.geometry.antimeridian import mean_longitude, wrap
from geoknn.geometry.crs import WGS84

_GROUP_SIZE = 4  # twice as wide each way: the smallest step that keeps areas compact
_FEWEST_GROUPS = 4


class AggregationHoldout:
    """The observed areas of a one-value `model`, in groups. Each `angle` groups them anew.

    Attributes
    ----------
    truth, weights : those areas' values, and how much an error in each counts.
    """

    def __init__(self, model: AreaModel, angle: float) -> None:
        self._figures = figures = model._figures
        self._is_count = figures.are_counts
        published = model.published_.iloc[:, 0]
        observed = np.flatnonzero(np.isfinite(figures.targets[:, 0]))
        if len(observed) < 2 * _FEWEST_GROUPS:
            raise GeoKNNError(
                f"The check merges areas, and needs {2 * _FEWEST_GROUPS} or more with a value of "
                f"{published.name!r}, not {len(observed)}."
            )
        # In order of value, so that points on one spot are grouped alike in any row order.
        self._rows = rows = observed[np.argsort(published.to_numpy()[observed])]
        self._count = max(len(rows) // _GROUP_SIZE, _FEWEST_GROUPS)
        _, lon, lat, ones = figures.areas.centres.take(rows)
        middle = mean_longitude(lon)
        east = wrap(lon - middle)
        plane = east * np.cos(np.radians(lat)) + 1j * lat
        group = _groups(plane * np.exp(1j * angle), self._count)
        people = ones if figures.population is None else figures.population[rows].clip(1e-300)
        self._members = Support(group, middle + east, lat, people)
        self.truth = published.to_numpy()[rows]
        self.weights = ones if self._is_count else people
        total = sums_by(group, self.truth)
        self._values = total if self._is_count else self._members.means(self._count, self.truth)

    def raw(self) -> Floats:
        """The areas' values as a choropleth of the groups shows them."""
        members = self._members
        if self._is_count:
            return self._shared(self._figures.extents[self._rows])
        if isinstance(self._figures.areas, PolygonAreas):
            return self._values[members.area]
        # Points do not say which places they cover, so each place takes the nearest one's value.
        lon, lat = shapely.get_coordinates(self._merged.geometry).T
        return self._values[PointAreas(lon, lat, np.inf).locate(members.lon, members.lat)]

    def estimates(self, model: AreaModel) -> Floats:
        """The areas' values as `model`'s options estimate them from the groups' values alone."""
        rows = self._rows
        fine = model._figures
        coarse = self._fit(model)
        means = np.full(fine.size, np.nan)
        group_of = np.full(fine.size, -1)
        group_of[rows] = self._members.area
        # Over each area's surface and then, where it has any, over its addresses.
        supports: list[tuple[Support, pd.DataFrame | None]] = [(fine.areas.points, None)]
        if fine.addresses is not None:
            supports.append((fine.addresses.support, fine.addresses.table))
        for support, table in supports:
            merged = group_of[support.area] >= 0
            support = support.take(merged)
            table = None if table is None else table[merged]
            if isinstance(surface := fine.surfaces[0], CentroidSurface):
                table = surface.table.iloc[support.area]
            found = coarse.evaluate(support.positions, group_of[support.area], table)
            better = support.means(fine.size, found[:, 0])
            means = np.where(np.isnan(better), means, better)
        return self._shared(means[rows] * fine.extents[rows]) if self._is_count else means[rows]

    def _fit(self, model: AreaModel) -> Figures:
        fine = model._figures
        areas = self._merged.copy()
        coarse = replace(model, coordinates="auto", crs=None)
        if isinstance(surface := fine.surfaces[0], CentroidSurface):
            for name, column in surface.table.iloc[self._rows].items():
                areas[name] = self._members.typical(self._count, column)
            if coarse.n_neighbors != "auto":
                coarse.n_neighbors = min(coarse.n_neighbors, self._count)
        places = weights = None
        if fine.addresses is not None:
            _, lon, lat, weights = fine.addresses.support
            places = np.c_[lon, lat]
            if fine.addresses.table is not None:
                places = gpd.GeoDataFrame(fine.addresses.table, geometry=shapely.points(places))
        people = None if fine.population is None else self._members.totals(self._count)
        coarse.fit(areas, self._values, people, support=places, support_weight=weights)
        return coarse._figures

    @cached_property
    def _merged(self) -> gpd.GeoDataFrame:
        members = self._members
        areas = self._figures.areas
        if isinstance(areas, PolygonAreas):
            parts = pd.Series(areas.shapes[self._rows]).groupby(members.area)
            shapes = [shapely.union_all(part.to_numpy()) for _, part in parts]
        else:
            lon, lat = (members.means(self._count, part) for part in (members.lon, members.lat))
            shapes = shapely.points(lon, lat)
        return gpd.GeoDataFrame(geometry=shapes, crs=WGS84)

    def _shared(self, claims: Floats) -> Floats:
        """Each group's count, shared among its areas in proportion to their claims."""
        group = self._members.area
        return np.nan_to_num(claims * ratio(self._values, sums_by(group, claims))[group])


def _groups(places: np.ndarray, count: int) -> Integers:
    """Compact groups of about equal size, by halving places on the complex plane the long way."""
    group = np.zeros(len(places), np.int64)
    if count > 1:
        along = max(places.real, places.imag, key=lambda part: round(np.ptp(part), 6))
        order = np.argsort(along.round(6), kind="stable")
        half = count // 2
        first, second = np.split(order, [len(places) * half // count])
        group[first] = _groups(places[first], half)
        group[second] = half + _groups(places[second], count - half)
    return group
