import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from brute_force import geodesics, kernel_weights, scatter, weighted_median
from numpy.testing import assert_allclose, assert_array_equal

from geoknn import GeoKNNClassifier, GeoKNNError, GeoKNNRegressor, GeoKNNWarning, datasets

KERNELS = ["smooth", "uniform", "distance", "gaussian"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", ["city", "duplicates", "globe", "pole"])
@pytest.mark.parametrize("k", [1, 6, 59])
def test_estimates_are_those_of_brute_force(kernel, kind, k):
    sources, places = scatter(kind, 60, 0), scatter(kind, 30, 1)
    sources[sources[:, 1] == 90, 0] = 0  # a pole is one place
    random = np.random.default_rng(2)
    y, masses = random.normal(size=60), random.integers(1, 4, 60)
    labels = random.integers(0, 3, 60)
    options = {"n_neighbors": k, "kernel": kernel, "power": 1.5}
    new = [
        masses * kernel_weights(row, sources, k, kernel, 1.5) for row in geodesics(places, sources)
    ]
    left_out = []
    for i, row in enumerate(geodesics(sources, sources)):
        others = kernel_weights(np.delete(row, i), np.delete(sources, i, 0), k, kernel, 1.5)
        left_out.append(masses * np.insert(others, i, 0))
    mean = GeoKNNRegressor(**options).fit(sources, y, masses)
    median = GeoKNNRegressor(**options, method="median").fit(sources, y, masses)
    votes = GeoKNNClassifier(**options).fit(sources, labels, masses)
    for asked, weights in ((places, np.array(new)), (None, np.array(left_out))):
        weights = weights / weights.sum(axis=1, keepdims=True)
        shares = weights @ np.eye(3)[labels]
        assert_allclose(mean.predict(asked), weights @ y, atol=1e-6)
        assert_allclose(median.predict(asked), [weighted_median(y, each) for each in weights])
        assert_allclose(votes.predict_proba(asked), shares, atol=1e-6)
        assert_array_equal(votes.predict(asked), shares.round(7).argmax(axis=1))
        assert_allclose(votes.predict_with_probability(asked)[1], shares.max(axis=1), atol=1e-6)
        listed = mean.explain(asked)
        assert_allclose(listed.weight, weights[listed.place, listed.row], atol=1e-6)


@pytest.mark.parametrize("west", [-1, 359])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("kernel", KERNELS)
def test_ties_share_a_slot(west, step, kernel):
    places, model = [[1, 0], [west, 0]][::step], GeoKNNRegressor(1, kernel=kernel)
    assert model.fit(places, [0, 10][::step]).predict([[0, 0]]) == pytest.approx(5)
    for weights in ([1, 3], [1000, 3000]):
        assert model.fit(places, [10, 20], weights).predict([[0, 0]]) == pytest.approx(17.5)


@pytest.mark.parametrize(
    ("column", "k", "power"),
    [("idp2_all", 155, 2), ("idp2.5_all", 155, 2.5), ("idp2_nmax8", 8, 2), ("idp1_nmax5", 5, 1)],
)
def test_inverse_distance_agrees_with_gstat(data, column, k, power):
    samples, cells = (
        pd.read_csv(data / "points" / f"{n}.csv") for n in ("meuse", "meuse_gstat_idw")
    )
    model = GeoKNNRegressor(k, kernel="distance", power=power, crs=28992, attributes=[])
    close = np.isclose(model.fit(samples, samples.zinc).predict(cells), cells[column], rtol=1e-4)
    assert close.mean() > (0.998 if k < 155 else 0.9999)  # gstat breaks ties at the k-th


@pytest.fixture(scope="module")
def california():
    groups = datasets.load_california()
    return groups.geometry, groups.median_house_value


def test_a_projected_crs_and_row_order_change_nothing(california):
    places, y = california
    model, order = (
        GeoKNNRegressor(8, kernel="uniform"),
        np.random.default_rng(0).permutation(len(y)),
    )
    expected = model.fit(places, y).predict(places[::9])
    assert_allclose(model.fit(places.to_crs(3310)[order], y[order]).predict(places[::9]), expected)


def test_the_default_surface_has_no_jumps(california):
    model = GeoKNNRegressor(8).fit(*california)

    def largest_step(count):
        line = np.linspace([-122.503, 37.712], [-122.391, 37.797], count)
        return np.abs(np.diff(model.predict(line))).max()

    assert largest_step(20_000) < largest_step(2_000) / 8


@pytest.mark.parametrize("method", ["mean", "median", "linear"])
def test_a_rows_own_value_never_moves_its_estimate(method):
    model = GeoKNNRegressor(3, method=method)
    first = model.fit([[5, 5]] * 6, [1, 2, 3, 4, 5, 6.5]).predict()
    second = model.fit([[5, 5]] * 6, [1, 2, 1e15, 4, 5, 6.5]).predict()
    assert first[2] == second[2]


def test_rows_left_out_of_the_fit_take_no_slot():
    places, model = [[0, 0], [1, 0], [2, 0], [np.nan, 0]], GeoKNNRegressor(1)
    assert model.fit(places[:3], [1, 2, 3], [0, 1, 1]).predict([[0.1, 0]]) == 2
    with pytest.warns(GeoKNNWarning, match="left out of the fit: 2"):
        model.fit(places, [np.nan, 2, 3, 4])
    assert_array_equal(model.predict(), [np.nan, 3, 2, np.nan])
    assert model.explain([[0.1, 0]]).row.tolist() == [1]


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ({}, [1, -1, 1], "negative in row 2"),
        ({}, [0, 0, 0], "zero in every row"),
        ({"n_neighbors": 5}, None, "5.*3"),
        ({"n_neighbors": 300, "method": "kriging"}, None, "limit of 256"),
        ({"kernel": "gausian"}, None, "Did you mean 'gaussian'"),
        ({"target": "log"}, None, "not positive in row 1"),
        ({"attribute_metric": "cosine"}, None, "fixed scales"),
    ],
)
def test_bad_fits_name_their_cause(options, weights, message):
    with pytest.raises(GeoKNNError, match=message):
        GeoKNNRegressor(**options).fit([[0, 0], [1, 0], [2, 0]], [0, 1, 2], weights)


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("method", ["auto", "median", "linear", "kriging"])
def test_a_few_rows_are_enough(rows, method):
    model = GeoKNNRegressor(method=method).fit(scatter("metres", rows, 0), [7] * rows)
    assert_allclose(model.predict(scatter("metres", 5, 1)), 7)


