"""A smooth correction for what kriging gets wrong in the same way everywhere.

An appraiser knows that comparables flatter the worst house on a good street. This learns such
things from the leave-one-out residuals r, by kernel ridge regression on a place's first estimate,
its attributes and its surroundings.

The kernel is Matérn 3/2, ``k(d) = (1 + d) exp(-d)``, with some of the rows as centres (Nyström's
approximation). With B the kernel between rows and centres, K that among centres, and W the weights,
the coefficients c minimise ``(r - B c)' W (r - B c) + ridge * c' K c``. The ridge is the one with
the least leave-one-out error, which is each residual over one minus its leverage.
"""

from contextlib import nullcontext
from typing import ClassVar, NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers
from geoknn.metric.index import MetricIndex
from geoknn.neighbors.index import NeighborBlock, NeighborIndex, Query, Weighting
from geoknn.neighbors.sites import RowValues
from geoknn.parallel import each_on_a_thread, in_blocks, one_blas_thread
from geoknn.regression.methods import Kriging
from geoknn.saving.records import Record, Recorded

RIDGES = np.append(10.0 ** np.arange(-2.5, 4, 0.5), np.inf)  # the last is no correction at all
JITTER = 1e-7  # added to the diagonal of K, since centres may coincide

_MOST_CENTRES = 450  # the cost grows as their square
_ROWS_PER_CENTRE = 8
_ROWS_IN_CACHE = 32  # of the kernel, at a time
_ROWS_IN_PART = 64 * _ROWS_IN_CACHE
_SURROUNDINGS = Weighting(40)  # about a few streets

# How much each kind of input counts in the kernel's distance, beside 1 for a useful attribute.
_FIRST_ESTIMATE = 2.0
_SURROUNDING_VALUE = 1.0
_SURROUNDING_ATTRIBUTE = 0.6
_SPARSENESS = 0.6
_HALF_USEFUL = 0.1  # an attribute with this share of the strongest one's effect counts half


class RidgeFit(NamedTuple):
    """A kernel ridge regression, and what it predicts for its own rows."""

    coefficients: Floats
    fitted: Floats
    left_out: Floats  # with each row's own residual left out of the regression


