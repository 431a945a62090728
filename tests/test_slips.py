"""Slips that a new user makes in Python get a message that names the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geoknn
from geoknn import GeoKNNClassifier, GeoKNNError, GeoKNNRegressor, GeoKNNWarning

PARIS = geoknn.datasets.load_paris()
PLACE = [[2.35, 48.86]]


@pytest.fixture
def sales():
    lon, lat, noise = np.random.default_rng(0).uniform(0, 1, (3, 600))
    return pd.DataFrame({"lon": lon, "lat": lat, "price": (300 * noise).astype(int)})


@pytest.mark.parametrize("name", ["P14_POP", "population", "totalPop", "nb_menages", "Households"])
def test_a_count_with_no_kind_gets_a_notice(name):
    areas = PARIS.assign(**{name: PARIS.population_2023})
    with pytest.warns(GeoKNNWarning, match="looks like a count.*kind='count'"):
        unsaid = geoknn.smooth(areas, name, PLACE)
    assert unsaid.equals(geoknn.smooth(areas, name, PLACE, kind="average"))


@pytest.mark.parametrize("name", ["pop_density", "jobs_per_km2", "median_total", "county", "y"])
def test_other_names_get_none(name):
    geoknn.AreaSmoother().fit(PARIS, PARIS.population_2023.rename(name))


def test_intervals_past_100_ask_for_bounds():
    y = pd.Series(np.tile([20, 90, 60, 40], 5), name="active")
    with pytest.warns(GeoKNNWarning, match=r"interval.*bounds=\(0, 100\)"):
        assert (
            geoknn.AreaSmoother().fit(PARIS, y).predict_interval(PARIS.representative_point()).max()
            > 100
        )
    bounded = geoknn.AreaSmoother(bounds=(0, 100)).fit(PARIS, y)
    assert bounded.predict_interval(PARIS.representative_point()).max() == 100
    assert geoknn.compare_map(PARIS.assign(active=y), "active").picture.views[0].intervals


def test_a_notice_says_what_each_area_lacks():
    y, people = PARIS.population_change.mask(PARIS.index < 2), 1.0 * (PARIS.index != 5)
    with pytest.warns(GeoKNNWarning) as caught:
        geoknn.AreaSmoother().fit(PARIS, y, people)
    assert [str(each.message)[:23] for each in caught] == [
        "2 area(s) lack a value ",
        "1 area(s) have no popul",
    ]


@pytest.mark.parametrize("argument", ["y", "sample_weight", "groups"])
@pytest.mark.parametrize(
    "fit",
    [
        GeoKNNRegressor(3).fit,
        GeoKNNClassifier(3).fit,
        geoknn.NeighborFeatures(3).fit_transform,
        lambda X, **columns: geoknn.evaluate(GeoKNNRegressor(3), X, **columns),
    ],
)
def test_an_index_in_another_order_gets_one_notice(sales, fit, argument):
    X = sales[["lon", "lat"]].sort_values("lon")
    column = 1 + sales.price % 50
    with pytest.warns(GeoKNNWarning, match=f"{argument} has the index of X") as caught:
        fit(X, **{"y": column.loc[X.index], argument: column})
    assert len(caught) == 1


def test_the_tables_own_column_settles_the_order(sales):
    model, ordered = GeoKNNRegressor(3, attributes=[]), sales.sort_values("lon")
    with pytest.raises(GeoKNNError, match=r"y.loc\[X.index\]"):
        model.fit(ordered, sales.price)
    model.fit(ordered, ordered.price.reset_index(drop=True))
    model.fit(sales[100:], sales.price[100:].reset_index(drop=True))


def test_areas_in_another_order():
    backward = PARIS[::-1]
    with pytest.warns(GeoKNNWarning, match="sample_weight has the index of areas"):
        geoknn.AreaSmoother().fit(
            backward, backward.population_change, backward.geometry.to_crs(2154).area[::-1]
        )
    geoknn.smooth(backward, "population_2023", PLACE, per="population_2017", bounds=(0, None))


def test_names_in_place_of_tables_and_columns(sales):
    model = GeoKNNRegressor(3, attributes=[]).fit(sales, sales.price)
    for call in (
        lambda: geoknn.smooth(PARIS, "population_change", "a.csv"),
        lambda: geoknn.join(PARIS, "a.csv", "code"),
        lambda: model.predict(Path("a.csv")),
    ):
        with pytest.raises(GeoKNNError, match=r"geoknn.read\('a.csv'\)"):
            call()
    with pytest.raises(GeoKNNError, match=r"y must be the column.*table\['price'\]"):
        model.fit(sales, "price")
    with pytest.raises(GeoKNNError, match=r"holds 'ns'.*geoknn.read"):
        model.fit(sales, ["ns", *sales.price[1:]])


def test_amounts_as_labels_get_a_notice_and_postcodes_none(sales):
    model = GeoKNNClassifier(3, attributes=[])
    with pytest.warns(GeoKNNWarning, match="geoknn predict"):
        model.fit(sales, sales.price)
    model.fit(sales, (100 * (15 * sales.lon // 1) + 15 * sales.lat // 1).astype(int))
    model.fit(sales, sales.index)


def test_labels_that_occur_once_cannot_come_from_the_others():
    model = GeoKNNClassifier(3, attributes=[]).fit(PARIS, PARIS.name)
    with pytest.warns(GeoKNNWarning, match="20 of the 20 rows"):
        assert (model.predict() != PARIS.name).all()
    with pytest.warns(GeoKNNWarning, match="20 of the 20 rows"):
        geoknn.evaluate(model, PARIS, PARIS.name)


def test_the_check_also_scores_the_suspects(sales):
    X, y = sales[["lon", "lat"]], 1000 + 500 * sales.lon + sales.price / 10
    y[:3] *= 100
    folds = [(np.arange(1, 600, 2), np.arange(0, 600, 2))]
    with pytest.warns(GeoKNNWarning, match="rmse_all"):
        found = geoknn.evaluate(GeoKNNRegressor(), X, y, cv=folds).iloc[0]
    with pytest.warns(GeoKNNWarning, match="suspect"):
        errors = GeoKNNRegressor().fit(X[1::2], y[1::2]).predict(X[::2]) - y[::2]
    assert found.rmse_all == pytest.approx((errors**2).mean() ** 0.5)
    assert found.mae_all == pytest.approx(errors.abs().mean())
    assert found.rmse < found.rmse_all / 100


SHARES = np.linspace(0.1, 0.4, 20)


@pytest.mark.parametrize(
    ("name", "options", "most"),
    [
        ("managers_share", {}, 40),
        ("managers", {"bounds": (0, 1)}, 40),
        ("managers_share", {"bounds": (0, 100)}, 0.4),
        ("managers_share", {"multiplier": 2}, 0.8),
        ("managers_share", {"multiplier": 100}, 40),
    ],
)
def test_a_share_is_mapped_in_percent(name, options, most):
    page = geoknn.compare_map(PARIS.assign(**{name: SHARES}), name, units="%", **options)
    assert page.picture.views[0].left.fills.max() == pytest.approx(most)


def test_what_may_be_a_share_gets_a_notice():
    with pytest.warns(GeoKNNWarning, match="multiplier=100"):
        geoknn.compare_map(PARIS.assign(managers=SHARES), "managers", units="%")


def test_a_share_at_points_is_mapped_in_percent(sales):
    X, y = sales[["lon", "lat"]], (0.1 + 0.3 * sales.lon).rename("share")
    model = GeoKNNRegressor(4).fit(X, y)
    picture = geoknn.estimate_map(model, X, y, units="%").picture
    right = picture.views[0].right
    assert right.values == pytest.approx(100 * model.predict())
    assert np.nansum(picture.comparables.contributions, axis=1) == pytest.approx(right.values)
    assert picture.surface([0.5], [0.5]).item() == pytest.approx(25, abs=1)


@pytest.mark.parametrize("slip", ["NORD-EST É", "nord-est é.", "nord-est  é", "nord-est e\u0301"])
def test_one_label_in_two_spellings_gets_a_notice(slip):
    places = [[2.3, 48.8], [2.4, 48.8], [2.3, 48.9]]
    with pytest.warns(GeoKNNWarning, match="1 name.s. have several spellings"):
        model = GeoKNNClassifier(1).fit(places, ["nord-est é", slip, "sud"])
    assert len(model.classes_) == 3


@pytest.mark.parametrize("place", [{"lon": 2, "lat": 48}, [{"lon": 2, "lat": 48}]])
def test_a_place_as_a_dict_is_told_to_be_a_frame(place):
    model = GeoKNNRegressor(1).fit([[2, 48], [3, 48]], [1, 2])
    with pytest.raises(GeoKNNError, match=r"pandas\.DataFrame"):
        model.predict(place)
