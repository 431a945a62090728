"""Rows that are one sale are left out together, and count once."""

import numpy as np
import pandas as pd
import pytest
from brute_force import geodesics, scatter
from numpy.testing import assert_allclose, assert_array_equal
from sales_examples import dated_sales, sales

from geoknn import GeoKNNClassifier, GeoKNNError, GeoKNNRegressor, GeoKNNWarning
from geoknn.features.groups import with_repeats_grouped
from geoknn.features.training import TrainingSet
from geoknn.neighbors.positions import Positions


def parcels(count, rows, spread):
    """Prices that are pure noise, each on several rows that lie `spread` degrees apart."""
    random = np.random.default_rng(1)
    sale = np.arange(count).repeat(rows)
    places = scatter("city", count, 0)[sale] + random.normal(0, spread, (len(sale), 2))
    return places, random.normal(300, 30, count)[sale], sale


def test_rows_that_only_share_a_blend_are_not_taken_for_repeats():
    lon, lat = np.random.default_rng(0).uniform(10, 11, (2, 5000))
    lon[:2], lat[:2] = (np.pi, 0), (0, 1)
    rows = np.arange(5000)
    training = TrainingSet([], Positions(lon, lat), np.zeros(5000), np.ones(5000), rows, rows)
    assert with_repeats_grouped(training, False) is training
    lon[1], lat[1] = np.pi, 0
    assert with_repeats_grouped(training, False) is not training


def test_a_table_appended_to_itself_gives_the_same_model():
    (X, y), (homes, _) = sales(400, 0), sales(50, 1)
    once = GeoKNNRegressor().fit(X, y)
    twice = GeoKNNRegressor().fit(pd.concat([X, X]), pd.concat([y, y]))
    assert_allclose(twice.predict_with_interval(homes), once.predict_with_interval(homes))
    assert_allclose(twice.predict(), np.tile(once.predict(), 2))


@pytest.mark.parametrize("spread", [0, 1e-4], ids=["one spot", "parcels"])
@pytest.mark.parametrize("with_attributes", [False, True])
def test_no_row_sees_the_price_of_its_own_sale(spread, with_attributes):
    places, y, sale = parcels(300, 3, spread)
    X = pd.DataFrame(places, columns=["lon", "lat"])
    if with_attributes:  # the street's name could give a price away too
        X = X.assign(floor=np.arange(900) % 3, street=(sale // 2).astype(str))
    model = GeoKNNRegressor().fit(X, y, groups=sale if spread else None)
    assert np.corrcoef(model.predict(), y)[0, 1] < 0.15
    why = model.explain()
    assert not (sale[why.place] == sale[why.row]).any()
    new_places, new_y, _ = parcels(2000, 1, 0.01)
    new = X.sample(2000, replace=True, random_state=0)
    low, high = model.predict_interval(new.assign(lon=new_places[:, 0], lat=new_places[:, 1])).T
    assert 0.84 < np.mean((low <= new_y) & (new_y <= high)) < 0.96


def test_groups_are_left_out_and_weighed_as_brute_force_does():
    random, places = np.random.default_rng(0), scatter("city", 60, 0)
    y, ids = random.normal(size=60), random.choice([*"abcdefghij", None], 60)
    groups = np.where(pd.isna(ids), np.arange(60).astype(str), ids)
    shares = 1 / pd.Series(groups).map(pd.Series(groups).value_counts()).to_numpy()
    metres = np.where(groups[:, None] == groups, np.inf, geodesics(places, places))
    nearest = metres.argsort(axis=1)[:, :5]
    model = GeoKNNRegressor(5, kernel="uniform").fit(places, y, groups=ids)
    assert_allclose(model.predict(), np.average(y[nearest], axis=1, weights=shares[nearest]))


def test_a_block_of_flats_sold_together_pulls_like_one_sale():
    places, y, _ = parcels(200, 1, 0)
    many = np.r_[np.arange(200), [0] * 50]
    once, repeated = (GeoKNNRegressor(8).fit(places[r], y[r]) for r in (np.arange(200), many))
    assert_allclose(repeated.predict(places), once.predict(places))


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, level: random.random(len(level)) < level,
        lambda random, level: random.random(len(level)) < level / 50,
        lambda random, level: random.poisson(20 * level),
        lambda random, level: np.minimum(random.normal(level), 0.8),
    ],
    ids=["shares", "rare events", "counts", "capped"],
)
def test_values_that_repeat_by_chance_all_count(draw):
    random, towns = np.random.default_rng(0), scatter("city", 60, 0)
    town = np.arange(60).repeat(20)
    y = draw(random, random.uniform(0.1, 0.9, 60)[town]).astype(float)
    model = GeoKNNRegressor(1).fit(towns[town], y)
    assert_allclose(model.predict(towns), pd.Series(y).groupby(town).mean(), rtol=0.01)


