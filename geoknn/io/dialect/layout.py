"""Where the table is in a CSV file or a sheet, among titles, headings, blank rows and notes.

One rule decides what is left out. A *note* is a row with no figure that stands before or after all
the data, and that reads unlike the data. Any other row is data, however damaged.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

import numpy as np
import pyarrow as pa

from geoknn.errors import GeoKNNError, Option, notify, sample_of
from geoknn.geometry.places import is_degrees
from geoknn.io.dialect.body import Body, Row, Rows, count_filled
from geoknn.io.dialect.cells import are_numbers, are_words, matching
from geoknn.io.dialect.headings import end_of_settings, find_header, numbers_the_columns
from geoknn.io.tables import check_names, is_text

EDGE_ROWS = 200
"""How many rows are looked at to find the header, and to find the notes at the foot."""

_FOOTNOTES = re.compile(r"(?i):$|not[ea][ns]?$")


@dataclass
class Layout:
    """A table's column names, with "" for those that hold nothing, and its first row of data."""

    file: str
    names: list[str]
    start: int
    body: Body

    def footer(self, last_rows: Rows) -> int:
        """How many of the last rows, all of which are past `start`, are notes or blank."""
        first = _start_of_footnotes(last_rows)
        for at in reversed(range(first)):
            row = last_rows[at]
            if self.body.holds_data(row) or (self.body.width == 1 and not self._is_note(row)):
                break
            if count_filled(row) and (self.body.is_prose(row) or self._heads_notes(last_rows, at)):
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

    def _heads_notes(self, rows: Rows, at: int) -> bool:
        """Whether a row is a lone heading after a gap, and not a name that has no figures."""
        row = rows[at]
        text = "".join(rows[at]).strip()
        if not at or count_filled(rows[at - 1]) or count_filled(row) > 1 or self.body.width == 1:
            return False
        if len(row) != self.body.width:
            return not re.fullmatch(r"\S*\d\S*", text)
        under = rows[at + 1] if at + 1 < len(rows) else ()
        return bool(_FOOTNOTES.search(text)) or count_filled(under) > 1 or self.body.is_prose(under)

    def _is_note(self, row: Row) -> bool:
        return not count_filled(row) or self.body.is_prose(row)


def find_layout(file: str, rows: Rows, header: Sequence[str] | None = None) -> Layout:
    """Find the column names among a file's top rows. `header` gives them, if the file has none."""
    filled = list(map(count_filled, rows))
    if not any(filled):
        raise GeoKNNError("It is empty.")
    top = end_of_settings(rows)
    end = top + _start_of_footnotes(rows[top:])
    first_full = top + _first_full(rows[top:end])
    width = len(rows[first_full])
    below = rows[first_full + 1 : end]
    if {tuple(row[width:]) for row in below if len(row) > 1} == {("",)}:
        width += 1  # a separator ends every line but the header
    body = Body(below, width)
    if header is None:
        names, start = find_header(rows, first_full, body)
    elif len(header) != len(rows[first_full]):
        message = "{} has {} names, but the rows have {} cells."
        raise GeoKNNError(message, Option("header"), len(header), len(rows[first_full]))
    else:
        names = list(header)
        start = first_full + (list(rows[first_full]) == list(header))
    if start < len(rows) and numbers_the_columns(rows[start], body):
        start += 1
    headings = [row for row in rows[:first_full] if count_filled(row) > 1] + [
        *rows[first_full:start]
    ]
    notify(
        "{}: left out {count} row(s) of headings that are not the column names, among {}.",
        max(len(headings) - 1, 0),
        file,
        _quoted(headings[-2:]),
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
    return Layout(file, names, start, body if width == body.width else Body([], width))


def _start_of_footnotes(rows: Rows) -> int:
    """The row of a heading such as ``Footnotes:`` over ``1,text``, or else the rows' end."""
    for at in reversed(range(1, len(rows))):
        filled = [cell.strip() for cell in rows[at] if cell.strip()]
        if len(filled) > 2 or not are_words(pa.array(filled[1:], pa.string())).all():
            break
        under = [row[0].strip() for row in rows[at + 1 : at + 2] if count_filled(row) == 2]
        if len(filled) == 1 and _FOOTNOTES.search(filled[0]) and "".join(under).isdecimal():
            # Under a header alone, or in a table of text, such rows may be the data.
            above = [cell for row in rows[:at] if count_filled(row) > 1 for cell in row[1:]]
            return at if are_numbers(pa.array(above, pa.string())).any() else len(rows)
    return len(rows)


def _first_full(rows: Rows) -> int:
    """The first row that is as wide and as full as most. A long foot of notes has no say."""
    filled = list(map(count_filled, rows))
    several = [at for at, count in enumerate(filled) if count >= min(2, max(filled))]
    cells: Counter[int] = Counter()
    for at in several:
        cells[len(rows[at])] += filled[at]
    width = cells.most_common(1)[0][0]
    usual = median_high(filled[at] for at in several if len(rows[at]) == width)
    return next(at for at in several if filled[at] >= usual)


def _is_notice(row: Row, body: Body) -> bool:
    return not count_filled(row) or (not body.holds_data(row) and body.is_prose(row))


def _notify_notes(file: str, rows: Rows) -> None:
    notes = list(filter(count_filled, rows))
    notify("{}: left out {count} line(s) of notes: {}.", len(notes), file, _quoted(notes))


def _quoted(rows: Rows) -> str:
    return sample_of([" ".join(row).strip()[:60] for row in rows], 2)


def _blank(cells: pa.ChunkedArray) -> np.ndarray:
    return ~matching(cells, r"\S") if is_text(cells) else np.asarray(cells.is_null())
