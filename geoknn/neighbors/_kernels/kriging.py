"""Ordinary kriging on each place's own neighbours, for eight places at a time.

The covariance is an exponential in the mixed distance, a second in geography alone, a linear term
and a nugget. Neighbours come as `offsets` from their place, with shape (places, neighbours, axes).
"""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats

from .compiling import inlined, kernel
from .lanes import LANES, Lanes, decay, load, maximum, minimum, several_lanes, splat, sqrt, store


class Covariance(NamedTuple):
    """How alike two rows' values are, given the difference between their positions."""

    sill: float
    scales: Floats  # (axes,): one over the range along each axis
    local_sill: float
    local_scale: float  # one over the range of the geographic term
    slopes: Floats  # (axes,): how far local slopes stray from the trend's
    caps: Floats  # (axes,): the most that a difference can count


class _Pairs(NamedTuple):
    """Memory for comparing one point with those before it. The last point is the place itself.

    Each step is done for all the pairs before the next, since short loops keep a processor busy.
    """

    x: Floats  # (points * axes, LANES): the offsets, times the covariance's scales
    one: Floats  # (axes, LANES): the one point
    distances: Floats  # (2 * neighbours, LANES): for each pair the mixed one, then the local one
    terms: Floats  # the same, for the two exponentials
    linear: Floats  # (neighbours, LANES)
    by_axis: Floats  # (axes, LANES): the one point's coordinates, times the linear term's factors


def _new_pairs(count: int, axes: int) -> _Pairs:
    return _Pairs(*several_lanes((count + 1) * axes, axes, 2 * count, 2 * count, count, axes))


