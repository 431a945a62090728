"""Finding a table's columns by name, and taking numbers and weights from them."""

from collections.abc import Collection, Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geoknn.errors import GeoKNNError, sample_of, suggestion

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def folded(name: Hashable) -> str:
    """A column name without its case and spacing."""
    return "_".join(str(name).casefold().split())


def as_list(names: Any) -> list[Any]:
    """Column names as a list, from none, one or several."""
    if names is None:
        return []
    return [names] if isinstance(names, str | Integral) else list(dict.fromkeys(names))


def find_column(columns: Collection[Any], name: Hashable) -> Any:
    """The column meant by `name`: itself, or the only one that differs in case and spacing."""
    matches = [column for column in columns if column == name]
    matches = matches or [column for column in columns if folded(column) == folded(name)]
    if not matches:
        raise GeoKNNError(f"There is no column {name!r}. {suggestion(name, columns)}")
    if len(matches) > 1:
        raise GeoKNNError(f"{name!r} could be any of the columns {sample_of(matches)}. Rename one.")
    return matches[0]


def as_numbers(values: Any, name: str) -> Floats:
    """Values as float64 with NaN for gaps. `name` says what they are, for the error."""
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            return values.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        cells = pd.Series(np.asarray(values, dtype=object).ravel())
        numbers = pd.to_numeric(cells, errors="coerce")
        unreadable = cells[numbers.isna() & cells.notna()]
        if unreadable.empty:
            return numbers.to_numpy(dtype=np.float64, na_value=np.nan).reshape(np.shape(values))
        raise GeoKNNError(
            f"{name} must hold numbers, but row {unreadable.index[0] + 1} holds "
            f"{unreadable.iloc[0]!r}. Correct it or leave it empty."
        ) from None


def as_values(values: Any, rows: int, name: str) -> Floats:
    """One finite number or gap for each of `rows` rows."""
    numbers = as_numbers(values, name)
    if numbers.shape != (rows,):
        raise GeoKNNError(
            f"{name} has shape {numbers.shape}; give one number for each of {rows:,} rows."
        )
    refuse_rows(np.isinf(numbers), f"{name} is infinite", "Correct it or leave it empty.")
    return numbers


def as_weights(weights: Any, rows: int, name: str = "sample_weight") -> Floats:
    """Non-negative weights: all 1 if there are none, and 0 for a gap."""
    if weights is None:
        return np.ones(rows)
    numbers = np.nan_to_num(as_values(weights, rows, name))
    refuse_rows(numbers < 0, f"{name} is negative", "Weights must be 0 or more.")
    if not numbers.any():
        raise GeoKNNError(f"{name} is zero in every row. At least one weight must be positive.")
    return numbers


def refuse_rows(wrong: Flags, fault: str, remedy: str) -> None:
    """Raise an error that names the first wrong row, counting from 1, if there is one."""
    if wrong.any():
        others = int(wrong.sum()) - 1
        more = f" and {others:,} more" if others else ""
        raise GeoKNNError(f"{fault} in row {wrong.argmax() + 1}{more}. {remedy}")
