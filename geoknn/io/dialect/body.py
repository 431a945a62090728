"""What a table's rows of data are like, so that headings and notes can be told from them."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from geoknn.io.dialect.cells import are_numbers, are_words, matching

Row = Sequence[str]
Rows = Sequence[Row]

_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
_DATE = r"^\s*(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})"
_MARK_OF_A_NOTE = re.compile(r"^\s*(\d+\) |[©*#_†]|[-=]{3}|[(\[]\w{1,2}[)\]] )|^\D{2,40}:(\s|$)")
_SIGN_OF_A_CLASS = re.compile(r"[%<>≤≥]|\d\+")


class Body:
    """What a table's rows of data are like, from a sample of those that have its width."""

    def __init__(self, rows: Rows, width: int) -> None:
        self.width = width
        rows = [row for row in rows if len(row) == width and count_filled(row) >= min(2, width)]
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
        numbers, dates = (cells_at(row, columns) for columns in (self.numeric, self.dated))
        found = numbers.filter(are_numbers(numbers)), dates.filter(matching(dates, _DATE))
        return [cell for cells in found for cell in cells.to_pylist()]

    def labels(self, row: Row) -> list[str]:
        """A row's words and years that stand over columns of other numbers."""
        cells = cells_at(row, self.numeric)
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

    def names_classes(self, row: Row) -> bool:
        """Whether a row's figures have signs that no others have, as 10%, 50%, 90% may."""
        others = (each[at] for each in self._rows for at in self.numeric)
        signed = [bool(_SIGN_OF_A_CLASS.search(cell)) for cell in self.figures(row)]
        return len(signed) > 1 and all(signed) and not any(map(_SIGN_OF_A_CLASS.search, others))

    def starts_unlike_data(self, row: Row) -> bool:
        """Whether a row's first cell is written as no other in its column is."""
        return _form(row[0]) not in {_form(each[0]) for each in self._rows if each != row}

    def is_prose(self, row: Row) -> bool:
        """Whether a row starts with a remark, which is unlike the other cells of its column."""
        at, cell = next(((at, cell) for at, cell in enumerate(row) if cell.strip()), (0, ""))
        others = [each[at] for each in self._rows if at < self.width and each != row]
        others = others[: max(len(others) * 3 // 4, 1)]  # the last may be notes themselves
        if _MARK_OF_A_NOTE.search(cell) and not any(map(_MARK_OF_A_NOTE.search, others)):
            return True
        longest = max((len(each.split()) for each in others), default=len(cell))
        if self.width < 2 or len(cell.split()) <= 2 * max(longest, 1):
            return False
        beside = cells_at(row, [column for column in self.numeric if column > at])
        if len(row) == self.width and (matching(beside, r"\S") & ~are_words(beside)).any():
            return False  # a mark for a withheld figure
        are_codes = len(row) != self.width and all(re.search(r"\d", each) for each in others)
        return _is_sentence(cell) or are_codes or at in self.numeric

    def holds_data(self, row: Row) -> bool:
        """Whether a row has a figure beside its first cell or, in a table of text, is full."""
        if count_filled(row) < 2 or (len(row) != self.width and self.is_prose(row)):
            return False
        first = next(at for at, cell in enumerate(row) if cell.strip())
        if max(self.numeric + self.dated, default=0) > first:
            is_full = count_filled(row) > max(self.width / 2, 2) and not self.is_prose(row)
            return is_full or bool(self.figures(["", *row[1:]] if first == 0 else row))
        return not self.is_prose(row)

    def _holds_years(self, column: int) -> bool:
        return 2 * sum(bool(_YEAR.fullmatch(row[column])) for row in self._rows) > len(self._rows)


def count_figures(rows: Rows) -> int:
    """How many numbers a sheet's top rows have, in columns that do not just count its lines."""
    body = Body(rows, max(map(len, rows), default=0))
    rows = [row for row in rows if count_filled(row) > 1]
    columns = ([row[at] for row in rows if re.search(r"^\W*\d", row[at])] for at in body.numeric)
    return sum(len(cells) for cells in columns if not counts_up(cells))


def counts_up(cells: Sequence[str]) -> bool:
    """Whether cells are whole numbers that rise in even steps from near 0, as ages or pages do."""
    if not all(cell.strip().isdecimal() for cell in cells):
        return False
    steps = set(np.diff([int(cell) for cell in cells]).tolist())
    return len(steps) < 2 and all(step > 0 and int(cells[0]) <= step for step in steps)


def cells_at(row: Row, columns: list[int]) -> pa.Array:
    return pa.array([row[at] if at < len(row) else "" for at in columns], pa.string())


def count_filled(row: Row) -> int:
    return sum(bool(cell.strip(" \t\r\n\xa0\x1a")) for cell in row)


def _is_sentence(cell: str) -> bool:
    """Whether text is unlike a long name: much in lower case, or some with a stop or a year."""
    lower = [word for word in cell.split() if word.islower()]
    has_end = re.search(r"\w{4}[.!]\s*$|\b(19|20)\d\d\b", cell)
    return sum(len(word) > 2 for word in lower) > 3 or bool(lower and has_end)


def _form(cell: str) -> tuple[bool, ...]:
    """Which of these a cell has: a letter, an acronym, a digit, a long code's digits."""
    return tuple(bool(re.search(sign, cell)) for sign in (r"[^\W\d]", "[A-Z]{2}", r"\d", r"\d{4}"))
