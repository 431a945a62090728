"""Numbers, booleans and dates from cells as people type them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.columns import Flags, Floats, folded
from geoknn.errors import GeoKNNError, notify
from geoknn.io.tables import is_text
from geoknn.places import is_degrees

Cells = pa.ChunkedArray

_GAP = r"(?i)^(|\.+|:|\?|n[./]?[acdrs]\.?|s([./]?o\.?)?|nan|null|none|<na>|\\n|#[a-z/0]+[!?]?)$"
# These can also be data, so reading them as gaps earns a notice.
_WITHHELD = r"(?i)^([-–—]+|\*+|\(x\)|[nx])$"
_CENSUS_GAPS = [-111_111_111.0 * digit for digit in (2, 3, 5, 6, 8, 9)]
_CODE = r"^(0\d|\+\d{7,}$|-?\d{16,}$|\d+[eE]\d{3}$)"
_LOCAL_DATE = r"^(\d{1,4}[/.-]\d\d?[/.-]\d{2,4}|\d\d? \pL{3,9} \d{4})\b"
_TRUE, _FALSE = "(?i)^(true|vrai|wahr)$", "(?i)^(false|faux|falsch)$"
_THOUSANDS = {".": ", '’", ",": ". '’"}
_NUMBER = {
    mark: rf"(?i)^[+-]?((([1-9]\d?\d?([{groups}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[+-]?\d+)?|inf|infinity)$"
    for mark, groups in _THOUSANDS.items()
}
_BOUND = r"^([\d.,]*\d)[+-]$"

FORMULA = r"\s*(=.|@.|[+-].*[\pL=(|!@]|[+-].*\d.*[+*/^&-])"
"""The start of text that a spreadsheet would run, unless it is a number."""


def matching(cells: Cells, pattern: str) -> Flags:
    """Which cells match a regular expression."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def as_text(cells: Cells) -> Cells:
    """Cells as text without surrounding spaces, and null where that leaves nothing."""
    text = pc.utf8_trim_whitespace(cells if is_text(cells) else cells.cast("string"))
    return pc.if_else(pc.equal(text, ""), None, text)


def are_numbers(cells: Cells) -> Flags:
    """Which cells are a number, with either decimal mark."""
    return matching(_bare(cells), "|".join([*_NUMBER.values(), _BOUND]))


def are_words(cells: Cells) -> Flags:
    """Which cells are neither a number nor a mark for a gap."""
    return ~are_numbers(cells) & ~matching(_bare(cells), f"{_GAP}|{_WITHHELD}")


def as_booleans(text: Cells) -> Cells | None:
    """A column of true and false in any case, or None if it holds anything else."""
    known = matching(text, f"{_TRUE}|{_FALSE}")
    if not known.any() or not (known | matching(text.fill_null(""), _GAP)).all():
        return None
    return pc.if_else(known, pc.match_substring_regex(text, _TRUE), None)


