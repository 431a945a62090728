"""A Verlet list: the sites in a ball around one packet, which serves the next packets too.

Where places outnumber sites, it spares nearly every packet the walk of the tree. All of it is in
the tree's rounded coordinates.
"""

from typing import NamedTuple

import numpy as np

from .compiling import inlined
from .distances import Ball, Spot, farthest
from .geodesy import NEAR, Point, chord2
from .lanes import LANES, Lanes, bits_of, greatest, load, signed, sqrt, trailing_zeros
from .ordering import Indices
from .tree import LEAF_SIZE, Tree

MOST_LISTED = 512  # past this many sites, walking the tree is as quick

# The ball's radius is so many times a packet's reach, plus so many times its places' spread.
_REACHES = 1.2
_SPREADS = 4.0
_MOST_SPREAD = 0.8  # of the reach; a more scattered packet shares few sites with the next
_MOST_SHRINKING = 1.5  # of the reach, before a smaller ball is worth listing
_SPARE = 1 + 1e-5  # times a radius, for the rounding of float32

_BALL = np.dtype([("centre", "f8", 3), ("radius", "f8"), ("reach", "f8"), ("size", "i8")])


class VerletList(NamedTuple):
    """A ball, whose radius is 0 while there is none, and its sites."""

    ball: np.ndarray  # one record of _BALL
    sites: Indices
    points: np.ndarray  # for each eight sites, a row of x, one of y and one of z


POINT_ROWS = 3 * MOST_LISTED // LANES


def new_verlet_list(points: np.ndarray) -> VerletList:
    """A list that covers nothing yet, given `POINT_ROWS` rows of lanes."""
    return VerletList(np.zeros(1, _BALL), np.empty(MOST_LISTED, np.uint32), points)


@inlined
def cover(
    listed: VerletList, tree: Tree, place: Point, around: Ball, reach: float, stack: Indices
) -> bool:
    """Make the list hold every site within `reach` of the packet; False if that is not worth it."""
    ball = listed.ball[0]
    centre = ball.centre[0], ball.centre[1], ball.centre[2]
    is_covered = (farthest(place, centre) + reach) * _SPARE < ball.radius
    if is_covered and ball.reach < _MOST_SHRINKING * reach:
        return True
    middle, spread = around
    ball.centre[0], ball.centre[1], ball.centre[2] = middle
    ball.reach = reach
    ball.radius = _REACHES * reach + _SPREADS * spread
    is_worth_it = len(tree.caps) == 3 and spread < _MOST_SPREAD * reach and reach < NEAR
    if not (is_worth_it and _list_sites(listed, tree, middle, stack)):
        ball.radius = 0
    return ball.radius > 0


@inlined
def select(listed: VerletList, place: Point, around: Ball, limit: Lanes, selected: Indices) -> int:
    """Pick the listed sites in a ball around all the places' limits, and count them."""
    centre = around[0]
    radius = greatest(sqrt(chord2(place, centre)) + limit) * _SPARE
    size = listed.ball[0].size
    points = listed.points
    count = 0
    for first in range(0, size, 64):
        inside = 0  # a bit for each of 64 sites
        for bit in range(0, min(size - first, 64), LANES):
            row = 3 * ((first + bit) >> 3)
            eight = load(points, row), load(points, row + 1), load(points, row + 2)
            inside |= bits_of(chord2(eight, centre) <= radius * radius) << bit
        if size - first < 64:
            inside &= (1 << size - first) - 1
        while inside:
            selected[np.uint32(count)] = listed.sites[np.uint32(first + trailing_zeros(inside))]
            inside &= inside - 1
            count += 1
    return count


@inlined
def _list_sites(listed: VerletList, tree: Tree, centre: Spot, stack: Indices) -> bool:
    """List the sites in the ball; False if they are too many."""
    points = tree.rounded.points
    radius2 = listed.ball[0].radius ** 2
    count = 0
    waiting = 1
    stack[0] = 0
    while waiting > 0:
        waiting -= 1
        node = tree.nodes[stack[waiting]]
        box = tree.rounded.boxes[stack[waiting]]
        nearest = _within(box, centre, 0), _within(box, centre, 1), _within(box, centre, 2)
        if chord2(centre, nearest) > radius2:
            continue
        if node.child:
            stack[waiting] = node.child
            stack[waiting + 1] = node.child + 1
            waiting += 2
            continue
        if count + LEAF_SIZE > MOST_LISTED:
            return False
        inside = 0  # a bit for each of the leaf's sites
        for bit, point in enumerate(points[node.first : node.last]):
            inside |= signed(chord2(centre, (point[0], point[1], point[2])) <= radius2) << bit
        while inside:
            site = listed.sites[np.uint32(count)] = np.uint32(node.first + trailing_zeros(inside))
            row, lane = np.uint32(3 * (count >> 3)), np.uint32(count & 7)
            for axis in range(3):
                listed.points[row + axis, lane] = points[site, axis]
            inside &= inside - 1
            count += 1
    listed.ball[0].size = count
    return True


@inlined
def _within(box: np.ndarray, point: Spot, axis: int) -> float:
    """A coordinate of the box's nearest point."""
    value = point[axis] if point[axis] > box[0, axis] else box[0, axis]
    return value if value < box[1, axis] else box[1, axis]
