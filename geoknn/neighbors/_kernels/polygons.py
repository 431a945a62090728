"""Which polygon holds a place, and evenly spread places inside a polygon.

Both work along parallels: a line of latitude is inside a polygon between its odd and even
crossings of the outline, whatever holes and islands the polygon has.
"""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers, ranges, sums_by
from geoknn.parallel import in_blocks

from .compiling import inlined, kernel

ON_EDGE = 1e-8
"""Degrees, about a millimetre: a place this near an outline is in it, whatever the rounding."""

_SLABS = 64  # at least this many bands of latitude across a polygon
_BLOCK_EDGES = 10_000  # enough to be worth a thread
_OUTWARD = np.array([-1, -1, 1, 1])
_GOLDEN = (5**0.5 - 1) / 2
_MIDDLE = 0.50001  # Not quite a half, which would fall in the gap between two equal islands.


class Edges(NamedTuple):
    """The outlines of some polygons, with each one's inside to the left of its edges."""

    ends: Floats  # (edges, 4): lon, lat of the start and of the end
    first: Integers  # (polygons + 1,): where each polygon's edges begin
    bounds: Floats  # (polygons, 4): west, south, east, north

    def sums(self, values: Floats) -> Floats:
        """Each polygon's sum of a number for each edge."""
        counts = np.diff(self.first)
        owner = np.repeat(np.arange(len(counts)), counts)
        return sums_by(owner, values, len(counts))

    def take(self, polygons: slice) -> Edges:
        """The edges of a run of the polygons."""
        first = self.first[polygons.start : polygons.stop + 1]
        return Edges(self.ends[first[0] : first[-1]], first - first[0], self.bounds[polygons])

    def of(self, polygons: Integers) -> Edges:
        """A copy of the edges of any of the polygons."""
        starts, stops = self.first[polygons], self.first[polygons + 1]
        first = np.append(0, np.cumsum(stops - starts))
        return Edges(self.ends[ranges(starts, stops)[1]], first, self.bounds[polygons])


class Lists(NamedTuple):
    """Many lists in one array: list `i` is ``items[first[i]:first[i + 1]]``."""

    items: np.ndarray
    first: Integers


class Banded(NamedTuple):
    """Polygons, each cut into bands of latitude that list its edges there."""

    edges: Edges
    first_band: Integers
    bands: Lists


class PolygonGrid(NamedTuple):
    """A grid that lists the polygons near a place."""

    polygons: Banded
    meridians: Floats
    parallels: Floats
    cells: Lists


def index_polygons(polygons: Banded, priority: Integers) -> PolygonGrid:
    """Index those polygons that are in `priority`. The earliest that holds a place gets it."""
    west, south, east, north = (polygons.edges.bounds[priority] + ON_EDGE * _OUTWARD).T
    # Grid lines follow the polygons, so that a far island does not crowd the rest into one cell.
    shares = np.linspace(0, 1, 3 * int(len(west) ** 0.5) + 2)
    meridians = np.quantile(np.r_[west, east], shares)
    parallels = np.quantile(np.r_[south, north], shares)
    polygon, row = ranges(parallels.searchsorted(south), parallels.searchsorted(north) + 1)
    columns = meridians.searchsorted(west), meridians.searchsorted(east) + 1
    strip, column = ranges(columns[0][polygon], columns[1][polygon])
    side = len(shares) + 1
    cell = row[strip] * side + column
    first = np.r_[0, np.cumsum(np.bincount(cell, minlength=side * side))]
    cells = Lists(priority[polygon[strip]][np.argsort(cell, kind="stable")], first)
    return PolygonGrid(polygons, meridians, parallels, cells)


def banded(edges: Edges) -> Banded:
    """With as many bands as leave each edge in about two of them."""
    counts = np.diff(edges.first)
    total_rise = edges.sums(np.abs(edges.ends[:, 3] - edges.ends[:, 1])) + 2 * ON_EDGE * counts
    heights = edges.bounds[:, 3] - edges.bounds[:, 1] + 2 * ON_EDGE
    per_edge = np.where(counts > 0, heights / total_rise.clip(ON_EDGE), 0).clip(max=2)
    first_band = np.r_[0, np.cumsum(np.ceil(counts * per_edge).astype(np.int64))]
    first = np.zeros(first_band[-1] + 1, np.int64)
    _list_by_band(edges, first_band, first[1:], np.empty(0, np.int32))
    bands = Lists(np.empty(first.sum(), np.int32), np.cumsum(first))
    _list_by_band(edges, first_band, bands.first.copy(), bands.items)
    return Banded(edges, first_band, bands)


