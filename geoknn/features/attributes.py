"""Attribute columns of any type, read as numbers or as the codes of their categories."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from geoknn.arrays import Floats
from geoknn.columns import find_column, folded
from geoknn.errors import Column, GeoKNNError, Option, notify
from geoknn.saving.records import Record, Recorded
from geoknn.validation import as_numbers, as_values, check_choice, refuse_rows

type Categories = str | Mapping[Any, str | Sequence[Any] | Mapping[Any, float]] | None

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATED = {"datetime64", "datetime", "date"}
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")  # nanoseconds would not reach 9999-12-31
_DAY = np.timedelta64(1, "D")
_SALE_DATE = re.compile("^date$|sale|sold|deed|transact|transfer|mutation|vente|verkauf|verkoop")
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?"
_OPTION = Option("categories")
_FEWEST_NUMBERED = 20  # fewer whole numbers may all differ by chance


@dataclass(frozen=True)
class Attribute(Recorded):
    """How to read one column.

    `kind` is "number", "date" (read as days), "ordered" (each category stands for one of
    `numbers`), or "unordered" or "learn" (read as positions in `categories`).
    """

    name: Hashable
    kind: str
    categories: pd.Index | None = None
    numbers: Floats | None = None
    dates_the_sale: bool = False
    since: Hashable | None = None  # the sale's date, if this one follows it and is read as a lag
    dtype: str = "float64"  # what a file's cells are to be read as

    STORED: ClassVar = {
        "name": "name",
        "kind": "kind",
        "category_values": "numbers",
        "dates_the_sale": "dates_the_sale",
        "days_since": "since",
        "type": "dtype",
    }

    def record(self) -> Record:
        categories = None if self.categories is None else self.categories.tolist()
        return super().record() | {"categories": categories}

    def rebuild(self, record: Record) -> None:
        texts = record["categories"]
        vars(self)["categories"] = None if texts is None else as_text(texts)

    @property
    def is_coded(self) -> bool:
        """Whether the values are codes, whose order and size mean nothing."""
        return self.kind in ("unordered", "learn")

    def read(self, column: pd.Series, fitting: bool = False) -> Floats:
        """The column as numbers, with NaN for a missing value or an unseen category."""
        subject = Column(self.name)
        column = column.infer_objects() if column.dtype == object else column
        if self.kind == "date":
            if isinstance(column.dtype, pd.DatetimeTZDtype):  # a day is the one on its own clock
                column = column.dt.tz_localize(None)
            dates = pd.to_datetime(column, utc=True, errors="coerce", format="ISO8601")
            unreadable = (dates.isna() & column.notna()).to_numpy()
            refuse_rows(unreadable, subject, "is not a date", "Write it as 2024-12-31.")
            return as_days(dates)
        if column.dtype.kind == "m":
            return as_numbers(column / _DAY, subject)
        if self.categories is None:
            return as_values(column, len(column), subject, fitting=fitting)
        found, seen = pd.factorize(column)
        codes = np.append(self.categories.get_indexer(as_text(seen)), -1)[found]
        message = "Rows with a category of {!r} not seen in fitting, taken as missing: {count}."
        notify(message, ((codes < 0) & (found >= 0)).sum(), self.name)
        numbers = np.arange(len(self.categories)) if self.numbers is None else self.numbers
        return np.append(numbers, np.nan)[codes]

    def shown(self, values: Floats) -> pd.Series:
        """The reverse of `read`: numbers as the dates or the categories that they stand for."""
        if self.kind == "date":
            return as_dates(values)
        if self.categories is None:
            return pd.Series(values).convert_dtypes()
        numbers = range(len(self.categories)) if self.numbers is None else self.numbers
        return pd.Series(values).map(dict(zip(numbers, self.categories, strict=True)))


def as_days(dates: Any) -> Floats:
    """Dates as days since 1970, in UTC."""
    return as_numbers((pd.to_datetime(dates, utc=True) - _EPOCH) / _DAY, "A date")


def as_dates(days: Floats) -> pd.Series:
    """Days since 1970 as dates, to the second."""
    return pd.Series((days * (_DAY / np.timedelta64(1, "s"))).round().astype("datetime64[s]"))


def is_running_number(column: pd.Series) -> bool:
    """Whether a column numbers its rows, or its sales, and so says nothing about a new row."""
    if column.dtype.kind not in "iuf" or column.hasnans:
        return False
    values = column.to_numpy(dtype=np.float64)
    if (values % 1).any() or (distinct := len(np.unique(values))) < _FEWEST_NUMBERED:
        return False
    counts_up = np.isin(np.diff(values), (0, 1)).all() and distinct > len(values) / 4
    # Measurements would repeat about this often by chance, as birthdays do.
    expected_repeats = len(values) ** 2 / (2 * np.ptp(values))
    return bool(counts_up or (distinct == len(values) and expected_repeats > _FEWEST_NUMBERED / 2))


def read_attributes(
    attributes: list[Attribute], table: pd.DataFrame, names: list[Any], fitting: bool
) -> Floats:
    """The attributes as numbers, with shape (n, attributes), from a table's named columns."""
    columns = {
        each.name: each.read(table[name], fitting)
        for each, name in zip(attributes, names, strict=True)
    }
    lags = [columns[each.name] - columns.get(each.since, 0) for each in attributes]
    return np.column_stack(lags)


