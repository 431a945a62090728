"""Known values beside a regressor's estimates, with each estimate's comparables."""

from typing import Any

import numpy as np
import pandas as pd

from geoknn.errors import GeoKNNError, notices_once
from geoknn.geometry.places import Places
from geoknn.maps.options import MapOptions
from geoknn.maps.page import Page
from geoknn.maps.picture import Comparables, Pane, View, readable
from geoknn.maps.scales import number_scale
from geoknn.maps.setting import PointSetting
from geoknn.regression.estimator import GeoKNNRegressor
from geoknn.validation import as_values, taking_options_of

MOST_EXPLAINED = 50_000  # their comparables add about a megabyte to the page
_COMPARABLES = 8  # as many as a reader takes in


@taking_options_of(MapOptions)
@notices_once()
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
    title, subtitle, source, units, scheme, cmap, value_range : optional
        How the map looks, as for `compare_map`.
    tiles, outline, area_name, at_name, points : optional
        What else it holds, as for `compare_map`.

    Returns
    -------
    folium.Map
        It shows in Jupyter, and its ``save`` writes .html or .png.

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
    model, picture = setting.model, setting.picture
    known = setting.known
    name = readable(getattr(y, "name", None) or "value")
    values = as_values(y, len(X), "y")
    left = Pane("Known", "Known", picture.borders, dots=known, values=values if known else None)
    right = Pane("Estimated", "Estimate", picture.borders, has_surface=setting.has_surface)
    if dots := known if at is None else setting.at:
        right.dots = dots
        right.values = model.predict_frame(at, leave_out=leave_out)["estimate"].to_numpy()
        if at is None:
            picture.notes.append("Each place is estimated from the others, without its own value.")
        if len(dots.x) > MOST_EXPLAINED:
            picture.notes.append(f"Comparables are shown for up to {MOST_EXPLAINED:,} places.")
        elif known:
            picture.comparables = _comparables(model.explain(at, leave_out=leave_out), len(dots.x))
    scale = number_scale(values[~model.suspect_], name, look.units_of(1)[0], look)
    picture.views = [View(name, scale, left, right)]
    picture.surface = model.surface if setting.has_surface else None
    return Page(picture)


def _comparables(table: pd.DataFrame, count: int) -> Comparables:
    place, row, weight = (table[name].to_numpy() for name in ("place", "row", "weight"))
    order = np.lexsort((-weight, place))
    rank = np.arange(len(order)) - np.searchsorted(place[order], place[order])
    kept = (rank < _COMPARABLES) & (weight[order] > 0)
    rows = np.full((count, _COMPARABLES), -1)
    weights = np.zeros((count, _COMPARABLES))
    slots = place[order][kept], rank[kept]
    rows[slots], weights[slots] = row[order][kept], weight[order][kept]
    return Comparables(rows, weights)
