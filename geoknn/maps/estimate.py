"""Known values beside a regressor's estimates, with each estimate's comparables."""

from typing import Any

import numpy as np
import pandas as pd

from geoknn.errors import GeoKNNError, notices_once
from geoknn.geometry.places import Places
from geoknn.io.frames import taking_frames
from geoknn.maps.intervals import IntervalLayer, level_for
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Comparables, Pane, View
from geoknn.maps.scales import number_scale, percent_factor
from geoknn.maps.setting import PointSetting
from geoknn.regression.estimator import GeoKNNRegressor
from geoknn.validation import as_numbers, as_values, taking_options_of

MOST_COMPARABLES = 400_000  # which add about 5 MB to a page
_USUAL_TOP = 8  # as many as a reader takes in


@taking_options_of(MapOptions)
@notices_once()
@taking_frames
def estimate_map(
    regressor: GeoKNNRegressor,
    X: Places,
    y: Any,
    at: Places | None = None,
    *,
    leave_out: Any = None,
    **options: Any,
) -> Page:
    """Map known values beside a regressor's estimates. A click on one shows its comparables.

    Parameters
    ----------
    regressor : GeoKNNRegressor
        Fitted to X and y. If it is not fitted, a copy is.
    X : GeoDataFrame, GeoSeries, DataFrame or array-like
        The known places, with their attributes.
    y : array-like of shape (n,)
        Their values.
    at : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
        Where to estimate. By default, each row of X is estimated from the others.
    leave_out : array-like, optional
        For each place in `at`, a row of X that its estimate must not draw on, or -1.
    title, subtitle, source, value_name, units, scheme, cmap, value_range, panes : optional
        How the map looks, as for `compare_map`.
    tiles, tiles_credit, outline, area_name, at_name, points, interval : optional
        What else it holds, as for `compare_map`.
    top : int, optional
        How many comparables a click lists. By default, 8.
    typical : dict, optional
        For a model with attributes, the surface is for a typical home. This gives some of its
        attributes, or its date. The others are medians, or the commonest categories.

    Returns
    -------
    folium.Map
        It shows in Jupyter, and its ``save`` writes .html, .png, .svg or .pdf.

    Examples
    --------
    >>> sales = [[2.30, 48.85], [2.35, 48.87], [2.40, 48.84]]
    >>> estimate_map(GeoKNNRegressor(2), sales, [9, 12, 8], at=[[2.35, 48.85]]).addresses
    4
    """
    if not isinstance(regressor, GeoKNNRegressor):
        raise GeoKNNError(f"estimate_map needs a GeoKNNRegressor, not {type(regressor).__name__}.")
    look = MapOptions(**options)
    setting = PointSetting(regressor, X, y, at, look)
    model = setting.model
    picture = setting.picture
    column = getattr(y, "name", None) or "value"
    (name,) = look.names_of([column])
    (units,) = look.units_of(1)
    values = as_values(y, len(X), "y")
    remedy = "the values multiplied by 100"
    factor = percent_factor(values[~model.suspect_], column, units, remedy)
    values = factor * values
    left = Pane("Known", "Known", picture.borders)
    if known := setting.known:
        left.dots = known
        left.values = values
        left.suspect = model.suspect_
    right = setting.right_pane("Estimated", "Estimate")
    scale = number_scale(values[~model.suspect_], name, units, look)
    picture.views = [View(name, scale, left, right)]
    picture.surface = lambda lon, lat: factor * setting.surface_model.surface(lon, lat)
    level = level_for(setting.surface_model, look)
    results = None
    if dots := known if at is None else setting.at:
        results = model.predict_frame(at, level, leave_out=leave_out)
        setting.add_dots(right, dots, results, are_fitted=at is None)
        right.values = factor * results["estimate"].to_numpy()
        top = look.top or _USUAL_TOP
        if len(results) * top > MOST_COMPARABLES:
            right.dots_notes.append(
                f"Comparables are shown for up to {MOST_COMPARABLES // top:,} places."
            )
        elif known:
            table = model.explain(at, top, leave_out=leave_out)
            table[["adjusted", "contribution"]] *= factor
            picture.comparables = _comparables(table, len(results))
    if level is not None:
        layer = IntervalLayer(setting.surface_model, level, factor, model.target_ == "log")
        layer.add_to_dots(picture, results)
        layer.add_to_surface(picture)
    return Page(picture)


def _comparables(table: pd.DataFrame, places: int) -> Comparables:
    """A result of `explain(top=...)`, with a row for each place."""
    rank = table.groupby(["place", "part"]).cumcount().to_numpy()
    slot = np.select([table["part"] == "others", table["part"] == "correction"], [-2, -1], rank)
    columns = ["row", "metres", "weight", "adjusted", "contribution"]
    arrays = np.full((len(columns), places, rank.max(initial=0) + 3), np.nan)
    arrays[:, table["place"].to_numpy(), slot] = as_numbers(table[columns], "The comparables").T
    return Comparables(*arrays)
