"""The broad trend: area-to-point kriging, from each area's nearest neighbours.

The model is that two places differ, in variance, by their distance. It has no range to choose,
and suits a city's blocks and a desert's counties in the same map. On top, each area has an
effect of its own, the nugget, which is smaller where more people live.
"""

from typing import NamedTuple

import numpy as np

from geoknn.areas.mesh import Mesh
from geoknn.columns import Flags, Floats, Integers
from geoknn.neighbors.blocks import in_blocks
from geoknn.neighbors.separation import add_weighted_distances, separations
from geoknn.neighbors.sites import Sites

NUGGETS = np.geomspace(0.003, 1, 6)
"""The typical area's own variance, as a share of what one area's width of distance adds."""

_NEIGHBOURS = 20
_MOST_CONTRASTS = 1500
_IGNORED = 1e9


class Contrasts(NamedTuple):
    """Each area against what its western neighbours predict, scaled to be independent errors.

    This is Vecchia's approximation to the restricted likelihood, for each of the `NUGGETS`.
    """

    groups: Integers  # (contrasts, neighbours)
    weights: Floats  # (nuggets, contrasts, neighbours)
    log_determinants: Floats  # (nuggets,)

    def of(self, values: Floats) -> Floats:
        """From (areas, V) to (nuggets, contrasts, V)."""
        return (self.weights.swapaxes(0, 1) @ values[self.groups]).swapaxes(0, 1)


class Kriging:
    """Kriging from the areas that are `lending`, which have a value and a population."""

    def __init__(self, mesh: Mesh, lending: Flags, population: Floats) -> None:
        self.mesh = mesh
        rows = np.flatnonzero(lending)
        self.rows = rows[np.lexsort((mesh.centres.lat[rows], mesh.centres.lon[rows]))]
        centres = Sites(mesh.centres.take(self.rows))
        self.groups = self.rows[centres.nearest(mesh.centres, min(_NEIGHBOURS, len(rows)))[1]]
        self.noise = np.ones(mesh.size)
        typical = np.quantile(population[rows], 0.5, method="lower")
        self.noise[rows] = (typical / population[rows]).clip(1e-4, 1e4) ** 0.5

    def contrasts(self, *, by_population: bool) -> Contrasts:
        """Contrasts for all the areas, or for an even sample of a great many.

        Slopes are best learned `by_population`. A nugget learned that way would grow with an odd
        area's population, and so undo the harder pull that the population should give it.
        """
        rank = np.empty(self.mesh.size, np.int64)
        rank[self.rows] = np.arange(len(self.rows))
        rows = self.rows[:: -(-len(self.rows) // _MOST_CONTRASTS)]
        lead = rank[self.groups[rows]] - rank[rows, None]
        usable = (lead < 0).any(axis=1) & (lead == 0).any(axis=1)
        groups, own, later = self.groups[rows[usable]], lead[usable] == 0, lead[usable] > 0
        distances = self._distances(groups)
        noise = np.where(later, _IGNORED, self.noise[groups] if by_population else 1.0)
        weights = np.array([_solve(distances, nugget * noise, own)[:, :-1] for nugget in NUGGETS])
        precisions = weights[:, own]
        weights -= own * weights.sum(axis=2, keepdims=True)
        return Contrasts(groups, weights / precisions[..., None] ** 0.5, -np.log(precisions).sum(1))

    def trend(self, values: Floats, nugget: float) -> Floats:
        """The trend at each of the mesh's nodes."""
        knots, nodes, groups = self.mesh.knots, self.mesh.nodes, self.groups
        weights, means = np.empty(groups.shape), np.empty(len(groups))

        def solve(block: slice) -> None:
            members, distances = groups[block], self._distances(groups[block])
            dual = _solve(distances, nugget * self.noise[members], values[members])
            weights[block], means[block] = -dual[:, :-1] / self.mesh.width, dual[:, -1]

        def add(block: slice) -> None:
            points = nodes.positions.take(block).points()
            add_weighted_distances(knots, groups, weights, points, nodes.area[block], trend[block])

        in_blocks(solve, len(groups))
        trend = means[nodes.area]
        in_blocks(add, len(trend), first_block=1 << 14)
        return trend

    def _distances(self, groups: Integers) -> Floats:
        distances = np.empty((*groups.shape, groups.shape[1]))
        separations(self.mesh.knots, groups, distances)
        return distances / self.mesh.width


def _solve(distances: Floats, nuggets: Floats, values: np.ndarray) -> Floats:
    """The dual weights of ordinary kriging and then its mean, for each of many neighbourhoods."""
    count, size = values.shape
    system = np.ones((count, size + 1, size + 1))
    system[:, :size, :size] = nuggets[:, None] * np.eye(size) - distances
    system[:, size, size] = 0
    return np.linalg.solve(system, np.c_[values, np.zeros(count)][..., None])[..., 0]
