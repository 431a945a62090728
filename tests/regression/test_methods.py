"""The ways of combining neighbours, and the comparables behind them."""

import numpy as np
import pandas as pd
import pytest
from brute_force import earth_centred, geodesics, kernel_weights, scatter, weighted_median
from numpy.testing import assert_allclose, assert_array_equal
from sales_examples import rmse, sales
from scipy.spatial.distance import cdist

from geoknn import GeoKNNRegressor
from geoknn.features.encoding import ALL_FOLDS
from geoknn.neighbors._kernels import kriging

K = 12
LINKS = {"identity": (np.asarray, np.asarray), "log": (np.log, np.exp)}  # to the scale, and back


@pytest.fixture(scope="module")
def model():
    return GeoKNNRegressor().fit(*sales(1000, 0))


def test_kriging_weights_solve_the_textbook_system():
    random = np.random.default_rng(0)
    offsets, noise = random.normal(size=(11, 9, 5)), random.uniform(0.1, 1, (11, 9))
    scales, slopes = np.array([0.5, 0.5, 0.5, 2, 0.3]), np.array([0, 0, 0, 0.4, 0.1])
    covariance = kriging.Covariance(1.5, scales, 0.7, 1.2, slopes, np.full(5, np.inf))
    weights, _ = kriging.solve(covariance, offsets, noise, noise)
    for own, nuggets, found in zip(offsets, noise, weights, strict=True):
        points = np.vstack([own, np.zeros(5)])
        steps = points[:, None] - points
        K = 1.5 * np.exp(-np.linalg.norm(steps * scales, axis=2)) + points * slopes**2 @ points.T
        K += 0.7 * np.exp(-1.2 * np.linalg.norm(steps[:, :, :3], axis=2))
        system = np.block([[K[:9, :9] + np.diag(nuggets), np.ones((9, 1))], [np.ones(9), 0]])
        assert_allclose(found, np.linalg.solve(system, [*K[9, :9], 1])[:9], atol=1e-10)


def repeat_sales(count):
    """Weighted sales, in which every seventh house is sold again at another price."""
    X, y = sales(count, 0)
    X.iloc[1::7] = X.iloc[::7].to_numpy()
    return X, y.to_numpy(), np.random.default_rng(2).uniform(0.5, 2, count)


def neighbours(X, places, place, differences):
    """One place's comparables by brute force, given how each row's attributes differ in metres.

    If the places are the fitted rows themselves, each is left out.
    """
    metres = geodesics(places[["lon", "lat"]][place : place + 1], X[["lon", "lat"]])[0]
    distance = np.sqrt(metres**2 + (differences**2).sum(axis=1))
    table = pd.DataFrame({"row": X.index, "metres": metres, "distance": distance})
    table = table.drop(place) if places is X else table
    sources = X[["lon", "lat", "size", "door"]].to_numpy()[table.row]
    table["kernel"] = kernel_weights(table.distance.to_numpy(), sources, K, "smooth")
    return table[table.kernel > 0].sort_values(["distance", "row"])


def assert_comparables(found, near, weight, value, trend, estimate):
    assert_array_equal(found.row, near.row)
    assert_array_equal(found.value, value)
    assert_allclose(found.metres, near.metres, atol=1e-6)
    assert_allclose(found.distance, near.distance, rtol=1e-6, atol=1e-6)
    assert_allclose(found.weight, weight, atol=1e-6)
    assert_allclose(found.trend, trend, atol=1e-3)
    assert found.weight.sum() == pytest.approx(1)
    assert found.weight @ (found.value + found.trend) == pytest.approx(estimate)


def plane_slopes(offsets, weights, values):
    """The slopes of a ridge regression whose intercept is not penalised."""
    design = np.c_[np.ones(len(offsets)), offsets]
    penalty = 1e-3 * (weights @ offsets**2).mean() * np.diag([0] + [1] * offsets.shape[1])
    return np.linalg.solve(design.T * weights @ design + penalty, design.T * weights @ values)[1:]


