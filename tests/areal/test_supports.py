"""People given as polygons or as a raster, and how densely they live."""

import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from area_shapes import SIDE, addresses, by_home, hills, rmse, squares
from numpy.testing import assert_allclose
from rasterio.transform import Affine

import geoknn
from geoknn import AreaSmoother, GeoKNNError, GeoKNNWarning, smooth
from geoknn.cli import run
from geoknn.io import rasters

AREAS = squares(3, 2, count=[100, 300, 900, 10, 50, 20], age=[30.0, 35, 50, 32, 41, 38])
CELLS = squares(12, 8, side=SIDE / 4)
PEOPLE = np.random.default_rng(0).integers(0, 9, 96).astype(float)


def save(path, people, west=2.0, crs=4326, side=SIDE / 4, north=48.02, **more):
    """A GeoTIFF whose rows are given from the south."""
    bands = np.reshape(people, (-1, *np.shape(people)[-2:]))[:, ::-1]
    count, height, width = bands.shape
    transform = Affine(side, 0, west, 0, -side, north)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **more
    ) as f:
        f.write(bands)
    return path


@pytest.mark.parametrize("crs", [4326, 2154])
def test_people_live_all_over_a_polygon_even_across_a_border(crs):
    boxes = [shapely.box(2.005, 48, 2.02, 48.01), shapely.box(2, 48, 2.005, 48.005)]
    blocks = gpd.GeoDataFrame({"people": [60, 30]}, geometry=boxes, crs=4326).to_crs(crs)
    areas = squares(2, count=[50, 40])  # as many as the blocks put there, so no slope
    found = smooth(
        areas,
        "count",
        squares(8, 4, side=SIDE / 4),
        kind="count",
        support=blocks,
        support_weight="people",
        max_distance=None,
    )
    rows = np.array([[7.5, 7.5, *[2.5] * 6]] * 2 + [[0, 0, *[2.5] * 6]] * 2)
    assert_allclose(found.count_estimate.to_numpy().reshape(4, 8), rows, atol=2e-3)


@pytest.mark.parametrize("kind", ["count", "average"])
@pytest.mark.parametrize("form", ["none", "points", "polygons", "mixed", "raster", "western"])
@pytest.mark.filterwarnings("ignore:.*hold no support")
def test_parts_add_up_to_whole_areas(form, kind, tmp_path):
    turned = CELLS.rotate(20, origin=(2.015, 48.01)).scale(2, 2, origin=(2.015, 48.01))
    homes = addresses(AREAS, 30)
    points = gpd.GeoSeries.from_xy(homes.lon, homes.lat, crs=4326)
    support = {
        "points": points,
        "polygons": turned[turned.intersects(AREAS.union_all())],
        "mixed": pd.concat([points, CELLS.geometry[::3]], ignore_index=True),
        "raster": save(tmp_path / "people.tif", PEOPLE.reshape(8, 12)),
        "western": points[homes.lon < 2.02],
    }.get(form)
    population = np.arange(1, 7)
    model = AreaSmoother(kind=kind).fit(AREAS, AREAS["count"], population, support=support)
    assert_allclose(model.predict(AREAS), AREAS["count"], rtol=1e-8)
    everything = model.predict_frame(gpd.GeoSeries([shapely.box(1, 47, 2.03, 60)], crs=4326))
    expected = (
        AREAS["count"].sum() if kind == "count" else np.average(AREAS["count"], weights=population)
    )
    assert_allclose(everything[["raw", "estimate"]], expected, rtol=1e-8)
    if kind == "count":
        assert np.nansum(
            model.predict(turned[turned.intersects(AREAS.union_all())])
        ) == pytest.approx(expected, rel=1e-8)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(CELLS), model.predict(CELLS))


def test_a_zone_gets_the_mean_over_its_people_and_not_its_land():
    blocks = squares(4, side=SIDE / 2, people=[90, 10, 50, 50])
    zone = gpd.GeoSeries([shapely.box(2.005, 48, 2.02, 48.01)], crs=4326)
    found = smooth(squares(2, v=[10, 20]), "v", zone, support=blocks, support_weight="people")
    assert found.v_raw[0] == pytest.approx((10 * 10 + 20 * 100) / 110)


