"""Where the table is in a CSV file or a sheet, among titles, headings, blank rows and notes.

One rule decides what is left out. A *note* is a row with no figure that stands before or after all
the data, and that reads unlike the data. Any other row is data, however damaged.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest
from statistics import median_high

import numpy as np
import pyarrow as pa

from geoknn.errors import GeoKNNError, Option, notify, sample_of
from geoknn.geometry.places import is_degrees
from geoknn.io.dialect.cells import are_numbers, are_words, matching
from geoknn.io.tables import check_names, is_text

Row = Sequence[str]
Rows = Sequence[Row]

EDGE_ROWS = 200
"""How many rows are looked at to find the header, and to find the notes at the foot."""

_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
_DATE = r"^\s*(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})"
_MARK_OF_A_NOTE = re.compile(r"^\s*(\d+\) |[©*#_†]|[-=]{3}|[(\[]\w{1,2}[)\]] )|^\D{2,40}:(\s|$)")


class _Body:
    """What a table's rows of data are like, from a sample of those that have its width."""

    def __init__(self, rows: Rows, width: int) -> None:
        self.width = width
        rows = [row for row in rows if len(row) == width and _filled(row) >= min(2, width)]
        self._rows = rows
        self.numeric: list[int] = []
        self.dated: list[int] = []
        if rows:  # the cells are matched all at once, since a table may have many columns
            cells = pa.array(chain.from_iterable(rows), pa.string())
            numbers, words, dates = (
                found.reshape(len(rows), width).sum(axis=0)
                for found in (are_numbers(cells), are_words(cells), matching(cells, _DATE))
            )
            self.numeric = np.flatnonzero(numbers > words).tolist()
            self.dated = np.flatnonzero(2 * dates > len(rows)).tolist()

    def figures(self, row: Row) -> list[str]:
        """A row's numbers and dates, in the columns that hold such."""
        numbers, dates = (_cells(row, columns) for columns in (self.numeric, self.dated))
        found = numbers.filter(are_numbers(numbers)), dates.filter(matching(dates, _DATE))
        return [cell for cells in found for cell in cells.to_pylist()]

    def labels(self, row: Row) -> list[str]:
        """A row's words and years that stand over columns of other numbers."""
        cells = _cells(row, self.numeric)
        return [
            cell
            for at, cell, is_word in zip(
                self.numeric, cells.to_pylist(), are_words(cells), strict=True
            )
            if is_word or (_YEAR.fullmatch(cell) and not self._holds_years(at))
        ]

    def is_data(self, row: Row) -> bool:
        """Whether a row at the top has more figures than labels."""
        labels = self.labels(row)
        return sum(cell not in labels for cell in self.figures(row)) > len(labels)

    def is_prose(self, row: Row) -> bool:
        """Whether a row starts with a remark, which is unlike the other cells of its column."""
        at, cell = next(((at, cell) for at, cell in enumerate(row) if cell.strip()), (0, ""))
        others = [each[at] for each in self._rows if at < self.width and each != row]
        others = others[: max(len(others) * 3 // 4, 1)]  # the last may be notes themselves
        if _MARK_OF_A_NOTE.search(cell) and not any(map(_MARK_OF_A_NOTE.search, others)):
            return True
        longest = max((len(each.split()) for each in others), default=EDGE_ROWS)
        return self.width > 1 and len(cell.split()) > 2 * max(longest, 1)

    def holds_data(self, row: Row) -> bool:
        """Whether a row has a figure beside its first cell or, in a table of text, is full."""
        if _filled(row) < 2 or (len(row) != self.width and self.is_prose(row)):
            return False
        first = next(at for at, cell in enumerate(row) if cell.strip())
        if max(self.numeric + self.dated, default=0) > first:
            is_full = _filled(row) > max(self.width / 2, 2) and not self.is_prose(row)
            return is_full or bool(self.figures(["", *row[1:]] if first == 0 else row))
        return not self.is_prose(row)

    def _holds_years(self, column: int) -> bool:
        return 2 * sum(bool(_YEAR.fullmatch(row[column])) for row in self._rows) > len(self._rows)


@dataclass
class Layout:
    """A table's column names, with "" for those that hold nothing, and its first row of data."""

    file: str
    names: list[str]
    start: int
    body: _Body

    def footer(self, last_rows: Rows) -> int:
        """How many of the last rows, all of which are past `start`, are notes or blank."""
        first = len(last_rows)
        for at in reversed(range(len(last_rows))):
            row = last_rows[at]
            is_apart = at > 0 and not _filled(last_rows[at - 1]) and self.body.width > 1
            is_heading = is_apart and _filled(row) == 1 and not re.search(r"\d", "".join(row))
            if self.body.holds_data(row) or (self.body.width == 1 and not self._is_note(row)):
                break
            if _filled(row) and (is_heading or self.body.is_prose(row)):
                first = at
        _notify_notes(self.file, last_rows[first:])
        return len(last_rows) - first

    def tidy(self, table: pa.Table) -> pa.Table:
        """Name the columns of some rows, and drop empty columns and empty rows."""
        for at, cells in enumerate(table.columns):
            if not self.names[at] and not _blank(cells).all():
                raise GeoKNNError(f"Column {at + 1} has values but no name. Name it in the header.")
        named = [at for at, name in enumerate(self.names) if name]
        table = table.select(named).rename_columns([self.names[at] for at in named])
        if all(map(is_degrees, table.column_names)):  # here an empty row is a place not known
            return table
        is_empty = np.ones(len(table), bool)
        for cells in table.columns:
            is_empty &= _blank(cells)
            if not is_empty.any():
                return table
        return table.filter(~is_empty)

    def _is_note(self, row: Row) -> bool:
        return not _filled(row) or self.body.is_prose(row)


def find_layout(file: str, rows: Rows, header: Sequence[str] | None = None) -> Layout:
    """Find the column names among a file's top rows. `header` gives them, if the file has none."""
    filled = list(map(_filled, rows))
    if not any(filled):
        raise GeoKNNError("It is empty.")
    first_full = _first_full(rows, filled)
    width = len(rows[first_full])
    below = rows[first_full + 1 :]
    if {tuple(row[width:]) for row in below if len(row) > 1} == {("",)}:
        width += 1  # a separator ends every line but the header
    body = _Body(below, width)
    if header is None:
        names, start = _header(rows, first_full, body)
    elif len(header) != len(rows[first_full]):
        message = "{} has {} names, but the rows have {} cells."
        raise GeoKNNError(message, Option("header"), len(header), len(rows[first_full]))
    else:
        names, start = list(header), first_full + (list(rows[first_full]) == list(header))
    notify(
        f"{file}: left out {{count}} row(s) of headings that are not the column names.",
        max(sum(count > 1 for count in filled[:start]) - 1, 0),
    )
    notices = start
    while width > 1 and start < len(rows) - 1 and _is_notice(rows[start], body):
        start += 1
    _notify_notes(file, rows[notices:start])
    width = width if len(names) > 1 else len(names)
    data = [row for row in rows[start:] if len(row) == width]
    names = [
        name if name.strip() else f"column_{at + 1}" if any(row[at].strip() for row in data) else ""
        for at, name in enumerate([*names, *[""] * width][:width])
    ]
    check_names([name for name in names if name])
    return Layout(file, names, start, body if width == body.width else _Body([], width))


def holds_figures(rows: Rows) -> bool:
    """Whether a sheet's top rows have a column of numbers that do not just count its lines."""
    body = _Body(rows, max(map(len, rows), default=0))
    columns = ([row[at] for row in rows if _filled(row) > 1] for at in body.numeric)
    return any(not _counts_up([c for c in cells if re.search(r"^\W*\d", c)]) for cells in columns)


def _first_full(rows: Rows, filled: list[int]) -> int:
    """The first row that is as wide and as full as most. A long foot of notes has no say."""
    several = [at for at, count in enumerate(filled) if count >= min(2, max(filled))]
    cells: Counter[int] = Counter()
    for at in several:
        cells[len(rows[at])] += filled[at]
    width = cells.most_common(1)[0][0]
    usual = median_high(filled[at] for at in several if len(rows[at]) == width)
    return next(at for at in several if filled[at] >= usual)


def _header(rows: Rows, first_full: int, body: _Body) -> tuple[list[str], int]:
    """The names, and the row after the header's last."""
    main = _main_heading(rows, first_full, body)
    top = end = main
    while end + 2 < len(rows) and _is_heading_too(rows[main], rows[end + 1], body):
        end += 1
    for row in rows[main + 1 : end + 1]:
        # Of labels and codes, in either order, the codes name the columns.
        if " " in "".join(rows[main]) and all(cell.isidentifier() for cell in row):
            return list(row), end + 1
    if _is_complete(rows[main], body):
        return list(rows[main]), end + 1
    while top > 0 and any(cell.strip() for cell in rows[top - 1][1:]):
        top -= 1
    return _stacked(rows[top : end + 1]), end + 1


def _main_heading(rows: Rows, first_full: int, body: _Body) -> int:
    """The first full row, or one above it if that is data or lacks only its index's name."""
    full = rows[first_full]
    above = next((at for at in reversed(range(first_full)) if _filled(rows[at])), None)
    if above is not None and len(rows[above]) >= len(full) - 1:
        is_next, count = above == first_full - 1, _filled(rows[above])
        lacks_index = is_next and count == _filled(full) - 1 and not rows[above][0].strip()
        if lacks_index or (body.is_data(full) and (is_next or count > 1)):
            return above
    if body.is_data(full) and not (len(body.figures(full)) > 1 and _counts_up(body.figures(full))):
        message = "It has no header: its first row, {}, is data. Name the columns, as in {}."
        raise GeoKNNError(message, sample_of(full, 3), Option("header", ("id", "price", "...")))
    return first_full


def _is_heading_too(names: Row, row: Row, body: _Body) -> bool:
    """Whether a row under the names holds labels, units, or the rest of those names."""
    if len(row) != body.width or not _filled(row):
        return False
    if row[0].strip() == "Geography" or list(row[:2]) == ["id", "Geographic Area Name"]:
        return True
    labels = body.labels(row)
    if any(cell not in labels for cell in body.figures(row)):
        return False
    if not _is_complete(names, body):
        return bool(labels)
    coordinates = [cell for name, cell in zip(names, row, strict=False) if is_degrees(name)]
    return len(set(labels) - set(coordinates)) > 1 or (bool(labels) and not row[0].strip())


def _is_complete(names: Row, body: _Body) -> bool:
    """Whether a row names every column of numbers, and no two columns alike."""
    given = [name.strip() for name in names if name.strip()]
    unnamed = [at for at in body.numeric if 0 < at < len(names) and not names[at].strip()]
    return (
        len(set(given)) == len(given) and not unnamed and bool(names[0].strip() or len(given) > 1)
    )


def _stacked(rows: Rows) -> list[str]:
    """Each column's lowest heading, after those above it that it takes to tell columns apart."""
    columns = [[cell.strip() for cell in cells] for cells in zip_longest(*rows, fillvalue="")]
    for left, cells in pairwise(columns):  # a heading spans the columns to its right
        for level in range(len(rows) - 1):
            if cells[level] or not any(cells[level + 1 :]) or not any(left[level + 1 :]):
                break
            cells[level] = left[level]
    headings = [list(dict.fromkeys(filter(None, cells))) for cells in columns]
    names = [" ".join(each[-1:]) for each in headings]
    for depth in range(2, len(rows) + 1):
        uses = Counter(names)
        names = [
            " ".join(h[-depth:]) if uses[n] > 1 else n for n, h in zip(names, headings, strict=True)
        ]
    return names


def _is_notice(row: Row, body: _Body) -> bool:
    return not _filled(row) or (not body.holds_data(row) and body.is_prose(row))


def _notify_notes(file: str, rows: Rows) -> None:
    notes = [" ".join(row).strip()[:60] for row in rows if _filled(row)]
    notify("{}: left out {count} line(s) of notes: {}.", len(notes), file, sample_of(notes, 2))


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether cells are whole numbers that rise in even steps from near 0, as ages or pages do."""
    if not all(cell.strip().isdecimal() for cell in cells):
        return False
    steps = set(np.diff([int(cell) for cell in cells]).tolist())
    return len(steps) < 2 and all(step > 0 and int(cells[0]) <= step for step in steps)


def _cells(row: Row, columns: list[int]) -> pa.Array:
    return pa.array([row[at] if at < len(row) else "" for at in columns], pa.string())


def _filled(row: Row) -> int:
    return sum(bool(cell.strip(" \t\r\n\xa0\x1a")) for cell in row)


def _blank(cells: pa.ChunkedArray) -> np.ndarray:
    return ~matching(cells, r"\S") if is_text(cells) else np.asarray(cells.is_null())
