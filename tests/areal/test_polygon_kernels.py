import numpy as np
import pyproj
import pytest
import shapely
from area_shapes import ODD_SHAPES

from geoknn.areal.areas import PolygonAreas
from geoknn.areal.support import spread_over
from geoknn.neighbors.polygons import edges_of, square_metres

SHAPES = np.array(list(ODD_SHAPES.values()))


def test_places_are_located_as_shapely_locates_them():
    rng = np.random.default_rng(0)
    sites = shapely.multipoints(rng.normal(0, 1, (300, 2)) ** 3)
    cells = shapely.get_parts(shapely.voronoi_polygons(sites)) & shapely.Point(0, 0).buffer(9)
    cells = shapely.buffer(cells, -0.001)
    lon, lat = rng.normal(0, 1.2, (2, 20_000)) ** 3 % 20 - 10
    place, cell = shapely.STRtree(cells).query(shapely.points(lon, lat), predicate="within")
    expected = np.full(len(lon), -1)
    expected[place] = cell
    np.testing.assert_array_equal(PolygonAreas(cells, None).locate(lon, lat), expected)


def test_a_jagged_polygon_of_many_vertices():
    rng = np.random.default_rng(1)
    turn = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    radius = 1 + 0.2 * np.sin(40 * turn) + rng.uniform(0, 0.002, len(turn))
    star = shapely.Polygon(np.c_[radius * np.cos(turn), radius * np.sin(turn)])
    lon, lat = rng.uniform(-1.3, 1.3, (2, 5000))
    found = PolygonAreas(np.array([star]), None).locate(lon, lat)
    np.testing.assert_array_equal(found == 0, shapely.contains_xy(star, lon, lat))


def test_every_vertex_and_no_gap_is_located():
    areas = PolygonAreas(SHAPES, None)
    vertices, owner = shapely.get_coordinates(SHAPES, return_index=True)
    np.testing.assert_array_equal(areas.locate(*vertices.T), owner)
    assert areas.locate(np.array([np.nan, 0.1]), np.array([0.1, np.nan])).tolist() == [-1, -1]


@pytest.mark.parametrize("name", ODD_SHAPES)
def test_spread_points_are_inside_and_even(name):
    shape = ODD_SHAPES[name]
    points = spread_over(edges_of(np.array([shape])))
    assert len(points.lon) == 89
    assert shapely.contains_xy(shape, points.lon, points.lat).all()
    west, south, east, north = shape.bounds
    half = shapely.box(west, south, east, (south + north) / 2)
    share = np.divide(*square_metres(edges_of(np.array([shapely.buffer(shape & half, 0), shape]))))
    assert np.mean(points.lat < (south + north) / 2) == pytest.approx(share, abs=0.015)


def test_surfaces_agree_with_pyproj():
    sphere = pyproj.Geod(a=6_371_007, f=0)
    dense = shapely.segmentize(SHAPES[[0, 1, 2, 5]], 0.02)
    expected = [abs(sphere.geometry_area_perimeter(shapely.orient_polygons(s))[0]) for s in dense]
    np.testing.assert_allclose(square_metres(edges_of(SHAPES[[0, 1, 2, 5]])), expected, rtol=1e-4)