@kernel
def _list_by_band(edges: Edges, first_band: Integers, slots: Integers, items: np.ndarray) -> None:
    """Put each edge in its bands' next `slots`; or only count them, if there are no `items`."""
    for polygon in range(len(edges.bounds)):
        for edge in range(edges.first[polygon], edges.first[polygon + 1]):
            y0, y1 = edges.ends[edge, 1], edges.ends[edge, 3]
            low = band_at(edges.bounds, first_band, polygon, min(y0, y1) - ON_EDGE)
            high = band_at(edges.bounds, first_band, polygon, max(y0, y1) + ON_EDGE)
            for band in range(low, high + 1):
                if len(items):
                    items[slots[band]] = edge
                slots[band] += 1


@inlined
def band_at(bounds: Floats, first_band: Integers, polygon: int, y: float) -> int:
    """The polygon's band that is nearest to a latitude."""
    count = first_band[polygon + 1] - first_band[polygon]
    share = (y - bounds[polygon, 1]) / (bounds[polygon, 3] - bounds[polygon, 1])
    return first_band[polygon] + min(max(int(share * count), 0), count - 1)


def locate(index: PolygonGrid, lon: Floats, lat: Floats) -> Integers:
    """The polygon that holds each place, or -1."""
    found = np.empty(len(lon), np.int64)
    lon, lat = (np.require(part, np.float64, ["C", "W"]) for part in (lon, lat))
    in_blocks(lambda b: _locate(index, lon[b], lat[b], found[b]), len(lon), first_block=1 << 15)
    return found


@kernel
def _locate(index: PolygonGrid, lon: Floats, lat: Floats, found: Integers) -> None:
    # Polygons that straddle the antimeridian run past 180°, so a place is tried both ways round.
    for i in range(len(lon)):
        east = lon[i] - 360 if lon[i] >= 180 else lon[i] + 360 if lon[i] < -180 else lon[i]
        found[i] = -1
        for turn in (0.0, 360.0):
            x, y = east + turn, lat[i]
            if found[i] >= 0 or not (x <= index.meridians[-1] and y <= index.parallels[-1]):
                break
            cell = count_below(index.parallels, y) * (len(index.meridians) + 1)
            cell += count_below(index.meridians, x)
            for slot in range(index.cells.first[cell], index.cells.first[cell + 1]):
                if _holds(index.polygons, index.cells.items[slot], x, y):
                    found[i] = index.cells.items[slot]
                    break


@inlined
def count_below(ascending: Floats, value: float) -> int:
    """How many items are below `value`: `np.searchsorted`, with no branch to mispredict."""
    low = 0
    size = len(ascending)
    while size > 1:
        half = size >> 1
        low += half * (ascending[low + half - 1] < value)
        size -= half
    return low + (ascending[low] < value)


@inlined
def _holds(index: Banded, polygon: int, x: float, y: float) -> bool:
    bounds, ends = index.edges.bounds, index.edges.ends
    south, north = bounds[polygon, 1], bounds[polygon, 3]
    if min(x - bounds[polygon, 0], bounds[polygon, 2] - x, y - south, north - y) < -ON_EDGE:
        return False
    band = band_at(bounds, index.first_band, polygon, y)
    inside = False
    for slot in range(index.bands.first[band], index.bands.first[band + 1]):
        edge = index.bands.items[slot]
        x0, y0, x1, y1 = ends[edge, 0] - x, ends[edge, 1] - y, ends[edge, 2] - x, ends[edge, 3] - y
        cross = x0 * y1 - x1 * y0
        on_line = abs(cross) <= ON_EDGE * (abs(x1 - x0) + abs(y1 - y0))
        if on_line and max(min(x0, x1), -max(x0, x1), min(y0, y1), -max(y0, y1)) <= ON_EDGE:
            return True
        inside ^= ((y0 > 0) != (y1 > 0)) & ((cross > 0) == (y1 > y0))
    return inside


