"""A trial with known answers: merge neighbouring areas, and smooth back to the areas."""

from dataclasses import replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.areas.centroids import CentroidSurface
from geoknn.areas.model import AreaModel
from geoknn.areas.outlines import PointAreas, PolygonAreas
from geoknn.areas.support import Support, ratio, sums_by
from geoknn.columns import Floats, Integers
from geoknn.errors import GeoKNNError
from geoknn.places import WGS84

_GROUP_SIZE = 4
_FEWEST_GROUPS = 4


class Merging:
    """The areas of a one-value `model` that lend, in groups. Each `angle` groups them anew.

    Attributes
    ----------
    truth, weights : those areas' values, and how much an error in each counts.
    """

    def __init__(self, model: AreaModel, angle: float) -> None:
        lending = np.flatnonzero(np.isfinite(model.targets[:, 0]))
        if len(lending) < 2 * _FEWEST_GROUPS:
            raise GeoKNNError(
                f"The check merges areas, and needs {2 * _FEWEST_GROUPS} or more with a value of "
                f"{model.names[0]!r}, not {len(lending)}."
            )
        # In order of value, so that points on one spot are grouped alike in any row order.
        rows = self._rows = lending[np.argsort(model.published[lending, 0])]
        self._model, self._count = model, max(len(rows) // _GROUP_SIZE, _FEWEST_GROUPS)
        _, lon, lat, ones = model.areas.centres.take(rows)
        middle = np.angle(np.exp(1j * np.radians(lon)).sum(), deg=True)
        east = (lon - middle + 180) % 360 - 180
        plane = east * np.cos(np.radians(lat)) + 1j * lat
        group = _groups(plane * np.exp(1j * angle), self._count)
        people = ones if model.population is None else model.population[rows].clip(1e-300)
        self._members = Support(group, middle + east, lat, people)
        self.truth, self.weights = model.published[rows, 0], ones if model.counts else people
        if model.counts:
            self._values = sums_by(group, self.truth)
        else:
            self._values = self._members.means(self._count, self.truth)

    def raw(self) -> Floats:
        """The areas' values as a choropleth of the groups shows them."""
        members = self._members
        if self._model.counts:
            return self._shared(self._model.extents[self._rows])
        if isinstance(self._model.areas, PolygonAreas):
            return self._values[members.area]
        # Points do not say which places they cover, so each place takes the nearest one's value.
        lon, lat = shapely.get_coordinates(self._areas.geometry).T
        return self._values[PointAreas(lon, lat, np.inf).locate(members.lon, members.lat)]

    def estimates(self, model: AreaModel) -> Floats:
        """The areas' values as `model`'s options estimate them from the groups' values alone."""
        rows, coarse, surface = self._rows, self._fit(model), model.surfaces[0]
        means, group_of = np.full(model.size, np.nan), np.full(model.size, -1)
        group_of[rows] = self._members.area
        own = model.areas.surface if isinstance(model.areas, PolygonAreas) else model.areas.centres
        supports: list[tuple[Support, pd.DataFrame | None]] = [(own, None)]
        if model.addresses is not None:
            supports.append((model.addresses.support, model.addresses.table))
        for support, table in supports:
            merged = group_of[support.area] >= 0
            support, table = support.take(merged), None if table is None else table[merged]
            if isinstance(surface, CentroidSurface):
                table = surface.table.iloc[support.area]
            found = coarse.evaluate(support.positions, group_of[support.area], table)
            better = support.means(model.size, found[:, 0])
            means = np.where(np.isnan(better), means, better)
        return self._shared(means[rows] * model.extents[rows]) if model.counts else means[rows]

    def _fit(self, model: AreaModel) -> AreaModel:
        areas, options, surface = self._areas.copy(), model.options, model.surfaces[0]
        if isinstance(surface, CentroidSurface):
            for name, column in surface.table.iloc[self._rows].items():
                areas[name] = self._members.typical(self._count, column)
            if options.n_neighbors != "auto":
                options = replace(options, n_neighbors=min(options.n_neighbors, self._count))
        places = weights = None
        if model.addresses is not None:
            (_, lon, lat, weights), table = model.addresses.support, model.addresses.table
            places = np.c_[lon, lat]
            if table is not None:
                places = gpd.GeoDataFrame(table, geometry=shapely.points(places), crs=WGS84)
        people = None if model.population is None else self._members.totals(self._count)
        return AreaModel(areas, {model.names[0]: self._values}, people, places, weights, options)

    @cached_property
    def _areas(self) -> gpd.GeoDataFrame:
        members, areas = self._members, self._model.areas
        if isinstance(areas, PolygonAreas):
            parts = pd.Series(areas.shapes[self._rows]).groupby(members.area)
            shapes = [shapely.union_all(part.to_numpy()) for _, part in parts]
        else:
            lon, lat = (members.means(self._count, part) for part in (members.lon, members.lat))
            shapes = shapely.points(lon, lat)
        return gpd.GeoDataFrame(geometry=shapes, crs=WGS84)

    def _shared(self, claims: Floats) -> Floats:
        group = self._members.area
        return np.nan_to_num(claims * ratio(self._values, sums_by(group, claims))[group])


def _groups(places: np.ndarray, count: int) -> Integers:
    """Compact groups of about equal size, by halving places on the complex plane the long way."""
    group = np.zeros(len(places), np.int64)
    if count > 1:
        along = max(places.real, places.imag, key=lambda part: round(np.ptp(part), 6))
        order, half = np.argsort(along.round(6), kind="stable"), count // 2
        first, second = np.split(order, [len(places) * half // count])
        group[first] = _groups(places[first], half)
        group[second] = half + _groups(places[second], count - half)
    return group
