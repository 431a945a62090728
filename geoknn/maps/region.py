"""Labelled places beside the regions that a classifier makes of them."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Floats
from geoknn.classification.base import PointClassifier
from geoknn.classification.centroid import CentroidClassifier
from geoknn.classification.gaussian import GaussianClassifier
from geoknn.errors import GeoKNNError, notices_once
from geoknn.export.regions import regions as regions_of
from geoknn.geometry.places import Places, lonlat
from geoknn.geometry.polygons import polygons_of
from geoknn.io.frames import taking_frames
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Dots, Pane, Shapes, View, names_in
from geoknn.maps.scales import label_scale, probability_scale
from geoknn.maps.setting import PointSetting
from geoknn.maps.typical import label_codes
from geoknn.model_selection.leave_one_out import LeaveOneOut
from geoknn.validation import taking_options_of

_ELLIPSE_COVERAGE = 0.8  # as the legend says


@taking_options_of(MapOptions)
@notices_once()
@taking_frames
def region_map(
    classifier: PointClassifier,
    X: Places,
    y: Any,
    at: Places | None = None,
    *,
    regions: gpd.GeoDataFrame | None = None,
    leave_out: Any = None,
    **options: Any,
) -> Page:
    """Map labelled places beside a classifier's regions, which fade where it is unsure.

    Parameters
    ----------
    classifier : classifier
        Any of the four, fitted to X and y. If it is not fitted, a copy is.
    X : GeoDataFrame, GeoSeries, DataFrame or array-like
        The known places, with their attributes.
    y : array-like of shape (n,)
        Their labels.
    at : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
        Places to draw with their predicted labels. By default, each row of X is labelled from the
        others.
    regions : GeoDataFrame, optional
        A result of `geoknn.regions` to draw. By default, the regions within `outline`.
    leave_out : array-like, optional
        For each place in `at`, a row of X that its label must not draw on, or -1.
    title, subtitle, source, value_name, units, scheme, cmap, value_range, panes : optional
        How the map looks, as for `compare_map`.
    tiles, tiles_credit, outline, area_name, at_name, points : optional
        What else it holds, as for `compare_map`.
    typical : dict, optional
        For a model with attributes, whose regions these are, as for `estimate_map`.
    interval, top : optional
        For `estimate_map`.

    Returns
    -------
    folium.Map
        It shows in Jupyter, and its ``save`` writes .html, .png, .svg or .pdf.

    Examples
    --------
    >>> from geoknn import CentroidClassifier
    >>> shops = [[2.30, 48.85], [2.32, 48.87], [2.40, 48.84], [2.41, 48.86]]
    >>> region_map(CentroidClassifier(), shops, ["west", "west", "east", "east"]).addresses
    4
    """
    if not isinstance(classifier, PointClassifier):
        raise GeoKNNError(f"region_map needs a geoknn classifier, not {type(classifier).__name__}.")
    look = MapOptions(**options)
    setting = PointSetting(classifier, X, y, at, look)
    model = setting.model
    picture = setting.picture
    plane = setting.plane
    (name,) = look.names_of([getattr(y, "name", None) or "label"])
    codes = label_codes(model, y)
    left = _labelled_pane(setting, codes)
    right = setting.right_pane("Regions", "Predicted")
    if dots := left.dots if at is None else setting.at:
        left_out = LeaveOneOut(model, data=(X, y))
        results = left_out.of_fitted_rows if at is None else left_out.at(at, leave_out)
        setting.add_dots(right, dots, results, are_fitted=at is None)
        right.values = label_codes(model, results["estimate"])
        right.certainties = 100 * results["probability"].to_numpy()
    places = pd.DataFrame(np.column_stack(plane.points(*setting.footprint[:2])))
    middles = places.groupby(codes).median().reindex(range(len(model.classes_))).to_numpy()
    picture.views = [View(name, label_scale(model.classes_, middles, name, look.cmap), left, right)]
    if isinstance(model, CentroidClassifier | GaussianClassifier):
        picture.centres = Dots(*plane.points(*lonlat(model.centres_)))
    if isinstance(model, GaussianClassifier):
        picture.ellipses = Shapes(plane.shapes(model.ellipses(_ELLIPSE_COVERAGE).to_numpy()))
    if regions is None:
        regions = regions_of(setting.surface_model, look.outline)
    _add_regions(setting, regions)
    return Page(picture)


def _labelled_pane(setting: PointSetting, codes: Floats) -> Pane:
    """The fitted rows: as polygons if they all are, and otherwise as dots."""
    pane = Pane("Labelled places", "Label", setting.picture.borders)
    if setting.known and setting.footprint.are_polygons:
        geometry = setting.plane.shapes(setting.footprint.outline())
        rows = np.argsort(-shapely.area(geometry), kind="stable")  # the smallest is on top
        rows = rows[~shapely.is_empty(geometry[rows])]
        pane.areas = Shapes(geometry[rows])
        pane.fills = codes[rows]
    elif setting.known:
        pane.dots = setting.known
        pane.values = codes
    return pane


def _add_regions(setting: PointSetting, regions: gpd.GeoDataFrame) -> None:
    model = setting.surface_model
    picture = setting.picture
    geometry = setting.plane.shapes(polygons_of(regions, "regions"))
    shapes = Shapes(geometry, names_in(regions, "label"))
    codes = label_codes(model, regions["label"])
    if picture.centres:
        marks = np.c_[picture.centres[:2]][np.nan_to_num(codes).astype(int)]
        marks[~shapely.contains_xy(shapes.geometry, marks)] = np.nan
        shapes = shapes._replace(marks=marks)
    (view,) = picture.views
    picture.land = picture.areas = view.right.named = shapes
    view.right.fills = codes
    view.probability = probability_scale()
    picture.surface = lambda lon, lat: 100 * model.surface(lon, lat)[:, 1:]
