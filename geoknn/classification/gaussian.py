"""Classifiers with one normal distribution a class: naive Bayes, LDA and QDA."""

from dataclasses import KW_ONLY, dataclass
from itertools import cycle
from typing import Any, ClassVar

import geopandas as gpd
import numpy as np
import shapely

from geoknn.arrays import Floats
from geoknn.base import check_drawable
from geoknn.classification import moments
from geoknn.classification.normals import NO_PLANES, NormalClassifier, Normals
from geoknn.classification.planes import flattened, lifted, planes_over
from geoknn.geometry.crs import WGS84
from geoknn.geometry.polygons import made_valid
from geoknn.neighbors.positions import Positions
from geoknn.validation import check_choice, check_share

_ONE_PLANE = 2.5e6  # metres from the middle, within which a plane bends lengths by under 2%
_SMOOTHING = 0.02  # how far a class's category shares lean to all rows', so that none is ruled out


@dataclass(eq=False, repr=False)
class GaussianClassifier(NormalClassifier):
    """Model each class as a normal distribution over its place and numeric attributes.

    Parameters
    ----------
    covariance : {"full", "shared", "diagonal"}, default "full"
        A covariance for each class (QDA), one for all (LDA), or independent axes (naive Bayes).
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
    priors : "uniform", dict or array-like of shape (classes,), optional
        By default, each class's share of the weight.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (classes,)
        The labels, sorted, and their prior probabilities.
    centres_ : DataFrame
        Each label's longitude and latitude.
    means_ : DataFrame
        Each label's mean of the numeric attributes that vary.
    axes_ : list
        "east" and "north", in metres, then those attributes.
    covariances_ : ndarray of shape (classes, axes, axes)
        Over those axes.

    Notes
    -----
    A class's probability is in proportion to ``prior × exp(-(x - μ)' Σ⁻¹ (x - μ) / 2) / √det Σ``
    [1]_ [2]_. Places are metres on Lambert's azimuthal equal-area projection. A categorical column
    multiplies that by the category's share of the class.

    References
    ----------
    .. [1] scikit-learn, "Linear and Quadratic Discriminant Analysis", doc/modules/lda_qda.rst in
       https://github.com/scikit-learn/scikit-learn
    .. [2] scikit-learn, "Naive Bayes", doc/modules/naive_bayes.rst in the same repository.

    Examples
    --------
    >>> places = [[2.30, 48.85], [2.31, 48.87], [2.32, 48.84], [2.38, 48.85], [2.39, 48.87]]
    >>> model = GaussianClassifier("shared").fit(places, ["west"] * 3 + ["east"] * 2)
    >>> model.predict([[2.33, 48.86]]).tolist(), model.priors_
    (['west'], array([0.4, 0.6]))
    """

    covariance: str = "full"
    _: KW_ONLY
    priors: Any = None

    _KIND = "labels_by_gaussian"
    _STORED: ClassVar = {"priors": "priors_", "covariances": "covariances_"}

    def ellipses(self, level: float = 0.9) -> gpd.GeoSeries:
        """Outline where each label's distribution lies.

        Parameters
        ----------
        level : float, default 0.9
            The share of the distribution to hold.

        Returns
        -------
        GeoSeries
            A WGS84 polygon for each label. Longitudes run on past ±180, so that an ellipse on the
            antimeridian stays whole.

        Examples
        --------
        >>> places = [[2.30, 48.85], [2.31, 48.87], [2.32, 48.84]]
        >>> ellipses = GaussianClassifier().fit(places, ["west"] * 3).ellipses()
        >>> ellipses["west"].contains(shapely.Point(2.31, 48.85))
        True
        """
        self._check_fitted()
        check_drawable(self, as_surface=False)
        radius = np.sqrt(-2 * np.log1p(-check_share("level", level)))  # the χ² quantile, for 2 axes
        turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        circle = radius * np.column_stack([np.cos(turn), np.sin(turn)])
        roots = np.linalg.cholesky(self.covariances_[:, :2, :2])
        classes = zip(self._normals.means[:, :2], roots, cycle(self._normals.planes))
        rings = [lifted(mean + circle @ root.T, plane) for mean, root, plane in classes]
        shapes = list(map(_enclosed, rings, self.centres_.longitude, strict=True))
        return gpd.GeoSeries(shapes, self.centres_.index, WGS84)

    def _fit_classes(self) -> None:
        check_choice("covariance", self.covariance, ("full", "shared", "diagonal"))
        self.priors_ = self._checked_priors(self.priors)
        training = self.training_
        weights = training.weights
        members = moments.members_of(training)
        columns = moments.VaryingColumns.of(training)
        points = moments.points_with(training, columns.numbers)
        centres = np.array([np.average(points[rows, :3], 0, weights[rows]) for rows in members])
        planes = self._planes(points[:, :3], centres)
        place_axes = 2 if training.positions.has_places else 0
        used = slice(3 - place_axes, None)
        overall = moments.overall_variances(points, weights)[used]
        for plane, rows in zip(cycle(planes), members):
            points[rows, 1:3] = flattened(points[rows, :3], plane)

        means, covariances = moments.class_moments(points[:, used], training)
        if self.covariance == "shared":
            covariances[:] = moments.pooled(covariances, training)
        elif self.covariance == "diagonal":
            covariances *= np.eye(len(overall))
        self.covariances_ = moments.regularised(covariances, overall, place_axes)
        self._describe_classes(columns, centres, means[:, place_axes:])
        categories = (moments.category_shares(training, column) for column in columns.coded)
        costs = [-np.log(shares + _SMOOTHING * (usual - shares)) for shares, usual in categories]
        self._normals = Normals(columns, planes, means, self.covariances_, self.priors_, costs)

    def _distances(self, places: Positions) -> Floats:
        return np.sqrt(2 * self._normals.posteriors(places, "costs", bare=True).costs)

    def _planes(self, points: Floats, centres: Floats) -> Floats:
        """One plane in the middle of the places or, if they are too wide, one at each centre."""
        if not self.training_.positions.has_places:
            return NO_PLANES
        middle = planes_over(np.average(points, 0, self.training_.weights)[None])
        is_narrow = np.linalg.norm(points - middle[0, 0], axis=1).max() < _ONE_PLANE
        return middle if is_narrow else planes_over(centres)


def _enclosed(ring: tuple[Floats, Floats], middle: float) -> shapely.Geometry:
    """The area to the left of a ring of places, at longitudes near `middle`."""
    lon, lat = (np.append(degrees, degrees[0]) for degrees in ring)
    lon = np.unwrap(lon, period=360)
    lon += 360 * np.round((middle - lon.mean()) / 360)
    if laps := round((lon[-1] - lon[0]) / 360):
        lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [90 * laps] * 2)
    shape = shapely.Polygon(np.column_stack([lon, lat]))
    inside = made_valid(shape)
    around_both_poles = not shape.exterior.is_ccw
    world = shapely.box(lon.mean() - 180, -90, lon.mean() + 180, 90)
    return world - inside if around_both_poles else inside
