"""Where rows are, and the sweep that takes them to the search in blocks of nearby ones."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from geoknn.arrays import Flags, Floats, Integers
from geoknn.neighbors._kernels.geodesy import fill_earth_centred
from geoknn.neighbors._kernels.lanes import LANES
from geoknn.neighbors._kernels.ordering import Indices, spatial_order
from geoknn.neighbors._kernels.tree import Tree, check_measurable
from geoknn.parallel import QUICK_ROWS, in_blocks, thread_count, using_threads

# A larger batch packs places closer, until they crowd each site; a smaller one stays in cache.
_PLACES_PER_SITE = 128
_SMALLEST_BATCH = 1 << 18
_LARGEST_BATCH = 1 << 20
_SMALLEST_PART = 1 << 15
_UNORDERED = 2 * LANES  # so few close places gain too little from being put in order


class Positions:
    """Places in degrees (n,), with their attributes (n, attributes) as further axes.

    Data that has no places lies all on one spot, so that only its attributes set it apart.
    """

    def __init__(
        self, lon: Floats, lat: Floats, attributes: Floats | None = None, has_places: bool = True
    ) -> None:
        self.lon, self.lat = lon, lat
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

    def points(self, out: Floats | None = None) -> Floats:
        """Earth-centred x, y and z followed by the attributes, with shape (n, axes)."""
        points = np.empty((self.size, self.axes)) if out is None else out

        def fill(block: slice) -> None:
            if self.has_places:
                fill_earth_centred(self.lon[block], self.lat[block], points[block])
            else:
                points[block, :3] = 0
            points[block, 3:] = self.attributes[block]

        in_blocks(fill, self.size, first_block=QUICK_ROWS)
        return points


def sweep(
    positions: Positions, tree: Tree, work: Callable[[slice, Floats, Indices], None]
) -> Integers:
    """Call `work` on blocks of nearby places: their batch, its points, and which of those to do.

    Returns the rows that have no place, which `work` never sees.
    """
    check_measurable(positions.attributes)
    if 0 < positions.size <= LANES:  # one packet, which needs no order and no threads
        placed = positions.placed()
        if placed.any():
            work(slice(0, LANES), positions.points(), np.flatnonzero(placed).astype(np.uint32))
        return np.flatnonzero(~placed)
    per_thread = min(max(_PLACES_PER_SITE * len(tree.points), _SMALLEST_BATCH), _LARGEST_BATCH)
    step = thread_count() * per_thread
    points = np.empty((min(step, positions.size), positions.axes))
    done = 0
    for first in range(0, positions.size, step):
        batch = slice(first, first + step)
        order = _arrange(positions.take(batch), points, tree)
        in_blocks(partial(_work_on, partial(work, batch, points), order), len(order))
        done += len(order)
    return np.flatnonzero(~positions.placed() if done < positions.size else [])


def _work_on(work: Callable[[Indices], None], order: Indices, block: slice) -> None:
    work(order[block])


def _arrange(positions: Positions, points: Floats, tree: Tree) -> Indices:
    """Fill `points`, and give an order of its rows in which neighbours come together."""
    size = positions.size
    part = max(ceil(size / thread_count()), _SMALLEST_PART)
    if part < _PLACES_PER_SITE * len(tree.points):
        return spatial_order(positions.points(points[:size]), tree.caps, _UNORDERED)[0]
    # Ordering in parts is quicker. It thins the places out, but here they still crowd each site.
    orders = {}

    def order_part(block: slice) -> None:
        with using_threads(1):
            filled = positions.take(block).points(points[block])
            order, _ = spatial_order(filled, tree.caps, _UNORDERED)
        orders[block.start] = np.add(order, block.start, out=order)

    in_blocks(order_part, size, first_block=part)
    return np.concatenate([orders[start] for start in sorted(orders)])
