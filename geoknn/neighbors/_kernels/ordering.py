"""The Z curve through any axes. It orders sites for the tree, and some places for packets."""

import numpy as np
from numpy.typing import NDArray

from geoknn.arrays import Floats
from geoknn.parallel import in_blocks

from .compiling import inlined, kernel
from .lanes import leading_zeros, signed

Indices = NDArray[np.uint32]
"""Unsigned, which spares numba a test for negative indices at every use."""

SAME = np.iinfo(np.uint32).max
"""The cut between two identical points."""

_MOST_BITS = 16  # of a cell's key: the counts of that many cells still fit the processor's cache
# More points are first parted into a few cells, which fit the cache and which threads can share.
_MOST_AT_ONCE = 1 << 18
_COARSE_BITS = 10
_FEW_ROWS = 8  # so few stay together in a leaf, and need only be told apart
# Ground this far along one Earth-centred axis is a sheet over the other two, which alone order it.
_UPRIGHT = 3e6


def spatial_order(points: Floats, caps: Floats, fine_enough: int) -> tuple[Indices, Indices]:
    """The finite rows along a Z curve, and how many halvings cut each from the one before.

    Each crowded cell gets a grid of its own, so clusters of any size come apart, until no cell
    holds more than `fine_enough` distinct points. Identical points keep their order.
    """
    order = np.arange(len(points), dtype=np.uint32)
    if np.isnan(points[:, 0].sum()):
        order = order[~np.isnan(points[:, 0])]
    cuts = np.zeros(len(order), np.uint32)

    def divide(cells: Indices, coarsely: bool = False) -> Indices:
        """Sort the rows of some cells. If `coarsely`, divide one just once, and give its parts."""
        size = int((cells[:, 1] - cells[:, 0]).max())
        pending = np.empty((len(cells) + size // 2 + 1, 3), np.uint32)
        pending[: len(cells)] = cells
        memory = _new_memory(size, len(caps))
        settings = caps, fine_enough, coarsely
        return pending[: _divide(points, *settings, order, cuts, pending, len(cells), *memory)]

    whole = np.array([[0, len(order), 0]], np.uint32)
    if len(order) > _MOST_AT_ONCE:
        cells = divide(whole, coarsely=True)
        in_blocks(lambda some: divide(cells[some]), len(cells), first_block=16)
    elif len(order) > fine_enough:
        divide(whole)
    return order, cuts


def _new_memory(rows: int, axes: int) -> tuple[np.ndarray, ...]:
    """The last arguments of `_divide`."""
    by_row = (np.empty(rows, dtype) for dtype in (np.uint16, np.uint64, np.uint32))
    codes = np.empty((axes, 1 << _MOST_BITS), np.uint16)
    return *by_row, np.empty((4, axes)), codes, np.empty(1 << _MOST_BITS, np.uint32)


@kernel
def _divide(
    points: Floats,
    caps: Floats,
    fine_enough: int,
    coarsely: bool,
    order: Indices,
    cuts: Indices,
    pending: Indices,
    waiting: int,
    keys: np.ndarray,
    spare: np.ndarray,
    slots: Indices,
    grid: Floats,
    codes: np.ndarray,
    ends: Indices,
) -> int:
    """Divide the cells that are `waiting` among those `pending`, and count those that are left.

    A cell is its start and its stop in `order`, and its depth.
    """
    while waiting:
        waiting -= 1
        first, last = pending[waiting, 0], pending[waiting, 1]
        depth = pending[waiting, 2]
        rows = order[first:last]
        if len(rows) <= _FEW_ROWS and _sort_by_x(points, rows):
            for at in range(first + 1, last):
                cuts[at] = depth
            continue
        bits = _bits_for(len(rows))
        bits = _COARSE_BITS if coarsely else bits
        _bound(points, rows, grid)
        if not _lay_grid(grid, caps, bits, codes):
            for at in range(first + 1, last):
                cuts[at] = SAME
            continue
        _find_cells(points, rows, grid, codes, keys)
        _sort_by_cell(rows, keys, spare, slots, ends[: 1 << bits])
        start = np.uint32(0)
        previous = keys[0]
        while start < len(rows):
            cell = keys[start]
            if start:
                cuts[first + start] = depth + bits + leading_zeros(np.int64(cell ^ previous)) - 64
            pending[waiting, 0] = first + start
            pending[waiting, 1] = first + ends[cell]
            pending[waiting, 2] = depth + bits
            waiting += signed(ends[cell] - start > fine_enough)
            start = ends[cell]
            previous = cell
        if coarsely:
            break
    return waiting


@inlined
def _sort_by_x(points: Floats, rows: Indices) -> bool:
    """An insertion sort, which is quicker than laying a grid. False if two rows have the same x."""
    for at in range(1, len(rows)):
        row = rows[at]
        slot = at
        while slot and points[rows[slot - 1], 0] > points[row, 0]:
            rows[slot] = rows[slot - 1]
            slot -= 1
        rows[slot] = row
        if slot and points[rows[slot - 1], 0] == points[row, 0]:
            return False
    return True


@inlined
def _bits_for(size: int) -> int:
    """Enough bits for a few cells a row."""
    return min(65 - leading_zeros(size), _MOST_BITS)


@inlined
def _bound(points: Floats, rows: Indices, grid: Floats) -> None:
    """Put the rows' lowest corner in ``grid[0]`` and their highest in ``grid[1]``."""
    x0 = y0 = z0 = np.inf
    x1 = y1 = z1 = -np.inf
    for row in rows:
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
        x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
    grid[0, 0], grid[0, 1], grid[0, 2] = x0, y0, z0
    grid[1, 0], grid[1, 1], grid[1, 2] = x1, y1, z1
    for axis in range(3, points.shape[1]):
        low, high = np.inf, -np.inf
        for row in rows:
            low, high = min(low, points[row, axis]), max(high, points[row, axis])
        grid[0, axis], grid[1, axis] = low, high


@inlined
def _lay_grid(grid: Floats, caps: Floats, bits: int, codes: np.ndarray) -> bool:
    """Halve the widest side of a box `bits` times. False if the box is one point.

    ``grid[1]`` becomes each axis's cells per unit, and `codes` gets the bits that each cell of
    each axis adds to a key.
    """
    density = grid[1]
    cells = grid[2]
    width = grid[3]
    upright, height = -1, _UPRIGHT
    for axis in range(3):
        clearance = max(grid[0, axis], -grid[1, axis])
        if clearance > height:
            upright, height = axis, clearance
    for axis in range(len(caps)):
        extent = grid[1, axis] - grid[0, axis]
        density[axis] = (1 - 1e-9) / max(extent, 1e-300)
        cells[axis] = 1
        width[axis] = 0.0 if axis == upright else min(extent, caps[axis])
        codes[axis, 0] = 0
    for bit in range(bits - 1, -1, -1):
        widest, most = 0, 0.0
        for axis in range(len(caps)):
            widest, most = (axis, width[axis]) if width[axis] > most else (widest, most)
        if most < 1e-290:
            return bit < bits - 1
        table = codes[widest]
        cell = int(cells[widest])
        while cell > 0:
            cell -= 1
            table[2 * cell], table[2 * cell + 1] = table[cell], table[cell] | 1 << bit
        width[widest] = most / 2
        density[widest] = density[widest] * 2
        cells[widest] *= 2
    return True


@inlined
def _find_cells(
    points: Floats, rows: Indices, grid: Floats, codes: np.ndarray, keys: np.ndarray
) -> None:
    """Fill `keys` with each row's cell, as its place on the Z curve."""
    for at in range(len(rows)):
        point = points[rows[at]]
        key = _code(point, 0, grid, codes) | _code(point, 1, grid, codes)
        key |= _code(point, 2, grid, codes)
        for axis in range(3, len(point)):
            key |= _code(point, axis, grid, codes)
        keys[at] = key


@inlined
def _sort_by_cell(
    rows: Indices, keys: np.ndarray, spare: np.ndarray, slots: Indices, ends: Indices
) -> None:
    """A stable counting sort of `rows` and their `keys`. Leaves where each cell `ends`."""
    for cell in range(len(ends)):
        ends[cell] = 0
    for at in range(len(rows)):
        spare[at] = np.uint64(rows[at]) << np.uint64(_MOST_BITS) | keys[at]
        ends[keys[at]] += 1
    total = np.uint32(0)
    for cell in range(len(ends)):
        ends[cell], total = total, np.uint32(total + ends[cell])
    # Two loops, since a store whose address must itself be fetched can hold up every later load.
    for at in range(len(rows)):
        slots[at] = ends[np.uint16(spare[at])]
        ends[np.uint16(spare[at])] += 1
    for at in range(len(rows)):
        rows[slots[at]] = spare[at] >> np.uint64(_MOST_BITS)
        keys[slots[at]] = np.uint16(spare[at])


@inlined
def _code(point: Floats, axis: int, grid: Floats, codes: np.ndarray) -> np.uint16:
    return codes[axis, np.uint32((point[axis] - grid[0, axis]) * grid[1, axis])]
