"""Estimates for polygons, such as other districts or a grid: each zone's mean, or its sum."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from geoknn.areas import shapes as geometry
from geoknn.areas.model import FILLED, INSIDE, AreaModel, Reading
from geoknn.areas.outlines import PolygonAreas
from geoknn.areas.support import Support, ratio
from geoknn.columns import Floats, Integers

_CELLS_ACROSS = 10
_SLIVER = 1e-9


class Overlaps(NamedTuple):
    """Pairs of a zone and something in it, with how much of that there is."""

    zone: Integers
    item: Integers
    amount: Floats

    def sums(self, zones: int, values: Floats) -> Floats:
        """Each zone's sum of the items' values, (items, V), times their amounts; NaN if none."""
        return np.column_stack([self._sum(zones, column[self.item]) for column in values.T])

    def means(self, zones: int, values: Floats) -> Floats:
        """Each zone's mean of the items' values that are known, weighted by their amounts."""
        return ratio(self.sums(zones, values), self.sums(zones, np.isfinite(values) * 1.0))

    def _sum(self, zones: int, values: Floats) -> Floats:
        known = np.isfinite(values)
        sums = np.bincount(self.zone[known], (self.amount * values)[known], zones)
        return np.where(np.bincount(self.zone[known], minlength=zones) > 0, sums, np.nan)


class Zones:
    """Reads a model over polygons. `at_addresses` is each address's estimate or share, if any."""

    def __init__(self, model: AreaModel, at_addresses: Floats | None) -> None:
        self.model = model
        self._left_empty = (model.statuses == FILLED) & (not model.options.fill)
        if at_addresses is not None and model.addresses is not None:
            empty = self._left_empty[model.addresses.support.area]
            at_addresses = np.where(empty, np.nan, at_addresses)
        self._at_addresses = at_addresses

    def read(self, zones: np.ndarray) -> Reading:
        """Results for valid WGS84 polygons. One that meets no area is read as a point inside it."""
        model, count = self.model, len(zones)
        centres = geometry.points_on(zones)
        area, _, estimate, status = model.read(centres.lon, centres.lat)
        points = geometry.spread_over(geometry.edges_of(zones))
        spread = model.read(points.lon, points.lat) if self._needs_points else None
        if isinstance(model.areas, PolygonAreas):
            parts = overlaps(zones, model.areas.shapes)
        else:
            assert spread is not None
            held = spread.area >= 0
            parts = Overlaps(points.area[held], spread.area[held], points.weight[held])
        largest_last = np.lexsort((parts.amount, parts.zone))
        area[parts.zone[largest_last]] = parts.item[largest_last]
        lent = parts.sums(count, (model.statuses == INSIDE) * 1.0)
        status = np.where(lent > 0, INSIDE, np.where(lent == 0, FILLED, status)).astype(np.int8)
        if model.counts:
            return Reading(area, *self._sums(zones, parts), status)
        assert spread is not None
        for better in self._means(zones, points, spread):
            estimate = np.where(np.isnan(better), estimate, better)
        estimate[(status == FILLED) & (not model.options.fill)] = np.nan
        return Reading(area, parts.means(count, model.raw), estimate, status)

    @property
    def _needs_points(self) -> bool:
        return not (self.model.counts and isinstance(self.model.areas, PolygonAreas))

    def _means(self, zones: np.ndarray, points: Support, spread: Reading) -> list[Floats]:
        """Each zone's mean over its surface, over its people's, and over its addresses."""
        model, count = self.model, len(zones)
        surface = Overlaps(points.area, np.arange(len(points.area)), points.weight)
        people = np.ones(model.size)
        if model.population is not None and isinstance(model.areas, PolygonAreas):
            people = np.nan_to_num(ratio(model.population, model.areas.square_metres))
        inhabited = surface._replace(amount=np.r_[people, 0][spread.area])
        means = [each.means(count, spread.estimate) for each in (surface, inhabited)]
        if model.addresses is not None and self._at_addresses is not None:
            support, inside = model.addresses.support, self._addresses_in(zones)
            weights = support.weight
            if model.population is not None:
                weights = weights * ratio(model.population, model.extents)[support.area]
            inside = inside._replace(amount=weights[inside.item])
            means.append(inside.means(count, self._at_addresses))
        return means

    def _sums(self, zones: np.ndarray, parts: Overlaps) -> tuple[Floats, Floats]:
        """Each zone's count if areas were uniform, and as estimated."""
        model, count = self.model, len(zones)
        if model.addresses is None or self._at_addresses is None:
            assert isinstance(model.areas, PolygonAreas)
            uniform = model.raw / model.areas.square_metres.clip(1e-300)[:, None]
            return parts.sums(count, uniform), self._surface_sums(zones, np.unique(parts.item))
        support, inside = model.addresses.support, self._addresses_in(zones)
        placed = np.nan_to_num(inside.sums(count, self._at_addresses))
        covered = np.where(self._left_empty, np.nan, 0.0)
        if isinstance(model.areas, PolygonAreas):
            uniform = model.raw / model.areas.square_metres.clip(1e-300)[:, None]
            # A total with no address to go to still belongs to the zones that cover its area.
            bare = (model.extents == 0)[:, None]
            return parts.sums(count, uniform), placed + parts.sums(
                count, np.where(bare, uniform, covered)
            )
        even = model.targets[support.area] * support.weight[:, None]
        return inside.sums(count, even), placed + parts.sums(count, covered)

    def _surface_sums(self, zones: np.ndarray, touched: Integers) -> Floats:
        """Share each total among small cells of its area, and the cells' among the zones."""
        model = self.model
        cells, owner = _cells(model.areas.shapes[touched])
        area, size = touched[owner], geometry.square_metres(geometry.edges_of(cells)) / 1e6
        density = model.evaluate(geometry.points_on(cells), area, None)
        sums = Overlaps(area, np.arange(len(area)), size).sums(model.size, density)
        factors = np.where(np.isnan(model.targets), 1.0, np.nan_to_num(ratio(model.raw, sums)))
        density *= np.where(self._left_empty, np.nan, factors)[area] / 1e6
        return overlaps(zones, cells).sums(len(zones), density)

    def _addresses_in(self, zones: np.ndarray) -> Overlaps:
        zones, source = _both_ways_round(zones)
        zone, address = self._address_tree.query(zones, predicate="contains")
        return Overlaps(source[zone], address, np.ones(len(address)))

    @cached_property
    def _address_tree(self) -> shapely.STRtree:
        assert self.model.addresses is not None
        support, centres = self.model.addresses.support, self.model.areas.centres
        # Moved by a hair into its own area, an address on a border is in exactly one zone.
        east = (centres.lon[support.area] - support.lon + 180) % 360 - 180
        north = centres.lat[support.area] - support.lat
        lon = (support.lon + 1e-6 * east + 1.0e-11 + 180) % 360 - 180
        return shapely.STRtree(shapely.points(lon, support.lat + 1e-6 * north + 1.6e-11))


