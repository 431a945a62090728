"""A smooth correction for what neighbours get wrong in the same way everywhere.

An appraiser knows that comparables flatter the worst house on a good street. This learns such
things from the leave-one-out errors, as a ridge regression on bumps over a place's attributes,
its surroundings and its first estimate.
"""

import numpy as np

from geoknn.columns import Floats, Integers
from geoknn.neighbors.blocks import in_blocks
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import Sites, Weighting
from geoknn.points.methods import Kriging, Values
from geoknn.points.space import Asked, Combine, Found, Space

_MOST_BUMPS = 600
_ROWS_PER_BUMP = 8
_SURROUNDINGS = Weighting(40)
_RIDGES = 10.0 ** np.arange(-2.5, 4, 0.5)


class Adjustment:
    """Fitted on the first estimates (`described`) of some rows, each left out of its own."""

    def __init__(
        self, space: Space, values: Values, method: Kriging, rows: Integers, described: Floats
    ) -> None:
        self.space, encoding = space, space.metric.encoding
        self.numeric = ~encoding.coded
        # Level positions have seen the targets, so a neighbour's could give away a row's own.
        self.plain = ~np.array([each.is_coded for each in encoding.attributes])[encoding.owners]
        axes = space.sites.positions.attributes
        assert axes is not None
        levelled = values.rows - axes[:, self.plain] @ method.trend[self.plain]
        self.nearby = Values(np.column_stack([values.rows, levelled, axes[:, self.plain]]))

        inputs = self._inputs(rows, described)
        emphasis = self._emphasis(method, axes)
        self.centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
        varies = spread > 1e-9 * np.abs(self.centre)
        self.stretch = emphasis * varies / np.where(varies, spread, 1) / np.linalg.norm(emphasis)
        self.low, self.high = inputs.min(axis=0), inputs.max(axis=0)
        self.peaks = self._stretched(inputs[: min(len(rows) // _ROWS_PER_BUMP, _MOST_BUMPS)])
        errors = values.rows[rows] - described[:, 0]
        self.own_parts = np.zeros(space.rows.size)
        self.heights, fitted, misses = self._regress(inputs, errors, space.weights[rows])
        self.shifts = errors - misses  # of the rows fitted, each with its own error left out
        self.own_parts[rows] = fitted - self.shifts

    def __call__(self, asked: Asked, described: Floats) -> Floats:
        """What to add to the first estimates."""
        inputs, shifts = self._inputs(asked, described), np.empty(len(described))

        def work(block: slice) -> None:
            shifts[block] = self._bumps(self._stretched(inputs[block])) @ self.heights

        in_blocks(work, len(inputs), self.space.n_jobs)
        return shifts if isinstance(asked, Positions) else shifts - self.own_parts[asked]

    def _inputs(self, asked: Asked, described: Floats) -> Floats:
        """The first estimate and the attributes; then the surroundings' values and attributes."""
        own = [described[:, :1], self.space.attributes_of(asked)[:, self.numeric]]
        if self.space.rows.lon is None:
            return np.hstack(own)

        def prepare(sites: Sites, left_out: bool) -> Combine:
            table = self.nearby.at_sites(sites, left_out)

            def combine(found: Found) -> Floats:
                sparseness = np.log1p(found.block.mean(found.block.distances))
                return np.column_stack([sparseness, found.block.matrix(len(table)) @ table])

            return combine

        places = asked._replace(attributes=None) if isinstance(asked, Positions) else asked
        width = 1 + self.nearby.rows.shape[1]
        return np.hstack([*own, self.space.ground.gather(places, _SURROUNDINGS, prepare, width)])

    def _emphasis(self, method: Kriging, axes: Floats) -> Floats:
        """How much each input counts. An attribute that kriging ignores hardly does."""
        sill, scales, _, _, slopes, _ = method.covariance
        effects = axes.std(axis=0) * np.sqrt(
            sill * scales[3:] ** 2 + slopes[3:] ** 2 + method.trend**2
        )
        useful = effects / (effects + 0.1 * effects[self.numeric].max(initial=1e-12))
        own = np.r_[2, useful[self.numeric] ** 2]
        if self.space.rows.lon is None:
            return own
        return np.r_[own, 0.6, 1, 1, 0.6 * useful[self.plain] ** 2]

    def _stretched(self, inputs: Floats) -> Floats:
        return (np.clip(inputs, self.low, self.high) - self.centre) * self.stretch

    def _bumps(self, points: Floats) -> Floats:
        apart = points @ (-2 * self.peaks.T)
        apart += (points**2).sum(axis=1, keepdims=True)
        apart += (self.peaks**2).sum(axis=1)
        np.sqrt(np.abs(apart, out=apart), out=apart)
        bumps = np.exp(-apart)
        apart += 1
        return np.multiply(bumps, apart, out=bumps)

    def _regress(self, inputs: Floats, errors: Floats, weights: Floats) -> tuple[Floats, ...]:
        """The bumps' heights, each row's shift, and its error when left out of the regression."""
        roots = np.sqrt(weights / weights.mean())
        sizes, directions = np.linalg.eigh(self._bumps(self.peaks))
        whiten = directions / np.sqrt(np.maximum(sizes, 0) + 1e-7)
        design = self._bumps(self._stretched(inputs))
        design *= roots[:, None]
        sizes, directions = np.linalg.eigh(whiten.T @ (design.T @ design) @ whiten)
        basis = whiten @ directions
        design = design @ basis
        # One column for each ridge, and a last for no adjustment at all.
        shrink = 1 / (np.maximum(sizes, 0)[:, None] + np.append(_RIDGES, np.inf))
        coefficients = shrink * (design.T @ (errors * roots))[:, None]
        misses = (errors * roots)[:, None] - design @ coefficients
        left_out = misses / (1 - np.square(design, out=design) @ shrink)
        best = (left_out**2).sum(axis=0).argmin()
        return (
            basis @ coefficients[:, best],
            errors - misses[:, best] / roots,
            left_out[:, best] / roots,
        )
