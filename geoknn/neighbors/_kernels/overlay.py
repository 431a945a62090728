"""What lies in a zone: the integral of a surface over part of a polygon, and sums over points.

No intersection is ever built. On a parallel, a polygon's inside is what lies west of its rising
edges, less what lies west of its falling ones. So the part of a polygon in a zone is a signed sum,
over each pair of their edges, of what lies west of both. That is continuous in the vertices, so
shared borders need no special case, and the parts in zones that tile a polygon add up exactly.
"""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers

from .compiling import inlined, kernel
from .polygons import Banded, band_at, count_below

_GAUSS = 0.5 / 3**0.5  # two points this far from the middle integrate a cubic exactly
_ON_LINE = 1e-9  # of a cell


class Gridded(NamedTuple):
    """Polygons, each with a square grid over its bounds, and V values in each cell."""

    polygons: Banded
    sides: Integers  # (polygons,): cells along each side
    first_cell: Integers  # (polygons,): where its cells begin, row by row from the south-west
    tangents: Floats  # (polygons,): of the latitude of its middle
    values: Floats  # (cells, V)
    west_of: Floats  # (cells, V): the sum of the values to the west in the same row


@kernel
def fill_integrals(
    items: Gridded, wholes: Floats, zones: Banded, item: Integers, zone: Integers, out: Floats
) -> None:
    """Add each item's integral within its zone to `out`. `wholes` has them over whole items.

    With no `wholes`, there are no zones, and those are what it finds.
    """
    bounds, ends = items.polygons.edges.bounds, zones.edges.ends
    for pair in range(len(item)):
        own, other = item[pair], zone[pair]
        west, south, east, north = bounds[own, 0], bounds[own, 1], bounds[own, 2], bounds[own, 3]
        if not len(wholes):
            _add_west_of(items, own, east, south, east, north, out[pair])
            continue
        first = band_at(zones.edges.bounds, zones.first_band, other, south)
        last = band_at(zones.edges.bounds, zones.first_band, other, north)
        if not _meets_box(zones, first, last, west, south, east, north):
            if _encloses(zones, other, (west + east) / 2, (south + north) / 2):
                for column in range(out.shape[1]):
                    out[pair, column] = wholes[own, column]
            continue
        for band in range(first, last + 1):
            for slot in range(zones.bands.first[band], zones.bands.first[band + 1]):
                edge = zones.bands.items[slot]
                x0, y0, x1, y1 = ends[edge, 0], ends[edge, 1], ends[edge, 2], ends[edge, 3]
                if max(x0, x1) > west and _is_first_listing(zones, other, min(y0, y1), band, first):
                    _add_west_of(items, own, x0, y0, x1, y1, out[pair])


@kernel
def fill_point_sums(
    lon: Floats,
    lat: Floats,
    values: Floats,
    starts: Integers,
    zones: Banded,
    group: Integers,
    zone: Integers,
    out: Floats,
) -> None:
    """Add to `out` the values of each group's points in its zone. A group runs south to north."""
    bounds = zones.edges.bounds
    for pair in range(len(group)):
        start, end, other = starts[group[pair]], starts[group[pair] + 1], zone[pair]
        for point in range(start + count_below(lat[start:end], bounds[other, 1]), end):
            x, y = lon[point], lat[point]
            if y > bounds[other, 3]:
                break
            if bounds[other, 0] <= x <= bounds[other, 2] and _encloses(zones, other, x, y):
                for column in range(out.shape[1]):
                    out[pair, column] += values[point, column]


@inlined
def _meets_box(
    zones: Banded, first: int, last: int, west: float, south: float, east: float, north: float
) -> bool:
    """Whether the bounds of any edge in these bands overlap a box."""
    ends = zones.edges.ends
    for slot in range(zones.bands.first[first], zones.bands.first[last + 1]):
        edge = zones.bands.items[slot]
        x0, y0, x1, y1 = ends[edge, 0], ends[edge, 1], ends[edge, 2], ends[edge, 3]
        if (
            max(x0, x1) > west
            and min(x0, x1) < east
            and max(y0, y1) > south
            and min(y0, y1) < north
        ):
            return True
    return False


