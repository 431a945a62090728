"""Areas that lie on several rows, as a town with islands does in some files."""

from collections.abc import Collection, Hashable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Flags, Integers
from geoknn.errors import Column, GeoKNNError, notify, sample_of
from geoknn.geometry.crs import GEOD, to_wgs84
from geoknn.geometry.polygons import is_polygon

_NEAR = 25_000  # metres within which any part may be an island of another
_FAR = 5  # times the largest part's length, past which a part may be a namesake


def distant_parts(rows: gpd.GeoDataFrame, area: Integers) -> Flags:
    """Which rows lie too far from the largest of their `area` to pass for its islands."""
    is_part = (area >= 0) & pd.Index(area).duplicated(keep=False)
    distant = np.zeros(len(rows), bool)
    if is_part.any():
        west, south, east, north = to_wgs84(rows.geometry[is_part]).bounds.to_numpy().T
        length = pd.Series(GEOD.inv(west, south, east, north)[2]).fillna(0)
        main = length.groupby(area[is_part]).transform("idxmax").to_numpy()
        lon, lat = (west + east) / 2, (south + north) / 2
        apart = GEOD.inv(lon, lat, lon[main], lat[main])[2]
        distant[is_part] = apart > _NEAR + _FAR * length.to_numpy()[main]
    return distant


def merged_parts(
    rows: gpd.GeoDataFrame,
    area: Integers,
    totals: Collection[Hashable] = (),
    needed: Collection[Hashable] = (),
) -> gpd.GeoDataFrame:
    """One row for each `area`, where its first part stood. A row whose area is -1 stays alone.

    Where the parts' numbers differ, `totals` are added up, other `needed` columns are refused,
    and the rest are left empty. Text is the first part's.
    """
    area = np.where(area < 0, -1 - np.arange(len(area)), area)
    is_later = pd.Index(area).duplicated()
    if not is_later.any():
        return rows
    is_part = np.isin(area, area[is_later])
    parts = rows[is_part].groupby(area[is_part], sort=False)
    merged = rows[~is_later].copy()
    first = is_part[~is_later]
    shapes = merged.geometry.to_numpy(copy=True)
    shapes[first] = [
        shapely.union_all(shapely.make_valid(each)) for _, each in parts[rows.geometry.name]
    ]
    merged[rows.geometry.name] = gpd.GeoSeries(shapes, merged.index, rows.crs)
    emptied = []
    for name in rows.select_dtypes("number"):
        differs = (parts[name].nunique() > 1).to_numpy()
        if differs.any() and name in needed and name not in totals:
            raise GeoKNNError(
                "{} differs between rows that share a key, and so are one area. Join on a key "
                "that tells them apart, or smooth this column by itself.",
                Column(name),
            )
        if differs.any() or parts[name].count().lt(parts.size()).any():
            values = merged[name].to_numpy(np.float64, na_value=np.nan, copy=True)
            pooled = parts[name].sum() if name in totals else np.nan
            values[first] = np.where(differs, pooled, parts[name].first().astype(np.float64))
            merged[name] = values
        if differs.any() and not needed:
            emptied.append(name)
    message = "{:,} rows are parts of {count} area(s), and were merged."
    notify(message, first.sum(), int(is_part.sum()))
    notify("Left empty where an area's parts differ: {}.", len(emptied), sample_of(emptied))
    return merged


def with_parts_merged(rows: pd.DataFrame, figures: Collection[Hashable]) -> pd.DataFrame:
    """Merge polygons that have the same codes, the same names and the same `figures`."""
    if not isinstance(rows, gpd.GeoDataFrame) or not is_polygon(rows.geometry).any():
        return rows
    texts = [name for name, cells in rows.items() if pd.api.types.infer_dtype(cells) == "string"]
    # Without a column that tells most rows apart, equal figures may be chance.
    keys = [name for name in texts if 2 * rows[name].nunique() > len(rows)]
    if not keys:
        return rows
    area = rows.groupby([*dict.fromkeys([*texts, *figures])], dropna=False, sort=False).ngroup()
    is_named = rows[keys].notna().any(axis=1)
    return merged_parts(rows, np.where(is_named, area, -1), needed=figures)
