"""Typing a file's columns, with the same reading of its numbers in every batch."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.arrays import Flags, Floats
from geoknn.columns import folded
from geoknn.errors import GeoKNNError, Option, notify, withheld_notices
from geoknn.geometry.places import is_degrees
from geoknn.io.dialect import cells as cell
from geoknn.io.dialect.cells import Cells, are_numbers, are_words, as_text, matching
from geoknn.io.tables import is_text

DECIMAL_MARKS = Option("decimal", "."), Option("decimal", ",")
ANY_NUMBERS = None
"""In place of a dtype: numbers, where a cell that is not one counts as missing."""

_CENSUS_NO_DATA = [-111_111_111.0 * digit for digit in (2, 3, 5, 6, 8, 9)]
_LOCAL_DATE = r"^(\d{1,4}[/.-]\d\d?[/.-]\d{2,4}|\d\d? \pL{3,9} \d{4})\b"
_WHOLE = r"(0|-?[1-9]\d{0,9})"
_NOT_A_NAME = rf"^{_WHOLE}([.,]\d+)?$|{cell.TRUE}|{cell.FALSE}"
_MISSING_LABEL = r"(?i)^(#?n/?a|nan|null)$"
_WITHHELD = (
    "{count} cells hold a mark for a withheld figure, such as -, (X) or -666666666, "
    "and were read as missing."
)
_OPEN_ENDED = "{count} figures are open-ended, as in 250,000+, and were read as their bound."


@dataclass
class ColumnParser:
    """How one file writes its values, judged from its first rows, `head`.

    Methods take a column's name, some of its cells, and how many rows come before them.
    """

    file: str
    head: pa.Table
    decimal: str | None
    semicolons: bool
    _rows_counted: dict[tuple[str, str], int] = field(default_factory=dict, init=False)

    def numbers(self, name: str, cells: Cells, start: int = 0) -> Floats:
        """A column that must hold numbers, with NaN where one is missing."""
        values, unreadable = self.parse(name, cells, start)
        remedy = "which is not a number. Correct it or leave it empty."
        _refuse(unreadable, name, cells, start, remedy)
        return values

    def parse(self, name: str, cells: Cells, start: int) -> tuple[Floats, Flags]:
        """The numbers in a column, and which cells are neither a number nor missing."""
        withheld = unreadable = np.zeros(len(cells), bool)
        if cells.type == "bool" or _is_numeric(cells):
            values = np.asarray(cells.cast("float64", safe=False))
        else:
            text = as_text(cells)
            if is_degrees(name):  # no angle is in the thousands
                text = pc.replace_substring(text, ",", ".")
                mark = "."
            else:
                mark = self._decimal_mark(name, text, start)
            if mark == "." and (plain := cell.plain_numbers(text)) is not None:
                values = plain
            else:
                text = self._without_bounds(name, cell.bare(text), start)
                values = cell.numbers_in(text, mark)
                withheld = matching(text, cell.WITHHELD)
                unreadable = np.isnan(values) & ~withheld & ~matching(text, cell.MISSING)
        withheld = withheld | np.isin(values, _CENSUS_NO_DATA)
        self.count(_WITHHELD, name, withheld, start)
        return np.where(withheld, np.nan, values), unreadable

    def guess(self, name: str, cells: Cells, strict: bool = False) -> Cells:
        """A whole column as the type that all its cells have. Codes stay text.

        If `strict`, one that is nearly all numbers is refused, or it would pass for categories.
        """
        if _is_numeric(cells):
            return pc.if_else(np.isnan(self.numbers(name, cells)), None, cells)
        if not is_text(cells):
            return as_text(cells) if strict and pa.types.is_nested(cells.type) else cells
        text = as_text(cells)
        distinct = pc.unique(text).drop_null()
        if _hold_numbers(distinct, strict):
            return self._guess_numbers(name, text, strict)
        for parse in (cell.as_booleans, cell.as_dates):
            if parse(distinct[:20]) is not None and (parsed := parse(text)) is not None:
                return parsed if parsed.null_count < len(parsed) else text
        if strict and matching(distinct, _LOCAL_DATE).all():
            _refuse_dates(name, text, 0)
        return text

    def labels(self, name: str, cells: Cells) -> Cells:
        """Labels as typed, so that 1.1 is not 1.10. NA is missing only if no other is a name."""
        if not (is_text(cells) or pa.types.is_nested(cells.type)):
            return cells
        text = as_text(cells)
        missing = matching(text, _MISSING_LABEL)
        rest = pc.if_else(missing, None, text)
        distinct = pc.unique(rest).drop_null()
        if not len(distinct) or not matching(distinct, _NOT_A_NAME).all():
            return text
        self.count(f"{{count}} row(s) have NA or the like as {name!r}: no label.", name, missing, 0)
        return rest.cast("int64") if matching(distinct, f"^{_WHOLE}$").all() else rest

    def like(self, dtype: Any, name: str, cells: Cells, start: int) -> Cells:
        """A column as the kind of `dtype`, so that every batch has the types of the fit."""
        if dtype is ANY_NUMBERS:
            with withheld_notices():
                return pa.array(self.parse(name, cells, start)[0])
        kind = pd.api.types.pandas_dtype(dtype).kind
        if kind in "iuf":
            return pa.array(self.numbers(name, cells, start))
        if kind == "M" and pa.types.is_temporal(cells.type):
            return cells
        text = as_text(cells)
        if kind == "b":
            true, false = matching(text, f"{cell.TRUE}|^1$"), matching(text, f"{cell.FALSE}|^0$")
            wrong = ~(true | false | matching(text, cell.MISSING))
            _refuse(wrong, name, text, start, "which is not true or false. Correct it.")
            return pa.array(true, mask=~(true | false))
        if kind == "M":
            dates = cell.as_dates(text)
            return _refuse_dates(name, text, start) if dates is None else dates
        return cells if is_text(cells) else text

    def count(self, message: str, name: str, flagged: Flags, start: int) -> None:
        """Give a notice about flagged cells, once for each however often the file is parsed."""
        counted = self._rows_counted.get((message, name), 0)
        notify(f"{self.file}: {message}", flagged[max(counted - start, 0) :].sum())
        self._rows_counted[message, name] = max(counted, start + len(flagged))

    def _guess_numbers(self, name: str, text: Cells, strict: bool) -> Cells:
        values, unreadable = self.parse(name, text, 0)
        if unreadable.any() and not strict:
            return text
        numbers = pa.array(self.numbers(name, text) if strict else values, from_pandas=True)
        if not matching(text, rf"(?i)\d[e{self._decimal_mark(name, text, 0)}]").any():
            with suppress(pa.ArrowInvalid):
                return numbers.cast("int64")
        return numbers

    def _without_bounds(self, name: str, text: Cells, start: int) -> Cells:
        # The US census writes "or less" as 2,500-. Elsewhere that can be a negative number.
        is_census = {"geo_id", "geoid"} & set(map(folded, self.head.column_names))
        if not is_census and not matching(text, r"\d\+$").any():
            return text
        self.count(_OPEN_ENDED, name, matching(text, cell.BOUND), start)
        return pc.replace_substring_regex(text, cell.BOUND, r"\1")

    def _decimal_mark(self, name: str, text: Cells, start: int) -> str:
        """The mark that the column proves, else the one given, else the one the file proves."""
        if is_degrees(name) or not matching(text, "[.,]").any():
            return "."
        proof = cell.proven_mark(as_text(self.head[name])) or cell.proven_mark(text)
        if mark := proof or self.decimal:
            return mark
        numbers = are_numbers(text)
        marks = self._marks_by_column
        doubtful = numbers & matching(text, ",")
        if doubtful.any():
            # Degrees are often pasted from a geocoder, with points whatever the file's habit.
            proven = {mark for other, mark in marks.items() if mark == "," or not is_degrees(other)}
            if len(proven) == 1:
                return proven.pop()
        else:
            doubtful = numbers & matching(text, r"\.")
            proven = set(marks.values())
            if proven == {"."} or not (proven or self.semicolons):
                return "."
            if proven == {","} and self.semicolons:
                return ","
        remedy = "which could be thousands or decimals. Set {} or {}."
        _refuse(doubtful, name, text, start, remedy, *DECIMAL_MARKS)
        return "."

    @cached_property
    def _marks_by_column(self) -> dict[str, str]:
        columns = zip(self.head.column_names, self.head.columns, strict=True)
        numeric = ((name, c) for name, c in columns if is_text(c) and not are_words(c).any())
        return {name: mark for name, cells in numeric if (mark := cell.proven_mark(cells))}


def _hold_numbers(distinct: Cells, mostly: bool) -> bool:
    """Whether all, or else most, of a column's values are numbers, and none is a code."""
    if (plain := cell.plain_numbers(distinct)) is not None:
        numbers, words = np.count_nonzero(~np.isnan(plain)), 0
    elif mostly or not are_words(distinct[:20]).any():
        numbers, words = are_numbers(distinct).sum(), are_words(distinct).sum()
    else:
        return False
    enough = numbers > 4 * words and (mostly or not words)
    return bool(enough) and not matching(distinct, cell.CODE).any()


def _is_numeric(cells: Cells) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def _refuse(wrong: Flags, name: str, cells: Cells, start: int, remedy: str, *options: Any) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        shown = str(as_text(cells[row : row + 1])[0])[:60]
        row += start + 1
        message = "Row {} of column {!r} holds {!r}, " + remedy
        raise GeoKNNError(message, row, name, shown, *options, column=name, row=row)


def _refuse_dates(name: str, text: Cells, start: int) -> NoReturn:
    wrong = ~matching(text, rf"^\d{{4}}-(0\d|1[012])-[0-3]\d|{cell.MISSING}")
    _refuse(wrong, name, text, start, "which is not a clear date. Write dates as 2024-01-31.")
    raise GeoKNNError(
        f"Column {name!r} holds an impossible date, or times with and without zones.", column=name
    )