class ResidualKernelRidge(Recorded):
    """Fitted to the leave-one-out kriging `estimates` of some training `rows`, no two of a group.

    Attributes
    ----------
    left_out : the correction for each of those rows, from the residuals of the others alone.
    """

    STORED: ClassVar = {
        "input_range": "_range",
        "input_means": "_mean",
        "input_scales": "_stretch",
        "centres": "_centres",
        "coefficients": "_coefficients",
        "own_parts": "_own_parts",
    }

    def __init__(
        self,
        index: MetricIndex,
        values: RowValues,
        method: Kriging,
        rows: Integers,
        estimates: Floats,
    ) -> None:
        training = index.training
        self._attach(index, values, method)
        inputs = self._inputs(training.leave_one_out(rows), estimates)
        emphasis = self._emphasis(method)
        self._range = inputs.min(axis=0), inputs.max(axis=0)
        self._mean = inputs.mean(axis=0)
        spread = inputs.std(axis=0)
        varies = spread > 1e-9 * np.abs(self._mean)
        self._stretch = emphasis * varies / np.where(varies, spread, 1) / np.linalg.norm(emphasis)
        inputs = self._standardised(inputs)
        self._centres = inputs[: min(len(rows) // _ROWS_PER_CENTRE, _MOST_CENTRES)].copy()

        residuals = values.rows[rows] - estimates
        fit = kernel_ridge(inputs, self._centres, residuals, training.weights[rows])
        self._coefficients = fit.coefficients
        self.left_out = fit.left_out
        # What each row's group adds to its own correction.
        self._own_parts = training.for_groups(rows, fit.fitted - fit.left_out)

    def rebuild(
        self, record: Record, index: MetricIndex, values: RowValues, method: Kriging
    ) -> None:
        self._attach(index, values, method)

    def predict(self, query: Query, estimates: Floats) -> Floats:
        """What to add to the kriging `estimates` for a query."""
        inputs = self._standardised(self._inputs(query, estimates))
        corrections = np.empty(len(inputs))

        def work(block: slice) -> None:
            corrections[block] = matern(inputs[block], self._centres) @ self._coefficients

        with one_blas_thread if len(inputs) > _ROWS_IN_CACHE else nullcontext():
            in_blocks(work, len(inputs))
        own_parts = 0.0 if query.exclude is None else self._own_parts[query.exclude]
        return corrections - own_parts

    def _attach(self, index: MetricIndex, values: RowValues, method: Kriging) -> None:
        """Arrange the training rows, to describe any place's surroundings."""
        training = index.training
        encoding = index.metric.encoding
        self._index = index
        places = training.positions.with_attributes(None)
        self._ground = NeighborIndex(places, training.weights, groups=training.groups)
        self._numeric = ~encoding.coded
        # Encoded categories have seen the targets, so a neighbour's could give away a row's own.
        self._plain = ~training.coded[encoding.owners]
        plain = index.positions.attributes[:, self._plain]
        detrended = values.rows - plain @ method.trend[self._plain]
        self._nearby = RowValues(np.column_stack([values.rows, detrended, plain]))

    def _inputs(self, query: Query, estimates: Floats) -> Floats:
        """The estimate and the attributes; then the surroundings' sparseness and means."""
        own = np.column_stack([estimates, self._index.in_metres(query)[:, self._numeric]])
        if not query.positions.has_places:
            return own

        def describe(block: NeighborBlock) -> Floats:
            sparseness = np.log1p(block.sums(block.weight * block.distance))
            nearby = self._nearby.by_site(block.sites).take(block.site, axis=0)
            return np.column_stack([sparseness, block.sums(block.weight[:, None] * nearby)])

        places = query._replace(positions=query.positions.with_attributes(None))
        width = 1 + self._nearby.rows.shape[1]
        return np.hstack([own, self._ground.gather(places, _SURROUNDINGS, describe, width)])

    def _emphasis(self, method: Kriging) -> Floats:
        """How much each of the `_inputs` counts. An attribute that kriging ignores hardly does."""
        covariance = method.covariance
        positions = self._index.positions
        per_unit = covariance.sill * covariance.scales[3:] ** 2 + covariance.slopes[3:] ** 2
        effects = positions.attributes.std(axis=0) * np.sqrt(per_unit + method.trend**2)
        useful = effects / (effects + _HALF_USEFUL * effects[self._numeric].max(initial=1e-12))
        own = np.r_[_FIRST_ESTIMATE, useful[self._numeric] ** 2]
        if not positions.has_places:
            return own
        nearby = _SURROUNDING_ATTRIBUTE * useful[self._plain] ** 2
        return np.r_[own, _SPARSENESS, _SURROUNDING_VALUE, _SURROUNDING_VALUE, nearby]

    def _standardised(self, inputs: Floats) -> Floats:
        return (np.clip(inputs, *self._range) - self._mean) * self._stretch


def matern(points: Floats, centres: Floats) -> Floats:
    """The kernel between each point and each centre. It works in place, as the array is large."""
    distances = points @ (-2 * centres.T)
    distances += (points**2).sum(axis=1, keepdims=True)
    distances += (centres**2).sum(axis=1)
    np.sqrt(np.abs(distances, out=distances), out=distances)
    kernel = np.exp(-distances)
    distances += 1
    return np.multiply(kernel, distances, out=kernel)


def kernel_ridge(points: Floats, centres: Floats, residuals: Floats, weights: Floats) -> RidgeFit:
    """The regression in this module's docstring, for the best of `RIDGES`."""
    roots = np.sqrt(weights / weights.mean())
    starts = range(0, len(points), _ROWS_IN_PART)  # fixed, so that sums ignore the thread count
    parts = [slice(start, start + _ROWS_IN_PART) for start in starts]
    design = np.empty((len(points), len(centres)))

    def fill(part: slice) -> Floats:
        for first in range(part.start, min(part.stop, len(points)), _ROWS_IN_CACHE):
            rows = slice(first, first + _ROWS_IN_CACHE)
            np.multiply(matern(points[rows], centres), roots[rows, None], out=design[rows])
        return design[part].T @ design[part]

    gram = np.sum(each_on_a_thread(fill, parts), axis=0)
    # In a basis that makes K the identity and B'WB diagonal, every ridge is one division.
    eigenvalues, eigenvectors = np.linalg.eigh(matern(centres, centres))
    whiten = eigenvectors / np.sqrt(np.maximum(eigenvalues, 0) + JITTER)
    eigenvalues, eigenvectors = np.linalg.eigh(whiten.T @ gram @ whiten)
    basis = whiten @ eigenvectors
    shrink = 1 / (np.maximum(eigenvalues, 0)[:, None] + RIDGES)  # a column for each ridge
    targets = residuals * roots
    coefficients = shrink * (targets @ design @ basis)[:, None]

    def errors_of(part: slice) -> Floats:
        rotated = design[part] @ basis
        errors = targets[part, None] - rotated @ coefficients
        return np.stack([errors, errors / (1 - rotated**2 @ shrink)])

    errors, left_out_errors = np.concatenate(each_on_a_thread(errors_of, parts), axis=1)
    best = (left_out_errors**2).sum(axis=0).argmin()
    fitted, left_out = (residuals - each[:, best] / roots for each in (errors, left_out_errors))
    return RidgeFit(basis @ coefficients[:, best], fitted, left_out)
