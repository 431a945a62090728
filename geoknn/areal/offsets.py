"""Keeping each area's mean, the pycnophylactic constraint, by solving for one offset an area."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from geoknn.areal.mesh import Mesh, membership
from geoknn.areal.support import Support
from geoknn.arrays import Flags, Floats

Response = Callable[[Floats], tuple[Floats, Floats]]
"""From the linear predictor to estimates, and the slope of that mapping."""

_TOLERANCE = 1e-10  # of a mean, as a share of the range of the figures
_LEAST_OWN_SHARE = 0.6  # counting on at least this much of its own offset, an area cannot overshoot
_SMOOTH_ROUNDS = 24  # by then the smooth offsets have done all that they can
_STEP_ROUNDS = 200  # only a limit: with no neighbours involved, the steps always converge


def solve_offsets(
    mesh: Mesh,
    predictor: Floats,
    response: Response,
    targets: Floats,
    spread: float,
    is_extreme: Flags,
) -> tuple[Floats, Floats]:
    """Offsets that bring each area's mean response over its support to its target, unless NaN.

    `predictor` is the linear predictor at the support before offsets, and `spread` its range among
    the areas. The first result is added to an area's nodes, and so is smoothed across its border.
    The second is a step, added inside the area alone. It is all but 0, unless the support lies so
    near the border that neighbours outweigh the area, where a smooth offset would have to be huge.
    An area that `is_extreme` takes only a step.
    """
    support = mesh.support
    member = membership(mesh.support.area, mesh.size)
    own = mesh.smoother[np.arange(len(support.area)), support.area]
    # A step begins where an area has under 55% of the weight at its own support.
    step_share = 2 * (0.55 - np.nan_to_num(support.means(mesh.size, own), nan=1)).clip(0)
    influence = mesh.smoother + member * step_share if step_share.any() else mesh.smoother
    own = (own + step_share[support.area]).clip(_LEAST_OWN_SHARE)
    usual = np.where(is_extreme, np.nan, targets)
    offsets = _relax(support, predictor, influence, own, response, usual, spread, _SMOOTH_ROUNDS)
    predictor = predictor + influence @ offsets
    rest = _relax(support, predictor, member, 1.0, response, targets, spread, _STEP_ROUNDS)
    return offsets, step_share * offsets + rest


def _relax(
    support: Support,
    predictor: Floats,
    influence: csr_array,
    own: Floats | float,
    response: Response,
    targets: Floats,
    spread: float,
    rounds: int,
) -> Floats:
    """Newton steps, which every area takes at once as if its neighbours stood still."""
    areas = len(targets)
    tolerance = _TOLERANCE * (np.nanmax(targets) - np.nanmin(targets)) + 1e-13 * np.abs(targets)
    weights = support.weight / support.totals(areas)[support.area]
    places = np.arange(len(predictor))
    averaging = csr_array((weights, (support.area, places)), (areas, len(places)))
    offsets, step = np.zeros((2, areas))
    stride = np.full(areas, spread / 4)  # the longest step that an area may take
    for _ in range(rounds):
        values, slopes = response(predictor + influence @ offsets)
        errors = np.nan_to_num(targets - averaging @ values)
        if not (np.abs(errors) > tolerance).any():
            break
        # An area that is wholly clipped has no slope, and takes a full stride.
        wanted = errors / (averaging @ (slopes * own) + np.abs(errors) / spread / 1e3 + 1e-300)
        overshot = (wanted * step < 0) & (np.abs(wanted) > np.abs(step) / 2)
        stride = np.where(overshot, np.abs(step) / 2, np.minimum(1.5 * stride, spread / 4))
        step = wanted.clip(-stride, stride)
        offsets += step
    return offsets
