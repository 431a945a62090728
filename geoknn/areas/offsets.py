"""Keeping each area's mean, by solving for one offset an area with the bounds in force."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from geoknn.areas.mesh import Mesh, membership
from geoknn.areas.support import Support
from geoknn.columns import Floats

Response = Callable[[Floats], tuple[Floats, Floats]]
"""From levels to values, and the slopes there."""

_TOLERANCE = 1e-10
_LEAST_OWN_SHARE = 0.6


def solve_offsets(
    mesh: Mesh, levels: Floats, response: Response, targets: Floats, reach: float
) -> tuple[Floats, Floats]:
    """Offsets that bring each area's mean response over its support to its target, unless NaN.

    `levels` is the surface at the support before offsets, and `reach` the spread of the areas'
    levels. The first result is added to an area's nodes, and so is smoothed across its border.
    The second is a step, added inside the area alone. It is all but 0, unless the support lies so
    near the border that neighbours outweigh the area, where a smooth offset would have to be huge.
    """
    support, member = mesh.support, membership(mesh.support.area, mesh.size)
    own = mesh.blend.multiply(member).sum(axis=1)
    stepped = (1.1 - 2 * np.nan_to_num(support.means(mesh.size, own), nan=1)).clip(0)
    influence = mesh.blend + member * stepped if stepped.any() else mesh.blend
    # Counting on at least this much of its own offset keeps an area from overshooting.
    own = (own + stepped[support.area]).clip(_LEAST_OWN_SHARE)
    offsets = _relax(support, levels, influence, own, response, targets, reach, rounds=24)
    levels = levels + influence @ offsets
    # With no neighbours involved, this always converges.
    rest = _relax(support, levels, member, 1.0, response, targets, reach, rounds=200)
    return offsets, stepped * offsets + rest


def _relax(
    support: Support,
    levels: Floats,
    influence: csr_array,
    own: Floats | float,
    response: Response,
    targets: Floats,
    reach: float,
    rounds: int,
) -> Floats:
    """Newton steps, which every area takes at once as if its neighbours stood still."""
    areas = len(targets)
    tolerance = _TOLERANCE * (np.nanmax(targets) - np.nanmin(targets)) + 1e-13 * np.abs(targets)
    weights = support.weight / support.totals(areas)[support.area]
    averaging = csr_array((weights, (support.area, np.arange(len(levels)))), (areas, len(levels)))
    offsets, step, stride = np.zeros(areas), np.zeros(areas), np.full(areas, reach / 4)
    for _ in range(rounds):
        values, slopes = response(levels + influence @ offsets)
        errors = np.nan_to_num(targets - averaging @ values)
        if not (np.abs(errors) > tolerance).any():
            break
        # An area that is wholly clipped has no slope, and takes a full stride.
        wanted = errors / (averaging @ (slopes * own) + np.abs(errors) / reach / 1e3 + 1e-300)
        overshot = (wanted * step < 0) & (np.abs(wanted) > np.abs(step) / 2)
        stride = np.where(overshot, np.abs(step) / 2, np.minimum(1.5 * stride, reach / 4))
        step = wanted.clip(-stride, stride)
        offsets += step
    return offsets
