import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from area_shapes import SIDE, addresses, squares

from geoknn import GeoKNNError, GeoKNNWarning, smooth

AREAS = squares(3, 2, count=[100, 300, 900, 0, 50, 20], people=[10, 20, 30, 40, 50, 60])
GRID = squares(9, 6, side=SIDE / 3)


def test_a_count_is_shared_over_the_support_and_only_read_at_places():
    homes = addresses(AREAS, 4)
    shares = smooth(AREAS, "count", homes, kind="count", support=homes)
    np.testing.assert_allclose(
        shares.groupby("home")["count_estimate"].sum(), AREAS["count"], rtol=1e-13
    )
    alone = smooth(AREAS, "count", homes.iloc[[2]], kind="count", support=homes)
    assert alone["count_estimate"].item() == pytest.approx(shares["count_estimate"][2], rel=1e-12)


def test_shares_follow_the_density_of_the_neighbours():
    homes = addresses(AREAS, 100)
    shares = smooth(AREAS, "count", homes, kind="count", support=homes).query("home == 1")
    assert shares["lon"].corr(shares["count_estimate"]) > 0.4


@pytest.mark.parametrize("columns", [["lon", "lat"], ["lon", "lat", "flats"]])
def test_shares_follow_the_weights_even_where_addresses_are_stacked(columns):
    homes = pd.DataFrame(
        {"lon": [2.001, 2.002, 2.003, 2.003], "lat": 48.005, "flats": [0, 4, 1, 5]}
    )
    shares = smooth(
        AREAS[:1], "count", homes[columns], kind="count", support=homes, support_weight="flats"
    )
    expected = [0, 40, 10, 50] if "flats" in columns else [0, 40, 30, 30]
    np.testing.assert_allclose(shares["count_estimate"], expected)


def test_a_total_with_no_address_is_reported_and_still_reaches_polygons():
    homes = addresses(AREAS, 4).query("home != 2")
    with pytest.warns(GeoKNNWarning, match="1 area.* 900 of 'count' could not be placed"):
        cells = smooth(AREAS, "count", GRID, kind="count", support=homes)
    assert cells["count_estimate"].sum() == pytest.approx(AREAS["count"].sum())


def test_an_address_in_no_area_has_no_share():
    homes = addresses(AREAS, 4)
    with pytest.warns(GeoKNNWarning, match="1 place.* no share"):
        shares = smooth(
            AREAS, "count", [[2.005, 48.005], [1.999, 48.005]], kind="count", support=homes
        )
    assert shares["count_estimate"].isna().tolist() == [False, True]


def test_counts_that_cannot_be_shared_are_refused():
    with pytest.raises(GeoKNNError, match="support"):
        smooth(AREAS, "count", addresses(AREAS, 1), kind="count")
    with pytest.raises(GeoKNNError, match="negative in row 1"):
        smooth(AREAS.assign(count=-1), "count", GRID, kind="count")


@pytest.mark.parametrize("support", [None, np.mgrid[2:2.03:19j, 48:48.02:13j].reshape(2, -1).T])
def test_polygons_get_sums_that_add_up(support):
    """The lattice of addresses lies on the cells' borders and corners."""
    sites = shapely.multipoints(addresses(AREAS, 3)[["lon", "lat"]].to_numpy())
    districts = gpd.GeoSeries(shapely.get_parts(shapely.voronoi_polygons(sites)), crs=4326)
    for zones in (GRID, districts, AREAS[["geometry"]]):
        sums = smooth(AREAS, "count", zones, kind="count", support=support)
        totals = sums[["count_raw", "count_estimate"]].sum()
        np.testing.assert_allclose(totals, AREAS["count"].sum(), rtol=1e-9)
    np.testing.assert_allclose(sums["count_estimate"], AREAS["count"], atol=1e-6)


def test_cells_nearer_a_dense_neighbour_get_more():
    cells = smooth(AREAS, "count", GRID, kind="count").query("row == 0 and 3 <= column < 6")
    assert cells["count_estimate"].is_monotonic_increasing
    np.testing.assert_allclose(cells["count_raw"], 300 / 9, rtol=1e-3)


@pytest.mark.parametrize("support", [None, addresses(AREAS, 30)])
def test_polygons_get_their_mean(support):
    options = {"support": support, "population": "people", "kind": "average"}
    own = smooth(AREAS, "count", AREAS.geometry, **options)
    np.testing.assert_allclose(own["count_estimate"], AREAS["count"], atol=1e-5)
    pair = gpd.GeoSeries([shapely.box(2, 48, 2.02, 48.01)], crs=4326)
    both = smooth(AREAS, "count", pair, **options).iloc[0]
    assert both["count_raw"] == pytest.approx((100 * 10 + 300 * 20) / 30)
    assert both["count_estimate"] == pytest.approx(both["count_raw"])


def test_each_geometry_is_read_as_what_it_is_whatever_its_company():
    shapes = [GRID.geometry[4], shapely.Point(2.005, 48.005), GRID.geometry[4].buffer(0.004)]
    shapes += [shapely.box(2.031, 48, 2.032, 48.01), None, shapely.box(9, 9, 10, 10)]
    at = gpd.GeoSeries(shapes, crs=4326)
    with pytest.warns(GeoKNNWarning):
        together = smooth(AREAS, "count", at, area_columns="people", kind="average")
    assert together["count_status"].tolist() == [*["inside"] * 3, "outside", "no_place", "too_far"]
    assert together["people"].fillna(0).tolist() == [20, 10, 20, 0, 0, 0]
    alone = [
        smooth(AREAS, "count", at[[i]], kind="average")["count_estimate"].item() for i in range(4)
    ]
    np.testing.assert_allclose(together["count_estimate"][:4], alone, rtol=1e-12)


def test_sums_cross_the_antimeridian():
    areas = gpd.GeoDataFrame({"n": [80]}, geometry=[shapely.box(179, 0, -179, 1)], crs=4326)
    halves = gpd.GeoSeries([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -179, 1)], crs=4326)
    for support in (None, [[179.5, 0.5], [-179.5, 0.5]]):
        sums = smooth(areas, "n", halves, kind="count", support=support)
        np.testing.assert_allclose(sums["n_estimate"], [40, 40])


@pytest.mark.parametrize(("kind", "whole"), [("count", 150), ("average", 87.5)])
def test_a_polygon_over_an_enclave_gets_nothing_from_the_area_around_it(kind, whole):
    shapes = [shapely.box(0, 0, 2, 2), shapely.box(0.5, 0.5, 1.5, 1.5)]
    areas = gpd.GeoDataFrame({"v": [100, 50]}, geometry=shapes, crs=4326)
    found = smooth(areas, "v", areas.geometry, kind=kind)
    np.testing.assert_allclose(found[["v_raw", "v_estimate"]].T, [[whole, 50]] * 2, rtol=0.01)
