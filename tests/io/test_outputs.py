"""No output harms an input, and a data set is replaced whole, with its sidecars, or not at all."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio

from geoknn import AreaSmoother, GeoKNNError, datasets, write, write_raster
from geoknn.io.outputs import FOLDER, check_outputs, replacing, replacing_together

EQUAL_EARTH = "+proj=eqearth +lon_0=5"  # TIFF has no tags for it, so it goes in a sidecar
EDITOR = """
import os, sqlite3, sys
database = sqlite3.connect("o.gpkg")
database.execute("pragma journal_mode=wal")
for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
    database.create_function("ST_" + name, 1, lambda _: 0)
database.execute("update o set name = name || '*'")
database.commit()
print(flush=True)
sys.stdin.read()
os._exit(0)  # as in a crash, which leaves the journal behind
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paris_model(shift=0):
    areas = datasets.load_paris()
    return AreaSmoother().fit(areas, areas.population_change + shift)


def contents():
    return {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@contextmanager
def disk_with_room_for(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("outputs", "source"),
    [
        (["data"], "data/in.csv"),
        (["data"], "link.csv"),
        (["data"], "links"),
        (["data/in.csv"], "links"),
        (["data/new.csv"], "data"),
        (["data/new"], "data"),
        (["r.tif"], "r.tif.ovr"),
        (["data", "data/r.tif"], None),
        (["data/r.tif", "data"], None),
    ],
)
def test_an_output_never_is_holds_or_lies_in_another_data_set(outputs, source):
    for folder in ("data", "links"):
        Path(folder).mkdir()
    for file in ("data/in.csv", "r.tif.ovr"):
        Path(file).touch()
    for link in ("link.csv", "links/a.csv"):
        Path(link).symlink_to(Path("data/in.csv").absolute())
    kinds = [(name, [Path(name).suffix] if "." in name else FOLDER) for name in outputs]
    with pytest.raises(GeoKNNError, match=f"{outputs[-1]} overlaps an"):
        check_outputs(kinds, [source])
    check_outputs([("data2", FOLDER), ("data.csv", [".csv"])], [source])


def test_standard_input_is_the_file_behind_it():
    Path("a.csv").write_text("lon,lat,v\n1,2,3\n")
    command = [sys.executable, "-m", "geoknn", "predict", "-", "--value", "v", "-o", "a.csv"]
    with Path("a.csv").open() as file:
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert "a.csv overlaps an input, -" in done.stderr


@pytest.mark.parametrize("as_folder", [False, True])
def test_an_interrupt_in_the_swap_puts_everything_back(monkeypatch, as_folder):
    def write_data_set(text):
        with replacing("a.tif", as_folder) as draft:
            if as_folder:
                draft.mkdir()
            files = [draft / "part"] if as_folder else [draft, Path(f"{draft}.aux.xml")]
            for file in files:
                file.write_text(text)

    def interrupt(*_):
        raise KeyboardInterrupt

    write_data_set("earlier")
    earlier = contents()
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_data_set("later")
    assert contents() == earlier


@pytest.mark.parametrize("room", [0.01, 0.5, 0.9, 0.99, 0.9999])
def test_a_disk_that_fills_leaves_the_earlier_raster(room):
    model = paris_model()
    write_raster(model, "r.tif", cell_size=50, crs=EQUAL_EARTH)
    earlier = contents()
    full_disk = disk_with_room_for(int(room * len(earlier["r.tif"])))
    with full_disk, pytest.raises(GeoKNNError, match=r"Could not write r\.tif"):
        write_raster(model, "r.tif", cell_size=50, crs=EQUAL_EARTH)
    assert contents() == earlier


def test_a_raster_gets_its_own_sidecars_and_loses_the_earlier_ones():
    write_raster(paris_model(), "r.tif", cell_size=100, crs=EQUAL_EARTH)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("r.tif", "r+") as raster:
        assert "Equal Earth" in raster.crs.to_wkt(version="WKT2_2019")
        raster.build_overviews([4])
    with rasterio.open("r.tif") as raster:
        assert raster.stats()[0].mean < 0
    write_raster(paris_model(1000), "r.tif", cell_size=100, crs=2154)
    assert list(contents()) == ["r.tif"]
    with rasterio.open("r.tif") as raster:
        assert raster.crs == "EPSG:2154"
        assert np.nanmean(raster.read(1, out_shape=(20, 40))) > 900
        assert raster.stats()[0].mean > 900


def test_a_geopackage_is_not_replaced_under_an_editor_nor_undone_by_its_journal():
    areas = datasets.load_paris()
    write(areas.assign(run=1), "o.gpkg")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", EDITOR], **pipes) as editor:
        editor.stdout.readline()
        with pytest.raises(GeoKNNError, match="another program has it open"):
            write(areas.assign(run=2), "o.gpkg")
    shutil.copy("o.gpkg-wal", "deleted.gpkg-wal")
    for name in ("o.gpkg", "deleted.gpkg"):
        write(areas.assign(run=3), name)
        assert gpd.read_file(name).run.tolist() == [3] * 20
    assert sorted(contents()) == ["deleted.gpkg", "o.gpkg"]


def test_a_world_file_that_another_raster_may_own_stays(tmp_path):
    for name in ("r.tif", "r.tfw"):
        (tmp_path / name).write_text("theirs")
    with replacing(tmp_path / "r.tiff") as draft:
        draft.write_text("ours")
    assert (tmp_path / "r.tfw").read_text() == "theirs"


@pytest.mark.parametrize("layers", [["roads"], ["city", "roads"]])
def test_a_geopackage_with_other_layers_is_not_replaced(layers):
    areas = datasets.load_paris()
    for layer in layers:
        areas.to_file("city.gpkg", layer=layer)
    earlier = contents()
    with pytest.raises(GeoKNNError, match=r"city\.gpkg: it holds 'roads', which would be lost"):
        write(areas, "city.gpkg")
    assert contents() == earlier


def test_a_geopackage_with_a_table_made_in_sql_is_not_replaced():
    write(datasets.load_paris(), "city.gpkg")
    with closing(sqlite3.connect("city.gpkg")) as database:
        database.execute("CREATE TABLE notes (text)")
    with pytest.raises(GeoKNNError, match="it holds 'notes', which"):
        write(datasets.load_paris(), "city.gpkg")


def test_a_geopackage_with_a_raster_of_its_own_name_is_not_replaced():
    layout = {"width": 4, "height": 4, "count": 1, "dtype": "uint8", "crs": "EPSG:2154"}
    with rasterio.open("dem.gpkg", "w", **layout, transform=rasterio.Affine.scale(5, -5)) as file:
        file.write(np.ones((1, 4, 4), "uint8"))
    with pytest.raises(GeoKNNError, match="it holds 'dem', which"):
        write(datasets.load_paris(), "dem.gpkg")


@pytest.mark.parametrize("name", ["a.gpkg", "Île 2024.v-2.GPKG"])
def test_a_broken_geopackage_and_then_our_own_are_replaced(name):
    Path(name).write_text("cut short")
    for run in (1, 2):
        write(datasets.load_paris().assign(run=run), name)
        assert set(gpd.read_file(name).run) == {run}


def test_no_output_is_replaced_if_another_becomes_unwritable():
    def write_both():
        with replacing_together():
            for name in ("a.csv", "b.csv"):
                write(datasets.load_paris(), name)
            Path("b.csv").mkdir()

    Path("a.csv").write_text("earlier")
    with pytest.raises(GeoKNNError, match=r"b\.csv: it is a folder"):
        write_both()
    assert contents() == {"a.csv": b"earlier"}