def overlaps(zones: np.ndarray, shapes: np.ndarray) -> Overlaps:
    """The square metres that zones share with other polygons, less slivers from rounding."""
    zones, source = _both_ways_round(zones)
    zone, item = shapely.STRtree(shapes).query(zones, predicate="intersects")
    pieces = shapely.intersection(zones[zone], shapes[item])
    smaller = np.minimum(shapely.area(zones)[zone], shapely.area(shapes)[item])
    real = shapely.area(pieces) > _SLIVER * smaller
    return Overlaps(
        source[zone[real]],
        item[real],
        geometry.square_metres(geometry.edges_of(geometry.only_polygons(pieces[real]))),
    )


def _both_ways_round(zones: np.ndarray) -> tuple[np.ndarray, Integers]:
    """Zones, and copies a turn away of those that the antimeridian could part from an area."""
    west, _, east, _ = shapely.bounds(zones).T
    up, down = np.flatnonzero(west < 0), np.flatnonzero(east > 180)
    turned_up = shapely.transform(zones[up], lambda points: points + np.array([360, 0]))
    turned_down = shapely.transform(zones[down], lambda points: points - np.array([360, 0]))
    return np.r_[zones, turned_up, turned_down], np.r_[np.arange(len(zones)), up, down]


def _cells(shapes: np.ndarray) -> tuple[np.ndarray, Integers]:
    """Each polygon cut up by a grid over its bounds, and the polygon that each cell is from."""
    west, south, east, north = shapely.bounds(shapes).T
    x = np.linspace(west, east, _CELLS_ACROSS + 1, axis=1)[:, None, :]
    y = np.linspace(south, north, _CELLS_ACROSS + 1, axis=1)[:, :, None]
    boxes = shapely.box(x[..., :-1], y[:, :-1], x[..., 1:], y[:, 1:])
    cells = geometry.only_polygons(shapely.intersection(boxes, shapes[:, None, None]).ravel())
    kept = np.flatnonzero(shapely.area(cells) > 0)
    return cells[kept], kept // _CELLS_ACROSS**2
