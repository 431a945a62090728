"""From a table of areas to new columns for a table of places."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoknn.areal.addresses import MISPLACED
from geoknn.areal.counts import refuse_excess
from geoknn.areal.inputs import prefixed_if_taken
from geoknn.areal.margins import without_codes
from geoknn.areal.model import AreaModel
from geoknn.arrays import ratio
from geoknn.columns import as_list, find_column, has_column
from geoknn.errors import Column, GeoKNNError, Option, notices_once, sample_of
from geoknn.geometry.crs import as_crs
from geoknn.geometry.parts import with_parts_merged
from geoknn.geometry.places import Places, geometries_of
from geoknn.geometry.polygons import is_polygon
from geoknn.io.frames import taking_frames
from geoknn.validation import (
    as_figures,
    as_values,
    as_weights,
    check_number,
    check_share,
    taking_options_of,
)

Names = str | Sequence[str]


@taking_options_of(AreaModel)
@notices_once()
@taking_frames
def smooth(
    areas: pd.DataFrame,
    value: Names,
    at: Places,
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
    """Estimate the areas' figures at other places, keeping each area's mean or total.

    Parameters
    ----------
    areas : GeoDataFrame or DataFrame
        Polygons, or points, with their figures.
    value : str or list of str
        The columns to smooth.
    at : GeoDataFrame, GeoSeries, DataFrame or array-like
        Points, or polygons, each of which gets its mean, or its sum for counts.
    population : str, optional
        The column that says how many people each figure describes.
    per : str, optional
        A column to divide the values by, which is then the population.
    multiplier : float, default 1
        Multiplies the values, as 100000 does for a rate per 100,000.
    margin : str or list of str, optional
        For each value, the column of its published 90% margins of error.
    interval : float, optional
        Add ``<value>_low`` and ``<value>_high``, which hold this share of true means, such as 0.9.
    support : GeoDataFrame, GeoSeries, DataFrame, array-like or path, optional
        Where people live: addresses, polygons, or a raster's path. Means are kept over these.
    support_weight : str or array-like, optional
        A weight for each support place, or the name of that column.
    area_columns : str or list of str, optional
        Columns to copy from the area that holds each place.
    n_neighbors : int or "auto", default "auto"
        Nodes (areal method) or areas (centroids) that each estimate is a mean of, up to 500.
    kind : {"average", "count"}, optional
        An average is kept as each area's mean. A count is shared out, and kept as its sum. By
        default it is an average, with a notice if its name says that it is a count.
    method : {"auto", "areal", "centroids"}, default "auto"
        "areal" keeps each area's mean, and needs polygons. "centroids" is k-NN on one point an
        area. "auto" is the first that applies.
    attributes : str or list of str, optional
        Columns of the support that shape the estimate. A place that lacks one takes the support's.
    bounds : "auto", (low, high) or None, default "auto"
        Limits on the estimates. "auto" is a little wider than the published range, and much wider
        with attributes. Shares and percentages, known by their name, stay within 1 or 100.
    max_distance : float, "auto" or None, default "auto"
        Metres outside the areas within which places are estimated. "auto" is an area's width.
    fill : bool, default True
        Whether places in an area with no value are estimated from its neighbours.
    shrink : bool, default False
        Whether rates from tiny populations are first drawn toward their neighbours'.
    density : bool, default True
        Whether how densely the support's people live may shape the estimate, if the figures show
        that it matters.
    neighborhood : float or "auto", default "auto"
        The radius in metres of the circle around a point that its interval is for. "auto" gives a
        tenth of the median area.
    coordinates : "auto" or (str, str), default "auto"
        The east and north columns, in whichever of the tables have them.
    crs : pyproj.CRS or its input, optional
        The CRS of whichever inputs carry none. By default, WGS84.
    n_jobs : int, default -1
        Threads to use; -1 is every core.

    Returns
    -------
    DataFrame or GeoDataFrame
        `at`, with ``<value>_raw``, ``<value>_estimate`` and ``<value>_status`` for each value.

    See Also
    --------
    AreaSmoother : The same as an estimator, with notes on the method.

    Examples
    --------
    >>> import shapely
    >>> squares = [shapely.box(x, 0, x + 1, 1) for x in range(3)]
    >>> areas = gpd.GeoDataFrame({"age": [30, 40, 50]}, geometry=squares, crs=4326)
    >>> homes = pd.DataFrame({"lon": [1.25, 1.75, 3.2], "lat": 0.5})
    >>> smooth(areas, "age", homes).round({"age_estimate": 0})
        lon  lat  age_raw  age_estimate age_status
    0  1.25  0.5     40.0          37.0     inside
    1  1.75  0.5     40.0          43.0     inside
    2  3.20  0.5      NaN          51.0    outside
    """
    model = AreaModel(**options)
    areas = one_row_each(areas, [*as_list(value), population, per])
    values, inputs = read_figures(areas, value, population, per, model.kind, multiplier, margin)
    if interval is not None:
        check_share("interval", interval)
    table = _as_table(at, in_degrees=model.crs is None or as_crs(model.crs).is_geographic)
    copied = copied_columns(areas, area_columns, taken=table.columns)
    model.fit(
        areas, values, **inputs, support=support, support_weight=support_weight, area_columns=copied
    )
    new = model.predict_frame(at, interval)
    refuse_if_none_estimated(model, new)
    if clashes := [name for name in new if name in table]:
        raise GeoKNNError(f"at already has {sample_of(clashes)}. Drop or rename them.")
    result = table.copy(deep=False)
    for name in new:
        result[name] = new[name].array
    return result


def one_row_each(areas: pd.DataFrame, figures: Iterable[Any]) -> pd.DataFrame:
    """The areas, with those that lie on several rows merged, so that no count is doubled."""
    known = [name for name in figures if isinstance(name, Hashable) and has_column(areas, name)]
    if not known:
        return areas
    return with_parts_merged(areas, [find_column(areas.columns, name) for name in known])


def read_figures(
    areas: pd.DataFrame,
    value: Names,
    population: str | None,
    per: str | None,
    kind: str | None,
    multiplier: float = 1,
    margin: Names | None = None,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The values, under the names that their results take, and what else `fit` takes."""
    options = Option("per"), Option("population")
    if not all(isinstance(name, Hashable) for name in (population, per)):
        raise GeoKNNError("{} and {} are names of the areas' columns, not arrays.", *options)
    if not as_list(value):
        raise GeoKNNError("Name at least one column of the areas as the value.")
    if per is not None and population is not None:
        raise GeoKNNError("Pass {} or {}, not both: the divisor is also the population.", *options)
    if per is not None and kind == "count":
        raise GeoKNNError("{} makes a rate, so drop {}.", options[0], Option("kind", kind))
    if not isinstance(areas, pd.DataFrame):
        raise GeoKNNError("The areas must be a table. Read a file with geoknn.read first.")
    names = [find_column(areas.columns, name) for name in as_list(value)]
    values = {str(name): as_figures(areas[name], len(areas), Column(name)) for name in names}
    check_number("multiplier", multiplier, "a number above 0", 1e-12, 1e12)
    table = multiplier * pd.DataFrame(values, areas.index)
    inputs: dict[str, Any] = {}
    if margins := [margin] if isinstance(margin, str) else margin:
        if len(margins) != len(names):
            raise GeoKNNError("{} needs one column for each value, in order.", Option("margin"))
        columns = (find_column(areas.columns, name) for name in margins)
        found = [as_values(areas[name], len(areas), Column(name)) for name in columns]
        inputs["margin"] = multiplier * without_codes(np.column_stack(found))
    if population is None and per is None:
        return table, inputs
    column = find_column(areas.columns, population if per is None else per)
    people = as_figures(areas[column], len(areas), Column(column))
    people = as_weights(people, len(areas), Column(column), relative=per is None)
    if per is not None:
        table = pd.DataFrame(ratio(table.to_numpy(), people[:, None]), table.index, table.columns)
        table = table.add_suffix(f"_per_{column}")
        inputs = {name: ratio(each, people[:, None]) for name, each in inputs.items()}
        inputs["multiplier"] = multiplier
    return table, inputs | {"sample_weight": people}


