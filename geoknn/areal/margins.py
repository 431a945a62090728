"""Published margins of error, as the US census gives them."""

from typing import Any

import numpy as np
import pandas as pd

from geoknn.arrays import Floats
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.validation import as_numbers, refuse_rows

_LEAST_CODE = -1e8
_MARGIN_DEVIATIONS = 1.645  # in a 90% margin of error, as the US census defines it


def without_codes(margins: Floats) -> Floats:
    """Margins of error, with NaN for the census's codes, such as -222222222."""
    return np.where(margins < _LEAST_CODE, np.nan, margins)


def standard_errors(margin: Any, values: pd.DataFrame) -> Floats:
    """The standard error of each of the `values`, from a user's `margin`; 0 with none."""
    if margin is None:
        return np.zeros(values.shape)
    margins = as_numbers(pd.DataFrame(margin), Option("margin"))
    if margins.shape != values.shape:
        message = "{} needs a number for each figure of each area: {:,} by {}."
        raise GeoKNNError(message, Option("margin"), *values.shape)
    table = pd.DataFrame(without_codes(margins))
    wrong = ((table < 0) | np.isinf(table)).any(axis=1).to_numpy()
    refuse_rows(wrong, "The margin", "is negative or infinite", "Give its size, or leave it empty.")
    lacking = table.isna().to_numpy() & values.notna().to_numpy()
    notify("Figures with no margin of error, given the median one: {count}.", lacking.sum())
    return table.fillna(table.median()).fillna(0).to_numpy() / _MARGIN_DEVIATIONS
