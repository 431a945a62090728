"""What an analyst would write without geoknn: ``plain_scripts.py JOB KNOWN AT OUTPUT``."""

import sys

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor


def radians(table):
    return np.radians(table[["lat", "lon"]].to_numpy(dtype=float))


def smooth(known, at):
    import geopandas as gpd

    areas = gpd.read_file(known)
    points = gpd.points_from_xy(at.lon.astype(float), at.lat.astype(float), crs=4326)
    joined = gpd.GeoDataFrame(geometry=points).sjoin(areas, how="left", predicate="within")
    at["managers_share_raw"] = joined.managers_share[~joined.index.duplicated()]
    centres = areas.representative_point().get_coordinates().set_axis(["lon", "lat"], axis=1)
    model = KNeighborsRegressor(5, weights="distance", metric="haversine", n_jobs=-1)
    at["managers_share_estimate"] = model.fit(radians(centres), areas.managers_share).predict(
        radians(at)
    )
    at["managers_share_status"] = np.where(at.managers_share_raw.isna(), "outside", "inside")


def predict(known, at):
    points = pd.read_csv(known)
    model = KNeighborsRegressor(8, weights="distance", metric="haversine", n_jobs=-1)
    at["value_estimate"] = model.fit(radians(points), points.value).predict(radians(at))


def label(known, at):
    points = pd.read_csv(known)
    model = KNeighborsClassifier(8, weights="distance", metric="haversine", n_jobs=-1)
    shares = model.fit(radians(points), points.zone).predict_proba(radians(at))
    at["zone_estimate"], at["zone_probability"] = model.classes_[shares.argmax(1)], shares.max(1)


if __name__ == "__main__":
    job, known, places, output = sys.argv[1:]
    table = pd.read_csv(places, sep=";", dtype=str, keep_default_na=False)
    {"smooth": smooth, "predict": predict, "label": label}[job](known, table)
    table.to_csv(output, index=False)
