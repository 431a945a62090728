"""A classifier whose classes are kernel density estimates."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, Integers
from geoknn.classification import moments
from geoknn.classification.bandwidths import choose_bandwidths
from geoknn.classification.generative import GenerativeClassifier
from geoknn.classification.mixture import Mixture
from geoknn.neighbors._kernels.likelihoods import Posteriors
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record
from geoknn.validation import check_number


@dataclass(eq=False, repr=False)
class KernelDensityClassifier(GenerativeClassifier):
    """Model each class as a sum of Gaussian kernels, one on each of its rows.

    Parameters
    ----------
    bandwidth : "auto" or float, default "auto"
        The kernels' standard deviation in metres; with no places, in standard deviations of each
        attribute. "auto" takes the one that best predicts the fitted labels, each place left out.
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
    bandwidth_ : float
        What "auto" came to.
    attribute_bandwidths_ : Series
        For each attribute that varies, in its own unit. A change of category is one unit.

    Notes
    -----
    A class's probability is in proportion to ``prior × Σ w exp(-d² / 2h²) / Σ w`` over its rows,
    where h is the bandwidth [1]_. Kernels too faint to matter are skipped, which moves no
    probability by more than 0.002.

    References
    ----------
    .. [1] scikit-learn, "Density Estimation", doc/modules/density.rst in
       https://github.com/scikit-learn/scikit-learn

    Examples
    --------
    >>> places = [[2.30, 48.86], [2.31, 48.86], [2.35, 48.86], [2.39, 48.86]]
    >>> model = KernelDensityClassifier(1000).fit(places, ["rim", "rim", "core", "rim"])
    >>> model.predict([[2.35, 48.87], [2.38, 48.87]]).tolist()
    ['core', 'rim']
    """

    bandwidth: float | str = "auto"
    _: KW_ONLY
    priors: Any = None

    _KIND = "labels_by_density"

    def _fit_classes(self) -> None:
        given = None
        if self.bandwidth != "auto":
            given = check_number("bandwidth", self.bandwidth, "'auto' or metres", 1e-9, 1e12)
        self.priors_ = self._checked_priors(self.priors)
        widest = self._widest_mixture(np.union1d(*moments.VaryingColumns.of(self.training_)))
        self._keep(replace(widest, bandwidths=choose_bandwidths(widest, given)))

    def _classes_record(self) -> Record:
        bandwidths = self._mixture.bandwidths
        return {"priors": self.priors_, "attributes_used": self._columns, "bandwidths": bandwidths}

    def _restore_classes(self, learned: Record) -> None:
        self.priors_ = learned["priors"]
        widest = self._widest_mixture(learned["attributes_used"])
        self._keep(replace(widest, bandwidths=learned["bandwidths"]))

    def _widest_mixture(self, columns: Integers) -> Mixture:
        """Kernels as wide as the data, over the place and the attributes in these `columns`."""
        training = self.training_
        labels = training.targets
        weights = training.weights
        self._columns = columns
        is_coded = training.coded[columns]
        points = moments.points_with(training, columns)
        # A missing value stands at the column's mean, or is a category of its own.
        fills = np.where(is_coded, -1, moments.moments(points[:, 3:], weights)[0])
        values = np.where(np.isnan(points[:, 3:]), fills, points[:, 3:])
        rows = training.positions.with_attributes(values)
        spreads = np.sqrt(moments.overall_variances(points, weights)[2:])
        spreads[1:][is_coded] = 1
        shares = weights / np.bincount(labels, weights)[labels]
        return Mixture(rows, is_coded, labels, shares, self.priors_, spreads)

    def _keep(self, mixture: Mixture) -> None:
        self._mixture = mixture
        self.bandwidth_ = float(mixture.bandwidths[0])
        names = [self.attributes_[column] for column in self._columns]
        self.attribute_bandwidths_ = pd.Series(mixture.bandwidths[1:], names)

    def _posteriors(self, places: Positions, *wanted: str) -> Posteriors:
        return self._mixture.posteriors(self._in_use(places), *wanted)

    def _log_likelihood(self, places: Positions) -> Floats:
        places = self._in_use(places)
        mixture = self._mixture
        widths = mixture.bandwidths[1:]
        # What a kernel integrates to along each axis; for categories, its sum over all of them.
        others = mixture.positions.attributes.max(axis=0) * np.exp(-0.5 / widths**2)
        volumes = np.where(mixture.is_coded, 1 + others, np.sqrt(2 * np.pi) * widths)
        log_volume = pd.notna(places.attributes) @ np.log(volumes)
        if places.has_places:
            log_volume += np.log(2 * np.pi * self.bandwidth_**2)
        return mixture.log_sums(places) - log_volume[:, None]

    def _distances(self, places: Positions) -> Floats:
        return self._mixture.nearest(self._in_use(places)) * self.bandwidth_

    def _in_use(self, places: Positions) -> Positions:
        return places.with_attributes(places.attributes[:, self._columns])
