"""Tables as statistics offices and portals publish them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from geoknn import GeoKNNError, GeoKNNWarning, read, smooth
from geoknn.io.reading import Source

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.GeoKNNWarning")

NAN = np.nan
FOOTERS = [
    '"---"\n"Dataset: invented"\n"Query Date: today"\n',
    "__________\n© Statistisches Amt, 2024\nStand: 01.02.2024 / 10:00:00\n",
    "\nNotas\n1) Datos provisionales; sujetos a revisión\n",
    "Lähde: Tilastokeskus;;\n",
    ";;\nSpecial value;;\n:;not available;\np;provisional;\n",
    '"Figures for the last year are provisional,\nand may be revised next spring."\n',
]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
        return tmp_path / name

    return save


def rows(count):
    return "code;name;v\n" + "".join(f"A{n};Town {n};{n},5\n" for n in range(count))


def column(cells, separator=";"):
    return f"name{separator}v\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)


@pytest.mark.parametrize("footer", FOOTERS)
@pytest.mark.parametrize(("count", "name"), [(3, "a.csv"), (9000, "a.csv"), (9000, "a.csv.gz")])
def test_a_footer_in_any_language_is_left_out_and_quoted(saved, footer, count, name):
    with pytest.warns(GeoKNNWarning, match="line.* of notes: '"):
        table = read(saved(rows(count) + footer, name))
    np.testing.assert_array_equal(table.v, np.arange(count) + 0.5)


@pytest.mark.parametrize("padding", ["", ";;"])
def test_a_notice_under_the_header_is_left_out(saved, padding):
    text = rows(3).replace("v\n", f"v\nSome listings are not included in this download{padding}\n")
    assert read(saved(text)).v.tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("damaged", ["A9;Town", "A9", "A9;Town;9;1"])
@pytest.mark.parametrize("footer", ["", *FOOTERS[:2]])
def test_a_damaged_row_is_never_taken_for_a_note(saved, damaged, footer):
    with pytest.raises(GeoKNNError, match="Line 5 has"):
        read(saved(f"{rows(3)}{damaged}\n{footer}"))


@pytest.mark.parametrize("last", ["A9;;", "\nA9;;", "A9;Saint Jean de la Porte Neuve;", ";;9,5"])
def test_a_last_row_with_little_in_it_is_still_data(saved, last):
    assert len(read(saved(f"{rows(3)}{last}\n"))) == 4


@pytest.mark.parametrize(
    ("headings", "names"),
    [
        ("Title;;;\n;People;Ages;\ncode;;Young;Old\n;;;\n", ["code", "People", "Young", "Old"]),
        ("code;People;Ages;\n;;Young;Old\n", ["code", "People", "Young", "Old"]),
        ("code;Men;;Women\n;2020;2021;2020\n", ["code", "Men 2020", "2021", "Women 2020"]),
        ("code;people;young;old\n;n;%;% of all\n", ["code", "people", "young", "old"]),
        ("code;0;1;2\n", ["code", "0", "1", "2"]),
    ],
)
def test_a_header_of_several_rows(saved, headings, names):
    table = read(saved(headings + "A;100;10,5;20\nB;200;11,5;21\nC;300;12,5;22\n"))
    assert (list(table.columns), len(table)) == (names, 3)


@pytest.mark.parametrize("row", ["{A1},250000,ZZ1 1AA", "x,2020-01-31,y", "2.35,48.85,7"])
def test_a_file_with_no_header_is_refused_until_its_columns_are_named(saved, row):
    path = saved(f"{row}\n" * 3)
    with pytest.raises(GeoKNNError, match="It has no header"):
        read(path)
    assert read(path, header=["a", "b", "c"]).shape == (3, 3)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["11 p", "21,5 e", ": c", "41 ", "7*", "8 (b)", "9 bep"], [11, 21.5, NAN, 41, 7, 8, 9]),
        (["1,5", "Suppressed", "No Data", "[x]", "(D)", "secret", "k.A."], [1.5, *[NAN] * 6]),
        (["<5", "12,5", "> 100", "≥90 %"], [5, 12.5, 100, 90]),
        (["300", "-99999999", "500", "-99997", "400", "999"], [300, NAN, 500, NAN, 400, 999]),
        (["3", "9999", "5", "99", "5", "999,9"], [3, NAN, 5, 99, 5, NAN]),
        (["25000", "-9999", "31000", "-200"], [25000, NAN, 31000, -200]),
        (["-350", "-999", "120"], [-350, -999, 120]),
    ],
)
def test_flags_bounds_words_and_codes_among_numbers(saved, cells, expected):
    path = saved(column(cells))
    np.testing.assert_array_equal(read(path).v, expected)
    np.testing.assert_array_equal(Source(path).numbers("v"), expected)


@pytest.mark.parametrize(
    "cell", ["12 k", "1,2 M", "studio", "(12)", "1O", "5 km", "12-14", "3 (thousands)"]
)
def test_what_would_change_a_figure_is_never_dropped(saved, cell):
    with pytest.raises(GeoKNNError, match=r"Row 3 of column 'v' .* not a number"):
        Source(saved(column([1, 2, cell]))).numbers("v")


@pytest.mark.parametrize("cells", [["12", "12 b", "14"], ["<18", "25", ">65"], ["1", "2", "C"]])
def test_house_numbers_and_classes_stay_text(saved, cells):
    assert read(saved(column(cells))).v.tolist() == cells


def test_an_id_of_nines_is_kept(saved):
    assert read(saved(column([1, 2, 999]))).v.tolist() == [1, 2, 999]


def test_codes_are_missing_in_a_frame_too():
    areas = pd.DataFrame({"lon": [1, 1.1, 1.2, 1.3], "lat": 50, "v": [300, -99999999, 500, 400]})
    assert smooth(areas, "v", areas[["lon", "lat"]]).v_estimate.between(250, 550).all()


def test_a_dash_among_counts_is_refused_until_it_is_explained(saved):
    path = saved(column([40, "-", 60]))
    with pytest.raises(GeoKNNError, match="zero='-' or missing='-'"):
        read(path)
    assert read(path, zero="-").v.tolist() == [40, 0, 60]
    np.testing.assert_array_equal(read(path, missing="-").v, [40, NAN, 60])
    np.testing.assert_array_equal(Source(path).numbers("v"), [40, NAN, 60])


def test_users_name_their_own_marks(saved):
    path = saved(column(["-1", "nil", "7", "later", "-1.0"], ","))
    table = read(path, missing=[-1, "later"], zero="nil")
    np.testing.assert_array_equal(table.v, [NAN, 0, 7, NAN, NAN])


@pytest.mark.parametrize("separator", "\t;|")
def test_points_could_be_thousands_outside_a_comma_separated_file(saved, separator):
    path = saved(column(["12.400", "950"], separator))
    with pytest.raises(GeoKNNError, match="thousands or decimals"):
        read(path)
    assert read(path, decimal=",").v.tolist() == [12400, 950]


@pytest.mark.parametrize(
    "form",
    [
        *["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%d%b%Y"],
        *["%B-%d-%Y", "%A, %B %d, %Y", "%Y%m%d", "%Y%m%dT000000", "%Y年%m月%d日"],
        *["%m/%d/%Y %I:%M:%S %p", "%d/%m/%Y %H:%M:%S", "%Y/%m/%d %H:%M:%S+00"],
    ],
)
def test_dates_in_any_spelling_that_the_column_makes_clear(saved, form):
    seconds = np.random.default_rng(0).integers(0, 10**9, 200)
    times = pd.Timestamp("1995-01-01") + pd.to_timedelta(seconds, "s")
    dates = Source(saved(column([*times.strftime(form), "NA"]))).column("v")
    expected = times if "%M" in form else times.normalize()
    assert dates.dt.tz_localize(None).tolist() == [*expected, pd.NaT]


def test_months_by_name_in_other_languages(saved):
    cells = [
        "1er août 2024",
        "1. März 2024",
        "1 de diciembre de 2024",
        "1 févr. 2024",
        "May 1st, 2024",
    ]
    assert read(saved(column(cells))).v.dt.month.tolist() == [8, 3, 12, 2, 5]


def test_day_and_month_are_never_guessed(saved):
    path = saved(column(["01/02/2024", "03/04/2024"]))
    with pytest.raises(GeoKNNError, match="day or the month"):
        Source(path).column("v")
    assert read(path, dates="dmy").v.dt.month.tolist() == [2, 4]
    assert read(path, dates="mdy").v.dt.month.tolist() == [1, 3]


@pytest.mark.parametrize("wrong", ["01/31/2024", "30/02/2024", "soon"])
def test_a_date_unlike_the_others_is_named(saved, wrong):
    with pytest.raises(GeoKNNError, match=f"Row 3 of column 'v' holds '{wrong}'"):
        Source(saved(column(["13/02/2024", "14/02/2024", wrong]))).column("v")


@pytest.mark.parametrize(
    ("lat", "lon"),
    [
        ("33°30'36\"S", "70°15'00\"W"),
        ("S 33° 30.6′", "W 70° 15′"),
        ("33 30 36 S", "70 15 0 W"),
        ("-33:30:36", "-70:15:00"),
        ("33,51° S", "70.25W"),
    ],
)
def test_degrees_minutes_and_seconds(saved, lat, lon):
    table = pd.DataFrame({"lat": [lat], "lon": [lon]})
    point = read(saved(table.to_csv(index=False))).geometry[0]
    assert (point.x, point.y) == pytest.approx((-70.25, -33.51))


@pytest.mark.parametrize(
    ("name", "cell", "coordinates"),
    [
        ("Location", "(37.5, -122.25)", "auto"),
        ("Location", "1 Main St\n(37.5, -122.25)", "auto"),
        ("place", "[-122.25, 37.5]", "place"),
        ("place", "37°30'N 122°15'W", "auto"),
        ("geo_point_2d", "37.5, -2.25", "auto"),
        ("lon_lat", "-2.25 37.5", "auto"),
        ("place", "-2.25;37.5", "place:lon,lat"),
    ],
)
def test_both_coordinates_in_one_column(saved, name, cell, coordinates):
    path = saved(pd.DataFrame({"id": ["a", "b"], name: [cell, None]}).to_csv(index=False))
    table = read(path, coordinates=coordinates)
    assert (table.geometry[0].y, table.geometry[0].x % 120, table.geometry[1]) == (
        37.5,
        117.75,
        None,
    )


def test_the_order_of_two_coordinates_is_never_guessed(saved):
    with pytest.raises(GeoKNNError, match="latitude is first, set coordinates='place:lat,lon'"):
        Source(saved('id,place\na,"(50.1, 5.1)"\n')).places()


def test_a_latitude_of_nines_is_no_place(saved):
    table = read(saved("lat,lon\n50.1,99.999999\n99.999999,0\n"))
    assert table.geometry.isna().tolist() == [False, True]


def test_a_zipped_table_among_its_notes(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("x/towns.csv", rows(2))
        archive.writestr("x/meta_towns.csv", "a;b\nc;d\n")
        archive.writestr("readme.txt", "Read me")
    assert read(tmp_path / "a.zip").v.tolist() == [0.5, 1.5]
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("x/regions.csv", rows(1))
    with pytest.raises(GeoKNNError, match=r"2 tables: 'x/towns\.csv', 'x/regions\.csv'"):
        read(tmp_path / "a.zip")
    assert len(read(tmp_path / "a.zip", layer="regions")) == 1


@pytest.mark.parametrize("heading", ["2021", "people"])
@pytest.mark.parametrize(
    "preamble",
    [
        '"Population :","All residents"\n"Date :","2021"\n\n',
        '"Estimates"\n"Population :","All residents"\n"Date :","2021"\n',
        "Estimates,\n,\ndate,2021\nsex,Total\n,\n",
    ],
)
def test_settings_above_a_table_of_two_columns_are_titles(saved, preamble, heading):
    table = read(saved(f"{preamble}area,{heading}\n\nDarlington,107800\nHartlepool,92300\n"))
    assert table.to_dict("list") == {"area": ["Darlington", "Hartlepool"], heading: [107800, 92300]}


@pytest.mark.parametrize("first", ["\nAy,2021", "Ay,5\n\ntown,men"])
def test_a_header_above_a_blank_row_is_no_preamble(saved, first):
    table = read(saved(f"area,people\n{first}\nBee,300\nCee,40\nDee,7\n"))
    assert table.area[0] == "Ay"


@pytest.mark.parametrize(
    ("headings", "names"),
    [
        ("area,men,women\n1,2,3\n", ["area", "men", "women"]),
        ("area,men,women\n,1,2\n", ["area", "men", "women"]),
        ("area,men,women\n,-,-\n", ["area", "men", "women"]),
        ("area,Sex,\n,men,women\n1,2,3\n", ["area", "men", "women"]),
        ("area,Age,\n,0,1\n", ["area", "0", "1"]),
        ("area,Age,\narea,18,65\n", ["area", "18", "65"]),
        ("zone,10%,90%\n", ["zone", "10%", "90%"]),
        ("Title,,\nzone,<18,65+\n", ["zone", "<18", "65+"]),
        ('Sex,Male,Female\n"SA2 (UR)"\n', ["SA2 (UR)", "Male", "Female"]),
        ("Suburb by Sex\n\nSex,Male,Female\nSuburb,\n", ["Suburb", "Male", "Female"]),
    ],
)
def test_headings_that_are_numbers_or_short(saved, headings, names):
    table = read(saved(headings + "Ay,100,10\nBee,200,11\nCee,300,12\n"))
    assert (list(table.columns), table[names[1]].tolist()) == (names, [100, 200, 300])


def test_a_table_builders_export(saved):
    text = (
        'Bureau of Statistics\n\n"SA2 (UR) by SEXP Sex"\n\nFilters:\n"Summation","Persons"\n\n'
        '"SEXP Sex","Male","Female",\n"SA2 (UR)",\n"Ay",20,21,\n"Bee (East)",30,31,\n\n'
        '"Data source: Census, 2021"\n\n"INFO","Cells have been randomly adjusted."\n'
    )
    expected = {"SA2 (UR)": ["Ay", "Bee (East)"], "Male": [20, 30], "Female": [21, 31]}
    assert read(saved(text)).to_dict("list") == expected


@pytest.mark.parametrize("text", ["id,a,b\n1,2,3\n2,50,60\n", "id,a,b\nx,1,2\ny,50,60\n"])
def test_a_first_row_that_happens_to_count_is_data(saved, text):
    assert len(read(saved(text))) == 2


@pytest.mark.parametrize(
    "row",
    [
        "Staten Island Ferry,",
        "Rest of the world,",
        "City of London,Suppressed",
        "United Kingdom of Great Britain and Northern Ireland,",
        "All other local authorities taken together,..",
    ],
)
@pytest.mark.parametrize("form", ["{}\nAy,1\nBee,2\n", "Ay,1\nBee,2\n{}\n", "Ay,1\nBee,2\n\n{}\n"])
def test_a_long_name_with_no_figure_is_data(saved, row, form):
    table = read(saved("area,v\n" + form.format(row))).set_index("area")
    assert np.isnan(table.v[row.split(",")[0]])


@pytest.mark.parametrize("form", ["{}\nAy,1\nBee,2\n", "Ay,1\nBee,2\n{}\n"])
def test_a_long_name_that_has_lost_its_cells_is_refused(saved, form):
    with pytest.raises(GeoKNNError, match="has 1 cell"):
        read(saved("area,v\n" + form.format("Isles of Scilly")))


@pytest.mark.parametrize(
    "text",
    [
        "Name:,kind\nAy,x\nBee,y\nCee,x\nDee,y\n",
        "area,v\nAy,1\nBee,2\n\nIsles of Scilly,\nCity of London,\n\nSource: ONS,\n",
        "code,v\nA1,1\nA2,2\nA3,3\nRest of the world,\n",
        "Sex,Male,Female,\nSuburb,\nAy,1,2,\nBee,3,4,\nCee,5,6,\nDee,7,8,\n",
    ],
)
def test_every_row_of_data_is_kept(saved, text):
    assert len(read(saved(text))) == 4


@pytest.mark.parametrize("notes", [2, 12])
@pytest.mark.parametrize("more", ["", ",7", ",7,8"])
@pytest.mark.parametrize("text", ["Revised", "Estimates are final up to 2020."])
def test_numbered_footnotes(saved, notes, more, text):
    header = "Geography,v" + ",a,b"[: len(more)]
    foot = "".join(f'{n + 1},"{text}"\n' for n in range(notes))
    table = f"{header}\nAy,10{more}\nBee,20{more}\n\nFootnotes:\n{foot}\nHow to cite: Table 1\n"
    assert read(saved(table)).v.tolist() == [10, 20]


def test_words_and_raised_digits_beside_a_figure_are_flags(saved):
    with pytest.warns(GeoKNNWarning, match="4 figures carry a flag"):
        table = read(saved(column(["54.0 (Unreliable)", "120¹", "7.5 [provisional]", "8 [2]", 3])))
    assert table.v.tolist() == [54, 120, 7.5, 8, 3]


@pytest.mark.parametrize("cells", [[3, 99.9, 5], [3, 99, 5], [3, -99, 5], [3, 999, 5]])
def test_short_nines_may_be_real_and_are_kept_with_a_notice(saved, cells):
    path = saved(column([*cells, 3], ","))
    with pytest.warns(GeoKNNWarning, match=f"{cells[1]} .* was kept"):
        assert read(path).v[1] == cells[1]
    assert np.isnan(read(path, missing=cells[1]).v[1])
