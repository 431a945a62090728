import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

from geoknn import GeoKNNError, datasets, grid


@pytest.mark.parametrize(("shape", "area"), [("hexagon", 3**0.5 / 2), ("square", 1)])
@pytest.mark.parametrize("crs", [4326, 2154, 3857, "+proj=utm +zone=31 +units=us-ft"])
def test_cells_tile_the_outline_at_their_true_size(shape, area, crs):
    paris = datasets.load_paris().to_crs(crs)
    cells = grid(paris, 700, shape)
    outline = paris.to_crs(cells.crs).union_all()
    assert cells.is_valid_coverage()
    assert cells.intersects(outline).all()
    assert cells.intersection(outline).area.sum() == pytest.approx(outline.area)
    metres, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(cells.to_crs(4326).geometry[0])
    assert metres == pytest.approx(area * 700**2, rel=0.002)


def test_a_cell_that_only_touches_is_left_out():
    square = gpd.GeoSeries([shapely.box(650_000, 6_860_000, 651_000, 6_861_000)], crs=2154)
    assert np.array_equal(grid(square, 250, "square").total_bounds, square.total_bounds)


def test_too_many_cells_are_refused():
    with pytest.raises(GeoKNNError, match="Make them larger"):
        grid(datasets.load_paris(), 0.5)
