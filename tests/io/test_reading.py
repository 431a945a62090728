"""Files as people save them give the clean file's table, or an error that names the cause."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from command_line import raises_with_flags
from pandas.testing import assert_frame_equal

from geoknn import GeoKNNError, GeoKNNWarning, read
from geoknn.io.reading import Source

CLEAN = "code,name,lon,lat,income\n01001,L'Haÿ,2.35,48.85,1234.5\n2A004,Évry,-2.5,48.9,30000\n"
FRENCH = CLEAN.replace(",", ";").replace(".", ",")
SQUARES = gpd.GeoDataFrame(
    {"code": ["01", "75"], "name": ["Évry", "NA"]},
    geometry=[shapely.box(2, 48, 3, 49), shapely.box(3, 48, 4, 49)],
    crs=4326,
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def column(cells, separator=";"):
    return f"name{separator}value\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": FRENCH,
    "thousands points": FRENCH.replace("1234", "1.234").replace("30000", "30.000"),
    "thousands spaces": FRENCH.replace("1234", "1\u202f234").replace("30000", "30\xa0000 €"),
    "thousands commas": CLEAN.replace("1234.5", '"$1,234.5"').replace("30000", '"30,000"'),
    "minus sign": CLEAN.replace("-", "−"),
    "spaces": CLEAN.replace(",", " , "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": FRENCH.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(FRENCH.encode("cp1252"), mtime=0),
    "empty rows": "\n" + CLEAN.replace("\n2A", "\n\n  \n,,,,\n2A") + ",,,,\n\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "rows that end in a separator": CLEAN.replace("\n", ",\n").replace("income,", "income"),
    "title": "Revenus\n\n" + FRENCH,
    "padded title": '"Incomes,\nby town",,,,\r\n,,,,\r\n\r\n' + CLEAN,
    "separator line": "sep=;\n" + FRENCH,
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_saved_in_another_way_gives_the_same_table(saved, form):
    table = read(saved(SAME_TABLE[form]))
    assert table.drop(columns="geometry").to_dict("list") == {
        "code": ["01001", "2A004"],
        "name": ["L'Haÿ", "Évry"],
        "lon": [2.35, -2.5],
        "lat": [48.85, 48.9],
        "income": [1234.5, 30000],
    }
    assert table.geometry.x.tolist() == [2.35, -2.5]
    assert table.crs == "EPSG:4326"


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (FRENCH + "Source : INSEE\n", "1 line.* of notes"),
        (FRENCH + "\nSource : INSEE, 2021;;;;\nChamp : France;;;;\n", "2 line.* of notes"),
        ("Exported;2024-01-02\n\n" + FRENCH, "1 row.* of headings"),
        (";;Place;;Money\n" + FRENCH, "1 row.* of headings"),
        ("Code de la commune;Nom;Est;Nord;Revenu médian\n" + FRENCH, "1 row.* of headings"),
    ],
)
def test_notes_and_headings_are_left_out_with_a_notice(saved, text, notice):
    with pytest.warns(GeoKNNWarning, match=notice):
        table = read(saved(text))
    assert_frame_equal(table, read(saved(CLEAN)))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b\n0,x,1\n1,y,2\n", ["column_1", "a", "b"]),
        (",a\nx,y\nz,w\n", ["column_1", "a"]),
        ("town,2019,2020\nx,1,2\ny,3,4\n", ["town", "2019", "2020"]),
        ("a,b,c,d,e\nx,,,,\ny,,,,1\n", list("abcde")),
        ("value\n1\n2\n", ["value"]),
        ("address\n12, rue d'Aix\n3, quai Vert\n", ["address"]),
        ("a,,\nx,1,2\ny,3,4\n", ["a", "column_2", "column_3"]),
        ("Prices\ntown,2019\nx,1\ny,3\n", ["town", "2019"]),
    ],
)
def test_the_header_is_never_taken_from_the_data(saved, text, names):
    table = read(saved(text))
    assert (list(table.columns), len(table)) == (names, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n3,Ay,4,49,1,2\n", "Line 5 has 6 cell.* header has 5"),
        (CLEAN + "3,Ay,4\n", "Line 4 has 3 cell"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 has a stray quote"),
        ("a,b,a\n1,2,3\n", "More than one column is called 'a'"),
        ("\n\n", "empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "could not be read"),
        ("x,y\n652000,6862000\n", "Say which CRS"),
        ("lon,lat\n37.8,-122.2\n", "swapped"),
        ("lon,lng,lat\n1,1,2\n", "could be the coordinates"),
    ],
)
def test_a_faulty_file_is_refused_by_name(saved, content, message):
    with pytest.raises(GeoKNNError, match=rf"table\.csv: .*{message}"):
        read(saved(content))


def test_a_missing_file_gets_a_suggestion(saved):
    with pytest.raises(GeoKNNError, match=r"Did you mean 'table\.csv'"):
        read(saved(CLEAN).with_name("tabel.csv"))


def test_codes_stay_as_typed(saved):
    rows = ["01001,12345678901234567890,NA,+33612345678,1E005", "06037,1,NA,+33612345679,20005"]
    table = read(saved("a,b,c,d,e\n" + "\n".join(rows)))
    assert [",".join(row) for row in table.to_numpy()] == rows


def test_booleans_and_iso_dates_get_their_types(saved):
    table = read(saved("sold,day,local,n\nTRUE,2024-01-31,01/02/2024,1\nfalse,,02/02/2024,2\n"))
    assert table.sold.tolist() == [True, False]
    assert table.day.tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]
    assert table.local.tolist() == ["01/02/2024", "02/02/2024"]
    assert table.n.dtype == "int64"


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        (column(["1,234", "980"]), ",", [1.234, 980]),
        (column(["1,234", "980"]), ".", [1234, 980]),
        (column(["1.234", "980"]), ",", [1234, 980]),
        (column(["1.234", "980"], ","), None, [1.234, 980]),
        (column(["1,234", "0,980"]), None, [1.234, 0.98]),
        (column(["1,234", "1,234,567"]), None, [1234, 1234567]),
        (column(["12,5 %", "ns", "N/A", "#DIV/0!", ""]), None, [12.5, *[np.nan] * 4]),
        ("share;value\n0,5;1.234\n", None, [1234]),
        ('share,value\n0.5,"1,234"\n', None, [1234]),
    ],
)
def test_decimal_marks(saved, text, decimal, expected):
    np.testing.assert_array_equal(read(saved(text), decimal=decimal).value, expected)


@pytest.mark.parametrize(
    "text",
    [column(["1,234"], ","), column(["1,234"]), column(["1.234"]), "lon;lat;value\n2.5;48.5;1,234"],
)
def test_thousands_or_decimals_is_never_guessed(saved, text):
    with pytest.raises(GeoKNNError, match=r"Row 1 of column 'value' .* decimal='\.'"):
        read(saved(text))


def test_a_command_is_stopped_only_by_the_columns_it_uses(saved):
    source = Source(saved("a;b;c\n1;1,234;2\n2;5;two\n"), role="table")
    assert source.table(["A"], places=False).a.tolist() == [1, 2]
    with raises_with_flags(r"column 'b' .* --table-decimal ','"):
        source.table(["b"], places=False)
    with pytest.raises(GeoKNNError, match=r"table\.csv: Row 2 of column 'c' holds 'two'"):
        source.table(["c"], places=False)


@pytest.mark.parametrize(
    ("cells", "message"),
    [([*range(9), "about 4"], "Row 10 .* not a number"), (["01/02/2024"], "dates=.dmy")],
)
def test_an_attribute_never_passes_for_categories_by_mistake(saved, cells, message):
    with pytest.raises(GeoKNNError, match=message):
        Source(saved(column(cells))).table(attributes=["value"], places=False)


def test_a_us_census_table(saved):
    cells = ["52000", "-666666666", "-", "(X)", "**", "250,000+", "2,500-"]
    text = 'GEO_ID,NAME,B19013_001E,\nGeography,Geographic Area Name,"Estimate!!Median",\n'
    text += "".join(f'1400000US0600140010{n},Tract,"{c}",\n' for n, c in enumerate(cells))
    with pytest.warns(GeoKNNWarning) as notices:
        table = read(saved(text))
    np.testing.assert_array_equal(table.B19013_001E, [52000, *[np.nan] * 4, 250000, 2500])
    said = " ".join(str(notice.message) for notice in notices)
    assert "4 cell(s) hold a mark" in said
    assert "2 figures are open-ended" in said


@pytest.mark.parametrize("header", [" lat ,LNG", "Latitude,Longitude", "Y,X"])
def test_coordinates_are_found_by_name(saved, header):
    assert read(saved(f"{header}\n48.5,2.5\n")).geometry[0] == shapely.Point(2.5, 48.5)


def test_coordinates_and_crs_can_be_said_outright(saved):
    path = saved("e,n\n700000,6600000\n")
    assert not isinstance(read(path), gpd.GeoDataFrame)
    point = read(path, coordinates=("E", "N"), crs=2154).to_crs(4326).geometry[0]
    assert (point.x, point.y) == pytest.approx((3, 46.5))
    with raises_with_flags("--support-crs EPSG:<code>"):
        Source(path, coordinates="e,n", role="support").places()
    assert list(read(saved("x,y\n500,900\n"), coordinates=None).columns) == ["x", "y"]


def test_rows_with_unreadable_coordinates_keep_their_place(saved):
    with pytest.warns(GeoKNNWarning, match="1 row.* no place"):
        table = read(saved("lon,lat\nnorth of here,48\n,\n2,48\n"))
    assert table.geometry.tolist() == [None, None, shapely.Point(2, 48)]


@pytest.mark.parametrize("name", ["geometry", "WKT"])
def test_a_wkt_column(saved, name):
    table = read(saved(f'id,{name}\na,"POLYGON ((0 0, 2 0, 0 2, 0 0))"\nb,\n'))
    assert table.geometry.tolist() == [shapely.Polygon([(0, 0), (2, 0), (0, 2)]), None]


def test_street_addresses_point_to_locate(saved):
    with raises_with_flags("--locate REGISTER --locate-on"):
        Source(saved("number,street\n8,Rue d'Aix\n"), role="at").table()


def test_standard_input(saved, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAME_TABLE["gzip"])))
    assert_frame_equal(read("-"), read(saved(CLEAN)))


def test_other_encodings_are_named(saved):
    assert read(saved("a,b\nŁódź,1\n".encode("cp1250")), encoding="cp1250").a[0] == "Łódź"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(saved, encoding):
    text = "a,b\n" + "plain text,1\n" * 100_000 + "é,2\n"
    assert read(saved(text.encode(encoding))).a.iloc[-1] == "é"


def test_a_row_of_totals_has_no_place_but_a_place_called_total_has(saved):
    rows = "name,lon,lat\nEsso,2.1,48.1\nShell,2.2,48.2\n"
    assert read(saved(rows + "Total,2.3,48.3\n")).geometry.notna().all()
    with pytest.warns(GeoKNNWarning, match="holds totals"):
        assert read(saved(rows + "Total,4.3,96.3\n")).geometry.isna().tolist() == [0, 0, 1]


def test_a_workbook_with_no_places_points_to_its_other_sheets(tmp_path):
    pd.DataFrame({"author": ["INSEE"], "year": [2021]}).to_excel(tmp_path / "a.xlsx", index=False)
    with raises_with_flags("another sheet, set --at-layer NAME"):
        Source(tmp_path / "a.xlsx", role="at").table()


@pytest.mark.filterwarnings("ignore:Unsupported geometry type")
@pytest.mark.parametrize("word", ['"Feature"', '"Polygon"'])
def test_a_malformed_geojson_feature_is_counted(tmp_path, word):
    path = tmp_path / "a.geojson"
    path.write_text(SQUARES.to_json().replace(word, '"misspelt"', 1))
    with pytest.warns(GeoKNNWarning, match="1 feature.* not valid GeoJSON"):
        read(path)


@pytest.mark.parametrize("padding", range(4))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-8-sig"])
def test_a_long_file_of_accents_is_decoded_wherever_the_sample_ends(saved, padding, encoding):
    text = f"a,b{'_' * padding}\n" + f"{'é' * 1000},1\n" * 600
    assert set(read(saved(text.encode(encoding))).a) == {"é" * 1000}


def test_python_exits_cleanly_with_a_long_file_half_read(saved):
    path = saved(("é,b\n" + "some text,1\n" * 2_000_000).encode("cp1252"))
    script = f"from geoknn.io.reading import Source; s = Source({str(path)!r}); s.columns"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


def test_a_workbook_with_a_cover_a_title_and_formatted_codes(tmp_path):
    rows = [["Revenus 2021"], [], ["code", "income"], [1001, 1.234], [75001, "ns"], [2, "2,5"]]
    book = workbook(tmp_path / "a.xlsx", About=[["Read me"]], Data=rows)
    for row in (4, 5, 6):
        book["Data"].cell(row, 1).number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(GeoKNNWarning, match="read the sheet 'Data'"):
        table = read(tmp_path / "a.xlsx")
    assert table.code.tolist() == ["01001", "75001", "00002"]
    np.testing.assert_array_equal(table.income, [1.234, np.nan, 2.5])
    with pytest.raises(GeoKNNError, match="Did you mean 'Data'"):
        read(tmp_path / "a.xlsx", layer="Dat")


def test_a_geopackage_with_two_layers_needs_one_named(tmp_path):
    SQUARES.to_file(tmp_path / "a.gpkg", layer="both")
    SQUARES[:1].to_file(tmp_path / "a.gpkg", layer="first")
    with raises_with_flags(r"'both', 'first'.* --layer NAME"):
        Source(tmp_path / "a.gpkg").table()
    assert len(read(tmp_path / "a.gpkg", layer="first")) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_zipped_shapefile_in_a_folder_and_a_national_grid(tmp_path, encoding):
    SQUARES.to_crs(2154).to_file(tmp_path / "a.shp", encoding=encoding)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        for part in ("shp", "shx", "dbf", "prj", "cpg"):
            archive.write(tmp_path / f"a.{part}", f"data/a.{part}")
        archive.writestr("__MACOSX/data/._a.shp", "")
    table = read(tmp_path / "b.zip")
    assert table.to_dict("list")["name"] == ["Évry", "NA"]
    np.testing.assert_allclose(table.to_crs(4326).total_bounds, [2, 48, 4, 49])


def test_a_shapefile_with_no_encoding_or_crs(tmp_path):
    SQUARES.to_crs(2154).to_file(tmp_path / "a.shp", encoding="cp1252")
    (tmp_path / "a.prj").unlink()
    (tmp_path / "a.cpg").unlink()
    with pytest.raises(GeoKNNError, match="encoding='cp1252'"):
        read(tmp_path / "a.shp")
    with pytest.raises(GeoKNNError, match="Say which CRS"):
        read(tmp_path / "a.shp", encoding="cp1252")
    assert read(tmp_path / "a.shp", crs=2154, encoding="cp1252").name[0] == "Évry"


def test_geojson_in_a_grid_that_it_does_not_declare(saved):
    content = json.loads(SQUARES.to_crs(2154).to_json())
    del content["crs"]
    path = saved(json.dumps(content), "a.geojson")
    with pytest.raises(GeoKNNError, match="Say which CRS"):
        read(path)
    assert read(path, crs=2154).crs == "EPSG:2154"


@pytest.mark.parametrize("options", [{"geometry_encoding": "geoarrow"}, {"write_covering_bbox": 1}])
def test_geoparquet_in_its_other_forms(tmp_path, options):
    SQUARES.set_axis([5, 3]).to_parquet(tmp_path / "a.parquet", **options)
    assert_frame_equal(read(tmp_path / "a.parquet"), SQUARES)


def test_insee_incomes(data):
    table = read(data / "paris/BASE_TD_FILO_IRIS_2021_DEC.csv")
    assert table[table.IRIS.str.startswith("75")].DEC_MED21.count() == 864
    assert table.loc[0, ["IRIS", "DEC_GI21", "DEC_MED21"]].tolist() == ["010040101", 0.318, 19330]


def test_degrees_are_preferred_to_metres(data):
    places = Source(data / "downloads/adresses-75.csv.gz").places()
    assert len(places) == 158_048
    assert places.loc[0].tolist() == [2.330113, 48.861299]


def test_a_projection_with_no_epsg_code(data):
    bounds = read(data / "paris/iris_75.shp").to_crs(4326).total_bounds
    np.testing.assert_allclose(
        bounds, read(data / "paris/quartiers.geojson").total_bounds, atol=1e-3
    )