def solve(
    covariance: Covariance, offsets: Floats, noise: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """The neighbours' weights, and their values' dual coefficients: both (places, neighbours)."""
    places, count, axes = offsets.shape
    weights, duals = np.empty((2, places, count))
    stride = count | 1  # rows that are a power of two apart would evict each other from the cache
    scratch = _new_pairs(count, axes), *several_lanes((count + 3) * stride, count)
    _solve(covariance, offsets.reshape(places, -1), noise, values, *scratch, weights, duals)
    return weights, duals


def sensitivities(
    covariance: Covariance, offsets: Floats, weights: Floats, duals: Floats
) -> tuple[Floats, Floats]:
    """How each estimate moves through the two exponentials.

    Returns the derivatives by the offsets, and by the logarithms of the scales, the sill, the
    local sill and the local scale, with shape (places, axes + 3).
    """
    places, count, axes = offsets.shape
    by_offset = np.empty(offsets.shape)
    by_parameter = np.empty((places, axes + 3))
    sizes = 2 * count + 2, (count + 1) * axes, axes + 3
    scratch = _new_pairs(count, axes), *several_lanes(*sizes)
    inputs = offsets.reshape(places, -1), weights, duals
    _differentiate(covariance, *inputs, *scratch, by_offset.reshape(places, -1), by_parameter)
    return by_offset, by_parameter


@kernel
def _solve(
    covariance: Covariance,
    offsets: Floats,
    noise: Floats,
    values: Floats,
    pairs: _Pairs,
    matrix: Floats,
    diagonal: Floats,
    weights: Floats,
    duals: Floats,
) -> None:
    places, count = weights.shape
    # Three rows under the neighbours' matrix hold the right-hand sides, and are solved with it.
    stride = len(matrix) // (count + 3)
    to_place = count * stride
    to_values = (count + 1) * stride
    to_ones = (count + 2) * stride
    for first in range(0, places, LANES):
        _load_points(covariance, offsets, first, pairs.x)
        _to_lanes(noise, first, diagonal)
        _to_lanes(values, first, matrix[to_values:to_ones])
        _fill_covariances(covariance, pairs, matrix, places - first == 1)
        for j in range(count):
            store(matrix, to_ones + j, splat(1))
        _factor_and_solve(matrix, diagonal)
        unit = _total(matrix, to_ones, count)
        shortfall = (1 - _total(matrix, to_place, count)) / unit
        mean = _total(matrix, to_values, count) / unit
        for j in range(count):
            ones = load(matrix, to_ones + j)
            _add(matrix, to_place + j, shortfall * ones)
            _add(matrix, to_values + j, -mean * ones)
        _from_lanes(matrix[to_place:], first, weights)
        _from_lanes(matrix[to_values:], first, duals)


@inlined
def _fill_covariances(covariance: Covariance, pairs: _Pairs, matrix: Floats, is_lone: bool) -> None:
    """Fill the lower triangle among the neighbours, and under it their row with the place.

    A lone place is in every lane, so its lanes are put to work on eight rows at once.
    """
    count = len(pairs.linear)
    axes = len(covariance.scales)
    stride = len(matrix) // (count + 3)
    for i in range(0, count + 1, LANES if is_lone else 1):
        rows = min(LANES, count + 1 - i) if is_lone else 1
        for axis in range(axes):
            store(pairs.one, axis, load(pairs.x, i * axes + axis))
            for lane in range(1, rows):
                pairs.one[axis, lane] = pairs.x[(i + lane) * axes + axis, lane]
        others = min(i + rows, count)
        _compare(covariance, pairs, others)
        for j in range(others):
            exponentials = load(pairs.terms, 2 * j) + load(pairs.terms, 2 * j + 1)
            store(matrix, i * stride + j, exponentials + load(pairs.linear, j))
            if is_lone:
                for lane in range(rows - 1, -1, -1):  # row i, which holds them all, is last
                    store(matrix, (i + lane) * stride + j, splat(matrix[i * stride + j, lane]))


@inlined
def _factor_and_solve(matrix: Floats, diagonal: Floats) -> None:
    """Cholesky in place, with `diagonal` added, then back-substitution of the three last rows."""
    count = len(diagonal)
    stride = len(matrix) // (count + 3)
    for j in range(count):
        pivot = j * stride
        # Two rows at a time, so that each subtraction need not wait for the one before.
        for i in range(j, count + 3, 2):
            upper, lower = i * stride, min(i + 1, count + 2) * stride
            rest, next_rest = load(matrix, upper + j), load(matrix, lower + j)
            for earlier in range(j):
                factor = load(matrix, pivot + earlier)
                rest -= load(matrix, upper + earlier) * factor
                next_rest -= load(matrix, lower + earlier) * factor
            if i == j:
                store(diagonal, j, 1 / sqrt(maximum(rest, 0) + load(diagonal, j)))
            store(matrix, upper + j, rest * load(diagonal, j))
            store(matrix, lower + j, next_rest * load(diagonal, j))
    for side in range(count * stride, len(matrix), stride):
        for j in range(count - 1, -1, -1):
            solved = load(matrix, side + j) * load(diagonal, j)
            store(matrix, side + j, solved)
            for i in range(j):
                _add(matrix, side + i, -solved * load(matrix, j * stride + i))


@kernel
def _differentiate(
    covariance: Covariance,
    offsets: Floats,
    weights: Floats,
    duals: Floats,
    pairs: _Pairs,
    signs: Floats,
    moves: Floats,
    sums: Floats,
    by_offset: Floats,
    by_parameter: Floats,
) -> None:
    places, count = weights.shape
    axes = len(covariance.scales)
    weight, dual = signs[: count + 1], signs[count + 1 :]
    stretches = pairs.linear  # which is not needed here
    for first in range(0, places, LANES):
        _load_points(covariance, offsets, first, pairs.x)
        _to_lanes(weights, first, weight)
        _to_lanes(duals, first, dual)
        store(weight, count, splat(-1))  # the place itself, as one more point
        moves[:], sums[:] = 0.0, 0.0
        for i in range(count + 1):
            for axis in range(axes):
                store(pairs.one, axis, load(pairs.x, i * axes + axis))
            _compare(covariance, pairs, i)
            for j in range(i):
                pull = load(weight, i) * load(dual, j) + load(weight, j) * load(dual, i)
                mixed = pull * load(pairs.terms, 2 * j)
                local = pull * load(pairs.terms, 2 * j + 1)
                _add(sums, axes, -mixed)
                _add(sums, axes + 1, -local)
                _add(sums, axes + 2, local * load(pairs.distances, 2 * j + 1))
                store(stretches, j, mixed / maximum(load(pairs.distances, 2 * j), 1e-12))
            for axis in range(axes):
                scale = covariance.scales[axis]
                cap = covariance.caps[axis] * scale
                moved = stretched = splat(0)
                for j in range(i):
                    step = load(pairs.x, i * axes + axis) - load(pairs.x, j * axes + axis)
                    step = _capped(step, cap)
                    move = load(stretches, j) * step
                    stretched += move * step
                    moved += move
                    _add(moves, j * axes + axis, move * -scale)
                _add(moves, i * axes + axis, moved * scale)
                _add(sums, axis, stretched)
            own = load(weight, i) * load(dual, i)
            _add(sums, axes, -own * covariance.sill)
            _add(sums, axes + 1, -own * covariance.local_sill)
        _from_lanes(moves, first, by_offset)
        _from_lanes(sums, first, by_parameter)


@inlined
def _compare(covariance: Covariance, pairs: _Pairs, others: int) -> None:
    """Fill in the distances and the terms between the one point and each of the first few."""
    x = pairs.x
    scales = covariance.scales
    axes = len(scales)
    for axis in range(3, axes):
        factor = (covariance.slopes[axis] / scales[axis]) ** 2
        store(pairs.by_axis, axis, load(pairs.one, axis) * factor)
    local_rate2 = (covariance.local_scale / scales[0]) ** 2
    has_caps = False
    for cap in covariance.caps:
        has_caps |= cap < np.inf
    for j in range(others):
        geographic2 = attributes2 = linear = splat(0)
        for axis in range(3):
            step = load(pairs.one, axis) - load(x, j * axes + axis)
            geographic2 += step * step
        for axis in range(3, axes):
            other = load(x, j * axes + axis)
            step = load(pairs.one, axis) - other
            if has_caps:
                step = _capped(step, covariance.caps[axis] * scales[axis])
            attributes2 += step * step
            linear += load(pairs.by_axis, axis) * other
        store(pairs.distances, 2 * j, sqrt(geographic2 + attributes2))
        store(pairs.distances, 2 * j + 1, sqrt(geographic2 * local_rate2))
        store(pairs.linear, j, linear)
    for j in range(others):
        store(pairs.terms, 2 * j, covariance.sill * decay(load(pairs.distances, 2 * j)))
        local = covariance.local_sill * decay(load(pairs.distances, 2 * j + 1))
        store(pairs.terms, 2 * j + 1, local)


@inlined
def _capped(step: Lanes, cap: float) -> Lanes:
    return minimum(maximum(step, -cap), cap) if cap < np.inf else step


@inlined
def _load_points(covariance: Covariance, offsets: Floats, first: int, x: Floats) -> None:
    _to_lanes(offsets, first, x)
    axes = len(covariance.scales)
    for start in range(0, len(x), axes):
        for axis in range(axes):
            store(x, start + axis, load(x, start + axis) * covariance.scales[axis])


@inlined
def _to_lanes(table: Floats, first: int, lanes: Floats) -> None:
    """Transpose eight rows of a table, and zero what is left of `lanes`."""
    for lane in range(LANES):
        row = table[min(first + lane, len(table) - 1)]
        for column in range(len(row)):
            lanes[column, lane] = row[column]
    for column in range(table.shape[1], len(lanes)):
        store(lanes, column, splat(0))


@inlined
def _from_lanes(lanes: Floats, first: int, table: Floats) -> None:
    for lane in range(min(LANES, len(table) - first)):
        row = table[first + lane]
        for column in range(len(row)):
            row[column] = lanes[column, lane]


@inlined
def _total(lanes: Floats, first: int, count: int) -> Lanes:
    total = splat(0)
    for row in range(first, first + count):
        total += load(lanes, row)
    return total


@inlined
def _add(lanes: Floats, row: int, amount: Lanes) -> None:
    store(lanes, row, load(lanes, row) + amount)
