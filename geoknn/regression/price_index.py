"""A price index of constant quality: the same homes, valued by the model in every period."""

import numpy as np
import pandas as pd

from geoknn.errors import GeoKNNError, Option
from geoknn.features.attributes import as_dates, as_days
from geoknn.regression.model import Regression

PERIODS = {"month": "M", "quarter": "Q", "year": "Y"}

_HOMES = 500  # their own traits cancel out between periods, so few are needed
_MOST_PERIODS = 1_200


def price_index(model: Regression, period: str) -> pd.DataFrame:
    """The table that `GeoKNNRegressor.price_index` describes."""
    training = model.index.training
    if (column := training.ranges.sale_date) is None:
        raise GeoKNNError("A price index needs a date among the {}.", Option("attributes"))
    span = np.array([training.ranges.low[column], training.ranges.high[column]])
    periods = pd.period_range(*as_dates(span), freq=PERIODS[period], name="period")
    if len(periods) > _MOST_PERIODS:
        message = "The dates span {:,} periods, and an index holds {:,}. Choose a longer {}."
        raise GeoKNNError(message, len(periods), _MOST_PERIODS, Option("period"))
    edges = np.append(as_days(periods.start_time), as_days(periods[-1:].end_time))
    homes = training.leave_one_out(training.validation_rows[:_HOMES])
    levels = []
    for start, end in zip(edges[:-1].clip(*span), edges[1:].clip(*span), strict=True):
        days = np.linspace(start, end, homes.positions.size)
        estimates = model.predict(homes.with_attribute(column, days))
        levels.append(model.scale.transform(estimates).mean())
    typical = model.scale.inverse(np.array(levels))
    rows = training.validation_rows[: training.group_count]
    return pd.DataFrame(
        {
            "price_index": 100 * typical / typical[0] if typical.min() > 0 else np.nan,
            "typical_value": typical,
            "sales": np.histogram(training.positions.attributes[rows, column], edges)[0],
        },
        periods,
    )
