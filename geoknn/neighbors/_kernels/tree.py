"""A tree of nested boxes over the distinct points."""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers
from geoknn.parallel import take_rows

from .compiling import kernel
from .ordering import SAME, Indices, spatial_order

LEAF_SIZE = 32
"""The most sites in a leaf."""

_CROWD = 64  # sites; no more than this are quickly measured one by one
_FLOAT32_RANGE = 1e15  # of lengths whose squares it can hold and add

NODE = np.dtype([("first", "u4"), ("last", "u4"), ("child", "u4")], align=True)
"""A run of sites. Its children are `child` and the next node; a leaf has 0."""


class Rounded(NamedTuple):
    """A tree's coordinates, measured from one of its sites, and as float32 if that will do."""

    origin: Floats  # (axes,)
    points: np.ndarray  # (sites, axes)
    boxes: np.ndarray  # (nodes, 2, axes)
    epsilon: float  # twice the most that rounding changes a coordinate, as a share of it
    tiny: float  # a length whose square it barely holds


class Tree(NamedTuple):
    """Sites (distinct points) in boxes. The axes are Earth-centred x, y and z, then attributes."""

    points: Floats  # (sites, axes)
    rows: Integers  # (sites,): how many each site has
    nodes: np.ndarray  # of NODE
    boxes: Floats  # (nodes, 2, axes): lowest and highest corner
    rounded: Rounded
    caps: Floats  # (axes,): the most a difference can count; finite for categories
    manhattan: bool
    plain: bool  # Euclidean, with no caps
    height: int


def check_measurable(coordinates: Floats) -> None:
    """Stop what would send a kernel out of bounds: NaN, or a number whose square overflows.

    Input is checked long before this, so a failure here is a bug, and is raised as one.
    """
    if coordinates.size and not -1e150 < coordinates.min() <= coordinates.max() < 1e150:
        raise FloatingPointError("The search was given a coordinate that it cannot measure.")


def build_tree(points: Floats, caps: Floats, manhattan: bool) -> tuple[Tree, Integers, Integers]:
    """The tree, the rows in the order of their sites, and where each site's rows start."""
    check_measurable(points)
    rows, cuts = spatial_order(points, caps, 1)
    starts = np.flatnonzero(np.append(cuts != SAME, True))
    are_distinct = len(starts) > len(rows)
    sites = take_rows(points, rows if are_distinct else rows[starts[:-1]])
    nodes = np.empty(2 * len(starts), dtype=NODE)
    size, height = _split(cuts if are_distinct else cuts[starts[:-1]], nodes, LEAF_SIZE)
    nodes = nodes[:size]
    boxes = np.empty((size, 2, len(caps)))
    rounded = _rounded(sites, nodes, boxes, np.float32)
    if not _tells_sites_apart(nodes, boxes, rounded):
        rounded = _rounded(sites, nodes, boxes, np.float64)
    plain = not manhattan and bool(np.isinf(caps).all())
    tree = Tree(sites, np.diff(starts), nodes, boxes, rounded, caps, manhattan, plain, height)
    return tree, rows.astype(np.int64), starts


def _rounded(points: Floats, nodes: np.ndarray, boxes: Floats, dtype: type[np.floating]) -> Rounded:
    """Fill `boxes`, and give them and the points in a precision."""
    origin = points[len(points) // 2].copy()  # never a stray, as the middle of a box may be
    empty = np.empty(points.shape, dtype), np.empty(boxes.shape, dtype)
    precision = np.finfo(dtype)
    epsilon = max(float(precision.eps), 1e-12)  # since exact distances are rounded too
    rounded = Rounded(origin, *empty, epsilon, 10 * float(precision.tiny) ** 0.5)
    _enclose(points, nodes, boxes, rounded)
    return rounded


def _tells_sites_apart(nodes: np.ndarray, boxes: Floats, rounded: Rounded) -> bool:
    """Whether float32 holds the squared distances, and blurs no crowd of sites into one.

    The search would be right even so, but would measure the whole crowd for each place near it.
    """
    crowds = boxes[nodes["last"] - nodes["first"] > _CROWD]
    widths = (crowds[:, 1] - crowds[:, 0]).max(axis=1)
    blur = np.abs(crowds[:, 0] - rounded.origin).sum(axis=1) * rounded.epsilon
    is_in_range = (boxes[0, 1] - boxes[0, 0]).max() < _FLOAT32_RANGE
    return bool(is_in_range and (widths > 4 * blur + 1 / _FLOAT32_RANGE).all())


@kernel
def _split(cuts: Indices, nodes: np.ndarray, leaf_size: int) -> tuple[int, int]:
    """Part each run of sites at its coarsest cut. Returns the tree's size and height."""
    nodes[0].first = 0
    nodes[0].last = len(cuts)
    at = 0
    size = 1
    height = 1
    depth_end = 1
    while at < size:
        if at == depth_end:
            height = height + 1
            depth_end = size
        node = nodes[at]
        node.child = 0
        if node.last - node.first > leaf_size:
            inner = cuts[node.first + 1 : node.last]
            coarsest = np.uint32(SAME)
            for cut in range(len(inner)):
                coarsest = min(coarsest, inner[cut])
            middle = 0
            while inner[middle] != coarsest:
                middle += 1
            node.child = size
            middle = node.first + 1 + middle
            nodes[size].first = node.first
            nodes[size].last = middle
            nodes[size + 1].first = middle
            nodes[size + 1].last = node.last
            size += 2
        at += 1
    return size, height


@kernel
def _enclose(points: Floats, nodes: np.ndarray, boxes: Floats, rounded: Rounded) -> None:
    """Put each node's sites in a box, from the leaves up, and round the sites and the boxes."""
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        for axis in range(np.uint32(points.shape[1])):
            low, high = np.inf, -np.inf
            if node.child:
                left, right = boxes[node.child], boxes[node.child + 1]
                low, high = min(left[0, axis], right[0, axis]), max(left[1, axis], right[1, axis])
            else:
                for site in range(node.first, node.last):
                    value = points[site, axis]
                    low = value if value < low else low
                    high = value if value > high else high
                    rounded.points[site, axis] = value - rounded.origin[axis]
            for corner, value in enumerate((low, high)):
                boxes[at, corner, axis] = value
                rounded.boxes[at, corner, axis] = value - rounded.origin[axis]


def neighborhoods(points: Floats, size: int) -> Integers:
    """A number for each Earth-centred point, shared by runs of about `size` close ones."""
    order, cuts = spatial_order(points, np.full(3, np.inf), 1)
    site_start = np.maximum.accumulate(np.where(cuts == SAME, 0, np.arange(len(order))))
    numbers = np.empty(len(order), dtype=np.int64)
    numbers[order] = site_start // size
    return numbers
