"""A rising, piecewise-linear transform of each axis, whose steps can be learned."""

import numpy as np
from scipy.special import ndtr, ndtri

from geoknn.arrays import Flags, Floats, Integers
from geoknn.neighbors._kernels.warping import Located, add_to_steps, fill_offsets

Curve = tuple[Floats, Floats]
"""A rising, piecewise-linear function, as its knots and its heights there."""

# Knots are evenly spaced in normal scores, so that the tails get their share of them.
_QUANTILES = np.r_[0, ndtr(np.linspace(-2.8, 2.8, 9)), 1]
KNOTS = len(_QUANTILES)
_MIDDLE = 1.0  # in normal scores, on either side
_FEWEST_TO_EASE = 4  # knots


class Warps:
    """Knots for each axis, and the steps between them that turn its values into normal scores.

    Axes that are `straight` keep their shape, and codes stay one apart. Those that are `dated`
    start straight, since normal scores would set the last few days far apart from all the others.
    """

    def __init__(self, axes: Floats, coded: Flags, dated: Flags, straight: bool) -> None:
        self.knots: list[Floats] = []
        self.steps = np.zeros((axes.shape[1], KNOTS))
        self.bendable = ~coded & (not straight)
        for axis, column in enumerate(np.sort(axes, axis=0).T):
            if coded[axis]:
                knots = heights = column[[0, -1]] if straight else np.array([-1, column[-1] + 1])
            elif straight:
                knots = column[[0, -1]]
                heights = knots / (column.std() or 1)
            elif dated[axis]:
                knots = np.unique(np.linspace(column[0], column[-1], KNOTS))
                heights = knots / (column.std() or 1)
            else:
                knots = np.unique(np.quantile(column, _QUANTILES, method="nearest"))
                ranks = np.searchsorted(column, knots) + np.searchsorted(column, knots, "right")
                heights = _without_stretched_ends(knots, ndtri(ranks / (2 * len(column))))
            self.knots.append(knots)
            self.steps[axis, : len(knots) - 1] = np.diff(heights)

    def locate(self, axes: Floats) -> Located:
        """For each value, its step (as an index into the flattened steps) and how far up it is."""
        along = np.empty(axes.shape)
        for axis, knots in enumerate(self.knots):
            along[:, axis] = np.interp(axes[:, axis], knots, np.arange(len(knots)))
        step = along.astype(np.int64)
        return Located(step + KNOTS * np.arange(len(self.knots)), along - step)

    def curves(self, steps: Floats) -> tuple[Curve, ...]:
        """Each axis's curve, for these steps."""
        pairs = zip(self.knots, _heights(steps), strict=True)
        return tuple((knots, heights[: len(knots)]) for knots, heights in pairs)


def warped_offsets(steps: Floats, located: Located, places: Floats, lists: Integers) -> Floats:
    """For lists of a row and its neighbours, their offsets from it: (rows, neighbours, axes)."""
    offsets = np.empty((len(lists), lists.shape[1] - 1, 3 + len(steps)))
    fill_offsets(located, _heights(steps).ravel(), steps.ravel(), places, lists, offsets)
    return offsets


def step_gradient(
    steps: Floats, located: Located, lists: Integers, by_offset: Floats, pulls: Floats
) -> Floats:
    """Carry derivatives by those offsets, summed with `pulls`, back to the steps' logarithms."""
    landed, partly = np.zeros((2, *steps.shape))
    add_to_steps(located, lists, by_offset, pulls, landed.ravel(), partly.ravel())
    beyond = landed.sum(axis=1, keepdims=True) - landed.cumsum(axis=1)
    return (beyond + partly) * steps


def _without_stretched_ends(knots: Floats, scores: Floats) -> Floats:
    """Normal scores, except that the ends are no steeper than the middle, in values or their logs.

    Where values stop short, as at a cut-off, the last few would be set far from all the others.
    """
    if len(knots) < _FEWEST_TO_EASE:
        return scores
    steps = np.diff(scores)
    first, last = np.searchsorted(scores, [-_MIDDLE, _MIDDLE]).clip([0, 1], len(knots) - 1)
    first = min(first, last - 1)
    limits = np.zeros(len(steps))
    for values in (knots, np.log(knots)) if knots[0] > 0 else (knots,):
        slope = (scores[last] - scores[first]) / (values[last] - values[first])
        limits = np.maximum(limits, slope * np.diff(values))
    limits[first:last] = np.inf
    return np.append(0, np.minimum(steps, limits).cumsum())


def _heights(steps: Floats) -> Floats:
    return steps.cumsum(axis=1) - steps
