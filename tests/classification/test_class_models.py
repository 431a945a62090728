"""What every classifier must do."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from label_cases import MODELS, blobs, make
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import geoknn
from geoknn import GeoKNNError, GeoKNNWarning

every_model = pytest.mark.parametrize("name", MODELS)


def with_attributes(size=60):
    X, y = blobs(size)
    rng = np.random.default_rng(1)
    table = pd.DataFrame(X, columns=["lon", "lat"])
    table["rooms"] = rng.normal(y, 1)
    table["kind"] = np.where(rng.random(len(y)) < 0.2 + 0.3 * y, "house", "flat")
    return table, y


@every_model
@pytest.mark.filterwarnings("ignore:.*past the fitted range")
def test_estimator_checks(name):
    reason = "a weighted row fills one of the k slots, and its copies fill several"
    excused = {"check_sample_weight_equivalence_on_dense_data": reason} if name == "knn" else {}
    check_estimator(make(name, coordinates=None), expected_failed_checks=excused, on_skip=None)


@every_model
def test_equidistant_classes_tie_whatever_their_names(name):
    west = np.array([[-0.01, 0.001], [-0.012, -0.002], [-0.009, 0.0], [-0.013, 0.003]])
    X = np.vstack([west, west * (-1, 1)]) + np.array([2.35, 48.86])
    for names in (["a", "b"], ["b", "a"]):
        model = make(name).fit(X, np.repeat(names, 4))
        assert_allclose(model.predict_proba([[2.35, 48.86]]), [[0.5, 0.5]], atol=1e-9)
        assert model.predict([[2.35, 48.86]]) == ["a"]


@every_model
def test_small_clusters_a_line_and_a_single_row(name):
    rng = np.random.default_rng(0)
    centres = np.array([[2.30, 48.85], [2.33, 48.85], [2.30, 48.88], [2.33, 48.88]])
    line = centres[2] + np.linspace(-0.003, 0.003, 30)[:, None] * (1, 0.5)
    X = np.vstack([*rng.normal(centres[:2, None], 0.002, (2, 30, 2)), line, centres[3:]])
    model = make(name).fit(X, np.repeat(list("abcd"), [30, 30, 30, 1]))
    assert model.predict(centres[:3]).tolist() == list("abc")
    assert name == "knn" or model.predict(centres[3:]) == ["d"]
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@every_model
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[2.3, 48.8]], ["a"]),
        ([[2.3, 48.8], [2.4, 48.8]], ["a", "a"]),
        ([[2.3, 48.8], [2.4, 48.8]], ["a", "b"]),
        ([[2.3, 48.8]] * 4, list("aabb")),
        ([[0, 90], [0, -90], [180, 0], [0, 0]], list("aabb")),
    ],
)
def test_the_least_data_still_gives_probabilities(name, X, y):
    assert_allclose(make(name).fit(X, y).predict_proba(X).sum(axis=1), 1)


@every_model
def test_a_far_place_gets_probabilities_and_a_notice(name):
    model = make(name).fit(*blobs())
    with pytest.warns(GeoKNNWarning, match="extrapolations: 2") as notices:
        probabilities = model.predict_proba([[-177.65, -48.86], [100, 0], [2.35, 48.86]])
    assert len(notices) == 1
    assert_allclose(probabilities.sum(axis=1), 1)


@every_model
def test_rows_that_cannot_be_labelled_keep_their_place(name):
    model = make(name, max_distance=5000).fit(*blobs())
    asked = [[np.nan, 48.86], [2.30, 48.85], [4.8, 45.7]]
    with pytest.warns(GeoKNNWarning):
        labels, chances = model.predict_with_probability(asked)
    assert labels.tolist() == [None, 0, None]
    assert np.isnan(chances).tolist() == [True, False, True]
    with pytest.warns(GeoKNNWarning):
        assert np.isnan(model.predict_proba(asked[:1])).all()
    assert model.predict_proba(np.empty((0, 2))).shape == (0, 3)


@every_model
def test_text_constants_gaps_and_unseen_levels_are_accepted(name):
    X, y = with_attributes()
    X = X.assign(floor=3, empty=np.nan)
    X.loc[::7, "rooms"] = X.loc[::5, "kind"] = None
    model = make(name).fit(X, y)
    assert model.score(X, y) > 0.8
    with pytest.warns(GeoKNNWarning, match="not seen in fitting|'floor' far past"):
        unseen = model.predict_proba(X.assign(kind="boat", floor=9))
    assert_allclose(unseen, model.predict_proba(X.assign(kind=None)))
    assert_allclose(unseen.sum(axis=1), 1)


@every_model
@pytest.mark.parametrize("column", ["number", "text"])
def test_an_attribute_tells_apart_classes_that_share_their_ground(name, column):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = pd.DataFrame(rng.normal((2.35, 48.86), 0.01, (400, 2)), columns=["lon", "lat"])
    clue = rng.normal(4 * y, 1)
    X["clue"] = clue if column == "number" else np.where(clue > 2, "high", "low")
    assert make(name).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


@every_model
def test_a_column_that_gives_the_answer_away_is_refused(name):
    X, y = with_attributes(10)
    with pytest.raises(GeoKNNError, match="'zone'"):
        make(name).fit(X.assign(zone=y), y)
    with pytest.raises(GeoKNNError, match="'address'"):
        make(name).fit(X.assign(address=[f"{n} rue Haute" for n in X.index]), y)


@every_model
def test_results_ignore_order_crs_threads_names_and_company(name):
    X, y = blobs()
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    asked = blobs(200, seed=5)[0]
    expected = make(name).fit(X, y, weights).predict_proba(asked)
    order = np.random.default_rng(0).permutation(len(y))
    lambert = gpd.GeoSeries.from_xy(*X[order].T, crs=4326).to_crs(2154)
    other = make(name, n_jobs=1).fit(lambert, 2 - y[order], 1000 * weights[order])
    assert_allclose(other.predict_proba(asked)[:, ::-1], expected, atol=1e-6)
    assert_allclose(other.predict_proba(asked[7:8]), other.predict_proba(asked)[7:8], atol=1e-12)


@every_model
def test_every_form_of_prediction_agrees_across_pickles_and_threads(name):
    X, y = with_attributes()
    model = make(name).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(copy.predict_with_probability, [X] * 4))
    probabilities = model.predict_proba(X)
    for labels, chances in answers:
        assert_array_equal(labels, model.predict(X))
        assert_array_equal(labels, probabilities.argmax(axis=1))
        assert_allclose(chances, probabilities.max(axis=1))


@pytest.mark.parametrize("name", ["gnb", "lda", "qda", "kde"])
@pytest.mark.parametrize("priors", [None, "uniform", [1, 0, 3], {2: 0.2, 1: 0.7, 0: 0.1}])
def test_probabilities_are_prior_times_likelihood(name, priors):
    X, y = with_attributes()
    model = make(name, priors=priors).fit(X[20:], y[20:])
    X.loc[::3, "rooms"] = None
    joint = model.priors_ * np.exp(model.log_likelihood(X))
    tolerance = 2e-3 if name == "kde" else 1e-9
    assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1)[:, None], atol=tolerance)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("qda", "covariance", "qda"),
        ("qda", "priors", [0.5, 0.5]),
        ("qda", "priors", [1, -1, 1]),
        ("kde", "priors", {0: 1}),
        ("kde", "bandwidth", 0),
        ("kde", "bandwidth", "scott"),
        ("centroid", "scales", "learn"),
        ("centroid", "scales", {"rooms": -1}),
    ],
)
def test_a_bad_option_is_named(name, option, value):
    with pytest.raises(GeoKNNError, match=option):
        make(name).set_params(**{option: value}).fit(*with_attributes(5))


@every_model
def test_labelling_holds_no_array_of_places_by_classes(name):
    rng = np.random.default_rng(0)
    X, asked = rng.uniform(0, 1, (2000, 2)), rng.uniform(0, 1, (100_000, 2))
    model = make(name).fit(X, (20 * X).astype(int) @ (20, 1))
    model.predict_with_probability(asked[:10])
    tracemalloc.start()
    model.predict_with_probability(asked)
    model.predict(asked)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(asked) * len(model.classes_) * 8 / 5


def test_knn_finds_the_arrondissement_from_a_tenth_of_the_addresses(data):
    addresses = geoknn.read(data / "downloads" / "adresses-75.csv.gz")
    fitted = np.random.default_rng(0).random(len(addresses)) < 0.1
    X, y = addresses.geometry, addresses.code_insee
    assert make("knn").fit(X[fitted], y[fitted]).score(X[~fitted], y[~fitted]) >= 0.98


@every_model
def test_countries_of_the_world(data, name):
    cities = pd.read_csv(data / "points" / "world_cities.csv", keep_default_na=False)
    X, y = cities[["longitude", "latitude"]], cities.countrycode
    model = make(name).fit(X, y)
    assert len(model.classes_) > 200
    assert model.score(X, y) > {"knn": 0.97, "kde": 0.97, "qda": 0.85, "gnb": 0.85}.get(name, 0.6)
    assert_allclose(model.predict_proba(X[::20]).sum(axis=1), 1)


@every_model
def test_fiji_in_either_convention_of_longitude(data, name):
    quakes = pd.read_csv(data / "points" / "fiji_quakes.csv")
    X = quakes[["long", "lat"]]
    y = np.select([quakes.long < 175, quakes.depth > 300], ["west", "deep"], "shallow")
    model = make(name).fit(X, y)
    wrapped = X.assign(long=(X.long + 180) % 360 - 180)
    assert_allclose(make(name).fit(wrapped, y).predict_proba(X), model.predict_proba(X), atol=1e-6)
    assert model.score(wrapped, y) > (0.9 if name in ("knn", "kde") else 0.7)
