"""The range of each attribute among the fitted rows, and how far other rows lie beyond it."""

import numpy as np

from geoknn.arrays import Floats
from geoknn.features.attributes import Attribute

YEAR = 365.25  # days

_MARGIN = 0.05  # of the range: a new row often sets a record by less than this
_YEARS_MARGIN = (0.25, 1.0)  # for dates, the margin is half their span, within these limits
_FARTHEST = 3.0  # any farther is no different
_STRAY_SHARE = 0.01  # the most values at each end that can be strays


class AttributeRanges:
    """Measures numbers in widths of their range, as logs if they are positive, and dates in years.

    Attributes
    ----------
    low, high : (attributes,), NaN for categories. Stray values are outside them.
    dated : (attributes,), which are dates.
    margins : (attributes,), the `excess` past which an estimate is an extrapolation.
    sale_date : the position of the sale's date, or None.
    """

    def __init__(self, attributes: list[Attribute], values: Floats) -> None:
        self.attributes = attributes
        is_date = [each.kind == "date" and each.since is None for each in attributes]
        self.dated = np.array(is_date, dtype=bool)
        self.low, self.high = np.full((2, len(attributes)), np.nan)
        self.sale_date = None
        for i, column in enumerate(values.T):
            if not attributes[i].is_coded and len(known := column[~np.isnan(column)]):
                self.low[i], self.high[i] = _range_without_strays(known, self.dated[i])
                self.sale_date = i if attributes[i].dates_the_sale else self.sale_date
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


def _range_without_strays(values: Floats, are_days: bool) -> tuple[float, float]:
    """The least and the most, less a few that a wide gap cuts off, such as a mistyped year."""
    values = np.sort(values)
    tail = min(int(_STRAY_SHARE * len(values)) + 1, len(values) // 10)
    is_logged = values[0] > 0 and not are_days
    straight = np.log(values) if is_logged else values
    gaps = np.diff(straight)
    width = straight[-1 - tail] - straight[tail]
    if not (tail and width):
        return values[0], values[-1]
    if are_days:  # which are about evenly spread, where numbers thin out toward their ends
        widest = max(width * max(0.1, 10 / np.count_nonzero(gaps)), YEAR / 4)
    else:
        widest = width * (1 if is_logged else 5)
    below, above = (np.flatnonzero(end > widest) for end in (gaps[:tail], gaps[::-1][:tail]))
    return values[below.max(initial=-1) + 1], values[-2 - above.max(initial=-1)]
