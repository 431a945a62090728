"""Reading a file into a table."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from geoknn.places import WGS84, Coordinates, find_coordinates


def read(path: str | Path, *, coordinates: Coordinates = "auto", crs: Any = None) -> pd.DataFrame:
    """Read a clean CSV, GeoParquet or GDAL file."""
    name = str(path).removesuffix(".gz")
    if name.endswith(".parquet"):
        return gpd.read_parquet(path)
    if not name.endswith(".csv"):
        return gpd.read_file(path)
    table = pd.read_csv(path, sep=None, engine="python")
    names = find_coordinates(table.columns, coordinates, crs)
    if names is None:
        return table
    points = gpd.points_from_xy(table[names[0]], table[names[1]])
    return gpd.GeoDataFrame(table, geometry=points, crs=crs or WGS84)
