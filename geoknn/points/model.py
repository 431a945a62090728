"""A fitted regression: from neighbours to estimates in the user's units."""

from dataclasses import dataclass

import numpy as np

from geoknn.columns import Floats
from geoknn.points.adjustment import Adjustment
from geoknn.points.methods import Kriging, Linear, Mean, Values
from geoknn.points.space import Asked, Space, in_batches

_PILE_UP = 0.01


@dataclass(frozen=True)
class Target:
    """The scale on which values are combined: the user's own, or standardised, or their logs."""

    values: Values
    is_log: bool = False
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def standardised(cls, y: Floats, is_log: bool) -> "Target":
        """Values with mean 0 and spread 1, which is what learning expects."""
        y = np.log(y) if is_log else y
        origin, unit = float(y.mean()), float(y.std()) if np.ptp(y) else 1.0
        return cls(Values((y - origin) / unit), is_log, origin, unit)

    @property
    def name(self) -> str:
        """The scale as the `target` option names it."""
        return "log" if self.is_log else "identity"

    def restore(self, values: Floats) -> Floats:
        """Back to the user's units."""
        if self.origin or self.unit != 1:
            values = values * self.unit + self.origin
        return np.exp(np.minimum(values, 700)) if self.is_log else values


@dataclass(frozen=True)
class Model:
    """A space, a target and a method, with what tuning has added to them."""

    space: Space
    target: Target
    method: Mean
    bounds: tuple[float, float]
    adjustment: Adjustment | None = None
    factor: float = 1.0  # the mean of logs falls short of the mean

    def estimate(self, asked: Asked) -> Floats:
        """The estimates, with shape (n,)."""
        if self.adjustment is not None:
            return self.describe(asked)[:, 0]
        return self.finish(self.method.estimate(self.space, self.target.values, asked))

    def describe(self, asked: Asked) -> Floats:
        """Columns of the estimate, its neighbours' disagreement, and their mean distance."""
        return in_batches(self._describe, asked)

    def finish(self, combined: Floats) -> Floats:
        """From combined values to estimates."""
        estimates = self.target.restore(combined)
        if isinstance(self.method, Linear | Kriging):
            return np.clip(estimates * self.factor, *self.bounds)
        return estimates

    def _describe(self, asked: Asked) -> Floats:
        described = self.method.describe(self.space, self.target.values, asked)
        shifts = 0.0 if self.adjustment is None else self.adjustment(asked, described)
        described[:, 0] = self.finish(described[:, 0] + shifts)
        return described


def plausible_range(y: Floats) -> tuple[float, float]:
    """How far a slope may carry an estimate: half the range past either end.

    Never past an end at which values pile up, as they do under a cap, nor to the other side of 0.
    """
    low, high = float(y.min()), float(y.max())
    piled = max(_PILE_UP * len(y), 4)
    floor = low if (y == low).sum() > piled else low - (high - low) / 2
    ceiling = high if (y == high).sum() > piled else high + (high - low) / 2
    if low >= 0:
        floor = max(floor, low / 2)
    if high <= 0:
        ceiling = min(ceiling, high / 2)
    return floor, ceiling
