"""A space-filling order for points, and the tree of boxes that it implies."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import leading_zeros

from geoknn.columns import Floats, Integers
from geoknn.neighbors.lanes import inlined, kernel

LEAF_SIZE = 12
_MOST_BITS = 16
_SAME = np.iinfo(np.int64).max


class Tree(NamedTuple):
    """Sites (distinct points) in nested boxes. Axes 0 to 2 are Earth-centred; the rest, attributes."""

    points: Floats  # (sites, axes)
    counts: Integers  # (sites,): rows at each site
    boxes: Floats  # (nodes, 2, axes): lowest and highest corner
    nodes: Integers  # (nodes, 3): first site, one past the last, first of two children or 0
    caps: Floats  # (axes,): the most that a difference can count; finite for unordered levels
    manhattan: bool
    height: int


def build_tree(points: Floats, caps: Floats, manhattan: bool) -> tuple[Tree, Integers, Integers]:
    """The tree, the rows in the order of their sites, and where each site's rows start."""
    rows, cuts = spatial_order(points, caps, 1)
    starts = np.flatnonzero(np.append(cuts != _SAME, True))
    if len(starts) <= len(rows):
        cuts = cuts[starts[:-1]]
    sites = points.take(rows.take(starts[:-1]), axis=0)
    nodes = np.empty((2 * len(sites), 3), dtype=np.int64)
    size, height = _split(cuts, nodes)
    nodes = nodes[:size].copy()
    boxes = np.empty((size, 2, points.shape[1]))
    _enclose(sites, nodes, boxes)
    return Tree(sites, np.diff(starts), boxes, nodes, caps, manhattan, height), rows, starts


@njit(cache=True, nogil=True, error_model="numpy")
def spatial_order(points: Floats, caps: Floats, fine_enough: int) -> tuple[Integers, Integers]:
    """The finite rows along a Z curve, and how many halvings part each from the one before.

    Each crowded cell gets a grid of its own, so clusters of any size come apart, until no cell
    holds more than `fine_enough` distinct points. Identical points keep their order.
    """
    axes = points.shape[1]
    order, size = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        order[size] = row
        size += np.isfinite(points[row, 0])
    cuts, keys, spare = np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size, np.int64)
    grid = np.empty((4, axes))
    codes = np.empty((axes, 1 << _bits_for(size)), np.int32)
    ends = np.empty(1 << _bits_for(size), np.int64)
    pending = np.empty((size // 2 + 1, 3), np.int64)
    pending[0, 0], pending[0, 1], pending[0, 2], waiting = 0, size, 0, int(size > fine_enough)
    if size:
        cuts[0] = 0
    while waiting:
        waiting -= 1
        first, last, level = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        rows, bits = order[first:last], _bits_for((last - first) // fine_enough)
        if not _lay_grid(points, rows, caps, bits, grid, codes):
            for at in range(first + 1, last):
                cuts[at] = _SAME
            continue
        _sort_by_cell(points, rows, grid, codes, keys, spare, ends[: 1 << bits])
        start, previous = 0, 0
        while start < len(rows):
            cell = keys[start]
            if start:
                cuts[first + start] = level + leading_zeros(np.int64(cell ^ previous)) + bits - 64
            pending[waiting, 0], pending[waiting, 1] = first + start, first + ends[cell]
            pending[waiting, 2] = level + bits
            waiting += ends[cell] - start > fine_enough
            start, previous = ends[cell], cell
    return order[:size], cuts


@inlined
def _bits_for(size: int) -> int:
    return min(66 - leading_zeros(size), _MOST_BITS)


@inlined
def _lay_grid(
    points: Floats, rows: Integers, caps: Floats, bits: int, grid: Floats, codes: np.ndarray
) -> bool:
    """Halve the widest side of the rows' box `bits` times. False if the rows are one point.

    `grid` gets each axis's origin, cells per unit and cell count, and `codes` the bits that each
    cell of each axis adds to a key.
    """
    origin, density, cells, width = grid[0], grid[1], grid[2], grid[3]
    for axis in range(len(caps)):
        low = high = points[rows[0], axis]
        for row in rows:
            low, high = min(low, points[row, axis]), max(high, points[row, axis])
        origin[axis], density[axis], cells[axis] = low, 1 / max(high - low, 1e-300), 1
        width[axis], codes[axis, 0] = min(high - low, caps[axis]), 0
    for bit in range(bits - 1, -1, -1):
        widest = 0
        for axis in range(len(caps)):
            widest = axis if width[axis] > width[widest] else widest
        if width[widest] < 1e-290:
            return bit < bits - 1
        for cell in range(2 * int(cells[widest]) - 1, -1, -1):
            codes[widest, cell] = codes[widest, cell >> 1] | (cell & 1) << bit
        width[widest], density[widest] = width[widest] / 2, density[widest] * 2
        cells[widest] *= 2
    return True


@inlined
def _sort_by_cell(
    points: Floats,
    rows: Integers,
    grid: Floats,
    codes: np.ndarray,
    keys: np.ndarray,
    spare: Integers,
    ends: Integers,
) -> None:
    """A stable counting sort of `rows`. Leaves their sorted `keys`, and where each cell `ends`."""
    for cell in range(len(ends)):
        ends[cell] = 0
    for at in range(len(rows)):
        key = 0
        for axis in range(points.shape[1]):
            along = (points[rows[at], axis] - grid[0, axis]) * grid[1, axis]
            key |= codes[axis, int(min(along, grid[2, axis] - 1))]
        spare[at] = rows[at] << _MOST_BITS | key
        ends[key] += 1
    total = 0
    for cell in range(len(ends)):
        ends[cell], total = total, total + ends[cell]
    for at in range(len(rows)):
        key = spare[at] & (1 << _MOST_BITS) - 1
        rows[ends[key]], keys[ends[key]] = spare[at] >> _MOST_BITS, key
        ends[key] += 1


@kernel
def _split(cuts: Integers, nodes: Integers) -> tuple[int, int]:
    """Part each run of sites at its coarsest cut. Returns the tree's size and height."""
    nodes[0, 0], nodes[0, 1] = 0, len(cuts)
    node, size, height, level_end = 0, 1, 1, 1
    while node < size:
        if node == level_end:
            height, level_end = height + 1, size
        first, last = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = 0
        if last - first > LEAF_SIZE:
            coarsest = _SAME
            for site in range(np.uint64(first + 1), np.uint64(last)):
                coarsest = min(coarsest, cuts[site] << 40 | np.int64(site))
            middle = coarsest & (1 << 40) - 1
            nodes[node, 2] = size
            nodes[size, 0], nodes[size, 1] = first, middle
            nodes[size + 1, 0], nodes[size + 1, 1] = middle, last
            size += 2
        node += 1
    return size, height


@kernel
def _enclose(sites: Floats, nodes: Integers, boxes: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, 2]
        for axis in range(sites.shape[1]):
            if child:
                low = min(boxes[child, 0, axis], boxes[child + 1, 0, axis])
                high = max(boxes[child, 1, axis], boxes[child + 1, 1, axis])
            else:
                low, high = np.inf, -np.inf
                for site in range(nodes[node, 0], nodes[node, 1]):
                    low, high = min(low, sites[site, axis]), max(high, sites[site, axis])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
