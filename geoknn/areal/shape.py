"""How much of the kriged trend each area takes, so that no figure is invented.

An area whose mean is kept must fall on one side as far as it rises on the other. Beside a strong
contrast that would take it far past all the figures around it, so its slope is limited, as
finite-volume schemes do. A figure that is wildly unlike its neighbours' is a step instead.
"""

import numpy as np

from geoknn.areal.mesh import Mesh
from geoknn.arrays import Floats, Integers, ratio

_USUAL_RESIDUAL_RATIO = 0.05  # census figures are above this, and smooth ones far below
_OWN_VARIANCE_DAMPING = 0.45  # of the trend, where the figures are surely each area's own affair
_MARGIN = 0.1  # of the range of the figures around an area, by which its shape may pass them
_EXTREME = 3.0  # deviations of all the figures, from those around
_FEWEST_TO_JUDGE = 12


def lent_values(values: Floats, nearest: Integers) -> Floats:
    """The values as their neighbours feel them. What an extreme one loses here becomes a step."""
    known = values[~np.isnan(values)]
    deviation = np.ptp(np.quantile(known, [0.1, 0.9])) / 2.56  # as of a normal distribution
    if len(known) < _FEWEST_TO_JUDGE or deviation <= 1e-9 * np.ptp(known):
        return values
    around = np.sort(values[nearest], axis=1)
    reach = _EXTREME * deviation
    low, high = around[:, 2], around[:, -3]  # past the area itself, and one that is like it
    excess = np.maximum(values - high, low - values)
    # The wilder a value is, the less it says about its neighbours.
    kept = np.where(excess > reach, reach**2 / np.maximum(excess, reach), np.inf)
    return values.clip(low - kept, high + kept)


def starting_values(
    mesh: Mesh, values: Floats, trend: Floats, nearest: Integers, own_variance: float
) -> Floats:
    """At the nodes: each area's own value, and as much of the trend's shape as can be trusted.

    People who crowd into a corner pull their area's figure off the trend. So the trend is damped
    where densities vary, but only as far as the figures do stray from it. That is measured by the
    residual ratio: an area's squared residual over the trend's variance inside it.

    It is also damped by `own_variance`, the probability that the areas' nugget is large.
    """
    nodes = mesh.nodes
    expected = nodes.means(mesh.size, trend)
    shape = trend - expected[nodes.area]
    ratios = ratio((values - expected) ** 2, nodes.means(mesh.size, shape**2))
    residual_ratio = np.nanmedian(ratios) if np.isfinite(ratios).any() else 0
    roughness = min(residual_ratio / _USUAL_RESIDUAL_RATIO, 1)
    shape *= (1 - _OWN_VARIANCE_DAMPING * own_variance) / (1 + mesh.density_variance * roughness)
    # A smooth hill does rise past the mean of its top area.
    limited = 1 - roughness * (1 - _limits(mesh, values, shape, nearest))
    return np.where(np.isnan(values), expected, values)[nodes.area] + shape * limited[nodes.area]


def _limits(mesh: Mesh, values: Floats, shape: Floats, nearest: Integers) -> Floats:
    """The share of each area's shape that keeps it about within the figures around it."""
    lowest, highest = np.zeros((2, mesh.size))
    np.minimum.at(lowest, mesh.nodes.area, shape)
    np.maximum.at(highest, mesh.nodes.area, shape)
    around = values[nearest]
    low, high = around.min(axis=1), around.max(axis=1)
    margin = _MARGIN * (high - low)
    limits = ratio(values - low + margin, -lowest), ratio(high + margin - values, highest)
    # Softly, so that a stronger pull still gives a steeper shape.
    return np.nan_to_num(np.fmin(*limits).clip(1e-9) ** -4 + 1, nan=1) ** -0.25
