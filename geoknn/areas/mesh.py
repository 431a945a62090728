"""The nodes that carry a surface, and what they mean for each area. Values do not enter here."""

import numpy as np
import shapely
from scipy.sparse import csr_array, vstack

from geoknn.areas.outlines import PolygonAreas
from geoknn.areas.support import Support
from geoknn.columns import Floats
from geoknn.neighbors.geodesy import earth_centred
from geoknn.neighbors.sites import Positions, Sites, Weighting

_BLOCK = 1 << 17
_NEIGHBOURS = 16


class Mesh:
    """Nodes spread over every area. A surface is the k-NN smooth of a value at each node.

    Attributes
    ----------
    support : the user's addresses first, then the nodes of the areas that have none.
    knots : (areas, 4, 16), each area's support thinned to x, y, z and share.
    blend : (support, areas), the part of each support place's smooth that each area gives.
    """

    def __init__(
        self,
        areas: PolygonAreas,
        addresses: Support | None,
        population: Floats | None,
        n_neighbors: int | str,
    ) -> None:
        self.size, self.width = len(areas.shapes), areas.width
        self.trust = 1.0
        self.nodes = self.support = areas.surface
        middles = np.nan_to_num(shapely.bounds(areas.shapes)[:, ::2].mean(axis=1))
        if addresses is not None:
            bare = addresses.totals(self.size) == 0
            self.support = addresses.followed_by(self.nodes.take(bare[self.nodes.area]))
            # More nodes where people crowd keep a town on a border from blurring into the next.
            crowded = addresses.thinned(middles, 6)
            inside = areas.locate(crowded.lon, crowded.lat) == crowded.area
            self.nodes = self.nodes.followed_by(crowded.take(inside & (crowded.weight > 0)))
        knots = self.support.thinned(middles, 4)
        share = knots.weight / knots.totals(self.size).clip(1e-300)[knots.area]
        table = np.c_[earth_centred(knots.lon, knots.lat), share].reshape(self.size, -1, 4)
        self.knots = table.transpose(0, 2, 1).copy()
        # Rounded, so that ties between the squares of a grid fall alike in any CRS.
        lon, lat = (knots.means(self.size, part).round(7) for part in (knots.lon, knots.lat))
        self.centres = Positions(lon, lat)
        self.sites = Sites(self.nodes.positions)
        k = _NEIGHBOURS if n_neighbors == "auto" else int(n_neighbors)
        self.weighting = Weighting(min(k, len(self.sites)))
        self.blend = self._blend()

    def _blend(self) -> csr_array:
        count = len(self.nodes.area)
        owners = csr_array(
            (np.ones(count), self.nodes.area, np.arange(count + 1)), shape=(count, self.size)
        )
        blocks = (
            self.support.take(slice(start, start + _BLOCK)).positions
            for start in range(0, len(self.support.area), _BLOCK)
        )
        return vstack([self.sites.row_weights(block, self.weighting) @ owners for block in blocks])

    def smooth(self, site_values: Floats, places: Positions) -> Floats:
        """The k-NN smooth, at some places, of `sites.site_means` of the nodes' values."""
        return self.sites.mean(places, site_values, self.weighting)[0][:, 0]
