"""Sales with dates: later estimates, and the price index."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sales_examples import dated_sales, market, sales

from geoknn import GeoKNNError, GeoKNNRegressor, GeoKNNWarning
from geoknn.regression.market import whittaker


@pytest.fixture(scope="module")
def model():
    return GeoKNNRegressor().fit(*dated_sales(4000, 0))


def test_later_sales_follow_the_market(model):
    X, y = dated_sales(2000, 1, start="2023-01-01", days=365)
    found = model.predict_frame(X, interval=0.9)
    assert (found.estimate / y).median() == pytest.approx(1, abs=0.03)  # the market rose by 8%
    assert 0.85 < np.mean((found.low <= y) & (y <= found.high)) < 0.96


def test_a_date_long_after_the_last_sale_is_marked_and_less_sure(model):
    homes = sales(1, 1)[0].loc[[0, 0]].assign(date=pd.to_datetime(["2023-03-01", "2027-01-01"]))
    with pytest.warns(GeoKNNWarning, match="'date' far past the fitted range"):
        found = model.predict_frame(homes, interval=0.9)
    assert found.status.tolist() == ["ok", "extrapolated"]
    soon, late = np.log(found.high / found.low)
    assert late > 2 * soon
    assert 1 < found.estimate.iloc[1] / found.estimate.iloc[0] < 1.15


def test_places_with_no_date_are_valued_at_the_last_sale(model):
    homes = sales(20, 1)[0]
    with pytest.warns(GeoKNNWarning, match="no 'date'.* 2022-12-31: 20"):
        undated = model.predict(homes)
    assert_allclose(undated, model.predict(homes.assign(date="2022-12-31")))
    assert "date" not in homes


def test_the_index_follows_the_market_and_not_what_was_sold(model):
    index = model.price_index()
    days = pd.Series(pd.date_range("2020-01-01", "2022-12-31"))
    truth = market(days).groupby(days.dt.to_period("Q")).mean()
    assert index.index.equals(truth.index)
    assert index.price_index.iloc[0] == 100
    assert_allclose(index.price_index / index.price_index.mean(), truth / truth.mean(), rtol=0.025)
    X, y = dated_sales(4000, 0)
    assert index.sales.tolist() == X.groupby(X.date.dt.to_period("Q")).size().tolist()
    assert y[X.date > "2022-10"].median() > 2 * y[X.date < "2020-04"].median()


def test_stray_dates_and_an_older_column_are_not_the_last_sale():
    X, y = dated_sales(300, 0)
    X.insert(2, "built", X.date - pd.to_timedelta(X.index * 50 + 400, "D"))
    X.loc[:1, "date"] = pd.to_datetime(["1900-01-01", "2024-05-01"])
    model = GeoKNNRegressor(method="mean").fit(X, y)
    assert model.date_ == "date"
    assert model.price_index("year").index.astype(str).tolist() == ["2020", "2021", "2022"]


def test_an_index_needs_dates_and_a_known_period(model):
    with pytest.raises(GeoKNNError, match="needs a date"):
        GeoKNNRegressor(3, scales="standard").fit(*sales(30, 0)).price_index()
    with pytest.raises(GeoKNNError, match="Did you mean 'month'"):
        model.price_index("months")


def test_the_smoother_leaves_each_value_out_as_a_refit_would():
    random = np.random.default_rng(0)
    step, weights = random.integers(0, 12, 300), random.uniform(0.5, 2, 300)
    values = np.sin(step) + random.normal(0, 0.1, 300)  # so rough that the least penalty wins
    levels, left_out = whittaker(step, values, weights, 12)
    assert np.corrcoef(levels, np.sin(np.arange(12)))[0, 1] > 0.99
    for row in range(5):
        without, _ = whittaker(step, values, weights * (np.arange(300) != row), 12)
        assert left_out[row] == pytest.approx(without[step[row]])


def test_a_date_that_follows_the_sales_moves_with_it():
    X, y = dated_sales(1000, 0)
    X["registered"] = X.date + pd.to_timedelta(np.random.default_rng(0).integers(1, 30, 1000), "D")
    model = GeoKNNRegressor().fit(X.rename(columns={"date": "sold"}), y)
    assert model.date_ == "sold"
    assert model.price_index("year").price_index.tolist() == pytest.approx([100, 110.5, 122], abs=4)
    homes = X[:200].rename(columns={"date": "sold"})
    early, late = (
        model.predict_frame(model.as_of(homes, day)) for day in ("2020-07-01", "2022-07-01")
    )
    assert (late.estimate / early.estimate).median() == pytest.approx(1.22, abs=0.05)
    listed = model.explain(homes[:1], top=3).dropna(subset="row")
    assert listed.registered.tolist() == X.registered[listed.row].tolist()


def test_dates_may_be_text_or_zoned_and_a_blank_one_is_the_last():
    X, y = dated_sales(300, 0)
    forms = X.date, X.date.astype(str), X.date.dt.tz_localize("Europe/Paris")
    models = [GeoKNNRegressor(method="mean").fit(X.assign(date=form), y) for form in forms]
    for model in models[1:]:
        pd.testing.assert_frame_equal(model.price_index(), models[0].price_index())
    with pytest.warns(GeoKNNWarning, match="no 'date'"):
        blank = model.predict(X.assign(date=pd.NaT))
    assert_allclose(blank, model.predict(X.assign(date=X.date.max())))
