"""What a sheet shows that its values do not: percentages, padded codes, merged cells and the like.

Calamine reads only the values, so the rest is looked up in the file itself.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

lazy import xlrd
lazy from openpyxl.utils import coordinate_to_tuple

from geoknn.io.paths import extension

_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|\\.')
_UNCOMPUTED = re.compile(
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[\w:]+>)(<[\w:]*v ?/>|<[\w:]*v></[\w:]*v>)?</"
)
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"

type Runs = list[tuple[str, bool]]
"""The pieces of a cell's text, and whether each is a superscript."""


class Appearance(NamedTuple):
    """Rows and columns count from 0."""

    formats: Iterable[tuple[int, int, str]]  # a row, a column, and "%" or a code's zeros
    merged: Iterable[tuple[tuple[int, int], tuple[int, int]]]  # first and last cells
    uncomputed: list[str]  # cells, such as C2, with a formula and no value
    raised: list[tuple[int, int, Runs]]  # a row, a column, and text that may have a superscript


def appearance_of(path: Path, sheet: Any) -> Appearance:
    """How one of calamine's sheets looks."""
    if extension(path) == ".ods":
        return _of_ods(path, sheet.name)
    if extension(path) == ".xls":
        return _of_xls(path, sheet)
    with zipfile.ZipFile(path) as book:
        content = book.read(_xlsx_member(book, sheet.name))
        styles, strings = (
            book.read(name) if name in book.namelist() else b"<a/>"
            for name in ("xl/styles.xml", "xl/sharedStrings.xml")
        )
    formats = list(_xlsx_formats(content, styles))
    raised = list(_xlsx_raised(content, strings))
    return Appearance(formats, sheet.merged_cell_ranges, _uncomputed(content), raised)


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
    tree = ElementTree.fromstring(styles)
    own = {each.get("numFmtId"): each.get("formatCode") for each in tree.iterfind("{*}numFmts/*")}
    codes = ((_BUILT_IN | own).get(each.get("numFmtId")) for each in tree.iterfind("{*}cellXfs/*"))
    formats = {b"%d" % n: found for n, code in enumerate(codes) if (found := _matters(code or ""))}
    if not formats:
        return
    # A pattern, since parsing every cell's XML would take longer than reading the values does.
    for cell in re.finditer(rb'<(?:\w+:)?c [^>]*?\bs="(%b)"[^>]*>' % b"|".join(formats), content):
        if place := _REFERENCE.search(cell[0]):
            yield *_position(b"".join(place.groups()).decode()), formats[cell[1]]


def _xlsx_raised(content: bytes, strings: bytes) -> Iterator[tuple[int, int, Runs]]:
    if b"superscript" not in content and b"superscript" not in strings:
        return
    shared = ElementTree.fromstring(strings)
    for _, cell in ElementTree.iterparse(io.BytesIO(content)):
        if cell.tag.endswith("}c") and (reference := cell.get("r")):
            index = cell.findtext("{*}v") if cell.get("t") == "s" else None
            runs = [
                (run.findtext("{*}t", ""), run.find(".//*[@val='superscript']") is not None)
                for run in (shared[int(index)] if index else cell).iterfind(".//{*}r")
            ]
            if runs:
                yield *_position(reference), runs
            cell.clear()


def _position(reference: str) -> tuple[int, int]:
    row, column = coordinate_to_tuple(reference)
    return row - 1, column - 1


def _uncomputed(content: bytes) -> list[str]:
    cells = []
    for formula in _UNCOMPUTED.finditer(content):
        tag = content[content.rfind(b"<", 0, formula.start()) : formula.start()]
        is_empty_text = formula[1] and b't="str"' in tag
        if not is_empty_text and (place := _REFERENCE.search(tag)):
            cells.append(b"".join(place.groups()).decode())
    return cells


def _of_xls(path: Path, values: Any) -> Appearance:
    with xlrd.open_workbook(path, io.StringIO(), formatting_info=True, on_demand=True) as book:
        codes = [_matters(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list]
        sheet = book.sheet_by_name(values.name)
        cells = product(range(sheet.nrows), range(sheet.ncols))
        formats = [(r, c, found) for r, c in cells if (found := codes[sheet.cell_xf_index(r, c)])]
        raised = []
        for (row, column), changes in sheet.rich_text_runlist_map.items():
            text = sheet.cell_value(row, column)
            own = book.xf_list[sheet.cell_xf_index(row, column)]
            spans = pairwise([(0, own.font_index), *changes, (len(text), 0)])
            runs = [
                (text[a:b], book.font_list[font].escapement == 1) for (a, font), (b, _) in spans
            ]
            raised.append((row, column, runs))
    return Appearance(formats, values.merged_cell_ranges, [], raised)


def _of_ods(path: Path, name: str) -> Appearance:
    formats = []
    merged = []
    uncomputed = []
    raised = []
    for row, column, cell in _ods_cells(path, name):
        kind = cell.get(f"{_OFFICE}value-type")
        shown = "".join(cell.itertext())
        if kind == "percentage" or (kind == "float" and re.fullmatch(r"0\d+", shown)):
            formats.append((row, column, "%" if kind == "percentage" else "0" * len(shown)))
        if (rows := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
            merged.append(((row, column), (row + rows - 1, column)))
        if cell.get(f"{_TABLE}formula") and kind is None and not len(cell):
            uncomputed.append(f"row {row + 1}, column {column + 1}")
        if cell.find(f".//{_TEXT}span") is not None:
            runs = (run for line in cell.iterfind(f"{_TEXT}p") for run in _ods_runs(line))
            raised.append((row, column, list(runs)))
    return Appearance(formats, merged, uncomputed, raised)


def _ods_runs(line: ElementTree.Element) -> Iterator[tuple[str, bool]]:
    yield line.text or "", False
    for span in line:
        yield "".join(span.itertext()), "raised" in span.attrib
        yield span.tail or "", False


def _ods_cells(path: Path, name: str) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """A sheet's cells that are not empty. The format stores a run of equal ones once."""
    row = 0
    is_wanted = False
    raised_styles = set()
    with zipfile.ZipFile(path) as book, book.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                is_wanted = element.get(f"{_TABLE}name") == name
            if (event, element.tag) == ("end", f"{_STYLE}style"):
                positions = (each.get(f"{_STYLE}text-position", "") for each in element)
                if any(re.match("super|[1-9]", position) for position in positions):
                    raised_styles.add(element.get(f"{_STYLE}name"))
            if element.get(f"{_TEXT}style-name") in raised_styles:
                element.set("raised", "")
            if (event, element.tag) != ("end", f"{_TABLE}table-row"):
                continue
            height = int(element.get(f"{_TABLE}number-rows-repeated", 1)) if is_wanted else 0
            column = 0
            for cell in element:
                width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if len(cell) or cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula"):
                    for down, across in product(range(height), range(width)):
                        yield row + down, column + across, cell
                column += width
            row += height
            element.clear()