@pytest.mark.parametrize("spread", [0, 1e-4], ids=["one spot", "parcels"])
def test_a_classifier_leaves_groups_out_too(spread):
    places, y, sale = parcels(300, 3, spread)
    model = GeoKNNClassifier().fit(places, y > 300, groups=sale if spread else None)
    assert np.mean(model.predict() == (y > 300)) < 0.6


def test_mixed_labels_at_one_postcode_still_vote_for_each_other():
    random, postcodes = np.random.default_rng(0), scatter("city", 40, 0)
    postcode = np.arange(40).repeat(25)
    labels = (random.random(40) < 0.5)[postcode] ^ (random.random(1000) < 0.15)
    assert np.mean(GeoKNNClassifier().fit(postcodes[postcode], labels).predict() == labels) > 0.8


@pytest.mark.parametrize("method", ["auto", "linear", "kriging"])
@pytest.mark.parametrize("groups", [1, 2, 9])
def test_very_few_groups_are_enough(method, groups):
    X, y = sales(90, 0)
    model = GeoKNNRegressor(method=method).fit(X, y, groups=np.arange(90) % groups)
    assert np.isfinite(model.predict(X)).all()
    assert np.isnan(model.predict()).all() == (groups == 1)


def test_fitted_rows_are_recognised_in_any_order_and_left_out():
    X, y = sales(300, 0)
    X.loc[::9, "size"] = np.nan
    ids = np.arange(300) // 2
    model = GeoKNNRegressor(6, scales="standard").fit(X, y, groups=ids)
    order = np.argsort(y.to_numpy())[:100]
    part = X.iloc[order].round({"lon": 6, "lat": 6})
    assert_array_equal(model.find_rows(part, y.iloc[order]), order)
    by_id = model.find_rows(part, groups=ids[order].astype(str))
    assert_array_equal(by_id, order)
    assert (model.find_rows(part, y.iloc[order] + 1, ids[order] + 1000) == -1).all()
    found = model.predict_frame(X.iloc[order], leave_out=order)
    assert_allclose(found.estimate, model.predict()[order])


def test_groups_and_rows_of_the_wrong_shape_are_refused():
    X, y = sales(30, 0)
    with pytest.raises(GeoKNNError, match="groups needs one id for each of the 30 rows"):
        GeoKNNRegressor(3).fit(X, y, groups=[1, 2])
    with pytest.raises(GeoKNNError, match="leave_out needs a whole number from -1 to 29"):
        GeoKNNRegressor(3).fit(X, y).predict_frame(X[:1], leave_out=[30])


def test_a_huge_group_is_refused_unless_it_is_copies():
    places, y, _ = parcels(5100, 1, 0)
    with pytest.raises(GeoKNNError, match="Row 51 is in a group of 5,050"):
        GeoKNNRegressor().fit(places, y, groups=np.minimum(np.arange(5100), 50))
    spot = np.arange(4).repeat(6000)
    with pytest.warns(GeoKNNWarning, match="no other has"):
        assert (GeoKNNClassifier(1).fit(places[spot], spot).predict() != spot).all()


@pytest.mark.parametrize("placeholder", ["unknown", " ", 0])
def test_a_placeholder_is_no_id(placeholder):
    places, y, _ = parcels(100, 1, 0)
    ids = np.array([placeholder] * 60 + [*range(1, 41)], dtype=object)
    plain = GeoKNNRegressor(5).fit(places, y).predict()
    assert_allclose(GeoKNNRegressor(5).fit(places, y, groups=ids).predict(), plain)


@pytest.mark.filterwarnings("ignore:Places with no 'date'")
def test_a_fitted_sale_is_recognised_without_its_date_or_without_its_price():
    X, y = dated_sales(100, 0)
    model = GeoKNNRegressor(6, scales="standard").fit(X, y)
    rounded = X.round({"lon": 5, "lat": 5})
    assert_array_equal(model.find_rows(rounded.drop(columns="date"), y), np.arange(100))
    assert_array_equal(model.find_rows(rounded), np.arange(100))
    assert (model.find_rows(X.drop(columns="date")) == -1).all()
