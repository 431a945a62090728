"""Kernel density against the sum over every row."""

import numpy as np
import pandas as pd
import pyproj
import pytest
from label_cases import blobs, make
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from geoknn import GeoKNNWarning

pytestmark = pytest.mark.filterwarnings("ignore:Places over")
GEOCENTRIC = pyproj.Transformer.from_crs(4326, 4978, always_xy=True)


def squared_metres(one, other):
    ends = (np.column_stack(GEOCENTRIC.transform(*X.T, 0 * X[:, 0])) for X in (one, other))
    return cdist(*ends, "sqeuclidean")


def class_sums(exponents, y, weights):
    sums = [logsumexp(-exponents[:, y == c] / 2, 1, weights[y == c]) for c in np.unique(y)]
    return np.column_stack(sums)


@pytest.mark.parametrize(("size", "bandwidth"), [(30, 20), (30, 5e4), (4000, 100), (4000, 900)])
@pytest.mark.parametrize("layout", ["clouds", "sharp", "stacked"])
def test_within_the_tolerance_of_the_whole_sum(size, bandwidth, layout):
    rng = np.random.default_rng(0)
    X, y = blobs(size)
    if layout == "sharp":
        X = rng.uniform((2.30, 48.84), (2.32, 48.85), X.shape) + np.outer(y, (0.025, 0.004))
    X = X.round(2) if layout == "stacked" else X
    weights, asked = rng.lognormal(0, 2, len(y)), rng.normal((2.34, 48.85), 0.03, (400, 2))
    model = make("kde", bandwidth=bandwidth).fit(X, y, weights)
    squares = squared_metres(asked, X)
    sums = class_sums(squares / bandwidth**2, y, weights)
    assert_allclose(model.predict_proba(asked), softmax(sums, axis=1), atol=2e-3, rtol=0)
    densities = sums - np.log(np.bincount(y, weights) * 2 * np.pi * bandwidth**2)
    assert_allclose(model.log_likelihood(asked), densities, atol=0.01, rtol=0)
    nearest = np.column_stack([squares[:, y == c].min(axis=1) for c in range(3)])
    assert_allclose(model.distances(asked), np.sqrt(nearest))


def test_within_the_tolerance_where_lone_rows_compete_with_lopsided_crowds():
    rng = np.random.default_rng(0)
    crowd, asked = rng.integers(0, 9, 4000), rng.normal(0, 0.016, (300, 2))
    X = rng.normal(0, 0.008, (9, 2))[crowd] + rng.exponential(0.011, (4000, 2)) ** 2
    X, y = np.vstack([X, asked[:60]]), np.append(crowd % 3, [3] * 60)
    expected = softmax(class_sums(squared_metres(asked, X) / 400**2, y, np.ones(len(y))), axis=1)
    found = make("kde", bandwidth=400).fit(X, y).predict_proba(asked)
    assert_allclose(found, expected, atol=2e-3, rtol=0)


def test_attributes_multiply_the_kernel_and_gaps_drop_out():
    rng = np.random.default_rng(0)
    places, y = blobs()
    size, kind = rng.normal(y, 1), rng.choice(list("uvw"), len(y))
    X = pd.DataFrame({"lon": places[:, 0], "lat": places[:, 1], "kind": kind, "size": size})
    model = make("kde", bandwidth=400).fit(X, y)
    widths, known = model.attribute_bandwidths_, np.arange(len(y))[:, None] % 2
    exponents = squared_metres(places, places) / 400**2
    exponents += (kind[:, None] != kind) / widths["kind"] ** 2
    exponents += known * ((size[:, None] - size) / widths["size"]) ** 2
    expected = softmax(class_sums(exponents, y, np.ones(len(y))), axis=1)
    X.loc[::2, "size"] = None
    assert_allclose(model.predict_proba(X), expected, atol=1e-3)


def test_a_density_over_a_number_and_a_level_sums_to_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(50, 10, 60), "kind": rng.choice(list("uvw"), 60)})
    model = make("kde", bandwidth=0.6, coordinates=None).fit(X, np.arange(60) % 2)
    every = pd.DataFrame({"size": np.arange(-50, 150)}).merge(
        X[["kind"]].drop_duplicates(), "cross"
    )
    with pytest.warns(GeoKNNWarning, match="far past the fitted range"):
        assert_allclose(np.exp(model.log_likelihood(every)).sum(axis=0), 1, atol=1e-3)


def checkerboard(squares, size=3000):
    rng = np.random.default_rng(squares)
    X = rng.uniform(0, 0.1, (size, 2))
    return X, ((X * 10 * squares).astype(int).sum(axis=1) + (rng.random(size) < 0.15)) % 2


@pytest.mark.parametrize("squares", [2, 10])
def test_the_chosen_bandwidth_is_about_the_best_on_new_places(squares):
    X, y = checkerboard(squares, 6000)

    def brier(bandwidth):
        model = make("kde", bandwidth=bandwidth).fit(X[:3000], y[:3000])
        return np.mean((model.predict_proba(X[3000:])[:, 1] - y[3000:]) ** 2)

    assert brier("auto") < 1.02 * min(map(brier, np.geomspace(50, 2000, 12)))


def test_stacked_rows_do_not_shrink_the_bandwidth():
    X, y = checkerboard(2, 500)
    stacked = make("kde").fit(X.repeat(3, axis=0), y.repeat(3))
    assert stacked.bandwidth_ == pytest.approx(make("kde").fit(X, y).bandwidth_)


def test_noise_gets_a_bandwidth_too_wide_to_matter():
    places, y = checkerboard(4, 1500)
    X = np.column_stack([places, np.random.default_rng(0).normal(size=len(y))])
    assert make("kde").fit(X, y).attribute_bandwidths_.item() >= 2
