"""What the filter does past `NEAR`, where a chord falls too far short of its geodesic."""

import math

from .compiling import inlined
from .distances import place_of, to_attribute_box2
from .geodesy import MAJOR, MINOR, NEAR, TIGHTEST_RADIUS, chord2, long_geodesic
from .lanes import Lanes, any_of, least, load, maximum, splat, store, where, widened
from .tree import Tree
from .workspace import Search

MAYBE_FAR2 = (0.99 * NEAR) ** 2
"""A rounded chord whose square is less than this is surely near."""


@inlined
def lengthen(tree: Tree, search: Search, admission: int, by_chord2: Lanes, limit2: Lanes) -> None:
    """Measure an admitted site by geodesic where it is far, and keep that for the refinement."""
    place = place_of(search.packet)
    point = tree.points[search.filter.admitted[admission]]
    there = splat(point[0]), splat(point[1]), splat(point[2])
    length2 = straight2 = chord2(place, there)
    far = (straight2 > NEAR**2) & (widened(by_chord2) <= widened(limit2))
    if any_of(far):
        length = long_geodesic(place, there)
        length2 = where(far, length * length, straight2)
    store(search.weights, admission, length2)
    admitted2 = search.filter.admitted2
    lengthened2 = widened(by_chord2) + (length2 - straight2)
    store(admitted2, admission, where(far, lengthened2, widened(load(admitted2, admission))))


@inlined
def is_beyond_horizon(tree: Tree, search: Search, node: int, limit2: Lanes) -> bool:
    """Prune a far node by the triangle inequality, through a point on the ground above it."""
    place = place_of(search.packet)
    low, high = tree.boxes[node, 0], tree.boxes[node, 1]
    x, y, z = (low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2
    lift = 1 / math.sqrt((x * x + y * y) / MAJOR**2 + z * z / MINOR**2 + 1e-30)
    pivot = (splat(x * lift), splat(y * lift), splat(z * lift))
    span2 = 0.0
    for axis, value in enumerate((x * lift, y * lift, z * lift)):
        span2 += max(value - low[axis], high[axis] - value) ** 2
    straight2 = least(chord2(place, pivot))
    shortfall2 = straight2**3 / (24 * MAJOR**2) ** 2
    if span2 >= shortfall2:
        return False
    radius = 2 * TIGHTEST_RADIUS * math.asin(math.sqrt(span2) / (2 * TIGHTEST_RADIUS)) + 1e-3
    gap = maximum(long_geodesic(place, pivot) - radius, 0)
    bound2 = gap * gap + to_attribute_box2(tree, search.packet, low, high)
    return not any_of(bound2 <= widened(limit2))
