"""Where rows are, and the sweep that takes them to the search in blocks of nearby ones."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from geoknn.arrays import Flags, Floats, Integers
from geoknn.neighbors._kernels.geodesy import fill_earth_centred
from geoknn.neighbors._kernels.hilbert import MOST_PLACES, hilbert_order
from geoknn.neighbors._kernels.lanes import LANES
from geoknn.neighbors._kernels.ordering import spatial_order
from geoknn.neighbors._kernels.tree import Tree, check_measurable
from geoknn.parallel import QUICK_ROWS, each_on_a_thread, in_blocks, thread_count

_CROWDING = 128  # places a site; with more, a packet's places hardly share more neighbours
_LARGEST_OWN_BATCH = 1 << 18  # for one thread, since a larger one would not stay in its cache
_LARGEST_BLOCK = 1 << 15  # places, whose points then stay in the processor's cache


class Positions:
    """Places in degrees (n,), with their attributes (n, attributes) as further axes.

    Data that has no places lies all on one spot, so that only its attributes set it apart.
    """

    def __init__(
        self, lon: Floats, lat: Floats, attributes: Floats | None = None, has_places: bool = True
    ) -> None:
        self.lon = np.ascontiguousarray(lon)  # once, since each block of a sweep picks from them
        self.lat = np.ascontiguousarray(lat)
        self.attributes = np.empty((len(lon), 0)) if attributes is None else attributes
        self.has_places = has_places
        self.size = len(lon)
        self.axes = 3 + self.attributes.shape[1]

    def take(self, rows: slice | np.ndarray) -> Positions:
        """Some of the rows."""
        attributes = self.attributes[rows] if self.axes > 3 else None
        return Positions(self.lon[rows], self.lat[rows], attributes, self.has_places)

    def with_attributes(self, attributes: Floats | None) -> Positions:
        """The same places, with other attributes or none."""
        return Positions(self.lon, self.lat, attributes, self.has_places)

    def placed(self) -> Flags:
        """Which rows have both coordinates."""
        return ~(np.isnan(self.lon) | np.isnan(self.lat))

    def points(self, rows: Integers | None = None) -> Floats:
        """Earth-centred x, y and z followed by the attributes, for all the rows or for some."""
        rows = np.arange(self.size) if rows is None else rows
        points = np.empty((len(rows), self.axes))

        def fill(block: slice) -> None:
            if self.has_places:
                fill_earth_centred(self.lon, self.lat, rows[block], points[block])
            else:
                points[block, :3] = 0
            if self.axes > 3:
                points[block, 3:] = self.attributes[rows[block]]

        in_blocks(fill, len(rows), first_block=QUICK_ROWS)
        return points


def sweep(positions: Positions, tree: Tree, work: Callable[[Integers, Floats], None]) -> Integers:
    """Call `work` on blocks of nearby places, with their rows and their points.

    Returns the rows that have no place, which `work` never sees.
    """
    check_measurable(positions.attributes)
    size = positions.size

    def work_on(order: Integers, block: slice) -> None:
        work(order[block], positions.points(order[block]))

    def sweep_batch(batch: slice) -> int:
        order = _close_together(positions.take(batch), tree)
        order += batch.start
        in_blocks(partial(work_on, order), len(order), largest_block=_LARGEST_BLOCK)
        return len(order)

    # If a small batch still crowds each site, each thread takes its own, and waits for no other.
    crowd = max(_CROWDING * len(tree.points), QUICK_ROWS)
    rounds = size // (crowd * thread_count())
    if rounds and crowd <= _LARGEST_OWN_BATCH:
        done = each_on_a_thread(sweep_batch, _batches(size, ceil(size / rounds / thread_count())))
    else:
        done = [sweep_batch(batch) for batch in _batches(size, MOST_PLACES)]
    return np.flatnonzero(~positions.placed()) if sum(done) < size else np.empty(0, np.int64)


def _batches(size: int, step: int) -> list[slice]:
    return [slice(first, first + step) for first in range(0, size, step)]


def _close_together(positions: Positions, tree: Tree) -> Integers:
    """The rows that have a place, in an order in which neighbours come together."""
    if positions.size <= LANES:  # one packet
        return np.flatnonzero(positions.placed())

    def along_z_curve(rows: Integers) -> Integers:
        return rows[spatial_order(positions.points(rows), tree.caps, LANES)[0]]

    if positions.axes > 3:
        return along_z_curve(np.arange(positions.size))
    order, crowded = hilbert_order(positions.lon, positions.lat)
    if len(crowded):  # the Z curve is slower to follow, but has no smallest cell
        order[crowded] = along_z_curve(order[crowded])
    return order