def kriging_weights(covariance, ground, attributes, noise):
    """Ordinary kriging of the last point from the others."""
    metres = cdist(ground, ground)
    steps = np.minimum(abs(attributes[:, None] - attributes), covariance.caps[3:])
    mixed = np.linalg.norm(np.dstack([metres, steps]) * covariance.scales[2:], axis=2)
    C = covariance.sill * np.exp(-mixed) + attributes * covariance.slopes[3:] ** 2 @ attributes.T
    C += covariance.local_sill * np.exp(-covariance.local_scale * metres)
    ones = np.ones((len(noise), 1))
    system = np.block([[C[:-1, :-1] + np.diag(noise), ones], [ones.T, 0]])
    return np.linalg.solve(system, [*C[-1, :-1], 1])[:-1]


@pytest.mark.parametrize("left_out", [False, True], ids=["new places", "left out"])
@pytest.mark.parametrize("target", ["identity", "log"])
@pytest.mark.parametrize("method", ["mean", "median", "linear"])
def test_comparables_have_the_weights_of_the_kernel_or_the_plane(method, target, left_out):
    X, y, sample_weight = repeat_sales(80)
    places, scales = X if left_out else sales(20, 1)[0], {"size": 60, "door": 900, "kind": 2500}
    fitted = GeoKNNRegressor(K, method=method, target=target, scales=scales)
    fitted.fit(X, y, sample_weight)
    asked = None if left_out else places
    table, (forth, back) = fitted.explain(asked), LINKS[target]
    assert not (left_out and (table.place == table.row).any())

    for place, estimate in enumerate(fitted.predict(asked)):
        own = places.iloc[place]
        steps = np.c_[X["size"] - own["size"], X["door"] - own["door"], X["kind"] != own["kind"]]
        differences = steps * list(scales.values())
        near = neighbours(X, places, place, differences)
        weight, value = near.kernel.to_numpy() * sample_weight[near.row], y[near.row]
        weight /= weight.sum()
        adjusted = forth(value)
        if method == "linear":
            offsets = np.c_[earth_centred(X) - earth_centred(places)[place], differences][near.row]
            adjusted = adjusted - offsets @ plane_slopes(offsets, weight, adjusted)
        combine = weighted_median if method == "median" else np.dot
        expected = back(combine(adjusted, weight)) * fitted._model.smearing
        expected = max(expected, y.min() / 2)
        assert estimate == pytest.approx(expected, rel=1e-5)
        trend = back(adjusted) - value + (expected - weight @ back(adjusted))
        assert_comparables(table[table.place == place], near, weight, value, trend, estimate)


@pytest.mark.parametrize("left_out", [False, True], ids=["new places", "left out"])
@pytest.mark.parametrize("target", ["identity", "log"])
def test_comparables_have_the_weights_and_trends_of_ordinary_kriging(target, left_out):
    X, y, sample_weight = repeat_sales(150)  # too few for a correction
    new = sales(20, 1)[0]
    new[["size", "door"]] = new[["size", "door"]].clip(
        X.min(numeric_only=True), X.max(numeric_only=True), axis=1
    )
    places = X if left_out else new
    fitted = GeoKNNRegressor(K, method="kriging", target=target).fit(X, y, sample_weight)
    asked = None if left_out else places
    table, (forth, back) = fitted.explain(asked), LINKS[target]
    assert not (left_out and (table.place == table.row).any())

    inner, training, (query, _) = fitted._model, fitted.training_, fitted._query(asked)
    learned, metric = inner.method, inner.index.metric
    noise = learned.nugget * sample_weight.mean() / sample_weight
    for place, estimate in enumerate(fitted.predict(asked)):
        # A row that is left out sees categories as they were encoded without its fold.
        fold = training.folds[place] if left_out else ALL_FOLDS
        axes = metric.apply(training.positions, fold).attributes
        own = metric.apply(query.positions, fold).attributes[place]
        near = neighbours(X, places, place, np.minimum(abs(axes - own), metric.caps))
        ground = np.vstack([earth_centred(X)[near.row], earth_centred(places)[place]])
        attributes, value = np.vstack([axes[near.row], own]), y[near.row]
        weight = kriging_weights(learned.covariance, ground, attributes, noise[near.row])
        adjusted = forth(value) + (own - axes[near.row]) @ learned.trend * forth(y).std()
        expected = max(back(weight @ adjusted) * inner.smearing, y.min() / 2)
        assert estimate == pytest.approx(expected, rel=1e-6)
        trend = back(adjusted) - value + (expected - weight @ back(adjusted))
        assert_comparables(table[table.place == place], near, weight, value, trend, estimate)


