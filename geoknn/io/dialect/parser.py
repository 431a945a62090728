"""Typing a file's columns, with the same reading of its numbers in every batch."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.arrays import Flags, Floats
from geoknn.columns import folded
from geoknn.errors import GeoKNNError, Option, notify, sample_of, withheld_notices
from geoknn.geometry.places import is_degrees
from geoknn.io.dialect import cells as cell
from geoknn.io.dialect.cells import Cells, are_numbers, are_words, as_text, matching
from geoknn.io.dialect.dates import SpeltDates, iso_dates
from geoknn.io.dialect.options import DATE_ORDERS, DECIMAL_MARKS, Dialect
from geoknn.io.tables import is_text, with_column
from geoknn.no_data import are_codes

_LETTER = "[:alpha:][:^ascii:]"  # roughly, since all of Unicode's are slow to compile
_DATE_SHAPE = (
    rf"\d\W*[-/.{_LETTER} ].*[-/.{_LETTER} ].*\d|[{_LETTER}].*\d|^(19|20)\d\d[-/m01]|\d/\d"
)

ANY_NUMBERS = None
"""In place of a dtype: numbers, where a cell that is not one counts as missing."""

_WHOLE = r"(0|-?[1-9]\d{0,9})"
_NOT_A_NAME = rf"^{_WHOLE}([.,]\d+)?$|{cell.TRUE}|{cell.FALSE}"
_MISSING_LABEL = r"(?i)^(#?n/?a|nan|null)$"
_PROBED = 20  # cells that show whether a column is worth parsing in full
_WITHHELD = "{count} cell(s) hold a mark or a code for a withheld figure, and were read as missing"
_OPEN_ENDED = "{count} figures are open-ended, as in 250,000+ or <5, and were read as their bound"
_FLAGGED = "{count} figures carry a flag, as in 12 p, which was left out"
_POINTS_FOR_THOUSANDS = r"^\D*[1-9]\d?\d?(\.\d{3})+\D*$"
_LEFT_AS_TYPED = (
    "{} has decimal commas, and the output has decimal points. But column {!r} may hold codes, and "
    "stays as typed: if it holds numbers, its points mark thousands."
)


@dataclass
class ColumnParser:
    """How one file writes its values, judged from its first rows, `head`.

    Methods take a column's name, some of its cells, and how many rows come before them.

    Attributes
    ----------
    separator : str or None
        That of a CSV file.
    proven : dict
        The `decimal` mark and the order of `dates`, once a column in use has shown them.
    """

    file: str
    head: pa.Table
    dialect: Dialect
    separator: str | None
    proven: dict[str, str] = field(default_factory=dict, init=False)
    _rows_counted: dict[tuple[str, str], int] = field(default_factory=dict, init=False)
    _ends: dict[str, Floats] = field(default_factory=dict, init=False)

    def contradicts(self, decimal: str | None) -> bool:
        """Whether its columns, other than degrees, prove only another decimal mark than this."""
        proven = {mark for name, mark in self._marks_by_column.items() if not is_degrees(name)}
        return bool(proven) and decimal not in proven

    def numbers(self, name: str, cells: Cells, start: int = 0, are_counts: bool = False) -> Floats:
        """A column that must hold numbers, with NaN where one is missing."""
        values, unreadable = self.parse(name, cells, start, are_counts)
        _refuse_as_number(unreadable, name, cells, start)
        return values

    def parse(
        self, name: str, cells: Cells, start: int, are_counts: bool = False, codes: bool = True
    ) -> tuple[Floats, Flags]:
        """The numbers in a column, and which cells are neither a number nor missing.

        With `codes`, such numbers as -9999 are missing if they lie far outside the rest.
        """
        withheld = unreadable = np.zeros(len(cells), bool)
        cells = self._marks_replaced(cells)
        if cells.type == "bool" or _is_numeric(cells):
            values = np.asarray(cells.cast("float64", safe=False))
        else:
            text = as_text(cells)
            if is_degrees(name):  # no angle is in the thousands
                text = pc.replace_substring(text, ",", ".")
            mark = self._decimal_mark(name, text, start)
            if mark == "." and (plain := cell.plain_numbers(text)) is not None:
                values = plain
            else:
                text = cell.bare(text)
                values = cell.numbers_in(text, mark)
                if (odd := np.isnan(values) & ~matching(text, cell.MISSING)).any():
                    values, withheld = self._odd_cells(
                        name, pc.if_else(odd, text, None), start, mark, values
                    )
                    unreadable = odd & np.isnan(values) & ~withheld
                if are_counts and not self._is_census:
                    remedy = "which among counts could be zero or withheld. Set {} or {}."
                    dash = withheld & matching(text, cell.DASH)
                    marks = (
                        Option(n, text[int(dash.argmax())].as_py()) for n in ("zero", "missing")
                    )
                    _refuse(dash, name, text, start, remedy, *marks)
        if codes and not is_degrees(name):
            withheld = withheld | self._codes(name, values)
        self.count(_WITHHELD, name, withheld, start, cells)
        return np.where(withheld, np.nan, values), unreadable

    def guess(self, name: str, cells: Cells, strict: bool = False) -> Cells:
        """A whole column as the type that all its cells have. Codes stay text.

        If `strict`, one that is nearly all numbers or dates is refused, or it would pass for
        categories.
        """
        if not (is_text(cells) or _is_numeric(cells)):
            return as_text(cells) if strict and pa.types.is_nested(cells.type) else cells
        if (dates := self._guess_dates(name, cells, strict)) is not None:
            return dates
        if _is_numeric(cells):
            if self.dialect.zero:
                return self._guess_numbers(name, as_text(cells), strict)
            values = self.parse(name, cells, 0, codes=strict or not _may_be_ids(cells))[0]
            return pc.if_else(np.isnan(values), None, cells)
        text = as_text(cells)
        distinct = pc.unique(self._marks_replaced(text)).drop_null()
        if _hold_numbers(name, distinct, strict):
            return self._guess_numbers(name, text, strict)
        text = self._marks_replaced(text, zeros=False)
        if cell.as_booleans(distinct[:_PROBED]) is not None:
            parsed = cell.as_booleans(text)
            return text if parsed is None or parsed.null_count == len(parsed) else parsed
        return text

    def dates(self, name: str, cells: Cells, start: int) -> Cells:
        """A column that must hold dates, with null where one is missing."""
        text = as_text(self._marks_replaced(cells, zeros=False))
        if (dates := iso_dates(text)) is not None:
            return dates
        spelt = SpeltDates(text, wanted=True)
        if spelt.proves_order:
            self.proven.setdefault("dates", str(spelt.order))
        order = spelt.order if spelt.proves_order else self.dialect.dates
        order = order or self.proven.get("dates") or spelt.order
        if order is None:
            remedy = "where the day or the month could come first. Set {} or {}."
            _refuse(spelt.in_figures, name, text, start, remedy, *DATE_ORDERS)
        dates = spelt.read(order)
        wrong = np.asarray(dates.is_null()) & ~matching(text, f"({cell.MISSING})|{cell.WITHHELD}")
        _refuse(wrong, name, text, start, "which is not a date like the others. Correct it.")
        return dates

    def labels(self, name: str, cells: Cells, is_typed: bool = False) -> Cells:
        """Labels as typed, so that 1.1 is not 1.10. NA is missing only if no other is a name.

        Whole numbers become such, unless the file `is_typed` and so stores them as text on purpose.
        """
        if not (is_text(cells) or pa.types.is_nested(cells.type)):
            return cells
        text = as_text(self._marks_replaced(cells, zeros=False))
        missing = matching(text, _MISSING_LABEL)
        rest = pc.if_else(missing, None, text)
        distinct = pc.unique(rest).drop_null()
        if not len(distinct) or not matching(distinct, _NOT_A_NAME).all():
            return text
        self.count("{count} row(s) have NA or the like, and so no label", name, missing, 0)
        are_whole = not is_typed and matching(distinct, f"^{_WHOLE}$").all()
        return rest.cast("int64") if are_whole else rest

    def with_decimal_points(self, batch: pa.Table, numbers: Collection[str]) -> pa.Table:
        """A batch with points for the file's decimal commas, if it has those.

        A column with no comma may hold codes such as 1.001, unless it is among the `numbers`.
        """
        for name in self._comma_columns:
            cells = batch[name]
            if name not in numbers and not matching(self.head[name], ",").any():
                has_thousands = matching(cells, _POINTS_FOR_THOUSANDS).any()
                notify(_LEFT_AS_TYPED, bool(has_thousands), self.file, name)
                continue
            if is_degrees(name):  # no angle is in the thousands
                cells = pc.replace_substring(cells, ",", ".")
            else:
                cells = cell.with_decimal_points(cells)
            batch = with_column(batch, name, cells)
        return batch

    def like(self, dtype: Any, name: str, cells: Cells, start: int) -> Cells:
        """A column as the kind of `dtype`, so that every batch has the types of the fit."""
        if dtype is ANY_NUMBERS:
            with withheld_notices():
                return pa.array(self.parse(name, cells, start)[0])
        kind = pd.api.types.pandas_dtype(dtype).kind
        if kind in "iuf":
            return pa.array(self.numbers(name, cells, start))
        if kind == "M":
            return cells if pa.types.is_temporal(cells.type) else self.dates(name, cells, start)
        cells = self._marks_replaced(cells, zeros=False)
        text = as_text(cells)
        if kind == "b":
            true = matching(text, f"{cell.TRUE}|^1$")
            false = matching(text, f"{cell.FALSE}|^0$")
            wrong = ~(true | false | matching(text, cell.MISSING))
            _refuse(wrong, name, text, start, "which is not true or false. Correct it.")
            return pa.array(true, mask=~(true | false))
        return cells if is_text(cells) else text

    def count(
        self, message: str, name: str, flagged: Flags, start: int, cells: Cells | None = None
    ) -> None:
        """Give a notice about flagged cells, once for each however often the file is parsed."""
        counted = self._rows_counted.get((message, name), 0)
        self._rows_counted[message, name] = max(counted, start + len(flagged))
        if count := flagged[max(counted - start, 0) :].sum():
            marks = () if cells is None else pc.unique(as_text(cells.filter(flagged))).to_pylist()
            listed = f": {sample_of(sorted(marks), 4)}" if marks else ""
            notify(f"{{}}: {message}{{}}.", count, self.file, listed)

    def _marks_replaced(self, cells: Cells, zeros: bool = True) -> Cells:
        """Cells with null for the user's marks for a missing value, and 0 for those for zero."""
        for marks, meaning in ((self.dialect.missing, None), (self.dialect.zero * zeros, 0)):
            if marks and (is_text(cells) or _is_numeric(cells)):
                text = pc.replace_substring_regex(as_text(cells), r"(\d)\.0+$", r"\1")
                is_mark = pc.is_in(text, pa.array(marks, text.type))
                is_mark = pc.or_(is_mark, pc.is_in(as_text(cells), pa.array(marks, text.type)))
                cells = pc.if_else(is_mark, pa.scalar(meaning, "int8").cast(cells.type), cells)
        return cells

    def _odd_cells(
        self, name: str, text: Cells, start: int, mark: str, values: Floats
    ) -> tuple[Floats, Flags]:
        """`values` with the flagged figures and bounds in `text`, and which cells are withheld."""
        found = cell.numbers_in(cell.figures(text), mark)
        # The US census writes "or less" as 2,500-. Elsewhere that can be a negative number.
        if not self._is_census and not matching(text, r"\d\+$").any():
            found = np.where(matching(text, r"\d-$"), np.nan, found)
        is_bound = matching(text, cell.BOUND)
        self.count(_OPEN_ENDED, name, ~np.isnan(found) & is_bound, start)
        self.count(_FLAGGED, name, ~np.isnan(found) & ~is_bound, start)
        return np.where(np.isnan(found), values, found), matching(text, cell.WITHHELD)

    def _codes(self, name: str, values: Floats) -> Flags:
        """Which numbers stand for none, judged with the range of the column's earlier batches."""
        seen = np.concatenate([values, self._ends.get(name, [])])
        seen[np.isin(seen, np.array(self.dialect.keep, float))] = np.nan
        codes = are_codes(seen, f"{self.file}, column {name!r}")
        rest = seen[~codes] if codes.any() else seen
        self._ends[name] = np.array(
            [each.reduce(rest, initial=np.nan) for each in (np.fmin, np.fmax)]
        )
        return codes[: len(values)]

    def _guess_numbers(self, name: str, text: Cells, strict: bool) -> Cells:
        if strict:
            # In an attribute, a letter may be a class, as G is among floors.
            is_letter = matching(self._marks_replaced(text), r"^[^\PLnNsSxX]$")
            _refuse_as_number(is_letter, name, text, 0)
            values = self.numbers(name, text)
        else:
            codes = not _may_be_ids(text)
            values, unreadable = self.parse(name, text, 0, _may_be_counts(text), codes)
            if unreadable.any():
                return text
        numbers = pa.array(values, from_pandas=True)
        if not matching(text, rf"(?i)\d(e[\d+-]|[{self._decimal_mark(name, text, 0)}])").any():
            with suppress(pa.ArrowInvalid):
                return numbers.cast("int64")
        return numbers

    def _guess_dates(self, name: str, cells: Cells, strict: bool) -> Cells | None:
        """The column as dates, if it holds them. If not `strict`, doubtful ones stay text."""
        probe = as_text(self._marks_replaced(cells[: 100 * _PROBED], zeros=False)).drop_null()
        probe = pc.unique(probe if len(probe) else as_text(cells).drop_null())
        probe = probe.filter(matching(probe, r"\d"))[:_PROBED]
        has_shape = matching(probe, _DATE_SHAPE)
        if not (len(probe) and has_shape.mean() > 0.5 and (strict or is_text(cells))):
            return None
        if iso_dates(probe) is None:
            spelt = SpeltDates(probe, wanted=strict)
            # Versions and sort codes look like dates with short years.
            is_code = not strict and matching(probe, r"^\d+[-.]\d+[-.]\d\d$").any()
            if (
                spelt.are_dates.mean() < (1 if cell.plain_numbers(probe) is not None else 0.6)
                or is_code
            ):
                return None
        if strict:
            return self.dates(name, cells, 0)
        with suppress(GeoKNNError):
            dates = self.dates(name, cells, 0)
            has_words = matching(as_text(cells).filter(dates.is_null()), r"\pL{5}").any()
            return None if has_words else dates
        return None

    def _decimal_mark(self, name: str, text: Cells, start: int) -> str:
        """The mark that the column proves, else the one given, else the one the file proves."""
        if is_degrees(name) or not matching(text, "[.,]").any():
            return "."
        if proof := cell.proven_mark(as_text(self.head[name])) or cell.proven_mark(text):
            self.proven.setdefault("decimal", proof)
        if mark := proof or self.dialect.decimal:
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
            if proven == {"."} or (not proven and self.separator == ","):
                return "."
            if proven == {","} and self.separator != ",":
                return ","
        remedy = "which could be thousands or decimals. Set {} or {}."
        _refuse(doubtful, name, text, start, remedy, *DECIMAL_MARKS)
        return "."

    @cached_property
    def _is_census(self) -> bool:
        return bool({"geo_id", "geoid"} & set(map(folded, self.head.column_names)))

    @cached_property
    def _comma_columns(self) -> list[str]:
        """In a file that has decimal commas, the columns of text that hold numbers like that."""
        texts = {name: self.head[name] for name in self.head.column_names}
        texts = {name: cells for name, cells in texts.items() if is_text(cells)}
        if self.dialect.decimal is None:
            if not any(matching(cells, r"^\D*[\d\W]*\d,\d+\D*$").any() for cells in texts.values()):
                return []
            # Beside decimal points, 12,14 is rather a list. But a geocoder's degrees prove little.
            marks = self._marks_by_column
            points = [name for name, mark in marks.items() if mark == "."]
            has_points = any(self.separator == "," or not is_degrees(name) for name in points)
            if has_points or "," not in marks.values():
                return []
        elif self.dialect.decimal != ",":
            return []
        return [
            name
            for name, cells in texts.items()
            if self._marks_by_column.get(name) != "." and not are_words(cells).any()
        ]

    @cached_property
    def _marks_by_column(self) -> dict[str, str]:
        columns = zip(self.head.column_names, self.head.columns, strict=True)
        numeric = ((name, c) for name, c in columns if is_text(c) and not are_words(c).any())
        return {name: mark for name, cells in numeric if (mark := cell.proven_mark(cells))}


