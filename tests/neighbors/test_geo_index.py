import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import pytest
from brute_force import geodesics, scatter
from numpy.testing import assert_allclose, assert_array_equal

from geoknn import GeoIndex, GeoKNNError, GeoKNNWarning
from geoknn.neighbors import positions
from geoknn.parallel import in_blocks, thread_count, using_threads

ALIKE = ["globe", "metres", "city", "country", "pole", "antimeridian", "equator", "duplicates"]
PAIRS = [(name, name) for name in [*ALIKE, "clusters"]]
PAIRS += [("city", "antipode"), ("city", "globe"), ("clusters", "globe"), ("pole", "equator")]


@pytest.mark.parametrize(("kind", "asked"), PAIRS)
def test_neighbours_are_those_of_brute_force(kind, asked):
    sources, places = scatter(kind, 400, 0), scatter(asked, 150, 1)
    truth, index = geodesics(places, sources), GeoIndex(sources)
    for k in (1, 7, 40, 400):
        metres, rows = index.query(places, k)
        assert_allclose(metres, np.sort(truth)[:, :k], rtol=0, atol=1e-3)
        assert_allclose(metres, np.take_along_axis(truth, rows, 1), rtol=0, atol=1e-3)
        assert (np.diff(np.sort(rows)) > 0).all()


@pytest.mark.parametrize(("kind", "asked"), PAIRS)
def test_a_radius_holds_what_brute_force_finds(kind, asked):
    sources, places = scatter(kind, 200, 2), scatter(asked, 30, 3)
    truth = geodesics(places, sources)
    radius = np.quantile(truth, 0.2) + 0.01
    for known, metres, rows in zip(
        truth, *GeoIndex(sources).query_radius(places, radius), strict=True
    ):
        assert sorted(rows) == np.flatnonzero(known <= radius).tolist()
        assert_allclose(metres, np.sort(known[rows]), atol=1e-3)


@pytest.mark.parametrize("latitude", [0, 1e-9, 0.3, 30, 60, 90])
def test_nearly_antipodal_distances(latitude):
    random = np.random.default_rng(0)
    misses = random.normal(size=(2000, 2)) * random.choice([0, 1e-12, 1e-6, 0.01, 1], (2000, 2))
    places = np.clip(np.add([190, -latitude], misses), [0, -90], [360, 90])
    metres, _ = GeoIndex([[10, latitude]]).query(places)
    assert_allclose(metres, geodesics(places, [[10, latitude]]), rtol=0, atol=2e-4)


@pytest.mark.parametrize("kind", ["city", "pole", "duplicates", "clusters"])
def test_places_that_crowd_the_sites(kind):
    sources, places = scatter(kind, 300, 0), scatter(kind, 100_000, 1)
    metres, _ = GeoIndex(sources).query(places, 9)
    assert_allclose(metres[::150], np.sort(geodesics(places[::150], sources))[:, :9], atol=1e-3)


def test_karneys_exact_geodesics(data):
    for lat1, lon1, _, lat2, lon2, _, length, *_ in np.loadtxt(data / "points/GeodTest-100.dat"):
        assert GeoIndex([[lon1, lat1]]).query([[lon2, lat2]])[0] == pytest.approx(length, abs=1e-3)


def test_known_answers():
    assert GeoIndex([[179.9, 0]]).query([[-179.9, 0]])[0] == pytest.approx(22_263.9, abs=0.05)
    metres, rows = GeoIndex([[0.996, 0], [0, 1]]).query([[0, 0]], 2)
    assert_allclose(metres, [[110_574.39, 110_874.21]], atol=0.005)
    assert rows.tolist() == [[1, 0]]
    assert GeoIndex([[0, 60.6], [1, 60]]).query([[0, 60]])[1] == 1


def test_equally_far_rows_come_in_row_order():
    index = GeoIndex([[1, 0], [5, 5], [-1, 0], [1, 0], [359, 0]])
    assert index.query([[0, 0]], 3)[1].tolist() == [[0, 2, 3]]


def test_any_crs_gives_the_same_neighbours():
    sources, places = scatter("city", 100, 0), scatter("city", 50, 1)
    lambert = gpd.GeoSeries.from_xy(*sources.T, crs=4326).to_crs(2154)
    for given, expected in zip(
        GeoIndex(lambert).query(places, 5), GeoIndex(sources).query(places, 5), strict=True
    ):
        assert_allclose(given, expected, atol=1e-5)


def test_rows_with_no_place_keep_their_numbers():
    with pytest.warns(GeoKNNWarning, match="left out of the index: 1"):
        index = GeoIndex([[np.nan, 0], [1, 1]])
    metres, rows = index.query([[1, 1], [0, np.nan]])
    assert_array_equal(metres, [[0], [np.nan]])
    assert rows.tolist() == [[1], [-1]]


@pytest.mark.parametrize(
    ("places", "k", "message"),
    [
        ([[652000, 6862000]], 1, "CRS"),
        ([[37.8, 122]], 1, "swapped"),
        ([[0, 0]], 2, "k is 2, more than the one sample"),
        ([[0, 0]], 1.5, "whole number"),
        ([[0, 0]], 10**6, "limit"),
    ],
)
def test_bad_input_names_its_cause(places, k, message):
    with pytest.raises(GeoKNNError, match=message):
        GeoIndex([[0, 0]]).query(places, k)


def test_batches_and_threads_change_nothing(monkeypatch):
    index, places = GeoIndex(scatter("country", 300, 0), n_jobs=1), scatter("country", 90_000, 1)
    places[::1000] = np.nan
    expected = index.query(places, 3)
    monkeypatch.setattr(positions, "MOST_PLACES", 20_000)
    index = pickle.loads(pickle.dumps(index))
    index.n_jobs = 2
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda _: index.query(places, 3), range(2)):
            assert_array_equal(found, expected)
    assert_array_equal(index.query(places[7:8], 3)[0], expected[0][7:8])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_index_works_after_a_fork():
    index, places = GeoIndex(scatter("city", 100, 0)), scatter("city", 5000, 1)
    expected = index.query(places)[1]
    if not (child := os.fork()):
        os._exit(int((index.query(places)[1] != expected).any()))
    assert os.waitpid(child, 0)[1] == 0


def test_an_interrupt_stops_the_other_threads():
    started = []

    def work(block):
        started.append(block)
        if block.start == 0:
            raise KeyboardInterrupt
        np.sort(np.random.default_rng(0).random(3_000_000))

    with pytest.raises(KeyboardInterrupt), using_threads(2):
        in_blocks(work, 10**9, first_block=1)
    assert sum(block.stop - block.start for block in started) < 10**6


def test_threads_can_be_capped():
    with using_threads(1), using_threads(4):
        assert thread_count() == 1
    with using_threads(4):
        assert thread_count() == 4


def test_one_job_starts_no_thread(monkeypatch):
    monkeypatch.setattr("geoknn.parallel._cores", lambda: 4)
    monkeypatch.setattr("geoknn.parallel.Thread", None)
    places = scatter("city", 300_000, 0)
    assert (GeoIndex(places, n_jobs=1).query(places)[0] == 0).all()
