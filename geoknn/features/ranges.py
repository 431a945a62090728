"""The range of each attribute among the fitted rows, and how far other rows lie beyond it."""

import numpy as np

from geoknn.arrays import Floats
from geoknn.features.attributes import Attribute

YEAR = 365.25  # days

_MARGIN = 0.05  # of the range: a new row often sets a record by less than this
_YEARS_MARGIN = (0.25, 1.0)  # for dates, the margin is half their span, within these limits
_FARTHEST = 10.0  # any farther is no different


class AttributeRanges:
    """Measures numbers in widths of their range, as logs if they are positive, and dates in years.

    Attributes
    ----------
    low, high : (attributes,), NaN for categories. Stray dates are outside them.
    dated : (attributes,), which are dates.
    margins : (attributes,), the `excess` past which an estimate is an extrapolation.
    sale_date : the position of the date whose values are latest, or None.
    """

    def __init__(self, attributes: list[Attribute], values: Floats) -> None:
        self.attributes = attributes
        self.dated = np.array([each.kind == "date" for each in attributes], dtype=bool)
        self.low, self.high = np.full((2, len(attributes)), np.nan)
        medians = {}
        for i, column in enumerate(values.T):
            if attributes[i].is_coded or not len(known := column[~np.isnan(column)]):
                continue
            if self.dated[i]:
                known = usual_days(known)
                medians[i] = np.median(known)
            self.low[i], self.high[i] = known.min(), known.max()
        self.sale_date = max(medians, key=medians.__getitem__, default=None)
        self._logged = (self.low > 0) & ~self.dated
        widths = self._straightened(self.high) - self._straightened(self.low)
        self._units = np.where(self.dated, YEAR, np.where(widths > 0, widths, 1))
        years = np.clip(widths / YEAR / 2, *_YEARS_MARGIN)
        self.margins = np.where(self.dated, years, _MARGIN)

    def moved(self, values: Floats, steps: float) -> Floats:
        """A value for each attribute, raised by so many widths or years."""
        shifts = steps * self._units
        return np.where(self._logged, values * np.exp(shifts * self._logged), values + shifts)

    def holds(self, values: Floats) -> bool:
        """Whether no value is beyond its range."""
        return not ((values < self.low) | (values > self.high)).any()

    def excess(self, values: Floats) -> Floats:
        """How far each value is above its range, or as a negative number how far below."""
        nearest = values.clip(self.low, self.high)
        difference = self._straightened(values) - self._straightened(nearest)
        return np.nan_to_num(difference / self._units).clip(-_FARTHEST, _FARTHEST)

    def _straightened(self, values: Floats) -> Floats:
        return np.where(self._logged, np.log(values.clip(1e-300)), values)


def usual_days(days: Floats) -> Floats:
    """Without dates that are ages from the rest, such as 1900-01-01 or a mistyped year."""
    early = np.quantile(days, 0.05, method="higher")
    late = np.quantile(days, 0.95, method="lower")
    reach = max(late - early, 2 * YEAR)
    return days[(days >= early - reach) & (days <= late + reach)] if late > early else days
