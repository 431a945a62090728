"""Gaussian classes scored eight places at a time, and posteriors from any model's costs.

A *cost* is minus the logarithm of a probability or a density.
"""

import math
from typing import NamedTuple

import numpy as np

from geoknn.arrays import Flags, Floats, Integers

from .compiling import inlined, kernel
from .geodesy import Point
from .lanes import LANES, Lanes, decay, load, minimum, new_lanes, splat, sqrt, store, where

_TIE = 1e-9  # between costs, as a share: above what rounding leaves in Earth-centred coordinates
_LARGEST = 1e300  # a distance that overflows counts as this, so that costs can still be compared


class Gaussians(NamedTuple):
    """Each class's cost: half a squared Mahalanobis distance, an offset, and its categories' costs.

    A point is Earth-centred x, y and z, then numbers, then rows of `category_costs`. A plane turns
    its y and z into east and north. An axis that does not count has only zeros in `whitening`,
    and x is correlated with nothing.
    """

    planes: Floats  # (0, 1 or classes, 4, 3): origin, east, north and up
    means: Floats  # (classes, 3 + numbers)
    whitening: Floats  # (classes, 3 + numbers, 3 + numbers), lower triangular
    offsets: Floats  # (classes,)
    category_costs: Floats  # (categories, classes)


class Posteriors(NamedTuple):
    """Where a job's results go. An empty array is not wanted, and is not computed."""

    codes: Integers  # (n,): the winning class
    confidences: Floats  # (n,): its probability
    probabilities: Floats  # (n, classes)
    costs: Floats  # (n, classes): minus the log of prior × likelihood

    @classmethod
    def new(cls, size: int, classes: int, *wanted: str) -> Posteriors:
        """Room for the codes and for the other results named."""
        confidences, probabilities, costs = (size * (name in wanted) for name in cls._fields[1:])
        tables = np.empty((probabilities, classes)), np.empty((costs, classes))
        return cls(np.empty(size, dtype=np.int64), np.empty(confidences), *tables)

    def take(self, rows: slice | Flags) -> Posteriors:
        """Some of the rows."""
        parts: list[np.ndarray] = [part[rows] if len(part) else part for part in self]
        return Posteriors(*parts)


def score_gaussians(model: Gaussians, points: Floats, rows: Integers, results: Posteriors) -> None:
    """Score `points`, and write the results into the given rows of `results`."""
    memory = new_lanes(points.shape[1]), new_lanes(len(model.offsets) + 2)
    _score(model, points, rows, results, *memory)


@kernel
def _score(
    model: Gaussians,
    points: Floats,
    rows: Integers,
    results: Posteriors,
    packet: Floats,
    costs: Floats,
) -> None:
    planes, means, whitening, offsets, category_costs = model
    for first in range(0, len(points), LANES):
        for axis in range(points.shape[1]):
            for lane in range(LANES):
                packet[axis, lane] = points[min(first + lane, len(points) - 1), axis]
        place = x, y, z = load(packet, 0), load(packet, 1), load(packet, 2)
        for label in range(len(offsets)):
            if label < len(planes):
                y, z = _flattened(place, planes[label])
            mean, w = means[label], whitening[label]
            # The place's axes are spelt out, which makes location alone three times as fast.
            dx, dy, dz = x - mean[0], y - mean[1], z - mean[2]
            u, v, t = w[0, 0] * dx, w[1, 1] * dy, w[2, 1] * dy + w[2, 2] * dz
            distance2 = u * u + v * v + t * t
            for row in range(3, len(mean)):
                whitened = w[row, 1] * dy + w[row, 2] * dz
                for column in range(3, row + 1):
                    whitened += w[row, column] * (load(packet, column) - mean[column])
                distance2 += whitened * whitened
            distance2 = where(distance2 < _LARGEST, distance2, _LARGEST)
            store(costs, label, offsets[label] + 0.5 * distance2)
        for axis in range(means.shape[1], points.shape[1]):
            for lane in range(LANES):
                for label in range(len(offsets)):
                    costs[label, lane] += category_costs[int(packet[axis, lane]), label]
        normalise(costs, rows[first : first + LANES], results)


@inlined
def _flattened(place: Point, plane: Floats) -> tuple[Lanes, Lanes]:
    """As `geoknn.classification.planes.flattened`."""
    x, y, z = place[0] - plane[0, 0], place[1] - plane[0, 1], place[2] - plane[0, 2]
    east = x * plane[1, 0] + y * plane[1, 1] + z * plane[1, 2] + 1e-15
    north = x * plane[2, 0] + y * plane[2, 1] + z * plane[2, 2]
    stretch = sqrt((x * x + y * y + z * z) / (east * east + north * north))
    return east * stretch, north * stretch


@inlined
def normalise(costs: Floats, rows: Integers, results: Posteriors) -> None:
    """Turn a packet's costs into its posteriors. The last two rows of `costs` are spare."""
    classes = len(costs) - 2
    lowest = splat(math.inf)
    for label in range(classes):
        lowest = minimum(lowest, load(costs, label))
    tied = lowest + _TIE * (1 + abs(lowest))
    winner = splat(0)
    total = splat(0)
    for label in range(classes - 1, -1, -1):
        winner = where(load(costs, label) <= tied, label, winner)
    store(costs, classes, winner)
    for lane in range(len(rows)):
        results.codes[rows[lane]] = int(costs[classes, lane])
        for label in range(classes if len(results.costs) else 0):
            results.costs[rows[lane], label] = costs[label, lane]
    if not (len(results.confidences) or len(results.probabilities)):
        return
    for label in range(classes):
        cost = load(costs, label)
        odds = where(cost <= tied, 1.0, where(cost - lowest < 700, decay(cost - lowest), 0.0))
        store(costs, label, odds)
        total += odds
    store(costs, classes + 1, 1 / total)
    for lane in range(len(rows)):
        if len(results.confidences):
            results.confidences[rows[lane]] = costs[classes + 1, lane]
        for label in range(classes if len(results.probabilities) else 0):
            results.probabilities[rows[lane], label] = costs[label, lane] * costs[classes + 1, lane]
