"""The scale on which a target is smoothed, and the bounds that its estimates keep within."""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats

_LARGEST_LOG = 600  # its exponential is finite, with room to multiply


class TargetScale(NamedTuple):
    """The link function ``z = (f(y - shift) - origin) / unit``, where f is the log or nothing."""

    is_log: bool = False
    origin: float = 0.0
    unit: float = 1.0
    shift: float = 0.0

    @classmethod
    def standardising(cls, y: Floats, is_log: bool) -> TargetScale:
        """The scale on which these values have a mean of 0 and a standard deviation of 1."""
        z = cls(is_log).transform(y)
        return cls(is_log, float(z.mean()), float(z.std()) if np.ptp(z) else 1.0)

    @property
    def name(self) -> str:
        """The scale as the `target` option names it."""
        return "log" if self.is_log else "identity"

    def transform(self, y: Floats) -> Floats:
        """From the user's units to this scale."""
        return ((np.log(y - self.shift) if self.is_log else y) - self.origin) / self.unit

    def inverse(self, z: Floats) -> Floats:
        """Back to the user's units."""
        if self.origin or self.unit != 1:
            z = z * self.unit + self.origin
        return np.exp(np.minimum(z, _LARGEST_LOG)) + self.shift if self.is_log else z

    def slope(self, y: Floats) -> Floats | float:
        """The derivative of `inverse` where it gives `y`."""
        return (y - self.shift) * self.unit if self.is_log else self.unit


class Bounds(NamedTuple):
    """A range that estimates move freely in, and the room beyond each end of it."""

    low: float
    high: float
    below: float = 0.0
    above: float = 0.0

    def apply(self, values: Floats) -> tuple[Floats, Floats]:
        """Values within the bounds, and the slope of that mapping.

        Past the free range, values level off toward the end of the room and never reach it, so no
        patch of a map is flat, and positive data stays positive. With no room, they are clipped.
        """
        bounded = values.clip(self.low, self.high)
        slopes = np.ones(values.shape)
        if (bounded == values).all():
            return bounded, slopes
        for rows, room in ((values < self.low, self.below), (values > self.high, self.above)):
            excess = values[rows] - bounded[rows]
            kept = 1 / (1 + np.abs(excess) / room) if room else 0.0
            bounded[rows] += kept * excess
            slopes[rows] = kept**2
        return bounded, slopes
