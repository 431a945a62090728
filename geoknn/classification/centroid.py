"""The nearest-centre classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from geoknn.arrays import Floats
from geoknn.classification import moments
from geoknn.classification.normals import NO_PLANES, NormalClassifier, Normals
from geoknn.classification.planes import planes_over
from geoknn.columns import find_column
from geoknn.errors import GeoKNNError, Option
from geoknn.geometry.crs import GEOD
from geoknn.neighbors.positions import Positions
from geoknn.validation import as_values, check_choice


@dataclass(eq=False, repr=False, kw_only=True)
class CentroidClassifier(NormalClassifier):
    """Give each place the label of the nearest class centre.

    Parameters
    ----------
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
    scales : "standard", "none" or dict, default "standard"
        The metres that one unit of each attribute is worth. "standard" makes one standard
        deviation of it worth one of the places (worth 1, with no places); "none" is 1 for all.
        A dict overrides "standard" for the columns that it names.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    centres_ : DataFrame
        Each label's longitude and latitude.
    means_ : DataFrame
        Each label's mean of the numeric attributes that vary.

    Notes
    -----
    The label is that of the nearest centroid [1]_. Probabilities are those of equally likely
    classes that share one round spread: in proportion to ``exp(-d² / 2σ²)``, where σ² is the pooled
    variance within classes on one axis.

    References
    ----------
    .. [1] scikit-learn, "NearestCentroid",
       https://scikit-learn.org/0.24/modules/generated/sklearn.neighbors.NearestCentroid.html

    Examples
    --------
    >>> places = [[179.0, -17.0], [-179.0, -17.0], [170.0, -20.0], [172.0, -20.0]]
    >>> model = CentroidClassifier().fit(places, ["east", "east", "west", "west"])
    >>> model.centres_.longitude.abs().round().tolist()
    [180.0, 171.0]
    >>> model.predict([[178.0, -18.0]]).tolist()
    ['east']
    """

    scales: str | Mapping[Any, float] = "standard"

    _KIND = "labels_by_centroid"
    _STORED: ClassVar = {
        "squared_metres_per_unit": "_rates",
        "squared_category_distances": "_category_distances2",
    }

    def _fit_classes(self) -> None:
        training = self.training_
        columns = moments.VaryingColumns.of(training)
        points = moments.points_with(training, columns.numbers)
        means, covariances = moments.class_moments(points, training)
        self._describe_classes(columns, means[:, :3], means[:, 3:])
        means[:, :3] = planes_over(means[:, :3])[:, 0]  # from inside the Earth to its surface

        overall = moments.overall_variances(points, training.weights)
        categories = [moments.category_shares(training, column) for column in columns.coded]
        scales = self._metres_per_unit(columns, overall, [shares for _, shares in categories])
        self._rates = np.append(np.ones(3), scales[columns.numbers]) ** 2
        # The squared distance from a category's indicator to the class's mean indicator, halved.
        self._category_distances2 = [
            (1 - 2 * shares + np.square(shares).sum(axis=0)) / 2 * scales[column] ** 2
            for column, (shares, _) in zip(columns.coded, categories, strict=True)
        ]

        within = moments.variances_of(moments.pooled(covariances, training), 3)
        variance = self._round_variance(within, overall)
        used = slice(0 if training.positions.has_places else 3, None)
        shared = np.tile(np.diag(variance / self._rates[used]), (len(means), 1, 1))
        costs = [distances2 / (2 * variance) for distances2 in self._category_distances2]
        priors = self._checked_priors("uniform")
        self._normals = Normals(columns, NO_PLANES, means[:, used], shared, priors, costs)

    def _distances(self, places: Positions) -> Floats:
        columns = self._normals.columns
        squares = np.zeros((places.size, len(self.classes_)))
        for axis, column in enumerate(columns.numbers):
            apart = places.attributes[:, column, None] - self.means_.to_numpy()[:, axis]
            squares += np.nan_to_num(apart) ** 2 * self._rates[3 + axis]
        for column, table in zip(columns.coded, self._category_distances2, strict=True):
            known = ~np.isnan(codes := places.attributes[:, column])
            squares[known] += table[codes[known].astype(int)]
        if places.has_places:
            ends: Any = places.lon[:, None], places.lat[:, None], *self.centres_.to_numpy().T
            ends = np.broadcast_arrays(*ends)
            squares += GEOD.inv(*ends)[2] ** 2
        return np.sqrt(squares)

    def _round_variance(self, within: Floats, overall: Floats) -> float:
        """The one variance, in square metres, that every class has on every axis."""
        if not (axes := len(self.axes_)):
            return 1.0
        totals = np.vstack([within, overall])[:, -axes:] @ self._rates[-axes:]
        return moments.regularised(totals[:1, None, None], totals[1:], 0).item() / axes

    def _metres_per_unit(
        self, columns: moments.VaryingColumns, overall: Floats, shares: list[Floats]
    ) -> Floats:
        """What a unit of each attribute, or a change of its category, is worth."""
        names = self.attributes_
        given = self.scales
        scales = np.ones(len(names))
        if given != "none":
            variances = np.append(overall[3:], [(1 - np.square(each).sum()) / 2 for each in shares])
            scales[np.concatenate(columns)] = np.sqrt(overall[0] / variances)
        if not isinstance(given, Mapping):
            check_choice("scales", given, ("standard", "none"))
            return scales
        rates = as_values(list(given.values()), len(given), Option("scales"))
        if not (rates > 0).all():
            message = "{} must be above 0. To drop a column, list the {} to keep."
            raise GeoKNNError(message, Option("scales"), Option("attributes"))
        scales[[names.index(find_column(names, name)) for name in given]] = rates
        return scales
