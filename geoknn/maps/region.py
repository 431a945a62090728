"""Labelled places beside the regions that a classifier makes of them."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.errors import GeoKNNError, notices_once
from geoknn.jobs.grids import codes_of, likeliest, polygons_of, surface_of
from geoknn.jobs.regions import regions as regions_of
from geoknn.maps.fitted import Setting, setting_of
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Dots, Pane, Shapes, View, names_in, readable
from geoknn.maps.scales import doubt_scale, label_scale
from geoknn.places import Places, lonlat
from geoknn.points.base import PlaceClassifier

_ELLIPSE_LEVEL = 0.8  # as the legend says


@notices_once()
def region_map(
    classifier: PlaceClassifier,
    X: Places,
    y: Any,
    at: Places | None = None,
    *,
    regions: gpd.GeoDataFrame | None = None,
    **options: Any,
) -> Page:
    """Map labelled places beside a classifier's regions, which fade where it is unsure.

    Parameters
    ----------
    classifier : any of geoknn's
        Fitted to X and y. If it is not fitted, a copy is.
    X, y : places (n, ...) and their labels (n,)
    at : places, optional
        Places to draw with their predicted labels.
    regions : GeoDataFrame, optional
        A result of `geoknn.regions` to draw. By default, the regions within `outline`.
    **options
        Those of `geoknn.maps.options.MapOptions`.

    Returns
    -------
    A folium map. It shows in Jupyter, and ``save`` writes it as .html or .png.

    Examples
    --------
    >>> from geoknn import CentroidClassifier
    >>> shops = [[2.30, 48.85], [2.32, 48.87], [2.40, 48.84], [2.41, 48.86]]
    >>> region_map(CentroidClassifier(), shops, ["west", "west", "east", "east"]).addresses
    4
    """
    if not isinstance(classifier, PlaceClassifier):
        raise GeoKNNError(f"region_map needs a geoknn classifier, not {type(classifier).__name__}.")
    look = MapOptions.from_keywords(options)
    setting = setting_of(classifier, X, y, at, look)
    model, plane, picture, known, asked = setting
    name, training = readable(getattr(y, "name", None) or "label"), model.training_
    left = Pane("Labelled places", "Label", picture.borders, dots=known)
    left.values = codes_of(model, y) if known else None
    right = Pane("Predicted", "Predicted", picture.borders, has_surface=setting.has_surface)
    if asked or not setting.has_surface:
        codes, shares = likeliest(model, X if at is None else at).T
        right.dots, right.values, right.certainties = asked or known, codes, 100 * shares
    places = pd.DataFrame(np.column_stack(plane.points(*training.positions[:2])))
    middles = places.groupby(training.targets).median().to_numpy()
    picture.views = [View(name, label_scale(model.classes_, middles, name, look.cmap), left, right)]
    if hasattr(model, "centres_"):
        picture.centres = Dots(*plane.points(*lonlat(model.centres_)))
    if hasattr(model, "ellipses"):
        picture.ellipses = Shapes(plane.shapes(model.ellipses(_ELLIPSE_LEVEL).to_numpy()))
    if setting.has_surface:
        _add_regions(setting, regions_of(model, look.outline) if regions is None else regions)
    return Page(picture)


def _add_regions(setting: Setting, regions: gpd.GeoDataFrame) -> None:
    model, plane, picture, *_ = setting
    (view,), surface = picture.views, surface_of(model)
    shapes = Shapes(plane.shapes(polygons_of(regions, "regions")), names_in(regions, "label"))
    codes = codes_of(model, regions["label"])
    if picture.centres:
        marks = np.c_[picture.centres[:2]][np.nan_to_num(codes).astype(int)]
        marks[~shapely.contains_xy(shapes.geometry, marks)] = np.nan
        shapes = shapes._replace(marks=marks)
    picture.land = picture.areas = view.right.named = shapes
    view.right.heading, view.right.fills = "Regions", codes
    view.doubt, picture.surface = doubt_scale(), lambda lon, lat: 100 * surface(lon, lat)[:, 1:]
