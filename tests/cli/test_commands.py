import io
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from geoknn import GaussianClassifier, GeoKNNClassifier, GeoKNNRegressor, smooth, write
from geoknn.cli import run
from geoknn.io import storage

SMOOTH = "smooth areas.geojson --value population_change"
PREDICT = "predict sales.csv --value price"
LABEL = "label sales.csv --label side"


def table(source):
    return pd.read_csv(source, dtype={"id": str, "side_estimate": str}, keep_default_na=False)


def test_smooth_matches_the_library(files, geoknn):
    flags = "--population population_2017 --support sales.csv --area-columns name"
    printed = geoknn(f"{SMOOTH} population_2023 {flags} --at homes.csv -o -")
    expected = smooth(
        files.areas,
        ["population_change", "population_2023"],
        files.homes,
        population="population_2017",
        support=files.sales,
        area_columns="name",
        kind="average",
    )
    assert "--kind count" in printed.err
    pd.testing.assert_frame_equal(table(io.StringIO(printed.out)), expected, check_dtype=False)
    assert "wrote 30 rows" in geoknn(f"{SMOOTH} --bounds -20,20 --at homes.csv -o out.csv").err


def test_smooth_shares_counts_and_checks_itself(files, geoknn):
    counted = "smooth areas.geojson --value population_2023 --kind count"
    geoknn(f"{counted} --at areas.geojson -o out.gpkg")
    assert_allclose(gpd.read_file("out.gpkg").population_2023_estimate, files.areas.population_2023)
    assert "Smoothing" in geoknn(f"{SMOOTH} --check").out


def test_tables_are_joined_and_addresses_located(files, geoknn):
    Path("figures.csv").write_text(
        "Title\n\nzone;Rate\n" + "".join(f"{c};1,5\n" for c in files.areas.code)
    )
    Path("clients.csv").write_text("ref\n00500\nnowhere\n")
    joined = "smooth areas.geojson --table figures.csv --on code=zone --value rate"
    printed = geoknn(f"{joined} --at clients.csv --locate homes.csv --locate-on ref=id -o -")
    assert_allclose(pd.read_csv(io.StringIO(printed.out)).Rate_estimate, [1.5, np.nan])
    assert "1 address(es) are not in the register" in printed.err


def test_predict_matches_the_library_and_explains_itself(files, geoknn):
    flags = "--attributes size,kind --scales size=20,kind=300 --categories kind=flat:0,loft:2 -k 5"
    geoknn(f"{PREDICT} {flags} --at homes.csv -o out.csv --interval 0.8 --explain why.csv --id id")
    model = GeoKNNRegressor(
        5,
        attributes=["size", "kind"],
        scales={"size": 20, "kind": 300},
        categories={"kind": {"flat": 0, "loft": 2}},
    ).fit(files.sales, files.sales.price)
    found, why = table("out.csv"), pd.read_csv("why.csv", dtype={"place": str, "row": str})
    assert_allclose(
        found[["price_estimate", "price_low", "price_high"]],
        model.predict_with_interval(files.homes, 0.8),
    )
    sums = (why.weight * (why.value + why.trend)).groupby(why.place).sum()
    assert_allclose(sums[found.id], found.price_estimate)
    assert_allclose(files.sales.set_index("id").price[why.row], why.value)


@pytest.mark.parametrize("at", ["", "--at ./sales.csv"])
def test_the_fitted_file_is_estimated_by_leave_one_out(files, geoknn, at):
    assert "leave-one-out" in geoknn(f"{PREDICT} -k 1 {at} -o out.csv").err
    expected = GeoKNNRegressor(1, attributes=[]).fit(files.sales, files.sales.price).predict()
    assert_allclose(table("out.csv").price_estimate, expected)


def test_other_coordinates_in_the_fitted_file_are_other_places(files, geoknn):
    write(files.sales.assign(to_lon=2.35, to_lat=48.86), "trips.csv")
    geoknn("predict trips.csv --value price --at trips.csv --at-coordinates to_lon,to_lat -o o.csv")
    assert np.ptp(table("o.csv").price_estimate) < 1e-6


def test_named_categories_may_mix_numbers_and_words(files, geoknn):
    write(files.sales.assign(floor=list("G12345") * 20), "floors.csv")
    line = (
        "predict floors.csv --value price --attributes floor --scales standard --method mean -o -"
    )
    assert "'G', which is not a number" in geoknn(line, status=2).err
    assert "wrote 120 rows" in geoknn(f"{line} --categories floor=G,1,2,3,4,5").err


