"""A label at any place, by the weighted vote of the rows nearest to it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from geoknn.columns import Floats
from geoknn.distance.attributes import Categories
from geoknn.distance.metric import Metric
from geoknn.distance.objectives import SoftMean
from geoknn.errors import notices_once
from geoknn.places import Coordinates, Places
from geoknn.points.base import PlaceClassifier, as_targets, spread_over
from geoknn.points.methods import Mean
from geoknn.points.neighbours import NeighboursEstimator
from geoknn.points.sampling import FEWEST_TO_LEARN, JUDGING_ROWS, K_CHOICES, Sample, best_k
from geoknn.points.votes import Ballots

_CLASSES_THAT_PLACE_LEVELS = 3


class GeoKNNClassifier(PlaceClassifier, NeighboursEstimator):
    """k-nearest-neighbour classification on geodesic distance, mixed with attribute distance.

    The parameters are `GeoKNNRegressor`'s, less `method` and `target`. Of labels with equal votes,
    the first in sorted order wins. With no X, each method answers for the fitted rows, each left
    out of its own vote.

    Examples
    --------
    >>> model = GeoKNNClassifier(1).fit([[2.35, 48.86], [4.84, 45.76]], ["Paris", "Lyon"])
    >>> model.predict([[2.13, 48.80]]).tolist()
    ['Paris']
    """

    def __init__(
        self,
        n_neighbors: int | Literal["auto"] = "auto",
        *,
        kernel: str = "smooth",
        power: float = 2,
        scales: str | Mapping[Any, float] = "learn",
        attribute_metric: str = "euclidean",
        categories: Categories = None,
        attributes: Sequence[Hashable] | None = None,
        coordinates: Coordinates = "auto",
        crs: Any = None,
        max_distance: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.kernel = kernel
        self.power = power
        self.scales = scales
        self.attribute_metric = attribute_metric
        self.categories = categories
        self.attributes = attributes
        self.coordinates = coordinates
        self.crs = crs
        self.max_distance = max_distance
        self.n_jobs = n_jobs

    @notices_once()
    def fit(self, X: Places, y: Any, sample_weight: Any = None) -> Self:
        """Index the rows, and learn the scales and k unless the options fix them."""
        self.check_options()
        self.training_ = self._take_labelled_rows(X, y, sample_weight, self.categories)
        labels = self.training_.targets
        self._rows_given, sample = len(as_targets(y)), Sample(self.training_)
        self._sample, weighting = sample, self._given_weighting()
        self._space = sample.space(self._given_metric() or self._learn_metric(sample), self.n_jobs)
        self._ballots = Ballots(self._space, labels, len(self.classes_))
        self.n_neighbors_ = weighting.k or best_k(
            lambda k: self._ballots.error(sample.judges[:JUDGING_ROWS], weighting._replace(k=k)),
            K_CHOICES,
            len(labels),
        )
        self._weighting = weighting._replace(k=self.n_neighbors_)
        return self

    def predict(self, X: Places | None = None) -> np.ndarray:
        """The labels (n,), None where there is none."""
        return self.predict_with_probability(X)[0]

    @notices_once()
    def predict_with_probability(self, X: Places | None = None) -> tuple[np.ndarray, Floats]:
        """The labels, and each one's share of the vote: both (n,)."""
        asked, admitted = self._ask_or_leave_out(X)
        winners, shares = self._ballots.winners(asked, self._weighting)
        return self._labels(winners, admitted), spread_over(admitted, shares)

    @notices_once()
    def predict_proba(self, X: Places | None = None) -> Floats:
        """Each class's share of the vote, with shape (n, classes)."""
        asked, admitted = self._ask_or_leave_out(X)
        return spread_over(admitted, self._ballots.shares(asked, self._weighting))

    @notices_once()
    def explain(self, X: Places | None = None) -> pd.DataFrame:
        """The voters for each place, nearest first. A label's weights sum to its probability.

        The columns are `place` and `row` (positions in X and in the fitted X), `metres`, the mixed
        `distance`, `weight` and `label`.
        """
        table = self._comparables(*self._ask_or_leave_out(X), Mean(self._weighting))
        rows = table["row"].to_numpy()
        labels = self.classes_[self.training_.targets[rows]]
        return table.drop(columns="trend").assign(row=self.training_.rows[rows], label=labels)

    def errors_by_k(self) -> pd.DataFrame:
        """The leave-one-out share of wrong labels, and the Brier score, for a range of k."""
        ks, rows = self._trial_ks_and_rows()
        errors = {}
        for k in ks:
            weighting = self._weighting._replace(k=k)
            wrong = self._ballots.winners(rows, weighting)[0] != self.training_.targets[rows]
            share = np.average(wrong, weights=self.training_.weights[rows])
            errors[k] = {"wrong": share, "brier": self._ballots.error(rows, weighting)}
        return pd.DataFrame(errors).T.rename_axis(index="k", columns="Leave-one-out error")

    def _learn_metric(self, sample: Sample) -> Metric:
        labels = self.training_.targets
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_CLASSES_THAT_PLACE_LEVELS]
        memberships = labels[:, None] == commonest[: max(len(self.classes_) - 1, 1)]
        learner = sample.learner(self.schema_.attributes, memberships * 1.0, None, self.n_jobs)
        if len(labels) >= FEWEST_TO_LEARN:
            learner.descend(SoftMean(labels=True), sample.for_learning(labels), 240)
        return learner.metric()
