from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from brute_force import geodesics, scatter
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sales_examples import dated_sales, sales
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from geoknn import (
    CentroidClassifier,
    GeoKNNClassifier,
    GeoKNNError,
    GeoKNNRegressor,
    GeoKNNWarning,
    SpatialKFold,
    evaluate,
)


@pytest.mark.parametrize("kind", ["city", "globe", "pole", "antimeridian", "clusters"])
def test_every_row_is_tested_once_and_folds_are_balanced(kind):
    tests = [test for _, test in SpatialKFold().split(scatter(kind, 600, 0))]
    assert_array_equal(np.sort(np.concatenate(tests)), np.arange(600))
    assert min(map(len, tests)) > 90


def test_the_buffer_removes_just_the_rows_near_a_test_row():
    places = scatter("city", 300, 0)
    metres = geodesics(places, places)
    for train, test in SpatialKFold(block_size=5000, buffer=800).split(places):
        assert_array_equal(train, np.flatnonzero(metres[test].min(axis=0) > 800))


def test_too_few_blocks_are_refused():
    with pytest.raises(GeoKNNError, match="too few for 5 folds"):
        list(SpatialKFold(block_size=1e6).split(scatter("city", 50, 0)))


def test_blocks_are_harder_than_random_folds_and_attributes_help():
    X = pd.DataFrame(scatter("city", 600, 0), columns=["lon", "lat"])
    X["size"] = np.random.default_rng(1).normal(size=600)
    y = np.sin(60 * X.lon) + 0.5 * X["size"]
    model = GeoKNNRegressor(8, scales={"size": 1500})
    table = evaluate(model, X, y)
    errors = table.set_index(["model", "folds"]).rmse
    assert errors["GeoKNNRegressor", "random"] < 0.9 * errors["GeoKNNRegressor", "spatial"]
    assert errors["GeoKNNRegressor", "random"] < 0.7 * errors["location alone", "random"]
    plain = cross_val_predict(DummyRegressor(), X, y, cv=SpatialKFold(buffer="auto"))
    assert errors["global mean", "spatial"] == pytest.approx(np.sqrt(np.mean((plain - y) ** 2)))
    assert_frame_equal(evaluate(model, X[::-1], y[::-1]), table)


def test_a_pipeline_scores_as_its_estimator_does():
    places, weights = scatter("city", 200, 0), np.arange(200) % 5 + 1
    plain, piped = (
        evaluate(model, places, places[:, 0], weights).rmse
        for model in (GeoKNNRegressor(4), make_pipeline(GeoKNNRegressor(4)))
    )
    assert_allclose(plain, piped)
    assert plain[0] != evaluate(GeoKNNRegressor(4), places, places[:, 0]).rmse[0]


def test_classifiers_are_scored_beside_the_commonest_label():
    places = scatter("city", 400, 0)
    labels = np.where(places[:, 0] > 2.37, "east", "west")
    table = evaluate(CentroidClassifier(), places, labels).set_index(["model", "folds"])
    assert table.accuracy["CentroidClassifier", "random"] > 0.9
    assert table.accuracy["commonest label", "random"] == pytest.approx((labels == "west").mean())
    assert table.balanced_accuracy["commonest label", "random"] == 0.5


class Spy(DummyRegressor):
    """Notes which rows each fold fits and which it tests."""

    folds: ClassVar[list] = []

    def fit(self, X, y):
        self.fitted_ = X
        return super().fit(X, y)

    def predict(self, X):
        self.folds.append((self.fitted_, X))
        return super().predict(X)


def test_with_dates_later_sales_come_first_and_no_fold_splits_a_group():
    X, y = dated_sales(300, 0)
    deed = np.random.default_rng(0).integers(0, 250, 300)
    Spy.folds.clear()
    table = evaluate(Spy(), X, y, groups=deed)
    assert table.folds[:3].tolist() == ["later", "random", "spatial"]
    assert table.rows[:3].tolist() == [90, 300, 300]
    assert all(fitted.date.max() < tested.date.min() for fitted, tested in Spy.folds[:3])
    assert not any(set(deed[a.index]) & set(deed[b.index]) for a, b in Spy.folds)


def test_a_valuers_measures_match_a_plain_calculation_for_any_cv():
    X, y = sales(400, 0)
    y[3] = np.nan
    model, cv = GeoKNNRegressor(8, scales={"size": 200, "kind": 9000, "door": 0}), KFold(3)
    with pytest.warns(GeoKNNWarning, match="no place"):
        found = evaluate(model, X, y, cv=cv).iloc[0]
    with pytest.warns(GeoKNNWarning, match="no place"):
        parts = [model.fit(X.loc[a], y[a]).predict_frame(X.loc[b], 0.9) for a, b in cv.split(X)]
    held = pd.concat(parts).assign(y=y).dropna()
    ratios = held.estimate / held.y
    expected = {
        "rows": 399,
        "median_error_pct": 100 * (ratios - 1).abs().median(),
        "within_10_pct": 100 * ratios.between(0.9, 1.1).mean(),
        "within_20_pct": 100 * ratios.between(0.8, 1.2).mean(),
        "median_ratio": ratios.median(),
        "cod": 100 * (ratios - ratios.median()).abs().mean() / ratios.median(),
        "prd": ratios.mean() / (held.estimate.sum() / held.y.sum()),
        "coverage_pct": 100 * held.y.between(held.low, held.high).mean(),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert "cod" not in evaluate(model, X, y.fillna(0) - 50, cv=2)


def test_splitters_get_the_groups_and_a_bad_one_is_named():
    X, y = sales(60, 0)
    table = evaluate(DummyRegressor(), X, y, cv=LeaveOneGroupOut(), groups=X["kind"])
    assert table.rows[0] == 60
    with pytest.raises(GeoKNNError, match="cv cannot split these rows"):
        evaluate(DummyRegressor(), X, y, cv=LeaveOneGroupOut())


@pytest.mark.parametrize("model", [GeoKNNRegressor(1), GeoKNNClassifier(1)])
def test_repeated_rows_do_not_flatter_a_check(model):
    noise = np.random.default_rng(1).integers(0, 2, 200).repeat(3)
    found = evaluate(model, scatter("city", 200, 0).repeat(3, axis=0), noise, cv=5).iloc[0]
    assert found.get("r2", 0) <= 0
    assert found.get("accuracy", 0) < 0.6


def test_typos_are_fitted_but_not_scored():
    X, y = sales(500, 0)
    model = GeoKNNRegressor(attributes=[])
    clean = evaluate(model, X, y, cv=3).iloc[0]
    y[:5] *= 1000
    with pytest.warns(GeoKNNWarning, match="mae_all: 5"):
        assert evaluate(model, X, y, cv=3).rmse[0] == pytest.approx(clean.rmse, rel=0.05)


def test_districts_that_come_with_a_splitter_are_not_one_sale_each():
    X, y = sales(200, 0)
    district = X["kind"].where(X.index > 0)
    splits = list(GroupKFold(3).split(X, groups=district.fillna("none")))
    model = make_pipeline(FunctionTransformer(), GeoKNNRegressor(4, attributes=[]))
    given, listed = (
        evaluate(model, X, y, cv=GroupKFold(3), groups=district),
        evaluate(model, X, y, cv=splits),
    )
    assert_frame_equal(given, listed)
    assert given.coverage_pct[0] > 50
