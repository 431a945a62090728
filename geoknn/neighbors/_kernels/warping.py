"""Batches of rows under piecewise-linear warps of their attributes, and the gradient of that.

A row's value on an axis is *located*: it lies a `fraction` of the way up one `step` of that axis's
warp, which is an index into the flattened steps. `lists` is (rows, 1 + neighbours), with each row
before its neighbours.
"""

from typing import NamedTuple

from geoknn.arrays import Floats, Integers

from .compiling import kernel


class Located(NamedTuple):
    """Where values lie on their axes' warps. Both are (rows, axes)."""

    step: Integers
    fraction: Floats


@kernel
def fill_offsets(
    located: Located, starts: Floats, steps: Floats, places: Floats, lists: Integers, out: Floats
) -> None:
    """Each neighbour's place and warped values, less its row's. A step rises from its start.

    `located` may hold several copies of the rows, end to end, which share their `places`.
    """
    for at, rows in enumerate(lists):
        own = rows[0]
        for neighbor, other in enumerate(rows[1:]):
            offset = out[at, neighbor]
            here, there = places[own % len(places)], places[other % len(places)]
            for axis in range(3):
                offset[axis] = there[axis] - here[axis]
            for axis in range(len(offset) - 3):
                own_step, step = located.step[own, axis], located.step[other, axis]
                own_value = starts[own_step] + located.fraction[own, axis] * steps[own_step]
                value = starts[step] + located.fraction[other, axis] * steps[step]
                offset[3 + axis] = value - own_value


@kernel
def add_to_steps(
    located: Located,
    lists: Integers,
    by_offset: Floats,
    pulls: Floats,
    landed: Floats,
    partly: Floats,
) -> None:
    """Sum derivatives by the offsets, times each row's pull, at the steps where their values lie.

    `landed` gets them whole, and `partly` gets them times their fractions.
    """
    for at, rows in enumerate(lists):
        for axis in range(by_offset.shape[2]):
            total = 0.0
            for position in range(len(rows) - 1, -1, -1):
                # An offset grows with the neighbour's value, and falls with the row's own.
                amount = by_offset[at, position - 1, axis] * pulls[at] if position else -total
                total += amount
                step = located.step[rows[position], axis]
                landed[step] += amount
                partly[step] += amount * located.fraction[rows[position], axis]
