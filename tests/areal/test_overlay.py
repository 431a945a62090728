"""Zones laid over polygons and points, against shapely."""

import numpy as np
import pytest
import shapely
from area_shapes import ODD_SHAPES
from numpy.testing import assert_allclose

from geoknn.areal.overlay import Points, Polygons, Zones
from geoknn.neighbors.polygons import edges_of, square_metres


def tiling(count, seed, frame):
    corners = np.random.default_rng(seed).uniform(frame.bounds[:2], frame.bounds[2:], (count, 2))
    return shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(corners))) & frame


def dense(pairs, items):
    table = np.zeros((pairs.zones, items))
    np.add.at(table, (pairs.zone, pairs.item), pairs.amount)
    return table


@pytest.mark.parametrize("seed", range(4))
def test_shares_are_those_of_the_intersections(seed):
    odd = shapely.transform(np.array(list(ODD_SHAPES.values())), lambda xy: xy / 30 + [2, 48])
    items = np.r_[odd, tiling(20, seed, shapely.box(2, 48, 3, 49)), shapely.Polygon()]
    # Some zones are the items themselves, and so share every edge.
    zones = np.r_[items[::-1], shapely.reverse(tiling(30, seed + 9, shapely.box(1.5, 47, 4, 51)))]
    found = dense(Polygons(items).shares_in(Zones(zones)), len(items))
    parts = shapely.buffer(shapely.intersection(zones[:, None], items[:-1]), 0)
    expected = square_metres(edges_of(parts.ravel())).reshape(parts.shape)
    assert_allclose(found[:, :-1], expected / square_metres(edges_of(items[:-1])), atol=1e-5)
    assert_allclose(found[len(items) :, :-1].sum(axis=0), 1, rtol=1e-8)


def test_the_mean_of_a_ramp_is_its_value_at_the_centroid():
    frame = shapely.box(0, 0, 1, 1)
    items, zones = tiling(5, 0, frame), tiling(12, 1, frame)
    polygons = Polygons(items)
    surface = polygons.surface(np.full(5, 32), lambda at, _: np.c_[at.lon, at.lat])
    pairs, means = polygons.means_in(Zones(zones), surface)
    centroids = shapely.centroid(zones[pairs.zone] & items[pairs.item])
    large = pairs.amount > 0.02
    assert_allclose(means[large], shapely.get_coordinates(centroids)[large], atol=0.005)


def test_points_are_summed_in_the_zones_that_hold_them():
    random = np.random.default_rng(0)
    lon, lat, values = random.uniform(-1, 8, (3, 5000))
    zones = np.array([*ODD_SHAPES.values(), shapely.Polygon(), shapely.Point(2, 2).buffer(3)])
    points = Points(random.integers(0, 9, 5000) * 2, lon, lat, values[:, None])
    pairs, sums = points.sums_in(Zones(zones))
    expected = [values[shapely.contains_xy(zone, lon, lat)].sum() for zone in zones]
    assert_allclose(np.bincount(pairs.zone, sums[:, 0], len(zones)), expected)
