"""GeoTIFFs, read back with rasterio and compared with `predict`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from map_examples import strip

import geoknn
from geoknn import GeoKNNError, write_raster

rasterio = pytest.importorskip("rasterio")

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:rasterio")

RNG = np.random.default_rng(0)
PLACES = RNG.uniform([2, 48], [2.2, 48.1], (60, 2))


def cells_of(path):
    """The centre of each cell, with a column for each band."""
    with rasterio.open(path) as tiff:
        assert np.isnan(tiff.nodata)
        x, y = tiff.xy(*np.indices(tiff.shape).reshape(2, -1))
        bands = dict(zip(tiff.descriptions, tiff.read().reshape(tiff.count, -1), strict=True))
        return gpd.GeoDataFrame(bands, geometry=gpd.points_from_xy(x, y), crs=tiff.crs)


def test_cells_hold_the_estimate_at_their_centre_and_nothing_outside_the_areas(tmp_path):
    paris = geoknn.datasets.load_paris()
    smoother = geoknn.AreaSmoother().fit(paris, paris.population_change)
    write_raster(smoother, tmp_path / "a.tif", cell_size=60)
    cells = cells_of(tmp_path / "a.tif")
    inside = cells.population_change.notna()
    assert cells.crs.to_epsg() == 32631
    assert (inside == cells.within(paris.to_crs(32631).union_all())).mean() > 0.9999
    expected = smoother.predict(cells[inside])
    assert cells.population_change[inside].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_a_regressor_is_written_within_an_outline_in_its_crs(tmp_path):
    grid = gpd.GeoSeries.from_xy(*PLACES.T, crs=4326).to_crs(2154).get_coordinates()
    model = geoknn.GeoKNNRegressor(5, crs=2154).fit(grid, PLACES.sum(axis=1))
    disc = gpd.GeoSeries([shapely.Point(grid.mean()).buffer(3000)], crs=2154)
    write_raster(model, tmp_path / "a.tif", within=disc, cell_size=100)
    cells = cells_of(tmp_path / "a.tif").dropna()
    assert cells.crs.to_epsg() == 2154
    assert len(cells) * 100**2 == pytest.approx(disc.area[0], rel=0.01)
    assert cells.estimate.to_numpy() == pytest.approx(model.predict(cells.geometry))


def test_a_classifier_has_named_labels_and_their_probabilities(tmp_path):
    model = geoknn.GaussianClassifier().fit(PLACES, np.where(PLACES[:, 0] < 2.1, "west", "east"))
    write_raster(model, tmp_path / "a.tif", cell_size=300)
    cells = cells_of(tmp_path / "a.tif").dropna()
    with rasterio.open(tmp_path / "a.tif") as tiff:
        labels = cells.label.astype(int).astype(str).map(tiff.tags(1))
    assert labels.tolist() == model.predict(cells.geometry).tolist()
    assert cells.probability.to_numpy() == pytest.approx(model.predict_proba(cells.geometry).max(1))


def test_counts_are_a_density_that_adds_up_to_the_total(tmp_path):
    areas = strip([1000, 3000])
    smoother = geoknn.AreaSmoother(kind="count").fit(areas, areas.value)
    write_raster(smoother, tmp_path / "a.tif", cell_size=100)
    assert cells_of(tmp_path / "a.tif")["value per km²"].sum() / 100 == pytest.approx(
        4000, rel=0.01
    )


def test_coarse_cells_hold_the_count_of_a_town_that_no_centre_is_in(tmp_path):
    town = shapely.box(700_100, 6_600_100, 700_300, 6_600_300)
    country = shapely.box(698_000, 6_598_000, 703_000, 6_603_000) - town
    areas = gpd.GeoSeries([town, country], crs=2154)
    smoother = geoknn.AreaSmoother(kind="count").fit(areas, [9000, 1000])
    write_raster(smoother, tmp_path / "a.tif", cell_size=1000)
    assert cells_of(tmp_path / "a.tif").iloc[:, 0].sum() == pytest.approx(10_000, rel=0.01)


def test_several_values_across_the_antimeridian_are_bands_of_a_small_raster(tmp_path):
    box = shapely.Polygon([(179, 0), (-179, 0), (-179, 1), (179, 1)])
    areas = gpd.GeoDataFrame({"a": [1], "b": [2]}, geometry=[box], crs=4326)
    write_raster(
        geoknn.AreaSmoother().fit(areas, areas[["a", "b"]]), tmp_path / "a.tif", cell_size=2000
    )
    cells = cells_of(tmp_path / "a.tif")
    assert np.ptp(cells.geometry.x) == pytest.approx(222_600, rel=0.03)
    assert cells[["a", "b"]].mean().tolist() == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell_size": 0.001}, "past the limit of 400,000,000 cells"),
        ({"cell_size": -1}, "metres above 0"),
        ({"crs": 4326}, "must be projected"),
        ({"within": gpd.GeoSeries.from_xy([2], [48])}, "within must hold polygons"),
        ({"within": shapely.box(60, 10, 61, 11), "cell_size": 5000}, "No cell"),
    ],
)
def test_a_raster_that_cannot_be_made_leaves_the_old_file(tmp_path, options, message):
    (tmp_path / "a.tif").write_text("old")
    smoother = geoknn.AreaSmoother().fit(strip([1, 2]), [1, 2])
    with pytest.raises(GeoKNNError, match=message):
        write_raster(smoother, tmp_path / "a.tif", **options)
    assert (tmp_path / "a.tif").read_text() == "old"


def test_models_with_no_surface_are_refused(tmp_path):
    homes = pd.DataFrame(PLACES, columns=["lon", "lat"]).assign(rooms=np.arange(60) % 7)
    model = geoknn.CentroidClassifier()
    with pytest.raises(GeoKNNError, match="Call fit first"):
        write_raster(model, tmp_path / "a.tif")
    with pytest.raises(GeoKNNError, match="needs 'rooms'"):
        write_raster(model.fit(homes, homes.lon > 2.1), tmp_path / "a.tif")
