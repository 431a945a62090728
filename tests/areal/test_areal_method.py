import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from area_shapes import SIDE, addresses, by_home, hills, rmse, squares
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from geoknn import AreaSmoother, GeoKNNError, GeoKNNWarning


@pytest.mark.parametrize("columns", [1, 2, 5])
@pytest.mark.parametrize("value", [0.0, 7.3, -2.0])
def test_a_constant_stays_constant(columns, value):
    areas = squares(columns, columns)
    smoother = AreaSmoother().fit(areas, np.full(len(areas), value))
    np.testing.assert_allclose(smoother.predict(addresses(areas, 20)), value, rtol=1e-12)


@pytest.mark.parametrize("unevenness", [0, 2])
def test_a_ramp_is_recovered(unevenness):
    areas = squares(10, 10)
    homes = addresses(areas, 50)
    truth, published = (homes["lon"] - 2) / SIDE, areas["column"].to_numpy() + 0.5
    population = np.random.default_rng(0).lognormal(7, unevenness, 100)
    estimates = AreaSmoother().fit(areas, published, population).predict(homes)
    assert rmse(estimates - truth) < 0.25 * rmse(published[homes["home"]] - truth)


def test_where_people_crowd_rough_figures_are_smoothed_less_and_borders_stay_clean():
    areas, rng = squares(6, 6), np.random.default_rng(0)
    values, population = rng.uniform(10, 20, 36), rng.lognormal(7, 2, 36)
    values[14:16] = 11, 19
    homes = addresses(areas, 50)
    even, crowded = (AreaSmoother().fit(areas, values, p) for p in (None, population))
    moved = [rmse(each.predict(homes) - values[homes["home"]]) for each in (even, crowded)]
    assert moved[1] < 0.6 * moved[0]
    border = crowded.predict(np.c_[[2.03] * 200, np.linspace(48.022, 48.028, 200)])
    assert border.std() < 0.11 * (19 - 11)


@pytest.mark.parametrize("values", [[0, 10], [5, 9, 2], [1, np.nan, 3]])
@pytest.mark.filterwarnings("ignore:1 area")
def test_there_is_no_step_at_a_border(values):
    smoother = AreaSmoother().fit(squares(len(values)), values)
    coarse, fine = (
        np.abs(np.diff(smoother.predict(np.c_[np.linspace(2.005, 2.015, n), [48.004] * n]))).max()
        for n in (300, 3000)
    )
    assert fine < coarse / 5


@pytest.mark.parametrize("seed", range(12))
def test_means_are_kept_within_bounds_on_awkward_data(seed):
    """Wild sizes, few or crowded addresses, zeros and ones."""
    rng = np.random.default_rng(seed)
    frame = shapely.box(-1, -1, 1, 1)
    sites = shapely.multipoints(rng.uniform(-1, 1, (40, 2)) ** 3)
    areas = gpd.GeoSeries(shapely.get_parts(shapely.voronoi_polygons(sites)) & frame, crs=4326)
    homes = gpd.GeoDataFrame(
        geometry=gpd.points_from_xy(*rng.uniform(-1, 1, (2, 400)) ** 3), crs=4326
    )
    homes["weight"] = rng.lognormal(0, 2, len(homes))
    values = [
        rng.normal(0.5, 0.6, 40).clip(0, 1),
        rng.lognormal(0, 3, 40),
        rng.poisson(0.4, 40) + rng.choice([0, 1e-4], 40),
        rng.standard_cauchy(40),
    ][seed % 4]
    smoother = AreaSmoother(density=False).fit(
        areas, values, rng.lognormal(5, 2, 40), support=homes, support_weight="weight"
    )
    estimates = smoother.predict(homes)
    place, area = areas.sindex.query(homes.geometry, predicate="within")
    weight = homes["weight"].to_numpy()[place]
    kept = np.bincount(area, weight * (estimates[place] - values[area])) / np.bincount(
        area, weight
    ).clip(1e-9)
    assert np.abs(kept).max() < 1e-6 * np.ptp(values)
    low, high = values.min() - 0.05 * np.ptp(values), values.max() + 0.05 * np.ptp(values)
    assert (max(low, 0) if values.min() >= 0 else low) <= estimates.min() <= estimates.max() <= high


