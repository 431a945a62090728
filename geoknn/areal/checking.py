"""Whether smoothing helps on a user's own data."""

from collections import Counter
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geoknn.areal.areas import PolygonAreas
from geoknn.areal.counts import Counts
from geoknn.areal.holdout import AggregationHoldout
from geoknn.areal.model import AreaModel
from geoknn.areal.smoothing import Names, read_figures
from geoknn.areal.support import Support
from geoknn.arrays import Floats, sums_by
from geoknn.columns import as_list
from geoknn.errors import Tally, pass_on, withheld_notices
from geoknn.geometry.places import Places, geometries_of
from geoknn.geometry.polygons import is_polygon
from geoknn.io.frames import taking_frames
from geoknn.parallel import using_threads
from geoknn.validation import taking_options_of

# Areas are grouped in several ways, until this many trial areas make the error steady.
_ENOUGH_AREAS = 4000
_MOST_GROUPINGS = 4
_NEGLIGIBLE = 0.03  # about as much as the error changes from one grouping to another
_CLEAR_GAIN = 0.08  # the trial flatters, so a smaller gain may be a loss on the real areas


@taking_options_of(AreaModel)
@taking_frames
def check_smoothing(
    areas: pd.DataFrame,
    value: Names,
    at: Places | None = None,
    *,
    population: str | None = None,
    per: str | None = None,
    multiplier: float = 1,
    margin: Names | None = None,
    interval: float | None = None,
    support: Places | str | Path | None = None,
    support_weight: Any = None,
    area_columns: Names | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Merge neighbouring areas, smooth back, and compare each method's error with the raw value's.

    It takes `smooth`'s arguments, so that one set serves both. Areas are merged in fours.

    Parameters
    ----------
    areas : GeoDataFrame or DataFrame
        Polygons, or points, with their figures.
    value : str or list of str
        The columns to smooth.
    at : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
        Points over which to measure how well the means are kept.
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
    area_columns, margin, interval : optional
        Ignored, as they play no part in the trial.
    n_neighbors, kind, method, attributes, bounds, max_distance, fill, shrink, density : optional
        As for `smooth`.
    neighborhood, coordinates, crs, n_jobs : optional
        As for `smooth`.

    Returns
    -------
    DataFrame
        A row for each `value` and `method`: "raw", then yours, then the others. `rmse` is the
        error, weighted by population. `vs_raw` is that over the raw value's: below 1 is better.
        `gap_support` and `gap_at` are the largest difference, on the areas as given, between a
        figure and its estimates' mean or sum over the support and over `at`.
        ``attrs["verdict"]`` says in plain sentences whether smoothing helps.

    Examples
    --------
    >>> import geopandas as gpd, shapely
    >>> squares = [shapely.box(x, y, x + 1, y + 1) for x in range(8) for y in range(8)]
    >>> areas = gpd.GeoDataFrame({"age": np.arange(64) // 8 + 30}, geometry=squares, crs=4326)
    >>> table = check_smoothing(areas, "age")
    >>> table["method"].tolist()
    ['raw', 'areal', 'centroids']
    >>> print(table.attrs["verdict"])
    Smoothing helps for age, though usually by less than in this trial on merged areas: ...
    """
    model = AreaModel(**options)
    values, inputs = read_figures(areas, value, population, per, model.kind, multiplier)
    inputs |= {"support": support, "support_weight": support_weight}
    tables = []
    notices: Tally = Counter()
    for _, y in values.items():
        with withheld_notices() as tally:
            model.fit(areas, y, **inputs)
        notices |= tally  # not added up, since each value's fit repeats those about the places
        with withheld_notices(), using_threads(model.n_jobs):
            others = _alternatives(model)
            for other in others.values():
                other.fit(areas, y, **inputs)
            tables.append(_compare({model.method_: model, **others}, at))
    pass_on(notices)
    table = pd.concat(tables, ignore_index=True)
    table.attrs["verdict"] = "\n".join(map(_verdict, tables))
    return table


def _alternatives(chosen: AreaModel) -> dict[str, AreaModel]:
    """The models that the user's is compared with, all by location alone."""
    plain = replace(chosen, attributes=None)
    alternatives = {f"{chosen.method_}, no attributes": plain} if as_list(chosen.attributes) else {}
    if isinstance(chosen._figures.areas, PolygonAreas):
        other = "centroids" if chosen.method_ == "areal" else "areal"
        alternatives[other] = replace(plain, method=other, n_neighbors="auto")
    return alternatives


def _compare(models: dict[str, AreaModel], at: Places | None) -> pd.DataFrame:
    chosen = next(iter(models.values()))
    count = min(_MOST_GROUPINGS, ceil(_ENOUGH_AREAS / len(chosen.published_)))
    squares = np.zeros(1 + len(models))
    for angle in 0.1 + np.arange(count) * np.pi / 2 / count:  # askew, so that a grid has no ties
        trial = AggregationHoldout(chosen, angle)
        found = np.array([trial.raw(), *map(trial.estimates, models.values())])
        squares += np.average((found - trial.truth) ** 2, axis=1, weights=trial.weights) / count
    rmse = squares**0.5
    rounding = 1e-9 * np.abs(trial.truth).max() + 1e-300  # errors this small are all alike
    columns = {
        "value": chosen.bands_[0].name,
        "method": ["raw", *models],
        "rmse": rmse,
        "vs_raw": rmse.clip(rounding) / max(rmse[0], rounding),
        "gap_support": [np.nan, *map(_gap_over_support, models.values())],
        "gap_at": [np.nan, *(_gap_over(model, at) for model in models.values())],
    }
    return pd.DataFrame(columns)


def _gap_over_support(model: AreaModel) -> float:
    figures = model._figures
    means_over_surface = not figures.are_counts and isinstance(figures.areas, PolygonAreas)
    if not (figures.addresses or means_over_surface):
        return np.nan
    found = figures.shares_at_support if isinstance(figures, Counts) else figures.at_support
    return _largest_gap(model, figures.support, found[:, 0])


def _gap_over(model: AreaModel, at: Places | None) -> float:
    shapes = geometries_of(at)
    if at is None or (shapes is not None and is_polygon(shapes).any()):
        return np.nan
    points = model._reader.positions(at)
    addresses = model._figures.addresses
    area, _, estimate, *_ = model._figures.at_points(points, at)
    weights = addresses.weights_at(points, at) if addresses else np.ones(points.size)
    support = Support(area, points.lon, points.lat, weights).take(area >= 0)
    return _largest_gap(model, support, estimate[area >= 0, 0])


def _largest_gap(model: AreaModel, support: Support, estimates: Floats) -> float:
    figures = model._figures
    kept = support.means(figures.size, estimates)
    if model.kind == "count":
        kept = np.where(np.isnan(kept), np.nan, sums_by(support.area, estimates, figures.size))
    gaps = np.abs(kept - figures.raw[:, 0])[np.isfinite(figures.targets[:, 0])]
    return float(np.fmax.reduce(gaps, initial=np.nan))


def _verdict(table: pd.DataFrame) -> str:
    raw = table.iloc[0]
    own = table.iloc[1]
    change = own["vs_raw"] - 1
    name = own["value"]
    if change < -_CLEAR_GAIN:
        claim = f"helps for {name}, though usually by less than in this trial on merged areas"
    elif change > _NEGLIGIBLE:
        claim = f"does harm for {name} in this trial on merged areas"
    else:
        claim = f"makes little difference for {name} in this trial, which is too close to call"
    error = f"{abs(change):.0%} {'lower' if change < 0 else 'higher'} than"
    verdict = (
        f"Smoothing {claim}: its error is {'about' if abs(change) < _NEGLIGIBLE else error} the "
        f"raw value's ({_rounded(own['rmse'])} against {_rounded(raw['rmse'])})."
    )
    best = table.iloc[1 + table["vs_raw"][1:].argmin()]
    if best["vs_raw"] < own["vs_raw"] - _NEGLIGIBLE:
        verdict += f" Method {best['method']!r} does better."
    return verdict


def _rounded(error: float) -> str:
    return f"{error:,.0f}" if error >= 100 else f"{error:.3g}"