def test_counties_add_up_to_their_states(data):
    counties = gpd.read_parquet(data / "nested" / "us_homicide.parquet")
    counties["cases"] = counties.value * counties.population / 1e5
    states = counties.dissolve("district", {"cases": "sum", "population": "sum"})
    found = smooth(counties, "cases", states.geometry, per="population").filter(
        regex="raw|estimate"
    )
    assert_allclose(found.T, [states.cases / states.population] * 2, rtol=1e-4)


@pytest.mark.parametrize("blank", [-9999.0, np.nan, 3.4e38, 7777.0])
@pytest.mark.parametrize("west", [2, -358])
def test_a_raster_is_its_cells_with_nobody_where_there_is_no_data(blank, west, tmp_path):
    options = {"value": "count", "at": CELLS, "kind": "count"}
    cells = CELLS.assign(people=PEOPLE)[PEOPLE > 0]
    expected = smooth(AREAS, support=cells, support_weight="people", **options).count_estimate
    people = np.where(PEOPLE > 0, PEOPLE, blank).reshape(8, 12)
    path = save(tmp_path / "people.tif", people, west, nodata=7777)
    assert_allclose(smooth(AREAS, support=path, **options).count_estimate, expected, atol=1e-4)


def test_only_a_window_of_a_huge_projected_raster_is_read(tmp_path):
    west, _, _, north = AREAS.to_crs(3035).total_bounds // 100 * 100
    size = 200_000  # 160 GB, were it all read
    place = Affine(100, 0, west - 1e6, 0, -100, north + 100 + 1e6)
    options = {"tiled": True, "sparse_ok": True, "blockxsize": 1024, "blockysize": 1024}
    with rasterio.open(
        tmp_path / "w.tif", "w", "GTiff", size, size, 1, 3035, place, "float32", **options
    ) as f:
        f.write(np.ones((1, 40, 40), "float32"), window=((9995, 10_035), (9995, 10_035)))
    found = smooth(AREAS.assign(count=16), "count", CELLS, kind="count", support=tmp_path / "w.tif")
    assert_allclose(found.count_estimate, 1, rtol=0.01)


def test_too_many_cells_are_added_up_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "_MOST_CELLS", 12)
    monkeypatch.setattr(rasters, "_WINDOW", 5)
    with pytest.warns(GeoKNNWarning, match="3 by 3"):
        cells = rasters.peopled_cells(
            save(tmp_path / "p.tif", PEOPLE.reshape(8, 12)), AREAS.geometry.to_numpy()
        )
    inside = CELLS.assign(n=PEOPLE, geometry=CELLS.representative_point()).sjoin(cells)
    assert_allclose(inside.groupby("index_right").n.sum(), cells.people)
    assert cells.people.sum() == PEOPLE.sum()


def test_rasters_that_cannot_serve_are_refused(tmp_path):
    ones = np.ones((8, 12))
    (tmp_path / "text.tif").write_text("people")
    for path, cause in [
        (save(tmp_path / "bands.tif", [ones, ones]), "2 bands"),
        (save(tmp_path / "far.tif", ones, west=50), "another place"),
        (save(tmp_path / "lost.tif", ones, crs=None), "which CRS"),
        (tmp_path / "text.tif", "cannot be read"),
        (tmp_path / "none.tif", "no such file"),
        ("blocks.gpkg", "must be a raster"),
    ]:
        with pytest.raises(GeoKNNError, match=cause):
            smooth(AREAS, "age", CELLS, support=path)


def test_the_command_takes_a_raster_and_makes_a_grid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    geoknn.write(AREAS, "areas.gpkg")
    save("people.tif", PEOPLE.reshape(8, 12))
    line = (
        "smooth areas.gpkg --value count --kind count --support people.tif --grid 300 -o out.gpkg"
    )
    assert run([*line.split(), "--map", "map.html", "--raster", "out.tif"]) == 0
    expected = smooth(AREAS, "count", geoknn.grid(AREAS, 300), kind="count", support="people.tif")
    assert_allclose(gpd.read_file("out.gpkg").count_estimate, expected.count_estimate)
    assert expected.count_estimate.sum() == pytest.approx(AREAS["count"].sum())
    assert run([*line.split(), "--at", "areas.gpkg"]) == 2


