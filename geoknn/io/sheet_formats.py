"""What a sheet shows that its values do not: percentages, padded codes, merged cells, formulas.

Calamine reads only the values, so the rest is looked up in the file itself.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from geoknn.io.paths import extension

_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|\\.')
_UNCOMPUTED = re.compile(
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[\w:]+>)(<[\w:]*v ?/>|<[\w:]*v></[\w:]*v>)?</"
)
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


class Appearance(NamedTuple):
    """Rows and columns count from 0."""

    formats: Iterable[tuple[int, int, str]]  # a row, a column, and "%" or a code's zeros
    merged: Iterable[tuple[tuple[int, int], tuple[int, int]]]  # first and last cells
    uncomputed: list[str]  # cells, such as C2, with a formula and no value


def appearance_of(path: Path, sheet: Any) -> Appearance:
    """How one of calamine's sheets looks."""
    if extension(path) == ".ods":
        return _of_ods(path, sheet.name)
    if extension(path) == ".xls":
        return Appearance(list(_xls_formats(path, sheet.name)), sheet.merged_cell_ranges, [])
    with zipfile.ZipFile(path) as book:
        content = book.read(_xlsx_member(book, sheet.name))
        styles = book.read("xl/styles.xml") if "xl/styles.xml" in book.namelist() else b"<a/>"
    return Appearance(
        list(_xlsx_formats(content, styles)), sheet.merged_cell_ranges, _uncomputed(content)
    )


def _matters(number_format: str) -> str | None:
    """ "%" for a percentage, the zeros of a code such as 01001, and None for any other format."""
    if "%" in _LITERAL.sub("", number_format):
        return "%"
    return number_format if re.fullmatch("00+", number_format) else None


def _xlsx_member(book: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(each for each in sheets if each.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _xlsx_formats(content: bytes, styles: bytes) -> Iterator[tuple[int, int, str]]:
    from openpyxl.utils import column_index_from_string

    tree = ElementTree.fromstring(styles)
    own = {each.get("numFmtId"): each.get("formatCode") for each in tree.iterfind("{*}numFmts/*")}
    codes = ((_BUILT_IN | own).get(each.get("numFmtId")) for each in tree.iterfind("{*}cellXfs/*"))
    formats = {b"%d" % n: found for n, code in enumerate(codes) if (found := _matters(code or ""))}
    if not formats:
        return
    # A pattern, since parsing every cell's XML would take longer than reading the values does.
    for cell in re.finditer(rb'<(?:\w+:)?c [^>]*?\bs="(%b)"[^>]*>' % b"|".join(formats), content):
        if place := _REFERENCE.search(cell[0]):
            yield (
                int(place[2]) - 1,
                column_index_from_string(place[1].decode()) - 1,
                formats[cell[1]],
            )


def _uncomputed(content: bytes) -> list[str]:
    cells = []
    for formula in _UNCOMPUTED.finditer(content):
        tag = content[content.rfind(b"<", 0, formula.start()) : formula.start()]
        is_empty_text = formula[1] and b't="str"' in tag
        if not is_empty_text and (place := _REFERENCE.search(tag)):
            cells.append(b"".join(place.groups()).decode())
    return cells


def _xls_formats(path: Path, name: str) -> Iterator[tuple[int, int, str]]:
    import xlrd

    with xlrd.open_workbook(path, io.StringIO(), formatting_info=True, on_demand=True) as book:
        formats = [_matters(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list]
        sheet = book.sheet_by_name(name)
        for row, column in product(range(sheet.nrows), range(sheet.ncols)):
            if found := formats[sheet.cell_xf_index(row, column)]:
                yield row, column, found


def _of_ods(path: Path, name: str) -> Appearance:
    formats, merged, uncomputed = [], [], []
    for row, column, cell in _ods_cells(path, name):
        kind, shown = cell.get(f"{_OFFICE}value-type"), "".join(cell.itertext())
        if kind == "percentage" or (kind == "float" and re.fullmatch(r"0\d+", shown)):
            formats.append((row, column, "%" if kind == "percentage" else "0" * len(shown)))
        if (rows := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
            merged.append(((row, column), (row + rows - 1, column)))
        if cell.get(f"{_TABLE}formula") and kind is None and not len(cell):
            uncomputed.append(f"row {row + 1}, column {column + 1}")
    return Appearance(formats, merged, uncomputed)


def _ods_cells(path: Path, name: str) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """A sheet's cells that are not empty. The format stores a run of equal ones once."""
    row, is_wanted = 0, False
    with zipfile.ZipFile(path) as book, book.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                is_wanted = element.get(f"{_TABLE}name") == name
            if (event, element.tag) != ("end", f"{_TABLE}table-row"):
                continue
            height, column = int(element.get(f"{_TABLE}number-rows-repeated", 1)) * is_wanted, 0
            for cell in element:
                width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if len(cell) or cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula"):
                    for down, across in product(range(height), range(width)):
                        yield row + down, column + across, cell
                column += width
            row += height
            element.clear()
