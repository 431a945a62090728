"""Layers, geometries, ids and cells all survive, and only a broken file is called broken."""

import json
import zipfile
from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from geoknn import GeoKNNError, GeoKNNWarning, datasets, read, smooth, write
from geoknn.cli import run
from geoknn.io import tables
from geoknn.io.dialect.layout import Layout
from geoknn.io.dialect.parser import ColumnParser
from geoknn.io.paths import TABLE_EXTENSIONS

POINTS = gpd.GeoSeries.from_xy([2.3, 2.4, 2.35], [48.85] * 3, crs=4326)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def zipped(parts):
    with zipfile.ZipFile("d.zip", "w") as archive:
        for member, rows in parts.items():
            name = Path(member)
            datasets.load_paris()[["code", "geometry"]][:rows].to_file(name.name, layer="communes")
            for file in list(Path().glob(f"{name.stem}.*")):
                archive.write(file, name.with_name(file.name))
                file.unlink()
    return "d.zip"


def test_layers_of_one_name_in_a_zip_go_by_their_paths():
    archive = zipped({"mainland/communes.shp": 20, "overseas/communes.shp": 2})
    for layer in (None, "communes"):
        with pytest.raises(GeoKNNError, match="'mainland/communes', 'overseas/communes'"):
            read(archive, layer=layer)
    assert len(read(archive, layer="mainland/communes")) == 20
    assert len(read(archive, layer="overseas/communes")) == 2
    archive = zipped({"2020.gpkg": 3, "2021.gpkg": 4})
    with pytest.raises(GeoKNNError, match=r"'2020\.gpkg/communes', '2021\.gpkg/communes'"):
        read(archive)
    assert len(read(archive, layer="2021.gpkg/communes")) == 4


@pytest.mark.parametrize("other", ["office", "geometry"])
@pytest.mark.parametrize("name", ["out.parquet", "out.gpkg", "out.geojson"])
def test_the_primary_geometry_is_the_one_used(other, name):
    frame = gpd.GeoDataFrame({other: POINTS.translate(1), "home": POINTS}, geometry="home")
    frame.assign(n=[1, 2, 3]).to_parquet("in.parquet")
    assert read("in.parquet").geometry.name == "home"
    reader = gpd.read_parquet if name.endswith("parquet") else gpd.read_file
    write(frame, name)
    assert reader(name).geometry.x.tolist() == POINTS.x.tolist()
    write(gpd.GeoDataFrame({"v": [1, 2, 3]}, geometry=POINTS), "known.csv")
    assert run(f"predict known.csv --value v -k 1 --at in.parquet -o {name}".split()) == 0
    assert reader(name).geometry.x.tolist() == POINTS.x.tolist()
    assert reader(name).v_estimate.tolist() == [1, 2, 3]


@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".parquet", ".gpkg"])
@pytest.mark.parametrize("wkt", ["POINT Z (2 48 5)", "POINT M (2 48 7)", "POINT ZM (2 48 5 7)"])
def test_heights_and_measures_are_kept(extension, wkt):
    columns = {"east": [2.0], "north": [48.0]}
    write(gpd.GeoDataFrame(columns, geometry=[shapely.from_wkt(wkt)], crs=4326), f"a{extension}")
    assert read(f"a{extension}").geometry[0].wkt == wkt


@pytest.mark.parametrize(("crs", "wkt"), [(4326, "3 46.5"), (2154, "700000 6600000")])
def test_geojson_keeps_the_place_and_height_of_a_measured_shape(crs, wkt):
    frame = gpd.GeoDataFrame(geometry=[shapely.from_wkt(f"POINT ZM ({wkt} 5 7)")], crs=crs)
    with pytest.warns(GeoKNNWarning, match="lost their M values"):
        write(frame, "a.geojson")
    found = gpd.read_file("a.geojson").get_coordinates(include_z=True)
    np.testing.assert_allclose(found, [[3, 46.5, 5]])


def test_measured_areas_are_smoothed_as_flat_ones():
    rings = [f"{x} 0 1 1, {x + 1} 0 1 1, {x + 1} 1 1 1, {x} 1 1 1, {x} 0 1 1" for x in range(3)]
    shapes = shapely.from_wkt([f"POLYGON ZM (({ring}))" for ring in rings])
    areas = gpd.GeoDataFrame({"v": [1, 2, 4]}, geometry=shapes, crs=4326)
    flat = areas.set_geometry(areas.force_2d())
    assert smooth(areas, "v", areas).v_estimate.equals(smooth(flat, "v", flat).v_estimate)


@pytest.mark.parametrize(
    ("key", "values", "kept"),
    [("insee", [1, 2, 3], True), ("fid", [4, 7, 9], True), ("fid", [1, 2, 3], False)],
)
def test_a_primary_key_is_a_column_unless_it_only_numbers_the_rows(key, values, kept):
    gpd.GeoDataFrame({key: values}, geometry=POINTS).to_file("a.gpkg", FID=key)
    assert read("a.gpkg").drop(columns="geometry").to_dict("list") == (
        {key: values} if kept else {}
    )


