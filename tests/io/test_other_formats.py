"""Workbooks, spatial files and Parquet, as other programs write them."""

import uuid

import duckdb
import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
import xlwt
from odf import opendocument, style, table, text
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from geoknn import GeoKNNError, read, smooth, write
from geoknn.io.reading import Source

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.GeoKNNWarning")

SQUARES = gpd.GeoDataFrame(
    {"v": [1, 2]}, geometry=[shapely.box(2, 48, 3, 49), shapely.box(3, 48, 4, 49)], crs=4326
)
# Region N is merged over two rows, the shares are percentages, and the codes are padded.
SHEET = [["region", "share", "code"], ["N", 0.11, 1001], [None, "14.5%", 2], ["S", 0.2, 75001]]


def as_xlsx(path):
    book = openpyxl.Workbook()
    for row in SHEET:
        book.active.append(row)
    for _, share, code in book.active[2:4]:
        share.number_format, code.number_format = "0.0%", "00000"
    book.active.merge_cells("A2:A3")
    book.save(path)


def as_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a", cell_overwrite_ok=True)
    styles = [xlwt.easyxf(num_format_str=code) for code in ("General", "0.0%", "00000")]
    for at, row in enumerate(SHEET):
        for column, value in enumerate(row):
            sheet.write(at, column, value, styles[column])
    sheet.write_merge(1, 2, 0, 0, "N")
    book.save(path)


def as_ods(path):
    def cell(value):
        if value is None:
            return table.CoveredTableCell()
        if isinstance(value, str):
            made = table.TableCell(valuetype="string", numberrowsspanned=1 + (value == "N"))
        else:
            made = table.TableCell(valuetype="percentage" if value < 1 else "float", value=value)
        made.addElement(text.P(text=f"{value:05}" if isinstance(value, int) else value))
        return made

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="a")
    for values in SHEET:
        sheet.addElement(row := table.TableRow())
        for value in values:
            row.addElement(cell(value))
    book.spreadsheet.addElement(sheet)
    book.save(path)


@pytest.mark.parametrize("save", [as_xlsx, as_xls, as_ods])
def test_a_workbook_reads_as_it_looks(tmp_path, save):
    save(path := tmp_path / save.__name__.replace("_", "."))
    rows = read(path).to_numpy().tolist()
    assert rows == [["N", 11, "01001"], ["N", 14.5, "00002"], ["S", 20, "75001"]]


