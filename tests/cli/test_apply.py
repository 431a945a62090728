"""--save and geoknn apply, against the commands that fit."""

import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from pandas.testing import assert_frame_equal

from geoknn import AreaSmoother, GeoKNNRegressor, NeighborFeatures, load, read

pytestmark = [
    pytest.mark.usefixtures("files"),
    pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning"),
]

PRICES = "predict sales.csv --value price --attributes size,kind --id id"
AREAS = "smooth areas.geojson --value population_change --population population_2023"
COUNTS = "smooth areas.geojson --value population_2023 --kind count"


def same(one, other):
    assert_frame_equal(pd.read_csv(one), pd.read_csv(other), rtol=1e-9)


@pytest.mark.parametrize(
    ("fit", "use"),
    [
        (PRICES, "--at homes.csv --interval 0.8 --explain why.csv --top 3"),
        (PRICES, "--at some_sales.csv --explain why.csv"),
        ("predict sales.csv --value price --attributes size --coordinates none", "--at homes.csv"),
        ("label sales.csv --label side", "--at homes.csv --explain why.csv"),
        ("label sales.csv --label side --model qda --attributes size", "--at some_sales.csv"),
        ("label sales.csv --label side --model kde", "--at homes.csv"),
        (f"{AREAS} --area-columns name", "--at homes.csv --interval 0.9"),
        (f"{AREAS} --support sales.csv --attributes size,kind", "--at homes.csv"),
        (f"{AREAS} --method centroids", "--grid 2000"),
        (f"{COUNTS} --support sales.csv --support-weight size", "--at some_sales.csv"),
    ],
)
def test_apply_writes_what_the_fit_would(geoknn, files, fit, use):
    files.sales[5:25].to_csv("some_sales.csv", index=False)
    geoknn(f"{fit} {use} -o direct.csv".replace("why", "direct_why"))
    assert "It holds your " in geoknn(f"{fit} --save m.geoknn").err
    geoknn(f"apply m.geoknn {use} -o applied.csv")
    same("applied.csv", "direct.csv")
    if "why" in use:
        same("why.csv", "direct_why.csv")


def test_dates_and_an_index(geoknn, files):
    files.sales.assign(sold=pd.date_range("2024-01-01", periods=120, freq="4D")).to_csv("sales.csv")
    use = "--at homes.csv --as-of 2024-06-30 -o {0}.csv --index {0}_index.csv"
    geoknn(f"{PRICES} --attributes size,sold --save m.geoknn {use.format('direct')}")
    geoknn(f"apply m.geoknn {use.format('applied')}")
    same("applied.csv", "direct.csv")
    same("applied_index.csv", "direct_index.csv")


@pytest.mark.parametrize("fit", [PRICES, AREAS, "label sales.csv --label side --model lda"])
def test_the_map_is_that_of_the_fit(geoknn, fit):
    use = "--at homes.csv --map {}.html"
    names = " --area-columns name" if fit.startswith("smooth") else ""
    geoknn(f"{fit}{names} --save m.geoknn {use.format('direct')}")
    geoknn(f"apply m.geoknn {use.format('applied')}")
    assert Path("applied.html").stat().st_size == pytest.approx(
        Path("direct.html").stat().st_size, abs=200
    )


def test_rasters_and_regions(geoknn):
    use = "--raster {0}.tif --cell-size 500 --regions {0}.geojson"
    geoknn(f"label sales.csv --label side --save m.geoknn {use.format('direct')}")
    geoknn(f"apply m.geoknn {use.format('applied')}")
    with rasterio.open("direct.tif") as direct, rasterio.open("applied.tif") as applied:
        np.testing.assert_array_equal(applied.read(), direct.read())
    assert read("applied.geojson").geom_equals(read("direct.geojson")).all()


def test_a_folder_is_streamed(geoknn, files):
    Path("parts").mkdir()
    for number, part in enumerate((files.homes[:10], files.homes[10:])):
        part.to_parquet(f"parts/{number}.parquet")
    geoknn(f"{PRICES} --save m.geoknn")
    geoknn("apply m.geoknn --at parts -o out")
    expected = load("m.geoknn").predict(files.homes)
    np.testing.assert_allclose(pd.read_parquet("out").price_estimate, expected)


@pytest.fixture
def french(files):
    """Sales and homes in Lambert 93, with day first and decimal commas that homes do not prove."""
    tables = {}
    for name, table in (("sales", files.sales), ("homes", files.homes)):
        points = gpd.points_from_xy(table.lon, table.lat, crs=4326).to_crs(2154)
        days = pd.date_range("2024-01-01", periods=len(table), freq="3D")
        days = days if name == "sales" else pd.Timestamp("2024-02-01")
        table = table.assign(
            E=points.x.round().astype(int), N=points.y.round().astype(int), sold=days
        )
        tables[name] = table.drop(columns=["lon", "lat"]).assign(size=table["size"] + 0.125)
    tables["sales"].loc[0, "size"] = 20.5
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    return tables["homes"]


FRENCH = "predict sales.csv --value price --attributes size,sold --coordinates E,N --crs 2154"


def test_a_batch_is_read_as_the_fit_was(geoknn, french):
    geoknn(f"{FRENCH} --save m.geoknn")
    said = geoknn("apply m.geoknn --at homes.csv -o out.parquet").err
    assert "--coordinates E,N --crs EPSG:2154" in said
    places = gpd.GeoDataFrame(french, geometry=gpd.points_from_xy(french.E, french.N), crs=2154)
    expected = load("m.geoknn").predict(places)
    np.testing.assert_allclose(pd.read_parquet("out.parquet").price_estimate, expected)

    # A file that says otherwise is believed.
    in_degrees = places.to_crs(4326).drop(columns=["E", "N"])
    in_degrees.to_parquet("own_crs.parquet")
    plain = pd.DataFrame(in_degrees.drop(columns="geometry")).join(in_degrees.get_coordinates())
    plain.to_csv("plain.csv", index=False)
    for name in ("own_crs.parquet", "plain.csv"):
        geoknn(f"apply m.geoknn --at {name} -o out.parquet")
        np.testing.assert_allclose(pd.read_parquet("out.parquet").price_estimate, expected, 1e-6)