def show_attributes(attributes: list[Attribute], values: Floats) -> list[pd.Series]:
    """The reverse of `read_attributes`, a column at a time."""
    columns = dict(zip((each.name for each in attributes), values.T, strict=True))
    return [each.shown(columns[each.name] + columns.get(each.since, 0)) for each in attributes]


def with_sale_date(attributes: list[Attribute], table: pd.DataFrame) -> list[Attribute]:
    """The attributes, with one of their dates marked as the sale's: by its name, or the latest.

    A date that follows it, such as the listing's, would share out the market's trend with it at
    random. Such a one is read as the days between them.
    """
    days = {a.name: pd.Series(a.read(table[a.name])) for a in attributes if a.kind == "date"}
    days = {name: column for name, column in days.items() if column.notna().any()}
    if not days:
        return attributes
    sale = max(days, key=lambda name: (bool(_SALE_DATE.search(folded(name))), days[name].median()))

    def marked(each: Attribute) -> Attribute:
        if each.name == sale:
            return replace(each, dates_the_sale=True)
        own = days.get(each.name)
        follows = own is not None and _spread(own - days[sale]) < _spread(own) / 2
        return replace(each, since=sale) if follows else each

    return list(map(marked, attributes))


def _spread(values: pd.Series) -> float:
    return float(values.quantile(0.9) - values.quantile(0.1))


def infer_attributes(table: pd.DataFrame, categories: Categories = None) -> list[Attribute]:
    """Decide how to read each column, from its type and from the user's `categories`."""
    default = categories if isinstance(categories, str) else "learn"
    check_choice("categories", default, ("learn", "unordered"))
    given = categories.items() if isinstance(categories, Mapping) else ()
    chosen = {find_column(table.columns, name): choice for name, choice in given}
    found = [_infer(name, table[name], chosen.get(name), default) for name in table.columns]
    return [replace(each, dtype=_type_in_files(each, table[each.name])) for each in found]


def _type_in_files(attribute: Attribute, column: pd.Series) -> str:
    """Categories that are numbers are read as such, so that a cell 3.0 is the category 3."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    inferred = pd.api.types.infer_dtype(column.dtype.categories if is_categorical else column)
    if attribute.kind == "date" or inferred in _DATED:
        return "datetime64[s]"
    if inferred == "boolean":
        return "boolean"
    return "float64" if inferred in {*_NUMERIC, "timedelta64"} else "str"


def _infer(name: Hashable, column: pd.Series, choice: Any, default: str) -> Attribute:
    if choice is None or (isinstance(choice, str) and choice == "ordered"):
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            return _ordered(name, column, list(column.dtype.categories))
        inferred = pd.api.types.infer_dtype(column)
        if inferred in {*_NUMERIC, *_DATED, "timedelta64"}:
            return Attribute(name, "date" if inferred in _DATED else "number")
        if (
            inferred == "string"
            and not choice
            and column.notna().any()
            and _are_dates(column.dropna())
        ):
            return Attribute(name, "date")
        if choice:
            raise GeoKNNError("In {}, list the categories of {!r}, lowest first.", _OPTION, name)
    elif not isinstance(choice, str):
        return _ordered(name, column, choice)
    check_choice("categories", choice or default, ("learn", "unordered"))
    categories = as_text(column.dropna().unique()).unique().sort_values()
    if choice is None and len(categories) == len(column) > 2:
        message = "{} differs in every row, so it is a name. Drop it, or list the {} to use."
        raise GeoKNNError(message, Column(name), Option("attributes"))
    return Attribute(name, choice or default, categories)


def _are_dates(texts: pd.Series) -> bool:
    return bool(re.fullmatch(_ISO_DATE, texts.iloc[0]) and texts.str.fullmatch(_ISO_DATE).all())


def _ordered(name: Hashable, column: pd.Series, order: Sequence | Mapping) -> Attribute:
    given = order if isinstance(order, Mapping) else {each: n for n, each in enumerate(order)}
    categories = as_text(list(given))
    unlisted = as_text(column.dropna().unique()).difference(categories)
    if len(unlisted):
        raise GeoKNNError("{} for {!r} leaves out {!r}.", _OPTION, name, unlisted[0], column=name)
    numbers = as_values(list(given.values()), len(given), _OPTION)
    return Attribute(name, "ordered", categories, numbers)


def as_text(categories: Any) -> pd.Index:
    """Categories as text, so that 3, 3.0 and "3" are one, whichever way a file was read."""
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in categories)
    return pd.Index([str(category) for category in whole], dtype=object)
