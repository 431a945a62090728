"""Where places far outnumber sites, packet after packet needs the same few leaves. Keep them."""

import math
from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats

from .compiling import inlined
from .geodesy import NEAR, Point, chord2
from .lanes import greatest, least, signed, splat
from .ordering import Indices
from .tree import Tree

MOST_LEAVES = 24  # past this many, walking from the root is as quick
_WIDENING = 1.4  # the ball's radius over one packet's reach, so that it serves the next ones too


class Frontier(NamedTuple):
    """The nodes that a walk starts from, which between them hold every site in a ball."""

    nodes: Indices
    ball: Floats  # its centre's x, y and z, its radius, and the number of nodes


def new_frontier() -> Frontier:
    """A frontier that covers nothing yet."""
    return Frontier(np.empty(MOST_LEAVES, dtype=np.uint32), np.zeros(5))


@inlined
def cover(frontier: Frontier, tree: Tree, place: Point, reach: float, stack: Indices) -> int:
    """Make the frontier hold every site within `reach` of the packet, and give its size."""
    ball = frontier.ball
    if _farthest_from(ball, place) + reach < ball[3]:
        return signed(ball[4])
    ball[0], ball[1], ball[2] = least(place[0]), least(place[1]), least(place[2])
    ball[3] = _WIDENING * reach
    ball[4] = 0
    # Only worth it if the next packets are likely to fall in the same ball.
    if len(tree.caps) == 3 and 3 * _farthest_from(ball, place) < reach < NEAR:
        ball[4] = _list_leaves(frontier, tree, stack)
    if ball[4]:
        return signed(ball[4])
    ball[3], frontier.nodes[0] = 0, 0
    return 1


@inlined
def _list_leaves(frontier: Frontier, tree: Tree, stack: Indices) -> int:
    """List the leaves that meet the ball, and count them; 0 if there are too many."""
    ball = frontier.ball
    count = 0
    waiting = 1
    stack[0] = 0
    while waiting > 0:
        waiting -= 1
        node = tree.nodes[stack[waiting]]
        bound2 = 0.0
        for axis in range(3):
            bound2 += max(node.low[axis] - ball[axis], ball[axis] - node.high[axis], 0.0) ** 2
        if bound2 > ball[3] ** 2:
            continue
        if node.child:
            stack[waiting] = node.child
            stack[waiting + 1] = node.child + 1
            waiting += 2
        elif count == MOST_LEAVES:
            return 0
        else:
            frontier.nodes[count] = stack[waiting]
            count = count + 1
    return count


@inlined
def _farthest_from(ball: Floats, place: Point) -> float:
    return math.sqrt(greatest(chord2(place, (splat(ball[0]), splat(ball[1]), splat(ball[2])))))
