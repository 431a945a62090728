"""Checks of the options and the numbers that users supply.

A `subject` is what an error calls the numbers: an `Option`, a `Column` or plain text.
"""

import sys
from collections.abc import Callable, Collection
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
import pandas as pd

from geoknn.arrays import Flags, Floats
from geoknn.errors import Column, GeoKNNError, Option, notify, suggestion
from geoknn.no_data import codes_in_frame

LARGEST = 1e30
"""No measurement is larger, and products of a few such numbers and their squares stay finite."""

MOST_NEIGHBORS = 5_000
"""The search's cost grows as the square of k."""

_NEGLIGIBLE = 1e-100  # the square of a number much smaller than this rounds to 0
_NO_DATA = (np.finfo(np.float32).max, np.finfo(np.float64).max)  # with either sign, as in rasters


def taking_options_of[Function: Callable[..., Any]](*owners: Any) -> Callable[[Function], Function]:
    """Decorate a function whose ``**options`` are the fields of these dataclasses.

    `help` and notebooks then list them all, and a misspelt one gets a suggestion.
    """

    def decorate(function: Function) -> Function:
        *own, _ = signature(function).parameters.values()
        options = (each for owner in owners for each in signature(owner).parameters.values())
        parameters = {p.name: p for p in [*own, *(p.replace(kind=p.KEYWORD_ONLY) for p in options)]}

        @wraps(function)
        def checked(*args: Any, **keywords: Any) -> Any:
            for name in keywords.keys() - parameters.keys():
                raise GeoKNNError(f"There is no option {name!r}. {suggestion(name, parameters)}")
            return function(*args, **keywords)

        vars(checked)["__signature__"] = signature(function).replace(
            parameters=[*parameters.values()]
        )
        return cast(Function, checked)

    return decorate


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise GeoKNNError(
            "{} cannot be {!r}. {}", Option(option), value, suggestion(value, choices)
        )


def check_number(
    option: str, value: Any, wanted: str, low: float = 0, high: float = sys.float_info.max
) -> float:
    """An option as a float, if it is a number from `low` to `high`. `wanted` says so in words."""
    if not (isinstance(value, Real) and low <= value <= high):  # type: ignore[operator]
        raise GeoKNNError("{} must be {}, not {!r}.", Option(option), wanted, value)
    return float(value)


def check_limit(option: str, value: Any, wanted: str = "metres, 0 or more") -> float:
    """`check_number` for a limit, which may be infinite. So is a limit of None."""
    is_endless = value is None or (isinstance(value, Real) and value == np.inf)
    return np.inf if is_endless else check_number(option, value, wanted)


def check_share(option: str, value: Any) -> float:
    """`check_number` for the share of values that an interval or an ellipse holds."""
    return check_number(option, value, "between 0 and 1, as in 0.9", _NEGLIGIBLE, 1 - 1e-16)


def check_count(option: str, k: Any, rows: float = np.inf, most: int = MOST_NEIGHBORS) -> int:
    """Refuse a number of neighbours that is not whole, or that is more than there are `rows`."""
    name = Option(option)
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
        raise GeoKNNError("{} must be a whole number of at least 1, not {!r}.", name, k)
    if int(k) > most:
        raise GeoKNNError("{} is {:,}, past the limit of {:,}. Lower it.", name, k, most)
    if int(k) > rows:
        # For a single row, scikit-learn's checks look for the words "one sample".
        usable = "one sample" if rows == 1 else f"{rows:,} rows"
        raise GeoKNNError("{} is {:,}, more than the {} that can be used.", name, k, usable)
    return int(k)


def subject_of(values: Any, argument: str) -> object:
    """What to call an argument's numbers: by their column's name, if they have one."""
    name = values.name if isinstance(values, pd.Series) else None
    return argument if name is None else Column(name)


def refuse_rows(wrong: Flags, subject: object, fault: str, remedy: str) -> None:
    """Raise an error that names the first wrong row, counting from 1, if there is one."""
    if wrong.any():
        row = int(wrong.argmax()) + 1
        more = f" and {wrong.sum() - 1:,} more" if wrong.sum() > 1 else ""
        raise GeoKNNError("{} {} in row {}{}. {}", subject, fault, row, more, remedy, row=row)


