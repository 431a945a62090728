"""The published figures beside the smoothed estimate."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoknn.areal.model import AreaModel
from geoknn.areal.smoothing import (
    Names,
    one_row_each,
    origin_of_figures,
    read_figures,
    refuse_if_none_estimated,
)
from geoknn.arrays import Floats
from geoknn.columns import as_list
from geoknn.errors import GeoKNNError, Option, notices_once, withheld_notices
from geoknn.geometry.grids import Surface, sample_surface
from geoknn.geometry.places import Places, geometries_of
from geoknn.geometry.polygons import is_polygon
from geoknn.io.frames import taking_frames
from geoknn.maps.choropleth import PUBLISHED, Choropleth
from geoknn.maps.intervals import IntervalLayer, columns_in, level_for
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Pane, Shapes, View
from geoknn.maps.plane import MERCATOR
from geoknn.maps.scales import Scale, difference_scale, number_scale, percent_factor
from geoknn.maps.setting import Setting
from geoknn.validation import taking_options_of

_MOST_DIFFERENCES = 20_000  # enough to find the range of the difference's colour scale


@taking_options_of(AreaModel, MapOptions)
@notices_once()
@taking_frames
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
        Polygons, or points, with their figures. Rows that are parts of one area are merged, as by
        `smooth`.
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
    value_name : str or list of str, optional
        What to call each value, in place of its column's name.
    panes : {"both", "left", "right"}, default "both"
        One of them alone fills the page or the figure.
    tiles_credit : str, optional
        The credit that the provider of `tiles` asks for. Known providers need none.
    interval : float, optional
        The share of true values that the page's intervals hold. By default, 0.9.
    top, typical : optional
        For `estimate_map`.

    Returns
    -------
    folium.Map
        It shows in Jupyter, and its ``save`` writes .html, .png, .svg or .pdf.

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
    figures = value, population, per, model.kind, multiplier
    refit = method or any(each is not None for each in (population, support, support_weight))
    if smoother and not refit and _is_fitted_to(smoother, areas, figures):
        model = smoother
    else:
        areas = one_row_each(areas, [*as_list(value), population, per])
    values, inputs = read_figures(areas, *figures)
    if model is not smoother:
        model.fit(areas, values, **inputs, support=support, support_weight=support_weight)
    return area_map(model, areas, list(values), at, look, **origin_of_figures(per, multiplier))


@notices_once()
def area_map(
    model: AreaModel,
    areas: pd.DataFrame,
    names: list[str],
    at: Places | None,
    options: MapOptions,
    are_ratios: bool = False,
    are_published: bool = True,
) -> Page:
    """`compare_map` for a model that is fitted to these `areas`, with the values called `names`."""
    options.check_columns(values=len(names))
    if options.typical:
        message = "{} is for maps of points. An area model takes attributes from each place."
        raise GeoKNNError(message, Option("typical"))
    setting = Setting(model, options)
    choropleth = Choropleth(setting, model, areas)
    picture = choropleth.picture
    are_counts = model.kind == "count"
    dots = setting.dots(at)
    if are_counts:  # whose intervals are for the places' shares, and not for the density
        level = level_for(model, options, at) if dots else None
    else:
        level = level_for(model, options)
    results = None
    if at is not None and dots is not None:
        results = model.predict_frame(at, level)
        refuse_if_none_estimated(model, results)
    shapes = geometries_of(at)
    are_zones = shapes is not None and is_polygon(shapes).any()
    units = options.units_of(len(names))
    factors = _factors(model, names, units, are_ratios, are_published)

    def surface(lon: Floats, lat: Floats) -> Floats:
        return factors * model.surface(lon, lat)

    picture.surface = surface
    raw = factors * model.choropleth_[choropleth.rows]
    differences = _differences(picture.areas or picture.land, surface, raw)
    for i, name in enumerate(options.names_of(names)):
        left = replace(choropleth.pane(i, names[i], factors[i]), dots=dots)
        right = Pane("Smoothed", "Estimate", left.named, has_surface=True, dots=dots)
        if model.attributes_ and model.method_ == "centroids":
            right.notes.append("The surface is for an address with its area's typical attributes.")
        if results is not None:
            left.values, right.values = (
                factors[i] * columns_in(results, model, kind)[:, i] for kind in ("raw", "estimate")
            )
            left.dots_measure = "Mean of its areas" if are_zones else None
        scale = number_scale(raw[:, i], name, units[i], options)
        if are_counts:
            left.values = None
            right.are_shares = True
            right.measure = "Smoothed density"
            right.dots_measure = "Its share"
            scale = _of_densities(scale, model.bands_[i].unit)
        change = "Smoothed minus published" if left.heading == PUBLISHED else "Change by smoothing"
        difference = difference_scale(differences[:, i], change, scale)
        filled = model.filled_[choropleth.rows, i]
        picture.views.append(View(name, scale, left, right, difference, filled=filled))
    if level is not None:
        note = f"For the mean within {model.neighborhood_:,.0f} m, not for one home."
        notes = note, "" if are_zones or are_counts else note
        layer = IntervalLayer(model, level, factors)
        layer.add_to_dots(picture, results, notes)
        if not are_counts:
            layer.add_to_surface(picture)
    return Page(picture)


def _factors(
    model: AreaModel, names: list[str], units: list[str], are_ratios: bool, are_published: bool
) -> np.ndarray:
    """What each figure is multiplied by: 100 if it is a fraction that is shown in percent."""
    ceiling = None if isinstance(model.bounds, str | None) else model.bounds[1]
    if are_ratios or ceiling == 1:
        return np.where(np.array(units) == "%", 100, 1)
    if not are_published or ceiling == 100:
        return np.ones(len(names))
    figures = zip(model.choropleth_.T, names, units, strict=True)
    return np.array([percent_factor(*each, Option("multiplier", 100)) for each in figures])


def _is_fitted_to(smoother: AreaModel, areas: pd.DataFrame, figures: tuple[Any, ...]) -> bool:
    with withheld_notices():  # the figures are read again to be drawn
        return smoother.is_fitted_to(areas, read_figures(areas, *figures)[0])


def _of_densities(scale: Scale, per: str) -> Scale:
    return replace(scale, caption=f"{scale.caption} {per}", unit=f"{scale.unit} {per}".strip())


def _differences(areas: Shapes, surface: Surface, raw: Floats) -> Floats:
    """Estimates minus published values at a sample of places toward the areas' edges."""
    corners, owner = shapely.get_coordinates(areas.geometry, return_index=True)
    some = slice(None, None, len(owner) // _MOST_DIFFERENCES + 1)
    places = (3 * corners[some] + areas.label_places()[owner[some]]) / 4
    return sample_surface(surface, places[:, 0], places[:, 1], MERCATOR) - raw[owner[some]]
