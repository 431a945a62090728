"""Counting neighbours' votes, with no places × classes array unless one is asked for."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array, vstack

from geoknn.columns import Floats, Integers
from geoknn.neighbors.leaders import leaders
from geoknn.neighbors.sites import Sites, Weighting
from geoknn.points.methods import Values
from geoknn.points.space import Asked, Combine, Found, Space


class Ballots:
    """The fitted rows' labels, as each site's split of its vote among the classes."""

    def __init__(self, space: Space, labels: Integers, classes: int) -> None:
        self.space, self.labels, self.classes = space, Values(labels), classes

    def shares(self, asked: Asked, weighting: Weighting) -> Floats:
        """Every class's share of the vote, with shape (n, classes)."""
        return self._count(asked, weighting, lambda *both: _tally(*both).toarray(), self.classes)

    def winners(self, asked: Asked, weighting: Weighting) -> tuple[Integers, Floats]:
        """The class with the most votes, and its share."""

        def read(found: Found, splits: csr_array) -> Floats:
            block = found.block
            by_site = splits.indptr, splits.indices, splits.data
            return leaders(block.starts, block.sites, block.weights, *by_site, self.classes)

        winners, shares = self._count(asked, weighting, read, 2).T
        return winners.astype(np.int64), np.ascontiguousarray(shares)

    def error(self, rows: Integers, weighting: Weighting) -> float:
        """The leave-one-out Brier score, which unlike accuracy rewards honest probabilities."""

        def read(found: Found, splits: csr_array) -> Floats:
            shares, own = _tally(found, splits), self.labels.rows[rows[found.places]]
            right = shares[np.arange(len(own)), own]
            return (shares.power(2).sum(axis=1) - 2 * right + 1)[:, None]

        scores = self._count(rows, weighting, read, 1)[:, 0]
        return float(np.average(scores, weights=self.space.weights[rows]))

    def _count(
        self,
        asked: Asked,
        weighting: Weighting,
        read: Callable[[Found, csr_array], Floats],
        width: int,
    ) -> Floats:
        def prepare(sites: Sites, left_out: bool) -> Combine:
            splits = self.labels.summary(left_out, sites, partial(self._splits, sites, left_out))
            return lambda found: read(found, splits)

        return self.space.gather(asked, weighting, prepare, width)

    def _splits(self, sites: Sites, left_out: bool) -> csr_array:
        labels, rows = self.labels.rows, np.arange(len(sites.weights))
        votes = csr_array((sites.weights, (sites.site_of_row, labels)), (len(sites), self.classes))
        if left_out:
            own = csr_array((sites.weights, (rows, labels)), (len(rows), self.classes))
            sharing = sites.stand_ins.rows
            votes = vstack([votes, abs(votes[sites.site_of_row[sharing]] - own[sharing])], "csr")
        votes.data /= votes.sum(axis=1).repeat(np.diff(votes.indptr))
        return votes


def _tally(found: Found, splits: csr_array) -> csr_array:
    return found.block.matrix(splits.shape[0]) @ splits
