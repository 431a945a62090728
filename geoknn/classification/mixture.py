"""Gaussian kernels on labelled rows, summed quickly however crowded they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geoknn.arrays import Flags, Floats, Integers
from geoknn.neighbors._kernels.densities import Kernels, new_kernels, score_kernels
from geoknn.neighbors._kernels.likelihoods import Posteriors
from geoknn.neighbors.positions import Positions, sweep

_CELL = 0.4  # bandwidths across a cell whose rows are summarised together
_OFF_GRID = 0.37  # keeps cell edges away from round coordinates, where rounding would decide
_TRUSTED = 2.0  # bandwidths from a summary within which it is as good as its rows
_SIGMA_POINTS = np.sqrt(2) * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


@dataclass(frozen=True)
class Mixture:
    """Labelled rows with nothing missing, and the width of the kernel on each."""

    positions: Positions
    is_coded: Flags  # for each attribute
    labels: Integers
    shares: Floats  # each row's part of its class
    priors: Floats
    bandwidths: Floats  # the place's in metres, then each attribute's in its own unit

    def posteriors(self, places: Positions, *wanted: str, leave_out: bool = False) -> Posteriors:
        """Score the places. With `leave_out`, rows at the very position asked for do not count."""
        results = Posteriors.new(places.size, len(self.priors), *wanted)
        if leave_out or self._summary is None:
            self._score(self._kernels, places, results, leave_out)
        elif (far := self._score(self._summary, places, results) > _TRUSTED).any():
            again = results.take(far)
            self._score(self._kernels, places.take(far), again)
            for part, exact in zip(results, again, strict=True):
                part[far[: len(part)]] = exact
        return results

    def log_sums(self, places: Positions) -> Floats:
        """The log of each class's mean kernel, (n, classes), where a kernel peaks at 1."""
        classes = (self._of_class(label, self.shares) for label in range(len(self.priors)))
        return -np.hstack([each.posteriors(places, "costs").costs for each in classes])

    def nearest(self, places: Positions) -> Floats:
        """The distance in bandwidths to each class's nearest row, (n, classes)."""
        unused = Posteriors.new(places.size, 1)
        even = np.ones(len(self.labels))
        classes = (self._of_class(label, even) for label in range(len(self.priors)))
        return np.column_stack([self._score(each._kernels, places, unused) for each in classes])

    def _score(
        self, kernels: Kernels, places: Positions, results: Posteriors, leave_out: bool = False
    ) -> Floats:
        """Fill in the results, and give the bandwidths from each place to its strongest kernel."""
        attributes = places.attributes * self._rates
        distances = np.empty(places.size)

        def work(rows: Integers, points: Floats) -> None:
            points[:, 3:] = attributes[rows]  # with NaN where they are missing
            score_kernels(kernels, self.bandwidths[0], leave_out, points, rows, results, distances)

        sweep(places.with_attributes(np.nan_to_num(attributes)), kernels.tree, work)
        return distances

    def _of_class(self, label: int, shares: Floats) -> Mixture:
        rows = np.flatnonzero(self.labels == label)
        alone = np.zeros_like(rows), shares[rows], np.ones(1)
        return Mixture(self.positions.take(rows), self.is_coded, *alone, self.bandwidths)

    @cached_property
    def _rates(self) -> Floats:
        """The metres that a unit of each attribute is worth, if the kernels are to be round."""
        return self.bandwidths[0] / self.bandwidths[1:]

    @cached_property
    def _caps(self) -> Floats:
        return np.append(np.full(3, np.inf), np.where(self.is_coded, self._rates, np.inf))

    def _rows(self) -> tuple[Floats, Integers, Floats]:
        weights = self.shares * self.priors[self.labels]
        used = weights > 0
        points = self.positions.with_attributes(self.positions.attributes * self._rates).points()
        return points[used], self.labels[used], weights[used]

    @cached_property
    def _kernels(self) -> Kernels:
        points, labels, weights = self._rows()
        return new_kernels(points, self._caps, labels, weights)

    @cached_property
    def _summary(self) -> Kernels | None:
        """The kernels, with the rows of a class in a crowded cell replaced by four sigma points."""
        points, labels, weights = self._rows()
        cells = np.floor(points[:, :3] / (_CELL * self.bandwidths[0]) + _OFF_GRID)
        keys = pd.DataFrame(np.column_stack([labels, cells, points[:, 3:]]))
        cell = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        crowded = np.bincount(cell)[cell] > 2 * len(_SIGMA_POINTS)
        if 4 * crowded.sum() < len(cell):
            return None
        rows = np.flatnonzero(crowded)[np.argsort(cell[crowded])]
        starts = np.flatnonzero(np.diff(cell[rows], prepend=-1))
        places, masses = _sigma_points(points[rows, :3], weights[rows], starts)
        kept = np.append(np.repeat(rows[starts], len(_SIGMA_POINTS)), np.flatnonzero(~crowded))
        points = points[kept]
        weights = weights[kept]
        points[: len(places), :3] = places
        weights[: len(places)] = masses
        return new_kernels(points, self._caps, labels[kept], weights)


def _sigma_points(places: Floats, weights: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """For each run of places, four with the same total weight, mean and covariance."""
    masses = np.add.reduceat(weights, starts)
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(places)))
    shares = (weights / masses[run])[:, None]
    means = np.add.reduceat(shares * places, starts)
    apart = places - means[run]
    covariances = np.add.reduceat((shares * apart)[:, None] * apart[:, :, None], starts)
    variances, axes = np.linalg.eigh(covariances)
    spans = axes[:, :, 1:] * np.sqrt(variances[:, None, 1:].clip(0))
    spread = means[:, None] + _SIGMA_POINTS @ spans.transpose(0, 2, 1)
    return spread.reshape(-1, 3), np.repeat(masses / len(_SIGMA_POINTS), len(_SIGMA_POINTS))
