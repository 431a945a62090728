"""A surface as a quadtree of small grids, which is finest where the surface bends most.

One even grid would need billions of cells to show both a state and its cities' streets.
"""

from typing import NamedTuple

import numpy as np
import shapely

from geoknn.arrays import Floats, Integers
from geoknn.geometry.grids import Surface, sample_surface
from geoknn.maps.plane import MERCATOR, LandIndex

CELLS = 8
"""Cells along a patch's side. Its values stand at their corners."""

_FIRST_DEPTH = 5  # 256 cells across the land, whatever the surface, if there are patches enough
_EDGE_DEPTH = 8  # to which the edge of the estimates is followed
_LAST_DEPTH = 14  # cells of a few metres, on a map of a state
_QUARTERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


class Patches(NamedTuple):
    """At depth L, the square of side `size` from the land's north-west corner has 2^L × 2^L."""

    size: float
    keys: Integers  # (n, 3): depth, column and row, in rising depths
    values: Floats  # (n, CELLS + 1, CELLS + 1, bands)


def patches_of(surface: Surface, land: np.ndarray, tolerance: Floats, most: int) -> Patches:
    """At most `most` patches, split until interpolation is within each band's `tolerance`."""
    west, south, east, north = shapely.total_bounds(land)
    size = max(east - west, north - south)
    index = LandIndex(land)
    depth = min(_FIRST_DEPTH, int(np.log2(most / 2) / 2))
    keys = np.array([(depth, *at) for at in np.ndindex(2**depth, 2**depth)])
    found_keys = []
    found_values = []
    waiting = np.empty((0, 3), dtype=int)
    errors = np.empty(0)
    while len(keys):
        side = size / 2.0 ** keys[:, 0]
        left, top = west + keys[:, 1] * side, north - keys[:, 2] * side
        on_land = index.meets(shapely.box(left, top - side, left + side, top))
        keys = keys[on_land]
        steps = side[on_land, None] * np.linspace(0, 1, CELLS + 1)
        x = left[on_land, None, None] + steps[:, None, :]
        x, y = np.broadcast_arrays(x, top[on_land, None, None] - steps[:, :, None])
        values = sample_surface(surface, x.ravel(), y.ravel(), MERCATOR).reshape(*x.shape, -1)
        found_keys.append(keys)
        found_values.append(values)
        most -= len(keys)
        waiting = np.r_[waiting, keys]
        errors = np.r_[errors, _errors(values / tolerance, keys[:, 0])]
        split = _worth_splitting(errors, waiting[:, 0], most)
        quarters = 2 * waiting[split, None, 1:] + _QUARTERS
        keys = np.c_[np.repeat(waiting[split, 0] + 1, 4), quarters.reshape(-1, 2)]
        waiting = np.delete(waiting, split, axis=0)
        errors = np.delete(errors, split)
    keys = np.concatenate(found_keys)
    order = np.lexsort(keys.T[::-1])
    return Patches(size, keys[order], np.concatenate(found_values)[order])


def _errors(values: Floats, depths: Integers) -> Floats:
    """How far interpolation may stray in each patch, judged by its second differences."""
    bends = [np.abs(np.diff(values, 2, axis=axis)) for axis in (1, 2)]
    errors = sum(np.nan_to_num(bend).max(axis=(1, 2, 3)) for bend in bends) / 8
    missing = np.isnan(values).mean(axis=(1, 2))
    at_edge = ((missing > 0) & (missing < 1)).any(axis=1)
    return np.maximum(errors, 2.0 * (at_edge & (depths < _EDGE_DEPTH)))


def _worth_splitting(errors: Floats, depths: Integers, room: int) -> Integers:
    """The patches whose splitting mends most, keeping room for later rounds.

    Splitting never lowers the error at a step in the surface, so deep patches are discounted.
    """
    rough = np.flatnonzero((errors > 1) & (depths < _LAST_DEPTH))
    gains = errors[rough] / 1.4 ** depths[rough]
    return rough[np.argsort(-gains, kind="stable")[: max(room // 12, min(room // 4, 256))]]
