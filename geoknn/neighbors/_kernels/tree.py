"""A tree of nested boxes over the distinct points."""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers

from .compiling import kernel
from .ordering import SAME, Indices, spatial_order

_LEAF_SITES_PER_AXIS = 5  # boxes prune less as axes grow, so leaves grow with them
_LARGEST_LEAF = 64

SITE = np.dtype([("x", "f8"), ("y", "f8"), ("z", "f8"), ("rows", "i8")], align=True)
NODE = np.dtype(
    [("low", "f8", 3), ("high", "f8", 3), ("first", "u4"), ("last", "u4"), ("child", "u4")],
    align=True,
)
"""A box and its run of sites. Its children are `child` and the next node; a leaf has 0."""


class Tree(NamedTuple):
    """Sites (distinct points) in boxes, with any attributes as further axes."""

    sites: np.ndarray  # of SITE, Earth-centred
    nodes: np.ndarray  # of NODE
    attributes: Floats  # (sites, attributes)
    attribute_boxes: Floats  # (nodes, 2, attributes): lowest and highest corner
    caps: Floats  # (3 + attributes,): the most a difference can count; finite for categories
    manhattan: bool
    plain: bool  # Euclidean, with no caps
    height: int


def check_measurable(coordinates: Floats) -> None:
    """Stop what would send a kernel out of bounds: NaN, or a number whose square overflows.

    Input is checked long before this, so a failure here is a bug, and is raised as one.
    """
    if not -1e150 < coordinates.min(initial=0) <= coordinates.max(initial=0) < 1e150:
        raise FloatingPointError("The search was given a coordinate that it cannot measure.")


def build_tree(points: Floats, caps: Floats, manhattan: bool) -> tuple[Tree, Integers, Integers]:
    """The tree, the rows in the order of their sites, and where each site's rows start."""
    check_measurable(points)
    rows, cuts = spatial_order(points, caps, 1)
    starts = np.flatnonzero(np.append(cuts != SAME, True))
    leaf_size = min(_LEAF_SITES_PER_AXIS * len(caps), _LARGEST_LEAF)
    nodes = np.empty(2 * len(starts), dtype=NODE)
    size, height = _split(cuts[starts[:-1]], nodes, leaf_size)
    tree = Tree(
        np.empty(len(starts) - 1, dtype=SITE),
        nodes[:size],
        np.empty((len(starts) - 1, len(caps) - 3)),
        np.empty((size, 2, len(caps) - 3)),
        caps,
        manhattan,
        not manhattan and bool(np.isinf(caps).all()),
        height,
    )
    _fill(tree, points, rows, starts)
    return tree, rows.astype(np.int64), starts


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
def _fill(tree: Tree, points: Floats, rows: Indices, starts: Integers) -> None:
    """Copy in the sites, then enclose each node's in a box, from the leaves up."""
    for at in range(len(tree.sites)):
        site = tree.sites[at]
        point = points[rows[starts[at]]]
        site.x, site.y, site.z = point[0], point[1], point[2]
        site.rows = starts[at + 1] - starts[at]
        for axis in range(3, len(point)):
            tree.attributes[at, axis - 3] = point[axis]
    for at in range(len(tree.nodes) - 1, -1, -1):
        node = tree.nodes[at]
        boxes = tree.attribute_boxes
        left, right = tree.nodes[node.child], tree.nodes[node.child + (node.child > 0)]
        for axis in range(3):
            node.low[axis] = min(left.low[axis], right.low[axis]) if node.child else np.inf
            node.high[axis] = max(left.high[axis], right.high[axis]) if node.child else -np.inf
        last = node.first if node.child else node.last  # only a leaf looks at its sites
        for site in tree.sites[node.first : last]:
            for axis, value in enumerate((site.x, site.y, site.z)):
                node.low[axis] = min(node.low[axis], value)
                node.high[axis] = max(node.high[axis], value)
        for axis in range(boxes.shape[2]):
            low, high = np.inf, -np.inf
            for part in range(node.child, node.child + 2 * (node.child > 0)):
                low, high = min(low, boxes[part, 0, axis]), max(high, boxes[part, 1, axis])
            for value in tree.attributes[node.first : last, axis]:
                low, high = min(low, value), max(high, value)
            boxes[at, 0, axis], boxes[at, 1, axis] = low, high


def neighborhoods(points: Floats, size: int) -> Integers:
    """A number for each Earth-centred point, shared by runs of about `size` close ones."""
    order, cuts = spatial_order(points, np.full(3, np.inf), 1)
    site_start = np.maximum.accumulate(np.where(cuts == SAME, 0, np.arange(len(order))))
    numbers = np.empty(len(order), dtype=np.int64)
    numbers[order] = site_start // size
    return numbers