def test_without_support_the_mean_over_the_surface_is_kept():
    areas = squares(4, 4)
    values, homes = np.random.default_rng(0).uniform(10, 20, 16), addresses(squares(4, 4), 4000)
    kept = by_home(homes, AreaSmoother().fit(areas, values).predict(homes))
    np.testing.assert_allclose(kept, values, atol=0.015 * np.ptp(values))


def test_rates_of_zero_never_go_negative():
    areas, rates = squares(4), [0, 0, 0, 0.5]
    homes = addresses(areas, 200)
    estimates = AreaSmoother().fit(areas, rates, support=homes).predict(homes)
    assert estimates.min() == 0
    np.testing.assert_allclose(by_home(homes, estimates), rates, atol=1e-8)


@pytest.mark.parametrize("size", [3, 5])
def test_a_more_populous_neighbour_pulls_harder(size):
    areas, middle = squares(size, size), size * size // 2
    values, border = (
        np.full(len(areas), 10.0),
        [[2 + SIDE * (size // 2 + 0.9), 48 + SIDE * size / 2]],
    )
    values[middle + 1] = 20
    found = []
    for people in (10, 1000, 100_000):
        population = np.full(len(areas), 1000)
        population[middle + 1] = people
        found.append(AreaSmoother().fit(areas, values, population).predict(border)[0])
    assert found[0] < found[1] < found[2]


def test_a_tiny_area_casts_no_wide_halo():
    tiny = shapely.box(2.0148, 48.0148, 2.0152, 48.0152)
    areas = gpd.GeoSeries([*squares(3, 3).geometry.difference(tiny), tiny], crs=4326)
    smoother = AreaSmoother().fit(areas, [10] * 9 + [100], [1000] * 9 + [10])
    inside, next_street = smoother.predict([[2.015, 48.015], [2.0156, 48.015]])
    assert inside > 90
    assert next_street < 20


def test_bounds_can_be_set_or_lifted():
    areas = squares(3)
    homes, values = addresses(areas, 300), [0.02, 0.5, 0.98]
    fits = [AreaSmoother(bounds=b).fit(areas, values, support=homes) for b in (None, (0.01, 0.99))]
    free, bounded = (fit.predict(homes) for fit in fits)
    assert free.min() < 0 < 0.01 < bounded.min() < bounded.max() < 0.99 < 1 < free.max()
    with pytest.raises(GeoKNNError, match=r"outside the bounds \(0.1, 1\) in row 1"):
        AreaSmoother(bounds=(0.1, 1)).fit(areas, values)


@pytest.mark.parametrize("with_support", [False, True])
def test_order_crs_and_company_change_nothing(with_support):
    areas, rng = squares(7, 6), np.random.default_rng(0)
    areas = areas.assign(value=rng.lognormal(size=42), people=rng.integers(1, 900, 42))
    lattice = np.mgrid[2:2.07:36j, 48:48.06:31j].reshape(2, -1)  # many are on borders
    homes = gpd.GeoSeries(gpd.points_from_xy(*lattice), crs=4326)

    def fitted(areas, homes):
        support = homes if with_support else None
        return AreaSmoother().fit(areas, areas["value"], areas["people"], support=support)

    expected = fitted(areas, homes).predict(homes)
    other = fitted(*(part.sample(frac=1, random_state=0).to_crs(2154) for part in (areas, homes)))
    np.testing.assert_allclose(other.predict(homes), expected, rtol=1e-6)
    assert other.predict(lattice.T[[500]]) == pytest.approx(expected[500], rel=1e-6)


def test_an_area_with_no_people_lends_nothing():
    areas, homes = squares(4), addresses(squares(4), 10)
    with pytest.warns(GeoKNNWarning, match="1 area"):
        found = [AreaSmoother().fit(areas, [1, v, 3, 4], [5, 0, 5, 5]) for v in (np.nan, 1e6)]
    np.testing.assert_array_equal(found[0].predict(homes), found[1].predict(homes))


def test_shrinking_tames_only_the_rates_of_tiny_populations():
    areas, rng = squares(12, 12), np.random.default_rng(0)
    homes = addresses(areas, 10)
    truth, people = by_home(homes, hills(homes)) / 100, rng.choice([8, 20_000, 50_000], 144)
    rates = rng.binomial(people, truth) / people * 1000
    fits = (AreaSmoother(shrink=s).fit(areas, rates, people, support=homes) for s in (False, True))
    plain, shrunk = (by_home(homes, fit.predict(homes)) for fit in fits)
    assert rmse(shrunk - 1000 * truth) < 0.3 * rmse(plain - 1000 * truth)
    np.testing.assert_allclose(shrunk[people > 8], rates[people > 8], rtol=0.03)


def test_it_is_a_scikit_learn_estimator():
    areas = squares(6, 6)
    homes = addresses(areas, 5)
    values = by_home(homes, hills(homes))
    smoother = clone(AreaSmoother(8, max_distance=None)).fit(areas, values)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(smoother)).predict(homes), smoother.predict(homes)
    )
    assert smoother.score(homes, hills(homes).mask(homes.index == 3)) > 0.9
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(smoother, {"n_neighbors": [4, 16]}, cv=folds).fit(areas, values)
    assert search.best_score_ > 0


@pytest.mark.filterwarnings("ignore::geoknn.GeoKNNWarning")
def test_real_incomes_are_never_zero_or_pinned(data):
    iris = gpd.read_file(data / "paris" / "iris_75.shp")
    table = pd.read_csv(data / "paris" / "BASE_TD_FILO_IRIS_2021_DEC.csv", sep=";", dtype=str)
    income = pd.to_numeric(
        iris["CODE_IRIS"].map(table.set_index("IRIS")["DEC_MED21"]), errors="coerce"
    )
    homes = pd.read_csv(data / "downloads" / "adresses-75.csv.gz", sep=";", usecols=["lon", "lat"])
    estimates = AreaSmoother().fit(iris, income, iris["P14_POP"], support=homes).predict(homes)
    low, high = income.min(), income.max()
    margin = 0.05 * (high - low)
    assert np.nanmin(estimates) > low - margin
    assert np.mean((estimates < low - 0.8 * margin) | (estimates > high + 0.8 * margin)) < 1e-3
    assert pd.Series(estimates).round(4).value_counts().iloc[0] < 100


def test_a_sliver_keeps_its_value_to_itself():
    river = shapely.LineString([(2, 48), (2.04, 48.037)]).buffer(1e-6)
    areas = gpd.GeoSeries([*squares(4, 4).geometry.difference(river), river], crs=4326)
    smoother = AreaSmoother().fit(areas, [10] * 16 + [100])
    on_it, beside_it = smoother.predict([[2.016, 48.0148], [2.016, 48.015]])
    assert on_it > 90
    assert beside_it < 12


def test_figures_that_multiply_are_smoothed_as_logarithms():
    areas = squares(8, 8)
    homes = addresses(areas, 50)
    truth = np.exp(hills(homes) / 3)
    smoother = AreaSmoother(bounds=None).fit(areas, by_home(homes, truth), support=homes)
    assert rmse(smoother.predict(homes) / truth - 1) < 0.06


def test_a_trend_is_not_extrapolated_over_areas_with_no_value():
    areas = squares(12, 12)
    values = areas["column"].where(areas["column"] < 8) - 2
    with pytest.warns(GeoKNNWarning, match="48 area"):
        smoother = AreaSmoother(bounds=None).fit(areas, values)
    homes = addresses(areas, 100).query("lon > 2.084")
    assert smoother.predict(homes).max() <= values.max() + 1e-9
