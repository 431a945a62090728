"""Sums of Gaussian kernels by class, over the sites of a tree that can matter."""

import math
from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers

from .compiling import inlined, kernel
from .distances import place_of
from .geodesy import chord2
from .lanes import (
    LANES,
    Lanes,
    any_of,
    decay,
    least,
    load,
    load_column,
    maximum,
    minimum,
    new_lanes,
    splat,
    store,
    where,
)
from .likelihoods import Posteriors, normalise
from .tree import Tree, build_tree

_LEFT_OUT = 5e-4  # the most that all the skipped kernels together are of those counted
_LARGEST = 1e150  # a cost that stands for no kernel at all


class Kernels(NamedTuple):
    """Weighted, labelled rows in the order of a tree's sites."""

    tree: Tree
    starts: Integers  # (sites + 1,): where each site's rows start
    labels: Integers
    costs: Floats  # minus the log of each row's weight
    node_costs: Floats  # the least of those in each node
    span: float  # a kernel counts if its cost is within this of the lowest


def new_kernels(points: Floats, caps: Floats, labels: Integers, weights: Floats) -> Kernels:
    """Arrange rows for summing. `caps` limits the difference on each axis, as in `Tree`."""
    tree, rows, starts = build_tree(points, caps, False)
    costs = -np.log(weights[rows])
    runs = starts[np.column_stack([tree.nodes["first"], tree.nodes["last"]])]
    node_costs = np.minimum.reduceat(np.append(costs, np.inf), runs.ravel())[::2].copy()
    return Kernels(tree, starts, labels[rows], costs, node_costs, math.log(len(rows) / _LEFT_OUT))


def score_kernels(
    kernels: Kernels,
    bandwidth: float,
    leave_out: bool,
    points: Floats,
    rows: Integers,
    results: Posteriors,
    distances: Floats,
) -> None:
    """Fill in the results, and each place's distance in bandwidths to its strongest kernel.

    `points` have NaN for a missing attribute, and `rows` say where their results go.
    With `leave_out`, kernels at the very position asked for do not count.
    """
    stack = np.empty(kernels.tree.height + 2, dtype=np.int64)
    memory = new_lanes(points.shape[1] + 2), new_lanes(results.costs.shape[1] + 2), stack
    limits = 0.5 / float(bandwidth) ** 2, 0.0 if leave_out else -1.0
    _score(kernels, *limits, points, rows, results, distances, *memory)


@kernel
def _score(
    kernels: Kernels,
    rate: float,
    too_near: float,
    points: Floats,
    rows: Integers,
    results: Posteriors,
    distances: Floats,
    packet: Floats,
    sums: Floats,
    stack: Integers,
) -> None:
    axes = points.shape[1]
    classes = len(sums) - 2
    for first in range(0, len(rows), LANES):
        own = rows[first : first + LANES]
        for axis in range(axes):
            store(packet, axis, load_column(points[first:], axis))
        store(packet, axes, splat(_LARGEST))
        store(packet, axes + 1, splat(_LARGEST))
        for label in range(classes):
            store(sums, label, splat(0))
        for adding in range(2):
            _walk(kernels, rate, too_near, packet, sums, stack, adding)
        for lane in range(len(own)):
            distances[own[lane]] = math.sqrt(2 * packet[axes + 1, lane])
            for label in range(classes):
                total = sums[label, lane]
                sums[label, lane] = packet[axes, lane] - math.log(total) if total else 2 * _LARGEST
        normalise(sums, own, results)


@inlined
def _walk(
    kernels: Kernels,
    rate: float,
    too_near: float,
    packet: Floats,
    sums: Floats,
    stack: Integers,
    adding: int,
) -> None:
    """Find each place's lowest cost or, if `adding`, sum the kernels within the span of it.

    What counts thus depends on the place alone, never on the others in its packet. The last two
    rows of `packet` hold that cost, and the part of it that is due to distance.
    """
    tree = kernels.tree
    starts = kernels.starts
    costs = kernels.costs
    span = kernels.span
    lowest, nearest = load(packet, len(packet) - 2), load(packet, len(packet) - 1)
    place = place_of(packet)
    stack[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        at = stack[waiting]
        bound = _to_box(tree, at, packet) * rate + kernels.node_costs[at]
        if not any_of(bound - lowest < span * adding):
            continue
        node = tree.nodes[at]
        if node.child:
            near, far = node.child + 0, node.child + 1
            if not adding:  # the nearer child first, so that the lowest cost falls quickly
                turn = least(_to_box(tree, far, packet)) < least(_to_box(tree, near, packet))
                near, far = (far, near) if turn else (near, far)
            stack[waiting], stack[waiting + 1] = far, near
            waiting += 2
            continue
        for index in range(node.first, node.last):
            point = tree.points[index]
            apart = chord2(place, (point[0], point[1], point[2]))
            for axis in range(3, len(point)):
                apart += _capped2(abs(load(packet, axis) - point[axis]), tree.caps[axis])
            apart = where(apart > too_near, apart * rate, math.inf)
            for row in range(starts[index], starts[index + 1]):
                cost = apart + costs[row]
                if adding:
                    share = where(cost - lowest < span, decay(maximum(cost - lowest, 0.0)), 0.0)
                    store(sums, kernels.labels[row], load(sums, kernels.labels[row]) + share)
                else:
                    lowest, nearest = minimum(lowest, cost), where(cost < lowest, apart, nearest)
    store(packet, len(packet) - 2, lowest)
    store(packet, len(packet) - 1, nearest)


@inlined
def _to_box(tree: Tree, at: int, packet: Floats) -> Lanes:
    """The squared distance from each place to a node's box."""
    total = splat(0)
    for axis in range(len(tree.caps)):
        below = tree.boxes[at, 0, axis] - load(packet, axis)
        above = load(packet, axis) - tree.boxes[at, 1, axis]
        total += _capped2(where(below > above, below, above), tree.caps[axis])
    return total


@inlined
def _capped2(step: Lanes, cap: float) -> Lanes:
    """The square of a step of at most `cap`; 0 for a negative step or a missing one."""
    step = where(step > 0, where(step < cap, step, cap), 0.0)
    return step * step