@pytest.mark.parametrize("labels", ["1.1 1.10", "True False", "007 7 NA", "1 2 3 4 5 2A", "1 2"])
def test_labels_come_back_as_typed(files, geoknn, labels):
    typed = labels.split()
    rows = [f"{at},{north},{label}" for at, label in enumerate(typed) for north in (0, 0.1)]
    Path("few.csv").write_text("\n".join(["lon,lat,zone", *rows]))
    priors = ",".join(f"{label}=1" for label in typed)
    for model in ("-k 1", f"--model kde --bandwidth 9000 --priors {priors}"):
        lines = geoknn(f"label few.csv --label zone {model} -o -").out.splitlines()
        assert [line.split(",")[3] for line in lines[1::2]] == typed


def test_data_with_no_places(files, geoknn):
    write(files.sales[["size", "price"]], "plain.csv")
    line = "predict plain.csv --value price --attributes size --coordinates none --scales none"
    assert "spatial  " not in geoknn(f"{line} -k 3 -o out.csv --check").out
    assert table("out.csv").corr(numeric_only=True).price.price_estimate > 0.98


def test_label_keeps_labels_as_typed_and_draws_regions(files, geoknn):
    geoknn(f"{LABEL} --at homes.csv -o out.csv --regions r.gpkg --map r.html --explain why.csv")
    model = GeoKNNClassifier(attributes=[]).fit(files.sales, files.sales.side)
    assert table("out.csv").side_estimate.tolist() == model.predict(files.homes).tolist()
    assert sorted(gpd.read_file("r.gpkg").label) == ["007", "NA"]


def test_units_are_text_for_a_map_and_region_units_are_a_file(files, geoknn):
    geoknn(f"{LABEL} --regions r.gpkg --region-units areas.geojson --region-units-crs EPSG:4326")
    assert gpd.read_file("r.gpkg").union_all().equals(files.areas.union_all())
    assert "Did you mean '--region-units'" in geoknn(f"{LABEL} --units areas.geojson", status=2).err


def test_other_models_are_refitted_without_each_row(files, geoknn):
    write(files.sales[:30], "few.csv")
    geoknn("label few.csv --label side --model qda -o out.csv")
    others = GaussianClassifier(attributes=[]).fit(files.sales[1:30], files.sales.side[1:30])
    assert table("out.csv").side_probability[0] == pytest.approx(
        others.predict_proba(files.sales[:1]).max()
    )


def test_checks_compare_models_and_values_of_k(files, geoknn):
    printed = geoknn(f"{LABEL} --check --plot k.png --n-splits 3").out
    assert all(
        printed.count(f" {name} ") == 2 for name in ("knn", "centroid", "gnb", "lda", "qda", "kde")
    )
    assert "error for each k" in printed
    assert Path("k.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("line", [SMOOTH, PREDICT, LABEL])
def test_maps_say_when_they_hold_addresses(files, geoknn, line):
    printed = geoknn(
        f"{line} --at homes.csv --at-name id --map m.html --raster m.tif --cell-size 200"
    )
    assert "of your places" in printed.err
    assert "of your places" not in geoknn(f"{line} --at homes.csv --map m.html --no-points").err
    assert Path("m.tif").exists()


@pytest.mark.parametrize("line", [SMOOTH, f"{PREDICT} --interval 0.5", LABEL])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_streaming_gives_the_same_rows_and_notices(files, geoknn, monkeypatch, line, kind):
    files.homes.loc[[0, 1, 2, 3, 20], "lon"], files.homes.loc[[9, 29], "lat"] = np.nan, 50
    write(files.homes, f"at.{kind}")
    geoknn(f"{line} --at at.{kind} -o -")  # so that compiling is over
    whole = geoknn(f"{line} --at at.{kind} -o -")
    monkeypatch.setattr(storage, "BATCH_ROWS", 4)
    streamed = geoknn(f"{line} --at at.{kind} -o -")
    pd.testing.assert_frame_equal(
        *(pd.read_csv(io.StringIO(r.out)) for r in (streamed, whole)), rtol=1e-12
    )
    assert sorted(streamed.err.splitlines()) == sorted(whole.err.splitlines())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (SMOOTH, "Nothing to do"),
        (f"{SMOOTH} --at homes.csv", "Add -o"),
        (f"{SMOOTH} -o out.csv", "-o needs --at"),
        (f"{SMOOTH} --chek", "Did you mean '--check'"),
        (f"{SMOOTH} --check --table sales.csv", "--table needs --on"),
        (f"{SMOOTH} --at homes.csv -o homes.csv", "also an input"),
        (f"{SMOOTH} --at homes.csv -o no/out.csv", "no folder"),
        (f"{SMOOTH} --at homes.csv --at-coordinates lat,lon -o out.csv", "swapped"),
        (f"{SMOOTH} --at homes.csv -o out.csv --map m.html --cmap virdis", "'viridis'"),
        (f"{SMOOTH} --at homes.csv -o out.csv --scheduler x", "folder of Parquet"),
        ("smooth area.geojson --value x --check", "Did you mean 'areas.geojson'"),
        ("predict sales.csv --value prise -o out.csv", "Did you mean 'price'"),
        ("predict sales.csv --value kind -o out.csv", "'kind'"),
        (f"{PREDICT} -o out.csv --interval 90", "between 0 and 1"),
        (f"{PREDICT} -o out.csv -k 99999", "limit"),
        (f"{PREDICT} --attributes side --at homes.csv -o out.csv", "homes.csv: There is no column"),
        (f"{PREDICT} --attributes size --raster out.tif", "location alone"),
        (f"{PREDICT} -o out.csv -k 500", "-k is 500"),
        (f"{PREDICT} -o out.csv --map m.html --at-name ide", "sales.csv: There is no column"),
        (f"{PREDICT} -o out.csv --raster r.tif --within homes.csv", "homes.csv: --within must"),
        (f"{PREDICT} -o out.csv --attributes price", "is the answer"),
        (f"{SMOOTH} --check --max-distance 2km", "--max-distance must be"),
        (f"{SMOOTH} --check --attributes sise --support homes.csv", "Did you mean 'size'"),
        (f"{SMOOTH} --check --table sales.csv --on code=ide", "sales.csv: There is no column"),
        (
            f"{LABEL} -o out.csv --region-units areas.geojson",
            "--region-units needs --regions or --map",
        ),
        (f"{LABEL} --model lda -k 3 -o out.csv", "does not apply"),
        (f"{LABEL} --model forest -o out.csv", "invalid choice"),
    ],
)
def test_errors_are_short_and_leave_no_output(files, geoknn, line, message):
    lines = [line for line in geoknn(line, status=2).err.splitlines() if "compiling" not in line]
    assert message in " ".join(lines)
    assert len(lines) <= 2
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("command", ["demo", "smooth", "predict", "label"])
def test_every_flag_is_in_the_reference(command, capsys):
    flags = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
    reference = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    with pytest.raises(SystemExit):
        run([command, "--help"])
    listed = re.findall(r"(?m)^  (-.*?)(?:  |$)", capsys.readouterr().out)
    assert listed
    assert not set(flags.findall(" ".join(listed))) - set(flags.findall(reference))


