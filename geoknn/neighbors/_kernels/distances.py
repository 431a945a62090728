"""Squared distances from a packet of places to a site or a box, in the packet's own precision.

A packet has shape (axes, LANES). A name that ends in 2 is a square.
"""

import math

import numpy as np

from .compiling import inlined
from .geodesy import Point, chord2
from .lanes import Lanes, greatest, least, load, maximum, minimum, zeros_like
from .tree import Tree

Spot = tuple[float, float, float]
"""One point's x, y and z."""

Ball = tuple[Spot, float]
"""A centre and a radius."""


@inlined
def place_of(packet: np.ndarray) -> Point:
    """The packet's x, y and z."""
    return load(packet, 0), load(packet, 1), load(packet, 2)


@inlined
def ball_around(place: Point) -> Ball:
    """A small ball that holds all eight places. Its radius is their *spread*."""
    x, y, z = place[0] * 0.5, place[1] * 0.5, place[2] * 0.5
    middle = least(x) + greatest(x), least(y) + greatest(y), least(z) + greatest(z)
    return middle, farthest(place, middle)


@inlined
def farthest(place: Point, spot: Spot) -> float:
    """The longest chord from a spot to one of the places."""
    return math.sqrt(greatest(chord2(place, spot)))


@inlined
def to_box2(place: Point, box: np.ndarray) -> Lanes:
    """The straight line to the nearest part of a box, without its attributes."""
    x = _outside(place[0], box[0, 0], box[1, 0])
    y = _outside(place[1], box[0, 1], box[1, 1])
    z = _outside(place[2], box[0, 2], box[1, 2])
    return x * x + y * y + z * z


@inlined
def to_attributes2(tree: Tree, packet: np.ndarray, point: np.ndarray) -> Lanes:
    """`to_attribute_box2` for a box that is one point, at a third of the cost in the usual case."""
    if not tree.plain:
        return to_attribute_box2(tree, packet, point, point)
    # Two sums, so that each addition need not wait for the one before.
    even = odd = zeros_like(load(packet, 0))
    for pair in range((len(point) - 3) // 2):
        first = load(packet, 3 + 2 * pair) - point[3 + 2 * pair]
        second = load(packet, 4 + 2 * pair) - point[4 + 2 * pair]
        even, odd = even + first * first, odd + second * second
    if len(point) % 2 == 0:
        last = load(packet, len(point) - 1) - point[len(point) - 1]
        even += last * last
    return even + odd


@inlined
def to_attribute_box2(tree: Tree, packet: np.ndarray, low: np.ndarray, high: np.ndarray) -> Lanes:
    """The attributes' part of the distance to the box between two corners."""
    total = zeros_like(load(packet, 0))
    for axis in range(3, len(low)):
        gap = abs(_outside(load(packet, axis), low[axis], high[axis]))
        gap = minimum(gap, tree.caps[axis])
        total += gap if tree.manhattan else gap * gap
    return total * total if tree.manhattan else total


@inlined
def _outside(value: Lanes, low: float, high: float) -> Lanes:
    return value - minimum(maximum(value, low), high)
