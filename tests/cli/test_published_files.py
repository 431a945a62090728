"""Commands on typed addresses, and on files that need explaining."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def register(files):
    rows = pd.DataFrame({"number": range(1, 40), "street": "Rue de Rivoli", "lat": 48.86})
    rows.assign(lon=2.35 + 1e-4 * rows.number).to_csv("register.csv", index=False)


def test_locate_writes_the_rows_as_typed_with_their_places(register, geoknn):
    Path("clients.csv").write_text("id;line\n007;10 r. de Rivolli\n008;=1+1\n")
    printed = geoknn("locate clients.csv --register register.csv --on line=number+street -o -")
    assert printed.out.splitlines() == [
        "id,line,longitude,latitude,match,matched_address",
        "007,10 r. de Rivolli,2.351,48.86,corrected,10 Rue de Rivoli",
        "008,'=1+1,,,none,",
    ]
    assert "2 rows, of which 1 have a place" in printed.err


@pytest.mark.parametrize("at", ["line\n30 Rivoli\n", "lon,lat\n2.353,48.86\n"])
def test_the_fitted_file_is_located_too(register, geoknn, at):
    Path("sold.csv").write_text("line,price\n2 rue de Rivoli,100\n31 rue de Rivoli,200\n")
    Path("at.csv").write_text(at)
    locating = "--locate register.csv --locate-on line=number+street"
    printed = geoknn(f"predict sold.csv --value price -k 1 {locating} --at at.csv -o -")
    assert_allclose(pd.read_csv(io.StringIO(printed.out)).price_estimate, [200])


def test_a_dash_among_counts_and_a_second_table(files, geoknn):
    codes = files.areas.code
    pd.DataFrame({"id": codes, "births": ["-", *[500] * 19]}).to_csv("a.csv", index=False)
    pd.DataFrame({"key": codes, "women": 1000}).to_csv("b.csv", index=False)
    tables = "--table a.csv --on code=id --table b.csv --on code=key"
    line = f"smooth areas.geojson {tables} --value births --per women --at areas.geojson -o o.csv"
    assert "Set --table-zero - or --table-missing -" in geoknn(line, status=2).err
    geoknn(f"{line} --table-zero -")
    assert_allclose(pd.read_csv("o.csv").births_per_women_raw, [0, *[0.5] * 19], atol=1e-9)


def test_a_number_that_looks_like_a_code_can_be_kept(files, geoknn):
    pd.DataFrame({"code": files.areas.code, "v": [9999, *[50] * 19]}).to_csv("a.csv", index=False)
    line = "smooth areas.geojson --table a.csv --on code --value v --at areas.geojson -o o.csv"
    for flag, expected in (("", np.nan), ("--table-keep 9999", 9999)):
        geoknn(f"{line} {flag}")
        assert_allclose(pd.read_csv("o.csv").v_raw[:2], [expected, 50])


def test_a_hint_names_the_crs_of_the_other_file(files, geoknn):
    files.areas.to_crs(3035).to_file("grid.gpkg")
    Path("at.csv").write_text("x,y\n3760000,2889000\n")
    printed = geoknn("smooth grid.gpkg --value population_2023 --at at.csv -o -", status=2)
    assert "--at-crs EPSG:3035" in printed.err


def test_attributes_may_be_in_the_names_of_a_hive_folder(files, geoknn):
    files.homes.to_parquet("hive", partition_cols=["kind"])
    line = "predict sales.csv --value price --attributes size,kind"
    geoknn(f"{line} --at hive -o out")
    geoknn(f"{line} --at homes.csv -o out.csv")
    found = pd.read_parquet("out").sort_values("id")
    assert_allclose(found.price_estimate, pd.read_csv("out.csv").price_estimate)
    assert np.array_equal(found.kind, files.homes.kind)
