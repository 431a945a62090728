"""The scale on which a surface is smooth, and the bounds that its values keep within."""

from typing import NamedTuple

import numpy as np

from geoknn.areas.options import Options
from geoknn.columns import Floats, refuse_rows

_MARGIN = 0.05
_MARGIN_WITH_ATTRIBUTES = 5.0


class Limits(NamedTuple):
    """A range that estimates move freely in, and the room on each side up to the bounds."""

    least: float
    most: float
    below: float
    above: float

    def apply(self, values: Floats) -> tuple[Floats, Floats]:
        """Values within the bounds, and the slope of that mapping.

        Past the free range, values level off toward the bound and never reach it, so no
        patch of a map is flat, and positive data stays positive. With no room, they are clipped.
        """
        limited, slopes = values.clip(self.least, self.most), np.ones(len(values))
        for rows, room in ((values < self.least, self.below), (values > self.most, self.above)):
            excess = values[rows] - limited[rows]
            kept = 1 / (1 + np.abs(excess) / room) if room else 0.0
            limited[rows] += kept * excess
            slopes[rows] = kept**2
        return limited, slopes


def limits_for(values: Floats, options: Options, *, attributes: bool) -> Limits:
    """The limits for areas' values, which are NaN where they lend nothing."""
    bounds, density = options.bounds, options.kind == "count"
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    if isinstance(bounds, str):
        # Households differ far more than districts do, and attributes can tell them apart.
        margin = (most - least) * (_MARGIN_WITH_ATTRIBUTES if attributes else _MARGIN)
        low, high = least - margin, most + margin
        if least >= 0:
            whole = np.inf if density or most > 100 else 1 if most <= 1 else 100
            low, high = max(low, 0), min(high, whole)
        if attributes:
            least, most = (least + 2 * low) / 3, (most + 2 * high) / 3
    else:
        given_low, given_high = (None, None) if bounds is None else bounds
        low = (0 if density else -np.inf) if given_low is None else given_low
        high = np.inf if given_high is None else given_high
        refuse_rows(
            (values < low) | (values > high),
            f"The value is outside the bounds ({low:g}, {high:g})",
            "Correct it, or widen the bounds.",
        )
    return Limits(least, most, least - low, high - most)


class Link(NamedTuple):
    """From values to levels, which add up: by a change of units, or else by logarithms."""

    origin: float
    unit: float
    logarithmic: bool

    def levels(self, values: Floats) -> Floats:
        """The level of each value."""
        scaled = (values - self.origin) / self.unit
        return np.log(scaled) if self.logarithmic else scaled

    def values(self, levels: Floats) -> tuple[Floats, Floats | float]:
        """The value at each level, and the slope of that mapping."""
        if not self.logarithmic:
            return self.origin + self.unit * levels, self.unit
        scaled = self.unit * np.exp(np.minimum(levels, 50))
        return self.origin + scaled, scaled


def candidate_links(values: Floats) -> list[Link]:
    """The plain link and, for values that are never negative, the logarithmic one.

    Both have the same mean log slope over the values, so their likelihoods can be compared.
    """
    if values.min() < 0 or values.min() == values.max():
        return [Link(values.mean(), np.ptp(values) or 1.0, False)]
    # Shifted a little if values come near 0, where a logarithm would magnify their noise.
    origin = min(values.min() - 0.1 * values.mean(), 0)
    unit = np.exp(np.log(values - origin).mean())
    return [Link(values.mean(), unit, False), Link(origin, unit, True)]