def test_smoothing_to_a_file_imports_no_slow_library(files):
    line = f"{SMOOTH} --at homes.csv -o out.csv".split()
    code = f"import sys; from geoknn.cli import run; assert run({line}) == 0; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy.stats", "matplotlib", "folium"} & set(loaded)


def test_help_imports_nothing_heavy():
    code = "import sys; from geoknn.cli.parser import build_parser as b; b(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "numba", "sklearn"} & set(loaded)


def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command():
    code = """
import signal, time, geoknn.cli
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def work(arguments):
    Doomed()
    for _ in range(2000):
        time.sleep(0.01)
geoknn.cli.run = work
geoknn.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (143, b"")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_earlier_file(files, stop):
    write(
        files.homes[["lon", "lat"]].sample(1_500_000, replace=True, random_state=0), "many.parquet"
    )
    Path("out.csv").write_text("earlier")
    line = f"-m geoknn {PREDICT} -k 100 --method median --at many.parquet -o out.csv"
    heed = partial(signal.signal, stop, signal.SIG_DFL)  # a background job inherits "ignore"
    command = [sys.executable, *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as job:
        while job.poll() is None and not list(Path().glob(".geoknn-*")):
            time.sleep(0.01)
        time.sleep(0.05)
        job.send_signal(stop)
        assert "Traceback" not in job.stderr.read()
    assert job.returncode == 128 + stop
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".geoknn-*"))


def test_an_interrupt_inside_a_kernel_is_an_interrupt(files, geoknn, monkeypatch):
    def fit(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(GeoKNNRegressor, "fit", fit)
    assert "interrupted" in geoknn(f"{PREDICT} -o out.csv", status=130).err


def test_a_report_can_be_redirected_in_a_legacy_code_page(files):
    write(files.sales.rename(columns={"size": "piętro"}), "s.csv")
    line = "-m geoknn predict s.csv --value price --attributes piętro --scales none -k 3 --check"
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"pi\u0119tro" in subprocess.check_output([sys.executable, *line.split()], env=legacy)


def test_paris_income_as_an_analyst_holds_it(data, tmp_path, geoknn):
    addresses, paris = data / "downloads/adresses-75.csv.gz", data / "paris"
    figures = (
        f"--table {paris}/BASE_TD_FILO_IRIS_2021_DEC.csv --on CODE_IRIS=IRIS --value DEC_MED21"
    )
    places = f"--support {addresses} --at {addresses} -o {tmp_path}/income.parquet"
    geoknn(f"smooth {paris}/iris_75.shp {figures} --population P14_POP {places}")
    found = pd.read_parquet(tmp_path / "income.parquet")
    assert len(found) == 158_048
    assert found.DEC_MED21_estimate.between(9_000, 81_000).all()
