"""A file's rows come out as they went in, with new columns, in one batch or in many."""

from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from command_line import raises_with_flags

from geoknn import GeoKNNError, GeoKNNWarning, read, write
from geoknn.export.streaming import ColumnJob, check_job, extend
from geoknn.geometry.places import lonlat
from geoknn.io.reading import Source

FORMATS = [".csv", ".xlsx", ".parquet", ".geojson", ".gpkg"]
TYPED = pd.DataFrame(
    {
        "code": ["007", "2A004", "12345678901234567890"],
        "price": ["1.50", "1,234", "1e3"],
        "name": ["NA", 'L\'Haÿ, "les" Roses', " Évry "],
        "day": ["2024-01-31", "2024-02-01", "2024-02-02"],
        "lon": ["2.50", "3", "-4.25"],
        "lat": ["48.0", "49", "50"],
    }
)


def total(places):
    return pd.DataFrame({"total": np.add(*lonlat(places))})


@pytest.fixture
def towns(tmp_path):
    TYPED.to_csv(tmp_path / "towns.csv", index=False)
    return Source(tmp_path / "towns.csv", role="at")


@pytest.fixture
def small_batches(monkeypatch):
    return lambda: monkeypatch.setattr("geoknn.io.storage.BATCH_ROWS", 2)


def as_stored(path):
    """Read by other libraries, with nothing parsed."""
    if path.suffix in (".csv", ".xlsx"):
        reader = pd.read_csv if path.suffix == ".csv" else partial(pd.read_excel, engine="openpyxl")
        return reader(path, dtype=str, keep_default_na=False)
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return gpd.read_file(path, **({"DATE_AS_STRING": "YES"} if path.suffix == ".geojson" else {}))


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_columns_come_out_as_typed(tmp_path, small_batches, source, target):
    small_batches()
    points = gpd.points_from_xy(TYPED.lon, TYPED.lat, crs=4326)
    spatial = source in (".geojson", ".gpkg")
    write(gpd.GeoDataFrame(TYPED, geometry=points) if spatial else TYPED, tmp_path / f"a{source}")
    rows, _ = extend(Source(tmp_path / f"a{source}"), tmp_path / f"b{target}", ColumnJob(total))
    assert rows == 3
    result = as_stored(tmp_path / f"b{target}").drop(columns="geometry", errors="ignore")
    assert result.pop("total").astype(float).tolist() == [50.5, 52, 45.75]
    assert list(result.to_dict("list").items()) == list(TYPED.to_dict("list").items())
    assert read(tmp_path / f"b{target}", decimal=".").geometry.tolist() == list(points)


@pytest.mark.parametrize("target", [".csv", ".parquet"])
def test_batches_give_the_same_file_and_notices(tmp_path, small_batches, target):
    rows = ["2,5;48;1,234;01", "nowhere;48;0,5;02", "3;49;7,500;75", ";;;", "x y;1;-;75", "4;50;-;"]
    (tmp_path / "a.csv").write_text("\n".join(["lon;lat;size;zone", *rows, "Source : INSEE"]))
    fitted = pd.DataFrame({"Size": [1.0], "zone": ["2A"]})
    job = ColumnJob(lambda places: places.reset_index().add_prefix("new_"), fitted.dtypes)

    def run(name):
        with pytest.warns(GeoKNNWarning) as notices:
            extend(Source(tmp_path / "a.csv"), tmp_path / name, job)
        return as_stored(tmp_path / name), sorted(str(notice.message) for notice in notices)

    whole, whole_notices = run(f"whole{target}")
    small_batches()
    batched, notices = run(f"batched{target}")
    pd.testing.assert_frame_equal(batched, whole)
    assert notices == whole_notices
    assert len(notices) == 3
    assert batched.new_index.astype(int).tolist() == [0, 1, 2, 3, 4]
    assert float(batched.new_Size[0]) == 1.234
    assert batched.new_zone[:4].tolist() == ["01", "02", "75", "75"]


def test_a_column_that_is_empty_in_the_first_batch(towns, tmp_path, small_batches):
    small_batches()
    labels = pd.Series([None, None, "north"], dtype=object)
    job = ColumnJob(lambda places: labels[places.index].to_frame("label"))
    extend(towns, tmp_path / "b.parquet", job)
    assert pd.read_parquet(tmp_path / "b.parquet").label.fillna("").tolist() == ["", "", "north"]


