"""Reading a workbook's sheet as it looks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from geoknn.errors import GeoKNNError, Option, notify, sample_of, suggestion
from geoknn.io.dialect.body import count_figures
from geoknn.io.dialect.layout import EDGE_ROWS, find_layout
from geoknn.io.faults import parsing
from geoknn.io.paths import extension
from geoknn.io.sheet_formats import Appearance, appearance_of

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")

_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\b|\b0,\d")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d?\d?\.\d{3}")
_ABOUT_THE_DATA = re.compile(r"(?i)\b(cover|contents|notes|read ?me|metadata|sommaire|inhalt)\b")
_FEW_FIGURES = 20  # a cover may have its date, its version and the like
_LARGEST_WHOLE = 2.0**53
_MOST_CELLS = 200_000_000  # from A1 to the last in use, which one stray cell can make a billion


def read_workbook(
    path: Path, label: str, name: str | None, header: Sequence[str] | None
) -> pa.Table:
    """One sheet. A column keeps its cells' type if they share one, and is otherwise text."""
    with parsing(Exception):
        book = CalamineWorkbook.from_path(path)
    with book:
        if name is not None and name not in book.sheet_names:
            raise GeoKNNError(f"There is no sheet {name!r}. {suggestion(name, book.sheet_names)}")
        sheet = _sheet(book, name) if name else _sheet_with_the_table(book, label)
        rows = _rows(sheet)
        with parsing(Exception):
            appearance = appearance_of(path, sheet)
    _apply(appearance, rows)
    layout = find_layout(label, _as_text(rows[:EDGE_ROWS]), header)
    rows = rows[layout.start :]
    rows = rows[: len(rows) - layout.footer(_as_text(rows[-EDGE_ROWS:]))]
    columns = zip(*rows, strict=True) if rows else [()] * len(layout.names)
    return layout.tidy(pa.table([_column(values) for values in columns], layout.names))


def _sheet(book: CalamineWorkbook, name: str) -> Any:
    with parsing(Exception):
        return book.get_sheet_by_name(name, load_merged_cells=extension(str(book.path)) != ".ods")


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    if (sheet.total_height + 1) * (sheet.total_width + 1) > _MOST_CELLS:
        message = "The sheet {!r} spans over {:,} cells. Delete its unused rows and columns."
        raise GeoKNNError(message, sheet.name, _MOST_CELLS)
    return sheet.to_python(False, most, preserve_errors=True, empty_as_none=True)


def _sheet_with_the_table(book: CalamineWorkbook, label: str) -> Any:
    """The fullest of the visible sheets, up to the first that has more than a few figures."""
    visible = [
        each.name
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    if not visible:
        raise GeoKNNError("It has no visible sheet. Name one with {}.", Option("layer", "NAME"))
    chosen: Any = None
    most = -1
    for name in [name for name in visible if not _ABOUT_THE_DATA.search(name)] or visible:
        sheet = _sheet(book, name)
        top = _as_text(_rows(sheet, EDGE_ROWS))
        filled = sum(count for row in top if (count := sum(map(bool, row))) > 1)
        figures = count_figures(top)
        # Text counts a little, since a list of addresses has no figures.
        if (size := 10 * figures + filled) > most:
            chosen = sheet
            most = size
        if figures > _FEW_FIGURES:
            break
    message = "{}: read the sheet {!r}. To choose among {}, set {}."
    notify(message, len(visible) > 1, label, chosen.name, sample_of(visible), Option("layer"))
    return chosen


def _apply(appearance: Appearance, rows: list[list[Any]]) -> None:
    """Make percentages, codes and footnote marks read as shown, and fill merged cells' rows."""
    if appearance.uncomputed:
        raise GeoKNNError(
            f"The formulas in {sample_of(appearance.uncomputed, 3)} have no stored value. Open the "
            "workbook in a spreadsheet program and save it, which computes them."
        )
    height, width = len(rows), len(rows[0]) if rows else 0
    for row, column, number_format in appearance.formats:
        if row < height and column < width and type(value := rows[row][column]) in (int, float):
            if "%" in number_format:
                rows[row][column] = float(f"{100 * value:.15g}")
            elif value == int(value):
                rows[row][column] = str(int(value)).zfill(len(number_format))
    for row, column, runs in appearance.raised:
        level = "".join(text for text, is_raised in runs if not is_raised)
        raised = "".join(text for text, is_raised in runs if is_raised)
        if raised.strip() and not re.search(r"[^\W\d]", level):  # m² and 1er stay as they are
            rows[row][column] = f"{level.strip()} [{raised.strip()}]"
    for (top, column), (bottom, _) in appearance.merged:
        for cells in rows[top + 1 : bottom + 1] if column < width else ():
            cells[column] = rows[top][column]


def _value(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        return int(value) if value.is_integer() and abs(value) < _LARGEST_WHOLE else value
    if kind is datetime and value.time() == time():
        return value.date()
    return value.value if kind is CellError else value


def _shown(value: Any) -> str:
    text = "" if value is None else str(value)
    # Among text, the number 1.234 must not pass for thousands.
    return f"{text}0" if type(value) is float and _LIKE_THOUSANDS.fullmatch(text) else text


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[_shown(_value(value)) for value in row] for row in rows]


def _column(cells: Sequence[Any]) -> pa.Array:
    values = list(map(_value, cells))
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float} or len(kinds) == 1:
        with suppress(OverflowError):
            return pa.array(values)
    texts = list(map(_shown, values))
    if any(type(value) is str and _DECIMAL_COMMA.search(value) for value in values):
        texts = [
            t.replace(".", ",") if type(v) is float else t
            for t, v in zip(texts, values, strict=True)
        ]
    return pa.array(texts, pa.string())
