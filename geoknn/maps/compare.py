"""The published figures beside the smoothed estimate."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoknn.areal.model import AreaModel
from geoknn.areal.smoothing import Names, read_figures, refuse_if_none_estimated
from geoknn.arrays import Floats, Integers
from geoknn.columns import as_list
from geoknn.errors import notices_once
from geoknn.geometry.grids import Surface, sample_surface
from geoknn.geometry.places import Places
from geoknn.geometry.polygons import made_valid
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Pane, Picture, Shapes, View, name_column, names_in, readable
from geoknn.maps.plane import MERCATOR
from geoknn.maps.scales import difference_scale, number_scale
from geoknn.maps.setting import Setting
from geoknn.validation import taking_options_of

_MOST_DIFFERENCES = 20_000  # enough to find the range of the difference's colour scale
_ABOUT_CELLS = "The areas are known only as points, so each is drawn as its Voronoi cell."


@taking_options_of(AreaModel, MapOptions)
@notices_once()
def compare_map(
    areas: pd.DataFrame,
    value: Names,
    *,
    at: Places | None = None,
    smoother: AreaModel | None = None,
    population: str | None = None,
    per: str | None = None,
    multiplier: float = 1,
    support: Places | str | Path | None = None,
    support_weight: Any = None,
    **options: Any,
) -> Page:
    """Map the areas' figures as published, beside their smoothed estimate.

    Parameters
    ----------
    areas : GeoDataFrame or DataFrame
        Polygons, or points, with their figures.
    value : str or list of str
        The columns to smooth.
    at : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
        Addresses to draw, each with its own estimate.
    smoother : AreaSmoother, optional
        If it is fitted to these areas and figures, and nothing else here says how to smooth, it is
        drawn as it is. Otherwise its parameters are used, unless they are also given here.
    population : str, optional
        The column that says how many people each figure describes.
    per : str, optional
        A column to divide the values by, which is then the population.
    multiplier : float, default 1
        Multiplies the values, as 100000 does for a rate per 100,000.
    support : GeoDataFrame, GeoSeries, DataFrame, array-like or path, optional
        Where people live: addresses, polygons, or a raster's path. Means are kept over these.
    support_weight : str or array-like, optional
        A weight for each support place, or the name of that column.
    n_neighbors, kind, method, attributes, bounds, max_distance, fill, shrink, density : optional
        As for `smooth`.
    neighborhood, coordinates, crs, n_jobs : optional
        As for `smooth`.
    title, subtitle, source : str, optional
        The headline, a line under it, and the credit line under the map.
    units : str or list of str, optional
        One, or one for each value. "%" and currency signs go beside each number; other text goes
        in the legend's caption.
    scheme : str or list of numbers, optional
        Classes instead of a continuous scale: one of mapclassify's schemes, or the breaks.
    cmap : str, optional
        A Matplotlib colour map.
    value_range : (low, high), optional
        The ends of the colour scale.
    tiles : str, optional
        A base map, as an xyzservices name or a URL with {z}, {x} and {y}.
    outline : GeoDataFrame or GeoSeries, optional
        Borders to draw for orientation. They also clip a map of points.
    area_name, at_name : str or list of str, optional
        Columns that name the areas (by default the polygons' `name`) and the places.
    points : bool, default True
        False leaves your places, and their names, out of the file.

    Returns
    -------
    folium.Map
        It shows in Jupyter, and its ``save`` writes .html or .png.

    Examples
    --------
    >>> from geoknn.datasets import load_paris
    >>> page = compare_map(load_paris(), "population_change", at=[[2.35, 48.86]], units="%")
    >>> page.addresses
    1
    """
    method = {f.name: options.pop(f.name) for f in fields(AreaModel) if f.name in options}
    look = MapOptions(**options)
    look.check_columns(areas, at, len(as_list(value)))
    model = replace(smoother or AreaModel(), **method)
    values, inputs = read_figures(areas, value, population, per, model.kind, multiplier)
    refit = method or any(each is not None for each in (population, support, support_weight))
    if smoother and not refit and smoother.is_fitted_to(areas, values):
        model = smoother
    else:
        model.fit(areas, values, **inputs, support=support, support_weight=support_weight)
    return area_map(
        model, areas, list(values), at, look, are_ratios=per is not None and multiplier == 1
    )


@notices_once()
def area_map(
    model: AreaModel,
    areas: pd.DataFrame,
    names: list[str],
    at: Places | None,
    options: MapOptions,
    are_ratios: bool,
) -> Page:
    """`compare_map` for a model that is fitted to these `areas`, with the values called `names`."""
    setting = Setting(model, options)
    picture, rows = _base(setting, model, areas)
    dots = setting.dots(at)
    if at is not None and dots is not None:
        results = model.predict_frame(at)
        refuse_if_none_estimated(model, results)
    units = options.units_of(len(names))
    # A ratio is known to be a fraction, so in percent it is a hundred times that.
    factors = np.where(are_ratios & (np.array(units) == "%"), 100, 1)

    def surface(lon: Floats, lat: Floats) -> Floats:
        return factors * model.surface(lon, lat)

    picture.surface = surface
    if model.attributes_ and model.method_ == "centroids":
        picture.notes.append("The surface is for an address with its area's typical attributes.")
    raw = factors * model.choropleth_[rows]
    differences = _differences(picture.areas or picture.land, surface, raw)
    with_names = (each for each in (picture.land, picture.borders) if each and each.names)
    named = next(with_names, picture.areas)
    for i, (name, band) in enumerate(zip(names, model.bands_, strict=True)):
        left = Pane("As published", "Published", named, raw[:, i], dots=dots)
        right = Pane("Smoothed", "Estimate", named, None, True, dots)
        if dots is not None:
            raw_and_estimate = results.iloc[:, [3 * i, 3 * i + 1]].to_numpy()
            left.values, right.values = factors[i] * raw_and_estimate.T
        if band.unit:  # a count, whose areas are drawn as densities
            left.values, right.dots_measure = None, "Its share"
        scale = number_scale(raw[:, i], f"{readable(name)} {band.unit}".strip(), units[i], options)
        difference = difference_scale(differences[:, i], scale)
        filled = model.filled_[rows, i]
        picture.views.append(View(readable(name), scale, left, right, difference, filled=filled))
    return Page(picture)


def _base(setting: Setting, model: AreaModel, areas: pd.DataFrame) -> tuple[Picture, Integers]:
    """A picture of the areas with no values yet, and the row of each area that it draws."""
    lon, lat, polygons = setting.footprint
    column = setting.options.area_name
    land = None
    if polygons is not None:
        geometry = setting.plane.shapes(polygons)
        rows = np.argsort(-shapely.area(geometry), kind="stable")  # the smallest is on top
        geometry = geometry[rows]
        column = column or name_column(areas)
    else:
        land = setting.land()
        rows = np.flatnonzero(model.locate(lon, lat) == np.arange(len(lon)))  # one for each spot
        geometry = _voronoi_cells(*setting.plane.points(lon[rows], lat[rows]), land.geometry)
        setting.notes.append(_ABOUT_CELLS)
    shown = ~shapely.is_empty(geometry)
    drawn = Shapes(geometry[shown], names_in(areas.iloc[rows[shown]], column))
    picture = Picture(setting.options, land or drawn, setting.notes, borders=setting.borders)
    picture.areas = drawn
    return picture, rows[shown]


def _differences(areas: Shapes, surface: Surface, raw: Floats) -> Floats:
    """Estimates minus published values at a sample of places toward the areas' edges."""
    corners, owner = shapely.get_coordinates(areas.geometry, return_index=True)
    some = slice(None, None, len(owner) // _MOST_DIFFERENCES + 1)
    places = (3 * corners[some] + areas.label_places()[owner[some]]) / 4
    return sample_surface(surface, places[:, 0], places[:, 1], MERCATOR) - raw[owner[some]]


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