def test_comparables_share_out_the_correction(model):
    assert model._model.correction is not None
    for places in (sales(20, 1)[0], None):
        table = model.explain(places)
        sums = (table.weight * (table.value + table.trend)).groupby(table.place).sum()
        assert_allclose(sums, model.predict(places))


def test_a_bargain_is_not_shown_its_own_price():
    X, y = sales(1000, 0)
    bargain = y.copy()
    bargain[5] /= 3
    assert GeoKNNRegressor().fit(X, bargain).predict()[5] == pytest.approx(y[5], rel=0.3)


def test_an_estimate_ignores_which_other_places_are_asked_for(model):
    query = model.training_.leave_one_out(model.training_.validation_rows[:50])
    inner = model._model
    corrections = inner.correction.predict(
        query, inner.method.predict(inner.index, inner.values, query)
    )
    assert_allclose(corrections, inner.correction.left_out[:50], atol=1e-7)
    assert_allclose(model.predict(sales(9, 3)[0])[4], model.predict(sales(9, 3)[0][4:5]))


@pytest.mark.parametrize("k", ["auto", 100])
@pytest.mark.parametrize("method", ["mean", "median", "linear", "kriging"])
def test_estimates_from_logs_are_right_on_average_under_every_method(method, k):
    random, places = np.random.default_rng(0), scatter("city", 1500, 0)
    y = np.exp(0.3 * np.sin(20 * places[:, 0]) + random.normal(0, 0.8, 1500))
    fitted = GeoKNNRegressor(k, method=method, target="log", outliers="keep").fit(places, y)
    # The mean of the logs would be 27% short.
    assert fitted.predict(scatter("city", 1500, 1)).mean() == pytest.approx(y.mean(), rel=0.04)


def test_a_wild_value_that_is_kept_does_not_raise_far_estimates_from_logs():
    places = scatter("city", 500, 0)
    y = np.random.default_rng(0).lognormal(0, 0.2, 500)
    clean = GeoKNNRegressor(8, target="log").fit(places, y).predict()
    y[0] *= 1000
    assert np.median(GeoKNNRegressor(8, target="log").fit(places, y).predict() / clean) < 1.02


def test_a_slope_never_carries_an_estimate_past_a_cap():
    X = np.random.default_rng(0).uniform(0, 1, (300, 2))
    model, corner = GeoKNNRegressor(200, method="linear", scales="none", coordinates=None), [[1, 1]]
    assert model.fit(X, np.minimum(X.sum(axis=1), 1.4)).predict(corner) == 1.4
    assert model.fit(X, X.sum(axis=1)).predict(corner) > X.sum(axis=1).max()


def test_kriging_trusts_heavy_rows_more():
    places, random = scatter("city", 600, 0), np.random.default_rng(1)
    truth, spreads = np.sin(40 * places[:, 0]), random.choice([0.05, 1], 600)
    y, model = truth + random.normal(0, spreads), GeoKNNRegressor(32, method="kriging")
    plain, weighted = (rmse(model.fit(places, y, w).predict() - truth) for w in (None, spreads**-2))
    assert weighted < plain / 2