def test_k_grows_with_the_noise():
    places, noise = scatter("city", 1500, 0), np.random.default_rng(1).normal(size=1500)
    wave = np.sin(places[:, 0] * 100)
    quiet, noisy = (GeoKNNRegressor().fit(places, wave + size * noise) for size in (0.01, 2))
    assert 4 * quiet.n_neighbors_ <= noisy.n_neighbors_
    assert noisy.errors_by_k().rmse.idxmin() == noisy.n_neighbors_


@pytest.mark.parametrize("method", ["linear", "kriging"])
def test_slopes_recover_a_ramp_better_than_the_mean(method):
    sources, places = scatter("city", 300, 0), scatter("city", 200, 1)

    def error(name):
        model = GeoKNNRegressor(16, method=name).fit(sources, sources @ [3, 5])
        return np.abs(model.predict(places) - places @ [3, 5]).mean()

    assert error(method) < error("mean") / 3


def test_far_places_are_noticed_once_or_left_empty():
    sources, places = scatter("city", 100, 0), [[2.35, 48.86], [48.86, 2.35], [2.35, 49.2]]
    with pytest.warns(GeoKNNWarning, match="extrapolations: 2") as caught:
        GeoKNNRegressor(3).fit(sources, np.arange(100)).predict_interval(places)
    assert len(caught) == 1
    model = GeoKNNRegressor(3, max_distance=5000).fit(sources, np.arange(100))
    with pytest.warns(GeoKNNWarning, match="max_distance"):
        assert np.isnan(model.predict(places)).tolist() == [False, True, True]
    with pytest.warns(GeoKNNWarning, match="max_distance"):
        assert model.score([*sources, [9, 9], sources[0]], [*model.predict(sources), 5, None]) == 1


def test_fit_on_one_form_and_predict_on_another():
    points = scatter("city", 40, 0)
    forms = [
        points,
        pd.DataFrame({"Lat": points[:, 1], "LNG": points[:, 0]}),
        gpd.GeoSeries.from_xy(*points.T, crs=4326).to_crs(2154),
    ]
    for fitted in forms:
        model = GeoKNNRegressor(1).fit(fitted, np.arange(40))
        for asked in forms:
            assert_allclose(model.predict(asked), np.arange(40))
