"""NeighborFeatures against brute force, and against leaks."""

import numpy as np
import pandas as pd
import pytest
from brute_force import geodesics, scatter
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

from geoknn import GeoKNNError, GeoKNNRegressor, GeoKNNWarning, NeighborFeatures


def described(metres, y, k):
    nearest = np.argsort(metres, axis=1)[:, :k]
    distances = np.take_along_axis(metres, nearest, 1)
    return np.column_stack([y[nearest].mean(1), y[nearest].std(1), distances.mean(1)])


def test_features_are_those_of_brute_force():
    known, asked = scatter("city", 200, 0), scatter("city", 30, 1)
    y = 1e9 + np.random.default_rng(0).normal(size=200)
    features = NeighborFeatures([3, 20], kernel="uniform")
    others = geodesics(known, known) + np.diag(np.full(200, np.inf))
    for found, metres in (
        (features.fit_transform(known, y), others),
        (features.transform(asked), geodesics(asked, known)),
    ):
        expected = np.hstack([described(metres, y, k) for k in (3, 20)])
        assert_allclose(found, expected, rtol=0, atol=1e-4)


def test_shares_of_labels():
    known = scatter("city", 100, 0)
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 100)
    features = NeighborFeatures(4, kernel="uniform").set_output(transform="pandas")
    found = features.fit_transform(known, labels)
    nearest = np.argsort(geodesics(known, known), axis=1)[:, 1:5]
    assert list(found) == ["share_a_4", "share_b_4", "share_c_4", "distance_4"]
    assert_allclose(found.share_b_4, (labels[nearest] == "b").mean(axis=1))
    numbered = features.set_params(target_type="labels").fit_transform(known, (labels == "b") * 7)
    assert_allclose(numbered.share_7_4, found.share_b_4)


def test_with_attributes_the_mean_is_the_regressors():
    random = np.random.default_rng(0)
    X = pd.DataFrame(scatter("city", 90, 0), columns=["lon", "lat"]).assign(size=random.random(90))
    y, weights = random.random((2, 90))
    options = {"attributes": ["size"], "scales": {"size": 9000}}
    found = NeighborFeatures(6, **options).fit_transform(X, y, weights)
    assert_allclose(found[:, 0], GeoKNNRegressor(6, **options).fit(X, y, weights).predict())


def test_no_feature_sees_the_target_of_its_row_or_its_group():
    random = np.random.default_rng(0)
    places = scatter("city", 100, 0).repeat(3, axis=0) + random.normal(0, 1e-5, (300, 2))
    y, groups = random.normal(size=300), np.arange(300) // 3
    before = NeighborFeatures().fit_transform(places, y, groups=groups)
    after = NeighborFeatures().fit_transform(places, y + 50 * (groups == 4), groups=groups)
    assert_allclose(after[groups == 4], before[groups == 4])
    assert not np.allclose(after, before)


@pytest.mark.parametrize("spots", [3000, 1000, 30])
def test_noise_cannot_be_learned_from_the_features(spots):
    random = np.random.default_rng(0)
    places, y = np.tile(scatter("city", spots, 0), (3000 // spots, 1)), random.normal(size=3000)
    found = NeighborFeatures().fit_transform(places, y)
    assert max(abs(np.corrcoef(column, y)[0, 1]) for column in found.T) < 0.08


def test_rows_on_a_crowded_spot_are_left_out_in_folds():
    """Or the mean of the others would fall as a row's own value rises, and a tree would read it."""
    places, y = (
        np.tile(scatter("city", 30, 0), (100, 1)),
        np.random.default_rng(0).normal(size=3000),
    )
    means = NeighborFeatures().fit_transform(places, y)[::30, 0]
    assert len(np.unique(means)) == 5
    assert np.corrcoef(means, y[::30])[0, 1] > -0.4


def test_it_works_in_a_column_transformer():
    X = pd.DataFrame(scatter("city", 400, 0), columns=["lon", "lat"], index=range(400, 0, -1))
    X["size"] = np.random.default_rng(0).random(400)
    y = np.sin(60 * X.lon) * np.sin(60 * X.lat) + X["size"]
    columns = ColumnTransformer(
        [("near", NeighborFeatures(3), ["lat", "lon"])], remainder="passthrough"
    )
    found = columns.set_output(transform="pandas").fit_transform(X, y)
    assert list(found) == ["near__mean_3", "near__spread_3", "near__distance_3", "remainder__size"]
    assert found.index.equals(X.index)
    assert_allclose(found.iloc[:, :3], NeighborFeatures(3).fit_transform(X, y))
    pipeline = make_pipeline(columns, HistGradientBoostingRegressor()).fit(X[:300], y[:300])
    assert r2_score(y[300:], pipeline.predict(X[300:])) > 0.5


def test_rows_with_no_place_or_no_target():
    places = [[2, 48], [2.1, 48], [2.11, 48], [np.nan, 48]]
    with pytest.warns(GeoKNNWarning):
        found = NeighborFeatures([1, 9], kernel="uniform").fit_transform(places, [1, 3, np.nan, 5])
    assert_allclose(found[:, 0], [3, 1, 3, np.nan])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": []}, "whole number"),
        ({"n_neighbors": [5, 0]}, "whole number"),
        ({"scales": "learn"}, "scales cannot be"),
        ({"target_type": "labels"}, "300 labels, past the limit"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(GeoKNNError, match=message):
        NeighborFeatures(**options).fit(scatter("city", 300, 0), range(300))
