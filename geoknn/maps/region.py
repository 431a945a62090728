"""Labelled places beside the regions that a classifier makes of them."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoknn.columns import Floats
from geoknn.errors import notices_once
from geoknn.jobs.grids import likeliest, polygons_of, surface_of
from geoknn.maps.fitted import Setting, setting_of
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Dots, Pane, Picture, Shapes, View, readable
from geoknn.maps.scales import doubt_scale, label_scale
from geoknn.places import Places
from geoknn.points.schema import as_table

ELLIPSE_LEVEL = 0.8


@notices_once()
def region_map(
    classifier: Any,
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
    look = MapOptions.from_keywords(options)
    setting = setting_of(classifier, X, y, at, look)
    model, plane, land, known, asked, notes = setting
    name, training = readable(getattr(y, "name", None) or "label"), model.training_
    left = Pane("Labelled places", "Label", dots=known)
    if known:
        left.values = _codes(model, np.asarray(y))
    right = Pane("Predicted", "Predicted", has_surface=setting.has_surface)
    if asked or not setting.has_surface:
        codes, shares = likeliest(model, pd.DataFrame(as_table(X if at is None else at))).T
        right.dots, right.values, right.certainties = asked or known, codes, 100 * shares
    places = pd.DataFrame(np.column_stack(plane.points(*training.positions[:2])))
    middles = places.groupby(training.targets).median().to_numpy()
    view = View(name, label_scale(model.classes_, middles, name, look.cmap), left, right)
    picture = Picture(look.title or name, look, land, [view], notes)
    if setting.has_surface:
        _add_regions(picture, setting, regions)
    if hasattr(model, "centres_"):
        picture.centres = Dots(
            *plane.points(*model.centres_[["longitude", "latitude"]].to_numpy().T)
        )
    if hasattr(model, "ellipses"):
        picture.ellipses = Shapes(plane.shapes(model.ellipses(ELLIPSE_LEVEL).to_numpy()))
    return Page(picture)


def _add_regions(picture: Picture, setting: Setting, given: gpd.GeoDataFrame | None) -> None:
    from geoknn.jobs.regions import regions

    (view,), model = picture.views, setting.model
    drawn = regions(model, picture.options.outline) if given is None else given
    shapes = setting.plane.shapes(polygons_of(drawn, "regions"))
    picture.areas = Shapes(shapes, [str(label) for label in drawn["label"]])
    view.right.heading, view.right.fills = "Regions", _codes(model, drawn["label"].to_numpy())
    view.doubt, surface = doubt_scale(), surface_of(model)
    picture.surface = lambda lon, lat: 100 * surface(lon, lat)[:, 1:]


def _codes(model: Any, labels: np.ndarray) -> Floats:
    codes = pd.Index(model.classes_).get_indexer(labels)
    return np.where(codes < 0, np.nan, codes)
