"""Places in the order of Hilbert's curve, on which any run of them lies close together.

Its runs are more compact than those of the Z curve, so a packet's places share more neighbours.
"""

import math
from functools import cache

import numpy as np

from geoknn.arrays import Floats, Integers
from geoknn.parallel import QUICK_ROWS, in_blocks, sort_on_threads

from .compiling import kernel
from .geodesy import frozen

_STEP = 5  # bits of each coordinate that one look-up takes
_BITS = 4 * _STEP  # of each coordinate: 40 m over the whole Earth, and 1 cm over a city
_ROW_BITS = 22
_CROWD = 16  # places in one cell

MOST_PLACES = 1 << _ROW_BITS
"""The most that can be put in order at once."""

_NO_PLACE = 1 << 2 * _BITS + _ROW_BITS  # above any other key


def hilbert_order(lon: Floats, lat: Floats) -> tuple[Integers, Integers]:
    """The rows that have a place, in order along the curve; and which of those are in a crowd.

    A crowd shares one cell, so its rows are in no useful order.
    """
    west, south = np.fmin.reduce(lon), np.fmin.reduce(lat)
    east, north = np.fmax.reduce(lon), np.fmax.reduce(lat)
    narrowing = math.cos(math.radians((south + north) / 2))  # so that the cells are square
    per_degree = ((1 << _BITS) - 1) / max((east - west) * narrowing, north - south, 1e-12)
    grid = west, south, per_degree * narrowing, per_degree
    keys = np.empty(len(lon), np.int64)

    def fill(some: slice) -> None:
        places = frozen(lon[some]), frozen(lat[some])
        _fill_keys(*places, *grid, _steps(), some.start, keys[some])

    in_blocks(fill, len(keys), first_block=QUICK_ROWS)
    sort_on_threads(keys)
    keys = keys[: np.searchsorted(keys, _NO_PLACE)]
    cells = keys[::_CROWD] >> _ROW_BITS
    starts = _CROWD * np.flatnonzero(cells[1:] == cells[:-1])
    crowded = (starts[:, None] + np.arange(_CROWD)).ravel()
    return np.bitwise_and(keys, MOST_PLACES - 1, out=keys), crowded


@cache
def _steps() -> np.ndarray:
    """For a square's orientation, and a column and row in it: how far along the curve that cell is.

    The two lowest bits hold the cell's own orientation: whether it is flipped, and transposed.
    """
    flipped, transposed, column, row = np.indices((2, 2, 1 << _STEP, 1 << _STEP))
    along = np.zeros_like(row)
    for bit in reversed(range(_STEP)):
        x, y = (column >> bit & 1) ^ flipped, (row >> bit & 1) ^ flipped
        x, y = np.where(transposed, y, x), np.where(transposed, x, y)
        along = 4 * along + (3 * x ^ y)
        # The curve turns in a square's first quarter and in its last.
        transposed = transposed ^ (y == 0)
        flipped = flipped ^ (x & (y == 0))
    return (4 * along + 2 * flipped + transposed).astype(np.uint16).ravel()


@kernel
def _fill_keys(
    lon: Floats,
    lat: Floats,
    west: float,
    south: float,
    columns_per_degree: float,
    rows_per_degree: float,
    steps: np.ndarray,
    first_row: int,
    keys: Integers,
) -> None:
    """Each place's distance along the curve, with its row in the low bits."""
    low_bits = (1 << _STEP) - 1
    for at in range(len(keys)):
        x, y = (lon[at] - west) * columns_per_degree, (lat[at] - south) * rows_per_degree
        if math.isnan(x + y):
            keys[at] = _NO_PLACE
            continue
        column, row = int(x), int(y)
        along = orientation = 0
        for shift in range(_BITS - _STEP, -1, -_STEP):
            cell = (column >> shift & low_bits) << _STEP | row >> shift & low_bits
            step = steps[np.uint32(orientation << 2 * _STEP | cell)]
            along = along << 2 * _STEP | step >> 2
            orientation = step & 3
        keys[at] = along << _ROW_BITS | first_row + at
