"""One normal distribution for each class, asked about rows that may have gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoknn.columns import Flags, Floats, Integers
from geoknn.neighbors.blocks import in_blocks
from geoknn.neighbors.likelihoods import Gaussians, Votes, vote
from geoknn.neighbors.positions import Positions
from geoknn.points.moments import Columns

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
                for gaps, rows in _by_gaps(np.isnan(points[:, 3 : self._complete.first_level])):
                    model = self._without(gaps) if gaps.any() else self._complete
                    if bare:
                        zero = {name: np.zeros_like(getattr(model, name)) for name in _EXTRAS}
                        model = model._replace(**zero)
                    vote(
                        model,
                        points if len(rows) == len(points) else points[rows],
                        rows + first,
                        votes,
                    )

        in_blocks(work, asked.size, n_jobs, _BLOCK)

    @cached_property
    def _complete(self) -> Gaussians:
        return self._without(np.zeros(len(self.columns.numbers), dtype=bool))

    def _without(self, gaps: Flags) -> Gaussians:
        """The classes' distributions over the axes that are not gaps."""
        place_axes = self.means.shape[1] - len(gaps)
        kept = np.flatnonzero(np.append(np.ones(place_axes, dtype=bool), ~gaps))
        roots = np.linalg.cholesky(self.covariances[:, kept[:, None], kept])
        offsets = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        with np.errstate(divide="ignore"):
            offsets += len(kept) / 2 * np.log(2 * np.pi) - np.log(self.priors)
        return Gaussians(
            self.planes,
            kept + 3 - place_axes,
            self.means.take(kept, axis=1),
            np.linalg.inv(roots),
            offsets,
            self._level_table,
            3 + len(gaps),
        )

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


_EXTRAS = ("offsets", "level_costs")


def _by_gaps(gaps: Flags) -> list[tuple[Flags, Integers]]:
    """Each pattern of gaps, with the rows that have it."""
    if not gaps.any():
        return [(gaps[0], np.arange(len(gaps)))]
    order = np.lexsort(np.packbits(gaps, axis=1).T)
    changes = np.flatnonzero(np.diff(gaps[order], axis=0).any(axis=1)) + 1
    return [(gaps[rows[0]], rows) for rows in np.split(order, changes)]
