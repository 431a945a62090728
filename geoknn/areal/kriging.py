"""The broad trend: area-to-point kriging, from each area's nearest neighbours.

The variogram is linear: two places differ, in variance, by their distance. It has no range to
choose, so it suits a city's blocks and a desert's counties on one map. On top of that, each area
has a variance of its own, the nugget, which is less the more people it has: they pull harder.

With G the mean distances between areas and N their nuggets, the dual weights b and the mean m solve
``(N - G) b + m = y`` with ``sum(b) = 0``. The trend at a point is ``m - g @ b``, where g is its
mean distance to each area. Distances are in units of the median area's width.
"""

from typing import NamedTuple

import numpy as np

from geoknn.areal.mesh import Mesh
from geoknn.arrays import Flags, Floats, Integers
from geoknn.neighbors._kernels.separation import add_weighted_distances, separations
from geoknn.neighbors.index import NeighborIndex
from geoknn.parallel import in_blocks

# A typical area's nugget, as a share of the variance that an area's width of distance adds. The
# likelihood is averaged over a range. The trend takes a low one, since much of what looks like an
# area's own variance is fine pattern that spills over its border.
_LIKELY_NUGGETS = np.geomspace(0.003, 1, 6)
NUGGET = 0.1
_NUGGET_TO_IGNORE = 1e9  # takes an area out of a system without changing its size

_NEIGHBORS = 20  # areas in each local system; farther ones are screened off by these
_ADJACENT = 8  # about as many as touch an area
_MOST_CONTRASTS = 1500  # plenty to choose a scale and a few slopes


class Contrasts(NamedTuple):
    """Each area against what its western neighbours predict, scaled to be independent errors.

    This is Vecchia's approximation to the restricted likelihood, under each of several nuggets.
    """

    groups: Integers  # (contrasts, neighbours)
    weights: Floats  # (nuggets, contrasts, neighbours)
    log_determinants: Floats  # (nuggets,)

    def of(self, values: Floats) -> Floats:
        """From (areas, V) to (nuggets, contrasts, V)."""
        return (self.weights.swapaxes(0, 1) @ values[self.groups]).swapaxes(0, 1)


class AreaKriging:
    """Kriging from the areas that are `observed`, which have a value and a population.

    Attributes
    ----------
    nearest : (areas, 9 at most), the observed areas around each. An observed one is its own first.
    """

    def __init__(self, mesh: Mesh, observed: Flags, population: Floats) -> None:
        self._mesh = mesh
        self._observed = observed
        rows = np.flatnonzero(observed)
        rows = self._rows = rows[np.lexsort((mesh.centres.lat[rows], mesh.centres.lon[rows]))]
        centres = NeighborIndex(mesh.centres.take(rows).positions)
        metres, nearest = centres.nearest(mesh.centres.positions, min(_NEIGHBORS, len(rows)))
        self._groups = rows[nearest]
        self.nearest = self._groups[:, : _ADJACENT + 1]
        self._remoteness = np.nan_to_num(metres.mean(axis=1))
        typical = np.quantile(population[rows], 0.5, method="lower")
        self._relative_nugget = (population / typical).clip(1e-4, 1e4) ** -0.5

    def contrasts(self) -> Contrasts:
        """Contrasts for all the areas, or for an even sample of a great many."""
        rank = np.empty(self._mesh.size, np.int64)
        rank[self._rows] = np.arange(len(self._rows))
        rows = self._rows[:: -(-len(self._rows) // _MOST_CONTRASTS)]
        # How far each neighbour comes after the area in the order: 0 is the area itself.
        lead = rank[self._groups[rows]] - rank[rows, None]
        usable = (lead < 0).any(axis=1) & (lead == 0).any(axis=1)
        groups = self._groups[rows[usable]]
        own = lead[usable] == 0
        later = lead[usable] > 0
        distances = self._distances(groups)
        noise = np.where(later, _NUGGET_TO_IGNORE, self._relative_nugget[groups])
        weights = np.array([_solve(distances, n * noise, own)[:, :-1] for n in _LIKELY_NUGGETS])
        precisions = weights[:, own]
        return Contrasts(groups, weights / precisions[..., None] ** 0.5, -np.log(precisions).sum(1))

    def trend(self, values: Floats, errors: Floats | None = None) -> Floats:
        """The trend at each of the mesh's nodes. `errors` are added to the areas' nuggets."""
        errors = np.zeros(len(values)) if errors is None else errors
        mesh = self._mesh
        nodes = self._mesh.nodes
        groups = self._groups
        # Pattern finer than the areas averages out over a large one, and not over a small one.
        noise = self._relative_nugget / (mesh.square_metres / mesh.width**2).clip(1e-3, 1e2)
        # With no value of its own to check an extrapolation, an area leans to its neighbours' mean.
        nugget = NUGGET + (~self._observed * self._remoteness / mesh.width)[:, None]
        weights = np.empty(groups.shape)
        means = np.empty(mesh.size)

        def solve(block: slice) -> None:
            group = groups[block]
            dual = _solve(
                self._distances(group), nugget[block] * noise[group] + errors[group], values[group]
            )
            weights[block] = -dual[:, :-1] / mesh.width
            means[block] = dual[:, -1]

        def add(block: slice) -> None:
            points = nodes.positions.take(block).points()
            area = nodes.area[block]
            add_weighted_distances(mesh.knots, groups, weights, points, area, trend[block])

        in_blocks(solve, mesh.size)
        trend = means[nodes.area]
        in_blocks(add, len(trend), first_block=1 << 14)
        lowest, highest = (extreme(values[groups], axis=1) for extreme in (np.min, np.max))
        within = trend.clip(lowest[nodes.area], highest[nodes.area])
        return np.where(self._observed[nodes.area], trend, within)

    def _distances(self, groups: Integers) -> Floats:
        distances = np.empty((*groups.shape, groups.shape[1]))
        separations(self._mesh.knots, groups, distances)
        return distances / self._mesh.width


def _solve(distances: Floats, nuggets: Floats, values: np.ndarray) -> Floats:
    """The dual weights of ordinary kriging and then its mean, for each of many neighbourhoods."""
    count, size = values.shape
    system = np.ones((count, size + 1, size + 1))
    system[:, :size, :size] = nuggets[:, None] * np.eye(size) - distances
    system[:, size, size] = 0
    return np.linalg.solve(system, np.c_[values, np.zeros(count)][..., None])[..., 0]
