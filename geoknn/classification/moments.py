"""Weighted means, covariances and category shares of classes, from rows with missing values.

Nothing here counts rows, so a weight of 3 equals three copies and the weights' unit is immaterial.
"""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Flags, Floats, Integers
from geoknn.features.training import TrainingSet

_NEARLY_SINGULAR = 1e-6  # the least eigenvalue of a correlation matrix that is safe to invert
_BORROWED = 0.01  # the share of a variance that stands in for one that is missing


class VaryingColumns(NamedTuple):
    """The attributes that vary, by position: any other says nothing about the class."""

    numbers: Integers
    coded: Integers

    @classmethod
    def of(cls, training: TrainingSet) -> VaryingColumns:
        """Sort the fitted rows' columns."""
        values = training.positions.attributes
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        coded = training.coded
        return cls(np.flatnonzero(varies & ~coded), np.flatnonzero(varies & coded))


def points_with(training: TrainingSet, columns: Integers) -> Floats:
    """Each row's Earth-centred point, followed by some of its attributes."""
    return training.positions.points()[:, [0, 1, 2, *(3 + columns)]]


def members_of(training: TrainingSet) -> list[Integers]:
    """The rows of each class."""
    order = np.argsort(training.targets, kind="stable")
    return np.split(order, np.cumsum(np.bincount(training.targets))[:-1])


def moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean (d,) and covariance (d, d) of rows (n, d); NaN and 0 for an empty column."""
    present = ~np.isnan(values)
    totals = weights @ present
    shares = present * weights[:, None] / np.where(totals > 0, totals, 1)
    origin = np.fmin.reduce(values)  # so that a constant has a variance of exactly 0
    apart = np.where(present, values - origin, 0)
    mean = (shares * apart).sum(axis=0)
    apart = (apart - mean) * np.sqrt(shares)
    return origin + mean, apart.T @ apart


def overall_variances(points: Floats, weights: Floats) -> Floats:
    """The variance of each axis of Earth-centred points with numbers; at least 1 m² for a place."""
    variances = variances_of(moments(points, weights)[1], 3)
    variances[:3] = max(variances[0], 1.0)
    return variances


def class_moments(values: Floats, training: TrainingSet) -> tuple[Floats, Floats]:
    """Each class's mean and covariance. A class with nothing in a column takes that of all rows."""
    weights = training.weights
    each = (moments(values[rows], weights[rows]) for rows in members_of(training))
    means, covariances = map(np.array, zip(*each, strict=True))
    labels, axes = np.nonzero(np.isnan(means))
    if len(labels):
        mean, covariance = moments(values, weights)
        means[labels, axes] = mean[axes]
        covariances[labels, axes, axes] = covariance[axes, axes]
    return means, covariances


def pooled(covariances: Floats, training: TrainingSet) -> Floats:
    """The covariance within classes."""
    return np.average(covariances, axis=0, weights=np.bincount(training.targets, training.weights))


def variances_of(covariances: Floats, place_axes: int) -> Floats:
    """The diagonals, with a place's variance shared equally between east and north."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1).copy()
    variances[..., :place_axes] = variances[..., :place_axes].sum(axis=-1, keepdims=True) / 2
    return variances


def regularised(covariances: Floats, overall: Floats, place_axes: int) -> Floats:
    """Covariances that can be inverted; those that are not nearly singular stay as they are.

    A class with no spread on an axis borrows from the median class's variance, or failing that
    from the `overall` one. A class along a line borrows from its own.
    """
    variances = variances_of(covariances, place_axes)
    identity = np.eye(len(overall))
    flat: Flags = variances <= 1e-18 * overall + 1e-12 * (np.arange(len(overall)) < place_axes)
    medians = np.ma.median(np.ma.array(variances, mask=flat), axis=0)
    typical = np.where(flat.all(axis=0), overall, medians)
    borrowed = flat * _BORROWED * typical
    covariances = covariances + borrowed[:, None] * identity
    variances = variances + borrowed
    spreads = np.sqrt(variances)
    correlations = covariances / spreads[:, None] / spreads[:, :, None]
    thin = np.linalg.eigvalsh(correlations).min(axis=1, initial=1) < _NEARLY_SINGULAR
    return covariances + (thin[:, None] * _BORROWED * variances)[:, None] * identity


def category_shares(training: TrainingSet, column: int) -> tuple[Floats, Floats]:
    """Each category's share of each class, (categories, classes), and of all rows."""
    codes = training.positions.attributes[:, column]
    known = ~np.isnan(codes)
    counts = np.zeros((int(codes[known].max()) + 1, training.targets.max() + 1))
    np.add.at(counts, (codes[known].astype(int), training.targets[known]), training.weights[known])
    overall = counts.sum(axis=1, keepdims=True) / counts.sum()
    counts = np.where(counts.any(axis=0), counts, overall)
    return counts / counts.sum(axis=0), overall
