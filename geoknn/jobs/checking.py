"""Whether smoothing helps on a user's own data."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from geoknn.areas.estimates import Reader
from geoknn.areas.merging import Merging
from geoknn.areas.model import AreaModel
from geoknn.areas.options import Bounds, Options
from geoknn.areas.outlines import PolygonAreas
from geoknn.areas.shapes import geometries_of, is_polygon
from geoknn.areas.support import Support
from geoknn.columns import Floats, as_list
from geoknn.errors import notify, withheld_notices
from geoknn.jobs.smoothing import Names, area_values
from geoknn.neighbors.positions import Positions
from geoknn.places import Places, lonlat

_MOST_MERGINGS = 4
_ENOUGH_AREAS = 4000
_NEGLIGIBLE = 0.03


def check_smoothing(
    areas: pd.DataFrame,
    value: Names,
    at: Places | None = None,
    *,
    population: str | None = None,
    per: str | None = None,
    kind: str = "average",
    method: str = "auto",
    support: Places | None = None,
    support_weight: Any = None,
    attributes: Names | None = None,
    area_columns: Names | None = None,
    n_neighbors: int | Literal["auto"] = "auto",
    bounds: Bounds = "auto",
    max_distance: float | Literal["auto"] | None = "auto",
    fill: bool = True,
    shrink: bool = False,
) -> pd.DataFrame:
    """Merge neighbouring areas, smooth back, and compare each method's error with the raw value's.

    The parameters are `smooth`'s, so that one set serves both, though `area_columns` changes no
    estimate. Areas are merged in fours, in several ways.

    Returns
    -------
    A table with a row for each value and method: "raw", then yours, then the others.
    ``table.attrs["verdict"]`` says in plain sentences whether smoothing helps. The columns:

    value, method
    rmse : the error in the value's units, weighted by population.
    vs_raw : `rmse` over the raw value's. Below 1 is better than the choropleth.
    gap_support, gap_at : on the areas as given, the largest gap between an area's value and its
        estimates' mean (sum, for counts) over its support, and over the points of `at`.

    Examples
    --------
    >>> import geopandas as gpd, shapely
    >>> squares = [shapely.box(x, y, x + 1, y + 1) for x in range(8) for y in range(8)]
    >>> areas = gpd.GeoDataFrame({"age": np.arange(64) // 8 + 30}, geometry=squares, crs=4326)
    >>> table = check_smoothing(areas, "age")
    >>> table["method"].tolist()
    ['raw', 'areal', 'centroids']
    >>> print(table.attrs["verdict"])
    Smoothing helps for age: its error is ...% lower than the raw value's ...
    """
    options = Options(n_neighbors, kind, method, attributes, bounds, max_distance, fill, shrink)
    values, people = area_values(areas, value, population, per, options)
    tables, notices = [], {}
    for name, column in values.items():
        fit = partial(AreaModel, areas, {name: column}, people, support, support_weight)
        with withheld_notices() as tally:
            chosen = fit(options)
        notices.update(tally)  # Not added up, since each value's fit repeats those on the places.
        with withheld_notices():
            others = {label: fit(other) for label, other in _alternatives(chosen).items()}
            tables.append(_compare({chosen.method: chosen, **others}, at))
    for message, count in notices.items():
        notify(message, count)
    table = pd.concat(tables, ignore_index=True)
    table.attrs["verdict"] = "\n".join(map(_verdict, tables))
    return table


def _alternatives(chosen: AreaModel) -> dict[str, Options]:
    """The methods that the user's is compared with, all by location alone."""
    other = "centroids" if chosen.areal else "areal"
    plain = replace(chosen.options, attributes=None)
    alternatives = (
        {f"{chosen.method}, no attributes": plain} if as_list(chosen.options.attributes) else {}
    )
    if isinstance(chosen.areas, PolygonAreas):
        alternatives[other] = replace(plain, method=other, n_neighbors="auto")
    return alternatives


def _compare(models: dict[str, AreaModel], at: Places | None) -> pd.DataFrame:
    chosen = next(iter(models.values()))
    count = min(_MOST_MERGINGS, -(-_ENOUGH_AREAS // chosen.size))
    squares = np.zeros(1 + len(models))
    for angle in 0.1 + np.arange(count) * np.pi / 2 / count:
        trial = Merging(chosen, angle)
        found = np.array([trial.raw(), *map(trial.estimates, models.values())])
        squares += np.average((found - trial.truth) ** 2, axis=1, weights=trial.weights) / count
    # Errors at the level of rounding are all alike.
    rmse, rounding = squares**0.5, 1e-9 * np.abs(trial.truth).max() + 1e-300
    return pd.DataFrame(
        {
            "value": chosen.names[0],
            "method": ["raw", *models],
            "rmse": rmse,
            "vs_raw": rmse.clip(rounding) / max(rmse[0], rounding),
            "gap_support": [np.nan, *map(_gap_over_support, models.values())],
            "gap_at": [np.nan, *(_gap_over(model, at) for model in models.values())],
        }
    )


def _gap_over_support(model: AreaModel) -> float:
    if model.addresses is not None:
        support, found = model.addresses.support, model.at_addresses
    elif isinstance(model.areas, PolygonAreas) and not model.counts:
        support = model.kept_over or model.areas.surface
        found = model.evaluate(support.positions, support.area, None)
    else:
        return np.nan
    return _largest_gap(model, support, found[:, 0])


def _gap_over(model: AreaModel, at: Places | None) -> float:
    geometries = geometries_of(at)
    if at is None or (geometries is not None and is_polygon(geometries).any()):
        return np.nan
    reading, (lon, lat) = Reader(model).read(at), lonlat(at)
    addresses, inside = model.addresses, reading.area >= 0
    weights = addresses.weights_at(Positions(lon, lat), at) if addresses else np.ones(len(lon))
    support = Support(reading.area, lon, lat, weights).take(inside)
    return _largest_gap(model, support, reading.estimate[inside, 0])


def _largest_gap(model: AreaModel, support: Support, estimates: Floats) -> float:
    kept = support.means(model.size, estimates)
    if model.counts:
        kept = np.where(np.isnan(kept), np.nan, np.bincount(support.area, estimates, model.size))
    gaps = np.abs(kept - model.raw[:, 0])[np.isfinite(model.targets[:, 0])]
    return float(np.fmax.reduce(gaps, initial=np.nan))


def _verdict(table: pd.DataFrame) -> str:
    raw, own = table.iloc[0], table.iloc[1]
    change = own["vs_raw"] - 1
    if abs(change) < _NEGLIGIBLE:
        effect, error = "makes little difference", "about"
    elif change < 0:
        effect, error = "helps", f"{-change:.0%} lower than"
    else:
        effect, error = "does harm", f"{change:.0%} higher than"
    verdict = (
        f"Smoothing {effect} for {own['value']}: its error is {error} the raw value's "
        f"({_rounded(own['rmse'])} against {_rounded(raw['rmse'])})."
    )
    best = table.iloc[1 + table["vs_raw"][1:].argmin()]
    if best["vs_raw"] < own["vs_raw"] - _NEGLIGIBLE:
        verdict += f" Method {best['method']!r} does better."
    return verdict


def _rounded(error: float) -> str:
    return f"{error:,.0f}" if error >= 100 else f"{error:.3g}"