def origin_of_figures(per: str | None, multiplier: float) -> dict[str, bool]:
    """Whether `read_figures` gives plain ratios, and whether it gives the figures as they were."""
    are_plain = multiplier == 1
    return {"are_ratios": are_plain and bool(per), "are_published": are_plain and not per}


def copied_columns(areas: pd.DataFrame, names: Names | None, taken: Iterable[Any]) -> pd.DataFrame:
    """Columns of the areas to copy to places. A name that is `taken` gets the prefix ``area_``."""
    copied = pd.DataFrame(areas[[find_column(areas.columns, name) for name in as_list(names)]])
    return prefixed_if_taken(copied, taken)


def refuse_if_none_estimated(model: AreaModel, results: pd.DataFrame) -> None:
    """Refuse a result of `predict_frame` that has places, but not one estimate."""
    estimates = results.filter(regex="(^|_)estimate$")
    if len(results) and estimates.isna().all(axis=None):
        raise GeoKNNError(f"None of the {len(results):,} place(s) could be estimated. {MISPLACED}")


class RunningShares:
    """`predict_frame` for the batches of one job, whose shares must not multiply a count."""

    def __init__(self, model: AreaModel, interval: float | None) -> None:
        self._interval = interval
        self._model = model
        self._shared = 0.0

    def __call__(self, batch: pd.DataFrame) -> pd.DataFrame:
        results = self._model.predict_frame(batch, self._interval)
        shapes = geometries_of(batch)
        if shapes is None or not is_polygon(shapes).any():  # zones may overlap as they please
            estimates = results.iloc[:, 1]  # of the first figure, whose name they may bear
            statuses = results.iloc[:, 2]
            self._shared += estimates[statuses == "inside"].sum()
            refuse_excess(self._shared, self._model.published_.iloc[:, 0].sum())
        return results


def _as_table(at: Places, in_degrees: bool) -> pd.DataFrame:
    if isinstance(at, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=at)
    if isinstance(at, pd.DataFrame):
        return at
    names = ("lon", "lat") if in_degrees else ("x", "y")
    return pd.DataFrame(np.asarray(at)).rename(columns=dict(enumerate(names)))
