import numpy as np
import pandas as pd
import pytest
from brute_force import geodesics, scatter
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from geoknn import GeoKNNClassifier, GeoKNNError, GeoKNNRegressor, GeoKNNWarning
from geoknn.distance.objectives import Kriged, SoftMean
from geoknn.neighbors import kriging
from geoknn.points import sampling
from geoknn.points.sampling import Sample


def sales(count, seed):
    """Prices that depend on place, size and kind, but not on the door's colour."""
    random, (lon, lat) = np.random.default_rng(seed), scatter("city", count, seed).T
    X = pd.DataFrame({"lon": lon, "lat": lat, "size": random.lognormal(4, 0.4, count)})
    X["kind"], X["door"] = (
        random.choice(["flat", "loft", "villa"], count),
        random.normal(size=count),
    )
    premium = X["kind"].map({"flat": 0, "loft": 0.6, "villa": 0.3})
    return X, X["size"] * np.exp(premium + 0.3 * np.sin(40 * lon) + random.normal(0, 0.1, count))


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def model():
    return GeoKNNRegressor().fit(*sales(1000, 0))


@pytest.mark.parametrize("objective", [SoftMean(False), SoftMean(True), Kriged(12)])
def test_gradients_match_finite_differences(objective):
    X, y = sales(60, 0)
    fitted = GeoKNNRegressor(3, scales="none").fit(X, y)
    sample, logs = Sample(fitted.training_), np.log(y.to_numpy()) - 4
    learner = sample.learner(fitted.schema_.attributes, logs[:, None], None, 1)
    values = sample.for_learning(logs.round() if objective[0] is True else logs)
    learner.descend(objective, values, 24)
    lists = learner._neighbour_lists(np.ones(60, dtype=bool), 12)
    for name, gradient in learner.gradient(objective, lists, values)[1].items():
        parameter = learner.parameters[name]
        for index in np.ndindex(parameter.shape):
            if name == "bends" and not learner.warps.bendable[index[0]]:
                continue
            losses = []
            for nudge in (1e-6, -2e-6, 1e-6):
                parameter[index] += nudge
                losses.append(learner.gradient(objective, lists, values)[0])
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, 1e-4, 1e-8)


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


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(
    ("scales", "scaler"),
    [("standard", StandardScaler()), ("minmax", MinMaxScaler()), ("none", FunctionTransformer())],
)
def test_fixed_scales_equal_scikit_learn(metric, scales, scaler):
    random = np.random.default_rng(0)
    X, y = random.normal(1, [1, 10, 100, 3], (400, 4)), random.integers(0, 2, 400)
    options = {
        "kernel": "uniform",
        "scales": scales,
        "attribute_metric": metric,
        "coordinates": None,
    }
    for ours, theirs in (
        (GeoKNNRegressor, KNeighborsRegressor),
        (GeoKNNClassifier, KNeighborsClassifier),
    ):
        expected = make_pipeline(scaler, theirs(5, metric=metric)).fit(X[:300], y[:300])
        found = ours(5, **options).fit(X[:300], y[:300]).predict(X[300:])
        assert_allclose(found, expected.predict(X[300:]))


@pytest.mark.parametrize(("kind", "rate"), [("city", 50), ("globe", 50_000)])
def test_the_mixed_search_is_exact(kind, rate):
    (X, y), (asked, _) = sales(300, 0), sales(40, 1)
    X[["lon", "lat"]], asked[["lon", "lat"]] = scatter(kind, 300, 0), scatter(kind, 40, 1)
    scales = {"size": rate, "kind": 40 * rate, "door": 0}
    listed = GeoKNNRegressor(6, kernel="uniform", scales=scales).fit(X, y).explain(asked)
    metres = geodesics(asked[["lon", "lat"]], X[["lon", "lat"]])
    sizes = asked[["size"]].to_numpy() - X["size"].to_numpy()
    kinds = asked[["kind"]].to_numpy() != X["kind"].to_numpy()
    mixed = np.sqrt(metres**2 + (rate * sizes) ** 2 + (40 * rate * kinds) ** 2)
    assert_array_equal(listed.row, np.argsort(mixed)[:, :6].ravel())
    assert_allclose(listed.distance, np.sort(mixed)[:, :6].ravel(), atol=1e-3)
    assert_allclose(listed.metres, metres[listed.place, listed.row])


def test_learning_comes_close_to_the_noise(model):
    X, y = sales(1000, 1)
    assert rmse(np.log(model.predict(X) / y)) < 0.112
    assert model.target_ == "log"


def test_learned_scales_tell_signal_from_noise():
    X, y = sales(1000, 0)
    worth = GeoKNNRegressor(method="mean").fit(X, y).feature_scales_.metres
    assert worth["door"] < worth[["size", "kind"]].min() / 4
    worth = GeoKNNClassifier().fit(X, y > y.median()).feature_scales_.metres
    assert worth["door"] < worth[["size", "kind"]].min() / 3


def test_given_scales_are_reported_as_given():
    X, y = sales(50, 0)
    table = (
        GeoKNNRegressor(3, scales={"size": 20, "kind": 500, "door": 0}).fit(X, y).feature_scales_
    )
    assert table.metres_per_unit["size"] == pytest.approx(20)
    assert table.metres["kind"] == 500


def test_units_row_order_and_threads_change_nothing(model):
    (X, y), (asked, _) = sales(1000, 0), sales(50, 1)
    order = np.random.default_rng(0).permutation(1000)
    other = GeoKNNRegressor(n_jobs=1).fit(X.assign(size=X["size"] * 150).iloc[order], 7 * y[order])
    assert_allclose(
        other.predict(asked.assign(size=asked["size"] * 150)), 7 * model.predict(asked), 1e-6
    )