def towns():
    """Blocks whose value is higher the more people they have."""
    random = np.random.default_rng(0)
    blocks = squares(32, 32, side=SIDE / 4, people=random.lognormal(4, 1, 1024))
    blocks["people"] *= np.kron(random.lognormal(0, 1, (8, 8)), np.ones((4, 4))).ravel()
    blocks["value"] = 200 + 20 * np.log(blocks.people)
    blocks["home"] = blocks.row // 4 * 8 + blocks.column // 4
    means = by_home(blocks, blocks.value * blocks.people) / by_home(blocks, blocks.people)
    return squares(8, 8, v=means), blocks


def test_density_is_used_where_the_figures_follow_it():
    areas, blocks = towns()
    given = {"support": blocks, "support_weight": "people"}
    with pytest.warns(GeoKNNWarning, match="How densely people live explains part of 'v'"):
        found = smooth(areas, "v", blocks, **given)
    plain = smooth(areas, "v", blocks, density=False, **given)
    assert rmse(found.v_estimate - blocks.value) < 0.7 * rmse(plain.v_estimate - blocks.value)
    unrelated = hills(pd.DataFrame({"lon": areas.bounds.minx, "lat": areas.bounds.miny}))
    assert AreaSmoother().fit(areas, unrelated, **given).uses_density_ == [False]


def test_the_attributes_of_polygons_reach_the_places_in_them():
    areas, blocks = towns()
    blocks["rooms"] = np.log(blocks.people)
    model = AreaSmoother(attributes="rooms", density=False)
    model.fit(areas, areas.v, support=blocks, support_weight="people")
    homes = addresses(blocks, 2)
    with pytest.warns(GeoKNNWarning, match="take that from the support"):
        found = model.predict(homes)
    assert_allclose(found, model.predict(homes.assign(rooms=blocks.rooms[homes.home].to_numpy())))
    assert rmse(found - blocks.value[homes.home]) < 0.35 * blocks.value.std()


def test_a_sample_as_support_is_refused_rather_than_multiply_a_count(tmp_path, monkeypatch, capsys):
    homes = addresses(AREAS, 100).sample(frac=1, random_state=0)
    with pytest.raises(GeoKNNError, match="times their areas' totals, since support holds fewer"):
        smooth(AREAS, "count", homes, kind="count", support=homes[:60])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("geoknn.io.storage.BATCH_ROWS", 50)
    for name, table in {"a.gpkg": AREAS, "all.parquet": homes, "few.csv": homes[:200]}.items():
        geoknn.write(table, name)
    line = "smooth a.gpkg --value count --kind count --support few.csv --at all.parquet -o out.csv"
    assert run(line.split()) == 2
    assert "--support holds fewer" in capsys.readouterr().err


@pytest.mark.parametrize("crs", [3857, "ESRI:54009"])
def test_a_projected_world_raster_serves_across_the_antimeridian(crs, tmp_path):
    path = save(tmp_path / "w.tif", np.ones((100, 4010)), -20_050_000, crs, 10_000, -1_500_000)
    area = gpd.GeoDataFrame({"n": [1000]}, geometry=[shapely.box(178, -17, -178, -16)], crs=4326)
    halves = gpd.GeoSeries(
        [shapely.box(178, -17, 180, -16), shapely.box(-180, -17, -178, -16)], crs=4326
    )
    assert_allclose(
        smooth(area, "n", halves, kind="count", support=path).n_estimate, 500, rtol=0.03
    )


def test_a_raster_reaches_as_far_as_areas_that_are_points(tmp_path):
    path = save(tmp_path / "p.tif", np.ones((8, 8)))
    towns = pd.DataFrame({"lon": [2.005, 2.015] * 2, "lat": [48.005] * 2 + [48.015] * 2, "n": 100})
    middle = gpd.GeoSeries([shapely.box(2.005, 48.005, 2.015, 48.015)], crs=4326)
    with pytest.warns(GeoKNNWarning, match="reach past the raster"):
        assert smooth(towns, "n", middle, kind="count", support=path).n_estimate[
            0
        ] == pytest.approx(100)


def test_no_point_gets_a_whole_cell_and_no_crowd_a_polygon_each(tmp_path):
    homes = addresses(AREAS[:1], 19)
    with pytest.raises(GeoKNNError, match="what share of a cell"):
        smooth(
            AREAS, "count", homes, kind="count", support=save(tmp_path / "p.tif", np.ones((8, 12)))
        )
    with pytest.raises(GeoKNNError, match=r"4\.75 times"):
        smooth(AREAS, "count", homes, kind="count", support=squares(6, 4, side=SIDE / 2))
