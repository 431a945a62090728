"""One normal distribution for each class, asked about rows that may have gaps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geoknn.classes.generative import GenerativeClassifier
from geoknn.classes.moments import Columns, level_shares
from geoknn.classes.planes import lonlat_over
from geoknn.columns import Flags, Floats, Integers
from geoknn.neighbors.blocks import in_blocks
from geoknn.neighbors.likelihoods import Gaussians, Votes, vote
from geoknn.neighbors.positions import Positions
from geoknn.places import Places
from geoknn.points.base import spread_over

_BLOCK = 1 << 14  # places whose points stay in the processor's cache


@dataclass(frozen=True)
class Normals:
    """The place and the numbers are jointly normal; each coded column adds a cost of its own.

    The axes are east and north on `planes`, or Earth-centred x, y and z if there are no planes, or
    neither for data with no places; then the numbers. A gap leaves its axis out for that row.
    """

    columns: Columns
    planes: Floats  # (0, 1 or classes, 4, 3)
    means: Floats  # (classes, axes)
    covariances: Floats  # (classes, axes, axes)
    priors: Floats
    level_costs: list[Floats]  # (levels, classes) for each coded column

    def judge(self, asked: Positions, votes: Votes, n_jobs: int | None, bare: bool = False) -> None:
        """Fill in the votes. With `bare`, a cost is only half the squared Mahalanobis distance."""

        def work(block: slice) -> None:
            for first in range(block.start, block.stop, _BLOCK):
                points = self._points(asked.take(slice(first, min(first + _BLOCK, block.stop))))
                numbers = points[:, 3 : 3 + len(self.columns.numbers)]
                patterns = _by_gaps(np.isnan(numbers))
                numbers[np.isnan(numbers)] = 0
                for gaps, rows in patterns:
                    model = self._without(gaps) if gaps.any() else self._complete
                    if bare:
                        model = model._replace(
                            offsets=np.zeros_like(model.offsets), level_costs=0 * model.level_costs
                        )
                    vote(model, points[rows] if len(patterns) > 1 else points, rows + first, votes)

        in_blocks(work, asked.size, n_jobs, _BLOCK)

    @cached_property
    def _complete(self) -> Gaussians:
        return self._without(np.zeros(len(self.columns.numbers), dtype=bool))

    def _without(self, gaps: Flags) -> Gaussians:
        """The classes' distributions over the axes that are not gaps."""
        classes, width = len(self.priors), 3 + len(gaps)
        unused = width - self.means.shape[1]
        kept = np.flatnonzero(np.append(np.ones(3 - unused, dtype=bool), ~gaps))
        roots = np.linalg.cholesky(self.covariances[:, kept[:, None], kept])
        means, whitening = np.zeros((classes, width)), np.zeros((classes, width, width))
        means[:, unused:] = self.means
        whitening[:, unused + kept[:, None], unused + kept] = np.linalg.inv(roots)
        offsets = np.log(np.sqrt(2 * np.pi) * np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        with np.errstate(divide="ignore"):
            offsets -= np.log(self.priors)
        return Gaussians(self.planes, means, whitening, offsets, self._level_table)

    @cached_property
    def _level_table(self) -> Floats:
        """A row of zeros for gaps, then every column's levels."""
        return np.vstack([np.zeros(len(self.priors)), *self.level_costs])

    def _points(self, asked: Positions) -> Floats:
        if asked.attributes is None:
            return asked.points()
        starts = np.cumsum([1, *map(len, self.level_costs)])[:-1]
        levels = np.nan_to_num(asked.attributes[:, self.columns.coded] + starts)
        values = np.hstack([asked.attributes[:, self.columns.numbers], levels])
        return asked._replace(attributes=values).points()


class NormalClassifier(GenerativeClassifier):
    """What the centroid and Gaussian classifiers share."""

    _normals: Normals

    def log_likelihood(self, X: Places) -> Floats:
        """The log of each class's density at each row, (n, classes), before the priors."""
        asked, admitted = self._admit(X)
        votes = Votes.new(asked.size, len(self.classes_), "costs")
        replace(self._normals, priors=np.ones(len(self.classes_))).judge(asked, votes, self.n_jobs)
        return spread_over(admitted, -votes.costs)

    def _judge(self, asked: Positions, votes: Votes) -> None:
        self._normals.judge(asked, votes, self.n_jobs)

    def _take_classes(self, X: Places, y: Any, sample_weight: Any) -> tuple[Columns, Floats]:
        """Keep the rows. Returns the columns in use, and each row's point and numbers."""
        self.training_ = self._take_labelled_rows(X, y, sample_weight)
        points = self.training_.positions.points()
        columns = Columns.of(self.schema_.attributes, points[:, 3:])
        names = [self.schema_.names[column] for column in columns.numbers]
        self.axes_ = ["east", "north"] * self.schema_.has_places + names
        return columns, points[:, [0, 1, 2, *(3 + columns.numbers)]]

    def _keep_centres(self, points: Floats, numbers: Floats) -> None:
        index = pd.Index(self.classes_, name="label")
        self.means_ = pd.DataFrame(numbers, index, self.axes_[2 * self.schema_.has_places :])
        lon, lat = lonlat_over(points if self.schema_.has_places else points * np.nan)
        self.centres_ = pd.DataFrame({"longitude": lon, "latitude": lat}, index)

    def _level_shares(self, columns: Columns) -> list[tuple[Floats, Floats]]:
        values = self.training_.positions.attributes
        if values is None:
            return []
        return [level_shares(values[:, column], self.training_) for column in columns.coded]


def _by_gaps(gaps: Flags) -> list[tuple[Flags, Integers]]:
    """Each pattern of gaps, with the rows that have it."""
    if not gaps.any():
        return [(gaps[0], np.arange(len(gaps)))]
    order = np.lexsort(np.packbits(gaps, axis=1).T)
    changes = np.flatnonzero(np.diff(gaps[order], axis=0).any(axis=1)) + 1
    return [(gaps[rows[0]], rows) for rows in np.split(order, changes)]