def lattice(edges: Edges, count: int) -> tuple[Floats, Floats]:
    """Longitudes and latitudes, (polygons, count), that each stand for an equal share of surface.

    They are a golden-ratio lattice, which stays even however it is stretched: one coordinate
    picks the parallel with that share of the polygon to its south, the other a place along it.
    """
    lon, lat = np.full((2, len(edges.bounds), count), np.nan)

    def work(block: slice) -> None:
        part = edges.take(block)
        rows = np.arange(len(part.bounds))
        # Slabs end at every vertex, so no island is missed, and are thin, so nearly rectangles.
        regular = np.linspace(part.bounds[:, 1], part.bounds[:, 3], _SLABS + 1, axis=1)[:, 1:-1]
        cuts = np.r_[part.ends[:, 1], regular.ravel()]
        owner = np.r_[np.repeat(rows, np.diff(part.first)), np.repeat(rows, _SLABS - 1)]
        first_cut = np.r_[0, np.cumsum(np.bincount(owner))]
        cuts = cuts[np.lexsort((cuts, owner))]
        _fill_lattice(part, cuts, first_cut, np.empty(len(cuts)), lon[block], lat[block])

    in_blocks(work, len(lon), first_block=_BLOCK_EDGES * len(lon) // (len(edges.ends) + 1) + 1)
    return lon, lat


@kernel
def _fill_lattice(
    edges: Edges, cuts: Floats, first_cut: Integers, scratch: Floats, lon: Floats, lat: Floats
) -> None:
    count = lon.shape[1]
    for polygon in range(len(lon)):
        ends = edges.ends[edges.first[polygon] : edges.first[polygon + 1]]
        if not len(ends):
            continue
        parallels = cuts[first_cut[polygon] : first_cut[polygon + 1]]
        south_of = scratch[: len(parallels)]
        _surface_south_of(parallels, ends, south_of)
        for i in range(count):
            share = south_of[-1] * (i + _MIDDLE) / count
            slab = count_below(south_of, share) - 1
            part = (share - south_of[slab]) / (south_of[slab + 1] - south_of[slab])
            lat[polygon, i] = parallels[slab] + part * (parallels[slab + 1] - parallels[slab])
        for i in range(count):
            along = (_MIDDLE + (i - (count - 1) / 2) * _GOLDEN) % 1
            lon[polygon, i] = _along_parallel(ends, lat[polygon, i], along, scratch)


@inlined
def _crossing(ends: Floats, edge: int, y: float) -> float:
    x0, y0, x1, y1 = ends[edge, 0], ends[edge, 1], ends[edge, 2], ends[edge, 3]
    return x0 + (x1 - x0) * (y - y0) / (y1 - y0)


@inlined
def _surface_south_of(parallels: Floats, ends: Floats, surface: Floats) -> None:
    surface[:] = 0.0
    for edge in range(len(ends)):
        y0, y1 = ends[edge, 1], ends[edge, 3]
        for slab in range(count_below(parallels, min(y0, y1)), count_below(parallels, max(y0, y1))):
            x = _crossing(ends, edge, (parallels[slab] + parallels[slab + 1]) / 2) - ends[0, 0]
            surface[slab + 1] += x if y1 > y0 else -x
    for slab in range(len(parallels) - 1):
        height = np.sin(np.radians(parallels[slab + 1])) - np.sin(np.radians(parallels[slab]))
        surface[slab + 1] = surface[slab] + abs(surface[slab + 1]) * height


@inlined
def _along_parallel(ends: Floats, y: float, share: float, crossings: Floats) -> float:
    """The longitude with `share` of the polygon's width at latitude `y` to its west."""
    found = 0
    for edge in range(len(ends)):
        if (ends[edge, 1] > y) != (ends[edge, 3] > y):
            x = _crossing(ends, edge, y)
            slot = found
            while slot and crossings[slot - 1] > x:
                crossings[slot] = crossings[slot - 1]
                slot -= 1
            crossings[slot] = x
            found += 1
    left = 0.0
    for entry in range(0, found, 2):
        left += share * (crossings[entry + 1] - crossings[entry])
    for entry in range(0, found, 2):
        if crossings[entry] + left <= crossings[entry + 1]:
            return crossings[entry] + left
        left -= crossings[entry + 1] - crossings[entry]
    return np.nan
