"""What the classifiers that model each class's density share: priors, and forms of prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from geoknn.columns import Flags, Floats, as_values
from geoknn.errors import GeoKNNError, notices_once, sample_of
from geoknn.neighbors.likelihoods import Votes
from geoknn.neighbors.positions import Positions
from geoknn.places import Places
from geoknn.points.base import PlaceClassifier, Training, spread_over


class GenerativeClassifier(PlaceClassifier):
    """A classifier that gives each place the class with the greatest prior × likelihood."""

    training_: Training

    def predict(self, X: Places) -> np.ndarray:
        """The likeliest label of each row, (n,). A tie goes to the first of `classes_`."""
        votes, admitted = self._votes(X)
        return self._labels(votes.codes, admitted)

    def predict_proba(self, X: Places) -> Floats:
        """The probability of each of `classes_` at each row, (n, classes)."""
        votes, admitted = self._votes(X, "probabilities")
        return spread_over(admitted, votes.probabilities)

    def predict_with_probability(self, X: Places) -> tuple[np.ndarray, Floats]:
        """Each row's label and that label's probability, both (n,), with no larger array held."""
        votes, admitted = self._votes(X, "chances")
        return self._labels(votes.codes, admitted), spread_over(admitted, votes.chances)

    def _judge(self, asked: Positions, votes: Votes) -> None:
        """Fill in the votes for positions that all have a place."""
        raise NotImplementedError

    def _votes(self, X: Places, *wanted: str) -> tuple[Votes, Flags]:
        asked, admitted = self._admit(X)
        votes = Votes.new(asked.size, len(self.classes_), *wanted)
        self._judge(asked, votes)
        return votes, admitted

    @notices_once()
    def _admit(self, X: Places) -> tuple[Positions, Flags]:
        """The positions in X that get an estimate, and which rows those are."""
        asked, admitted = self._ask(X)
        return asked if admitted.all() else asked.take(admitted), admitted

    def _priors(self, priors: Any) -> Floats:
        """The classes' priors, summing to 1: as given, or else their shares of the weight."""
        shares: np.ndarray
        if priors is None:
            shares = np.bincount(self.training_.targets, self.training_.weights)
        elif isinstance(priors, str) and priors == "uniform":
            shares = np.ones(len(self.classes_))
        else:
            if isinstance(priors, Mapping | pd.Series):
                if missing := [label for label in self.classes_ if label not in priors]:
                    raise GeoKNNError(f"priors leaves out {sample_of(missing)}. Give every label.")
                priors = [priors[label] for label in self.classes_]
            if np.shape(priors) != self.classes_.shape:
                raise GeoKNNError(
                    "priors must be None, 'uniform', a mapping from label to number, or one number "
                    f"for each of {sample_of(self.classes_)} in that order."
                )
            shares = as_values(priors, len(self.classes_), "priors")
        if not (shares >= 0).all() or not shares.any():
            raise GeoKNNError(f"priors must be 0 or more, and not all 0, not {sample_of(shares)}.")
        return shares / shares.sum()