def _hold_numbers(name: str, distinct: Cells, mostly: bool) -> bool:
    """Whether all, or else most, of a column's values are numbers, and none is a code."""
    if (plain := cell.plain_numbers(distinct)) is not None:
        numbers = np.count_nonzero(~np.isnan(plain))
        words = 0
    elif mostly or not are_words(distinct[:_PROBED]).any():
        numbers = are_numbers(distinct).sum()
        words = int(are_words(distinct).sum())
        # 12 b may be a house's number, and <18 and C may be classes, unless these are statistics.
        is_marked = ~cell.are_plain_numbers(distinct) & matching(distinct, rf"\pL$|{cell.BOUND}")
        is_marked &= ~matching(distinct, rf"({cell.MISSING})|^[nNxX]$|\pL{{4}}|\d{{3}}[+-]$")
        are_statistics = (
            matching(distinct, r"\d[.,]\d|^:|\d{4}").any() or name.strip()[:4].isdigit()
        )
        if is_marked.any() and not (are_statistics or (mostly and is_marked.mean() < 0.2)):
            return False
    else:
        return False
    enough = numbers > 4 * words and (mostly or not words)
    return bool(enough) and not matching(distinct, cell.CODE).any()


def _may_be_ids(cells: Cells) -> bool:
    """Whether a column could number its rows, so that 999 in it is no code for a missing value."""
    if pa.types.is_floating(cells.type) or pc.count_distinct(cells).as_py() < len(cells):
        return False
    return bool(matching(as_text(cells), r"^\d{1,5}$").all())


def _may_be_counts(text: Cells) -> bool:
    """Whether a column has a dash among whole numbers that come near 0 and never reach it."""
    if not matching(text, cell.DASH).any() or matching(text, r"^[-0]\d*\d$|^0$|[.,]\d\d?$").any():
        return False
    return bool(matching(text, r"^\d\d?$").any())


def _is_numeric(cells: Cells) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def _refuse_as_number(wrong: Flags, name: str, cells: Cells, start: int) -> None:
    remedy = "which is not a number. Correct it, leave it empty, or list it in {} or {}."
    _refuse(wrong, name, cells, start, remedy, Option("missing"), Option("zero"))


def _refuse(wrong: Flags, name: str, cells: Cells, start: int, remedy: str, *options: Any) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        shown = str(as_text(cells[row : row + 1])[0])[:60]
        row += start + 1
        message = "Row {} of column {!r} holds {!r}, " + remedy
        raise GeoKNNError(message, row, name, shown, *options, column=name, row=row)
