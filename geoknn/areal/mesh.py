"""The nodes that carry a surface, and each support place's weights on them."""

import numpy as np
import shapely
from scipy.sparse import csr_array, vstack

from geoknn.areal.areas import LATTICES, PolygonAreas
from geoknn.areal.support import Support
from geoknn.arrays import Floats, Integers, ratio
from geoknn.neighbors._kernels.geodesy import earth_centred
from geoknn.neighbors.index import NeighborBlock, NeighborIndex, Query, Weighting

_NEIGHBORS = 16  # nodes in each estimate: about a fifth of an area's, so borders blend narrowly
_FINE_LATTICES = (377, 233, 144)  # Fibonacci numbers, as for the usual lattice
_MOST_FINE_NODES = 100_000  # over all the areas, to keep the fit quick
_KNOTS_ACROSS = 4  # 16 points are the usual discretisation of a block in kriging
_ADDRESS_NODES_ACROSS = 8  # about as many again as the lattice has
_COLLAR_WIDTH = 1.8  # times a small area's own width
_COLLAR_SIZE_RATIO = 4  # an area this many times larger has nodes twice as far apart


class Mesh:
    """Nodes spread over every area. A surface is the k-NN smooth of a value at each node.

    Attributes
    ----------
    nodes, index, weighting : the nodes, their index, and the k-NN smooth to take of them.
    support : the user's addresses, and then the nodes of the areas that have none.
    knots : (areas, 4, 16), each area's support thinned to x, y, z and share.
    centres : each area's support thinned to one place.
    smoother : (support, areas), the part of each support place's smooth that each area gives.
    density_variance : how far people may be from evenly spread, if no addresses say where they are.
    """

    def __init__(
        self,
        areas: PolygonAreas,
        addresses: Support | None,
        population: Floats | None,
        n_neighbors: int | str,
    ) -> None:
        self.size = len(areas.shapes)
        self.width = areas.width
        self.square_metres = areas.square_metres
        middle_lons = np.nan_to_num(shapely.bounds(areas.shapes)[:, ::2].mean(axis=1))
        self.density_variance = 0.0
        if addresses is None and population is not None:
            self.density_variance = _density_variance(population, areas.square_metres)
        lattice = _lattice(areas, self.density_variance)
        self.nodes = lattice.followed_by(_collars(areas, lattice))
        self.support = lattice
        if addresses is not None:
            bare = addresses.totals(self.size) == 0
            self.support = addresses.followed_by(areas.points.take(bare[areas.points.area]))
            # More nodes where people crowd keep a town on a border from blurring into the next.
            crowds = addresses.thinned(middle_lons, _ADDRESS_NODES_ACROSS)
            inside = (areas.locate(crowds.lon, crowds.lat) == crowds.area) & (crowds.weight > 0)
            self.nodes = self.nodes.followed_by(crowds.take(inside))
        self.knots, self.centres = _knots(self.support, middle_lons)
        self.index = NeighborIndex(self.nodes.positions, _fullness(areas)[self.nodes.area])
        usual = min(_NEIGHBORS, len(lattice.area) // (2 * int(areas.placed.sum())) + 1)
        k = usual if n_neighbors == "auto" else int(n_neighbors)
        self.weighting = Weighting(min(k, len(self.index.sites)))
        self.smoother = self._smoother_matrix()

    def _smoother_matrix(self) -> csr_array:
        area_of_site = np.empty(len(self.index.sites), np.int64)
        area_of_site[self.index.sites.site_of_row] = self.nodes.area
        owners = membership(area_of_site, self.size)
        blocks = []

        def by_area(block: NeighborBlock) -> None:
            blocks.append((block.places, block.matrix() @ owners))

        self.index.visit(Query(self.support.positions), self.weighting, by_area)
        places, rows = zip(*blocks, strict=True)
        return vstack(rows)[np.argsort(np.concatenate(places))]


def membership(area: Integers, areas: int) -> csr_array:
    """A sparse (places, areas) array with a 1 for the area of each place."""
    return csr_array((np.ones(len(area)), area, np.arange(len(area) + 1)), (len(area), areas))


def _lattice(areas: PolygonAreas, density_variance: float) -> Support:
    """Points over the areas: closer the more people crowd, as unseen towns may lie on a border.

    That narrows the blending there. So would fewer neighbours, but it would be ragged.
    """
    most = min(LATTICES[0] * (1 + density_variance) ** 2, _MOST_FINE_NODES / areas.placed.sum())
    count = next((count for count in _FINE_LATTICES if count <= most), None)
    return areas.points if count is None else areas.spread(count)


def _collars(areas: PolygonAreas, surface: Support) -> Support:
    """Nodes that large areas get around their much smaller neighbours.

    Without them, a small area's close-set nodes would be the nearest for far beyond its border.
    """
    size = areas.square_metres
    east = surface.lon - surface.means(len(size), surface.lon)[surface.area]
    north = surface.lat - surface.means(len(size), surface.lat)[surface.area]
    lon, lat = surface.lon + (_COLLAR_WIDTH - 1) * east, surface.lat + (_COLLAR_WIDTH - 1) * north
    holder = areas.locate(lon, lat)
    larger = (holder >= 0) & (size[holder] > _COLLAR_SIZE_RATIO * size[surface.area])
    return Support(holder, lon, lat, surface.weight).take(larger)


def _fullness(areas: PolygonAreas) -> Floats:
    """1 for each area, but less for a sliver, which is thinner than its nodes are far apart.

    At full weight, those nodes would paint its value on a band far wider than itself.
    """
    west, south, east, north = shapely.bounds(areas.shapes).T
    length = np.minimum(np.hypot(east - west, north - south), shapely.length(areas.shapes) / 2)
    return ratio(LATTICES[0] * shapely.area(areas.shapes), length**2).clip(1e-9, 1)


def _knots(support: Support, middle_lons: Floats) -> tuple[Floats, Support]:
    """Each area's support as a few weighted points in space, and as one."""
    areas = len(middle_lons)
    knots = support.thinned(middle_lons, _KNOTS_ACROSS)
    share = np.nan_to_num(ratio(knots.weight, knots.totals(areas)[knots.area]))
    table = np.c_[earth_centred(knots.lon, knots.lat), share].reshape(areas, -1, 4)
    # Rounded, so that ties between the squares of a grid fall alike in any CRS.
    lon, lat = (knots.means(areas, part).round(7) for part in (knots.lon, knots.lat))
    return table.transpose(0, 2, 1).copy(), Support.one_each(lon, lat)


def _density_variance(population: Floats, surface: Floats) -> float:
    """The variance of the areas' log densities: 0 if they are alike, and 3 or so for counties.

    People who crowd between areas also crowd within them. An area's figure then describes some
    corner of it, and with no addresses to say which, a trend across the area is partly wrong.
    """
    known = (population > 0) & (surface > 0)
    densities = np.log(population[known] / surface[known])
    deviations = np.abs(densities - np.quantile(densities, 0.5, method="lower"))
    spread = 1.48 * np.quantile(deviations, 0.5, method="lower")  # a robust standard deviation
    few = 10  # A handful of areas says little about how people settle.
    return float(spread**2 * len(densities) / (len(densities) + few))
