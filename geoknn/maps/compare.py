"""The published figures beside the smoothed estimate."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoknn.areas.model import FILLED
from geoknn.areas.options import Options
from geoknn.columns import Floats, Integers, as_list
from geoknn.errors import notices_once
from geoknn.jobs.grids import Surface, read_surface
from geoknn.jobs.smoothing import Names, Smoothing
from geoknn.maps.cells import voronoi_cells
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import (
    Pane,
    Picture,
    Shapes,
    View,
    borders_of,
    dots_of,
    land_of,
    name_column,
    names_in,
    readable,
)
from geoknn.maps.plane import MERCATOR, Plane
from geoknn.maps.scales import difference_scale, number_scale
from geoknn.places import Places


@notices_once()
def compare_map(
    areas: pd.DataFrame,
    value: Names,
    *,
    at: Places | None = None,
    smoother: Any = None,
    population: str | None = None,
    per: str | None = None,
    support: Places | None = None,
    support_weight: Any = None,
    **options: Any,
) -> Page:
    """Map the areas' figures as published, beside their smoothed estimate.

    Parameters
    ----------
    areas, value, population, per, support, support_weight
        As for `smooth`. With several values, the page has a switch for them.
    at : places, optional
        Addresses to draw, each with its own estimate.
    smoother : AreaSmoother, optional
        Its parameters are used, unless they are also given here.
    **options
        `AreaSmoother`'s parameters, and those of `geoknn.maps.options.MapOptions`: title, subtitle,
        units, source, scheme, cmap, value_range, tiles, outline, area_name, at_name and points.

    Returns
    -------
    A folium map. It shows in Jupyter, and ``save`` writes it as .html or .png.

    Examples
    --------
    >>> from geoknn.datasets import load_paris
    >>> page = compare_map(load_paris(), "population_change", at=[[2.35, 48.86]], units="%")
    >>> page.addresses
    1
    """
    method = {each.name: options.pop(each.name) for each in fields(Options) if each.name in options}
    look = MapOptions.from_keywords(options)
    look.check_columns(areas, at, len(as_list(value)))
    smoothing = Smoothing(
        areas,
        value,
        population=population,
        per=per,
        support=support,
        support_weight=support_weight,
        options=Options(**({} if smoother is None else smoother.get_params()) | method),
    )
    return smoothing_map(smoothing, areas, at, look)


@notices_once()
def smoothing_map(
    smoothing: Smoothing, areas: pd.DataFrame, at: Places | None, options: MapOptions
) -> Page:
    """`compare_map` for a smoothing that is already fitted to these `areas`."""
    plane = Plane(shapely.bounds(smoothing.shapes.to_numpy())[:, ::2].ravel())
    picture, rows = _base(smoothing, areas, plane, options)
    dots = dots_of(at, plane, options, picture.notes)
    read = None if dots is None else smoothing.columns(at)
    if read is not None:
        smoothing.refuse_if_none(len(read), smoothing.count_estimated(read))
    units = options.units_of(len(smoothing.names))
    # A ratio made by `per` is known to be a fraction, so in percent it is a hundred times that.
    is_ratio = np.array(["_per_" in name and name not in areas for name in smoothing.names])
    factors = np.where(is_ratio & (np.array(units) == "%"), 100, 1)

    def surface(lon: Floats, lat: Floats) -> Floats:
        return factors * smoothing.surface(lon, lat)

    picture.surface = surface if smoothing.has_surface or dots is None else None
    if picture.surface and not smoothing.has_surface:
        picture.notes.append("The surface is for an address with its area's typical attributes.")
    published = smoothing.raw_surface.to_numpy() if smoothing.density_unit else smoothing.model.raw
    raw = factors * published[rows]
    differences = _differences(picture, surface, raw)
    for i, name in enumerate(smoothing.names):
        left = Pane("As published", "Published", _named(picture), raw[:, i], dots=dots)
        right = Pane("Smoothed", "Estimate", left.named, None, bool(picture.surface), dots)
        if read is not None:
            left.values = factors[i] * read[f"{name}_raw"].to_numpy()
            right.values = factors[i] * read[f"{name}_estimate"].to_numpy()
        if smoothing.density_unit:
            left.values, right.dots_measure = None, "Its share"
        caption = " ".join(filter(None, [readable(name), smoothing.density_unit]))
        scale = number_scale(raw[:, i], caption, units[i], options)
        filled = (smoothing.model.statuses[rows, i] == FILLED) & smoothing.model.options.fill
        difference = difference_scale(differences[:, i], scale)
        picture.views.append(View(readable(name), scale, left, right, difference, filled=filled))
    return Page(picture)


def _base(
    smoothing: Smoothing, areas: pd.DataFrame, plane: Plane, options: MapOptions
) -> tuple[Picture, Integers]:
    """A picture of the areas with no values yet, and the row of each area that it draws."""
    shapes, borders = smoothing.shapes.to_numpy(), borders_of(options, plane)
    if (shapely.get_dimensions(shapes) == 2).any():
        rows, geometry = _polygons(shapes, plane)
        land, column, notes = None, options.area_name or name_column(areas), []
    else:
        lon, lat = shapely.get_coordinates(shapes).T
        land = land_of(lon, lat, plane, borders)
        rows, geometry = _cells(smoothing, plane, land)
        column = options.area_name
        notes = ["The areas are known only as points, so each is drawn as its Voronoi cell."]
    drawn = Shapes(geometry, names_in(areas.iloc[rows], column))
    return Picture(options, land or drawn, notes, areas=drawn, borders=borders), rows


def _named(picture: Picture) -> Shapes | None:
    return next(
        (each for each in (picture.land, picture.borders) if each and each.names), picture.areas
    )


def _differences(picture: Picture, surface: Surface, raw: Floats) -> Floats:
    """Estimates minus published values at a sample of places toward the areas' edges."""
    assert picture.areas is not None
    corners, owner = shapely.get_coordinates(picture.areas.geometry, return_index=True)
    some = slice(None, None, len(owner) // 20_000 + 1)
    places = (3 * corners[some] + picture.areas.label_places()[owner[some]]) / 4
    return read_surface(surface, places[:, 0], places[:, 1], MERCATOR) - raw[owner[some]]


def _polygons(shapes: np.ndarray, plane: Plane) -> tuple[Integers, np.ndarray]:
    """The rows to draw and their shapes, largest first, as a place belongs to the smallest."""
    geometry = plane.shapes(shapes)
    rows = np.argsort(-shapely.area(geometry), kind="stable")
    rows = rows[~shapely.is_empty(geometry[rows])]
    return rows, geometry[rows]


def _cells(smoothing: Smoothing, plane: Plane, land: Shapes) -> tuple[Integers, np.ndarray]:
    """One row for each spot whose cell is on land, and that cell."""
    lon, lat = shapely.bounds(smoothing.shapes.to_numpy())[:, :2].T
    rows = np.flatnonzero(smoothing.locate(lon, lat) == np.arange(len(lon)))
    cells = voronoi_cells(*plane.points(lon[rows], lat[rows]), land.geometry)
    on_land = ~shapely.is_empty(cells)
    return rows[on_land], cells[on_land]