def test_an_error_in_a_later_batch_names_its_row_and_writes_nothing(tmp_path, small_batches):
    small_batches()
    (tmp_path / "a.csv").write_text("lon,lat,size\n" + "2,48,1\n" * 4 + "2,48,big\n")
    with pytest.raises(GeoKNNError, match=r"a\.csv: Row 5 of column 'size' holds 'big'"):
        extend(Source(tmp_path / "a.csv"), tmp_path / "b.csv", ColumnJob(total, {"size": float}))
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("radius", [0, 100])
def test_geoparquet_streams_and_keeps_its_crs(tmp_path, small_batches, radius):
    small_batches()
    points = gpd.GeoSeries.from_xy([7e5] * 5, [66e5] * 5, crs=2154)
    shapes = points.buffer(radius) if radius else points
    shapes.to_frame("geometry").to_parquet(tmp_path / "a.parquet")
    kinds, steps = set(), []
    extend(
        Source(tmp_path / "a.parquet"),
        tmp_path / "b.parquet",
        ColumnJob(lambda places: kinds.add(type(places)) or total(places)),
        progress=lambda *step: steps.append(step),
    )
    result = gpd.read_parquet(tmp_path / "b.parquet")
    assert result.crs == "EPSG:2154"
    assert shapely.equals_exact(result.geometry, shapes).all()
    np.testing.assert_allclose(result.total, 49.5, atol=1e-3)
    assert kinds == {gpd.GeoDataFrame if radius else pd.DataFrame}
    assert steps == [(2, 5), (4, 5), (5, 5)]


def test_a_file_that_has_been_loaded_is_not_read_again(towns, small_batches, capsys):
    small_batches()
    towns.places()
    towns.path.write_text("")
    extend(towns, "-", ColumnJob(total))
    assert capsys.readouterr().out.splitlines()[1] == "007,1.50,NA,2024-01-31,2.50,48.0,50.5"


def test_a_file_used_for_two_purposes_is_counted_once(tmp_path, small_batches):
    small_batches()
    (tmp_path / "a.csv").write_text("lon,lat\n2,48\n2,48\nnowhere,48\n")
    source = Source(tmp_path / "a.csv")
    with pytest.warns(GeoKNNWarning, match="1 row"):
        source.table()
    assert extend(source, tmp_path / "b.csv", ColumnJob(total))[0] == 3


def test_a_file_can_be_streamed_twice(towns, tmp_path, small_batches):
    small_batches()
    for name in ("b.csv", "c.csv"):
        assert extend(towns, tmp_path / name, ColumnJob(total))[0] == 3


def test_data_with_no_places(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("sold,day\nTRUE,2024-01-31\n0,\n")
    job = ColumnJob(
        lambda rows: pd.DataFrame({"unsold": ~rows.sold, "month": rows.day.dt.month}),
        attributes={"sold": bool, "day": "datetime64[us]"},
        places=False,
    )
    extend(Source(tmp_path / "a.csv"), "-", job)
    assert capsys.readouterr().out.splitlines()[1:] == ["TRUE,2024-01-31,false,1", "0,,true,"]


def test_faults_are_found_before_the_work(towns, tmp_path, monkeypatch):
    with pytest.raises(GeoKNNError, match="already has 'price'"):
        check_job(towns, tmp_path / "b.csv", ["Price"])
    with pytest.raises(GeoKNNError, match=r"towns\.csv: .*Did you mean 'price'"):
        check_job(towns, tmp_path / "b.csv", [], attributes={"prices": float})
    with pytest.raises(GeoKNNError, match="also an input"):
        check_job(towns, towns.path, [])
    monkeypatch.setattr("geoknn.io.workbook_writing.MOST_ROWS", 2)
    with pytest.raises(GeoKNNError, match="2 rows at most"):
        check_job(towns, tmp_path / "b.xlsx", [])


def test_a_column_is_never_overwritten(towns, tmp_path):
    job = ColumnJob(lambda places: total(places).set_axis(["name"], axis=1))
    with pytest.raises(GeoKNNError, match="already has 'name'"):
        extend(towns, tmp_path / "b.csv", job)


def test_a_result_with_no_estimate_is_refused(towns, tmp_path):
    job = ColumnJob(lambda places: total(places) * np.nan, estimates=["total"])
    with raises_with_flags(r"(?s)swapped.* --at-crs"):
        extend(towns, tmp_path / "b.csv", job)
    assert not (tmp_path / "b.csv").exists()
