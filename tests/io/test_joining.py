"""Joining figures to boundaries."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from geoknn import GeoKNNError, GeoKNNWarning, join, smooth
from geoknn.io.joining import join_sources
from geoknn.io.reading import Source


def joined(codes, keys):
    table = pd.DataFrame({"key": keys, "row": range(len(keys))})
    return join(pd.DataFrame({"code": codes}), table, "code=key").row.tolist()


@pytest.mark.parametrize(
    ("codes", "keys"),
    [
        (["01001", "75056"], [75056, 1001]),
        ([1001.0, 75056.0], ["75056", "01001"]),
        (["06001400100", "06001400200"], ["1400000US06001400200", "1400000US06001400100"]),
        (["L'Haÿ-les-Roses", "Évry"], [" EVRY", "l hay les roses"]),
        (["1", "01"], ["01", "1"]),
        (["1-23", "12-3"], ["12 3", "1 23"]),
        (["a", "b"], ["b", "a", "c", "c", None, None]),
    ],
)
def test_keys_match_where_that_is_unambiguous(codes, keys):
    assert joined(codes, keys) == [1, 0]


@pytest.mark.parametrize(
    ("codes", "keys", "message"),
    [
        (["a", "b"], ["x", "y"], "'code' has 'a', 'b', and 'key' has 'x', 'y'"),
        (["a", "b"], ["a", "b", "b"], "more than one row for 'b'"),
        (["001"], ["1", "01"], "more than one row for '001'"),
    ],
)
def test_a_doubtful_join_is_refused(codes, keys, message):
    with pytest.raises(GeoKNNError, match=message):
        joined(codes, keys)


def test_unmatched_areas_stay_and_are_counted():
    with pytest.warns(GeoKNNWarning, match="3 of 4 areas have no row"):
        rows = joined(["1", "01", None, "7"], [None, "1"])
    np.testing.assert_array_equal(rows, [1, np.nan, np.nan, np.nan])


def test_a_column_in_both_is_never_overwritten():
    areas = pd.DataFrame({"a": [1, 1], "b": [1, 2], "pop": [5, 6]}, index=[9, 9])
    table = pd.DataFrame({"A": [1, 1], "c": [2, 1], "pop": [60, 50]})
    with pytest.warns(GeoKNNWarning, match="'pop_table'"):
        result = join(areas, table, "a,b=c")
    assert result[["pop", "pop_table"]].to_numpy().tolist() == [[5, 50], [6, 60]]


def test_a_command_takes_each_column_from_the_file_that_has_it(tmp_path):
    (tmp_path / "a.csv").write_text("code,name,lon,lat,pop\n01,A,2,48,10\n")
    (tmp_path / "t.csv").write_text("code;name;income\n1;a;2,5\n")
    sources = Source(tmp_path / "a.csv"), [(Source(tmp_path / "t.csv"), "code")]
    result = join_sources(*sources, ["income", "pop"])
    assert result.loc[0, ["code", "name", "pop", "income"]].tolist() == ["01", "A", 10, 2.5]
    with pytest.raises(GeoKNNError, match="Did you mean 'income'"):
        join_sources(*sources, ["incom"])
    with pytest.raises(GeoKNNError, match=r"Both .* have a column 'name'"):
        join_sources(*sources, ["name"])


def test_insee_incomes_join_the_paris_iris(data):
    areas = Source(data / "paris/iris_75.shp")
    table = Source(data / "paris/BASE_TD_FILO_IRIS_2021_DEC.csv")
    result = join_sources(areas, [(table, "CODE_IRIS=IRIS")], ["DEC_MED21", "P14_POP"])
    assert (len(result), result.DEC_MED21.count()) == (992, 864)
    assert (result.DEC_MED21.min(), result.DEC_MED21.max()) == (12_460, 77_180)


@pytest.mark.parametrize(
    ("codes", "table", "on"),
    [
        (
            ["06001000100", "06013000200"],
            {"s": "06", "c": ["013", "001"], "t": ["000200", "000100"]},
            "s+c+t",
        ),
        (["06001000100", "06013000200"], {"s": 6, "c": [13, 1], "t": [200, 100]}, None),
        (["2A004", "75056"], {"dep": ["75", "2A"], "com": [56, 4]}, "dep+com"),
        (["28079", "08019"], {"key": ["08019 Barcelona", "28079 Madrid"]}, "key"),
        (["E0901", "E0902"], {"key": ["E0902 : Barking", "E0901 : City"]}, "key"),
        (["75056", "13055"], {"key": ["Marseille (13055)", "Paris (75056)"]}, "key"),
        (["DE11", "DE12"], {"freq,unit,geo\\TIME_PERIOD": ["A,EUR,DE12", "A,EUR,DE11"]}, "geo"),
    ],
)
def test_a_key_may_be_in_parts_inside_a_column_or_beside_a_name(codes, table, on):
    table = pd.DataFrame(table).assign(row=[0, 1])
    assert join(pd.DataFrame({"code": codes}), table, f"code={on or 's+c+t'}").row.tolist() == [
        1,
        0,
    ]


def test_streets_that_share_a_number_are_not_one_key():
    with pytest.raises(GeoKNNError, match="No key is in both"):
        joined(["1 Main St", "2 Main St"], ["1 High St", "2 High St"])


@pytest.fixture
def islands():
    """Area A lies on the first row and the third."""
    squares = [shapely.box(x, 0, x + 1, 1) for x in range(4)]
    columns = {"code": list("ABAC"), "adults": [30, 50, 10, 70]}
    return gpd.GeoDataFrame(columns, geometry=squares, crs=4326)


def test_polygons_that_share_a_key_are_one_area(islands):
    with pytest.warns(GeoKNNWarning) as notices:
        areas = join(islands, pd.DataFrame({"code": list("ABC"), "people": [100, 20, 30]}), "code")
    assert "differ: 'adults'" in str(notices[-1].message)
    np.testing.assert_array_equal(areas[["people", "adults"]], [[100, np.nan], [20, 50], [30, 70]])
    assert shapely.area(areas.geometry.to_numpy()).tolist() == [2, 1, 1]


def test_a_count_repeated_on_each_part_is_shared_once(islands):
    areas = islands.assign(people=[100, 20, 100, 20])
    with pytest.warns(GeoKNNWarning, match="2 rows are parts of 1 area"):
        shared = smooth(areas, "people", islands.geometry, kind="count")
    assert shared.people_estimate.sum() == pytest.approx(140)


@pytest.mark.filterwarnings("ignore:.*are parts of")
def test_a_command_adds_up_the_parts_people_and_refuses_other_figures(islands, tmp_path):
    islands.to_file(tmp_path / "a.gpkg")
    (tmp_path / "t.csv").write_text("code,income\nA,1\nB,2\nC,3\n")
    (tmp_path / "u.csv").write_text("id,age\nC,33\nB,22\nA,11\n")
    tables = [(Source(tmp_path / "t.csv"), "code"), (Source(tmp_path / "u.csv"), "code=id")]
    inputs = Source(tmp_path / "a.gpkg"), tables, ["income", "age", "adults"]
    areas = join_sources(*inputs, totals=["adults"])
    assert areas[inputs[2]].to_numpy().tolist() == [[1, 11, 40], [2, 22, 50], [3, 33, 70]]
    with pytest.raises(GeoKNNError, match="'adults' differs between rows that share a key"):
        join_sources(*inputs)


def two_parts(lon, **columns):
    shapes = [shapely.box(-123.4, 45.3, -122.8, 45.8), shapely.box(lon, 45, lon + 0.1, 45.1)]
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=4326)


@pytest.mark.parametrize("columns", [{"key": "Washington"}, {"key": "067", "state": ["OR", "ME"]}])
def test_distant_namesakes_are_an_ambiguous_key(columns, tmp_path):
    areas = two_parts(-67.6, **{name: np.broadcast_to(v, 2) for name, v in columns.items()})
    table = pd.DataFrame({"key": [columns["key"]], "v": 5})
    areas.to_crs(5070).to_file(tmp_path / "a.gpkg")
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(GeoKNNError, match=f"ambiguous.* share '{columns['key']}'"):
        join(areas, table, "key")
    with pytest.raises(GeoKNNError, match="ambiguous"):
        join_sources(Source(tmp_path / "a.gpkg"), [(Source(tmp_path / "t.csv"), "key")], ["v"])


@pytest.mark.parametrize(("key", "lon"), [("Washington", -125), ("41067", -140), (41067, -140)])
def test_islands_are_near_or_share_a_code(key, lon):
    with pytest.warns(GeoKNNWarning, match="2 rows are parts of 1 area"):
        areas = join(two_parts(lon, key=[key] * 2), pd.DataFrame({"key": [key], "v": 5}), "key")
    assert areas.v.tolist() == [5]
