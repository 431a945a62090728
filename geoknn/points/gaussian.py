"""Classifiers with one normal distribution a class: nearest centre, naive Bayes, LDA and QDA."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from geoknn.columns import Floats, as_values, find_column
from geoknn.errors import GeoKNNError, check_choice, notices_once
from geoknn.neighbors.likelihoods import Votes
from geoknn.places import WGS84, Coordinates, Places
from geoknn.points.base import spread_over
from geoknn.points.moments import (
    Columns,
    class_moments,
    members_of,
    overall_variances,
    pooled,
    regularised,
    variances_of,
)
from geoknn.points.normals import NormalClassifier, Normals
from geoknn.points.planes import flattened, lifted, planes_over

_ONE_PLANE = 2.5e6  # metres from the middle, within which a plane bends lengths by under 2%
_LEVEL_DOUBT = 0.02  # how far a class's levels lean to those of all rows, so that none is ruled out


class CentroidClassifier(NormalClassifier):
    """Give each place the label of the nearest class centre.

    Probabilities are those of equally likely classes that share one round spread.

    Parameters
    ----------
    scales : "standard", "none" or mapping from column to number
        The metres that one unit of each attribute is worth. "standard" makes one standard
        deviation of it worth one of the places (worth 1, with no places); "none" is 1 for all.
        A mapping overrides "standard" for the columns that it names.
    attributes, coordinates, crs, max_distance, n_jobs
        As for `GeoKNNClassifier`.

    Attributes
    ----------
    classes_ : (classes,) the labels, sorted
    centres_ : DataFrame of each label's longitude and latitude
    means_ : DataFrame of each label's mean of the numeric attributes that vary

    Examples
    --------
    >>> places = [[179.0, -17.0], [-179.0, -17.0], [170.0, -20.0], [172.0, -20.0]]
    >>> model = CentroidClassifier().fit(places, ["east", "east", "west", "west"])
    >>> model.centres_.longitude.abs().round().tolist()
    [180.0, 171.0]
    >>> model.predict([[178.0, -18.0]]).tolist()
    ['east']
    """

    def __init__(
        self,
        *,
        scales: str | Mapping[Any, float] = "standard",
        attributes: Sequence[Hashable] | None = None,
        coordinates: Coordinates = "auto",
        crs: Any = None,
        max_distance: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.scales = scales
        self.attributes = attributes
        self.coordinates = coordinates
        self.crs = crs
        self.max_distance = max_distance
        self.n_jobs = n_jobs

    @notices_once()
    def fit(self, X: Places, y: Any, sample_weight: Any = None) -> Self:
        """Find the centres from places and attributes X, labels y (n,) and weights (n,)."""
        columns, points = self._take_classes(X, y, sample_weight)
        weights, members = self.training_.weights, members_of(self.training_)
        means, covariances = class_moments(points, weights, members)
        self._keep_centres(means[:, :3], means[:, 3:])
        means[:, :3] = planes_over(means[:, :3])[:, 0]

        overall, levels = overall_variances(points, weights), self._level_shares(columns)
        scales = self._scales(columns, overall, levels)
        self._rates = np.append(np.ones(3), scales[columns.numbers]) ** 2
        # The squared distance from a level's indicator to the class's mean indicator, halved.
        self._level_distances2 = [
            (1 - 2 * shares + np.square(shares).sum(axis=0)) / 2 * scales[column] ** 2
            for column, (shares, _) in zip(columns.coded, levels, strict=True)
        ]

        within = self._round_variance(variances_of(pooled(covariances, self.training_), 3), overall)
        used = slice(0 if self.schema_.has_places else 3, None)
        self._normals = Normals(
            columns,
            np.empty((0, 4, 3)),
            means[:, used],
            np.tile(np.diag(within / self._rates[used]), (len(means), 1, 1)),
            self._priors("uniform"),
            [distances2 / (2 * within) for distances2 in self._level_distances2],
        )
        return self

    def distances(self, X: Places) -> Floats:
        """Metres from each row to each centre, (n, classes), with attributes at their scales."""
        asked, admitted = self._admit(X)
        normals, squares = self._normals, np.zeros((asked.size, len(self.classes_)))
        if asked.attributes is not None:
            for axis, column in enumerate(normals.columns.numbers):
                apart = asked.attributes[:, column, None] - self.means_.to_numpy()[:, axis]
                squares += np.nan_to_num(apart) ** 2 * self._rates[3 + axis]
            for column, table in zip(normals.columns.coded, self._level_distances2, strict=True):
                known = ~np.isnan(codes := asked.attributes[:, column])
                squares[known] += table[codes[known].astype(int)]
        if asked.lon is not None and asked.lat is not None:
            lon, lat, *centres = np.broadcast_arrays(
                asked.lon[:, None], asked.lat[:, None], *self.centres_.to_numpy().T
            )
            squares += pyproj.Geod(ellps="WGS84").inv(lon, lat, centres[0], centres[1])[2] ** 2
        return spread_over(admitted, np.sqrt(squares))

    def _round_variance(self, within: Floats, overall: Floats) -> float:
        """The one variance, in square metres, that every class has on every axis."""
        if not self.axes_:
            return 1.0
        mean = np.vstack([within, overall])[:, -len(self.axes_) :] @ self._rates[-len(self.axes_) :]
        return regularised(mean[:1, None, None], mean[1:], 0).item() / len(self.axes_)

    def _scales(
        self, columns: Columns, overall: Floats, levels: list[tuple[Floats, Floats]]
    ) -> Floats:
        """The metres that a unit of each attribute, or a change of its level, is worth."""
        names, given = self.schema_.names, self.scales
        scales = np.ones(len(names))
        if not isinstance(given, Mapping):
            check_choice("scales", given, ("standard", "none"))
        if given != "none":
            level_variances = [(1 - np.square(shares).sum()) / 2 for _, shares in levels]
            scales[np.concatenate(columns)] = np.sqrt(
                overall[0] / np.append(overall[3:], level_variances)
            )
        if isinstance(given, Mapping):
            rates = as_values(list(given.values()), len(given), "scales")
            if not (rates > 0).all():
                raise GeoKNNError("scales must be above 0. To drop a column, list the attributes.")
            scales[[names.index(find_column(names, name)) for name in given]] = rates
        return scales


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
