"""Classifiers with one normal distribution a class: naive Bayes, LDA and QDA."""

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import Any, Self

import geopandas as gpd
import numpy as np
import shapely

from geoknn.classes.moments import (
    class_moments,
    members_of,
    overall_variances,
    pooled,
    regularised,
)
from geoknn.classes.normals import NormalClassifier, Normals
from geoknn.classes.planes import flattened, lifted, planes_over
from geoknn.columns import Floats
from geoknn.errors import GeoKNNError, check_choice, notices_once
from geoknn.neighbors.likelihoods import Votes
from geoknn.places import WGS84, Coordinates, Places
from geoknn.points.base import spread_over

_ONE_PLANE = 2.5e6  # metres from the middle, within which a plane bends lengths by under 2%
_LEVEL_DOUBT = 0.02  # how far a class's levels lean to those of all rows, so that none is ruled out


class GaussianClassifier(NormalClassifier):
    """Model each class as a normal distribution over its place and numeric attributes.

    Parameters
    ----------
    covariance : "full", "shared" or "diagonal"
        A covariance for each class (QDA), one for all (LDA), or independent axes (naive Bayes).
    priors : None, "uniform", mapping from label to number, or array of shape (classes,)
        By default, each class's share of the weight.
    attributes, coordinates, crs, max_distance, n_jobs
        As for `GeoKNNClassifier`.

    Attributes
    ----------
    classes_ : (classes,) the labels, sorted
    priors_ : (classes,)
    centres_ : DataFrame of each label's longitude and latitude
    means_ : DataFrame of each label's mean of the numeric attributes that vary
    axes_ : "east" and "north", in metres, then those attributes
    covariances_ : (classes, axes, axes)

    Examples
    --------
    >>> places = [[2.30, 48.85], [2.31, 48.87], [2.32, 48.84], [2.38, 48.85], [2.39, 48.87]]
    >>> model = GaussianClassifier("shared").fit(places, ["west"] * 3 + ["east"] * 2)
    >>> model.predict([[2.33, 48.86]]).tolist(), model.priors_
    (['west'], array([0.4, 0.6]))
    """

    def __init__(
        self,
        covariance: str = "full",
        *,
        priors: Any = None,
        attributes: Sequence[Hashable] | None = None,
        coordinates: Coordinates = "auto",
        crs: Any = None,
        max_distance: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.covariance = covariance
        self.priors = priors
        self.attributes = attributes
        self.coordinates = coordinates
        self.crs = crs
        self.max_distance = max_distance
        self.n_jobs = n_jobs

    @notices_once()
    def fit(self, X: Places, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classes to places and attributes X, labels y (n,) and weights (n,)."""
        check_choice("covariance", self.covariance, ("full", "shared", "diagonal"))
        columns, points = self._take_classes(X, y, sample_weight)
        weights, members = self.training_.weights, members_of(self.training_)
        self.priors_ = self._priors(self.priors)
        centres = np.array([np.average(points[rows, :3], 0, weights[rows]) for rows in members])
        planes, place_axes = self._planes(points[:, :3], centres), 2 * self.schema_.has_places
        used = slice(3 - place_axes, None)
        overall = overall_variances(points, weights)[used]
        for plane, rows in zip(cycle(planes), members):
            points[rows, 1:3] = flattened(points[rows, :3], plane)

        means, covariances = class_moments(points[:, used], weights, members)
        if self.covariance == "shared":
            covariances[:] = pooled(covariances, self.training_)
        elif self.covariance == "diagonal":
            covariances *= np.eye(len(overall))
        self.covariances_ = regularised(covariances, overall, place_axes)
        self._keep_centres(centres, means[:, place_axes:])
        level_costs = [
            -np.log(shares + _LEVEL_DOUBT * (usual - shares))
            for shares, usual in self._level_shares(columns)
        ]
        self._normals = Normals(
            columns, planes, means, self.covariances_, self.priors_, level_costs
        )
        return self

    def distances(self, X: Places) -> Floats:
        """The Mahalanobis distance from each row to each class, (n, classes), over `axes_`."""
        asked, admitted = self._admit(X)
        votes = Votes.new(asked.size, len(self.classes_), "costs")
        self._normals.judge(asked, votes, self.n_jobs, bare=True)
        return spread_over(admitted, np.sqrt(2 * votes.costs))

    def ellipses(self, level: float = 0.9) -> gpd.GeoSeries:
        """For each label, the WGS84 polygon that holds the share `level` of its distribution.

        Longitudes run on past ±180, so that an ellipse on the antimeridian stays whole.
        """
        self._check_fitted()
        if not self.schema_.has_places:
            raise GeoKNNError("This model was fitted with no places, so it has no ellipses.")
        if not 0 < level < 1:
            raise GeoKNNError(f"level must be between 0 and 1, as in 0.9, not {level!r}.")
        turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        circle = np.sqrt(-2 * np.log1p(-level)) * np.column_stack([np.cos(turn), np.sin(turn)])
        roots, means = np.linalg.cholesky(self.covariances_[:, :2, :2]), self._normals.means[:, :2]
        planes = np.broadcast_to(self._normals.planes, (len(means), 4, 3))
        shapes = [
            _enclosed(*lifted(mean + circle @ root.T, plane), middle)
            for mean, root, plane, middle in zip(
                means, roots, planes, self.centres_.longitude, strict=True
            )
        ]
        return gpd.GeoSeries(shapes, self.centres_.index, WGS84)

    def _planes(self, points: Floats, centres: Floats) -> Floats:
        """One plane in the middle of the places or, if they are too wide, one at each centre."""
        if not self.schema_.has_places:
            return np.empty((0, 4, 3))
        middle = planes_over(np.average(points, 0, self.training_.weights)[None])
        is_narrow = np.linalg.norm(points - middle[0, 0], axis=1).max() < _ONE_PLANE
        return middle if is_narrow else planes_over(centres)


def _enclosed(lon: Floats, lat: Floats, middle: float) -> shapely.Geometry:
    """The area to the left of a ring of places, at longitudes near `middle`."""
    lon, lat = np.unwrap(np.append(lon, lon[0]), period=360), np.append(lat, lat[0])
    lon += 360 * np.round((middle - lon.mean()) / 360)
    if laps := round((lon[-1] - lon[0]) / 360):
        lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [90 * laps] * 2)
    shape = shapely.Polygon(np.column_stack([lon, lat]))
    inside = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    around_both_poles = not shape.exterior.is_ccw
    world = shapely.box(lon.mean() - 180, -90, lon.mean() + 180, 90)
    return world - inside if around_both_poles else inside
