"""What a place's neighbours are like, as features for another model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from geoknn.arrays import Floats, Integers, unmasked
from geoknn.base import all_or_nothing, entry_point
from geoknn.classification.knn import GeoKNNClassifier
from geoknn.errors import GeoKNNError, Option
from geoknn.features.attributes import Categories
from geoknn.features.groups import distinct_rows, joined
from geoknn.features.schema import as_table, as_targets
from geoknn.features.training import FOLDS
from geoknn.geometry.places import Coordinates, Places
from geoknn.metric.index import MetricIndex
from geoknn.metric.metric import SCALES
from geoknn.neighbors.index import NeighborBlock, Query, Weighting
from geoknn.neighbors.sites import RowValues
from geoknn.points.domain import TOO_FAR
from geoknn.regression.estimator import GeoKNNRegressor
from geoknn.saving.models import Savable, model_from, record_of_model
from geoknn.saving.records import Record
from geoknn.validation import check_choice, check_count

_MOST_CLASSES = 200  # each is a column at every k


@dataclass(eq=False, repr=False)
class NeighborFeatures(TransformerMixin, Savable, BaseEstimator):
    """Describe each place's neighbours, as features for another model.

    At each k it gives the neighbours' weighted ``mean`` and their ``spread`` (standard deviation)
    or, for labels, each one's ``share``. Then comes ``distance``: the mean metres to the k nearest
    fitted places other than the place itself, which says how sparse the data is there.

    Parameters
    ----------
    n_neighbors : int or sequence of int, default=10
        One k or several. With fewer fitted rows than that, all are used.
    attributes : sequence of column names, optional
        Columns in which neighbours should also be alike. By default they are found by location
        alone, and other columns are passed over; with no places, by every column.
    target_type : {"auto", "numbers", "labels"}, default="auto"
        "auto" takes text, booleans and categories for labels. Say "labels" for numbered classes.
    kernel : {"smooth", "uniform", "distance", "gaussian"}, default="smooth"
        How a neighbour's weight falls with distance.
    scales : {"standard", "minmax", "none"} or mapping, default="standard"
        What the attributes are worth, as in `GeoKNNRegressor`. They are never learned, since
        that would let the targets into the features.
    categories : str or mapping, optional
        How to read categorical columns, as in `GeoKNNRegressor`.
    coordinates : "auto", pair of column names, or None, default="auto"
        Where the places are in a table. None is for data that has no places.
    crs : optional
        The CRS of places that carry none. By default they are WGS84 degrees.
    n_jobs : int, default=-1
        Threads.

    Attributes
    ----------
    classes_ : ndarray or None
        The labels, if the target holds labels.

    Notes
    -----
    ``fit(X, y).transform(X)`` is not ``fit_transform(X, y)``. Use the second for the rows that the
    next model learns from, as a pipeline does: there each row is left out with its group, so that
    no feature holds its own target. Where over five rows share a spot, the mean of the others would
    still give a row's own value away, so there a fifth of them are left out at a time.

    References
    ----------
    Micci-Barreca, D. (2001). A preprocessing scheme for high-cardinality categorical attributes
    in classification and prediction problems. *SIGKDD Explorations*, 3(1), 27–32.

    Examples
    --------
    >>> places = [[2.35, 48.86], [2.36, 48.86], [2.39, 48.86]]
    >>> features = NeighborFeatures(1).set_output(transform="pandas")
    >>> features.fit_transform(places, [10, 20, 30]).round()
       mean_1  spread_1  distance_1
    0    20.0       0.0       734.0
    1    10.0       0.0       734.0
    2    20.0       0.0      2201.0
    """

    n_neighbors: int | Sequence[int] = 10
    _: KW_ONLY
    attributes: Sequence[Hashable] | None = None
    target_type: str = "auto"
    kernel: str = "smooth"
    scales: str | Mapping[Any, float] = "standard"
    categories: Categories = None
    coordinates: Coordinates = "auto"
    crs: Any = None
    n_jobs: int | None = -1

    _KIND = "neighbor_features"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_neighborhoods" in vars(self)

    @entry_point
    @all_or_nothing
    def fit(self, X: Places, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Index the rows.

        Parameters
        ----------
        X : GeoDataFrame, DataFrame or array
            The places, and any attributes.
        y : array-like of shape (n,)
            Numbers or labels.
        sample_weight : array-like of shape (n,), optional
            Each row's pull.
        groups : array-like of shape (n,), optional
            Rows with the same id count once, and `fit_transform` leaves them out together.

        Returns
        -------
        self
            Fitted.

        Examples
        --------
        >>> NeighborFeatures(1).fit([[2.35, 48.86], [4.84, 45.76]], ["north", "south"]).classes_
        array(['north', 'south'], dtype=object)
        """
        check_choice("target_type", self.target_type, ("auto", "numbers", "labels"))
        ks = list(dict.fromkeys(check_count("n_neighbors", k) for k in _listed(self.n_neighbors)))
        if not isinstance(self.scales, Mapping):
            check_choice("scales", self.scales, [name for name in SCALES if name != "learn"])
        shared = ("attributes", "kernel", "scales", "categories", "coordinates", "crs", "n_jobs")
        options = {name: getattr(self, name) for name in shared}
        if self.attributes is None and self.coordinates is not None:
            options["attributes"] = []
        # The estimator reads the rows, groups them and indexes them. Its own k plays no part.
        model: Any = GeoKNNRegressor(
            1, method="mean", target="identity", outliers="keep", **options
        )
        if self._are_labels(y):
            model = GeoKNNClassifier(1, **options)
        self._keep(model.fit(X, y, sample_weight, groups), ks)
        return self

    @entry_point
    def transform(self, X: Places) -> Floats:
        """Describe the neighbours of new places.

        Parameters
        ----------
        X : GeoDataFrame, DataFrame or array
            Places, with the attributes of the fit.

        Returns
        -------
        ndarray of shape (n, features)
            NaN for a row with no place.

        Examples
        --------
        >>> features = NeighborFeatures(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5])
        >>> features.transform([[2.36, 48.86]]).round()
        array([[ 10.,   0., 734.]])
        """
        self._check_fitted()
        table = as_table(X)
        is_by_position = isinstance(table, np.ndarray) and not self._model._schema.was_named
        if is_by_position and table.shape[1] != self.n_features_in_:
            message = "X has {} features, but NeighborFeatures is expecting {} features as input."
            raise GeoKNNError(message, table.shape[1], self.n_features_in_)
        return self._features(table)

    @entry_point
    def fit_transform(
        self, X: Places, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Floats:
        """Fit, and describe each row's neighbours without that row and its group.

        Parameters
        ----------
        X, y, sample_weight, groups : array-like
            As in `fit`.

        Returns
        -------
        ndarray of shape (n, features)
            NaN for a row with no place.

        Examples
        --------
        >>> NeighborFeatures(1).fit_transform([[2.35, 48.86], [2.36, 48.86]], [10, 5])[:, 0]
        array([ 5., 10.])
        """
        self.fit(X, y, sample_weight, groups)
        # A row with no target or no weight is no neighbour, but it has some.
        return self._features(X, leave_out=np.arange(len(self._model.row_status_)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the features, as in ``mean_10``, ``share_north_10`` and ``distance_50``.

        Parameters
        ----------
        input_features : array-like of str, optional
            Not used, since the names do not depend on those of X.

        Returns
        -------
        ndarray of str
            A name for each column of `transform`.

        Examples
        --------
        >>> NeighborFeatures(1).fit([[2.35, 48.86]], [10]).get_feature_names_out()
        array(['mean_1', 'spread_1', 'distance_1'], dtype=object)
        """
        self._check_fitted()
        shares = () if self.classes_ is None else [f"share_{label}" for label in self.classes_]
        measures = [*(shares or ["mean", "spread"]), "distance"]
        names = [f"{name}_{k}" for k in self._ks for name in measures]
        return np.array(names, dtype=object)

    def _are_labels(self, y: Any) -> bool:
        targets = as_targets(y)
        are_labels = self.target_type == "labels"
        if self.target_type == "auto":
            is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
            inferred = pd.api.types.infer_dtype(targets)
            are_labels = is_categorical or inferred in ("string", "boolean", "interval")
        if are_labels and (count := pd.Series(targets).nunique()) > _MOST_CLASSES:
            message = "y has {:,} labels, past the limit of {}. If it holds numbers, set {}."
            raise GeoKNNError(message, count, _MOST_CLASSES, Option("target_type", "numbers"))
        return are_labels

    def _keep(self, model: Any, ks: list[int]) -> None:
        self._model = model
        self._ks = ks
        self.classes_ = getattr(model, "classes_", None)
        self.n_features_in_ = model.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
        self._neighborhoods = _Neighborhoods(model._index, self.classes_ is not None)

    def _features(self, X: Places, leave_out: Integers | None = None) -> Floats:
        query, status = self._model._query(X, leave_out)
        weightings = [self._model._weighting._replace(k=k) for k in self._ks]
        columns = [self._neighborhoods.describe(query, weighting) for weighting in weightings]
        return unmasked(status < TOO_FAR, np.hstack(columns))

    def _record(self) -> Record:
        return {"k": self._ks, "neighbors": record_of_model(self._model)}

    def _restore(self, record: Record) -> None:
        self._keep(model_from(record["neighbors"]), record["k"])


class _Neighborhoods:
    """Sums up the targets of a place's neighbours in an `index`."""

    def __init__(self, index: MetricIndex, are_labels: bool) -> None:
        self._index = index
        self._are_labels = are_labels
        targets = index.training.targets
        self._centre = np.median(targets)  # so that the squares keep their digits
        centred = targets - self._centre
        columns = np.eye(targets.max() + 1)[targets] if are_labels else np.c_[centred, centred**2]
        self._values = RowValues(columns)

    def describe(self, query: Query, weighting: Weighting) -> Floats:
        """The features at one k."""
        index = self._index if query.exclude is None else self._cross_fitted
        k = min(weighting.k, len(index.training))
        width = self._values.rows.shape[1]
        targets = index.gather(query, weighting._replace(k=k), self._summary, width)
        # The smooth kernel counts places and not rows. One more, in case one is the place itself.
        distances = partial(_mean_distance, k=k, tie=index.tie)
        return np.hstack([targets, index.gather(query, Weighting(k + 1, "smooth"), distances, 1)])

    def _summary(self, block: NeighborBlock) -> Floats:
        means = block.matrix() @ self._values.by_site(block.sites)
        if self._are_labels:
            return means
        first, second = means.T
        return np.column_stack([first + self._centre, np.sqrt((second - first**2).clip(0))])

    @cached_property
    def _cross_fitted(self) -> MetricIndex:
        """The index, with each crowded spot's rows in a few groups, as folds."""
        training = self._index.training
        site = self._index.sites.site_of_row
        is_crowded = np.bincount(site)[site] > FOLDS
        if not is_crowded.any():
            return self._index
        fold = distinct_rows(site, training.random_folds(FOLDS))
        together = np.where(is_crowded, fold, len(site) + np.arange(len(site)))
        regrouped = replace(training, groups=joined(training.groups, together))
        return MetricIndex(regrouped, self._index.metric)


def _mean_distance(block: NeighborBlock, k: int, tie: float) -> Floats:
    """For each place, to the k nearest of its neighbours that are not on it; 0 if none is."""
    distances = block.distance[np.lexsort((block.distance, block.owners()))]
    is_apart = distances > tie
    rank = pd.Series(is_apart).groupby(block.owners()).cumsum().to_numpy()
    counted = (is_apart & (rank <= k)).astype(np.float64)
    return (block.sums(distances * counted) / block.sums(counted).clip(1))[:, None]


def _listed(n_neighbors: Any) -> list[Any]:
    return list(n_neighbors) if np.ndim(n_neighbors) == 1 and len(n_neighbors) else [n_neighbors]
