"""A trial with known answers: merge neighbouring areas, and smooth back to the areas."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.areas.centroids import CentroidSurface
from geoknn.areas.model import AreaModel
from geoknn.areas.outlines import PolygonAreas
from geoknn.areas.support import Support, ratio
from geoknn.columns import Floats, Integers
from geoknn.errors import GeoKNNError
from geoknn.places import WGS84

_GROUP_SIZE = 4
_FEWEST_GROUPS = 4


class Merging:
    """The areas of a one-value `model` that lend, in groups. Each `angle` groups them anew.

    Attributes
    ----------
    truth, weights, raw : for those areas, the value, its weight, and what the group's says of it.
    """

    def __init__(self, model: AreaModel, angle: float) -> None:
        rows = self._rows = np.flatnonzero(np.isfinite(model.targets[:, 0]))
        if len(rows) < 2 * _FEWEST_GROUPS:
            raise GeoKNNError(
                f"The check merges areas, and needs {2 * _FEWEST_GROUPS} or more with a value of "
                f"{model.names[0]!r}, not {len(rows)}."
            )
        self._count = max(len(rows) // _GROUP_SIZE, _FEWEST_GROUPS)
        centres = model.areas.centres.take(rows)
        middle = np.angle(np.exp(1j * np.radians(centres.lon)).sum(), deg=True)
        lon = middle + (centres.lon - middle + 180) % 360 - 180
        plane = (lon - middle).round(7) * np.cos(np.radians(centres.lat)) + 1j * centres.lat
        group = _groups(plane * np.exp(1j * angle), self._count)
        self._group_of = np.full(model.size, -1)
        self._group_of[rows] = group
        people = np.ones(len(rows)) if model.population is None else model.population[rows]
        self._members = members = Support(group, lon, centres.lat, people.clip(1e-300))
        self._population = None if model.population is None else members.totals(self._count)
        self.truth = model.published[rows, 0]
        if model.counts:
            self._values, self.weights = np.bincount(group, self.truth), np.ones(len(rows))
            self.raw = self._shared(model.extents[rows])
        else:
            self._values, self.weights = members.means(self._count, self.truth), people
            self.raw = self._values[group]
        self._areas = self._merged(model)

    def estimates(self, model: AreaModel) -> Floats:
        """The areas' values as `model`'s options estimate them from the groups' values alone."""
        rows, coarse, surface = self._rows, self._fit(model), model.surfaces[0]
        areas, means = model.areas, np.full(model.size, np.nan)
        if isinstance(areas, PolygonAreas):
            supports = [(areas.surface, None)]
        else:
            supports = [(Support(rows, *areas.centres.take(rows)[:2], np.ones(len(rows))), None)]
        if model.addresses is not None:
            supports.append((model.addresses.support, model.addresses.table))
        for support, table in supports:
            merged = self._group_of[support.area] >= 0
            support, table = support.take(merged), None if table is None else table[merged]
            if isinstance(surface, CentroidSurface):
                table = surface.table.iloc[support.area]
            found = coarse.evaluate(support.positions, self._group_of[support.area], table)
            better = support.means(model.size, found[:, 0])
            means = np.where(np.isnan(better), means, better)
        return self._shared(means[rows] * model.extents[rows]) if model.counts else means[rows]

    def _fit(self, model: AreaModel) -> AreaModel:
        areas, options, surface = self._areas.copy(), model.options, model.surfaces[0]
        if isinstance(surface, CentroidSurface):
            for name, column in surface.table.iloc[self._rows].items():
                areas[name] = self._members.typical(self._count, column)
            if isinstance(options.n_neighbors, int):
                options = replace(options, n_neighbors=min(options.n_neighbors, self._count))
        places = weights = None
        if model.addresses is not None:
            _, lon, lat, weights = model.addresses.support
            places = gpd.GeoDataFrame(model.addresses.table, index=None)
            places = places.reset_index(drop=True).set_geometry(shapely.points(lon, lat), crs=WGS84)
        values = {model.names[0]: self._values}
        return AreaModel(areas, values, self._population, places, weights, options)

    def _merged(self, model: AreaModel) -> gpd.GeoDataFrame:
        members = self._members
        if isinstance(model.areas, PolygonAreas):
            parts = pd.Series(model.areas.shapes[self._rows]).groupby(members.area)
            shapes = [shapely.union_all(part.to_numpy()) for _, part in parts]
        else:
            lon, lat = (members.means(self._count, part) for part in (members.lon, members.lat))
            shapes = shapely.points(lon, lat)
        return gpd.GeoDataFrame(geometry=shapes, crs=WGS84)

    def _shared(self, claims: Floats) -> Floats:
        group = self._members.area
        return np.nan_to_num(claims * ratio(self._values, np.bincount(group, claims))[group])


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
