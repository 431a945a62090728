"""The published figures beside the smoothed estimate."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoknn.areas.model import FILLED
from geoknn.areas.options import Options, as_list
from geoknn.columns import Floats, Integers
from geoknn.errors import notices_once
from geoknn.jobs.grids import read_surface, surroundings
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
        `AreaSmoother`'s parameters, and those of `geoknn.maps.options.MapOptions`: title, units,
        source, scheme, cmap, value_range, tiles, outline, area_name, at_name and points.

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
    shapes, notes = smoothing.shapes.to_numpy(), list[str]()
    plane = Plane(shapely.bounds(shapes)[:, ::2].ravel())
    borders = borders_of(options, plane)
    if (shapely.get_dimensions(shapes) == 2).any():
        rows, geometry = _polygons(shapes, plane)
        names, land = names_in(areas, options.area_name or name_column(areas)), None
    else:
        land = borders or Shapes(plane.shapes(surroundings(*shapely.get_coordinates(shapes).T)))
        rows, geometry = _cells(smoothing, plane, land)
        names = names_in(areas, options.area_name)
        notes.append("Areas are known only as points: each is drawn as the land nearest to it.")
    drawn = Shapes(geometry, names and [names[row] for row in rows])
    dots = dots_of(at, plane, options, notes)
    read = None if dots is None else smoothing.columns(at)
    if read is not None:
        smoothing.refuse_if_none(len(read), smoothing.count_estimated(read))
    has_surface = smoothing.has_surface or dots is None
    if has_surface and not smoothing.has_surface:
        notes.append("The surface is for an address with its area's typical attributes.")
    units = options.units_of(len(smoothing.names))
    # A ratio made by `per` is known to be a fraction, so in percent it is a hundred times that.
    pairs = zip(smoothing.names, units, strict=True)
    factors = np.array(
        [100 if u == "%" and n not in areas and "_per_" in n else 1 for n, u in pairs]
    )

    def surface(lon: Floats, lat: Floats) -> Floats:
        return factors * smoothing.surface(lon, lat)

    raw = (smoothing.raw_surface.to_numpy() if smoothing.density_unit else smoothing.model.raw)[
        rows
    ]
    corners, owner = shapely.get_coordinates(geometry, return_index=True)
    some = slice(None, None, len(owner) // 20_000 + 1)
    inner = (3 * corners[some] + drawn.label_places()[owner[some]]) / 4
    differences = read_surface(surface, *inner.T, MERCATOR) - factors * raw[owner[some]]
    views = []
    for i, name in enumerate(smoothing.names):
        left = Pane("As published", "Published", fills=factors[i] * raw[:, i], dots=dots)
        right = Pane("Smoothed", "Estimate", has_surface=has_surface, dots=dots)
        if read is not None:
            left.values = factors[i] * read[f"{name}_raw"].to_numpy()
            right.values = factors[i] * read[f"{name}_estimate"].to_numpy()
        if smoothing.density_unit:
            left.values, right.dots_measure = None, "Share of the count"
        caption = " ".join(filter(None, [readable(name), smoothing.density_unit]))
        scale = number_scale(factors[i] * raw[:, i], caption, units[i], options)
        filled = smoothing.model.statuses[rows, i] == FILLED
        difference = difference_scale(differences[:, i], scale)
        views.append(View(readable(name), scale, left, right, difference, filled=filled))
    title = options.title or ", ".join(view.name for view in views)
    shown = surface if has_surface else None
    return Page(Picture(title, options, land or drawn, views, notes, drawn, borders, shown))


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
