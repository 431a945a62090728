"""The local plane and the residual correction, against slow and obvious versions of them."""

import numpy as np
import pytest
from brute_force import earth_centred, geodesics, kernel_weights
from numpy.testing import assert_allclose
from sales_examples import sales
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge

from geoknn import GeoKNNRegressor
from geoknn.regression.correction import JITTER, RIDGES, kernel_ridge, matern

PLANE_RIDGE = 1e-3  # when k and the scales are both fixed
MATERN = Matern(length_scale=np.sqrt(3), nu=1.5)  # (1 + d) exp(-d)


def in_metres(X, scales):
    """Earth-centred x, y and z, and then the scaled attributes."""
    return np.column_stack([earth_centred(X), *(X[name] * rate for name, rate in scales.items())])


@pytest.mark.parametrize("kernel", ["smooth", "uniform"])
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("scales", [{}, {"size": 60, "door": 900}], ids=["place", "attributes"])
def test_the_local_plane_is_a_weighted_ridge_regression(scales, weighted, kernel):
    (X, y), (asked, _) = sales(300, 0), sales(25, 1)
    weights = np.random.default_rng(2).uniform(0.2, 5, 300) if weighted else np.ones(300)
    options = {"attributes": list(scales), "scales": scales or "none", "kernel": kernel}
    model = GeoKNNRegressor(20, method="linear", **options).fit(X, y, weights if weighted else None)

    sources, expected = in_metres(X, scales), []
    ground = geodesics(asked[["lon", "lat"]], X[["lon", "lat"]])
    for place, metres in zip(in_metres(asked, scales), ground, strict=True):
        offsets = sources - place
        distances = np.sqrt(metres**2 + (offsets[:, 3:] ** 2).sum(axis=1))
        w = weights * kernel_weights(distances, sources, 20, kernel)
        penalty = PLANE_RIDGE * np.average(offsets**2, axis=0, weights=w).mean()
        expected.append(Ridge(penalty).fit(offsets, y, w / w.sum()).intercept_)
    assert_allclose(model.predict(asked), expected, rtol=1e-6)


def test_the_kernel_is_matern_three_halves():
    points = np.random.default_rng(0).normal(size=(40, 4))
    assert_allclose(matern(points, points[:9]), MATERN(points, points[:9]), rtol=1e-12)


def dense_kernel_ridge(points, centres, residuals, weights):
    """The best ridge, its coefficients, and each row's prediction from a refit without it."""
    B, K = MATERN(points, centres), MATERN(centres) + JITTER * np.eye(len(centres))
    weights, rows = weights / weights.mean(), np.arange(len(points))

    def fit(used, ridge):
        if np.isinf(ridge):
            return np.zeros(len(centres))
        BtW = B[used].T * weights[used]
        return np.linalg.solve(BtW @ B[used] + ridge * K, BtW @ residuals[used])

    left_out = np.array([[B[row] @ fit(rows != row, ridge) for row in rows] for ridge in RIDGES])
    best = np.argmin((residuals - left_out) ** 2 @ weights)
    return RIDGES[best], fit(rows, RIDGES[best]), left_out[best]


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("noise", [0.2, 0.5, 1.5])
def test_kernel_ridge_takes_the_ridge_that_does_best_when_each_row_is_left_out(noise, weighted):
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(80, 3)), random.lognormal(1, weighted, 80)
    residuals = np.sin(points[:, 0]) + random.normal(0, noise, 80)
    problem = points, points[:15], residuals, weights
    ridge, coefficients, left_out = dense_kernel_ridge(*problem)
    assert RIDGES[0] < ridge < RIDGES[-2]  # so there was a choice to make

    fit = kernel_ridge(*problem)
    assert_allclose(fit.coefficients, coefficients, atol=1e-8)
    assert_allclose(fit.fitted, MATERN(points, points[:15]) @ coefficients, atol=1e-8)
    assert_allclose(fit.left_out, left_out, atol=1e-8)


def test_residuals_with_no_pattern_get_no_correction():
    points = np.repeat(np.random.default_rng(0).normal(size=(20, 3)), 2, axis=0)
    problem = points, points[:10], np.tile([1.0, -1.0], 20), np.ones(40)
    assert dense_kernel_ridge(*problem)[0] == np.inf
    assert_allclose(np.concatenate(kernel_ridge(*problem)), 0, atol=1e-12)


def test_an_estimate_is_kriging_plus_a_kernel_ridge_on_its_left_out_residuals():
    (X, y), (asked, _) = sales(240, 0), sales(25, 1)
    weights = np.random.default_rng(2).uniform(0.5, 2, 240)
    model = GeoKNNRegressor(6, method="kriging", target="identity").fit(X, y, weights)
    inner, rows = model._model, model.training_.validation_rows

    def kriged(query):
        """The plain kriging estimates in y's units, and the inputs that the correction is given."""
        estimates = inner.method.predict(inner.index, inner.values, query)
        inputs = inner.correction._standardised(inner.correction._inputs(query, estimates))
        return y.mean() + y.std(ddof=0) * estimates, inputs

    estimates, inputs = kriged(model.training_.leave_one_out(rows))
    centres, residuals = inputs[: 240 // 8], y.to_numpy()[rows] - estimates
    ridge, coefficients, left_out = dense_kernel_ridge(inputs, centres, residuals, weights[rows])
    assert ridge < RIDGES[-2]  # so there is a correction to add
    floor = y.min() / 2
    assert_allclose(model.predict()[rows], np.maximum(estimates + left_out, floor), rtol=1e-7)

    estimates, inputs = kriged(model._query(asked)[0])
    corrections = MATERN(inputs, centres) @ coefficients
    assert_allclose(model.predict(asked), np.maximum(estimates + corrections, floor), rtol=1e-7)
