"""Outputs and messages that a reader could take amiss."""

from pathlib import Path
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from geoknn import grid, write


def test_decimal_commas_become_points(files, geoknn):
    Path("a.csv").write_text(
        "lon;lat;rent;rooms;street;code\n"
        "2,35;48,86;1.234,50 €;1.000;12,14 rue d'Aix;007\n"
        "2,345;48,85;-2 000,5;3;1,5;1\n",
        "utf-8",
    )
    lines = geoknn("predict sales.csv --value price --at a.csv -o -").out.splitlines()
    assert lines[1].startswith('2.35,48.86,1234.50 €,1.000,"12,14 rue d\'Aix",007,')
    assert lines[2].startswith('2.345,48.85,-2000.5,3,"1,5",1,')


def test_a_code_keeps_its_point_and_an_attribute_loses_it(files, geoknn):
    Path("a.csv").write_text("ref;lon;lat;size\n1.001;2,35;48,86;1.000\n")
    command = "predict sales.csv --value price --attributes size -k 3 --at a.csv -o -"
    assert geoknn(command).out.splitlines()[1].startswith("1.001,2.35,48.86,1000,")


def test_a_point_that_may_mark_thousands_is_named(files, geoknn):
    Path("a.csv").write_text("asked;lon;lat;version\n350.000;2,35;48,86;1.2.3\n")
    printed = geoknn("predict sales.csv --value price --at a.csv -o -")
    assert printed.out.splitlines()[1].startswith("350.000,2.35,48.86,1.2.3,")
    assert "column 'asked' may hold codes" in printed.err
    assert "'version'" not in printed.err


def test_a_list_beside_decimal_points_stays(files, geoknn):
    Path("a.csv").write_text('lon,lat,numbers\n2.35,48.86,"12,14"\n')
    assert '48.86,"12,14",' in geoknn("predict sales.csv --value price --at a.csv -o -").out


def test_labels_stored_as_text_stay_text(files, geoknn):
    write(files.areas.assign(code=files.areas.code.astype(str)), "a.gpkg")
    printed = geoknn("label a.gpkg --label code --at homes.csv -o a.parquet --regions b.gpkg")
    assert "beside a polygon has its label" in printed.err
    assert pd.read_parquet("a.parquet").code_estimate.str.startswith("751").all()
    assert gpd.read_file("b.gpkg").label.str.startswith("751").all()


def test_merged_copies_are_counted(files, geoknn):
    write(pd.concat([files.sales, files.sales[:7]]), "a.csv")
    assert "fitted 127 rows in 120 groups" in geoknn("predict a.csv --value price -k 3 -o -").err


def test_a_list_with_spaces(files, geoknn):
    printed = geoknn("predict sales.csv --value price --attributes size kind --check", 2)
    assert "commas and no spaces, as in --attributes A,B" in printed.err


def test_a_table_with_no_places(files, geoknn):
    write(files.sales[["size", "price"]], "a.csv")
    printed = geoknn("predict a.csv --value price --attributes size --check", 2)
    assert "--coordinates none" in printed.err


def test_a_lone_shapefile(files, geoknn):
    files.areas[["code", "geometry"]].to_file("a.shp")
    Path("a.shx").unlink()
    with ZipFile("a.zip", "w") as archive:
        archive.write("a.shp")
    for name in ("a.shp", "a.zip"):
        assert ".shx is missing" in geoknn(f"label {name} --label code --check", 2).err


COUNTS = "smooth areas.geojson --value population_2023 --kind count --raster a.tif --cell-size 300"


@pytest.mark.parametrize("crs", [2154, 3857])
def test_a_raster_of_counts_is_per_km2_if_the_support_has_a_surface(files, geoknn, crs):
    rasterio = pytest.importorskip("rasterio")
    blocks = grid(files.areas, 700)
    write(blocks.assign(homes=1 + np.arange(len(blocks)) % 5), "blocks.gpkg")
    geoknn(f"{COUNTS} --support blocks.gpkg --support-weight homes --raster-crs EPSG:{crs}")
    with rasterio.open("a.tif") as tiff:
        assert tiff.descriptions == ("population_2023 per km²",)
        km2 = (0.3 * (np.cos(np.radians(48.86)) if crs == 3857 else 1)) ** 2
        total = np.nansum(tiff.read(1)) * km2
    assert total == pytest.approx(files.areas.population_2023.sum(), rel=2e-3)


def test_a_raster_of_counts_says_if_it_is_per_address(files, geoknn):
    pytest.importorskip("rasterio")
    assert "count per address, not per km²" in geoknn(f"{COUNTS} --support sales.csv").err
