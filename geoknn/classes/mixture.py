"""Gaussian kernels on labelled rows, summed quickly however crowded they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geoknn.columns import Flags, Floats, Integers
from geoknn.neighbors.densities import Kernels, new_kernels, vote
from geoknn.neighbors.likelihoods import Votes
from geoknn.neighbors.positions import Positions

_CELL = 0.4  # bandwidths across a cell whose rows are summarised together
_TRUSTED = 2.0  # bandwidths from a summary within which it stands in for its rows
_STAND_INS = np.sqrt(2) * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


@dataclass(frozen=True)
class Mixture:
    """Rows with no gaps. Their attributes, and those asked about, are an array even if empty."""

    positions: Positions
    is_coded: Flags  # for each attribute
    labels: Integers
    shares: Floats  # each row's part of its class
    priors: Floats
    bandwidths: Floats  # the place's in metres, then each attribute's in its own unit

    def judge(
        self, asked: Positions, votes: Votes, n_jobs: int | None, leave_out: bool = False
    ) -> None:
        """Fill in the votes. With `leave_out`, rows at the very position asked for do not count."""
        asked = self._rounded(asked)
        if leave_out or self._summary is None:
            vote(self._kernels, asked, self.bandwidths[0], votes, n_jobs, leave_out)
            return
        far = vote(self._summary, asked, self.bandwidths[0], votes, n_jobs) > _TRUSTED
        if far.any():
            again = votes.take(far)
            vote(self._kernels, asked.take(far), self.bandwidths[0], again, n_jobs)
            for part, exact in zip(votes, again, strict=True):
                part[far[: len(part)]] = exact

    def log_sums(self, asked: Positions, n_jobs: int | None) -> Floats:
        """The log of each class's mean kernel, (n, classes), where a kernel peaks at 1."""
        sums = np.empty((asked.size, len(self.priors)))
        for label in range(len(self.priors)):
            votes = Votes.new(asked.size, 1, "costs")
            self._of_class(label, self.shares).judge(asked, votes, n_jobs)
            sums[:, label] = -votes.costs[:, 0]
        return sums

    def nearest(self, asked: Positions, n_jobs: int | None) -> Floats:
        """The distance in bandwidths to each class's nearest row, (n, classes)."""
        asked, votes = self._rounded(asked), Votes.new(asked.size, 1)
        even = np.ones(len(self.labels))
        each = (self._of_class(label, even)._kernels for label in range(len(self.priors)))
        return np.column_stack(
            [vote(kernels, asked, self.bandwidths[0], votes, n_jobs) for kernels in each]
        )

    def _of_class(self, label: int, shares: Floats) -> "Mixture":
        rows = np.flatnonzero(self.labels == label)
        alone = np.zeros_like(rows), shares[rows], np.ones(1)
        return Mixture(self.positions.take(rows), self.is_coded, *alone, self.bandwidths)

    def _rounded(self, asked: Positions) -> Positions:
        """Positions with their attributes in metres, so that the kernels are round."""
        return asked._replace(attributes=np.asarray(asked.attributes) * self._rates)

    @cached_property
    def _rates(self) -> Floats:
        return self.bandwidths[0] / self.bandwidths[1:]

    @cached_property
    def _caps(self) -> Floats:
        return np.append(np.full(3, np.inf), np.where(self.is_coded, self._rates, np.inf))

    def _rows(self) -> tuple[Floats, Integers, Floats]:
        weights = self.shares * self.priors[self.labels]
        used = weights > 0
        return self._rounded(self.positions).points()[used], self.labels[used], weights[used]

    @cached_property
    def _kernels(self) -> Kernels:
        points, labels, weights = self._rows()
        return new_kernels(points, self._caps, labels, weights)

    @cached_property
    def _summary(self) -> Kernels | None:
        """The kernels, with the rows of a class in a crowded cell replaced by four stand-ins."""
        points, labels, weights = self._rows()
        cells = np.floor(points[:, :3] / (_CELL * self.bandwidths[0]) + 0.37)
        keys = pd.DataFrame(np.column_stack([labels, cells, points[:, 3:]]))
        cell = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        crowded = np.bincount(cell)[cell] > 2 * len(_STAND_INS)
        if 4 * crowded.sum() < len(cell):
            return None
        rows = np.flatnonzero(crowded)[np.argsort(cell[crowded])]
        starts = np.flatnonzero(np.diff(cell[rows], prepend=-1))
        places, masses = _stand_ins(points[rows, :3], weights[rows], starts)
        kept = np.append(np.repeat(rows[starts], len(_STAND_INS)), np.flatnonzero(~crowded))
        points, weights = points[kept], weights[kept]
        points[: len(places), :3], weights[: len(places)] = places, masses
        return new_kernels(points, self._caps, labels[kept], weights)


def _stand_ins(places: Floats, weights: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """For each run of places, four with the same total weight, mean and covariance."""
    masses = np.add.reduceat(weights, starts)
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(places)))
    shares = (weights / masses[run])[:, None]
    means = np.add.reduceat(shares * places, starts)
    apart = places - means[run]
    variances, axes = np.linalg.eigh(
        np.add.reduceat((shares * apart)[:, None] * apart[:, :, None], starts)
    )
    spans = axes[:, :, 1:] * np.sqrt(variances[:, None, 1:].clip(0))
    spread = means[:, None] + _STAND_INS @ spans.transpose(0, 2, 1)
    return spread.reshape(-1, 3), np.repeat(masses / len(_STAND_INS), len(_STAND_INS))