@inlined
def _encloses(zones: Banded, zone: int, x: float, y: float) -> bool:
    """Whether a place is inside. One on a shared border is inside just one of the two zones."""
    ends = zones.edges.ends
    band = band_at(zones.edges.bounds, zones.first_band, zone, y)
    inside = False
    for slot in range(zones.bands.first[band], zones.bands.first[band + 1]):
        edge = zones.bands.items[slot]
        x0, y0, x1, y1 = ends[edge, 0] - x, ends[edge, 1] - y, ends[edge, 2] - x, ends[edge, 3] - y
        rise = y1 - y0
        inside ^= ((y0 > 0) != (y1 > 0)) & ((x0 * y1 - x1 * y0) * rise > 0)
    return inside


@inlined
def _is_first_listing(polygons: Banded, polygon: int, south: float, band: int, first: int) -> bool:
    """Whether an edge that starts at `south` is met for the first time, in bands from `first`."""
    return band == max(band_at(polygons.edges.bounds, polygons.first_band, polygon, south), first)


@kernel
def _add_west_of(
    items: Gridded, item: int, x0: float, y0: float, x1: float, y1: float, out: Floats
) -> None:
    """Add the integral over the item's part to the west of an edge; subtract it if that falls."""
    polygons = items.polygons
    bounds, ends = polygons.edges.bounds, polygons.edges.ends
    south, north = max(min(y0, y1), bounds[item, 1]), min(max(y0, y1), bounds[item, 3])
    if south >= north:
        return
    first = band_at(bounds, polygons.first_band, item, south)
    for band in range(first, band_at(bounds, polygons.first_band, item, north) + 1):
        for slot in range(polygons.bands.first[band], polygons.bands.first[band + 1]):
            edge = polygons.bands.items[slot]
            u0, v0, u1, v1 = ends[edge, 0], ends[edge, 1], ends[edge, 2], ends[edge, 3]
            low, high = max(min(v0, v1), south), min(max(v0, v1), north)
            if low >= high or not _is_first_listing(polygons, item, min(v0, v1), band, first):
                continue
            sign = 1.0 if (y1 > y0) == (v1 > v0) else -1.0
            own_slope, slope = (u1 - u0) / (v1 - v0), (x1 - x0) / (y1 - y0)
            own_low, own_high = u0 + own_slope * (low - v0), u0 + own_slope * (high - v0)
            at_low, at_high = x0 + slope * (low - y0), x0 + slope * (high - y0)
            start, end = min(own_low, at_low), min(own_high, at_high)
            gap_low, gap_high = own_low - at_low, own_high - at_high
            if gap_low * gap_high < 0:  # they cross, and the other is then the western one
                part = gap_low / (gap_low - gap_high)
                x, y = own_low + part * (own_high - own_low), low + part * (high - low)
                _add_under(items, item, start, low, x, y, sign, out)
                start, low = x, y
            _add_under(items, item, start, low, end, high, sign, out)


@kernel
def _add_under(
    items: Gridded, item: int, x0: float, y0: float, x1: float, y1: float, sign: float, out: Floats
) -> None:
    """Add the integral of the item's grid to the west of a rising segment, a cell at a time."""
    bounds, side = items.polygons.edges.bounds, items.sides[item]
    west, south, north = bounds[item, 0], bounds[item, 1], bounds[item, 3]
    across, up = side / (bounds[item, 2] - west), side / (north - south)
    x0, x1, y0, y1 = (
        (x0 - west) * across,
        (x1 - west) * across,
        (y0 - south) * up,
        (y1 - south) * up,
    )
    if y0 >= y1 or max(x0, x1) <= 0:
        return
    slope = (x1 - x0) / (y1 - y0)
    tangent, radians = items.tangents[item], np.radians(1 / up)
    y = y0
    while y < y1:
        row = min(int(y), side - 1)
        top = y1 if row == side - 1 else min(y1, row + 1.0)
        x = x0 + slope * (y - y0)
        line = max(np.floor(x + _ON_LINE) + 1, 0.0) if slope > 0 else np.ceil(x - _ON_LINE) - 1
        if slope != 0 and line >= 0 and y < y0 + (line - x0) / slope < top:
            top = y0 + (line - x0) / slope
        height = top - y
        middle = x + slope * height / 2
        if middle > 0:
            column = min(int(middle), side - 1)
            full = within = 0.0
            for part in (0.5 - _GAUSS, 0.5 + _GAUSS):
                # The cosine of the latitude, to second order, over its value in the middle.
                angle = (y + part * height - side / 2) * radians
                weight = sign * height / 2 * (1 - tangent * angle - angle * angle / 2)
                full += weight
                within += weight * (x + slope * part * height - column)
            cell = items.first_cell[item] + row * side + column
            for value in range(len(out)):
                out[value] += full * items.west_of[cell, value] + within * items.values[cell, value]
        y = top
