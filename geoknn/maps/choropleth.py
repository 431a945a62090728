"""The areas before smoothing: their shapes, and what their figures may be called."""

import numpy as np
import pandas as pd
import shapely

from geoknn.areal.model import AreaModel
from geoknn.arrays import Floats, Integers, sums_by
from geoknn.columns import has_column
from geoknn.geometry.polygons import made_valid
from geoknn.maps.picture import Pane, Picture, Shapes, name_column, names_in
from geoknn.maps.setting import Setting

PUBLISHED = "As published"

_ABOUT_CELLS = "The areas are known only as points, so each is drawn as its Voronoi cell."
_ABOUT_SHARED_CELLS = "Areas on the same point share a cell."


class Choropleth:
    """A fitted model's areas, as they are drawn.

    Attributes
    ----------
    picture : with no views yet.
    rows : for each shape, the row of its area; or of the first, where several are on one point.
    """

    def __init__(self, setting: Setting, model: AreaModel, areas: pd.DataFrame) -> None:
        self._model = model
        self._areas = areas
        lon, lat, polygons = setting.footprint
        self._are_points = polygons is None
        self._drawn_as = np.arange(len(lon))  # each row, or the first on its point; -1 if unplaced
        column = setting.options.area_name
        land = None
        if polygons is not None:
            geometry = setting.plane.shapes(polygons)
            rows = np.argsort(-shapely.area(geometry), kind="stable")  # the smallest is on top
            geometry = geometry[rows]
            column = column or name_column(areas)
        else:
            land = setting.land()
            self._drawn_as = model.locate(lon, lat)
            rows = np.flatnonzero(self._drawn_as == np.arange(len(lon)))
            geometry = _voronoi_cells(*setting.plane.points(lon[rows], lat[rows]), land.geometry)
            setting.notes.append(_ABOUT_CELLS)
        shown = ~shapely.is_empty(geometry)
        self.rows: Integers = rows[shown]
        sharing = self._sums(np.ones(len(lon))).astype(int)
        if (sharing > 1).any():
            setting.notes.append(_ABOUT_SHARED_CELLS)
        if names := names_in(areas.iloc[self.rows], column):
            pairs = zip(names, sharing, strict=True)
            names = [f"{name} and {n - 1:,} more" if n > 1 else name for name, n in pairs]
        drawn = Shapes(geometry[shown], names)
        picture = Picture(setting.options, land or drawn, setting.notes, borders=setting.borders)
        picture.areas = drawn
        self.picture = picture

    def pane(self, band: int, name: str, factor: float) -> Pane:
        """The left pane for the figure called `name`. Only a published one is called so."""
        picture = self.picture
        model = self._model
        with_names = (each for each in (picture.land, picture.borders) if each and each.names)
        fills = factor * model.choropleth_[self.rows, band]
        pane = Pane(PUBLISHED, "Published", next(with_names, picture.areas), fills)
        published = model.published_.iloc[:, band].to_numpy()
        pooled = self._sums(np.isfinite(published)).astype(int)
        is_count = bool(model.bands_[band].unit)
        is_ratio = not has_column(self._areas, name)
        if is_ratio:
            pane.measure = "Area’s ratio"
        if self._are_points or is_count:
            alone = f"Nearest area, {'ratio' if is_ratio else 'published'}"
            alone = alone if self._are_points else pane.measure
            together = "Sum" if is_count else "Mean"
            pane.area_measures = [f"{together} of {n:,} areas" if n > 1 else alone for n in pooled]
        if is_count:
            pane.measure = "Area’s density"
            pane.counts = np.where(pooled, self._sums(np.nan_to_num(published)), np.nan)
        if is_count or is_ratio or (pooled > 1).any():
            pane.heading = "Before smoothing"
        return pane

    def _sums(self, values: np.ndarray) -> Floats:
        """For each shape, the sum over the rows that it stands for."""
        placed = self._drawn_as >= 0
        return sums_by(self._drawn_as[placed], 1.0 * values[placed], len(values))[self.rows]


def _voronoi_cells(x: Floats, y: Floats, land: np.ndarray) -> np.ndarray:
    """The part of the land that is nearest to each of some distinct points. Some are empty."""
    outline = shapely.union_all(made_valid(land))
    if len(x) == 1:
        return np.array([outline])
    points = shapely.multipoints(np.c_[x, y])
    cells = shapely.get_parts(shapely.voronoi_polygons(points, extend_to=outline, ordered=True))
    shapely.prepare(outline)
    cut = ~shapely.contains_properly(outline, cells)
    # Four points on a circle, as on any lattice, can give a cell that touches itself.
    cells[cut] = shapely.buffer(shapely.intersection(shapely.convex_hull(cells[cut]), outline), 0)
    return cells
