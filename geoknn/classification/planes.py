"""Planes that touch the Earth, on which places are metres east and north.

A plane is (4, 3): its Earth-centred origin, and unit vectors east, north and up. A place keeps its
bearing and its straight-line distance from the origin. That is Lambert's azimuthal projection: it
keeps areas, so densities on different planes compare, and it has no seam short of the antipode.
"""

import numpy as np

from geoknn.arrays import Floats
from geoknn.neighbors._kernels.geodesy import MAJOR, MINOR, earth_centred


def lonlat_over(points: Floats) -> tuple[Floats, Floats]:
    """Where the rays from the Earth's centre through `points` meet its surface."""
    x, y, z = np.moveaxis(points, -1, 0)
    latitude = np.arctan2(z * (MAJOR / MINOR) ** 2, np.hypot(x, y))
    return np.degrees(np.arctan2(y, x)), np.degrees(latitude)


def planes_over(points: Floats) -> Floats:
    """The planes over Earth-centred points, from (n, 3) to (n, 4, 3)."""
    lon, lat = lonlat_over(points)
    turn = np.radians(lon)
    tilt = np.radians(lat)
    east = np.column_stack([-np.sin(turn), np.cos(turn), np.zeros(len(lon))])
    up = np.column_stack([np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)])
    return np.stack([earth_centred(lon, lat), east, np.cross(up, east), up], axis=1)


def flattened(points: Floats, plane: Floats) -> Floats:
    """Earth-centred points as metres east and north, from (n, 3) to (n, 2)."""
    chords = points - plane[0]
    flat = chords @ plane[1:3].T + (1e-15, 0)  # gives the origin and its antipode a bearing
    return flat * (np.linalg.norm(chords, axis=1) / np.linalg.norm(flat, axis=1))[:, None]


def lifted(flat: Floats, plane: Floats) -> tuple[Floats, Floats]:
    """The longitudes and latitudes of metres east and north."""
    chord2 = np.square(flat).sum(axis=1, keepdims=True)
    depth = np.minimum(chord2 / (2 * MAJOR), 2 * MAJOR)
    across = flat @ plane[1:3] * np.sqrt(1 - depth / (2 * MAJOR))
    return lonlat_over(plane[0] + across - depth * plane[3])
