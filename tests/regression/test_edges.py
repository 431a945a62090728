"""Homes that are unlike the fitted ones, and rows that are not where the data is."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from brute_force import scatter
from numpy.testing import assert_allclose
from sales_examples import sales

import geoknn
from geoknn import GeoKNNClassifier, GeoKNNError, GeoKNNRegressor, GeoKNNWarning


@pytest.fixture(scope="module")
def model():
    """Fitted to homes of 35 to 90 m² alone."""
    X, y = sales(3000, 0)
    usual = X["size"].between(35, 90)
    return GeoKNNRegressor().fit(X[usual], y[usual])


def covered(frame, y):
    return np.mean((frame.low <= y) & (y <= frame.high))


@pytest.mark.parametrize("sizes", [(100, 135), (23, 31)], ids=["larger", "smaller"])
def test_homes_past_the_range_follow_the_trend_and_are_less_sure(model, sizes):
    X, y = sales(4000, 1)
    past = X["size"].between(*sizes)
    found = model.predict_frame(X[past], interval=0.9)
    at_the_end = model.predict_frame(X[past].assign(size=X["size"].clip(36, 89)), interval=0.9)
    assert set(found.status) == {"extrapolated"}
    assert set(at_the_end.status) == {"ok"}
    assert (found.estimate / y[past]).median() == pytest.approx(1, abs=0.07)
    assert abs((at_the_end.estimate / y[past]).median() - 1) > 0.15
    assert (found.high / found.low).median() > 1.1 * (at_the_end.high / at_the_end.low).median()
    assert covered(found, y[past]) > 0.88


def test_a_trend_is_followed_only_some_way_and_without_a_jump(model):
    homes = sales(1, 1)[0].loc[[0] * 4].assign(size=[89.9, 90.1, 900, 9000])
    with pytest.warns(GeoKNNWarning, match="'size' far past the fitted range.*: 2"):
        estimate, _, high = model.predict_with_interval(homes).T
    assert estimate[1] == pytest.approx(estimate[0], rel=0.02)
    assert estimate[3] < 4 * estimate[0]
    assert high[2] > 10 * estimate[0]


@pytest.mark.parametrize("missing", [["size"], ["kind"], ["size", "kind"], ["door"]])
def test_a_missing_attribute_widens_the_interval_if_it_matters(model, missing):
    X, y = sales(3000, 1)
    X, y = X[X["size"].between(35, 90)], y[X["size"].between(35, 90)]
    whole = model.predict_frame(X, interval=0.9)
    found = model.predict_frame(X.assign(**dict.fromkeys(missing)), interval=0.9)
    assert 0.86 < covered(found, y) < 0.96
    widening = (found.high - found.low).median() / (whole.high - whole.low).median()
    assert widening < 1.1 if missing == ["door"] else widening > 1.5


@pytest.mark.parametrize(
    "numbers",
    [np.arange(200), np.random.default_rng(0).permutation(900)[:200] + 1e6, np.arange(200) // 2],
    ids=["in order", "a shuffled sample", "one for each deed"],
)
def test_a_running_number_is_refused_unless_named(numbers):
    X, y = sales(200, 0)
    X = X.assign(number=numbers, size=X["size"].round())
    with pytest.raises(GeoKNNError, match="'number' looks like a running number"):
        GeoKNNRegressor(3, scales="standard").fit(X, y)
    named = GeoKNNRegressor(3, scales="standard", attributes=["size", "number"]).fit(X, y)
    assert named.attributes_ == ["size", "number"]


@pytest.mark.parametrize("crs", [4326, 2154])
def test_failed_geocodes_have_no_place(crs):
    places = gpd.GeoSeries.from_xy(*scatter("city", 200, 0).T, crs=4326).to_crs(crs)
    labels = np.where(np.arange(200) % 2, "odd", "even")
    clean = GeoKNNClassifier(3).fit(places[2:], labels[2:])
    places[:2] = gpd.GeoSeries.from_xy([0, 0], [0, 0], crs=crs)
    with pytest.warns(GeoKNNWarning, match="at 0,0|no place"):
        model = GeoKNNClassifier(3).fit(places, labels)
    with pytest.warns(GeoKNNWarning, match="at 0,0|no place"):
        assert model.predict_frame(places[:3]).status.tolist() == ["no_place", "no_place", "ok"]
    assert_allclose(model.footprint().points(), clean.footprint().points())


@pytest.mark.parametrize("step", [0.01, 1, 20])
def test_zero_zero_is_a_place_among_others(step):
    grid = step * np.indices((4, 4)).reshape(2, -1).T
    assert GeoKNNRegressor(1).fit(grid, np.arange(16)).predict([[0, 0]]) == 0


@pytest.mark.parametrize("rows", [10, 100])
def test_a_stray_row_does_not_switch_off_the_distance_guards(rows):
    places = scatter("city", rows, 0)
    places[0] = -70, 10
    areas = pd.DataFrame(places, columns=["lon", "lat"]).assign(v=np.arange(rows))
    asked = [places[1], [10, 50], [-30, 30]]
    with pytest.warns(GeoKNNWarning, match="extrapolations: 2"):
        found = GeoKNNRegressor(3).fit(places, areas.v).predict_frame(asked)
    assert found.status.tolist() == ["ok", "extrapolated", "extrapolated"]
    with pytest.warns(GeoKNNWarning, match="from every area"):
        smoothed = geoknn.smooth(areas, "v", asked)
    assert smoothed.v_status.tolist() == ["inside", "too_far", "too_far"]


@pytest.mark.filterwarnings("ignore::geoknn.GeoKNNWarning")
def test_a_typo_does_not_stretch_the_range_nor_a_zero_the_interval():
    X, y = sales(400, 0)
    X.loc[0, "size"] = 999_999
    model = GeoKNNRegressor(outliers="keep").fit(X, y)
    found = model.predict_frame(X.loc[[1, 1]].assign(size=[600, 0]), interval=0.9)
    assert found.status.tolist() == ["extrapolated"] * 2
    assert found.high.iloc[1] < 2 * y.median()


def test_a_stray_row_does_not_shrink_the_regions_to_a_dot():
    places = scatter("city", 300, 0)
    labels = np.where(places[:, 0] > 2.35, "east", "west")
    clean = geoknn.regions(GeoKNNClassifier(5).fit(places, labels)).area_km2.sum()
    places[0] = places[0, ::-1].copy()
    with pytest.warns(GeoKNNWarning, match="outside the default outline: 1"):
        drawn = geoknn.regions(GeoKNNClassifier(5).fit(places, labels))
    assert drawn.area_km2.sum() == pytest.approx(clean, rel=0.05)
