"""Keeping each area's mean: one offset an area, found by Newton's method."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import spsolve

from geoknn.areas.mesh import Mesh
from geoknn.columns import Floats

_TOLERANCE = 1e-9
_MOST_STEPS = 40

Response = Callable[[Floats], tuple[Floats, Floats]]
"""From levels to values and their slopes."""


def solve_offsets(
    mesh: Mesh, levels: Floats, response: Response, targets: Floats, reach: float
) -> tuple[Floats, Floats]:
    """Offsets that bring each area's mean response over its support to its target, unless NaN.

    `levels` is the surface at the support before offsets, and `reach` the spread of the areas'
    levels. The first result is added to an area's nodes, and so is smoothed across its border.
    The second is added inside the area alone. It is 0 unless the support lies so near the border
    that the neighbours outweigh the area, where a smoothed offset would have to be huge.
    """
    support, rows = mesh.support, np.flatnonzero(np.isfinite(targets))
    count = len(levels)
    member = csr_array((np.ones(count), support.area, np.arange(count + 1)), (count, mesh.size))
    shares = support.weight / support.totals(mesh.size).clip(1e-300)[support.area]
    averaging = (member.T * shares).tocsr()[rows]
    local = (1.1 - 2 * (averaging @ mesh.blend)[:, rows].diagonal()).clip(0)
    offsets, steps = np.zeros((2, mesh.size))
    for _ in range(3):
        influence = mesh.blend[:, rows] + member[:, rows] * local
        found, missed = _newton(
            averaging, influence.tocsr(), levels, response, targets[rows], reach
        )
        offsets[rows], steps[rows] = found, found * local
        if not missed.any():
            break
        local[missed] = 10 * local[missed] + 1
    return offsets, steps


def _newton(
    averaging: csr_array,
    influence: csr_array,
    levels: Floats,
    response: Response,
    targets: Floats,
    reach: float,
) -> tuple[Floats, np.ndarray]:
    """The offsets, and which areas they still miss."""
    tolerance = _TOLERANCE * np.ptp(targets) + 1e-14 * np.abs(targets).max()
    offsets, step, trust = np.zeros(len(targets)), np.zeros(len(targets)), reach / 2
    for _ in range(_MOST_STEPS):
        values, slopes = response(levels + influence @ offsets)
        errors = targets - averaging @ values
        missed = np.abs(errors) > tolerance
        if not missed.any():
            break
        weighted = averaging.copy()
        weighted.data *= slopes[weighted.indices]
        # An area that is wholly clipped has no slope, and moves as far as it is trusted to.
        ridge = 1e-6 * weighted.sum(axis=1) + tolerance / reach
        wanted = spsolve(weighted @ influence + diags_array(ridge), errors)
        overshot = missed & (wanted * step < 0) & (np.abs(wanted) > np.abs(step) / 2)
        trust = np.where(overshot, np.abs(step) / 2, np.minimum(2 * trust, reach / 2))
        step = wanted.clip(-trust, trust)
        offsets += step
    return offsets, missed
