"""A label at any place, by the weighted vote of the rows nearest to it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from geoknn.arrays import Floats, Integers
from geoknn.base import entry_point
from geoknn.classification.base import PointClassifier
from geoknn.geometry.places import Places
from geoknn.metric.index import MetricIndex
from geoknn.metric.learning import FEWEST_TO_LEARN, Learner
from geoknn.metric.metric import Metric
from geoknn.metric.objectives import SoftMeanError
from geoknn.neighbors._kernels.voting import winning_classes
from geoknn.neighbors.index import NeighborBlock, Query
from geoknn.neighbors.sites import RowValues, Sites
from geoknn.points.comparables import list_neighbors
from geoknn.points.knn import K_CHOICES, VALIDATION_ROWS, KNNEstimator, best_k
from geoknn.saving.records import Record

_ENCODING_CLASSES = 3  # each adds an axis for every categorical column, and axes slow the search
_STEPS = 240  # of gradient descent on the scales


class GeoKNNClassifier(PointClassifier, KNNEstimator):
    """k-nearest-neighbour classification on geodesic distance, mixed with attribute distance.

    Parameters
    ----------
    n_neighbors : int or "auto", default "auto"
        "auto" chooses by leave-one-out error.
    attributes : list of column names, optional
        By default, every column of X that is not a coordinate. ``[]`` is location alone.
    coordinates : "auto", (str, str) or None, default "auto"
        The east and north columns of a DataFrame. None is for data with no places.
    crs : pyproj.CRS or its input, optional
        The CRS of places that carry none. By default, WGS84.
    max_distance : float, optional
        A place farther than this many metres from every fitted place gets no estimate.
    n_jobs : int, default -1
        Threads to use; -1 is every core.
    kernel : {"smooth", "uniform", "distance", "gaussian"}, default "smooth"
        How weight falls with distance. "smooth" gives a surface with no jumps.
    power : float, default 2
        For the "distance" kernel, weights are ``1 / distance ** power``.
    scales : {"learn", "standard", "minmax", "none"} or dict, default "learn"
        What attributes are worth in metres. A dict gives each one's metres per unit.
    attribute_metric : {"euclidean", "manhattan", "cosine"}, default "euclidean"
        The last two need fixed scales.
    categories : "unordered" or dict, optional
        For each column: "learn", "unordered", a list of its categories in order, or a dict from
        category to number.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    n_neighbors_ : int
        What "auto" came to.
    feature_scales_ : DataFrame
        What a typical difference in each attribute is worth in metres.

    Notes
    -----
    A label's probability is ``Σ w [y = label] / Σ w`` over the neighbours, where w is the sample
    weight times the kernel. The scales are learned by neighbourhood components analysis [1]_, and
    k is the one with the least leave-one-out Brier score [2]_, ``Σ (p - [y = label])²``.

    References
    ----------
    .. [1] scikit-learn, "NeighborhoodComponentsAnalysis",
       https://scikit-learn.org/1.0/modules/generated/sklearn.neighbors.NeighborhoodComponentsAnalysis.html
    .. [2] scikit-learn, "brier_score_loss",
       https://scikit-learn.org/1.6/modules/generated/sklearn.metrics.brier_score_loss.html

    Examples
    --------
    >>> model = GeoKNNClassifier(1).fit([[2.35, 48.86], [4.84, 45.76]], ["Paris", "Lyon"])
    >>> model.predict([[2.13, 48.80]]).tolist()
    ['Paris']
    """

    _KIND = "labels_by_neighbors"

    @entry_point
    def explain(self, X: Places | None = None, *, leave_out: Any = None) -> pd.DataFrame:
        """List the voters for each place, nearest first.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like, optional
            The places, with their attributes. By default the fitted rows, each without itself.
        leave_out : array-like of shape (n,), optional
            For each row of X, a row of the fitted X to leave out with its group, or -1. See
            `find_rows`.

        Returns
        -------
        DataFrame
            `place` and `row` (positions in X and in the fitted X), `metres`, the mixed `distance`,
            `weight` and `label`. A label's weights sum to its probability. A place in a labelled
            polygon has that one voter.

        Examples
        --------
        >>> model = GeoKNNClassifier(2, kernel="uniform").fit([[0, 0], [1, 0]], ["a", "b"])
        >>> model.explain([[0.4, 0]])[["row", "weight", "label"]]
           row  weight label
        0    0     0.5     a
        1    1     0.5     b
        """
        query, status = self._query(X, leave_out)
        nothing = RowValues(np.empty((len(self.training_), 0)))
        table, *_ = list_neighbors(
            self._index, query, self._weighting, lambda b: b.weight[:, None], 1, nothing
        )
        if self._polygons:
            metres, rows = self._polygons.holders(query)
            held = pd.DataFrame({"row": rows, "metres": metres, "distance": metres, "weight": 1.0})
            held = held[rows >= 0].reset_index(names="place")
            table = pd.concat([table[rows[table["place"]] < 0], held])
            table = table.sort_values("place", kind="stable", ignore_index=True)
        table["label"] = self.classes_[self.training_.targets[table["row"]]]
        return self._renumbered(table, status)

    def _fit_classes(self) -> None:
        self._group_repeats()
        weighting = self._given_weighting()
        index = MetricIndex(self.training_, self._given_metric() or self._learned_metric())
        self._labels = RowValues(self.training_.targets)
        self._keep(index, weighting)
        if not weighting.k:
            rows = self.training_.validation_rows[:VALIDATION_ROWS]
            most = self.training_.fewest_others
            k = best_k(lambda k: self._brier_score(rows, k), K_CHOICES, most)
            self._keep(index, weighting._replace(k=k))

    def _classes_record(self) -> Record:
        return self._search_record()

    def _restore_classes(self, learned: Record) -> None:
        self._restore_search(learned)
        self._labels = RowValues(self.training_.targets)

    def _learned_metric(self) -> Metric:
        labels = self.training_.targets
        commonest = np.argsort(-np.bincount(labels), kind="stable")
        # The last class says nothing that the others do not.
        encoding = commonest[: np.clip(len(self.classes_) - 1, 1, _ENCODING_CLASSES)]
        learner = Learner(self.training_, (labels[:, None] == encoding).astype(np.float64))
        if self.training_.group_count >= FEWEST_TO_LEARN:
            learner.descend(SoftMeanError(labels=True), labels, _STEPS)
        return learner.metric()

    def _winners(
        self, query: Query, with_probability: bool = True, k: int = 0
    ) -> tuple[Integers, Floats]:
        def count(block: NeighborBlock) -> Floats:
            votes = self._labels.by_site(block.sites, _votes_by_site)
            by_site = votes.indptr, votes.indices, votes.data
            by_place = block.starts, block.site, block.weight
            return winning_classes(*by_place, *by_site, len(self.classes_))

        weighting = self._weighting._replace(k=k or self.n_neighbors_)
        codes, shares = self._index.gather(query, weighting, count, 2).T
        return codes.astype(np.int64), np.ascontiguousarray(shares)

    def _probabilities(self, query: Query) -> Floats:
        width = len(self.classes_)
        return self._index.gather(
            query, self._weighting, lambda b: self._shares(b).toarray(), width
        )

    def _errors(self, rows: Integers, k: int) -> dict[str, float]:
        training = self.training_
        wrong = self._winners(training.leave_one_out(rows), k=k)[0] != training.targets[rows]
        share = float(np.average(wrong, weights=training.weights[rows]))
        return {"wrong": share, "brier": self._brier_score(rows, k)}

    def _brier_score(self, rows: Integers, k: int) -> float:
        """The leave-one-out Brier score, which unlike accuracy rewards honest probabilities."""

        def score(block: NeighborBlock) -> Floats:
            shares = self._shares(block)
            own = self._labels.rows[block.query.exclude]
            right = shares[np.arange(len(own)), own]
            return (shares.power(2).sum(axis=1) - 2 * right + 1)[:, None]

        query = self.training_.leave_one_out(rows)
        scores = self._index.gather(query, self._weighting._replace(k=k), score, 1)[:, 0]
        return float(np.average(scores, weights=self.training_.weights[rows]))

    def _shares(self, block: NeighborBlock) -> csr_array:
        """Each class's share of each place's vote. Sparse, as classes can be thousands."""
        return block.matrix() @ self._labels.by_site(block.sites, _votes_by_site)


def _votes_by_site(sites: Sites, labels: Integers) -> csr_array:
    """How each site splits its vote among the classes, as (sites, classes)."""
    rows = np.arange(len(labels))
    ballots = csr_array((sites.weights, (rows, labels)))
    votes = csr_array((sites.weights, (sites.site_of_row, labels)))
    if len(remainders := np.arange(votes.shape[0], len(sites))):
        which, removed = sites.removed_from(remainders)
        lacking = csr_array((np.ones(len(which)), (which, removed)), (len(remainders), len(rows)))
        votes = vstack([votes, abs(votes[sites.whole(remainders)] - lacking @ ballots)], "csr")
    votes.data /= votes.sum(axis=1).repeat(np.diff(votes.indptr))
    return votes
