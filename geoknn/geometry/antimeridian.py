"""All that follows from longitudes coming round again after 360°."""

from functools import reduce

import numpy as np
import shapely
from shapely.affinity import translate

from geoknn.arrays import Floats, Integers


def wrap(degrees: Floats) -> Floats:
    """Longitudes, or differences between them, in -180..180."""
    return degrees - 360 * np.round(degrees / 360)


def east_of(west: float, places: Floats) -> Floats:
    """Places (n, 2) with their longitudes in the 360° that start at `west`."""
    return np.column_stack([(places[:, 0] - west) % 360 + west, places[:, 1]])


def mean_longitude(lon: Floats) -> float:
    """The circular mean, which for 179° and -179° is 180°."""
    return float(np.angle(np.exp(1j * np.radians(lon)).sum(), deg=True))


def widest_gap(lon: Floats) -> tuple[float, float]:
    """The middle, from 0 to 540°, and the width of the widest span with none of the longitudes."""
    around = np.sort(lon % 360)
    gaps = np.diff(around, append=around[0] + 360)
    return around[gaps.argmax()] + gaps.max() / 2, gaps.max()


def unwrapped(shapes: np.ndarray) -> np.ndarray:
    """WGS84 geometries, with those that straddle the antimeridian moved to longitudes 0..360.

    A shape straddles it if that halves its width, which leaves world-wide ones as they are.
    """
    west, _, east, _ = shapely.bounds(shapes).T
    wide = np.flatnonzero(east - west > 180)
    moved = shapely.transform(shapes[wide], lambda x, y: (x % 360, y), interleaved=False)
    new_west, _, new_east, _ = shapely.bounds(moved).T
    width = new_east - new_west
    narrower = (width > 0) & (width < (east - west)[wide] / 2)
    result = shapes.copy()
    result[wide[narrower]] = moved[narrower]
    return result


def wrapped(shape: shapely.Geometry) -> shapely.Geometry:
    """A polygon cut at the antimeridian, with its longitudes in -180..180."""
    if not (shape.bounds[0] < -180 or shape.bounds[2] > 180):
        return shape
    laps = [translate(shape & shapely.box(x - 180, -90, x + 180, 90), -x) for x in (-360, 0, 360)]
    parts = shapely.make_valid(shapely.get_parts(laps))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def both_ways_round(shapes: np.ndarray, others_past_180: bool) -> tuple[np.ndarray, Integers]:
    """Shapes and their rows, with copies 360° away where they, or others to meet, run past 180°."""
    west, _, east, _ = shapely.bounds(shapes).T
    up = np.flatnonzero((west < 0) & others_past_180)
    down = np.flatnonzero(east > 180)
    turned_up = shapely.transform(shapes[up], lambda points: points + np.array([360, 0]))
    turned_down = shapely.transform(shapes[down], lambda points: points - np.array([360, 0]))
    return np.r_[shapes, turned_up, turned_down], np.r_[np.arange(len(shapes)), up, down]


def closed_over_pole(shape: shapely.Geometry) -> shapely.Geometry:
    """A polygon as it is, unless a ring goes round a pole, and so in degrees is a mere line."""
    insides = []
    circles_a_pole = False
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        lon, lat = shapely.get_coordinates(ring).T
        lon = np.unwrap(lon, period=360)
        if abs(lon[-1] - lon[0]) > 180:
            lon, lat = np.r_[lon, lon[[-1, 0]]], np.r_[lat, [np.copysign(90, lat.mean())] * 2]
            circles_a_pole = True
        insides.append(shapely.Polygon(np.c_[lon, lat]))
    if not circles_a_pole:
        return shape
    return reduce(shapely.symmetric_difference, map(wrapped, shapely.make_valid(insides)))
