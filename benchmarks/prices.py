"""Estimates from location and attributes, beside LightGBM.

    python -m benchmarks.prices [accuracy] [speed] [methods] [intervals] [dirty] [later]
                                [categories] [scale]

Every table tests on a fifth of the rows, or on later sales. The defaults were chosen on other rows.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split

import geoknn
from benchmarks.measuring import (
    against,
    best_time,
    best_times,
    data_folder,
    duration,
    process,
    run_parts,
    show,
)

CLARITY = ["I1", "SI2", "SI1", "VS2", "VS1", "VVS2", "VVS1", "IF"]


def split(X, y):
    return train_test_split(X, y, test_size=0.2, random_state=0)


def california():
    """scikit-learn's eight columns, and the 13,209 fitted rows of the published scores."""
    groups = pd.DataFrame(geoknn.datasets.load_california())
    totals = groups[["total_rooms", "total_bedrooms", "population"]]
    X = groups[["longitude", "latitude", "median_income", "housing_median_age", "population"]]
    X = X.join(
        totals.div(groups.households, axis=0).set_axis(["rooms", "bedrooms", "occupants"], axis=1)
    )
    X, test_X, y, test_y = split(X, groups.median_house_value / 1e5)
    X, _, y, _ = train_test_split(X, y, test_size=0.2, random_state=1)
    return X, test_X, y, test_y


def priced(name, scale=np.asarray):
    X = pd.read_csv(data_folder() / "points" / f"{name}.csv")
    return split(X, scale(X.pop("price")))


def with_noise(X, test_X, y, test_y):
    random = np.random.default_rng(0)
    noisy = (
        part.assign(**{f"noise{i}": random.normal(size=len(part)) for i in range(5)})
        for part in (X, test_X)
    )
    return *noisy, y, test_y


def first(rows, X, test_X, y, test_y):
    return X[:rows], test_X, y[:rows], test_y


def lightgbm():
    from lightgbm import LGBMRegressor

    return LGBMRegressor(
        n_estimators=1500,
        learning_rate=0.025,
        num_leaves=63,
        colsample_bytree=0.6,
        subsample=0.8,
        subsample_freq=1,
        verbose=-1,
    )


def trial(model, X, test_X, y, test_y):
    """The test RMSE, as text."""
    error = rmse(test_y, model.fit(X, y).predict(test_X))
    return f"{error:,.0f}" if error > 100 else f"{error:.4f}"


def accuracy():
    trial(geoknn.GeoKNNRegressor(), *first(500, *california()))
    cases = {
        "California, $100,000": california(),
        "California with 5 noise columns": with_noise(*california()),
        "California, 300 rows": first(300, *california()),
        "King County, log price": priced("king_county", np.log),
        "King County with 5 noise columns": with_noise(*priced("king_county", np.log)),
        "King County, dollars": priced("king_county"),
        "King County, dollars, 300 rows": first(300, *priced("king_county")),
    }
    rows = (
        (name, trial(geoknn.GeoKNNRegressor(), *case), trial(lightgbm(), *case))
        for name, case in cases.items()
    )
    show(["Test RMSE", "geoknn", "LightGBM"], rows)


def speed():
    def row(name, *case):
        models = geoknn.GeoKNNRegressor(), lightgbm()
        ours, theirs = best_times(*(partial(trial, each, *case) for each in models), runs=3)
        return name, duration(ours), against(ours, theirs)

    def one_home(X, test_X, y, _):
        homes = [test_X[row : row + 1] for row in range(300)]
        fitted = [each().fit(X, y) for each in (geoknn.GeoKNNRegressor, lightgbm)]
        times = [[best_time(each.predict, home) for each in fitted] for home in homes]
        ours, theirs = np.median(times, axis=0)
        return "One home a call", duration(ours), against(ours, theirs)

    county = priced("king_county")
    trial(geoknn.GeoKNNRegressor(), *first(500, *county))
    rows = (
        row("Fit and predict, in dollars", *county),
        row("The same, from 300 rows", *first(300, *county)),
        one_home(*county),
    )
    show(["King County", "geoknn", "LightGBM"], rows)


def methods():
    options = {
        "Location alone": {"attributes": []},
        '`scales="standard"`, mean': {"scales": "standard", "method": "mean"},
        **{f"Learned scales, {name}": {"method": name} for name in ("mean", "linear", "kriging")},
    }
    cases = california(), priced("king_county", np.log)
    rows = (
        (name, *(trial(geoknn.GeoKNNRegressor(**each), *case) for case in cases))
        for name, each in options.items()
    )
    show(["Test RMSE", "California", "King County, log price"], rows)


def intervals():
    def row(name, X, test_X, y, test_y):
        estimates, low, high = geoknn.GeoKNNRegressor().fit(X, y).predict_with_interval(test_X).T
        covered = (low <= np.asarray(test_y)) & (np.asarray(test_y) <= high)
        fifths = [part.mean() for part in np.array_split(covered[estimates.argsort()], 5)]
        return (
            name,
            f"{covered.mean():.1%}",
            ", ".join(f"{each:.0%}" for each in fifths),
            f"{low.min():,.2f}",
        )

    cases = {
        "California": california(),
        "King County, dollars": priced("king_county"),
        "King County, dollars, 300 rows": first(300, *priced("king_county")),
    }
    header = ["90% intervals", "Covered", "By fifth of the estimate", "Lowest bound"]
    show(header, (row(name, *case) for name, case in cases.items()))


