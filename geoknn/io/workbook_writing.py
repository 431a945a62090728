"""Writing Excel workbooks."""

import io
import re
from collections.abc import Iterable
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import openpyxl
lazy from openpyxl.cell import WriteOnlyCell

from geoknn.errors import GeoKNNError
from geoknn.io.dialect.cells import spelled_out

# Excel's own limits.
MOST_ROWS = 1_048_575
_LONGEST_TEXT = 32_767
_LARGEST_EXACT = 10**15
_LARGEST_NUMBER = 1e308
_MOST_COLUMNS = 16_384
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_row_count(tables: Iterable[pa.Table]) -> None:
    """Refuse more rows than a sheet holds, as soon as that many have been seen."""
    rows = 0
    for table in tables:
        if (rows := rows + len(table)) > MOST_ROWS:
            raise GeoKNNError(f"A workbook holds {MOST_ROWS:,} rows at most. Write CSV or Parquet.")


def write_workbook(table: pa.Table, path: Path) -> None:
    """Write one sheet, in which text is never a formula."""
    check_row_count([table])
    if table.num_columns > _MOST_COLUMNS:
        raise GeoKNNError(f"A workbook holds {_MOST_COLUMNS:,} columns at most. Write CSV.")
    columns = [[name, *_excel_values(name, table[name])] for name in table.column_names]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell_of(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = _CONTROL.sub(lambda sign: f"_x{ord(sign[0]):04X}_", value)
        if not text.startswith(("=", "#")):
            return text or None
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell

    with closing(sheet):
        for row in zip(*columns, strict=True):
            sheet.append([cell_of(value) for value in row])
    content = io.BytesIO()  # a zip that fails on disk would complain again as it is collected
    book.save(content)
    path.write_bytes(content.getbuffer())


def _excel_values(name: str, cells: pa.ChunkedArray) -> list[Any]:
    """A column's values, as text where Excel would lose or refuse them."""
    if pa.types.is_nested(cells.type) or "binary" in str(cells.type) or "tz=" in str(cells.type):
        cells = spelled_out(cells)
    try:
        values = cells.to_pylist()
    except OverflowError:  # a date past the year 9999
        values = spelled_out(cells).to_pylist()
    for row, value in enumerate(values):
        if isinstance(value, str) and len(value) > _LONGEST_TEXT:
            raise GeoKNNError(
                f"Row {row + 1} of column {name!r} is longer than the {_LONGEST_TEXT:,} characters "
                "that a workbook's cell holds. Write another format."
            )
        if _would_be_lost(value):
            values[row] = str(value)
    return values


def _would_be_lost(value: Any) -> bool:
    """Whether a workbook has no exact form for a number or a date."""
    if isinstance(value, date):
        return value.year < 1900
    if isinstance(value, int | Decimal):
        return not -_LARGEST_EXACT < value < _LARGEST_EXACT
    return isinstance(value, float) and abs(value) >= _LARGEST_NUMBER