def test_models_from_python_are_applied(geoknn, files):
    def in_metres(table):
        points = gpd.points_from_xy(table.lon, table.lat, crs=4326).to_crs(2154)
        return table[["size", "kind"]].assign(E=points.x, N=points.y, lift=table["size"] > 90)

    homes = in_metres(files.homes)
    homes.assign(name="a home").to_csv("homes.csv", index=False)
    reading = {"coordinates": ("E", "N"), "crs": 2154}
    areas = files.areas
    for column, model in {
        "price": GeoKNNRegressor(**reading).fit(in_metres(files.sales), files.sales.price),
        "population_2023": AreaSmoother(**reading).fit(
            areas, areas.population_2023, area_columns=areas[["name"]]
        ),
    }.items():
        model.save("m.geoknn")
        geoknn("apply m.geoknn --at homes.csv -o out.csv")
        np.testing.assert_allclose(
            pd.read_csv("out.csv")[f"{column}_estimate"], model.predict(homes)
        )
    assert "area_name" in pd.read_csv("out.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("apply sales.csv --at homes.csv -o o.csv", "sales.csv: It is not a saved geoknn model"),
        ("apply m.geoknn", "Nothing to do"),
        ("apply m.geoknn -o o.csv", "-o needs --at"),
        ("apply m.geoknn --grid 100 -o o.csv", "--grid does not apply to a model of values"),
        ("apply m.geoknn --at areas.geojson -o o.csv", "areas.geojson: There is no column 'size'"),
        ("apply features.geoknn --at homes.csv -o o.csv", "geoknn.load"),
        ("apply array.geoknn --at homes.csv -o o.csv", "attributes have no names"),
        (f"{PRICES} --save sales.csv", "--save is for the model"),
        (f"{PRICES} --save nowhere/m.geoknn", "nowhere"),
        (f"{PRICES} -k 200 -o o.csv", "-k is 200, more than the 120 rows that can be used."),
    ],
)
def test_refusals(geoknn, files, line, message):
    X, y = files.sales[["lon", "lat", "size"]], files.sales.price
    GeoKNNRegressor(3, scales="standard").fit(X, y).save("m.geoknn")
    GeoKNNRegressor(3, scales="standard").fit(X.to_numpy(), y).save("array.geoknn")
    NeighborFeatures().fit(X, y).save("features.geoknn")
    assert message in geoknn(line, status=2).err
    assert not Path("o.csv").exists()


def test_python_takes_the_coordinates_and_crs_of_the_command(geoknn, french):
    geoknn(f"{FRENCH} --save m.geoknn")
    geoknn("apply m.geoknn --at homes.csv -o a.parquet")
    np.testing.assert_allclose(
        load("m.geoknn").predict(french), pd.read_parquet("a.parquet").price_estimate
    )


def test_a_batch_may_come_on_standard_input_or_have_no_header(geoknn, files):
    files.sales[["lon", "lat", "price"]].to_csv("bare.csv", header=False, index=False)
    geoknn("predict bare.csv --header lon,lat,price --value price --save m.geoknn -o direct.csv")
    geoknn("apply m.geoknn --at bare.csv -o applied.csv")
    same("applied.csv", "direct.csv")
    files.homes[["lon", "lat"]].to_csv("fewer.csv", header=False, index=False)
    assert "It has no header" in geoknn("apply m.geoknn --at fewer.csv -o o.csv", status=2).err
    with Path("homes.csv").open() as homes:
        line = [sys.executable, "-m", "geoknn", "apply", "m.geoknn", "--at", "-", "-o", "o.csv"]
        subprocess.run(line, stdin=homes, check=True)
    np.testing.assert_allclose(read("o.csv").price_estimate, load("m.geoknn").predict(files.homes))


def test_typed_addresses_are_located_or_else_refused(geoknn, files):
    register = files.homes.assign(number=range(1, 31), street="Rue Haute")
    register.to_csv("register.csv", index=False)
    geoknn("predict sales.csv --value price --save m.geoknn")
    line = (
        "apply m.geoknn --at typed.csv --locate register.csv --locate-on a=number+street -o o.csv"
    )
    Path("typed.csv").write_text("ref,a\nx,3 rue haute\n")
    geoknn(line)
    expected = load("m.geoknn").predict(register[2:3])
    np.testing.assert_allclose(pd.read_csv("o.csv").price_estimate, expected)
    Path("typed.csv").write_text("ref,a\nx,3 avenue basse\n")
    assert "typed.csv: None of its addresses is in --locate" in geoknn(line, status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "predict sales.csv --value price --save m.geoknn --max-distance 1000",
        "label sales.csv --label side --save m.geoknn --max-distance 1000",
        f"{AREAS} --save m.geoknn",
        "apply m.geoknn",
    ],
)
def test_a_command_that_fails_on_one_output_changes_no_file(geoknn, files, line):
    def contents():
        return {file: file.read_bytes() for file in Path().iterdir()}

    files.homes.assign(lon=100).to_csv("far.csv", index=False)
    geoknn(f"{AREAS} --method centroids --save m.geoknn")
    earlier = contents()
    said = geoknn(f"{line} --raster r.tif --cell-size 500 --at far.csv -o o.csv", status=2).err
    assert "No row could be estimated" in said
    assert "wrote" not in said
    assert contents() == earlier