def test_formulas_with_no_stored_value_are_named(tmp_path):
    pd.DataFrame({"a": [1, 2], "b": ["=A2*2", "=A3*2"]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(GeoKNNError, match="formulas in 'B2', 'B3' have no stored value"):
        read(tmp_path / "a.xlsx")


def test_the_sheet_with_the_table_is_found_past_a_list_of_contents(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        contents = pd.DataFrame({"table": range(1, 9), "title": "People by age"})
        contents.to_excel(book, sheet_name="Contents", index=False)
        pd.DataFrame({"code": ["a", "b"], "v": [7, 3]}).to_excel(book, sheet_name="T1", index=False)
    assert read(tmp_path / "a.xlsx").v.tolist() == [7, 3]


@pytest.mark.parametrize("cover", ["Cover", "Sheet1"])
def test_a_cover_with_a_few_numbers_is_passed_over(tmp_path, cover):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        facts = pd.DataFrame({"a": ["Year", "Tables", "Version"], "b": [2021, 3, 1.2]})
        facts.to_excel(book, sheet_name=cover, index=False, header=False)
        figures = pd.DataFrame({"code": list("abcd"), "v": [7, 3, 5, 4]})
        figures.to_excel(book, sheet_name="Table 1", index=False)
    assert read(tmp_path / "a.xlsx").v.tolist() == [7, 3, 5, 4]


def test_ages_under_a_merged_heading_are_names(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Area", "Age"], [None, 0, 1, 2], ["Ay", 50, 60, 70], ["Bee", 51, 61, 71]):
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    book.active.merge_cells("B1:D1")
    book.save(tmp_path / "a.xlsx")
    expected = {"Area": ["Ay", "Bee"], "0": [50, 51], "1": [60, 61], "2": [70, 71]}
    assert read(tmp_path / "a.xlsx").to_dict("list") == expected


RAISED = [("m", "2"), ("120", "1"), ("7.5", "2,3"), ("1201", "")]


def raised_xlsx(path):
    book, font = openpyxl.Workbook(), InlineFont(vertAlign="superscript")
    for level, raised in RAISED:
        book.active.append([CellRichText(level, TextBlock(font, raised)) if raised else level])
    book.save(path)


def raised_xls(path):
    book, font = xlwt.Workbook(), xlwt.easyfont("escapement superscript")
    sheet = book.add_sheet("a")
    for at, (level, raised) in enumerate(RAISED):
        sheet.write_rich_text(at, 0, [level, (raised, font)] if raised else [level])
    book.save(path)


def raised_ods(path):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="a")
    book.automaticstyles.addElement(font := style.Style(name="T1", family="text"))
    font.addElement(style.TextProperties(textposition="super 58%"))
    for level, raised in RAISED:
        sheet.addElement(row := table.TableRow())
        row.addElement(cell := table.TableCell(valuetype="string"))
        cell.addElement(line := text.P(text=level))
        line.addElement(text.Span(stylename=font, text=raised))
    book.spreadsheet.addElement(sheet)
    book.save(path)


@pytest.mark.parametrize("save", [raised_xlsx, raised_xls, raised_ods])
def test_a_raised_footnote_mark_is_no_digit_of_its_figure(tmp_path, save):
    save(path := tmp_path / save.__name__.replace("_", "."))
    assert read(path).to_dict("list") == {"m2": [120, 7.5, 1201]}


def test_all_of_a_kmls_folders_are_read(tmp_path):
    place = "<Placemark><name>p</name><Point><coordinates>{},50</coordinates></Point></Placemark>"
    folders = "".join(f"<Folder><name>F{x}</name>{place.format(x)}</Folder>" for x in (5, 6))
    path = tmp_path / "a.kml"
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    )
    assert (read(path).folder.tolist(), read(path).geometry.x.tolist()) == (["F5", "F6"], [5, 6])
    assert len(read(path, layer="F6")) == 1


def test_curves_become_short_straight_lines(tmp_path):
    (tmp_path / "c.csv").write_text('WKT,v\n"CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0))",1\n')
    rows = pyogrio.read_arrow(tmp_path / "c.csv")[1].drop_columns("WKT")
    options = {"geometry_name": "wkb_geometry", "geometry_type": "Unknown", "crs": "EPSG:4326"}
    pyogrio.write_arrow(rows, tmp_path / "c.gpkg", **options)
    assert read(tmp_path / "c.gpkg").geometry[0].area == pytest.approx(np.pi, rel=0.01)


@pytest.mark.parametrize("name", ["a.tab", "a.mif", "a.shp", "a.gpkg"])
@pytest.mark.parametrize("odd", ["Go!/", "b;", "why?"])
def test_mapinfo_and_paths_with_the_signs_of_a_url(tmp_path, name, odd):
    SQUARES.to_file(tmp_path / name)
    for file in list(tmp_path.iterdir()):
        (tmp_path / f"{odd}{file.name}").parent.mkdir(exist_ok=True)
        file.rename(tmp_path / f"{odd}{file.name}")
    np.testing.assert_allclose(read(tmp_path / f"{odd}{name}").total_bounds, [2, 48, 4, 49])


def test_shapes_that_a_conversion_made_infinite_are_refused(tmp_path):
    lost = SQUARES.set_geometry([SQUARES.geometry[0], shapely.box(0, 0, np.inf, 1)])
    lost.to_parquet(tmp_path / "a.parquet")
    for use in (lambda: read(tmp_path / "a.parquet"), lambda: smooth(lost, "v", [[2.5, 48.5]])):
        with pytest.raises(GeoKNNError, match="not finite in row 2"):
            use()


def test_a_hint_names_the_crs_of_the_other_input():
    areas = SQUARES.translate(-5, 3).to_crs(27700).to_frame("geometry").assign(v=[1, 2])
    with pytest.raises(GeoKNNError, match="crs='EPSG:27700'"):
        smooth(areas, "v", pd.DataFrame({"x": [400_000], "y": [200_000]}))


@pytest.mark.parametrize(
    "shape", ["'POINT (2 48)'::GEOMETRY", "st_aswkb('POINT (2 48)'::GEOMETRY)"]
)
@pytest.mark.parametrize("option", ["", "(geoparquet_version 'NONE')"])
def test_parquet_from_duckdb(tmp_path, shape, option):
    query = f"select {shape} as geom, 1.50::decimal(4, 2) as v"
    duckdb.sql(f"copy ({query}) to '{tmp_path}/a.parquet' {option}")
    rows = read(tmp_path / "a.parquet")
    assert (rows.geometry[0], rows.v[0]) == (shapely.Point(2, 48), 1.5)


def test_wkb_from_postgis_carries_its_crs(tmp_path):
    point = shapely.set_srid(shapely.Point(700_000, 6_600_000), 2154)
    for cell in (shapely.to_wkb(point, hex=True, include_srid=True), f"SRID=2154;{point}"):
        (tmp_path / "a.csv").write_text(f"id,geom\na,{cell}\n")
        assert Source(tmp_path / "a.csv").table().to_crs(4326).geometry[0].y == pytest.approx(46.5)


def test_wkt_may_have_no_break_spaces(tmp_path):
    (tmp_path / "a.csv").write_text("id,wkt\na,POINT\xa0(2\xa048)\n", "utf-8")
    assert read(tmp_path / "a.csv").geometry[0] == shapely.Point(2, 48)


def test_a_hive_folder_has_the_columns_in_its_names(tmp_path):
    rows = pd.DataFrame({"v": [1.5, 2.5], "rooms": [2, 3], "dep": ["01", "2A/B"]})
    rows.to_parquet(tmp_path / "hive", partition_cols=["rooms", "dep"])
    (tmp_path / "hive/_SUCCESS").touch()
    for file in (tmp_path / "hive").rglob("*.parquet"):
        file.rename(file.with_name("000000_0"))
    assert read(tmp_path / "hive").to_dict("list") == rows.to_dict("list")


@pytest.mark.parametrize("name", ["o.csv", "o.gpkg", "o.xlsx"])
def test_uuids_and_empty_columns_are_written_as_text(tmp_path, name):
    key = uuid.UUID(int=2**128 - 1)
    columns = {"lon": [2.0], "lat": [48.0], "id": pa.array([key.bytes], pa.uuid()), "note": [None]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", store_schema=False)
    write(read(tmp_path / "a.parquet"), tmp_path / name)
    assert read(tmp_path / name).id[0] == str(key)
