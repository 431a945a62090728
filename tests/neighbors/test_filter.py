"""The search filters on float32 and by chords, and must lose nothing that exact distances want."""

import numpy as np
import pytest
from brute_force import geodesics, scatter
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod
from scipy.spatial import cKDTree

from geoknn import GeoIndex, GeoKNNRegressor
from geoknn.neighbors._kernels.hilbert import hilbert_order
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions, sweep


def nearest_means(sources, y, places, k, **options):
    model = GeoKNNRegressor(k, kernel="uniform", scales="none", outliers="keep", **options)
    return model.fit(sources, y).predict(places)


@pytest.mark.parametrize("radius", [1, 1e3, 50e3, 199e3, 200e3, 201e3, 5e6])
@pytest.mark.parametrize("k", [1, 5, 30])
def test_a_ring_of_sites_a_millimetre_apart_in_distance_is_ranked(radius, k):
    random = np.random.default_rng(0)
    ranks = random.permutation(60)
    start = np.full(60, 2.35), np.full(60, 20.0)
    ring = Geod(ellps="WGS84").fwd(*start, np.arange(60) * 6.0, radius + (ranks - 30) * 1e-3)[:2]
    # Sites on the far side of the Earth move the tree's origin there, so that rounding is coarse.
    sources = np.r_[np.column_stack(ring), random.uniform([-179, -21], [-177, -19], (200, 2))]
    y = random.normal(size=len(sources))
    places = np.tile([2.35, 20.0], (20, 1))
    nearest = ranks.argsort()[:k]
    assert_array_equal(GeoIndex(sources).query(places, k)[1], np.tile(nearest, (20, 1)))
    assert_allclose(nearest_means(sources, y, places, k), y[nearest].mean())


def test_crowds_that_float32_would_blur_are_searched_in_float64():
    random = np.random.default_rng(0)
    spots = np.array([[2.35, 48.86], [151.2, -33.87]])
    sources = spots.repeat(300, axis=0) + random.normal(0, 1e-6, (600, 2))
    places = spots.repeat(20, axis=0) + random.normal(0, 1e-6, (40, 2))
    for rows, dtype in ((sources[:300], np.float32), (sources, np.float64)):
        assert NeighborIndex(Positions(*rows.T)).sites.tree.rounded.points.dtype == dtype
    metres, _ = GeoIndex(sources).query(places, 9)
    assert_allclose(metres, np.sort(geodesics(places, sources))[:, :9], rtol=0, atol=1e-7)


@pytest.mark.parametrize(("unit", "offset"), [(1e-25, 0), (1, 0), (1e25, 0), (1, 1e5), (1, 3e6)])
def test_attributes_of_any_size_find_the_same_neighbours(unit, offset):
    random = np.random.default_rng(0)
    sources, places = random.normal(size=(2, 500, 5))
    sources[::2, 0] += offset
    places[::2, 0] += offset
    y = random.normal(size=500)
    expected = y[cKDTree(sources).query(places, 7)[1]].mean(axis=1)
    found = nearest_means(sources * unit, y, places * unit, 7, coordinates=None)
    assert_allclose(found, expected)


def test_enough_rows_to_be_ordered_on_several_threads():
    sources, places = scatter("clusters", 300_000, 0), scatter("clusters", 300_000, 1)
    metres, _ = GeoIndex(sources).query(places, 4)
    truth = np.sort(geodesics(places[::100_000], sources))[:, :4]
    assert_allclose(metres[::100_000], truth, rtol=0, atol=1e-3)


def test_hilberts_curve_steps_from_each_cell_to_one_beside_it():
    lon, lat = (np.indices((64, 64)).reshape(2, -1) - 31.5) * 1e-3
    lon, lat = np.r_[lon, np.nan, 0], np.r_[lat, 0, np.nan]
    order, _ = hilbert_order(lon, lat)
    assert sorted(order) == list(range(64 * 64))
    assert_allclose(np.abs(np.diff(lon[order])) + np.abs(np.diff(lat[order])), 1e-3)


def test_dense_clusters_on_several_continents_still_make_compact_packets():
    random = np.random.default_rng(0)
    spots = np.array([[2.35, 48.86], [151.2, -33.87]])
    places = Positions(
        *(spots[random.integers(2, size=20_000)] + 1e-5 * random.random((20_000, 2))).T
    )
    steps = []
    tree = NeighborIndex(places).sites.tree
    sweep(places, tree, lambda _, points: steps.extend(np.linalg.norm(np.diff(points.T), axis=0)))
    assert np.median(steps) < 0.05  # metres, in clusters about one across