@pytest.mark.parametrize(
    ("ids", "properties", "expected"),
    [
        ([75101, 3, 9], {}, {"id": [75101, 3, 9]}),
        ([0, 1, 2], {}, {"id": [0, 1, 2]}),
        ([4, 4, 5], {}, {"id": [4, 4, 5]}),
        ([9, None, 5], {}, {"id": [9, "gap", 5]}),
        ([3, "2A", 4], {}, {"id": ["3", "2A", "4"]}),
        ([7, 8, 9], {"id": "x"}, {"id_": [7, 8, 9], "id": ["x"] * 3}),
        ([None] * 3, {"id": 6}, {"id": [6] * 3}),
        ([None] * 3, {}, {}),
    ],
)
def test_geojson_ids_are_read_as_typed(ids, properties, expected):
    feature = {"type": "Feature", "properties": properties, "geometry": POINTS[0].__geo_interface__}
    features = [feature if each is None else feature | {"id": each} for each in ids]
    Path("a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.geojson", "folder/a.geojson")
    for name in ("a.geojson", "a.zip"):
        found = read(name).drop(columns="geometry").astype(object).fillna("gap")
        assert found.to_dict("list") == expected


@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".geojson", ".gpkg"])
def test_cells_that_a_format_has_no_type_for_stay_readable(extension):
    columns = {
        "text": ["a\ufffeb\uffff"],
        "month": [pd.Period("2020-01")],
        "band": pd.cut([1.5], [1, 2]),
        "wait": [pd.Timedelta(days=3, hours=1)],
        "hash": np.array([2**63 + 5], np.uint64),
        "built": [date(1899, 12, 30)],
    }
    write(pd.DataFrame(columns), f"a{extension}")
    found = [str(cell) for cell in read(f"a{extension}").iloc[0]]
    assert found[:5] == ["a\ufffeb\uffff", "2020-01", "(1, 2]", "3 days 01:00:00", str(2**63 + 5)]
    assert found[5].startswith("1899-12-30")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("extension", [*TABLE_EXTENSIONS, ".zip"])
def test_a_damaged_file_is_read_or_refused_by_name(extension):
    random, name = np.random.default_rng(0), f"d{extension}"
    if extension == ".zip":
        zipped({"a/b.shp": 3, "c.geojson": 3})
    else:
        write(datasets.load_paris()[:3], name)
    whole, refusals = Path(name).read_bytes(), []
    for trial in range(40):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(len(whole), size=trial % 7)] = random.integers(256)
        Path(name).write_bytes(damaged[: random.integers(len(whole)) if trial % 7 == 0 else None])
        try:
            read(name, layer="b" if extension == ".zip" else None)
        except GeoKNNError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith(f"{name}: ") for message in refusals)


@pytest.mark.parametrize("bug", [KeyError, ValueError, RuntimeError, TypeError])
@pytest.mark.parametrize(
    ("name", "owner", "function"),
    [
        ("a.csv", ColumnParser, "guess"),
        ("a.csv", Layout, "tidy"),
        ("a.xlsx", Layout, "tidy"),
        ("a.gpkg", tables, "with_wkb"),
        ("a.parquet", tables, "with_wkb"),
    ],
)
def test_our_own_bug_is_not_blamed_on_the_file(monkeypatch, name, owner, function, bug):
    def fail(*_, **__):
        raise bug("ours")

    write(datasets.load_paris(), name)
    monkeypatch.setattr(owner, function, fail)
    with pytest.raises(bug) as caught:
        read(name)
    assert caught.type is bug


@pytest.mark.parametrize("name", ["o.csv", "o.xlsx", "o.parquet", "o.gpkg"])
def test_classes_from_cut_are_text_and_a_missing_one_stays_missing(name):
    write(gpd.GeoDataFrame({"band": pd.cut([1, 5, 3], [0, 2, 4])}, geometry=POINTS), name)
    assert read(name).band.fillna("").tolist() == ["(0, 2]", "", "(2, 4]"]


@pytest.mark.parametrize("ids", [["b", 1], [1.5, 9]])
def test_geojson_ids_that_are_not_all_whole_make_one_column(ids):
    point = {"type": "Point", "coordinates": [2.3, 48.85]}
    features = [{"type": "Feature", "id": i, "geometry": point, "properties": {}} for i in ids]
    Path("f.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert list(read("f.geojson")) == ["id", "geometry"]


def test_a_name_may_start_with_a_tilde_and_a_loop_of_links_is_no_file():
    write(pd.DataFrame({"lon": [2.3, 2.4], "lat": 48.85, "v": [1, 2]}), "~$in.csv")
    predict = ["predict", "~$in.csv", "--value", "v", "-o", "~out.csv"]
    assert run(predict) == 0
    assert read("~out.csv").v_estimate.tolist() == [2, 1]
    Path("loop.csv").symlink_to("loop.csv")
    assert run([*predict, "--at", "loop.csv"]) == 2
