"""What the four classifiers share: labels as codes, and every form of prediction."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target

from geoknn.arrays import Flags, Floats, Integers, unmasked
from geoknn.base import Band, Footprint, entry_point
from geoknn.classification.labels import notify_of_amounts, notify_of_spellings
from geoknn.classification.polygons import LabelledPolygons
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.features.schema import as_targets
from geoknn.geometry.places import Places, geometries_of
from geoknn.geometry.polygons import is_polygon, repaired
from geoknn.io.frames import taking_frames
from geoknn.neighbors.index import Query
from geoknn.neighbors.polygons import PolygonIndex
from geoknn.points.domain import EXTRAPOLATED, OK, TOO_FAR
from geoknn.points.estimator import PointEstimator
from geoknn.saving.records import Record


class PointClassifier(ClassifierMixin, PointEstimator):
    """An estimator on points whose targets are labels. A *code* is a position in `classes_`."""

    @entry_point
    def predict(self, X: Places | None = None) -> np.ndarray:
        """Give each place its likeliest label. A tie goes to the first of `classes_`.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes. `GeoKNNClassifier` also takes None, for the fitted
            rows, each left out of its own vote.

        Returns
        -------
        ndarray of shape (n,)
            The labels, with None where there is none.

        Examples
        --------
        >>> from geoknn import GeoKNNClassifier
        >>> model = GeoKNNClassifier(3, kernel="uniform").fit([[0, 0], [1, 0], [2, 0]], list("aab"))
        >>> model.predict([[1, 1]]).tolist()
        ['a']
        """
        status, codes, _ = self._answers(X, with_probability=False)
        return unmasked(status < TOO_FAR, self.classes_.take(codes), None)

    @entry_point
    def predict_proba(self, X: Places | None = None) -> Floats:
        """Give the probability of each label at each place.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes. `GeoKNNClassifier` also takes None, for the fitted
            rows, each left out of its own vote.

        Returns
        -------
        ndarray of shape (n, classes)
            A column for each of `classes_`, with NaN where there is no estimate.

        Examples
        --------
        >>> from geoknn import GeoKNNClassifier
        >>> model = GeoKNNClassifier(3, kernel="uniform").fit([[0, 0], [1, 0], [2, 0]], list("aab"))
        >>> model.predict_proba([[1, 1]]).round(2)
        array([[0.67, 0.33]])
        """
        return self._for_each_row(X, self._shares_of_labels)

    @entry_point
    def predict_with_probability(self, X: Places | None = None) -> tuple[np.ndarray, Floats]:
        """Give each place its label and that label's probability, with no larger array held.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes. `GeoKNNClassifier` also takes None, for the fitted
            rows, each left out of its own vote.

        Returns
        -------
        labels : ndarray of shape (n,)
            None where there is no estimate.
        probabilities : ndarray of shape (n,)
            NaN where there is no estimate.

        Examples
        --------
        >>> from geoknn import GeoKNNClassifier
        >>> model = GeoKNNClassifier(3, kernel="uniform").fit([[0, 0], [1, 0], [2, 0]], list("aab"))
        >>> labels, probabilities = model.predict_with_probability([[1, 1]])
        >>> labels.tolist(), probabilities.round(2)
        (['a'], array([0.67]))
        """
        status, codes, probabilities = self._answers(X)
        mask = status < TOO_FAR
        return unmasked(mask, self.classes_.take(codes), None), unmasked(mask, probabilities)

    @entry_point
    def predict_frame(
        self, X: Places | None = None, interval: float | None = None, *, leave_out: Any = None
    ) -> pd.DataFrame:
        """Label each place, and say how far to trust it.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes. `GeoKNNClassifier` also takes None, for the fitted
            rows, each left out of its own vote.
        interval : None
            A label has no interval.
        leave_out : array-like of shape (n,), optional
            For each row of X, a row of the fitted X to leave out with its group, or -1. See
            `find_rows`. For `GeoKNNClassifier` alone.

        Returns
        -------
        DataFrame
            With X's index: `estimate`, `status` and `probability`. The status is "ok",
            "extrapolated", "too_far", "no_place" or, with no X, "no_value".

        Examples
        --------
        >>> from geoknn import GeoKNNClassifier
        >>> model = GeoKNNClassifier(3, kernel="uniform").fit([[0, 0], [1, 0], [2, 0]], list("aab"))
        >>> model.predict_frame([[1, 0.1]]).round(2)
          estimate status  probability
        0        a     ok         0.67
        """
        self._check_no_interval(interval)
        status, codes, probabilities = self._answers(X, leave_out)
        mask = status < TOO_FAR
        # A nullable type, so that a place with no label does not turn whole numbers into floats.
        classes = pd.Series(self.classes_).convert_dtypes().array
        labels = classes.take(unmasked(mask, codes, -1), allow_fill=True)
        return self._frame(X, status, labels, probability=unmasked(mask, probabilities))

    @taking_frames
    def score(self, X: Places, y: Any, sample_weight: Any = None) -> float:
        """Measure the share of right labels, among the rows that have a label and get one.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes.
        y : array-like of shape (n,)
            Their true labels.
        sample_weight : array-like of shape (n,), optional
            How much each counts.

        Returns
        -------
        float
            From 0 to 1.

        Examples
        --------
        >>> from geoknn import GeoKNNClassifier
        >>> model = GeoKNNClassifier(3, kernel="uniform").fit([[0, 0], [1, 0], [2, 0]], list("aab"))
        >>> model.score([[0, 0], [2, 0]], ["a", "b"])
        0.5
        """
        return self._score("accuracy_score", X, as_targets(y), sample_weight)

    @abstractmethod
    def _fit_classes(self) -> None:
        """Learn from `training_`, whose targets are now codes."""

    @abstractmethod
    def _classes_record(self) -> Record:
        """The record of what `_fit_classes` learned."""

    @abstractmethod
    def _restore_classes(self, learned: Record) -> None:
        """In place of `_fit_classes`, take what it learned from a record."""

    @abstractmethod
    def _winners(self, query: Query, with_probability: bool = True) -> tuple[Integers, Floats]:
        """Each place's likeliest code and, if it is wanted, that code's probability."""

    @abstractmethod
    def _probabilities(self, query: Query) -> Floats:
        """Every class's probability, with shape (n, classes)."""

    def _as_targets(self, y: Any) -> np.ndarray:
        return as_targets(y)

    def _fit(self, X: Places) -> None:
        self._code_labels()
        notify_of_spellings(self.classes_)
        notify_of_amounts(self.classes_, self.training_)
        self._fit_classes()
        shapes = None if self.coordinates is None else geometries_of(X, self.crs)
        self._polygons = None
        if shapes is not None and is_polygon(shapes).any():
            polygons = repaired(shapes.iloc[self.training_.rows])
            if not shapely.is_empty(polygons).all():
                self._polygons = LabelledPolygons(polygons, self.training_)

    def _learned(self) -> Record:
        return self._classes_record() | {"polygons": self._polygons and self._polygons.index.shapes}

    def _restore_learned(self, learned: Record) -> None:
        self._code_labels()
        self._restore_classes(learned)
        shapes = learned["polygons"]
        self._polygons = None if shapes is None else LabelledPolygons(shapes, self.training_)

    def _code_labels(self) -> None:
        """Set `classes_`, and turn the targets of `training_` into codes."""
        codes, classes = pd.factorize(self.training_.targets, sort=True)
        if classes.dtype == object:
            classes = pd.Index(classes).infer_objects().to_numpy()
        is_float = classes.dtype.kind == "f"
        if is_float and (np.isinf(classes).any() or type_of_target(classes) == "continuous"):
            raise GeoKNNError(
                "Unknown label type: the labels are continuous. "
                "For numbers, use GeoKNNRegressor or the command geoknn predict."
            )
        self.classes_ = classes
        self.training_ = replace(self.training_, targets=codes)

    def _bands(self) -> list[Band]:
        return [Band("label", labels=list(map(str, self.classes_))), Band("probability")]

    def _shapes(self) -> np.ndarray:
        points = super()._shapes()
        if not self._polygons:
            return points
        polygons = self._polygons.index.shapes
        return np.where(shapely.is_empty(polygons), points, polygons)

    def _footprint(self) -> Footprint:
        footprint = super()._footprint()
        if not self._polygons:
            return footprint
        polygons = np.full(len(footprint.lon), shapely.Polygon())
        polygons[~np.isnan(footprint.lon)] = self._polygons.index.shapes
        return footprint._replace(polygons=polygons)

    def _covered(self) -> PolygonIndex | None:
        return self._polygons.index if self._polygons else None

    def _answers(
        self, X: Places | None, leave_out: Any = None, with_probability: bool = True
    ) -> tuple[np.ndarray, Integers, Floats]:
        """The status of each row of X; and the code and probability of those that get a label."""
        query, status = self._query(X, leave_out)
        codes, probabilities, is_outside = self._labelled(query, with_probability)
        if is_outside is not None and self._domain.max_distance is None:
            is_guess = unmasked(status < TOO_FAR, is_outside, False) & (status == OK)
            status[is_guess] = EXTRAPOLATED
            message = (
                "Places in none of the labelled polygons, whose labels are extrapolations: "
                "{count}. To leave far ones without a label, set {}."
            )
            notify(message, is_guess.sum(), Option("max_distance"))
        return status, codes, probabilities

    def _labelled(
        self, query: Query, with_probability: bool = True
    ) -> tuple[Integers, Floats, Flags | None]:
        """`_winners`, except that a place in a labelled polygon surely has that label.

        If there are polygons, the third result is which places are well outside them all.
        """
        codes, probabilities = self._winners(query, with_probability)
        if not self._polygons:
            return codes, probabilities, None
        metres, rows = self._polygons.holders(query)
        codes = np.where(rows < 0, codes, self.training_.targets[rows])
        if with_probability:
            probabilities = np.where(rows < 0, probabilities, 1)
        return codes, probabilities, metres > self._polygons.reach

    def _shares_of_labels(self, query: Query) -> Floats:
        """`_probabilities`, with the same exception."""
        shares = self._probabilities(query)
        if self._polygons:
            _, rows = self._polygons.holders(query)
            shares[rows >= 0] = 0
            shares[rows >= 0, self.training_.targets[rows[rows >= 0]]] = 1
        return shares

    def _predict_bands(self, query: Query) -> Floats:
        return np.column_stack(self._labelled(query)[:2])
