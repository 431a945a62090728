"""Estimates for polygons, such as other districts or a grid: each zone's mean, or its sum."""

import numpy as np
import shapely

from geoknn.areas import shapes as geometry
from geoknn.areas.model import FILLED, INSIDE, AreaModel, Reading
from geoknn.areas.outlines import PolygonAreas
from geoknn.areas.overlaps import Overlaps, PointTree, polygons_in
from geoknn.areas.support import ratio
from geoknn.columns import Floats, Integers

_BLOCK = 8192
_CELLS_ACROSS = 10


class Zones:
    """Reads a model over polygons."""

    def __init__(self, model: AreaModel) -> None:
        self._model = model
        if model.addresses is not None:
            self._addresses = model.addresses.support
            self._tree = PointTree(self._addresses, model.areas.centres)

    def read(self, zones: np.ndarray) -> Reading:
        """Results for valid WGS84 polygons. One that meets no area is read as a point inside it."""
        blocks = [self._read(zones[i : i + _BLOCK]) for i in range(0, len(zones), _BLOCK)]
        return Reading(*map(np.concatenate, zip(*blocks, strict=True)))

    def _read(self, zones: np.ndarray) -> Reading:
        model, centres = self._model, geometry.points_on(zones)
        area, _, estimate, status = model.read(centres.lon, centres.lat)
        parts = self._areas_in(zones)
        largest_last = np.lexsort((parts.amount, parts.zone))
        area[parts.zone[largest_last]] = parts.item[largest_last]
        lent = parts.sums((model.statuses == INSIDE) * 1.0)
        status = np.select([lent > 0, lent == 0], [INSIDE, FILLED], status)
        if model.counts:
            raw, estimate = self._sums(zones, parts)
        else:
            raw = parts.means(model.raw)
            for better in self._means(zones):
                estimate = np.where(np.isnan(better), estimate, better)
        return Reading(area, raw, model.unless_unfilled(estimate, status), status)

    def _areas_in(self, zones: np.ndarray) -> Overlaps:
        areas = self._model.areas
        if isinstance(areas, PolygonAreas):
            return polygons_in(
                zones, np.where(areas.placed, areas.uncovered.shapes, shapely.Polygon())
            )
        points = geometry.spread_over(geometry.edges_of(zones))
        area = areas.locate(points.lon, points.lat)
        held = points.take(area >= 0)
        return Overlaps(len(zones), held.area, area[area >= 0], held.weight)

    def _means(self, zones: np.ndarray) -> list[Floats]:
        """Ever better means: over the surface, over its people, and over the addresses."""
        model, points = self._model, geometry.spread_over(geometry.edges_of(zones))
        spread = model.read(points.lon, points.lat)
        surface = Overlaps(len(zones), points.area, np.arange(len(points.area)), points.weight)
        people = (spread.area >= 0).astype(np.float64)
        if model.population is not None and isinstance(model.areas, PolygonAreas):
            density = ratio(model.population, model.areas.uncovered.square_metres)
            people *= np.nan_to_num(density)[spread.area]
        means = [each.means(spread.estimate) for each in (surface, surface.weighted(people))]
        if model.addresses is not None:
            people = self._addresses.weight
            if model.population is not None:
                people = people * ratio(model.population, model.extents)[self._addresses.area]
            means.append(self._tree.points_in(zones).weighted(people).means(model.at_addresses))
        return means

    def _sums(self, zones: np.ndarray, parts: Overlaps) -> tuple[Floats, Floats]:
        """Each zone's count if areas were uniform, and as estimated."""
        model, areas = self._model, self._model.areas
        if not isinstance(areas, PolygonAreas):
            inside, support = self._tree.points_in(zones), self._addresses
            raw = inside.weighted(support.weight).sums(model.targets[support.area])
            none = parts.sums(np.zeros(model.raw.shape))
            return raw, np.fmax(inside.sums(model.at_addresses), none)
        uniform = ratio(model.raw, areas.uncovered.square_metres[:, None])
        if model.addresses is None:
            return parts.sums(uniform), self._surface_sums(zones, areas, np.unique(parts.item))
        placed = np.nan_to_num(self._tree.points_in(zones).sums(model.at_addresses))
        # A total with no address to go to still belongs to the zones that cover its area.
        unplaced = parts.sums(np.where(model.extents[:, None] == 0, uniform, 0))
        return parts.sums(uniform), placed + unplaced

    def _surface_sums(self, zones: np.ndarray, areas: PolygonAreas, touched: Integers) -> Floats:
        """Share each total among small cells of its area, and the cells' among the zones."""
        model = self._model
        cells, owner = _cells(areas.uncovered.shapes[touched])
        area, square_km = touched[owner], geometry.square_metres(geometry.edges_of(cells)) / 1e6
        density = model.evaluate(geometry.points_on(cells).positions, area, None)
        density *= model.exact_factors(area, density * square_km[:, None])[area]
        density = model.unless_unfilled(density, model.statuses[area])
        return polygons_in(zones, cells).sums(density / 1e6)


def _cells(shapes: np.ndarray) -> tuple[np.ndarray, Integers]:
    """Each polygon cut up by a grid over its bounds, and the polygon that each cell is from."""
    west, south, east, north = shapely.bounds(shapes).T
    x = np.linspace(west, east, _CELLS_ACROSS + 1, axis=1)[:, None, :]
    y = np.linspace(south, north, _CELLS_ACROSS + 1, axis=1)[:, :, None]
    boxes = shapely.box(x[..., :-1], y[:, :-1], x[..., 1:], y[:, 1:])
    cells = geometry.only_polygons(shapely.intersection(boxes, shapes[:, None, None]).ravel())
    kept = np.flatnonzero(shapely.area(cells) > 0)
    return cells[kept], kept // _CELLS_ACROSS**2