@pytest.mark.parametrize("learning_rows", [900, 500])
def test_a_category_cannot_leak_a_rows_own_target(monkeypatch, learning_rows):
    monkeypatch.setattr(sampling, "_LEARNING_ROWS", learning_rows)
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"agent": random.integers(0, 300, 900).astype(str), "x": random.normal(size=900)}
    )
    y = random.normal(size=900)
    for method in ("mean", "linear", "kriging"):
        fitted = GeoKNNRegressor(method=method, coordinates=None).fit(X, y)
        assert rmse(fitted.predict() - y) > 0.96 * y.std()


def test_levels_are_placed_with_all_else_held_equal():
    random = np.random.default_rng(0)
    grade = random.integers(0, 5, 1500)
    X = pd.DataFrame({"grade": np.array(list("edcba"))[grade], "size": random.normal(-grade, 1.5)})
    fitted = GeoKNNRegressor(8, method="mean", coordinates=None).fit(X, 3 * X["size"] + grade)
    effects = fitted._space.metric.encoding.effects[None][0][:5, 0]
    assert (np.diff(effects) < 0).all()  # "a" is best, though its plain mean is lowest


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("unordered", [0, 1, 1]),
        (["flat", "villa", "loft"], [0, 2, 1]),
        ({"flat": 1, "loft": 4, "villa": 9}, [0, 3, 8]),
    ],
)
def test_categories_are_as_far_apart_as_asked(choice, expected):
    X = pd.DataFrame({"kind": ["flat", "loft", "villa"]})
    fitted = GeoKNNRegressor(3, scales="none", categories={"kind": choice}, coordinates=None).fit(
        X, [1, 2, 3]
    )
    assert_allclose(fitted.explain(X[:1]).sort_values("row").distance, expected)


def test_gaps_booleans_dates_and_unseen_levels():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"day": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 999, 400), "D")}
    )
    X["pool"], X["same"], X["empty"] = pd.array(random.random(400) > 0.5), 1, np.nan
    X["renovated"], X["kind"] = (
        np.where(random.random(400) > 0.5, 1990, np.nan),
        random.choice(["a", "b", None], 400),
    )
    X["listed"] = X.day - X.day.min()
    y = (X.day - X.day.min()).dt.days / 300 + X.pool.astype(float) + X.renovated.isna()
    fitted = GeoKNNRegressor(coordinates=None).fit(X[:300], y[:300])
    asked = X[300:].assign(day=X.day.dt.strftime("%Y-%m-%d"), kind="new")
    with pytest.warns(GeoKNNWarning, match="'kind' not seen in fitting.*100"):
        assert fitted.score(asked, y[300:]) > 0.98


def test_columns_that_cannot_be_attributes_are_named():
    X, y = sales(30, 0)
    with pytest.raises(GeoKNNError, match="'price' of X equals y"):
        GeoKNNRegressor().fit(X.assign(price=y), y)
    with pytest.raises(GeoKNNError, match="'owner' differs in every row"):
        GeoKNNRegressor().fit(X.assign(owner=[f"o{i}" for i in range(30)]), y)
    with pytest.raises(GeoKNNError, match="scales must give 'kind'"):
        GeoKNNRegressor(scales={"size": 1}).fit(X, y)


def test_intervals_cover_at_every_price(model):
    X, y = sales(4000, 1)
    estimates, low, high = model.predict_with_interval(X, 0.9).T
    covered = (low <= y) & (y <= high)
    assert 0.87 < covered.mean() < 0.94
    assert covered.groupby(pd.qcut(estimates, 5)).mean().min() > 0.85
    assert_allclose(estimates, model.predict(X))
    assert low.min() > 0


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
    described = np.array([[0, 0.3, 500], [0, 0.3, 5000]])
    assert np.diff(np.ptp(model._calibrated().interval(described, 0.9), axis=1)) > 0
    assert hole < noisy


@pytest.mark.parametrize("method", ["mean", "median", "linear", "kriging"])
@pytest.mark.parametrize("target", ["identity", "log"])
def test_comparables_add_up_to_the_estimate(method, target):
    (X, y), (asked, _) = sales(220, 0), sales(20, 1)
    X.iloc[1::7] = X.iloc[::7].to_numpy()
    fitted = GeoKNNRegressor(12, method=method, target=target).fit(X, y)
    for places in (asked, None):
        table = fitted.explain(places)
        sums = (table.weight * (table.value + table.trend)).groupby(table.place).sum()
        assert_allclose(sums, fitted.predict(places))
        assert_allclose(table.weight.groupby(table.place).sum(), 1)
        assert_array_equal(table.value, y[table.row])
    assert (table.place != table.row).all()


def test_a_bargain_is_not_shown_its_own_price():
    X, y = sales(1000, 0)
    bargain = y.copy()
    bargain[5] /= 3
    assert GeoKNNRegressor().fit(X, bargain).predict()[5] == pytest.approx(y[5], rel=0.3)


def test_an_estimate_ignores_which_other_places_are_asked_for(model):
    rows, inner = model._sample.judges[:50], model._model
    described = inner.method.describe(inner.space, inner.target.values, rows)
    assert_allclose(inner.adjustment(rows, described), inner.adjustment.shifts[:50], atol=1e-7)
    assert_allclose(model.predict(sales(9, 3)[0])[4], model.predict(sales(9, 3)[0][4:5]))


def test_estimates_from_logs_are_right_on_average():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 1))
    y = np.exp(0.3 * X[:, 0] + random.normal(0, 0.8, 2000))  # the mean of logs is 27% short
    fitted = GeoKNNRegressor(method="linear", target="log", coordinates=None).fit(X, y)
    assert fitted.predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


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