def as_dates(text: Cells) -> Cells | None:
    """A column of ISO dates or times, or None if it holds anything else."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(matching(text, _GAP), None, text).cast(pa.timestamp("us", zone))
    return None


def refuse_cells(wrong: Flags, cells: Cells, name: str, start: int, remedy: str) -> None:
    """Raise an error that shows the first wrong cell. `start` rows come before `cells`."""
    if wrong.any():
        row = int(wrong.argmax())
        shown = str(cells[row].as_py())[:60]
        raise GeoKNNError(f"Row {start + row + 1} of column {name!r} holds {shown!r}, {remedy}")


@dataclass
class Notation:
    """How one file writes its numbers, judged from its first rows so that all batches agree."""

    file: str
    head: pa.Table
    decimal: str | None
    semicolons: bool

    def numbers(self, name: str, cells: Cells, start: int = 0) -> Floats:
        """A column that must hold numbers, with NaN for gaps."""
        values, unreadable = self.parse(name, cells, start)
        refuse_cells(
            unreadable, cells, name, start, "which is not a number. Correct it or leave it empty."
        )
        return values

    def parse(self, name: str, cells: Cells, start: int) -> tuple[Floats, Flags]:
        """The numbers in a column, and which cells are neither a number nor a gap."""
        values, unreadable = None, np.zeros(len(cells), bool)
        if cells.type == "bool" or _is_numeric(cells):
            values = np.asarray(cells.cast("float64", safe=False))
        else:
            cells = as_text(cells)
            if is_degrees(name):  # no angle is in the thousands
                cells = pc.replace_substring(cells, ",", ".")
            mark = "." if is_degrees(name) else self._decimal_mark(name, cells, start)
            with suppress(pa.ArrowInvalid):
                values = np.asarray(cells.cast("float64")) if mark == "." else None
            if values is None:
                values, unreadable = self._parse_formatted(cells, mark)
        withheld = np.isin(values, _CENSUS_GAPS)
        self._notify_withheld(withheld)
        return np.where(withheld, np.nan, values), unreadable

    def guess(self, name: str, cells: Cells, *, attribute: bool = False) -> Any:
        """A column as the type that all its cells have. Codes stay text.

        An `attribute` that is nearly all numbers is refused, or it would pass for categories.
        """
        if _is_numeric(cells):
            marked = pc.is_in(cells.cast("float64", safe=False), pa.array(_CENSUS_GAPS))
            self._notify_withheld(np.asarray(marked))
            return pc.if_else(marked, None, cells)
        if not is_text(cells):
            return cells
        text = as_text(cells)
        distinct = pc.unique(text).drop_null()
        if len(distinct) == 0:
            return text
        if attribute or not are_words(distinct[:20]).any():
            numbers, words = are_numbers(distinct).sum(), are_words(distinct).sum()
            mostly_numbers = numbers > 4 * words if attribute else numbers and not words
            if mostly_numbers and not matching(distinct, _CODE).any():
                return self._guess_numbers(name, text, attribute)
        for parse in (as_booleans, as_dates):
            if parse(distinct[:20]) is not None and (parsed := parse(text)) is not None:
                return parsed if parsed.null_count < len(parsed) else text
        if attribute and matching(distinct, _LOCAL_DATE).all():
            _refuse_dates(text, name, 0)
        return text

    def like(self, dtype: Any, name: str, cells: Cells, start: int) -> Any:
        """A column as the kind of `dtype`, so that every batch has the types of the fit."""
        kind = pd.api.types.pandas_dtype(dtype).kind
        if kind in "iuf":
            return pa.array(self.numbers(name, cells, start))
        if kind == "M" and pa.types.is_temporal(cells.type):
            return cells
        text = as_text(cells)
        if kind == "b":
            true, false = matching(text, f"{_TRUE}|^1$"), matching(text, f"{_FALSE}|^0$")
            wrong = ~(true | false | matching(text.fill_null(""), _GAP))
            refuse_cells(wrong, text, name, start, "which is not true or false. Correct it.")
            return pa.array(true, mask=~(true | false))
        if kind == "M":
            dates = as_dates(text)
            return _refuse_dates(text, name, start) if dates is None else dates
        return cells if is_text(cells) else text

    def _guess_numbers(self, name: str, text: Cells, strict: bool) -> Any:
        values, unreadable = self.parse(name, text, 0)
        if unreadable.any():
            return self.numbers(name, text) if strict else text
        numbers = pa.chunked_array([pa.array(values, from_pandas=True)])
        if not matching(text, r"(?i)[.,]\d\d?\b|\de|inf").any():
            with suppress(pa.ArrowInvalid):
                return numbers.cast("int64")
        return numbers

    def _parse_formatted(self, text: Cells, mark: str) -> tuple[Floats, Flags]:
        text = _bare(text)
        # The US census writes "or less" as 2,500-. Elsewhere that can be a negative number.
        census = {"geo_id", "geoid"} & set(map(folded, self.head.column_names))
        bounds = matching(text, _BOUND)
        if census or matching(text, r"\d\+$").any():
            text = pc.replace_substring_regex(text, _BOUND, r"\1")
            notify(
                f"{self.file}: {{count}} figures are open-ended, as in 250,000+, "
                "and were read as their bound.",
                bounds.sum(),
            )
        readable, withheld = matching(text, _NUMBER[mark]), matching(text, _WITHHELD)
        self._notify_withheld(withheld)
        digits = pc.replace_substring_regex(text, f"[{_THOUSANDS[mark]}]", "")
        values = pc.if_else(readable, pc.replace_substring(digits, mark, "."), None)
        return np.asarray(values.cast("float64")), ~(readable | withheld | matching(text, _GAP))

    def _decimal_mark(self, name: str, text: Cells, start: int) -> str:
        """The mark that the column proves, else the one given, else the one the file proves."""
        if mark := _proven_mark(as_text(self.head[name])):
            return mark
        if not matching(text, "[.,]").any():
            return "."
        if mark := _proven_mark(text) or self.decimal:
            return mark
        marks = self._marks_by_column
        proven = set(marks.values())
        doubtful = matching(text, ",")
        if (doubtful & are_numbers(text)).any():
            # Degrees are often pasted from a geocoder, with points whatever the file's habit.
            proven = {mark for other, mark in marks.items() if mark == "," or not is_degrees(other)}
            if len(proven) == 1:
                return proven.pop()
        elif proven == {"."} or not (proven or self.semicolons):
            return "."
        elif proven == {","} and self.semicolons:
            return ","
        else:
            doubtful = matching(text, r"\.")
        remedy = "which could be thousands or decimals. Set decimal='.' or decimal=','."
        refuse_cells(doubtful & are_numbers(text), text, name, start, remedy)
        return "."

    @cached_property
    def _marks_by_column(self) -> dict[str, str]:
        columns = zip(self.head.column_names, self.head.columns, strict=True)
        numeric = {
            n: cells for n, cells in columns if is_text(cells) and not are_words(cells).any()
        }
        return {name: mark for name, cells in numeric.items() if (mark := _proven_mark(cells))}

    def _notify_withheld(self, withheld: Flags) -> None:
        notify(
            f"{self.file}: {{count}} cells hold a mark for a withheld figure, "
            "such as -, (X) or -666666666, and were read as gaps.",
            withheld.sum(),
        )


def _refuse_dates(text: Cells, name: str, start: int) -> NoReturn:
    """Raise an error that shows a cell that is not an ISO date."""
    wrong = ~matching(text.fill_null(""), rf"^\d{{4}}-(0\d|1[012])-[0-3]\d|{_GAP}")
    remedy = "which is not a clear date. Write dates as 2024-01-31."
    refuse_cells(wrong, text, name, start, remedy)
    raise GeoKNNError(f"Column {name!r} holds an impossible date, or times with and without zones.")


def _is_numeric(cells: Cells) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def _bare(text: Cells) -> Cells:
    """Text with plain spaces, digits and minus signs, and without a unit sign beside a number."""
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(text.fill_null(""), "NFKC"))
    text = pc.replace_substring_regex(text, r"^[−–](.*\d)", r"-\1")
    return pc.replace_substring_regex(text, r"^\p{Sc} ?|^([+-])\p{Sc} ?| ?[\p{Sc}%°]$", r"\1")


def _proven_mark(text: Cells) -> str | None:
    """The decimal mark of most cells that can be read in one way only: 1,5 but not 1,500."""
    text = _bare(text)
    point, comma = (matching(text, _NUMBER[mark]) for mark in ".,")
    point |= matching(text, r",\d{3}[+-]$")
    lead = int(point.sum()) - int(comma.sum())
    if lead == 0 and (point == comma).all():
        return None
    return "," if lead < 0 else "."
