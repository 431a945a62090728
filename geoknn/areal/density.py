"""How densely people live around any place, from the support."""

import numpy as np

from geoknn.areal.support import Support
from geoknn.arrays import Floats
from geoknn.features.attributes import Attribute
from geoknn.neighbors.index import NeighborBlock, NeighborIndex, Query, Weighting
from geoknn.neighbors.positions import Positions

DENSITY = Attribute(Ellipsis, "number")  # a name that no column has, and that pickles as itself

_NEIGHBORS = 12
_BLENDED = 4  # of the support's own densities, at any other place
_MOST_ACROSS = 32  # an area; a finer support is thinned, or its density would be a street's


class Density:
    """The log of people per m², over the support's nearest places. It has no jumps."""

    def __init__(self, support: Support, middle_lons: Floats) -> None:
        if len(support.area) > _MOST_ACROSS**2 * len(middle_lons):
            support = support.thinned(middle_lons, _MOST_ACROSS)
            support = support.take(support.weight > 0)
        self._index = index = NeighborIndex(support.positions, support.weight)
        k = min(_NEIGHBORS, len(index.sites))

        def measure(block: NeighborBlock) -> Floats:
            people = block.sums(index.sites.masses[block.site])
            radius = np.maximum.reduceat(block.distance, block.starts[:-1])
            return np.log(people / np.maximum(radius, 1) ** 2)[:, None]

        found = index.gather(Query(support.positions), Weighting(k), measure, 1)
        self._at_sites = index.sites.means(found)
        self._weighting = Weighting(min(_BLENDED, k))

    def at(self, places: Positions) -> Floats:
        """The density at each place, up to a constant."""
        return self._index.mean(places, self._at_sites, self._weighting)[:, 0]