def as_numbers(values: Any, subject: object) -> Floats:
    """Values of any shape as float64, with NaN for missing ones."""
    try:
        if (
            isinstance(values, pd.Series)
            and isinstance(values.dtype, np.dtype)
            and values.dtype.kind in "biuf"
        ):
            # Its only missing value is NaN, so none need be looked for.
            return values.to_numpy().astype(np.float64, copy=False)
        if isinstance(values, pd.Series | pd.DataFrame):
            return values.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.asarray(values, dtype=np.float64)
    except OverflowError:
        raise GeoKNNError("{} is past the limit of ±{:g}.", subject, LARGEST) from None
    except TypeError, ValueError:
        cells = pd.Series(np.asarray(values, dtype=object).ravel())
        numbers = pd.to_numeric(cells, errors="coerce")
        unreadable = cells[numbers.isna() & cells.notna()]
        if unreadable.empty:
            return numbers.to_numpy(dtype=np.float64, na_value=np.nan).reshape(np.shape(values))
        row = unreadable.index[0] + 1
        message = (
            "{} must hold numbers, but row {} holds {!r}. Correct it or leave it empty. If it is "
            "from a file, geoknn.read knows marks for missing values, units and decimal commas."
        )
        raise GeoKNNError(message, subject, row, unreadable.iloc[0], row=row) from None


def as_values(values: Any, rows: int, subject: object, *, fitting: bool = True) -> Floats:
    """One number or NaN for each of `rows` rows, of a size that the kernels can compute with.

    Every column of numbers that a user supplies comes through here. When `fitting`, its spread
    will be measured, so it may not be tiny throughout.
    """
    numbers = as_numbers(values, subject)
    if numbers.shape == (rows,) and are_ordinary(numbers):
        return numbers.copy()
    numbers = _finite(numbers, rows, subject)
    sizes = np.abs(numbers)
    remedy = "If that stands for no data, leave it empty. Otherwise change its unit."
    refuse_rows(sizes > LARGEST, subject, f"is past the limit of ±{LARGEST:g}", remedy)
    if fitting and 0 < np.fmax.reduce(sizes, initial=0) < 1 / LARGEST:
        raise GeoKNNError(
            "{} is within {:g} of 0 throughout. Change its unit.", subject, 1 / LARGEST
        )
    return np.where(sizes < _NEGLIGIBLE, np.sign(numbers) * _NEGLIGIBLE, numbers)


def are_ordinary(numbers: Floats) -> bool:
    """Whether `as_values` would leave all these numbers as they are."""
    sizes = np.abs(numbers)
    return not ((sizes > LARGEST) | ((sizes < 1 / LARGEST) & (sizes > 0))).any()


def as_figures(values: Any, rows: int, subject: object) -> Floats:
    """`as_values` for published figures, in which a code such as -99999 is missing."""
    numbers = as_values(values, rows, subject)
    codes = codes_in_frame(numbers, subject)
    message = "{} holds a code for a missing figure, such as {:.10g}, in {count} row(s)."
    notify(message, codes.sum(), subject, numbers[codes.argmax()] if rows else 0)
    return np.where(codes, np.nan, numbers)


def as_weights(
    weights: Any, rows: int, subject: object = "sample_weight", *, relative: bool = True
) -> Floats:
    """Non-negative weights: all 1 if there are none, and 0 for a missing one.

    Weights that are `relative` may be of any size. Others, such as a divisor, keep their unit.
    """
    if weights is None:
        return np.ones(rows)
    numbers = _finite(weights, rows, subject)
    numbers = np.where(np.isnan(numbers), 0.0, numbers)
    refuse_rows(numbers < 0, subject, "is negative", "Weights must be 0 or more.")
    if not numbers.any():
        raise GeoKNNError(
            "{} is empty or zero in every row. At least one weight must be positive.", subject
        )
    if relative and not 1 / LARGEST <= numbers.max() <= LARGEST:
        numbers = numbers / numbers.max()
    return as_values(numbers, rows, subject)


def _finite(values: Any, rows: int, subject: object) -> Floats:
    """One finite number or NaN for each row. A raster's no-data value is missing."""
    numbers = as_numbers(values, subject)
    if numbers.shape != (rows,):
        message = "{} has shape {}; give one number for each of {:,} rows."
        raise GeoKNNError(message, subject, numbers.shape, rows)
    if not (np.abs(numbers) > LARGEST).any():
        return numbers
    refuse_rows(np.isinf(numbers), subject, "is infinite", "Correct it or leave it empty.")
    # Loosely, since files round it to as few as two digits.
    no_data = np.isclose(np.abs(numbers)[:, None], _NO_DATA, rtol=0.002).any(axis=1)
    notify("{} holds a raster's no-data value in {count} row(s): missing.", no_data.sum(), subject)
    return np.where(no_data, np.nan, numbers)
