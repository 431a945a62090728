"""A small model of every kind, and all the results that it gives."""

from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
from sales_examples import dated_sales

import geoknn
from geoknn.datasets import load_paris


def homes(count, seed):
    """Sales with categories, dates, gaps, a typo, a row with no place, and a deed of two rows."""
    X, y = dated_sales(count, seed)
    X["lon"], X["lat"] = 2.34 + (X.lon - X.lon.mean()) / 6, 48.86 + (X.lat - X.lat.mean()) / 6
    X["grade"] = pd.cut(X.pop("door"), [-9, -1, 1, 9], labels=["poor", "fair", "good"])
    X.loc[::17, "size"] = X.loc[5, "lon"] = np.nan
    y[7] *= 100
    deeds = pd.Series([f"deed {max(row, 1)}" for row in range(count)], name="deed")
    return X, y.rename("price"), deeds


def new_homes():
    """Places to ask about, of which some are later, larger or farther than any sale."""
    X = homes(24, 1)[0]
    X.loc[:3, "date"] += pd.Timedelta(days=1200)
    X.loc[2, "size"], X.loc[3, "lon"] = 900, 3.4
    return X.assign(people=np.arange(24.0) % 3)


def _regression(rows=60, **options):
    X, y, deeds = homes(rows, 0)
    return geoknn.GeoKNNRegressor(**options).fit(X, y, 1 + X.index % 3, deeds)


def _labels(model):
    X, y, _ = homes(60, 0)
    return model.fit(X.drop(columns="date"), np.where(y > y.median(), "dear", "cheap"))


def _districts():
    paris = load_paris()
    return paris.set_geometry(paris.simplify_coverage(0.003)).iloc[:12]


def _areas(support=False, points=False, **options):
    areas = _districts()
    inputs = {"area_columns": pd.DataFrame({"code": range(12), "day": date(2024, 1, 1)})}
    figures = pd.DataFrame(
        {"a": areas.population_2023, "b": areas.population_2023.mask(areas.index == 3)}
    )
    if support is not False:
        places = homes(400, 2)[0].assign(people=np.arange(400.0) % 4)
        area = geoknn.AreaSmoother().fit(areas, figures.a).locate(places.lon, places.lat)
        places["size"] *= (figures.a.to_numpy()[area] / 1e5) ** 2
        if support == "polygons":
            places = zones(places.dropna()[:40], 0.004)
        inputs |= {"support": places, "support_weight": "people"}
    if points:
        areas = areas.set_geometry(areas.representative_point()).assign(size=figures.a**0.5)
    return geoknn.AreaSmoother(**options).fit(areas, figures, areas.population_2023, **inputs)


def _features(y):
    X, prices, deeds = homes(60, 0)
    return geoknn.NeighborFeatures([2, 5]).fit(X, prices if y is None else y, groups=deeds)


def zones(places, radius):
    squares = gpd.points_from_xy(places.lon, places.lat).buffer(radius, cap_style="square")
    return gpd.GeoDataFrame(places.drop(columns=["lon", "lat"]), geometry=squares, crs=4326)


MODELS = {
    "regression_kriging": lambda: _regression(230, method="kriging", target="log"),
    "regression_linear": lambda: _regression(method="linear", scales="standard", max_distance=9e3),
    "regression_median": lambda: _regression(n_neighbors=4, method="median", attributes=[]),
    "regression_no_places": lambda: _regression(coordinates=None, attributes=["size", "kind"]),
    "labels_by_neighbors": lambda: _labels(geoknn.GeoKNNClassifier()),
    "labels_by_centroid": lambda: _labels(geoknn.CentroidClassifier()),
    "labels_by_gaussian": lambda: _labels(
        geoknn.GaussianClassifier(priors={"dear": 1, "cheap": 2})
    ),
    "labels_by_density": lambda: _labels(geoknn.KernelDensityClassifier()),
    "labels_of_polygons": lambda: geoknn.GeoKNNClassifier(attributes=[]).fit(
        _districts(), range(12)
    ),
    "areas": _areas,
    "areas_with_attributes": lambda: _areas(support="points", attributes=["size", "kind"]),
    "areas_counts": lambda: _areas(support="polygons", kind="count"),
    "areas_as_points": lambda: _areas(points=True, attributes=["size"]),
    "features_of_numbers": lambda: _features(None),
    "features_of_labels": lambda: _features(["a", "b", "c"] * 20),
}


def results(model, places):
    """Every table that a model gives for some places, by name."""
    if isinstance(model, geoknn.NeighborFeatures):
        return {"features": model.set_output(transform="pandas").transform(places)}
    if isinstance(model, geoknn.AreaSmoother):
        boxes = zones(places.dropna(subset="lon")[["lon", "lat"]], 0.006)
        points = places[:3] if model.kind == "count" else places
        return {
            "points": model.predict_frame(points, 0.9),
            "bare points": model.predict_frame(points[["lon", "lat"]]),
            "zones": model.predict_frame(boxes, 0.8),
        }
    if isinstance(model, geoknn.GeoKNNRegressor):
        found = {
            "estimates": model.predict_frame(places, 0.8),
            "comparables": model.explain(places[:4], top=3),
            "left out": model.predict_frame(None, 0.8)[:10],
        }
        return found | ({"index": model.price_index("year").reset_index()} if model.date_ else {})
    found = {"labels": model.predict_frame(places), "shares": model.predict_proba(places)}
    if isinstance(model, geoknn.GeoKNNClassifier):
        found["voters"] = model.explain(places[:2])
    else:
        found["distances"] = model.distances(places)
    return {name: pd.DataFrame(table) for name, table in found.items()}
