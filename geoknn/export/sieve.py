"""A sieve filter: giving small patches of a tiling the label of their surroundings."""

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geoknn.arrays import Floats, Integers


def sieve(tiles: np.ndarray, codes: Integers, areas: Floats, min_area: float) -> Integers:
    """New codes for the tiles, in which a patch under `min_area` joins a larger neighbour.

    It takes the one with which it shares most border. A tile with a negative code stays apart.
    """
    one, other, lengths = _shared_sides(tiles, codes >= 0)
    while True:
        alike = codes[one] == codes[other]
        links = coo_array((lengths[alike], (one[alike], other[alike])), shape=[len(tiles)] * 2)
        _, patch = connected_components(links, directed=False)
        sizes = np.bincount(patch, areas)
        rank = np.argsort(np.argsort(sizes))
        small = patch[one]
        host = patch[other]
        can_join = (sizes[small] < min_area) & (rank[small] < rank[host])
        if not can_join.any():
            return codes
        shared = pd.Series(lengths[can_join]).groupby([small[can_join], host[can_join]]).sum()
        joins = shared.sort_values().index.to_frame().drop_duplicates(0, keep="last")
        hosts = np.arange(len(sizes))
        hosts[joins[0]] = joins[1]
        codes = codes[np.unique(patch, return_index=True)[1]][hosts][patch]


def _shared_sides(tiles: np.ndarray, wanted: np.ndarray) -> tuple[Integers, Integers, Floats]:
    """For each side that two wanted tiles share, both ways round: the tiles, and its length."""
    parts, tile_of_part = shapely.get_parts(tiles, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    points = corners @ [1, 1j]
    is_side = ring[1:] == ring[:-1]
    ends = np.sort(np.column_stack([points[:-1], points[1:]])[is_side], axis=1)
    order = np.lexsort(ends.T)
    ends = ends[order]
    tile = tile_of_part[part_of_ring[ring[1:][is_side]]][order]
    same_side = (ends[1:] == ends[:-1]).all(axis=1)
    first = np.flatnonzero(same_side & wanted[tile[1:]] & wanted[tile[:-1]])
    both = np.append(first, first + 1)
    return tile[both], tile[np.append(first + 1, first)], np.abs(ends[both, 1] - ends[both, 0])
