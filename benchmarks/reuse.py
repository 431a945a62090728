"""Saved models, and neighbour features beside LightGBM alone.

python -m benchmarks.reuse [saving] [features] [scale]
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

import geoknn
from benchmarks.downscaling import nested
from benchmarks.measuring import best_time, data_folder, duration, process, run_parts, show
from benchmarks.prices import california, first, lightgbm, priced, trial


def fits():
    """For each case: a function that fits a model, and places to ask it about."""
    X, homes, y, _ = priced("king_county")
    raw = geoknn.read(data_folder() / "sales" / "paris_2025_raw.csv")
    labels = pd.qcut(y, 4, labels=False)
    yield "King County's prices", lambda: geoknn.GeoKNNRegressor().fit(X, y), homes
    yield "300 of them", lambda: geoknn.GeoKNNRegressor().fit(X[:300], y[:300]), homes
    sales = geoknn.GeoKNNRegressor(attributes=["area", "rooms", "date"])
    yield "Paris sales, with dates", lambda: sales.fit(raw, raw.price), raw[:5000]
    yield "King County's labels", lambda: geoknn.GeoKNNClassifier().fit(X, labels), homes
    for kind in ("Centroid", "Gaussian", "KernelDensity"):
        classifier = getattr(geoknn, f"{kind}Classifier")()
        yield f"The same, `{kind}Classifier`", partial(classifier.fit, X, labels), homes[:500]
    for name in ("paris_income", "london_income_msoa"):
        districts, places, attributes = nested(name)
        smoother = geoknn.AreaSmoother(attributes=attributes)
        inputs = districts, districts.value, districts.population
        yield name, partial(smoother.fit, *inputs, support=places, support_weight="weight"), places


def saving():
    def row(name, fit, places):
        model = fit()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.geoknn")
            saves = best_time(model.save, file, runs=1)
            fitting, loading = best_time(fit, runs=2), best_time(geoknn.load, file)
            gap = np.nanmax(np.abs(geoknn.load(file).predict(places) - model.predict(places)))
            size = f"{file.stat().st_size / 1e6:.1f} MB"
        times = map(duration, (fitting, saves, loading))
        return name, *times, f"1/{fitting / loading:.0f}", size, f"{gap:.0e}"

    header = ["With attributes", "Fit", "Save", "Load", "Load over fit", "File", "Largest change"]
    show(header, (row(*case) for case in fits()))


def features():
    def with_features(k):
        near = geoknn.NeighborFeatures(k), lambda X: list(X)
        columns = ColumnTransformer([("near", *near), ("own", "passthrough", near[1])])
        return make_pipeline(columns, lightgbm())

    cases = {
        "California, $100,000": california(),
        "California, 2,000 rows": first(2000, *california()),
        "King County, log price": priced("king_county", np.log),
    }
    models = lightgbm(), with_features(10), with_features((5, 20, 80))
    rows = ((name, *(trial(each, *case) for each in models)) for name, case in cases.items())
    show(["Test RMSE", "LightGBM", "With the features", "At k = 5, 20 and 80"], rows)


def at_scale(job, rows, file):
    """One of the jobs of `scale`, on random places."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform([-5, 43], [8, 51], (rows, 2)), columns=["lon", "lat"])
    y = np.sin(X.lon) + random.normal(size=rows)
    if job == "features":
        geoknn.NeighborFeatures().fit_transform(X, y)
    elif job == "save":
        geoknn.GeoKNNRegressor().fit(X, y).save(file)
    else:
        geoknn.load(file).predict(X)


def scale():
    def row(name, job, file):
        calls = (
            f"from benchmarks.reuse import *; at_scale({job!r}, {n}, '{file}{n}')" for n in sizes
        )
        measured = (process("-c", call, runs=1) for call in calls)
        return name, *(f"{duration(seconds)}, {peak:,.0f} MB" for seconds, peak in measured)

    sizes = 200_000, 2_000_000
    jobs = {"`fit_transform`": "features", "Fit and save": "save", "Load and predict": "load"}
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(*job, Path(folder, "model")) for job in jobs.items())
        show(["Whole process", *(f"{n:,} rows" for n in sizes)], rows)


if __name__ == "__main__":
    run_parts(saving, features, scale)