def raw_paris():
    """Sales as the state publishes them, and later sales of one flat each."""
    raw, later = (
        pd.read_csv(data_folder() / f"sales/paris_2025_{part}.csv", parse_dates=["date"])
        for part in ("raw", "later")
    )
    columns = ["lon", "lat", "area", "rooms", "date"]
    return raw[columns], later[columns], raw.price, later.price


def mistyped(factors, X, test_X, y, test_y):
    """With each factor applied to another 1% of the fitted prices."""
    percentile = np.random.default_rng(0).integers(0, 100, len(y))
    return X, test_X, y * np.append(factors, np.ones(100))[percentile], test_y


def dirty():
    def row(name, X, test_X, y, test_y):
        truth = np.asarray(test_y)
        model = geoknn.GeoKNNRegressor().fit(X, y)
        estimates, low, high = model.predict_with_interval(test_X).T
        kept = geoknn.GeoKNNRegressor(outliers="keep").fit(X, y).predict(test_X)
        errors = (np.median(np.abs(each / truth - 1)) for each in (estimates, kept))
        shares = model.suspect_.mean(), *errors, np.mean((low <= truth) & (truth <= high))
        return name, *(f"{share:.1%}" for share in shares), f"{estimates.min():,.0f}"

    county = first(8000, *priced("king_county"))
    cases = {
        "Paris as published, on later sales": raw_paris(),
        "King County, 8,000 rows": county,
        "The same, with 1% × 20 and 1% at 0": mistyped([20, 0], *county),
    }
    header = ["Sales", "Set aside", "Median error", 'With `"keep"`', "90% intervals cover"]
    show([*header, "Lowest estimate"], (row(name, *case) for name, case in cases.items()))


def later_sales(name):
    """The last 182 days are the test."""
    X = pd.read_parquet(data_folder() / "sales" / f"{name}.parquet")
    y = X.pop("price").astype(float)
    is_later = X.date > X.date.max() - pd.Timedelta(days=182)
    return X[~is_later], X[is_later], y[~is_later], y[is_later]


def later():
    def in_numbers(X):
        X = X.assign(date=(X.date - pd.Timestamp(0)).dt.days)
        return X.astype(dict.fromkeys(X.select_dtypes("string").columns, "category"))

    def row(name, X, test_X, y, test_y):
        truth = np.asarray(test_y)
        estimates, low, high = geoknn.GeoKNNRegressor().fit(X, y).predict_with_interval(test_X).T
        peer = np.exp(lightgbm().fit(in_numbers(X), np.log(y)).predict(in_numbers(test_X)))
        errors = (f"{rmse(np.log(truth), np.log(each)):.4f}" for each in (estimates, peer))
        ratios = (f"{np.median(each / truth):.3f}" for each in (estimates, peer))
        return name, *errors, *ratios, f"{np.mean((low <= truth) & (truth <= high)):.1%}"

    cases = {"Seattle, rising": "seattle", "Paris 2020-2024, falling": "paris_2020_2024"}
    header = ["Later sales", "Log RMSE", "LightGBM's", "Median ratio", "LightGBM's"]
    rows = (row(name, *later_sales(file)) for name, file in cases.items())
    show([*header, "90% intervals cover"], rows)


def categories():
    X, test_X, y, test_y = priced("diamonds")
    one_hot = (pd.get_dummies(part, columns=["clarity"]) for part in (X, test_X))
    cases = {
        "One-hot columns": (None, (*one_hot, y, test_y)),
        "Unordered": ({"clarity": "unordered"}, (X, test_X, y, test_y)),
        "The expert's order": ({"clarity": CLARITY}, (X, test_X, y, test_y)),
        "Learned (the default)": (None, (X, test_X, y, test_y)),
    }

    def row(name, choice, case):
        runs = (
            (geoknn.GeoKNNRegressor(method=method, categories=choice, coordinates=None), rows)
            for method, rows in (("mean", 2000), ("auto", 2000), ("auto", None))
        )
        return name, *(trial(model, *first(rows, *case)) for model, rows in runs)

    header = [
        "Diamonds' clarity: test RMSE, $",
        "Mean, 2,000 rows",
        "Default, 2,000 rows",
        "Default, 43,152 rows",
    ]
    show(header, (row(name, *case) for name, case in cases.items()))


def fit_synthetic(rows):
    random = np.random.default_rng(0)
    X = np.c_[random.uniform([-5, 43], [8, 51], (rows, 2)), random.normal(size=(rows, 8))]
    y = (
        np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1])
        + X[:, 2] * X[:, 3]
        + np.tanh(X[:, 4:]).sum(axis=1) / 3
    )
    geoknn.GeoKNNRegressor().fit(X, y + random.normal(0, 0.3, rows))


def scale():
    def row(rows):
        seconds, peak = process(
            "-c", f"from benchmarks.prices import *; fit_synthetic({rows})", runs=1
        )
        return f"{rows:,}", duration(seconds), f"{seconds / baseline:.1f}", f"{peak:,.0f} MB"

    fit_synthetic(500)
    baseline = best_time(trial, geoknn.GeoKNNRegressor(), *california(), runs=1)
    header = ["Rows, with 8 attributes", "Process that fits", "Times California's", "Peak memory"]
    show(header, map(row, (100_000, 1_000_000)))


if __name__ == "__main__":
    run_parts(accuracy, speed, methods, intervals, dirty, later, categories, scale)
