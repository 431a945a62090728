"""Dates and times, in the spellings that people and programs give them."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geoknn.arrays import Flags
from geoknn.io.dialect.cells import MISSING, Cells, matching

# In English, French, German, Dutch, Spanish, Italian and Portuguese, without accents.
_MONTHS = (
    "jan(v|uary|vier|uari?|eiro)?|ene(ro)?|gen(naio)?",
    "feb(r|ruary|ruari?|rero|braio)?|fev(r|rier|ereiro)?",
    "mar(ch|s|z|zo|co)?|maart|mrt|mrz",
    "apr(ile?)?|avr(il)?|abr(il)?",
    "mayo?|maio?|mei|mag(gio)?",
    "jun(e|i|io|ho)?|juin|giu(gno)?",
    "jul(y|i|io|ho)?|juil(l|let)?|lug(lio)?",
    "aug(ust|ustus)?|aout?|ago(sto)?",
    "sep(t|tember|tembre|tiembre)?|set(tembre|embro)?",
    "oct(ober|obre|ubre)?|okt(ober)?|ott(obre)?|out(ubro)?",
    "nov(ember|embre|iembre|embro)?",
    "de[cz](ember|embre|embro)?|dic(iembre|embre)?",
)
_WEEKDAY = r"^((mon|tue|wed|thu|fri|sat|sun)[a-z]*|(lun|mar|mercre|jeu|vendre|same)di|dimanche)\W+"
_CLOCK = (
    r"^(?P<date>.*?)(?:(?:t|,? (?:a |at )?)(?P<hour>\d\d?)[:h](?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|(?P<east>[+-]\d\d):?(?P<east_minutes>\d\d)?)?)?$"
)
_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_ANY_YEAR = r"(?P<year>(?:1[6-9]|2[01])?\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_GAP = r"(?:[-/., ]*| de )"
_NAME = r"<(?P<month>\d+)>"
_DAY_FIRST = rf"^(?P<day>\d\d?)[-/. ] ?(?P<month>\d\d?)[-/. ] ?{_ANY_YEAR}\.?$"
_CLEAR = (
    rf"^{_YEAR}[-/. 年] ?(?P<month>\d\d?)[-/. 月] ?(?P<day>\d\d?)[.日]?$",
    rf"^{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}$",
    rf"^{_DAY}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}$",
    rf"^{_NAME}{_GAP}{_DAY}[-/., ]+{_ANY_YEAR}$",
)
_CODE_LIKE = (
    rf"^{_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>[0-2]\d|3[01])(?:t?000000)?$",
    rf"^{_YEAR}[-/m](?P<month>0[1-9]|1[0-2])$",
    rf"^(?P<month>0?[1-9]|1[0-2])/{_YEAR}$",
    rf"^{_NAME}{_GAP}{_YEAR}$",
)
"""Dates that could be codes or names of periods, and so are read only where a date is wanted."""

_FIRST_SHORT_YEAR = 1950
_PARTS = ["year", "month", "day"]


def iso_dates(text: Cells) -> Cells | None:
    """A column of ISO dates or times, or None if it holds anything else."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(matching(text, MISSING), None, text).cast(pa.timestamp("us", zone))
    return None


class SpeltDates:
    """A column of text, read as dates. With `wanted`, 20240131 and 2024-01 are dates too.

    Attributes
    ----------
    are_dates : ndarray
        Which cells have the shape of a date.
    in_figures : ndarray
        Which are like 01/02/2024, where the day or the month may come first.
    """

    def __init__(self, text: Cells, wanted: bool = False) -> None:
        cells = pa.chunked_array([text] if isinstance(text, pa.Array) else text).fill_null("")
        distinct = cells.combine_chunks().dictionary_encode()
        self._cell = np.asarray(distinct.indices)
        self._clock = _extract(_plain(distinct.dictionary), _CLOCK)
        dates = pa.array(self._clock["date"], pa.string())
        for month, names in enumerate(_MONTHS, 1):
            pattern = rf"(^|[^a-z])(?:{names.replace('(', '(?:')})([^a-z]|$)"
            dates = pc.replace_substring_regex(dates, pattern, rf"\1<{month}>\2")
        self._parts = _numbers(_extract(dates, _DAY_FIRST))
        self._in_figures = self._parts["year"].notna().to_numpy()
        for pattern in _CLEAR + _CODE_LIKE * wanted:
            found = _numbers(_extract(dates, pattern))
            self._parts = self._parts.fillna(
                found if "day" in found else found.assign(day=found["year"] * 0 + 1)
            )
        self.are_dates: Flags = self._parts["year"].notna().to_numpy()[self._cell]
        self.in_figures: Flags = self._in_figures[self._cell]

    @property
    def order(self) -> str | None:
        """ "dmy" or "mdy" if most telling cells prove it, or if it is all one; else None."""
        first, second = self._parts.loc[self._in_figures, ["day", "month"]].to_numpy().T
        day_first = (first > 12).sum()
        month_first = (second > 12).sum()
        if not day_first + month_first and (first != second).any():
            return None
        return "mdy" if month_first > day_first else "dmy"

    @property
    def proves_order(self) -> bool:
        """Whether a day past 12 shows which comes first."""
        return bool((self._parts.loc[self._in_figures, ["day", "month"]] > 12).any(axis=None))

    def read(self, order: str | None) -> pa.Array:
        """The dates, with null for cells that are none or impossible. Zones become UTC."""
        year, month, day = self._parts[_PARTS].to_numpy().T
        if order == "mdy":
            month, day = np.where(self._in_figures, (day, month), (month, day))
        year = np.where(year < 100, (year - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR, year)
        starts = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        days = starts + (day - 1).astype("timedelta64[D]")
        is_real = (days.astype("datetime64[M]") == starts) & (month >= 1) & (month <= 12)
        clock = _numbers(self._clock.drop(columns=["date", "half", "zone"])).fillna(0)
        half = self._clock["half"]
        hour = clock["hour"].where(half.isna(), clock["hour"] % 12 + 12 * (half == "pm"))
        is_real &= ((hour <= 24) & (clock["minute"] < 60) & (clock["second"] < 61)).to_numpy()
        east = 60 * clock["east"] + np.copysign(clock["east_minutes"], clock["east"])
        seconds = (60 * (60 * hour + clock["minute"] - east) + clock["second"]).to_numpy()
        times = days + (seconds * 1e6).round().astype("timedelta64[us]")
        kind = pa.timestamp("us", "UTC" if self._clock["zone"].notna().any() else None)
        return pa.array(times[self._cell], mask=~is_real[self._cell]).cast(kind)


def _plain(text: pa.Array) -> pa.Array:
    text = pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFKD"))
    text = pc.replace_substring_regex(text, r"\p{Mn}", "")
    return pc.replace_substring_regex(pc.replace_substring_regex(text, r"\s+", " "), _WEEKDAY, "")


def _extract(text: pa.Array, pattern: str) -> pd.DataFrame:
    """A column for each named group, which is missing where it took no part."""
    found = pc.extract_regex(text, pattern)
    groups = {each.name: pc.struct_field(found, each.name) for each in found.type}
    return pa.table(
        {n: pc.if_else(pc.equal(g, ""), None, g) for n, g in groups.items()}
    ).to_pandas()


def _numbers(groups: pd.DataFrame) -> pd.DataFrame:
    return groups.astype(np.float64)
