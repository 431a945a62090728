"""Intervals hold the share of values that they say."""

import numpy as np
import pandas as pd
import pytest
from brute_force import scatter
from numpy.testing import assert_allclose
from sales_examples import sales

from geoknn import GeoKNNRegressor


@pytest.fixture(scope="module")
def model():
    return GeoKNNRegressor().fit(*sales(1000, 0))


def test_intervals_cover_at_every_price(model):
    X, y = sales(4000, 1)
    estimates, low, high = model.predict_with_interval(X, 0.9).T
    covered = (low <= y) & (y <= high)
    assert 0.87 < covered.mean() < 0.94
    assert covered.groupby(pd.qcut(estimates, 5)).mean().min() > 0.85
    assert_allclose(estimates, model.predict(X))
    assert low.min() > 0


@pytest.mark.filterwarnings("ignore:.*past the fitted range")
def test_intervals_allow_for_learning_on_few_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(2060, 8))
    y = X[:, 0] + random.normal(size=2060)
    low, high = (
        GeoKNNRegressor(coordinates=None).fit(X[:60], y[:60]).predict_interval(X[60:], 0.8).T
    )
    assert ((low <= y[60:]) & (y[60:] <= high)).mean() > 0.74


def test_intervals_widen_where_neighbours_disagree_or_are_far():
    places = scatter("city", 3000, 0)
    places = places[np.abs(places - [2.3, 48.9]).max(axis=1) > 0.02]
    y = np.random.default_rng(1).normal(0, np.where(places[:, 0] > 2.35, 3, 0.3))
    model = GeoKNNRegressor(32).fit(places, y)
    calm, noisy, hole = np.ptp(
        model.predict_interval([[2.3, 48.8], [2.4, 48.8], [2.3, 48.9]]), axis=1
    )
    assert noisy > 4 * calm
    predictions = np.array([[0, 0.3, 500], [0, 0.3, 5000]])
    assert np.diff(np.ptp(model._intervals.calibrate()[1].interval(predictions, 0.9), axis=1)) > 0
    assert hole < noisy
