"""A place inside a labelled polygon has that label."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal

from geoknn import (
    CentroidClassifier,
    GeoKNNClassifier,
    GeoKNNWarning,
    KernelDensityClassifier,
    datasets,
    load,
    region_map,
    regions,
    write_raster,
)

WIDE, NARROW = shapely.box(2, 48, 2.8, 48.5), shapely.box(2.8, 48, 3, 48.5)
ENCLAVE = shapely.box(2.1, 48.1, 2.2, 48.2)
TERRITORIES = gpd.GeoSeries([WIDE, NARROW, ENCLAVE], crs=4326)
LABELS = np.array(["wide", "narrow", "enclave"])


@pytest.mark.parametrize("kind", [GeoKNNClassifier, CentroidClassifier, KernelDensityClassifier])
def test_every_form_of_prediction_gives_the_polygons_label(kind):
    places = np.random.default_rng(0).uniform([2, 48], [3, 48.5], (500, 2))
    inside = [shapely.contains_xy(shape, places) for shape in (ENCLAVE, WIDE)]
    expected = np.select(inside, ["enclave", "wide"], "narrow")
    model = kind(max_distance=100).fit(TERRITORIES, LABELS)
    found = model.predict_frame(places)
    assert_array_equal(found.estimate, expected)
    assert set(found.status) == {"ok"}
    assert (found.probability == 1).all()
    assert_array_equal(model.predict(places), expected)
    assert_array_equal(model.predict_proba(places), model.classes_ == expected[:, None])


def test_regions_and_voters_are_the_polygons():
    model = GeoKNNClassifier().fit(TERRITORIES, LABELS)
    drawn = regions(model, WIDE | NARROW).set_index("label").geometry
    assert (drawn["narrow"] ^ NARROW).area < 0.01 * NARROW.area
    voters = model.explain([[2.79, 48.25], [3.01, 48.25]])
    assert voters[voters.place == 0][["row", "weight"]].to_numpy().tolist() == [[0, 1]]
    assert voters[voters.place == 1].metres.min() > 0


@pytest.mark.parametrize("kind", [GeoKNNClassifier, CentroidClassifier])
def test_a_place_well_outside_the_polygons_is_extrapolated(kind):
    places = [[2.5, 48.25], [3.01, 48.25], [3.1, 48.25]]
    with pytest.warns(GeoKNNWarning, match="none of the labelled polygons.*: 1"):
        found = kind().fit(TERRITORIES, LABELS).predict_frame(places)
    assert found.status.tolist() == ["ok", "ok", "extrapolated"]
    assert set(kind(max_distance=1e5).fit(TERRITORIES, LABELS).predict_frame(places).status) == {
        "ok"
    }


def test_a_polygon_does_not_label_itself():
    with pytest.warns(GeoKNNWarning, match="no other has"):
        assert (GeoKNNClassifier().fit(TERRITORIES, LABELS).predict() != LABELS).all()


def test_one_outline_with_two_labels_is_put_to_the_vote():
    model = GeoKNNClassifier(3, kernel="uniform").fit(TERRITORIES[[0, 0, 0]], list("abb"))
    assert model.predict_proba([[2.4, 48.25]])[0] == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")
def test_a_place_just_off_a_coarse_coast_has_the_nearest_polygons_label():
    counties = datasets.load_california_counties().to_crs(3310)
    homes = datasets.load_california().to_crs(3310)[["geometry"]]
    nearest = homes.sjoin_nearest(counties, distance_col="metres")
    offshore = nearest[nearest.metres.between(1, 5000)]
    model = GeoKNNClassifier(attributes=[]).fit(counties, counties["name"])
    assert len(offshore) > 200
    assert np.mean(model.predict(offshore) == offshore["name"]) > 0.99
    np.testing.assert_allclose(model.explain(offshore).metres, offshore.metres, atol=800)


@pytest.mark.parametrize("kind", [GeoKNNClassifier, CentroidClassifier])
def test_the_default_outline_is_the_polygons_even_when_loaded(kind, tmp_path):
    counties = datasets.load_california_counties()
    kind(attributes=[]).fit(counties, counties.name).save(tmp_path / "a.geoknn")
    found = regions(load(tmp_path / "a.geoknn")).set_index("label").area_km2
    true = counties.set_index("name").to_crs(3310).area / 1e6
    assert found.sum() == pytest.approx(true.sum(), rel=1e-3)
    assert found[true.index].to_numpy() == pytest.approx(true.to_numpy(), rel=0.02)


def test_the_default_outline_holds_both_polygons_and_points():
    rows = gpd.GeoSeries([WIDE, None, shapely.Point(4, 48), shapely.Point(4, 49)], crs=4326)
    with pytest.warns(GeoKNNWarning, match="no place"):
        model = GeoKNNClassifier(1).fit(rows, ["wide", "lost", "east", "east"])
    assert rows.dropna().covered_by(regions(model).union_all().buffer(1e-9)).all()


def test_a_raster_and_a_map_show_the_polygons(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    model = GeoKNNClassifier().fit(TERRITORIES, LABELS)
    write_raster(model, tmp_path / "a.tif", cell_size=250)
    with rasterio.open(tmp_path / "a.tif") as tiff:
        metres = np.isfinite(tiff.read(1)).sum() * 250**2
    assert metres == pytest.approx(TERRITORIES[:2].to_crs(3035).area.sum(), rel=0.01)
    (view,) = region_map(model, TERRITORIES, LABELS).picture.views
    assert model.classes_[view.left.fills.astype(int)].tolist() == ["wide", "narrow", "enclave"]
    assert view.left.dots is view.right.dots is None
